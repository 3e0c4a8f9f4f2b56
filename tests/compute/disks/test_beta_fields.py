"""What google-beta adds to a disk."""

import pytest

from gcefleet.terraform.plugin.interface import Stored
from gcefleet.terraform.values import UNKNOWN
from tests.e2e.official.samples import SAMPLES
from tests.support.cloud import IN_ZONE
from tests.support.group_site import summaries
from tests.support.life_cycle import change_in_place, create_sample, imported

DATA = f"{IN_ZONE}/disks/data"
NEW = ("erase_windows_vss_signature", "interface", "multi_writer", "resource_policies")


@pytest.fixture
def schedules(driver):
    return {name: driver.create("resource_policy", **SAMPLES["snapshots"].config | {"name": name}) for name in "abc"}


def policies(cloud):
    return sorted(link.rpartition("/")[2] for link in cloud.get(DATA).get("resourcePolicies", []))


@pytest.mark.parametrize("refresh", [True, False])
def test_unset_they_cost_nothing_and_change_no_earlier_state(driver, emulator, refresh):
    disk = create_sample(driver, "disk")
    earlier = {name: value for name, value in disk.state.items() if name not in NEW}
    disk.stored = Stored(driver.provider.upgrade_state(disk.type_name, 0, earlier))

    assert disk.plan(refresh=refresh).action == "no-op"
    calls = [call for call in emulator.calls if "Operations." not in call.method_id]
    assert [call.method_id for call in calls] == ["disks.insert", "disks.get", *["disks.get"] * refresh]
    assert [call.path for call in emulator.calls if "/beta/" in call.path] == []


@pytest.mark.parametrize(
    ("name", "sent"), [("multi_writer", "multiWriter"), ("erase_windows_vss_signature", "eraseWindowsVssSignature")]
)
def test_a_beta_flag_is_sent_and_leaving_it_out_keeps_the_disk(driver, cloud, name, sent):
    disk = create_sample(driver, "disk", **{name: True})
    assert (cloud.get(DATA, "beta")[sent], sent in cloud.get(DATA)) == (True, False)

    assert [disk.plan().action, disk.plan(disk.config | {name: None}).action] == ["no-op", "no-op"]
    assert imported(driver, disk, "data").plan().action == ("no-op" if name == "multi_writer" else "update")
    plain = driver.create("disk", name="plain")
    assert plain.plan(plain.config | {name: True}).replacing == [(name,)]


def test_interface_does_nothing(driver, cloud):
    disk = create_sample(driver, "disk", interface="NVME")
    assert "interface" not in cloud.get(DATA, "beta")
    assert [disk.plan(disk.config | {"interface": each}).action for each in ("SCSI", None, UNKNOWN)] == ["no-op"] * 3


def test_policies_change_in_place_beside_an_attachment(driver, cloud, schedules):
    disk = create_sample(driver, "disk", resource_policies=[schedules["a"]["id"]])
    attachment = driver.create("disk_resource_policy_attachment", name="b", disk="data")
    assert (disk.plan().action, policies(cloud)) == ("no-op", ["a", "b"])

    change_in_place(disk, resource_policies=["c"])
    assert (disk.plan(disk.config | {"resource_policies": None}).action, policies(cloud)) == ("no-op", ["b", "c"])
    change_in_place(disk, resource_policies=[])
    assert (attachment.plan().action, policies(cloud)) == ("no-op", ["b"])


def test_a_first_list_leaves_an_earlier_attachment_alone(driver, cloud, schedules):
    disk = create_sample(driver, "disk")
    driver.create("disk_resource_policy_attachment", name="b", disk="data")
    disk.refresh()
    change_in_place(disk, resource_policies=["a"])
    assert policies(cloud) == ["a", "b"]


def test_a_failed_removal_is_tried_again(driver, cloud, emulator, schedules):
    disk = create_sample(driver, "disk", resource_policies=["a"])
    emulator.fail("disks.removeResourcePolicies", 403, "forbidden")
    assert disk.edit(resource_policies=["b"], check=False).errors
    change_in_place(disk)
    assert policies(cloud) == ["b"]


def test_a_new_disk_gets_its_own_list_and_the_attachments(driver, cloud, schedules):
    disk = create_sample(driver, "disk", resource_policies=["a"])
    driver.create("disk_resource_policy_attachment", name="b", disk="data")

    assert disk.edit(type="pd-ssd", resource_policies=["c"]).action == "replace"
    assert (policies(cloud), disk.plan().action) == (["b", "c"], "no-op")


@pytest.mark.parametrize(("name", "errors"), [("a", ["A resource in use cannot be replaced"]), ("b", [])])
def test_a_disk_holds_on_to_the_policies_that_it_lists(driver, schedules, name, errors):
    disk = create_sample(driver, "disk", resource_policies=["a"])
    driver.create("disk_resource_policy_attachment", name="b", disk="data")
    driver.configure()

    schedules[name].tainted = True
    assert schedules[name].plan().action == "replace"
    assert summaries(disk.plan(check=False).errors) == errors
