"""A cassette is JSON Lines: a header, then one exchange a line, in the order in which they were answered."""

import json
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import msgspec

from gcefleet.text import decode, inert, stream

VERSION = 1
MAX_BYTES = 256 << 20
MAX_LINE_BYTES = 16 << 20
MAX_LINES = 500_000
MAX_VALUES = 10_000_000  # A value of two bytes takes some seventy in memory.
MAX_DEPTH = 64
_MARK = "gcefleet_cassette"
_HEADER = json.dumps({_MARK: VERSION}) + "\n"
_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD")
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"
_ABSENT = object()
_SHOWN = 160


class CassetteError(Exception):
    """Why a file cannot be read or written as a cassette."""


class Exchange(msgspec.Struct, frozen=True, kw_only=True):
    method: str
    path: str
    """From the host on and decoded, as in /compute/v1/projects/p/zones/z/instances."""
    query: dict[str, str | list[str]] = {}
    """A parameter that is repeated has a list."""
    request: Any = None
    status: int
    response: Any = None
    """Each body is a JSON value, the text of one that is not JSON, or None."""


def _warn(message: str) -> None:
    sys.stderr.write(f"Warning: {message}\n")


class _Size:
    """The limits, which reading and writing share."""

    def __init__(self, path: Path) -> None:
        self.lines = self._bytes = self._values = 0
        self._path = path

    def add(self, line: str) -> None:
        size = len(line.encode())
        self.lines += 1
        self._bytes += size
        self._values += sum(map(line.count, ",[{"))
        if size > MAX_LINE_BYTES:
            self._refuse(f"{MAX_LINE_BYTES >> 20} MiB in one line")
        if self.lines > MAX_LINES:
            self._refuse(f"{MAX_LINES:,} lines")
        if self._bytes > MAX_BYTES:
            self._refuse(f"{MAX_BYTES >> 20} MiB")
        if self._values > MAX_VALUES:
            self._refuse(f"{MAX_VALUES:,} JSON values")

    def _refuse(self, limit: str) -> NoReturn:
        raise CassetteError(f"{self._path}, line {self.lines}, goes over {limit}, the limit for a cassette.")


def read(path: Path, warn: Callable[[str], None] = _warn) -> list[Exchange]:
    return list(read_by_line(path, warn).values())


def read_by_line(path: Path, warn: Callable[[str], None] = _warn) -> dict[int, Exchange]:
    try:
        return dict(_exchanges(path, warn))
    except MemoryError:
        raise CassetteError(f"{path} does not fit in the memory that this process may use.") from None


