"""Turns stored documents into what one API version shows."""

from typing import Any

from gcefleet.discovery import Api, ListOf, MapOf, Object, Shape
from gcefleet.emulator.links import Link


def render(api: Api, value: Any, shape: Shape) -> Any:
    """Spell links out, and leave out unset values, empty collections and fields that this version lacks."""
    if isinstance(value, Link):
        return value.url(api.version)
    match shape:
        case Object(schema):
            fields = api.fields(schema)
            return {
                name: render(api, item, field.shape)
                for name, item in value.items()
                if (field := fields.get(name))
                and item is not None
                and (item or not isinstance(field.shape, ListOf | MapOf))
            }
        case ListOf(item_shape):
            return [render(api, item, item_shape) for item in value]
        case MapOf(value_shape):
            return {key: render(api, item, value_shape) for key, item in value.items()}
        case _:
            return value
