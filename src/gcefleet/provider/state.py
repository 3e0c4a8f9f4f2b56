"""The state that a Terraform command works on: how it differs from every other, and what it holds."""

import asyncio
import base64
import hashlib
import json
import logging
import os
import socket
import subprocess
import time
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
from gcefleet.terraform.directory import Backend, WorkingDirectory
from gcefleet.terraform.values import DiagnosticError
from gcefleet.text import decode

PULL_SECONDS = 60
READS_OF_A_CHANGING_FILE = 50

# What says where a backend keeps state, first the setting that is the same for nobody else. Others may be secret, or
# change with each login. A backend that is not here, or that lacks that setting, is told apart by machine and folder.
_LOCATIONS = {
    "gcs": ("bucket", "prefix"),
    "s3": ("bucket", "key", "workspace_key_prefix", "endpoint", "endpoints"),
    "azurerm": ("storage_account_name", "container_name", "key"),
    "oss": ("bucket", "prefix", "key"),
    "cos": ("bucket", "prefix", "key"),
    "oci": ("namespace", "bucket", "key", "workspace_key_prefix"),
    "cloud": ("organization", "hostname", "workspaces"),
    "remote": ("organization", "hostname", "workspaces"),
    "http": ("address",),
    "consul": ("address", "datacenter", "path"),
    "pg": ("conn_str", "schema_name", "table_name"),
    "kubernetes": ("host", "namespace", "secret_suffix"),
}
_VARIABLES = {
    ("http", "address"): "TF_HTTP_ADDRESS",
    ("consul", "address"): "CONSUL_HTTP_ADDR",
    ("pg", "conn_str"): "PG_CONN_STR",
    ("pg", "schema_name"): "PG_SCHEMA_NAME",
    ("kubernetes", "host"): "KUBE_HOST",
    ("kubernetes", "namespace"): "KUBE_NAMESPACE",
    ("cloud", "organization"): "TF_CLOUD_ORGANIZATION",
    ("cloud", "hostname"): "TF_CLOUD_HOSTNAME",
}
_JOURNAL_NAMES = ("bucket", "prefix", "key", "path", "container_name", "organization", "workspaces", "secret_suffix")

log = logging.getLogger(__name__)


class Holder(NamedTuple):
    address: str
    resource: Managed
    private: Private
    tainted: bool
    creates_first: bool
    deposed: bool
    needs: list[str]  # Addresses, without their keys.


