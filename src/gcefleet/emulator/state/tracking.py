"""Containers and records that note which rows of the file their changes make stale."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any


@dataclass(slots=True, eq=False)
class Row:
    changes: "Changes"
    id: int
    value: Any  # The object or, in the row of an entry, its key.
    parent: "Row | None" = None
    entries: "dict[Any, Row] | None" = None  # Only for a map or set that is saved entry by entry.
    alive: bool = True

    def touch(self) -> None:
        if self.alive:
            self.drop_entries()
            self.changes.stale[self.id] = self

    def touch_key(self, key: Any) -> None:
        if self.entries is None:
            self.touch()
        elif key in self.value:
            if key not in self.entries:
                # Ids only grow, so they keep the order of the entries.
                self.entries[key] = self.changes.new_row(key, self)
            self.entries[key].touch()
        elif entry := self.entries.pop(key, None):
            entry.drop()

    def drop(self) -> None:
        self.drop_entries()
        self.alive, self.value = False, None
        self.changes.stale[self.id] = self

    def drop_entries(self) -> None:
        if self.entries is not None:
            for entry in self.entries.values():
                entry.drop()
            self.entries = None


class Changes:
    """Knows the row that each mutable value is saved in, and which rows are stale."""

    def __init__(self) -> None:
        self.stale: dict[int, Row] = {}
        self.objects: list[Row] = []  # The rows that are not entries.
        self.last_id = 0
        # By id(), since a record has no slot to spare. Holding the record keeps its id from being used again.
        self.records: dict[int, tuple[Any, Row | None]] = {}
        self._watching: dict[type, type] = {}

    def new_row(self, value: Any, parent: Row | None = None) -> Row:
        self.last_id += 1
        row = Row(self, self.last_id, value, parent)
        if parent is None:
            self.objects.append(row)
        return row

    def row_of(self, value: Any) -> Row | None:
        row: Row | None
        if isinstance(value, CONTAINERS):
            row = getattr(value, "row", None)
        else:
            row = self.records.get(id(value), (None, None))[1]
        return row if row and row.alive else None

    def place(self, value: Any, row: Row | None) -> None:
        if isinstance(value, CONTAINERS):
            value.row = row
            return
        self.records[id(value)] = value, row
        kind = value.__class__
        frozen = hasattr(kind, "__dataclass_params__") and kind.__dataclass_params__.frozen
        if type(value) is kind and not frozen:
            if kind not in self._watching:
                self._watching[kind] = self._watch(kind)
            value.__class__ = self._watching[kind]

    def _watch(self, kind: type) -> type:
        """A subclass for records to be moved into, so that a world with no file pays nothing."""

        def watched(method: Callable[..., Any]) -> Callable[..., Any]:
            def call(record: Any, *arguments: Any) -> Any:
                if row := self.row_of(record):
                    row.touch()
                return method(record, *arguments)

            return call

        names = ("getrandbits", "random", "seed", "setstate") if kind is Random else ("__setattr__", "__delattr__")
        methods = {name: watched(getattr(kind, name)) for name in names}
        # Dataclasses compare and copy by `__class__`.
        return type(kind.__name__, (kind,), {"__slots__": (), "__class__": property(lambda _: kind), **methods})


def _tracked(kind: type, by_key: str, wholesale: str) -> type:
    def watched(method: Callable[..., Any], keyed: bool) -> Callable[..., Any]:
        def call(container: Any, /, *arguments: Any, **keywords: Any) -> Any:
            try:
                return method(container, *arguments, **keywords)
            finally:
                if row := getattr(container, "row", None):
                    if keyed and row.value is container:
                        row.touch_key(arguments[0])
                    else:
                        row.touch()

        return call

    methods = {name: watched(getattr(kind, name), True) for name in by_key.split()}
    methods |= {name: watched(getattr(kind, name), False) for name in wholesale.split()}
    return type(f"Tracked{kind.__name__.title()}", (kind,), {"__slots__": ("row",), **methods})


_MAP = "__setitem__ __delitem__ pop setdefault", "update clear popitem __ior__"
_SET = "update clear pop difference_update intersection_update symmetric_difference_update"
_SEQUENCE = "__setitem__ __delitem__ __iadd__ __imul__ append extend insert pop remove clear reverse"

# `heapq` goes past these methods, so a heap has to be UNSAVED, as the clock's is.
TRACKED: dict[type, type] = {
    dict: _tracked(dict, *_MAP),
    Counter: _tracked(Counter, *_MAP),
    defaultdict: _tracked(defaultdict, *_MAP),
    set: _tracked(set, "add discard remove", f"{_SET} __ior__ __iand__ __isub__ __ixor__"),
    list: _tracked(list, "", f"{_SEQUENCE} sort"),
    deque: _tracked(deque, "", f"{_SEQUENCE} appendleft extendleft popleft rotate"),
}
CONTAINERS: Any = tuple(TRACKED.values())


def tracked_copy(container: Any) -> Any:
    kind = TRACKED[type(container)]
    if isinstance(container, defaultdict):
        return kind(container.default_factory, container)
    return kind(container, container.maxlen) if isinstance(container, deque) else kind(container)
