"""Sets a command's surroundings up, and runs it."""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path
from typing import TypeAlias

from gcefleet.standin.run import RunError, cli_config, official, process
from gcefleet.standin.run.scripts import exec_line, python, write_script

# A mode edits the command's environment, and keeps its servers up while the command runs. It gets the private folder.
Mode: TypeAlias = Callable[[dict[str, str], Path], AbstractContextManager[object]]

_CLIS = ("terraform", "tofu")
_INTERCEPT = "gcefleet.standin.run.intercept"


class CommandError(RunError):
    """With the exit code that a shell would give."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


def launch(command: Sequence[str], modes: Sequence[Mode] = ()) -> int:
    """Returns the command's exit code, or minus the signal that ended it."""
    if os.environ.get("GCEFLEET_RUN_DIR"):
        raise RunError("This command is under `gcefleet run` already. Drop one of the two.")
    if not (program := shutil.which(command[0])):
        if os.sep in command[0] and os.path.exists(command[0]):
            raise CommandError(f"{command[0]!r} is not an executable file.", 126)
        raise CommandError(f"Cannot find the command {command[0]!r}.", 127)
    with closing(process.Witness()) as witness, process.private_folder() as folder, ExitStack() as stack:
        environment = os.environ | {"GCEFLEET_RUN_DIR": str(folder)}
        for mode in modes:
            stack.enter_context(mode(environment, folder))
        _intercept_clis(environment, folder)
        is_cli = _is_cli(Path(program).name)
        _override_for_the_rest(environment, folder, is_cli)
        start = python(_INTERCEPT, folder, "user", os.path.abspath(program)) if is_cli else [command[0]]
        try:
            return process.supervise([*start, *command[1:]], environment, witness)
        except OSError as failure:
            raise CommandError(f"Cannot run {command[0]!r}: {failure.strerror}.", 126) from None


def _is_cli(name: str) -> bool:
    """Also with a version, as in terraform_1.11.4, but not terraform-docs."""
    return name.rstrip("0123456789.").removesuffix("v").rstrip("-_") in _CLIS


def _intercept_clis(environment: dict[str, str], folder: Path) -> None:
    for name in _CLIS:
        if program := shutil.which(name):
            write_script(
                folder / "bin" / name, exec_line(python(_INTERCEPT, folder, "wrapper", Path(program).absolute()))
            )
    environment["PATH"] = os.pathsep.join([str(folder / "bin"), *os.get_exec_path()])


def _override_for_the_rest(environment: dict[str, str], folder: Path, is_cli: bool) -> None:
    """For a Terraform that is started by its path, and so is not intercepted."""
    if is_cli:
        return
    own = [official.OWN_SOURCE] if (folder / "plugins" / official.OWN_SOURCE).exists() else []
    overrides = {source: folder / "late-plugins" / source for source in (*official.SOURCES, *own)}
    for source, directory in overrides.items():
        late = python("gcefleet.standin.run.late_plugin", folder, source)
        write_script(directory / official.executable_name(source), exec_line(late))
    config = cli_config.CliConfig(environment, tofu=not shutil.which("terraform"), folder=Path.cwd())
    config.use(folder / "cli.tfrc", overrides, environment)
