"""The module on whose behalf Terraform makes the present call, as its provider_meta block names it."""

from contextvars import ContextVar

from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin import wire

name: ContextVar[str] = ContextVar("module_name", default="")


def note(provider_meta: pb.DynamicValue) -> None:
    given = (wire.decode(provider_meta, ("object", {})) or {}).get("module_name")
    name.set(given if isinstance(given, str) else "")
