"""The yardstick for reads: the emulator's HTTP server, with a handler that returns its argument and does no work."""

import asyncio
import socket
import sys

from aiohttp import web


async def serve(body: bytes) -> None:
    async def handle(_: web.BaseRequest) -> web.Response:
        return web.Response(body=body, content_type="application/json", charset="UTF-8")

    listener = socket.create_server(("127.0.0.1", 0))
    runner = web.ServerRunner(web.Server(handle, access_log=None))
    await runner.setup()
    await web.SockSite(runner, listener).start()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/compute/v1/", flush=True)
    await asyncio.Event().wait()


def main() -> None:
    asyncio.run(serve(sys.argv[1].encode()))
