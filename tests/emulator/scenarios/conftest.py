import pytest

from gcefleet.testing import Emulator
from tests.emulator.support import Client


@pytest.fixture
def emulator():
    with Emulator(seed=1, strict=True) as running:
        yield running


@pytest.fixture
def api(emulator):
    with Client(emulator) as client:
        yield client
