"""Rules for placement and workload policies, and the VMs that use them."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from gcefleet.compute.capacity.resource_policy import GroupPlacement, ResourcePolicy
from gcefleet.compute.change import Change
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.links import name_of, region_of, segment
from gcefleet.compute.properties import Scheduling
from gcefleet.compute.rule import Fault, RuleSet
from gcefleet.compute.rules.provisioning import MAINTENANCE, SET_TERMINATE
from gcefleet.compute.rules.spec import Spec, from_either_side, in_scheduling, spec_of
from gcefleet.compute.templates.template import Template
from gcefleet.terraform.values import is_known

POLICY_RULES = RuleSet("Placement and workload policies")

_PLACEMENT, _WORKLOAD = ("group_placement_policy", 0), ("workload_policy", 0)


@POLICY_RULES.rule("error", ResourcePolicy)
def availability_domain_count_range(change: Change[ResourcePolicy]) -> Iterator[Fault]:
    """A spread policy has at most 8 availability domains."""
    if (placement := change.resource.group_placement_policy) and not 0 <= placement.availability_domain_count <= 8:
        yield Fault((*_PLACEMENT, "availability_domain_count"), "Set availability_domain_count to between 1 and 8.")


@POLICY_RULES.rule("error", ResourcePolicy)
def max_distance_range(change: Change[ResourcePolicy]) -> Iterator[Fault]:
    """A compact policy's max_distance is 1, 2 or 3."""
    if (placement := change.resource.group_placement_policy) and not 0 <= placement.max_distance <= 3:
        yield Fault((*_PLACEMENT, "max_distance"), "Set max_distance = 3, or remove it to allow any distance.")


@POLICY_RULES.rule("warning", ResourcePolicy, spans=True)
def vm_count_is_exact(change: Change[ResourcePolicy]) -> Iterator[Fault]:
    """A compact policy with a vm_count works only with exactly that many VMs."""
    placement = change.resource.group_placement_policy
    if placement and placement.collocation and placement.vm_count not in (0, len(change.users(Vm))):
        yield Fault((*_PLACEMENT, "vm_count"), "No VM starts until all exist. Remove vm_count to allow any number.")


@POLICY_RULES.rule("warning", ResourcePolicy)
def gpu_topology_needs_collocation(change: Change[ResourcePolicy]) -> Iterator[Fault]:
    """A GPU topology goes with compact placement."""
    if (placement := change.resource.group_placement_policy) and placement.gpu_topology and not placement.collocation:
        yield Fault((*_PLACEMENT, "gpu_topology"), 'Add collocation = "COLLOCATED" to group_placement_policy.')


@POLICY_RULES.rule("error", ResourcePolicy)
def one_workload_topology(change: Change[ResourcePolicy]) -> Iterator[Fault]:
    """A workload policy takes an accelerator topology or a topology distance, not both."""
    workload = change.resource.workload_policy
    if workload and workload.accelerator_topology and workload.max_topology_distance:
        yield Fault((*_WORKLOAD, "max_topology_distance"), "Remove accelerator_topology or max_topology_distance.")


@POLICY_RULES.rule("error", ResourcePolicy)
def topology_needs_high_throughput(change: Change[ResourcePolicy]) -> Iterator[Fault]:
    """A workload policy with a topology must be of type HIGH_THROUGHPUT."""
    workload = change.resource.workload_policy
    if not workload or workload.type != "HIGH_AVAILABILITY":
        return
    if workload.accelerator_topology or workload.max_topology_distance:
        yield Fault((*_WORKLOAD, "type"), 'Set type = "HIGH_THROUGHPUT", or remove the topology.')


PLACEMENT_RULES = RuleSet("Placement of VMs")

_POLICIES = ("resource_policies",)
_PAIR = (Vm, Template, ResourcePolicy)


@PLACEMENT_RULES.rule("error", Vm)
def policy_in_same_region(change: Change[Vm]) -> Iterator[Fault]:
    """A VM's resource policy must be in the VM's region."""
    vm = change.resource
    if is_known(vm[Vm.resource_policies]):
        regions = [segment(link, "regions") for link in vm.resource_policies]
    else:
        regions = [name_of(policy.resource.region) for policy in change.uses(ResourcePolicy)]
    if any(regions) and (own := region_of(name_of(vm.zone))) and own not in regions:
        yield Fault(_POLICIES, "Use a policy whose region holds the VM's zone.")


@PLACEMENT_RULES.rule("error", *_PAIR, spans=True)
def availability_domain_range(change: Change[Any]) -> Iterator[Fault]:
    """A VM's availability domain must be one that its spread policy has."""

    def check(vm: Spec, placement: GroupPlacement) -> Iterator[Fault]:
        domain, count = vm.scheduling.availability_domain, placement.availability_domain_count
        if not 0 <= domain <= count:
            advice = "Set availability_domain to between 1 and the policy's availability_domain_count, or remove it."
            yield Fault(in_scheduling(Scheduling.availability_domain), advice)

    return _placed(change, check)


@PLACEMENT_RULES.rule("error", *_PAIR, spans=True)
def placement_takes_no_sole_tenancy(change: Change[Any]) -> Iterator[Fault]:
    """A VM on a sole-tenant node cannot have a placement policy."""

    def check(vm: Spec, placement: GroupPlacement) -> Iterator[Fault]:
        if vm.scheduling.node_affinities:
            yield Fault(_POLICIES, "Remove either resource_policies or the node_affinities in scheduling.")

    return _placed(change, check)


