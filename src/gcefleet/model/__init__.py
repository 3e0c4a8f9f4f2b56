"""How resources are declared. Schema, request, state and diff all walk these declarations."""

from gcefleet.model.blocks import Block, Many, One, SetOf
from gcefleet.model.codec import Codec, Json, Place
from gcefleet.model.fields import (
    KEPT,
    Bool,
    Effect,
    Enum,
    Field,
    Float,
    Int,
    Map,
    NotYetKnownError,
    Str,
    StrList,
    StrSet,
)
from gcefleet.model.resource import Defaults, Plan, Resource, SoFar, Step

__all__ = [
    "KEPT",
    "Block",
    "Bool",
    "Codec",
    "Defaults",
    "Effect",
    "Enum",
    "Field",
    "Float",
    "Int",
    "Json",
    "Many",
    "Map",
    "NotYetKnownError",
    "One",
    "Place",
    "Plan",
    "Resource",
    "SetOf",
    "SoFar",
    "Step",
    "Str",
    "StrList",
    "StrSet",
]
