"""Keeps the emulator's resources out of real state, and gives a folder without state a throw-away one.

It also keeps a plan that was made on an emulator or a cassette away from real projects. Terraform applies a saved plan
only to the state whose lineage it holds. A plan of no state holds none and fits any new folder, so such a plan is made
on an empty state with a lineage that no real state has. Terraform itself then refuses it, and there is no moment at
which the file exists unmarked.
"""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gcefleet.standin import RunError
from gcefleet.terraform import UnreadableError
from gcefleet.terraform.command import Command, arguments_variable
from gcefleet.terraform.directory import WorkingDirectory
from gcefleet.terraform.plans import archive

VARIABLE = "GCEFLEET_THROW_AWAY_STATE"
REPLAY, CLONE = "replay", "clone"  # Its values under --replay and --clone.
STATE_OPTIONS = ("state", "state-out", "backup", "backup-out")
PLANNED_ON = "real-states"  # A folder of links, from which a replay takes the secrets that its cassette lacks.

_WRITERS = ("apply", "destroy", "import", "refresh", "taint", "untaint", "state mv", "state rm")
_WRITERS_OF_STATE = (*_WRITERS, "state replace-provider")
MANAGERS = ("force-unlock", "workspace new", "workspace delete", "env new", "env delete")
_READERS = ("plan", "output", "console", "state list", "state show", "state identities")
_OTHERS = (
    *("init", "get", "validate", "fmt", "show", "graph", "test", "query", "version", "login", "logout", "metadata"),
    *("modules", "providers", "providers lock", "providers mirror", "providers schema", "state", "state pull"),
    *("workspace", "workspace list", "workspace select", "workspace show", "env", "env list", "env select", ""),
)
_TRIPPED = (*_WRITERS_OF_STATE, *MANAGERS, "state push", "state move", "state remove")
# A wrapper may set either variable of a command itself, so both are tripped.
_TRIPPED_IN_A_CLONE = (*map(arguments_variable, (*_TRIPPED, "plan", "init")), "TF_CLI_ARGS")
_TRIPWIRE = "-gcefleet-guards-state-only-when-terraform-or-tofu-is-called-through-PATH "
_PLAN_ARGUMENTS = arguments_variable("plan")
_UNGUARDED_STATE = "unguarded.tfstate"
_ADVICE = "Use `test`, which keeps its state in memory, or a copy of the configuration without state or backend."

LINEAGE_PREFIX = "gcefleet-throw-away-"
_LINEAGE = re.compile(rf'"lineage":\s*"({LINEAGE_PREFIX}\w+)"'.encode())


def tripwires(environment: Mapping[str, str]) -> dict[str, str]:
    """An unknown flag, which stops a Terraform that a wrapper starts without passing this guard."""
    tripped = _TRIPPED_IN_A_CLONE if environment.get(VARIABLE) == CLONE else map(arguments_variable, _TRIPPED)
    return {name: _TRIPWIRE + environment.get(name, "") for name in tripped}


def mark_unguarded_plans(environment: dict[str, str], run_folder: Path) -> None:
    """Gives a throw-away lineage to the plans of a Terraform that a wrapper starts without passing this guard."""
    with suppress(UnreadableError):  # The command may never use this folder.
        if not _real_state(WorkingDirectory(environment=environment)):
            start_state(run_folder / _UNGUARDED_STATE)
            environment[_PLAN_ARGUMENTS] = _unguarded_flags(run_folder) + environment.get(_PLAN_ARGUMENTS, "")


def check_unguarded(command: Command, run_folder: Path) -> None:
    """The last chance to stop such a Terraform is the start of its plugin."""
    if command.name in _WRITERS_OF_STATE or os.environ.get(VARIABLE) == CLONE:  # The wrapper has cut the tripwire.
        raise RunError(
            f"gcefleet cannot keep this `{command.name}` from real state. Call terraform or tofu through PATH."
        )
    is_marked = (
        command.value("state") == str(run_folder / _UNGUARDED_STATE) and command.directory.backend.type == "local"
    )
    if command.name == "plan" and command.has("out") and not is_marked:
        raise RunError(
            "gcefleet cannot keep this saved plan from being applied to a real project. "
            "Drop -out, or call terraform or tofu through PATH."
        )
    _link_state(command, run_folder)


def check_real(command: Command) -> None:
    """Terraform would refuse it too, in words that do not name the cause."""
    if command.plan_file and throw_away_lineage(command.plan_file):
        raise RunError(
            f"{command.plan_file} was saved under --emulator or --replay, so it says nothing of a real project. "
            "Plan again without them."
        )


