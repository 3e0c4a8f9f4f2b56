"""What one command's configuration uses of the differences between a type of ours and the pinned version's."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from gcefleet.standin.fit import Fit
from gcefleet.standin.members import Member, unpack
from gcefleet.standin.overrides import is_official_source
from gcefleet.standin.saved_plans import official_changes
from gcefleet.terraform import UnreadableError
from gcefleet.terraform.command import Command
from gcefleet.terraform.mentions import Mentions, Names
from gcefleet.terraform.plans import archive
from gcefleet.terraform.plans.archive import type_of
from gcefleet.terraform.state import StoredState, resources_in
from gcefleet.text import decode

# These read a state as it is, where a plan has us upgrade it. So they need each addition that it holds.
_READ_STATE = ("show", "state show", "console", "graph", "import")
_TARGETING = ("target", "target-file", "exclude", "exclude-file")
# The others store nothing, or are not known to us. They are shown every addition.
_STORE = (*_READ_STATE, "plan", "apply", "destroy", "refresh", "taint", "untaint", "state mv", "state rm", "query")


class Use(msgspec.Struct):
    shown: set[Names] = set()  # Additions of ours.
    written: set[Names] = set()  # Arguments that we do not know, or not in that form, and that some block sets.
    ignored: set[Names] = set()  # What ignore_changes lists in some block.
    named: list[Names] = []  # Outputs that we do not know.
    spare: str = "id"  # An output on which nothing depends, if there is one.


class Usage:
    """A type is written as in a reference, with `data.` before a data source."""

    def __init__(self, command: Command, *, is_beta: bool) -> None:
        self._command, self._file, self._is_beta = command, command.input_file, is_beta
        self._other = "" if is_beta else "google-beta"  # A module's `google` may be either.
        self._shows_all = command.name not in _STORE
        self._reads_state = command.name in _READ_STATE or command.has(*_TARGETING) or bool(command.plan_file)

    def may_concern(self, type_name: str) -> bool:
        return self._shows_all or not self._mentions or self._mentions.has(type_name) or type_name in self._stored

    def of(self, type_name: str, fit: Fit) -> Use:
        use, mentions = Use(), self._mentions
        use.ignored = mentions.ignored(type_name) if mentions and fit else set()
        for level in fit.levels():
            for name, added in level.added.items():
                if self._shows(type_name, (*level.path, name), added, use.ignored):
                    use.shown.add((*level.path, name))
            for name in (*level.unknown, *level.wider):
                path, member = (*level.path, name), level.theirs[name]
                if member.settable and (not mentions or mentions.sets(type_name, path)):
                    use.written.add(path)
                is_output = name in level.unknown and (member.computed or _holds_outputs(member.members))
                if is_output and (not mentions or mentions.names(type_name, path)):
                    use.named.append(path)
        outputs = [name for name, each in fit.theirs.items() if each.type == "string" and not each.settable]
        spares = [name for name in (*outputs, "id", "project") if name in fit.theirs and name not in fit.unknown]
        if mentions and any(level.added for level in fit.levels()) and not self._shows_all:
            spares.sort(key=lambda name: name not in outputs or mentions.has(name))  # That needs no parsing.
            use.spare = next((name for name in spares if not mentions.names(type_name, (name,))), use.spare)
        return use

    def _shows(self, type_name: str, path: Names, member: Member, ignored: set[Names]) -> bool:
        if (planned := _values(self._planned.get(type_name, []), path)) is not None:
            return bool(planned)  # A saved plan can be read only in the shape in which it was written.
        if self._shows_all or not (mentions := self._mentions):
            return True
        stored = _values(self._stored.get(type_name, []), path) or []
        # Only a refresh moves a value from the state into the record.
        if any(self._reads_state or (member.settable and not member.is_default(each)) for each in stored):
            return True
        is_ignored = any(each[: len(path)] == path for each in ignored)
        return is_ignored or mentions.sets(type_name, path) or mentions.names(type_name, path)

    @cached_property
    def _mentions(self) -> Mentions | None:
        """None if some of the configuration is out of reach."""
        if self._file and (copy := archive.configuration(self._file)) is not None:
            return Mentions(copy, self._other)
        with suppress(OSError, UnreadableError):
            if self._command.name in (*_STORE, "validate", "test"):
                return Mentions(self._command.directory.sources() | dict(self._test_files()), self._other)
        return None

    def _is_own(self, provider: str) -> bool:
        return is_official_source(provider) and ('/google-beta"]' in provider) == self._is_beta

    def _test_files(self) -> Iterator[tuple[Path, str]]:
        root = self._command.directory.path
        for folder in (root, root / self._command.value("test-directory", "tests")):
            for file in folder.glob("*.t*test.*") if self._command.name == "test" else ():
                yield file, decode(file.read_bytes())

    @cached_property
    def _planned(self) -> dict[str, list[Any]]:
        found: defaultdict[str, list[Any]] = defaultdict(list)
        for each in official_changes(self._file) if self._file else ():
            if self._is_own(each.provider):
                found[type_of(each.address)] += map(unpack, each.change.values)
        return found

    @cached_property
    def _stored(self) -> dict[str, list[Any]]:
        command, blocks = self._command, None
        if self._file:
            with suppress(OSError):
                blocks = resources_in(archive.part(self._file, archive.STATE) or self._file.read_bytes())
        elif self._reads_state or not command.refreshes:
            blocks = StoredState(command).resources()
        found: defaultdict[str, list[Any]] = defaultdict(list)
        with suppress(LookupError, TypeError):  # Terraform will say what is wrong with it.
            for block in map(msgspec.json.decode, blocks or ()):
                if self._is_own(block["provider"]):
                    name = f"data.{block['type']}" if block["mode"] == "data" else block["type"]
                    found[name] += [each["attributes"] for each in block["instances"]]
        return found


def _holds_outputs(members: Any) -> bool:
    return any(each.computed or _holds_outputs(each.members) for each in (members or {}).values())


def _values(holders: list[Any], path: Names) -> list[Any] | None:
    """Those that are there, even if null. None if there is no object that could hold one."""
    objects = [each for each in holders if isinstance(each, dict)]
    if len(path) == 1:
        return [each[path[0]] for each in objects if path[0] in each] if objects else None
    inner = (each.get(path[0]) for each in objects)
    return _values([item for each in inner for item in (each if isinstance(each, list) else [each])], path[1:])
