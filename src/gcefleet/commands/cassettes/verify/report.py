"""The differences, grouped by method and field."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from gcefleet.commands.cassettes.verify.comparing import Difference
from gcefleet.commands.cassettes.verify.recording import Step
from gcefleet.compute.wording import abridged
from gcefleet.text import inert

_LISTED = 8
_LONGEST_VALUE = 240


class Report:
    def __init__(self, older: dict[str, int]) -> None:
        self.older = older
        self.compared = 0
        self.differing = 0
        self.skipped = Counter[str]()
        self.groups: dict[str, dict[tuple[str, str], list[tuple[int, Difference]]]] = defaultdict(dict)

    @property
    def agrees(self) -> bool:
        return self.compared > 0 and not self.differing

    def add(self, method: str, step: Step, verdict: list[Difference] | str) -> None:
        if isinstance(verdict, str):
            self.skipped[verdict] += step.pages
            return
        self.compared += step.pages
        self.differing += bool(verdict)
        for each in verdict:
            kind = "missing" if each.emulated is None else "extra" if each.recorded is None else "different"
            self.groups[method].setdefault((each.field, kind), []).append((step.line, each))

    def __str__(self) -> str:
        return "\n".join(map(inert, self._lines()))

    def _lines(self) -> Iterator[str]:
        for method, fields in self.groups.items():
            yield method
            for (field, kind), found in fields.items():
                lines = list(dict.fromkeys(str(line) for line, _ in found))
                where = f"line{'s' * (len(lines) > 1)} {_some(lines)}"
                yield f"  {field}: {kind}, {len(found)} time{'s' * (len(found) > 1)}, {where}"
                yield f"    recorded: {_shown(found[0][1].recorded)}"
                yield f"    emulator: {_shown(found[0][1].emulated)}"
            yield ""
        if self.older:
            yield "These existed before the recording:"
            yield f"  {_some([f'{link} (line {line})' for link, line in self.older.items()])}"
        for reason, count in self.skipped.most_common():
            yield f"Not comparable, since {reason}: {count}"
        total = self.compared + self.skipped.total()
        if not self.compared:
            yield f"Nothing was verified: none of the {total} exchanges could be compared."
        else:
            verdict = f"differs in {self.differing}" if self.differing else "agrees with all"
            yield f"The emulator {verdict} of the {self.compared} exchanges compared, out of {total}."


def _some(items: list[str]) -> str:
    return abridged(items[:_LISTED], len(items))


def _shown(value: Any) -> str:
    text = "(absent)" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
