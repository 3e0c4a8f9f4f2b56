"""A report on a terminal, once or one after another. Outside text enters only through `printable`, never as markup."""

import asyncio
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from rich.console import Console
from rich.live import Live
from rich.text import Text

from gcefleet.client.errors import ApiError, ClientError, CredentialsError, DeadlineError, TransportError
from gcefleet.commands.status.read import Reader
from gcefleet.commands.status.report import (
    Group,
    LoneVm,
    NoSuchGroupError,
    Pool,
    Problem,
    Queue,
    Report,
    StatusError,
    TimeLeft,
)
from gcefleet.commands.status.target import Target
from gcefleet.compute.wording import abridged
from gcefleet.text import inert

_BAR = 20
_LABEL = 11
_MOST_ROWS = 4
_MOST_SOURCES = 8
_MOST_LONE_VMS = 10
_LONGEST_MESSAGE = 400
_RECENT = timedelta(hours=1)
_WHY_DOWN = {
    "preemption": "preempted",
    "time_limit": "reached the time limit",
    "host": "stopped by a host error or maintenance",
    "operator": "stopped by an operator",
    "deletion": "being deleted",
    "unknown": "for a reason that Google does not give",
}


def printable(text: str) -> str:
    return inert(" ".join(text.split()))


def duration(seconds: float) -> str:
    minutes, second = divmod(max(round(seconds), 0), 60)
    hours, minute = divmod(minutes, 60)
    parts = [(hours // 24, "d"), (hours % 24, "h"), (minute, "m"), (second, "s")]
    first = next((index for index, (count, _) in enumerate(parts) if count), None)
    return "0s" if first is None else "".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count)


@dataclass(frozen=True)
class Page:
    width: int
    now: datetime | None  # None leaves out what changes with time alone.
    blocks: bool = False  # Whether the output can show block characters.

    def whole(self, report: Report) -> list[Text]:
        lines = self.heading(report)
        for section in self.sections(report).values():
            lines += [Text(), *section]
        return lines

    def heading(self, report: Report) -> list[Text]:
        clock = "" if report.clock == "local" else f" (emulator, {report.clock} clock)"
        return self.wrapped(f"{report.project} at {report.now:%Y-%m-%d %H:%M:%S} UTC{clock}", "dim")

    def sections(self, report: Report) -> dict[str, list[Text]]:
        """What needs attention comes first, since a screen may not hold it all."""
        lone = [vm for vm in report.lone_vms if not vm.pool]
        ranked = [
            *((not (each.down or each.queues), f"pool {each.name}", self._pool(each)) for each in report.pools),
            *(
                (each.stable and each.ready >= each.target, f"{each.location}/{each.name}", self._group(each))
                for each in report.groups
            ),
        ]
        found = {key: list(lines) for _, key, lines in sorted(ranked, key=lambda each: each[0])}
        if lone:
            found["Lone Flex-start VMs"] = list(self._lone_vms(lone))
        notes = report.notes if found else ["No managed groups, no pools, and no queueing VMs.", *report.notes]
        if notes:
            found[""] = [line for note in notes for line in self.wrapped(note, "yellow")]
        return found

    def wrapped(self, text: str, style: str = "", width: int | None = None) -> list[Text]:
        lines = textwrap.wrap(printable(text), max(width or self.width, 20), break_on_hyphens=False)
        return [Text(line, style) for line in lines]

    def _row(self, label: str, text: str, style: str = "", label_width: int = _LABEL) -> Iterator[Text]:
        label = printable(label)
        indent = max(label_width, len(label) + 2)
        cut = text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}..."
        for number, line in enumerate(self.wrapped(cut, width=self.width - indent - 2)):
            yield Text.assemble("  ", (("" if number else label).ljust(indent), style), line)

    def _group(self, group: Group) -> Iterator[Text]:
        model = None if group.provisioning_model == "STANDARD" else group.provisioning_model
        about = ", ".join(filter(None, (group.location, group.machine_type, model)))
        yield from self.wrapped(f"{group.name} ({about})", "bold")
        yield self._progress(group)
        if group.states:
            yield from self._row("members", _counts(group.states))
        for zone, states in group.zones.items():
            if zone != group.location:
                yield from self._row("", f"{zone}: {_counts(states)}")
        for queue in group.queues[:_MOST_ROWS]:
            failed = queue.state == "FAILED"
            yield from self._row("failed" if failed else "queue", self._queue(queue), "red" if failed else "cyan")
        yield from self._more(group.queues, _MOST_ROWS, "queues")
        if group.time_left:
            yield from self._time_left(group.time_left)
        elif group.run_seconds and not group.queues:
            yield from self._row("run limit", duration(group.run_seconds), "cyan")
        if group.stable and not group.version_reached:
            yield from self._row("update", "some members are not on their target version", "yellow")
        for status, names in group.unapplied_configs.items():
            text = f"{len(names):,} {status.lower().replace('_', ' ')}: {_some(names, len(names))}"
            yield from self._row("configs", text, "yellow")
        errors = [each for each in group.errors if self._is_news(each, group)]
        for problem in errors[:_MOST_ROWS]:
            yield from self._problem(problem)
        yield from self._more(errors, _MOST_ROWS, "errors")
        for note in group.notes:
            yield from self._row("note", note, "yellow")

    def _pool(self, pool: Pool) -> Iterator[Text]:
        yield from self.wrapped(f"{pool.name} (pool, {_vms(pool.vm_count)})", "bold")
        yield from self._row("VMs", _counts(pool.states))
        for zone, states in pool.zones.items():
            yield from self._row("", f"{zone}: {_counts(states)}")
        for number, source in enumerate(pool.sources[:_MOST_SOURCES]):
            about = f"{source.template or 'unknown'} ({source.machine_type}, {source.provisioning_model})"
            yield from self._row("" if number else "templates", f"{about}: {_counts(source.states)}")
        yield from self._more(pool.sources, _MOST_SOURCES, "templates")
        for queue in pool.queues:
            yield from self._row("queue", self._queue(queue), "cyan")
        if pool.time_left:
            yield from self._time_left(pool.time_left)
        for cause, why in _WHY_DOWN.items():
            if down := [vm for vm in pool.down if vm.cause == cause]:
                latest = max((vm.since for vm in down if vm.since), default=None)
                when = f", {'the last ' * (len(down) > 1)}{self._since(latest)} ago" if latest else ""
                names = _some([vm.name for vm in down], len(down))
                yield from self._row("down", f"{names}: {why}{when}", "yellow" if cause == "operator" else "red")

    def _time_left(self, left: TimeLeft) -> Iterator[Text]:
        span = " to ".join(dict.fromkeys((self._until(left.first_end), self._until(left.last_end))))
        first = f"{left.first_end:%Y-%m-%d %H:%M} UTC"
        return self._row("time left", f"{span} for {_vms(left.vm_count)}, first end {first}", "cyan")

    def _progress(self, group: Group) -> Text:
        filled = min(_BAR * group.ready // group.target, _BAR) if group.target else 0
        full, empty = "█░" if self.blocks else "#."
        if any(problem.current for problem in group.errors):
            word, colour = "held up", "red"
        elif not group.stable:
            word, colour = "changing", "yellow"
        else:
            word, colour = "stable", "green" if group.ready >= group.target else "yellow"
        bar = (full * filled, colour), (empty * (_BAR - filled), "dim")
        return Text.assemble("  ", *bar, f"  {group.ready:,}/{group.target:,} ready, ", (word, colour))

    def _queue(self, queue: Queue) -> str:
        title = {"resize_request": f"resize request {queue.name}", "bulk": "BULK", "flex_start": "Flex-start"}
        text = f"{title[queue.kind]}: {_vms(queue.vm_count)}"
        if queue.state == "FAILED":
            return f"{text}, asked for {self._since(queue.since)} ago" if queue.since else text
        return f"{text} {self._waiting(queue.since, queue.run_seconds)}"

    def _waiting(self, since: datetime | None, run_seconds: int | None) -> str:
        waited = f" for {self._since(since)}" if since else ""
        return f"waiting{waited}" + (f", to run {duration(run_seconds)}" if run_seconds else "")

    def _is_news(self, problem: Problem, group: Group) -> bool:
        if problem.current or not (group.stable and self.now and problem.last_seen):
            return True
        return self.now - problem.last_seen < _RECENT

    def _problem(self, problem: Problem) -> Iterator[Text]:
        facts = [problem.code]
        if problem.last_seen:
            facts.append(f"{self._since(problem.last_seen)} ago")
        if problem.vm_count:
            facts.append(f"on {_some(problem.some_vms, problem.vm_count)}")
        label = "error" if problem.cause == "other" else problem.cause
        if problem.current:
            yield from self._row(label, " ".join(facts), "bold red")
        else:
            yield from self._row("earlier", f"{label}: {' '.join(facts)}", "dim")
        if problem.current or problem.cause != "stockout":
            yield from self._row("", problem.message)

    def _lone_vms(self, vms: list[LoneVm]) -> Iterator[Text]:
        yield Text(
            f"Lone Flex-start VMs ({sum(vm.state == 'pending' for vm in vms):,} of {len(vms):,} waiting)", "bold"
        )
        for vm in vms[:_MOST_LONE_VMS]:
            state = self._waiting(vm.created, vm.run_seconds) if vm.state == "pending" else vm.state
            left = f", {self._until(vm.end)} left" if vm.end else ""
            yield from self._row("", f"{vm.name} ({vm.zone}): {state}{left}", label_width=0)
        yield from self._more(vms, _MOST_LONE_VMS, "VMs")

    def _more(self, items: Sequence[object], shown: int, noun: str) -> Iterator[Text]:
        if len(items) > shown:
            yield from self._row("", f"{len(items):,} {noun} in all: see --json")

    def _since(self, moment: datetime) -> str:
        return duration((self.now - moment).total_seconds()) if self.now else ""

    def _until(self, moment: datetime) -> str:
        return duration((moment - self.now).total_seconds()) if self.now else ""


def _counts(states: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in states.items())


def _vms(count: int) -> str:
    return "1 VM" if count == 1 else f"{count:,} VMs"


def _some(names: list[str], count: int) -> str:
    return abridged(names[:2], count)


Show: TypeAlias = Callable[[Report], None]


@contextmanager
def display(console: Console, *, as_json: bool, watch: bool) -> Iterator[Show]:
    if as_json:
        yield lambda report: print(report.as_json(None if watch else 2), file=console.file, flush=True)
    elif not watch:
        yield lambda report: _print(console, _page(console, report).whole(report))
    elif console.is_terminal and console.file.isatty() and not console.is_dumb_terminal:
        with Live(console=console, auto_refresh=False) as live:
            yield _Screen(live).show
    else:
        yield _Changes(console).show


class _Screen:
    """Redraws in place. Through a failure it keeps the last picture, whose heading says how old it is."""

    def __init__(self, live: Live) -> None:
        self._live = live
        self._last: Report | None = None

    def show(self, report: Report) -> None:
        console = self._live.console
        lines = []
        if report.failure:
            lines = _page(console, report).wrapped(_trying_again(report), "red")
        else:
            self._last = report
        if self._last:
            lines += _page(console, self._last).whole(self._last)
        if len(lines) >= console.height:
            room = max(console.height - 2, 1)
            lines[room:] = [Text(f"{len(lines) - room:,} more lines: name a group, or leave out --watch", "dim")]
        self._live.update(Text("\n").join(lines), refresh=True)


class _Changes:
    """Prints a group again only when more than the time has changed."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._shown: dict[str, list[str]] = {}
        self._failure: str | None = None

    def show(self, report: Report) -> None:
        page = _page(self._console, report)
        failed_before, self._failure = self._failure, report.failure
        if report.failure:
            if report.failure != failed_before:
                _print(self._console, [*page.wrapped(_trying_again(report)), Text()])
            return
        timeless = Page(page.width, None).sections(report)
        shown, self._shown = self._shown, {key: [line.plain for line in lines] for key, lines in timeless.items()}
        changed = [key for key in self._shown if failed_before or self._shown[key] != shown.get(key)]
        sections = page.sections(report)
        lines = [line for key in changed for line in sections[key]]
        lines += [line for key in shown if key and key not in sections for line in page.wrapped(f"{key}: gone")]
        if lines:
            _print(self._console, [*page.heading(report), *lines, Text()])


def _page(console: Console, report: Report) -> Page:
    return Page(console.width, report.now, blocks=console.is_terminal and console.encoding.startswith("utf"))


def _trying_again(report: Report) -> str:
    return f"{report.failure} Trying again."


def _print(console: Console, lines: list[Text]) -> None:
    console.print(Text("\n").join(lines), soft_wrap=True)


async def show_once(target: Target, show: Show) -> None:
    async with aclosing(Reader(target)) as reader:
        try:
            show(await reader.read())
        except ClientError as failure:
            raise StatusError(with_advice(failure, target)) from None


async def show_repeatedly(target: Target, show: Show, interval: float) -> None:
    """Until the API has answered once, a failure is likelier a mistake than an outage, and ends the watch."""
    answered = False
    async with aclosing(Reader(target)) as reader:
        while True:
            try:
                report, answered = await reader.read(), True
            except NoSuchGroupError as missing:
                report, answered = _failed(target, missing), True
            except ClientError as failure:
                if not answered and not _is_outage(failure):
                    raise StatusError(with_advice(failure, target)) from None
                report = _failed(target, failure)
            show(report)
            await asyncio.sleep(interval)


def _failed(target: Target, failure: Exception) -> Report:
    return Report(project=target.project, now=datetime.now(UTC), clock="local", failure=str(failure))


def _is_outage(failure: ClientError) -> bool:
    return isinstance(failure, DeadlineError) and isinstance(failure.last_failure, ApiError)


def with_advice(failure: ClientError, target: Target) -> str:
    endpoint = target.settings.endpoint
    status = failure.status if isinstance(failure, ApiError) else None
    if isinstance(failure, CredentialsError) or status == 401:
        advice = "This command takes GOOGLE_CREDENTIALS, GOOGLE_OAUTH_ACCESS_TOKEN or the default credentials."
        if not endpoint:
            advice += " For an emulator, give --endpoint."
    elif status == 403:
        advice = f"Check that {target.project} is the right project, and that the account has roles/compute.viewer."
    elif status == 404:
        advice = f"Check the project, {target.project}" + (
            f", and that {endpoint} is the API's root." if endpoint else "."
        )
    elif endpoint and isinstance(failure, TransportError | DeadlineError) and not _is_outage(failure):
        advice = "Check --endpoint or GOOGLE_COMPUTE_CUSTOM_ENDPOINT: `gcefleet emulator` prints its own as it starts."
    else:
        advice = ""
    return f"{failure} {advice}".strip()
