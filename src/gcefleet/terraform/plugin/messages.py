"""Paths, diagnostics, identities and schemas as protocol messages."""

from collections.abc import Iterable

import msgspec

from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin import wire
from gcefleet.terraform.values import (
    Attribute,
    Body,
    Diagnostic,
    IdentitySchema,
    Key,
    NestedBlock,
    Object,
    Path,
    Schema,
)


def path(steps: Path) -> pb.Path:
    return pb.Path(steps=map(_step, steps))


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
    return None if value is None else pb.Identity(data=wire.encode(value))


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
    )


def _block(source: NestedBlock) -> pb.NestedBlock:
    return pb.NestedBlock(
        name=source.name,
        body=_body(source.body),
        nesting=source.nesting.upper(),
        min_items=source.min_items,
        max_items=source.max_items,
    )
