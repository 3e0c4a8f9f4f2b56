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
import zipfile
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gcefleet.standin import RunError
from gcefleet.standin.invocation import Invocation, arguments_variable

VARIABLE = "GCEFLEET_THROW_AWAY_STATE"
REPLAY = "replay"  # Its value under --replay.
PLANNED_ON = "real-states"  # A folder of links, from which a replay takes the secrets that its cassette lacks.

_WRITERS = ("apply", "destroy", "import", "refresh", "taint", "untaint", "state mv", "state rm")
_WRITERS_OF_STATE = (*_WRITERS, "state replace-provider")
_MANAGERS = ("force-unlock", "workspace new", "workspace delete", "env new", "env delete")
_READERS = ("plan", "output", "console", "state list", "state show")
_TRIPPED = (*_WRITERS_OF_STATE, *_MANAGERS, "state push")
_TRIPWIRE = "-gcefleet-guards-state-only-when-terraform-or-tofu-is-called-through-PATH "
_PLAN_ARGUMENTS = arguments_variable("plan")
_UNGUARDED_STATE = "unguarded.tfstate"
_ADVICE = "Use `test`, which keeps its state in memory, or a copy of the configuration without state or backend."

_PREFIX = "gcefleet-throw-away-"
_LINEAGE = re.compile(rf'"lineage":\s*"({_PREFIX}\w+)"'.encode())
_LARGEST_PLAN = 256 << 20


def tripwires(environment: Mapping[str, str]) -> dict[str, str]:
    """An unknown flag, which stops a Terraform that a wrapper starts without passing this guard."""
    return {name: _TRIPWIRE + environment.get(name, "") for name in map(arguments_variable, _TRIPPED)}


def mark_unguarded_plans(environment: dict[str, str], run_folder: Path) -> None:
    """Gives a throw-away lineage to the plans of a Terraform that a wrapper starts without passing this guard."""
    with suppress(RunError):  # The command may never use this folder.
        if not _real_state(Invocation([], environment)):
            start_state(run_folder / _UNGUARDED_STATE)
            environment[_PLAN_ARGUMENTS] = _unguarded_flags(run_folder) + environment.get(_PLAN_ARGUMENTS, "")


def check_unguarded(call: Invocation, run_folder: Path) -> None:
    """The last chance to stop such a Terraform is the start of its plugin."""
    is_marked = call.value("state") == str(run_folder / _UNGUARDED_STATE) and call.backend()[0] == "local"
    if call.command == "plan" and call.has("out") and not is_marked:
        raise RunError(
            "gcefleet cannot keep this saved plan from being applied to a real project. "
            "Drop -out, or call terraform or tofu through PATH."
        )
    _link_state(call, run_folder)


def check_real(call: Invocation) -> None:
    """Terraform would refuse it too, in words that do not name the cause."""
    if call.plan_file and throw_away_lineage(call.plan_file):
        raise RunError(
            f"{call.plan_file} was saved under --emulator or --replay, so it says nothing of a real project. "
            "Plan again without them."
        )


def _unguarded_flags(run_folder: Path) -> str:
    """Plans in several folders may read that state at once."""
    return shlex.join([f"-state={run_folder / _UNGUARDED_STATE}", "-lock=false"]) + " "


def disarm(environment: dict[str, str], run_folder: Path) -> None:
    if value := environment.pop(_PLAN_ARGUMENTS, "").replace(_unguarded_flags(run_folder), ""):
        environment[_PLAN_ARGUMENTS] = value
    for name in map(arguments_variable, _TRIPPED):
        if value := environment.pop(name, "").replace(_TRIPWIRE, ""):
            environment[name] = value


def guarded(call: Invocation, run_folder: Path) -> list[str]:
    """The arguments with which the call is harmless."""
    real = _real_state(call)
    if reason := _danger(call, real):
        where = "in a replay" if os.environ.get(VARIABLE) == REPLAY else "on the emulator"
        raise RunError(f"`{call.command}` is refused {where}: {reason}")
    _link_state(call, run_folder)
    if real or call.has("state"):
        return [*call.head, *call.tail]
    state = _throw_away(call, run_folder)
    if call.command == "plan" and call.has("out"):
        start_state(state)
    elif call.plan_file and (lineage := throw_away_lineage(call.plan_file)):
        start_state(state, lineage)
    if call.command in _WRITERS_OF_STATE or (call.command in _READERS and state.exists()):
        return [*call.head, f"-state={state}", *call.tail]
    if call.command == "show" and state.exists() and all(each.startswith("-") for each in call.words):
        return [*call.head, *call.tail, *([] if call.has("plan", "config", "module") else [str(state)])]
    return [*call.head, *call.tail]


