"""What must not replace a VM, what must, and what is refused before Google sees it."""

import pytest

from gcefleet.terraform.plugin.interface import Stored
from tests.e2e.official.samples import template
from tests.support.cloud import IN_ZONE
from tests.support.terraform import PROJECT, ZONE
from tests.support.vm_site import SOLO, T4, boot, stoppable, vm

FLEX_START = {
    "provisioning_model": "FLEX_START",
    "instance_termination_action": "DELETE",
    "max_run_duration": [{"seconds": 36000}],
}
NO_GPU = [T4 | {"count": 0}]


def without_notes(resource):
    """As if the official provider had written the state."""
    resource.stored = Stored(resource.state)
    return resource


def publish(cloud, name):
    image = {"name": name, "family": "golden", "sourceImage": "projects/debian-cloud/global/images/family/debian-12"}
    cloud.write("POST", "global/images", image)


@pytest.mark.parametrize("model", ["", "STANDARD"])
def test_an_unset_model_is_standard(driver, model):
    solo = driver.create("instance", **vm(scheduling=[{"provisioning_model": model}]))

    assert (solo["scheduling"][0]["provisioning_model"], solo.plan().action) == ("STANDARD", "no-op")


def test_a_flex_start_vm_queues_for_as_long_as_it_was_told(driver, emulator, cloud):
    wait = [{"request_valid_for_duration": [{"seconds": 600}]}]
    config = vm(machine_type="g2-standard-4", scheduling=[FLEX_START], params=wait)
    solo = driver.resource("instance")
    emulator.set_capacity(ZONE, "g2", 0)

    assert solo.apply(config, check=False).errors
    assert solo.state is None
    assert cloud.calls("instances.insert")[0].body["params"] == {"requestValidForDuration": {"seconds": 600}}

    emulator.set_capacity(ZONE, "g2", 1)
    assert solo.apply().state["current_status"] == "RUNNING"
    assert solo.plan(config | {"params": []}).action == "update"


@pytest.mark.parametrize("block", [[], NO_GPU])
def test_built_in_gpus_are_no_difference(driver, block):
    solo = driver.create("instance", **stoppable(machine_type="g2-standard-8", guest_accelerator=block))
    assert solo["scheduling"][0]["on_host_maintenance"] == "TERMINATE"
    assert solo.plan().action == "no-op"

    assert solo.edit(machine_type="g2-standard-24").state["guest_accelerator"][0]["count"] == 2
    assert solo.plan().action == "no-op"


def test_built_in_local_ssd_is_no_difference(driver):
    solo = driver.create("instance", **vm(machine_type="a2-ultragpu-1g"))

    assert (len(solo["scratch_disk"]), solo.plan().action) == (1, "no-op")


@pytest.mark.parametrize("block", [[], NO_GPU])
def test_a_declared_gpu_can_be_taken_off(driver, cloud, block):
    solo = driver.create("instance", **stoppable(machine_type="n1-standard-8", guest_accelerator=[T4]))

    assert solo.edit(guest_accelerator=block).action == "update"
    assert "guestAccelerators" not in cloud.get(SOLO)
    assert solo.plan().action == "no-op"


def test_a_gpu_that_the_official_provider_left_on_stays_on(driver):
    solo = without_notes(driver.create("instance", **stoppable(machine_type="n1-standard-8", guest_accelerator=[T4])))

    step = solo.plan(solo.config | {"guest_accelerator": NO_GPU})

    assert (step.action, [each.summary for each in step.warnings]) == ("no-op", ["The VM keeps its GPUs"])


@pytest.mark.parametrize("spelling", ["golden", "family/golden", f"{PROJECT}/golden"])
def test_a_family_that_moves_on_never_touches_the_vm(driver, cloud, spelling):
    publish(cloud, "build-4711")
    solo = driver.create("instance", **vm(boot_disk=boot(image=spelling)))
    publish(cloud, "build-4712")
    assert without_notes(solo).plan().action == "no-op"

    cloud.write("DELETE", "global/images/build-4711")

    assert solo.plan().action == "no-op"
    assert solo.plan(vm(boot_disk=boot(image="build-4712"))).action == "replace"


