"""What a VM's plan adds for its network interfaces: which edits replace the VM, and which Google would refuse."""

from collections.abc import Iterator

from gcefleet.compute.instances.fields import InstanceInterface, Vm
from gcefleet.model import Plan
from gcefleet.model.diff import differences
from gcefleet.model.effects import replaces
from gcefleet.terraform.values import UNKNOWN, Diagnostic, error, is_known


def plan_dynamic_interfaces(vm: Vm, plan: Plan[Vm]) -> None:
    if (prior := plan.prior) is None:
        return
    field, vlan = Vm.network_interface, InstanceInterface.vlan
    for nic, configured in zip(vm.network_interface, plan.config.network_interface, strict=False):
        if nic[vlan] is UNKNOWN and configured[vlan] is None:  # No template has a say in an interface that is added.
            nic[vlan] = None
    kept = vm.kept_interfaces(prior)
    plan.diagnostics += _misplaced_interfaces(vm, prior)
    # As a cause of replacement, it is taken to be unchanged.
    plan.replacing += [(field.name, index, vlan.name) for _, index, new in kept if new[vlan] is UNKNOWN]
    if any(old.raw is not prior[field][index] for old, index, _ in kept if index < len(prior[field])):
        # Terraform compares by position, and overlooks a cause at which it sees no change.
        causes = [each for each in differences(prior, vm) if each.chain[0].name == field.name]
        if any(replaces(type(vm), each) and is_known(each.new[each.field]) for each in causes):
            plan.replacing.append((field.name,))


def _misplaced_interfaces(vm: Vm, prior: Vm) -> Iterator[Diagnostic]:
    """Google would refuse to add these, perhaps after another has been removed."""
    taken = {old.name for old, _, _ in vm.kept_interfaces(prior)}
    for index, name, nic in vm.added_interfaces(prior):
        if (vlan := nic[InstanceInterface.vlan]) and is_known(vlan):
            path = (Vm.network_interface.name, index, InstanceInterface.vlan.name)
            if index == 0:
                yield error("Invalid network interface", "A block with a vlan must follow that of its parent.", path)
            elif name in taken:
                yield error("Invalid network interface", f"{name} is there twice. A parent has each vlan once.", path)
            taken.add(name)


def replace_for_a_new_address(vm: Vm, plan: Plan[Vm]) -> None:
    """Unless a stop is allowed, a new address in the same subnetwork replaces, as under the official provider."""
    prior = plan.prior
    if prior and not vm.allow_stopping_for_update and "TERMINATED" not in (prior.current_status, vm.desired_status):
        for old, index, new in vm.kept_interfaces(prior):
            if not new.has_moved_from(old) and new.network_ip != old.network_ip:
                plan.replacing.append((Vm.network_interface.name, index, "network_ip"))
