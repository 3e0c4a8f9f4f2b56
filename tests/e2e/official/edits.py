"""Every small edit of a configuration: each settable attribute absent, zero, changed and unknown."""

import copy

from gcefleet.model import Bool, Enum, Float, Int, Map, StrList
from gcefleet.model.blocks import Nested
from gcefleet.terraform.values import UNKNOWN

# Fields whose checks refuse an arbitrary text.
TEXTS = {"start_time": "07:00", "ipv6_address": "fd20::1", "external_ipv6": "2600::1", "ip_cidr_range": "10.77.0.0/20"}


def edits(block, body, config, above=""):
    """Yields (attribute, kind of edit, edited configuration), for the fields that the official schema has."""
    known = {each.name: each for each in (*body.attributes, *body.blocks)}
    for field in block.fields:
        if field.name not in known or field.mode == "output" or field.name == "id":
            continue
        current, attribute = config.get(field.name), above + field.name
        if isinstance(field, Nested):
            variants = _block_variants(field, known[field.name].body, current or [], attribute)
        else:
            variants = ((attribute, kind, value) for kind, value in _leaf_variants(field, current))
        for where, kind, value in variants:
            if value != current and (value or current or value is not None):
                yield where, kind, copy.deepcopy(config | {field.name: value})


def _leaf_variants(field, current):
    if field.mode != "required":
        yield "absent", None
    if field.mode != "required" or field.zero() != "":
        yield "zero", field.zero()
    yield "changed", _changed(field, current)
    yield "unknown", UNKNOWN


def _block_variants(field, body, items, attribute):
    if items and (field.mode != "required" or len(items) > 1):
        yield attribute, "absent", items[:-1]
    if not items and (least := _least(field.block, body)):
        yield attribute, "added", [least]
    for where, kind, edited in edits(
        field.block, body, items[0] if items else _least(field.block, body), f"{attribute}."
    ):
        if items or kind == "changed":
            yield where, kind, [edited, *items[1:]]


def _least(block, body):
    bodies = {each.name: each.body for each in body.blocks}
    return {
        field.name: [_least(field.block, bodies[field.name])] if isinstance(field, Nested) else _changed(field, None)
        for field in block.fields
        if field.mode == "required"
    }


def _changed(field, current):
    current = field.default if current is None else current
    if isinstance(field, Enum):
        return next((choice for choice in field.choices if choice != current), current)
    if isinstance(field, Bool):
        return not current
    if isinstance(field, Int):
        return (current or 0) + 2
    if isinstance(field, Float):
        return (current or 0) + 0.125
    if isinstance(field, Map):
        return (current or {}) | {"other": "value"}
    if isinstance(field, StrList):
        return [f"{current[0]}-other" if current else "other"]
    return TEXTS.get(field.name) or (f"{current}-other" if current else "other")
