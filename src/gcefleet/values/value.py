"""Terraform values as plain Python: objects and maps are dicts, lists and sets are lists, null is None."""

import enum
from typing import Any, Final, TypeAlias


class Unknown(enum.Enum):
    """A value that Terraform only learns during apply."""

    UNKNOWN = enum.auto()

    def __repr__(self) -> str:
        return "(known after apply)"


UNKNOWN: Final = Unknown.UNKNOWN

Object: TypeAlias = dict[str, Any]


def is_known(value: object) -> bool:
    """Whether the value holds no unknown at any depth."""
    if isinstance(value, dict):
        return all(map(is_known, value.values()))
    if isinstance(value, list):
        return all(map(is_known, value))
    return value is not UNKNOWN


def is_zero(value: object) -> bool:
    """Whether the value is null, false, 0, "" or empty. An unknown is not."""
    return value is not UNKNOWN and not value


def without_unknowns(value: Any) -> Any:
    """A deep copy with null in place of each unknown."""
    if isinstance(value, dict):
        return {key: without_unknowns(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_unknowns(item) for item in value]
    return None if value is UNKNOWN else value
