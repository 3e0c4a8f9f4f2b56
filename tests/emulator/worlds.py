"""Compares worlds, without the help of the code that saves them."""

from collections import Counter, defaultdict, deque
from enum import Enum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from random import Random

from gcefleet.emulator.catalog import Catalog
from gcefleet.emulator.fleet.supply import INSTANCE
from gcefleet.emulator.state.codec import Writer, restore
from gcefleet.emulator.state.tracking import Rows
from gcefleet.emulator.world import World
from gcefleet.emulator.world.clock import Clock

_VALUES = (str, int, float, type(None), Enum, IPv4Address, IPv4Network, IPv6Address, IPv6Network)


def picture(world):
    """Everything that the world holds: its types, its order, and which parts are one and the same object."""
    numbers = {}

    def draw(value):
        if isinstance(value, _VALUES):
            return type(value), value
        if isinstance(value, tuple):
            return tuple(map(draw, value))
        if value == INSTANCE:  # A constant: nothing changes it, so it does not matter who shares it.
            return contents(value)
        if id(value) in numbers:
            return numbers[id(value)]
        numbers[id(value)] = len(numbers)
        return contents(value)

    def contents(value):
        if isinstance(value, dict):
            kind = value.default_factory if isinstance(value, defaultdict) else isinstance(value, Counter)
            return "map", kind, [(draw(key), draw(item)) for key, item in value.items()]
        if isinstance(value, list | deque):
            return getattr(value, "maxlen", "list"), list(map(draw, value))
        if isinstance(value, set | frozenset):
            return "set", list(map(draw, sorted(value, key=lambda item: str(getattr(item, "link", item)))))
        if isinstance(value, Random | Catalog):
            return value.getstate() if isinstance(value, Random) else "catalog"
        names = {*getattr(value.__class__, "__slots__", ()), *getattr(value, "__dict__", ())}
        parts = {name: getattr(value, name) for name in sorted(names)}
        if isinstance(value, Clock):  # Only the order of the pending events can be seen.
            parts.update(_sequence=None, _queue=tuple(event for *_, event in sorted(value._queue) if event.pending))
        return value.__class__, {name: draw(part) for name, part in parts.items()}

    return draw(world)


class Shadow:
    """Saves a world to rows in memory."""

    def __init__(self, world, rows=None):
        self.rows = rows or {}
        self._writer = Writer(world, restore(world, rows.values()) if rows else Rows())

    def save(self):
        changed = {}
        self._writer.collect(changed)
        self.rows = {number: row for number, row in (self.rows | changed).items() if row}
        return changed

    def reload(self):
        self.save()
        restore(world := World(), self.rows.values())
        return world


def difference(one, other):
    """Where two worlds first differ, or None. It says more than a comparison of their huge pictures."""

    def find(left, right, path):
        if left == right:
            return None
        if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
            return next(filter(None, (find(left[key], right[key], f"{path}.{key}") for key in left)))
        if isinstance(left, list | tuple) and type(left) is type(right) and len(left) == len(right):
            return next(filter(None, (find(*pair, path) for pair in zip(left, right, strict=True))))
        return f"{path}: {left!r:.300} != {right!r:.300}"

    return find(picture(one), picture(other), "world")
