import pytest

from tests.support import tools
from tests.support.plugin_client import PluginClient
from tests.support.terraform import PROJECT, REGION, ZONE


@pytest.fixture(scope="session")
def official_plugin():
    with PluginClient(tools.official_provider()) as client:
        yield client


@pytest.fixture
def official(official_plugin, emulator):
    """The official plugin, pointed at the test's emulator."""
    place = {"project": PROJECT, "region": REGION, "zone": ZONE}
    connection = {"compute_custom_endpoint": emulator.endpoint, "access_token": "test-token", "poll_interval": "10ms"}
    assert [each for each in official_plugin.configure(place | connection) if each.severity == "error"] == []
    return official_plugin
