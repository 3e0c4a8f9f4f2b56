"""Recovery from Google's operations alone, and what is never taken for ours."""

import pytest

from tests.e2e.official.samples import template
from tests.support.cloud import IN_ZONE
from tests.support.cutting import cut_short, new_command, new_runner
from tests.support.group_site import Site, metadata, named, summaries
from tests.support.vm_site import SOLO, stoppable, vm

DISK = {"name": "data", "size": 10}
UNNAMED = template(name=None, name_prefix="node-")
FOUR = ["db-0", "db-1", "db-2", "db-3"]


@pytest.fixture
def site(driver, cloud):
    site = Site(driver, cloud, regional=False)
    site.group()
    return site


@pytest.fixture(params=["same folder", "new folder"])
def next_run(request, driver):
    return driver.configure if request.param == "same folder" else lambda: new_runner(driver)


def killed(driver, kind, config, at="wait"):
    resource = driver.resource(kind)
    assert cut_short(resource, config, at)
    new_runner(driver)
    return resource


def member_config(site, kind, name="db-0"):
    own = {"name": name, "remove_instance_on_destroy": True} if kind == "per_instance_config" else {"names": [name]}
    return site.in_group | own


def deletions(emulator):
    return [call.method_id for call in emulator.calls if "delete" in call.method_id]


@pytest.mark.parametrize("how", ["error", "kill"])
@pytest.mark.parametrize("kind", ["per_instance_config", "bulk_per_instance_config"])
def test_a_failed_operation_proves_nothing(site, driver, emulator, cloud, next_run, kind, how):
    emulator.fail("instanceGroupManagers.createInstances", 403, "quotaExceeded", when="operation")
    member, config = driver.resource(kind), member_config(site, kind)
    assert member.apply(config, check=False).errors if how == "error" else cut_short(member, config, "createInstances")
    emulator.settle()
    site.behind_our_back("createInstances", {"instances": [{"name": "db-0", "preservedState": metadata(by="them")[0]}]})
    theirs = cloud.vm_ids()
    next_run()

    assert summaries(member.apply(check=False).errors) == ["The member already exists"]
    member.destroy()

    assert (cloud.vm_ids(), site.metadata_of("db-0")["by"]) == (theirs, "them")


@pytest.mark.parametrize("how", ["error", "kill"])
def test_a_failed_insert_proves_nothing(driver, emulator, cloud, next_run, how):
    emulator.fail("disks.insert", 403, "quotaExceeded", when="operation")
    disk = driver.resource("disk")
    assert disk.apply(DISK, check=False).errors if how == "error" else cut_short(disk, DISK, "disks")
    emulator.settle()
    cloud.write("POST", f"{IN_ZONE}/disks", {"name": "data", "sizeGb": 10})
    next_run()

    assert "import {" in disk.apply(check=False).errors[0].detail
    disk.destroy()

    assert cloud.get(f"{IN_ZONE}/disks/data")


@pytest.mark.parametrize("then", ["apply", "destroy"])
def test_a_vm_that_cannot_be_read_back_is_in_state(driver, emulator, cloud, then):
    emulator.fail("instances.get", 403, "forbidden", times=100)
    solo = driver.resource("instance")
    assert solo.apply(vm(), check=False).errors
    emulator.control("clear", {})
    made = cloud.vm_ids()
    new_runner(driver)

    getattr(solo, then)()

    assert (list(made), cloud.vm_ids()) == (["solo"], made if then == "apply" else {})


def test_a_killed_create_converges(driver, cloud):
    solo = killed(driver, "instance", vm())
    made = cloud.vm_ids()

    assert summaries(solo.apply().warnings) == ["Recovered"]
    assert (cloud.vm_ids(), solo.plan().action) == (made, "no-op")


def test_an_unnamed_template_is_made_once(driver, cloud):
    web = killed(driver, "instance_template", UNNAMED)

    web.apply()

    assert [each["name"] for each in cloud.get("global/instanceTemplates")["items"]] == [web["name"]]


def test_an_unnamed_template_that_cannot_be_proven_ours_is_named(driver, emulator, cloud):
    web = killed(driver, "instance_template", UNNAMED)
    [stray] = cloud.get("global/instanceTemplates")["items"]
    emulator.control("expire", {})

    [warning] = web.apply().warnings

    assert (stray["name"] in warning.detail, web["name"] == stray["name"]) == (True, False)


@pytest.mark.parametrize("count", [1, 4, 100])
def test_a_killed_bulk_create_converges(site, driver, cloud, count):
    names = [f"db-{number}" for number in range(count)]
    bulk = killed(driver, "bulk_per_instance_config", site.in_group | {"names": names}, "createInstances")
    made = cloud.vm_ids()

    bulk.apply()

    assert (sorted(made), cloud.vm_ids(), bulk.plan().action) == (sorted(names), made, "no-op")


def test_a_killed_growth_converges(site, driver, cloud):
    bulk = site.bulk(named("db-0"))
    assert cut_short(bulk, site.in_group | {"instances": named(*FOUR)}, "createInstances")
    made = cloud.vm_ids()
    new_runner(driver)

    bulk.apply()

    assert (sorted(made), cloud.vm_ids(), bulk.plan().action) == (FOUR, made, "no-op")


