"""The plugin of a Terraform that a wrapper started by its path. It finds the official binary at each launch."""

import os
import sys
from pathlib import Path

from gcefleet import SOURCE
from gcefleet.standin import FORWARD_ALL, RunError, forwards_all, state_guard
from gcefleet.standin.overrides import binary, executable_name
from gcefleet.standin.process import become, python
from gcefleet.terraform import UnreadableError, lock_file
from gcefleet.terraform.command import command_of
from gcefleet.terraform.directory import WorkingDirectory


def main(run_folder: Path, source: str) -> None:
    command = command_of(os.getppid())
    if os.environ.get(state_guard.VARIABLE):
        if not command.name:
            raise RunError("Cannot tell whether this command saves a plan. Call it through PATH.")
        state_guard.check_unguarded(command, run_folder)
    if source == SOURCE:
        become([str(run_folder / "plugins" / source / executable_name(source))], dict(os.environ))
    here = WorkingDirectory()  # A plugin starts in the folder that -chdir named.
    if not (pin := lock_file.pins(here.path).get(source)):
        raise RunError(f"{source} is not in {here.path / lock_file.NAME}. Run `init` without `gcefleet run`.")
    if command.name == "plan" and command.value("out") and not forwards_all(os.environ):
        from gcefleet.standin.saved_plans import expect

        expect(command, here.path, run_folder)
    if command.plan_file:
        from gcefleet.standin.saved_plans import is_for_official

        if is_for_official(command.plan_file, forwards_all=forwards_all(os.environ)):
            os.environ[FORWARD_ALL] = "1"
    become(python("gcefleet.standin", *binary(pin, here.data)), dict(os.environ))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2])
    except (RunError, UnreadableError, OSError) as failure:
        print(failure)  # Terraform shows the user standard output, and only logs standard error.
        sys.exit(1)
