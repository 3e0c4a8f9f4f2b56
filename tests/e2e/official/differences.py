"""The tables of docs/reference/differences.md, which are the only list of them."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from dev.reference.differences import code, rows


class Difference(NamedTuple):
    kinds: tuple
    attributes: tuple
    official: tuple
    ours: tuple

    def covers(self, kind, attribute, official, ours):
        return (
            any(fnmatchcase(kind, pattern) for pattern in self.kinds)
            and any(fnmatchcase(attribute, each) or fnmatchcase(attribute, f"{each}.*") for each in self.attributes)
            and official in self.official
            and ours in self.ours
        )


def deliberate():
    return [
        Difference(code(types), code(attributes), tuple(official.split(", ")), tuple(ours.split(", ")))
        for types, attributes, official, ours, _ in rows("Plans")
    ]


def added_to(type_name):
    """The paths that the official type lacks, each with a dot at its end, or "The type" if it lacks that."""
    kind = type_name.removeprefix("google_compute_")
    cells = [cell for types, cell, _ in rows("Additions") if any(fnmatchcase(kind, each) for each in code(types))]
    return tuple(path for cell in cells for path in [f"{path}." for path in code(cell)] or [cell])