class _Document(msgspec.Struct):
    lineage: str = ""
    resources: list[msgspec.Raw] | None = None  # None where OpenTofu has encrypted them.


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
        return bool(self._pid and self._file)

    @cached_property
    def name(self) -> str:
        if self._is_in_memory:
            return self.run
        location = [self._backend.settings.get(name) for name in _JOURNAL_NAMES] if self._backend.is_declared else []
        return _digest(self.command.options.get("state", []), location) if self._pid else ""

    @cached_property
    def marks(self) -> list[str]:
        """A local state has no lineage until its first write. Once it holds something, a copy is the same state."""
        known_as: list[object]
        if self._is_in_memory:
            known_as = [self.run]
        elif self._file is None:
            known_as = [self._remote_location()]
        else:
            place, stored = [socket.gethostname(), str(self._file)], _parsed(self._file) or _parsed(self._backup)
            known_as = [place]
            if stored and stored.lineage:
                known_as.insert(0, [place, stored.lineage])
                known_as.insert(0 if stored.resources != [] else 1, stored.lineage)
        return [_digest(each)[:STATE_DIGITS] for each in known_as]

    async def holders(self) -> dict[str, Holder] | None:
        self._reading = self._reading or asyncio.create_task(asyncio.to_thread(lambda: self.held))
        return await asyncio.shield(self._reading)

    def is_first_to(self, task: str) -> bool:
        """Whether no other plugin process of this command has asked the same."""
        is_first = task not in self.posted("done")
        if is_first:
            self.post("done", task)
        return is_first

    def post(self, topic: str, line: str) -> None:
        """For the other plugin processes of this command. Each provider block has one of its own."""
        with suppress(OSError):
            file = journal_path("").with_name(topic)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a" if self.posted(topic) else "w") as board:
                board.write(f"{self.run} {line}\n")

    def posted(self, topic: str) -> list[str]:
        with suppress(OSError):
            lines = decode(journal_path("").with_name(topic).read_bytes()).splitlines()
            return [line for run, _, line in (each.partition(" ") for each in lines) if run == self.run]
        return []

    @property
    def _is_in_memory(self) -> bool:
        return self.command.name == "test"

    @cached_property
    def _backend(self) -> Backend:
        with suppress(UnreadableError):
            return self.command.directory.backend
        return Backend()

    @cached_property
    def _file(self) -> Path | None:
        if self._backend.type != "local":
            return None
        return self.command.directory.state_file(self._backend, self.command.value("state")).resolve()

    @property
    def _backup(self) -> Path | None:
        """The state as this command found it, if it has begun to write. It empties the file before each write."""
        backup = Path(f"{self._file}.backup")
        with suppress(OSError):
            if backup.stat().st_mtime >= self.command.started:
                return backup
        return None

    def _remote_location(self) -> list[object]:
        kind, settings, _ = self._backend
        names = _LOCATIONS.get(kind, ("",))
        values = [settings.get(name) or os.environ.get(_VARIABLES.get((kind, name), "")) for name in names]
        location: list[object] = [kind, self.command.directory.workspace, *map(_without_login, values)]
        if not values[0] or (kind in ("cloud", "remote") and not settings.get("workspaces")):
            return [location, socket.gethostname(), str(Path.cwd())]
        is_here = any(is_loopback(each if "//" in each else f"//{each}") for each in values if isinstance(each, str))
        return [location, socket.gethostname()] if is_here else location

    @cached_property
    def held(self) -> dict[str, Holder] | None:
        """By key, as they were when this was first asked. None if the state cannot be read."""
        if self._is_in_memory:
            return {}
        stored = self._read_file(self._file) if self._file else None
        if stored is None or stored.resources is None:
            stored = self._pull()
        try:
            return None if stored is None or stored.resources is None else _by_key(stored.resources)
        except (ValueError, LookupError, TypeError, DiagnosticError) as failure:
            log.warning("The state cannot be read: %s", type(failure).__name__)
            return None

    def _read_file(self, file: Path) -> _Document | None:
        for attempt in range(READS_OF_A_CHANGING_FILE):
            if stored := _parsed(file) or _parsed(self._backup):
                return stored
            if not file.exists() or (attempt > 1 and not file.stat().st_size):
                return _Document(resources=[])
            time.sleep(0.1)
        return None

    def _pull(self) -> _Document | None:
        """It takes no lock, and starts no provider."""
        if self.command.name not in ("plan", "apply", "destroy", "refresh") or self.command.value("state"):
            return None
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("TF_CLI_ARGS", "TF_LOG"))
        }
        # OpenTofu may need variables to decrypt the state. Terraform takes none here.
        variables = ("var-file", "var") if "tofu" in Path(self.command.program).name else ()
        options = [f"-{name}={value}" for name in variables for value in self.command.options.get(name, ())]
        try:
            done = subprocess.run(
                [self.command.program, "state", "pull", *options],
                env=environment | {"CHECKPOINT_DISABLE": "1"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=PULL_SECONDS,
                check=True,
            )
            return msgspec.json.decode(done.stdout.strip() or b'{"resources":[]}', type=_Document)
        except (OSError, subprocess.SubprocessError, msgspec.DecodeError) as failure:
            log.warning("The state cannot be pulled: %s", type(failure).__name__)
            return None


def journal_path(endpoint: str) -> Path:
    here = WorkingDirectory()
    if os.environ.get("GCEFLEET_SEALED") == "1" and (run := os.environ.get("GCEFLEET_RUN_DIR")):
        return Path(run, f"journal-{_digest(str(here.data), here.workspace)}.jsonl")  # It goes with the emulator.
    return here.data / "gcefleet" / f"journal-{_digest(here.workspace, endpoint.rstrip('/'))}.jsonl"


def journal_paths() -> list[Path]:
    """For every endpoint."""
    return sorted(journal_path("").parent.glob("journal-*.jsonl"))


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


def _parsed(file: Path | None) -> _Document | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(file.read_bytes(), type=_Document) if file else None
    return None


def _without_login(value: Any) -> Any:
    if not isinstance(value, str) or "://" not in value:
        return value
    url = urlsplit(value)
    return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
