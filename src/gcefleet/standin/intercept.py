"""Runs in the place of `terraform` or `tofu`: checks the call, sets the overrides up, and becomes the real program."""

import os
import shlex
import signal
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from gcefleet import SOURCE
from gcefleet.standin import FORWARD_ALL, RunError, forwards_all, resident, state_guard
from gcefleet.standin.overrides import (
    OFFICIAL_SOURCES,
    Binary,
    PrivateConfig,
    binary,
    executable_in,
    executable_name,
    restore,
)
from gcefleet.standin.process import Witness, become, end_as, exec_line, python, supervise, write_script
from gcefleet.terraform import UnreadableError, lock_file
from gcefleet.terraform.command import Command, arguments_variable, parse
from gcefleet.terraform.directory import module_files
from gcefleet.text import inert

_NEED_PROVIDERS = ("plan", "apply", "destroy", "refresh", "import", "validate", "test", "query", "providers schema")
_USE_PROVIDERS = (*_NEED_PROVIDERS, "show", "console", "graph", "taint", "untaint")
_RUN_REMOTELY = ("plan", "apply", "destroy", "refresh", "query")


def main(run_folder: Path, caller: str, program: str, arguments: list[str]) -> NoReturn:
    environment = _users_environment(run_folder, program)
    command, is_copied = parse(arguments, environment, program), False
    if not command.has("help", "h", "version", "v") and command.directory.path.is_dir():
        if environment.get(state_guard.VARIABLE) == state_guard.CLONE:
            from gcefleet.standin.clone import calls, state

            is_copied, itself = state.is_copied(command, run_folder), python(__spec__.name, run_folder, caller, program)
            arguments = calls.prepare(command, environment, run_folder, itself, is_copied=is_copied)
            command = parse(arguments, environment, program)
        if environment.get(state_guard.VARIABLE):
            arguments = state_guard.guarded(command, run_folder, is_copied=is_copied)
            if pulled := state_guard.pulled(command, run_folder):
                become(["cat", str(pulled)], environment)
        else:
            state_guard.check_real(command)
        _check_runs_here(command, environment)
        stands_in = _configure(command, environment, run_folder, is_direct=caller == "user")
        if stands_in and command.name == "plan" and command.value("out") and not forwards_all(environment):
            _save_plan([program, *arguments], environment, command.directory.path / command.value("out"))
        if command.input_file:
            arguments = _with_plan_unmarked(command, command.input_file, arguments, environment, run_folder)
    become([program, *arguments], environment)


def _save_plan(line: list[str], environment: dict[str, str], plan: Path) -> NoReturn:
    status = supervise(line, environment, Witness())
    if status in (0, 2):
        from gcefleet.standin import saved_plans

        saved_plans.mark(plan.resolve())
    end_as(status)


def _with_plan_unmarked(
    command: Command, plan: Path, arguments: list[str], environment: dict[str, str], run_folder: Path
) -> list[str]:
    from gcefleet.standin import saved_plans

    opened = saved_plans.unmarked if command.name == "apply" else saved_plans.unlocked
    if not (copy := opened(plan, Path(tempfile.mkdtemp(dir=run_folder)))):
        return arguments
    word = command.operands[-1] if command.operands else command.value("plan")
    swaps = {word: str(copy)} | {f"{option}={word}": f"{option}={copy}" for option in ("-plan", "--plan")}
    if typed := [index for index, each in enumerate(arguments) if each in swaps and index >= len(command.head)]:
        return [*arguments[: typed[-1]], swaps[arguments[typed[-1]]], *arguments[typed[-1] + 1 :]]
    for name in filter(environment.__contains__, (arguments_variable(command.name), "TF_CLI_ARGS")):
        environment[name] = shlex.join(swaps.get(each, each) for each in shlex.split(environment[name]))
    return arguments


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


def _configure(command: Command, environment: dict[str, str], run_folder: Path, *, is_direct: bool) -> bool:
    """Whether we stand in. `init` gets no overrides, since some releases leave those providers out of the lock file."""
    mirror = run_folder / "mirror"
    installs = command.name == "init" and mirror.exists()
    if not (installs or command.name in _USE_PROVIDERS or command.name.startswith("state ")):
        return False
    config = PrivateConfig(environment, tofu=command.is_tofu, folder=command.directory.path)
    private = Path(tempfile.mkdtemp(prefix="gcefleet-stands-in-", dir=run_folder))
    overrides = {}
    if installs:
        config.take_from(mirror, SOURCE)
    else:
        pins = lock_file.pins(command.directory.path)
        sources = [source for source in OFFICIAL_SOURCES if source in pins or source in config.overrides]
        if sources and not is_direct:  # It must share whatever a wrapper has changed, such as a user or a network.
            resident.start(private)
        launch = resident.launcher(run_folder if is_direct else private)
        if sources and command.plan_file:
            launch = [*_settings_for(command.plan_file, environment), *launch]
        for source in sources:
            if found := _official_binary(source, pins, command, config):
                plugin = [*launch, *map(str, found)]
                overrides[source] = _stand_in(private, run_folder, source, plugin, command.directory.path)
        # An archive follows the run's variables by itself, so the CLI starts the one that the lock file pins.
        runs_archive = mirror.exists() and _has_archive(command, pins)
        if mirror.exists() and not runs_archive and (SOURCE in pins or _names_own_source(command)):
            overrides[SOURCE] = run_folder / "plugins" / SOURCE
        # A wrapper may also visit folders that have nothing to do with Google.
        if not (overrides or runs_archive) and is_direct and command.name in _NEED_PROVIDERS:
            raise RunError(_why_no_provider(command, pins))
    config.use(private / "cli.tfrc", overrides, environment)
    return not overrides.keys().isdisjoint(OFFICIAL_SOURCES)


def _settings_for(plan: Path, environment: dict[str, str]) -> list[str]:
    """What goes before the plugin's command. In the environment, it would also reach a provisioner's Terraform."""
    from gcefleet.standin import saved_plans

    is_theirs = saved_plans.is_for_official(plan, forwards_all=forwards_all(environment))
    if is_theirs:
        warning = (
            f"Warning: {inert(str(plan))} was saved without `gcefleet run`, so the official provider applies all of it."
        )
        print(warning, file=sys.stderr)
    return ["/usr/bin/env", f"{FORWARD_ALL}=1"] if is_theirs else []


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


def _has_archive(command: Command, pins: dict[str, lock_file.Pin]) -> bool:
    if not (pin := lock_file.own(pins)):
        return False
    release = command.directory.data / "providers" / pin.source / pin.version
    return any(release.glob(f"*/{executable_name(SOURCE)}_v*"))


def _names_own_source(command: Command) -> bool:
    return any(SOURCE in text for text in module_files(command.directory.path).values())


def _why_no_provider(command: Command, pins: dict[str, lock_file.Pin]) -> str:
    if own := lock_file.own(pins):
        return f"{command.directory.path} names {own.source} itself, so it needs no `gcefleet run`."
    if pins or command.directory.data.exists():
        lock = command.directory.path / lock_file.NAME
        return f"Neither hashicorp/google nor hashicorp/google-beta is in {lock}. If you use one, run `init` again."
    return f"{command.directory.path} is not initialised: it has no {lock_file.NAME}. Run `init` first."


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
    except (RunError, UnreadableError, OSError) as failure:
        sys.exit(f"Error: {inert(str(failure))}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
