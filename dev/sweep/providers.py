"""The two providers, each at the end of a wire."""

import asyncio
import os
import shutil
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qsl, unquote, urlsplit

from gcefleet.client import batching, transport
from gcefleet.client.errors import TransportError
from gcefleet.terraform.plugin import protocol_pb2 as pb
from tests.support import tools
from tests.support.driver import Driver, OfficialDriver
from tests.support.plugin_client import PluginClient


def _carry(wire, method, url, body):
    target = urlsplit(url)
    return wire.exchange(method, unquote(target.path), dict(parse_qsl(target.query, True)), body or b"")


class Ours:
    """In process. Its transport is the wire, and its sleeps take no time."""

    def __init__(self, data_folder):
        self.wire, self.driver = None, Driver("http://127.0.0.1:1/compute/v1/")
        self._folder, self._at_death = data_folder, None
        self.driver.broken_promises = self._broken_promises

    def new_workspace(self):
        self._at_death = {}
        self.restart()

    def restart(self):
        self.driver.configure()
        if self._at_death is not None:  # The dead write nothing.
            shutil.rmtree(self._folder)
            self._folder.mkdir()
            for path, content in self._at_death.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            self._at_death = None
            self.driver.configure()

    def end(self, how):
        if how == "death":
            self._at_death = self._files()
        self.driver.provider.stop()

    def _broken_promises(self, *arguments):
        """An interrupted create returns what it has so far."""
        return [] if self.wire.ended else Driver.broken_promises(self.driver, *arguments)

    def _files(self):
        return {path: path.read_bytes() for path in self._folder.rglob("*") if path.is_file()}

    async def send(self, method, url, headers, body, seconds):
        answer = _carry(self.wire, method, url, body)
        await asyncio.sleep(0)
        if answer is None:
            raise TransportError("The connection was lost before the answer was complete.")
        return transport.Reply(answer[0], "application/json", answer[1])

    async def close(self):
        """As a transport, it holds nothing."""


@contextmanager
def ours():
    sleep = asyncio.sleep

    def no_sleep(_):
        return sleep(0)

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(mock.patch.dict(os.environ, TF_DATA_DIR=folder))
        provider = Ours(Path(folder))
        stack.enter_context(mock.patch.object(transport, "Transport", return_value=provider))
        stack.enter_context(mock.patch.object(asyncio, "sleep", no_sleep))
        stack.enter_context(mock.patch.multiple(batching, QUIET_SECONDS=0, STEP_SECONDS=0))
        stack.enter_context(mock.patch("os.fsync"))
        stack.callback(provider.driver.close)
        yield provider


class Official:
    """The 7.33.0 binary, over HTTP. It keeps nothing between runs, so configuring it again is a restart."""

    def __init__(self, launch, endpoint):
        self.wire, self._launch, self._plugin, self._endpoint = None, launch, launch(), endpoint
        self.restart()

    def restart(self):
        if self._plugin.process.poll() is not None:
            self._plugin = self._launch()
        self.driver = OfficialDriver(self._plugin, self._endpoint)

    new_workspace = restart

    def kill(self):
        self._plugin.process.kill()
        self._plugin.process.wait()

    def last_words(self):
        """Once its connection is lost."""
        self._plugin.process.wait(10)
        return next((line for line in self._plugin.log.splitlines() if line.startswith(("panic", "fatal"))), "")

    def end(self, how):
        stop = self._plugin.send("/tfplugin5.Provider/Stop", pb.Empty(), pb.StopResponse)
        stopped = asyncio.run_coroutine_threadsafe(stop, self._plugin._runner.get_loop())
        with suppress(TimeoutError):  # The loop runs only during a request, which may end before Stop is answered.
            stopped.result(2)


@contextmanager
def official():
    one_at_a_time = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with one_at_a_time:
                answer = _carry(provider.wire, self.command, self.path, body)
            if answer is None:
                self.close_connection = True
                return
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer[1])))
            self.end_headers()
            self.wfile.write(answer[1])

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

        def log_message(self, *_):
            pass

    quiet = {"TF_LOG_SDK": "off", "TF_LOG_PROVIDER": "off"}
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, ExitStack() as launched:

        def launch():
            return launched.enter_context(PluginClient(tools.official_provider(), quiet))

        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            provider = Official(launch, f"http://127.0.0.1:{server.server_address[1]}/compute/v1/")
            yield provider
        finally:
            server.shutdown()
