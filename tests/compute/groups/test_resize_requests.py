"""Resize requests, zonal and regional."""

import pytest

from tests.e2e.official.samples_capacity import FLEX_GROUP, FLEX_TEMPLATE, REQUEST
from tests.support.group_site import site_fixture, summaries
from tests.support.terraform import PROJECT, ZONE

site = site_fixture()


@pytest.fixture
def burst(site):
    """A request that is yet to be made, of a group that exists."""
    site.driver.create("instance_template", **FLEX_TEMPLATE)
    site.group(**FLEX_GROUP)
    return site.resource("resize_request")


def stored(site):
    return site.cloud.get(f"{site.scope}/instanceGroupManagers/flex/resizeRequests/burst")


def test_a_granted_request_leaves_its_vms(site, burst, cloud):
    burst.apply(REQUEST | {"requested_run_duration": [{"seconds": "3600"}]})
    assert len(cloud.vms()) == 2
    assert (burst.plan().action, burst["state"]) == ("no-op", "SUCCEEDED")
    burst.destroy()
    assert (stored(site), len(cloud.vms()), cloud.calls("cancel")) == (None, 2, [])


def test_a_waiting_request_says_why_and_is_cancelled_on_destroy(site, burst, emulator, cloud):
    emulator.set_capacity(ZONE, "g2", 1)
    burst.apply(REQUEST)
    emulator.settle()
    assert (burst.plan().action, burst["state"]) == ("no-op", "ACCEPTED")
    assert "EXHAUSTED" in burst["status"][0]["last_attempt"][0]["error"][0]["errors"][0]["code"]
    burst.destroy()
    assert (stored(site), cloud.vms(), len(cloud.calls("cancel"))) == (None, {}, 1)


def test_a_request_that_finished_after_the_last_refresh_is_destroyed(site, burst, emulator):
    emulator.set_capacity(ZONE, "g2", 0)
    burst.apply(REQUEST)
    emulator.set_capacity(ZONE, "g2", None)
    assert (burst["state"], stored(site)["state"]) == ("ACCEPTED", "SUCCEEDED")
    burst.destroy(refresh=False)
    assert stored(site) is None


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_failed_cancel_matters_only_while_the_request_waits(site, burst, emulator, when):
    emulator.set_capacity(ZONE, "g2", 0)
    burst.apply(REQUEST)
    emulator.settle()
    method = f"{site.api[:-1]}ResizeRequests.cancel"
    emulator.fail(method, status=412, reason="conditionNotMet", message="It is final.", when=when)
    step = burst.destroy(check=False)
    assert bool(step.errors) == (stored(site) is not None) == (when == "before")


def test_a_new_description_does_not_ask_for_the_vms_again(burst):
    burst.apply(REQUEST)
    step = burst.plan(REQUEST | {"description": "Training"})
    assert (step.action, summaries(step.warnings)) == ("no-op", ["Change needs a replacement"])
    assert burst.plan(REQUEST | {"resize_by": 3}).action == "replace"


def test_import(site, burst):
    config = REQUEST | {"instance_group_manager": f"projects/{PROJECT}/{site.scope}/instanceGroupManagers/flex"}
    burst.apply(config)
    forms = (burst["id"], f"{PROJECT}/{site.location}/flex/burst", f"{site.location}/flex/burst", "flex/burst")
    for way in [*((form,) for form in forms), ("", burst.stored.identity)]:
        imported = site.resource("resize_request")
        imported.import_(*way)
        assert imported.plan(config).action == "no-op"
