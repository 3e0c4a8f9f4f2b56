"""Which failures are worth another attempt, and when."""

import random
import re
import time
from collections.abc import Iterator
from contextlib import suppress

from gcefleet.client.errors import ApiError, ClientError, CredentialsError, OperationError, TransportError

FIRST_DELAY = 0.25
LONGEST_DELAY = 20.0
LONGEST_ASKED_DELAY = 120.0  # Rate limits last a minute or 100 seconds. A longer Retry-After is likely a mistake.
ATTEMPTS_WHEN_IN_DOUBT = 5  # Under four seconds: enough for a hiccup, and a mistyped endpoint is reported soon.

# Calls spell a reason in camel case, and operations in capitals.
_RATE_REASONS = {
    "ratelimitexceeded",
    "userratelimitexceeded",
    "concurrentoperationsquotaexceeded",
    "resourceoperationrateexceeded",
}
_NOT_READY = "resourcenotready"
_NO_CAPACITY = "insufficientcapacity"  # A stockout, which bulkInsert may report as a 503.
_RATE_WORDS = re.compile(
    r"\brate (limit )?exceeded|too (many requests|frequent operations)|concurrent operations"
    r"|quota exceeded.* per (minute|(\d+ )?seconds?)",
    re.IGNORECASE,
)
_DAILY = re.compile(r"per day|daily limit", re.IGNORECASE)


def delays(first: float, longest: float) -> Iterator[float]:
    """Doubling delays, jittered so that calls that failed together do not return together."""
    ceiling = first
    while True:
        yield random.uniform(ceiling / 2, ceiling)
        ceiling = min(ceiling * 2, longest)


class Retries:
    """The retry decisions for one call."""

    def __init__(self, *, repeatable: bool) -> None:
        self._repeatable = repeatable
        self._doubtful_attempts = 0
        self._delays = delays(FIRST_DELAY, LONGEST_DELAY)

    def delay_after(self, failure: ClientError, *, endpoint_proven: bool) -> float | None:
        """None means give up. An endpoint is proven once it has answered as Compute Engine does."""
        if isinstance(failure, ApiError):
            is_fault = is_server_fault(failure.status) and _plain(failure.reason) != _NO_CAPACITY
            again = _was_turned_away(failure) or (self._repeatable and is_fault)
        elif isinstance(failure, TransportError):
            self._doubtful_attempts += not endpoint_proven
            safe = failure.kind == "unreachable" or (failure.kind == "interrupted" and self._repeatable)
            again = safe and self._doubtful_attempts < ATTEMPTS_WHEN_IN_DOUBT
        else:
            again = False
        return next(self._delays) + _asked_delay(failure.retry_after) if again else None


def was_not_sent(failure: ClientError) -> bool:
    is_unreachable = isinstance(failure, TransportError) and failure.kind == "unreachable"
    return is_unreachable or isinstance(failure, CredentialsError)


def is_server_fault(status: int) -> bool:
    return status == 408 or (status >= 500 and status != 501)


def did_nothing(failure: OperationError) -> bool:
    """Whether an operation ended before it began, for a reason that passes. An internal error may come half way."""
    return bool(failure.entries) and all(
        _plain(code) == _NOT_READY or _is_rate_limit({_plain(code)}, message) for code, message in failure.entries
    )


def next_request_id(spent: str) -> str:
    """The id for the attempt after one whose operation did nothing, which the spent id would only return again.

    Only its last two digits differ, so whoever kept a write's first id can find all its attempts.
    """
    return f"{same_write(spent)}{(int(spent[-2:], 16) + 1) % 256:02x}"


def same_write(request_id: str) -> str:
    """The part of an id that all attempts at a write share."""
    return request_id[:-2]


def _was_turned_away(failure: ApiError) -> bool:
    """Whether the server did nothing, for a reason that passes."""
    reasons = {_plain(each) for each in (failure.reason, *failure.causes)}
    if failure.status == 403:  # Compute Engine's status for rate limits, but also for quotas and permissions.
        return _is_rate_limit(reasons, failure.message)
    return (failure.status == 429 and not _DAILY.search(failure.message)) or _NOT_READY in reasons


def _is_rate_limit(reasons: set[str], message: str) -> bool:
    return bool(_RATE_REASONS & reasons or _RATE_WORDS.search(message)) and not _DAILY.search(message)


def _plain(reason: str) -> str:
    return reason.replace("_", "").lower()


def _asked_delay(retry_after: str) -> float:
    """The header holds seconds or a date."""
    from email.utils import parsedate_to_datetime

    seconds = 0.0
    with suppress(ValueError, OverflowError):
        is_number = retry_after.isdecimal()
        seconds = float(retry_after) if is_number else parsedate_to_datetime(retry_after).timestamp() - time.time()
    return min(max(seconds, 0), LONGEST_ASKED_DELAY)
