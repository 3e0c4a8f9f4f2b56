"""The top level of a resource or data source: what planning one involves, its ids and its timeouts."""

import json
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from gcefleet.model.blocks import Block
from gcefleet.model.codec import Place
from gcefleet.model.diff import Difference
from gcefleet.model.fields import Effect, Field, Str
from gcefleet.model.private import Private
from gcefleet.terraform.values import UNKNOWN, Diagnostic, DiagnosticError, Object, Path, Unknown, error

R = TypeVar("R", bound="Resource", covariant=True)


class Defaults(NamedTuple):
    """What the provider block lends to its resources."""

    project: str | Unknown = ""
    region: str | Unknown = ""
    zone: str | Unknown = ""
    labels: Mapping[str, str] | Unknown = MappingProxyType({})
    attribution: str = "CREATION_ONLY"  # Or PROACTIVE, or "" for never.
    deletion_policy: str | Unknown = "DELETE"
    is_beta: bool = False  # We stand in for google-beta.


class Step:
    """One way in which some fields change in place."""

    effect: ClassVar[Effect] = Effect.IN_PLACE

    def __init__(self, *fields: Field[Any]) -> None:
        self.fields = frozenset(field.origin for field in fields)


@dataclass
class SoFar:
    """What one command has planned up to now. Terraform plans a resource before those that refer to it."""

    created: set[str] = field(default_factory=set)  # Paths of what it makes, anew or in place of another.
    removed: set[str] = field(default_factory=set)  # Paths of what it destroys or replaces.
    replaced: set[str] = field(default_factory=set)  # Of those, the ones with a successor, under any name.
    edited_groups: set[str] = field(default_factory=set)  # Paths of groups whose members it leaves to be updated.
    collections: set[str] = field(default_factory=set)  # Those in which it makes something, named yet or not.
    # Configurations of new templates and disks that no replacement has looked at yet, by path where that is known.
    unchecked: dict[str, list[Any]] = field(default_factory=dict)
    # Whether a resource's successor is sure to come first, and its users, by their paths, are there to be moved to it.
    hands_over: Callable[[Any, Iterable[str]], bool] = lambda _old, _users: False


@dataclass
class Plan(Generic[R]):
    """What `Resource.derive` works from, and what it adds to the plan besides values."""

    prior: R | None
    config: R
    defaults: Defaults
    private: Private
    so_far: SoFar = field(default_factory=SoFar)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    replacing: list[Path] = field(default_factory=list)
    in_place: set[Field[Any]] = field(default_factory=set)  # Changes that this time need no call.
    # Errors that a replacement would mend. Terraform asks for an ordinary plan first even when it means to replace.
    unless_replaced: list[Diagnostic] = field(default_factory=list)
    unless_named: list[Diagnostic] = field(default_factory=list)  # Errors against a replacement, which -replace lifts.

    @property
    def created(self) -> Container[str]:
        return self.so_far.created


class Resource(Block):
    terraform: ClassVar[str]
    schema_version: ClassVar[int] = 0
    always_beta: ClassVar[bool] = False  # Otherwise the beta API is used only while a beta field is set.
    has_beta_outputs: ClassVar[bool] = False  # Under google-beta it uses that API all the same.
    # Default minutes for each of create, update and delete that a `timeouts` block may set.
    timeouts: ClassVar[Mapping[str, int]] = {}
    queues_in: ClassVar[tuple[str, ...]] = ("create",)  # Those that `queueing_seconds` lengthens.
    updates: ClassVar[tuple[Step, ...]] = ()
    replacement: ClassVar[Effect] = Effect.REPLACES  # The effect of an edit that no step covers.
    # How far an unknown value may replace it: see unknowns.py.
    disposable: ClassVar[bool] = False
    irreplaceable: ClassVar[bool] = False
    collection: ClassVar[str] = ""
    private_type: ClassVar[type[Private]] = Private
    # Templates over field names. The first is the form of `id`; import takes them all.
    id_forms: ClassVar[tuple[str, ...]] = ()
    identity: ClassVar[tuple[Field[str], ...]] = ()
    # For a data source that shows a resource's fields: those that the user sets. The rest become outputs.
    arguments: ClassVar[tuple[Field[Any], ...]] = ()

    id = Str("Terraform's identifier for the resource.", mode="server", api=None)

    def place(self, defaults: Defaults) -> Place:
        raise NotImplementedError

    @classmethod
    def plain_id(cls, text: str) -> str:
        """An import id in one of the `id_forms`, for a type whose official ids have further spellings."""
        return text

    def queueing_seconds(self) -> int:
        """How long the user lets it wait for capacity, which lengthens the default timeout."""
        return 0

    def review(self, prior: Self, changes: Sequence[Difference]) -> Iterable[Diagnostic]:
        """What there is to say about an update in place, before anything is touched."""
        return ()

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterable[Diagnostic]:
        """What there is to say about replacing it because of an edit. A tainted resource does not come this way."""
        return ()

    def review_destroy(self, private: Private, successor: Self | None) -> Iterable[Diagnostic]:
        """What there is to say when a plan deletes this: a destroy, or a replacement for an edit, a taint or -replace.

        It is asked once of the resource as it exists, with what its last read kept, unless it is to be abandoned.
        """
        return ()

    def go_with(self, path: str, plan: Plan[Self]) -> None:
        """Has this replaced if the plan deletes what is at the path, which Google would refuse with this in place."""
        if path in plan.so_far.removed:
            self[Resource.id] = UNKNOWN

    def derive(self, plan: Plan[Self]) -> None:
        """Complete this planned resource from the provider's defaults and the private state.

        It makes no calls: Terraform plans again during apply, and refuses an answer that differs.
        """


def parse_import_id(resource: type[Resource], text: str) -> Object:
    """The fields that an import id gives. A self link counts as the path that it ends in."""
    path = re.sub(r"^(?:https?:)?//[^?#]*?/(?=projects/)", "", resource.plain_id(text))
    for form in resource.id_forms:
        if found := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", form), path):
            return found.groupdict()
    forms = "".join(f"\n  {form}" for form in resource.id_forms)
    raise DiagnosticError(
        "Invalid import id", f"{json.dumps(text)} has none of the forms of {resource.terraform}:{forms}"
    )


def identity_of(resource: Resource) -> Object | None:
    return {field.name: resource[field] for field in resource.identity} or None


TIMEOUTS = "timeouts"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_TERM = rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_SECONDS)})"


def check_duration(text: str) -> str | None:
    return None if re.fullmatch(rf"\+?(?:0|(?:{_TERM})+)", text) else 'must be a duration such as "90s" or "1h30m"'


def seconds(duration: str) -> float:
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(_TERM, duration))


def allowed_seconds(resource: Resource, action: str) -> float:
    configured = (resource.raw.get(TIMEOUTS) or {}).get(action)
    queueing = resource.queueing_seconds() if action in resource.queues_in else 0
    return seconds(configured or "") or 60 * resource.timeouts.get(action, 20) + queueing


def validate_timeouts(config: Resource) -> Iterator[Diagnostic]:
    block = config.raw.get(TIMEOUTS)
    for action, text in block.items() if isinstance(block, dict) else ():
        if text is not None and text is not UNKNOWN and (problem := check_duration(text)):
            yield error("Invalid timeout", f"timeouts.{action} {problem}, not {text!r}.", (TIMEOUTS, action))
