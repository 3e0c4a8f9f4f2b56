import shutil

import pytest

from tests.emulator.clients.gcloud import Gcloud
from tests.emulator.support import Client


@pytest.fixture
def api(emulator):
    with Client(emulator) as client:
        yield client


@pytest.fixture
def gcloud(emulator, tmp_path):
    # Nothing fetches gcloud, so unlike the other programs it may be missing in CI too.
    yield Gcloud(shutil.which("gcloud") or pytest.skip("Needs gcloud on PATH."), emulator, tmp_path)
    # gcloud turns some refusals into warnings and carries on.
    assert [call for call in emulator.calls if call.status not in (200, 404)] == []
