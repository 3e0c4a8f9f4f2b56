"""Terraform's schema for a declaration, and stored state of any release in that shape."""

from typing import Any

from gcefleet.model import Block, Field, Resource
from gcefleet.model.blocks import Nested
from gcefleet.model.fields import Leaf, Scalar
from gcefleet.model.resource import TIMEOUTS
from gcefleet.terraform.values import (
    Attribute,
    Body,
    DiagnosticError,
    IdentityAttribute,
    IdentitySchema,
    NestedBlock,
    Object,
    Schema,
    Type,
)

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
        deprecated=field.deprecated,
        write_only=field.write_only,
    )


def _shown(source: type[Resource], field: Field[Any]) -> Attribute:
    if field in source.arguments or field.origin is Resource.id:
        return _attribute(field)
    return _attribute(field)._replace(required=False, optional=False, computed=True)


def _type(field: Field[Any]) -> Type:
    if isinstance(field, Leaf):
        return field.terraform_type
    assert isinstance(field, Nested)
    element: Type = ("object", {inner.name: _type(inner) for inner in field.block.fields})
    return ("set", element) if field.unordered else ("list", element)


def _summary(resource: type[Resource]) -> str:
    return (resource.__doc__ or "").partition("\n")[0]


def upgrade(resource: type[Resource], version: int, stored: Object) -> Object:
    if version > resource.schema_version:
        raise DiagnosticError(
            "State is too new",
            f"This {resource.terraform} has schema version {version}; gcefleet reads up to {resource.schema_version}.",
        )
    state = _reshape(resource, stored)
    if resource.timeouts:
        limits = stored.get(TIMEOUTS)
        state[TIMEOUTS] = None if limits is None else {action: limits.get(action) for action in resource.timeouts}
    return state


def _reshape(block: type[Block], stored: Object) -> Object:
    """Attributes that we do not know are dropped; those that it lacks take their defaults."""
    return {field.name: _value(field, stored.get(field.name, field.default)) for field in block.fields}


def _value(field: Field[Any], stored: Any) -> Any:
    if stored is None or field.write_only:
        return field.unset()
    if isinstance(field, Nested):
        return [_reshape(field.block, item or {}) for item in stored]
    if isinstance(field, Scalar) and field.python_type is str:
        return str(stored)
    return stored