@PLACEMENT_RULES.rule("error", *_PAIR, spans=True)
def flex_start_takes_no_spread_policy(change: Change[Any]) -> Iterator[Fault]:
    """A Flex-start VM cannot have a spread placement policy."""

    def check(vm: Spec, placement: GroupPlacement) -> Iterator[Fault]:
        if vm.model == "FLEX_START" and _spreads(placement):
            yield Fault(_POLICIES, 'Remove resource_policies, or use a policy with collocation = "COLLOCATED".')

    return _placed(change, check)


@PLACEMENT_RULES.rule("vm-error", *_PAIR, spans=True)
def compact_machine_type(change: Change[Any]) -> Iterator[Fault]:
    """Compact placement is not offered on E2, N1, T2A or T2D."""

    def check(vm: Spec, placement: GroupPlacement) -> Iterator[Fault]:
        if placement.collocation and vm.family in ("e2", "n1", "t2a", "t2d"):
            yield Fault(_POLICIES, "Choose a machine_type of a family such as C2 or N2, or remove resource_policies.")

    return _placed(change, check, (Vm,))


@PLACEMENT_RULES.rule("error", *_PAIR, spans=True)
def close_placement_cannot_migrate(change: Change[Any]) -> Iterator[Fault]:
    """A VM placed with a max_distance of 1 or 2 cannot migrate."""

    def check(vm: Spec, placement: GroupPlacement) -> Iterator[Fault]:
        if placement.max_distance in (1, 2) and vm.migrates:
            yield Fault(MAINTENANCE, SET_TERMINATE)

    return _placed(change, check)


@PLACEMENT_RULES.rule("warning", *_PAIR, spans=True)
def closest_placement_machine_type(change: Change[Any]) -> Iterator[Fault]:
    """A max_distance of 1 is not offered on A4, nor on A3 other than Edge."""

    def check(vm: Spec, placement: GroupPlacement) -> Iterator[Fault]:
        if placement.max_distance == 1 and vm.family in ("a3", "a4") and not vm.machine.startswith("a3-edgegpu"):
            yield Fault(_POLICIES, "Set max_distance = 2 in the policy.")

    return _placed(change, check)


@PLACEMENT_RULES.rule("error", Vm, ResourcePolicy, spans=True)
def spread_policy_size(change: Change[Any]) -> Iterator[Fault]:
    """A spread placement policy holds at most 256 VMs."""
    for placement, vms in _crowds(change):
        if len(vms) > 256 and _spreads(placement):
            path = _POLICIES if isinstance(change.resource, Vm) else ()
            yield Fault(path, f"{len(vms)} VMs use the policy. Divide them between several.")


@PLACEMENT_RULES.rule("warning", Vm, ResourcePolicy, spans=True)
def compact_policy_size(change: Change[Any]) -> Iterator[Fault]:
    """A compact policy holds 22 VMs at distance 1 (Z4M 16), 150 at distance 2 (A3 256), and otherwise 1,500."""
    for placement, vms in _crowds(change):
        family = spec_of(vms[-1]).family if vms else ""
        limits = {1: 16 if family == "z4m" else 22, 2: 256 if family in ("", "a3") else 150}
        limit = limits.get(placement.max_distance, 1500)
        if placement.collocation and max(len(vms), placement.vm_count) > limit:
            path = _POLICIES if isinstance(change.resource, Vm) else ("group_placement_policy",)
            yield Fault(
                path, f"This one holds {limit}. Raise max_distance, or divide the VMs between several policies."
            )


def _spreads(placement: GroupPlacement) -> bool:
    return not placement.collocation and placement.availability_domain_count > 0


def _placement(policy: ResourcePolicy) -> GroupPlacement | None:
    placement = policy.group_placement_policy
    return None if placement is None or placement.is_void() else placement


def _placed(
    change: Change[Any],
    check: Callable[[Spec, GroupPlacement], Iterator[Fault]],
    users: tuple[type[Vm | Template], ...] = (Vm, Template),
) -> Iterator[Fault]:
    def against(vm: Spec, policy: ResourcePolicy) -> Iterator[Fault]:
        if placement := _placement(policy):
            yield from check(vm, placement)

    return from_either_side(change, ResourcePolicy, against, users)


def _crowds(change: Change[Any]) -> Iterator[tuple[GroupPlacement, list[Change[Vm]]]]:
    """The policies whose size this change answers for, each with its VMs."""
    for policy in [change] if isinstance(change.resource, ResourcePolicy) else change.uses(ResourcePolicy):
        vms, answerable = _members(policy)
        if answerable is change and (placement := _placement(policy.resource)):
            yield placement, vms


@lru_cache(maxsize=256)  # Or each VM of a policy would list all the others.
def _members(policy: Change[ResourcePolicy]) -> tuple[list[Change[Vm]], Change[Any]]:
    """With the change that reports on their number: the policy's own, or else the last VM to join."""
    vms = policy.users(Vm)
    joining = [vm for vm in vms if not vm.before or Vm.resource_policies.differs(vm.before, vm.resource)]
    return vms, joining[-1] if joining and policy.action == "none" else policy
