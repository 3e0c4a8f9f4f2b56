"""Which types are mocked, and their reads and applies. The official provider still validates and plans them."""

import re
import zlib
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from gcefleet.compute.links import name_of
from gcefleet.model.private import dumped, parsed
from gcefleet.standin import CLONED_STATE, MOCKED
from gcefleet.standin.forwarding import M, has_errors, message_in
from gcefleet.standin.members import UNKNOWN, Members, conformed, is_known, members_of, pack, unpack
from gcefleet.standin.mocks import effects, scenario
from gcefleet.standin.mocks.last_reads import LastReads
from gcefleet.standin.mocks.values import Maker, Site, is_formed, is_unknown, unknown_outputs
from gcefleet.standin.official import SERVICE, Launch, Official
from gcefleet.standin.routing import DATA
from gcefleet.terraform.plugin import messages, transport
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.http2 import Reply
from gcefleet.terraform.values import Diagnostic, DiagnosticError, Object, warning

EPHEMERAL = "ephemeral."
_KEY = "gcefleet_mock"  # In private state: a digest of the configuration that was applied.
_IMPORTED = "gcefleet_imported"  # In private state: nothing is known of it but what its id says.
_COMPUTE = re.compile(r"google_(compute_\w+|(project_)?usage_export_bucket)")
_LACKING = re.compile(r"The emulator does not implement compute\.|No method of the Compute Engine API serves")
_LOCAL = ("iam_policy", "client_config", "container_registry_image", "container_registry_repository")
_PUBLISHED = (None, "cloud-netblocks", "google-netblocks", "default-domains-netblocks")  # These ranges are downloaded.


class _Made(NamedTuple):
    values: Object
    chosen: Object  # Those of them that the scenario gave.


