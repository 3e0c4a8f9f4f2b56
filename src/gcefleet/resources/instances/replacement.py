"""The disks of a VM when it, or its boot disk, is replaced."""

from collections.abc import Iterator, Sequence

from gcefleet.client.compute import Params
from gcefleet.declare import Json, Plan
from gcefleet.resources.instances.declaration import Vm, state_of
from gcefleet.resources.instances.disk_updates import SET_AUTO_DELETE
from gcefleet.resources.instances.disks import BootDisk, PersistentDisk, kind_of
from gcefleet.resources.journal.proof import is_later
from gcefleet.resources.links import name_of, relative
from gcefleet.resources.replacing import ON_REPLACE, has_consent, needs_consent
from gcefleet.resources.session import Session
from gcefleet.values.diagnostics import Diagnostic, error, warning
from gcefleet.values.path import Path
from gcefleet.values.value import UNKNOWN

_AUTO_DELETED = "auto_deleted"  # A note: the names of the data disks that Google deletes with the VM.
# Users change these to get a new VM with a new boot disk.
_REBUILDS = ("name", "image", "snapshot", "source", "source_instance_template", "metadata_startup_script")


def follow_boot_disk(vm: Vm, plan: Plan[Vm]) -> None:
    """For a boot disk that is a resource of its own. Terraform deletes that before it updates the VM."""
    prior, configured = plan.prior, plan.config.boot_disk
    if not (prior and vm.boot_disk and configured and configured[BootDisk.source]):
        return
    if prior.boot_disk is None:  # As when the replacement of the disk failed halfway.
        plan.in_place.add(Vm.boot_disk)
        return
    old, new = prior.boot_disk.source, vm.boot_disk[BootDisk.source]
    if relative(old) in plan.so_far.removed:
        plan.notes[ON_REPLACE] = {"named": [name_of(old)]}  # Its own delete may have a snapshot to take.
    if relative(old) not in plan.created or new not in (old, UNKNOWN):
        return
    if state_of(prior.current_status) == "TERMINATED":
        vm.boot_disk.source = old  # The new disk attaches itself.
    elif new == old:
        detail = (
            f"This plan replaces {relative(old)}, and Google will not detach it while {prior.name} runs. "
            'First apply desired_status = "TERMINATED" by itself, or replace the VM with its disk: '
            "lifecycle { replace_triggered_by = [google_compute_disk.NAME.disk_id] }."
        )
        path = (Vm.boot_disk.name, 0, BootDisk.source.name)
        plan.unless_replaced.append(error("The boot disk of a running VM cannot be replaced", detail, path))


def tell_the_delete(vm: Vm, plan: Plan[Vm]) -> None:
    """Which disks the new VM needs."""
    if plan.prior is None:
        told = plan.notes.setdefault(ON_REPLACE, {})
        for kind, field in (("boot", Vm.boot_disk), ("attached", Vm.attached_disk)):
            sources = [disk[PersistentDisk.source] for disk in field.items(plan.config[field])]
            told.setdefault("named", []).extend(name_of(each) for each in sources if each and each is not UNKNOWN)
            if UNKNOWN in (plan.config[field], *sources):
                told.setdefault("kinds", []).append(kind)


def ask_consent(plan: Plan[Vm], causes: Sequence[Path], data_disks: Sequence[str]) -> None:
    """`data_disks` are those that the replacement would delete."""
    prior = plan.prior
    assert prior
    if has_consent(plan.config) or any(path[-1] in _REBUILDS for path in causes):
        return
    of_the_disk = [path for path in causes if path[0] == Vm.boot_disk.name]
    is_named = any(disk[BootDisk.source] for disk in Vm.boot_disk.items(plan.config[Vm.boot_disk]))
    if of_the_disk and prior.boot_disk and prior.boot_disk.auto_delete and not is_named:
        loss = f"replaces {prior.name}, and deletes its boot disk with all that is on it"
        plan.unless_named.append(needs_consent(of_the_disk[0], loss))
    elif data_disks:
        loss = f"replaces {prior.name}, and deletes its data disks with it ({', '.join(data_disks)})"
        plan.unless_named.append(needs_consent(causes[0], loss))


def note_auto_deleted(body: Json, notes: Json) -> None:
    notes.pop(_AUTO_DELETED, None)
    if disks := [disk for disk in body.get("disks", []) if kind_of(disk) == "attached" and disk.get("autoDelete")]:
        notes[_AUTO_DELETED] = [name_of(disk["source"]) for disk in disks]


def auto_deleted(notes: Json, successor: Vm | None) -> list[str]:
    disks = Vm.attached_disk.items(successor[Vm.attached_disk]) if successor else []
    named = {name_of(source) for disk in disks if isinstance(source := disk[PersistentDisk.source], str)}
    return [name for name in notes.get(_AUTO_DELETED, ()) if name not in named]


def review_destroy(vm: Vm, data_disks: Sequence[str], verb: str) -> Iterator[Diagnostic]:
    if vm.deletion_protection:
        detail = (
            f"This plan would {verb} {vm.name}, which has deletion_protection. To allow that, first apply "
            "deletion_protection = false by itself. If the resource is tainted, untaint it for that apply."
        )
        yield error("Destroy is not allowed", detail, (Vm.deletion_protection.name,))
    elif data_disks:
        detail = f"These disks are set to be deleted with their VM, and their data is lost: {', '.join(data_disks)}."
        yield warning(f"Data disks go with {vm.name}", detail)


async def spare_disks(vm: Vm, actual: Json, told: Json | None, own_data: bool, session: Session) -> None:
    """Keeps from going with the VM each disk whose loss no plan has shown. `told` is set in a replacement."""
    for disk in (each for each in actual.get("disks", []) if each.get("autoDelete") and "source" in each):
        name, kind = name_of(disk["source"]), kind_of(disk)
        if told is None:
            is_unseen = kind == "attached" and name not in session.notes.get(_AUTO_DELETED, ())
        else:
            is_unseen = kind in told.get("kinds", ()) or (kind == "attached" and not own_data)
        # One that is a resource of its own may be guarded, or have a snapshot to take.
        held = await session.journal.in_state()
        is_named = name in (told or {}).get("named", ()) or relative(disk["source"]) in (held or ())
        if held is None and not (is_named or is_unseen):  # The state cannot be read, so any older disk may be one.
            found = await session.compute.find(relative(disk["source"])) or {}
            is_unseen = is_later(actual.get("creationTimestamp"), found.get("creationTimestamp"))
        if is_named or is_unseen:
            params: Params = {"deviceName": disk["deviceName"], "autoDelete": False}
            await session.call(SET_AUTO_DELETE, vm.path(), params=params)
            if not is_named:
                detail = f"It was set to be deleted with {vm.name}, which no plan showed. Delete it if it is unused."
                session.warn(f"The disk {name} was kept", detail)
