"""The blocks of a group and of its per-instance configs."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

from gcefleet.compute.disruption import ACTIONS
from gcefleet.compute.links import Link
from gcefleet.model import Block, Bool, Enum, Int, Json, Map, One, Place, SetOf, Str
from gcefleet.model.checks import at_most_one, between
from gcefleet.model.codec import unset_means
from gcefleet.terraform.values import UNKNOWN

DELETE_RULES = ("NEVER", "ON_PERMANENT_INSTANCE_DELETION")
_UNIQUE_ID = "?uniqueId="


class TemplateLink(Link):
    """With a unique id, the link names that very template and no later one of its name."""

    def encode(self, value: str, place: Place) -> str:
        link, _, unique_id = value.partition(_UNIQUE_ID)
        path = super().encode(link, place)
        return f"{path.rpartition('/')[0]}/{unique_id}" if unique_id else path

    def same(self, old: str, new: str, place: Place) -> bool:
        (old, _, old_id), (new, _, new_id) = old.partition(_UNIQUE_ID), new.partition(_UNIQUE_ID)
        return not (old_id and new_id and old_id != new_id) and super().same(old, new, place)


class VersionSize(Block):
    fixed = Int("A number of VMs.")
    percent = Int("A share of the group.", check=between(0, 100))

    def to_api(self, place: Place) -> Json:
        return {"percent": self.percent} if self.percent else {"fixed": self.fixed}

    def absorb(self, body: Json, prior: Self | None) -> None:
        # The API reports a calculated size for every version, and may leave a zero out.
        if "fixed" in body or "percent" in body or (prior and not prior.is_void() and not any(prior.raw.values())):
            super().absorb(body, prior)

    def is_void(self) -> bool:
        return all(value is None for value in self.raw.values())


class Version(Block):
    name = Str("Name of the version.")
    instance_template = Str("Link to its template.", mode="required", wire=TemplateLink("instanceTemplates"))
    target_size = One(VersionSize, "How many members run it. One version has none, and takes the rest.")


class UpdatePolicy(Block):
    type = Enum("PROACTIVE rolls changes out by itself.", ("OPPORTUNISTIC", "PROACTIVE"), mode="required")
    minimal_action = Enum("Least that an update does to a VM.", ACTIONS, mode="required")
    most_disruptive_allowed_action = Enum("Most that an update may do to a VM.", ACTIONS)
    replacement_method = Enum("RECREATE keeps names.", ("RECREATE", "SUBSTITUTE"), wire=unset_means("SUBSTITUTE"))
    max_surge_fixed = Int("VMs that a rollout may add.", mode="server", api="maxSurge.fixed", send_zero=True)
    max_surge_percent = Int("Extra VMs in a rollout, as a percentage.", api="maxSurge.percent", check=between(0, 100))
    max_unavailable_fixed = Int("VMs that may be down.", mode="server", api="maxUnavailable.fixed", send_zero=True)
    max_unavailable_percent = Int(
        "VMs that may be down, as a percentage.", api="maxUnavailable.percent", check=between(0, 100)
    )
    min_ready_sec = Int("Seconds after its start until a VM counts as available.", beta=True, check=between(0, 3600))

    rules = (
        at_most_one(max_surge_fixed, max_surge_percent),
        at_most_one(max_unavailable_fixed, max_unavailable_percent),
    )

    def adjust(self, prior: Self | None, config: Self) -> None:
        for fixed, percent in (
            (UpdatePolicy.max_surge_fixed, UpdatePolicy.max_surge_percent),
            (UpdatePolicy.max_unavailable_fixed, UpdatePolicy.max_unavailable_percent),
        ):
            if self[percent] is UNKNOWN and config[fixed] is None:
                self[fixed] = UNKNOWN
            elif self[percent] is not UNKNOWN and self[percent]:
                self[fixed] = 0
        surge = UpdatePolicy.max_surge_fixed
        if prior and config[surge] is None and self[surge] is not UNKNOWN and self.replacement_method == "RECREATE":
            self[surge] = 0  # The one that Google chose for SUBSTITUTE would be refused.

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place)
        for key in ("maxSurge", "maxUnavailable"):
            if "percent" in body.get(key, {}):
                body[key].pop("fixed", None)
        # Beside a limit that lets a rollout move, the unset one is zero, as under the official provider.
        if any(any(body.get(key, {}).values()) for key in ("maxSurge", "maxUnavailable")):
            return {"maxSurge": {"fixed": 0}, "maxUnavailable": {"fixed": 0}} | body
        return {"maxSurge": {"fixed": 0}} | body if self.replacement_method == "RECREATE" else body


class RegionUpdatePolicy(UpdatePolicy):
    instance_redistribution_type = Enum(
        "NONE stops it from moving VMs between zones.", ("PROACTIVE", "NONE"), wire=unset_means("PROACTIVE")
    )


def without_rollouts(group: Block, config: Block) -> Any:
    """A removed update policy stops rolling out. Its other defaults could rename members or move them between zones."""
    policy = group.raw["update_policy"]
    return [policy[0] | {"type": "OPPORTUNISTIC"}] if policy and policy[0]["type"] == "PROACTIVE" else None


class AutoHealing(Block):
    health_check = Str("Link to the health check.", mode="required", wire=Link("healthChecks"))
    initial_delay_sec = Int("Seconds that a new VM has to become healthy.", mode="required", check=between(0, 3600))


class OnRepair(Block):
    allow_changing_zone = Enum("Whether a repair may move a VM to another zone.", ("YES", "NO"), default="NO")


class LifecyclePolicy(Block):
    default_action_on_failure = Enum("What happens to a failed VM.", ("REPAIR", "DO_NOTHING"), default="REPAIR")
    force_update_on_repair = Enum("Whether a repair applies the newest configuration.", ("YES", "NO"), default="NO")
    # No defaults: the official provider lacks these two, and leaves alone what was set by other means.
    on_failed_health_check = Enum(
        "What happens to an unhealthy VM.",
        ("DEFAULT_ACTION", "REPAIR", "DO_NOTHING"),
        mode="server",
        reset="DEFAULT_ACTION",
    )
    on_repair = One(OnRepair, "What a repair may change.", mode="server", reset=[{}])


class StandbyPolicy(Block):
    mode = Enum(
        "SCALE_OUT_POOL wakes standby VMs to grow.", ("MANUAL", "SCALE_OUT_POOL"), mode="server", reset="MANUAL"
    )
    initial_delay_sec = Int(
        "Seconds that a new VM runs before it goes on standby.",
        mode="server",
        reset=0,
        send_zero=True,
        check=between(0, 3600),
    )


class AllInstancesConfig(Block):
    metadata = Map("Metadata on top of the template's.", api="properties.metadata")
    labels = Map("Labels on top of the template's.", api="properties.labels")


class NamedPort(Block):
    name = Str("Name by which load balancers know the port.", mode="required")
    port = Int("Port number.", mode="required")


class StatefulDisk(Block):
    device_name = Str("Device name of the disk in the template.", mode="required")
    delete_rule = Enum(
        "Whether the disk goes when its member is deleted.", DELETE_RULES, default="NEVER", api="autoDelete"
    )


class StatefulIp(Block):
    interface_name = Str("Network interface, such as nic0.")
    delete_rule = Enum(
        "Whether the address goes when its member is deleted.", DELETE_RULES, default="NEVER", api="autoDelete"
    )


class GroupPolicies(Block):
    workload_policy = Str(
        "Link to a workload policy.",
        wire=Link("resourcePolicies", "regions"),
        replace=lambda old, new: bool(old) and not new,
        caveat="Taking it away replaces the group.",
    )


class SizePolicy(Block):
    mode = Enum("BULK creates all VMs at once or none.", ("BULK", "INDIVIDUAL"), mode="required")


class VersionTarget(Block):
    is_reached = Bool("Every member runs the version that it should.", mode="output")


class AllInstancesStatus(Block):
    effective = Bool("Every member has the all-instances config.", mode="output")
    current_revision = Str("Revision of the all-instances config.", mode="output")


class ConfigsStatus(Block):
    all_effective = Bool("Every per-instance config is applied.", mode="output")


class StatefulStatus(Block):
    has_stateful_config = Bool("The group preserves something.", mode="output")
    per_instance_configs = One(ConfigsStatus, "State of the per-instance configs.", mode="output")


class Status(Block):
    is_stable = Bool("No member is being changed.", mode="output")
    version_target = One(VersionTarget, "Progress of a rollout.", mode="output")
    all_instances_config = One(AllInstancesStatus, "Progress of the all-instances config.", mode="output")
    stateful = One(StatefulStatus, "Progress of the preserved state.", mode="output")

    def is_updated(self) -> bool:
        stateful = self.stateful
        configs = stateful.per_instance_configs if stateful and stateful.has_stateful_config else None
        return (
            (self.version_target is None or self.version_target.is_reached)
            and (self.all_instances_config is None or self.all_instances_config.effective)
            and (configs is None or configs.all_effective)
        )


class PreservedDisk(Block):
    device_name = Str("Name under /dev/disk/by-id in the guest.", mode="required")
    source = Str("Link to an existing disk.", mode="required", wire=Link("disks", "zones", stored="path"))
    mode = Enum("How it is attached.", ("READ_ONLY", "READ_WRITE"), default="READ_WRITE")
    delete_rule = Enum(
        "Whether the disk goes when its member is deleted.", DELETE_RULES, default="NEVER", api="autoDelete"
    )


class Address(Block):
    address = Str("Name or link of a reserved address.", wire=Link("addresses", "regions"))


class PreservedIp(Block):
    interface_name = Str("Network interface, such as nic0.", mode="required")
    ip_address = One(Address, "The address to keep.")
    auto_delete = Enum("Whether the address goes when its member is deleted.", DELETE_RULES, default="NEVER")


class Held(NamedTuple):
    """A disk or an address of a member."""

    link: str  # Empty while it is unknown.
    is_disk: bool
    goes_with_member: bool
    is_shared: bool = False


class PreservedState(Block):
    metadata = Map("Metadata on top of the template's.")
    disk = SetOf(PreservedDisk, "Disks to attach and keep.", keyed_by=PreservedDisk.device_name, api="disks")
    internal_ip = SetOf(
        PreservedIp, "Internal addresses to keep.", keyed_by=PreservedIp.interface_name, api="internalIPs"
    )
    external_ip = SetOf(
        PreservedIp, "External addresses to keep.", keyed_by=PreservedIp.interface_name, api="externalIPs"
    )

    def held(self, place: Place) -> Iterator[Held]:
        """As far as a plan knows them."""

        def link(block: Block, field: Str) -> str:
            return "" if block[field] is UNKNOWN else field.encode(block[field], place)

        lists = (PreservedState.disk, PreservedState.internal_ip, PreservedState.external_ip)
        if any(field.essence(self[field]) is UNKNOWN for field in lists):
            yield Held("", is_disk=True, goes_with_member=False)
        for disk in PreservedState.disk.meant(self[PreservedState.disk]):
            goes, shared = disk[PreservedDisk.delete_rule] == DELETE_RULES[1], disk[PreservedDisk.mode] == "READ_ONLY"
            yield Held(link(disk, PreservedDisk.source), True, goes, shared)
        for field in (PreservedState.internal_ip, PreservedState.external_ip):
            for ip in field.items(self[field]):
                for address in PreservedIp.ip_address.meant(ip[PreservedIp.ip_address]):
                    yield Held(link(address, Address.address), False, ip[PreservedIp.auto_delete] == DELETE_RULES[1])
