"""An emulator inside the current process, for tests and demonstrations."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import Literal, Self, TypeAlias, TypeVar, get_args

from gcefleet.emulator.api import Emulator, LoggedCall
from gcefleet.emulator.catalog_file import extend
from gcefleet.emulator.discovery import load
from gcefleet.emulator.documents import Json
from gcefleet.emulator.http import endpoint_of, listen, serving
from gcefleet.emulator.scenarios import control
from gcefleet.emulator.scenarios.changes import set_up_world
from gcefleet.emulator.scenarios.faults import TOLD_TO_FAIL
from gcefleet.emulator.world import World
from gcefleet.emulator.world.conditions import Fault

T = TypeVar("T")
Moment: TypeAlias = Literal["before", "after", "operation"]


class BackgroundEmulator:
    """A context manager that serves on a free loopback port from a thread. It keeps every call if it is to `record`."""

    endpoint: str

    def __init__(
        self,
        strict: bool = False,
        scenario: Path | None = None,
        seed: int | None = None,
        state: Path | None = None,
        catalog: Path | None = None,
        record: bool = True,
    ) -> None:
        self._state = state
        self._emulator = Emulator(strict, record)
        extend(self._emulator.world.catalog, catalog)
        self._stage = partial(set_up_world, self._emulator.world, scenario, seed)
        self.scenario = None if state else self._stage()
        self._cleanup = AsyncExitStack()

    def __enter__(self) -> Self:
        if self._state:
            self._cleanup.callback(self._emulator.keep_in(self._state, self._stage).close)
        listener = listen("127.0.0.1", 0)
        self.endpoint = endpoint_of(listener)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="gcefleet-emulator", daemon=True)
        self._thread.start()
        start = self._cleanup.enter_async_context(serving(self._emulator, listener))
        asyncio.run_coroutine_threadsafe(start, self._loop).result()
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.run_coroutine_threadsafe(self._cleanup.aclose(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def calls(self) -> list[LoggedCall]:
        """Every call so far, oldest first. It may be cleared."""
        return self._emulator.calls

    def fail(
        self,
        method_id: str | None,
        status: int = 400,
        reason: str = "invalid",
        message: str = TOLD_TO_FAIL,
        times: int = 1,
        skip: int = 0,
        when: Moment = "before",
    ) -> None:
        """Let `skip` calls of a method (of any, if None) pass, then fail the next `times`.

        "before" refuses the call. "after" carries it out and then answers with the error. "operation" changes nothing
        and answers with an operation that ends in the error; it counts only calls that start an operation.
        """
        if method_id is not None and method_id not in load("beta").methods | load("v1").methods:
            raise ValueError(f"The Compute Engine API has no method {method_id!r}")
        if when not in get_args(Moment):
            raise ValueError(f"when must be one of {get_args(Moment)}, not {when!r}")
        fault = Fault(method_id or "*", status, reason, message, when, times, skip)
        self._between_calls(lambda: self._emulator.world.conditions.faults.append(fault))

    def control(self, command: str, keys: Json) -> Json:
        """A command of the control API."""
        return self._between_calls(lambda: control.carry_out(self._emulator.world, command, keys))

    def set_capacity(self, zone: str, machine_family: str, vms: int | None) -> None:
        """Let a zone run at most `vms` VMs of a family such as "n2". None lifts the limit."""
        self._between_calls(lambda: self._emulator.world.capacity.limit(zone, machine_family, vms))

    def settle(self) -> None:
        """Finish everything that can finish."""
        self.control("settle", {})

    def advance(self, seconds: float) -> None:
        """Let time pass, as for a reservation to start or end."""
        self.control("advance", {"by": seconds})

    def within(self, action: Callable[[World], T]) -> T:
        """Nothing of the world may be kept afterwards."""
        return self._between_calls(lambda: action(self._emulator.world))

    def _between_calls(self, action: Callable[[], T]) -> T:
        async def run() -> T:
            try:
                self._emulator.catch_up()
                return action()
            finally:
                self._emulator.save()

        return asyncio.run_coroutine_threadsafe(run(), self._loop).result()
