"""Resource policies of every kind."""

import pytest

from gcefleet.terraform.values import DiagnosticError
from tests.support.terraform import PROJECT, REGION

KIND = "resource_policy"
PATH = f"projects/{PROJECT}/regions/{REGION}/resourcePolicies/policy"
DAILY = {"daily_schedule": [{"days_in_cycle": 1, "start_time": "4:00"}]}
HOURLY = {"hourly_schedule": [{"hours_in_cycle": 6, "start_time": "04:00"}]}
WEEKLY = {"weekly_schedule": [{"day_of_weeks": [{"day": day, "start_time": "04:00"} for day in ("MONDAY", "FRIDAY")]}]}
EXTRAS = {
    "retention_policy": [{"max_retention_days": 7}],
    "snapshot_properties": [{"labels": {"a": "1", "b": "2"}, "storage_locations": ["us"], "guest_flush": True}],
}
START, STOP = {"vm_start_schedule": [{"schedule": "0 8 * * *"}]}, {"vm_stop_schedule": [{"schedule": "0 20 * * *"}]}


def snapshots(schedule, **rest):
    return {"name": "policy", "snapshot_schedule_policy": [{"schedule": [schedule], **rest}]}


def one(block, **arguments):
    return {"name": "policy", block: [arguments]}


@pytest.mark.parametrize(
    "config",
    [
        one("group_placement_policy", collocation="COLLOCATED"),
        one("group_placement_policy", collocation="COLLOCATED", vm_count=2, max_distance=2),
        one("group_placement_policy", collocation="COLLOCATED", gpu_topology="1x72"),
        one("group_placement_policy", collocation="", availability_domain_count=3),
        one("workload_policy", type="HIGH_THROUGHPUT", max_topology_distance="BLOCK"),
        one("instance_schedule_policy", time_zone="UTC", **START, **STOP),
        one("disk_consistency_group_policy", enabled=True),
        one("disk_consistency_group_policy", enabled=False),
        snapshots(DAILY, **EXTRAS),
        snapshots(HOURLY, retention_policy=[{"max_retention_days": 7, "on_source_disk_delete": ""}]),
        snapshots(WEEKLY, snapshot_properties=[{"guest_flush": False}]),
    ],
)
def test_each_kind_is_created_imported_and_destroyed(driver, cloud, config):
    policy, imported = driver.create(KIND, **config), driver.resource(KIND)
    imported.import_(PATH)
    assert (policy.plan().action, imported.plan(config).action) == ("no-op", "no-op")
    policy.destroy()
    assert cloud.get(PATH) is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (snapshots(DAILY), snapshots(WEEKLY, **EXTRAS)),
        (snapshots(WEEKLY, **EXTRAS), snapshots(HOURLY)),
        (snapshots(DAILY, **EXTRAS), snapshots(DAILY, snapshot_properties=[{"labels": {"a": "3"}}])),
        (snapshots(DAILY) | {"description": "Old"}, snapshots(DAILY)),
        (
            one("instance_schedule_policy", time_zone="UTC", **START),
            one("instance_schedule_policy", time_zone="Asia/Tokyo", **STOP),
        ),
        (
            one("group_placement_policy", collocation="COLLOCATED", max_distance=2),
            one("group_placement_policy", collocation="COLLOCATED", max_distance=2) | {"description": "New"},
        ),
    ],
)
def test_an_edit_is_made_in_place_and_leaves_nothing_behind(driver, before, after):
    policy = driver.create(KIND, **before)
    assert policy.apply(after).action == "update"
    assert policy.plan().action == "no-op"


@pytest.mark.parametrize(
    "changes", [{"name": "other"}, {"region": "us-east1"}, {"workload_policy": [{"type": "HIGH_THROUGHPUT"}]}]
)
def test_what_cannot_be_patched_replaces(driver, changes):
    policy = driver.create(KIND, **one("workload_policy", type="HIGH_AVAILABILITY"))
    assert policy.edit(**changes).action == "replace"
    assert policy.plan().action == "no-op"


@pytest.mark.parametrize(
    ("import_id", "identity"),
    [
        (f"{PROJECT}/{REGION}/policy", None),
        (f"{REGION}/policy", None),
        ("policy", None),
        ("", {"name": "policy", "region": None, "project": None}),
        ("", {"name": "policy", "region": REGION, "project": PROJECT}),
    ],
)
def test_import_forms(driver, import_id, identity):
    driver.create(KIND, **snapshots(DAILY))
    imported = driver.resource(KIND)
    imported.import_(import_id, identity)
    assert imported["id"] == PATH
    assert imported.stored.identity == {"name": "policy", "region": REGION, "project": PROJECT}


@pytest.mark.parametrize(("import_id", "summary"), [("a/b/c/d", "Invalid import id"), ("absent", "Nothing to import")])
def test_an_import_of_nothing_is_an_error(driver, import_id, summary):
    try:
        [error] = driver.resource(KIND).import_(import_id, check=False).errors
    except DiagnosticError as failure:  # The plugin's edge turns it into the same diagnostic.
        error = failure.diagnostic
    assert error.summary == summary


@pytest.mark.parametrize(
    ("config", "path"),
    [
        (snapshots(DAILY) | one("group_placement_policy", vm_count=2), ("snapshot_schedule_policy",)),
        (snapshots({}), ("snapshot_schedule_policy", 0, "schedule", 0)),
        (one("instance_schedule_policy", time_zone="UTC"), ("instance_schedule_policy", 0)),
        (one("group_placement_policy", collocation="NEAR"), ("group_placement_policy", 0, "collocation")),
        (one("group_placement_policy", max_distance=9), ("group_placement_policy", 0, "max_distance")),
    ],
)
def test_bad_input(driver, config, path):
    step = driver.resource(KIND).apply(config, check=False)
    assert ([error.path for error in step.errors], step.state) == ([path], None)


def test_each_call_of_an_update_failed_in_turn_is_reported_and_made_up_for(driver, emulator):
    policy = driver.create(KIND, **snapshots(DAILY))
    emulator.calls.clear()
    policy.edit(description="First")
    for skip in range(len(emulator.calls)):
        emulator.fail(None, 403, "forbidden", "Not today.", skip=skip)
        [error] = policy.edit(description=str(skip), check=False).errors
        assert "Not today." in error.detail
        assert policy["id"] == PATH
        emulator.settle()
        assert policy.apply().state["description"] == str(skip)


def test_deletion_policy(driver, cloud):
    policy = driver.create(KIND, **snapshots(DAILY), deletion_policy="PREVENT")
    assert [error.path for error in policy.destroy(check=False).errors] == [("deletion_policy",)]
    assert policy.edit(deletion_policy="ABANDON").action == "update"
    assert policy.destroy().state is None
    assert cloud.get(PATH)["name"] == "policy"
    assert cloud.calls("resourcePolicies.patch") == []
