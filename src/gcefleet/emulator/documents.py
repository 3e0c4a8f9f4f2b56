"""Helpers for the JSON documents that resources are kept as."""

import base64
import hashlib
import re
from typing import Any, TypeAlias

import msgspec

Json: TypeAlias = dict[str, Any]

_CONTAINERS = (dict, list)


def dig(document: Json, path: str, default: Any = None) -> Any:
    """The value at a dotted path."""
    value: Any = document
    for key in path.split("."):
        if not isinstance(value, dict) or value.get(key) is None:
            return default
        value = value[key]
    return value


def clone(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: clone(item) if isinstance(item, _CONTAINERS) else item for key, item in value.items()}
    if isinstance(value, list):
        return [clone(item) for item in value]
    return value


def merge_patch(document: Json, patch: Json) -> Json:
    """RFC 7386: objects merge, lists are replaced and null deletes. The result shares nothing with the inputs."""
    merged: Json = clone(document)
    for key, value in patch.items():
        if value is None:
            merged.pop(key, None)
        elif isinstance(value, dict):
            merged[key] = merge_patch(merged[key] if isinstance(merged.get(key), dict) else {}, value)
        else:
            merged[key] = clone(value)
    return merged


def overwrite(document: Json, successor: Json) -> None:
    """Change a stored document in place, because others hold on to it."""
    document.clear()
    document.update(successor)


def fill(document: Json, **defaults: Any) -> Json:
    for key, value in defaults.items():
        document.setdefault(key, value)
    return document


def pick(document: Json, *keys: str) -> Json:
    return {key: document[key] for key in keys if key in document}


def omit(document: Json, *keys: str) -> Json:
    return {key: value for key, value in document.items() if key not in keys}


def camel_case(name: str) -> str:
    return re.sub(r"_([a-z0-9])", lambda match: match[1].upper(), name)


def fingerprint(value: object) -> str:
    if not value:
        return "42WmSpB8rSM="  # What the service gives for no tags or no labels.
    encoded = msgspec.json.encode(value, enc_hook=str, order="sorted")
    return base64.urlsafe_b64encode(hashlib.blake2b(encoded, digest_size=8).digest()).decode()
