"""Serves the API over HTTP, singly and in Google's batch format, where many calls are the parts of one body."""

import asyncio
import gc
import re
import signal
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from http.client import responses
from urllib.parse import parse_qsl, unquote

import msgspec
from aiohttp import web

from gcefleet.emulator.api import Emulator
from gcefleet.emulator.discovery import VERSIONS
from gcefleet.emulator.errors import ApiError, bad_request
from gcefleet.emulator.scenarios.faults import DroppedError

MAX_BATCH_CALLS = 1000  # Google's limit.
MAX_HEAD_BYTES = 2**16  # Of a part's own headers, and of its call's request line and headers.
BATCH_PATHS = {f"/batch/compute/{version}": f"/compute/{version}/" for version in VERSIONS}

# A line of an answer is a header or JSON, so none can start with this delimiter.
BATCH_ANSWER_TYPE = "multipart/mixed; boundary=batch_answers"
_ANSWER_DELIMITER = b"--batch_answers"

_BOUNDARY = re.compile(
    r"""multipart/mixed\s*;(?:.*;)?\s*boundary=(?:"([ !#-~]{1,70})"|([!#-:<-~]{1,70})\s*(;|$))""", re.I
)
_BLANK_LINE = re.compile(rb"(?:\A|\n)\r?\n")
_CONTENT_ID = re.compile(r"^content-id:[ \t]*(.*)", re.I | re.M)
_REQUEST_LINE = re.compile(r"([A-Z]+) (?:https?://[^/ ]+)?(/[^ ?]*)(?:\?([^ ]*))?(?: HTTP/1\.[01])?")

MAX_BODY_BYTES = 16 * 2**20
MAX_BATCH_ANSWER_BYTES = 64 * 2**20
MAX_LINE_BYTES = 2**15  # Room for the longest filter, percent-encoded.
MAX_WAIT_SECONDS = 120  # Google's limit. The calls of a batch share it.
_POLL_SECONDS = 0.01


@dataclass(frozen=True, slots=True)
class BatchPart:
    content_id: str | None
    http_method: str
    path: str
    query: list[tuple[str, str]]
    payload: bytes


def read_batch(content_type: str, payload: bytes, root: str) -> list[BatchPart]:
    """All are read before any is carried out, so a malformed batch changes nothing. `root` starts every path."""
    boundary = _BOUNDARY.match(content_type[:1024])
    if boundary is None:
        raise bad_request("A batch must have the content type multipart/mixed, with a boundary.")
    delimiter = f"\n--{boundary[1] or boundary[2]}".encode()
    enclosed, closed, _ = (b"\n" + payload).partition(delimiter + b"--")
    if not closed:
        raise bad_request("The batch does not end with its closing boundary.")
    _, *parts = enclosed.split(delimiter, MAX_BATCH_CALLS + 1)
    if not 1 <= len(parts) <= MAX_BATCH_CALLS:
        raise bad_request(f"A batch must hold between 1 and {MAX_BATCH_CALLS} calls.")
    return [_read_part(part.partition(b"\n")[2], number, root) for number, part in enumerate(parts, 1)]


def write_batch(answers: Iterable[tuple[BatchPart, int, bytes]]) -> bytes:
    lines = []
    for part, status, body in answers:
        head = ["Content-Type: application/http"]
        if part.content_id is not None:
            head.append(f"Content-ID: <response-{part.content_id}>")
        head += ["", f"HTTP/1.1 {status} {responses.get(status, 'Error')}"]
        head += ["Content-Type: application/json; charset=UTF-8", f"Content-Length: {len(body)}", ""]
        lines += [_ANSWER_DELIMITER, *map(str.encode, head), body]
    return b"\r\n".join([*lines, _ANSWER_DELIMITER + b"--", b""])


def _read_part(part: bytes, number: int, root: str) -> BatchPart:
    headers, call = _split_head(part, number)
    head, body = _split_head(call, number)
    line = _REQUEST_LINE.fullmatch(head.partition("\n")[0])
    if line is None:
        raise bad_request(f"Part {number} of the batch does not hold an HTTP request.")
    path = unquote(line[2])
    if not path.startswith(root):
        raise bad_request(f"Part {number} of the batch calls a path outside {root}.")
    content_id = _CONTENT_ID.search(re.sub(r"\n(?=[ \t])", "", headers))  # Python's clients fold long ids.
    query = parse_qsl(line[3] or "", keep_blank_values=True)
    return BatchPart(content_id and content_id[1].strip().strip("<>"), line[1], path, query, body)


