"""HTTP/2's flow control, pings and settings, which are the same at both ends of a connection."""

from collections.abc import Mapping
from typing import Protocol

from gcefleet.terraform.plugin import frames

_WINDOW_REFILL = 2**20


class Stream(Protocol):
    credit: int  # Its window, less the initial one, which the peer may change at any time.


class Flow:
    _received = 0
    _window = _initial_window = frames.FIRST_WINDOW

    def _send(self, kind: int, flags: int, number: int, payload: bytes | memoryview = b"") -> None:
        raise NotImplementedError

    def _resume(self) -> None:
        """Sends what was waiting for room."""
        raise NotImplementedError

    def _open_windows(self) -> None:
        """A message is held whole in any case, so there is nothing to gain from slowing it down."""
        self._send(frames.SETTINGS, 0, 0, frames.SETTING.pack(frames.INITIAL_WINDOW_SIZE, frames.LARGEST_WINDOW))
        self._send(frames.WINDOW_UPDATE, 0, 0, frames.NUMBER.pack(frames.LARGEST_WINDOW - frames.FIRST_WINDOW))

    def _count_received(self, payload: bytes) -> None:
        self._received += len(payload)
        if self._received >= _WINDOW_REFILL:
            self._send(frames.WINDOW_UPDATE, 0, 0, frames.NUMBER.pack(self._received))
            self._received = 0

    def _take_room(self, stream: Stream, wanted: int) -> int:
        """How many of those bytes may go in the next frame."""
        size = max(0, min(wanted, frames.LARGEST_PAYLOAD, self._window, self._initial_window + stream.credit))
        self._window -= size
        stream.credit -= size
        return size

    def _on_control(self, kind: int, flags: int, number: int, payload: bytes, streams: Mapping[int, Stream]) -> None:
        if kind == frames.WINDOW_UPDATE:
            increment = frames.NUMBER.unpack(payload)[0] & frames.LARGEST_WINDOW
            if number == 0:
                self._window += increment
            elif stream := streams.get(number):
                stream.credit += increment
            self._resume()
        elif kind == frames.PING and not flags & frames.ACK:
            self._send(frames.PING, frames.ACK, 0, payload)
        elif kind == frames.SETTINGS and not flags & frames.ACK:
            settings = dict(frames.SETTING.iter_unpack(payload))
            self._initial_window = settings.get(frames.INITIAL_WINDOW_SIZE, self._initial_window)
            self._send(frames.SETTINGS, frames.ACK, 0)
            self._resume()
