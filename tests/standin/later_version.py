"""The official 7.33.0 behind a relay that edits its schema, as a later release would. It logs each call to CALLS.

    later_version.py BINARY invented   has attributes that no release has.
    later_version.py BINARY beta       has the attributes of google-beta 8.7.0, from beta_paths.py.

The new arguments live in state alone, and are planned as terraform-plugin-sdk plans them.
"""

import asyncio
import itertools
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

if __package__:
    from tests.standin import beta_paths
else:
    import beta_paths

SERVICE, PREFIX = "/tfplugin5.Provider/", "google_compute_"
UNKNOWN = msgspec.msgpack.Ext(0, b"\0")


class New(NamedTuple):
    type: str = "string"  # As in beta_paths.py.
    mode: str = "optional"
    default: object = None
    replaces: bool = False
    sensitive: bool = False
    inside: tuple = ()  # For a block, the name and the New of each member.

    @property
    def is_output(self):
        return self.mode == "computed"

    @property
    def is_googles(self):
        """Google chooses it when it is unset."""
        return self.mode == "optional+computed"


def nested(kind, above=""):
    """The outermost of the beta paths, each with the rest inside it."""
    paths = beta_paths.PATHS[kind]
    for path, facts in paths.items():
        parent = path.rpartition(".")[0]
        if parent == above if above else parent not in paths:
            new = New(*facts, default=beta_paths.DEFAULTS.get(path), inside=tuple(nested(kind, path)))
            yield path.removeprefix(f"{above}."), new


OUTPUT, POLITE = New(mode="computed"), New("bool", default=True)
_COMMON = {
    "colour": New(),
    "flavour": New(replaces=True),
    "polite": POLITE,
    "serial": OUTPUT,
    "password": New(replaces=True, sensitive=True),
    "token": New(mode="computed", sensitive=True),
}
INVENTED = {
    "instance": _COMMON
    | {
        "scheduling.mood": New(default="CALM"),
        "network_interface.sparkle": New("many", inside=(("level", New("number")),)),
        "network_interface.access_config.seal": New(mode="required"),
        "shielded_instance_config.seal": New(mode="required"),  # Google fills this block in.
    },
    "disk": _COMMON,
    "instance_template": {"serial": OUTPUT},
    "instance_group_manager": {"colour": New()},
    "per_instance_config": {"preserved_state.disk.polite": POLITE},
    "data.network": {"colour": New(), "serial": OUTPUT},
}
# Each with the value that 7.33.0 gets in its place.
REMOVED = {
    "disk": {"description": None},
    "instance": {"network_interface.queue_count": None},
    "per_instance_config": {"preserved_state.disk.mode": "READ_WRITE"},
}
BETA = {kind: dict(nested(kind)) for kind in beta_paths.PATHS}
BETA_REMOVED = {kind: {name: None} for kind, name in beta_paths.REMOVED.items()}
BLOCKS = beta_paths.BLOCKS
IDENTITIES = {"instance": ("project", "zone", "name"), "instance_template": ("project", "name")}
NEW_WORD, OLD_WORD = b"\xa7PLATINA", b"\xa7PREMIUM"  # A network tier, in msgpack.

