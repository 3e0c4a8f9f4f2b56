import pytest

from gcefleet.emulator.background import BackgroundEmulator
from tests.emulator.support import Client


@pytest.fixture
def live(emulator):
    """A client of the emulator that is in Google's place."""
    with Client(emulator) as client:
        yield client


@pytest.fixture
def copied():
    """A client of the emulator that is copied into."""
    with BackgroundEmulator() as target, Client(target) as client:
        yield client
