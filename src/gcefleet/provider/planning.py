"""The plans of one Terraform command, each of which may depend on those before it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from gcefleet.declare import Defaults, Json, NotYetKnownError, SoFar
from gcefleet.engine.plan import Planned, plan_resource
from gcefleet.provider.in_use import InUse
from gcefleet.provider.review import Review, change_of
from gcefleet.provider.untold import Untold
from gcefleet.resources.base import Collected, Guarded, Managed
from gcefleet.resources.links import name_of
from gcefleet.rules.change import Change
from gcefleet.values.diagnostics import Diagnostic, DiagnosticError, error, warning
from gcefleet.values.path import show
from gcefleet.values.value import UNKNOWN, is_known

if TYPE_CHECKING:
    from gcefleet.resources.groups.claims import Claims

_WHERE = ("project", "region", "zone", "name")


class Existing(NamedTuple):
    resource: Managed
    notes: Json


class Planner:
    def __init__(self, defaults: Defaults, review: Review, untold: Untold | None = None) -> None:
        self._defaults, self._review, self._untold = defaults, review, untold or Untold()
        self.forget()

    def forget(self) -> None:
        """Starts another command."""
        self._so_far, self._in_use = SoFar(), InUse()
        self._claims: Claims | None = None
        self._refreshed_types: set[str] = set()
        self._cautioned: set[str] = set()
        self._destroyed: set[tuple[str, str]] = set()
        self._coming_or_going: defaultdict[str, set[str]] = defaultdict(set)
        # By type and id, then by first key. Terraform plans what is tainted, or named by -replace, as if it were new.
        self._kept: defaultdict[tuple[str, str], dict[str, Existing]] = defaultdict(dict)

    def refreshed(self, resource: Managed, notes: Json) -> None:
        """Terraform refreshes a resource just before it plans it, even one that it then plans as new."""
        self._refreshed_types.add(resource.terraform)
        self._keep(resource, notes)

    def plan(self, before: Managed | None, config: Managed, notes: Json) -> Planned:
        planned = plan_resource(before, config, self._defaults, notes, self._so_far)
        if before is None:
            said = self._plan_new(config, planned, notes)
        elif planned.replacing and not self._refreshed_types and self._untold.is_apply():
            said = [_changed_since_the_plan(before, planned)]
        elif planned.replacing or self._untold.replaces(before):
            # Terraform drops the warnings of the second plan of a replacement, so this one has to speak.
            self._kept[before.terraform, before.id].pop(_first_key(before), None)
            forced = planned if planned.replacing else planned._replace(replacing=[("id",)], diagnostics=[])
            said = [*forced.diagnostics, *(() if self._untold.replaces(before) else planned.unless_named)]
            said = self._reviewed(change_of(before, config, forced, notes), said)
        else:
            self._keep(before, notes)
            said = [*planned.diagnostics, *self._obstacles(before, planned), *self._caution(before, notes)]
            said = self._reviewed(change_of(before, config, planned, notes), said)
        return planned._replace(diagnostics=said)

    def destroys(self, resource: Managed) -> bool:
        return (resource.id, _first_key(resource)) in self._destroyed

    def has_refreshed(self, resource: Managed) -> bool:
        return _first_key(resource) in self._kept[resource.terraform, resource.id]

    def plan_destroy(self, before: Managed, notes: Json) -> list[Diagnostic]:
        self._kept[before.terraform, before.id].pop(_first_key(before), None)
        self._destroyed.add((before.id, _first_key(before)))
        return self._reviewed(Change("delete", before, None, notes), [])

    def _plan_new(self, config: Managed, planned: Planned, notes: Json) -> list[Diagnostic]:
        change, new = change_of(None, config, planned, notes), type(config)(planned.state)
        if isinstance(new, Collected):
            if not self._untold.looks_up(new.terraform):  # Or an unknown link may well come from that, unchanged.
                self._so_far.collections.add(new.collection)
            with suppress(NotYetKnownError):
                self._so_far.created.add(new.path())
        if old := self._take_predecessor(new):
            change = replace(change, action="replace", before=old.resource, notes=old.notes)
        return self._reviewed(change, planned.diagnostics)

    def _keep(self, resource: Managed, notes: Json) -> None:
        self._kept[resource.terraform, resource.id][_first_key(resource)] = Existing(resource, dict(notes))

    def _take_predecessor(self, new: Managed) -> Existing | None:
        namesakes = self._kept[new.terraform, _future_id(new) or self._id_of_tainted(new)]
        found = list(namesakes)
        if new.shares_id and found:
            keys = _keys_if_known(new)
            sharing = [key for key in found if not keys.isdisjoint(namesakes[key].resource.journal_keys())]
            tainted = [key for key in map(_first_key, self._untold.tainted) if key in namesakes]
            found = [key for key in sharing if key in tainted] or (sharing if keys else []) or tainted
        return namesakes.pop(found[0]) if found else None

    def _id_of_tainted(self, new: Managed) -> str:
        """For one whose place is not known yet."""
        if new.disposable or new.terraform not in self._refreshed_types:
            return ""
        alike = (each for each in self._untold.tainted if new.raw.get("name") in (each.raw.get("name"), UNKNOWN))
        return next((each.id for each in alike if _first_key(each) in self._kept[new.terraform, each.id]), "")

    def _obstacles(self, before: Managed, planned: Planned) -> Iterator[Diagnostic]:
        """What stands in the way of keeping it. Refusing would also block the replacement that mends that."""
        found = list(planned.unless_replaced)
        if planned.state is not before.raw:
            self._in_use.updated(before, type(before)(planned.state))
        if self._in_use:
            found += self._in_use.review(before, type(before)(planned.state), self._untold)
        for each in dict.fromkeys(found):
            if self._untold.may_replace(before):
                yield warning(each.summary, f"All is well if this plan replaces it. If not: {each.detail}", each.path)
            else:
                yield each

    def _caution(self, before: Managed, notes: Json) -> Iterator[Diagnostic]:
        """Once for each type that -replace names, where we cannot tell which resource that is."""
        if before.terraform not in self._cautioned and (addresses := self._untold.unresolved(before)):
            from gcefleet.rules.preview import preview

            if preview(Change("replace", before, before, notes)):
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
            policy = old.deletion_policy if isinstance(old, Guarded) else ""
            if policy == "PREVENT":
                so_far = [*so_far, _prevented(old, change.action)]
            elif policy == "ABANDON":
                so_far = [*so_far, *_left_in_the_way(old, change.after), *self._in_use.abandoned(old)]
            else:
                so_far = [*so_far, *old.review_destroy(change.notes, change.after), *self._remove(old, change.after)]
        return self._review.of(change, [*so_far, *self._clashes(change), *self._name_clashes(change)])

    def _name_clashes(self, change: Change[Managed]) -> Iterator[Diagnostic]:
        """Google refuses a name while the old resource has it."""
        old, new = change.before, change.after
        if not isinstance(change.resource, Collected) or change.action in ("update", "none"):
            return
        if old and new:
            may_create_first = _may_take_its_place(old, new) and not self._untold.never_creates_first()
            if may_create_first and self._untold.creates_first(old):
                detail = (
                    f"The apply fails unless the replacement of {old.id} gets another name, since it has "
                    "create_before_destroy, of its own or from a resource that refers to it."
                )
                yield warning("The name is still taken", detail)
        elif not change.resource.disposable and (path := old.id if old else _future_id(change.resource)):
            self._coming_or_going[path].add(change.action)
            if len(self._coming_or_going[path]) > 1:
                detail = (
                    f"One resource destroys {path} and another creates it, in no fixed order. If it only has a new "
                    "address, add a `moved` block. For a new one, destroy the old one first."
                )
                yield error("A resource moves to another address", detail)

    def _clashes(self, change: Change[Managed]) -> list[Diagnostic]:
        if change.resource.collection not in ("instanceGroupManagers", "resizeRequests"):
            return []
        from gcefleet.resources.groups.claims import Claims

        self._claims = self._claims or Claims(self._defaults)
        return self._claims.enter(change.before, change.after, change.notes, kept=change.prior is not None)

    def _remove(self, old: Managed, new: Managed | None) -> list[Diagnostic]:
        if not isinstance(old, Collected):
            return []
        self._so_far.removed.add(old.path())
        if new is None:
            return self._in_use.destroyed(old, self._untold)
        keeps_name = _may_take_its_place(old, new)
        self._in_use.replaced(old, keeps_name=keeps_name)
        if keeps_name:
            self._so_far.created.add(old.path())  # Its own plan cannot say so while its zone is unknown.
        return []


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
        yield error("The replacement would be refused", detail, (Guarded.deletion_policy.name,))


def _prevented(old: Managed, action: str) -> Diagnostic:
    what = f"its members of {old.id}" if old.shares_id else old.id
    detail = (
        f'This plan would {action} {what}, and this resource has deletion_policy = "PREVENT". '
        'To allow that, first apply "DELETE" by itself. If the resource is tainted, untaint it for that apply.'
    )
    return error("Destroy is not allowed", detail, (Guarded.deletion_policy.name,))


def _changed_since_the_plan(before: Managed, planned: Planned) -> Diagnostic:
    detail = (
        f"{', '.join(map(show, planned.replacing))} was unknown when the plan was made, and has turned out to need a "
        f"replacement, which that plan did not show. {before.id} was not touched. Plan again to see the replacement, "
        "or use -replace if the value is unknown in every plan."
    )
    return error("A value changed during the apply", detail, planned.replacing[0])
