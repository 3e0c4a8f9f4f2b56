"""Keeping a disk that no preserved state names, and that its attachment would delete with a member's VM."""

from collections.abc import Iterable
from typing import NamedTuple

from gcefleet.client.batching import in_parallel
from gcefleet.client.errors import ApiError
from gcefleet.compute.disks.calls import SET_AUTO_DELETE, is_named_after
from gcefleet.compute.instances.listing import vms_at
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.session import Session
from gcefleet.compute.wording import some
from gcefleet.model import Json


class Attachment(NamedTuple):
    vm: str
    device: str
    disk: str


async def may_be_resources(session: Session) -> bool:
    held, former = await session.journal.in_state(), session.journal.once_in_state()
    return held is None or former is None or any("/disks/" in key for keys in (held, former) for key in keys)


async def before_delete(members: Iterable[Json], session: Session) -> None:
    """Keeps those that are resources of their own."""
    going = await _going_with(members, session)
    guarded = await session.guarded([each.disk for each in going])
    doubtful = [] if guarded.is_complete else [each for each in going if not is_named_after(each.vm, each.disk)]
    await _keep({*doubtful, *(each for each in going if each.disk in guarded.links)}, session)
    if doubtful:
        names = some(sorted({name_of(each.disk) for each in doubtful}))
        session.warn("Disks were kept", f"The state cannot be read, and may hold {names}. Delete them if unused.")


async def before_recreate(members: Iterable[Json], session: Session) -> None:
    """Keeps those that exist apart from the template that names them, since no new VM could be made without them."""
    named: set[str] = set()
    exposed = []
    for member in members:
        if sources := await _named_by(relative(member.get("version", {}).get("instanceTemplate", "")), session):
            named |= sources
            exposed.append(member)
    await _keep([each for each in await _going_with(exposed, session) if name_of(each.disk) in named], session)


async def _named_by(template: str, session: Session) -> set[str]:
    async def read() -> Json | None:
        try:
            return await session.compute.find(template)
        except ApiError as failure:
            if failure.status != 403:  # Updating members takes no right to read their template.
                raise
            return None

    known: dict[str, set[str]] = session.shared.one(_named_by, dict)  # A template never changes.
    if template and template not in known:
        body = await session.shared.remembered((template, _named_by), read) or {}
        disks = body.get("properties", {}).get("disks", ())
        known[template] = {name_of(disk["source"]) for disk in disks if disk.get("source") and disk.get("autoDelete")}
    return known.get(template, set())


async def _going_with(members: Iterable[Json], session: Session) -> list[Attachment]:
    paths = [relative(each["instance"]) for each in members if "instance" in each]
    try:
        vms = await vms_at(session.compute, paths, "name,disks(deviceName,source,autoDelete)")
    except ApiError as failure:
        if failure.status != 403:  # Reading takes no right to list.
            raise
        vms = {path: await session.compute.find(path) or {} for path in paths}
    return [
        Attachment(path, disk["deviceName"], relative(disk["source"]))
        for path, vm in vms.items()
        for disk in vm.get("disks", ())
        if disk.get("autoDelete") and "source" in disk
    ]


async def _keep(attachments: Iterable[Attachment], session: Session) -> None:
    async def keep(each: Attachment) -> None:
        await session.call(SET_AUTO_DELETE, each.vm, params={"deviceName": each.device, "autoDelete": False})

    for failure in (await in_parallel(attachments, keep)).values():
        if failure.status != 404:
            raise failure