CALLS = {
    "ValidateResourceTypeConfig": (pb.ConfigRequest, pb.Diagnostics),
    "UpgradeResourceState": (pb.UpgradeRequest, pb.ValueResponse),
    "ReadResource": (pb.ReadRequest, pb.ReadResponse),
    "PlanResourceChange": (pb.PlanRequest, pb.PlanResponse),
    "ApplyResourceChange": (pb.ApplyRequest, pb.ApplyResponse),
    "ImportResourceState": (pb.ImportRequest, pb.ImportResponse),
    "GenerateResourceConfig": (pb.ConfigRequest, pb.ValueResponse),
    "ValidateDataSourceConfig": (pb.ConfigRequest, pb.Diagnostics),
    "ReadDataSource": (pb.ConfigRequest, pb.ValueResponse),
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


def drop(value, dotted):
    for each in holders(value, dotted):
        del each[dotted.rpartition(".")[2]]


def meant(value):
    """To the SDK, zero is the same as null."""
    if isinstance(value, dict):
        return {name: meant(each) for name, each in value.items()}
    return ([meant(each) for each in value] if isinstance(value, list) else value) or None


def settled(new, value, prior):
    """A configured value as it is planned: with the defaults inside it, and a range kept if only its size is given."""
    if new.inside and isinstance(value, list):
        olds = itertools.chain(prior if isinstance(prior, list) else [], itertools.repeat({}))
        return [
            {name: settled(each, item[name], old.get(name)) for name, each in new.inside}
            for item, old in zip(value, olds, strict=False)
        ]
    if isinstance(value, str) and value.startswith("/") and str(prior).endswith(value):
        return prior
    return new.default if value is None else value


def type_of(new):
    if new.inside:
        return ["set" if new.type == "set" else "list", ["object", {name: type_of(each) for name, each in new.inside}]]
    wrapper, _, element = new.type.removesuffix(")").partition("(")
    return [wrapper, element] if element else wrapper


def add(body, name, new):
    if new.inside and not new.is_output:
        nesting = pb.NestedBlock.SET if new.type == "set" else pb.NestedBlock.LIST
        block = body.blocks.add(name=name, nesting=nesting, max_items=int(new.type == "one"))
        for each in new.inside:
            add(block.body, *each)
    else:
        flags = dict.fromkeys(new.mode.split("+"), True) | {"sensitive": new.sensitive}
        body.attributes.add(name=name, type=json.dumps(type_of(new)).encode(), write_only=name.endswith("_wo"), **flags)


def edit(schema, kind, dotted, new):
    """Adds it, or with None removes it."""
    types = schema.data_sources if kind.startswith("data.") else schema.resources
    body, (*steps, name) = types[PREFIX + kind.removeprefix("data.")].body, dotted.split(".")
    while steps and (block := next((each for each in body.blocks if each.name == steps[0]), None)):
        body, steps = block.body, steps[1:]
    if steps:  # The objects of an output are part of its type.
        holder = next(each for each in body.attributes if each.name == steps[0])
        whole = inner = json.loads(holder.type)
        for step in steps[1:]:
            inner = inner[1][1][step]
        inner[1][1][name] = type_of(new)
        holder.type = json.dumps(whole).encode()
    elif new:
        add(body, name, new)
    else:
        body.attributes.remove(next(each for each in body.attributes if each.name == name))


class LaterVersion:
    def __init__(self, binary, mode):
        self._binary, self._child, self._client, self._control = Path(binary), None, None, {}
        self._new, self._removed = (INVENTED, REMOVED) if mode == "invented" else (BETA, BETA_REMOVED)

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
        for kind, attributes in self._new.items():
            for dotted, new in attributes.items():
                edit(schema, kind, dotted, new)
        for kind, attributes in self._removed.items():
            for dotted in attributes:
                edit(schema, kind, dotted, None)
        return schema

    async def _typed(self, method, request):
        kind = "data." * ("DataSource" in method) + request.type_name.removeprefix(PREFIX)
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
            drop(value, dotted)
        for dotted, usual in self._removed.get(kind, {}).items():
            fill(value, dotted, [], usual)
        return value

    def _as_now(self, method, kind, state, given, response):
        for dotted in self._removed.get(kind, ()):
            drop(state, dotted)
        prior = given.get("prior")
        for dotted, new in self._new.get(kind, {}).items():
            empty, name = [] if new.type in BLOCKS else None, dotted.rpartition(".")[2]
            if method != "PlanResourceChange":
                source = given.get("planned") or given.get("state") or given.get("config")
                if new.is_output and method == "GenerateResourceConfig":
                    fill(state, dotted, [], None)
                elif new.is_output and self._new is INVENTED and method != "UpgradeResourceState":
                    fill(state, dotted, [], f"{name} of {state['name']}")
                else:
                    known = [None if each == UNKNOWN else each for each in column(source, dotted)]
                    fill(state, dotted, known, new.default if method == "ApplyResourceChange" else empty)
            elif new.is_output:
                fill(state, dotted, column(prior, dotted), UNKNOWN)
            elif name.endswith("_wo"):
                fill(state, dotted, [], None)
            else:
                # A block that is left to Google keeps all that it had.
                source = given["config"] if holders(given["config"], dotted) else prior
                source = prior if new.is_googles and not any(column(source, dotted)) else source
                pairs = itertools.zip_longest(column(source, dotted), column(prior, dotted))
                fill(
                    state,
                    dotted,
                    [settled(new, *pair) for pair in pairs],
                    empty if new.default is None else new.default,
                )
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
