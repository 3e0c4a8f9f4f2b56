"""Resource policies: placement, workload, VM schedules, snapshot schedules and disk consistency groups."""

from typing import Self

from gcefleet.compute.data_source import Lookup
from gcefleet.compute.resource import Collected, Regional, usual_ids
from gcefleet.compute.updates import Patch
from gcefleet.model import Block, Bool, Enum, Int, Json, Map, One, Plan, SetOf, Str, StrSet
from gcefleet.model.checks import at_least_one, at_most_long, at_most_one, exactly_one, matches
from gcefleet.model.codec import Alike, unset_means
from gcefleet.terraform.values import error, is_known

_HOUR = Alike(lambda old, new: old.zfill(5) == new.zfill(5))
_ON_THE_HOUR = matches(r"([01]?\d|2[0-3]):00", 'a whole hour, such as "04:00"')
_DAYS = ("MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY")


class GroupPlacement(Block):
    availability_domain_count = Int("Number of failure domains to spread the VMs over.")
    collocation = Enum("COLLOCATED places the VMs close together.", ("COLLOCATED",))
    gpu_topology = Str("Shape of the GPU interconnect, such as 1x72.", replace=True)
    max_distance = Int("How far apart the VMs may be: 1 is one rack.", beta=True)
    tpu_topology = Str("Shape of the TPU slice, such as 4x4.", beta=True, replace=True)
    vm_count = Int("Exact number of VMs. Leave it out to allow any number.")


class Workload(Block):
    type = Enum("What placement optimises.", ("HIGH_AVAILABILITY", "HIGH_THROUGHPUT"), mode="required", replace=True)
    accelerator_topology = Str("Shape of the accelerator interconnect.", replace=True)
    accelerator_topology_mode = Enum(
        "PROVISION_ONLY leaves the accelerators to be connected later.",
        ("AUTO_CONNECT", "PROVISION_ONLY"),
        mode="server",
        wire=unset_means("AUTO_CONNECT"),
        replace=True,
    )
    max_topology_distance = Enum("Widest unit that the VMs may span.", ("BLOCK", "CLUSTER", "SUBBLOCK"), replace=True)


class Cron(Block):
    schedule = Str("When, in cron format.", mode="required")


class InstanceSchedule(Block):
    time_zone = Str("IANA time zone of the schedules.", mode="required")
    start_time = Str("RFC 3339 time from which the schedules hold.")
    expiration_time = Str("RFC 3339 time until which they hold.")
    vm_start_schedule = One(Cron, "When VMs start.")
    vm_stop_schedule = One(Cron, "When VMs stop.")

    rules = (at_least_one(vm_start_schedule, vm_stop_schedule),)


class Cycle(Block):
    start_time = Str("UTC hour at which it starts.", mode="required", wire=_HOUR, check=_ON_THE_HOUR)


class Hourly(Cycle):
    hours_in_cycle = Int("Hours between snapshots.", mode="required")


class Daily(Cycle):
    days_in_cycle = Int("Days between snapshots.", mode="required")


class Weekday(Block):
    day = Enum("Day of the week.", _DAYS, mode="required")
    start_time = Str("UTC hour at which it starts.", mode="required", wire=_HOUR)


class Weekly(Block):
    day_of_weeks = SetOf(Weekday, "Days with a snapshot.", mode="required", max_items=7, match=[lambda day: day.day])


class SnapshotTimes(Block):
    hourly_schedule = One(Hourly, "Every few hours.")
    daily_schedule = One(Daily, "Every day.")
    weekly_schedule = One(Weekly, "On some days of the week.")

    rules = (exactly_one(hourly_schedule, daily_schedule, weekly_schedule),)


class Retention(Block):
    max_retention_days = Int("Days for which a snapshot is kept.", mode="required")
    on_source_disk_delete = Enum(
        "What becomes of the snapshots when their disk is deleted.",
        ("KEEP_AUTO_SNAPSHOTS", "APPLY_RETENTION_POLICY"),
        default="KEEP_AUTO_SNAPSHOTS",
    )


class SnapshotProperties(Block):
    chain_name = Str("Snapshot chain to add to.")
    guest_flush = Bool("Have the guest flush its buffers first.")
    labels = Map("Labels of the snapshots.")
    storage_locations = StrSet("Region or multi-region that stores them.", check=at_most_long(1))


class SnapshotSchedule(Block):
    schedule = One(SnapshotTimes, "When snapshots are taken.", mode="required")
    retention_policy = One(Retention, "How long snapshots are kept.")
    snapshot_properties = One(SnapshotProperties, "Labels, location and chain of the snapshots.")


class ConsistencyGroup(Block):
    """To the API it is an empty object, present or not."""

    enabled = Bool("Replicate the disks as one group.", mode="required", api=None, replace=True)

    def absorb(self, body: Json, prior: Self | None) -> None:
        self.enabled = True


class ResourcePolicy(Regional, Collected):
    """A policy for the placement or the schedule of VMs, or for the snapshots or replication of disks."""

    terraform = "google_compute_resource_policy"
    collection = "resourcePolicies"
    asset_type = "ResourcePolicy"
    id_forms = usual_ids("resourcePolicies", "region")
    identity = (Collected.name, Regional.region, Regional.project)

    description = Str("Free text.")
    disk_consistency_group_policy = One(ConsistencyGroup, "Asynchronous replication of disks as a group.")
    group_placement_policy = One(
        GroupPlacement,
        "Physical placement of VMs.",
        caveat="Google does not change a placement, so the plan fails. Use a new name or `-replace`.",
    )
    instance_schedule_policy = One(InstanceSchedule, "When VMs start and stop.")
    snapshot_schedule_policy = One(SnapshotSchedule, "When disks are snapshotted.")
    workload_policy = One(Workload, "Placement of a managed group.")

    _kinds = (disk_consistency_group_policy, group_placement_policy, instance_schedule_policy, snapshot_schedule_policy)
    rules = (at_most_one(*_kinds),)
    updates = (Patch(description, workload_policy, *_kinds, along=[Collected.name], whole=_kinds),)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if (prior := plan.prior) is None:
            return
        # The official provider plans these edits as updates, so a replacement has to be asked for.
        for kind in (ResourcePolicy.workload_policy, *self._kinds):
            fixed = kind is ResourcePolicy.group_placement_policy or not (prior[kind] and self[kind])
            if fixed and is_known(self[kind]) and kind.differs(prior, self):
                detail = (
                    f"Google changes neither the placement nor the kind of a policy, so it would refuse this edit of "
                    f"{kind.name}. Give the policy a new name and lifecycle {{ create_before_destroy = true }}, "
                    "or plan with -replace if nothing uses it."
                )
                plan.unless_replaced.append(error("The policy cannot be changed", detail, (kind.name,)))
                return


class ResourcePolicyLookup(Regional, Lookup, shows=ResourcePolicy):
    """A resource policy, found by name."""

    project = ResourcePolicy.project.but(mode="optional")
    region = ResourcePolicy.region.but(mode="optional")

    arguments = (ResourcePolicy.name, project, region)
