"""Terraform's values, attribute paths, diagnostics and schemas as plain Python.

Objects and maps are dicts, lists and sets are lists, and null is None.
"""

import enum
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Final, Literal, NamedTuple, TypeAlias


class Unknown(enum.Enum):
    """A value that Terraform only learns during apply."""

    UNKNOWN = enum.auto()

    def __repr__(self) -> str:
        return "(known after apply)"


UNKNOWN: Final = Unknown.UNKNOWN

Object: TypeAlias = dict[str, Any]
Action: TypeAlias = Literal["create", "update", "replace", "delete", "none"]


def is_known(value: object) -> bool:
    """Whether the value holds no unknown at any depth."""
    if isinstance(value, dict):
        return all(map(is_known, value.values()))
    if isinstance(value, list):
        return all(map(is_known, value))
    return value is not UNKNOWN


def sharing(value: Any, like: Any) -> Any:
    """The value, with the parts of `like` in the place of its equal ones. Neither may be changed afterwards."""
    if value == like:
        return like
    if isinstance(value, dict) and isinstance(like, dict):
        return {key: sharing(each, like.get(key)) for key, each in value.items()}
    if isinstance(value, list) and isinstance(like, list):
        return [*map(sharing, value, like), *value[len(like) :]]
    return value


def is_zero(value: object) -> bool:
    """Whether the value is null, false, 0, "" or empty. An unknown is not."""
    return value is not UNKNOWN and not value


def without_unknowns(value: Any) -> Any:
    """A deep copy with null in place of each unknown."""
    if isinstance(value, dict):
        return {key: without_unknowns(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_unknowns(item) for item in value]
    return None if value is UNKNOWN else value


class Key(NamedTuple):
    """A step into a map. A plain string steps into an attribute, an int into a list."""

    name: str


Path: TypeAlias = tuple[str | int | Key, ...]


def show(path: Path) -> str:
    """The path as it is written in a configuration: disk[0].labels["team"]."""
    text = ""
    for step in path:
        if isinstance(step, Key):
            text += f'["{step.name}"]'
        elif isinstance(step, int):
            text += f"[{step}]"
        else:
            text += f".{step}"
    return text.removeprefix(".")


class Diagnostic(NamedTuple):
    severity: Literal["error", "warning"]
    summary: str
    detail: str = ""
    path: Path = ()


def error(summary: str, detail: str = "", path: Path = ()) -> Diagnostic:
    return Diagnostic("error", summary, detail, path)


def warning(summary: str, detail: str = "", path: Path = ()) -> Diagnostic:
    return Diagnostic("warning", summary, detail, path)


class DiagnosticError(Exception):
    """A failure that is already worded for the user."""

    def __init__(self, summary: str, detail: str = "", path: Path = ()) -> None:
        super().__init__(f"{summary}: {detail}" if detail else summary)
        self.diagnostic = error(summary, detail, path)


@contextmanager
def inside(step: str | int | None) -> Iterator[None]:
    """Puts a step before the path of what is raised. None is a set, into which no path can point."""
    try:
        yield
    except DiagnosticError as failure:
        path = () if step is None else (step, *failure.diagnostic.path)
        failure.diagnostic = failure.diagnostic._replace(path=path)
        raise


# Terraform's own JSON notation for types.
Type: TypeAlias = (
    Literal["string", "number", "bool"]
    | tuple[Literal["list", "set", "map"], "Type"]
    | tuple[Literal["object"], Mapping[str, "Type"]]
)


class Attribute(NamedTuple):
    name: str
    type: Type
    description: str = ""
    required: bool = False
    optional: bool = False
    computed: bool = False
    sensitive: bool = False
    deprecated: bool = False
    write_only: bool = False


class NestedBlock(NamedTuple):
    name: str
    nesting: Literal["single", "list", "set"]
    body: "Body"
    min_items: int = 0
    max_items: int = 0


class Body(NamedTuple):
    attributes: Sequence[Attribute] = ()
    blocks: Sequence[NestedBlock] = ()
    description: str = ""


class Schema(NamedTuple):
    body: Body
    version: int = 0


class IdentityAttribute(NamedTuple):
    name: str
    required: bool
    type: Type = "string"


class IdentitySchema(NamedTuple):
    attributes: Sequence[IdentityAttribute]
    version: int = 0


class ProviderSchema(NamedTuple):
    provider: Schema
    provider_meta: Schema
    resources: Mapping[str, Schema]
    data_sources: Mapping[str, Schema]
