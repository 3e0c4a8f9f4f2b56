"""Terraform's schema for a declaration."""

from typing import Any

from gcefleet.declare import Block, Field, Resource
from gcefleet.declare.leaves import Leaf
from gcefleet.declare.nested import Nested
from gcefleet.values.schema import Attribute, Body, IdentityAttribute, IdentitySchema, NestedBlock, Schema, Type

IDENTITY_VERSION = 1  # The official provider's. Terraform refuses state whose version is higher than ours.


def resource_schema(resource: type[Resource]) -> Schema:
    if resource.arguments:
        return Schema(Body([_shown(resource, field) for field in resource.fields], description=_summary(resource)))
    body = block_body(resource)
    blocks = list(body.blocks)
    if resource.timeouts:
        limits = [
            Attribute(action, "string", f'Time allowed to {action}. Default "{minutes}m".', optional=True)
            for action, minutes in resource.timeouts.items()
        ]
        blocks.append(NestedBlock("timeouts", "single", Body(limits)))
    return Schema(Body(body.attributes, blocks, _summary(resource)), resource.schema_version)


def identity_schema(resource: type[Resource]) -> IdentitySchema:
    attributes = [IdentityAttribute(field.name, required=field.mode == "required") for field in resource.identity]
    return IdentitySchema(attributes, IDENTITY_VERSION)


def block_body(block: type[Block], description: str = "") -> Body:
    attributes, blocks = [], []
    for field in block.fields:
        if isinstance(field, Nested) and field.mode != "output":
            body = block_body(field.block, field.doc)
            nesting: Any = "set" if field.unordered else "list"
            blocks.append(NestedBlock(field.name, nesting, body, int(field.mode == "required"), field.max_items))
        else:
            attributes.append(_attribute(field))
    return Body(attributes, blocks, description)


def _attribute(field: Field[Any]) -> Attribute:
    return Attribute(
        field.name,
        _type(field),
        field.doc,
        required=field.mode == "required",
        optional=field.mode in ("optional", "server"),
        computed=field.computed,
        sensitive=field.sensitive,
    )


def _shown(source: type[Resource], field: Field[Any]) -> Attribute:
    for argument in (*source.arguments, Resource.id):
        if argument.name == field.name:
            return _attribute(argument)
    return _attribute(field)._replace(required=False, optional=False, computed=True)


def _type(field: Field[Any]) -> Type:
    if isinstance(field, Leaf):
        return field.terraform_type
    assert isinstance(field, Nested)
    element: Type = ("object", {inner.name: _type(inner) for inner in field.block.fields})
    return ("set", element) if field.unordered else ("list", element)


def _summary(resource: type[Resource]) -> str:
    return (resource.__doc__ or "").partition("\n")[0]
