"""The requests for new VMs that one apply makes, and giving back what they got."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from gcefleet.client.errors import ApiError, DeadlineError
from gcefleet.compute import shortage
from gcefleet.compute.pools import removal
from gcefleet.compute.pools.fields import APPLY_LABEL, SHORTEST_WAIT, Member
from gcefleet.compute.pools.offers import Answer, Offer, Order, reasons
from gcefleet.compute.pools.private import PoolPrivate
from gcefleet.compute.pools.recovery import TOP_UP
from gcefleet.compute.pools.roster import Roster, label_of, number_in
from gcefleet.terraform.values import DiagnosticError, Path

LISTED_WITHIN_SECONDS = 10  # For a new VM to show in a list. One that never does has been deleted since.
SPARED_SECONDS = 300  # Of the timeout, which a queue leaves to the options after it.


class RefusalError(Exception):
    """Google refused for a reason that is no shortage."""

    def __init__(self, failure: ApiError, path: Path) -> None:
        self.failure, self.path = failure, path


def stop_unless_short(refusals: Sequence[ApiError], path: Path) -> None:
    for failure in refusals:
        if not shortage.is_shortage(failure):
            raise RefusalError(failure, path)


class Turn(NamedTuple):
    offer: Offer
    zone: str
    queues: bool


class Attempts:
    def __init__(self, roster: Roster) -> None:
        self.roster, self.pool, self._session = roster, roster.pool, roster.session
        self.offers: list[Offer] = []
        self.answers: list[Answer] = []
        self._empty_queues: set[tuple[int, str]] = set()  # Not waited in twice.
        self._taken: set[str] = set()
        self._asked: set[str] = set()
        self._apply = ""

    async def begin(self, *, is_create: bool) -> None:
        """Reads every template first, so that a fallback which cannot work is not found only in a stockout."""
        pool = self.pool
        self.offers = [await Offer.of(pool, position, self._session) for position in range(len(pool.option))]
        self._taken = await self.roster.names_in_use()
        write = self._session.journal.intend([pool.path()], pool.scope_path(), "" if is_create else TOP_UP)
        self._apply, write.outcome = write.request, "done"  # The labels are the proof, so nothing is left in doubt.

    def end(self) -> None:
        """From now on, a VM with this apply's label and any other name is somebody's copy."""
        private, in_use = PoolPrivate.of(self._session.private), self.roster.named.values()
        labels = {label_of(vm, APPLY_LABEL) for vm in in_use}
        private.asked = {label: numbers for label, numbers in private.asked.items() if label in labels}
        private.asked[self._apply] = sorted(map(number_in, self._asked))

    def turns(self, zones: Sequence[str], *, at_once_first: bool = False) -> Iterator[Turn]:
        """An option queues only when none of its zones has the capacity at once."""
        for offer in self.offers:
            own = [zone for zone in offer.zones if zone in zones]
            if at_once_first or not offer.wait or len(own) > 1:
                yield from (Turn(offer, zone, queues=False) for zone in own)
            yield from (Turn(offer, zone, queues=True) for zone in own if offer.wait)

    async def fill(self, zones: Sequence[str]) -> None:
        for turn in self.turns(zones):
            if lacking := self.pool.lacking:
                await self.ask(turn, lacking, 1)

    async def ask(self, turn: Turn, count: int, least: int) -> set[str]:
        """Returns the names of the VMs that it got."""
        (offer, zone, queues), roster, compute = turn, self.roster, self._session.compute
        queues = queues and (offer.position, zone) not in self._empty_queues
        wait = int(min(offer.wait, compute.seconds_left - SPARED_SECONDS)) if queues else 0
        wait = wait if wait >= SHORTEST_WAIT else 0
        names, labels = self._free_names(count), offer.labels(self.pool.name, self._apply)
        self._asked.update(names)
        order = Order(offer, f"{roster.project}/zones/{zone}", self.pool.path(), labels, self._session)
        outcome = await order.place(names, least, wait)
        got: set[str] = set()

        async def listed() -> bool | None:
            await roster.look_in([zone])
            got.update(set(names).intersection(each.name for each in self._made()))
            return len(got) >= outcome.made or None

        # Whatever the answer, only a list shows what was made.
        if outcome.began and not await listed():
            with suppress(DeadlineError):
                await compute.within(LISTED_WITHIN_SECONDS).poll(listed, "the new VMs to be listed")
        if len(got) < outcome.made:
            self._taken.update(names)
        if offer.keeps_disks and len(got) < count:  # Google may leave those of a VM that it takes back.
            self._taken |= await roster.names_in_use() - {each.name for each in self._made()}
        if wait and not got:
            self._empty_queues.add((offer.position, zone))
        why = reasons(outcome.refusals) or ("" if len(got) == count else "Google gave no reason")
        why += f", after queueing for {wait} s" if wait and why else ""
        self.answers.append(Answer(offer.label, zone, count, len(got), why))
        stop_unless_short(outcome.refusals, offer.attribute)
        return got

    async def give_back(self, but: Collection[str] = ()) -> None:
        """Only ever what this apply has made."""
        if made := [each for each in self._made() if each.name not in but]:
            await removal.delete(made, self.roster, with_disks=True)

    def _made(self) -> list[Member]:
        ours = {key for key, vm in self.roster.named.items() if label_of(vm, APPLY_LABEL) == self._apply}
        return [each for each in self.pool.vms() if self._apply and each.instance_id in ours]

    def _free_names(self, wanted: int) -> list[str]:
        pool = self.pool
        taken = {*self._taken, *pool.exclude, *(each.name for each in pool.vms())}
        taken.update(vm["name"] for vm in self.roster.named.values())
        free = (name for name in map(pool.vm_name, range(1, 10_000)) if name not in taken)
        if len(names := list(islice(free, wanted))) < wanted:
            detail = f"Other VMs, leftover disks and exclude leave {pool.name} too few of its 9,999 names."
            raise DiagnosticError("The pool is out of names", detail)
        return names
