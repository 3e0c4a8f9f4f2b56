"""Virtual time, which passes only when asked to."""

import heapq
import itertools
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

_PACIFIC = timezone(timedelta(hours=-8))


@dataclass(slots=True)
class Event:
    owner: str
    action: Callable[[], None]
    pending: bool = True


class Clock:
    def __init__(self) -> None:
        self.millis = int(time.time() * 1000)
        self._queue: list[tuple[int, int, Event]] = []
        self._sequence = itertools.count()
        self._pending = Counter[str]()

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.millis / 1000, _PACIFIC)

    def timestamp(self) -> str:
        return self.now().isoformat(timespec="milliseconds")

    def tick(self) -> None:
        """Let a millisecond pass, so that successive writes get successive timestamps."""
        self.millis += 1

    def after(self, seconds: float, owner: str, action: Callable[[], None]) -> Event:
        """Schedule an action on behalf of `owner`, the link of whatever a client might wait for."""
        event = Event(owner, action)
        heapq.heappush(self._queue, (self.millis + int(seconds * 1000), next(self._sequence), event))
        self._pending[owner] += 1
        return event

    def cancel(self, event: Event | None) -> None:
        if event and event.pending:
            event.pending = False
            self._pending[event.owner] -= 1
            if not self._pending[event.owner]:
                del self._pending[event.owner]

    def run_for(self, owner: str) -> None:
        """Jump ahead until `owner` has no event left. Others' events that fall due on the way run too."""
        while owner in self._pending:
            self._step()

    def run_dry(self) -> None:
        while self._queue:
            self._step()

    def _step(self) -> None:
        due, _, event = heapq.heappop(self._queue)
        if event.pending:
            self.cancel(event)
            self.millis = max(self.millis, due)
            event.action()
