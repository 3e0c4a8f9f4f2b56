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
    due: int
    owner: str | None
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
        self._pending[owner] += 1
        return self._enqueue(Event(self.millis + int(seconds * 1000), owner, action))

    def at(self, millis: int, action: Callable[[], None]) -> Event:
        """Schedule an action that nobody waits for: it runs only if time comes to pass that moment."""
        return self._enqueue(Event(millis, None, action))

    def cancel(self, event: Event | None) -> None:
        if event and event.pending:
            event.pending = False
            if event.owner is not None:
                self._pending[event.owner] -= 1
                if not self._pending[event.owner]:
                    del self._pending[event.owner]

    def skip_to(self, event: Event) -> None:
        """Jump straight to one event. Those that it overtakes run late, so another event may safely call this."""
        if event.pending:
            self.cancel(event)
            self.millis = max(self.millis, event.due)
            event.action()

    def run_until(self, millis: int) -> None:
        while self._queue and self._queue[0][0] <= millis:
            self._step()
        self.millis = max(self.millis, millis)

    def run_for(self, owner: str) -> None:
        """Jump ahead until `owner` has no event left. Others' events that fall due on the way run too."""
        while owner in self._pending:
            self._step()

    def run_dry(self) -> None:
        while self._pending:
            self._step()

    def _enqueue(self, event: Event) -> Event:
        heapq.heappush(self._queue, (event.due, next(self._sequence), event))
        return event

    def _step(self) -> None:
        self.skip_to(heapq.heappop(self._queue)[2])
