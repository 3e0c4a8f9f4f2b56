"""Runs in the place of `terraform` or `tofu`: checks the call, sets the overrides up, and becomes the real program."""

import os
import shlex
import signal
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from gcefleet.standin import RunError, state_guard
from gcefleet.standin import overrides as official
from gcefleet.standin.invocation import Invocation
from gcefleet.standin.overrides import PrivateConfig, restore
from gcefleet.text import inert

_NEED_PROVIDERS = ("plan", "apply", "destroy", "refresh", "import", "validate", "test", "query", "providers schema")
_USE_PROVIDERS = (*_NEED_PROVIDERS, "show", "console", "graph", "taint", "untaint")
_RUN_REMOTELY = ("plan", "apply", "destroy", "refresh", "query")


def main(run_folder: Path, caller: str, program: str, arguments: list[str]) -> NoReturn:
    environment = _users_environment(run_folder, program)
    call = Invocation(arguments, environment)
    if not call.has("help", "h", "version", "v") and call.folder.is_dir():
        if environment.get(state_guard.VARIABLE):
            arguments = state_guard.guarded(call, run_folder)
            if state := state_guard.pulled(call, run_folder):
                become(["cat", str(state)], environment)
        else:
            state_guard.check_real(call)
        _check_runs_here(call, environment)
        _configure(call, environment, run_folder, Path(program).name, strict=caller == "user")
    become([program, *arguments], environment)


def become(command: list[str], environment: dict[str, str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which the program would inherit.
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(command[0], command, environment)


def _users_environment(run_folder: Path, program: str) -> dict[str, str]:
    environment = dict(os.environ)
    if _is_version_manager(Path(program)):  # It may search PATH in its turn, and must not find us again.
        environment["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if each != str(run_folder / "bin"))
    restore(environment, run_folder)
    state_guard.disarm(environment, run_folder)
    return environment


def _is_version_manager(program: Path) -> bool:
    with program.open("rb") as file:
        return file.read(2) == b"#!" or not program.resolve().name.startswith(("terraform", "tofu"))


def _check_runs_here(call: Invocation, environment: dict[str, str]) -> None:
    if call.command == "test" and call.has("cloud-run"):
        raise RunError("-cloud-run runs the tests on another machine, where gcefleet has no effect. Drop it.")
    may_be_remote = call.command in _RUN_REMOTELY and call.backend()[0] in ("cloud", "remote")
    if may_be_remote and not environment.get("TF_FORCE_LOCAL_BACKEND"):
        raise RunError(
            f"The {call.backend()[0]!r} backend may run `{call.command}` on another machine, where gcefleet has no "
            "effect. Set TF_FORCE_LOCAL_BACKEND=1 to run it here, with the state still remote."
        )


def _configure(call: Invocation, environment: dict[str, str], run_folder: Path, name: str, *, strict: bool) -> None:
    """`init` gets no overrides, since some releases leave an overridden provider out of the lock file."""
    mirror = run_folder / "mirror"
    installs = call.command == "init" and mirror.exists()
    if not (installs or call.command in _USE_PROVIDERS or call.command.startswith("state ")):
        return
    config = PrivateConfig(environment, tofu="tofu" in name, folder=call.folder)
    private = Path(tempfile.mkdtemp(prefix="gcefleet-stands-in-", dir=run_folder))
    overrides = {}
    if installs:
        config.take_from(mirror, official.OWN_SOURCE)
    else:
        pins = official.pins(call.folder)
        for source in official.SOURCES:
            if binary := _official_binary(source, pins, call, config):
                overrides[source] = _stand_in(private, run_folder, source, binary, call.folder)
        if mirror.exists() and (official.OWN_SOURCE in pins or _names_own_source(call)):
            overrides[official.OWN_SOURCE] = run_folder / "plugins" / official.OWN_SOURCE
        # A wrapper may also visit folders that have nothing to do with Google.
        if not overrides and strict and call.command in _NEED_PROVIDERS:
            raise RunError(_why_no_provider(call, pins))
    config.use(private / "cli.tfrc", overrides, environment)


def _official_binary(
    source: str, pins: dict[str, official.Pin], call: Invocation, config: PrivateConfig
) -> Path | None:
    if source in config.overrides:
        return official.executable_in(call.folder / config.overrides[source], source)
    # A lock file that both CLIs have used may pin a source that this one never installed.
    twins = [each for each in pins if each.partition("/")[2] == source.partition("/")[2]]
    installed = [each for each in twins if (call.data / "providers" / each).exists()]
    if source not in pins or (source not in installed and (installed or call.command not in _NEED_PROVIDERS)):
        return None
    return official.binary(pins[source], call.data)


def _stand_in(private: Path, run_folder: Path, source: str, binary: Path, folder: Path) -> Path:
    name = official.executable_name(source)
    here = f"[ . -ef {shlex.quote(str(folder))} ] && {exec_line(python('gcefleet.standin', binary))}"
    elsewhere = exec_line([str(run_folder / "plugins" / source / name)])  # For a Terraform that a provisioner runs.
    write_script(private / source / name, here, elsewhere)
    return private / source


def _names_own_source(call: Invocation) -> bool:
    files = [file for pattern in ("*.tf", "*.tf.json", "*.tofu") for file in call.folder.glob(pattern)]
    return any(official.OWN_SOURCE.encode() in file.read_bytes() for file in files if file.is_file())


def _why_no_provider(call: Invocation, pins: dict[str, official.Pin]) -> str:
    if official.OWN_SOURCE in pins:
        return f"{call.folder} names {official.OWN_SOURCE} itself, so it needs no `gcefleet run`."
    if pins or call.data.exists():
        lock = call.folder / official.LOCK_FILE
        return f"Neither hashicorp/google nor hashicorp/google-beta is in {lock}. If you use one, run `init` again."
    return f"{call.folder} is not initialised: it has no {official.LOCK_FILE}. Run `init` first."


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
    except (RunError, OSError) as failure:
        sys.exit(f"Error: {inert(str(failure))}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


def python(module: str, *arguments: object) -> list[str]:
    """-P keeps modules in the current folder from being imported."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def exec_line(command: list[str]) -> str:
    return f'exec {shlex.join(command)} "$@"'


def write_script(path: Path, *lines: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]), "utf-8", "surrogateescape")
    path.chmod(0o700)
