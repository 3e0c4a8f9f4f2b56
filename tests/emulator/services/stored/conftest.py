import pytest

from tests.emulator.direct import Direct


@pytest.fixture
def api():
    return Direct()


@pytest.fixture
def check(api):
    return api.insert("global/healthChecks", name="hc", type="TCP", tcpHealthCheck={})
