"""Keeping a disk that no preserved state names, and that its attachment would delete with a member's VM."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from gcefleet.client.compute import Compute
from gcefleet.client.errors import ApiError
from gcefleet.compute.disks.calls import Attachment, is_named_after, set_auto_delete
from gcefleet.compute.instances.listing import vms_at
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.session import Session
from gcefleet.compute.wording import some
from gcefleet.model import Json

if TYPE_CHECKING:
    from gcefleet.compute.groups.members import Roster


async def before_delete(roster: "Roster", members: Mapping[str, Json] | None = None) -> None:
    """Keeps the disks that are resources of their own. None stands for all members."""
    if members != {} and await _may_be_resources(roster.session):
        await _keep(members or await roster.instances(), (), roster.session)


async def before_recreate(roster: "Roster", members: Mapping[str, Json]) -> None:
    """Also keeps those that exist apart from the template that names them, since the new VM needs them."""
    session, templates = roster.session, _templates(each.get("version", {}) for each in members.values())
    found = [await _attached_by(each, session) for each in templates]
    if None in found:  # An outdated template may have been deleted.
        found += [await _attached_by(each, session) for each in _templates((await roster.group()).get("versions", ()))]
    needed = {name for names in found for name in names or ()}
    if needed or (members and await _may_be_resources(session)):
        await _keep(members, needed, session)


async def _may_be_resources(session: Session) -> bool:
    held = await session.journal.in_state()
    return held is None or any("/disks/" in key for keys in (held, session.journal.once_in_state()) for key in keys)


def _templates(versions: Iterable[Json]) -> set[str]:
    return {relative(each["instanceTemplate"]) for each in versions if "instanceTemplate" in each}


async def _attached_by(template: str, session: Session) -> set[str] | None:
    """The names of the existing disks that it attaches. None if it cannot be read."""

    async def read() -> Json | None:
        try:
            return await session.compute.find(template)
        except ApiError as failure:
            if failure.status != 403:  # Updating members takes no right to read their template.
                raise
            return None

    known: dict[str, set[str] | None] = session.shared.one(_attached_by, dict)  # A template never changes.
    if template not in known:
        body = await session.shared.remembered((template, _attached_by), read)
        disks = (body or {}).get("properties", {}).get("disks", ())
        known[template] = {name_of(disk["source"]) for disk in disks if disk.get("source")} if body else None
    return known[template]


async def _keep(members: Mapping[str, Json], needed: Collection[str], session: Session) -> None:
    vms = [relative(each["instance"]) for each in members.values() if "instance" in each]
    at_risk = await _going_with(vms, session.compute)
    guarded = await session.guarded([each.disk for each in at_risk])
    kept = {each for each in at_risk if each.disk in guarded.links or name_of(each.disk) in needed}
    doubtful = {each for each in at_risk if not (guarded.is_complete or is_named_after(each.vm, each.disk))} - kept
    await set_auto_delete([(each, False) for each in kept | doubtful], session)
    if doubtful:
        names = some(sorted({name_of(each.disk) for each in doubtful}))
        session.warn("Disks were kept", f"The state cannot be read, and may hold {names}. Delete them if unused.")


async def _going_with(paths: Collection[str], compute: Compute) -> list[Attachment]:
    return [
        Attachment(path, disk["deviceName"], relative(disk["source"]))
        for path, vm in (await _vms(paths, compute)).items()
        for disk in vm.get("disks", ())
        if disk.get("autoDelete") and "source" in disk
    ]


async def _vms(paths: Collection[str], compute: Compute) -> dict[str, Json]:
    if len(paths) > 1:
        try:
            return await vms_at(compute, paths, "name,disks(deviceName,source,autoDelete)")
        except ApiError as failure:
            if failure.status != 403:  # Reading takes no right to list.
                raise
    return {path: await compute.find(path) or {} for path in paths}
