"""A regional disk has every guard of a zonal one."""

import pytest

from tests.e2e.official.samples_disks import REGION_DISK
from tests.support.cloud import IN_REGION
from tests.support.group_site import summaries
from tests.support.life_cycle import change_in_place, create_sample, imported
from tests.support.terraform import PROJECT, REGION, ZONE
from tests.support.vm_site import SOLO, vm

DATA = f"{IN_REGION}/disks/data"


@pytest.fixture
def disk(driver):
    return create_sample(driver, "regional disk")


@pytest.fixture
def solo(driver, disk):
    return driver.create("instance", **vm(attached_disk=[{"source": disk["self_link"], "device_name": "db"}]))


def devices(cloud):
    return [each["deviceName"] for each in cloud.get(SOLO)["disks"][1:]]


def test_life_cycle(driver, cloud):
    disk = create_sample(driver, "full regional disk", disk_encryption_key=[])
    change_in_place(disk, size=200, labels={"owner": "ops"}, provisioned_iops=5000, access_mode="READ_WRITE_MANY")
    actual = cloud.get(DATA)
    assert (actual["sizeGb"], actual["provisionedIops"], actual["accessMode"]) == ("200", "5000", "READ_WRITE_MANY")

    for import_id in (disk["id"], disk["self_link"], f"{PROJECT}/{REGION}/data", f"{REGION}/data", "data"):
        assert imported(driver, disk, import_id).plan().action == "no-op"
    assert imported(driver, disk, identity=disk.stored.identity)["id"] == disk["id"]
    disk.destroy()
    assert cloud.get(DATA) is None


def test_replica_zones_are_two_in_any_order(disk):
    assert disk.plan(disk.config | {"replica_zones": REGION_DISK["replica_zones"][::-1]}).action == "no-op"
    for zones in ([ZONE], [ZONE, f"zones/{ZONE}"]):
        assert summaries(disk.plan(disk.config | {"replica_zones": zones}, check=False).errors) == ["Invalid value"]


@pytest.mark.parametrize(
    ("edit", "refusal"),
    [
        ({"type": "pd-ssd"}, "The change would erase a disk"),
        ({"replica_zones": [ZONE, f"{REGION}-c"]}, "The change would erase a disk"),
        ({"size": 10}, "A disk cannot shrink"),
    ],
)
def test_an_edit_that_costs_data_is_refused(disk, solo, edit, refusal):
    assert summaries(disk.plan(disk.config | edit, check=False).errors) == [refusal]


def test_the_new_disk_takes_the_old_ones_place(driver, disk, solo, cloud):
    create_sample(driver, "snapshots")
    policy = driver.create("region_disk_resource_policy_attachment", name="nightly", disk="data")
    old = disk["disk_id"]

    step = disk.edit(type="pd-ssd", create_snapshot_before_destroy=True)

    assert f"recreate 1 disk (data) in {PROJECT}/{REGION}" in step.warnings[0].summary
    assert (devices(cloud), solo.plan().action, policy.plan().action) == (["db"], "no-op", "no-op")
    assert [each["sourceDiskId"] for each in cloud.get("global/snapshots")["items"]] == [old]


def test_a_vm_outside_the_new_replica_zones_does_not_fail_the_create(disk, solo, cloud):
    step = disk.edit(replica_zones=[f"{REGION}-b", f"{REGION}-c"], deletion_policy="DELETE")
    assert ("The new disk is not attached" in summaries(step.warnings), devices(cloud)) == (True, [])


def test_it_is_not_deleted_if_it_was_attached_after_the_plan(disk, solo, cloud):
    assert (summaries(disk.destroy(refresh=False, check=False).errors), devices(cloud)) == (
        ["Changed since the plan"],
        ["db"],
    )


def test_a_namesake_is_not_deleted(driver, disk, cloud):
    cloud.write("DELETE", DATA)
    theirs = create_sample(driver, "regional disk")
    assert summaries(disk.destroy(refresh=False, check=False).errors) == ["Changed since the plan"]
    assert cloud.get(DATA)["id"] == theirs["disk_id"]


def test_it_is_not_imported_by_a_plan_that_deletes_it_with_its_vm(driver, disk, solo, cloud):
    cloud.write("POST", f"{SOLO}/setDiskAutoDelete?deviceName=db&autoDelete=true")
    solo.refresh()
    driver.configure()
    driver.run(driver.provider.plan(solo.type_name, solo.stored, None, None))

    step = imported(driver, disk, "data").plan(check=False)
    assert summaries(step.errors) == ["A resource that is imported would be deleted"]


def test_life_cycle_of_a_policy_attachment(driver, cloud):
    attached = create_sample(driver, "regional disk policy")
    assert (attached["id"], len(cloud.get(DATA)["resourcePolicies"])) == (f"{PROJECT}/{REGION}/data/nightly", 1)
    for import_id in (attached["id"], f"projects/{PROJECT}/{DATA}/nightly", f"{REGION}/data/nightly", "data/nightly"):
        assert imported(driver, attached, import_id).plan().action == "no-op"
    attached.destroy()
    assert "resourcePolicies" not in cloud.get(DATA)


def test_a_policy_that_is_attached_cannot_be_replaced(driver, disk):
    policy = create_sample(driver, "snapshots")
    attached = driver.create("region_disk_resource_policy_attachment", name="nightly", disk="data")
    driver.configure()
    policy.tainted = True
    policy.plan()
    assert summaries(attached.plan(check=False).errors) == ["A resource in use cannot be replaced"]
