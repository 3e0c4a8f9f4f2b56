"""State written by any release, or by the official provider, in today's shape."""

from typing import Any

from gcefleet.declare import Block, Field, Resource
from gcefleet.declare.leaves import Scalar
from gcefleet.declare.nested import Nested
from gcefleet.engine import timeouts
from gcefleet.values.diagnostics import DiagnosticError
from gcefleet.values.value import Object


def upgrade(resource: type[Resource], version: int, stored: Object) -> Object:
    if version > resource.schema_version:
        raise DiagnosticError(
            "State is too new",
            f"This {resource.terraform} has schema version {version}; gcefleet reads up to {resource.schema_version}.",
        )
    state = _reshape(resource, stored)
    if resource.timeouts:
        limits = stored.get(timeouts.KEY)
        state[timeouts.KEY] = None if limits is None else {action: limits.get(action) for action in resource.timeouts}
    return state


def _reshape(block: type[Block], stored: Object) -> Object:
    """Attributes that we do not know are dropped; those that it lacks take their defaults."""
    return {field.name: _value(field, stored.get(field.name, field.default)) for field in block.fields}


def _value(field: Field[Any], stored: Any) -> Any:
    if stored is None:
        return field.unset()
    if isinstance(field, Nested):
        return [_reshape(field.block, item or {}) for item in stored]
    if isinstance(field, Scalar) and field.python_type is str:
        return str(stored)
    return stored
