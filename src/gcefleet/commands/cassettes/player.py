"""Answers requests from a cassette."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from aiohttp import web

from gcefleet.commands.cassettes.format import Exchange, difference
from gcefleet.commands.cassettes.matching import Answer, Reads, Timeline, Values, Writes, is_operation, outline
from gcefleet.commands.cassettes.requests import ApiRequest
from gcefleet.commands.cassettes.scrubbing import Scrubber, is_placeholder
from gcefleet.commands.cassettes.server import body_of, error_body, query_of
from gcefleet.commands.cassettes.state_secrets import StateSecrets
from gcefleet.text import inert

MOST_DIFFERENCES = 12
_EMULATOR_PROBE = "/control/v1/status"  # `gcefleet status` asks any loopback endpoint, and not through a recorder.


class _UnmatchedError(Exception):
    pass


def _scrubber_like(exchanges: Sequence[Exchange]) -> Scrubber:
    """Leaves in a live request what the cassette shows: keys that its maker named, or that older rules let by."""
    shown: set[tuple[str, str]] = set()

    def note(key: str, value: Any) -> bool:
        if not is_placeholder(value):
            shown.add((key, outline(json.dumps(value))))
        return True

    Scrubber(note).scrub([[each.query, each.request] for each in exchanges])
    return Scrubber(lambda key, value: (key, outline(json.dumps(value))) in shown)


class Player:
    def __init__(self, exchanges: Sequence[Exchange], states: Path | None = None) -> None:
        """`states` is a folder of the real states that the command plans on."""
        self.problems: list[str] = []
        self._exchanges = exchanges
        self._timeline = Timeline(exchanges)
        self._scrubber = _scrubber_like(exchanges)
        self._values = Values(self._scrubber.secrets)
        self._writes, self._reads = Writes(self._timeline.writes, self._values), Reads(self._timeline)
        self._state_secrets = StateSecrets(states, exchanges)
        self._by_request_id: dict[str, tuple[int, Any]] = {}

    async def answer(self, request: web.BaseRequest, target: str) -> web.Response:
        path = unquote(target.partition("?")[0])
        status, body = self.play(ApiRequest(request.method, path, query_of(request), body_of(await request.read())))
        if body is None or isinstance(body, str):
            return web.Response(status=status, text=body)
        return web.json_response(body, status=status)

    async def close(self) -> None:
        pass

    def left_out(self) -> list[str]:
        """The changes that were recorded, and that the command has not asked for."""
        waiting = (each for each in self._timeline.writes if not (each.replayed or each.failed))
        return [inert(f"{each.call.method} {each.subject}") for each in waiting]

    def play(self, live: ApiRequest) -> tuple[int, Any]:
        if live.path == _EMULATOR_PROBE:
            return 404, error_body(404, "This is a replay, not an emulator.", "notFound")
        call = live._replace(query=self._scrubber.scrub(live.query), body=self._scrubber.scrub(live.body))
        attempt = f"{call.query['requestId']} {call.text}" if "requestId" in call.query else ""
        if attempt in self._by_request_id:
            return self._by_request_id[attempt]
        try:
            answer = self._write(call) if call.is_write else self._read(self._as_recorded(call))
        except _UnmatchedError as failure:
            if str(failure) not in self.problems:
                self.problems.append(str(failure))
            return 400, error_body(400, str(failure))
        body = self._values.restore(answer.body, self._as_recorded(call).subject)
        body = json.loads(self._writes.names.as_live(json.dumps(body)))
        body = self._state_secrets.restore(body, call)
        if attempt:
            if is_operation(body):
                body["clientOperationId"] = call.query["requestId"]
            self._by_request_id[attempt] = answer.status, body
        return answer.status, body

    def _write(self, call: ApiRequest) -> Answer:
        found = []
        for part in call.per_member():
            if not (write := self._writes.find(part)):
                raise self._unmatched(self._as_recorded(part))
            found.append(write)
        carried_out = [each for each in found if each.failed] or found  # One bad member fails its batch.
        for write in carried_out:
            write.replayed = True
        return carried_out[0].answer

    def _read(self, call: ApiRequest) -> Answer:
        if call.operation and (operation := self._timeline.operations.get(call.operation)):
            self._timeline.polls[call.operation] -= 1
            if operation.get("status") != "DONE" and self._timeline.polls[call.operation] < 0:
                raise _UnmatchedError(f"The recording ended before the operation {inert(call.operation)} did.")
            return Answer(0, 200, operation)
        if answer := self._reads.answer(call):
            return answer
        if call.seeks_leftovers or call.spares_reads:
            return Answer(0, 200, {})
        raise self._unmatched(call)

    def _as_recorded(self, call: ApiRequest) -> ApiRequest:
        return ApiRequest(*json.loads(self._writes.names.as_recorded(json.dumps(call))))

    def _unmatched(self, call: ApiRequest) -> _UnmatchedError:
        title = f"The cassette has no answer to {inert(self._writes.names.as_live(f'{call.method} {call.path}'))}."
        recorded = {part.text: part for each in self._exchanges for part in ApiRequest.of(each).per_member()}
        if not recorded:
            return _UnmatchedError(f"{title} It is empty.")
        wanted, segments = json.loads(outline(call.text)), set(outline(call.path).split("/"))

        def distance(other: ApiRequest) -> tuple[bool, int, int]:
            apart = segments.symmetric_difference(outline(other.path).split("/"))
            return other.method != call.method, len(apart), len(difference(json.loads(outline(other.text)), wanted))

        nearest = min(recorded.values(), key=distance)
        lines = difference(json.loads(outline(nearest.text)), wanted) or difference(nearest.essence, call.essence)
        if not lines:
            when = "fewer times" if call.is_write else "only before or after other writes than those replayed so far"
            return _UnmatchedError(f"{title} That request was recorded {when}.")
        if len(lines) > MOST_DIFFERENCES:
            lines[MOST_DIFFERENCES:] = [f"and {len(lines) - MOST_DIFFERENCES} more"]
        heading = f"{title} It differs from the nearest recorded request (recorded -> sent):"
        return _UnmatchedError("\n  ".join([heading, *lines]))
