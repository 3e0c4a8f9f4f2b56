"""The values of two answers, side by side."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

# Different on every run. They only have to be present.
VOLATILE = re.compile(
    r"(^|\.)(id|targetId|source\w+Id|user|address|networkIP|selfLinkWithId|\w*[fF]ingerprint|\w*Timestamp)$"
)
OF_AN_OPERATION = ("insertTime", "startTime", "endTime", "name", "selfLink")
ROOT = re.compile(r"https?://[^/\s]+/compute/\w+/")
_IDENTIFYING = ("selfLink", "instance", "key", "name")
_UNORDERED = ("subnetworks", "users", "zones")


def label_of(item: Any, path: str = "") -> str:
    if isinstance(item, dict):
        item = next((item[key] for key in _IDENTIFYING if item.get(key)), "")
    elif path.rpartition(".")[2] not in _UNORDERED:
        return ""
    return ROOT.sub("", str(item))


def leaves(value: Any, path: str = "", name: Callable[[Any, str], str] = label_of) -> Iterator[tuple[str, Any]]:
    """Each scalar with its path. An element of a list goes by its name if it has one, or else by its place."""
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else key, name)
    elif isinstance(value, list):
        seen = Counter[str]()
        for index, item in enumerate(value):
            label = name(item, path) or str(index)
            yield from leaves(item, f"{path}[{label}{'+' * seen[label]}]", name)
            seen[label] += 1
    else:
        yield path, ROOT.sub("<root>/", value) if isinstance(value, str) else value
