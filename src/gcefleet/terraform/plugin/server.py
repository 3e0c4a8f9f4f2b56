"""The life of the plugin process, from the handshake to the exit."""

import asyncio
import gc
import logging
import os
import signal
import ssl
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeAlias

from gcefleet.terraform.plugin import handshake
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.http2 import Handler, Routes
from gcefleet.terraform.plugin.interface import Provider
from gcefleet.terraform.plugin.key_pair import KeyPair, new_key_pair
from gcefleet.terraform.plugin.service import ProviderService
from gcefleet.terraform.plugin.transport import Server, unary

Close: TypeAlias = Callable[[bool], Awaitable[None]]

PARENT_CHECK_SECONDS = 0.5
ALLOCATIONS_PER_COLLECTION = 50_000  # Values hold no cycles, and Python's 700 would scan a large one over and over.
LONGEST_SOCKET_PARENT = 70  # A socket's whole path must fit in 104 bytes on macOS and 108 on Linux.

_QUIET_LEVELS = {"": logging.WARNING, "OFF": logging.WARNING, "ERROR": logging.ERROR, "WARN": logging.WARNING}


def serve(provider: Provider, key_pair: Callable[[], KeyPair] = new_key_pair) -> int:
    """Serves Terraform until it is done with the plugin, or dies. Returns the exit code."""
    return serve_routes(lambda control: ProviderService(provider).routes() | control, provider.close, key_pair=key_pair)


def serve_routes(
    routes: Callable[[dict[str, Handler]], Routes],
    close: Close,
    has_left: Callable[[], bool] | None = None,
    key_pair: Callable[[], KeyPair] = new_key_pair,
) -> int:
    """`routes` adds the plugin's own routes to those that control the process.

    A killed Terraform says no goodbye. Without `has_left`, the plugin notices by getting another parent.
    """
    parent = os.getppid()
    if refusal := handshake.refusal(os.environ):
        print(refusal, file=sys.stderr)
        return 1
    # Ctrl-C reaches the whole process group. Terraform then calls Stop, and waits for what was made so far.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _set_up_log()
    gc.freeze()  # What is imported lives for ever, so it need not be scanned.
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    gc.enable()
    with tempfile.TemporaryDirectory(prefix="gcefleet-", dir=socket_parent()) as folder:
        asyncio.run(_serve(routes, close, has_left or (lambda: os.getppid() != parent), Path(folder), key_pair()))
    gc.freeze()  # Shortens the exit, which Terraform awaits.
    return 0


async def _serve(
    routes: Callable[[dict[str, Handler]], Routes],
    close: Close,
    has_left: Callable[[], bool],
    folder: Path,
    own: KeyPair,
) -> None:
    finished = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, finished.set)
    _watch(has_left, finished)

    server = Server(routes(ControlService(finished.set).routes()))
    context, certificate = _security(folder, own)
    socket = folder / "socket"
    await server.start(str(socket), context)
    print(handshake.announcement(socket, certificate), flush=True)
    try:
        await finished.wait()
    finally:
        server.close()
        await close(has_left())


def _security(folder: Path, own: KeyPair) -> tuple[ssl.SSLContext | None, bytes]:
    client_certificate = os.environ.get("PLUGIN_CLIENT_CERT")
    if not client_certificate:  # TF_DISABLE_PLUGIN_TLS. The socket's folder still admits this user alone.
        return None, b""
    return handshake.mutual_context(ssl.PROTOCOL_TLS_SERVER, own, client_certificate, folder), own.certificate


def socket_parent() -> str:
    preferred = os.path.abspath(os.environ.get("PLUGIN_UNIX_SOCKET_DIR") or tempfile.gettempdir())
    usable = len(os.fsencode(preferred)) <= LONGEST_SOCKET_PARENT and "|" not in preferred
    return preferred if usable else "/tmp"


def _watch(has_left: Callable[[], bool], finished: asyncio.Event) -> None:
    if has_left():
        finished.set()
    else:
        asyncio.get_running_loop().call_later(PARENT_CHECK_SECONDS, _watch, has_left, finished)


class ControlService:
    """How go-plugin, Terraform's plugin host, watches and ends the process. It does without its other services."""

    def __init__(self, shut_down: Callable[[], None]) -> None:
        self._shut_down = shut_down

    def routes(self) -> dict[str, Handler]:
        return {
            "/grpc.health.v1.Health/Check": unary(self.health, pb.Empty),
            "/plugin.GRPCController/Shutdown": unary(self.shutdown, pb.Empty),
        }

    async def health(self, _request: pb.Empty) -> pb.HealthResponse:
        return pb.HealthResponse(status=pb.HealthResponse.SERVING)

    async def shutdown(self, _request: pb.Empty) -> pb.Empty:
        self._shut_down()
        return pb.Empty()


def _set_up_log() -> None:
    """Terraform copies stderr to its own log, and takes each line's level from the brackets."""
    logging.addLevelName(logging.WARNING, "WARN")
    handler = logging.StreamHandler()
    handler.setFormatter(_EveryLine("%(name)s: %(message)s"))
    logging.basicConfig(handlers=[handler])
    # Ours alone: at this level, libraries log tokens.
    logging.getLogger("gcefleet").setLevel(log_level())


def log_level() -> int:
    """Terraform takes JSON, and any word that it does not know, for TRACE."""
    word = (os.environ.get("TF_LOG_PROVIDER") or os.environ.get("TF_LOG", "")).upper()
    return logging.INFO if word == "INFO" else _QUIET_LEVELS.get(word, logging.DEBUG)


class _EveryLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(f"[{record.levelname}] {line}" for line in super().format(record).splitlines())
