"""The table of deliberate differences in docs/differences.md, which is the only list of them."""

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
    section = PAGE.read_text().partition("## Plans")[2].partition("\n## ")[0]
    rows = [line.split("|")[1:5] for line in section.splitlines() if line.startswith("| `")]
    return [
        Difference(
            *(tuple(re.findall(r"`(.*?)`", cell)) for cell in row[:2]),
            *(tuple(cell.strip().split(", ")) for cell in row[2:]),
        )
        for row in rows
    ]
