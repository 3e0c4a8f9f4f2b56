"""What changes on a running VM, what only on a stopped one, and the calls for each."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from gcefleet.client.errors import ClientError
from gcefleet.compute.consent import to_attach_again
from gcefleet.compute.disks import calls
from gcefleet.compute.disks.calls import ATTACH_DISK, DETACH_DISK, SET_AUTO_DELETE
from gcefleet.compute.instances import boot_disk, interfaces
from gcefleet.compute.instances.fields import BootDisk, InstanceInterface, NewDisk, Params, PersistentDisk, Vm, kind_of
from gcefleet.compute.labels import set_labels
from gcefleet.compute.links import relative
from gcefleet.compute.properties import Metadata, Scheduling, comes_with_gpus, family_of
from gcefleet.compute.resource import when_unused
from gcefleet.compute.session import Session, Verb
from gcefleet.compute.updates import (
    Run,
    changed_since_plan,
    merged_json,
    merged_list,
    merged_map,
    swap_policies,
    until_current,
)
from gcefleet.model import Effect, Field, Json, Place
from gcefleet.model.diff import differences
from gcefleet.model.fields import Scalar
from gcefleet.terraform.values import DiagnosticError, show

UPDATE = Verb("instances", "", "PUT")
SET_SCHEDULING = Verb("instances", "setScheduling")


def _parts_of(vm: Vm, fields: Sequence[Field[Any]], session: Session) -> Json:
    whole = vm.to_api(vm.place(session.defaults))
    return {key: whole[key] for field in fields if (key := field.api[0]) in whole}


async def put(vm: Vm, before: Json, after: Json, session: Session) -> None:
    await _put_edited(vm, lambda actual: merged_json(before, after, actual), session)


async def _put_edited(vm: Vm, edit: Callable[[Json], Json], session: Session) -> None:
    beta = _in_beta(session)

    async def write() -> None:
        actual = await beta.compute.get(vm.path(), vm.read_params(beta))
        for disk in actual.get("disks", []):
            disk.pop("initializeParams", None)  # Google shows them for some disks, and refuses to be sent them.
        await beta.call(UPDATE, vm.path(), edit(actual))

    await until_current(write, session)


async def set_scheduling(vm: Vm, before: Json, after: Json, session: Session) -> None:
    if before != after:
        beta = _in_beta(session)
        actual = (await beta.compute.get(vm.path())).get("scheduling", {})
        await beta.call(SET_SCHEDULING, vm.path(), merged_json(before, after, actual) or {})


def _in_beta(session: Session) -> Session:
    """For a write that replaces more than we change. v1 would not show, and so erase, what only beta has."""
    return replace(session, compute=session.compute.at("beta"))


SET_MACHINE_TYPE = Verb("instances", "setMachineType")
SET_CPU_PLATFORM = Verb("instances", "setMinCpuPlatform")
SET_GPUS = Verb("instances", "setMachineResources")
ADD_POLICIES = Verb("instances", "addResourcePolicies")
REMOVE_POLICIES = Verb("instances", "removeResourcePolicies")

WITH_SETTER = (Vm.machine_type, Vm.min_cpu_platform, Vm.guest_accelerator)
WITHOUT_SETTER = (
    Vm.advanced_machine_features,
    Vm.network_performance_config,
    Vm.reservation_affinity,
    Vm.workload_identity_config,
)

_DOMAIN = Scheduling.availability_domain.api[0]


async def _reshape(vm: Vm, prior: Vm, session: Session) -> None:
    """For a stopped VM. Google checks its settings against each other after every call, so each leaves a valid VM."""
    together = (*WITH_SETTER, *WITHOUT_SETTER) if _has_no_valid_order(vm, prior) else WITHOUT_SETTER
    before, after = (_parts_of(each, together, session) for each in (prior, vm))
    if together is WITHOUT_SETTER:
        await _call_setters(vm, prior, session)
    else:
        before["scheduling"], after["scheduling"] = _schedulings(vm, prior, session)
    if before != after:
        await put(vm, before, after, session)


def _has_no_valid_order(vm: Vm, prior: Vm) -> bool:
    """Whether the new machine type may not go with the old settings, nor the old type with the new ones."""
    if not Vm.machine_type.differs(prior, vm):
        return False
    swaps_gpus = _has_gpus(prior) and _has_gpus(vm) and Vm.guest_accelerator.differs(prior, vm)
    # An E2 takes only the one kind of maintenance that its provisioning model implies.
    is_e2 = "e2" in (family_of(prior.machine_type), family_of(vm.machine_type))
    tuned = (Vm.advanced_machine_features, Vm.network_performance_config)
    return swaps_gpus or (is_e2 and _migrates(prior) != _migrates(vm)) or any(each.differs(prior, vm) for each in tuned)


async def _call_setters(vm: Vm, prior: Vm, session: Session) -> None:
    """First gives up what the new machine may not allow, and last takes up what the old one may not."""
    path, wanted = vm.path(), _parts_of(vm, WITH_SETTER, session)
    new_type, new_platform, new_gpus = (field.differs(prior, vm) for field in WITH_SETTER)
    if new_gpus and not _has_gpus(vm) and not comes_with_gpus(prior.machine_type):
        await session.call(SET_GPUS, path, {"guestAccelerators": []})
    if clears_platform := new_platform and new_type and prior.min_cpu_platform:
        await session.call(SET_CPU_PLATFORM, path, {"minCpuPlatform": "Automatic"})
    if not _migrates(vm):
        await _reschedule(vm, prior, session)
    if new_type:
        await session.call(SET_MACHINE_TYPE, path, {"machineType": wanted["machineType"]})
    if _migrates(vm):
        await _reschedule(vm, prior, session)
    platform = vm.min_cpu_platform or "Automatic"
    if new_platform and not (clears_platform and platform.lower() == "automatic"):
        await session.call(SET_CPU_PLATFORM, path, {"minCpuPlatform": platform})
    if new_gpus and _has_gpus(vm) and not (new_type and comes_with_gpus(vm.machine_type)):
        await session.call(SET_GPUS, path, {"guestAccelerators": wanted["guestAccelerators"]})


def _has_gpus(vm: Vm) -> bool:
    return bool(Vm.guest_accelerator.meant(vm[Vm.guest_accelerator]))


def _migrates(vm: Vm) -> bool:
    return not vm.scheduling or vm.scheduling.on_host_maintenance != "TERMINATE"


async def _reschedule(vm: Vm, prior: Vm, session: Session) -> None:
    await set_scheduling(vm, *_schedulings(vm, prior, session), session)


def _schedulings(vm: Vm, prior: Vm, session: Session) -> tuple[Json, Json]:
    before, after = (_parts_of(each, [Vm.scheduling], session).get("scheduling", {}) for each in (prior, vm))
    if Vm.resource_policies.differs(prior, vm):  # The domain goes and comes with its policy.
        before.pop(_DOMAIN, None)
        after.pop(_DOMAIN, None)
    return before, after


async def _leave_policies(vm: Vm, prior: Vm, session: Session) -> None:
    """Before all else. An availability domain must fit a policy that is attached."""
    before, after = _policies(prior, session), _policies(vm, session)
    if gone := [policy for policy in before if policy not in after]:
        await set_scheduling(vm, _domain(prior), {}, session)
        await swap_policies(ADD_POLICIES, REMOVE_POLICIES, vm.path(), gone, [], session)


async def _join_policies(vm: Vm, prior: Vm, session: Session) -> None:
    """After all else, since a placement policy takes only some machines and some kinds of maintenance."""
    before, after = _policies(prior, session), _policies(vm, session)
    if new := [policy for policy in after if policy not in before]:
        await swap_policies(ADD_POLICIES, REMOVE_POLICIES, vm.path(), [], new, session)
    await set_scheduling(vm, _domain(prior) if set(before) <= set(after) else {}, _domain(vm), session)


def _policies(vm: Vm, session: Session) -> list[str]:
    return Vm.resource_policies.encode(vm.resource_policies, vm.place(session.defaults)) or []


def _domain(vm: Vm) -> Json:
    return {_DOMAIN: domain} if (domain := vm.scheduling and vm.scheduling.availability_domain) else {}


async def _swap_boot_disk(vm: Vm, prior: Vm, session: Session) -> None:
    """The new boot disk may be among the attached ones, and the old one may join them."""
    if not Vm.attached_disk.differs(prior, vm):
        await boot_disk.swap(vm, prior, session)
        return
    try:
        await _change_attached_disks(vm, prior, session)
        await boot_disk.swap(vm, prior, session)
    except ClientError:
        with suppress(ClientError, DiagnosticError):  # The VM is started again, and needs the data that it had.
            await _change_attached_disks(prior, vm, session)
        raise
    await _change_attached_disks(vm, prior, session)


async def _change_disks_while_running(vm: Vm, prior: Vm, session: Session) -> None:
    if not boot_disk.is_swapped(vm, prior):
        await _change_attached_disks(vm, prior, session)


async def _rename_boot_disk(vm: Vm, prior: Vm, session: Session) -> None:
    """In one call: if the disk were detached and the apply killed, nothing might say which one it was."""
    assert vm.boot_disk
    wanted = vm.boot_disk.to_api(vm.place(session.defaults))
    renamed = {key: wanted[key] for key in ("deviceName", "diskEncryptionKey") if key in wanted}

    def edit(actual: Json) -> Json:
        return actual | {"disks": [disk | renamed if disk.get("boot") else disk for disk in actual["disks"]]}

    if not boot_disk.is_swapped(vm, prior):
        await _put_edited(vm, edit, session)


async def _set_auto_delete(vm: Vm, prior: Vm, session: Session) -> None:
    assert vm.boot_disk
    if boot_disk.is_swapped(vm, prior):  # The setting is the new disk's, and comes with it.
        return
    assert prior.boot_disk
    params: Json = {"deviceName": prior.boot_disk.device_name, "autoDelete": vm.boot_disk.auto_delete}
    await session.call(SET_AUTO_DELETE, vm.path(), params=params)


async def _change_boot_disk(vm: Vm, prior: Vm, session: Session) -> None:
    assert vm.boot_disk
    assert prior.boot_disk
    old, new = prior.boot_disk.initialize_params or NewDisk(), vm.boot_disk.initialize_params or NewDisk()
    path, place = relative(prior.boot_disk.source), vm.place(session.defaults)
    if new.size > old.size:
        await calls.grow(path, new.size, session)
    if new.labels != old.labels:
        await set_labels(calls.SET_LABELS, path, old.labels, new.labels, session)
    if new.resource_policies != old.resource_policies:
        before, after = (NewDisk.resource_policies.encode(each.resource_policies, place) or [] for each in (old, new))
        await swap_policies(calls.ADD_POLICIES, calls.REMOVE_POLICIES, path, before, after, session)
    rates = (NewDisk.provisioned_iops, NewDisk.provisioned_throughput)
    if changed := {field.api[0]: new[field] for field in rates if new[field] and new[field] != old[field]}:
        await calls.set_fields(path, changed, session)


async def _change_attached_disks(vm: Vm, prior: Vm, session: Session) -> None:
    """A disk whose attachment is the same stays attached, wherever its block has moved."""
    place = vm.place(session.defaults)

    def source(disk: PersistentDisk) -> str:
        return str(PersistentDisk.source.encode(disk.source, place))

    wanted, known = ({source(disk): disk for disk in each.attached_disk} for each in (vm, prior))
    for path in known.keys() - wanted.keys():
        to_attach_again(path, session).pop(vm.path(), None)
    # What this plan leaves alone stays as it is, even if somebody else has changed or detached it since.
    for path in [path for path, disk in wanted.items() if path in known and disk.essence() == known[path].essence()]:
        del wanted[path], known[path]
    for actual in (await session.compute.get(vm.path())).get("disks", []):
        if kind_of(actual) == "boot" and boot_disk.is_swapped(vm, prior):
            wanted.pop(relative(actual["source"]), None)  # It is free only after the swap.
        if kind_of(actual) != "attached":
            continue
        path, device = relative(actual["source"]), actual["deviceName"]
        disk = wanted.get(path)
        if disk and disk.device_name in ("", device) and disk.mode in ("", actual.get("mode")):
            del wanted[path]
        elif path in known:
            await session.call(DETACH_DISK, vm.path(), params={"deviceName": device})
        elif disk:
            raise changed_since_plan(f"the attachment of {path}", (Vm.attached_disk.name,))
    for disk in wanted.values():
        params = {"forceAttach": True} if disk.force_attach else {}
        # The same apply may be taking it off another VM, in no fixed order.
        attach = partial(session.call, ATTACH_DISK, vm.path(), disk.to_api(place), params)
        await when_unused(attach, session, noun="disk", advice="Detach it from that VM, and apply again.")


SET_LABELS = Verb("instances", "setLabels")
SET_METADATA = Verb("instances", "setMetadata")
PATCH_PARTNER_METADATA = Verb("instances", "patchPartnerMetadata")
SET_TAGS = Verb("instances", "setTags")
SET_PROTECTION = Verb("instances", "setDeletionProtection")
SET_SERVICE_ACCOUNT = Verb("instances", "setServiceAccount")
UPDATE_DISPLAY = Verb("instances", "updateDisplayDevice", "PATCH")
UPDATE_SHIELDED = Verb("instances", "updateShieldedInstanceConfig", "PATCH")

_WITHOUT_SETTER = (Vm.description, Vm.can_ip_forward)


def refuse_conflicts(vm: Vm, prior: Vm, actual: Json, place: Place) -> None:
    """Maps and lists can be merged, but not one value to which we and somebody else have each given a new one."""
    # By the prior block, since an interface may have another position in each.
    theirs = {(id(each.old.raw), each.field): each for each in differences(prior, vm.from_api(actual, prior))}
    for ours in differences(prior, vm):
        field, other = ours.field, theirs.get((id(ours.old.raw), ours.field))
        if not (other and isinstance(field, Scalar) and field.api and field.mode != "output"):
            continue
        found, wanted = other.new[field], ours.new[field]
        if found and wanted and found != wanted and not field.wire.same(found, wanted, place):
            raise changed_since_plan(f"{show(ours.path)} of {vm.name}", ours.path)


async def _put(vm: Vm, prior: Vm, session: Session) -> None:
    await put(vm, _parts_of(prior, _WITHOUT_SETTER, session), _parts_of(vm, _WITHOUT_SETTER, session), session)


async def _bind_tags(vm: Vm, prior: Vm, session: Session) -> None:
    before, after = ((each.params or Params()).resource_manager_tags for each in (prior, vm))
    if before != after:
        await put(vm, {}, {"params": {"resourceManagerTags": after}}, session)


async def _set_labels(vm: Vm, prior: Vm, session: Session) -> None:
    await set_labels(SET_LABELS, vm.path(), prior.effective_labels, vm.effective_labels, session)


async def _set_items(verb: Verb, key: str, vm: Vm, edit: Callable[[list[Any]], Any], session: Session) -> None:
    async def write() -> None:
        actual = (await session.compute.get(vm.path())).get(key, {})
        items = edit(actual.get("items", []))
        await session.call(verb, vm.path(), {"items": items, "fingerprint": actual.get("fingerprint")})

    await until_current(write, session)


async def _set_metadata(vm: Vm, prior: Vm, session: Session) -> None:
    before, after, wire = Metadata(prior.raw).with_script(), Metadata(vm.raw).with_script(), Vm.metadata.wire

    def edit(items: list[Json]) -> Any:
        return wire.encode(merged_map(before, after, wire.decode(items), "metadata key"), Place())

    if before != after:
        await _set_items(SET_METADATA, "metadata", vm, edit, session)


async def _set_tags(vm: Vm, prior: Vm, session: Session) -> None:
    await _set_items(SET_TAGS, "tags", vm, lambda actual: merged_list(prior.tags, vm.tags, actual), session)


async def _patch_partner_metadata(vm: Vm, prior: Vm, session: Session) -> None:
    before, after = (Vm.partner_metadata.encode(each.partner_metadata, Place()) or {} for each in (prior, vm))

    async def write() -> None:
        actual = await session.compute.get(f"{vm.path()}/getPartnerMetadata")
        body = {"partnerMetadata": _patch_between(before, after), "fingerprint": actual.get("fingerprint")}
        await session.call(PATCH_PARTNER_METADATA, vm.path(), body)

    await until_current(write, session)


def _patch_between(before: Any, after: Any) -> Any:
    """A JSON merge patch that names only what differs."""
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return after
    changed = (key for key in before | after if before.get(key) != after.get(key))
    return {key: _patch_between(before.get(key), after.get(key)) for key in changed}


async def _set_protection(vm: Vm, prior: Vm, session: Session) -> None:
    await session.call(SET_PROTECTION, vm.path(), params={"deletionProtection": vm.deletion_protection})


async def _set_scheduling(vm: Vm, prior: Vm, session: Session) -> None:
    # Where the machine changes too, the whole block goes with it: half of it may not be valid alone.
    if not _RESHAPE.changed(prior, vm):
        await _reschedule(vm, prior, session)


async def _set_service_account(vm: Vm, prior: Vm, session: Session) -> None:
    body: Json = {"email": "", "scopes": []}
    if vm.service_account:
        before, after = (
            each.service_account[0].to_api(Place()) if each.service_account else {} for each in (prior, vm)
        )
        actual: Json = next(iter((await session.compute.get(vm.path())).get("serviceAccounts", [])), {})
        body["email"] = merged_json(before.get("email"), after["email"], actual.get("email")) or after["email"]
        body["scopes"] = merged_list(*(each.get("scopes", []) for each in (before, after, actual)))
    await session.call(SET_SERVICE_ACCOUNT, vm.path(), body)


async def _set_display(vm: Vm, prior: Vm, session: Session) -> None:
    await session.call(UPDATE_DISPLAY, vm.path(), {"enableDisplay": vm.enable_display})


async def _set_shielded(vm: Vm, prior: Vm, session: Session) -> None:
    before, after = (
        each.shielded_instance_config.to_api(Place()) if each.shielded_instance_config else {} for each in (prior, vm)
    )
    await session.call(UPDATE_SHIELDED, vm.path(), _patch_between(before, after))


_LIVE_SCHEDULING = (
    Scheduling.automatic_restart,
    Scheduling.on_host_maintenance,
    Scheduling.instance_termination_action,
    Scheduling.availability_domain,
    Scheduling.host_error_timeout_seconds,
    Scheduling.skip_guest_os_shutdown,
    Scheduling.graceful_shutdown,
)


class _Stopped(Run):
    effect = Effect.STOP


_RESHAPE = _Stopped(
    _reshape,
    *WITH_SETTER,
    *WITHOUT_SETTER,
    *(field for field in Scheduling.fields if field not in _LIVE_SCHEDULING),
)
WHILE_STOPPED = (
    _Stopped(_swap_boot_disk, BootDisk.source),
    _Stopped(_rename_boot_disk, BootDisk.device_name),
    _RESHAPE,
    _Stopped(_set_service_account, Vm.service_account),
    _Stopped(_set_display, Vm.enable_display),
    _Stopped(_set_shielded, Vm.shielded_instance_config),
    _Stopped(interfaces.move_interfaces, *interfaces.PLACEMENT),
)
LAST = (Run(_join_policies, Vm.resource_policies),)  # It needs no stop, but follows what does.
WHILE_RUNNING = (
    Run(_leave_policies, Vm.resource_policies),
    Run(_put, *_WITHOUT_SETTER),
    Run(_patch_partner_metadata, Vm.partner_metadata),
    Run(_bind_tags, Vm.params),
    Run(_set_labels, Vm.effective_labels),
    Run(_set_metadata, Vm.metadata),
    Run(_set_tags, Vm.tags),
    Run(_set_protection, Vm.deletion_protection),
    Run(_set_scheduling, *_LIVE_SCHEDULING),
    Run(_set_auto_delete, BootDisk.auto_delete),
    Run(
        _change_boot_disk,
        NewDisk.size,
        NewDisk.labels,
        NewDisk.resource_policies,
        NewDisk.provisioned_iops,
        NewDisk.provisioned_throughput,
    ),
    Run(boot_disk.change_key, BootDisk.kms_key_self_link),
    Run(_change_disks_while_running, Vm.attached_disk),
    Run(interfaces.drop_dynamic, InstanceInterface.vlan),
    Run(interfaces.drop_ipv6_aliases, InstanceInterface.alias_ipv6_range),
    Run(interfaces.change_settings, *interfaces.SETTINGS),
    Run(interfaces.add_ipv6_aliases, InstanceInterface.alias_ipv6_range),
    Run(interfaces.change_aliases, InstanceInterface.alias_ip_range),
    Run(interfaces.change_access, InstanceInterface.access_config),
    Run(interfaces.change_policies, *interfaces.GUARDED),
)
