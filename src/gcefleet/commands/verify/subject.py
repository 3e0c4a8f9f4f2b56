"""The emulator under judgement. Its time passes only as the recording demands."""

import json
from typing import Any, NamedTuple

from gcefleet.commands.verify.flux import is_passing
from gcefleet.commands.verify.recording import add_page
from gcefleet.commands.verify.values import ROOT
from gcefleet.emulator.api import Emulator
from gcefleet.emulator.documents import Json
from gcefleet.emulator.fleet.controller import pass_time, settle
from gcefleet.emulator.world.conditions import Fault


class Answer(NamedTuple):
    status: int
    document: Json


class Subject:
    def __init__(self, emulator: Emulator, start: float | None, keeps_own_date: bool) -> None:
        self._emulator, self._world = emulator, emulator.world
        self._world.clock.mode = "manual"
        if start and not keeps_own_date:  # Requests may hold dates, which must lie as far ahead as they did.
            self._world.clock.millis = int(start * 1000)
        self._offset = self._world.clock.millis - int((start or 0) * 1000)

    def call(self, verb: str, path: str, query: dict[str, str], body: Any = None) -> Answer:
        """A list comes whole."""
        conditions = self._world.conditions
        self._emulator.catch_up()
        # Passing failures are left out on both sides.
        conditions.faults[:] = [fault for fault in conditions.faults if _is_lasting(fault)]
        conditions.rate_limits.clear()
        payload = (
            b"" if body is None else (body if isinstance(body, str) else json.dumps(body)).encode(errors="replace")
        )
        status, document = self._emulator.handle(verb, path, query, payload)
        whole = json.loads(json.dumps(document))
        while token := document.get("nextPageToken"):
            _, document = self._emulator.handle(verb, path, query | {"pageToken": token}, payload)
            add_page(whole, json.loads(json.dumps(document)))
        return Answer(status, whole)

    def finish(self, operation: Json) -> Answer:
        link = operation.get("selfLink", "")
        version = "beta" if "/compute/beta/" in link else "v1"
        self._world.clock.mode = "jumping"
        try:
            return self.call("GET", ROOT.sub(f"/compute/{version}/", link), {})
        finally:
            self._world.clock.mode = "manual"

    def reach(self, recorded_time: float | None) -> None:
        if recorded_time:
            pass_time(self._world, int(recorded_time * 1000) + self._offset)

    def settle(self) -> None:
        settle(self._world)

    def await_supply(self) -> bool:
        """Goes to the scenario's next change of capacity or quota, if there is one."""
        if change := self._world.conditions.next_change_of_supply():
            pass_time(self._world, change)
            self.settle()
        return bool(change)


def _is_lasting(fault: Fault) -> bool:
    if fault.status is None or (fault.status == 403 and not fault.reason):
        return False
    return not is_passing(fault.status, [fault.reason or ""])
