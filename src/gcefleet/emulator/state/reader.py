"""Turns rows back into a world."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import MISSING
from random import Random
from typing import Any

from gcefleet.emulator.state.schema import BLANKS, DEFAULTS, RECORDS, SCALARS, WORLD_ROW, Stored, attributes
from gcefleet.emulator.state.tracking import TRACKED, Changes, Row
from gcefleet.emulator.world import World
from gcefleet.emulator.world.tasks import ACTIONS, Task

_MAPS: dict[str, type] = {"$map": dict, "$counts": Counter, "$set": set}
_RANDOM_VERSION = 3  # Of Python's state tuple.


class UnknownNameError(Exception):
    """The rows name a type, an attribute or a task that this release lacks."""


def restore(world: World, rows: Iterable[Stored]) -> Changes:
    """Fill a new world and its parts in place, so that what the rows do not mention keeps its first value."""
    return _Reader(rows).read(world)


class _Reader:
    def __init__(self, rows: Iterable[Stored]) -> None:
        self._changes = Changes()
        self._unread: dict[int, str] = {}
        self._entries = defaultdict[int, list[int]](list)
        self._objects: dict[int, Any] = {}
        self._existing: dict[int, Any] = {}
        self._records: list[Any] = []
        for row in rows:
            self._unread[row.id] = row.data
            if row.parent is not None:
                self._entries[row.parent].append(row.id)
        self._changes.last_id = max(self._unread)

    def read(self, world: World) -> Changes:
        self._existing[WORLD_ROW] = world
        saved = json.loads(self._unread[WORLD_ROW])["$world"]
        for name in attributes(world):
            part, data = getattr(world, name), saved.get(name.lstrip("_"))
            if isinstance(data, dict) and "$row" in data and isinstance(part, (Random, *RECORDS.values())):
                self._existing[data["$row"]] = part
        self._object(WORLD_ROW)
        for record in self._records:
            record.restored()
        for unreached in self._unread:
            Row(self._changes, unreached, None).drop()
        return self._changes

    def _object(self, number: int) -> Any:
        if number not in self._objects:
            row = Row(self._changes, number, None)
            self._changes.objects.append(row)
            value = self._decode(json.loads(self._unread.pop(number)), row, whole=True)
            if number in self._entries:
                row.entries = {}
                for entry_number in sorted(self._entries[number]):
                    entry = Row(self._changes, entry_number, None, row)
                    entry.value = self._add(value, json.loads(self._unread.pop(entry_number)), entry)
                    row.entries[entry.value] = entry
        return self._objects[number]

    def _decode(self, data: Any, row: Row, whole: bool = False) -> Any:
        """`whole` says that the data is the row's own object, and not something within it."""
        if type(data) is list:
            items = self._begin(TRACKED[list](), row, whole)
            list.extend(items, [self._decode(item, row) for item in data])
            return items
        if type(data) is not dict:
            return data
        name = next(iter(data), "")
        if not name.startswith("$"):
            document = self._begin(TRACKED[dict](), row, whole)
            dict.update(document, {key: self._decode(item, row) for key, item in data.items()})
            return document
        if name in SCALARS:
            return SCALARS[name][2](data[name])
        if name == "$row":
            return self._object(data[name])
        return self._tagged(name, data[name], row, whole)

    def _tagged(self, name: str, contents: Any, row: Row, whole: bool) -> Any:
        existing = self._existing.get(row.id) if whole else None
        if name in ("$tuple", "$frozen_set"):
            return (tuple if name == "$tuple" else frozenset)(self._decode(item, row) for item in contents)
        if name in _MAPS or name in DEFAULTS:
            value = TRACKED[_MAPS[name]]() if name in _MAPS else TRACKED[defaultdict](DEFAULTS[name])
            self._begin(value, row, whole)
            for entry in contents:
                self._add(value, entry, row)
        elif name == "$queue":
            value = self._begin(TRACKED[deque]((), contents["limit"]), row, whole)
            deque.extend(value, [self._decode(item, row) for item in contents["items"]])
        elif name == "$mersenne_twister":
            value = existing or Random()
            value.setstate((_RANDOM_VERSION, tuple(contents), None))
            self._begin(value, row, whole)
        elif name in RECORDS:
            kind: Any = RECORDS[name]
            value = existing or (BLANKS[kind]() if kind in BLANKS else kind.__new__(kind))
            self._fill(self._begin(value, row, whole), contents, row)
        else:
            raise UnknownNameError(name)
        return value

    def _begin(self, value: Any, row: Row, whole: bool) -> Any:
        """Make an object known before its contents are read, since they may lead back to it."""
        self._changes.place(value, row)
        if whole:
            row.value = self._objects[row.id] = value
        return value

    def _add(self, container: Any, entry: Any, row: Row) -> Any:
        if isinstance(container, set):
            set.add(container, key := self._decode(entry, row))
        else:
            dict.__setitem__(container, key := self._decode(entry[0], row), self._decode(entry[1], row))
        return key

    def _fill(self, record: Any, saved: dict[str, Any], row: Row) -> None:
        names = attributes(record)
        by_saved_name = {name.lstrip("_"): name for name in names}
        for key, item in saved.items():
            if key not in by_saved_name:
                raise UnknownNameError(key)
            object.__setattr__(record, by_saved_name.pop(key), self._decode(item, row))
        for name in by_saved_name.values():
            if not hasattr(record, name):
                field = record.__dataclass_fields__[name]
                object.__setattr__(record, name, field.default_factory() if field.default is MISSING else field.default)
            row.touch()
        if isinstance(record, Task) and record.name not in ACTIONS:
            raise UnknownNameError(record.name)
        if hasattr(record, "restored"):
            self._records.append(record)
