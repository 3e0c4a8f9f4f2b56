"""After an apply is cut short, the next one takes up what is ours, and nothing else."""

import pytest

from gcefleet.compute import operations
from tests.e2e.official.samples import SAMPLES, template
from tests.support.cloud import IN_ZONE
from tests.support.cutting import cut_short, new_command
from tests.support.group_site import summaries
from tests.support.vm_site import SOLO, boot, stoppable, vm

DISK, DISK_PATH = {"name": "data", "size": 10}, f"{IN_ZONE}/disks/data"
UNNAMED = template(name=None, name_prefix="node-")
MEMBERS = ("per_instance_config",)
ONE_OF_EACH = {each.kind: name for name, each in reversed(SAMPLES.items()) if not each.kind.endswith(MEMBERS)}
QUICK = ("attached_disk", "resize_request")


def prepared(driver, name):
    sample = SAMPLES[name]
    for needed in sample.needs:
        driver.create(SAMPLES[needed].kind, **SAMPLES[needed].config)
    return sample


def templates(cloud):
    return sorted(each["name"] for each in cloud.get("global/instanceTemplates").get("items", []))


def killed(driver, kind, config, at="wait"):
    resource = driver.resource(kind)
    assert cut_short(resource, config, at)
    return resource


@pytest.mark.parametrize("how", ["kill", "ctrl-c"])
@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if kind in QUICK else pytest.mark.long) for kind, name in ONE_OF_EACH.items()]
)
def test_a_create_cut_at_each_call_is_made_once(driver, emulator, name, how):
    sample = prepared(driver, name)
    for at in range(100):
        resource = driver.resource(sample.kind)
        emulator.calls.clear()
        if not cut_short(resource, sample.config, at, how):
            break
        assert not resource.tainted
        assert resource.apply().action != "replace"
        assert resource.plan().action == "no-op"
        assert not [call for call in emulator.calls if call.http_method == "DELETE"], at
        resource.destroy()
        emulator.settle()
    assert 1 < at < 99


def test_twins_without_names_each_get_their_own(driver, cloud):
    other = killed(driver, "instance_template", UNNAMED | {"machine_type": "n2-standard-8"})
    first = killed(driver, "instance_template", UNNAMED)
    made = templates(cloud)
    second = driver.resource("instance_template")

    first.apply()
    second.apply(UNNAMED)
    other.apply()

    assert sorted([first["name"], other["name"]]) == made
    assert templates(cloud) == sorted([*made, second["name"]])
    assert (first["machine_type"], other["machine_type"]) == ("n2-standard-4", "n2-standard-8")


def test_an_unnamed_template_that_terraform_got_is_not_given_to_a_twin(driver):
    first = driver.create("instance_template", **UNNAMED)
    driver.configure()

    assert driver.create("instance_template", **UNNAMED)["name"] != first["name"]


def test_an_unnamed_template_with_other_settings_is_pointed_out(driver, cloud):
    web = killed(driver, "instance_template", UNNAMED)
    [stray] = templates(cloud)
    new_command(driver, "apply")

    [warning] = web.apply(UNNAMED | {"metadata": {"edited": "yes"}}).warnings

    assert stray in warning.detail
    assert web["name"] != stray


def test_a_result_that_was_never_saved_is_taken_up_only_unedited(driver):
    made = driver.create("disk", **DISK)
    driver.configure()

    assert driver.resource("disk").apply(DISK | {"size": 20}, check=False).state is None
    assert driver.create("disk", **DISK)["disk_id"] == made["disk_id"]


def test_what_terraform_has_shown_is_forgotten(driver):
    driver.create("disk", **DISK).plan()
    driver.configure()

    [problem] = driver.resource("disk").apply(DISK, check=False).errors

    assert f'to = google_compute_disk.NAME\n    id = "projects/fleet-test/{DISK_PATH}"' in problem.detail


def test_an_edit_in_between_is_made_in_place(driver, cloud):
    solo = killed(driver, "instance", vm(labels={"a": "1"}))
    before = cloud.vm_ids()

    solo.apply(stoppable(machine_type="n2-standard-8", labels={"a": "2"}))

    actual = cloud.get(SOLO)
    assert (actual["status"], actual["labels"]["a"], solo["machine_type"]) == ("RUNNING", "2", "n2-standard-8")
    assert (cloud.vm_ids(), solo.plan().action) == (before, "no-op")


