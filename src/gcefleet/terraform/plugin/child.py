"""Another plugin, run as Terraform would run it."""

import asyncio
import base64
import os
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from gcefleet.terraform.plugin import handshake, transport
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.key_pair import HOST_NAME, new_key_pair
from gcefleet.terraform.plugin.server import socket_parent
from gcefleet.terraform.plugin.transport import Client, HungUpError

EXIT_SECONDS = 1  # Terraform allows us two.

# Its input ends when we do, however that happens. go-plugin's servers do not watch their parent.
_WATCHDOG = 'trap "" INT HUP TERM; read -r _; kill -KILL "$1"; rm -rf -- "$2"'


class ChildError(Exception):
    """It cannot be started, or has ended. The text follows the plugin's name in a sentence."""


class Child:
    def __init__(self, binary: Path, environment: Mapping[str, str]) -> None:
        """Starts it. It shares our stderr, where Terraform looks for logs and panics."""
        self._keys = new_key_pair()
        self._folder = tempfile.TemporaryDirectory(prefix="gcefleet-", dir=socket_parent())
        self._client: Client | None = None
        own = {
            "PLUGIN_CLIENT_CERT": ssl.DER_cert_to_PEM_cert(self._keys.certificate),
            "PLUGIN_PROTOCOL_VERSIONS": handshake.PROTOCOL,
            "PLUGIN_UNIX_SOCKET_DIR": self._folder.name,
            "PLUGIN_MULTIPLEX_GRPC": "",
        }
        try:
            self._process = subprocess.Popen([binary], env={**environment, **own}, stdout=subprocess.PIPE)
        except OSError as failure:
            self._folder.cleanup()
            raise ChildError(f"cannot be started: {failure.strerror}") from None
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "gcefleet-watchdog", str(self._process.pid), self._folder.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    async def connect(self) -> Client:
        loop, output = asyncio.get_running_loop(), asyncio.StreamReader()
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(output), self._process.stdout)
        if not (line := await output.readline()):
            raise await self.ending()
        try:
            _, protocol, network, socket, _, certificate = line.decode().strip().split("|")[:6]
            if (protocol, network) != (handshake.PROTOCOL, "unix"):
                raise ValueError(f"it offers protocol {protocol} over {network}")
            theirs = base64.b64decode(certificate + "==")
            context = handshake.mutual_context(ssl.PROTOCOL_TLS_CLIENT, self._keys, theirs, Path(self._folder.name))
            _, client = await loop.create_unix_connection(Client, socket, ssl=context, server_hostname=HOST_NAME)
        except (ValueError, OSError) as failure:
            raise ChildError(f"did not answer as a plugin of protocol {handshake.PROTOCOL}: {failure}") from None
        self._client = client
        self._copying = asyncio.create_task(_copy_output(client))
        return client

    async def ending(self) -> ChildError:
        """Why it hung up."""
        if (code := await self._exit_code()) is None:
            return ChildError("broke off a call")
        return ChildError(f"crashed: it was ended by signal {-code}" if code < 0 else f"crashed with exit code {code}")

    async def close(self) -> None:
        if self._client:
            with suppress(HungUpError):
                self._client.call("/plugin.GRPCController/Shutdown", transport.framed(b""))
                await self._exit_code()
            self._client.close()
        self._process.kill()
        self._dismiss_watchdog()
        self._process.wait()
        self._folder.cleanup()

    async def _exit_code(self) -> int | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(EXIT_SECONDS):
                while self._process.poll() is None:  # noqa: ASYNC110 - it was started before the loop.
                    await asyncio.sleep(0.002)
                self._dismiss_watchdog()  # The id may now be given to another process.
        return self._process.returncode

    def _dismiss_watchdog(self) -> None:
        self._watchdog.kill()
        self._watchdog.communicate()  # Unlike a wait, this closes its input.


async def _copy_output(client: Client) -> None:
    """go-plugin sends what a plugin prints through a stream, and the plugin blocks if nobody reads that."""
    with suppress(HungUpError):
        call, rest = client.call("/plugin.GRPCStdio/StreamStdio", transport.framed(b"")), b""
        while not (part := await call.next_part()).trailers:
            whole, rest = transport.split_messages(rest + part.body)
            for each in whole:
                os.write(sys.stderr.fileno(), pb.Output.FromString(each).data)
