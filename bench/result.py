"""One figure, and the target that it is held to."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Result:
    name: str
    value: float
    unit: str
    limit: float
    at_least: bool = False
    detail: str = ""

    @property
    def met(self) -> bool:
        return self.value >= self.limit if self.at_least else self.value <= self.limit

    def cells(self) -> list[str]:
        target = f"{'at least' if self.at_least else 'at most'} {self.limit:.3g}{self.unit}"
        return [self.name, f"{self.value:.3g}{self.unit}", target, "met" if self.met else "MISSED", self.detail]
