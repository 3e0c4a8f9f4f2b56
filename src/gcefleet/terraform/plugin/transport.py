"""The part of gRPC that Terraform uses, at both ends: calls of one request, without compression, over a Unix socket.

jh2 does the HTTP/2. grpcio cannot verify Terraform's client certificate, and grpclib is slow to import and to answer.
"""

import asyncio
import logging
import ssl
import struct
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar
from urllib.parse import quote

from google.protobuf.message import Message
from jh2 import events
from jh2.config import H2Configuration
from jh2.connection import H2Connection
from jh2.errors import ErrorCodes
from jh2.exceptions import ProtocolError, StreamClosedError, StreamIDTooLowError
from jh2.settings import SettingCodes, Settings

from gcefleet.terraform.plugin.handshake import HOST_NAME

Request = TypeVar("Request", bound=Message)
Headers: TypeAlias = Sequence[tuple[bytes, bytes]]

HEADERS: Headers = ((b":status", b"200"), (b"content-type", b"application/grpc"))
OK: Headers = ((b"grpc-status", b"0"),)
LARGEST_WINDOW = 2**31 - 1

_PREFIX = struct.Struct(">?I")  # Whether a message is compressed, and its length.
_REQUEST = ((b":authority", HOST_NAME.encode()), (b"content-type", b"application/grpc"), (b"te", b"trailers"))
_FIRST_WINDOW = 65_535
_WINDOW_REFILL = 2**20
# What a peer has until it says otherwise. jh2 would assume a browser's, and send more than the peer takes.
_DEFAULTS = {SettingCodes.INITIAL_WINDOW_SIZE: _FIRST_WINDOW, SettingCodes.HEADER_TABLE_SIZE: 4096}
_RESET = (StreamClosedError, StreamIDTooLowError)  # By a later frame of the data that is being handled.

log = logging.getLogger(__name__)


class Reply(NamedTuple):
    headers: Headers
    body: bytes
    trailers: Headers
    more: Callable[[], Awaitable["Reply"]] | None = None  # Gives the next part. Only the last has trailers.


Handler: TypeAlias = Callable[[bytes], Awaitable[Reply]]


class Routes(Protocol):
    def get(self, path: str, /) -> Handler | None: ...


class HungUpError(Exception):
    """The server went away before it had answered."""


def unary(answer: Callable[[Request], Awaitable[Message]], request: type[Request]) -> Handler:
    async def handle(body: bytes) -> Reply:
        try:
            return success((await answer(request.FromString(unframed(body)))).SerializeToString())
        except Exception:
            log.exception("A call failed")
            return Reply(HEADERS, b"", _status(13, "The call failed. TF_LOG=DEBUG shows why."))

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
    return Reply(HEADERS, b"", _status(13, reason[:1000]))


def _status(code: int, message: str) -> Headers:
    return (b"grpc-status", b"%d" % code), (b"grpc-message", quote(message, " /:,=").encode())


class _Http2(H2Connection):  # type: ignore[misc]
    def __init__(self, *, client: bool) -> None:
        checks = ("validate_inbound", "validate_outbound", "normalize_inbound", "normalize_outbound")
        super().__init__(H2Configuration(client, **{f"{each}_headers": False for each in checks}))
        self.remote_settings = Settings(not client, _DEFAULTS)
        # A message is held whole in any case, so there is nothing to gain from slowing it down. Nor is there a limit
        # on calls in flight, which would cap -parallelism and leave no stream free for Stop.
        self.local_settings = Settings(client, _DEFAULTS | {SettingCodes.INITIAL_WINDOW_SIZE: LARGEST_WINDOW})

    def _receive_goaway_frame(self, frame: object) -> tuple[list[Any], list[Any]]:
        """jh2 would send nothing more, though the peer still awaits its replies and then hangs up."""
        return [], []


class _End(asyncio.Protocol):
    """What both ends of a connection do: move bytes, and keep to the peer's windows."""

    def __init__(self, *, client: bool) -> None:
        self._http, self._loop = _Http2(client=client), asyncio.get_running_loop()
        self._unsent: dict[int, tuple[memoryview, Headers | None]] = {}
        self._received = 0
        self._will_flush = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self._transport = transport
        self._http.initiate_connection()
        self._http.increment_flow_control_window(LARGEST_WINDOW - _FIRST_WINDOW)
        self._flush()

    def data_received(self, data: bytes) -> None:
        if self._transport.is_closing():
            return
        try:
            for event in self._http.receive_data(data):
                with suppress(*_RESET):
                    self._on_event(event)
        except ProtocolError as breach:
            log.error("Closing a connection that broke HTTP/2: %s", breach)
            self._hang_up()
        self._flush_soon()

    def _on_event(self, event: Any) -> None:
        if isinstance(event, events.DataReceived):
            self._received += event.flow_controlled_length
            if self._received >= _WINDOW_REFILL:
                self._http.increment_flow_control_window(self._received)
                self._received = 0
        elif isinstance(event, events.WindowUpdated | events.RemoteSettingsChanged):
            waiting, self._unsent = self._unsent, {}
            for stream, rest in waiting.items():
                with suppress(*_RESET):
                    self._send(stream, *rest)

    def _send(self, stream: int, body: memoryview, trailers: Headers | None) -> None:
        """Empty trailers leave the stream open, and None ends it without any."""
        self._flush_soon()
        while body:
            size = min(self._http.local_flow_control_window(stream), self._http.max_outbound_frame_size)
            if size <= 0:
                self._unsent[stream] = body, trailers
                return
            self._http.send_data(stream, bytes(body[:size]))
            body = body[size:]
        if trailers:
            self._http.send_headers(stream, trailers, end_stream=True)
        elif trailers is None:
            self._http.end_stream(stream)

    def _flush_soon(self) -> None:
        if not self._will_flush:
            self._will_flush = True
            self._loop.call_soon(self._flush)  # Whatever this turn of the loop yields goes in one write.

    def _flush(self) -> None:
        self._will_flush = False
        if (output := self._http.data_to_send()) and not self._transport.is_closing():
            self._transport.write(output)

    def _hang_up(self) -> None:
        self._flush()
        self._transport.close()
        self.connection_lost(None)


