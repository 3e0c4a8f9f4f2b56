"""Types of the API, and the notation in which the digest spells them.

`!` marks an output-only field, `[]T` is a list, `{}T` a map, `=A|B` an enum, a capitalised word a schema, and any
other word a scalar, named by its format (`int64`) or else its JSON type (`string`).
"""

from dataclasses import dataclass
from functools import cache
from typing import TypeAlias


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