def pulled(call: Invocation, run_folder: Path) -> Path | None:
    """What `state pull` is to print, since it takes no -state."""
    state = _throw_away(call, run_folder)
    return state if call.command == "state pull" and state.exists() else None


def _throw_away(call: Invocation, run_folder: Path) -> Path:
    return run_folder / _short_name(call.folder / call.workspace)


def _short_name(path: Path) -> str:
    return f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}.tfstate"


def _link_state(call: Invocation, run_folder: Path) -> None:
    if call.command != "plan":
        return
    settings = call.backend()[1]
    named = Path(settings.get("workspace_dir") or "terraform.tfstate.d", call.workspace, "terraform.tfstate")
    file = (settings.get("path") or "terraform.tfstate") if call.workspace == "default" else named
    (run_folder / PLANNED_ON).mkdir(exist_ok=True)
    state = call.folder / (call.value("state") or file)
    with suppress(FileExistsError):
        (run_folder / PLANNED_ON / _short_name(state)).symlink_to(state)


def _danger(call: Invocation, real: str | None) -> str | None:
    writes = call.command in _WRITERS_OF_STATE
    if call.command == "state push" or (call.command == "init" and call.has("migrate-state", "force-copy")):
        return "it would write real state. Run it without --emulator or --replay."
    if real and (writes or call.command in _MANAGERS):
        return f"it would write over real state, {real}. {_ADVICE}"
    if (writes or call.command in _MANAGERS) and call.has("state", "state-out", "backup", "backup-out"):
        return "it would leave a state of resources that do not exist. Drop -state, -state-out and -backup."
    if call.command == "plan" and call.backend()[0] != "local":
        return f"it would lock real state, {real}. {_ADVICE}"
    if call.command == "plan" and call.has("out") and (real or call.has("state")):
        return "applied later, its saved plan would drop real resources from the state. Drop -out."
    if call.plan_file and is_for_remote_state(call.plan_file):
        return f"the saved plan would write to the backend for which it was made. {_ADVICE}"
    return None


def _real_state(call: Invocation) -> str | None:
    kind, settings = call.backend()
    if kind != "local":
        return f"in the {kind!r} backend"
    files = [call.folder / "terraform.tfstate", call.folder / (settings.get("path") or "terraform.tfstate")]
    files += (call.folder / (settings.get("workspace_dir") or "terraform.tfstate.d")).glob("*/terraform.tfstate")
    return next((f"in {file}" for file in files if _holds_something(file)), None)


def _holds_something(file: Path) -> bool:
    try:
        state = json.loads(file.read_bytes().strip() or '{"resources": []}')
        return bool(state["resources"] or state.get("outputs"))
    except FileNotFoundError:
        return False
    except (OSError, ValueError, LookupError, TypeError):
        return True  # Encrypted, old or damaged.


def start_state(file: Path, lineage: str | None = None) -> None:
    """Writes the empty state, unless there is a state already."""
    state = {"version": 4, "serial": 0, "lineage": lineage or _PREFIX + os.urandom(16).hex(), "resources": []}
    with suppress(FileExistsError), file.open("x", encoding="utf-8") as stream:
        json.dump(state, stream)


def throw_away_lineage(plan: Path) -> str | None:
    found = _LINEAGE.search(_part(plan, "tfstate", 4096))
    return found[1].decode() if found else None


def is_for_remote_state(plan: Path) -> bool:
    changes = _part(plan, "tfplan", _LARGEST_PLAN)
    return bool(changes) and b"\n\x05local\x12" not in changes  # The backend's type, in protobuf.


def _part(plan: Path, name: str, most: int) -> bytes:
    """Nothing, if it is no plan that we can read. Terraform will say what is wrong with it."""
    with suppress(OSError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error):
        if plan.is_file():
            with zipfile.ZipFile(plan) as archive, archive.open(name) as part:
                return part.read(most)
    return b""
