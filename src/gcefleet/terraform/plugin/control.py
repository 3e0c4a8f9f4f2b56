"""The services through which go-plugin, Terraform's plugin host, watches and ends the process.

It also tries its broker and stdio services, and does without them when they are not implemented.
"""

from collections.abc import Callable

from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.http2 import Handler
from gcefleet.terraform.plugin.transport import unary


class ControlService:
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
