"""Sends each of Terraform's calls to our provider, to the official one, or to both."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from typing import Any, Self

from gcefleet.provider.provider import FleetProvider
from gcefleet.standin import calls, notices, provider_block
from gcefleet.standin.launch import Launch
from gcefleet.standin.official import SERVICE, Official
from gcefleet.standin.routing import Route, Routing, learn
from gcefleet.standin.shapes import pack, unpack
from gcefleet.terraform.plugin import messages, transport
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.child import ChildError
from gcefleet.terraform.plugin.decoder import Decoder
from gcefleet.terraform.plugin.http2 import Handler, Reply
from gcefleet.terraform.plugin.service import ProviderService
from gcefleet.terraform.values import Diagnostic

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
        } | {method: partial(self._typed, method) for method in calls.TYPED}

    def with_control(self, control: dict[str, Handler]) -> Self:
        self._control = control
        return self

    def get(self, path: str, /) -> Handler | None:
        return partial(self._answer, path) if path.startswith("/tfplugin5.") else self._control.get(path)

    async def close(self) -> None:
        await asyncio.gather(self._provider.close(), self._official.close())

    async def _answer(self, path: str, body: bytes) -> Reply:
        try:
            self._learning = self._learning or asyncio.create_task(learn(self._launch, self._official, self._provider))
            routing = await asyncio.shield(self._learning)
            if answer := self._answers.get(path.removeprefix(SERVICE)):
                return await answer(routing, transport.unframed(body))
            return await self._official.stream(path, body)
        except ChildError as error:
            return self._official.failure(error)
        except Exception as error:
            log.exception("A call failed")
            return transport.failure(f"This is a bug in gcefleet ({type(error).__name__}). TF_LOG=DEBUG shows where.")

    async def _schema(self, routing: Routing, _request: bytes) -> Reply:
        return transport.success(routing.schema())

    async def _identity_schemas(self, routing: Routing, _request: bytes) -> Reply:
        return transport.success(routing.identity_schemas())

    async def _metadata(self, routing: Routing, request: bytes) -> Reply:
        return calls.extended(await self._official.ask("GetMetadata", request), routing.added_metadata())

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
        return calls.extended(reply, unchanged)

    async def _configure(self, routing: Routing, message: bytes) -> Reply:
        request = pb.ConfigureRequest.FromString(message)
        block = self._redirect(request.config, routing)
        theirs = request.SerializeToString()
        self._not_honoured = self._obstacles(block, routing)
        if self._launch.forward_all:
            return await self._forward("Configure", theirs)
        if self._not_honoured:
            told = _telling(pb.Diagnostics, notices.about_block(self._not_honoured, self._launch))
            return calls.extended(await self._forward("Configure", theirs), told)
        request.config.CopyFrom(pack(provider_block.for_us(block, self._launch)))
        reply = await self._serve("Configure", request.SerializeToString())
        if self._official.is_needed and reply.trailers == transport.OK:
            return calls.extended(await self._forward("Configure", theirs), transport.unframed(reply.body))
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
        return calls.edited_stream(reply, lambda event: calls.reshaped(pb.ListEvent.FromString(event), route.ours))

    async def _move(self, routing: Routing, request: bytes) -> Reply:
        route = routing.route("resources", pb.MoveRequest.FromString(request).target_type_name)
        reply = await self._forward("MoveResourceState", request)
        if not route.served:
            return reply
        return calls.edited(reply, lambda moved: calls.reshaped(pb.ValueResponse.FromString(moved), route.ours))

    async def _typed(self, method: str, routing: Routing, request: bytes) -> Reply:
        call, name = calls.TYPED[method], pb.TypeName.FromString(request).type_name
        route = routing.route(call.kind, name)
        if not route.served:
            reply = await self._forward(method, request)
        elif self._not_honoured or SERVICE + method not in self._own:
            return await self._translate(method, route, call.request.FromString(request))
        else:
            reply = await self._serve(method, request)
            if call.kind == "resources" and not routing.has_identity(name):
                reply = calls.edited(reply, lambda message: calls.without_identity(call.response.FromString(message)))
        if route.ours and call.response is pb.Diagnostics:
            config = unpack(call.request.FromString(request).config)
            shown = name if call.kind == "resources" else f"data.{name}"
            return calls.extended(
                reply, _telling(call.response, notices.about_type(shown, route, config, self._launch))
            )
        return reply

    async def _translate(self, method: str, route: Route, request: Any) -> Reply:
        """Forwards a type for which Terraform holds our schema, which it asked for before the provider block."""
        response = calls.TYPED[method].response
        config = unpack(request.config) if self._not_honoured and hasattr(request, "config") else None
        if refused := notices.unforwardable(request.type_name, route, config, self._not_honoured, self._launch):
            return transport.success(_telling(response, refused))
        reply = await self._forward(method, calls.reshaped(request, route.theirs))
        return calls.edited(reply, lambda message: calls.reshaped(response.FromString(message), route.ours))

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
