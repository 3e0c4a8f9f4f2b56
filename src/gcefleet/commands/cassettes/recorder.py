"""A proxy that writes down what passes. It has no credentials: each provider signs its own calls."""

import asyncio
from collections.abc import Collection
from urllib.parse import unquote

from aiohttp import web

from gcefleet.client import retry, urls
from gcefleet.client.errors import ClientError, TransportError
from gcefleet.client.transport import Reply, Transport
from gcefleet.commands.cassettes.format import CassetteError, Exchange, Writer
from gcefleet.commands.cassettes.scrubbing import Scrubber
from gcefleet.commands.cassettes.server import body_of, query_of, refusal

LONGEST_CALL_SECONDS = 3600  # The provider's own limit comes first.
_NOT_SENT = 501  # Neither provider retries it, or takes it for a fact about a resource.
_OF_ONE_HOP = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "content-encoding"}


class Recorder:
    def __init__(self, writer: Writer, shown_keys: Collection[str] = ()) -> None:
        self.problems: list[str] = []
        self._writer = writer
        self._scrubber = Scrubber(lambda key, _: key in shown_keys)
        self._transports: dict[str, Transport] = {}

    async def answer(self, request: web.BaseRequest, target: str) -> web.Response:
        body = await request.read()
        headers = {name: value for name, value in request.headers.items() if name.lower() not in _OF_ONE_HOP}
        try:
            endpoint, version, rest = urls.behind_recorder(target)
            if not urls.is_private(endpoint):
                raise ClientError(f"Credentials are not sent over plain HTTP to {endpoint}. Use https.")
            reply = await self._send(request.method, endpoint, rest, headers, body)
        except ClientError as failure:
            if isinstance(failure, TransportError) and failure.kind == "interrupted" and request.transport:
                request.transport.abort()  # Only the provider knows whether the call may be repeated.
            return refusal(_NOT_SENT, f"gcefleet run --record: {failure}")
        self._scrubber.quotes.remember(request.headers.get("Authorization", "").rpartition(" ")[2])
        path = f"/compute/{version}/{unquote(rest.partition('?')[0])}"
        self._scrubber.quotes.public.update(path.split("/"))
        self._write(
            Exchange(
                method=request.method,
                path=path,
                query=self._scrubber.scrub(query_of(request)),
                request=self._scrubber.scrub(body_of(body)),
                status=reply.status,
                response=self._scrubber.scrub(body_of(reply.body)),
            )
        )
        kept = {"Content-Type": reply.content_type} | ({"Retry-After": reply.retry_after} if reply.retry_after else {})
        return web.Response(status=reply.status, body=reply.body, headers=kept)

    async def close(self) -> None:
        await asyncio.gather(*(each.close() for each in self._transports.values()))

    async def _send(self, method: str, endpoint: str, rest: str, headers: dict[str, str], body: bytes) -> Reply:
        if endpoint not in self._transports:
            self._transports[endpoint] = Transport(endpoint)
        transport, retries = self._transports[endpoint], retry.Retries(repeatable=False)
        while True:
            try:
                return await transport.send(method, endpoint + rest, headers, body or None, LONGEST_CALL_SECONDS)
            except TransportError as failure:
                if (delay := retries.delay_after(failure, endpoint_proven=False)) is None:
                    raise
                await asyncio.sleep(delay)

    def _write(self, exchange: Exchange) -> None:
        """A full disk ends the recording, but must not fail a real apply half way."""
        if not self.problems:
            try:
                self._writer.add(exchange)
            except CassetteError as failure:
                self.problems.append(f"{failure} The command went on, so the recording is incomplete.")
