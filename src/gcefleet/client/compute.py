"""Compute Engine's calls, with tokens, retries, paging and operations taken care of.

A path is relative and unescaped, like "projects/p/zones/z/instances/n".
"""

import asyncio
import builtins
import copy
import dataclasses
import json
import logging
import math
import time
import uuid
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeAlias, TypeVar

import msgspec

from gcefleet.client import retry, urls
from gcefleet.client.authorizer import Authorizer
from gcefleet.client.errors import (
    ApiError,
    ClientError,
    DeadlineError,
    LostOperationError,
    OperationError,
    TransportError,
)
from gcefleet.client.settings import Settings
from gcefleet.client.urls import Params, Version

if TYPE_CHECKING:
    from gcefleet.client.traffic_log import TrafficLog
    from gcefleet.client.transport import Reply, Transport

Json: TypeAlias = dict[str, Any]

__all__ = ["Compute", "Json", "Params", "Version"]

T = TypeVar("T")

FIRST_POLL_DELAY = 0.05
LONGEST_POLL_DELAY = 5.0
LONGEST_WAIT_CALL = 120.0  # The API holds an operation's wait call for two minutes at most.
RETRY_SECONDS_WITHOUT_DEADLINE = 300.0

log = logging.getLogger(__name__)


class ApiCall(NamedTuple):
    method: str
    path: str
    params: urls.Params
    body: Json | None = None
    repeatable: bool = True  # Whether it does no harm if the server gets it twice.
    blocks_for: float = 0  # How long the server may hold it on purpose, in seconds.
    is_ours: bool = True  # If not, its items may be other people's, and the log only counts them.


class Session:
    def __init__(self, settings: Settings) -> None:
        self.endpoint_proven = False
        self._settings = settings
        self._authorizer = Authorizer(settings)
        self._transport: Transport | None = None

    async def attempt(self, version: urls.Version, call: ApiCall, module: str = "") -> Json:
        endpoint = urls.endpoint(self._settings, version)
        headers = self._headers(call, module)
        token = await self._authorizer.token(endpoint)
        reply, answer = await self._exchange(endpoint, call, headers, token)
        # A token can be revoked, or expire early by our clock. The API did nothing, so any call may be repeated.
        if reply.status == 401 and self._authorizer.drop(token):
            reply, answer = await self._exchange(endpoint, call, headers, await self._authorizer.token(endpoint))
        try:
            return self._interpret(reply, answer, endpoint)
        except ClientError as failure:
            failure.retry_after = reply.retry_after
            raise

    async def close(self) -> None:
        if self._transport:
            transport, self._transport = self._transport, None
            await transport.close()

    async def _exchange(
        self, endpoint: str, call: ApiCall, headers: dict[str, str], token: str | None
    ) -> tuple["Reply", Json | None]:
        if self._settings.recorder:
            endpoint = urls.through_recorder(self._settings.recorder, endpoint)
        url = endpoint + urls.target(call.path, call.params)
        headers = headers | {"Authorization": f"Bearer {token}"} if token else headers
        body = None if call.body is None else msgspec.json.encode(call.body)
        seconds = self._settings.request_timeout + call.blocks_for
        traffic = self._traffic
        number = traffic.request(call.method, url, headers, call.body) if traffic else 0
        try:
            reply = await self._connect(endpoint).send(call.method, url, headers, body, seconds)
        except TransportError as failure:
            if traffic:
                traffic.failure(number, failure)
            raise
        answer = _json_object(reply.body)
        if traffic:
            items = None if call.is_ours else (answer or {}).get("items")
            traffic.answer(number, reply.status, {"items": len(items)} if isinstance(items, list) else answer)
        return reply, answer

    @cached_property
    def _traffic(self) -> "TrafficLog | None":
        if not log.isEnabledFor(logging.DEBUG):
            return None
        from gcefleet.client.traffic_log import TrafficLog

        return TrafficLog()

    def _connect(self, endpoint: str) -> "Transport":
        if self._transport is None:
            from gcefleet.client.transport import Transport  # aiohttp takes longer to import than the whole plugin.

            self._transport = Transport(endpoint)
        return self._transport

    def _headers(self, call: ApiCall, module: str) -> dict[str, str]:
        settings = self._settings
        headers = {"User-Agent": f"{settings.user_agent} {module}".strip(), "Content-Type": "application/json"}
        if settings.request_reason:
            headers["X-Goog-Request-Reason"] = settings.request_reason
        if project := _paying_project(settings, call.path):
            headers["X-Goog-User-Project"] = project
        for name, value in headers.items():
            if not value.isprintable():
                raise ClientError(f"{value!r} cannot be sent as the header {name}: it has a control character.")
        return headers

    def _interpret(self, reply: "Reply", answer: Json | None, endpoint: str) -> Json:
        if answer is not None and 200 <= reply.status < 300:
            self.endpoint_proven = True
            return answer
        if answer is not None and isinstance(answer.get("error"), dict):
            self.endpoint_proven = True
            raise ApiError.from_response(reply.status, answer["error"])
        # Not an ApiError, so that a stranger's 404 page never passes for a deleted resource.
        message = f"{endpoint} answered HTTP {reply.status} with {reply.content_type}, not with Compute Engine's JSON."
        if reply.status == 429 or retry.is_server_fault(reply.status):  # Google's front ends fail in HTML.
            raise TransportError(message)
        raise TransportError(f"{message} Check the endpoint, and any proxy.", "foreign")