@pytest.mark.parametrize(
    "edit",
    [
        {"boot_disk": boot(image="debian-cloud/debian-11")},
        {"boot_disk": boot(type="pd-ssd"), "deletion_policy": "DELETE"},
        {"hostname": "solo.example.com"},
        {"scratch_disk": [{"interface": "NVME"}]},
        {"scheduling": [FLEX_START]},
        {"metadata_startup_script": "echo up"},
    ],
)
def test_what_google_cannot_change_replaces_without_asking_for_a_stop(driver, edit):
    solo = driver.create("instance", **vm())

    assert solo.plan(vm(**edit) | {"machine_type": "n2-standard-8"}).action == "replace"


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        ({"scheduling": [{"preemptible": True}]}, "automatic_restart = false"),
        ({"machine_type": "e2-small", "scheduling": [{"on_host_maintenance": "TERMINATE"}]}, '"MIGRATE"'),
        ({"machine_type": "a2-highgpu-1g", "scheduling": [{"on_host_maintenance": "MIGRATE"}]}, '"TERMINATE"'),
    ],
)
def test_scheduling_that_google_refuses_is_a_plan_error_for_a_new_vm_and_an_edit(driver, settings, line):
    for solo in (driver.resource("instance"), driver.create("instance", **stoppable())):
        [problem] = solo.plan(stoppable(**settings), check=False).errors
        assert line in problem.detail


def test_a_protected_vm_is_not_deleted(driver, cloud):
    solo = driver.create("instance", **vm(deletion_protection=True))

    assert solo.destroy(check=False).errors[0].path == ("deletion_protection",)
    solo.edit(deletion_protection=False)
    solo.destroy()
    assert cloud.vms() == {}


@pytest.mark.parametrize("import_id", ["solo", f"{PROJECT}/{ZONE}/solo", f"projects/{PROJECT}/{SOLO}"])
def test_an_import_plans_nothing(driver, import_id):
    config = vm(labels={"team": "db"}, metadata={"role": "primary"}, metadata_startup_script="echo up")
    driver.create("instance", **config)
    solo = driver.resource("instance")

    solo.import_(import_id)

    assert solo.plan(config).action == "no-op"
    assert solo.apply(config | {"metadata": {"role": "replica"}}).action == "update"


def test_labels_that_came_with_an_import_are_never_removed(driver, cloud):
    driver.create("instance", **vm(labels={"owner": "finance"}))
    solo = driver.resource("instance")
    solo.import_("solo")

    assert [each.summary for each in solo.apply(vm()).warnings] == ["Labels are left alone"]
    assert cloud.get(SOLO)["labels"]["owner"] == "finance"
    assert solo.plan().action == "no-op"


def test_a_vm_from_a_template_overrides_one_kind_of_disk_and_can_be_imported(driver, cloud):
    disks = [{"source_image": "debian-cloud/debian-12"}, {"device_name": "data", "disk_size_gb": 100}]
    node = driver.create("instance_template", **template(disk=disks, tags=["ssh"], can_ip_forward=True))
    config = {"name": "login", "source_instance_template": node["self_link_unique"], "can_ip_forward": False}
    login = driver.create("instance_from_template", **config, boot_disk=boot(size=40), labels={"team": "ml"})

    assert cloud.get(f"{IN_ZONE}/disks/login")["sizeGb"] == "40"
    assert ([disk["device_name"] for disk in login["attached_disk"]], login["tags"]) == (["data"], ["ssh"])
    assert (login["can_ip_forward"], login.plan().action) == (False, "no-op")

    again = driver.resource("instance_from_template")
    again.import_("login")
    assert again.plan(login.config).action == "no-op"


def test_the_data_source_finds_a_vm_by_name_or_link(driver):
    solo = driver.create("instance", **vm(labels={"team": "db"}))

    for arguments in ({"name": "solo"}, {"self_link": solo["self_link"]}):
        found = driver.data("instance", **arguments).state
        assert (found["instance_id"], found["zone"], found["labels"]["team"]) == (solo["instance_id"], ZONE, "db")
    assert "was not found" in driver.data("instance", name="nobody", check=False).errors[0].detail


def test_another_named_reservation_replaces_instead_of_stopping_in_vain(driver, cloud):
    def naming(name):
        shape = {"count": "1", "instanceProperties": {"machineType": "n2-standard-2"}}
        body = {"name": name, "specificReservationRequired": True, "specificReservation": shape}
        cloud.write("POST", f"{IN_ZONE}/reservations", body)
        target = {"key": "compute.googleapis.com/reservation-name", "values": [name]}
        return [{"type": "SPECIFIC_RESERVATION", "specific_reservation": [target]}]

    solo = driver.create("instance", **stoppable(machine_type="n2-standard-2", reservation_affinity=naming("one")))
    assert solo.edit(reservation_affinity=naming("two")).action == "replace"
    assert (cloud.get(SOLO)["reservationAffinity"]["values"], solo.plan().action) == (["two"], "no-op")
