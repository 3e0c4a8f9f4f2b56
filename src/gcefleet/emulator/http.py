"""Serves the API over HTTP."""

import asyncio
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import msgspec
from aiohttp import web

from gcefleet.emulator.api import Emulator
from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import ApiError, bad_request

MAX_BODY_BYTES = 16 * 2**20


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    return socket.create_server((host, port), family=family, backlog=1024)


def endpoint_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/compute/v1/"


@asynccontextmanager
async def serving(emulator: Emulator, listener: socket.socket) -> AsyncIterator[None]:
    """Calls are handled one at a time on the running loop, so the world needs no locks."""

    async def handle(request: web.BaseRequest) -> web.Response:
        try:
            payload = await _read_body(request)
        except ApiError as error:
            return _response(error.status, error.as_response())
        query = {_valid_text(name): _valid_text(value) for name, value in request.query.items()}
        if "paths" in query:  # The one parameter that clients repeat.
            query["paths"] = _valid_text(",".join(request.query.getall("paths")))
        return _response(*emulator.handle(request.method, _valid_text(request.path), query, payload))

    runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, backlog=1024).start()
        yield
    finally:
        await runner.cleanup()


def serve_until_signalled(listener: socket.socket, strict: bool, on_ready: Callable[[], None]) -> None:
    async def serve() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with serving(Emulator(strict), listener):
            on_ready()
            await stop.wait()

    asyncio.run(serve())


async def _read_body(request: web.BaseRequest) -> bytes:
    if request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    payload = bytearray()
    try:
        async for chunk in request.content.iter_any():
            payload += chunk
            if len(payload) > MAX_BODY_BYTES:
                raise ApiError(413, "requestTooLarge", f"The request body exceeds {MAX_BODY_BYTES} bytes.")
    except (web.RequestPayloadError, ConnectionError):
        raise bad_request("The request body cannot be read.") from None
    return bytes(payload)


def _valid_text(text: str) -> str:
    """Bytes that are not UTF-8 arrive as lone surrogates, which an error message could not quote."""
    return text.encode(errors="replace").decode()


def _response(status: int, document: Json) -> web.Response:
    body = msgspec.json.encode(document)
    return web.Response(status=status, body=body, content_type="application/json", charset="UTF-8")
