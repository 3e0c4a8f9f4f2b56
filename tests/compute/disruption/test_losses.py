"""Warnings of what is lost besides running VMs, and of what comes with a disruption."""

import pytest

from gcefleet.compute.rules import preview
from gcefleet.provider import review
from gcefleet.terraform.values import UNKNOWN
from tests.compute.disruption.witness import destroy_plan, said
from tests.e2e.official.samples_capacity import FLEX_TEMPLATE
from tests.support.group_site import PROACTIVE, Site, metadata
from tests.support.template_configs import BOOT, template
from tests.support.terraform import ZONE
from tests.support.vm_site import stoppable

GPUS = {"machine_type": "g2-standard-4", "scheduling": [{"on_host_maintenance": "TERMINATE"}]}
NAMED = {"key": "compute.googleapis.com/reservation-name", "values": ["pool"]}
RESERVED = {"reservation_affinity": [{"type": "SPECIFIC_RESERVATION", "specific_reservation": [NAMED]}]}
CAPACITY, SIZE = "the capacity may not come back", "Existing stateful disks keep their size"


@pytest.fixture
def site(driver, cloud):
    return Site(driver, cloud, regional=False)


def edit(resource, **changes):
    return said(resource.plan(resource.config | changes))


def test_a_disk_that_goes(driver):
    disk = driver.create("disk", name="data", size=10)
    driver.create("instance", **stoppable(attached_disk=[{"source": "data"}]))
    assert not edit(disk, size=20)
    assert "will recreate 1 disk (data), because the disk is replaced with b. It is attached to solo" in edit(
        disk, name="b"
    )
    assert "will delete 1 disk (data)" in said(destroy_plan(disk))
    disk.edit(deletion_policy="ABANDON")
    assert not said(destroy_plan(disk))


def test_an_address_that_goes(driver):
    address = driver.create("address", name="front")
    assert not edit(address, labels={"a": "b"})
    assert "will release 1 address (front)" in edit(address, name="back")
    assert "will release 1 address (front)" in said(destroy_plan(address))


def test_a_disk_that_is_detached(driver):
    for name in "abc":
        driver.create("disk", name=name, size=10)
    a, b = ({"source": name} for name in "ab")
    solo = driver.create("instance", **stoppable(attached_disk=[a, b]))
    assert not edit(solo, attached_disk=[b, a, {"source": "c"}])
    assert "will detach 1 disk (a)" in edit(solo, attached_disk=[b])
    assert "will detach 1 disk (b)" in edit(solo, attached_disk=[a, b | {"mode": "READ_ONLY"}])
    assert "may detach 1 disk (b)" in edit(solo, attached_disk=[a, {"source": UNKNOWN}])
    joint = driver.create("attached_disk", instance="solo", disk="c")
    assert "will detach 1 disk (c)" in said(destroy_plan(joint))


def test_an_address_that_is_detached(driver):
    solo = driver.create("instance", **stoppable(network_interface=[{"network": "default", "access_config": [{}]}]))
    assert not edit(solo, labels={"a": "b"})
    assert "will detach 1 address" in edit(solo, network_interface=[{"network": "default"}])


def test_a_members_disk_that_is_detached(site):
    site.group()
    disk = site.driver.create("disk", name="data", size=10)
    kept = {"disk": [{"device_name": "data", "source": disk["id"]}]}
    single = site.single("a", preserved_state=[kept])
    assert not edit(single, preserved_state=[kept | {"metadata": {"k": "v"}}])
    assert "will detach 1 disk (data)" in edit(single, preserved_state=metadata(k="v"))


def test_a_resize_request_that_waits(driver, emulator):
    emulator.set_capacity(ZONE, "g2", 0)
    flex = driver.create("instance_template", **FLEX_TEMPLATE)
    repairs = [{"default_action_on_failure": "DO_NOTHING"}]
    version = [{"instance_template": flex["self_link"]}]
    group = driver.create(
        "instance_group_manager", name="q", base_instance_name="q", version=version, instance_lifecycle_policy=repairs
    )
    request = driver.create("resize_request", name="r", instance_group_manager="q", resize_by=4)
    assert "will cancel 4 queued VMs" in said(destroy_plan(request))
    assert "will delete 4 VMs" in said(destroy_plan(group))
    emulator.set_capacity(ZONE, "g2", 8)
    emulator.settle()
    assert not said(destroy_plan(request))


