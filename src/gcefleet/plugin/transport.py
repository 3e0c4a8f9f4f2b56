"""gRPC on grpclib, which unlike grpcio can verify Terraform's client certificate and is quick to import."""

from asyncio import BaseTransport
from collections.abc import Awaitable, Callable
from typing import TypeVar

from grpclib.const import Cardinality, Handler
from grpclib.protocol import H2Protocol
from grpclib.server import Server, Stream
from h2.settings import SettingCodes

Request = TypeVar("Request")
Response = TypeVar("Response")

# h2 allows 100, which would cap -parallelism and leave no stream free for Stop.
MAX_CONCURRENT_CALLS = 100_000


def unary(
    answer: Callable[[Request], Awaitable[Response]], request: type[Request], response: type[Response]
) -> Handler:
    async def handle(stream: Stream[Request, Response]) -> None:
        if (message := await stream.recv_message()) is not None:
            await stream.send_message(await answer(message))

    return Handler(handle, Cardinality.UNARY_UNARY, request, response)


class WideServer(Server):
    """grpclib has no setting for the number of calls in flight, hence the private method and the pinned version."""

    def _protocol_factory(self) -> H2Protocol:
        narrow = super()._protocol_factory()
        return _WideProtocol(narrow.handler, narrow.config, narrow.h2_config)


class _WideProtocol(H2Protocol):
    def connection_made(self, transport: BaseTransport) -> None:
        super().connection_made(transport)
        self.connection._connection.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: MAX_CONCURRENT_CALLS})
        self.connection.flush()
