"""Finding a resource's block in the .tf files, when they are at hand. A plan names no file and no line."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gcefleet.terraform.plans.plan import Planned, SavedPlan, call_names

_HEADER = re.compile(r'^[ \t]*(resource|data|module)((?:[ \t]+"?[\w-]+"?){1,2})[ \t]*\{', re.MULTILINE)


class Source(NamedTuple):
    file: Path
    line: int
    text: str  # Up to the next such block.

    def has_dynamic(self, block: str) -> bool:
        return bool(re.search(rf'\bdynamic\s+"?{block}\b', self.text))


class Sources:
    def __init__(self, plan: SavedPlan, root: Path) -> None:
        self._plan, self._root = plan, root
        self._blocks: dict[tuple[str, ...], dict[tuple[str, ...], Source]] = {}

    def block(self, resource: Planned) -> Source | None:
        return self._in(call_names(resource.module)).get(("resource", resource.type, resource.name))

    def nearest_own(self, resource: Planned) -> Source | None:
        """Its block or, for a module that was downloaded, the call to that module."""
        names = call_names(resource.module)
        for depth, name in enumerate(names):
            if not self._is_local(names[: depth + 1]):
                return self._in(names[:depth]).get(("module", name))
        return self.block(resource)

    def _is_local(self, names: tuple[str, ...]) -> bool:
        return names in self._plan.calls and self._plan.calls[names].source.startswith(("./", "../"))

    def _in(self, names: tuple[str, ...]) -> dict[tuple[str, ...], Source]:
        if names not in self._blocks:
            found: dict[tuple[str, ...], Source] = {}
            self._blocks[names] = found
            with suppress(OSError, ValueError, LookupError, TypeError):
                folder = self._folder(names)
                for file in sorted([*folder.glob("*.tofu"), *folder.glob("*.tf")], key=_is_override):
                    if file.is_file():
                        found |= _blocks(file) | found
        return self._blocks[names]

    def _folder(self, names: tuple[str, ...]) -> Path:
        if not names:
            return self._root
        if self._is_local(names):
            return self._folder(names[:-1]) / self._plan.calls[names].source
        manifest = json.loads((self._root / ".terraform/modules/modules.json").read_bytes())
        return self._root / str({each["Key"]: each["Dir"] for each in manifest["Modules"]}[".".join(names)])


def _is_override(file: Path) -> tuple[bool, str]:
    return file.stem.endswith("override"), file.name


def _blocks(file: Path) -> dict[tuple[str, ...], Source]:
    text = file.read_text("utf-8-sig", errors="replace")
    headers = list(_HEADER.finditer(text))
    found, line, position = {}, 1, 0
    for header, end in zip(headers, [*(each.start() for each in headers[1:]), len(text)], strict=False):
        line += text.count("\n", position, header.start())
        position = header.start()
        found[header[1], *header[2].replace('"', "").split()] = Source(file, line, text[position:end])
    return found
