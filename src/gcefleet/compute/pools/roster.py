"""Which VMs are a pool's, and why those that are down stopped."""

import asyncio
import re
from collections.abc import Collection, Container, Iterable, Iterator
from contextlib import contextmanager
from itertools import count

from gcefleet.client.compute import Params
from gcefleet.client.errors import ApiError
from gcefleet.compute import operations
from gcefleet.compute.instances.summary import SUMMARY_FIELDS
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.operations import Purpose
from gcefleet.compute.pools import stops
from gcefleet.compute.pools.fields import (
    APPLY_LABEL,
    NO_OPTION,
    OPTION_LABEL,
    POOL_LABEL,
    TEMPLATE_LABEL,
    Member,
    PoolFields,
)
from gcefleet.compute.pools.private import PoolPrivate
from gcefleet.compute.session import Session
from gcefleet.compute.wording import some
from gcefleet.model import Json

_FIELDS = (
    f"{SUMMARY_FIELDS},labels,deletionProtection,lastStartTimestamp,lastStopTimestamp,"
    "disks(source,deviceName,autoDelete)"
)


def label_of(vm: Json, label: str) -> str:
    return str(vm.get("labels", {}).get(label, ""))


def number_in(name: str) -> int:
    return int(name.rpartition("-")[2])


def pool_of(vm: Json) -> str:
    """By its label and its name alone. A label may have been copied to a VM that no pool would look at."""
    name = label_of(vm, POOL_LABEL)
    return name if re.fullmatch(rf"{re.escape(name)}-[0-9]{{4}}", vm.get("name", "")) else ""


class Roster:
    """Each look brings the pool's outputs up to date.

    A VM is a member if the state has its id, or if its labels say that an apply of this state made it for this pool.
    """

    def __init__(self, pool: PoolFields, session: Session) -> None:
        self.pool, self.session = pool, session
        self.project = f"projects/{name_of(pool.project)}"
        self.named: dict[str, Json] = {}  # By id: every VM whose name has the pool's form, member or not.
        # The ids of members whose values a plan has shown. What depends on them would fail if the apply gave others.
        self.promised: Collection[str] = ()
        self.lapsed: list[str] = []  # The names of those that have since stopped or gone.
        self._pattern = f"{pool.name}-[0-9]{{4}}"
        self._events: dict[str, list[Json]] = {}  # By the id of a VM that is down.

    async def look(self) -> None:
        await self.find()
        await self.enrol()

    async def find(self) -> None:
        """In every zone, since a killed apply may have had other zones than the state has."""
        params = {**_named(self._pattern), "fields": f"nextPageToken,items/*/instances({_FIELDS})"}
        found = await self._everywhere("instances", params)
        self.named = {vm["id"]: vm for vm in found}
        # That list does without a zone that is down. Only the zone's own list may say that a member is gone.
        await self._find_in(each.zone for each in self.pool.vms() if each.instance_id not in self.named)

    async def look_in(self, zones: Iterable[str]) -> None:
        await self._find_in(zones)
        await self.enrol()

    async def enrol(self) -> None:
        known = {each.instance_id: each for each in self.pool.vms()}
        ours = [vm for vm in self.named.values() if vm["id"] in known or await self._is_newcomer(vm)]
        await self._find_events(ours)
        found = {vm["id"]: self._member(vm, known.get(vm["id"])) for vm in ours}
        self.lapsed = [known[key].name for key in self.promised if not (key in found and found[key].counts)]
        vms = sorted((found | {key: known[key] for key in self.promised}).values(), key=lambda each: each.name)
        private, home = PoolPrivate.of(self.session.private), self.pool.home_zone(vms)
        private.may_move |= self.pool.single_zone and not any(each.slot for each in vms)
        _give_slots([each for each in vms if each.slot or home in ("", each.zone)], known, self.pool.size)
        self.pool.show(vms)
        private.may_move &= not self.pool.has_enough
        private.protected = sorted(vm["name"] for vm in ours if vm.get("deletionProtection"))

    def forget(self, vm: Member) -> None:
        """For one that we have deleted or released. The next look leaves it out."""
        self.named.pop(vm.instance_id, None)

    def labelled(self) -> list[Json]:
        """Those of any pool of this name."""
        return [vm for vm in self.named.values() if label_of(vm, POOL_LABEL) == self.pool.name]

    async def names_in_use(self) -> set[str]:
        """A disk that outlived its VM keeps the name from a new one, which would be refused or be given that disk."""
        params = {**_named(f"{self._pattern}(-.*)?"), "fields": "nextPageToken,items/*/disks(name)"}
        disks = await self._everywhere("disks", params)
        length = len(self.pool.vm_name(1))
        return {each["name"][:length] for each in (*disks, *self.named.values())}

    async def wait_for_earlier_writes(self, *kinds: str) -> bool:
        """A killed apply's may yet make VMs, or take them back. Returns whether Google remembers any."""
        params = self.session.journal.filter(Purpose.MAKE, key=self.pool.path())
        listed = []
        with _unless_forbidden():
            listed = await self._everywhere("operations", params)
        awaited = (each for each in listed if operations.is_kind(each, *kinds or ("bulkInsert", "insert")))
        await asyncio.gather(*(operations.ended(each, self.session.compute) for each in awaited))
        return bool(listed)

    async def wait_for_stops(self, vms: Iterable[Member]) -> None:
        """And for deletes. Google takes no other call on a VM meanwhile."""
        events = (each for vm in vms for each in self._events.get(vm.instance_id, ()))
        await asyncio.gather(*(operations.ended(each, self.session.compute) for each in events))

    async def settle(self) -> None:
        """Waits for those whose fate is open: the queued, those being deleted, and those that Google is stopping."""

        def moving() -> list[Member]:
            return [each for each in self.pool.vms() if each.may_vanish or _is_stopping(each)]

        async def is_settled() -> bool | None:
            await self.wait_for_stops(moving())
            await self.look_in(each.zone for each in moving())
            return not moving() or None

        if moving():
            await self.session.compute.poll(
                is_settled, lambda: f"{some([each.name for each in moving()])} to start, stop or go"
            )

    async def _everywhere(self, collection: str, params: Params) -> list[Json]:
        """A zone that is down must not keep the pool from the others."""
        query: Params = {**params, "returnPartialSuccess": True}
        return await self.session.compute.list_everywhere(name_of(self.project), collection, query)

    async def _find_in(self, zones: Iterable[str]) -> None:
        params = {**_named(self._pattern), "fields": f"nextPageToken,items({_FIELDS})"}
        for zone in sorted(set(zones)):
            found = await self.session.compute.list(f"{self.project}/zones/{zone}/instances", params=params)
            self.named = {key: vm for key, vm in self.named.items() if name_of(vm["zone"]) != zone}
            self.named |= {vm["id"]: vm for vm in found}

    async def _is_newcomer(self, vm: Json) -> bool:
        journal = self.session.journal
        if label_of(vm, POOL_LABEL) != self.pool.name:
            return False
        if self.session.importing:
            return True
        asked = PoolPrivate.of(self.session.private).asked.get(label_of(vm, APPLY_LABEL))
        if not journal.mark_of(as_operation(vm)) or (asked is not None and number_in(vm["name"]) not in asked):
            return False
        # Somebody may have imported it as a resource of its own.
        return relative(vm["selfLink"]) not in (await journal.in_state() or ())

    async def _find_events(self, vms: list[Json]) -> None:
        self._events = {}
        with _unless_forbidden():
            for zone in stops.zones_with_stops(vms):
                path = f"{self.project}/zones/{zone}"
                self._events |= await stops.events_in(path, self._pattern, vms, self.session.compute)

    def _member(self, vm: Json, known: Member | None) -> Member:
        member = Member.from_api(vm)
        if known:
            member.slot, member.option, member.instance_template = known.slot, known.option, known.instance_template
        else:
            made_as = int(text) if (text := label_of(vm, OPTION_LABEL)).isdecimal() else NO_OPTION
            member.instance_template = label_of(vm, TEMPLATE_LABEL)
            member.option = made_as if (own := self.pool.option_for(member, made_as)) is None else own
        if member.status in stops.DOWN:
            member.stop_time = vm.get("lastStopTimestamp", "")
        # Google forgets operations, so the state remembers.
        remembered = known.stopped_by if known and known.stop_time == member.stop_time else ""
        if cause := stops.cause_of(vm, self._events.get(vm["id"], []), remembered):
            member.stopped_by = cause
        return member


