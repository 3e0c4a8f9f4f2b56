"""A rollout from a terminal: its plan, the question, and its progress."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from gcefleet.client.compute import Compute
from gcefleet.client.errors import ClientError
from gcefleet.commands.status.display import printable, with_advice
from gcefleet.commands.status.read import Lookup
from gcefleet.commands.status.report import StatusError, path_of
from gcefleet.commands.status.target import Target, find_target
from gcefleet.compute.groups.members import Roster
from gcefleet.compute.journal import Journal
from gcefleet.compute.rollouts.engine import Engine
from gcefleet.compute.rollouts.policy import Policy, in_turn
from gcefleet.compute.rollouts.survey import Step
from gcefleet.compute.session import Session
from gcefleet.compute.wording import amount, some
from gcefleet.model import Defaults
from gcefleet.model.private import Private
from gcefleet.provider.state import State
from gcefleet.terraform.values import DiagnosticError
from gcefleet.text import inert

_LOOK_SECONDS = 60
_INTERRUPTED = 130


class Request(NamedTuple):
    policy: Policy
    members: list[str]
    is_forced: bool
    seconds: float
    is_dry_run: bool
    is_confirmed: bool


def roll_out(
    request: Request, group: str, project: str | None, zone: str | None, region: str | None, endpoint: str | None
) -> None:
    try:
        target = find_target(group, project, zone, region, endpoint)
        with asyncio.Runner() as runner:
            compute = Compute(target.settings)
            try:
                _Run(request, target, compute, runner).go()
            except ClientError as failure:
                raise click.ClickException(_lines(with_advice(failure, target))) from None
            finally:
                runner.run(compute.close())
    except StatusError as failure:
        raise click.ClickException(printable(str(failure))) from None
    except DiagnosticError as failure:
        raise click.ClickException(_lines(f"{failure.diagnostic.summary}. {failure.diagnostic.detail}")) from None


def _lines(text: str) -> str:
    return "\n".join(map(inert, text.splitlines()))


class _Run:
    def __init__(self, request: Request, target: Target, compute: Compute, runner: asyncio.Runner) -> None:
        self._request, self._compute, self._runner = request, compute, runner
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._path = path_of(runner.run(Lookup(compute, target).managers([]))[0])
        self._said: set[str] = set()

    def go(self) -> None:
        request = self._request
        engine, shown = self._prepared(_LOOK_SECONDS)
        self._show(engine, shown)
        if request.is_dry_run:
            return
        if shown and not request.is_confirmed:
            click.confirm("Go on?", abort=True)
        # The question may have stood for a long time.
        engine, steps = self._prepared(request.seconds)
        steps = request.policy.as_planned(steps, shown)
        columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
        with Progress(*columns, console=self._console, disable=not (steps and self._console.is_terminal)) as bar:
            task = bar.add_task("", total=len(steps))

            def on_look() -> None:
                self._tell(engine)
                waiting = f"waiting for {some(engine.waiting_for)}" if engine.waiting_for else ""
                bar.update(task, completed=len(steps) - len(engine.left) - len(engine.under_way), description=waiting)

            engine.on_look = on_look
            down = self._run(engine, steps)
        if steps:
            self._console.print(f"Updated {amount(len(engine.done), 'member') if engine.done else 'no member'}.")
        if down:
            self._console.print(f"These members are down: {in_turn(down)}.")

    def _prepared(self, seconds: float) -> tuple[Engine, list[Step]]:
        request = self._request
        session = Session(self._compute.within(seconds), Defaults(), Private(), Journal(None, State(None)))
        engine = Engine(Roster(session, self._path), request.policy)
        steps = self._runner.run(engine.prepare(request.members, is_forced=request.is_forced))
        engine.check(steps)
        return engine, steps

    def _show(self, engine: Engine, steps: Sequence[Step]) -> None:
        policy, survey, say = self._request.policy, engine.survey, self._console.print
        if not steps:
            say(f"{'Those members' if self._request.members else 'All members'} of {inert(self._path)} are up to date.")
            return
        say(f"This updates {amount(len(steps), 'member')} of {inert(self._path)}, {policy.pace}:\n")
        for step in steps:
            say(f"  {policy.describe([step])}{', which is down' * survey.is_down(step.name)}")
        due = {each.name for each in steps}
        if others := [name for name in survey.members if survey.is_down(name) and name not in due]:
            say(f"\nThese are down, and count against the limit: {in_turn(others)}.")
        if survey.healing is None:
            say("\nThe group has no health check, so a member is taken to be ready once its VM runs.")
        say()

    def _run(self, engine: Engine, steps: Sequence[Step]) -> list[str]:
        try:
            return self._runner.run(engine.run(steps))
        except KeyboardInterrupt:
            self._console.print(f"Interrupted. Google finishes the updates that it has begun.\n{engine.progress()}")
            raise click.exceptions.Exit(_INTERRUPTED) from None
        except (ClientError, DiagnosticError) as failure:
            raise engine.stopped(failure, self._how_to_resume()) from None

    def _how_to_resume(self) -> str:
        if self._request.is_forced:
            return "To go on, run it again with only the members that are left."
        return "To go on, run it again. To roll back, first give the group its old template."

    def _tell(self, engine: Engine) -> None:
        """A log has no bar, so each member gets a line as it goes and as it comes back."""
        lines = [*(f"{name} is ready." for name in engine.done), *(f"Updating {name}." for name in engine.under_way)]
        for line in (each for each in lines if each not in self._said):
            self._said.add(line)
            self._console.print(inert(line))
