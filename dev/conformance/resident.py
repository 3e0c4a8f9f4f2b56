"""Our plugin, kept running for Terraform to attach to. Launching it for each command would take most of the time."""

import asyncio
import json
import os
import tempfile
import threading
from contextlib import contextmanager

from gcefleet.provider.provider import FleetProvider
from gcefleet.terraform.plugin.server import ControlService
from gcefleet.terraform.plugin.service import ProviderService
from gcefleet.terraform.plugin.transport import Server


@contextmanager
def resident_plugin(source):
    """Yields the value of TF_REATTACH_PROVIDERS."""
    loop, provider = asyncio.new_event_loop(), FleetProvider()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()

    async def start(socket):
        server = Server(ProviderService(provider).routes() | ControlService(lambda: None).routes())
        await server.start(socket)
        return server

    async def stop(server):
        server.close()
        await provider.close()

    with tempfile.TemporaryDirectory() as folder:
        socket = os.path.join(folder, "socket")
        server = asyncio.run_coroutine_threadsafe(start(socket), loop).result()
        address = {"Network": "unix", "String": socket}
        try:
            yield json.dumps(
                {source: {"Protocol": "grpc", "ProtocolVersion": 5, "Pid": os.getpid(), "Test": True, "Addr": address}}
            )
        finally:
            asyncio.run_coroutine_threadsafe(stop(server), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
