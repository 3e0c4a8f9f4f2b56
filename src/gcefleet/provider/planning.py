"""The plans of one Terraform command, each of which may depend on those before it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from gcefleet.compute.change import Change
from gcefleet.compute.links import name_of
from gcefleet.compute.resource import Collected, Managed
from gcefleet.compute.session import Session
from gcefleet.model import Defaults, Json, NotYetKnownError, Plan, SoFar
from gcefleet.model.diff import differences
from gcefleet.model.plan import Planned, plan_resource
from gcefleet.model.private import FirstPlan, Private
from gcefleet.provider.clashes import WOULD_FAIL, Fates
from gcefleet.provider.context import PlanContext
from gcefleet.provider.in_use import InUse
from gcefleet.provider.review import Review, change_of
from gcefleet.provider.state import Holder
from gcefleet.terraform.values import (
    UNKNOWN,
    Diagnostic,
    DiagnosticError,
    Object,
    Path,
    error,
    is_known,
    sharing,
    show,
    warning,
)

if TYPE_CHECKING:
    from gcefleet.compute.groups.conflicts import Conflicts
    from gcefleet.provider.prerequisites import Prerequisites

_WHERE = ("project", "region", "zone", "name")
_SNAPSHOT = "create_snapshot_before_destroy"
_GUARDS = (
    ("deletion_policy", "PREVENT", '"PREVENT"'),
    ("deletion_policy", "ABANDON", '"ABANDON"'),
    ("deletion_protection", True, "true"),
)
_SOURCES_OF_VMS = ("instanceTemplates", "disks")


class Existing(NamedTuple):
    resource: Managed
    private: Private
    is_planned: bool  # As kept. One that is tainted has only been refreshed.


class Foreign(NamedTuple):
    """What the official provider has planned for a resource, in our shape."""

    state: Object | None
    replacing: list[Path]
    undeclared: tuple[Json, Json]  # See Change.
    is_informed: bool  # Whether our own read has filled the private state.


class Planner:
    def __init__(self, defaults: Defaults, review: Review, context: PlanContext | None = None) -> None:
        self._defaults, self._review, self._context = defaults, review, context or PlanContext()
        self.forget()

    def forget(self) -> None:
        """Starts another command."""
        self._so_far, self._in_use = SoFar(hands_over=self._context.hands_over), InUse()
        self._conflicts: Conflicts | None = None
        self._refreshed_types: set[str] = set()
        self._last_unchanged: dict[str, Object] = {}  # By type.
        self._cautioned: set[str] = set()
        self._announced: set[str] = set()  # Addresses of tainted resources.
        self._destroyed: set[tuple[str, str]] = set()
        self._fates = Fates()
        # By type and id, then by first key. Terraform plans what is tainted, or named by -replace, as if it were new.
        self._kept: defaultdict[tuple[str, str], dict[str, Existing]] = defaultdict(dict)

    def applied(self) -> None:
        """What a later plan does to the same name is no clash."""
        self._fates.clear()

    def refreshed(self, resource: Managed, private: Private) -> None:
        """Terraform refreshes a resource just before it plans it, even one that it then plans as new."""
        self._refreshed_types.add(resource.terraform)
        self._keep(resource, private, is_planned=False)

    def plan(
        self, before: Managed | None, config: Managed, private: Private, foreign: Foreign | None = None
    ) -> Planned:
        first, private.first_plan = private.first_plan, None
        if before and not self._is_repeating():
            replaced = self._context.replaced_by_other_blocks()
            self._so_far.removed.update(replaced)
            self._so_far.replaced.update(replaced)
            self._so_far.created.update(replaced)
        if foreign:
            planned = self._as_planned(before, config, private, foreign)
        else:
            planned = plan_resource(before, config, self._defaults, private, self._so_far)
        if before is None:
            return self._plan_new(_of(foreign, change_of(None, config, planned, private)), config, planned, first)
        if planned.replacing and self._is_repeating():
            said = [_changed_since_the_plan(before, planned)]
        elif planned.replacing or self._context.replaces(before):
            # Terraform drops the warnings of the second plan of a replacement, so this one has to speak.
            self._kept[before.terraform, before.id].pop(_first_key(before), None)
            forced = planned if planned.replacing else planned._replace(replacing=[("id",)], diagnostics=[])
            said = [*forced.diagnostics, *self._without_consent(before, planned.unless_named)]
            said = self._reviewed(_of(foreign, change_of(before, config, forced, private)), said)
            planned, private.first_plan = planned._replace(predecessor=before.id), FirstPlan(before.id)
        else:
            self._keep(before, private, is_planned=True)
            said = [*planned.diagnostics, *self._obstacles(before, planned, private), *self._caution(before, private)]
            said = self._reviewed(_of(foreign, change_of(before, config, planned, private)), said)
            if planned.state is before.raw:  # All are held until the command ends, and a fleet's are nearly alike.
                before.raw |= sharing(before.raw, self._last_unchanged.get(before.terraform))
                self._last_unchanged[before.terraform] = before.raw
        return planned._replace(diagnostics=said)

    def _is_repeating(self) -> bool:
        """Whether the plan of what exists is the one that Terraform repeats during an apply."""
        return not self._refreshed_types and self._context.is_apply()

    def _as_planned(self, before: Managed | None, config: Managed, private: Private, foreign: Foreign) -> Planned:
        assert foreign.state is not None
        after = type(config)(foreign.state)
        if before is None or foreign.replacing:
            with suppress(DiagnosticError, NotYetKnownError):  # Our own plan tells a delete what to spare or to save.
                plan_resource(before, config, self._defaults, private, self._so_far)
        if before is None:
            with suppress(DiagnosticError):
                after.locate(config, self._defaults)  # That provider leaves the place unknown.
            return Planned(after.raw, [], [])
        if not foreign.replacing:
            is_same = not any(differences(before, after)) and foreign.undeclared[0] == foreign.undeclared[1]
            return Planned(before.raw if is_same else after.raw, [], [])
        plan = Plan(before, config, self._defaults, private, self._so_far)
        said = list(after.review_replacement(plan, foreign.replacing))
        return Planned(after.raw, foreign.replacing, said, unless_named=plan.unless_named)

    def prerequisites(self, old: str, session: Session) -> "Prerequisites":
        from gcefleet.provider.prerequisites import Prerequisites

        return Prerequisites(old, session, self._context, self._so_far, self._fates)

    def destroys(self, resource: Managed) -> bool:
        return (resource.id, _first_key(resource)) in self._destroyed

    def has_refreshed(self, resource: Managed) -> bool:
        return _first_key(resource) in self._kept[resource.terraform, resource.id]

    def plan_destroy(self, before: Managed, private: Private, foreign: Foreign | None = None) -> list[Diagnostic]:
        self._kept[before.terraform, before.id].pop(_first_key(before), None)
        self._destroyed.add((before.id, _first_key(before)))
        return self._reviewed(_of(foreign, Change("delete", before, None, private)), [])

    def _plan_new(self, change: Change[Managed], config: Managed, planned: Planned, first: FirstPlan | None) -> Planned:
        new = type(config)(planned.state)
        if isinstance(new, Collected):
            if not self._context.looks_up(new.terraform):  # Or an unknown link may well come from that, unchanged.
                self._so_far.collections.add(new.collection)
            with suppress(NotYetKnownError):
                self._so_far.created.add(new.path())
        said = planned.diagnostics
        if old := self._take_predecessor(new):
            change = replace(change, action="replace", before=old.resource, private=old.private)
            if old.is_planned and self._context.is_triggered(old.resource):  # It is a side effect of another edit.
                plan = Plan(old.resource, config, self._defaults, old.private.copy())
                found = [*new.review_replacement(plan, [("replace_triggered_by",)]), *plan.unless_named]
                said = [*said, *(each._replace(path=()) for each in found)]
        said = self._reviewed(change, said)
        predecessor = first.old if first else old.resource.id if old else ""
        if not predecessor and (twin := self._tainted_twin(new)):
            predecessor = twin.resource.id
            said += self._announce(twin, change, is_sure=predecessor == _future_id(new))
        if predecessor and isinstance(new, Collected):
            said += self._name_of_successor(predecessor, new)
        if config.collection in _SOURCES_OF_VMS and (config.disposable or not predecessor):
            self._so_far.unchecked.setdefault(_future_id(new), []).append(config)
        return planned._replace(diagnostics=said, predecessor=predecessor)

    def _name_of_successor(self, old: str, new: Collected) -> Iterator[Diagnostic]:
        if (path := _future_id(new)) != old:
            yield from self._fates.add(path, "taken") if path else ()
        elif self._context.creates_first(new):  # What is replaced along with it would be deleted meanwhile.
            detail = (
                f"{old} has create_before_destroy, of its own or from a resource that refers to it, so its replacement "
                "needs another name."
            )
            yield error(WOULD_FAIL, detail, (Collected.name.name,))

    def _tainted_twin(self, new: Managed) -> Holder | None:
        """For one that is renamed, or was not refreshed. A wrong guess only checks a create as a replacement."""
        skips_refresh = self._context.skips_refresh()
        if not (new.terraform in self._refreshed_types or skips_refresh) or self._is_repeating():
            return None
        alike = {
            each.resource.id: each
            for each in self._context.tainted
            if type(each.resource) is type(new) and each.resource.raw.get("project") == new.raw.get("project")
            if skips_refresh or self.has_refreshed(each.resource)
        }
        return alike.get(_future_id(new)) or min(alike.values(), key=self._is_announced, default=None)

    def _is_announced(self, tainted: Holder) -> bool:
        return tainted.address in self._announced

    def _announce(self, tainted: Holder, created: Change[Managed], *, is_sure: bool) -> list[Diagnostic]:
        """Unless -target leaves it out, it is lost even if this is not its successor."""
        is_planned = is_sure or self.has_refreshed(tainted.resource) or not self._context.is_partial()
        if self._is_announced(tainted) or tainted.private.resumable or not is_planned:
            return []
        self._announced.add(tainted.address)
        change = replace(created, action="replace", before=tainted.resource, private=tainted.private)
        change = change if is_sure else replace(change, action="delete", after=None)
        change.spared = self._spared(change)
        return self._review.disruptions(change)

    def _without_consent(self, old: Managed, refusals: Sequence[Diagnostic]) -> Iterator[Diagnostic]:
        """-replace is consent, where we can tell that it names this resource."""
        doubt = "\n\n-replace counts only for an address that the state shows. Apply any `moved` block first."
        for each in () if refusals and self._context.replaces(old) else refusals:
            yield each._replace(detail=each.detail + doubt * bool(self._context.unresolved(old)))

    def _keep(self, resource: Managed, private: Private, *, is_planned: bool) -> None:
        self._kept[resource.terraform, resource.id][_first_key(resource)] = Existing(
            resource, private.copy(), is_planned
        )

    def _take_predecessor(self, new: Managed) -> Existing | None:
        namesakes = self._kept[new.terraform, _future_id(new) or self._id_of_tainted(new)]
        found = list(namesakes)
        if new.shares_id and found:
            keys = _keys_if_known(new)
            overlapping = [key for key in found if not keys.isdisjoint(namesakes[key].resource.journal_keys())]
            tainted = [key for each in self._context.tainted if (key := _first_key(each.resource)) in namesakes]
            found = [key for key in overlapping if key in tainted] or (overlapping if keys else []) or tainted
        return namesakes.pop(found[0]) if found else None

    def _id_of_tainted(self, new: Managed) -> str:
        """For one whose place is not known yet."""
        if new.disposable or new.terraform not in self._refreshed_types:
            return ""
        tainted = (each.resource for each in self._context.tainted)
        alike = (each for each in tainted if new.raw.get("name") in (each.raw.get("name"), UNKNOWN))
        return next((each.id for each in alike if _first_key(each) in self._kept[new.terraform, each.id]), "")

    def _obstacles(self, before: Managed, planned: Planned, private: Private) -> Iterator[Diagnostic]:
        """What stands in the way of keeping it. Refusing would also block the replacement that mends that."""
        found = list(planned.unless_replaced)
        if planned.state is not before.raw:
            self._in_use.updated(before.holding(private), type(before)(planned.state))
        if self._in_use:
            found += self._in_use.review(before.holding(private), type(before)(planned.state), self._context)
        for each in dict.fromkeys(found):
            if self._context.may_replace(before):
                yield warning(each.summary, f"All is well if this plan replaces it. If not: {each.detail}", each.path)
            else:
                yield each

    def _caution(self, before: Managed, private: Private) -> Iterator[Diagnostic]:
        """Once for each type that -replace names, where we cannot tell which resource that is."""
        if before.terraform not in self._cautioned and (addresses := self._context.unresolved(before)):
            from gcefleet.compute.rules.preview import preview

            if preview(Change("replace", before, before, private)):
                self._cautioned.add(before.terraform)
                detail = (
                    f"Replacing {', '.join(map(ascii, addresses))} deletes whatever VMs, data or capacity it holds. "
                    "Terraform does not tell a provider which resource an address means: for the count, save the "
                    "plan and run gcefleet check on it."
                )
                yield warning("-replace may disrupt running VMs", detail)

    def _reviewed(self, change: Change[Managed], so_far: list[Diagnostic]) -> list[Diagnostic]:
        if change.before:
            self._in_use.planned_template(change.before)
        if (old := change.before) and change.action in ("replace", "delete"):
            policy = old.on_destroy
            if policy == "PREVENT":
                so_far = [*so_far, _prevented(old, change.action)]
            elif policy != "ABANDON" and change.after and (guard := _new_guard(old, change.after, self._context)):
                so_far = [*so_far, guard]
            elif policy == "ABANDON":
                so_far = [
                    *so_far,
                    *_left_in_the_way(old, change.after),
                    *self._in_use.abandoned(old.holding(change.private)),
                ]
            else:
                change.spared = self._spared(change)
                so_far = [*so_far, *old.review_destroy(change.private, change.after), *self._remove(old, change.after)]
                so_far += self._unguarded(old, change) if change.is_saved else ()
        # The repeated plan no longer sees the old template, so it would only blur what the first one said.
        is_announced = change.resource.rolls_out and change.before is not None and self._is_repeating()
        found = [*so_far, *self._clashes(change), *self._name_clashes(change)]
        return self._review.of(change, found, is_announced=is_announced)

    def _spared(self, change: Change[Managed]) -> set[str]:
        assert change.before
        return set(filter(self._context.resource_at, change.before.takes_along(change.private)))

    def _unguarded(self, old: Managed, change: Change[Managed]) -> Iterator[Diagnostic]:
        """Under a provider block with which we make no calls, the guards of a delete cannot act, so they refuse."""
        why = "Under this provider block the official provider deletes it, and gcefleet cannot step in."
        for path in dict.fromkeys(old.may_take_along(change.private, self._context.resources())):
            other = self._context.resource_at(path)
            if not self._context.knows_state() or (other and not (self._context.destroys_all() and _is_plain(other))):
                detail = (
                    f"{path} {'is' if other else 'may be'} a resource of its own, and may be set to be deleted with "
                    f"{old.id}. {why} First detach it, or apply a setting that keeps it, such as auto_delete = false."
                )
                yield error("Another resource would be deleted with this one", detail)
        if change.after and change.after.raw.get(_SNAPSHOT) is True and not old.raw.get(_SNAPSHOT):
            detail = f"{old.id} has no {_SNAPSHOT} yet. {why} Apply that setting by itself first."
            yield error("The snapshot would not be taken", detail, (_SNAPSHOT,))

    def _name_clashes(self, change: Change[Managed]) -> Iterator[Diagnostic]:
        """Google refuses a name while the old resource has it, and a delete does not ask who else has taken it up."""
        old, new = change.before, change.after
        if isinstance(old, Collected) and new and change.action == "replace" and _may_take_its_place(old, new):
            is_refused = _future_id(new) == old.id and self._context.creates_first(old)
            if self._context.may_create_first(old) and not is_refused:
                detail = (
                    f"The state shows that {old.id} has create_before_destroy. If a resource that refers to it still "
                    "has that setting, the apply fails unless the replacement gets another name."
                )
                yield warning("The name may still be taken", detail)
        for path, fate in self._fates_of(change):
            yield from self._fates.add(path, fate)

    def _fates_of(self, change: Change[Managed]) -> Iterator[tuple[str, str]]:
        old, new = change.before, change.after
        if old and change.action != "none":
            yield from ((path, "destroyed") for path in old.gives_up(new if change.prior else None))
        if not isinstance(change.resource, Collected):
            members = old.takes_along(change.private) if old and not change.prior else ()
            yield from ((path, "goes along") for path in members)
        elif old is None:
            yield from [(path, "created")] if new and not new.disposable and (path := _future_id(new)) else ()
        elif change.prior:
            yield old.id, "kept"
            yield from [(old.id, "imported")] if self._is_imported(old, change) else ()
        elif old.on_destroy == "ABANDON":
            yield from () if new else [(old.id, "abandoned")]
        else:
            yield from ((path, "goes along") for path in old.takes_along(change.private))
            if new is None or _future_id(new) not in ("", old.id):
                yield old.id, "destroyed"

    def _is_imported(self, old: Managed, change: Change[Managed]) -> bool:
        """The official provider's import leaves no sign, but that the state lacks it. A test's state shows nothing."""
        if not (change.private.imported or change.is_official) or self._context.holds(old):
            return False
        return change.private.imported or self._context.holds_any()

    def _clashes(self, change: Change[Managed]) -> list[Diagnostic]:
        if change.resource.collection not in ("instanceGroupManagers", "resizeRequests"):
            return []
        from gcefleet.compute.groups.conflicts import Conflicts

        self._conflicts = self._conflicts or Conflicts(self._defaults)
        return self._conflicts.enter(change.before, change.after, change.private, kept=change.prior is not None)

    def _remove(self, old: Managed, new: Managed | None) -> list[Diagnostic]:
        if not isinstance(old, Collected):
            return []
        self._so_far.removed.add(old.path())
        if new is None:
            return self._in_use.destroyed(old, self._context)
        self._so_far.replaced.add(old.path())
        keeps_name = _may_take_its_place(old, new)
        self._in_use.replaced(old, keeps_name=keeps_name)
        if keeps_name:
            self._context.tell_other_blocks(old.path())
            self._so_far.created.add(old.path())  # Its own plan cannot say so while its zone is unknown.
        return []


def _is_plain(resource: Managed) -> bool:
    return resource.on_destroy in ("DELETE", None, "") and not resource.raw.get(_SNAPSHOT)


def _of(foreign: Foreign | None, change: Change[Managed]) -> Change[Managed]:
    if foreign:
        change.is_official, change.is_saved, change.undeclared = True, not foreign.is_informed, foreign.undeclared
    return change


def _may_take_its_place(old: Managed, new: Managed) -> bool:
    place = [(old.raw[part], new.raw[part]) for part in _WHERE[:-1] if part in old.raw]
    stays = all(not now or now is UNKNOWN or name_of(now) == name_of(was or "") for was, now in place)
    return stays and new[Collected.name] == old[Collected.name]


def _future_id(new: Managed) -> str:
    """Empty while a part of it is unknown, or yet to be made up."""
    with suppress(NotYetKnownError, KeyError):
        if is_known([new.raw.get(part) for part in _WHERE if part in new.raw and f"{{{part}}}" in new.id_forms[0]]):
            return new.own_id()
    return ""


def _first_key(resource: Managed) -> str:
    return next(iter(resource.journal_keys()), "") if resource.shares_id else ""


def _keys_if_known(resource: Managed) -> set[str]:
    with suppress(NotYetKnownError, DiagnosticError):
        return set(resource.journal_keys())
    return set()


def _left_in_the_way(old: Managed, new: Managed | None) -> Iterator[Diagnostic]:
    if new and not _keys_if_known(new).isdisjoint(old.journal_keys()):
        detail = (
            f'{old.id} has deletion_policy = "ABANDON", so it would stay, and Google would refuse a replacement of the '
            'same name. Give that another name, or first apply "DELETE" by itself.'
        )
        yield error("The replacement would be refused", detail, (Managed.deletion_policy.name,))


def _prevented(old: Managed, action: str) -> Diagnostic:
    what = f"its members of {old.id}" if old.shares_id else old.id
    detail = (
        f'This plan would {action} {what}, and this resource has deletion_policy = "PREVENT". '
        'To allow that, first apply "DELETE" by itself. If the resource is tainted, untaint it for that apply.'
    )
    return error("Destroy is not allowed", detail, (Managed.deletion_policy.name,))


def _new_guard(old: Managed, new: Managed, context: PlanContext) -> Diagnostic | None:
    """A delete is given the old state, so it would not see a setting that is written to stop this very plan."""
    for name, value, written in _GUARDS:
        is_added = new.raw.get(name) == value != old.raw.get(name)
        # One that the state had before the refresh was lifted by hand, and is no edit.
        if is_added and (context.resource_at(old.id) or old).raw.get(name) != value:
            detail = (
                f"This plan would delete {old.id} to replace it, and the same edit gives it {name} = {written}. "
                "To keep it, apply that setting by itself. To replace it, add the setting afterwards."
            )
            return error("Destroy is not allowed", detail, (name,))
    return None


def _changed_since_the_plan(before: Managed, planned: Planned) -> Diagnostic:
    detail = (
        f"{', '.join(map(show, planned.replacing))} was unknown when the plan was made, and has turned out to need a "
        f"replacement, which that plan did not show. {before.id} was not touched. Plan again to see the replacement, "
        "or use -replace if the value is unknown in every plan."
    )
    return error("A value changed during the apply", detail, planned.replacing[0])
