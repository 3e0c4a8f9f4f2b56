"""A schema as a tree of members, and values as msgpack has them. The stand-in passes most of them on unread."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import msgspec

from gcefleet.compute.resource import Managed
from gcefleet.model import Block
from gcefleet.model.blocks import Nested
from gcefleet.terraform.plugin import messages
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.values import Object

Members: TypeAlias = Mapping[str, "Member"]
Maybe: TypeAlias = Object | None

UNKNOWN = messages.ENCODED_UNKNOWN
_NESTINGS = {pb.NestedBlock.SINGLE: "single", pb.NestedBlock.LIST: "list", pb.NestedBlock.SET: "set"}
_ZEROS = {"string": "", "number": 0, "bool": False, "list": [], "set": [], "map": {}}


def unpack(value: pb.DynamicValue) -> Any:
    """Unknowns stay as msgpack extensions, so that packing gives them back unchanged."""
    return msgspec.msgpack.decode(value.msgpack) if value.msgpack else msgspec.json.decode(value.json or b"null")


def pack(value: Any) -> pb.DynamicValue:
    return pb.DynamicValue(msgpack=msgspec.msgpack.encode(value))


def copy(value: Any) -> Any:
    return msgspec.msgpack.decode(msgspec.msgpack.encode(value))


def is_known(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(is_known, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, msgspec.msgpack.Ext)


def essence(value: Any) -> Any:
    """Equal for values that differ only in order, or in null against zero."""
    if isinstance(value, dict):
        return sorted((name, inner) for name, each in value.items() if (inner := essence(each))) or None
    if isinstance(value, list):
        return sorted(map(essence, value), key=repr) or None
    return UNKNOWN.data if isinstance(value, msgspec.msgpack.Ext) else value or None


class Member(NamedTuple):
    """An attribute or a nested block."""

    type: Any  # In Terraform's JSON notation. For one that holds objects, only "single", "list" or "set".
    members: Members | None = None
    is_block: bool = False
    required: bool = False
    settable: bool = True
    computed: bool = False
    write_only: bool = False
    most: int = 0
    default: Any = None  # Only ours are known.

    def unset(self) -> Any:
        return [] if self.is_block and self.type in ("list", "set") else None

    def is_set(self, value: Any) -> bool:
        return value is not None and value != self.unset()

    def is_default(self, value: Any) -> bool:
        return value is None or essence(value) == essence(self.default)

    def zero(self) -> Any:
        return _ZEROS.get(self.type if isinstance(self.type, str) else self.type[0])


def members_of(body: pb.Body, declared: type[Block] | None = None) -> Members:
    fields = {field.name: field for field in declared.fields} if declared else {}
    found = {}
    for each in body.attributes:
        flags = Member(None, required=each.required, settable=each.required or each.optional, computed=each.computed)
        found[each.name] = _typed(flags._replace(write_only=each.write_only), msgspec.json.decode(each.type))
    for block in body.blocks:
        field = fields.get(block.name)
        inner = members_of(block.body, field.block if isinstance(field, Nested) else None)
        found[block.name] = Member(
            _NESTINGS.get(block.nesting, "map"), inner, True, bool(block.min_items), most=block.max_items
        )
    for name in fields.keys() & found.keys():
        # Versions without a deletion policy delete.
        default = "DELETE" if fields[name].origin is Managed.deletion_policy else fields[name].default
        found[name] = found[name]._replace(computed=fields[name].computed, default=default)
    return found


def _typed(flags: Member, type_: Any) -> Member:
    if isinstance(type_, str) or type_[0] not in ("list", "set") or type_[1][0] != "object":
        return flags._replace(type=type_)
    inner = flags._replace(required=False)
    return flags._replace(type=type_[0], members={name: _typed(inner, each) for name, each in type_[1][1].items()})


def conformed(value: Object, members: Members) -> Object:
    """With exactly those members, at every depth."""
    result = {}
    for name, member in members.items():
        own = value.get(name)
        if own is None:
            own = member.unset()
        elif member.members is not None and isinstance(own, list):
            own = [conformed(item, member.members) if isinstance(item, dict) else item for item in own]
        elif member.members is not None and member.type == "single" and isinstance(own, dict):
            own = conformed(own, member.members)
        result[name] = own
    return result