class Connection(_End):
    """The server's end."""

    def __init__(self, routes: Routes, not_found: Headers, live: set["Connection"]) -> None:
        """`not_found` answers any other path. It is a member of `live` while it is open."""
        super().__init__(client=False)
        self._routes, self._not_found, self._live = routes, not_found, live
        self._requests: dict[int, tuple[Handler, list[bytes]]] = {}
        self._answering: dict[int, asyncio.Task[None]] = {}

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._live.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._live.discard(self)
        for stream in list(self._answering):
            self._abandon(stream)

    def close(self) -> None:
        self._http.close_connection()
        self._hang_up()

    def _on_event(self, event: Any) -> None:
        super()._on_event(event)
        if isinstance(event, events.RequestReceived):
            if handler := self._routes.get(dict(event.headers).get(b":path", b"").decode("latin-1")):
                self._requests[event.stream_id] = handler, []
            else:  # At once, since the request may be a stream that never ends.
                self._http.send_headers(event.stream_id, self._not_found, end_stream=True)
                self._http.reset_stream(event.stream_id)
        elif isinstance(event, events.DataReceived) and event.stream_id in self._requests:
            self._requests[event.stream_id][1].append(event.data)
        elif isinstance(event, events.StreamEnded) and (request := self._requests.pop(event.stream_id, None)):
            self._answering[event.stream_id] = self._loop.create_task(self._answer(event.stream_id, *request))
        elif isinstance(event, events.StreamReset):
            self._abandon(event.stream_id)

    async def _answer(self, stream: int, handler: Handler, request: list[bytes]) -> None:
        reply = await handler(b"".join(request))
        if stream in self._answering:  # A handler may outlast its cancellation.
            self._http.send_headers(stream, reply.headers)
        while stream in self._answering:
            waiting = self._unsent.pop(stream, (b"", None))[0]
            self._send(stream, memoryview(bytes(waiting) + reply.body), reply.trailers)
            if reply.more:
                reply = await reply.more()
            else:
                del self._answering[stream]

    def _abandon(self, stream: int) -> None:
        self._requests.pop(stream, None)
        self._unsent.pop(stream, None)
        if task := self._answering.pop(stream, None):
            task.cancel()


class Server:
    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self._connections: set[Connection] = set()

    async def start(self, socket: str, context: ssl.SSLContext | None = None) -> None:
        not_found = (*HEADERS, *_status(12, "Method not found"))
        self._listener = await asyncio.get_running_loop().create_unix_server(
            lambda: Connection(self._routes, not_found, self._connections), socket, ssl=context
        )

    def close(self) -> None:
        """Sends the replies that are ready, and cancels the other calls."""
        self._listener.close()
        for connection in list(self._connections):
            connection.close()


class ReplyStream:
    """The reply to one call, as it comes in."""

    def __init__(self, cancel: Callable[[], None]) -> None:
        self._cancel = cancel
        self.parts: asyncio.Queue[Reply | None] = asyncio.Queue()

    async def next_part(self) -> Reply:
        """Only the last part has trailers."""
        try:
            part = await self.parts.get()
        except asyncio.CancelledError:
            self._cancel()
            raise
        if part is None:
            raise HungUpError
        return part

    async def whole(self) -> Reply:
        bodies = []
        while not (part := await self.next_part()).trailers:
            bodies.append(part.body)
        return part._replace(body=b"".join(bodies))


class Client(_End):
    """The client's end. It passes messages on as bytes, so it can make calls that it does not know."""

    def __init__(self) -> None:
        super().__init__(client=True)
        self._replies: dict[int, ReplyStream] = {}

    def connection_lost(self, exc: Exception | None) -> None:
        for stream in list(self._replies):
            self._end(stream, None)

    def close(self) -> None:
        self._transport.abort()

    def call(self, path: str, request: bytes) -> ReplyStream:
        """`request` is a framed message."""
        if self._transport.is_closing():
            raise HungUpError
        stream = self._http.get_next_available_stream_id()
        target = (b":method", b"POST"), (b":scheme", b"https"), (b":path", path.encode("latin-1"))
        self._http.send_headers(stream, (*target, *_REQUEST))
        self._send(stream, memoryview(request), None)
        reply = self._replies[stream] = ReplyStream(lambda: self._cancel(stream))
        return reply

    def _on_event(self, event: Any) -> None:
        super()._on_event(event)
        if isinstance(event, events.DataReceived) and (reply := self._replies.get(event.stream_id)):
            reply.parts.put_nowait(Reply(HEADERS, event.data, ()))
        elif isinstance(event, events.ResponseReceived | events.TrailersReceived) and event.stream_ended:
            status = [(name, value) for name, value in event.headers if name.startswith(b"grpc-")]
            self._end(event.stream_id, Reply(HEADERS, b"", OK if OK[0] in status else status) if status else None)
        elif isinstance(event, events.StreamReset):
            self._end(event.stream_id, None)

    def _cancel(self, stream: int) -> None:
        if stream in self._replies:
            self._http.reset_stream(stream, ErrorCodes.CANCEL)
            self._flush_soon()
            self._end(stream, None)

    def _end(self, stream: int, last: Reply | None) -> None:
        self._unsent.pop(stream, None)
        if reply := self._replies.pop(stream, None):
            reply.parts.put_nowait(last)
