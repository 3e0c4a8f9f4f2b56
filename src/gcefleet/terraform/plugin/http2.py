"""HTTP/2 (RFC 9113), for calls of one request and a reply, whole or in parts.

The libraries for it make a small plan slower than the official provider's. The benchmarks page has the figures.
"""

import asyncio
import logging
import struct
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import NamedTuple, Protocol, TypeAlias

import hpack

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
LARGEST_PAYLOAD = 16_384  # What every peer accepts, and all that it may send unless told otherwise.
FIRST_WINDOW = 65_535
LARGEST_WINDOW = 2**31 - 1

# Kinds of frame. Plain numbers, since enums are slow to read and every call takes several frames.
DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = 0, 1, 3, 4, 6, 7, 8, 9
# Flags.
ACK, END_STREAM, END_HEADERS, PADDED, PRIORITY = 0x1, 0x1, 0x4, 0x8, 0x20
# Error codes.
NO_ERROR, PROTOCOL_ERROR = 0, 1

SETTING = struct.Struct(">HI")
INITIAL_WINDOW_SIZE = 4  # The one setting that matters here.
NUMBER = struct.Struct(">I")
_HEAD = struct.Struct(">IBI")  # Length and kind, flags, stream.

_WINDOW_REFILL = 2**20

log = logging.getLogger(__name__)

_LONGEST_HEADER_BLOCK = 65_536


class ProtocolError(Exception):
    """The peer broke the protocol, which ends the connection."""


def frame(kind: int, flags: int, stream: int, payload: bytes | memoryview = b"") -> bytes:
    return _HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


def content(kind: int, flags: int, payload: bytes) -> bytes:
    """The payload of DATA or HEADERS, less padding and priority."""
    start, end = 0, len(payload)
    if flags & PADDED:
        start, end = 1, end - sum(payload[:1])
    if kind == HEADERS and flags & PRIORITY:
        start += 5
    if start > end:
        raise ProtocolError("a frame is shorter than its padding")
    return payload[start:end]


def header_block(*headers: tuple[str, str]) -> bytes:
    """A block that uses no dynamic table, so that it can be sent on any connection at any time."""
    encoder = hpack.Encoder()
    encoder.header_table_size = 0
    return encoder.encode([hpack.NeverIndexedHeaderTuple(*header) for header in headers], huffman=False)


class FrameReader:
    """Cuts what a client sends into frames, however it arrives."""

    def __init__(self) -> None:
        self._unread = b""
        self._greeted = False

    def feed(self, received: bytes | memoryview) -> Iterator[tuple[int, int, int, bytes]]:
        """Yields the kind, flags, stream and payload of each frame that is now whole."""
        data, start = self._unread + received, 0
        if not self._greeted:
            if not PREFACE.startswith(data[: len(PREFACE)]):
                raise ProtocolError("the client does not speak HTTP/2")
            if len(data) < len(PREFACE):
                self._unread = data
                return
            self._greeted, start = True, len(PREFACE)
        while (body := start + _HEAD.size) <= len(data):
            length_and_kind, flags, stream = _HEAD.unpack_from(data, start)
            length = length_and_kind >> 8
            if length > LARGEST_PAYLOAD:
                raise ProtocolError("a frame is too large")
            if body + length > len(data):
                break
            start = body + length
            yield length_and_kind & 0xFF, flags, stream & LARGEST_WINDOW, data[body:start]
        self._unread = data[start:]


class PathReader:
    """Finds `:path` in one connection's header blocks. It must see them all, in order."""

    def __init__(self) -> None:
        self._decoder = hpack.Decoder()
        self._known: dict[bytes, str] = {}

    def read(self, block: bytes) -> str:
        if (path := self._known.get(block)) is not None:
            return path
        try:
            headers = self._decoder.decode(block, raw=True)
        except hpack.HPACKError as failure:
            raise ProtocolError(f"a header block cannot be read: {failure}") from None
        path = next((bytes(header[1]).decode("latin-1") for header in headers if header[0] == b":path"), "")
        # A block of nothing but references to the table means the same until some other block changes the table.
        if all(byte & 0x80 for byte in block):
            self._known[block] = path
        else:
            self._known.clear()
        return path


class _Credited(Protocol):
    credit: int  # Its window, less the initial one, which the peer may change at any time.


