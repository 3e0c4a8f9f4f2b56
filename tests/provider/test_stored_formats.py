import json

import pytest

from gcefleet.compute.catalog import RESOURCES
from gcefleet.terraform.plugin.interface import Stored
from gcefleet.terraform.values import DiagnosticError
from tests.e2e.official.samples import group, template

POLICY = "google_compute_resource_policy"
OFFICIAL_PRIVATE = {"e2bfb730-ecaa-11e6-8f88-34363bc7c4c0": {"create": 900000000000}, "schema_version": "0"}


@pytest.fixture
def fleet(driver):
    driver.create("instance_template", **template())
    return driver.create("instance_group_manager", **group(target_size=1))


def test_upgrade_drops_strangers_and_fills_in_defaults(driver):
    retention = {"max_retention_days": 3, "gone": 1}
    stored = {"name": "p", "gone": "x", "snapshot_schedule_policy": [{"retention_policy": [retention]}]}

    state = driver.provider.upgrade_state(POLICY, 0, stored | {"timeouts": {"create": "1m"}})

    assert "gone" not in state
    assert state["snapshot_schedule_policy"][0]["retention_policy"] == [
        {"max_retention_days": 3, "on_source_disk_delete": "KEEP_AUTO_SNAPSHOTS"}
    ]
    assert (state["workload_policy"], state["timeouts"]) == ([], {"create": "1m", "update": None, "delete": None})


def test_a_later_schema_version_is_refused(driver):
    with pytest.raises(DiagnosticError, match="schema version 1"):
        driver.provider.upgrade_state(POLICY, 1, {"name": "p"})


def test_the_official_providers_private_state_survives_beside_ours(fleet):
    fleet.stored = Stored(fleet.state, json.dumps(OFFICIAL_PRIVATE).encode())

    fleet.edit(target_size=2)

    private = json.loads(fleet.stored.private)
    assert private.pop("gcefleet")["version"] == 1
    assert private == OFFICIAL_PRIVATE


def test_later_private_state_is_refused(fleet):
    fleet.stored = Stored(fleet.state, b'{"gcefleet": {"version": 2}}')

    with pytest.raises(DiagnosticError, match="Upgrade gcefleet"):
        fleet.refresh()


IMAGE = {"image_spelling": "debian-12", "image_family": ["images/a", "debian-12"]}
# Every key that version 1 was released with.
RELEASED = {
    "address": {"unlabelled": True, "imported": True},
    "network": {"unfinished": True, "pending_insert": ["projects/p/global", "id"]},
    "attached_disk": {"interface": ""},
    "disk": IMAGE | {"once_created": {"image_spelling": "debian-11"}},
    "instance": IMAGE | {"owed_status": "RUNNING", "declares_gpus": True},
    "instance_template": {"used_by": []},
    "instance_group_manager": {"configured_size": 0, "named_members": 2, "unnamed_members": 0}
    | {"census": {"running": 0, "names": [], "versions": [["", "templates/a", 2, "?"]]}},
    "per_instance_config": {"needs": {"a": "REPLACE"}, "stalled": {"a": "Full."}, "creating_members": True}
    | {"census": {"idle": True, "?": True, "rollout": ["REFRESH", "REPLACE"]}},
    "bulk_per_instance_config": {"bulk_mode": False, "other_members": 0}
    | {"census": {"stopped": ["a"], "REFRESH": ["a"], "RESTART": ["b"], "REPLACE": ["c"]}},
}


@pytest.mark.parametrize("kind", RELEASED)
def test_released_private_state_opens_whole(kind):
    stored = {"gcefleet": {"version": 1} | RELEASED[kind]}
    private = RESOURCES[f"google_compute_{kind}"].private_type.read(json.dumps(stored).encode())
    assert json.loads(private.write(b"")) == stored
