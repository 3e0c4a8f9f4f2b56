"""After a failure halfway, the next apply finishes the edit."""

import pytest

from tests.support.cloud import IN_ZONE
from tests.support.vm_site import SOLO, T4, boot, stoppable, vm

BEFORE = stoppable(
    machine_type="n1-standard-8",
    guest_accelerator=[T4],
    service_account=[{"email": "a@b.example", "scopes": []}],
    labels={"old": "1"},
    attached_disk=[{"source": "a"}],
)
AFTER = stoppable(
    machine_type="n1-standard-4",
    labels={"new": "1"},
    boot_disk=boot(size=60),
    attached_disk=[{"source": "b"}],
    network_interface=[{"network": "default", "network_ip": "10.128.3.3"}],
)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(
    "method",
    [
        *("setLabels", "detachDisk", "attachDisk", "stop", "setMachineResources", "setMachineType"),
        *("setScheduling", "setServiceAccount", "updateNetworkInterface", "start"),
    ],
)
def test_an_edit_that_failed_at_any_call_is_finished(driver, cloud, emulator, method, when):
    for name in "ab":
        cloud.write("POST", f"{IN_ZONE}/disks", {"name": name, "sizeGb": 10})
    solo = driver.create("instance", **BEFORE)
    emulator.fail(f"instances.{method}", status=400, reason="invalid", when=when)
    assert solo.apply(AFTER, check=False).errors
    emulator.settle()

    solo.apply()

    actual = cloud.get(SOLO)
    assert not {"guestAccelerators", "serviceAccounts"} & actual.keys()
    assert (actual["status"], "old" in actual["labels"], solo.plan().action) == ("RUNNING", False, "no-op")


def test_a_new_image_is_still_owed_after_the_delete_was_refused(driver, emulator):
    solo = driver.create("instance", **vm())
    emulator.fail("instances.delete", 403, "forbidden")
    edited = solo.config | {"boot_disk": boot(image="debian-cloud/debian-11")}

    # Terraform gives the delete of a replacement the private state of its plan, and stores what comes back.
    _, planned, _ = solo._plan(edited, refresh=True)
    solo.stored = solo.stored._replace(private=planned.private)
    assert solo.destroy(check=False, refresh=False).errors

    assert (solo.plan(edited).action, solo.plan().action) == ("replace", "no-op")
