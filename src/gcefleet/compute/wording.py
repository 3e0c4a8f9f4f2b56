"""Lists and counts, as a message says them."""

import json
import re
from collections.abc import Iterable, Sequence

_NAMES_SHOWN = 3


def listed(words: Iterable[str]) -> str:
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} and {last}" if others else last


def abridged(shown: Sequence[str], count: int) -> str:
    """Those that are shown, and how many of `count` are not."""
    rest = count - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def some(names: Sequence[str], count: int | None = None) -> str:
    """The first few of `count`, which by default is all that are given."""
    return abridged([_inert(name) for name in names[:_NAMES_SHOWN]], len(names) if count is None else count)


def amount(count: int | None, unit: str) -> str:
    return f"{count:,} {unit if count == 1 else plural(unit)}" if count else f"an unknown number of {plural(unit)}"


def plural(unit: str) -> str:
    return f"{unit}es" if unit.endswith("s") else f"{unit}s"


def _inert(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]{1,63}", name, re.ASCII) else json.dumps(name[:63])
