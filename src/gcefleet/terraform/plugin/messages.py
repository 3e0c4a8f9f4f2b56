"""Values, paths, diagnostics, identities and schemas, to and from protocol messages."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec

from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.values import (
    UNKNOWN,
    Attribute,
    Body,
    Diagnostic,
    IdentitySchema,
    Key,
    NestedBlock,
    Object,
    Path,
    Schema,
    Type,
    Unknown,
)

_PLAIN_UNKNOWN = 0
_REFINED_UNKNOWN = 12  # Also says what is known already, such as "not null". We make no use of that.
ENCODED_UNKNOWN = msgspec.msgpack.Ext(_PLAIN_UNKNOWN, b"\0")
_INT64 = range(-(2**63), 2**63)
_PLAIN = frozenset({str, bool, type(None)})
_SEQUENCES = (list, tuple)


def decode(value: pb.DynamicValue, type_: Type) -> Object | None:
    if value.msgpack:
        decoded = _MSGPACK.decode(value.msgpack)
    elif value.json:
        decoded = _JSON.decode(value.json)
    else:
        return None
    result: Object | None = _with_numbers(decoded, type_)
    return result


def decode_json(text: bytes) -> Object:
    """A stored state. It may have been written under another schema, so no type guides this."""
    result: Object = _JSON.decode(text)
    return result


def encode(value: Object | None) -> pb.DynamicValue:
    return pb.DynamicValue(msgpack=msgspec.msgpack.encode(_packable(value)))


def body_type(body: Body) -> Type:
    members = {attribute.name: attribute.type for attribute in body.attributes}
    for block in body.blocks:
        element = body_type(block.body)
        members[block.name] = element if block.nesting == "single" else (block.nesting, element)
    return ("object", members)


def identity_type(schema: IdentitySchema) -> Type:
    return ("object", {attribute.name: attribute.type for attribute in schema.attributes})


def numeric_part(type_: Type) -> Type:
    """The type less the members that hold no number. `decode` gives the same with it, and walks far less."""
    if isinstance(type_, str):
        return type_
    if type_[0] == "object":
        return ("object", {name: numeric_part(member) for name, member in type_[1].items() if _has_numbers(member)})
    return (type_[0], numeric_part(type_[1]))


def _has_numbers(type_: Type) -> bool:
    if isinstance(type_, str):
        return type_ == "number"
    return any(map(_has_numbers, type_[1].values())) if type_[0] == "object" else _has_numbers(type_[1])


def _unknown(code: int, _data: memoryview) -> Unknown:
    if code not in (_PLAIN_UNKNOWN, _REFINED_UNKNOWN):
        raise ValueError(f"msgpack extension {code} is not part of Terraform's protocol")
    return UNKNOWN


def _number(value: str | float) -> int | float:
    if isinstance(value, str):
        value = int(value) if value.lstrip("-").isdigit() else float(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


_MSGPACK = msgspec.msgpack.Decoder(ext_hook=_unknown)
_JSON = msgspec.json.Decoder(float_hook=_number)


def _with_numbers(value: Any, type_: Type) -> Any:
    """Terraform sends a number as text when no float holds it exactly, as with 0.6. Only the type reveals it."""
    if value is None or value is UNKNOWN:
        return value
    if isinstance(type_, str):
        return _number(value) if type_ == "number" else value
    if type_[0] == "object":
        for name, member_type in type_[1].items():
            if name in value:
                value[name] = _with_numbers(value[name], member_type)
        return value
    if type_[0] == "map":
        return {key: _with_numbers(element, type_[1]) for key, element in value.items()}
    return [_with_numbers(element, type_[1]) for element in value]


def _packable(value: object) -> object:
    if isinstance(value, dict):
        return {key: member if type(member) in _PLAIN else _packable(member) for key, member in value.items()}
    if isinstance(value, _SEQUENCES):
        return [element if type(element) in _PLAIN else _packable(element) for element in value]
    if value is None or isinstance(value, str | bool):
        return value
    if value is UNKNOWN:
        return ENCODED_UNKNOWN
    if isinstance(value, int):
        return value if int(value) in _INT64 else str(value)
    if isinstance(value, float) and not math.isnan(value):  # NaN would crash Terraform.
        return value
    raise TypeError(f"Terraform has no value for this {type(value).__name__}")


def path(steps: Path) -> pb.Path:
    return pb.Path(steps=map(_step, steps))


def steps(source: pb.Path) -> Path:
    return tuple(
        Key(each.key) if each.HasField("key") else each.index if each.HasField("index") else each.attribute
        for each in source.steps
    )


def diagnostics(found: Iterable[Diagnostic]) -> list[pb.Diagnostic]:
    return [
        pb.Diagnostic(
            severity=each.severity.upper(),
            summary=_valid_utf8(each.summary),
            detail=_valid_utf8(each.detail),
            path=path(each.path) if each.path else None,
        )
        for each in found
    ]


def identity(value: Object | None) -> pb.Identity | None:
    return None if value is None else pb.Identity(data=encode(value))


def schema(source: Schema) -> pb.Schema:
    return pb.Schema(version=source.version, body=_body(source.body))


def identity_schema(source: IdentitySchema) -> pb.IdentitySchema:
    attributes = [
        pb.IdentityAttribute(
            name=attribute.name,
            type=msgspec.json.encode(attribute.type),
            required_for_import=attribute.required,
            optional_for_import=not attribute.required,
        )
        for attribute in source.attributes
    ]
    return pb.IdentitySchema(version=source.version, attributes=attributes)


def _step(step: str | int | Key) -> pb.Path.Step:
    if isinstance(step, Key):
        return pb.Path.Step(key=step.name)
    if isinstance(step, int):
        return pb.Path.Step(index=step)
    return pb.Path.Step(attribute=step)


def _valid_utf8(text: str) -> str:
    """File names and environment variables can hold bytes that protobuf refuses in a string."""
    return text.encode(errors="replace").decode()


def _body(source: Body) -> pb.Body:
    return pb.Body(
        attributes=map(_attribute, source.attributes),
        blocks=map(_block, source.blocks),
        description=source.description,
    )


def _attribute(source: Attribute) -> pb.Attribute:
    return pb.Attribute(
        name=source.name,
        type=msgspec.json.encode(source.type),
        description=source.description,
        required=source.required,
        optional=source.optional,
        computed=source.computed,
        sensitive=source.sensitive,
        deprecated=source.deprecated,
        write_only=source.write_only,
    )


def _block(source: NestedBlock) -> pb.NestedBlock:
    return pb.NestedBlock(
        name=source.name,
        body=_body(source.body),
        nesting=source.nesting.upper(),
        min_items=source.min_items,
        max_items=source.max_items,
    )
