"""Sends each of Terraform's calls to our provider, to the official one, or to both."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple, Self

from gcefleet.provider.provider import FleetProvider
from gcefleet.standin import provider_block
from gcefleet.standin.official import SERVICE, Launch, Official
from gcefleet.standin.routing import Kind, Route, Routing, Shape, beyond, pack, reshape, unpack
from gcefleet.terraform.plugin import messages, transport
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.child import ChildError
from gcefleet.terraform.plugin.http2 import Handler, Reply
from gcefleet.terraform.plugin.service import Decoder, ProviderService
from gcefleet.terraform.values import Diagnostic, Path, error, warning

log = logging.getLogger(__name__)


class Relay:
    def __init__(self, launch: Launch, official: Official, terraform_pid: int | None = None) -> None:
        self._launch, self._official = launch, official
        if launch.sealed:
            launch.seal_own_environment()
        self._provider = FleetProvider(terraform_pid, standing_in=True)
        self._own = ProviderService(self._provider).routes()
        self._control: dict[str, Handler] = {}
        self._learning: asyncio.Task[Routing] | None = None
        self._not_honoured: list[str] = []
        self._answers: dict[str, Callable[[Routing, bytes], Awaitable[Reply]]] = {
            "GetSchema": self._schema,
            "GetResourceIdentitySchemas": self._identity_schemas,
            "GetMetadata": self._metadata,
            "PrepareProviderConfig": self._validate_block,
            "Configure": self._configure,
            "ListResource": self._list,
            "MoveResourceState": self._move,
            "Stop": self._stop,
        } | {method: partial(self._typed, method) for method in _TYPED_CALLS}

    def with_control(self, control: dict[str, Handler]) -> Self:
        self._control = control
        return self

    def get(self, path: str, /) -> Handler | None:
        return partial(self._answer, path) if path.startswith("/tfplugin5.") else self._control.get(path)

    async def close(self, abandoned: bool) -> None:
        await asyncio.gather(self._provider.close(abandoned), self._official.close())

    async def _answer(self, path: str, body: bytes) -> Reply:
        try:
            self._learning = self._learning or asyncio.create_task(self._learn())
            routing = await asyncio.shield(self._learning)
            if answer := self._answers.get(path.removeprefix(SERVICE)):
                return await answer(routing, transport.unframed(body))
            return await self._official.stream(path, body)
        except ChildError as error:
            return self._official.failure(error)
        except Exception as error:
            log.exception("A call failed")
            return transport.failure(f"This is a bug in gcefleet ({type(error).__name__}). TF_LOG=DEBUG shows where.")

    async def _learn(self) -> Routing:
        return Routing(self._launch, await self._official.schemas(), self._provider)

    async def _schema(self, routing: Routing, _request: bytes) -> Reply:
        return transport.success(routing.schema())

    async def _identity_schemas(self, routing: Routing, _request: bytes) -> Reply:
        return transport.success(routing.identity_schemas())

    async def _metadata(self, routing: Routing, request: bytes) -> Reply:
        return _extended(await self._official.ask("GetMetadata", request), routing.added_metadata())

    async def _validate_block(self, routing: Routing, message: bytes) -> Reply:
        request = pb.ValidateProviderRequest.FromString(message)
        unchanged = pb.ValueResponse(value=request.config).SerializeToString()
        block = self._redirect(request.config, routing)
        # Obstacles come first, so that our provider sees the block: a destroy may give it nothing else to go by.
        if self._obstacles(block, routing) or self._official.is_needed:
            reply = await self._forward("PrepareProviderConfig", request.SerializeToString())
        else:
            request.config.CopyFrom(pack(provider_block.for_us(block, self._launch)))
            reply = await self._serve("PrepareProviderConfig", request.SerializeToString())
        return _extended(reply, unchanged)

    async def _configure(self, routing: Routing, message: bytes) -> Reply:
        request = pb.ConfigureRequest.FromString(message)
        block = self._redirect(request.config, routing)
        theirs = request.SerializeToString()
        self._not_honoured = self._obstacles(block, routing)
        if self._launch.forward_all:
            return await self._forward("Configure", theirs)
        if self._not_honoured:
            told = _telling(pb.Diagnostics, _warnings_for_block(self._not_honoured, self._launch))
            return _extended(await self._forward("Configure", theirs), told)
        request.config.CopyFrom(pack(provider_block.for_us(block, self._launch)))
        reply = await self._serve("Configure", request.SerializeToString())
        if self._official.is_needed and reply.trailers == transport.OK:
            return _extended(await self._forward("Configure", theirs), transport.unframed(reply.body))
        self._official.configure_later(theirs)
        return reply

    async def _stop(self, _routing: Routing, request: bytes) -> Reply:
        ours = await self._serve("Stop", request)
        return await self._official.stop() or ours

    async def _list(self, routing: Routing, request: bytes) -> Reply:
        """The official provider lists, and Terraform reads the results by the schema that we gave it."""
        route = routing.route("resources", pb.TypeName.FromString(request).type_name)
        reply = await self._official.stream(SERVICE + "ListResource", transport.framed(request))
        if not route.served:
            return reply
        return _edited_stream(reply, lambda event: _reshaped(pb.ListEvent.FromString(event), route.ours))

    async def _move(self, routing: Routing, request: bytes) -> Reply:
        route = routing.route("resources", pb.MoveRequest.FromString(request).target_type_name)
        reply = await self._forward("MoveResourceState", request)
        if not route.served:
            return reply
        return _edited(reply, lambda moved: _reshaped(pb.ValueResponse.FromString(moved), route.ours))

    async def _typed(self, method: str, routing: Routing, request: bytes) -> Reply:
        call, name = _TYPED_CALLS[method], pb.TypeName.FromString(request).type_name
        route = routing.route(call.kind, name)
        if not route.served:
            reply = await self._forward(method, request)
        elif self._not_honoured or SERVICE + method not in self._own:
            return await self._translate(method, route, call.request.FromString(request))
        else:
            reply = await self._serve(method, request)
            if call.kind == "resources" and not routing.has_identity(name):
                reply = _edited(reply, lambda message: _without_identity(call.response.FromString(message)))
        if route.ours and call.response is pb.Diagnostics:
            config = unpack(call.request.FromString(request).config)
            shown = name if call.kind == "resources" else f"data.{name}"
            return _extended(reply, _telling(call.response, _warnings_for_type(shown, route, config, self._launch)))
        return reply

    async def _translate(self, method: str, route: Route, request: Any) -> Reply:
        """Forwards a type for which Terraform holds our schema, which it asked for before the provider block."""
        response = _TYPED_CALLS[method].response
        config = unpack(request.config) if self._not_honoured and hasattr(request, "config") else None
        if refused := _unforwardable(request.type_name, route, config, self._not_honoured, self._launch):
            return transport.success(_telling(response, refused))
        reply = await self._forward(method, _reshaped(request, route.theirs))
        return _edited(reply, lambda message: _reshaped(response.FromString(message), route.ours))

    def _obstacles(self, block: dict[str, Any], routing: Routing) -> list[str]:
        """A value that we refuse may be one that a later version allows, so the official provider is its judge."""
        if unknown := provider_block.not_honoured(block, routing.provider_block):
            return unknown
        ours = Decoder(self._provider).provider(pack(provider_block.for_us(block, self._launch)))
        refused = [each for each in self._provider.validate_provider(ours) if each.severity == "error"]
        return [str(each.path[0]) if each.path else "this combination of arguments" for each in refused]

    def _redirect(self, config: pb.DynamicValue, routing: Routing) -> dict[str, Any]:
        """Changes `config` only where the launcher asks for it."""
        given = unpack(config)
        block = provider_block.redirected(
            given if isinstance(given, dict) else {}, routing.provider_block, self._launch
        )
        if self._launch.endpoint or self._launch.sealed or self._launch.recorder:
            config.CopyFrom(pack(provider_block.recorded(block, self._launch)))
        return block

    async def _serve(self, method: str, request: bytes) -> Reply:
        return await self._own[SERVICE + method](transport.framed(request))

    async def _forward(self, method: str, request: bytes) -> Reply:
        return await self._official.forward(SERVICE + method, transport.framed(request))


def _telling(response: Any, found: Iterable[Diagnostic]) -> bytes:
    return bytes(response(diagnostics=messages.diagnostics(found)).SerializeToString())


class _TypedCall(NamedTuple):
    kind: Kind
    request: Any
    response: Any


_TYPED_CALLS = {
    "ValidateResourceTypeConfig": _TypedCall("resources", pb.ConfigRequest, pb.Diagnostics),
    "UpgradeResourceState": _TypedCall("resources", pb.UpgradeRequest, pb.ValueResponse),
    "UpgradeResourceIdentity": _TypedCall("resources", pb.UpgradeRequest, pb.UpgradeIdentityResponse),
    "ReadResource": _TypedCall("resources", pb.ReadRequest, pb.ReadResponse),
    "PlanResourceChange": _TypedCall("resources", pb.PlanRequest, pb.PlanResponse),
    "ApplyResourceChange": _TypedCall("resources", pb.ApplyRequest, pb.ApplyResponse),
    "ImportResourceState": _TypedCall("resources", pb.ImportRequest, pb.ImportResponse),
    "GenerateResourceConfig": _TypedCall("resources", pb.ConfigRequest, pb.ValueResponse),
    "ValidateDataSourceConfig": _TypedCall("data_sources", pb.ConfigRequest, pb.Diagnostics),
    "ReadDataSource": _TypedCall("data_sources", pb.ConfigRequest, pb.ValueResponse),
}


def _reshaped(message: Any, shape: Shape) -> bytes:
    """Fields that our messages do not name stay as they are."""
    for holder in _holders(message):
        for field, value in holder.ListFields():
            if isinstance(value, pb.DynamicValue) and field.name != "provider_meta":
                value.CopyFrom(pack(reshape(unpack(value), shape)))
    return bytes(message.SerializeToString())


def _without_identity(message: Any) -> bytes:
    for holder in _holders(message):
        if "identity" in holder.DESCRIPTOR.fields_by_name:
            holder.ClearField("identity")
    return bytes(message.SerializeToString())


def _edited(reply: Reply, edit: Callable[[bytes], bytes]) -> Reply:
    return transport.success(edit(transport.unframed(reply.body))) if reply.trailers == transport.OK else reply


def _extended(reply: Reply, more: bytes) -> Reply:
    """Protobuf merges messages that follow one another."""
    return _edited(reply, lambda message: message + more) if more else reply


def _edited_stream(part: Reply, edit: Callable[[bytes], bytes], begun: bytes = b"") -> Reply:
    whole, rest = transport.split_messages(begun + part.body)

    async def following(more: Callable[[], Awaitable[Reply]]) -> Reply:
        return _edited_stream(await more(), edit, rest)

    body, more = b"".join(transport.framed(edit(each)) for each in whole), part.more
    return part._replace(body=body, more=(lambda: following(more)) if more else None)


def _holders(message: Any) -> list[Any]:
    return list(message.resources) if isinstance(message, pb.ImportResponse) else [message]


def _warnings_for_type(name: str, route: Route, config: Any, launch: Launch) -> Iterator[Diagnostic]:
    """Each is said once in a command."""
    if route.obstacle:
        if launch.is_first(f"forwarded {name}"):
            yield warning(f"gcefleet forwards {name}", f"{launch.title} handles this type, since {route.obstacle}.")
        return
    for path in [()] if route.theirs is None else beyond(config, route.theirs):
        if launch.is_first(f"needed by {(used := _dotted(name, path))}"):
            detail = f"{launch.title} lacks it, so this configuration works only under `gcefleet run`."
            yield warning(f"{used} needs gcefleet", detail, tuple(takewhile(lambda step: isinstance(step, str), path)))


def _warnings_for_block(arguments: list[str], launch: Launch) -> Iterator[Diagnostic]:
    if arguments and launch.is_first(f"block {arguments}"):
        detail = f"gcefleet cannot honour {', '.join(arguments)}, so {launch.title} handles all of its resources."
        yield warning("gcefleet forwards everything of this provider block", detail)


def _unforwardable(name: str, route: Route, config: Any, arguments: list[str], launch: Launch) -> list[Diagnostic]:
    """Left out in silence, a setting would be planned and never sent."""
    detail = f"{launch.title} lacks it, and gcefleet cannot honour {', '.join(arguments)} in the provider block."
    paths = [()] if route.theirs is None else beyond(config, route.theirs)
    return [error(f"{_dotted(name, path)} cannot be used with this provider block", detail) for path in paths]


def _dotted(name: str, path: Path) -> str:
    return ".".join([name, *(step for step in path if isinstance(step, str))])
