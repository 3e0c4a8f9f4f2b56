"""Input and output of the commands that read a saved plan."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from gcefleet.terraform.plans.plan import SavedPlan

plan_argument = click.argument("plan", required=False, type=click.Path(readable=False, allow_dash=True, path_type=Path))


class _Unreadable(click.ClickException):
    exit_code = 2


def plan_file(plan: Path | None, command: str) -> Path | None:
    """None for standard input."""
    file = None if plan in (None, Path("-")) else plan
    if file is None and (sys.stdin is None or (plan is None and sys.stdin.isatty())):
        raise click.UsageError(f"Name a plan, or pipe one in: terraform show -json tfplan | gcefleet {command}")
    return file


@contextmanager
def reading(file: Path | None) -> Iterator["SavedPlan"]:
    """Exits with 2 if the plan proves unreadable, here or in the body."""
    from gcefleet.terraform.plans.document import TOO_DEEP, PlanError, load
    from gcefleet.terraform.plans.plan import SavedPlan
    from gcefleet.text import inert

    name = file or "Standard input"
    gc.disable()  # A plan is millions of objects that all stay. Collecting among them takes longer than the work.
    try:
        with file.open("rb") if file else nullcontext(sys.stdin.buffer) as stream:
            saved = SavedPlan(load(stream))
        yield saved
    except OSError as failure:
        raise _Unreadable(inert(f"Cannot read {name}: {failure.strerror}.")) from None
    except (PlanError, RecursionError) as failure:
        raise _Unreadable(inert(f"{name} {failure if isinstance(failure, PlanError) else TOO_DEEP}")) from None
    finally:
        gc.enable()


def write(output: str) -> None:
    """A reader that has gone, such as `head`, does not change the exit code."""
    try:
        click.echo(output.encode(), nl=False)
    except OSError as failure:
        with suppress(OSError):
            sys.stdout.close()  # Or Python tries the rest again as it exits.
        if not isinstance(failure, BrokenPipeError):
            raise _Unreadable(f"Cannot write the report: {failure.strerror}.") from None
