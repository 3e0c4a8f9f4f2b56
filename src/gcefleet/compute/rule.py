"""How a rule is written, and what it finds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from gcefleet.compute.change import Change
from gcefleet.compute.resource import Managed
from gcefleet.terraform.values import Path

# "vm-error" is an error on a VM and a warning on a template, which Google checks far less.
Level: TypeAlias = Literal["error", "vm-error", "warning"]


class Fault(NamedTuple):
    path: Path
    advice: str  # What is wrong and how to mend it, in one or two sentences.


Check = TypeVar("Check", bound=Callable[[Change[Any]], Iterator[Fault]])


@dataclass(frozen=True)
class Rule:
    id: str
    level: Level
    title: str
    types: tuple[type[Managed], ...]
    check: Callable[[Change[Any]], Iterator[Fault]]
    spans: bool  # It looks at other resources.

    def severity_on(self, resource: type[Managed]) -> Literal["error", "warning"]:
        if self.level == "vm-error":
            return "warning" if resource.collection == "instanceTemplates" else "error"
        return self.level


class RuleSet(list[Rule]):
    """The rules of one module, which share a heading in the reference."""

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = heading

    def rule(self, level: Level, *types: type[Managed], spans: bool = False) -> Callable[[Check], Check]:
        """The function's name gives the id, and its docstring the title. Reading an unknown defers it."""

        def add(check: Check) -> Check:
            self.append(Rule(check.__name__.replace("_", "-"), level, check.__doc__ or "", types, check, spans))
            return check

        return add
