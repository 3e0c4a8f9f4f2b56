"""Decides which calls suffer the faults and rate limits that are in force, and words their errors."""

from fnmatch import fnmatchcase

from gcefleet.emulator.discovery import Method
from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.world import World
from gcefleet.emulator.world.conditions import Fault

TOLD_TO_FAIL = "The emulator was told to fail this call."

_METRICS = {"reads": "Read requests", "writes": "Write requests"}
_PERIODS: dict[float, str] = {1: "second", 60: "minute", 86400: "day"}
_SERVICE = "compute.googleapis.com"
_TRY_AGAIN = "Internal error. Please try again or contact Google Support."
_WORDINGS = {
    500: ("internalError", _TRY_AGAIN),
    502: ("badGateway", "The server encountered a temporary error and could not complete your request."),
    503: ("backendError", "The service is currently unavailable."),
    504: ("backendError", "Deadline expired before operation could complete."),
}


class DroppedError(Exception):
    """The transport must close the connection without an answer."""


class RateLimitError(ApiError):
    def __init__(self, status: int, number: str, methods: str, seconds: float = 60) -> None:
        metric = _METRICS.get(methods, "Queries")
        period = _PERIODS.get(seconds, f"{seconds:g} seconds")
        self._number = number
        message = (
            f"Quota exceeded for quota metric '{metric}' and limit '{metric} per {period}' of service '{_SERVICE}'"
            f" for consumer 'project_number:{self._number}'."
        )
        super().__init__(status, "rateLimitExceeded", message)

    def as_response(self) -> Json:
        response = super().as_response()
        cause = {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "reason": "RATE_LIMIT_EXCEEDED",
            "domain": "googleapis.com",
            "metadata": {"service": _SERVICE, "consumer": f"projects/{self._number}"},
        }
        status = "PERMISSION_DENIED" if self.status == 403 else "RESOURCE_EXHAUSTED"
        response["error"] |= {"status": status, "details": [cause]}
        response["error"]["errors"][0]["domain"] = "usageLimits"
        return response


def starts_operation(method: Method) -> bool:
    return method.response == "Operation" and "Operations." not in method.id


def selects(pattern: str, method: Method) -> bool:
    """Writes are not told by their HTTP verb, because several lists and every `wait` are a POST."""
    if pattern in ("reads", "writes"):
        return starts_operation(method) == (pattern == "writes")
    return fnmatchcase(method.id, pattern)


def count_call(world: World, method: Method, project: str) -> None:
    """Refuse a call that goes beyond a rate limit."""
    clock, limits = world.clock, world.conditions.rate_limits
    limits[:] = [limit for limit in limits if limit.until is None or clock.millis < limit.until]
    counted = []
    for limit in limits:
        if not selects(limit.methods, method):
            continue
        end, calls = limit.usage.get(project, (0, 0))
        if clock.millis >= end:
            end, calls = clock.millis + limit.window, 0
        if calls >= limit.calls:
            if clock.jumps:  # The client backs off in real time, which would never open the next window.
                clock.run_until(min(end, limit.until or end))
            raise RateLimitError(limit.status, world.project_number(project), limit.methods, limit.window / 1000)
        counted.append((limit, (end, calls + 1)))
    for limit, usage in counted:
        limit.usage[project] = usage


def strike(world: World, method: Method) -> Fault | None:
    """The fault that this call suffers, if any. The earliest armed goes first."""
    armed = world.conditions.faults
    armed[:] = [fault for fault in armed if is_live(world, fault)]
    for fault in armed:
        if not selects(fault.methods, method) or (fault.when == "operation" and not starts_operation(method)):
            continue
        if fault.skip > 0:
            fault.skip -= 1
        elif fault.probability == 1 or world.conditions.random.random() < fault.probability:
            if fault.times is not None:
                fault.times -= 1
            return fault
    return None


def is_live(world: World, fault: Fault) -> bool:
    return (fault.times is None or fault.times > 0) and (fault.until is None or world.clock.millis < fault.until)


def failure_of(fault: Fault, project_number: str) -> Exception:
    return DroppedError() if fault.status is None else error_of(fault, project_number)


def error_of(fault: Fault, project_number: str) -> ApiError:
    assert fault.status is not None
    if fault.status in (403, 429) and fault.reason is None and fault.message is None:
        error = RateLimitError(fault.status, project_number, fault.methods)
        # An operation keeps its error, and a state file knows only the plain kind.
        return ApiError(error.status, error.reason, error.message) if fault.when == "operation" else error
    usual = ("backendError", _TRY_AGAIN) if fault.status >= 500 else ("invalid", TOLD_TO_FAIL)
    reason, message = _WORDINGS.get(fault.status, usual)
    return ApiError(fault.status, fault.reason or reason, message if fault.message is None else fault.message)
