"""The state that a command works on: where its backend keeps it, and how it is read while the command runs."""

import logging
import os
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from gcefleet.terraform import UnreadableError
from gcefleet.terraform.command import Command
from gcefleet.terraform.directory import Backend
from gcefleet.terraform.plans import archive

PULL_SECONDS = 60
READS_OF_A_CHANGING_FILE = 50
_USE_STATE = ("plan", "apply", "destroy", "refresh", "import", "show", "state show", "console", "graph")

# What says where a backend keeps state, first the setting that is the same for nobody else. Others may be secret, or
# change with each login.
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

log = logging.getLogger(__name__)


class Document(msgspec.Struct):
    lineage: str = ""
    resources: list[msgspec.Raw] | None = None  # None where OpenTofu has encrypted them.


class StoredState:
    def __init__(self, command: Command) -> None:
        self._command = command

    @cached_property
    def backend(self) -> Backend:
        return self._other_backend or self._own_backend

    @cached_property
    def _own_backend(self) -> Backend:
        with suppress(UnreadableError):
            return self._command.directory.backend
        return Backend()

    @cached_property
    def _other_backend(self) -> Backend | None:
        """That of a saved plan, if the folder is initialised for another or for none."""
        planned = archive.backend(plan) if (plan := self._command.plan_file) else None
        return planned if planned and _place(planned) != _place(self._own_backend) else None

    @cached_property
    def file(self) -> Path | None:
        """None unless the backend is local."""
        if self.backend.type != "local":
            return None
        return self._command.directory.state_file(self.backend, self._command.value("state")).resolve()

    def location(self) -> tuple[list[Any], bool]:
        """The settings that say where a remote backend keeps it, and whether they tell it from every other."""
        kind, settings, _ = self.backend
        names = _LOCATIONS.get(kind, ("",))
        values = [settings.get(name) or os.environ.get(_VARIABLES.get((kind, name), "")) for name in names]
        return values, bool(values[0] and (kind not in ("cloud", "remote") or settings.get("workspaces")))

    def glance(self) -> Document | None:
        """A local state, if it can be read at this moment."""
        return _parsed(self.file) or _parsed(self._backup)

    def resources(self) -> list[msgspec.Raw] | None:
        """None if the state cannot be read. It may wait, or run the CLI."""
        stored = self._read_file(self.file) if self.file else None
        if stored is None or stored.resources is None:
            stored = self._pull()
        return stored.resources if stored else None

    @property
    def _backup(self) -> Path | None:
        """The state as this command found it, if it has begun to write. It empties the file before each write."""
        backup = Path(f"{self.file}.backup")
        with suppress(OSError):
            if backup.stat().st_mtime >= self._command.started:
                return backup
        return None

    def _read_file(self, file: Path) -> Document | None:
        for attempt in range(READS_OF_A_CHANGING_FILE):
            if stored := self.glance():
                return stored
            if not file.exists() or (attempt > 1 and not file.stat().st_size):
                return Document(resources=[])
            time.sleep(0.1)
        return None

    def _pull(self) -> Document | None:
        if self._other_backend and (plan := self._command.plan_file):  # `state pull` would give the folder's.
            return _document(archive.part(plan, archive.STATE))
        if self._command.name not in _USE_STATE or self._command.value("state"):
            return None
        try:
            pulled = pull(self._command, os.environ, PULL_SECONDS)
            return msgspec.json.decode(pulled.strip() or b'{"resources":[]}', type=Document)
        except (OSError, subprocess.SubprocessError, msgspec.DecodeError) as failure:
            log.warning("The state cannot be pulled: %s", type(failure).__name__)
            return None


def pull(command: Command, environment: Mapping[str, str], seconds: float) -> bytes:
    """It takes no lock, and starts no provider."""
    plain = {name: value for name, value in environment.items() if not name.startswith(("TF_CLI_ARGS", "TF_LOG"))}
    return subprocess.run(
        [command.program, "state", "pull", "-no-color", *command.early_variables()],
        cwd=command.directory.path,
        env=plain | {"CHECKPOINT_DISABLE": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=seconds,
        check=True,
    ).stdout


def resources_in(state: bytes) -> list[msgspec.Raw] | None:
    return stored.resources if (stored := _document(state)) else None


def _document(state: bytes) -> Document | None:
    with suppress(msgspec.DecodeError):
        return msgspec.json.decode(state, type=Document)
    return None


def _parsed(file: Path | None) -> Document | None:
    with suppress(OSError):
        return _document(file.read_bytes()) if file else None
    return None


def _place(backend: Backend) -> list[object]:
    names = _LOCATIONS.get(backend.type, ("path", "workspace_dir"))
    return [backend.type, *(backend.settings.get(name) or None for name in names)]
