"""Compute Engine taking back a Spot or preemptible VM."""

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import bad_request
from gcefleet.emulator.fleet import termination, vms
from gcefleet.emulator.fleet.controller import Controller
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.scheduling import is_preemptible
from gcefleet.emulator.world import World


def can_preempt(vm: Json) -> bool:
    return vm["status"] == "RUNNING" and is_preemptible(Fields(vm).part("scheduling"))


def preempt(world: World, vm: Json) -> Json:
    """Stop or delete the VM at once, let its group react, and return the operation that records it."""
    link = vm["selfLink"]
    if not can_preempt(vm):
        raise bad_request(f"The instance '{link}' is not a running Spot or preemptible VM.")
    operation = termination.record(world, vm, "preempted", "Instance was preempted.")
    group = world.group_of_vm.get(link)
    if group is None:
        termination.terminate(world, vm)
    elif termination.deletes(vm):
        Controller(world, group).vm_deleted(group.members[link.name])
    else:
        vms.power_off(world, vm, "TERMINATED")
        Controller(world, group).vm_failed(group.members[link.name])
    return operation
