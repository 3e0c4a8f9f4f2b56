"""Terraform's addresses and references, as steps."""

import json
import re
from functools import lru_cache
from typing import TypeAlias

InstanceKey: TypeAlias = int | str | None
Steps: TypeAlias = tuple[int | str, ...]
ModulePath: TypeAlias = tuple[tuple[str, InstanceKey], ...]  # The name and key of each call from the root.

_INDEX = r'\[(\d{1,18}|"(?:[^"\\]|\\.)*")\]'
_STEP = re.compile(rf"([^.\[\]]+)|{_INDEX}")
_CALL = re.compile(rf"module\.([^.\[\]]+)(?:{_INDEX})?")


@lru_cache(maxsize=2**16)
def steps_of(reference: str) -> Steps:
    """`a.b["c"][0]` gives a, b, c and 0."""
    return tuple(name or _key(index) for name, index in _STEP.findall(reference))


@lru_cache(maxsize=2**16)
def module_path(address: str) -> ModulePath:
    return tuple((name, _key(index) if index else None) for name, index in _CALL.findall(address))


def call_names(path: ModulePath) -> tuple[str, ...]:
    return tuple(name for name, _ in path)


def without_keys(address: str) -> str:
    """What all instances of one block have in common."""
    return re.sub(_INDEX, "[*]", address)


def _key(index: str) -> int | str:
    try:
        key: int | str = json.loads(index.replace("$${", "${").replace("%%{", "%{"))
    except ValueError:  # HCL has an escape that JSON lacks.
        return index
    return key
