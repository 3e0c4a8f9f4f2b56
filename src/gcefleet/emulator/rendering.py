"""Turns stored documents into what one API version shows."""

from functools import cache
from typing import Any

from gcefleet.emulator.discovery import Api, ListOf, MapOf, Object, Shape
from gcefleet.emulator.documents import Json
from gcefleet.emulator.links import Link


def render(api: Api, value: Any, shape: Shape) -> Any:
    """Spell links out, and leave out unset values, empty collections and fields that this version lacks."""
    if isinstance(value, Link):
        return value.url(api.version)
    match shape:
        case Object(schema):
            return _render_object(api, value, schema)
        case ListOf(item_shape):
            return [render(api, item, item_shape) for item in value]
        case MapOf(value_shape):
            return {key: render(api, item, value_shape) for key, item in value.items()}
        case _:
            return value


def _render_object(api: Api, document: Json, schema: str) -> Json:
    """Most of a read's time is spent here, so plain values cost no call."""
    shapes, shown = _shapes(api, schema), {}
    for name, value in document.items():
        if value is None or name not in shapes:
            continue
        if type(value) is Link:
            value = value.url(api.version)
        elif (shape := shapes[name]) is not None:
            if not value and not isinstance(shape, Object):
                continue
            value = render(api, value, shape)
        shown[name] = value
    return shown


@cache
def _shapes(api: Api, schema: str) -> dict[str, Shape | None]:
    """None stands for any plain value."""
    fields = api.fields(schema).items()
    return {name: field.shape if isinstance(field.shape, Object | ListOf | MapOf) else None for name, field in fields}
