"""The rows of docs/reference/differences.md that concern one type.

They are copied as they are, so a link in one must start with `../` to work from docs/resources too.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from gcefleet.model import Resource
from gcefleet.model.diff import chains

PAGE = Path(__file__).resolve().parents[2] / "docs/reference/differences.md"


def rows(heading: str) -> list[list[str]]:
    section = PAGE.read_text(encoding="utf-8").partition(f"## {heading}")[2].partition("\n## ")[0]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in section.splitlines() if line.startswith("| `")]


def code(cell: str) -> tuple[str, ...]:
    return tuple(re.findall(r"`(.*?)`", cell))


def additions(resource: type[Resource]) -> str:
    return "\n".join(
        f"- Added: {what.replace('The ', 'the ')} ({source})." for what, source in _about(resource, "Additions")
    )


def plans(resource: type[Resource]) -> str:
    if any(what == "The type" for what, _ in _about(resource, "Additions")):
        return ""
    paths = [".".join(link.name for link in chain) for chain in chains(resource)]
    lines = []
    for arguments, difference in _about(resource, "Plans"):
        if own := [each for each in code(arguments) if any(fnmatchcase(path, each) for path in paths)]:
            lines.append(f"| {', '.join(f'`{each}`' for each in own)} | {difference} |")
    return "\n".join(["| Arguments | Difference |", "|---|---|", *lines]) if lines else ""


def _about(resource: type[Resource], heading: str) -> Iterator[list[str]]:
    kind = resource.terraform.removeprefix("google_compute_")
    return (rest for types, *rest in rows(heading) if any(fnmatchcase(kind, each) for each in code(types)))
