"""The loopback server behind both recording and replaying."""

import asyncio
import json
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from aiohttp import web

from gcefleet.commands.cassettes.format import is_too_deep

LARGEST_REQUEST = 64 << 20
_SIGN_IN_PARAMETERS = ("access_token", "oauth_token", "bearer_token", "key")


class Service(Protocol):
    async def answer(self, request: web.BaseRequest, target: str) -> web.Response:
        """`target` is what follows the server's address, still escaped."""

    async def close(self) -> None: ...


@contextmanager
def serving(service: Service) -> Iterator[str]:
    """Yields an address with a random part, without which the server does nothing: other users share loopback."""
    key = secrets.token_hex(16)

    async def handle(request: web.BaseRequest) -> web.Response:
        given, _, target = request.raw_path.removeprefix("/").partition("/")
        if not secrets.compare_digest(given.encode(errors="replace"), key.encode()):
            return refusal(403, "gcefleet records and replays only the Compute Engine calls of its own command.")
        return await service.answer(request.clone(client_max_size=LARGEST_REQUEST), f"/{target}")

    async def start() -> web.ServerRunner:
        runner = web.ServerRunner(web.Server(handle, access_log=None), shutdown_timeout=0.2)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=1024).start()
        return runner

    async def stop() -> None:
        await runner.cleanup()
        await service.close()

    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        runner = loop.run_until_complete(start())
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/{key}"
        finally:
            asyncio.run_coroutine_threadsafe(stop(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()


def error_body(status: int, message: str, reason: str = "gcefleet") -> dict[str, Any]:
    return {"error": {"code": status, "message": message, "errors": [{"message": message, "reason": reason}]}}


def refusal(status: int, message: str) -> web.Response:
    return web.json_response(error_body(status, message), status=status)


def query_of(request: web.BaseRequest) -> dict[str, str | list[str]]:
    values = {name: request.query.getall(name) for name in request.query if name not in _SIGN_IN_PARAMETERS}
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}


def body_of(data: bytes) -> Any:
    try:
        if not is_too_deep([value := json.loads(data)]):
            return value
    except (ValueError, RecursionError):
        pass
    return data.decode(errors="replace") or None