def test_an_edit_that_needs_a_replacement_is_left_to_the_next_plan(driver, cloud):
    solo = killed(driver, "instance", vm())
    before = cloud.vm_ids()
    driver.broken_promises = lambda *_: []

    step = solo.apply(vm(boot_disk=boot(image="debian-cloud/debian-11")))

    assert summaries(step.warnings) == ["Recovered", "The configuration has changed since"]
    assert (cloud.vm_ids(), solo.plan().action) == (before, "replace")


def test_one_that_was_remade_by_somebody_else_is_not_adopted(driver, cloud):
    disk = killed(driver, "disk", DISK)
    cloud.write("DELETE", DISK_PATH)
    cloud.write("POST", f"{IN_ZONE}/disks", {"name": "data", "sizeGb": 10})

    step = disk.apply(check=False)

    assert (step.state, "import {" in step.errors[0].detail) == (None, True)


def test_an_attachment_that_was_remade_by_somebody_else_is_not_adopted(driver, cloud):
    sample = prepared(driver, "attached disk")
    attached = killed(driver, sample.kind, sample.config)
    cloud.write("POST", f"{SOLO}/detachDisk?deviceName={cloud.get(SOLO)['disks'][1]['deviceName']}")
    cloud.write("POST", f"{SOLO}/attachDisk", {"source": f"projects/fleet-test/{DISK_PATH}"})

    step = attached.apply(check=False)

    assert (step.state, "import {" in step.errors[0].detail) == (None, True)


def test_without_its_operation_nothing_is_adopted(driver, cloud):
    disk = killed(driver, "disk", DISK)
    for operation in cloud.get(f"{IN_ZONE}/operations")["items"]:
        cloud.request("DELETE", f"{IN_ZONE}/operations/{operation['name']}")

    step = disk.apply(check=False)

    assert (step.state, "import {" in step.errors[0].detail) == (None, True)


def test_a_failure_to_look_makes_nothing(driver, emulator, cloud):
    web = killed(driver, "instance_template", UNNAMED)
    emulator.fail("globalOperations.list", 403, "forbidden")

    assert web.apply(check=False).errors
    web.apply()

    assert templates(cloud) == [web["name"]]


def test_an_interrupted_insert_that_then_fails_leaves_state(driver, emulator):
    emulator.set_capacity("us-central1-a", "n2", 0)
    solo = driver.resource("instance")
    cut_short(solo, vm(), "instances", "ctrl-c")

    solo.refresh()

    assert solo.state is None


@pytest.mark.parametrize("how", ["kill", "ctrl-c"])
def test_the_later_steps_of_a_create_are_taken(driver, cloud, how):
    network = driver.resource("network")
    cut_short(network, {"name": "closed", "delete_default_routes_on_create": True}, "wait", how)

    network.apply()

    routes = [each for each in cloud.get("global/routes")["items"] if each["network"].endswith("/closed")]
    assert "0.0.0.0/0" not in [route["destRange"] for route in routes]
    assert network.plan().action == "no-op"


@pytest.mark.parametrize("at", ["stop", "setMachineType", "start"])
def test_a_vm_that_we_stopped_is_started(driver, cloud, emulator, at):
    solo = driver.create("instance", **stoppable())
    assert cut_short(solo, stoppable(machine_type="n2-standard-8"), at)

    solo.apply()

    assert (cloud.get(SOLO)["status"], solo["machine_type"]) == ("RUNNING", "n2-standard-8")
    assert solo.plan().action == "no-op"


def test_a_vm_that_somebody_stopped_again_stays_stopped(driver, cloud, emulator):
    solo = driver.create("instance", **stoppable())
    cut_short(solo, stoppable(machine_type="n2-standard-8"), "stop")
    emulator.settle()
    cloud.write("POST", f"{SOLO}/start")
    cloud.write("POST", f"{SOLO}/stop")

    solo.apply()

    assert cloud.get(SOLO)["status"] == "TERMINATED"


@pytest.mark.parametrize(("born", "ours"), [("2026-01-01T00:00:01Z", True), ("2026-01-01T00:00:00-08:00", False)])
def test_without_a_target_id_the_times_decide(born, ours):
    assert operations.is_target({"creationTimestamp": born}, {"endTime": "2026-01-01T00:00:05Z"}) == ours
