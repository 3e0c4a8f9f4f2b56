"""Edits of a VM from a template, which keeps whatever its configuration leaves out."""

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.e2e.official.samples import template
from tests.support.vm_site import SOLO


def from_template(driver, **settings):
    link = driver.create("instance_template", **template())["self_link"]
    config = {"name": "solo", "source_instance_template": link, "allow_stopping_for_update": True}
    return driver.create("instance_from_template", **config, **settings)


def test_a_vm_from_a_template_leaves_its_termination_action_behind_with_spot(driver, cloud):
    spot = {"provisioning_model": "SPOT", "preemptible": True, "automatic_restart": False}
    solo = from_template(driver, scheduling=[spot | {"instance_termination_action": "DELETE"}])

    solo.edit(scheduling=[{"provisioning_model": "STANDARD", "preemptible": False}])

    assert ("instanceTerminationAction" in cloud.get(SOLO)["scheduling"], solo.plan().action) == (False, "no-op")


def test_consent_to_discard_local_ssd_ends_with_its_line(driver):
    scratch = [{"interface": "NVME"}]
    solo = from_template(driver, machine_type="n2-standard-4", scratch_disk=scratch, local_ssd_on_stop="DISCARD")

    step = solo.plan(solo.config | {"machine_type": "n2-standard-8", "local_ssd_on_stop": None}, check=False)

    assert [each.path for each in step.errors] == [("local_ssd_on_stop",)]


@pytest.mark.parametrize(
    ("data_disks", "errors"), [([], []), ([{"disk_size_gb": 10}], ["The change would erase a disk"])]
)
def test_an_edit_of_its_template_is_no_consent_to_lose_data_disks(driver, data_disks, errors):
    made = driver.create("instance_template", **template() | {"disk": template()["disk"] + data_disks})
    solo = driver.create("instance_from_template", name="solo", source_instance_template=made["self_link"])

    def plan(**more):
        driver.configure()
        made.plan(made.config | {"labels": {"a": "b"}})
        return solo.plan(solo.config | {"source_instance_template": UNKNOWN} | more, check=False)

    assert [each.summary for each in plan().errors] == errors
    assert (plan(deletion_policy="DELETE").action, plan(deletion_policy="DELETE").errors) == ("replace", [])
