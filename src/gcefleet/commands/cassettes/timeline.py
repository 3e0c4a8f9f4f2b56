"""A cassette sorted into writes, reads and operations, without the retries and polls that it took to get them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from gcefleet.client import retry
from gcefleet.client.errors import ApiError, OperationError
from gcefleet.commands.cassettes.bindings import timeless
from gcefleet.commands.cassettes.calls import MEMBER_LISTINGS, Call, member_name
from gcefleet.commands.cassettes.format import Exchange
from gcefleet.commands.cassettes.server import error_body


class Answer(NamedTuple):
    at: int  # Its place in the cassette.
    status: int
    body: Any


@dataclass(eq=False)
class Write:
    call: Call
    subject: str
    answer: Answer
    replayed: bool = False

    @property
    def at(self) -> int:
        return self.answer.at

    @property
    def failed(self) -> bool:
        return self.answer.status >= 300 or "error" in _fields(self.answer.body)

    @property
    def creates(self) -> bool:
        return not self.failed and (self.call.is_insert or self.call.verb == "createInstances")

    @property
    def deletes(self) -> bool:
        return not self.failed and (self.call.method == "DELETE" or self.call.verb == "deleteInstances")


class Listing(NamedTuple):
    at: int
    only: list[str]  # Empty for all members.
    members: dict[str, Any]


class Timeline:
    def __init__(self, exchanges: Sequence[Exchange]) -> None:
        self.writes: list[Write] = []
        self.reads: dict[str, list[Answer]] = defaultdict(list)
        self.listings: dict[str, list[Listing]] = defaultdict(list)
        self.operations: dict[str, Any] = {}
        self.polls = Counter(Call.of(each).operation for each in exchanges)
        self._next_pages: dict[tuple[str, str], list[Listing]] = defaultdict(list)
        for each in exchanges:
            items = _fields(each.response).get("items")
            for found in filter(is_operation, items if isinstance(items, list) else [each.response]):
                if self.operations.get(found["name"], {}).get("status") != "DONE":
                    self.operations[found["name"]] = found
        self._sort(exchanges)

    def _sort(self, exchanges: Sequence[Exchange]) -> None:
        parts = [(at, each, part) for at, each in enumerate(exchanges) for part in Call.of(each).per_member()]
        last_attempt = {part.text: at for at, _, part in parts}
        last_on_path = {(part.method, part.path): at for at, _, part in parts}
        taken = set()
        for at, exchange, call in parts:
            body = exchange.response
            answer = Answer(at, exchange.status, self.operations[body["name"]] if is_operation(body) else body)
            write, repeated = Write(call, call.subject, answer), last_attempt[call.text] > at
            if _passes(answer):
                if repeated or (answer.status == 412 and last_on_path[call.method, call.path] > at):
                    continue
                answer = write.answer = _final(answer)
            if not call.is_write:
                self._add_read(call, answer)
            elif write.failed and repeated and call.body != exchange.request:
                continue  # The batch failed, and the member's own verdict comes later.
            elif (attempt := (call.text, str(call.query.get("requestId", at)))) not in taken:
                taken.add(attempt)
                self.writes.append(write)

    def _add_read(self, call: Call, answer: Answer) -> None:
        if call.lists_members:
            self._add_listing(call, answer)
        elif not (call.operation and call.operation in self.operations):
            self.reads[timeless(call.text)].append(answer)

    def _add_listing(self, call: Call, answer: Answer) -> None:
        if answer.status == 400 and call.filtered_names:
            return  # A refused filter, which the whole listing followed.
        page = _fields(answer.body)
        begun = self._next_pages[call.path, str(call.query.get("pageToken", ""))]
        members = begun.pop(0).members if begun else {}
        items = page.get(MEMBER_LISTINGS[call.verb])
        members |= {member_name(each): each for each in (items if isinstance(items, list) else ())}
        listing = Listing(answer.at, call.filtered_names, members)
        if token := page.get("nextPageToken"):
            self._next_pages[call.path, str(token)].append(listing)
            return
        if answer.status == 200:
            self.listings[call.path].append(listing)
        self.reads[whole_listing(call).text].append(answer._replace(body={}) if answer.status == 200 else answer)


def whole_listing(call: Call) -> Call:
    """Stands for every listing of those members. Its answers say only whether the group could be listed."""
    return call._replace(query={}, body=None)


def is_operation(body: Any) -> bool:
    return _fields(body).get("kind") == "compute#operation" and isinstance(body.get("name"), str)


def _fields(body: Any) -> dict[str, Any]:
    return body if isinstance(body, dict) else {}


def _passes(answer: Answer) -> bool:
    """Whether it is a failure after which a provider tries again."""
    error = _fields(_fields(answer.body).get("error"))
    if answer.status < 300:
        return bool(error) and retry.did_nothing(OperationError.from_operation(answer.body))
    failure = ApiError.from_response(answer.status, error)
    retried = retry.Retries(repeatable=True).delay_after(failure, endpoint_proven=True) is not None
    return retried or answer.status in (401, 412)


def _final(answer: Answer) -> Answer:
    """Served as it was, it would be retried until the timeout."""
    said = _fields(_fields(answer.body).get("error")).get("message", "")
    return Answer(answer.at, 400, error_body(400, f"This call never got through when it was recorded. {said}".strip()))
