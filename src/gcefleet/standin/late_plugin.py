"""The plugin of a Terraform that a wrapper started by its path. It finds the official binary at each launch."""

import os
import sys
from pathlib import Path

from gcefleet.standin import RunError, overrides, state_guard
from gcefleet.standin.intercept import become, python
from gcefleet.standin.invocation import Invocation


def main(run_folder: Path, source: str) -> None:
    if os.environ.get(state_guard.VARIABLE):
        state_guard.check_unguarded(_parents_call(), run_folder)
    if source == overrides.OWN_SOURCE:
        become([str(run_folder / "plugins" / source / overrides.executable_name(source))], dict(os.environ))
    call = Invocation([], os.environ)  # A plugin starts in the folder that -chdir named.
    if not (pin := overrides.pins(call.folder).get(source)):
        raise RunError(
            f"{source} is not in {Path(call.folder, overrides.LOCK_FILE)}. Run `init` without `gcefleet run`."
        )
    become(python("gcefleet.standin", overrides.binary(pin, call.data)), dict(os.environ))


def _parents_call() -> Invocation:
    import psutil

    try:
        arguments = psutil.Process(os.getppid()).cmdline()[1:]
    except psutil.Error as failure:
        raise RunError(f"Cannot tell whether this command saves a plan: {failure}. Call it through PATH.") from None
    return Invocation([each for each in arguments if not each.startswith("-chdir=")], os.environ)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), sys.argv[2])
    except (RunError, OSError) as failure:
        print(failure)  # Terraform shows the user standard output, and only logs standard error.
        sys.exit(1)
