"""One figure, and the target that it is held to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


class BenchmarkError(Exception):
    """A run failed or did the wrong thing, so its time means nothing."""


@dataclass(frozen=True, slots=True)
class Result:
    name: str
    value: float  # Not a number if the run failed, which meets no target.
    unit: str
    limit: float | None  # None for a figure that is only reported.
    at_least: bool = False
    detail: str = ""

    @property
    def met(self) -> bool:
        if self.limit is None:
            return not math.isnan(self.value)
        return self.value >= self.limit if self.at_least else self.value <= self.limit

    def cells(self) -> list[str]:
        if math.isnan(self.value):
            return [self.name, "", "", "FAILED", self.detail]
        value = f"{self.value:.3g}" if self.value < 100 else f"{self.value:,.0f}"
        if self.limit is None:
            return [self.name, f"{value}{self.unit}", "none", "", self.detail]
        target = f"{'at least' if self.at_least else 'at most'} {self.limit:.3g}{self.unit}"
        return [self.name, f"{value}{self.unit}", target, "met" if self.met else "MISSED", self.detail]


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """In Markdown, and aligned for a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
