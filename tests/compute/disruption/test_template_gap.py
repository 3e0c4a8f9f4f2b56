"""A template as Google returns it, against the configuration of its successor."""

import pytest

from gcefleet.compute.templates.changes import gap_between
from gcefleet.compute.templates.template import InstanceTemplate
from gcefleet.model.plan import with_defaults
from gcefleet.terraform.values import UNKNOWN
from tests.e2e.official.samples import FULL_TEMPLATE
from tests.e2e.official.samples_capacity import FLEX_TEMPLATE
from tests.support.plugin_client import complete
from tests.support.template_configs import BOOT, template

SCRATCH = {"type": "SCRATCH", "disk_type": "local-ssd"}
SPOT = {"provisioning_model": "SPOT", "automatic_restart": False, "on_host_maintenance": "TERMINATE"}
CONFIGS = {
    "plain": template(),
    "full": FULL_TEMPLATE,
    "flex": FLEX_TEMPLATE,
    "spot": template(scheduling=[SPOT]),
    "gpu": template(machine_type="n1-standard-8", guest_accelerator=[{"type": "nvidia-tesla-t4", "count": 1}]),
    "short names": template(
        service_account=[{"scopes": ["cloud-platform"]}],
        network_interface=[{"subnetwork": "default", "access_config": [{}]}],
        labels={"team": "db"},
        metadata_startup_script="echo up",
    ),
}


def gap(made, **changes):
    config = complete(made.driver.schema.resources[made.type_name].body, made.config | changes)
    return gap_between(InstanceTemplate(made.state), with_defaults(InstanceTemplate(config)))


@pytest.mark.parametrize("config", CONFIGS.values(), ids=CONFIGS)
def test_what_google_filled_in_is_no_difference(driver, config):
    made = driver.create("instance_template", **config)
    assert gap(made, name="next", description="Another") == ("NONE", "NONE", ())


def test_differences(driver):
    made = driver.create("instance_template", **template(scheduling=[SPOT], labels={"team": "db"}))
    assert gap(made, labels=None) == ("REFRESH", "REFRESH", ("labels",))
    assert gap(made, machine_type=UNKNOWN) == ("NONE", "RESTART", ("machine_type",))
    assert gap(made, disk=[BOOT, SCRATCH]) == ("REPLACE", "REPLACE", ("disk",))
    assert gap(made, disk=[BOOT | {"disk_type": "pd-standard"}]).most == "NONE"
    assert gap(made, scheduling=[]) == ("REPLACE", "REPLACE", ("scheduling",))


@pytest.mark.parametrize("setting", [{"disk_size_gb": 50}, {"disk_type": "pd-ssd"}])
def test_a_setting_that_is_taken_away_is_a_difference(driver, setting):
    made = driver.create("instance_template", **template(disk=[BOOT | setting]))
    assert gap(made, disk=[BOOT]).most == "REPLACE"


def test_one_additional_disk_for_another_takes_no_new_vm(driver):
    made = driver.create("instance_template", **template(disk=[BOOT, {"device_name": "a", "disk_size_gb": 10}]))
    assert gap(made, disk=[BOOT, {"device_name": "b", "disk_size_gb": 20}]) == ("REFRESH", "REFRESH", ("disk",))
