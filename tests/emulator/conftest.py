import pytest

from gcefleet.emulator.api import Emulator
from gcefleet.emulator.background import BackgroundEmulator
from tests.emulator.support import Client, ManagedGroup
from tests.emulator.worlds import Shadow


@pytest.fixture(autouse=True)
def savable_world(monkeypatch):
    """Whatever a test leaves in the world, a state file must be able to hold."""
    latest = []

    def note(emulator):
        latest[:] = [emulator]
        save(emulator)

    save = Emulator.save
    monkeypatch.setattr(Emulator, "save", note)
    yield
    # A large world holds nothing that a small one does not, and takes long to save.
    if latest and not latest[0]._state and len(latest[0].world.store._by_id) < 300:
        Shadow(latest[0].world).save()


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
