"""Quota, stockouts and mistakes that no wait can mend."""

import pytest

from tests.support.group_site import site_fixture, summaries
from tests.support.template_configs import GLOBAL, template
from tests.support.terraform import ZONE

site = site_fixture()
QUOTA = "Quota 'CPUS_PER_VM_FAMILY' exceeded.  Limit: 0.0 in region us-central1."
VM = {
    "name": "solver",
    "machine_type": "n2-standard-2",
    "boot_disk": [{"initialize_params": [{"image": "debian-cloud/debian-12"}]}],
    "network_interface": [{"network": "default"}],
}


@pytest.mark.parametrize(("when", "reason"), [("before", "quotaExceeded"), ("operation", "QUOTA_EXCEEDED")])
def test_quota_is_named_and_not_retried(driver, emulator, cloud, when, reason):
    emulator.fail("instances.insert", status=403, reason=reason, message=QUOTA, when=when)
    (failure,) = driver.resource("instance").apply(VM, check=False).errors
    assert QUOTA in failure.detail
    assert "trying again will not help" in failure.detail
    assert len(cloud.calls("instances.insert")) == 1


def test_a_stockout_is_told_from_quota(driver, emulator):
    emulator.set_capacity(ZONE, "n2", 0)
    (failure,) = driver.resource("instance").apply(VM, check=False).errors
    assert "It is not a quota" in failure.detail


def test_waiting_stops_at_a_machine_type_that_does_not_exist(site, driver):
    typo = driver.create(GLOBAL, **template(machine_type="n2-standrad-2"))
    version = [{"instance_template": typo["self_link"]}]
    group = site.resource("instance_group_manager")
    config = site.group_config(version=version, target_size=2, wait_for_instances=True, timeouts={"create": "10s"})
    step = group.apply(config, check=False)
    assert summaries(step.errors) == ["The group cannot create its VMs"]
    assert "n2-standrad-2" in step.errors[0].detail
    # Neither a refresh nor a destroy waits for members that will never come.
    assert group.refresh().state["status"][0]["is_stable"] is False
    assert group.destroy().state is None
