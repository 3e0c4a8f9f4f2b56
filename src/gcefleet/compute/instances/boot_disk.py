"""Giving a VM another boot disk, or changing how it has the present one. No disk is ever deleted here."""

from gcefleet.client.errors import ClientError
from gcefleet.compute.disks import calls
from gcefleet.compute.disks.calls import ATTACH_DISK, DETACH_DISK
from gcefleet.compute.disks.keys import hash_of
from gcefleet.compute.instances.fields import BootDisk, PersistentDisk, ReplacedVm, Vm, VmPrivate, kind_of, state_of
from gcefleet.compute.links import name_of, relative, segment
from gcefleet.compute.session import Session
from gcefleet.compute.updates import changed_since_plan
from gcefleet.model import Json, Plan
from gcefleet.terraform.values import UNKNOWN, DiagnosticError, error, warning

_AT = (Vm.boot_disk.name, 0)
_SOURCE = (*_AT, BootDisk.source.name)
_USUAL_DEVICE = "persistent-disk-0"
_OF_THE_DISK = (
    BootDisk.initialize_params,
    BootDisk.guest_os_features,
    BootDisk.kms_key_self_link,
    BootDisk.disk_encryption_key_sha256,
)
_TO_OPEN_IT = (
    BootDisk.disk_encryption_key_raw,
    BootDisk.disk_encryption_key_rsa,
    BootDisk.disk_encryption_service_account,
)
# In a VM from a template, each with what Google gives an existing disk.
_WITHOUT_DEFAULT = ((BootDisk.auto_delete, False), (BootDisk.mode, "READ_WRITE"), (BootDisk.force_attach, False))


def is_swapped(vm: Vm, prior: Vm) -> bool:
    return bool(vm.boot_disk and prior.boot_disk and BootDisk.source.differs(prior.boot_disk, vm.boot_disk))


def follow_replaced_disk(vm: Vm, plan: Plan[Vm]) -> None:
    """For a boot disk that is a resource of its own. Terraform deletes that before it updates the VM."""
    prior, configured = plan.prior, plan.config.boot_disk
    if not (prior and vm.boot_disk and configured and configured[BootDisk.source]):
        return
    if prior.boot_disk is None:  # As when the replacement of the disk failed halfway.
        plan.in_place.add(Vm.boot_disk)
        return
    old, new = prior.boot_disk.source, vm.boot_disk[BootDisk.source]
    if relative(old) in plan.so_far.removed:
        # Its own delete may have a snapshot to take.
        VmPrivate.of(plan.private).on_replace = ReplacedVm([name_of(old)])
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
        plan.unless_replaced.append(error("The boot disk of a running VM cannot be replaced", detail, _SOURCE))


def plan_boot_disk(vm: Vm, plan: Plan[Vm]) -> None:
    """Unless a stop is allowed, what needs one replaces the VM, as under the official provider."""
    prior, new, configured = plan.prior, vm.boot_disk, plan.config.boot_disk
    if not (prior and (old := prior.boot_disk) and new and configured):
        return
    is_down = state_of(prior.current_status) == "TERMINATED"
    may_stop = is_down or vm[Vm.allow_stopping_for_update] is True or vm[Vm.desired_status] == "TERMINATED"
    # Terraform deletes a disk that it replaces before it updates the VM, which cannot let go of it while it runs.
    is_stuck = not is_down and relative(old.source) in plan.so_far.replaced
    is_named = configured[BootDisk.source] and not BootDisk.initialize_params.essence(
        configured[BootDisk.initialize_params]
    )
    if is_swapped(vm, prior) and may_stop and configured[BootDisk.source]:
        _keep_old_disk(old, prior, plan)
    if is_swapped(vm, prior) and may_stop and is_named and not is_stuck:
        plan.in_place.add(Vm.boot_disk)
        _plan_new_disk(new, old, configured, vm)
        return
    kms = BootDisk.kms_key_self_link
    replacing = [
        (BootDisk.source, True),
        (BootDisk.device_name, not may_stop),
        (kms, not (old[kms] and new[kms])),  # Google changes a key, but not the kind of key.
    ]
    plan.replacing += [(*_AT, field.name) for field, does in replacing if does and field.differs(old, new)]
    if may_stop and is_named and _has_its_key(new, old.disk_encryption_key_sha256):
        # No read shows these, so after a swap that was cut short the state still has the old disk's.
        plan.in_place.update((*_TO_OPEN_IT, BootDisk.force_attach))


def _keep_old_disk(old: BootDisk, prior: Vm, plan: Plan[Vm]) -> None:
    """Even if another edit replaces the VM."""
    VmPrivate.of(plan.private).on_replace = ReplacedVm([name_of(old.source)])
    if old.auto_delete and relative(old.source) not in plan.so_far.removed:
        detail = (
            f"{name_of(old.source)} is detached when {prior.name} gets another boot disk, and auto_delete no longer "
            "applies to it. Unless it is a resource of its own, delete it yourself once you do not need it."
        )
        plan.diagnostics.append(warning("The old boot disk is kept", detail, _SOURCE))


