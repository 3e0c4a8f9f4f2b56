"""The client's end of a gRPC connection. It passes messages on as bytes, so it can make calls that it does not know."""

import asyncio
import struct

import hpack

from gcefleet.terraform.plugin import frames, transport
from gcefleet.terraform.plugin.flow import Flow
from gcefleet.terraform.plugin.frames import ProtocolError, frame
from gcefleet.terraform.plugin.handshake import HOST_NAME
from gcefleet.terraform.plugin.http2 import Reply

_CANCEL = 8
_REQUEST = (("content-type", "application/grpc"), ("te", "trailers"))


class HungUpError(Exception):
    """The server went away before it had answered."""


class Call:
    def __init__(self, client: "Client", number: int, request: bytes) -> None:
        self._client, self._number = client, number
        self.unsent = memoryview(request)
        self.credit = 0
        self.parts: asyncio.Queue[Reply | None] = asyncio.Queue()

    async def next_part(self) -> Reply:
        """Only the last part has trailers."""
        try:
            part = await self.parts.get()
        except asyncio.CancelledError:
            self._client.cancel(self._number)
            raise
        if part is None:
            raise HungUpError
        return part

    async def whole(self) -> Reply:
        bodies = []
        while not (part := await self.next_part()).trailers:
            bodies.append(part.body)
        return part._replace(body=b"".join(bodies))


class Client(Flow, asyncio.Protocol):
    def __init__(self) -> None:
        self._frames, self._decoder = frames.FrameReader(), hpack.Decoder()
        list(self._frames.feed(frames.PREFACE))  # A server sends none.
        self._calls: dict[int, Call] = {}
        self._sending: dict[int, Call] = {}
        self._headers: dict[str, bytes] = {}
        self._next_number = 1
        self._block, self._block_ends_call = b"", False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        transport.write(frames.PREFACE)
        self._open_windows()

    def connection_lost(self, exc: Exception | None) -> None:
        for number in list(self._calls):
            self._end(number, None)

    def close(self) -> None:
        self._transport.abort()

    def call(self, path: str, request: bytes) -> Call:
        """`request` is a framed message."""
        if self._transport.is_closing():
            raise HungUpError
        if path not in self._headers:
            target = (":method", "POST"), (":scheme", "https"), (":path", path), (":authority", HOST_NAME)
            self._headers[path] = frames.header_block(*target, *_REQUEST)
        number, self._next_number = self._next_number, self._next_number + 2
        call = self._calls[number] = self._sending[number] = Call(self, number, request)
        self._send(frames.HEADERS, frames.END_HEADERS, number, self._headers[path])
        self._resume()
        return call

    def cancel(self, number: int) -> None:
        if number in self._calls:
            self._send(frames.RST_STREAM, 0, number, frames.NUMBER.pack(_CANCEL))
            self._end(number, None)

    def data_received(self, data: bytes) -> None:
        try:
            for each in self._frames.feed(data):
                self._on_frame(*each)
        except (ProtocolError, struct.error, hpack.HPACKError):
            self.close()

    def _on_frame(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        if kind == frames.DATA:
            self._count_received(payload)
            if call := self._calls.get(number):
                call.parts.put_nowait(Reply(transport.HEADERS, frames.content(kind, flags, payload), b""))
        elif kind in (frames.HEADERS, frames.CONTINUATION):
            self._on_headers(kind, flags, number, payload)
        elif kind == frames.RST_STREAM:
            self._end(number, None)
        else:
            self._on_control(kind, flags, number, payload, self._calls)

    def _on_headers(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        if kind == frames.HEADERS:
            self._block, self._block_ends_call = frames.content(kind, flags, payload), bool(flags & frames.END_STREAM)
        else:
            self._block += payload
        if flags & frames.END_HEADERS:
            headers = self._decoder.decode(self._block, raw=True)  # Always, since each block may change the table.
            if self._block_ends_call:
                texts = [(bytes(each[0]).decode("latin-1"), bytes(each[1]).decode("latin-1")) for each in headers]
                status = [(name, value) for name, value in texts if name.startswith("grpc-")]
                trailers = transport.OK if ("grpc-status", "0") in status else frames.header_block(*status)
                self._end(number, Reply(transport.HEADERS, b"", trailers))

    def _resume(self) -> None:
        for number, call in list(self._sending.items()):
            while room := self._take_room(call, len(call.unsent)):
                part, call.unsent = call.unsent[:room], call.unsent[room:]
                self._send(frames.DATA, 0 if call.unsent else frames.END_STREAM, number, part)
                if not call.unsent:
                    del self._sending[number]
                    break

    def _end(self, number: int, last: Reply | None) -> None:
        self._sending.pop(number, None)
        if call := self._calls.pop(number, None):
            call.parts.put_nowait(last)

    def _send(self, kind: int, flags: int, number: int, payload: bytes | memoryview = b"") -> None:
        if not self._transport.is_closing():
            self._transport.write(frame(kind, flags, number, payload))
