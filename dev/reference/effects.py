"""What a change of each argument does to a resource that exists, as `engine/plan.py` decides it."""

from enum import Enum
from typing import Any

from gcefleet.compute.capacity.reservation import Reservation, Reserved, Sharing
from gcefleet.compute.capacity.resource_policy import ResourcePolicy
from gcefleet.compute.disks.disk import Disk
from gcefleet.compute.groups.autoscaler import Policy
from gcefleet.compute.groups.bulk import BulkConfigs, Member
from gcefleet.compute.groups.configs import Configs
from gcefleet.compute.groups.fields import GroupPolicies
from gcefleet.compute.groups.group import Group
from gcefleet.compute.instances.fields import InstanceInterface, NewDisk, Vm
from gcefleet.compute.instances.updates import WHILE_STOPPED
from gcefleet.compute.labels import Labels
from gcefleet.compute.networks.network import Subnetwork
from gcefleet.compute.properties import ReservationAffinity, Scheduling
from gcefleet.compute.templates.template import InstanceTemplate
from gcefleet.model import Field, Resource
from gcefleet.model.blocks import Nested
from gcefleet.model.diff import Chain


class Effect(Enum):
    NOTHING = "state only", "Terraform records the new value. Nothing changes in Google Cloud."
    IN_PLACE = "in place", "The resource is updated. VMs keep running, unless the argument says otherwise."
    STOP = (
        "stop and start",
        "The VM is stopped, changed and started, with the same id and disks. "
        "The plan fails without `allow_stopping_for_update`.",
    )
    ROLLOUT = (
        "rollout",
        "The group is updated in place. If `update_policy` is `PROACTIVE`, it then refreshes, restarts or recreates "
        "its VMs. Otherwise they stay as they are.",
    )
    APPLIED = (
        "applied to the VM",
        "The VM is refreshed, restarted or recreated, as the change and `minimal_action` demand. "
        "The apply fails rather than go beyond `most_disruptive_allowed_action`.",
    )
    KEPT = "kept, with a warning", "The plan leaves the change out and warns. `-replace` makes it."
    REPLACES = "replaces", "The resource is destroyed and made anew."
    GUARDED = (
        "replaces, if allowed",
        'A replacement releases the capacity, so the plan fails unless the resource has `deletion_policy = "DELETE"`.',
    )

    def __init__(self, label: str, meaning: str) -> None:
        self.label, self.meaning = label, meaning


_ROLLED_OUT = (Group.version, Group.all_instances_config, Group.update_policy)
_SHRINKING = "A smaller size fails the plan."
_MEMBERS = "A new name makes a VM, and a dropped name deletes one. In a BULK group, a new name replaces them all."
_REFUSED = "The emulator refuses that update, so use `-replace`."
_RELEASING = "A lower count releases capacity."

# Where the outcome hangs on the values, which only code decides.
_PROVISOS: dict[Field[Any], str] = {
    Scheduling.provisioning_model: "To or from `FLEX_START` or `RESERVATION_BOUND`, it replaces the VM.",
    ReservationAffinity.type: "To or from `SPECIFIC_RESERVATION`, it replaces the VM.",
    InstanceInterface.network_ip: "Without `allow_stopping_for_update`, a new address alone replaces the VM.",
    Vm.desired_status: "`TERMINATED` stops the VM, and `SUSPENDED` suspends it.",
    Vm.attached_disk: "A disk whose block goes, or gets another `device_name` or `mode`, is detached.",
    NewDisk.size: _SHRINKING,
    Disk.size: _SHRINKING,
    Disk.provisioned_iops: "It replaces a disk that is not a Hyperdisk.",
    Subnetwork.ip_cidr_range: "A range that lacks some of the old addresses replaces the subnetwork.",
    Group.target_size: "A lower size deletes VMs.",
    Group.target_stopped_size: "A lower size deletes stopped VMs.",
    Group.target_suspended_size: "A lower size deletes suspended VMs.",
    Group.resource_policies: "Taking its `workload_policy` away replaces the group.",
    GroupPolicies.workload_policy: "Taking it away replaces the group.",
    ResourcePolicy.group_placement_policy: _REFUSED,
    InstanceTemplate.region: "Set for the first time on a template with no subnetwork, it is only recorded.",
    Policy.max_replicas: "Below the group's size, it deletes VMs.",
    BulkConfigs.names: _MEMBERS,
    BulkConfigs.instances: _MEMBERS,
    Member.name: "The VM of the old name is deleted, and a new one is made.",
    Reservation.specific_reservation.block.count: _RELEASING,
}
_PROVISOS = {field.origin: words for field, words in _PROVISOS.items()}


def effect(resource: type[Resource], chain: Chain) -> Effect:
    """For a block, that of adding or removing one."""
    if chain[-1].origin is Labels.labels:  # It reaches Google through this output.
        return effect(resource, (next(each for each in resource.fields if each.origin is Labels.effective_labels),))
    # The engine sees a change inside a set as one of the set.
    seen = next((link for link in chain if isinstance(link, Nested) and link.unordered), chain[-1])
    origins = {link.origin for link in chain[: chain.index(seen) + 1]}
    replacing = Effect.GUARDED if issubclass(resource, Reserved) else Effect.REPLACES
    if chain[-1].replace is True:
        return replacing
    if seen.local or seen.pinned:
        return Effect.NOTHING if seen.local else Effect.KEPT
    if not any(step.fields & origins for step in resource.updates):
        return replacing
    if issubclass(resource, Vm) and any(step.fields & origins for step in WHILE_STOPPED):
        return Effect.STOP
    if origins.intersection(_ROLLED_OUT):
        return Effect.ROLLOUT
    is_state = issubclass(resource, Configs) and any(link.name == "preserved_state" for link in chain)
    return Effect.APPLIED if is_state else Effect.IN_PLACE


def proviso(resource: type[Resource], chain: Chain) -> str:
    field = chain[-1]
    if effect(resource, chain) in (Effect.REPLACES, Effect.GUARDED) and field is not InstanceTemplate.region:
        return ""
    if field.origin is Sharing.share_type.origin:
        return "Another kind of sharing replaces it, if allowed." if field.replace else ""
    sometimes = callable(field.replace) or ".".join(link.name for link in chain) in resource.replaces_sometimes
    if sometimes and field.origin not in _PROVISOS:
        raise LookupError(f"Say in {__file__} when {field.name} replaces a {resource.terraform}.")
    return _PROVISOS.get(field.origin, "")
