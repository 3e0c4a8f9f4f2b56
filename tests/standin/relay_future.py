"""An official provider from the future, which records what it is asked."""

import asyncio
import os
import sys

from gcefleet.provider.provider import FleetProvider
from gcefleet.terraform.plugin import messages, transport
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.http2 import Reply
from gcefleet.terraform.plugin.server import serve_routes

OURS = FleetProvider().schema()


def schema():
    found = pb.SchemaResponse(provider=messages.schema(OURS.provider))
    found.provider.body.attributes.add(name="teleport", type=b'"bool"', optional=True)
    for kind in ("disk", "address", "network", "firewall", "target_pool", "health_check"):
        found.resources[f"google_compute_{kind}"].CopyFrom(messages.schema(OURS.resources[f"google_compute_{kind}"]))
    disk = found.resources["google_compute_disk"].body.attributes
    disk.remove(next(each for each in disk if each.name == "description"))
    found.resources["google_compute_address"].body.attributes.add(name="colour", type=b'"string"', optional=True)
    found.resources["google_compute_network"].version += 1
    allow = next(each for each in found.resources["google_compute_firewall"].body.blocks if each.name == "allow")
    allow.nesting = pb.NestedBlock.SINGLE
    return found


class Future:
    def __init__(self, control):
        self._control, self._go_on = control, asyncio.Event()

    def get(self, path):
        if not path.startswith("/tfplugin5."):
            return self._control.get(path)
        return lambda body: self._answer(path.rpartition("/")[2], transport.unframed(body))

    async def _answer(self, method, request):
        with open(os.path.join(os.environ["RECORD"], method), "wb") as file:  # noqa: ASYNC230
            file.write(request)
        if method == "Crash":
            print("panic: the future is bleak", file=sys.stderr, flush=True)
            os._exit(2)
        if method == "Stream":
            return Reply(transport.HEADERS, transport.framed(request), b"", lambda: self._rest(request))
        if method == "Refuse":
            return transport.failure("not today")
        self._go_on.set() if method == "Stop" else None
        return transport.success(self._message(method, request))

    async def _rest(self, request):
        await self._go_on.wait()
        return transport.success(request)

    def _message(self, method, request):
        if method == "GetSchema":
            return schema().SerializeToString()
        if method == "GetResourceIdentitySchemas":
            newer = {"google_compute_target_pool": pb.IdentitySchema(version=99)}
            return pb.IdentitySchemasResponse(schemas=newer).SerializeToString()
        if method == "PlanResourceChange":
            return pb.PlanResponse(state=pb.PlanRequest.FromString(request).proposed).SerializeToString()
        if method == "ListResource":
            return pb.ListEvent(state=messages.encode({"name": "found"})).SerializeToString()
        if method == "MoveResourceState":
            return pb.ValueResponse(value=messages.encode({"name": "found"})).SerializeToString()
        return request if method == "Echo" else b""


if __name__ == "__main__":
    sys.exit(serve_routes(Future, lambda _: asyncio.sleep(0)))
