"""One piece of work by one contender: set up untimed, timed, and then checked."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, NamedTuple

from dev.bench.contenders import BULK, FLOOR, POOL, TUNED_VMS, Contender, names
from dev.bench.fleet import Call, Fleet, Stopwatch, check_kept, check_running, touched
from dev.bench.result import BenchmarkError
from dev.bench.server import Server
from dev.bench.workspace import Workspace

_OLD, _NEW = "v1", "v2"
_SHORT_SECONDS = 30  # A shorter run is made at least three times.
_MOST_RUNS, _ENOUGH_SECONDS = 21, 15

Work = Literal["apply", "update", "destroy", "grow", "plan", "memory", "validate"]


class Job(NamedTuple):
    contender: Contender
    work: Work
    size: int

    def __str__(self) -> str:
        return f"{self.contender.name}: {self.work} {self.size:,}"


@dataclass(frozen=True, slots=True)
class Measurement:
    seconds: float
    calls: list[Call]
    emulator_seconds: float  # Of CPU.
    peak_bytes: int = 0
    touched: int = 0

    def __str__(self) -> str:
        verbs = ", ".join(f"{count} {verb}" for verb, count in Counter(c.verb for c in self.calls).most_common())
        memory = f", {self.peak_bytes / 1e6:.0f} MB" if self.peak_bytes else ""
        calls = f"{len(self.calls)} calls ({verbs})" if verbs else "no calls"
        return f"{self.seconds:.2f} s{memory}, {calls}, {self.emulator_seconds:.2f} s of the emulator's CPU"


def medians(trials: Sequence[Callable[[], Measurement]], most_runs: int = _MOST_RUNS) -> list[Measurement]:
    """The trials take turns, so that a change in the machine's speed meets them all."""
    runs: list[list[Measurement]] = [[] for _ in trials]
    while due := [(done, trial) for done, trial in zip(runs, trials, strict=True) if not _is_enough(done, most_runs)]:
        for done, trial in due:
            done.append(trial())
    return [sorted(done, key=lambda run: run.seconds)[len(done) // 2] for done in runs]


def _is_enough(runs: list[Measurement], most: int) -> bool:
    needed = _SHORT_SECONDS if len(runs) == 1 else _ENOUGH_SECONDS
    return len(runs) % 2 == 1 and (len(runs) >= most or sum(run.seconds for run in runs) >= needed)


def timed(watch: Stopwatch, command: Callable[[], float]) -> Measurement:
    watch.start()
    start = watch.server.usage().cpu_seconds
    seconds = command()
    emulator_seconds = watch.server.usage().cpu_seconds - start
    return Measurement(seconds, watch.stop(), emulator_seconds)


@contextmanager
def prepared(job: Job) -> Iterator[Callable[[], Measurement]]:
    """Gives the function that does the job, on a new emulator and in a new folder."""
    with TemporaryDirectory(prefix="gcefleet-bench-") as folder, Server("dev.bench.recorded") as server:
        trial = _Trial(job, server, Path(folder))
        yield getattr(trial, job.work)


class _Trial:
    def __init__(self, job: Job, server: Server, folder: Path) -> None:
        self._contender, self._size, self._watch = job.contender, job.size, Stopwatch(server)
        # A zonal group stops at 2,000 VMs.
        self._fleet = Fleet(server, regional=job.contender is BULK)
        self._workspace = Workspace(folder, job.contender, server.endpoint)
        if job.work not in ("apply", "validate"):
            self._seed()
        self._workspace.want(job.size, _OLD)

    def apply(self) -> Measurement:
        measurement = self._timed_apply()
        self._check(self._size, _OLD)
        return measurement

    def update(self) -> Measurement:
        before = self._fleet.vms()
        self._workspace.want(self._size, _NEW)
        measurement = self._timed_apply()
        self._check(self._size, _NEW)
        check_kept(before, self._fleet.vms())
        return measurement

    def destroy(self) -> Measurement:
        before = self._fleet.vms()
        measurement = self._timed_apply("-destroy")
        check_kept(before, self._fleet.vms())
        if left := self._fleet.configured():
            raise BenchmarkError(f"{len(left)} configs outlived the destroy.")
        return measurement

    def grow(self) -> Measurement:
        before = self._fleet.vms()
        self._workspace.want(self._size + 1, _OLD)
        measurement = self._timed_apply()
        self._check(self._size + 1, _OLD)
        return replace(measurement, touched=len(touched(before, self._fleet.vms(), measurement.calls)))

    def plan(self) -> Measurement:
        return timed(self._watch, self._workspace.plan_nothing)

    def validate(self) -> Measurement:
        return timed(self._watch, lambda: self._workspace.run("validate"))

    def memory(self) -> Measurement:
        return Measurement(0, [], 0, peak_bytes=self._workspace.peak())

    def _seed(self) -> None:
        contender, workspace = self._contender, self._workspace
        is_one_resource = contender in (BULK, POOL)
        workspace.want(self._size if is_one_resource else 1, _OLD)
        workspace.configure(contender.tuned())
        workspace.run("apply", "-auto-approve")
        workspace.configure(contender)
        if is_one_resource:
            return
        workspace.multiply_state(self._size)
        if contender is not FLOOR:
            self._fleet.add(names(self._size)[1:], _OLD)

    def _check(self, size: int, release: str) -> None:
        has_metadata = self._contender not in (BULK, POOL, TUNED_VMS)
        check_running(self._fleet.vms(), size, release if has_metadata else None, self._contender.first)
        self._workspace.plan_nothing()

    def _timed_apply(self, *options: str) -> Measurement:
        return timed(self._watch, lambda: self._workspace.run("apply", "-auto-approve", *options))
