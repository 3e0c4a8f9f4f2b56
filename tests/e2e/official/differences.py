"""The deliberate differences in plans, from differences.toml, and the additions that the manual lists."""

import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from dev.reference.differences import code, rows


class Difference(NamedTuple):
    types: list
    attributes: list
    official: list
    ours: list
    general: bool = False

    def covers(self, kind, attribute, official, ours):
        return (
            any(fnmatchcase(kind, pattern) for pattern in self.types)
            and any(fnmatchcase(attribute, each) or fnmatchcase(attribute, f"{each}.*") for each in self.attributes)
            and official in self.official
            and ours in self.ours
        )


def deliberate():
    listed = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
    return [Difference(**each) for each in listed["difference"]]


def added_to(type_name):
    """The paths that the official type lacks, each with a dot at its end, or "The type" if it lacks that."""
    kind = type_name.removeprefix("google_compute_")
    cells = [cell for types, cell, _ in rows("Additions") if any(fnmatchcase(kind, each) for each in code(types))]
    return tuple(path for cell in cells for path in [f"{path}." for path in code(cell)] or [cell])
