"""Compares two schemas of one type, and carries values from one to the other."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import msgspec

from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.values import Path

# Terraform's JSON notation for types. A nested block is a member like any other, wrapped in ["block", ...].
Shape: TypeAlias = Any

_COLLECTIONS = {pb.NestedBlock.LIST: "list", pb.NestedBlock.SET: "set"}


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
