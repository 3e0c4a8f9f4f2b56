"""Reservations, which the official 7.33.0 cannot read from an emulator, against the last release that can."""

import pytest

from tests.e2e.official.samples import ALL_SAMPLES
from tests.e2e.official.samples_capacity import RESERVATION_SAMPLES
from tests.support import tools
from tests.support.driver import OfficialDriver
from tests.support.plugin_client import PluginClient


@pytest.fixture(scope="module")
def plugin():
    with PluginClient(tools.official_provider("6.49.2")) as client:
        yield client


@pytest.mark.parametrize("name", RESERVATION_SAMPLES)
@pytest.mark.parametrize("first", ["gcefleet", "official"])
def test_either_provider_takes_over_a_reservation(first, name, driver, emulator, plugin):
    official, sample = OfficialDriver(plugin, emulator.endpoint), ALL_SAMPLES[name]
    maker, taker = (driver, official) if first == "gcefleet" else (official, driver)
    for needed in sample.needs:
        driver.create(ALL_SAMPLES[needed].kind, **ALL_SAMPLES[needed].config)
    config = {key: value for key, value in sample.config.items() if key != "deletion_policy"}

    assert taker.take_over(maker.create(sample.kind, **config)).plan().action == "no-op"