class Mocks:
    def __init__(self, launch: Launch, official: Official) -> None:
        self._launch, self._official, self._emulator = launch, official, scenario.Emulator(launch)
        self._block, self._place = b"", ("", "", "")
        self._known_members: dict[str, Members] = {}
        self.answers: dict[str, tuple[Any, Any, Callable[[Any], Awaitable[Any]]]] = {
            "ReadResource": (pb.ReadRequest, pb.ReadResponse, self._read),
            "PlanResourceChange": (pb.PlanRequest, pb.PlanResponse, self._plan),
            "ApplyResourceChange": (pb.ApplyRequest, pb.ApplyResponse, self._apply),
            "ImportResourceState": (pb.ImportRequest, pb.ImportResponse, self._import),
            "ReadDataSource": (pb.ConfigRequest, pb.ValueResponse, self._read_data_source),
            "OpenEphemeralResource": (pb.ConfigRequest, pb.OpenResponse, self._open),
        }

    async def configure(self, block: bytes, project: str, region: str, zone: str) -> list[Diagnostic]:
        self._block, self._place = block, (project or "mock-project", region or "us-central1", zone)
        named = {each.type for each in (await self._emulator.lookup(self._place[0])).mocks}
        detail = f"{self._launch.title} has no such resource or data source, so the table has no effect on it."
        return [
            warning(f"The scenario has a [[mock]] of {name}", detail)
            for name in sorted(named)
            if not await self._all_members(name) and self._launch.is_first(f"no {name}")
        ]

    async def answer(self, method: str, message: bytes) -> Reply:
        request_type, response_type, answer = self.answers[method]
        request = request_type.FromString(message)
        try:
            response = await answer(request)
        except DiagnosticError as failure:
            response = response_type(diagnostics=messages.diagnostics([failure.diagnostic]))
            if method == "ApplyResourceChange":
                response.MergeFrom(pb.ApplyResponse(state=request.prior, legacy_type_system=True))
        return transport.success(response.SerializeToString())

    async def _import(self, request: pb.ImportRequest) -> pb.ImportResponse:
        """Most importers only parse the id. The others, such as those of IAM, call their API."""
        response = await self._forward("ImportResourceState", request, pb.ImportResponse)
        if _is_lacking(response):
            named = (unpack(request.identity.data) or {}) | {"id": request.id or None}
            state = pack(conformed(named, await self._members(request.type_name)))
            response = pb.ImportResponse(resources=[pb.Imported(type_name=request.type_name, state=state)])
            _with_identity(response.resources[0], request)
        for each in response.resources:
            each.private = dumped(parsed(each.private) | {_IMPORTED: True})
        return response

    async def _read(self, request: pb.ReadRequest) -> pb.ReadResponse:
        private = parsed(request.private)
        if _KEY not in private and (real := await self._tried("ReadResource", request, pb.ReadResponse)):
            real.private = dumped({key: each for key, each in parsed(real.private).items() if key != _IMPORTED})
            return real
        self._list(request.type_name)
        same = pb.ReadResponse(state=request.state, private=dumped({_KEY: 0} | private))
        return _with_identity(same, request)

    async def _plan(self, request: pb.PlanRequest) -> pb.PlanResponse:
        """Only Google's answer would make the official provider's second plan empty."""
        prior, config, applied = unpack(request.prior), unpack(request.config), parsed(request.private).get(_KEY)
        if prior and config and applied == self._digest(config):
            same = pb.PlanResponse(state=request.prior, private=request.private, legacy_type_system=True)
            return _with_identity(same, request)
        if prior and config and _IMPORTED in parsed(request.private):
            return await self._plan_imported(request, prior, config)
        response = await self._forward("PlanResourceChange", request, pb.PlanResponse)
        if prior and applied is not None:
            response.private = dumped(parsed(response.private) | {_KEY: applied})
        entries = await self._entries(request.type_name)
        if entries and not prior and config and (planned := unpack(response.state)):
            # It works some outputs out by itself, such as an account's email, for which the scenario may have others.
            members = await self._members(request.type_name)
            for name in (name for name, each in members.items() if each.computed and config[name] is None):
                if is_formed(request.type_name, name) or any(name in each.values for each in entries):
                    planned[name] = UNKNOWN
            response.state.CopyFrom(pack(planned))
        return response

    async def _plan_imported(self, request: pb.PlanRequest, prior: Object, config: Object) -> pb.PlanResponse:
        """It is taken to be as configured. The official provider would replace it, for all that its state lacks."""
        anew = pb.PlanRequest(
            type_name=request.type_name, prior=pack(None), proposed=request.config, config=request.config
        )
        response = await self._forward("PlanResourceChange", anew, pb.PlanResponse)
        if has_errors(response):
            return response
        planned = unpack(response.state)
        planned |= {
            key: each for key, each in prior.items() if each and config[key] is None and planned[key] == UNKNOWN
        }
        state = (await self._made(request.type_name, planned)).values if is_known(config) else planned
        adopted = pb.PlanResponse(
            state=pack(state), private=request.private, diagnostics=response.diagnostics, legacy_type_system=True
        )
        return _with_identity(adopted, request)

    async def _apply(self, request: pb.ApplyRequest) -> pb.ApplyResponse:
        name, prior, planned = request.type_name, unpack(request.prior), unpack(request.planned)
        is_mock, is_update = prior and _KEY in parsed(request.private), bool(prior and planned)
        if not is_mock and (
            real := await self._tried("ApplyResourceChange", request, pb.ApplyResponse, is_final=is_update)
        ):
            return real
        self._list(name)
        if planned is None:
            await effects.of_delete(self._emulator, name, prior, self._place[0])
            said = messages.diagnostics(_protections(name, prior))
            return pb.ApplyResponse(state=pack(None), diagnostics=said, legacy_type_system=True)
        state, chosen = await self._made(name, planned)
        if not prior:
            state |= await effects.of_create(self._emulator, name, state, planned | chosen, self._place[0])
        private = dumped({_KEY: self._digest(unpack(request.config))})
        return _with_identity(pb.ApplyResponse(state=pack(state), private=private, legacy_type_system=True), request)

    async def _read_data_source(self, request: pb.ConfigRequest) -> pb.ValueResponse:
        if real := await self._tried("ReadDataSource", request, pb.ValueResponse):
            return real
        value, said = await self._looked_up(DATA, request)
        return pb.ValueResponse(value=value, diagnostics=said)

    async def _open(self, request: pb.ConfigRequest) -> pb.OpenResponse:
        if real := await self._tried("OpenEphemeralResource", request, pb.OpenResponse):
            return real
        return pb.OpenResponse(result=(await self._looked_up(EPHEMERAL, request))[0])

    async def _looked_up(self, prefix: str, request: pb.ConfigRequest) -> tuple[pb.DynamicValue, list[pb.Diagnostic]]:
        name, config = prefix + request.type_name, unpack(request.config)
        members = await self._members(name)
        self._list(name)
        planned = unknown_outputs(config, members)
        if request.type_name == "google_project" and config["project_id"] is None:
            planned["project_id"] = UNKNOWN  # Its schema does not say that it is computed.
        if self._last_reads and (real := self._last_reads.find(name, config, members, self._place[0])):
            return pack(real | await self._chosen(name, real, planned)), []
        made, chosen = await self._made(name, planned)
        if chosen or not (self._last_reads and prefix == DATA):
            return pack(made), []
        detail = (
            "The state holds no read with these arguments, so its values are made up. A change that follows from "
            "them may not be real. A [[mock]] table in a scenario can give the real ones."
        )
        return pack(made), list(messages.diagnostics([warning(f"{name} is mocked", detail)]))

    @cached_property
    def _last_reads(self) -> LastReads | None:
        file = self._launch.run_file(CLONED_STATE)
        return LastReads(file) if file and file.exists() else None

    async def _made(self, name: str, planned: Object) -> _Made:
        type_name, (project, region, zone) = name.rpartition(".")[2], self._place
        own = planned.get("project_id" if type_name == "google_project" else "project")
        found = await self._emulator.lookup(name_of(own) if own and isinstance(own, str) else project)
        site = Site(found.project_id, found.project_number, region, zone or f"{region}-a")
        members = await self._members(name)
        values = Maker(type_name, members, planned, site, {}).made()
        # A table's `where` is held against the usual values, and other values may be formed from those that it gives.
        if chosen := await self._chosen(name, values, planned):
            values = Maker(type_name, members, planned, site, chosen).made()
        return _Made(values, chosen)

    async def _chosen(self, name: str, usual: Object, planned: Object) -> Object:
        """The scenario's values for what is unknown. A later table wins."""
        type_name, members = name.rpartition(".")[2], await self._members(name)
        chosen, known = {}, await self._all_members(type_name)
        for entry in await self._entries(type_name):
            scenario.check_names(entry.where | entry.values, known, type_name)
            if all(str(usual.get(key)) == str(each) for key, each in entry.where.items()):
                for key in entry.values.keys() & members.keys():
                    chosen[key] = scenario.checked(entry.values[key], members[key], f"{type_name}.{key}")
        return {key: each for key, each in chosen.items() if is_unknown(planned[key])}

    async def _entries(self, type_name: str) -> list[scenario.Entry]:
        return [each for each in (await self._emulator.lookup(self._place[0])).mocks if each.type == type_name]

    async def _tried(self, method: str, request: Any, kind: type[M], *, is_final: bool = False) -> M | None:
        """The official provider's answer, unless that needs an API, or a method, that the emulator lacks."""
        is_compute = _COMPUTE.fullmatch(request.type_name)
        if not (is_compute or (isinstance(request, pb.ConfigRequest) and _is_local(request))):
            return None
        response: Any = await self._forward(method, request, kind)
        # What the emulator holds, even in part, cannot turn into a mock: it would never be deleted there.
        is_held = method == "ApplyResourceChange" and not unpack(request.prior) and unpack(response.state)
        return response if is_final or is_held or not _is_lacking(response) else None

    async def _forward(self, method: str, request: Any, kind: type[M]) -> M:
        reply = await self._official.forward(SERVICE + method, transport.framed(request.SerializeToString()))
        return message_in(reply, kind)

    async def _members(self, name: str) -> Members:
        if name not in self._known_members:
            index, (kind, _, type_name) = (await self._official.schemas()).index, name.rpartition(".")
            types = {"": index.resources, "data": index.data_sources, "ephemeral": index.ephemerals}[kind]
            found = members_of(pb.Schema.FromString(types[type_name]).body) if type_name in types else {}
            self._known_members[name] = found
        return self._known_members[name]

    async def _all_members(self, type_name: str) -> Members:
        sides = [await self._members(prefix + type_name) for prefix in ("", DATA, EPHEMERAL)]
        return {name: member for side in sides for name, member in side.items()}

    def _digest(self, config: Object) -> int:
        return zlib.crc32(self._block + msgspec.msgpack.encode(config)) if is_known(config) else -1

    def _list(self, name: str) -> None:
        if self._launch.is_first(f"mocked {name}") and (file := self._launch.run_file(MOCKED)):
            with file.open("a") as listed:
                print(name, file=listed)


def _is_lacking(response: Any) -> bool:
    return has_errors(response) and any(_LACKING.search(f"{e.summary} {e.detail}") for e in response.diagnostics)


def _is_local(request: pb.ConfigRequest) -> bool:
    name, config = request.type_name.removeprefix("google_"), unpack(request.config)
    if name == "netblock_ip_ranges":
        return config["range_type"] not in _PUBLISHED
    return bool(config["credentials"]) if name == "storage_object_signed_url" else name in _LOCAL


def _with_identity(response: M, request: Any) -> M:
    if request.HasField("identity") and is_known(unpack(request.identity.data)):
        response.MergeFrom(type(response)(identity=request.identity))  # type: ignore[call-arg]
    return response


def _protections(name: str, state: Object) -> list[Diagnostic]:
    if state.get("deletion_policy") != "PREVENT" and state.get("deletion_protection") is not True:
        return []
    detail = f"Its mock was deleted. Outside the emulator, {state['id']} is protected from deletion."
    return [warning(f"The official provider would refuse to delete this {name}", detail)]
