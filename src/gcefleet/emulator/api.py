"""The API without a transport: one call in, a status and a document out."""

import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from gcefleet.emulator import wire
from gcefleet.emulator.discovery import Object, route
from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import ApiError, bad_request, invalid
from gcefleet.emulator.fleet.controller import pass_time, wait_for_group
from gcefleet.emulator.links import Link
from gcefleet.emulator.scenarios import control, faults
from gcefleet.emulator.services import handlers
from gcefleet.emulator.services.service import Handler, Request, fail_later
from gcefleet.emulator.services.watching import watched
from gcefleet.emulator.wire import Reader, decode, render
from gcefleet.emulator.world import World

if TYPE_CHECKING:
    from gcefleet.emulator.state.file import StateFile

log = logging.getLogger("gcefleet.emulator")

_WAIT = re.compile(r"/compute/[^/]+/(.+/operations/[^/]+)/wait")
_UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")


@dataclass(slots=True)
class LoggedCall:
    """One exchange. `method_id` and `version` stay empty if the path matches no route. A drop has status 0."""

    http_method: str
    path: str
    query: dict[str, str]
    body: object = None
    method_id: str = ""
    version: str = ""
    status: int = 200


class Emulator:
    def __init__(self, strict: bool = False, record: bool = False) -> None:
        self.world = World()
        self._caught_up = time.monotonic()
        self.calls: list[LoggedCall] = []
        self._strict = strict
        self._record = record
        self._handlers = handlers(self.world)
        self._state: StateFile | None = None

    def keep_in(self, path: Path, set_up: Callable[[], object] | None = None) -> "StateFile":
        """Before the first call: take up the world in the file, or else `set_up` this one, and save every change."""
        from gcefleet.emulator.state.file import StateFile

        self._state = StateFile(path, self.world, set_up)
        self._caught_up = time.monotonic()  # A real clock must not count the loading.
        return self._state

    def handle(
        self, http_method: str, path: str, query: dict[str, str], payload: bytes, held: bool = False
    ) -> tuple[int, Json]:
        """Raises DroppedError if the caller is to get no answer.

        A `held` call is answered afresh. It has already been recorded, counted and spared by the faults.
        """
        call = LoggedCall(http_method, path, query)
        is_control = path.startswith("/control")
        try:
            try:
                self.catch_up()
                if is_control:
                    answer = control.answer(self.world, http_method, path, query, payload)
                else:
                    answer = self._answer(call, payload, held)
            finally:
                self.save()  # A read or a refusal may have changed the world too.
        except faults.DroppedError:
            call.status = 0
            raise
        except ApiError as error:
            call.status, answer = error.status, error.as_response()
        except Exception as error:
            log.exception("%s %s failed", http_method, path)
            call.status = 500
            answer = ApiError(500, "internalError", f"The emulator has a bug: {error!r}").as_response()
        finally:
            if self._record and not is_control and not held:
                self.calls.append(call)
        return call.status, answer

    def must_hold(self, path: str) -> bool:
        """Whether this is the `wait` of an operation that only the passing of real time will end."""
        if self.world.clock.mode != "real" or not (match := _WAIT.fullmatch(path)):
            return False
        operation = self.world.store.find(Link(match[1]))
        return operation is not None and operation["status"] != "DONE"

    def save(self) -> None:
        if self._state:
            self._state.save()

    def catch_up(self) -> None:
        """Run what has fallen due. Only a call can see the world, so real time needs no timer."""
        clock, now = self.world.clock, time.monotonic()
        if clock.mode == "real":
            millis = int((now - self._caught_up) * clock.speed * 1000)
            self._caught_up += millis / clock.speed / 1000  # The fraction is kept for the next call.
            pass_time(self.world, clock.millis + millis)
            return
        self._caught_up = now
        if clock.mode == "manual":
            clock.run_until(clock.millis)

    def _answer(self, call: LoggedCall, payload: bytes, held: bool) -> Json:
        if not (found := route(call.http_method, call.path)):
            if call.path.startswith(("/projects/", "/compute/projects/")):
                # Terraform would take a 404 to mean that every resource is gone, and drop them from its state.
                raise bad_request("The path lacks the API's version. End the client's endpoint in /compute/v1/.")
            raise ApiError(
                404, "notFound", f"No method of the Compute Engine API serves {call.http_method} {call.path}"
            )
        api, method, parameters = found
        call.version, call.method_id = api.version, method.id
        call.body = decode(payload)
        if method.id not in self._handlers:
            raise ApiError(501, "notImplemented", f"The emulator does not implement compute.{method.id}.")

        project = parameters.get("project", "")
        fault = None
        if not held:
            faults.count_call(self.world, method, project)
            fault = faults.strike(self.world, method)
        if fault and fault.when == "before":
            raise faults.failure_of(fault, self.world.project_number(project))
        reader = Reader(api, method, self._strict)
        request = Request(api.version, method, parameters, reader.query(call.query), reader.body(call.body), call.body)
        shape = Object(method.response or "")
        selected = wire.parse_fields(call.query.get("fields", ""), api, shape)
        request.check_location(self.world.catalog)
        self.world.open_project(request.project)
        handler = partial(watched, self.world, self._handlers[method.id])
        if fault and fault.when == "operation":
            handler = partial(fail_later, self.world, error=faults.error_of(fault, self.world.project_number(project)))
        result = self._execute_once(request, handler)

        answer: Json = wire.select(render(api, result, shape), selected)
        # Only now, so that a poll shows the state from before its own jump.
        for group in request.awaited.values():
            wait_for_group(self.world, group, saw_health=request.verb in ("listManagedInstances", "getHealth"))
        if fault and fault.when == "after":
            raise faults.failure_of(fault, self.world.project_number(project))
        return answer

    def _execute_once(self, request: Request, handler: Handler) -> Json:
        request_id = request.query.get("requestId")
        if request_id is None:
            return handler(request)
        if not _UUID.fullmatch(request_id) or not request_id.strip("0-"):
            raise invalid("requestId", request_id, "Must be a valid UUID other than the zero UUID.")
        key = (request.method.id, request.path, request_id)
        if key not in self.world.request_ids:
            operation = self.world.request_ids[key] = handler(request)
            operation["clientOperationId"] = request_id
        return self.world.request_ids[key]
