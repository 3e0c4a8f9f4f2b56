"""Which types we serve beside the pinned version, the schema that Terraform sees, and values in either form."""

from collections.abc import Iterator, MutableMapping
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec

from gcefleet.standin.official import Launch
from gcefleet.standin.schemas import Schemas
from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.interface import Provider
from gcefleet.terraform.plugin.service import CAPABILITIES
from gcefleet.terraform.values import Path

# Terraform's JSON notation for types. A nested block is a member like any other, wrapped in ["block", ...].
Shape: TypeAlias = Any

_COLLECTIONS = {pb.NestedBlock.LIST: "list", pb.NestedBlock.SET: "set"}

Kind: TypeAlias = Literal["resources", "data_sources"]
KINDS: tuple[Kind, ...] = ("resources", "data_sources")

_NAMED_MISFITS = 3


def shape_of(body: pb.Body) -> Shape:
    members = {each.name: msgspec.json.decode(each.type) for each in body.attributes}
    for block in body.blocks:
        element, collection = shape_of(block.body), _COLLECTIONS.get(block.nesting)
        single = block.nesting == pb.NestedBlock.SINGLE
        members[block.name] = ["block", element if single else [collection or "map", element]]
    return ["object", members]


def misfits(theirs: Shape, ours: Shape, path: tuple[str, ...] = ()) -> Iterator[str]:
    """What `ours` lacks of `theirs`, or has with another type or nesting."""
    if ours is None or isinstance(theirs, str) or isinstance(ours, str) or theirs[0] != ours[0] or theirs[0] == "tuple":
        if theirs != ours:
            yield ".".join(path)
    elif theirs[0] == "object":
        for name, member in theirs[1].items():
            yield from misfits(member, ours[1].get(name), (*path, name))
    else:
        yield from misfits(theirs[1], ours[1], path)


def unpack(value: pb.DynamicValue) -> Any:
    """Unknowns stay as msgpack extensions, so that packing gives them back unchanged."""
    return msgspec.msgpack.decode(value.msgpack) if value.msgpack else msgspec.json.decode(value.json or b"null")


def pack(value: Any) -> pb.DynamicValue:
    return pb.DynamicValue(msgpack=msgspec.msgpack.encode(value))


def reshape(value: Any, shape: Shape) -> Any:
    """Drops the members that the shape lacks, and adds empty ones for those that the value lacks."""
    if isinstance(shape, str):
        return value
    kind, inner = shape[:2]
    if kind == "block":
        return [] if value is None and inner[0] in _COLLECTIONS.values() else reshape(value, inner)
    if kind == "object" and isinstance(value, dict):
        return {name: reshape(value.get(name), member) for name, member in inner.items()}
    if kind in _COLLECTIONS.values() and isinstance(value, list):
        return [reshape(element, inner) for element in value]
    return value


def beyond(value: Any, shape: Shape, path: Path = ()) -> Iterator[Path]:
    """Where a configuration sets something that the shape lacks."""
    if isinstance(shape, str):
        return
    kind, inner = shape[:2]
    if kind == "block":
        yield from beyond(value, inner, path)
    elif kind == "object" and isinstance(value, dict):
        for name, member in value.items():
            if name in inner:
                yield from beyond(member, inner[name], (*path, name))
            elif member is not None and member != []:
                yield (*path, name)
    elif isinstance(value, list):
        for index, element in enumerate(value):
            yield from beyond(element, inner, (*path, index))


class Route(NamedTuple):
    served: bool
    ours: Shape = None
    theirs: Shape = None  # None if the pinned version lacks the type.
    obstacle: str = ""  # Why a type of ours is forwarded.


class Routing:
    def __init__(self, launch: Launch, schemas: Schemas, provider: Provider) -> None:
        self._launch, self._whole = launch, schemas.whole
        self._ours, self._our_identities = provider.schema(), provider.identity_schemas()
        self._pinned = schemas.index
        self._identities = schemas.identities
        self._routes: dict[tuple[Kind, str], Route] = {}
        self.provider_block = shape_of(self._pinned.provider.body)

    def route(self, kind: Kind, name: str) -> Route:
        if (kind, name) not in self._routes:
            self._routes[kind, name] = self._decide(kind, name)
        return self._routes[kind, name]

    def has_identity(self, name: str) -> bool:
        """State gets no identity that the pinned version could not read."""
        return name in self._identities.schemas or name not in self._pinned.resources

    def schema(self) -> bytes:
        """In protobuf, a later entry of a map takes the place of an earlier one."""
        ours = pb.SchemaIndex(capabilities=CAPABILITIES)
        for kind in KINDS:
            for name in self._served(kind):
                schema = messages.schema(getattr(self._ours, kind)[name])
                if theirs := _types(self._pinned, kind).get(name):  # Terraform refuses a state of a higher version.
                    schema.version = pb.Schema.FromString(theirs).version
                _types(ours, kind)[name] = schema.SerializeToString()
        return self._whole + ours.SerializeToString()

    def identity_schemas(self) -> bytes:
        added = {
            name: messages.identity_schema(self._our_identities[name])
            for name in self._served("resources")
            if name not in self._pinned.resources and name in self._our_identities
        }
        return self._identities.SerializeToString() + pb.IdentitySchemasResponse(schemas=added).SerializeToString()

    def added_metadata(self) -> bytes:
        resources, data_sources = (
            [pb.TypeName(type_name=name) for name in self._served(kind) if name not in _types(self._pinned, kind)]
            for kind in KINDS
        )
        return pb.MetadataResponse(resources=resources, data_sources=data_sources).SerializeToString()

    def _served(self, kind: Kind) -> list[str]:
        return [name for name in getattr(self._ours, kind) if self.route(kind, name).served]

    def _decide(self, kind: Kind, name: str) -> Route:
        if self._launch.forward_all or name not in getattr(self._ours, kind):
            return Route(served=False)
        own = messages.schema(getattr(self._ours, kind)[name])
        if name not in _types(self._pinned, kind):
            return Route(True, shape_of(own.body))
        pinned = pb.Schema.FromString(_types(self._pinned, kind)[name])
        ours, theirs = shape_of(own.body), shape_of(pinned.body)
        obstacle = ""
        if found := sorted(misfits(theirs, ours)):
            more = f" and {len(found) - _NAMED_MISFITS} more" if len(found) > _NAMED_MISFITS else ""
            obstacle = f"gcefleet lacks {', '.join(found[:_NAMED_MISFITS])}{more} in that form"
        elif kind == "resources" and pinned.version > own.version:
            obstacle = "its state format is newer than gcefleet's"
        elif kind == "resources" and not self._identity_fits(name):
            obstacle = "its resource identity differs from gcefleet's"
        return Route(not obstacle, ours, theirs, obstacle)

    def _identity_fits(self, name: str) -> bool:
        if name not in self._identities.schemas:
            return True
        if name not in self._our_identities:
            return False
        ours, theirs = messages.identity_schema(self._our_identities[name]), self._identities.schemas[name]
        ours_has, theirs_has = ({(each.name, each.type) for each in side.attributes} for side in (ours, theirs))
        return theirs.version <= ours.version and ours_has == theirs_has


def _types(schema: pb.SchemaIndex, kind: Kind) -> MutableMapping[str, bytes]:
    return schema.resources if kind == "resources" else schema.data_sources
