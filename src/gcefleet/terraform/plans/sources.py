"""Finding a resource's block in the .tf files, when they are at hand. A plan names no file and no line."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from gcefleet.terraform import UnreadableError, hcl
from gcefleet.terraform.directory import WorkingDirectory, module_files
from gcefleet.terraform.plans.plan import Planned, SavedPlan, call_names


class Source(NamedTuple):
    file: Path
    block: hcl.Item

    @property
    def line(self) -> int:
        return self.block.line

    def has_dynamic(self, name: str) -> bool:
        return any(item.keys == ("dynamic", name) for item in self.block.walk())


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
            with suppress(OSError, LookupError, UnreadableError):
                for file, text in module_files(self._folder(names)).items():
                    with suppress(UnreadableError):
                        # JSON has no lines to point at, and does not set its dynamic blocks apart.
                        for item in () if file.suffix == ".json" else hcl.parse_module(file, text):
                            found.setdefault(item.keys, Source(file, item))
        return self._blocks[names]

    def _folder(self, names: tuple[str, ...]) -> Path:
        if not names:
            return self._root
        if self._is_local(names):
            return self._folder(names[:-1]) / self._plan.calls[names].source
        return WorkingDirectory(self._root).modules()[".".join(names)]
