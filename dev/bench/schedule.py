"""Runs each job once: alone, unless it is one of those that sleep."""

import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from dev.bench.contenders import OFFICIAL
from dev.bench.result import BenchmarkError
from dev.bench.trial import Job, Measurement, prepared

_STAGGER_SECONDS = 6  # Longer than the plan that each begins with, which is when it needs the processor.


def report(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)


def sleeps(job: Job) -> bool:
    """By default the official provider looks at an operation every ten seconds."""
    return job.contender is OFFICIAL and job.work in ("apply", "update", "destroy")


class Outcomes:
    """A failure is kept for whoever needs that job, so that it does not cost the rest of the run."""

    def __init__(self) -> None:
        self.measurements: dict[Job, Measurement] = {}
        self.failures: dict[Job, str] = {}

    def __getitem__(self, job: Job) -> Measurement:
        if job in self.failures:
            raise BenchmarkError(f"{job}: {self.failures[job]}")
        return self.measurements[job]

    def run(self, jobs: Iterable[Job]) -> None:
        distinct = list(dict.fromkeys(jobs))
        for job in distinct:
            if not sleeps(job):
                self._run_together([job])
        longest_first = sorted(filter(sleeps, distinct), key=lambda job: -job.size * (2 if job.work == "update" else 1))
        if longest_first:
            report(f"Next, side by side for up to four minutes: {'; '.join(map(str, longest_first))}")
            self._run_together(longest_first)

    def _run_together(self, jobs: list[Job]) -> None:
        with ExitStack() as stack:
            ready = []
            for job in jobs:
                try:
                    ready.append((job, stack.enter_context(prepared(job))))
                except BenchmarkError as failure:
                    self._fail(job, failure)
            pool, running = stack.enter_context(ThreadPoolExecutor(len(jobs))), []
            for number, (job, work) in enumerate(ready):
                time.sleep(_STAGGER_SECONDS if number else 0)
                running.append(pool.submit(self._measure, job, work))
            for future in running:
                future.result()

    def _measure(self, job: Job, work: Callable[[], Measurement]) -> None:
        try:
            self.measurements[job] = work()
        except BenchmarkError as failure:
            self._fail(job, failure)
        else:
            report(f"{job}: {self.measurements[job]}")

    def _fail(self, job: Job, failure: BenchmarkError) -> None:
        self.failures[job] = str(failure).partition("\n")[0]
        report(f"{job}: {failure}")
