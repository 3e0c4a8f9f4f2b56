"""The state that a Terraform command works on: how it differs from every other, and what it holds."""

import asyncio
import base64
import hashlib
import json
import logging
import os
import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import msgspec

from gcefleet.client.urls import is_loopback
from gcefleet.compute.catalog import RESOURCES
from gcefleet.compute.operations import STATE_DIGITS
from gcefleet.compute.resource import Managed
from gcefleet.model import Json
from gcefleet.model.private import Private
from gcefleet.model.schema import upgrade
from gcefleet.terraform import UnreadableError
from gcefleet.terraform.command import Command, command_of
from gcefleet.terraform.directory import WorkingDirectory
from gcefleet.terraform.plans import archive
from gcefleet.terraform.state import StoredState, resources_in
from gcefleet.terraform.values import DiagnosticError
from gcefleet.text import decode

_JOURNAL_NAMES = ("bucket", "prefix", "key", "path", "container_name", "organization", "workspaces", "secret_suffix")
_FORMER = "former"
_FORGETS = re.compile(r'\bremoved"?\s*[{:]|\bdestroy"?\s*[=:]\s*false')
_GOES_WITH_A_VM = re.compile(r"/(disks|addresses)/")

log = logging.getLogger(__name__)


class Holder(NamedTuple):
    address: str
    resource: Managed
    private: Private
    tainted: bool
    creates_first: bool
    deposed: bool
    needs: list[str]  # Addresses, without their keys.


class State:
    def __init__(self, terraform_pid: int | None) -> None:
        self._pid = terraform_pid
        self._reading: asyncio.Task[dict[str, Holder] | None] | None = None

    @cached_property
    def command(self) -> Command:
        return command_of(self._pid) if self._pid else Command()

    @property
    def run(self) -> str:
        return self.command.id

    @property
    def saves_at_once(self) -> bool:
        return bool(self._pid and self._stored.file)

    @cached_property
    def name(self) -> str:
        if self._is_in_memory:
            return self.run
        location = (
            [self._stored.backend.settings.get(name) for name in _JOURNAL_NAMES]
            if self._stored.backend.is_declared
            else []
        )
        return _digest(self.command.options.get("state", []), location) if self._pid else ""

    @cached_property
    def marks(self) -> list[str]:
        """A local state has no lineage until its first write. Once it holds something, a copy is the same state."""
        known_as: list[object]
        if self._is_in_memory:
            known_as = [self.run]
        elif self._stored.file is None:
            known_as = [self._remote_location()]
        else:
            place, stored = [socket.gethostname(), str(self._stored.file)], self._stored.glance()
            known_as = [place]
            if stored and stored.lineage:
                known_as.insert(0, [place, stored.lineage])
                known_as.insert(0 if stored.resources != [] else 1, stored.lineage)
        return [_digest(each)[:STATE_DIGITS] for each in known_as]

    async def holders(self) -> dict[str, Holder] | None:
        self._reading = self._reading or asyncio.create_task(asyncio.to_thread(lambda: self.held))
        return await asyncio.shield(self._reading)

    def before_planning(self) -> None:
        """The plugin that applies starts later, when a `removed` block may have taken its effect.

        For a plan that OpenTofu has encrypted, this is that plugin, but OpenTofu saves the state only every 20 seconds.
        """
        plan = self.command.plan_file
        is_needed = self.command.name in ("apply", "destroy") and not (plan and archive.part(plan, archive.STATE, 1))
        if is_needed and not self.posted(_FORMER) and self._may_forget():
            self.let_go(self.held or ())

    def let_go(self, keys: Iterable[str]) -> None:
        if paths := list(filter(_GOES_WITH_A_VM.search, keys)):
            self.post(_FORMER, " ".join(paths))

    def former(self) -> set[str]:
        return self._in_saved_plan.union(*map(str.split, self.posted(_FORMER)))

    @cached_property
    def _in_saved_plan(self) -> set[str]:
        plan = self.command.plan_file
        held = _holders(resources_in(archive.part(plan, archive.STATE))) if plan else None
        return set(filter(_GOES_WITH_A_VM.search, held or ()))

    def _may_forget(self) -> bool:
        with suppress(OSError, UnreadableError):
            return any(map(_FORGETS.search, self.command.directory.sources().values()))
        return True

    def is_first_to(self, task: str) -> bool:
        """Whether no other plugin process of this command has asked the same."""
        is_first = task not in self.posted("done")
        if is_first:
            self.post("done", task)
        return is_first

    def post(self, topic: str, line: str) -> None:
        """For the other plugin processes of this command. Each provider block has one of its own."""
        with suppress(OSError):
            file = _board(topic)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a" if self.posted(topic) else "w") as board:
                board.write(f"{self.run} {line}\n")

    def posted(self, topic: str) -> list[str]:
        with suppress(OSError):
            lines = decode(_board(topic).read_bytes()).splitlines()
            return [line for run, _, line in (each.partition(" ") for each in lines) if run == self.run]
        return []

    @property
    def _is_in_memory(self) -> bool:
        return self.command.name == "test"

    @cached_property
    def _stored(self) -> StoredState:
        return StoredState(self.command)

    def _remote_location(self) -> list[object]:
        """A backend that does not say where it keeps the state is told apart by machine and folder."""
        values, is_unique = self._stored.location()
        location: list[object] = [
            self._stored.backend.type,
            self.command.directory.workspace,
            *map(_without_login, values),
        ]
        if not is_unique:
            return [location, socket.gethostname(), str(Path.cwd())]
        is_here = any(is_loopback(each if "//" in each else f"//{each}") for each in values if isinstance(each, str))
        return [location, socket.gethostname()] if is_here else location

    @cached_property
    def held(self) -> dict[str, Holder] | None:
        """By key, as they were when this was first asked. None if the state cannot be read."""
        return {} if self._is_in_memory else _holders(self._stored.resources())


