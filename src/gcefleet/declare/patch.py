"""JSON merge patches between two versions of a block."""

from collections.abc import Iterable
from typing import Any

from gcefleet.declare.block import Block
from gcefleet.declare.codec import Json, Place, bury, dig
from gcefleet.declare.field import Field
from gcefleet.declare.nested import One


def merge_patch(old: Block, new: Block, fields: Iterable[Field[Any]], place: Place) -> Json:
    """Each of the fields whole, with an explicit null for whatever must go."""
    before, after = old.to_api(place), new.to_api(place)
    patch: Json = {}
    for field in fields:
        was, now = dig(before, field.api), dig(after, field.api)
        if now is None and isinstance(was, list):
            now = []
        elif now is None and isinstance(was, dict) and not isinstance(field, One):
            now = {}  # Google removes a map's keys one by one.
        bury(patch, field.api, _with_removals(was, now))
    return patch


def _with_removals(was: Any, now: Any) -> Any:
    if not (isinstance(was, dict) and isinstance(now, dict)):
        return now
    return {key: _with_removals(was.get(key), now.get(key)) for key in was | now}
