"""The calls that concern one type, and where their messages hold values of that type."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from gcefleet.standin.routing import Kind
from gcefleet.standin.shapes import Shape, pack, reshape, unpack
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin import transport
from gcefleet.terraform.plugin.http2 import Reply


class Typed(NamedTuple):
    kind: Kind
    request: Any
    response: Any


TYPED = {
    "ValidateResourceTypeConfig": Typed("resources", pb.ConfigRequest, pb.Diagnostics),
    "UpgradeResourceState": Typed("resources", pb.UpgradeRequest, pb.ValueResponse),
    "UpgradeResourceIdentity": Typed("resources", pb.UpgradeRequest, pb.UpgradeIdentityResponse),
    "ReadResource": Typed("resources", pb.ReadRequest, pb.ReadResponse),
    "PlanResourceChange": Typed("resources", pb.PlanRequest, pb.PlanResponse),
    "ApplyResourceChange": Typed("resources", pb.ApplyRequest, pb.ApplyResponse),
    "ImportResourceState": Typed("resources", pb.ImportRequest, pb.ImportResponse),
    "GenerateResourceConfig": Typed("resources", pb.ConfigRequest, pb.ValueResponse),
    "ValidateDataSourceConfig": Typed("data_sources", pb.ConfigRequest, pb.Diagnostics),
    "ReadDataSource": Typed("data_sources", pb.ConfigRequest, pb.ValueResponse),
}


def reshaped(message: Any, shape: Shape) -> bytes:
    """Fields that our messages do not name stay as they are."""
    for holder in _holders(message):
        for field, value in holder.ListFields():
            if isinstance(value, pb.DynamicValue) and field.name != "provider_meta":
                value.CopyFrom(pack(reshape(unpack(value), shape)))
    return bytes(message.SerializeToString())


def without_identity(message: Any) -> bytes:
    for holder in _holders(message):
        if "identity" in holder.DESCRIPTOR.fields_by_name:
            holder.ClearField("identity")
    return bytes(message.SerializeToString())


def edited(reply: Reply, edit: Callable[[bytes], bytes]) -> Reply:
    return transport.success(edit(transport.unframed(reply.body))) if reply.trailers == transport.OK else reply


def extended(reply: Reply, more: bytes) -> Reply:
    """Protobuf merges messages that follow one another."""
    return edited(reply, lambda message: message + more) if more else reply


def edited_stream(part: Reply, edit: Callable[[bytes], bytes], begun: bytes = b"") -> Reply:
    whole, rest = transport.split_messages(begun + part.body)

    async def following(more: Callable[[], Awaitable[Reply]]) -> Reply:
        return edited_stream(await more(), edit, rest)

    body, more = b"".join(transport.framed(edit(each)) for each in whole), part.more
    return part._replace(body=body, more=(lambda: following(more)) if more else None)


def _holders(message: Any) -> list[Any]:
    return list(message.resources) if isinstance(message, pb.ImportResponse) else [message]
