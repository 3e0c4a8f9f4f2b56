"""Turns what has changed in the world into rows.

A value is written inside the row of whatever holds it. It gets a row of its own, and is referred to as `{"$row": id}`,
if it is a resource, is large, or turns out to be held in two places, which must still share it after a restart.
"""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import is_dataclass
from random import Random
from typing import Any

from gcefleet.emulator.state.schema import DEFAULTS, RECORDS, SCALARS, Stored, attributes
from gcefleet.emulator.state.tracking import CONTAINERS, TRACKED, Changes, Row, tracked_copy

_LARGE = 32  # A map or set with more entries has a row for each.
_FIRST_SWEEP = 2000

_PLAIN = frozenset({str, int, bool, type(None)})
_SCALARS = {kind: (name, to_text) for name, (kind, to_text, _) in SCALARS.items()}
_LEAVES = _PLAIN | _SCALARS.keys()
_RECORDS = {kind: name for name, kind in RECORDS.items()}
_DEFAULTS: dict[object, str] = {kind: name for name, kind in DEFAULTS.items()}
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Writer:
    def __init__(self, world: object, changes: Changes) -> None:
        self._world = world
        self._changes = changes
        self._copies: dict[int, tuple[Any, Any]] = {}  # Each new container and its tracked copy, by the former's id.
        self._seen: set[int] = set()  # In the row that is being written.
        self._sweep_at = max(_FIRST_SWEEP, 2 * len(changes.objects))
        if changes.row_of(world) is None:
            self._give_row(world)

    def collect(self, into: dict[int, Stored | None]) -> None:
        """Add each row that has changed, or None for one that has gone. Call it only between calls of the API."""
        self._flush(into)
        if len(self._changes.objects) >= self._sweep_at:
            self._sweep()
            self._flush(into)

    def _flush(self, into: dict[int, Stored | None]) -> None:
        stale = self._changes.stale
        while stale:
            row = stale.popitem()[1]
            try:
                into[row.id] = self._write(row) if row.alive else None
            except BaseException:
                stale[row.id] = row
                raise
        self._copies.clear()

    def _write(self, row: Row) -> Stored:
        self._seen.clear()
        if row.parent:
            return Stored(row.id, row.parent.id, _to_json(self._entry(row.parent.value, row.value, row)))
        if _is_large(row.value):
            self._release(row.value, row)
            row.entries = {}
            for key in row.value:
                row.touch_key(key)
            return Stored(row.id, None, _to_json({_name_of(row.value): []}))
        return Stored(row.id, None, _to_json(self._contents(row.value, row)))

    def _encode(self, value: Any, row: Row) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if scalar := _SCALARS.get(kind):
            return {scalar[0]: scalar[1](value)}
        if kind is tuple or kind is frozenset:
            return {"$tuple" if kind is tuple else "$frozen_set": [self._encode(item, row) for item in value]}
        if not isinstance(value, CONTAINERS) and value.__class__ not in _RECORDS and not isinstance(value, Random):
            raise TypeError(f"A state file cannot hold a {kind.__qualname__}: see emulator/state/schema.py")
        home = self._changes.row_of(value)
        if home and home.value is value and not home.parent:
            return {"$row": home.id}
        if (home and home is not row) or id(value) in self._seen or _stands_alone(value):
            if home:
                self._release(value, home)
                home.touch()
            return {"$row": self._give_row(value).id}
        self._seen.add(id(value))
        self._changes.place(value, row)
        return self._contents(value, row)

    def _contents(self, value: Any, row: Row) -> Any:
        if (
            isinstance(value, dict)
            and _name_of(value) == "$map"
            and all(type(key) is str and key[:1] != "$" for key in value)
        ):
            return {key: item if type(item) in _PLAIN else self._item(value, key, row) for key, item in value.items()}
        if isinstance(value, dict | set):
            return {_name_of(value): [self._entry(value, key, row) for key in value]}
        if isinstance(value, list | deque):
            items = []
            for index, item in enumerate(list(value)):
                if (kept := self._tracked(item)) is not item:
                    type(value).__mro__[1].__setitem__(value, index, kept)  # type: ignore[index]
                items.append(self._encode(kept, row))
            return {"$queue": {"limit": value.maxlen, "items": items}} if isinstance(value, deque) else items
        if isinstance(value, Random):
            return {"$mersenne_twister": value.getstate()[1]}
        fields = {}
        for name in attributes(value):
            item = getattr(value, name)
            if (kept := self._tracked(item)) is not item:
                object.__setattr__(value, name, kept)
            fields[name.lstrip("_")] = self._encode(kept, row)
        return {_RECORDS[value.__class__]: fields}

    def _entry(self, container: Any, key: Any, row: Row) -> Any:
        if isinstance(container, set):
            return self._encode(key, row)
        return self._encode(key, row), self._item(container, key, row)

    def _item(self, container: dict[Any, Any], key: Any, row: Row) -> Any:
        item = container[key]
        if (kept := self._tracked(item)) is not item:
            dict.__setitem__(container, key, kept)
        return self._encode(kept, row)

    def _tracked(self, value: Any) -> Any:
        """What the holder of a value has to hold instead, for changes to it to be seen."""
        if type(value) is tuple:
            return tuple(map(self._tracked, value))
        if type(value) not in TRACKED:
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = value, tracked_copy(value)
        return self._copies[id(value)][1]

    def _give_row(self, value: Any) -> Row:
        row = self._changes.new_row(value)
        self._changes.place(value, row)
        row.touch()
        return row

    def _release(self, value: Any, row: Row) -> None:
        """What lies within `value` is leaving `row`."""
        for part in _parts(value):
            if type(part) in (tuple, frozenset):
                self._release(part, row)
            elif self._changes.row_of(part) is row and (row.parent or part is not row.value):
                self._changes.place(part, None)
                self._release(part, row)

    def _sweep(self) -> None:
        """Drop what the world no longer holds. It runs when the rows have doubled, so its cost per row is constant."""
        changes = self._changes
        reached, waiting = {id(self._world)}, [self._world]
        while waiting:
            for part in _parts(waiting.pop()):
                if id(part) not in reached:
                    reached.add(id(part))
                    waiting.append(part)
        for row in changes.objects:
            if id(row.value) not in reached:
                row.drop()
        changes.objects = [row for row in changes.objects if row.alive]
        changes.records = {key: entry for key, entry in changes.records.items() if key in reached}
        self._sweep_at = max(_FIRST_SWEEP, 2 * len(changes.objects))


def _parts(value: Any) -> list[Any]:
    parts: Iterable[Any]
    if isinstance(value, dict):
        parts = (*value, *value.values())
    elif isinstance(value, list | deque | set | tuple | frozenset):
        parts = value
    else:
        parts = (getattr(value, name) for name in attributes(value))
    return [part for part in parts if type(part) not in _LEAVES]


def _is_large(value: Any) -> bool:
    return isinstance(value, dict | set) and len(value) > _LARGE and "selfLink" not in value


def _stands_alone(value: Any) -> bool:
    if isinstance(value, CONTAINERS):
        return _is_large(value) or (isinstance(value, dict) and "selfLink" in value)
    return not is_dataclass(value)


def _name_of(container: Any) -> str:
    if isinstance(container, defaultdict):
        return _DEFAULTS[container.default_factory]
    return "$set" if isinstance(container, set) else "$counts" if isinstance(container, Counter) else "$map"
