"""What a cloned state's data sources last read. A made-up value would show changes that nobody asked for.

The protocol gives no address, so a read is known by its arguments, some of which the official provider rewrites.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from gcefleet.compute.links import name_of, segment
from gcefleet.standin.members import Members, conformed, essence
from gcefleet.standin.routing import DATA
from gcefleet.terraform.values import Object


class LastReads:
    def __init__(self, state: Path) -> None:
        self._by_type: defaultdict[str, list[Object]] = defaultdict(list)
        for block in msgspec.json.decode(state.read_bytes())["resources"]:
            if block["mode"] == "data":
                self._by_type[DATA + block["type"]] += [each["attributes"] for each in block["instances"]]

    def find(self, name: str, config: Object, members: Members, default_project: str) -> Object | None:
        given = {key: each for key, each in config.items() if members[key].is_set(each)}
        stored = (conformed(each, members) for each in self._by_type[name])
        fitting = [each for each in stored if all(_is_same(value, each[key]) for key, value in given.items())]
        paths = (each for each in given.values() if isinstance(each, str))
        if project := next(filter(None, (segment(each, "projects") for each in paths)), ""):
            fitting = [each for each in fitting if each.get("project") in (project, None, "")]

        def rank(read: Object) -> tuple[bool, int]:
            version = str(read.get("version"))  # If none is named, the latest is meant.
            return default_project in (read.get("project"), read.get("project_id")), int(
                version
            ) if version.isdecimal() else 0

        return max(fitting, key=rank, default=None)


def _is_same(given: Any, stored: Any) -> bool:
    if isinstance(given, str) and isinstance(stored, str):
        return given == "latest" or stored in (given, name_of(given)) or name_of(stored) == given
    return bool(essence(given) == essence(stored))
