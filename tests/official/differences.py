"""The tables of docs/differences.md, which are the only list of them."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).resolve().parents[2] / "docs" / "differences.md"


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
        Difference(_code(types), _code(attributes), tuple(official.split(", ")), tuple(ours.split(", ")))
        for types, attributes, official, ours, _ in _rows("Plans")
    ]


def added_to(type_name):
    """The paths that the official type lacks, each with a dot at its end, or "The type" if it lacks that."""
    kind = type_name.removeprefix("google_compute_")
    cells = [cell for types, cell, _ in _rows("Additions") if any(fnmatchcase(kind, each) for each in _code(types))]
    return tuple(path for cell in cells for path in [f"{path}." for path in _code(cell)] or [cell])


def _rows(heading):
    section = PAGE.read_text().partition(f"## {heading}")[2].partition("\n## ")[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if line.startswith("| `")]


def _code(cell):
    return tuple(re.findall(r"`(.*?)`", cell))
