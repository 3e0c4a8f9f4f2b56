"""The server's end of an HTTP/2 connection, for calls of one request and a reply, whole or in parts.

Terraform makes six calls per resource, and the h2 library spent more on each than the provider does on its answer.
"""

import asyncio
import logging
import struct
from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol, TypeAlias

from gcefleet.terraform.plugin import frames
from gcefleet.terraform.plugin.flow import Flow
from gcefleet.terraform.plugin.frames import ProtocolError, frame

log = logging.getLogger(__name__)

_LONGEST_HEADER_BLOCK = 65_536


class Reply(NamedTuple):
    headers: bytes
    body: bytes
    trailers: bytes
    more: Callable[[], Awaitable["Reply"]] | None = None  # Gives the next part. Only the last has trailers.


Handler: TypeAlias = Callable[[bytes], Awaitable[Reply]]


class Routes(Protocol):
    def get(self, path: str, /) -> Handler | None: ...


class _Stream:
    def __init__(self, handler: Handler) -> None:
        self.handler = handler
        self.request: list[bytes] = []
        self.task: asyncio.Task[None] | None = None
        self.credit = 0


class Connection(Flow, asyncio.BufferedProtocol):
    """It sets no limit on calls in flight, which would cap -parallelism and leave no stream free for Stop."""

    def __init__(self, handlers: Routes, not_found: bytes, live: set["Connection"]) -> None:
        """`not_found` is the header block that answers any other path. It is a member of `live` while it is open."""
        self._handlers, self._not_found, self._live = handlers, not_found, live
        self._loop = asyncio.get_running_loop()
        self._buffer = memoryview(bytearray(65_536))
        self._frames, self._paths = frames.FrameReader(), frames.PathReader()
        self._streams: dict[int, _Stream] = {}
        self._newest_stream = 0
        self._unfinished_headers: tuple[int, int, bytes] | None = None
        self._unsent: dict[int, tuple[memoryview, bytes]] = {}  # The rest of a body, and the trailers.
        self._output: list[bytes] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._live.add(self)
        self._open_windows()

    def connection_lost(self, exc: Exception | None) -> None:
        self._live.discard(self)
        for number in list(self._streams):
            self._abandon(number)

    def close(self, code: int = frames.NO_ERROR) -> None:
        if not self._transport.is_closing():
            self._send(frames.GOAWAY, 0, 0, frames.NUMBER.pack(self._newest_stream) + frames.NUMBER.pack(code))
            self._flush()
            self._transport.close()
        self.connection_lost(None)

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        if self._transport.is_closing():
            return
        try:
            for each in self._frames.feed(self._buffer[:nbytes]):
                self._on_frame(*each)
        except (ProtocolError, struct.error) as failure:
            log.error("Closing a connection that broke HTTP/2: %s", failure)
            self.close(frames.PROTOCOL_ERROR)

    def _on_frame(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        """Other kinds need nothing. After GOAWAY, a client still awaits its replies and then hangs up."""
        if self._unfinished_headers or kind == frames.CONTINUATION:
            self._on_continuation(kind, flags, number, payload)
        elif kind == frames.HEADERS:
            self._on_headers(flags, number, frames.content(kind, flags, payload))
        elif kind == frames.DATA:
            self._count_received(payload)
            self._on_request(flags, number, frames.content(kind, flags, payload))
        elif kind == frames.RST_STREAM:
            self._abandon(number)
        else:
            self._on_control(kind, flags, number, payload, self._streams)

    def _on_continuation(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        begun, self._unfinished_headers = self._unfinished_headers, None
        if not begun or kind != frames.CONTINUATION or number != begun[1] or len(begun[2]) > _LONGEST_HEADER_BLOCK:
            raise ProtocolError("a header block is broken off, or too long")
        self._on_headers(begun[0] | flags & frames.END_HEADERS, number, begun[2] + payload)

    def _on_headers(self, flags: int, number: int, block: bytes) -> None:
        if not flags & frames.END_HEADERS:
            self._unfinished_headers = flags, number, block
            return
        path = self._paths.read(block)
        if number > self._newest_stream:
            self._newest_stream = number
            if handler := self._handlers.get(path):
                self._streams[number] = _Stream(handler)
            else:  # At once, since the request may be a stream that never ends.
                self._send(frames.HEADERS, frames.END_HEADERS | frames.END_STREAM, number, self._not_found)
                if not flags & frames.END_STREAM:
                    self._send(frames.RST_STREAM, 0, number, frames.NUMBER.pack(frames.NO_ERROR))
        self._on_request(flags, number, b"")

    def _on_request(self, flags: int, number: int, part: bytes) -> None:
        if (stream := self._streams.get(number)) and not stream.task:
            stream.request.append(part)
            if flags & frames.END_STREAM:
                stream.task = self._loop.create_task(self._answer(number, stream))

    async def _answer(self, number: int, stream: _Stream) -> None:
        reply = await stream.handler(b"".join(stream.request))
        if number in self._streams:
            self._send(frames.HEADERS, frames.END_HEADERS, number, reply.headers)
            self._send_rest(number, memoryview(reply.body), reply.trailers)
        while reply.more and number in self._streams:
            reply = await reply.more()
            waiting = self._unsent.pop(number, (b"", b""))[0]
            self._send_rest(number, memoryview(bytes(waiting) + reply.body), reply.trailers)

    def _send_rest(self, number: int, body: memoryview, trailers: bytes) -> None:
        stream = self._streams[number]
        while body:
            if not (size := self._take_room(stream, len(body))):
                self._unsent[number] = body, trailers
                return
            self._send(frames.DATA, 0, number, body[:size])
            body = body[size:]
        if trailers:
            self._send(frames.HEADERS, frames.END_HEADERS | frames.END_STREAM, number, trailers)
            del self._streams[number]

    def _resume(self) -> None:
        waiting, self._unsent = self._unsent, {}
        for number, rest in waiting.items():
            self._send_rest(number, *rest)

    def _abandon(self, number: int) -> None:
        self._unsent.pop(number, None)
        if (stream := self._streams.pop(number, None)) and stream.task:
            stream.task.cancel()

    def _send(self, kind: int, flags: int, number: int, payload: bytes | memoryview = b"") -> None:
        if not self._output:
            self._loop.call_soon(self._flush)  # Whatever this turn of the loop yields goes in one write.
        self._output.append(frame(kind, flags, number, payload))

    def _flush(self) -> None:
        output, self._output = self._output, []
        if output and not self._transport.is_closing():
            self._transport.write(b"".join(output))
