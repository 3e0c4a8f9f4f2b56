"""The services through which go-plugin, Terraform's plugin host, watches and ends the process.

It also tries its broker and stdio services, and does without them when they are not implemented.
"""

from collections.abc import Callable, Mapping

from grpclib.const import Cardinality, Handler
from grpclib.server import Stream

from gcefleet.plugin import protocol_pb2 as pb
from gcefleet.plugin.transport import unary


class ControlService:
    def __init__(self, shut_down: Callable[[], None]) -> None:
        self._shut_down = shut_down

    def __mapping__(self) -> Mapping[str, Handler]:
        return {
            "/grpc.health.v1.Health/Check": unary(self.health, pb.Empty, pb.HealthResponse),
            "/plugin.GRPCController/Shutdown": Handler(self.shutdown, Cardinality.UNARY_UNARY, pb.Empty, pb.Empty),
        }

    async def health(self, _request: pb.Empty) -> pb.HealthResponse:
        return pb.HealthResponse(status=pb.HealthResponse.SERVING)

    async def shutdown(self, stream: Stream[pb.Empty, pb.Empty]) -> None:
        await stream.recv_message()
        await stream.send_message(pb.Empty())
        await stream.send_trailing_metadata()  # The answer is complete before the server goes.
        self._shut_down()
