"""A cassette as a list of steps: routed, numbered by line, and with the pages of each list joined."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gcefleet.commands.cassettes import format as cassettes
from gcefleet.emulator.discovery import VERSIONS, load
from gcefleet.emulator.documents import Json

_PATH = re.compile(rf"/compute/({'|'.join(VERSIONS)})/(.+)")
_LINK = re.compile(r"projects/[^/\s\"']+/(?:global|(?:regions|zones)/[-\w]+)/\w+/(?:family/)?[-\w]+")


@dataclass
class Step:
    line: int
    verb: str
    path: str
    query: dict[str, str]
    request: Any
    status: int
    response: Json
    method: str = ""  # Its id. Empty if the API has no such route.
    is_write: bool = False
    pages: int = 1
    outcome: Json = field(default_factory=dict)  # Of a write: its operation as last seen, or its refusal.

    @property
    def is_poll(self) -> bool:
        return self.method.endswith(("Operations.get", "Operations.wait"))

    @property
    def operation(self) -> str:
        """The name of the operation that it starts or polls."""
        if self.is_poll:
            return self.path.removesuffix("/wait").rpartition("/")[2]
        return str(self.response.get("name", "")) if self.is_write else ""

    @property
    def target(self) -> str:
        """The resource that it is about, or else its path."""
        name = self.request.get("name") if isinstance(self.request, dict) and self.method.endswith(".insert") else None
        return next(iter(links_in(f"{self.path}/{name}" if name else self.path)), self.path)

    @property
    def needs(self) -> list[str]:
        """The resources that its body names, in full even where it leaves the project out."""
        project = self.path.partition("/projects/")[2].partition("/")[0]
        return links_in(
            re.sub(r'"(?=(global|regions|zones)/)', lambda _: f"projects/{project}/", json.dumps(self.request))
        )

    @property
    def question(self) -> str:
        """The same for a repeat."""
        query = {name: value for name, value in self.query.items() if name not in ("requestId", "pageToken")}
        return json.dumps([self.verb, self.path, query, self.request], sort_keys=True)


def read_steps(path: Path) -> list[Step]:
    exchanges = cassettes.read(path)
    steps = _join_pages(map(_step, _line_numbers(path), exchanges))
    last_seen = {step.operation: step.response for step in steps if step.operation and step.status == 200}
    for step in steps:
        step.outcome = last_seen.get(step.operation, step.response)
    return steps


def links_in(value: Any) -> list[str]:
    return _LINK.findall(value if isinstance(value, str) else json.dumps(value))


def objects_in(value: Any) -> Iterator[Json]:
    if isinstance(value, dict):
        yield value
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(part)


def add_page(whole: Json, page: Json) -> None:
    whole.pop("nextPageToken", None)
    for key, value in page.items():
        if isinstance(value, list) and isinstance(whole.get(key), list):
            whole[key] = whole[key] + value
        elif isinstance(value, dict) and isinstance(whole.get(key), dict):
            add_page(whole[key], value)
        else:
            whole[key] = value


def _line_numbers(path: Path) -> Iterator[int]:
    """Blank lines count, except in a pipe, which cannot be read twice."""
    if not path.is_file():
        return iter(range(2, cassettes.MAX_BYTES))
    data = path.read_bytes()
    lines = data.decode(json.detect_encoding(data)).split("\n")
    return iter([number for number, line in enumerate(lines, 1) if line.strip()][1:])


def _step(line: int, exchange: cassettes.Exchange) -> Step:
    query = {name: value if isinstance(value, str) else ",".join(value) for name, value in exchange.query.items()}
    response = exchange.response if isinstance(exchange.response, dict) else {}
    step = Step(line, exchange.method, exchange.path, query, exchange.request, exchange.status, response)
    if (match := _PATH.fullmatch(step.path)) and (route := load(match[1]).route(step.verb, match[2])):
        step.method = route[0].id
        step.is_write = route[0].response == "Operation" and not step.is_poll
    return step


def _join_pages(steps: Iterator[Step]) -> list[Step]:
    """Pages break at other places in the emulator, whose generated names sort differently."""
    joined: list[Step] = []
    unfinished: dict[tuple[str, str], list[Step]] = {}
    for step in steps:
        waiting = unfinished.get((step.question, step.query.get("pageToken", "")))
        if waiting and step.status == 200:
            page, step = step, waiting.pop()
            add_page(step.response, page.response)
            step.pages += 1
        else:
            joined.append(step)
        if token := step.response.get("nextPageToken"):
            unfinished.setdefault((step.question, str(token)), []).append(step)
    return joined
