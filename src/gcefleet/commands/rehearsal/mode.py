"""The mode of `gcefleet run` that serves an emulator, and reports on it afterwards."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import click

from gcefleet.commands.rehearsal import display, report
from gcefleet.commands.run import offer_own_source, send_to
from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.emulator.scenarios.changes import strike_copies
from gcefleet.emulator.scenarios.parsing import ScenarioError
from gcefleet.standin import MOCKED, RunError, state_guard
from gcefleet.standin.launcher import sealed
from gcefleet.text import inert


@dataclass(frozen=True, slots=True)
class Options:
    scenario: Path | None = None
    catalog: Path | None = None
    seed: int | None = None
    report: Path | None = None
    cloned_for: Sequence[str] = ()  # The command, under --clone.


@contextmanager
def on_emulator(options: Options, problems: list[str], environment: dict[str, str], folder: Path) -> Iterator[None]:
    try:
        emulator = BackgroundEmulator(
            scenario=options.scenario, seed=options.seed, catalog=options.catalog, record=False
        )
    except ScenarioError as failure:
        raise RunError(str(failure)) from None
    # It warns of the stray fields that the official provider sends, about which a user can do nothing.
    logging.getLogger("gcefleet.emulator").setLevel(logging.ERROR)
    offer_own_source(folder)
    with ExitStack() as stack:
        file = stack.enter_context(_open(options.report)) if options.report else None
        stack.enter_context(emulator)
        copied = _clone(options.cloned_for, emulator, environment, folder) if options.cloned_for else set()
        stack.enter_context(sealed(environment, folder))
        environment[state_guard.VARIABLE] = state_guard.CLONE if options.cloned_for else "1"
        environment["GCEFLEET_EMULATOR"] = emulator.endpoint.partition("/compute/")[0]
        send_to(emulator.endpoint, environment)
        if not options.cloned_for:
            state_guard.mark_unguarded_plans(environment, folder)
        with reporting(emulator, folder, file, problems, copied):
            if scenario := emulator.scenario:
                emulator.within(lambda world: strike_copies(world, scenario))
            yield


def _clone(line: Sequence[str], emulator: BackgroundEmulator, environment: dict[str, str], folder: Path) -> set[str]:
    from gcefleet.commands.rehearsal.copying import copy_live
    from gcefleet.standin.clone import state

    environment.pop("TF_REATTACH_PROVIDERS", None)  # A provider that is already running is not sealed off.
    return copy_live(state.copy(line, environment, folder), emulator, environment)


@contextmanager
def reporting(
    emulator: BackgroundEmulator, folder: Path, file: TextIO | None, problems: list[str], copied: Collection[str] = ()
) -> Iterator[None]:
    """Reports on all that happens inside it. No image is invented in the `copied` projects."""
    emulator.within(lambda world: world.begin_rehearsal(copied))
    try:
        yield
    finally:
        mocked = (folder / MOCKED).read_text("utf-8", "replace").split() if (folder / MOCKED).exists() else []
        result = emulator.within(lambda world: report.conclude(world, mocked))
        if file:
            try:
                with file:
                    file.write(report.as_json(result))
            except OSError as failure:
                problems.append(_cannot_write(file.name, failure))
        if text := display.as_text(result):
            click.echo(f"\n{text}", err=True)


def _open(path: Path) -> TextIO:
    """Before the command runs, which also keeps an earlier report from passing for this one."""
    try:
        return path.open("w", encoding="utf-8")
    except OSError as failure:
        raise RunError(_cannot_write(str(path), failure)) from None


def _cannot_write(name: str, failure: OSError) -> str:
    return f"Cannot write the report to {inert(name)}: {failure.strerror}."
