"""The ways in which a call fails, and the wire on which it does."""

import json
from typing import NamedTuple

from gcefleet.emulator.discovery import load
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.scenarios.faults import starts_operation
from gcefleet.emulator.world.conditions import Fault

MOST_CALLS = 600  # Ends an apply that would go round until its timeout.
_POLLS = ("Operations.wait", "Operations.get")
_QUOTA = "Quota exceeded for quota {} of service 'compute.googleapis.com' for consumer 'project_number:1'."
_NOT_READY = (400, "resourceNotReady", "The resource is not ready")
_INTERNAL = (500, "internalError", "Internal error. Please try again or contact Google Support.")
_TOO_FREQUENT = (403, "resourceOperationRateExceeded", "Too frequent operations from the source resource.")
_PER_MINUTE = _QUOTA.format("metric 'Queries' and limit 'Queries per minute'")
_PER_100_SECONDS = _QUOTA.format("group 'default' and limit 'Queries per 100 seconds'")


class Way(NamedTuple):
    name: str
    error: tuple | None = None  # Status, reason and message. Without one, the connection drops.
    passes: bool = True  # Whether the apply itself should ride it out.
    ending: str = ""  # "stop" or "death".
    hasty: bool = False  # The next apply starts while Google is still at work.
    only: str = ""  # "operation": inside a write's operation. "poll": on a call about an operation.

    def moments(self, kind):
        """A read changes nothing, so for it there is no after."""
        if self.only:
            return {("operation", "write"): ["operation"], ("poll", "poll"): ["before"]}.get((self.only, kind), [])
        if self.error and not self.passes:  # What is forbidden is not carried out.
            return ["before"]
        if self.hasty:
            return ["after"] if kind == "write" else []
        return ["before", "after"] if kind == "write" else ["before"]


WAYS = {
    way.name: way
    for way in (
        Way("429", (429, "rateLimitExceeded", "Too many requests.")),
        Way("500", _INTERNAL),
        Way("503", (503, "backendError", "The service is currently unavailable.")),
        Way("dropped connection"),
        Way("403 per minute", (403, "rateLimitExceeded", _PER_MINUTE)),
        Way("403 per 100 seconds", (403, "rateLimitExceeded", _PER_100_SECONDS)),
        Way("403 Rate Limit Exceeded", (403, "rateLimitExceeded", "Rate Limit Exceeded")),
        Way("resourceNotReady", _NOT_READY),
        Way("404 for the operation", (404, "notFound", "The operation was not found"), only="poll"),
        Way("operation not ready", _NOT_READY, only="operation"),
        Way("operation too frequent", _TOO_FREQUENT, only="operation"),
        Way("operation internal error", _INTERNAL, passes=False, only="operation"),
        Way("403 permission", (403, "forbidden", "A permission is missing."), passes=False),
        Way("Ctrl-C", passes=False, ending="stop"),
        Way("Ctrl-C, again at once", passes=False, ending="stop", hasty=True),
        Way("kill", passes=False, ending="death"),
        Way("kill, again at once", passes=False, ending="death", hasty=True),
    )
}


class Strike(NamedTuple):
    call: int  # Counted from 0.
    way: Way
    moment: str  # "before" or "after" the server accepts the call, or in its "operation".

    @property
    def is_far_fetched(self):
        """The server carries a write out, and says that it refused it."""
        return self.moment == "after" and self.way.error is not None and self.way.error[0] < 500


class Seen(NamedTuple):
    method: str
    kind: str  # "read", "write" or "poll".
    request_id_fits: bool  # It is there exactly if the method takes one.


class Wire:
    """Carries the calls of one apply to a world, and fails one of them."""

    def __init__(self, world, strike=None, *, on_ending=None, time_passes=False):
        self._world, self._strike, self._on_ending, self._time_passes = world, strike, on_ending, time_passes
        self.seen = []
        self.struck = self.ended = self.dead = False

    def exchange(self, http_method, path, query, payload):
        """The status and the body, or None for a dropped connection."""
        if self.dead or len(self.seen) >= MOST_CALLS:
            return _refusal(400, "invalid", "The sweep has ended this apply.")
        strike = self._strike if self._strike and self._strike.call == len(self.seen) else None
        self.seen.append(_classify(http_method, path, query))
        if self._time_passes:
            self._world.advance(min(0.02 * 1.5 ** len(self.seen), 10))
        if strike is None:
            return self._world.answer(http_method, path, query, payload)
        self.struck, way = True, strike.way
        if strike.moment == "operation":
            return self._world.answer(http_method, path, query, payload, Fault("*", *way.error, "operation", 1, 0))
        if strike.moment == "after":
            self._world.answer(http_method, path, query, payload)
        if way.ending:
            self.ended, self.dead = True, way.ending == "death"
            self._on_ending(way.ending)
        return way.error and _refusal(*way.error)


def _classify(http_method, path, query):
    _, _, version, rest = path.split("/", 3)
    method, _ = load(version).route(http_method, rest)
    kind = "write" if starts_operation(method) else "poll" if method.id.endswith(_POLLS) else "read"
    return Seen(method.id, kind, ("requestId" in method.query) == ("requestId" in query))


def _refusal(status, reason, message):
    return status, json.dumps(ApiError(status, reason, message).as_response()).encode()