def _plan_new_disk(new: BootDisk, old: BootDisk, configured: BootDisk, vm: Vm) -> None:
    """What the configuration leaves unset must not come from the old disk."""
    is_unknown = new[BootDisk.source] is UNKNOWN  # It may turn out to be the same, with all that it has now.
    for field in _OF_THE_DISK:
        new[field] = UNKNOWN if is_unknown else configured[field] or UNKNOWN
    if is_unknown and BootDisk.interface.differs(old, new):
        new[BootDisk.interface] = UNKNOWN
    for field in _TO_OPEN_IT:
        if new[field] and not configured[field]:
            new[field] = UNKNOWN
    for setting, usual in _WITHOUT_DEFAULT:
        is_inherited = configured[setting] is None and getattr(type(new), setting.name).computed
        if is_inherited and new[setting] not in (None, usual):
            new[setting] = UNKNOWN if is_unknown else usual
    taken = [each[PersistentDisk.device_name] for each in Vm.attached_disk.items(vm[Vm.attached_disk])]
    name = new[BootDisk.device_name]
    if not configured[BootDisk.device_name] and (name != _USUAL_DEVICE or name in taken):
        new[BootDisk.device_name] = UNKNOWN


def _has_its_key(disk: BootDisk, sha256: str) -> bool:
    if disk.disk_encryption_key_raw:
        return hash_of(disk.disk_encryption_key_raw) == sha256
    return bool(disk.disk_encryption_key_rsa) == bool(sha256)  # Only Google can unwrap it.


async def refuse_unfit_disk(vm: Vm, prior: Vm, session: Session) -> None:
    """A disk that cannot be attached as planned is not worth a restart."""
    if is_swapped(vm, prior) and vm.boot_disk:
        path = _attachment(vm.boot_disk, vm, session)["source"]
        if (actual := await session.compute.find(path)) is None:
            raise DiagnosticError("No such disk", f"{path} does not exist. {vm.name} was not changed.", _SOURCE)
        if why := _why_unfit(actual, vm.boot_disk, vm):
            raise DiagnosticError(
                "The VM cannot boot from that disk", f"{path} {why}. {vm.name} was not changed.", _SOURCE
            )


def _why_unfit(actual: Json, disk: BootDisk, vm: Vm) -> str | None:
    if segment(vm.path(), "zones") not in map(name_of, actual.get("replicaZones") or [actual["zone"]]):
        return "is in another zone"
    if disk.force_attach and not actual.get("replicaZones"):
        return "is zonal, and force_attach is for regional disks"
    others = [name_of(each) for each in actual.get("users", ()) if relative(each) != vm.path()]
    is_shared = actual.get("multiWriter") or actual.get("accessMode") == "READ_WRITE_MANY" or disk.mode == "READ_ONLY"
    if others and not (is_shared or disk.force_attach):
        return f"is attached to {', '.join(others)}, which must let go of it first"
    found = BootDisk.from_api(actual, disk)  # A disk and its attachment have the same names for these.
    for field in (BootDisk.kms_key_self_link, BootDisk.guest_os_features):
        if disk[field] and field.differs(disk, found):
            return f"differs from boot_disk in {field.name}"
    return None


async def attach_if_none(disk: BootDisk, vm: Vm, session: Session) -> None:
    if not await _attached(vm, session):
        params = {"forceAttach": True} if disk.force_attach else {}
        await session.call(ATTACH_DISK, vm.path(), _attachment(disk, vm, session), params)


async def swap(vm: Vm, prior: Vm, session: Session) -> None:
    """For a stopped VM. If this is cut short, a read shows no boot disk, and the next apply attaches one."""
    old, new = prior.boot_disk, vm.boot_disk
    assert old
    assert new
    actual = await _attached(vm, session)
    if actual and BootDisk.source.wire.same(actual["source"], new.source, vm.place(session.defaults)):
        return
    if actual and relative(actual["source"]) != relative(old.source):
        raise changed_since_plan(f"the boot disk of {vm.name}", _SOURCE)
    try:
        if actual:
            await session.call(DETACH_DISK, vm.path(), params={"deviceName": actual["deviceName"]})
        await attach_if_none(new, vm, session)
    except ClientError:
        if actual:
            await _put_back(BootDisk.from_api(actual, old), vm, session)
        raise


async def _put_back(old: BootDisk, vm: Vm, session: Session) -> None:
    old.force_attach = False  # If another VM has taken it since, it is theirs.
    try:
        await attach_if_none(old, vm, session)
    except ClientError as failure:
        detail = f"{name_of(old.source)} could not be attached again: {failure}\n\nApply again, with either disk."
        session.warn(f"{vm.name} may have no boot disk", detail)


async def change_key(vm: Vm, prior: Vm, session: Session) -> None:
    if (disk := vm.boot_disk) and not is_swapped(vm, prior):
        await calls.set_kms_key(relative(disk.source), disk.kms_key_self_link, session)


def _attachment(disk: BootDisk, vm: Vm, session: Session) -> Json:
    body = disk.to_api(vm.place(session.defaults))
    return {key: value for key, value in body.items() if key != "initializeParams"}


async def _attached(vm: Vm, session: Session) -> Json | None:
    disks = (await session.compute.get(vm.path())).get("disks", [])
    return next((disk for disk in disks if kind_of(disk) == "boot"), None)
