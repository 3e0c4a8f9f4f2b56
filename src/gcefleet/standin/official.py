"""The official provider's process, started when a call first needs it."""

import asyncio
from contextlib import suppress

from gcefleet.standin.launch import Launch
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin import transport
from gcefleet.terraform.plugin.child import Child, ChildError
from gcefleet.terraform.plugin.client import Call, Client, HungUpError
from gcefleet.terraform.plugin.http2 import Reply

SERVICE = "/tfplugin5.Provider/"
PINNED = "pinned"  # The part of its schema that every launch needs.
_NEEDED = "needed"  # Some launch of this command has forwarded a call.


class Official:
    """Its methods raise ChildError."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._child: Child | None = None
        self._connection: asyncio.Task[Client] | None = None
        self._configuration: bytes | None = None
        self._configuring: asyncio.Task[None] | None = None

    @property
    def is_needed(self) -> bool:
        return self._launch.forward_all or self._launch.recall(_NEEDED) is not None

    def start_if_expected(self) -> None:
        if self.is_needed or self._launch.recall(PINNED) is None:
            with suppress(ChildError):  # The first call tries again, and has someone to tell.
                self._start()

    def configure_later(self, request: bytes) -> None:
        self._configuration = request

    async def ask(self, method: str, request: bytes = b"") -> Reply:
        """For calls that need no configuration, and do not show that the user has a forwarded type."""
        return await self._whole(await self._call(SERVICE + method, transport.framed(request)))

    async def forward(self, path: str, body: bytes) -> Reply:
        return await self._whole(await self._prepared_call(path, body))

    async def stream(self, path: str, body: bytes) -> Reply:
        """Passes each part of the reply on as it comes."""
        call = await self._prepared_call(path, body)

        async def next_part() -> Reply:
            try:
                part = await call.next_part()
            except HungUpError:
                return self.failure(await self._start().ending())
            return part if part.trailers else part._replace(more=next_part)

        return await next_part()

    async def stop(self) -> Reply | None:
        return await self.ask("Stop") if self._connection else None

    def failure(self, error: ChildError) -> Reply:
        return transport.failure(f"The official provider, {self._launch.title} at {self._launch.binary}, {error}")

    async def close(self) -> None:
        if self._child:
            await self._child.close()

    def _start(self) -> Child:
        self._child = self._child or Child(self._launch.binary, self._launch.official_environment())
        return self._child

    async def _connect(self) -> Client:
        client = await self._start().connect()
        pinned = self._launch.recall(PINNED)
        if pinned and not pb.SchemaResponse.FromString(pinned).capabilities.get_provider_schema_optional:
            await client.call(SERVICE + "GetSchema", transport.framed(b"")).whole()  # Old ones set themselves up in it.
        return client

    async def _call(self, path: str, body: bytes) -> Call:
        self._connection = self._connection or asyncio.create_task(self._connect())
        try:
            return (await asyncio.shield(self._connection)).call(path, body)
        except HungUpError:
            raise await self._start().ending() from None

    async def _whole(self, call: Call) -> Reply:
        try:
            return await call.whole()
        except HungUpError:
            raise await self._start().ending() from None

    async def _prepared_call(self, path: str, body: bytes) -> Call:
        if not self.is_needed:
            self._launch.keep(_NEEDED)
        if self._configuration is not None:
            self._configuring = asyncio.create_task(self._configure(self._configuration))
            self._configuration = None
        if self._configuring:
            await asyncio.shield(self._configuring)
        return await self._call(path, body)

    async def _configure(self, request: bytes) -> None:
        reply = await self.ask("Configure", request)
        if reply.trailers != transport.OK:
            raise ChildError("could not be configured")
        for each in pb.Diagnostics.FromString(transport.unframed(reply.body)).diagnostics:
            if each.severity == pb.Diagnostic.ERROR:
                raise ChildError(f"refused the provider block: {each.summary} {each.detail}".strip())
