"""Reservations change in place, and give up capacity only when told to."""

import pytest

from tests.e2e.official.samples_capacity import RESERVATION_SAMPLES, reservation, shared_with
from tests.support.cloud import IN_ZONE
from tests.support.group_site import summaries
from tests.support.template_configs import GLOBAL, template
from tests.support.terraform import PROJECT, ZONE

PATH = f"{IN_ZONE}/reservations/pool"
RELEASE = ["This would release reserved capacity"]
LARGER_VMS = reservation(shape={"machine_type": "n2-standard-8"})


@pytest.fixture
def pool(driver):
    return driver.create("reservation", **reservation(8))


def updated(pool, cloud, config):
    """The reservation in Google Cloud after an edit, which must be in place and must settle."""
    made = cloud.get(PATH)["id"]
    assert (pool.apply(config).action, pool.plan().action, cloud.get(PATH)["id"]) == ("update", "no-op", made)
    return cloud.get(PATH)


def test_life_cycle(driver, cloud):
    pool = driver.create("reservation", **RESERVATION_SAMPLES["full reservation"][1])
    assert (pool.plan().action, pool["status"], pool["block_names"]) == ("no-op", "READY", [])
    assert pool["delete_at_time"]
    found = driver.data("reservation", name="pool", zone=ZONE).state
    assert (found["id"], found["specific_reservation"]) == (pool["id"], pool["specific_reservation"])
    pool.destroy()
    assert cloud.get(PATH) is None


@pytest.mark.parametrize("count", [10, 6])
def test_the_count_changes_in_place(pool, cloud, count):
    assert updated(pool, cloud, reservation(count))["specificReservation"]["count"] == str(count)


def test_growing_into_a_stockout_keeps_what_is_held(pool, emulator):
    emulator.set_capacity(ZONE, "n2", 9)
    (failure,) = pool.apply(reservation(10), check=False).errors
    assert ("not a quota" in failure.detail, pool["specific_reservation"][0]["count"]) == (True, 8)


def test_drift_is_undone(pool, cloud):
    cloud.write("POST", f"{PATH}/resize", {"specificSkuCount": 3})
    assert updated(pool, cloud, pool.config)["specificReservation"]["count"] == "8"


def test_the_time_of_deletion_changes_in_place(pool, cloud):
    assert updated(pool, cloud, reservation(8, delete_at_time="2099-06-01T12:00:00Z"))["deleteAtTime"][:7] == "2099-06"
    assert updated(pool, cloud, reservation(8, delete_after_duration=[{"seconds": "86400"}]))["deleteAtTime"] < "2099"
    assert "deleteAtTime" not in updated(pool, cloud, reservation(8))


def test_sharing_with_services_changes_in_place(driver, cloud):
    gpus = reservation(shape={"machine_type": "g2-standard-4"})
    pool = driver.create("reservation", **gpus)
    config = gpus | {"reservation_sharing_policy": [{"service_share_type": "ALLOW_ALL"}]}
    assert updated(pool, cloud, config)["reservationSharingPolicy"] == {"serviceShareType": "ALLOW_ALL"}


def test_maintenance_settings(driver, cloud):
    config = reservation(shape={"machine_type": "n2-standard-4", "maintenance_interval": "PERIODIC"})
    pool = driver.create("reservation", **config)
    assert cloud.get(PATH, "beta")["specificReservation"]["instanceProperties"]["maintenanceInterval"] == "PERIODIC"
    for wanted in (True, False):
        changed = updated(pool, cloud, config | {"enable_emergent_maintenance": wanted})
        assert changed.get("enableEmergentMaintenance", False) is wanted


def test_a_delete_outlasts_a_vm_that_is_leaving(pool, emulator, cloud):
    emulator.fail("reservations.delete", status=400, reason="resourceInUseByAnotherResource")
    pool.destroy()
    assert (cloud.get(PATH), len(cloud.calls("reservations.delete"))) == (None, 2)


def consumers(cloud, *projects):
    return {cloud.get(f"projects/{project}")["defaultServiceAccount"].partition("-")[0] for project in projects}


def test_projects_come_and_go(pool, cloud):
    for projects in (["team-a"], ["team-a", "team-b"], ["team-b", "team-c"]):
        settings = updated(pool, cloud, reservation(8, share_settings=shared_with(*projects)))["shareSettings"]
        assert settings["projectMap"].keys() == consumers(cloud, *projects)
    alone = updated(pool, cloud, reservation(8, share_settings=[{"share_type": "LOCAL"}]))
    assert alone["shareSettings"] == {"shareType": "LOCAL"}


