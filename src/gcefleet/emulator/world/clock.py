"""Virtual time, which passes only when asked to, and its tasks: work kept as data, so that a state file can hold it.

    @task("vm.arrive")
    def arrive(world: World, vm: Json, status: str) -> None: ...

    world.clock.after(25, vm["selfLink"], arrive(vm, "RUNNING"))

The arguments are plain data or things that the world holds (a resource, a Group, a Member), never functions or
services. State files keep the name and the arguments in order: rename nothing, and give a new argument a default.
"""

import heapq
import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

if TYPE_CHECKING:
    from gcefleet.emulator.world import World


P = ParamSpec("P")

ACTIONS: dict[str, Callable[..., None]] = {}

_PACIFIC = timezone(timedelta(hours=-8))


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    arguments: tuple[Any, ...]

    def run(self, world: "World") -> None:
        ACTIONS[self.name](world, *self.arguments)


def task(name: str) -> Callable[[Callable[Concatenate["World", P], None]], Callable[P, Task]]:
    """Calling the decorated function, without its `world`, gives a Task that will make the call."""

    def register(action: Callable[Concatenate["World", P], None]) -> Callable[P, Task]:
        if ACTIONS.setdefault(name, action) is not action:
            raise ValueError(f"Two tasks are named {name!r}")

        def describe(*arguments: P.args, **keywords: P.kwargs) -> Task:
            if keywords:
                raise TypeError(f"The task {name!r} takes its arguments by position")
            return Task(name, arguments)

        return describe

    return register


@dataclass(slots=True, eq=False)
class Event:
    due: int
    owner: str | None
    task: Task
    pending: bool = True


class Clock:
    UNSAVED = ("_world", "_queue", "_sequence")

    def __init__(self, world: "World") -> None:
        self._world = world
        self.millis = int(time.time() * 1000)
        self.mode = "jumping"  # Or "manual", or "real".
        self.speed = 1.0  # Of real time.
        self._events: dict[Event, None] = {}  # The pending ones, in the order of their scheduling.
        self._queue: list[tuple[int, int, Event]] = []
        self._sequence = 0
        self._pending = Counter[str]()

    def restored(self) -> None:
        self._queue = sorted((event.due, sequence, event) for sequence, event in enumerate(self._events))
        self._sequence = len(self._queue)

    @property
    def jumps(self) -> bool:
        """Whether a client that waits may move the clock."""
        return self.mode == "jumping"

    @property
    def awaited(self) -> Collection[str]:
        """The owners of the events to come."""
        return self._pending.keys()

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.millis / 1000, _PACIFIC)

    def timestamp(self) -> str:
        return self.now().isoformat(timespec="milliseconds")

    def tick(self) -> None:
        """Let a millisecond pass, so that successive writes get successive timestamps."""
        self.millis += 1

    def after(self, seconds: float, owner: str, task: Task) -> Event:
        """Schedule a task on behalf of `owner`, the link of whatever a client might wait for."""
        self._pending[owner] += 1
        return self._enqueue(Event(self.millis + int(seconds * 1000), owner, task))

    def at(self, millis: int, task: Task) -> Event:
        """Schedule a task that nobody waits for: it runs only if time comes to pass that moment."""
        return self._enqueue(Event(millis, None, task))

    def cancel(self, event: Event | None) -> None:
        if event and event.pending:
            event.pending = False
            del self._events[event]
            if event.owner is not None:
                self._pending[event.owner] -= 1
                if not self._pending[event.owner]:
                    del self._pending[event.owner]

    def skip_to(self, event: Event) -> None:
        """Jump straight to one event. Those that it overtakes run late, so another event may safely call this."""
        if event.pending:
            self.cancel(event)
            self.millis = max(self.millis, event.due)
            event.task.run(self._world)

    def run_until(self, millis: int) -> None:
        while self._queue and self._queue[0][0] <= millis:
            self._step()
        self.millis = max(self.millis, millis)

    def next_due(self) -> int | None:
        return event.due if (event := self.next_event()) else None

    def next_event(self) -> Event | None:
        while self._queue and not self._queue[0][2].pending:
            heapq.heappop(self._queue)
        return self._queue[0][2] if self._queue else None

    def run_for(self, owner: str) -> None:
        """Jump ahead until `owner` has no event left. Others' events that fall due on the way run too."""
        while owner in self._pending:
            self._step()

    def run_dry(self) -> None:
        while self._pending:
            self._step()

    def _enqueue(self, event: Event) -> Event:
        self._events[event] = None
        self._sequence += 1
        heapq.heappush(self._queue, (event.due, self._sequence, event))
        return event

    def _step(self) -> None:
        self.skip_to(heapq.heappop(self._queue)[2])