def journal_path(endpoint: str) -> Path:
    here = WorkingDirectory()
    if os.environ.get("GCEFLEET_SEALED") == "1" and (run := os.environ.get("GCEFLEET_RUN_DIR")):
        return Path(run, f"journal-{_digest(str(here.data), here.workspace)}.jsonl")  # It goes with the emulator.
    return here.data / "gcefleet" / f"journal-{_digest(here.workspace, endpoint.rstrip('/'))}.jsonl"


def journal_paths() -> list[Path]:
    """For every endpoint."""
    return sorted(journal_path("").parent.glob("journal-*.jsonl"))


def _board(topic: str) -> Path:
    return journal_path("").with_suffix(f".{topic}")  # Commands in other workspaces may run meanwhile.


def _holders(resources: list[msgspec.Raw] | None) -> dict[str, Holder] | None:
    try:
        return None if resources is None else _by_key(resources)
    except (ValueError, LookupError, TypeError, DiagnosticError) as failure:
        log.warning("The state cannot be read: %s", type(failure).__name__)
        return None


def _by_key(resources: list[msgspec.Raw]) -> dict[str, Holder]:
    found: dict[str, Holder] = {}
    for block in map(msgspec.json.decode, resources):
        if block["mode"] == "managed" and block["type"] in RESOURCES:
            for instance in block["instances"]:
                holder = _holder(block, instance)
                found |= dict.fromkeys(holder.resource.journal_keys(), holder)
    return found


def _holder(block: Json, instance: Json) -> Holder:
    kind, address = (
        RESOURCES[block["type"]],
        ".".join(filter(None, (block.get("module"), block["type"], block["name"]))),
    )
    return Holder(
        f"{address}[{json.dumps(instance['index_key'], ensure_ascii=False)}]" if "index_key" in instance else address,
        kind(upgrade(kind, kind.schema_version, instance["attributes"])),
        kind.private_type.read(base64.b64decode(instance.get("private", ""))),
        instance.get("status") == "tainted",
        instance.get("create_before_destroy", False),
        "deposed" in instance,
        instance.get("dependencies", []),
    )


def _without_login(value: Any) -> Any:
    if not isinstance(value, str) or "://" not in value:
        return value
    url = urlsplit(value)
    return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
