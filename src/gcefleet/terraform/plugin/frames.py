"""HTTP/2 frames and header blocks (RFC 9113, RFC 7541)."""

import struct
from collections.abc import Iterator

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