def test_after_an_import_ids_take_the_place_of_numbers_without_unsharing(driver, cloud):
    config = driver.create("reservation", **reservation(share_settings=shared_with("team-a", "team-b"))).config
    imported = driver.resource("reservation")
    imported.import_("pool")
    assert updated(imported, cloud, config)["shareSettings"]["projectMap"].keys() == consumers(
        cloud, "team-a", "team-b"
    )


def test_a_new_description_releases_nothing(pool):
    step = pool.plan(reservation(8, description="Inference", deletion_policy="DELETE"))
    assert (step.action, summaries(step.warnings)) == ("no-op", ["Change needs a replacement"])


def test_a_new_template_releases_nothing(driver):
    def vms(name):
        source = driver.create(GLOBAL, **template(name=name))["self_link"]
        return reservation(specific_reservation=[{"count": 1, "source_instance_template": source}])

    pool = driver.create("reservation", **vms("first"))
    assert pool.plan().warnings == []
    step = pool.plan(vms("second"))
    assert (step.action, summaries(step.warnings)) == ("no-op", ["Change needs a replacement"])


@pytest.mark.parametrize("edit", [LARGER_VMS, {"name": "other"}, {"specific_reservation_required": True}])
def test_a_replacement_needs_consent_in_the_resource(driver, pool, cloud, edit):
    driver.configure(deletion_policy="DELETE")
    assert summaries(pool.edit(check=False, **edit).errors) == RELEASE
    assert cloud.calls("reservations.delete") == []
    assert pool.edit(deletion_policy="DELETE", **edit).action == "replace"


def test_what_is_abandoned_is_not_released(pool, cloud):
    pool.edit(deletion_policy="ABANDON")
    assert (pool.edit(name="other").action, cloud.get(PATH)["status"]) == ("replace", "READY")


@pytest.mark.parametrize("form", [f"projects/{PROJECT}/{PATH}", f"{PROJECT}/{ZONE}/pool", f"{ZONE}/pool", "pool"])
def test_import(driver, pool, form):
    imported = driver.resource("reservation")
    imported.import_(form)
    assert imported.plan(pool.config).action == "no-op"


def listed(*projects):
    return reservation(share_settings=[{"share_type": "SPECIFIC_PROJECTS", "projects": list(projects)}])


def test_a_plain_list_of_projects_changes_in_place(driver, cloud):
    pool = driver.create("reservation", **listed("team-a"))
    assert cloud.get(PATH)["shareSettings"]["projectMap"].keys() == consumers(cloud, "team-a")
    assert pool.plan(reservation(share_settings=shared_with("team-a"))).action == "no-op"
    for projects in (["team-a", "team-b"], ["team-c", "team-b"]):
        assert updated(pool, cloud, listed(*projects))["shareSettings"]["projectMap"].keys() == consumers(
            cloud, *projects
        )


def test_state_that_has_both_forms_keeps_its_projects(driver, cloud):
    pool, (number,) = driver.create("reservation", **listed("team-a")), consumers(cloud, "team-a")
    pool.state["share_settings"][0]["project_map"] = [{"id": number, "project_id": number}]
    assert pool.plan().action == "no-op"
    settings = updated(pool, cloud, listed("team-a", "team-b"))["shareSettings"]
    assert settings["projectMap"].keys() == consumers(cloud, "team-a", "team-b")


def test_an_import_matches_ids_with_numbers(driver, cloud, emulator):
    driver.create("reservation", **listed("team-a", "team-b"))
    numbers, imported = consumers(cloud, "team-a", "team-b"), driver.resource("reservation")
    imported.import_("pool")
    emulator.calls.clear()
    for projects in (numbers, ["team-a", "team-b"]):
        for config in (listed(*projects), reservation(share_settings=shared_with(*projects))):
            assert imported.plan(config).action == "no-op"
    assert imported.plan(listed("team-a")).action == "update"
    assert {(call.method_id, "/beta/" in call.path) for call in emulator.calls} == {("reservations.get", False)}


def test_tags_are_bound_at_creation_and_release_nothing(driver, cloud):
    pool = driver.create("reservation", **reservation(params=[{"resource_manager_tags": {"tagKeys/1": "tagValues/2"}}]))
    assert cloud.calls("reservations.insert")[0].body["params"] == {"resourceManagerTags": {"tagKeys/1": "tagValues/2"}}
    assert (pool.plan().action, pool.plan().warnings) == ("no-op", [])
    step = pool.plan(reservation(deletion_policy="DELETE"))
    assert (step.action, summaries(step.warnings)) == ("no-op", ["Change needs a replacement"])
