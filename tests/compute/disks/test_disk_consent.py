"""A disk's contents go only with the user's word, and the disk that follows it takes its place."""

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.support.cloud import IN_ZONE
from tests.support.group_site import summaries
from tests.support.vm_site import DEBIAN, SOLO, boot, vm

DATA = f"{IN_ZONE}/disks/data"
ERASES = ["The change would erase a disk"]
BALANCED = {"type": "pd-balanced"}


@pytest.fixture
def disk(driver):
    return driver.create("disk", name="data", size=10, type="pd-ssd")


@pytest.fixture
def solo(driver, disk):
    return driver.create("instance", **vm(attached_disk=[{"source": disk["self_link"], "device_name": "db"}]))


def devices(cloud):
    return {each["source"].rpartition("/")[2]: each["deviceName"] for each in cloud.get(SOLO)["disks"]}


@pytest.mark.parametrize("edit", [BALANCED, {"description": "new"}, {"zone": "us-central1-b"}])
@pytest.mark.parametrize("is_attached", [True, False], ids=["in use", "used once"])
def test_replacing_a_disk_that_has_been_attached_is_refused(disk, solo, edit, is_attached):
    if not is_attached:
        solo.destroy()
    [refusal] = disk.plan(disk.config | edit, check=False).errors
    assert ([refusal.summary], 'deletion_policy = "DELETE"' in refusal.detail) == (ERASES, True)


def test_the_providers_default_is_no_consent(driver, disk, solo):
    driver.configure(deletion_policy="DELETE")
    assert summaries(disk.plan(disk.config | BALANCED, check=False).errors) == ERASES


@pytest.mark.parametrize("consent", [{"deletion_policy": "DELETE"}, {"create_snapshot_before_destroy": True}])
def test_with_consent_the_new_disk_takes_the_old_ones_place(disk, solo, cloud, consent):
    step = disk.edit(**BALANCED, **consent)

    assert (step.action, "recreate 1 disk" in step.warnings[0].summary) == ("replace", True)
    assert (devices(cloud)["data"], solo.plan().action) == ("db", "no-op")
    assert len(cloud.get("global/snapshots").get("items", ())) == ("deletion_policy" not in consent)


@pytest.mark.parametrize("edit", [{"name": "other"}, {"image": DEBIAN["image"]}])
def test_a_new_name_or_source_goes_ahead_with_a_warning(disk, solo, edit):
    step = disk.plan(disk.config | edit)
    assert (step.action, "recreate 1 disk" in step.warnings[0].summary) == ("replace", True)


def test_a_destroy_goes_ahead_with_a_warning(disk, solo, cloud):
    assert ("delete 1 disk" in disk.destroy().warnings[0].summary, cloud.get(DATA)) == (True, None)


def test_a_disk_that_was_never_attached_needs_no_consent(disk):
    assert (disk.edit(**BALANCED).action, disk["type"]) == ("replace", "pd-balanced")


def test_a_disk_that_was_attached_after_the_plan_is_kept(disk, solo, cloud):
    made = cloud.get(DATA)["id"]

    step = disk.apply(disk.config | BALANCED, refresh=False, check=False)

    assert (summaries(step.errors), cloud.get(DATA)["id"], devices(cloud)["data"]) == (ERASES, made, "db")


def test_an_unknown_type_replaces_nothing(disk, solo):
    assert disk.plan(disk.config | {"type": UNKNOWN}).action == "no-op"


def test_a_disk_whose_delete_is_refused_goes_back_on_its_vm(disk, solo, emulator, cloud):
    emulator.fail("disks.delete", 403, "forbidden")
    assert disk.edit(**BALANCED, deletion_policy="DELETE", check=False).errors
    assert devices(cloud)["data"] == "db"


def test_an_edit_of_a_vms_own_boot_disk_needs_consent(driver):
    solo = driver.create("instance", **vm(boot_disk=boot(type="pd-ssd")))
    edited = solo.config | {"boot_disk": boot(type="pd-balanced")}

    assert summaries(solo.plan(edited, check=False).errors) == ERASES
    assert solo.plan(edited | {"deletion_policy": "DELETE"}).action == "replace"
    assert solo.plan(solo.config | {"boot_disk": boot(image="debian-cloud/debian-11")}).action == "replace"


def test_a_data_disk_that_is_set_to_go_with_a_replaced_vm_is_kept(disk, solo, cloud):
    cloud.write("POST", f"{SOLO}/setDiskAutoDelete?deviceName=db&autoDelete=true")
    made = cloud.get(DATA)["id"]

    assert solo.edit(hostname="solo.example.com").action == "replace"
    assert (cloud.get(DATA)["id"], devices(cloud)["data"]) == (made, "db")


@pytest.mark.parametrize("status", ["RUNNING", "TERMINATED"])
def test_a_boot_disk_is_replaced_only_under_a_stopped_vm(driver, cloud, status):
    disk = driver.create("disk", name="data", deletion_policy="DELETE", **DEBIAN)
    solo = driver.create("instance", **vm(boot_disk=[{"source": disk["self_link"]}], desired_status=status))
    driver.configure()

    disk.plan(disk.config | BALANCED)
    step = solo.plan(check=False)

    if status == "RUNNING":
        assert summaries(step.errors) == ["The boot disk of a running VM cannot be replaced"]
    else:
        disk.edit(**BALANCED)
        assert (step.errors, cloud.get(SOLO)["disks"][0]["boot"], solo.plan().action) == ([], True, "no-op")


@pytest.mark.parametrize("edit", [{}, {"deletion_protection": False}])
def test_a_plan_refuses_to_replace_a_protected_vm(driver, edit):
    solo = driver.create("instance", **vm(deletion_protection=True))
    step = solo.plan(solo.config | edit | {"hostname": "solo.example.com"}, check=False)
    assert summaries(step.errors) == ["Destroy is not allowed"]


@pytest.mark.parametrize(
    ("kind", "config"), [("disk", {"name": "data"}), ("address", {"name": "a"}), ("instance", vm())]
)
def test_a_namesake_that_was_made_after_the_plan_is_not_deleted(driver, cloud, kind, config):
    ours = driver.create(kind, **config)
    cloud.write("DELETE", ours["id"])
    theirs = driver.create(kind, **config)

    assert summaries(ours.destroy(refresh=False, check=False).errors) == ["Changed since the plan"]
    assert theirs.plan().action == "no-op"


def test_a_disk_that_was_attached_after_the_plan_of_its_destroy_is_kept(disk, solo, cloud):
    assert summaries(disk.destroy(refresh=False, check=False).errors) == ["Changed since the plan"]
    assert devices(cloud)["data"] == "db"


@pytest.mark.parametrize("is_planned", [True, False])
def test_a_disk_goes_with_its_vm_only_if_the_plan_saw_that(disk, solo, cloud, is_planned):
    cloud.write("POST", f"{SOLO}/setDiskAutoDelete?deviceName=db&autoDelete=true")
    said = summaries(solo.destroy(refresh=is_planned).warnings)
    assert ("Data disks go with solo" in said, cloud.get(DATA) is None) == (is_planned, is_planned)