@pytest.mark.parametrize("kind", ["per_instance_config", "bulk_per_instance_config"])
def test_a_member_that_somebody_remade_is_not_taken_up(site, driver, emulator, cloud, next_run, kind):
    member = driver.resource(kind)
    assert cut_short(member, member_config(site, kind), "createInstances")
    site.behind_our_back("deleteInstances", {"instances": [cloud.vms()["db-0"]["selfLink"]]})
    site.behind_our_back("createInstances", {"instances": [{"name": "db-0", "preservedState": metadata(by="them")[0]}]})
    next_run()

    assert summaries(member.apply(check=False).errors) == ["The member already exists"]


def test_another_states_create_is_not_taken_up(driver, tmp_path, monkeypatch):
    killed(driver, "disk", DISK)
    monkeypatch.chdir(tmp_path)
    driver.configure()

    step = driver.resource("disk").apply(DISK, check=False)

    assert (step.state, "import {" in step.errors[0].detail) == (None, True)


@pytest.mark.parametrize("at", ["stop", "setMachineType"])
def test_a_vm_that_we_stopped_is_started(driver, cloud, at):
    solo = driver.create("instance", **stoppable())
    assert cut_short(solo, stoppable(machine_type="n2-standard-8"), at)
    cloud.get(SOLO)
    new_runner(driver)

    solo.apply()

    assert (cloud.get(SOLO)["status"], solo["machine_type"], solo.plan().action) == (
        "RUNNING",
        "n2-standard-8",
        "no-op",
    )


def test_a_vm_that_we_stopped_is_started_without_a_refresh(driver, cloud):
    solo = driver.create("instance", **stoppable())
    assert cut_short(solo, stoppable(machine_type="n2-standard-8"), "stop")
    cloud.get(SOLO)
    new_runner(driver)

    solo.apply(refresh=False)

    assert cloud.get(SOLO)["status"] == "RUNNING"


def test_a_vm_whose_stop_has_expired_is_said_to_be_down(driver, emulator, cloud, next_run):
    solo = driver.create("instance", **stoppable())
    assert cut_short(solo, stoppable(machine_type="n2-standard-8"), "setMachineType")
    emulator.settle()
    emulator.control("expire", {})
    next_run()

    assert summaries(solo.apply().warnings) == ["A VM is down"]


def test_a_vm_that_an_operator_stopped_stays_down_in_silence(driver, cloud):
    solo = driver.create("instance", **stoppable())
    cloud.write("POST", f"{SOLO}/stop")
    new_runner(driver)

    assert (solo.apply().warnings, cloud.get(SOLO)["status"]) == ([], "TERMINATED")


def test_a_destroy_names_what_a_killed_apply_left(site, driver, cloud):
    kept = driver.create("address", name="front")
    killed(driver, "disk", DISK)
    killed(driver, "bulk_per_instance_config", site.in_group | {"names": FOUR}, "createInstances")
    new_command(driver, "destroy")

    [warning] = [each for each in kept.destroy().warnings if "not in state" in each.summary]

    assert all(name in warning.detail for name in ("disks/data", *FOUR, "To remove them"))


@pytest.mark.parametrize("kind", ["bulk_per_instance_config", "instance_group_manager"])
def test_a_wait_that_failed_is_carried_on(site, driver, emulator, cloud, next_run, kind):
    emulator.set_capacity("us-central1-a", "n2", 3)
    own = site.in_group | {"names": FOUR} if "bulk" in kind else site.group_config(name="web", target_size=4)
    config = own | {"wait_for_instances": True}
    fleet = driver.resource(kind)
    assert fleet.apply(config | {"timeouts": {"create": "500ms"}}, check=False).errors
    running = {name: each["id"] for name, each in cloud.vms().items() if each["status"] == "RUNNING"}
    emulator.set_capacity("us-central1-a", "n2", 4)
    next_run()

    step = fleet.apply(config)

    assert (len(running), len(cloud.vms()), deletions(emulator)) == (3, 4, [])
    assert running.items() <= cloud.vm_ids().items()
    assert ("A tainted resource is kept" in summaries(step.warnings), fleet.plan().action) == (True, "no-op")


def test_what_somebody_added_to_a_recovered_vm_waits_for_a_plan_that_shows_it(driver, cloud):
    solo = killed(driver, "instance", vm(tags=["db"]))
    tags = cloud.get(SOLO)["tags"]
    cloud.write("POST", f"{SOLO}/setTags", tags | {"items": ["db", "theirs"]})
    driver.broken_promises = lambda *_: []

    assert summaries(solo.apply().warnings) == ["Recovered", "The configuration has changed since"]
    assert (cloud.get(SOLO)["tags"]["items"], solo.plan().action) == (["db", "theirs"], "update")


@pytest.mark.parametrize("kind", ["per_instance_config", "bulk_per_instance_config"])
def test_what_somebody_added_to_a_recovered_config_waits_too(site, driver, kind):
    member = killed(driver, kind, member_config(site, kind), "createInstances")
    theirs = {"name": "db-0", "preservedState": metadata(by="them")[0]}
    site.behind_our_back("updatePerInstanceConfigs", {"perInstanceConfigs": [theirs]})
    driver.broken_promises = lambda *_: []

    assert "The configuration has changed since" in summaries(member.apply().warnings)
    assert "them" in str(member.state)


def test_an_unnamed_template_is_made_beside_an_unfinished_create(driver, emulator):
    emulator.fail("instances.get", 403, "forbidden", times=100)
    solo = driver.resource("instance")
    assert solo.apply(vm(), check=False).errors
    emulator.control("clear", {})
    solo.refresh()

    assert driver.create("instance_template", **UNNAMED)["name"].startswith("node-")
