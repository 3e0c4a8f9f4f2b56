"""Bringing a pool up to its size: starting what Google stopped, getting new VMs, and saying how that went."""

from gcefleet.client.batching import in_parallel
from gcefleet.client.retry import is_server_fault
from gcefleet.compute import shortage
from gcefleet.compute.instances.power import START
from gcefleet.compute.links import relative
from gcefleet.compute.pools.attempts import Attempts, RefusalError, stop_unless_short
from gcefleet.compute.pools.fields import NO_OPTION
from gcefleet.compute.pools.offers import Answer, reasons, table
from gcefleet.compute.pools.planning import about_spares
from gcefleet.compute.pools.private import PoolPrivate
from gcefleet.compute.pools.roster import Roster
from gcefleet.compute.pools.zone_choice import ZoneChoice
from gcefleet.compute.wording import amount, some
from gcefleet.terraform.values import DiagnosticError


class TopUp:
    def __init__(self, roster: Roster, *, is_create: bool) -> None:
        """The roster has looked already, after any earlier writes had ended."""
        self._roster, self._pool, self._session = roster, roster.pool, roster.session
        self._attempts, self._private = Attempts(roster), PoolPrivate.of(roster.session.private)
        self._is_create, self._is_first = is_create, False
        self._most = 0  # In any one zone that was tried and left.

    async def run(self) -> None:
        pool = self._pool
        await self._roster.settle()
        self._is_first, spares = self._is_create and not pool.vms(), {each.name for each in pool.spares}
        refused = None
        try:
            await self._restart()
            if pool.lacking:
                await self._acquire()
                self._attempts.end()
        except RefusalError as stop:
            refused = stop
        if replaced := [each.name for each in pool.spares if each.name not in spares]:
            self._session.diagnostics.append(about_spares(replaced))
        self._private.may_move &= not pool.has_enough
        await self._conclude(refused)

    async def _restart(self) -> None:
        home, compute = self._pool.home_zone(), self._session.compute
        down = [each for each in self._pool.vms() if each.needs_start and (each.slot or home in ("", each.zone))]
        down.sort(key=lambda each: (not each.slot, each.option == NO_OPTION, each.option))
        while batch := down[: self._pool.lacking]:
            del down[: len(batch)]
            refusals = await in_parallel(
                batch, lambda vm: self._session.start(START, relative(vm.self_link)), compute.finish
            )
            await self._roster.look_in(each.zone for each in batch)
            for zone in dict.fromkeys(each.zone for each in batch):
                names = [each.name for each in batch if each.zone == zone]
                failed = [failure for vm, failure in refusals.items() if vm.zone == zone]
                answer = Answer(f"start {some(names)}", zone, len(names), len(names) - len(failed), reasons(failed))
                self._attempts.answers.append(answer)
            # A VM that can never start, such as one past its termination time, must not block every top-up.
            stop_unless_short([each for each in refusals.values() if each.status not in (400, 404)], ())

    async def _acquire(self) -> None:
        pool, attempts = self._pool, self._attempts
        await attempts.begin(is_create=self._is_create)
        if not pool.single_zone:
            await attempts.fill(pool.zones)
            return
        if home := pool.home_zone():
            if not any(home in each.zones for each in attempts.offers):
                why = "not asked: single_zone keeps the pool here, and no option has this zone"
                attempts.answers.append(Answer("any", home, 0, 0, why))
            await attempts.fill([home])
        if not home or (self._private.may_move and not pool.has_enough):
            await (choice := ZoneChoice(attempts)).run(keeps_any=not self._is_first)
            self._most = choice.most

    async def _conclude(self, refused: RefusalError | None) -> None:
        pool, answers = self._pool, table(self._attempts.answers)
        if not refused and not pool.lacking:
            self._mention_unknown_reservations(answers)
            return
        has = pool.current_size
        facts = f"{pool.name} got {max(has, self._most) if self._is_first else has} of {amount(pool.size, 'VM')}"
        facts += f"{' in one zone' * pool.single_zone}, and min_size is {pool.min_size}."
        if not has and not self._is_first and (home := pool.home_zone()):
            facts += f" It stays in {home} while it has members there. To let it move, name them in exclude."
        if refused:
            facts = f"{refused.failure}\n\nThat is no shortage, so nothing further was tried.\n\n{facts}"
        # A create that fails cannot return the VMs without having them tainted.
        if has >= pool.min_size and (not refused or (self._is_create and has)):
            summary = f"The pool {pool.name} is short of {amount(pool.lacking, 'VM')}"
            self._session.warn(summary, f"{facts} The next plan shows a top-up.\n\n{answers}")
            return
        # After a fault at Google the next apply may well get the rest, and these may have queued for hours.
        if self._is_first and not (refused and is_server_fault(refused.failure.status)):
            await self._attempts.give_back()
            facts += " What this apply made has been deleted." * any(each.got for each in self._attempts.answers)
        elif pool.vms() and not self._is_create:
            facts += " It keeps its members, and the next plan shows a top-up."
        summary = "Google refused a request for VMs" if refused else "Not enough capacity"
        raise DiagnosticError(summary, f"{facts}\n\n{answers}", refused.path if refused else ())

    def _mention_unknown_reservations(self, answers: str) -> None:
        """A misspelt name looks just like a reservation in another zone, and would quietly cost another kind of VM."""
        rows = self._attempts.answers
        for option in dict.fromkeys(each.option for each in rows):
            if all(shortage.UNKNOWN_RESERVATION.search(each.why) for each in rows if each.option == option):
                detail = f"Option {option} names a reservation that is in none of the zones tried.\n\n{answers}"
                self._session.warn("A reservation was not found", detail)
