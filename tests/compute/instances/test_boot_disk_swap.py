"""A VM gets another boot disk, and the old one is never lost."""

import base64

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.support.cloud import IN_ZONE
from tests.support.cutting import cut_short, new_runner
from tests.support.vm_site import DEBIAN, SOLO, boot, stoppable, vm, writes

BLUE, GREEN = {"boot_disk": [{"source": "blue"}]}, {"boot_disk": [{"source": "green"}]}
KEYS = {name: base64.b64encode(name[0].encode() * 32).decode() for name in ("blue", "green")}


@pytest.fixture
def disks(driver):
    return {name: driver.create("disk", name=name, **DEBIAN) for name in KEYS}


@pytest.fixture
def keyed(driver):
    """A configuration for each of two disks with keys of their own."""
    for name, key in KEYS.items():
        driver.create("disk", name=name, disk_encryption_key=[{"raw_key": key}], **DEBIAN)
    return {name: stoppable(boot_disk=[{"source": name, "disk_encryption_key_raw": key}]) for name, key in KEYS.items()}


def seen(cloud):
    actual = cloud.get(SOLO)
    return actual["status"], *(disk["source"].rpartition("/")[2] for disk in actual["disks"])


def summaries(diagnostics):
    return [each.summary for each in diagnostics]


def test_it_stops_swaps_and_starts(driver, cloud, emulator, disks):
    solo = driver.create("instance", **stoppable())
    writes(emulator)

    step = solo.edit(boot_disk=[{"source": "green", "auto_delete": False}])

    assert writes(emulator) == ["stop", "detachDisk", "attachDisk", "start"]
    assert (seen(cloud), cloud.get(SOLO)["disks"][0]["autoDelete"]) == (("RUNNING", "green"), False)
    assert "The old boot disk is kept" in summaries(step.warnings)
    assert any("will restart 1 VM" in each.detail for each in step.warnings), step.warnings
    assert solo.plan().action == "no-op"
    solo.destroy()
    assert cloud.get(f"{IN_ZONE}/disks/solo")


def test_a_stopped_vm_needs_no_permission_and_stays_down(driver, cloud, disks):
    solo = driver.create("instance", **vm(**BLUE))
    cloud.write("POST", f"{SOLO}/stop")
    assert (solo.edit(**GREEN).action, seen(cloud)) == ("update", ("TERMINATED", "green"))


@pytest.mark.parametrize("edit", [GREEN, {"boot_disk": [{"source": "blue", "device_name": "root"}]}])
def test_without_permission_it_replaces(driver, disks, edit):
    assert driver.create("instance", **vm(**BLUE)).plan(vm(**edit)).action == "replace"


def test_the_old_disk_can_become_a_data_disk(driver, cloud, disks):
    solo = driver.create("instance", **stoppable(**BLUE, attached_disk=[{"source": "green"}]))
    solo.edit(**GREEN, attached_disk=[{"source": "blue"}])
    assert (seen(cloud), solo.plan().action) == (("RUNNING", "green", "blue"), "no-op")


def test_a_missing_disk_costs_no_restart(driver, emulator):
    solo = driver.create("instance", **stoppable())
    writes(emulator)
    assert (summaries(solo.edit(check=False, **GREEN).errors), writes(emulator)) == (["No such disk"], [])


@pytest.mark.parametrize(
    ("method", "when", "left"),
    [
        *(("attachDisk", when, "blue") for when in ("before", "operation")),
        *(("detachDisk", when, "blue") for when in ("before", "after")),
        ("attachDisk", "after", "green"),
    ],
)
def test_a_refusal_leaves_the_vm_running(driver, cloud, emulator, keyed, method, when, left):
    solo = driver.create("instance", **keyed["blue"])
    emulator.fail(f"instances.{method}", when=when)

    assert solo.apply(keyed["green"], check=False).errors

    assert (seen(cloud), cloud.get(SOLO)["disks"][0]["autoDelete"]) == (("RUNNING", left), True)
    assert (solo.apply().action, seen(cloud), solo.plan().action) == ("update", ("RUNNING", "green"), "no-op")


