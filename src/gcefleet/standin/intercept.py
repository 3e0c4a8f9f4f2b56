"""Runs in the place of `terraform` or `tofu`: checks the call, sets the overrides up, and becomes the real program."""

import os
import shlex
import signal
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from gcefleet import SOURCE
from gcefleet.standin import RunError, resident, state_guard
from gcefleet.standin.overrides import (
    OFFICIAL_SOURCES,
    Binary,
    PrivateConfig,
    binary,
    executable_in,
    executable_name,
    restore,
)
from gcefleet.terraform import UnreadableError, lock_file
from gcefleet.terraform.command import Command, parse
from gcefleet.terraform.directory import module_files
from gcefleet.text import inert

_NEED_PROVIDERS = ("plan", "apply", "destroy", "refresh", "import", "validate", "test", "query", "providers schema")
_USE_PROVIDERS = (*_NEED_PROVIDERS, "show", "console", "graph", "taint", "untaint")
_RUN_REMOTELY = ("plan", "apply", "destroy", "refresh", "query")


def main(run_folder: Path, caller: str, program: str, arguments: list[str]) -> NoReturn:
    environment = _users_environment(run_folder, program)
    command = parse(arguments, environment)
    if not command.has("help", "h", "version", "v") and command.directory.path.is_dir():
        if environment.get(state_guard.VARIABLE):
            arguments = state_guard.guarded(command, run_folder)
            if state := state_guard.pulled(command, run_folder):
                become(["cat", str(state)], environment)
        else:
            state_guard.check_real(command)
        _check_runs_here(command, environment)
        _configure(command, environment, run_folder, Path(program).name, strict=caller == "user")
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


def _check_runs_here(command: Command, environment: dict[str, str]) -> None:
    if command.name == "test" and command.has("cloud-run"):
        raise RunError("-cloud-run runs the tests on another machine, where gcefleet has no effect. Drop it.")
    may_be_remote = command.name in _RUN_REMOTELY and command.directory.backend.type in ("cloud", "remote")
    if may_be_remote and not environment.get("TF_FORCE_LOCAL_BACKEND"):
        raise RunError(
            f"The {command.directory.backend.type!r} backend may run `{command.name}` on another machine, where "
            "gcefleet has no effect. Set TF_FORCE_LOCAL_BACKEND=1 to run it here, with the state still remote."
        )


def _configure(command: Command, environment: dict[str, str], run_folder: Path, name: str, *, strict: bool) -> None:
    """`init` gets no overrides, since some releases leave an overridden provider out of the lock file."""
    mirror = run_folder / "mirror"
    installs = command.name == "init" and mirror.exists()
    if not (installs or command.name in _USE_PROVIDERS or command.name.startswith("state ")):
        return
    config = PrivateConfig(environment, tofu="tofu" in name, folder=command.directory.path)
    private = Path(tempfile.mkdtemp(prefix="gcefleet-stands-in-", dir=run_folder))
    overrides = {}
    if installs:
        config.take_from(mirror, SOURCE)
    else:
        pins = lock_file.pins(command.directory.path)
        sources = [source for source in OFFICIAL_SOURCES if source in pins or source in config.overrides]
        launch = resident.start(private) if sources else []  # It imports while the binaries are checked.
        for source in sources:
            if found := _official_binary(source, pins, command, config):
                plugin = [*launch, *map(str, found)]
                overrides[source] = _stand_in(private, run_folder, source, plugin, command.directory.path)
        if mirror.exists() and (SOURCE in pins or _names_own_source(command)):
            overrides[SOURCE] = run_folder / "plugins" / SOURCE
        # A wrapper may also visit folders that have nothing to do with Google.
        if not overrides and strict and command.name in _NEED_PROVIDERS:
            raise RunError(_why_no_provider(command, pins))
    config.use(private / "cli.tfrc", overrides, environment)


def _official_binary(
    source: str, pins: dict[str, lock_file.Pin], command: Command, config: PrivateConfig
) -> Binary | None:
    if source in config.overrides:
        own = executable_in(command.directory.path / config.overrides[source], source)
        return Binary(own) if own else None
    # A lock file that both CLIs have used may pin a source that this one never installed.
    twins = [each for each in pins if each.partition("/")[2] == source.partition("/")[2]]
    installed = [each for each in twins if (command.directory.data / "providers" / each).exists()]
    if source not in installed and (installed or command.name not in _NEED_PROVIDERS):
        return None
    return binary(pins[source], command.directory.data)


def _stand_in(private: Path, run_folder: Path, source: str, plugin: list[str], folder: Path) -> Path:
    name = executable_name(source)
    here = f"[ . -ef {shlex.quote(str(folder))} ] && {exec_line(plugin)}"
    elsewhere = exec_line([str(run_folder / "plugins" / source / name)])  # For a Terraform that a provisioner runs.
    write_script(private / source / name, here, elsewhere)
    return private / source


def _names_own_source(command: Command) -> bool:
    return any(SOURCE in text for text in module_files(command.directory.path).values())


def _why_no_provider(command: Command, pins: dict[str, lock_file.Pin]) -> str:
    if SOURCE in pins:
        return f"{command.directory.path} names {SOURCE} itself, so it needs no `gcefleet run`."
    if pins or command.directory.data.exists():
        lock = command.directory.path / lock_file.NAME
        return f"Neither hashicorp/google nor hashicorp/google-beta is in {lock}. If you use one, run `init` again."
    return f"{command.directory.path} is not initialised: it has no {lock_file.NAME}. Run `init` first."


def python(module: str, *arguments: object) -> list[str]:
    """-P keeps modules in the current folder from being imported."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def exec_line(command: list[str]) -> str:
    return f'exec {shlex.join(command)} "$@"'


def write_script(path: Path, *lines: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(["#!/bin/sh", *lines, ""]), "utf-8", "surrogateescape")
    path.chmod(0o700)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
    except (RunError, UnreadableError, OSError) as failure:
        sys.exit(f"Error: {inert(str(failure))}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