def _json_object(body: bytes) -> Json | None:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _paying_project(settings: Settings, path: str) -> str | None:
    """As in the official provider, the quota_project_id of a credentials file plays no part."""
    if not settings.user_project_override:
        return settings.quota_project
    own = path.split("/")[1] if path.startswith("projects/") else None
    return settings.billing_project or settings.quota_project or own


class _Started(dict[str, Any]):
    """An operation, with the write that began it."""

    def __init__(self, operation: Json, write: ApiCall) -> None:
        super().__init__(operation)
        self.write = write


class Compute:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._session = Session(settings)
        self._version: Version = "v1"
        self._deadline = math.inf
        self._module = ""

    @property
    def version(self) -> Version:
        return self._version

    @property
    def is_recorded(self) -> bool:
        return bool(self._settings.recorder)

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def at(self, version: Version) -> Self:
        """A view that calls that version of the API."""
        view = copy.copy(self)
        view._version = version
        return view

    def within(self, seconds: float) -> Self:
        """A view through which everything ends that long from now, or by this view's deadline if that is sooner."""
        view = copy.copy(self)
        view._deadline = min(self._deadline, time.monotonic() + seconds)
        return view

    def renewed(self, seconds: float) -> Self:
        """A view whose deadline is that long from now, even if this view's has passed."""
        view = copy.copy(self)
        view._deadline = time.monotonic() + seconds
        return view

    def for_module(self, module: str) -> Self:
        """A view whose calls name that Terraform module in their user agent."""
        view = copy.copy(self)
        view._module = module
        return view

    def neighbour(self, service: str) -> "Compute | None":
        """A client of another of Google's v1 APIs, for the caller to close. A custom endpoint has no neighbours."""
        if self._settings.endpoint:
            return None
        endpoint = urls.service_endpoint(self._settings, service)
        return Compute(dataclasses.replace(self._settings, endpoint=endpoint, recorder=None)).within(self.seconds_left)

    async def get(self, path: str, params: Params | None = None) -> Json:
        return await self._call(ApiCall("GET", path, params or {}))

    async def page_once(self, path: str, params: Params) -> Json:
        """A single attempt at a page of a list, for a caller that has another way."""
        return await self._once(ApiCall("GET", path, params, is_ours=False))

    async def ask(self, path: str, question: Json) -> Json:
        """A POST that changes nothing, and answers at once."""
        return await self._call(ApiCall("POST", path, {}, question))

    async def find(self, path: str, params: Params | None = None) -> Json | None:
        """None only when the API says that there is no such resource."""
        try:
            return await self.get(path, params)
        except ApiError as failure:
            if failure.status == 404:
                return None
            raise

    async def list(
        self, path: str, *, key: str = "items", method: str = "GET", params: Params | None = None
    ) -> builtins.list[Json]:
        """Every page, or an error: never a part of the list."""
        return [item async for page in self._pages(method, path, params) for item in page.get(key, ())]

    async def list_everywhere(self, project: str, collection: str, params: Params | None = None) -> builtins.list[Json]:
        """A collection in every zone and region."""
        pages = self._pages("GET", f"projects/{project}/aggregated/{collection}", params)
        scopes = [scope async for page in pages for scope in page.get("items", {}).values()]
        return [item for scope in scopes for item in scope.get(collection, ())]

    async def start(
        self, method: str, path: str, body: Json | None = None, params: Params | None = None, *, idempotent: bool = True
    ) -> Json:
        """Begins a write, and returns its operation.

        An idempotent write carries a requestId, by which the API knows a repeat. Any other write is
        repeated only when the server cannot have acted on it.
        """
        query: Params = {"requestId": str(uuid.uuid4()), **(params or {})} if idempotent else params or {}
        write = ApiCall(method, path, query, body, repeatable=idempotent)
        return _Started(await self._call(write), write)

    async def start_once(self, method: str, path: str, body: Json) -> Json:
        """A single attempt at a write with no requestId, for a caller that reads before it makes another."""
        write = ApiCall(method, path, {}, body, repeatable=False)
        return _Started(await self._once(write), write)

    async def finish(self, operation: Json) -> Json:
        """Waits until the operation is done, and raises the error in it, if there is one.

        If it came from `start` and was turned away before it did anything, the write is made again.
        """
        write = operation.write if isinstance(operation, _Started) else None
        delays = retry.delays(retry.FIRST_DELAY, retry.LONGEST_DELAY)
        deadline = self._end_of_retries()
        while (operation := await self._ended(operation)).get("error"):
            failure = OperationError.from_operation(operation)
            if write is None or not retry.did_nothing(failure) or _may_be_half_done(write, failure):
                raise failure
            if (delay := next(delays)) >= deadline - time.monotonic():
                raise failure
            await asyncio.sleep(delay)
            if spent := write.params.get("requestId"):
                write = write._replace(params={**write.params, "requestId": retry.next_request_id(str(spent))})
            operation = await self._call(write)
        return operation

    async def find_operation(self, scope_path: str, request_id: str) -> Json | None:
        """The latest operation of the write that began with this request id, if the API took it."""
        params = {"filter": f"clientOperationId = {json.dumps(request_id)}"}
        for operation in await self.list(f"{scope_path}/operations", params=params):
            if operation.get("clientOperationId") == request_id:
                if operation.get("error") and retry.did_nothing(OperationError.from_operation(operation)):
                    return await self.find_operation(scope_path, retry.next_request_id(request_id)) or operation
                return operation
        return None

    async def write(
        self, method: str, path: str, body: Json | None = None, params: Params | None = None, *, idempotent: bool = True
    ) -> Json:
        return await self.finish(await self.start(method, path, body, params, idempotent=idempotent))

    async def poll(self, check: Callable[[], Awaitable[T | None]], waiting_for: str | Callable[[], str]) -> T:
        """Calls `check` until it gives something. `waiting_for` completes "Timed out waiting for ..."."""
        delay = FIRST_POLL_DELAY  # No jitter: polls that began together stay together, and can share their calls.
        last_failure = None
        try:
            while True:
                began = time.monotonic()
                if (result := await check()) is not None:
                    return result
                # Counted from when the check began, so that one that blocked is followed at once.
                next_check, delay = began + delay, min(delay * 1.5, LONGEST_POLL_DELAY)
                await asyncio.sleep(min(next_check, self._deadline) - time.monotonic())
                if time.monotonic() >= self._deadline:
                    break
        except DeadlineError as timeout:
            last_failure = timeout.last_failure
        raise DeadlineError(waiting_for if isinstance(waiting_for, str) else waiting_for(), last_failure)

    async def close(self) -> None:
        """Closes the connections, which all views share."""
        await self._session.close()

    async def _ended(self, operation: Json) -> Json:
        if operation.get("status") == "DONE":
            return operation
        path = urls.operation_path(operation.get("selfLink", ""))
        misses = 0

        async def done() -> Json | None:
            nonlocal misses
            try:
                latest = await self._call(ApiCall("POST", f"{path}/wait", {}, blocks_for=LONGEST_WAIT_CALL))
            except ApiError as refusal:
                # A 404 is about the operation, which may be too new to be seen, and never about its resource.
                misses += 1
                if refusal.status != 404 or misses >= retry.ATTEMPTS_WHEN_IN_DOUBT:
                    raise LostOperationError(_describe(operation, path), refusal) from None
                return None
            return latest if latest.get("status") == "DONE" else None

        return await self.poll(done, _describe(operation, path))

    def _end_of_retries(self) -> float:
        return self._deadline if self._deadline < math.inf else time.monotonic() + RETRY_SECONDS_WITHOUT_DEADLINE

    async def _pages(self, method: str, path: str, params: Params | None) -> AsyncIterator[Json]:
        query = dict(params or {})
        while True:
            yield (page := await self._call(ApiCall(method, path, query)))
            if not (token := page.get("nextPageToken")):
                return
            if token == query.get("pageToken"):
                raise ClientError(f"The list {path} never ends: the API keeps returning the same page.")
            query["pageToken"] = token

    async def _once(self, call: ApiCall) -> Json:
        try:
            async with asyncio.timeout(self._end_of_retries() - time.monotonic()):
                return await self._session.attempt(self._version, call, self._module)
        except TimeoutError:
            raise DeadlineError(f"{call.method} {call.path}") from None

    async def _call(self, call: ApiCall) -> Json:
        retries = retry.Retries(repeatable=call.repeatable)
        deadline = self._end_of_retries()
        last_failure: ClientError | None = None
        while (seconds_left := deadline - time.monotonic()) > 0:
            try:
                async with asyncio.timeout(seconds_left):
                    return await self._session.attempt(self._version, call, self._module)
            except TimeoutError:
                break
            except ClientError as failure:
                failure.is_unsent = retry.was_not_sent(failure) and (last_failure is None or last_failure.is_unsent)
                delay = retries.delay_after(failure, endpoint_proven=self._session.endpoint_proven)
                if delay is None:
                    raise
                last_failure = failure
            log.debug("Retrying %s %s in %.1f s", call.method, call.path, delay)
            await asyncio.sleep(min(delay, deadline - time.monotonic()))
        raise DeadlineError(f"{call.method} {call.path}", last_failure)


def _may_be_half_done(write: ApiCall, failure: OperationError) -> bool:
    """A write on several VMs that blames one of them may have been carried out on the others."""
    body = write.body or {}
    several = body.get("allInstances") or len(body.get("instances", ())) > 1
    return bool(several) and "/instances/" in failure.message


def _describe(operation: Json, path: str) -> str:
    _, _, target = operation.get("targetLink", "").partition("/projects/")
    return f"the operation {path} on projects/{target}" if target else f"the operation {path}"
