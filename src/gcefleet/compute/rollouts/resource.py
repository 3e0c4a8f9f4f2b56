"""The resource that runs a rollout."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

from gcefleet.client.errors import ApiError, ClientError
from gcefleet.compute.disruption import ACTIONS
from gcefleet.compute.groups.actions import exceeds
from gcefleet.compute.groups.inventory import version_of
from gcefleet.compute.groups.members import GROUPS, Roster, is_in_force
from gcefleet.compute.links import GROUP_LINK, RESOURCE_NAME, Url, relative, segment
from gcefleet.compute.resource import Managed
from gcefleet.compute.rollouts.engine import Engine
from gcefleet.compute.rollouts.policy import PROACTIVE, Policy, in_turn, why_beyond
from gcefleet.compute.rollouts.private import RolloutPrivate
from gcefleet.compute.rollouts.survey import Step, Survey
from gcefleet.compute.session import Session
from gcefleet.compute.updates import UpdateStep
from gcefleet.model import Block, Bool, Defaults, Enum, Field, Int, Many, Map, Plan, Str, StrList
from gcefleet.model.checks import at_least, between, matches
from gcefleet.terraform.values import UNKNOWN, Diagnostic, DiagnosticError, Unknown, error, is_known, warning

# A rollout takes no project from the provider, so the link must not start at the zone or the region.
_GROUP = matches(f"(?!zones/|regions/){GROUP_LINK.pattern}", "the id or the self link of a managed group")


class Lag(Block):
    name = Str("Name of the member.", mode="output")
    action = Str(
        "What its update takes: NONE, REFRESH, RESTART or REPLACE, or UNKNOWN if its template has been deleted.",
        mode="output",
    )
    certain = Bool("False where Google chooses which members to update, as for a canary.", mode="output")
    detaches = StrList("The disks that its update takes off the VM, by name or by device name.", mode="output")


def _names_each_once(rollout: "Rollout") -> Iterator[Diagnostic]:
    for name, count in Counter([*rollout.first, *rollout.last]).items():
        path = ("first",) if name in rollout.first else ("last",)
        if name is not None and (problem := RESOURCE_NAME(name)):
            yield error("Invalid name", f"Each of {path[0]} is the name of a member, and {problem}.", path)
        elif name and count > 1:
            yield error("Duplicate member", f"first and last name {name} more than once.", path)


def _minimal_is_allowed(rollout: "Rollout") -> Iterator[Diagnostic]:
    minimal, allowed = rollout.minimal_action or "NONE", rollout.most_disruptive_allowed_action or "REFRESH"
    if {minimal, allowed} <= set(ACTIONS) and exceeds(minimal, allowed):
        detail = f"minimal_action is {minimal}, which is more than most_disruptive_allowed_action, {allowed}."
        yield error("Conflicting arguments", detail, ("minimal_action",))


class Rollout(Managed):
    """Updates the members of an OPPORTUNISTIC group a few at a time, and waits for each to be healthy."""

    terraform = "google_compute_instance_group_rollout"
    collection = "rollouts"  # Google has no such collection.
    id_forms = (
        "projects/{project}/zones/{zone}/instanceGroupManagers/{instance_group_manager}",
        "projects/{project}/regions/{region}/instanceGroupManagers/{instance_group_manager}",
    )
    omits = (Managed.deletion_policy,)
    is_inserted = False
    looks_before_create = True
    disrupts_when_new = True
    rolls_out = True
    private_type = RolloutPrivate
    timeouts: ClassVar = {"create": 120, "update": 120}

    instance_group_manager = Str(
        "The `id` or `self_link` of the group, zonal or regional.",
        mode="required",
        api=None,
        wire=Url(),
        check=_GROUP,
    )
    triggers = Map(
        "Any values. A change of them starts a rollout in the same apply.",
        api=None,
        caveat="Members that lag are updated, within `most_disruptive_allowed_action`.",
    )
    most_disruptive_allowed_action = Enum("Most that is done to a member.", ACTIONS, default="REFRESH", local=True)
    minimal_action = Enum(
        "Least that is done to a member that lags. RESTART makes it run a new startup script.",
        ACTIONS,
        default="NONE",
        local=True,
    )
    max_unavailable = Int(
        "How many members may be down at once, whatever the cause.", default=1, local=True, check=at_least(1)
    )
    first = StrList("Members to update before the others, in this order.", local=True)
    last = StrList("Members to update once all others are back, in this order.", local=True)
    min_ready_sec = Int(
        "How long a member must stay running and healthy before the next is updated.",
        local=True,
        check=between(0, 86400),
    )

    project = Str("Project of the group.", mode="output", api=None)
    zone = Str("Zone of a zonal group.", mode="output", api=None)
    region = Str("Region of a regional group.", mode="output", api=None)
    pending = Many(Lag, "The members that lag, in the order of their updates.", mode="output", api=None)
    updated = StrList("The members that the latest apply of this resource updated, in order.", mode="output", api=None)

    rules = (_names_each_once, _minimal_is_allowed)
    updates = (UpdateStep(instance_group_manager, triggers, Managed.id),)

    def group_path(self) -> str:
        if "/" not in self.instance_group_manager:  # In an import.
            scope = f"zones/{self.zone}" if self.zone else f"regions/{self.region}"
            return f"projects/{self.project}/{scope}/{GROUPS}/{self.instance_group_manager}"
        return relative(self.instance_group_manager).replace("/instanceGroups/", f"/{GROUPS}/")

    def own_id(self) -> str:
        return self.group_path()

    def location_defaults(self, defaults: Defaults) -> dict[Field[str], str | Unknown]:
        return {}

    def policy(self) -> Policy:
        """What is unknown is taken at its worst."""

        def known(field: Field[Any], otherwise: Any) -> Any:
            return (self[field] if is_known(self[field]) else otherwise) or field.default or field.zero()

        allowed = known(Rollout.most_disruptive_allowed_action, "REPLACE")
        return Policy(
            allowed,
            known(Rollout.minimal_action, allowed),
            *(
                known(each, None)
                for each in (Rollout.max_unavailable, Rollout.first, Rollout.last, Rollout.min_ready_sec)
            ),
        )

    def steps(self) -> list[Step]:
        return [Step(each.name, each.action, each.certain, tuple(each.detaches)) for each in self.pending]

    def derive(self, plan: Plan[Self]) -> None:
        prior, private, link = plan.prior, RolloutPrivate.of(plan.private), self[Rollout.instance_group_manager]
        path = "" if link is UNKNOWN else self.group_path()
        self._place_at(path)
        is_group_edited = path in plan.so_far.edited_groups
        if private.is_proactive and not is_group_edited and (prior is None or prior.id == path):
            plan.diagnostics.append(error("The group updates itself", PROACTIVE, ("instance_group_manager",)))
        is_triggered = prior is None or prior.id != path or Rollout.triggers.differs(prior, self)
        private.is_open = is_triggered or is_group_edited
        if prior is None:
            return
        if private.sick:
            detail = f"{in_turn(private.sick)}: not running, or not healthy. `gcefleet status` says more."
            plan.diagnostics.append(warning("Members are down", detail))
        policy = self.policy()
        beyond = [each for each in prior.steps() if policy.is_beyond(each)]
        if beyond and not private.is_open:
            detail = f"{why_beyond(beyond, policy)} They are left as they are. To update them, raise that limit."
            plan.diagnostics.append(
                warning("Members lag behind their group", detail, ("most_disruptive_allowed_action",))
            )
        # These must not hang on what else has been planned, which may differ when Terraform repeats the plan.
        is_sure = not is_triggered and is_known([self[each] for each in self.fields if each.local])
        self[Rollout.pending] = _lags(beyond) if is_sure else UNKNOWN
        is_edited = (
            any(each.differs(prior, self) for each in self.fields) or self.raw["timeouts"] != prior.raw["timeouts"]
        )
        if private.is_open or is_edited or private.awaited:
            self[Rollout.updated] = UNKNOWN

    def _place_at(self, path: str) -> None:
        self[Rollout.id] = path or UNKNOWN
        for field in (Rollout.project, Rollout.zone, Rollout.region):
            self[field] = segment(path, f"{field.name}s") if path else UNKNOWN

    async def look_before_create(self, session: Session) -> None:
        found = await self.read(session)
        RolloutPrivate.of(session.private).lagging = list(found.steps()) if found else []

    async def create(self, session: Session) -> None:
        """It has no `id` until the end, so a failure leaves no state, and nothing is tainted."""
        self.id = ""
        await self._roll(None, session)
        self._place_at(self.group_path())

    async def update(self, prior: Self, session: Session) -> None:
        await self._roll(None if RolloutPrivate.of(session.private).is_open else prior.steps(), session)

    async def _roll(self, planned: Sequence[Step] | None, session: Session) -> None:
        """`planned` are the only steps to take, unless the plan left that open."""
        private, policy = RolloutPrivate.of(session.private), self.policy()
        private.is_open, private.lagging = False, []
        self.updated, self.is_current = [], True
        self[Rollout.pending] = self[Rollout.pending] or []
        if planned is not None and all(map(policy.is_beyond, planned)) and not private.awaited:
            return
        engine = Engine(Roster(session, self.group_path()), policy)
        steps = await engine.prepare()
        engine.check(steps := steps if planned is None else policy.as_planned(steps, planned))
        _refuse_unseen_deletions(steps, engine.survey, private)
        try:
            down = await engine.run(steps, private.awaited)
        except asyncio.CancelledError:
            session.warn("The rollout was interrupted", f"{engine.progress()}\n\n{_RESUMES}")
            raise
        except (ClientError, DiagnosticError) as failure:
            raise engine.stopped(failure, _RESUMES) from None
        finally:
            private.awaited = engine.awaited
        if down and steps:
            session.warn("Members are down", f"The rollout is over, and did not touch these: {in_turn(down)}.")
        self.updated = engine.done
        self._show(
            engine.survey, [] if planned is None else [each for each in planned if policy.is_beyond(each)], private
        )

    async def read(self, session: Session) -> Self | None:
        path, private = self.group_path(), RolloutPrivate.of(session.private)
        try:
            survey = await Survey.of(Roster(session, path))
        except ApiError as failure:
            if failure.status == 404 and await session.compute.find(path) is None:
                return None
            raise
        found = self.from_api({}, self)
        found.updated = self.updated
        if session.importing:
            found.instance_group_manager = path
        found._place_at(path)
        found._show(survey, await survey.steps(session), private)
        return found

    def _show(self, survey: Survey, steps: Sequence[Step], private: RolloutPrivate) -> None:
        runs = defaultdict(list)
        for name, member in survey.members.items():
            runs[version_of(member)].append(name)
        private.has_looked, private.is_proactive = True, survey.is_proactive
        private.runs = [(*version, sorted(names)) for version, names in sorted(runs.items())]
        private.down = sorted(name for name in survey.members if not survey.is_available(name))
        creating = {
            name for name, each in survey.members.items() if each.get("currentAction", "").startswith("CREATING")
        }
        private.sick = [name for name in private.down if survey.is_down(name) and name not in creating]
        private.down = [name for name in private.down if not survey.is_in_doubt(name)]
        private.leaving_disks = {
            name: disks
            for name in survey.configs.keys() & survey.members.keys()
            if (disks := survey.leaving_disks(name))
        }
        private.awaited = [name for name in private.awaited if name in survey.members and survey.is_down(name)]
        self[Rollout.pending] = _lags(self.policy().in_order(steps, private.down))

    async def delete(self, session: Session) -> None:
        """It is only an instruction, so there is nothing to delete."""


_RESUMES = "The next apply carries on from there. To roll back, restore the old template or config and apply."


def _refuse_unseen_deletions(steps: Sequence[Step], survey: Survey, private: RolloutPrivate) -> None:
    """Even a plan that leaves the members open has not shown what a config that was deleted since takes away."""
    for name in (each.name for each in steps if not is_in_force(survey.configs.get(each.name, {}))):
        if disks := [each for each in survey.leaving_disks(name) if each not in private.leaving_disks.get(name, ())]:
            detail = f"The config of {name} has been deleted, so its update would detach {in_turn(disks)}."
            raise DiagnosticError("Changed since the plan", f"{detail} No member was touched. Plan again.")


def _lags(steps: Sequence[Step]) -> list[dict[str, object]]:
    return [
        {"name": each.name, "action": each.need, "certain": each.is_sure, "detaches": list(each.detaches)}
        for each in steps
    ]
