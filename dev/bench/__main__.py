"""python -m dev.bench [NAME...]: runs the benchmarks, prints a table, and fails if a target is missed."""

import argparse
import math
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from dev.bench import chart, check, clone, emulator, lone_vms, provider, standin, state
from dev.bench.contenders import OFFICIAL, OFFICIAL_SOURCE, OURS
from dev.bench.provider import Benchmark
from dev.bench.result import BenchmarkError, Result, table
from dev.bench.schedule import Outcomes, report
from dev.bench.trial import Measurement
from tests.support.isolation import isolated


def _draw(*measurements: Measurement) -> list[Result]:
    seconds = {job: each.seconds for job, each in zip(chart.JOBS, measurements, strict=True)}
    lone = {
        who: {size: lone_vms.plans(size)[place].seconds for size in chart.LONE_SIZES}
        for place, who in enumerate((OURS, OFFICIAL))
    }
    chart.draw(seconds, lone, chart.PATH)
    report(f"Drew {chart.PATH}")
    return []


BENCHMARKS = provider.BENCHMARKS | {
    "vms-200": Benchmark([], lone_vms.small),
    "vms-1000": Benchmark([], lone_vms.large),
    "vms-few": Benchmark([], lone_vms.few),
    "chart": Benchmark(chart.JOBS, _draw),
    "check": Benchmark([], check.scale),
    "clone": Benchmark([], clone.scale),
    "stand-in": Benchmark([], standin.cost),
    "emulator-launch": Benchmark([], emulator.launch),
    "emulator-reads": Benchmark([], emulator.reads),
    "emulator-scale": Benchmark([], emulator.scale),
    "emulator-state": Benchmark([], state.writes),
}


def judge(name: str, outcomes: Outcomes) -> list[Result]:
    benchmark = BENCHMARKS[name]
    if not benchmark.jobs:
        report(f"Running {name}")
    try:
        return benchmark.judge(*(outcomes[job] for job in benchmark.jobs))
    except BenchmarkError as failure:
        return [Result("", math.nan, "", 0, detail=str(failure))]


def compare(names: list[str]) -> bool:
    outcomes = Outcomes()
    outcomes.run(job for name in names for job in BENCHMARKS[name].jobs)
    results = [(name, result) for name in names for result in judge(name, outcomes)]
    header = ["Benchmark", "Measure", "Result", "Target", "Verdict", "Detail"]
    print(table(header, [[f"`{name}`", *result.cells()] for name, result in results]))
    return all(result.met for _, result in results)


def measure_ours(names: list[str]) -> bool:
    outcomes = Outcomes()
    outcomes.run(job for name in names for job in BENCHMARKS[name].jobs if job.contender.source != OFFICIAL_SOURCE)
    rows = [[str(job), str(outcome)] for job, outcome in (outcomes.measurements | outcomes.failures).items()]
    print(table(["Job", "Outcome"], rows))
    return not outcomes.failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m dev.bench", description="Measure against the speed targets.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"one of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--ours", action="store_true", help="leave the official provider out, and give no verdicts")
    arguments = parser.parse_args()
    names = arguments.names or list(provider.BENCHMARKS if arguments.ours else BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join(BENCHMARKS)}")
    if arguments.ours and (others := [name for name in names if not BENCHMARKS[name].jobs]):
        parser.error(f"--ours is for the provider's benchmarks, and {others[0]} is not one")

    with TemporaryDirectory() as folder, isolated(Path(folder)):
        return 0 if (measure_ours if arguments.ours else compare)(names) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
