import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from grpclib.exceptions import StreamTerminatedError

from gcefleet.terraform.plugin import handshake, key_pair
from gcefleet.terraform.plugin import protocol_pb2 as pb
from tests.support.plugin_client import PluginClient

HEALTH = ("/grpc.health.v1.Health/Check", pb.Empty(), pb.HealthResponse)
FROM_TERRAFORM = {handshake.COOKIE_NAME: handshake.COOKIE}


@pytest.mark.parametrize(
    ("env", "advice"),
    [({}, "gcefleet install"), (FROM_TERRAFORM | {"PLUGIN_PROTOCOL_VERSIONS": "6,7"}, "offers only 6,7")],
)
def test_the_wrong_caller_gets_one_clear_line(toy_command, env, advice):
    result = subprocess.run(toy_command, env=os.environ | env, capture_output=True, text=True, timeout=60)
    [line] = result.stderr.splitlines()
    assert advice in line
    assert (result.returncode, result.stdout) == (1, "")


def test_only_the_client_that_started_it_is_served(plugin):
    stranger = plugin.connect(key_pair.new_key_pair())
    with pytest.raises((StreamTerminatedError, OSError)):
        plugin.run(plugin.send(*HEALTH, channel=stranger))
    plugin.disconnect(stranger)
    assert plugin.call(*HEALTH).status == pb.HealthResponse.SERVING


def test_the_socket_is_alone_in_a_private_folder(plugin):
    assert list(plugin.socket.parent.iterdir()) == [plugin.socket]
    assert plugin.socket.parent.stat().st_mode & 0o777 == 0o700


def test_ctrl_c_is_left_to_terraform(plugin):
    plugin.process.send_signal(signal.SIGINT)
    assert plugin.call(*HEALTH).status == pb.HealthResponse.SERVING


@pytest.mark.parametrize("how", ["shutdown", "sigterm"])
def test_it_closes_the_provider_and_leaves_nothing_behind(toy_command, how):
    with PluginClient(toy_command) as plugin:
        if how == "shutdown":
            with suppress(StreamTerminatedError):  # It may hang up before its answer is read, as Go plugins do.
                plugin.call("/plugin.GRPCController/Shutdown", pb.Empty(), pb.Empty)
        else:
            plugin.process.terminate()
        assert plugin.process.wait(60) == 0
        assert plugin.log == "toy closed\n"
        assert not plugin.socket.parent.exists()


def test_it_exits_when_its_parent_dies(toy_command):
    parent = "import subprocess, sys; subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE).stdout.readline()"
    command = [sys.executable, "-c", parent, *toy_command]
    # The plugin shares the parent's stderr, so this returns only once both have gone.
    result = subprocess.run(command, env=os.environ | FROM_TERRAFORM, capture_output=True, text=True, timeout=60)
    assert result.stderr == "toy closed\n"


def test_a_temporary_folder_too_deep_for_a_socket_is_avoided(toy_command, tmp_path):
    deep = tmp_path / ("d" * 120)
    deep.mkdir()
    with PluginClient(toy_command, env={"TMPDIR": str(deep)}) as plugin:
        assert plugin.call(*HEALTH).status == pb.HealthResponse.SERVING


def test_start_up_imports_nothing_heavy():
    code = "import sys, gcefleet.terraform.plugin.server, gcefleet.client.compute; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"aiohttp", "click", "google.auth", "grpclib", "requests", "rich"}.isdisjoint(loaded)
