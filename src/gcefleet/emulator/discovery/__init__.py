"""The routes, names and types of the Compute Engine API, digested by dev/digest_discovery.py.

In a digest, `!` marks an output-only field, `[]T` is a list, `{}T` a map, `=A|B` an enum, a capitalised word a schema,
and any other word a scalar, named by its format (`int64`) or else its JSON type (`string`).
"""

import json
import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeAlias

VERSIONS = ("v1", "beta")
_PATH = re.compile(rf"/compute/({'|'.join(VERSIONS)})/(.+)")


@dataclass(frozen=True, slots=True)
class Scalar:
    format: str


@dataclass(frozen=True, slots=True)
class Enum:
    values: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Object:
    schema: str


@dataclass(frozen=True, slots=True)
class ListOf:
    item: "Shape"


@dataclass(frozen=True, slots=True)
class MapOf:
    value: "Shape"


Shape: TypeAlias = Scalar | Enum | Object | ListOf | MapOf


@dataclass(frozen=True, slots=True)
class Field:
    shape: Shape
    output_only: bool


@cache
def parse_shape(text: str) -> Shape:
    if text.startswith("[]"):
        return ListOf(parse_shape(text[2:]))
    if text.startswith("{}"):
        return MapOf(parse_shape(text[2:]))
    if text.startswith("="):
        return Enum(tuple(text[1:].split("|")))
    return Object(text) if text[0].isupper() else Scalar(text)


def parse_field(text: str) -> Field:
    return Field(parse_shape(text.removeprefix("!")), output_only=text.startswith("!"))


@dataclass(frozen=True, slots=True)
class Method:
    id: str
    verb: str
    path: str
    query: dict[str, Shape]
    required: tuple[str, ...]
    request: str | None
    response: str | None


@dataclass(slots=True)
class _Branch:
    """A node in the tree of path segments."""

    literals: dict[str, "_Branch"] = field(default_factory=dict)
    wildcard: "_Branch | None" = None
    methods: dict[str, Method] = field(default_factory=dict)

    def grow(self, segment: str) -> "_Branch":
        if not segment.startswith("{"):
            return self.literals.setdefault(segment, _Branch())
        self.wildcard = self.wildcard or _Branch()
        return self.wildcard

    def find(self, verb: str, segments: list[str]) -> Method | None:
        if not segments:
            return self.methods.get(verb)
        for branch in (self.literals.get(segments[0]), self.wildcard):
            if branch and segments[0] and (method := branch.find(verb, segments[1:])):
                return method
        return None


class Api:
    def __init__(self, version: str, digest: dict[str, Any]) -> None:
        self.version = version
        self.revision: str = digest["revision"]
        self.common_query = frozenset[str](digest["common_query"])
        self.methods = {
            method_id: Method(
                id=method_id,
                verb=entry["verb"],
                path=entry["path"],
                query={name: parse_shape(text) for name, text in entry.get("query", {}).items()},
                required=tuple(entry.get("required", ())),
                request=entry.get("request"),
                response=entry.get("response"),
            )
            for method_id, entry in digest["methods"].items()
        }
        self._unparsed: dict[str, dict[str, str]] = digest["schemas"]
        self._schemas: dict[str, dict[str, Field]] = {}

    def fields(self, schema: str) -> dict[str, Field]:
        """The fields of a schema; none if this version lacks it."""
        if schema not in self._schemas:
            self._schemas[schema] = {name: parse_field(text) for name, text in self._unparsed.get(schema, {}).items()}
        return self._schemas[schema]

    def route(self, verb: str, path: str) -> tuple[Method, dict[str, str]] | None:
        """The method that serves a path below /compute/<version>/, with its path parameters."""
        segments = path.split("/")
        method = self._routes.find(verb, segments)
        if method is None:
            return None
        pairs = zip(method.path.split("/"), segments, strict=True)
        return method, {pattern[1:-1]: segment for pattern, segment in pairs if pattern.startswith("{")}

    @cached_property
    def services(self) -> dict[str, dict[str, Method]]:
        """The methods of each service, by the last part of their ids."""
        services: dict[str, dict[str, Method]] = {}
        for method in self.methods.values():
            service, _, name = method.id.partition(".")
            services.setdefault(service, {})[name] = method
        return services

    @cached_property
    def _routes(self) -> _Branch:
        root = _Branch()
        for method in self.methods.values():
            branch = root
            for segment in method.path.split("/"):
                branch = branch.grow(segment)
            branch.methods[method.verb] = method
        return root


@cache
def load(version: str) -> Api:
    return Api(version, json.loads(Path(__file__).with_name(f"{version}.json").read_bytes()))


def route(verb: str, path: str) -> tuple[Api, Method, dict[str, str]] | None:
    """The version and the method that serve a whole path, with its parameters."""
    if path.endswith("/instanceSettings/"):  # The official provider reads it so, and Google answers.
        path = path.removesuffix("/")
    if (match := _PATH.fullmatch(path)) and (found := load(match[1]).route(verb, match[2])):
        return load(match[1]), *found
    return None
