"""Copies a folder's state from its backend, and points each later call in that folder at the copy.

Terraform takes the backend from its data folder, and asks only that the hash there is that of the `backend` block. So
the copy gets a data folder of its own, which has that hash and a local backend. The real one is never opened again.
"""

import hashlib
import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from gcefleet.standin import CLONED_STATE, RunError, state_guard
from gcefleet.terraform import encryption
from gcefleet.terraform.command import CLIS, Command, is_cli, parse
from gcefleet.terraform.directory import BACKEND_RECORD, WorkingDirectory
from gcefleet.terraform.state import pull
from gcefleet.text import decode, inert

PULL_SECONDS = 600
_DATA, _ORIGIN = "clone-data", "clone-origin"
_INSTALLED = ("providers", "modules", "plugin_path")


def copy(line: Sequence[str], environment: dict[str, str], run_folder: Path) -> list[Any]:
    """Copies the state on which that command will work, and gives its resources."""
    command = _first_call(line, environment)
    here = command.directory
    if not here.path.is_dir():
        raise RunError(f"{here.path} is not a folder.")
    try:
        pulled = pull(command, environment, PULL_SECONDS)
    except subprocess.CalledProcessError as failure:
        said = "\n".join(map(inert, decode(failure.stderr).strip().splitlines()))
        raise RunError(f"--clone cannot read the state of {here.path}. `state pull` says:\n{said}") from None
    except subprocess.TimeoutExpired:
        raise RunError(f"--clone got no state from the backend in {PULL_SECONDS} seconds.") from None
    try:
        state = msgspec.json.decode(pulled.strip() or b"{}", type=dict[str, Any])
    except msgspec.DecodeError:
        raise RunError(f"`{command.program} state pull` printed something other than a state.") from None
    if not state.get("resources"):
        raise RunError(
            f"The state of {here.path} (workspace {here.workspace}) is empty, so there is nothing to clone. "
            "Drop --clone, or run it in the folder of the configuration."
        )
    (run_folder / CLONED_STATE).write_bytes(pulled)
    # The same for each copy of that state, so that a plan of one run can be applied in the next.
    lineage = state_guard.LINEAGE_PREFIX + hashlib.sha256(str(state.get("lineage")).encode()).hexdigest()[:32]
    state_guard.throw_away(command, run_folder).write_bytes(msgspec.json.encode(state | {"lineage": lineage}))
    _make_data_folder(here, run_folder / _DATA)
    (run_folder / _ORIGIN).write_text(_origin(here))
    resources: list[Any] = state["resources"]
    return resources


def is_copied(command: Command, run_folder: Path) -> bool:
    return (run_folder / _ORIGIN).read_text() == _origin(command.directory)


def enter(command: Command, environment: dict[str, str], run_folder: Path) -> None:
    """Sets the environment of a call in the folder that was copied."""
    environment["TF_DATA_DIR"] = str(run_folder / _DATA)
    if command.is_tofu and (encrypted := encryption.targets(command.directory.path, environment)):
        if "plan" in encrypted and command.value("out") and not Path(command.value("out")).is_relative_to(run_folder):
            raise RunError("A plan cannot be saved under --clone, where it would not be encrypted. Drop -out.")
        environment[encryption.VARIABLE] = encryption.OFF  # Its keys may come from a service that is out of reach.


def _first_call(line: Sequence[str], environment: dict[str, str]) -> Command:
    """A wrapper is taken to work in this folder, with the CLI that has installed its providers."""
    if is_cli(Path(line[0]).name):
        return parse(line[1:], environment, os.path.abspath(shutil.which(line[0]) or line[0]))
    here = WorkingDirectory(environment=environment)
    prefers_tofu = (here.data / "providers/registry.opentofu.org").exists() or encryption.targets(
        here.path, environment
    )
    if not (program := next(filter(None, map(shutil.which, sorted(CLIS, reverse=bool(prefers_tofu)))), None)):
        raise RunError("--clone needs terraform or tofu on PATH, to read the state.")
    return parse([], environment, os.path.abspath(program))


def _origin(here: WorkingDirectory) -> str:
    return json.dumps([str(here.path.resolve()), str(here.data.resolve()), here.workspace])


def _make_data_folder(here: WorkingDirectory, data: Path) -> None:
    (data / "workspaces" / here.workspace).mkdir(parents=True)
    (data / "environment").write_text(here.workspace, "utf-8")
    for name in _INSTALLED:
        if (here.data / name).exists():
            (data / name).symlink_to(here.data / name)
    if here.backend.is_declared:
        record = json.loads(decode((here.data / BACKEND_RECORD).read_bytes()))
        settings = {"path": None, "workspace_dir": str(data / "workspaces")}
        record["backend"] |= {"type": "local", "config": settings}
        (data / BACKEND_RECORD).write_text(json.dumps(record))
