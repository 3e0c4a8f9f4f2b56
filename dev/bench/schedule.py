"""Runs the jobs one at a time, except for those that sleep."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

from dev.bench.contenders import OFFICIAL, TUNED_VMS
from dev.bench.result import BenchmarkError
from dev.bench.trial import Job, Measurement, medians, prepared

_STAGGER_SECONDS = 6  # Longer than the plan that each begins with, which is when it needs the processor.


def report(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)


def sleeps(job: Job) -> bool:
    """By default the official provider looks at an operation every ten seconds. It also waits for a VM to boot."""
    return job.contender in (OFFICIAL, TUNED_VMS) and job.work in ("apply", "update", "destroy")


def _once(job: Job) -> Measurement:
    with prepared(job) as work:
        return work()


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
        distinct, rivals = list(dict.fromkeys(jobs)), defaultdict(list)
        for job in distinct:
            if not sleeps(job):
                rivals[job.work, job.size].append(job)
        for each in rivals.values():
            self._run_in_turns(each)
        longest_first = sorted(filter(sleeps, distinct), key=lambda job: (job.contender is OFFICIAL, -job.size))
        if longest_first:
            report(f"Next, side by side for up to eight minutes: {'; '.join(map(str, longest_first))}")
            self._run_together(longest_first)

    def _run_in_turns(self, jobs: list[Job]) -> None:
        """A write needs a new fleet for each run."""
        with self._keeping_failure(jobs), ExitStack() as stack:
            if jobs[0].work in ("plan", "validate"):
                found = medians([stack.enter_context(prepared(job)) for job in jobs])
            else:
                found = medians([partial(_once, job) for job in jobs], most_runs=1 if jobs[0].work == "memory" else 3)
            for job, measurement in zip(jobs, found, strict=True):
                self._keep(job, measurement)

    def _run_together(self, jobs: list[Job]) -> None:
        with ExitStack() as stack:
            ready = []
            for job in jobs:
                with self._keeping_failure([job]):
                    ready.append((job, stack.enter_context(prepared(job))))
            pool, running = stack.enter_context(ThreadPoolExecutor(len(jobs))), []
            for number, (job, work) in enumerate(ready):
                time.sleep(_STAGGER_SECONDS if number else 0)
                running.append((job, pool.submit(work)))
            for job, future in running:
                with self._keeping_failure([job]):
                    self._keep(job, future.result())

    def _keep(self, job: Job, measurement: Measurement) -> None:
        self.measurements[job] = measurement
        report(f"{job}: {measurement}")

    @contextmanager
    def _keeping_failure(self, jobs: list[Job]) -> Iterator[None]:
        try:
            yield
        except BenchmarkError as failure:
            self.failures |= dict.fromkeys(jobs, str(failure).partition("\n")[0])
            report(f"{'; '.join(map(str, jobs))}: {failure}")
