"""Turns a world into rows, and rows back into a world.

A value is written inside the row of whatever holds it. It gets a row of its own, and is referred to as `{"$row": id}`,
if it is a resource or an index, or turns out to be held in two places, which must still share it after a restart.
"""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import MISSING, is_dataclass
from random import Random
from typing import Any

from gcefleet.emulator.state.schema import BLANKS, DEFAULTS, RECORDS, SCALARS, WORLD_ROW, Stored, attributes
from gcefleet.emulator.state.tracking import CountingIndex, Index, Row, Rows
from gcefleet.emulator.world import World
from gcefleet.emulator.world.clock import ACTIONS, Task

_LARGE = 32  # A map with more entries becomes an Index.
_FIRST_SWEEP = 2000
_RANDOM_VERSION = 3  # Of Python's state tuple.

_PLAIN = frozenset({str, int, bool, type(None)})
_SCALARS = {kind: (name, to_text) for name, (kind, to_text, _) in SCALARS.items()}
_RECORDS = {kind: name for name, kind in RECORDS.items()}
_DEFAULTS: dict[object, str] = {kind: name for name, kind in DEFAULTS.items()}
_MAPS: dict[str, type] = {"$map": dict, "$counts": Counter, "$set": set}
_INDEXES: dict[type, type[Index]] = {dict: Index, Counter: CountingIndex}
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Writer:
    def __init__(self, world: World, rows: Rows) -> None:
        self._rows = rows
        self._indexes: dict[int, tuple[Any, Index]] = {}  # Each map that has just been replaced, by its id.
        self._sweep_at = max(_FIRST_SWEEP, 2 * len(rows.objects))
        if not rows.objects:
            rows.add(world)

    def collect(self, into: dict[int, Stored | None]) -> None:
        """Add each row that has changed, or None for one that has gone. Call it only between calls of the API."""
        rows = self._rows
        rows.find_changes()
        while rows.stale:
            row = rows.stale.popitem()[0]
            try:
                into[row.id] = Stored(row.id, row.parent.id if row.parent else None, _to_json(self._write(row)))
            except BaseException:
                rows.outdate(row)
                raise
        self._indexes.clear()
        if len(rows.objects) >= self._sweep_at:  # When the rows have doubled, so that the cost per row is constant.
            rows.sweep()
            self._sweep_at = max(_FIRST_SWEEP, 2 * len(rows.objects))
        into |= dict.fromkeys(rows.dropped)
        rows.dropped.clear()

    def _write(self, row: Row) -> Any:
        self._rows.release(row)
        row.refers_to = []
        if row.parent:
            data = self._entry(row.parent.value, row.value, row)
        elif isinstance(row.value, Index):
            self._rows.add_entries(row)
            data = {_name_of(row.value): []}
        else:
            data = self._contents(row.value, row)
        row.snapshot = row.contents()
        return data

    def _encode(self, value: Any, row: Row) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if scalar := _SCALARS.get(kind):
            return {scalar[0]: scalar[1](value)}
        if kind is tuple or kind is frozenset:
            return {"$tuple" if kind is tuple else "$frozen_set": [self._encode(item, row) for item in value]}
        if not isinstance(value, (dict, list, set, deque, Random)) and kind not in _RECORDS:
            raise TypeError(f"A state file cannot hold a {kind.__qualname__}: see emulator/state/schema.py")
        home = self._rows.homes.get(id(value))
        if home is None and not _stands_alone(value):
            return self._contents(value, row)
        if home is None or home.parent or home.value is not value:
            if home:
                self._rows.outdate(home)
            home = self._rows.add(value)
        row.refers_to.append(home)
        return {"$row": home.id}

    def _contents(self, value: Any, row: Row) -> Any:
        self._rows.place(value, row)
        if type(value) is dict and all(type(key) is str and key[:1] != "$" for key in value):
            return {key: item if type(item) in _PLAIN else self._item(value, key, row) for key, item in value.items()}
        if isinstance(value, dict | set):
            return {_name_of(value): [self._entry(value, key, row) for key in value]}
        if isinstance(value, list | deque):
            items = []
            for position, item in enumerate(list(value)):
                value[position] = kept = self._indexed(item)
                items.append(self._encode(kept, row))
            return {"$queue": {"limit": value.maxlen, "items": items}} if isinstance(value, deque) else items
        if isinstance(value, Random):
            return {"$mersenne_twister": value.getstate()[1]}
        fields = {}
        for name in attributes(value):
            item = getattr(value, name)
            if (kept := self._indexed(item)) is not item:
                object.__setattr__(value, name, kept)  # The record may be frozen.
            fields[name.lstrip("_")] = self._encode(kept, row)
        return {_RECORDS[type(value)]: fields}

    def _entry(self, container: Any, key: Any, row: Row) -> Any:
        if isinstance(container, set):
            return self._encode(key, row)
        return self._encode(key, row), self._item(container, key, row)

    def _item(self, container: dict[Any, Any], key: Any, row: Row) -> Any:
        item = dict.__getitem__(container, key)  # Saving is no use of an Index.
        if (kept := self._indexed(item)) is not item:
            dict.__setitem__(container, key, kept)
        return self._encode(kept, row)

    def _indexed(self, value: Any) -> Any:
        """The Index that takes the place of a map, or else the value. So a world with no file pays nothing."""
        if type(value) is tuple:
            return tuple(map(self._indexed, value))
        # A map that has a home may have other holders, which would keep the old one.
        if type(value) not in _INDEXES or id(value) in self._rows.homes or not _grows_with_the_world(value):
            return value
        if id(value) not in self._indexes:
            self._indexes[id(value)] = value, _INDEXES[type(value)](value)
        return self._indexes[id(value)][1]


