"""Schemas, in the terms of Terraform's plugin protocol."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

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
