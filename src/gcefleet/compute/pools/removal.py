"""Taking VMs out of a pool, by deleting them or by letting them go."""

from collections.abc import Iterable, Sequence

from gcefleet.client.batching import in_parallel
from gcefleet.client.errors import ApiError
from gcefleet.compute.disks.calls import Attachment, is_named_after, set_auto_delete
from gcefleet.compute.instances.updates import SET_LABELS
from gcefleet.compute.labels import set_labels
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.pools.fields import APPLY_LABEL, OPTION_LABEL, POOL_LABEL, TEMPLATE_LABEL, Member
from gcefleet.compute.pools.planning import refusal_for_protection
from gcefleet.compute.pools.roster import Roster, label_of
from gcefleet.compute.wording import some
from gcefleet.model import Json
from gcefleet.terraform.values import DiagnosticError

_LABELS = (POOL_LABEL, APPLY_LABEL, OPTION_LABEL, TEMPLATE_LABEL)


async def delete(vms: Sequence[Member], roster: Roster, *, with_disks: bool = False) -> None:
    """`with_disks` is for VMs that this apply made, and takes even the disks that their template would keep."""
    compute, bodies = roster.session.compute, {vm: roster.named[vm.instance_id] for vm in vms}
    if protected := [vm.name for vm, body in bodies.items() if body.get("deletionProtection")]:
        raise DiagnosticError("Destroy is not allowed", refusal_for_protection(protected).detail)
    await roster.wait_for_stops(vms)
    kept = await _set_auto_delete(bodies.values(), roster, with_disks=with_disks)
    if kept and not with_disks:
        detail = f"{some(kept)} was set to be deleted with a VM that did not make it. Delete it if it is unused."
        roster.session.warn("A disk was kept", detail)
    refusals = await in_parallel(vms, lambda vm: compute.start("DELETE", relative(vm.self_link)), compute.finish)
    await _record(vms, refusals, roster)


async def release(vms: Sequence[Member], roster: Roster, labels: Sequence[str] = _LABELS) -> None:
    """Without its labels, no later look takes a VM for a member."""

    async def unlabel(vm: Member) -> None:
        body = roster.named[vm.instance_id]
        ours = {label: label_of(body, label) for label in labels}
        await set_labels(SET_LABELS, relative(vm.self_link), ours, {}, roster.session)

    await _record(vms, await in_parallel(vms, unlabel), roster)


async def _record(vms: Sequence[Member], refusals: dict[Member, ApiError], roster: Roster) -> None:
    for vm in vms:
        failure = refusals.get(vm)
        if failure is None or (failure.status == 404 and not await roster.session.compute.find(relative(vm.self_link))):
            refusals.pop(vm, None)
            roster.forget(vm)
    await roster.enrol()
    for failure in refusals.values():
        raise failure


async def _set_auto_delete(vms: Iterable[Json], roster: Roster, *, with_disks: bool) -> list[str]:
    """A VM takes along only the disks that were made with it. Returns the names of the others that it would have."""
    session = roster.session
    attached = [(vm, disk) for vm in vms for disk in vm.get("disks", ()) if "source" in disk]
    guarded = await session.guarded([relative(disk["source"]) for _, disk in attached])
    changes = []
    for vm, disk in attached:
        is_its_own = is_named_after(vm["name"], disk["source"]) and relative(disk["source"]) not in guarded.links
        goes = is_its_own and (with_disks or disk.get("autoDelete", False))
        if goes != disk.get("autoDelete", False):
            changes.append((Attachment(relative(vm["selfLink"]), disk["deviceName"], relative(disk["source"])), goes))
    await set_auto_delete(changes, session)
    return sorted({name_of(each.disk) for each, goes in changes if not goes})
