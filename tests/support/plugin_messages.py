"""Protocol messages back to plain values: the reverse of gcefleet.terraform.plugin.messages."""

import json

from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.values import (
    Attribute,
    Body,
    Diagnostic,
    IdentityAttribute,
    IdentitySchema,
    Key,
    NestedBlock,
    Schema,
)


def path(message):
    steps = ((step.WhichOneof("selector"), step) for step in message.steps)
    return tuple(Key(step.key) if kind == "key" else getattr(step, kind) for kind, step in steps)


def diagnostics(response):
    return [
        Diagnostic(pb.Diagnostic.Severity.Name(each.severity).lower(), each.summary, each.detail, path(each.path))
        for each in response.diagnostics
    ]


def schema(message):
    return Schema(_body(message.body), message.version)


def identity_schema(message):
    attributes = [
        IdentityAttribute(each.name, each.required_for_import, _type(json.loads(each.type)))
        for each in message.attributes
    ]
    return IdentitySchema(attributes, message.version)


def _body(message):
    return Body([*map(_attribute, message.attributes)], [*map(_block, message.blocks)], message.description)


def _attribute(message):
    flags = {flag: getattr(message, flag) for flag in ("required", "optional", "computed", "sensitive", "deprecated")}
    return Attribute(message.name, _type(json.loads(message.type)), message.description, **flags)


def _block(message):
    nesting = pb.NestedBlock.Nesting.Name(message.nesting).lower()
    return NestedBlock(message.name, nesting, _body(message.body), message.min_items, message.max_items)


def _type(notation):
    if isinstance(notation, str):
        return notation
    kind, inner = notation[:2]
    return (kind, {name: _type(member) for name, member in inner.items()} if kind == "object" else _type(inner))
