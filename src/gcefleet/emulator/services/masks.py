"""Updates by field mask."""

import re
from collections.abc import Collection

from gcefleet.emulator.documents import Json, dig, merge_patch
from gcefleet.emulator.errors import invalid


def paths_of(mask: str) -> list[str]:
    """Clients spell a path in snake case or in camel case."""
    paths = (path.strip() for path in mask.split(","))
    return [re.sub(r"_([a-z])", lambda match: match[1].upper(), path) for path in paths if path]


def apply_mask(resource: Json, body: Json, paths: list[str], maskable: Collection[str]) -> Json:
    """Each masked field takes the body's value whole, or is cleared if the body has none. Returns a copy."""
    resource = merge_patch(resource, {})
    for path in paths:
        keys = path.split(".")
        if keys[0] not in maskable or not all(_is_object(resource, body, keys[:n]) for n in range(1, len(keys))):
            raise invalid("updateMask", ",".join(paths), f"'{path}' is not a field that can be updated.")
        for value in (None, dig(body, path)):
            resource = merge_patch(resource, _nested(keys, value))
    return resource


def _nested(keys: list[str], value: object) -> Json:
    return {keys[0]: _nested(keys[1:], value) if keys[1:] else value}


def _is_object(resource: Json, body: Json, keys: list[str]) -> bool:
    return any(isinstance(dig(document, ".".join(keys)), dict) for document in (resource, body))
