"""The official provider: what `gcefleet run` says of it, and its process, started when a call first needs it."""

import asyncio
import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from gcefleet.client.urls import recorder_in
from gcefleet.standin import forwards_all
from gcefleet.standin.schemas import SchemaCache, Schemas
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin import transport
from gcefleet.terraform.plugin.child import Child, ChildError
from gcefleet.terraform.plugin.http2 import Reply
from gcefleet.terraform.plugin.transport import Client, ClientStream, HungUpError

# Whatever names a credential, an identity or another host.
_REAL_WORLD = re.compile(
    r"GOOGLE_(\w*CREDENTIALS|\w*KEYFILE_JSON|OAUTH_ACCESS_TOKEN|IMPERSONATE_\w+|\w+_ENDPOINT|\w*UNIVERSE_DOMAIN|API_\w+)"
    r"|GCLOUD_KEYFILE_JSON|CLOUDSDK_AUTH_\w+|\w+_PROXY",
    re.IGNORECASE,
)

SERVICE = "/tfplugin5.Provider/"
_NEEDED = "needed"  # Some launch of this command has forwarded a call.


class Launch:
    def __init__(self, binary: Path, environment: Mapping[str, str], checksum: str = "") -> None:
        self.binary, self._environment = binary, environment
        self.cache = SchemaCache(binary, checksum, environment)
        self.sealed = environment.get("GCEFLEET_SEALED") == "1"
        self.mocks = self.sealed and bool(environment.get("GCEFLEET_EMULATOR"))
        self.forward_all = forwards_all(environment)
        self.recorder = recorder_in(environment)
        self.is_beta = "google-beta" in binary.name
        found = re.search(r"_v?(\d+\.\d+\.\d+)", binary.name) or re.fullmatch(
            r"(\d+\.\d+\.\d+).*", binary.parent.parent.name
        )
        self.version = found[1] if found else ""
        self.title = f"hashicorp/google{'-beta' if self.is_beta else ''} {self.version}".strip()
        self.endpoint = environment.get("GCEFLEET_ENDPOINT", "")
        if self.endpoint:
            self.endpoint = self.endpoint.rstrip("/") + "/"
            if self.is_beta:
                self.endpoint = re.sub(r"/v1/$", "/beta/", self.endpoint)
        self._folder = environment.get("GCEFLEET_RUN_DIR")
        self._kept: dict[str, bytes] = {}

    @property
    def origin(self) -> str:
        parts = urlsplit(self.endpoint)
        return f"{parts.scheme}://{parts.netloc}"

    def is_before(self, major: int) -> bool:
        return bool(self.version) and int(self.version.split(".")[0]) < major

    def official_environment(self) -> Mapping[str, str]:
        if not self.sealed:
            return self._environment
        kept = {name: value for name, value in self._environment.items() if not _REAL_WORLD.fullmatch(name)}
        # Some of its calls ignore every endpoint setting. Sent to the endpoint as to a proxy, they go no further.
        dead_ends = {
            "HTTPS_PROXY": self.origin,
            "HTTP_PROXY": self.origin,
            "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
        }
        return kept | dead_ends | {"GCE_METADATA_HOST": urlsplit(self.endpoint).netloc}

    def seal_own_environment(self) -> None:
        for name in filter(_REAL_WORLD.fullmatch, list(os.environ)):
            del os.environ[name]

    def recall(self, name: str) -> bytes | None:
        if name not in self._kept and (file := self._file(name)):
            with suppress(OSError):
                self._kept[name] = file.read_bytes()
        return self._kept.get(name)

    def keep(self, name: str, content: bytes = b"") -> None:
        self._kept[name] = content
        if file := self._file(name):
            with suppress(OSError):  # The next launch then works it out again.
                draft = file.with_suffix(f".{os.getpid()}")
                draft.write_bytes(content)
                draft.replace(file)

    def post(self, topic: str, line: bytes) -> None:
        """For later launches. Those of several provider blocks may post at once."""
        if file := self._file(topic):
            with file.open("ab") as board:
                board.write(line + b"\n")

    def posted(self, topic: str) -> list[bytes]:
        return (self.recall(topic) or b"").splitlines()

    def is_first(self, event: str) -> bool:
        """True once, even among launches that run side by side."""
        if event in self._kept:
            return False
        self._kept[event] = b""
        try:
            if file := self._file(event):
                file.touch(exist_ok=False)
        except OSError as failure:
            return not isinstance(failure, FileExistsError)
        return True

    def run_file(self, name: str) -> Path | None:
        return Path(self._folder, name) if self._folder else None

    def _file(self, name: str) -> Path | None:
        digest = hashlib.sha256(os.fsencode(f"{self.binary}\0{name}")).hexdigest()[:24]
        return self.run_file(f"relay-{digest}")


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
        if self.is_needed or self._launch.cache.schemas is None:
            with suppress(ChildError):  # The first call tries again, and has someone to tell.
                self._start()

    def configure_later(self, request: bytes) -> None:
        self._configuration = request

    async def ask(self, method: str, request: bytes = b"") -> Reply:
        """For calls that need no configuration, and do not show that the user has a forwarded type."""
        return await self._whole(await self._call(SERVICE + method, transport.framed(request)))

    async def schemas(self) -> Schemas:
        if known := self._launch.cache.schemas:
            return known
        whole = await self.ask("GetSchema")
        if whole.trailers != transport.OK:
            raise ChildError("gave no schema")
        reply = await self.ask("GetResourceIdentitySchemas")  # Older versions do not know the call.
        identities = transport.unframed(reply.body) if reply.trailers == transport.OK else b""
        return self._launch.cache.keep(transport.unframed(whole.body), identities)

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
        schemas = self._launch.cache.schemas
        if schemas and not schemas.index.capabilities.get_provider_schema_optional:
            await client.call(SERVICE + "GetSchema", transport.framed(b"")).whole()  # Old ones set themselves up in it.
        return client

    async def _call(self, path: str, body: bytes) -> ClientStream:
        self._connection = self._connection or asyncio.create_task(self._connect())
        try:
            return (await asyncio.shield(self._connection)).call(path, body)
        except HungUpError:
            raise await self._start().ending() from None

    async def _whole(self, call: ClientStream) -> Reply:
        try:
            return await call.whole()
        except HungUpError:
            raise await self._start().ending() from None

    async def _prepared_call(self, path: str, body: bytes) -> ClientStream:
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
