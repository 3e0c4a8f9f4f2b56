"""The life cycle of a pool."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import Self

from gcefleet.compute.links import name_of, region_of, relative
from gcefleet.compute.pools import removal
from gcefleet.compute.pools.fields import APPLY_LABEL, Option, PoolFields
from gcefleet.compute.pools.planning import close_up, plan_members, refusal_for_protection, under_new_options
from gcefleet.compute.pools.private import PoolPrivate
from gcefleet.compute.pools.recovery import unrecorded_applies
from gcefleet.compute.pools.roster import Roster
from gcefleet.compute.pools.top_up import TopUp
from gcefleet.compute.resource import import_block
from gcefleet.compute.session import Session
from gcefleet.compute.updates import UpdateStep
from gcefleet.compute.wording import amount, some
from gcefleet.model import Plan
from gcefleet.model.private import Private
from gcefleet.model.resource import seconds
from gcefleet.terraform.values import Diagnostic, DiagnosticError, Path, error, show


@dataclass
class _Name:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    exists: bool | None = None  # None until this command has created or destroyed a pool of that name.


class InstancePool(PoolFields):
    """A number of VMs, taken from whichever zone and kind of capacity has them."""

    terraform = "google_compute_instance_pool"
    updates = (UpdateStep(PoolFields.size, PoolFields.exclude),)
    queues_in = ("create", "update")

    def queueing_seconds(self) -> int:
        waits = sum(int(seconds(each.wait)) * len(self.zones_of(each)) for each in self.option)
        return waits * (2 if self.single_zone else 1)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        least = plan.config[PoolFields.min_size]
        self[PoolFields.min_size] = self[PoolFields.size] if least is None else least
        plan_members(self, plan)

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterable[Diagnostic]:
        prior = plan.prior
        if prior and prior.vms() and prior.on_destroy != "ABANDON" and plan.config.on_destroy != "DELETE":
            detail = (
                f"A change of {show(causes[0])} deletes all {amount(len(prior.vms()), 'VM')} of {prior.name}, and "
                "Google may not have the capacity to give back. Add a second pool and remove this one afterwards. To "
                'accept the loss, write deletion_policy = "DELETE" in this resource, or name it with -replace.'
            )
            plan.unless_named.append(error("This would give back the pool's VMs", detail, causes[0][:1]))
        return ()

    def review_destroy(self, private: Private, successor: Self | None) -> Iterator[Diagnostic]:
        if protected := PoolPrivate.of(private).protected:
            yield refusal_for_protection(protected)

    def gives_up(self, after: Self | None) -> Iterable[str]:
        retired = after[PoolFields.retired] if after else [each.name for each in self.vms()]
        going = set(retired) if isinstance(retired, list) and (after or self).on_destroy != "ABANDON" else ()
        return [relative(each.self_link) for each in self.vms() if each.name in going]

    async def create(self, session: Session) -> None:
        """Terraform taints what comes back with an error. So a failure leaves no state, and the labels remember."""
        self.show([])
        self.retired = []
        here = self._in_this_command(session)
        async with here.lock:
            await self._refuse_twin(here, session)
            roster = Roster(self, session)
            is_recent = await roster.wait_for_earlier_writes()
            await roster.find()
            await self._claim(roster, is_recent=is_recent)
            try:
                await roster.enrol()
                recovered = len(self.vms())
                self.id = self.own_id()
                await TopUp(roster, is_create=True).run()
                here.exists = True
            except Exception as failure:
                self.id = ""
                if self.vms() or not isinstance(failure, DiagnosticError):
                    detail = (
                        f"Whatever VMs {self.name} has got are kept, and the next apply takes them up. They are not "
                        "in state until it succeeds, since Terraform would taint them. To have them there now, lower "
                        "min_size."
                    )
                    session.warn("The pool's VMs are kept", detail)
                raise
        if recovered:
            detail = f"An earlier apply made {amount(recovered, 'VM')} of {self.name}, and did not record them."
            beyond = [each.name for each in self.instances if each.slot > self.size]
            rest = f" The next plan shows {some(beyond)} going, since size is {self.size}." if beyond else ""
            session.warn("Recovered", f"{detail} They are the pool's now.{rest}")
            # The plan showed no more. A refresh finds them again by their labels.
            self.show(each for each in self.vms() if each.slot <= self.size)
        self.is_current = True

    def _in_this_command(self, session: Session) -> "_Name":
        return session.shared.one(self.path(), _Name)

    async def _refuse_twin(self, here: "_Name", session: Session) -> None:
        """Nothing at Google would, and each would take the other's VMs for its own."""
        if self.path() in (await session.journal.in_state() or ()) if here.exists is None else here.exists:
            detail = (
                f"This state already has a pool named {self.name} in {name_of(self.project)}. Nothing was changed. "
                "Give this one another name. A replacement with create_before_destroy needs a new name too."
            )
            raise DiagnosticError("The pool already exists", detail, ("name",))

    async def _claim(self, roster: Roster, *, is_recent: bool) -> None:
        journal, found = roster.session.journal, roster.labelled()
        applies = await unrecorded_applies(self.path(), found, journal, is_recent=is_recent)
        if others := sorted(vm["name"] for vm in found if vm["id"] not in applies):
            detail = (
                f"{name_of(self.project)} already has a pool named {self.name}, with {some(others)}. Nothing shows "
                "that this resource made it, and nothing was changed. Choose another name, or to manage it here, "
                f"add:\n\n{indent(import_block(self), '  ')}"
            )
            raise DiagnosticError("The pool already exists", detail, ("name",))
        for request in set(applies.values()):
            journal.claim([self.path()], request, self.scope_path())

    async def read(self, session: Session) -> Self | None:
        pool = type(self)(dict(self.raw))
        await Roster(pool, session).look()
        pool.retired = sorted(set(self.retired).difference(each.name for each in pool.vms()))
        if session.importing:
            return await pool._with_arguments(session) if pool.vms() else None
        return pool

    async def _with_arguments(self, session: Session) -> Self:
        """As far as the VMs show them."""
        vms = sorted(self.vms(), key=lambda each: (each.option, each.name))
        # Any that Google stopped may have been replaced. As a spare it is started if there is room, and else kept.
        members = [each for each in self.vms() if not each.needs_start]
        slots = {each.name: slot for slot, each in enumerate(members, 1)}
        for vm in vms:
            vm.slot = slots.get(vm.name, 0)
        self.show(vms)
        self.size = self.min_size = len(members)
        self.zones, self.single_zone = list(dict.fromkeys(each.zone for each in vms)), False
        links: dict[tuple[str, str], str] = {}
        options: dict[str, Option] = {}
        for vm in (each for each in vms if each.instance_template):
            if (key := (vm.instance_template, region_of(vm.zone))) not in links:
                regional = f"projects/{name_of(self.project)}/regions/{key[1]}/instanceTemplates/{key[0]}"
                links[key] = regional if await session.compute.find(regional) else vm.instance_template
            option = options.setdefault(links[key], Option())
            option.instance_template, vm.option = links[key], list(options).index(links[key])
            if "/" in links[key]:
                option.zones = [zone for zone in self.zones if region_of(zone) == key[1]]
        self.option = list(options.values())
        return self

    async def update(self, prior: Self, session: Session) -> None:
        """Works on `prior`, which is what the state gets if this fails."""
        vms, going = under_new_options(prior, self), set(self.retired)
        named = {each.instance_id for each in vms if each.name in going}
        counted = sum(each.counts for each in vms if each.slot and each.name not in going)
        prior.raw |= {key: value for key, value in self.raw.items() if key not in ("instances", "spares")}
        close_up(vms, going, self.size)
        prior.show(vms)
        PoolPrivate.of(session.private).may_move &= not prior.has_enough
        roster = Roster(prior, session)
        roster.promised = {each.instance_id for each in self.instances if each.instance_id and each.counts}
        if named:
            await self._retire(named, counted, roster)
        if counted < self.size:
            await roster.wait_for_earlier_writes()
            await roster.look()
            await TopUp(roster, is_create=False).run()
        if roster.lapsed:
            detail = f"{some(roster.lapsed)} stopped or went after the plan was made. The next plan shows a top-up."
            session.warn(f"The pool {self.name} has lost VMs", detail)
        self.raw |= prior.raw
        self.is_current = True

    async def _retire(self, named: set[str], counted: int, roster: Roster) -> None:
        """`named` are the ids of those that the plan showed going, and `counted` how many it showed staying."""
        pool = roster.pool
        await roster.look()
        going = [each for each in pool.vms() if each.instance_id in named]
        left = sum(each.counts for each in pool.instances if each.instance_id not in named)
        if left - len(roster.lapsed) < counted and any(each.counts and each.name not in self.exclude for each in going):
            detail = f"{self.name} has lost VMs since the plan was made, so it needs some that the plan would remove."
            raise DiagnosticError("Changed since the plan", f"{detail} None was touched. Plan again.")
        await (removal.release if self.deletion_policy == "ABANDON" else removal.delete)(going, roster)

    async def delete(self, session: Session) -> None:
        named, roster = {each.instance_id for each in self.vms()}, Roster(self, session)
        await roster.wait_for_earlier_writes("bulkInsert")  # A VM that queues is listed, and its delete ends the wait.
        await roster.look()
        unplanned = [each.name for each in self.vms() if each.instance_id not in named]
        if unplanned:
            detail = (
                f"{self.name} has {some(unplanned)}, which the plan did not show. Nothing was deleted. "
                "Plan again, with a refresh."
            )
            raise DiagnosticError("Changed since the plan", detail)
        await removal.delete(self.vms(), roster)

        self._in_this_command(session).exists = False

    async def abandon(self, session: Session) -> None:
        """Without this state's mark, no later create here takes the VMs from whoever imports them."""
        self._in_this_command(session).exists = False
        await (roster := Roster(self, session)).look()
        await removal.release(self.vms(), roster, [APPLY_LABEL])