def _unguarded_flags(run_folder: Path) -> str:
    """Plans in several folders may read that state at once."""
    return shlex.join([f"-state={run_folder / _UNGUARDED_STATE}", "-lock=false"]) + " "


def disarm(environment: dict[str, str], run_folder: Path) -> None:
    if value := environment.pop(_PLAN_ARGUMENTS, "").replace(_unguarded_flags(run_folder), ""):
        environment[_PLAN_ARGUMENTS] = value
    for name in _TRIPPED_IN_A_CLONE:
        if value := environment.pop(name, "").replace(_TRIPWIRE, ""):
            environment[name] = value


def guarded(command: Command, run_folder: Path, *, is_copied: bool = False) -> list[str]:
    """The arguments with which the call is harmless."""
    real = None if is_copied else _real_state(command.directory)
    if reason := _danger(command, real):
        where = "in a replay" if os.environ.get(VARIABLE) == REPLAY else "on the emulator"
        raise RunError(f"`{command.name}` is refused {where}: {reason}")
    _link_state(command, run_folder)
    if real or command.has("state"):
        return [*command.head, *command.tail]
    state = throw_away(command, run_folder)
    if command.name == "plan" and command.has("out"):
        start_state(state)
    elif command.plan_file and (lineage := throw_away_lineage(command.plan_file)):
        start_state(state, lineage)
    if command.name in _WRITERS_OF_STATE or (command.name in _READERS and state.exists()):
        return [*command.head, f"-state={state}", *command.tail]
    if command.name == "show" and state.exists() and not command.operands:
        return [*command.head, *command.tail, *([] if command.has("plan", "config", "module") else [str(state)])]
    return [*command.head, *command.tail]


def pulled(command: Command, run_folder: Path) -> Path | None:
    """What `state pull` is to print, since it takes no -state."""
    state = throw_away(command, run_folder)
    return state if command.name == "state pull" and state.exists() else None


def throw_away(command: Command, run_folder: Path) -> Path:
    return run_folder / _short_name(command.directory.path / command.directory.workspace)


def _short_name(path: Path) -> str:
    return f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}.tfstate"


def _link_state(command: Command, run_folder: Path) -> None:
    if command.name != "plan":
        return
    (run_folder / PLANNED_ON).mkdir(exist_ok=True)
    state = command.directory.state_file(command.directory.backend, command.value("state"))
    with suppress(FileExistsError):
        (run_folder / PLANNED_ON / _short_name(state)).symlink_to(state)


def _danger(command: Command, real: str | None) -> str | None:
    writes = command.name in _WRITERS_OF_STATE
    if command.name == "state push" or (command.name == "init" and command.has("migrate-state", "force-copy")):
        return "it would write real state. Run it without --emulator or --replay."
    if command.name not in (*_TRIPPED, *_READERS, *_OTHERS) and (real or os.environ.get(VARIABLE) == CLONE):
        return "gcefleet does not know this command, which might write real state."
    if real and (writes or command.name in MANAGERS or command.has("or-create")):
        return f"it would write over real state, {real}. {_ADVICE}"
    if (writes or command.name in MANAGERS) and command.has(*STATE_OPTIONS):
        return "it would leave a state of resources that do not exist. Drop -state, -state-out and -backup."
    if command.name == "plan" and command.directory.backend.type != "local":
        return f"it would lock real state, {real}. {_ADVICE}"
    if command.name == "plan" and command.has("out") and (real or command.has("state")):
        return "applied later, its saved plan would drop real resources from the state. Drop -out."
    if command.plan_file and is_for_remote_state(command.plan_file):
        return f"the saved plan would write to the backend for which it was made. {_ADVICE}"
    return None


def _real_state(directory: WorkingDirectory) -> str | None:
    if directory.backend.type != "local":
        return f"in the {directory.backend.type!r} backend"
    return f"in {file}" if (file := directory.file_with_state()) else None


def start_state(file: Path, lineage: str | None = None) -> None:
    """Writes the empty state, unless there is a state already."""
    state = {"version": 4, "serial": 0, "lineage": lineage or LINEAGE_PREFIX + os.urandom(16).hex(), "resources": []}
    with suppress(FileExistsError), file.open("x", encoding="utf-8") as stream:
        json.dump(state, stream)


def throw_away_lineage(plan: Path) -> str | None:
    found = _LINEAGE.search(archive.part(plan, archive.STATE, 4096))
    return found[1].decode() if found else None


def is_for_remote_state(plan: Path) -> bool:
    backend = archive.backend(plan)
    return backend.type != "local" if backend else bool(archive.part(plan, archive.CHANGES))
