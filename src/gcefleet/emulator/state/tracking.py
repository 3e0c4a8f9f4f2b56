"""Finds the rows that a call has changed, without looking at the whole world.

To change an object, a call must first reach it from the world. The maps that grow with the world are `Index`es, which
note the keys that are used, so whatever lies behind the other keys needs no look. This rests on one rule: nothing
outside the world keeps a part of it from one call to the next, other than the world's own records such as its store.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import is_
from random import Random
from typing import Any

from gcefleet.emulator.state.schema import attributes

_END = object()


def _uses_key(method: Any, removes: bool = False) -> Any:
    def call(index: "Index", key: Any, /, *arguments: Any) -> Any:
        (index.removed if removes else index.used).add(key)
        return method(index, key, *arguments)

    return call


def _uses_all(method: Any, removes: bool = False) -> Any:
    def call(index: "Index", /, *arguments: Any, **keywords: Any) -> Any:
        index.all_used = True
        if removes:
            index.removed.update(dict.keys(index))
        return method(index, *arguments, **keywords)

    return call


class Index(dict[Any, Any]):
    """A map that is saved entry by entry, and notes which entries were read, set or removed since the last save."""

    def __init__(self, entries: Any = ()) -> None:
        dict.update(self, entries)
        self.used: set[Any] = set()
        self.removed: set[Any] = set()
        self.all_used = False

    __getitem__, __setitem__, get, setdefault = map(
        _uses_key, (dict.__getitem__, dict.__setitem__, dict.get, dict.setdefault)
    )
    # With `__iter__` replaced, `copy`, `|` and `**` go through these methods too.
    __iter__, __reversed__, keys, values, items, update, __ior__ = map(
        _uses_all, (dict.__iter__, dict.__reversed__, dict.keys, dict.values, dict.items, dict.update, dict.__ior__)
    )
    __delitem__, pop = _uses_key(dict.__delitem__, removes=True), _uses_key(dict.pop, removes=True)
    clear, popitem = _uses_all(dict.clear, removes=True), _uses_all(dict.popitem, removes=True)


class CountingIndex(Counter[Any], Index):
    __init__ = Index.__init__


@dataclass(slots=True, eq=False)
class Row:
    id: int
    value: Any  # The object or, in the row of an entry, its key.
    parent: "Row | None" = None
    entries: "dict[Any, Row] | None" = None  # Only for an Index.
    parts: list[Any] = field(default_factory=list)  # The containers and records that are written within it.
    refers_to: "list[Row]" = field(default_factory=list)
    snapshot: tuple[Any, ...] = ()

    def contents(self) -> tuple[Any, ...]:
        """Everything that its parts hold directly. While those are the same objects, the row is the same."""
        held = [dict.get(self.parent.value, self.value)] if self.parent else []
        for part in self.parts:
            if isinstance(part, dict):
                held += part
                held += part.values()
            elif isinstance(part, (list, set, deque)):
                held += part
            elif isinstance(part, Random):
                held += part.getstate()
            else:
                held += map(part.__getattribute__, attributes(part))
            held.append(_END)
        return tuple(held)

    def has_changed(self) -> bool:
        now = self.contents()
        if isinstance(self.value, Random):  # Its state is a new tuple each time.
            return now != self.snapshot
        return len(now) != len(self.snapshot) or not all(map(is_, now, self.snapshot))


class Rows:
    """The rows of one file: where each part of the world is saved, and what has to be written or deleted."""

    def __init__(self, last_id: int = 0) -> None:
        self.objects: list[Row] = []  # Those that are not entries. The world's comes first.
        self.homes: dict[int, Row] = {}  # By the id() of each part, which its row keeps alive.
        self.stale: dict[Row, None] = {}
        self.dropped: list[int] = []
        self._last_id = last_id

    def add(self, value: Any, parent: Row | None = None) -> Row:
        self._last_id += 1
        row = Row(self._last_id, value, parent)
        if parent is None:
            self.objects.append(row)
            self.homes[id(value)] = row
        self.stale[row] = None
        return row

    def place(self, part: Any, row: Row) -> None:
        self.homes[id(part)] = row
        row.parts.append(part)

    def outdate(self, row: Row) -> None:
        self.release(row)
        self.stale[row] = None

    def release(self, row: Row) -> None:
        """Let other rows take its parts, which may have moved."""
        for part in row.parts:
            if self.homes.get(id(part)) is row and (row.parent or part is not row.value):
                del self.homes[id(part)]
        row.parts = []

    def find_changes(self) -> None:
        """The references are those of the last save, so what a call changed and then let go of is still found."""
        for row in self._reach(self._used_entries):
            if row.parent and (row.parent.entries or {}).get(row.value) is not row:
                self._drop(row)
            elif row.entries is None and row.has_changed():
                self.outdate(row)

    def add_entries(self, row: Row) -> None:
        """New keys are the last of a dict. Ids only grow, so they keep that order."""
        entries = row.entries = row.entries or {}
        for key in reversed(list(islice(dict.__reversed__(row.value), len(row.value) - len(entries)))):
            entries[key] = self.add(key, row)

    def sweep(self) -> None:
        """Drop what the world no longer holds."""
        reached = set(self._reach(lambda _, entries: list(entries.values())))
        for row in self.objects:
            if row not in reached:
                for each in (row, *(row.entries or {}).values()):
                    self._drop(each)
                del self.homes[id(row.value)]
        self.objects = [row for row in self.objects if row in reached]

    def _reach(self, follow: Callable[[Row, dict[Any, Row]], list[Row]]) -> Iterator[Row]:
        waiting = self.objects[:1]
        reached = set(waiting)
        while waiting:
            yield (row := waiting.pop())
            for other in row.refers_to if row.entries is None else follow(row, row.entries):
                if other not in reached:
                    reached.add(other)
                    waiting.append(other)

    def _used_entries(self, row: Row, entries: dict[Any, Row]) -> list[Row]:
        index: Index = row.value
        if not (index.used or index.removed or index.all_used):
            return []
        used = list(entries.values()) if index.all_used else [entries[key] for key in index.used if key in entries]
        used += [entries.pop(key) for key in index.removed if key in entries]
        index.used, index.removed, index.all_used = set(), set(), False
        self.add_entries(row)
        return used

    def _drop(self, row: Row) -> None:
        self.release(row)
        self.stale.pop(row, None)
        self.dropped.append(row.id)
