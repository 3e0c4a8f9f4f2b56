import sys

import pytest

from tests.support.plugin_client import PluginClient
from tests.terraform.plugin import toy


@pytest.fixture(scope="session")
def toy_command():
    return [sys.executable, toy.__file__]


@pytest.fixture(scope="module")
def plugin(toy_command):
    with PluginClient(toy_command) as client:
        yield client