def _exchanges(path: Path, warn: Callable[[str], None]) -> Iterator[tuple[int, Exchange]]:
    lines = _lines(path)
    _check_header(path, next(lines, (0, ""))[1])
    waiting = deque(lines)  # All is measured before any is parsed, so that a refusal is quick.
    while waiting:
        number, line = waiting.popleft()
        try:
            yield number, _exchange(line)
        except (msgspec.ValidationError, RecursionError) as failure:
            reason = _TOO_DEEP if isinstance(failure, RecursionError) else inert(str(failure))
            raise CassetteError(f"{path}, line {number}, is no exchange: {reason}.") from None
        except ValueError:
            if line.endswith("\n") or not line.lstrip().startswith("{") or _is_whole(line):
                raise CassetteError(f"{path}, line {number}, is not one JSON object.") from None
            warn(f"{path}, line {number}, is cut short, as by a recording that was killed. It is left out.")


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Those that are not blank, with their numbers. They are streamed, so that a limit stops the reading."""
    size = _Size(path)
    try:
        with path.open("rb") as file, stream(file) as text:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                raise CassetteError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a cassette.")
            while line := text.readline(MAX_LINE_BYTES + 1):
                size.add(line)
                if not line.isspace():
                    yield size.lines, line
    except OSError as failure:
        raise CassetteError(f"Cannot read {path}: {failure.strerror}.") from None
    except UnicodeDecodeError as failure:
        number = size.lines + failure.object.count(b"\n", 0, failure.start) + 1
        raise CassetteError(f"{path} is not a cassette: line {number} is neither UTF-8 nor UTF-16 text.") from None


def _check_header(path: Path, line: str) -> None:
    try:
        version = json.loads(line)[_MARK]
    except (ValueError, LookupError, TypeError, RecursionError):
        version = None
    if type(version) is not int or version < 1:
        raise CassetteError(f'{path} is not a cassette: its first line is not {{"{_MARK}": {VERSION}}}.')
    if version > VERSION:
        raise CassetteError(f"{path} is a cassette of version {version}, and this reads {VERSION}. Upgrade gcefleet.")


def _exchange(line: str) -> Exchange:
    value = json.loads(line)
    if is_too_deep(value):
        raise msgspec.ValidationError(_TOO_DEEP)
    exchange = msgspec.convert(value, Exchange)
    if not (exchange.path.startswith("/") and 200 <= exchange.status <= 599):
        raise msgspec.ValidationError("its path must start with / and its status be from 200 to 599")
    if exchange.method not in _METHODS:
        raise msgspec.ValidationError(f"its method must be one of {', '.join(_METHODS)}")
    return exchange


def _is_whole(line: str) -> bool:
    try:
        return bool(json.JSONDecoder().raw_decode(line.lstrip()))
    except ValueError:
        return False


def is_too_deep(value: Any, room: int = MAX_DEPTH) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return room < 0 or any(is_too_deep(each, room - 1) for each in parts if isinstance(each, dict | list))


class Writer:
    """Writes as it goes. An earlier cassette stays until there is an exchange to put in its place."""

    def __init__(self, path: Path) -> None:
        self.count = 0
        self._path = Path(os.path.realpath(path))
        self._file: BinaryIO | None = None
        self._size = _Size(path)
        self._size.add(_HEADER)
        if self._path.exists() and not self._path.is_file():
            raise CassetteError(f"Cannot write {path}: it is not a regular file.")
        if not os.access(self._path.parent, os.W_OK | os.X_OK) or not self._path.parent.is_dir():
            raise CassetteError(f"Cannot write {path}: its folder is missing or read-only.")
        if not _is_replaceable(self._path):
            raise CassetteError(f"Will not record over {path}, which is not a cassette. Name another file.")

    def add(self, exchange: Exchange) -> None:
        line = json.dumps(msgspec.structs.asdict(exchange)) + "\n"
        self._size.add(line)
        try:
            _exchange(line)
        except msgspec.ValidationError as failure:
            raise CassetteError(f"{self._path} cannot hold a call to {inert(exchange.path)}: {failure}.") from None
        try:
            self._file = self._file or self._start()
            self._file.write(line.encode())
            self._file.flush()
        except OSError as failure:
            raise CassetteError(f"Cannot write {self._path}: {failure.strerror}.") from None
        self.count += 1

    def _start(self) -> BinaryIO:
        """A new file, since whoever has the old one open could read on in it."""
        fresh = self._path.with_name(f".cassette-{os.urandom(8).hex()}")
        file = os.fdopen(os.open(fresh, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        try:
            file.write(_HEADER.encode())
            file.flush()
            fresh.replace(self._path)
        finally:
            fresh.unlink(missing_ok=True)
        return file

    def close(self) -> None:
        if self._file:
            with suppress(OSError):  # It tries a failed write again, which `add` has reported.
                self._file.close()


def _is_replaceable(path: Path) -> bool:
    """A slip of the shell's completion must not cost a state or a configuration."""
    try:
        with path.open("rb") as file:
            start = file.read(4096)
    except FileNotFoundError:
        return True
    return not start or "".join(decode(start).split()).startswith(f'{{"{_MARK}":')


def difference(a: Any, b: Any) -> list[str]:
    """A line for each place where two JSON values differ, as in: disks[0].sizeGb: "10" -> "20"."""
    return [f"{inert(path) or 'value'}: {_shown(old)} -> {_shown(new)}" for path, old, new in differences(a, b)]


def differences(a: Any, b: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    if isinstance(a, dict) and isinstance(b, dict):
        for key in {**a, **b}:
            yield from differences(a.get(key, _ABSENT), b.get(key, _ABSENT), f"{path}.{key}" if path else key)
    elif isinstance(a, list) and isinstance(b, list):
        for index in range(max(len(a), len(b))):
            old, new = (each[index] if index < len(each) else _ABSENT for each in (a, b))
            yield from differences(old, new, f"{path}[{index}]")
    elif a != b or isinstance(a, bool) != isinstance(b, bool):
        yield path, a, b


def _shown(value: Any) -> str:
    text = "(absent)" if value is _ABSENT else json.dumps(value)
    return inert(text if len(text) <= _SHOWN else f"{text[: _SHOWN // 2]}...{text[-_SHOWN // 2 :]}")
