"""The official 7.33.0 behind a relay that edits its schema, as a later release would. It logs each call to CALLS.

    later_version.py BINARY invented   has attributes that no release has.
    later_version.py BINARY beta       has every attribute of ours that 7.33.0 lacks, but for those of gcefleet alone.

The new arguments live in state alone, and are planned as terraform-plugin-sdk plans them.
"""

import asyncio
import json
import os
import sys
import traceback
from pathlib import Path
from typing import NamedTuple

import msgspec

from gcefleet.terraform.plugin import messages, transport
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.child import Child
from gcefleet.terraform.plugin.server import serve_routes

SERVICE, PREFIX = "/tfplugin5.Provider/", "google_compute_"
UNKNOWN = msgspec.msgpack.Ext(0, b"\0")
OURS_ALONE = ("local_ssd_on_stop", "request_valid_for_duration", "status")


class New(NamedTuple):
    type: str = "string"  # Or "block".
    default: object = None
    is_output: bool = False
    is_googles: bool = False  # Google chooses it when it is unset.
    replaces: bool = False


_COMMON = {"colour": New(), "flavour": New(replaces=True), "polite": New("bool", True), "serial": New(is_output=True)}
INVENTED = {
    "instance": _COMMON | {"scheduling.mood": New(default="CALM"), "network_interface.sparkle": New("block")},
    "disk": _COMMON,
    "instance_template": {"serial": New(is_output=True)},
    "per_instance_config": {"preserved_state.disk.polite": New("bool", True)},
}
DEFAULTS = {"interface": "SCSI"}
REMOVED = {"disk": "description"}
IDENTITIES = {"instance": ("project", "zone", "name"), "instance_template": ("project", "name")}
NEW_WORD, OLD_WORD = b"\xa7PLATINA", b"\xa7PREMIUM"  # A network tier, in msgpack.

CALLS = {
    "ValidateResourceTypeConfig": (pb.ConfigRequest, pb.Diagnostics),
    "UpgradeResourceState": (pb.UpgradeRequest, pb.ValueResponse),
    "ReadResource": (pb.ReadRequest, pb.ReadResponse),
    "PlanResourceChange": (pb.PlanRequest, pb.PlanResponse),
    "ApplyResourceChange": (pb.ApplyRequest, pb.ApplyResponse),
    "ImportResourceState": (pb.ImportRequest, pb.ImportResponse),
}


def unpack(value):
    return msgspec.msgpack.decode(value.msgpack) if value.msgpack else None


def values(message):
    found = [(field.name, value) for field, value in message.ListFields() if isinstance(value, pb.DynamicValue)]
    return {name: value for name, value in found if name != "provider_meta"}


def holders(value, dotted):
    objects = [value] if isinstance(value, dict) else []
    for step in dotted.split(".")[:-1]:
        objects = [item for each in objects if isinstance(each.get(step), list) for item in each[step]]
    return [each for each in objects if isinstance(each, dict)]


def column(value, dotted):
    return [each.get(dotted.rpartition(".")[2]) for each in holders(value, dotted)]


def fill(value, dotted, given, otherwise):
    for index, each in enumerate(holders(value, dotted)):
        own = given[index] if index < len(given) else None
        each[dotted.rpartition(".")[2]] = otherwise if own is None else own


def meant(value):
    """To the SDK, zero is the same as null."""
    if isinstance(value, dict):
        return {name: meant(each) for name, each in value.items()}
    return ([meant(each) for each in value] if isinstance(value, list) else value) or None


def body_at(body, steps):
    for step in steps:
        body = next(each.body for each in body.blocks if each.name == step)
    return body


def graft_ours(body, ours, above=""):
    """Adds what the body lacks, and says what that was."""
    present = {each.name: each for each in (*body.attributes, *body.blocks)}
    for each in ours.attributes:
        if each.name not in present and each.name not in OURS_ALONE:
            body.attributes.append(each)
            yield above + each.name, New(default=DEFAULTS.get(above + each.name), is_googles=each.computed)
    for each in ours.blocks:
        if each.name in present:
            yield from graft_ours(present[each.name].body, each.body, f"{above}{each.name}.")
        elif each.name not in OURS_ALONE:
            body.blocks.append(each)
            yield above + each.name, New("block")


