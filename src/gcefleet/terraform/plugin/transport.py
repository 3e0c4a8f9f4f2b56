"""The part of gRPC that Terraform uses, at both ends: calls without compression, over a Unix socket.

grpcio cannot verify Terraform's client certificate.
"""

import asyncio
import logging
import ssl
import struct
from collections.abc import Awaitable, Callable
from typing import TypeVar
from urllib.parse import quote

import hpack
from google.protobuf.message import Message

from gcefleet.terraform.plugin import http2
from gcefleet.terraform.plugin.http2 import Connection, Flow, Handler, ProtocolError, Reply, Routes, frame, header_block
from gcefleet.terraform.plugin.key_pair import HOST_NAME

Request = TypeVar("Request", bound=Message)

log = logging.getLogger(__name__)

_PREFIX = struct.Struct(">?I")  # Whether a message is compressed, and its length.
_GRPC = ((":status", "200"), ("content-type", "application/grpc"))
HEADERS = header_block(*_GRPC)
OK = header_block(("grpc-status", "0"))
_UNIMPLEMENTED = header_block(*_GRPC, ("grpc-status", "12"), ("grpc-message", "Method not found"))
_INTERNAL = header_block(("grpc-status", "13"), ("grpc-message", "The call failed. TF_LOG=DEBUG shows why."))

_CANCEL = 8
_REQUEST = (("content-type", "application/grpc"), ("te", "trailers"))


def unary(answer: Callable[[Request], Awaitable[Message]], request: type[Request]) -> Handler:
    async def handle(body: bytes) -> Reply:
        try:
            return success((await answer(request.FromString(unframed(body)))).SerializeToString())
        except Exception:
            log.exception("A call failed")
            return Reply(HEADERS, b"", _INTERNAL)

    return handle


def framed(message: bytes) -> bytes:
    return _PREFIX.pack(False, len(message)) + message


def unframed(body: bytes) -> bytes:
    if _PREFIX.unpack_from(body) != (False, len(body) - _PREFIX.size):
        raise ValueError("The body is not one uncompressed message.")
    return body[_PREFIX.size :]


def split_messages(body: bytes) -> tuple[list[bytes], bytes]:
    """The whole messages at the start of a stream, and the rest."""
    found, start = [], 0
    while (head := start + _PREFIX.size) <= len(body):
        if (end := head + _PREFIX.unpack_from(body, start)[1]) > len(body):
            break
        found.append(body[head:end])
        start = end
    return found, body[start:]


def success(message: bytes) -> Reply:
    return Reply(HEADERS, framed(message), OK)


def failure(reason: str) -> Reply:
    return Reply(HEADERS, b"", header_block(("grpc-status", "13"), ("grpc-message", quote(reason[:1000], " /:,"))))


class Server:
    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self._connections: set[Connection] = set()

    async def start(self, socket: str, context: ssl.SSLContext | None = None) -> None:
        self._listener = await asyncio.get_running_loop().create_unix_server(
            lambda: Connection(self._routes, _UNIMPLEMENTED, self._connections), socket, ssl=context
        )

    def close(self) -> None:
        """Sends the replies that are ready, and cancels the other calls."""
        self._listener.close()
        for connection in list(self._connections):
            connection.close()


class HungUpError(Exception):
    """The server went away before it had answered."""


class ClientStream:
    """A request on its way out, and its reply as it comes in."""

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
    """The client's end. It passes messages on as bytes, so it can make calls that it does not know."""

    def __init__(self) -> None:
        self._frames, self._decoder = http2.FrameReader(), hpack.Decoder()
        list(self._frames.feed(http2.PREFACE))  # A server sends none.
        self._calls: dict[int, ClientStream] = {}
        self._sending: dict[int, ClientStream] = {}
        self._headers: dict[str, bytes] = {}
        self._next_number = 1
        self._block, self._block_ends_call = b"", False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        transport.write(http2.PREFACE)
        self._open_windows()

    def connection_lost(self, exc: Exception | None) -> None:
        for number in list(self._calls):
            self._end(number, None)

    def close(self) -> None:
        self._transport.abort()

    def call(self, path: str, request: bytes) -> ClientStream:
        """`request` is a framed message."""
        if self._transport.is_closing():
            raise HungUpError
        if path not in self._headers:
            target = (":method", "POST"), (":scheme", "https"), (":path", path), (":authority", HOST_NAME)
            self._headers[path] = http2.header_block(*target, *_REQUEST)
        number, self._next_number = self._next_number, self._next_number + 2
        call = self._calls[number] = self._sending[number] = ClientStream(self, number, request)
        self._send_headers(number, self._headers[path])
        self._resume()
        return call

    def cancel(self, number: int) -> None:
        if number in self._calls:
            self._send(http2.RST_STREAM, 0, number, http2.NUMBER.pack(_CANCEL))
            self._end(number, None)

    def data_received(self, data: bytes) -> None:
        try:
            for each in self._frames.feed(data):
                self._on_frame(*each)
        except (ProtocolError, struct.error, hpack.HPACKError):
            self.close()

    def _on_frame(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        if kind == http2.DATA:
            self._count_received(payload)
            if call := self._calls.get(number):
                call.parts.put_nowait(Reply(HEADERS, http2.content(kind, flags, payload), b""))
        elif kind in (http2.HEADERS, http2.CONTINUATION):
            self._on_headers(kind, flags, number, payload)
        elif kind == http2.RST_STREAM:
            self._end(number, None)
        else:
            self._on_control(kind, flags, number, payload, self._calls)

    def _on_headers(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        if kind == http2.HEADERS:
            self._block, self._block_ends_call = http2.content(kind, flags, payload), bool(flags & http2.END_STREAM)
        else:
            self._block += payload
        if flags & http2.END_HEADERS:
            headers = self._decoder.decode(self._block, raw=True)  # Always, since each block may change the table.
            if self._block_ends_call:
                texts = [(bytes(each[0]).decode("latin-1"), bytes(each[1]).decode("latin-1")) for each in headers]
                status = [(name, value) for name, value in texts if name.startswith("grpc-")]
                trailers = OK if ("grpc-status", "0") in status else http2.header_block(*status)
                self._end(number, Reply(HEADERS, b"", trailers))

    def _resume(self) -> None:
        for number, call in list(self._sending.items()):
            while room := self._take_room(call, len(call.unsent)):
                part, call.unsent = call.unsent[:room], call.unsent[room:]
                self._send(http2.DATA, 0 if call.unsent else http2.END_STREAM, number, part)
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
