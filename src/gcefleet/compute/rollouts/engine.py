"""Updating members in waves. All progress is read from the group, so any run may take over from another."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile

from gcefleet.client.batching import batches
from gcefleet.client.errors import ApiError, ClientError
from gcefleet.compute.groups import auto_delete
from gcefleet.compute.groups.members import (
    APPLY_UPDATES,
    MOST_PER_CALL,
    Roster,
    call_once,
    is_too_disruptive,
    last_errors,
    looks_generated,
)
from gcefleet.compute.instances.listing import vms_at
from gcefleet.compute.rollouts import watch
from gcefleet.compute.rollouts.policy import DOWN, PROACTIVE, Policy, in_turn, why_beyond
from gcefleet.compute.rollouts.survey import Step, Survey, is_idle, is_standby
from gcefleet.compute.rollouts.watch import Watch
from gcefleet.model import Json
from gcefleet.terraform.values import DiagnosticError, error


@dataclass
class _Sent:
    step: Step
    run: str  # Tells the VM's present run from any later one. Only a forced step has no other sign of having begun.
    has_begun: bool = False


class Engine:
    def __init__(self, roster: Roster, policy: Policy) -> None:
        self._roster, self._policy = roster, policy
        self.on_look: Callable[[], None] = lambda: None
        self._is_forced = self._is_whole = False
        self._watches: dict[str, Watch] = {}
        self._sent: dict[str, _Sent] = {}  # The present wave.
        self._has_substitutes = False
        self.survey: Survey
        self.done: list[str] = []
        self.left: list[Step] = []

    @property
    def awaited(self) -> list[str]:
        """Those that have been updated, and are not back yet."""
        return [name for name, each in self._watches.items() if each.is_awaited]

    @property
    def under_way(self) -> list[str]:
        return list(self._sent)

    @property
    def waiting_for(self) -> list[str]:
        return self.awaited or list(self._watches)

    def progress(self) -> str:
        under_way = f"\nNot back yet: {in_turn(self.awaited)}" if self.awaited else ""
        return f"Done: {in_turn(self.done)}{under_way}\nLeft: {in_turn([each.name for each in self.left])}"

    def stopped(self, failure: ClientError | DiagnosticError, advice: str) -> DiagnosticError:
        said = failure.diagnostic if isinstance(failure, DiagnosticError) else error(_STOPPED, str(failure))
        return DiagnosticError(said.summary, f"{said.detail}\n\n{self.progress()}\n\n{advice}", said.path)

    async def prepare(self, only: Collection[str] = (), *, is_forced: bool = False) -> list[Step]:
        """What there is to do, in order. If `is_forced`, `only` get the minimal action whether they lag or not."""
        self.survey, self._is_forced, self._is_whole = await Survey.of(self._roster), is_forced, not only
        if absent := [name for name in only if "instance" not in self.survey.members.get(name, ())]:
            raise DiagnosticError("No such member", f"The group has no VM named {in_turn(absent)}.")
        if self.survey.is_proactive and not is_forced:
            raise DiagnosticError("The group updates itself", PROACTIVE, ("instance_group_manager",))
        steps = {each.name: each for each in await self.survey.steps(self._roster.session)}
        if is_forced:
            idle = {name: Step(name, "NONE", detaches=self.survey.leaving_disks(name)) for name in only}
            steps = {name: steps.get(name, each)._replace(is_sure=True) for name, each in idle.items()}
        chosen = (each for name, each in steps.items() if name in only or not only)
        return self._policy.in_order(chosen, self._not_serving())

    def check(self, steps: Sequence[Step]) -> None:
        """Refuses before any member is touched."""
        if beyond := [each for each in steps if self._policy.is_beyond(each)]:
            detail = f"{why_beyond(beyond, self._policy)} No member was touched."
            raise DiagnosticError(_TOO_DISRUPTIVE, detail, ("most_disruptive_allowed_action",))
        survey, strangers = self.survey, self._policy.strangers(self.survey.members)
        strangers = [name for name in strangers if not (survey.renames and looks_generated(name, survey.group))]
        if steps and strangers:
            detail = f"first or last names {in_turn(strangers)}, which the group lacks. No member was touched."
            raise DiagnosticError("No such member", detail)

    async def run(self, steps: Sequence[Step], awaited: Collection[str] = ()) -> list[str]:
        """`awaited` are those that an earlier run left unproven. Returns the members that are down at the end."""
        self.check(steps)
        self.left, names, goal = list(steps), {each.name for each in steps}, self.survey.goal
        awaited = {*awaited, *(await self.survey.suspects(self._roster) if self._is_whole else ())}
        for name in sorted(self.survey.members.keys() - names):
            # An earlier run may have finished it a moment ago.
            if name in awaited or (steps and self._policy.min_ready_sec and not self._is_forced):
                self._watches[name] = Watch(name, is_awaited=name in awaited)
        self._follow()

        async def next_wave() -> list[Step] | None:
            if (wave := self._wave()) is None:
                await self._look(goal)
                wave = self._wave()
            return wave

        compute = self._roster.session.compute
        while wave := await compute.poll(next_wave, lambda: f"{in_turn(self.waiting_for)} to be ready"):
            await self._send(wave, goal)
        return [name for name in self.survey.members if self.survey.is_down(name)]

    def _not_serving(self) -> set[str]:
        """Those that go first. A moment without a verdict must not send the primary out of turn."""
        survey, troubled = self.survey, {name for name, each in self._watches.items() if each.trouble}
        down = (name for name in survey.members if not survey.is_available(name))
        return {name for name in down if name in troubled or not survey.is_in_doubt(name)}

    async def _look(self, goal: object) -> None:
        known = self.survey.members
        self.survey = await Survey.of(self._roster)
        if self.survey.goal != goal:
            detail = "Somebody has changed the group's versions or its update policy while the rollout ran."
            raise DiagnosticError("The group has changed", detail)
        runs = await self._runs([name for name, each in self._sent.items() if not each.has_begun])
        for name, sent in self._sent.items():
            member = self.survey.members.get(name)
            self._has_substitutes |= member is None
            has_caught_up = not self._is_forced and name not in self.survey.laggards
            sent.has_begun |= member is None or not is_idle(member) or has_caught_up or runs.get(name, "") != sent.run
        for name in self.survey.members.keys() - known.keys():
            self._watches[name] = Watch(name, is_awaited=self._has_substitutes)
        self._follow()

    def _follow(self) -> None:
        survey = self.survey
        for name in filter(survey.is_down, survey.members.keys() - self._watches.keys()):
            self._watches[name] = Watch(name, is_awaited=name in self.done)
        self.done = [name for name in self.done if name not in self._watches]
        for name, each in list(self._watches.items()):
            if name not in survey.members or self._is_over(each):
                del self._watches[name]
                sent = self._sent.pop(name, None)
                if each.is_awaited and name in survey.members and (sent is None or sent.has_begun):
                    self.done.append(name)
        if not self._is_forced:  # Autohealing may have brought one up to date.
            self.left = [each for each in self.left if each.name in survey.laggards]
        self.left = self._policy.in_order(
            (each for each in self.left if each.name in survey.members), self._not_serving()
        )
        self.on_look()

    def _is_over(self, each: Watch) -> bool:
        sent = self._sent.get(each.name)
        if sent is None or sent.has_begun:
            return each.is_over(self.survey, self._policy.min_ready_sec)
        if not sent.step.is_sure:
            return each.is_stalled("idle", watch.LISTED_WITHIN_SECONDS)  # Google had nothing to do to it.
        if each.is_stalled("idle", watch.PATIENCE_SECONDS):
            each.trouble = "Google accepted its update, and has not begun it."
        return False

    def _wave(self) -> list[Step] | None:
        """Empty once all is done, and None while there is something to wait for."""
        policy, members, watches = self._policy, self.survey.members, self._watches.values()
        self._stop_for([each for each in watches if each.is_awaited])
        if self.awaited:
            return None
        if not self.left:
            # One that is in the middle of an action may be the last of a run that was killed.
            busy = (each for each in watches if members[each.name].get("currentAction") in _UPDATING)
            return None if any(not each.trouble for each in busy) else []
        down = self._not_serving()
        tier = policy.tier(self.left[0].name, down)
        peers = list(takewhile(lambda each: policy.tier(each.name, down) == tier, self.left))
        if tier == DOWN:  # They take nothing away. Yet a wrong health check makes every member look down.
            return peers[: policy.max_unavailable]
        counted = [each for each in watches if not is_standby(members[each.name])]
        if sum(bool(each.trouble) for each in counted) >= policy.max_unavailable:
            self._stop_for(counted)
        wave = peers[: max(policy.max_unavailable - len(counted) - self.survey.missing, 0)]
        return wave if wave and all(is_idle(members[each.name]) for each in wave) else None

    def _stop_for(self, watches: Sequence[Watch]) -> None:
        for each in (each for each in watches if each.trouble):
            why = "" if each.is_awaited else f" is down, and at most {self._policy.max_unavailable} may be"
            raise DiagnosticError(_STOPPED, f"{each.name}{why or ' did not come back'}: {each.trouble}")

    async def _send(self, wave: list[Step], goal: object) -> None:
        policy, survey = self._policy, self.survey
        for step in wave:
            if unplanned := [each for each in survey.leaving_disks(step.name) if each not in step.detaches]:
                detail = f"The config of {step.name} has changed, and its update would now detach {in_turn(unplanned)}."
                raise DiagnosticError("The group has changed", detail)
        if policy.allowed == "REPLACE":
            await auto_delete.before_recreate(self._roster, {each.name: survey.members[each.name] for each in wave})
        runs, self._has_substitutes = await self._runs([each.name for each in wave]), False
        for minimal, steps in groupby(sorted(wave, key=policy.minimal_for), policy.minimal_for):
            for batch in batches({each.name: each for each in steps}, MOST_PER_CALL):
                urls = {name: survey.url_of(name) for name in batch}
                before = dict(self._watches)
                for name, step in batch.items():
                    self._sent[name] = _Sent(step, runs.get(name, ""))
                    self._watches[name] = Watch(name, is_awaited=True, old_errors=last_errors(survey.members[name]))
                left, self.left = self.left, [each for each in self.left if each.name not in batch]
                self.on_look()
                try:
                    await self._apply(urls, minimal, goal)
                except ApiError as failure:
                    self._watches, self.left = before, left
                    if is_too_disruptive(failure):
                        raise DiagnosticError(
                            _TOO_DISRUPTIVE, str(failure), ("most_disruptive_allowed_action",)
                        ) from None
                    raise

    async def _apply(self, urls: dict[str, str], minimal: str, goal: object) -> None:
        def body(names: Collection[str]) -> Json:
            instances = [urls[name] for name in names]
            return {
                "instances": instances,
                "minimalAction": minimal,
                "mostDisruptiveAllowedAction": self._policy.allowed,
            }

        async def not_begun(names: Collection[str], _failure: ClientError) -> list[str]:
            await self._look(goal)
            return [name for name in names if name in self._sent and not self._sent[name].has_begun]

        await call_once(self._roster, APPLY_UPDATES, urls, body, not_begun)

    async def _runs(self, names: Collection[str]) -> dict[str, str]:
        members = self.survey.members
        paths = {
            self.survey.url_of(name): name for name in names if self._is_forced and "instance" in members.get(name, ())
        }
        vms = await vms_at(self._roster.session.compute, paths, "name,id,lastStartTimestamp")
        return {paths[path]: f"{vm['id']} {vm.get('lastStartTimestamp')}" for path, vm in vms.items()}


_STOPPED = "The rollout has stopped"
_TOO_DISRUPTIVE = "The update needs more than the allowed action"
_UPDATING = ("RECREATING", "RESTARTING", "VERIFYING")
