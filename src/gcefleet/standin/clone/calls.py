"""Turns an apply into a plan, a judgement of that plan, and an apply of the very file that was judged."""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from gcefleet.standin import RunError, state_guard
from gcefleet.standin.clone import state
from gcefleet.standin.clone.harm import harms
from gcefleet.standin.process import end_as, run_through
from gcefleet.terraform.command import Command
from gcefleet.terraform.plans import archive
from gcefleet.terraform.plans.document import Document, PlanError, load
from gcefleet.text import inert

_FOR_BOTH = ("no-color", "json", "compact-warnings", "concise", "parallelism", "input", "var", "var-file")
_MOST_NAMED = 20


def prepare(
    command: Command, environment: dict[str, str], run_folder: Path, itself: list[str], *, is_copied: bool
) -> list[str]:
    """The arguments of the call that may run. `itself` starts another intercepted call."""
    arguments = [*command.head, *command.tail]
    if command.name == "test":
        raise RunError("`test` is refused under --clone: its applies cannot be judged beforehand. Drop --clone.")
    applies = command.name in ("apply", "destroy")
    if (is_copied or applies) and command.has(*state_guard.STATE_OPTIONS):
        raise RunError(f"`{command.name}` is refused under --clone with -state, -state-out or -backup.")
    if is_copied:
        _stay_in_the_copy(command)
    if applies:
        for name in [name for name in environment if name.startswith("TF_CLI_ARGS")]:
            del environment[name]  # The command has them.
        arguments = _judged_apply(command, environment, run_folder, itself)
    if is_copied:
        state.enter(command, environment, run_folder)
    return arguments


def _stay_in_the_copy(command: Command) -> None:
    selects = command.name in ("workspace select", "env select")
    if command.name == "init" or (selects and list(command.operands) == [command.directory.workspace]):
        print(f"`{command.name}` is skipped under --clone, which copied the folder as it was.", file=sys.stderr)
        sys.exit(0)
    if selects or command.name in state_guard.MANAGERS:
        raise RunError(f"This `{command.name}` is refused under --clone: it would reach past the copy of the state.")


def _judged_apply(command: Command, environment: dict[str, str], run_folder: Path, itself: list[str]) -> list[str]:
    plan, start = Path(tempfile.mkdtemp(dir=run_folder), "plan"), [*itself, *command.head[:-1]]
    is_approved = bool(command.plan_file) or command.is_on("auto-approve")
    if command.plan_file:
        if command.operands[1:] or not state_guard.throw_away_lineage(command.plan_file):
            raise RunError(
                f"{command.plan_file} is not a plan that was saved under --clone. Apply without a plan file."
            )
        shutil.copyfile(command.plan_file, plan)
    else:
        if command.operands or (command.has("json") and not is_approved):
            raise RunError(f"`{command.name}` takes no such operand, and needs -auto-approve with -json.")
        options = command.words(*command.options.keys() - {"auto-approve"})
        line = [*start, "plan", *options, *["-destroy"] * (command.name == "destroy"), f"-out={plan}"]
        if status := run_through(line, environment | {"TF_IN_AUTOMATION": "1"}):
            end_as(status)
    document = _shown([*start, "show", "-json", *command.early_variables(), str(plan)], environment)
    _refuse_harm(document, plan)
    if not is_approved and any(each.change.actions != ["no-op"] for each in document.resource_changes or ()):
        _ask()
    options = command.words(*(command.options if command.plan_file else _FOR_BOTH))
    return [*command.head[:-1], "apply", *options, str(plan)]


def _shown(line: list[str], environment: dict[str, str]) -> Document:
    done = subprocess.run(line, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    try:
        if not done.returncode:
            return load(io.BytesIO(done.stdout))
    except PlanError as failure:
        raise RunError(f"Nothing is applied, because the plan {failure}") from None
    raise RunError("Nothing is applied, because `show -json` could not read the plan.")


def _refuse_harm(document: Document, plan: Path) -> None:
    if not (configuration := archive.configuration(plan)):
        raise RunError("Nothing is applied, because the plan's copy of the configuration cannot be read.")
    if found := list(harms(document, configuration)):
        more = [f"and {len(found) - _MOST_NAMED} more"] if found[_MOST_NAMED:] else []
        print("Error: under --clone, an apply may not act outside the emulator. This one would:", file=sys.stderr)
        for each in [*found[:_MOST_NAMED], *more]:
            print(f"  {inert(each)}", file=sys.stderr)
        sys.exit("Nothing was applied. Use -target to leave these out of the plan.")


def _ask() -> None:
    print("\nApply this plan to the copy on the emulator? Only 'yes' will be accepted.\n\n  Enter a value: ", end="")
    sys.stdout.flush()
    if sys.stdin.readline().strip() != "yes":
        sys.exit("\nApply cancelled.")