def rollout(site, old, new, minimal="REPLACE", **more):
    """What is said of a group that goes from one template to another."""
    made = site.driver.create("instance_template", **template(name="old", **old))
    policy = [PROACTIVE | {"minimal_action": minimal}]
    group = site.group(target_size=1, version=[{"instance_template": made["self_link"]}], update_policy=policy, **more)
    successor = site.driver.create("instance_template", **template(name="new", **new))
    site.cloud.vms()
    site.driver.configure()
    made.plan(), successor.plan()
    return edit(group, version=[{"instance_template": successor["self_link"]}])


@pytest.mark.parametrize(
    ("old", "new", "warns"), [(GPUS, GPUS, True), (GPUS, {}, False), ({}, GPUS, True), ({}, GPUS | RESERVED, False)]
)
def test_a_rollout_of_unreserved_gpus(site, old, new, warns):
    disks = {"disk": [BOOT | {"disk_type": "pd-balanced"}]}
    text = rollout(site, old | disks, new | disks)
    assert ("will recreate 1 VM" in text, CAPACITY in text) == (True, warns)


def test_a_lone_vm_with_unreserved_gpus(driver):
    solo = driver.create("instance", **stoppable() | GPUS)
    for changes in ({"desired_status": "TERMINATED"}, {"machine_type": "g2-standard-8"}, {"hostname": "a.example.com"}):
        assert CAPACITY in edit(solo, **changes)
    assert CAPACITY not in said(destroy_plan(solo))


@pytest.mark.parametrize(("device", "size", "warns"), [("data", 20, True), ("data", 10, False), ("boot", 20, False)])
def test_a_stateful_disk_that_a_template_makes_larger(site, device, size, warns):
    def disks(size):
        return {"disk": [BOOT | {"device_name": "boot"}, {"device_name": "data", "disk_size_gb": size}]}

    text = rollout(site, disks(10), disks(size), stateful_disk=[{"device_name": device}])
    assert ("will recreate 1 VM" in text, SIZE in text) == (True, warns)


@pytest.mark.parametrize(("auto_delete", "words"), [(True, "may delete 1 disk"), (False, "will detach 1 disk")])
def test_a_disk_that_a_template_drops(site, auto_delete, words):
    old = {"disk": [BOOT, {"disk_size_gb": 10, "auto_delete": auto_delete}]}
    assert words in rollout(site, old, {}, minimal="REFRESH")


def test_a_failure_of_the_rules_hides_no_disruption_and_no_guard(driver, monkeypatch):
    solo = driver.create("instance", **stoppable())
    monkeypatch.setattr(review, "findings", lambda *_: 1 / 0)
    step, *_ = solo._plan(solo.config | {"hostname": "a.example.com"}, refresh=True)
    assert "will recreate 1 VM" in said(step)
    step, *_ = solo._plan(solo.config | {"machine_type": "n2-standard-8", "allow_stopping_for_update": False}, True)
    assert [each.summary for each in step.errors] == ["The change needs a stop"]


def test_a_failure_of_the_preview_warns_of_the_worst(driver, monkeypatch):
    solo = driver.create("instance", **stoppable())
    monkeypatch.setattr(preview, "preview", lambda _: 1 / 0)
    (warning,) = destroy_plan(solo).warnings
    assert warning.summary.endswith("may recreate or delete any number of VMs")


def test_an_unknown_ignore_rules_does_not_let_a_doomed_replacement_start(driver):
    made = driver.create("instance_template", **template())
    driver.configure(ignore_rules=UNKNOWN)
    step = made.plan(made.config | {"scheduling": [{"provisioning_model": "FLEX_START"}]}, check=False)
    assert (step.action, bool(step.errors)) == ("replace", True)


def test_a_suspended_vm_that_is_stopped_loses_its_memory(driver, cloud):
    solo, loss = driver.create("instance", **stoppable()), "loses what it has in memory"
    assert loss not in edit(solo, machine_type="n2-standard-8") + edit(solo, desired_status="SUSPENDED")
    cloud.write("POST", f"{solo['id']}/suspend")
    assert loss in edit(solo, machine_type="n2-standard-8")
    assert loss in edit(solo, desired_status="TERMINATED")
    assert not edit(solo, desired_status="RUNNING")
