"""What comes with a disruption: GPUs that may not come back, and what another template does to disks."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gcefleet.compute.change import Change
from gcefleet.compute.disruption import Disruption
from gcefleet.compute.groups.config_disruption import group_of
from gcefleet.compute.groups.configs import Configs
from gcefleet.compute.groups.group import Group
from gcefleet.compute.groups.relations import once_per_group, preserved_states
from gcefleet.compute.groups.rollout import template_steps
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.rules.spec import Spec
from gcefleet.compute.templates.changes import disks_by_device, dropped_disks
from gcefleet.compute.templates.template import Disk, Template
from gcefleet.model import NotYetKnownError

_CAPACITY = ". No reservation is named for these GPUs, so the capacity may not come back"
_KEEP_THEIR_SIZE = ". Existing stateful disks keep their size: only new members get the template's larger one"


def with_aftermath(change: Change[Any], found: list[Disruption]) -> list[Disruption]:
    group = change if isinstance(change.resource, Group) else None
    if isinstance(change.resource, Configs) or change.resource.rolls_out:
        group = group_of(change)
    machines = [change] if isinstance(change.resource, Vm) else _templates(group) if group else []
    is_scarce = any(map(_has_unreserved_gpus, machines))
    is_grown = bool(group and grown_disks(group) & _stateful_devices(change, group))
    said = []
    for each in found:
        cause, is_update = each.cause, each.unit == "VM" and each.verb in ("refresh", "restart", "recreate")
        comes_back = each.verb in ("restart", "recreate", "stop", "suspend") or change.action == "replace"
        if is_scarce and each.unit == "VM" and each.action != "REFRESH" and comes_back:
            cause += _CAPACITY
        if is_grown and is_update:
            cause += _KEEP_THEIR_SIZE
        said.append(each._replace(cause=cause))
        if group and is_update and each.action != "REPLACE":
            said += _dropped(group, each)
    return said


@once_per_group
def grown_disks(group: Change[Group]) -> set[str]:
    """The devices that a new template makes larger."""
    grown = set()
    for old, new in _steps(group):
        with suppress(NotYetKnownError):
            sizes = {device: disk.disk_size_gb for device, disk in disks_by_device(old).items()}
            for device, disk in disks_by_device(new).items():
                if device in sizes and disk.disk_size_gb > sizes[device]:
                    grown.add(device)
    return grown


def _stateful_devices(change: Change[Any], group: Change[Group]) -> set[str]:
    devices: set[str] = set()
    with suppress(NotYetKnownError):
        devices.update(disk.device_name for disk in group.resource.stateful_disk)
        states = preserved_states(change.resource).values() if isinstance(change.resource, Configs) else ()
        devices.update(disk.device_name for state in states for disk in state.disk)
    return devices


def _dropped(group: Change[Group], update: Disruption) -> Iterator[Disruption]:
    """Google calls it a refresh, but the guest loses the disk."""
    for disk in _dropped_disks(group):
        cause = "the group's new template no longer has that disk"
        lost = update._replace(names=(), cause=cause, unit="disk", whole=False)
        if disk[Disk.auto_delete] and not disk[Disk.source]:
            yield lost._replace(action="REPLACE", verb="delete", certain=False)
        else:
            yield lost._replace(action="RESTART", verb="detach")


@once_per_group
def _dropped_disks(group: Change[Group]) -> list[Disk]:
    found: list[Disk] = []
    for old, new in _steps(group):
        with suppress(NotYetKnownError):  # Unknown disks count as needing a new VM.
            found += dropped_disks(old, new)
    return found


def _steps(group: Change[Group]) -> list[tuple[Template, Template]]:
    steps = ((old.before, new.after) for old, new in _known_steps(group) if old and new and group.prior)
    return [(old, new) for old, new in steps if old and new and old is not new]


def _templates(group: Change[Group]) -> list[Change[Template]]:
    """Those that its VMs will be made from or, if the plan does not show these, were."""
    return [each for old, new in _known_steps(group) if (each := new or old)]


@once_per_group
def _known_steps(group: Change[Group]) -> list[tuple[Change[Template] | None, Change[Template] | None]]:
    with suppress(NotYetKnownError):
        return list(template_steps(group))
    return []


def _has_unreserved_gpus(machine: Change[Any]) -> bool:
    for side in filter(None, (machine.after, machine.before)):
        with suppress(NotYetKnownError):
            spec = Spec(machine if side is machine.after else Change("none", side, side))
            if spec.has_gpus and not spec.targets_a_reservation:
                return True
    return False