@pytest.mark.parametrize("wanted", KEYS)
@pytest.mark.parametrize("at", ["stop", "detachDisk", "attachDisk", "startWithEncryptionKey"])
def test_after_a_kill_a_new_runner_goes_on_or_back(driver, cloud, emulator, keyed, at, wanted):
    solo = driver.create("instance", **keyed["blue"])
    ids = cloud.vm_ids()
    assert cut_short(solo, keyed["green"], at)
    emulator.settle()
    new_runner(driver)

    solo.apply(keyed[wanted])

    assert (seen(cloud), cloud.vm_ids(), solo.plan().action) == (("RUNNING", wanted), ids, "no-op")


def test_a_vm_from_a_template_leaves_the_old_key_behind(driver, cloud, keyed):
    driver.create("disk", name="plain", **DEBIAN)
    shape = {"disk": [{"source_image": DEBIAN["image"]}], "network_interface": [{"network": "default"}]}
    driver.create("instance_template", name="t", machine_type="n2-standard-4", **shape)
    solo = driver.create("instance_from_template", source_instance_template="t", **keyed["blue"])

    assert solo.edit(boot_disk=[{"source": "plain"}]).action == "update"

    assert not solo["boot_disk"][0]["disk_encryption_key_raw"]
    assert (seen(cloud), solo.plan().action) == (("RUNNING", "plain"), "no-op")


def test_a_key_that_does_not_open_the_disk_is_not_just_recorded(driver, keyed):
    solo = driver.create("instance", **keyed["blue"])
    wrong = stoppable(boot_disk=[{"source": "blue", "disk_encryption_key_raw": KEYS["green"]}])
    assert solo.plan(wrong).action == "replace"


def test_an_unknown_disk_plans_a_swap(driver, disks):
    step = driver.create("instance", **stoppable(**BLUE)).plan(stoppable(boot_disk=[{"source": UNKNOWN}]))
    assert (step.action, step.state["boot_disk"][0]["initialize_params"]) == ("update", UNKNOWN)


def test_an_unknown_disk_may_turn_out_to_keep_its_interface(driver, disks):
    solo = driver.create("instance", **stoppable(boot_disk=[{"source": "blue", "interface": "SCSI"}]))
    step = solo.plan(stoppable(boot_disk=[{"source": UNKNOWN, "interface": "NVME"}]))
    assert step.state["boot_disk"][0]["interface"] is UNKNOWN


@pytest.mark.parametrize("source", ["red", UNKNOWN])
def test_a_running_vm_goes_with_a_boot_disk_that_is_replaced(driver, disks, source):
    solo = driver.create("instance", **stoppable(**BLUE))
    driver.configure()
    disks["blue"].plan(disks["blue"].config | {"name": "red"})
    assert solo.plan(stoppable(boot_disk=[{"source": source}])).action == "replace"


def test_a_new_device_name_never_detaches_the_disk(driver, cloud, emulator):
    solo = driver.create("instance", **stoppable())
    writes(emulator)

    solo.edit(boot_disk=[boot()[0] | {"device_name": "root", "auto_delete": False}])

    assert writes(emulator) == ["setDiskAutoDelete", "stop", "update", "start"]
    assert cloud.get(SOLO)["disks"][0]["deviceName"] == "root"
    assert (seen(cloud), solo.plan().action) == (("RUNNING", "solo"), "no-op")


def test_a_vm_from_a_template_does_not_take_the_new_disk_with_it(driver, cloud, disks):
    shape = {"disk": [{"source_image": DEBIAN["image"]}], "network_interface": [{"network": "default"}]}
    driver.create("instance_template", name="t", machine_type="n2-standard-4", **shape)
    config = {"name": "solo", "source_instance_template": "t", "allow_stopping_for_update": True}
    solo = driver.create("instance_from_template", **config)
    assert solo["boot_disk"][0]["auto_delete"]

    assert (solo.edit(**GREEN).action, solo.plan().action) == ("update", "no-op")

    solo.destroy()
    assert cloud.get(f"{IN_ZONE}/disks/green")