class LaterVersion:
    def __init__(self, binary, mode):
        self._binary, self._mode, self._child, self._client, self._control = Path(binary), mode, None, None, {}
        self._new, self._removed = (INVENTED, REMOVED) if mode == "invented" else (None, {})

    def with_control(self, control):
        self._control = control
        return self

    def get(self, path):
        if not path.startswith("/tfplugin5."):
            return self._control.get(path)
        return lambda body: self._guarded(path.removeprefix(SERVICE), transport.unframed(body))

    async def _guarded(self, method, message):
        try:
            return await self._answer(method, message)
        except Exception:  # Or the test would wait for ever.
            return transport.failure(traceback.format_exc(-2))

    async def close(self, _abandoned):
        if self._child:
            await self._child.close()

    async def _ask(self, method, request=b""):
        self._child = self._child or Child(self._binary, os.environ)
        self._client = self._client or asyncio.create_task(self._child.connect())
        return await (await self._client).call(SERVICE + method, transport.framed(request)).whole()

    async def _answer(self, method, message):
        if method == "GetSchema":
            return transport.success((await self._schema()).SerializeToString())
        if method == "GetResourceIdentitySchemas":
            known = pb.IdentitySchemasResponse.FromString(transport.unframed((await self._ask(method)).body))
            for kind, names in IDENTITIES.items():
                attributes = [
                    pb.IdentityAttribute(name=name, type=b'"string"', optional_for_import=True) for name in names
                ]
                known.schemas[PREFIX + kind].CopyFrom(pb.IdentitySchema(version=1, attributes=attributes))
            return transport.success(known.SerializeToString())
        if method == "UpgradeResourceIdentity" and not pb.UpgradeRequest.FromString(message).raw.json:
            return transport.success(b"")
        if method not in CALLS:
            return await self._ask(method, message)
        if self._new is None:
            await self._schema()
        response = await self._typed(method, CALLS[method][0].FromString(message.replace(NEW_WORD, OLD_WORD)))
        return transport.success(response.SerializeToString())

    async def _schema(self):
        whole = pb.SchemaResponse.FromString(transport.unframed((await self._ask("GetSchema")).body))
        schema = pb.SchemaResponse(
            provider=whole.provider, provider_meta=whole.provider_meta, capabilities=whole.capabilities
        )
        for side in ("resources", "data_sources"):  # Terraform takes a third of a second to read the rest.
            for name, each in getattr(whole, side).items():
                if name.startswith(PREFIX):
                    getattr(schema, side)[name].CopyFrom(each)
        if self._mode == "beta":
            from gcefleet.provider.provider import FleetProvider

            self._new = {
                name.removeprefix(PREFIX): dict(graft_ours(schema.resources[name].body, messages.schema(ours).body))
                for name, ours in FleetProvider().schema().resources.items()
                if name in schema.resources
            }
            return schema
        for kind, attributes in self._new.items():
            for dotted, new in attributes.items():
                *steps, name = dotted.split(".")
                body = body_at(schema.resources[PREFIX + kind].body, steps)
                if new.type == "block":
                    level = pb.Attribute(name="level", type=b'"number"', optional=True)
                    body.blocks.add(name=name, nesting=pb.NestedBlock.LIST, body=pb.Body(attributes=[level]))
                else:
                    kind_of = json.dumps(new.type).encode()
                    body.attributes.add(name=name, type=kind_of, optional=not new.is_output, computed=new.is_output)
        for kind, name in self._removed.items():
            attributes = schema.resources[PREFIX + kind].body.attributes
            attributes.remove(next(each for each in attributes if each.name == name))
        return schema

    async def _typed(self, method, request):
        kind = request.type_name.removeprefix(PREFIX)
        given = {name: unpack(value) for name, value in values(request).items()}
        subject = next((each for each in map(given.get, ("config", "state", "prior")) if each), {})
        action = "Delete" if method == "ApplyResourceChange" and not given["planned"] else method
        with open(os.environ["CALLS"], "a") as log:  # noqa: ASYNC230
            log.write(f"{action} {kind} {subject.get('name')}\n")
        if method == "UpgradeResourceState":
            given["state"] = json.loads(request.raw.json)
        if kind in IDENTITIES and "identity" in request.DESCRIPTOR.fields_by_name:
            if method == "ImportResourceState" and not request.id:
                request.id = "/".join(unpack(request.identity.data)[name] for name in IDENTITIES[kind])
            request.ClearField("identity")
        for value in values(request).values():
            value.msgpack = msgspec.msgpack.encode(self._as_before(kind, unpack(value)))
        reply = await self._ask(method, request.SerializeToString())
        response = CALLS[method][1].FromString(transport.unframed(reply.body))
        for holder in response.resources if method == "ImportResourceState" else [response]:
            for value in values(holder).values():
                if (state := unpack(value)) is not None:
                    self._as_now(method, kind, state, given, response)
                    value.msgpack = msgspec.msgpack.encode(state)
                    if kind in IDENTITIES and method in ("ReadResource", "ApplyResourceChange"):
                        identity = {name: state[name] for name in IDENTITIES[kind]}
                        holder.identity.data.msgpack = msgspec.msgpack.encode(identity)
        return response

    def _as_before(self, kind, value):
        for dotted in self._new.get(kind, ()):
            for each in holders(value, dotted):
                del each[dotted.rpartition(".")[2]]
        return value and value | ({self._removed[kind]: None} if kind in self._removed else {})

    def _as_now(self, method, kind, state, given, response):
        state.pop(self._removed.get(kind), None)
        prior = given.get("prior")
        for dotted, new in self._new.get(kind, {}).items():
            empty = [] if new.type == "block" else None
            if method != "PlanResourceChange":
                source = given.get("planned") or given.get("state")
                if new.is_output and method != "UpgradeResourceState":
                    fill(state, dotted, [], f"serial of {state['name']}")
                else:
                    known = [None if each == UNKNOWN else each for each in column(source, dotted)]
                    fill(state, dotted, known, new.default if method == "ApplyResourceChange" else empty)
            elif new.is_output:
                fill(state, dotted, column(prior, dotted), UNKNOWN)
            else:
                # A block that is left to Google keeps all that it had.
                source = given["config"] if holders(given["config"], dotted) else prior
                source = prior if new.is_googles and not any(column(source, dotted)) else source
                fill(state, dotted, column(source, dotted), empty if new.default is None else new.default)
                was, now = (meant(column(side, dotted)) for side in (prior, state))
                if prior and was == now:
                    fill(state, dotted, column(prior, dotted), empty)
                elif prior and new.replaces:
                    response.requires_replace.append(messages.path((dotted,)))
        if method == "PlanResourceChange" and state != prior:
            response.private = json.dumps(
                (json.loads(response.private or "{}") or {}) | {"_new_extra_shim": {}}
            ).encode()


if __name__ == "__main__":
    later = LaterVersion(*sys.argv[1:])
    sys.exit(serve_routes(later.with_control, later.close))
