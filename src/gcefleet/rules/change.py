"""What a plan does to one resource."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeAlias, TypeVar

from gcefleet.declare import Json
from gcefleet.resources.base import Managed
from gcefleet.values.path import Path

if TYPE_CHECKING:
    from gcefleet.rules.fleet import Fleet

R = TypeVar("R", bound=Managed, covariant=True)
N = TypeVar("N", bound=Managed)

Action: TypeAlias = Literal["create", "update", "replace", "delete", "none"]


@dataclass(eq=False)
class Change(Generic[R]):
    """`after` has its defaults filled in. What a new resource leaves to Google is null there, not unknown."""

    action: Action
    before: R | None
    after: R | None
    notes: Json = field(default_factory=dict)  # What our last read left in private state. A saved plan shows none.
    address: str = ""  # Terraform does not tell a provider.
    fleet: "Fleet | None" = None
    creates_first: bool | None = None  # create_before_destroy, of which a provider is not told either.
    now: datetime | None = None  # When it was planned. None where the API may keep another time, as an emulator does.
    is_official: bool = False  # A VM or a config that another Google provider planned, and so will apply.
    is_saved: bool = False  # From a saved plan, where having no notes does not mean that all is as usual.
    is_stale: bool = False  # Left out of the plan, as by -target, and so not refreshed.
    guessed: set[Path] = field(default_factory=set)  # Unknown links whose target rests on a computed index.
    # What another provider's plan holds beyond our declaration, before and after, by attribute.
    undeclared: tuple[Json, Json] = field(default_factory=lambda: ({}, {}))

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
