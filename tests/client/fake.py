"""A local server that gives scripted answers and remembers what it was asked."""

import asyncio
from contextlib import asynccontextmanager
from typing import NamedTuple

from aiohttp import web

from gcefleet.client.compute import Compute
from gcefleet.client.settings import Settings

PATH = "projects/p/zones/z/instances/n"
DROP, HANG = object(), object()


class Seen(NamedTuple):
    method: str
    target: str  # The path and query, as sent.
    query: dict
    headers: dict
    body: bytes


class Answer(NamedTuple):
    status: int
    body: dict | str  # Text is sent as HTML.
    headers: dict | None = None


def failure(status, reason, message="It failed.", **more):
    errors = [{"message": message, "domain": "global", "reason": reason}]
    return Answer(status, {"error": {"code": status, "message": message, "errors": errors, **more}})


def operation(status, scope="zones/z", **more):
    link = f"https://compute.invalid/compute/v1/projects/p/{scope}/operations/op-1"
    return {"status": status, "selfLink": link, "targetLink": f"https://compute.invalid/compute/v1/{PATH}", **more}


class Fake:
    """The last answer is repeated for ever."""

    def __init__(self, answers):
        self.answers = list(answers)
        self.seen = []
        self.asked = asyncio.Event()
        self.origin = None

    async def handle(self, request):
        body = await request.read()
        self.seen.append(Seen(request.method, request.raw_path, dict(request.query), dict(request.headers), body))
        self.asked.set()
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if answer is DROP:
            request.transport.abort()
        if answer in (DROP, HANG):
            await asyncio.Event().wait()
        status, content, headers = answer if isinstance(answer, Answer) else Answer(200, answer)
        if isinstance(content, str):
            return web.Response(status=status, text=content, content_type="text/html", headers=headers)
        return web.json_response(content, status=status, headers=headers)


@asynccontextmanager
async def serving(*answers):
    fake = Fake(answers)
    runner = web.ServerRunner(web.Server(fake.handle, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        fake.origin = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield fake
    finally:
        await runner.cleanup()


@asynccontextmanager
async def client(**settings):
    compute = Compute(Settings(**settings))
    try:
        yield compute
    finally:
        await compute.close()


@asynccontextmanager
async def api(*answers, **settings):
    async with serving(*answers) as fake, client(endpoint=f"{fake.origin}/compute/v1/", **settings) as compute:
        yield compute, fake