def test_the_old_disk_is_kept_even_if_another_edit_replaces_the_vm(driver, cloud, disks):
    step = driver.create("instance", **stoppable()).edit(**GREEN, hostname="db.example.com")
    assert (step.action, seen(cloud)) == ("replace", ("RUNNING", "green"))
    assert "The old boot disk is kept" in summaries(step.warnings)
    assert not any("goes with it" in each.detail for each in step.warnings)
    assert cloud.get(f"{IN_ZONE}/disks/solo")


def test_going_back_to_an_image_after_a_kill_does_not_rebuild_the_vm(driver, cloud, emulator, disks):
    solo = driver.create("instance", **stoppable())
    ids = cloud.vm_ids()
    assert cut_short(solo, stoppable(**GREEN), "detachDisk")
    emulator.settle()
    new_runner(driver)

    assert summaries(solo.apply(stoppable(), check=False).errors) == ["The VM has no boot disk"]

    solo.apply(stoppable(boot_disk=[{"source": "solo"}]))
    assert (seen(cloud), cloud.vm_ids()) == (("RUNNING", "solo"), ids)


@pytest.mark.parametrize(
    ("block", "why"),
    [
        ({"source": "zones/us-central1-b/disks/far"}, "is in another zone"),
        ({"source": "taken"}, "is attached to other"),
        ({"source": "green", "force_attach": True}, "is zonal"),
        ({"source": "green", "guest_os_features": ["MULTI_IP_SUBNET"]}, "guest_os_features"),
        ({"source": "green", "kms_key_self_link": "projects/p/locations/l/keyRings/r/cryptoKeys/k"}, "kms_key"),
    ],
)
def test_a_disk_that_cannot_be_attached_as_planned_costs_no_restart(driver, emulator, disks, block, why):
    driver.create("disk", name="far", zone="us-central1-b", **DEBIAN)
    driver.create("disk", name="taken", **DEBIAN)
    driver.create("instance", **vm(boot_disk=[{"source": "taken"}]) | {"name": "other"})
    solo = driver.create("instance", **stoppable(**BLUE))
    writes(emulator)

    (refusal,) = solo.edit(check=False, boot_disk=[block]).errors

    assert (why in refusal.detail, writes(emulator)) == (True, []), refusal


def test_a_refused_exchange_gives_the_vm_its_data_disk_back(driver, cloud, emulator, disks):
    solo = driver.create("instance", **stoppable(**BLUE, attached_disk=[{"source": "green"}]))
    writes(emulator)
    emulator.fail("instances.attachDisk", when="operation")

    assert solo.edit(check=False, **GREEN, attached_disk=[{"source": "blue"}]).errors

    assert (writes(emulator)[0], seen(cloud)) == ("stop", ("RUNNING", "blue", "green"))


def test_another_disk_may_have_another_interface(driver, cloud, disks):
    solo = driver.create("instance", **stoppable(boot_disk=[{"source": "blue", "interface": "SCSI"}]))

    step = solo.edit(boot_disk=[{"source": "green", "interface": "NVME"}])

    assert "Change needs a replacement" not in summaries(step.warnings)
    assert (step.action, cloud.get(SOLO)["disks"][0]["interface"]) == ("update", "NVME")
    assert (solo.plan().action, solo.plan().warnings) == ("no-op", [])


def test_the_old_disk_may_take_its_device_name_along(driver, cloud, disks):
    named = [{"source": "blue", "device_name": "blue"}]
    solo = driver.create("instance", **stoppable(boot_disk=named))
    solo.edit(**GREEN, attached_disk=named)
    assert (seen(cloud), solo.plan().action) == (("RUNNING", "green", "blue"), "no-op")


def test_a_disk_that_is_put_back_does_not_take_the_intruder_s_device_name(driver, cloud, disks):
    solo = driver.create("instance", **stoppable(**BLUE))
    cloud.write("POST", f"{SOLO}/stop")
    cloud.write("POST", f"{SOLO}/detachDisk?deviceName=persistent-disk-0")
    cloud.write("POST", f"{SOLO}/attachDisk", {"source": disks["green"]["id"], "boot": True, "deviceName": "rescue"})

    solo.apply()

    assert (seen(cloud), cloud.get(SOLO)["disks"][0]["deviceName"]) == (("TERMINATED", "blue"), "persistent-disk-0")
    assert solo.plan().action == "no-op"
