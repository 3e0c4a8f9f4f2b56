"""The part of gRPC that Terraform uses: unary calls without compression, over a Unix socket.

grpcio cannot verify Terraform's client certificate, and grpclib is slow both to import and to answer.
"""

import asyncio
import logging
import ssl
import struct
from collections.abc import Awaitable, Callable
from typing import TypeVar
from urllib.parse import quote

from google.protobuf.message import Message

from gcefleet.terraform.plugin.frames import header_block
from gcefleet.terraform.plugin.http2 import Connection, Handler, Reply, Routes

Request = TypeVar("Request", bound=Message)

log = logging.getLogger(__name__)

_PREFIX = struct.Struct(">?I")  # Whether a message is compressed, and its length.
_GRPC = ((":status", "200"), ("content-type", "application/grpc"))
HEADERS = header_block(*_GRPC)
OK = header_block(("grpc-status", "0"))
_UNIMPLEMENTED = header_block(*_GRPC, ("grpc-status", "12"), ("grpc-message", "Method not found"))
_INTERNAL = header_block(("grpc-status", "13"), ("grpc-message", "The call failed. TF_LOG=DEBUG shows why."))


def unary(answer: Callable[[Request], Awaitable[Message]], request: type[Request]) -> Handler:
    async def handle(body: bytes) -> Reply:
        try:
            return success((await answer(request.FromString(unframed(body)))).SerializeToString())
        except Exception:
            log.exception("A call failed")
            return Reply(HEADERS, b"", _INTERNAL)

    return handle


def framed(message: bytes) -> bytes:
    return _PREFIX.pack(False, len(message)) + message


def unframed(body: bytes) -> bytes:
    if _PREFIX.unpack_from(body) != (False, len(body) - _PREFIX.size):
        raise ValueError("The body is not one uncompressed message.")
    return body[_PREFIX.size :]


def split_messages(body: bytes) -> tuple[list[bytes], bytes]:
    """The whole messages at the start of a stream, and the rest."""
    found, start = [], 0
    while (head := start + _PREFIX.size) <= len(body):
        if (end := head + _PREFIX.unpack_from(body, start)[1]) > len(body):
            break
        found.append(body[head:end])
        start = end
    return found, body[start:]


def success(message: bytes) -> Reply:
    return Reply(HEADERS, framed(message), OK)


def failure(reason: str) -> Reply:
    return Reply(HEADERS, b"", header_block(("grpc-status", "13"), ("grpc-message", quote(reason[:1000], " /:,"))))


class Server:
    def __init__(self, routes: Routes) -> None:
        self._routes = routes
        self._connections: set[Connection] = set()

    async def start(self, socket: str, context: ssl.SSLContext | None = None) -> None:
        self._listener = await asyncio.get_running_loop().create_unix_server(
            lambda: Connection(self._routes, _UNIMPLEMENTED, self._connections), socket, ssl=context
        )

    def close(self) -> None:
        """Sends the replies that are ready, and cancels the other calls."""
        self._listener.close()
        for connection in list(self._connections):
            connection.close()
