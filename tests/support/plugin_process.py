"""Starts a plugin and talks gRPC to it, as Terraform's plugin host does."""

import asyncio
import base64
import os
import ssl
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

from grpclib.client import Channel, UnaryUnaryMethod
from grpclib.config import Configuration
from grpclib.exceptions import GRPCError, StreamTerminatedError

from gcefleet.terraform.plugin import handshake
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.key_pair import HOST_NAME, new_key_pair

PATIENCE_SECONDS = 120  # Ends a test that would otherwise hang.


class PluginProcess:
    def __init__(self, executable, env=None):
        """`executable` is a path or a command line. `env` adds to the environment."""
        self._command = executable if isinstance(executable, list) else [executable]
        self._env = env or {}
        self._key_pair = new_key_pair()

    def __enter__(self):
        with ExitStack() as stack:
            self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._runner = stack.enter_context(asyncio.Runner())
            log = stack.enter_context((self._scratch / "stderr").open("wb"))
            launch = subprocess.Popen(self._command, env=self._environment(), stdout=subprocess.PIPE, stderr=log)
            self.process = stack.enter_context(launch)
            stack.callback(self.process.kill)
            self._read_announcement()
            self.channel = self.connect(self._key_pair)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        if not self._scratch.exists():
            return
        with self._cleanup:
            with suppress(GRPCError, StreamTerminatedError, OSError):  # Go plugins hang up instead of answering.
                self.call("/plugin.GRPCController/Shutdown", pb.Empty(), pb.Empty)
            self.disconnect(self.channel)
            self.process.wait(PATIENCE_SECONDS)

    @property
    def log(self):
        return (self._scratch / "stderr").read_text()

    def connect(self, key_pair):
        context = handshake.mutual_context(ssl.PROTOCOL_TLS_CLIENT, key_pair, self._certificate, self._scratch)
        config = Configuration(ssl_target_name_override=HOST_NAME)

        async def channel():
            return Channel(path=str(self.socket), ssl=context, config=config)

        return self.run(channel())

    def disconnect(self, channel):
        async def close():
            if channel._protocol:  # Abort, because a TLS goodbye would outlive the event loop.
                with suppress(AttributeError):
                    channel._protocol.connection._transport.abort()
            channel.close()
            await asyncio.sleep(0)

        self.run(close())

    def run(self, coroutine):
        return self._runner.run(coroutine)

    def call(self, route, request, response_type):
        return self.run(self.send(route, request, response_type))

    async def send(self, route, request, response_type, channel=None):
        method = UnaryUnaryMethod(channel or self.channel, route, type(request), response_type)
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await method(request)

    def _environment(self):
        launch = {
            handshake.COOKIE_NAME: handshake.COOKIE,
            "PLUGIN_PROTOCOL_VERSIONS": handshake.PROTOCOL,
            "PLUGIN_CLIENT_CERT": ssl.DER_cert_to_PEM_cert(self._key_pair.certificate),
        }
        return os.environ | launch | self._env

    def _read_announcement(self):
        line = self.process.stdout.readline().decode().strip()
        if not line.startswith("1|5|unix|"):
            raise RuntimeError(f"The plugin did not start: {line}\n{self.log}")
        socket, _, encoded = line.split("|")[3:6]
        self.socket = Path(socket)
        self._certificate = base64.b64decode(encoded + "==")