def _split_head(message: bytes, number: int) -> tuple[str, bytes]:
    """Google's clients end lines with LF alone, and a call without a body may lack the blank line."""
    head, *body = _BLANK_LINE.split(message, maxsplit=1)
    if len(head) > MAX_HEAD_BYTES:
        raise bad_request(f"The headers of part {number} of the batch exceed {MAX_HEAD_BYTES} bytes.")
    return head.decode(errors="replace").replace("\r", ""), b"".join(body)


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=1024)


def endpoint_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/compute/v1/"


@asynccontextmanager
async def serving(emulator: Emulator, listener: socket.socket) -> AsyncIterator[None]:
    """Calls are handled one at a time on the running loop, so the world needs no locks."""

    closing = False

    async def call(
        http_method: str, path: str, parameters: Iterable[tuple[str, str]], payload: bytes, deadline: float
    ) -> tuple[int, bytes]:
        path, query = _valid_text(path), _query(parameters)
        status, document = emulator.handle(http_method, path, query, payload)
        if status == 200 and emulator.must_hold(path):
            # Polled, since another client may advance the clock, change its mode or delete the operation.
            while emulator.must_hold(path) and time.monotonic() < deadline and not closing:
                await asyncio.sleep(_POLL_SECONDS)
                emulator.catch_up()
            status, document = emulator.handle(http_method, path, query, payload, held=True)
        end = b"\n" if path.startswith("/control") else b""  # People call it with curl, and a prompt follows.
        return status, msgspec.json.encode(document) + end

    async def call_each(parts: list[BatchPart], deadline: float) -> web.Response:
        answers, size = [], 0
        for part in parts:
            if size > MAX_BATCH_ANSWER_BYTES:
                status, body = _refusal(ApiError(413, "responseTooLarge", "The batch's answers are too large."))
            else:
                status, body = await call(part.http_method, part.path, part.query, part.payload, deadline)
            answers.append((part, status, body))
            size += len(body)
            await asyncio.sleep(0)  # Other clients need not wait for a whole batch.
        return web.Response(body=write_batch(answers), headers={"Content-Type": BATCH_ANSWER_TYPE})

    async def handle(request: web.BaseRequest) -> web.Response:
        deadline = time.monotonic() + MAX_WAIT_SECONDS
        try:
            payload = await _read_body(request)
            if request.method == "POST" and (root := BATCH_PATHS.get(request.path.rstrip("/"))):
                return await call_each(read_batch(request.headers.get("Content-Type", ""), payload, root), deadline)
        except ApiError as error:
            return _response(*_refusal(error))
        return _response(*await call(request.method, request.path, request.query.items(), payload, deadline))

    async def transmit(request: web.BaseRequest) -> web.Response:
        """The network between the client and the API, as the scenario has it."""
        if (delay := emulator.world.conditions.round_trip_seconds) and not request.path.startswith("/control"):
            await asyncio.sleep(delay)
        try:
            return await handle(request)
        except DroppedError:
            if request.transport:
                request.transport.abort()
            return web.Response()  # It has nowhere to go.

    runner = web.ServerRunner(web.Server(transmit, access_log=None, max_line_size=MAX_LINE_BYTES), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=1024).start()
        yield
    finally:
        closing = True
        await runner.cleanup()


def serve_until_signalled(emulator: Emulator, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    async def serve() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with serving(emulator, listener):
            on_ready()
            await stop.wait()

    # The world is millions of long-lived objects, which the default thresholds would scan again and again.
    gc.set_threshold(50_000, 20, 20)
    asyncio.run(serve())


async def _read_body(request: web.BaseRequest) -> bytes:
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise _too_large()
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    payload = bytearray()
    try:
        async for chunk in request.content.iter_any():
            payload += chunk
            if len(payload) > MAX_BODY_BYTES:
                raise _too_large()
    except (web.RequestPayloadError, ConnectionError):
        raise bad_request("The request body cannot be read.") from None
    return bytes(payload)


def _too_large() -> ApiError:
    return ApiError(413, "requestTooLarge", f"The request body exceeds {MAX_BODY_BYTES} bytes.")


def _query(parameters: Iterable[tuple[str, str]]) -> dict[str, str]:
    query, paths = {}, []
    for name, value in parameters:
        query[_valid_text(name)] = _valid_text(value)
        if name == "paths":  # The one parameter that clients repeat.
            paths.append(query[name])
    return query | {"paths": ",".join(paths)} if paths else query


def _valid_text(text: str) -> str:
    """Bytes that are not UTF-8 arrive as lone surrogates, which an error message could not quote."""
    return text.encode(errors="replace").decode()


def _refusal(error: ApiError) -> tuple[int, bytes]:
    return error.status, msgspec.json.encode(error.as_response())


def _response(status: int, body: bytes) -> web.Response:
    return web.Response(status=status, body=body, content_type="application/json", charset="UTF-8")