class Flow:
    """Flow control, pings and settings, which are the same at both ends of a connection."""

    _received = 0
    _window = _initial_window = FIRST_WINDOW

    def _send(self, kind: int, flags: int, number: int, payload: bytes | memoryview = b"") -> None:
        raise NotImplementedError

    def _resume(self) -> None:
        """Sends what was waiting for room."""
        raise NotImplementedError

    def _send_headers(self, number: int, block: bytes, flags: int = 0) -> None:
        """A block that outgrows a frame goes on in the very next ones."""
        kind = HEADERS
        while len(block) > LARGEST_PAYLOAD:
            self._send(kind, flags, number, block[:LARGEST_PAYLOAD])
            kind, flags, block = CONTINUATION, 0, block[LARGEST_PAYLOAD:]
        self._send(kind, flags | END_HEADERS, number, block)

    def _open_windows(self) -> None:
        """A message is held whole in any case, so there is nothing to gain from slowing it down."""
        self._send(SETTINGS, 0, 0, SETTING.pack(INITIAL_WINDOW_SIZE, LARGEST_WINDOW))
        self._send(WINDOW_UPDATE, 0, 0, NUMBER.pack(LARGEST_WINDOW - FIRST_WINDOW))

    def _count_received(self, payload: bytes) -> None:
        self._received += len(payload)
        if self._received >= _WINDOW_REFILL:
            self._send(WINDOW_UPDATE, 0, 0, NUMBER.pack(self._received))
            self._received = 0

    def _take_room(self, stream: _Credited, wanted: int) -> int:
        """How many of those bytes may go in the next frame."""
        size = max(0, min(wanted, LARGEST_PAYLOAD, self._window, self._initial_window + stream.credit))
        self._window -= size
        stream.credit -= size
        return size

    def _on_control(self, kind: int, flags: int, number: int, payload: bytes, streams: Mapping[int, _Credited]) -> None:
        if kind == WINDOW_UPDATE:
            increment = NUMBER.unpack(payload)[0] & LARGEST_WINDOW
            if number == 0:
                self._window += increment
            elif stream := streams.get(number):
                stream.credit += increment
            self._resume()
        elif kind == PING and not flags & ACK:
            self._send(PING, ACK, 0, payload)
        elif kind == SETTINGS and not flags & ACK:
            settings = dict(SETTING.iter_unpack(payload))
            self._initial_window = settings.get(INITIAL_WINDOW_SIZE, self._initial_window)
            self._send(SETTINGS, ACK, 0)
            self._resume()


class Reply(NamedTuple):
    headers: bytes
    body: bytes
    trailers: bytes
    more: Callable[[], Awaitable["Reply"]] | None = None  # Gives the next part. Only the last has trailers.


Handler: TypeAlias = Callable[[bytes], Awaitable[Reply]]


class Routes(Protocol):
    def get(self, path: str, /) -> Handler | None: ...


class _ServerStream:
    def __init__(self, handler: Handler) -> None:
        self.handler = handler
        self.request: list[bytes] = []
        self.task: asyncio.Task[None] | None = None
        self.credit = 0


class Connection(Flow, asyncio.BufferedProtocol):
    """The server's end. A limit on calls in flight would cap -parallelism and leave no stream free for Stop."""

    def __init__(self, handlers: Routes, not_found: bytes, live: set["Connection"]) -> None:
        """`not_found` is the header block that answers any other path. It is a member of `live` while it is open."""
        self._handlers, self._not_found, self._live = handlers, not_found, live
        self._loop = asyncio.get_running_loop()
        self._buffer = memoryview(bytearray(65_536))
        self._frames, self._paths = FrameReader(), PathReader()
        self._streams: dict[int, _ServerStream] = {}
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

    def close(self, code: int = NO_ERROR) -> None:
        if not self._transport.is_closing():
            self._send(GOAWAY, 0, 0, NUMBER.pack(self._newest_stream) + NUMBER.pack(code))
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
            self.close(PROTOCOL_ERROR)

    def _on_frame(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        """Other kinds need nothing. After GOAWAY, a client still awaits its replies and then hangs up."""
        if self._unfinished_headers or kind == CONTINUATION:
            self._on_continuation(kind, flags, number, payload)
        elif kind == HEADERS:
            self._on_headers(flags, number, content(kind, flags, payload))
        elif kind == DATA:
            self._count_received(payload)
            self._on_request(flags, number, content(kind, flags, payload))
        elif kind == RST_STREAM:
            self._abandon(number)
        else:
            self._on_control(kind, flags, number, payload, self._streams)

    def _on_continuation(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        begun, self._unfinished_headers = self._unfinished_headers, None
        if not begun or kind != CONTINUATION or number != begun[1] or len(begun[2]) > _LONGEST_HEADER_BLOCK:
            raise ProtocolError("a header block is broken off, or too long")
        self._on_headers(begun[0] | flags & END_HEADERS, number, begun[2] + payload)

    def _on_headers(self, flags: int, number: int, block: bytes) -> None:
        if not flags & END_HEADERS:
            self._unfinished_headers = flags, number, block
            return
        path = self._paths.read(block)
        if number > self._newest_stream:
            self._newest_stream = number
            if handler := self._handlers.get(path):
                self._streams[number] = _ServerStream(handler)
            else:  # At once, since the request may be a stream that never ends.
                self._send_headers(number, self._not_found, END_STREAM)
                if not flags & END_STREAM:
                    self._send(RST_STREAM, 0, number, NUMBER.pack(NO_ERROR))
        self._on_request(flags, number, b"")

    def _on_request(self, flags: int, number: int, part: bytes) -> None:
        if (stream := self._streams.get(number)) and not stream.task:
            stream.request.append(part)
            if flags & END_STREAM:
                stream.task = self._loop.create_task(self._answer(number, stream))

    async def _answer(self, number: int, stream: _ServerStream) -> None:
        reply = await stream.handler(b"".join(stream.request))
        if number in self._streams:
            self._send_headers(number, reply.headers)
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
            self._send(DATA, 0, number, body[:size])
            body = body[size:]
        if trailers:
            self._send_headers(number, trailers, END_STREAM)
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
