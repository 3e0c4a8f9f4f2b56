"""What a plan does to each resource, and which of them refer to which."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

from gcefleet.compute.links import name_of, region_of, segment
from gcefleet.compute.resource import Collected, Managed
from gcefleet.model import Json
from gcefleet.model.private import Private
from gcefleet.terraform.values import UNKNOWN, Action, Path

R = TypeVar("R", bound=Managed, covariant=True)
N = TypeVar("N", bound=Managed)


@dataclass(eq=False)
class Change(Generic[R]):
    """`after` has its defaults filled in. What a new resource leaves to Google is null there, not unknown."""

    action: Action
    before: R | None
    after: R | None
    private: Private = field(default_factory=Private)  # As our last read left it. A saved plan shows none.
    address: str = ""  # Terraform does not tell a provider.
    fleet: "Fleet | None" = None
    creates_first: bool | None = None  # create_before_destroy, of which a provider is not told either.
    now: datetime | None = None  # When it was planned. None where the API may keep another time, as an emulator does.
    is_official: bool = False  # A VM or a config that another Google provider planned, and so will apply.
    is_saved: bool = False  # From a saved plan, where having no private state does not mean that all is as usual.
    is_stale: bool = False  # Left out of the plan, as by -target, and so not refreshed.
    guessed: set[Path] = field(default_factory=set)  # Unknown links whose target rests on a computed index.
    spared: set[str] = field(default_factory=set)  # Of what Google would delete with it, the resources of their own.
    # What another provider's plan holds beyond our declaration, before and after, by attribute.
    undeclared: tuple[Json, Json] = field(default_factory=lambda: ({}, {}))

    def __post_init__(self) -> None:
        if not isinstance(self.private, self.resource.private_type):
            self.private = self.resource.private_type()

    @property
    def resource(self) -> R:
        """As it will be, or as it was if it is destroyed."""
        found = self.after or self.before
        assert found is not None
        return found

    @property
    def prior(self) -> R | None:
        """As it is, if the plan keeps that very resource."""
        return self.before if self.action in ("update", "none") else None

    @property
    def undeclared_edits(self) -> list[str]:
        old, new = self.undeclared
        return sorted(name for name in old.keys() | new.keys() if old.get(name) != new.get(name))

    def uses(self, kind: type[N]) -> "list[Change[N]]":
        """The resources of that kind that this one will refer to, as far as the plan shows."""
        return _of_kind(self.fleet.used_by(self) if self.fleet else [], kind)

    def users(self, kind: type[N]) -> "list[Change[N]]":
        """The resources of that kind that will refer to this one."""
        return _of_kind(self.fleet.users_of(self, kind) if self.fleet else [], kind)


def _of_kind(changes: "list[Change[Any]]", kind: type[N]) -> "list[Change[N]]":
    return [change for change in changes if isinstance(change.resource, kind)]


_TEMPLATES, _GROUPS, _POLICIES = "instanceTemplates", "instanceGroupManagers", "resourcePolicies"
_OF_A_VM = {
    "resource_policies.*": _POLICIES,
    "reservation_affinity.*.specific_reservation.*.values.*": "reservations",
    "source_instance_template": _TEMPLATES,
}
_OF_A_MEMBER = {"instance_group_manager": _GROUPS, "region_instance_group_manager": _GROUPS}

# By the API collection of the resource that holds the attribute. A star stands for each item of a list.
_REFERENCES = {
    "instances": _OF_A_VM,
    _TEMPLATES: _OF_A_VM,
    _GROUPS: {"version.*.instance_template": _TEMPLATES, "resource_policies.*.workload_policy": _POLICIES}
    | _OF_A_MEMBER,
    "instancePools": {"option.*.instance_template": _TEMPLATES},
    "rollouts": {"instance_group_manager": _GROUPS},
    "autoscalers": {"target": _GROUPS},
    "resizeRequests": _OF_A_MEMBER,
    "reservations": {"specific_reservation.*.source_instance_template": _TEMPLATES},
}


class Reference(NamedTuple):
    path: Path
    link: Any  # A name, a link or UNKNOWN.
    collection: str


def references(resource: Managed) -> Iterator[Reference]:
    for pattern, collection in _REFERENCES.get(resource.collection, {}).items():
        for path, link in _values(resource.raw, pattern.split("."), ()):
            yield Reference(path, link, collection)


def _values(value: Any, steps: list[str], path: Path) -> Iterator[tuple[Path, Any]]:
    if value is UNKNOWN or (value and not steps):
        yield path, value
    elif value and steps[0] == "*":
        for index, item in enumerate(value.values() if isinstance(value, dict) else value):
            yield from _values(item, steps[1:], (*path, index))
    elif value:
        yield from _values(value.get(steps[0]), steps[1:], (*path, steps[0]))


AnyChange: TypeAlias = Change[Any]
# What the configuration says that an unknown attribute will refer to. Nothing, unless that is certain.
Hints: TypeAlias = Callable[[AnyChange, Path], Iterable[AnyChange]]


class Fleet:
    """A reference that could mean several resources means none, since a wrong finding is worse than a missing one."""

    def __init__(self, changes: Iterable[AnyChange] = (), hints: Hints | None = None) -> None:
        self.changes: list[AnyChange] = []
        self._hints = hints
        self._by_collection: defaultdict[str, list[AnyChange]] = defaultdict(list)
        # Then by project, since a module that is called for each of many gives the same names in all.
        self._by_name: defaultdict[tuple[str, str], dict[str, list[AnyChange]]] = defaultdict(dict)
        self._used: dict[AnyChange, list[AnyChange]] = {}
        self._earlier: dict[AnyChange, AnyChange] = {}
        self._later: dict[AnyChange, AnyChange] = {}
        for change in changes:
            self.add(change)

    def add(self, change: AnyChange) -> None:
        self._index(change)
        if change.before:
            self._earlier[change] = replace(change, action="none", after=change.before)
            self._past._index(self._earlier[change])
            self._later[self._earlier[change]] = change

    def of_collection(self, collection: str) -> list[AnyChange]:
        return self._by_collection.get(collection, [])

    def used_by(self, change: AnyChange) -> list[AnyChange]:
        if change not in self._used:
            found = (each for one in references(change.resource) for each in self.targets(change, one))
            self._used[change] = list(dict.fromkeys(found))
        return self._used[change]

    def users_of(self, change: AnyChange, kind: type[Managed]) -> list[AnyChange]:
        by_type = self._users.get(change, {})
        return [each for declared, users in by_type.items() if issubclass(declared, kind) for each in users]

    def targets(self, change: AnyChange, reference: Reference) -> list[AnyChange]:
        if reference.link is UNKNOWN:
            hinted = self._hints(change, reference.path) if self._hints else ()
            return [each for each in hinted if isinstance(each.after, Collected) and _is_in(each, reference)]
        link = str(reference.link).partition("?")[0]
        by_project = self._by_name.get((reference.collection, name_of(link)), {})
        project = segment(link, "projects") or _place(change.resource)[0]
        named = [each for key in ((project, "") if project else by_project) for each in by_project.get(key, ())]
        found = [each for each in named if _may_mean(link, change.resource, each.resource)]
        return found if len(found) == 1 else []

    def as_it_was(self, change: AnyChange) -> AnyChange | None:
        """The resource, unchanged, in the fleet as it is before the apply."""
        return self._earlier.get(change)

    def once_users_of(self, change: AnyChange, kind: type[Managed]) -> list[AnyChange]:
        """What the plan does to the resources that referred to this one before the apply."""
        earlier = self._earlier.get(change)
        return [self._later[each] for each in self._past.users_of(earlier, kind)] if earlier else []

    def once_at(self, change: AnyChange, reference: Reference) -> AnyChange | None:
        """What the plan does to the resource that the reference meant before the apply."""
        return next((self._later[each] for each in self._past.targets(change, reference)), None)

    @cached_property
    def _users(self) -> dict[AnyChange, dict[type[Managed], list[AnyChange]]]:
        users: defaultdict[AnyChange, dict[type[Managed], list[AnyChange]]] = defaultdict(dict)
        for change in self.changes:
            for used in self.used_by(change) if change.after else ():
                users[used].setdefault(type(change.resource), []).append(change)
        return users

    @cached_property
    def _past(self) -> "Fleet":
        return type(self)()

    def _index(self, change: AnyChange) -> None:
        change.fleet = self
        self.changes.append(change)
        self._by_collection[change.resource.collection].append(change)
        if isinstance(change.after, Collected) and isinstance(name := change.after[Collected.name], str):
            self._by_name[change.after.collection, name].setdefault(_place(change.after)[0], []).append(change)


class FleetSoFar(Fleet):
    """What a provider has planned up to now. Terraform plans a resource after those that it refers to."""

    def users_of(self, change: AnyChange, kind: type[Managed]) -> list[AnyChange]:
        return []

    def _index(self, change: AnyChange) -> None:
        if isinstance(after := change.after, Collected) and isinstance(name := after[Collected.name], str):
            # A replacement is planned twice.
            twins = self._by_name[after.collection, name].get(_place(after)[0], [])
            twins[:] = [each for each in twins if _identity(each.resource) != _identity(after)]
        super()._index(change)


def _identity(resource: Managed) -> tuple[str, ...]:
    return resource.terraform, *_place(resource)


def _is_in(change: AnyChange, reference: Reference) -> bool:
    return bool(change.resource.collection == reference.collection)


def _may_mean(link: str, holder: Managed, target: Managed) -> bool:
    """A bare name is in the holder's own project and place."""
    project, zone, region = _place(target)
    if "/" in link:
        is_global = "/global/" in f"/{link}"
        if target.collection == "instanceTemplates" and is_global == target.terraform.startswith(
            "google_compute_region"
        ):
            return False
        wanted = segment(link, "projects") or _place(holder)[0], segment(link, "zones"), segment(link, "regions")
        if target.collection == "instanceGroupManagers" and bool(wanted[1]) != ("zone" in target.raw):
            return False
    else:
        wanted = _place(holder)
        if target.collection == "instanceGroupManagers" and ("zone" in holder.raw) != ("zone" in target.raw):
            return False
    return all(not one or not other or one == other for one, other in zip(wanted, (project, zone, region), strict=True))


def _place(resource: Managed) -> tuple[str, str, str]:
    """Project, zone and region, each empty if it is not known."""
    values = (resource.raw.get(name) for name in ("project", "zone", "region"))
    project, zone, region = (name_of(value) if isinstance(value, str) else "" for value in values)
    return project, zone, region or region_of(zone)
