"""Resource policies: placement, workload, snapshot schedules, instance schedules and consistency groups."""

import re

from gcefleet.emulator.documents import Json, dig, merge_patch, overwrite
from gcefleet.emulator.errors import invalid
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, apply_mask, paths_of
from gcefleet.emulator.services.service import Request

KINDS = (
    "groupPlacementPolicy",
    "workloadPolicy",
    "snapshotSchedulePolicy",
    "instanceSchedulePolicy",
    "diskConsistencyGroupPolicy",
)
_FIXED = ("name", "groupPlacementPolicy", "workloadPolicy")
_MASKABLE = ("name", "description", *KINDS)

_WHOLE_HOUR = re.compile(r"([01]?[0-9]|2[0-3]):00")


class ResourcePolicies(Collection):
    names = ("resourcePolicies",)
    verbs = (*STANDARD_VERBS, "patch")
    kind = "resourcePolicy"
    scopes = ("regions",)

    def create(self, request: Request, link: Link) -> None:
        self.store.add(link, self.kind, _complete(request.body))

    def patch(self, request: Request) -> Json:
        policy = self.world.lookup(request.target)
        if mask := request.query.get("updateMask"):
            patched = apply_mask(policy, request.body, paths_of(mask), _MASKABLE)
        else:
            patched = merge_patch(policy, request.body)
            # The cycles exclude each other, so a new one displaces the old.
            if cycles := dig(request.body, "snapshotSchedulePolicy.schedule"):
                schedule = patched["snapshotSchedulePolicy"]["schedule"]
                if any(cycles.values()):
                    patched["snapshotSchedulePolicy"]["schedule"] = {k: v for k, v in schedule.items() if k in cycles}
        fields = Fields(patched)
        for field in _FIXED:
            fields.keep(policy, field)
        for kind in KINDS:
            fields.refuse(kind, (kind in patched) != (kind in policy), "The kind of a policy cannot be changed.")
        _complete(patched)
        overwrite(policy, patched)
        return self.acknowledge(request, policy)


def _complete(policy: Json) -> Json:
    check_policy(Fields(policy))
    snapshots = Fields(policy).part("snapshotSchedulePolicy")
    for cycle in cycles_of(snapshots):
        cycle.document["duration"] = "PT14400S"
    if retention := snapshots.get("retentionPolicy"):
        retention.setdefault("onSourceDiskDelete", "KEEP_AUTO_SNAPSHOTS")
    policy["status"] = "READY"
    return policy


def check_policy(policy: Fields) -> None:
    kinds = [kind for kind in KINDS if kind in policy.document]
    if len(kinds) > 1:
        raise invalid("resource", ", ".join(kinds), "A resource policy can be of one kind only.")
    policy.between("groupPlacementPolicy.availabilityDomainCount", 0, 8)
    policy.between("groupPlacementPolicy.vmCount", 0, 2**31)
    policy.between("groupPlacementPolicy.maxDistance", 0, 3)
    _check_workload(policy.part("workloadPolicy"))
    if "snapshotSchedulePolicy" in kinds:
        _check_snapshot_schedule(policy.part("snapshotSchedulePolicy"))
    if "instanceSchedulePolicy" in kinds:
        schedule = policy.part("instanceSchedulePolicy")
        schedule.need("timeZone")
        if not schedule.get("vmStopSchedule"):
            schedule.need("vmStartSchedule")


def cycles_of(snapshot_policy: Fields) -> list[Fields]:
    """The parts of a snapshot schedule that have a start time."""
    schedule = snapshot_policy.part("schedule")
    regular = [schedule.part(key) for key in ("hourlySchedule", "dailySchedule") if key in schedule.document]
    return regular + schedule.each("weeklySchedule.dayOfWeeks")


def _check_workload(workload: Fields) -> None:
    topologies = [field for field in ("acceleratorTopology", "maxTopologyDistance") if workload.get(field)]
    workload.refuse("acceleratorTopology", len(topologies) > 1, "It cannot be combined with maxTopologyDistance.")
    for field in topologies:
        workload.refuse(field, workload.get("type") != "HIGH_THROUGHPUT", "It needs the type HIGH_THROUGHPUT.")


def _check_snapshot_schedule(policy: Fields) -> None:
    policy.refuse(
        "schedule", len(policy.need("schedule")) != 1, "Exactly one of an hourly, daily or weekly schedule is needed."
    )
    for cycle in cycles_of(policy):
        cycle.refuse("startTime", not _WHOLE_HOUR.fullmatch(cycle.need("startTime")), "Must be in the format HH:00.")
