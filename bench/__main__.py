"""python -m bench [NAME...]: runs the benchmarks, prints a table, and fails if a target is missed."""

import argparse
import sys
from collections.abc import Callable

from bench import emulator, state
from bench.result import Result

BENCHMARKS: dict[str, Callable[[], list[Result]]] = {
    "emulator-launch": emulator.launch,
    "emulator-reads": emulator.reads,
    "emulator-scale": emulator.scale,
    "emulator-state": state.writes,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure against the speed targets.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"one of {', '.join(BENCHMARKS)}; all by default")
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}")

    results = [result for name in names for result in BENCHMARKS[name]()]
    rows = [["Measure", "Result", "Target", "Verdict", "Detail"], *(result.cells() for result in results)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    return 0 if all(result.met for result in results) else 1


sys.exit(main())
