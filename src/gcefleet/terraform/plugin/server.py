"""The life of the plugin process, from the handshake to the exit."""

import asyncio
import gc
import os
import signal
import ssl
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from gcefleet.terraform.plugin import handshake, logs, tls
from gcefleet.terraform.plugin.certificate import new_key_pair
from gcefleet.terraform.plugin.control import ControlService
from gcefleet.terraform.plugin.http2 import Handler, Routes
from gcefleet.terraform.plugin.interface import Provider
from gcefleet.terraform.plugin.service import ProviderService
from gcefleet.terraform.plugin.transport import Server

PARENT_CHECK_SECONDS = 0.5
ALLOCATIONS_PER_COLLECTION = 50_000  # Values hold no cycles, and Python's 700 would scan a large one over and over.
LONGEST_SOCKET_PARENT = 70  # A socket's whole path must fit in 104 bytes on macOS and 108 on Linux.


def serve(provider: Provider) -> int:
    """Serves Terraform until it is done with the plugin, or dies. Returns the exit code."""
    return serve_routes(lambda control: ProviderService(provider).routes() | control, provider.close)


def serve_routes(routes: Callable[[dict[str, Handler]], Routes], close: Callable[[], Awaitable[None]]) -> int:
    """`routes` adds the plugin's own routes to those that control the process."""
    if refusal := handshake.refusal(os.environ):
        print(refusal, file=sys.stderr)
        return 1
    # Ctrl-C reaches the whole process group. Terraform then calls Stop, and waits for what was made so far.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logs.set_up()
    gc.freeze()  # What is imported lives for ever, so it need not be scanned.
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    gc.enable()
    with tempfile.TemporaryDirectory(prefix="gcefleet-", dir=socket_parent()) as folder:
        asyncio.run(_serve(routes, close, Path(folder)))
    gc.freeze()  # Shortens the exit, which Terraform awaits.
    return 0


async def _serve(
    routes: Callable[[dict[str, Handler]], Routes], close: Callable[[], Awaitable[None]], folder: Path
) -> None:
    finished = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, finished.set)
    _watch_parent(os.getppid(), finished)

    server = Server(routes(ControlService(finished.set).routes()))
    context, certificate = _security(folder)
    socket = folder / "socket"
    await server.start(str(socket), context)
    print(handshake.announcement(socket, certificate), flush=True)
    try:
        await finished.wait()
    finally:
        server.close()
        await close()


def _security(folder: Path) -> tuple[ssl.SSLContext | None, bytes]:
    client_certificate = os.environ.get("PLUGIN_CLIENT_CERT")
    if not client_certificate:  # TF_DISABLE_PLUGIN_TLS. The socket's folder still admits this user alone.
        return None, b""
    own = new_key_pair()
    return tls.mutual_context(ssl.PROTOCOL_TLS_SERVER, own, client_certificate, folder), own.certificate


def socket_parent() -> str:
    preferred = os.path.abspath(os.environ.get("PLUGIN_UNIX_SOCKET_DIR") or tempfile.gettempdir())
    usable = len(os.fsencode(preferred)) <= LONGEST_SOCKET_PARENT and "|" not in preferred
    return preferred if usable else "/tmp"


def _watch_parent(parent: int, finished: asyncio.Event) -> None:
    """A killed Terraform says no goodbye. Its orphans notice by getting another parent."""
    if os.getppid() == parent:
        asyncio.get_running_loop().call_later(PARENT_CHECK_SECONDS, _watch_parent, parent, finished)
    else:
        finished.set()
