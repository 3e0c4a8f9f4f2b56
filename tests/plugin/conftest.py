import sys

import pytest

from tests.plugin import toy
from tests.support.plugin_client import PluginClient


@pytest.fixture(scope="session")
def toy_command():
    return [sys.executable, toy.__file__]


@pytest.fixture(scope="module")
def plugin(toy_command):
    with PluginClient(toy_command) as client:
        yield client
