"""Which failures are worth another attempt, and when."""

import random
import re
from collections.abc import Iterator

from gcefleet.client.errors import ApiError, ClientError, TransportError

FIRST_DELAY = 0.25
LONGEST_DELAY = 20.0
ATTEMPTS_WHEN_IN_DOUBT = 5  # Under four seconds: enough for a hiccup, and a mistyped endpoint is reported soon.

_RATE_REASONS = {
    "rateLimitExceeded",
    "userRateLimitExceeded",
    "RATE_LIMIT_EXCEEDED",
    "CONCURRENT_OPERATIONS_QUOTA_EXCEEDED",
}
_RATE_WORDS = re.compile(r"rate limit exceeded|quota exceeded.* per (minute|(\d+ )?seconds?)", re.IGNORECASE)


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
            again = _was_turned_away(failure) or (self._repeatable and is_server_fault(failure.status))
        elif isinstance(failure, TransportError):
            if failure.kind == "unreachable" or not endpoint_proven:
                self._doubtful_attempts += 1
            safe = failure.kind == "unreachable" or (failure.kind == "interrupted" and self._repeatable)
            again = safe and self._doubtful_attempts < ATTEMPTS_WHEN_IN_DOUBT
        else:
            again = False
        return next(self._delays) if again else None


def is_server_fault(status: int) -> bool:
    return status >= 500 and status != 501


def _was_turned_away(failure: ApiError) -> bool:
    """Whether the server did nothing, for a reason that passes."""
    if failure.status == 403:  # Compute Engine's status for rate limits, but also for quotas and permissions.
        limited = _RATE_REASONS & {failure.reason, *failure.causes} or _RATE_WORDS.search(failure.message)
        return bool(limited) and "per day" not in failure.message
    return failure.status == 429 or failure.reason == "resourceNotReady"
