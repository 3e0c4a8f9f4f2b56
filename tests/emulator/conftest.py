import pytest

from gcefleet.emulator.background import BackgroundEmulator
from tests.emulator.support import Client, ManagedGroup


@pytest.fixture
def emulator():
    with BackgroundEmulator(strict=True) as running:
        yield running
    assert not [call for call in running.calls if call.status == 500]


@pytest.fixture
def api(emulator):
    with Client(emulator) as client:
        yield client


@pytest.fixture
def beta(emulator):
    with Client(emulator, "beta") as client:
        yield client


@pytest.fixture
def group(api):
    """An empty zonal group."""
    return ManagedGroup.create(api)