def _is_resource(value: Any) -> bool:
    return isinstance(value, dict) and "selfLink" in value


def _grows_with_the_world(entries: dict[Any, Any]) -> bool:
    """Whether it is large, or leads to records or resources, of which each may be."""
    if not entries or _is_resource(entries):
        return False
    key, item = next(iter(entries.items()))
    return len(entries) > _LARGE or type(key) in _RECORDS or type(item) in _RECORDS or _is_resource(item)


def _stands_alone(value: Any) -> bool:
    if isinstance(value, (dict, list, set, deque)):
        return isinstance(value, Index) or _is_resource(value)
    return not is_dataclass(value)


def _name_of(container: Any) -> str:
    if isinstance(container, defaultdict):
        return _DEFAULTS[container.default_factory]
    return "$set" if isinstance(container, set) else "$counts" if isinstance(container, Counter) else "$map"


class UnknownNameError(Exception):
    """The rows name a type, an attribute or a task that this release lacks."""


def restore(world: World, stored: Iterable[Stored]) -> Rows:
    """Fill a new world and its parts in place, so that what the rows do not mention keeps its first value."""
    return _Reader(stored).read(world)


class _Reader:
    def __init__(self, stored: Iterable[Stored]) -> None:
        self._unread: dict[int, str] = {}
        self._entries = defaultdict[int, list[int]](list)
        self._read: dict[int, Row] = {}
        self._existing: dict[int, Any] = {}
        self._records: list[Any] = []
        self._outdated: list[Row] = []
        for row in stored:
            self._unread[row.id] = row.data
            if row.parent is not None:
                self._entries[row.parent].append(row.id)
        self._rows = Rows(max(self._unread))

    def read(self, world: World) -> Rows:
        self._existing[WORLD_ROW] = world
        saved = json.loads(self._unread[WORLD_ROW])["$world"]
        for name in attributes(world):
            part, data = getattr(world, name), saved.get(name.lstrip("_"))
            if isinstance(data, dict) and "$row" in data and isinstance(part, (Random, *RECORDS.values())):
                self._existing[data["$row"]] = part
        self._row(WORLD_ROW)
        for record in self._records:
            record.restored()
        for row in self._read.values():
            if row.entries is None:
                row.snapshot = row.contents()
        for row in self._outdated:
            self._rows.outdate(row)
        self._rows.dropped += self._unread
        return self._rows

    def _row(self, number: int) -> Row:
        if number not in self._read:
            row = self._read[number] = Row(number, None)
            self._rows.objects.append(row)
            self._decode(json.loads(self._unread.pop(number)), row, whole=True)
            if row.value is None:
                raise ValueError(f"Row {number} holds no object")
            for entry_number in sorted(self._entries.get(number, ())):
                data = json.loads(self._unread.pop(entry_number))
                if row.entries is None:  # Earlier releases also split large sets and defaultdicts.
                    self._add(row.value, data, row)
                    self._rows.dropped.append(entry_number)
                    self._outdated.append(row)
                else:
                    entry = self._read[entry_number] = Row(entry_number, None, row)
                    entry.value = self._add(row.value, data, entry)
                    row.entries[entry.value] = entry
        return self._read[number]

    def _decode(self, data: Any, row: Row, whole: bool = False) -> Any:
        """`whole` says that the data is the row's own object, and not something within it."""
        if type(data) is list:
            self._begin(data, row, whole)
            data[:] = [self._decode(item, row) for item in data]
        elif type(data) is dict:
            if (name := next(iter(data), "")).startswith("$"):
                return self._tagged(name, data[name], row, whole)
            self._begin(data, row, whole)
            for key, item in data.items():
                if type(item) not in _PLAIN:
                    data[key] = self._decode(item, row)
        return data

    def _tagged(self, name: str, contents: Any, row: Row, whole: bool) -> Any:
        if name in SCALARS:
            return SCALARS[name][2](contents)
        if name == "$row":
            row.refers_to.append(other := self._row(contents))
            return other.value
        if name in ("$tuple", "$frozen_set"):
            return (tuple if name == "$tuple" else frozenset)(self._decode(item, row) for item in contents)
        existing = self._existing.get(row.id) if whole else None
        if whole and not contents and _MAPS.get(name) in _INDEXES:
            value, row.entries = self._begin(_INDEXES[_MAPS[name]](), row, whole), {}
        elif name in _MAPS or name in DEFAULTS:
            value = self._begin(_MAPS[name]() if name in _MAPS else defaultdict(DEFAULTS[name]), row, whole)
            for entry in contents:
                self._add(value, entry, row)
        elif name == "$queue":
            value = self._begin(deque(maxlen=contents["limit"]), row, whole)
            value.extend([self._decode(item, row) for item in contents["items"]])
        elif name == "$mersenne_twister":
            value = self._begin(existing or Random(), row, whole)
            value.setstate((_RANDOM_VERSION, tuple(contents), None))
        elif name in RECORDS:
            kind: Any = RECORDS[name]
            value = existing or (BLANKS[kind]() if kind in BLANKS else kind.__new__(kind))
            self._fill(self._begin(value, row, whole), contents, row)
        else:
            raise UnknownNameError(name)
        return value

    def _begin(self, value: Any, row: Row, whole: bool) -> Any:
        """Make an object known before its contents are read, since they may lead back to it."""
        self._rows.place(value, row)
        if whole:
            row.value = value
        return value

    def _add(self, container: Any, entry: Any, row: Row) -> Any:
        if isinstance(container, set):
            container.add(key := self._decode(entry, row))
        else:
            dict.__setitem__(container, key := self._decode(entry[0], row), self._decode(entry[1], row))
        return key

    def _fill(self, record: Any, saved: dict[str, Any], row: Row) -> None:
        by_saved_name = {name.lstrip("_"): name for name in attributes(record)}
        for key, item in saved.items():
            if key not in by_saved_name:
                raise UnknownNameError(key)
            object.__setattr__(record, by_saved_name.pop(key), self._decode(item, row))
        for name in by_saved_name.values():
            if not hasattr(record, name):
                field = record.__dataclass_fields__[name]
                object.__setattr__(record, name, field.default_factory() if field.default is MISSING else field.default)
            self._outdated.append(row)
        if isinstance(record, Task) and record.name not in ACTIONS:
            raise UnknownNameError(record.name)
        if hasattr(record, "restored"):
            self._records.append(record)
