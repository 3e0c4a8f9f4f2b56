"""Beside an older pinned version, neither adding the prefix nor dropping it plans a change in what we serve."""

import functools
import sys
from contextlib import ExitStack

import pytest

from gcefleet.emulator.background import BackgroundEmulator
from gcefleet.standin.official import Launch
from gcefleet.standin.provider_block import for_us
from tests.e2e.official.samples import SAMPLES
from tests.e2e.official.test_switching import known_to
from tests.support import tools
from tests.support.driver import PREFIX, OfficialDriver
from tests.support.plugin_client import PluginClient, complete

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def official():
    with ExitStack() as running:
        yield functools.cache(lambda version: running.enter_context(PluginClient(tools.official_provider(version))))


def cases():
    """test_versions.py has the types whose attributes differ from ours."""
    differing = {"5.42.0": ("instance", "instance_from_template", "subnetwork"), "6.49.2": ("subnetwork",)}
    return [
        (version, name) for version in differing for name in SAMPLES if SAMPLES[name].kind not in differing[version]
    ]


@pytest.mark.parametrize(("version", "name"), cases())
@pytest.mark.parametrize("way", ["back", "forth"])
def test_switching_plans_nothing(way, version, name, driver, official):
    sample, plugin = SAMPLES[name], official(version)
    if PREFIX + sample.kind not in plugin.schema().resources:
        assert (version, sample.kind) == ("5.42.0", "resize_request")
        return
    config = known_to(plugin.schema().resources[PREFIX + sample.kind].body, sample.config)
    with BackgroundEmulator() as emulator:
        block = complete(plugin.schema().provider.body, {})
        ours = for_us(block, Launch(tools.official_provider(version), {}))
        driver.configure(
            compute_custom_endpoint=emulator.endpoint, **{key: ours[key] for key in ours if ours[key] is False}
        )
        for needed in sample.needs:
            driver.create(SAMPLES[needed].kind, **SAMPLES[needed].config)
        alone = OfficialDriver(plugin, emulator.endpoint)
        maker, heir = (driver, alone) if way == "back" else (alone, driver)
        taken = heir.take_over(maker.create(sample.kind, **config))
        taken.stored = taken.stored._replace(identity=None)  # As the relay does, which the next test shows.
        emulator.settle()
        planned = taken.plan().state
        assert {key: (taken[key], value) for key, value in planned.items() if value != taken[key]} == {}


@pytest.mark.parametrize(("version", "has_identity"), [("6.49.2", False), ("7.33.0", True)])
def test_state_has_an_identity_only_if_the_pinned_version_can_read_it(version, has_identity, emulator, official):
    with PluginClient([sys.executable, "-m", "gcefleet.standin", tools.official_provider(version)]) as relay:
        made = OfficialDriver(relay, emulator.endpoint).create("disk", name="data", size=10)
    assert (made.stored.identity is not None) == has_identity
    assert OfficialDriver(official(version), emulator.endpoint).take_over(made).plan().action == "no-op"