def as_operation(vm: Json) -> Json:
    """The journal reads a mark from an operation. A label holds the same mark, and does not expire."""
    return {"clientOperationId": label_of(vm, APPLY_LABEL)}


def _named(pattern: str) -> Params:
    return {"filter": f'name eq "{pattern}"'}


def _is_stopping(vm: Member) -> bool:
    return vm.needs_start and vm.status not in ("TERMINATED", "STOPPED")


def _give_slots(vms: list[Member], known: Container[str], size: int) -> None:
    """A VM without one takes a free slot, or else that of a member which Google stopped and which becomes a spare."""
    members = sorted((each for each in vms if each.slot), key=lambda each: each.slot)
    taken = {each.slot for each in members}
    free = (slot for slot in count(1) if slot not in taken)
    down = [each for each in members if each.needs_start]
    slot = next(free)
    for vm in sorted((each for each in vms if not each.slot), key=lambda each: each.needs_start):
        is_new = vm.instance_id not in known
        if vm.stopped_by and not is_new:
            continue
        has_room = slot <= size and len(taken) < size  # Until a shrink is over, some slots are beyond the size.
        if not has_room and down and not vm.stopped_by:
            replaced = down.pop(0)
            vm.slot, replaced.slot = replaced.slot, 0
        elif has_room or is_new:
            taken.add(slot)
            vm.slot, slot = slot, next(free)


@contextmanager
def _unless_forbidden() -> Iterator[None]:
    """One who may not list operations must still be able to plan and apply."""
    try:
        yield
    except ApiError as failure:
        if failure.status != 403:
            raise
