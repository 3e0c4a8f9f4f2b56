"""--max-disruption takes what it cannot see at its worst, and passes what surely does nothing."""

import pytest

from tests.commands.check.plans import (
    AUTOSCALER,
    GROUP,
    PLACE,
    RESIZED,
    RUNNING,
    TEMPLATE,
    VM,
    change,
    plan,
    report,
    run,
)

CONFIG, DISK = "google_compute_per_instance_config", "google_compute_disk"
BULK = "google_compute_bulk_per_instance_config"
OURS = {"local_ssd_on_stop": None}
STOPPED = RUNNING | {"current_status": "TERMINATED"}
DATA = PLACE | {"name": "data"}
CALM = {"version_target": [{"is_reached": True}], "stateful": [{"per_instance_configs": [{"all_effective": True}]}]}
LAGGING = [CALM | {"version_target": [{"is_reached": False}]}]
PROACTIVE = {"type": "PROACTIVE", "minimal_action": "REFRESH", "replacement_method": "RECREATE"}
OLD = {"project": "p", "name": "old", "machine_type": "n2-standard-2", "disk": [{"device_name": "boot"}]}


def runs(name):
    return {"version": [{"instance_template": f"projects/p/global/instanceTemplates/{name}"}]}


DB = PLACE | {"name": "db", "target_size": 1, "status": [CALM]} | runs("old")
ROLLING = DB | {"update_policy": [PROACTIVE]}
SINGLE = PLACE | {"name": "a", "instance_group_manager": "db", "preserved_state": [{"metadata": {"k": "1"}}]}
MINE = SINGLE | {"status": "EFFECTIVE"}
EDIT = {"preserved_state": [{"metadata": {"k": "2"}}]}
GENTLE = {"most_disruptive_allowed_action": "REFRESH"}
ANOTHER_DISK = {"preserved_state": [{"disk": [{"device_name": "os", "source": "os"}]}]}
SCALER = PLACE | {"name": "s", "target": "db", "autoscaling_policy": [{"min_replicas": 1, "max_replicas": 9}]}


def kept(kind, values, name="x"):
    return change(kind, "no-op", values, values, name=name)


def edited(kind, values, changes, **marks):
    return change(kind, "update", values, values | changes, **marks)


def unknown(kind, values, name):
    return edited(kind, values, {name: None}, after_unknown={name: True})


def verdict(*entries, **rest):
    """Such as "may REPLACE". The gate must agree with it."""
    document = plan(*entries, **rest)
    found = report(document)
    assert (found["unchecked"], found["errors"]) == ([], 0)
    worst, changes = found["disruption"]["worst"], found["disruption"]["changes"]
    assert run(document, "--max-disruption=NONE").exit_code == (worst != "NONE")
    return (
        worst
        if worst == "NONE" or any(each["certain"] for each in changes if each["action"] == worst)
        else f"may {worst}"
    )


def table(rows):
    return pytest.mark.parametrize(("expected", "entries"), [(row[0], row[1:]) for row in rows.values()], ids=rows)


@table(
    {
        "a stopped VM is replaced": ("REPLACE", change(VM, "delete create", STOPPED, STOPPED)),
        "a queued VM is destroyed": ("REPLACE", change(VM, "delete", RUNNING | {"current_status": "PENDING"})),
        "a stopped VM is resized": ("NONE", edited(VM, STOPPED, {"machine_type": "n2-standard-4"})),
        "a VM gets labels": ("NONE", edited(VM, RUNNING, {"labels": {"a": "b"}})),
        "a disk is replaced": ("REPLACE", change(DISK, "create delete", DATA, DATA)),
        "a deposed disk is destroyed": ("REPLACE", change(DISK, "delete", DATA, deposed="00ab")),
        "a disk is abandoned": ("NONE", change(DISK, "delete", DATA | {"deletion_policy": "ABANDON"})),
        "a disk grows": ("NONE", edited(DISK, DATA, {"size": 20})),
        "an address is released": ("REPLACE", change("google_compute_address", "delete", DATA)),
        "a disk is detached": (
            "RESTART",
            edited(VM, RUNNING | {"attached_disk": [{"source": "data"}]}, {"attached_disk": []}),
        ),
        "an attachment is destroyed": (
            "RESTART",
            change("google_compute_attached_disk", "delete", PLACE | {"instance": "vm", "disk": "data"}),
        ),
        "a disk is taken by force": (
            "may RESTART",
            edited(VM, RUNNING, {"attached_disk": [{"source": "data", "force_attach": True}]}),
        ),
        "a queued request is cancelled": (
            "REPLACE",
            change("google_compute_resize_request", "delete", DATA | {"state": "ACCEPTED", "resize_by": 2}),
        ),
        "a group of stopped VMs is destroyed": (
            "REPLACE",
            change(GROUP, "delete", DB | {"target_size": 0, "target_stopped_size": 2}),
        ),
        "an empty group is destroyed": ("NONE", change(GROUP, "delete", DB | {"target_size": 0})),
        "a group grows": ("NONE", edited(GROUP, ROLLING, {"target_size": 5})),
        "a group gets a health check": (
            "may REPLACE",
            edited(GROUP, DB, {"auto_healing_policies": [{"health_check": "h", "initial_delay_sec": 1}]}),
        ),
    }
)
def test_what_is_lost(expected, entries):
    assert verdict(*entries) == expected


@table(
    {
        "group unseen": ("may REPLACE", edited(CONFIG, MINE, EDIT)),
        "group unseen, our limit holds": ("may REFRESH", edited(CONFIG, MINE | GENTLE, EDIT)),
        "group unseen, the official limit does not": ("may REPLACE", edited(CONFIG, SINGLE | GENTLE, EDIT)),
        "group unseen, config destroyed": ("may REPLACE", change(CONFIG, "delete", MINE)),
        "group unseen, only a limit changes": ("NONE", edited(CONFIG, MINE, GENTLE)),
        "group calm": ("REFRESH", kept(GROUP, DB), edited(CONFIG, MINE, EDIT)),
        "group calm, official": ("REFRESH", kept(GROUP, DB), edited(CONFIG, SINGLE, EDIT)),
        "group calm, config destroyed": ("NONE", kept(GROUP, DB), change(CONFIG, "delete", MINE)),
        "group lags": ("may REPLACE", kept(GROUP, DB | {"status": LAGGING}), edited(CONFIG, MINE, EDIT)),
        "group's status missing": ("may REPLACE", kept(GROUP, DB | {"status": []}), edited(CONFIG, MINE, EDIT)),
        "a disk that may be the boot disk": ("may REPLACE", kept(GROUP, DB), edited(CONFIG, MINE, ANOTHER_DISK)),
        "a disk that is not": (
            "REFRESH",
            kept(TEMPLATE, OLD),
            kept(GROUP, DB),
            edited(CONFIG, MINE, ANOTHER_DISK),
        ),
        "the official provider removes state with no limit": (
            "may REPLACE",
            kept(GROUP, DB | {"status": LAGGING}),
            change(CONFIG, "delete", SINGLE | GENTLE | {"remove_instance_state_on_destroy": True}),
        ),
        "a policy that may still be in force": (
            "may REPLACE",
            edited(GROUP, DB | {"update_policy": [PROACTIVE | {"minimal_action": "REPLACE"}]}, {"update_policy": []}),
            change(CONFIG, "delete", MINE),
        ),
        "a new member may be an old one": ("may REFRESH", kept(GROUP, DB), change(CONFIG, "create", after=MINE)),
        "a new member among named ones": (
            "NONE",
            kept(GROUP, DB),
            kept(CONFIG, MINE | {"name": "b"}, "b"),
            change(CONFIG, "create", after=MINE),
        ),
        "a bulk resource grows": (
            "NONE",
            edited(BULK, PLACE | {"instance_group_manager": "db", "names": ["a"]}, {"names": ["a", "b"]}),
        ),
    }
)
def test_configs(expected, entries):
    assert verdict(*entries) == expected


def successor(**changes):
    return kept(TEMPLATE, OLD), kept(TEMPLATE, OLD | {"name": "new"} | changes, "new")


@table(
    {
        "templates seen": ("REFRESH", *successor(tags=["a"]), edited(GROUP, ROLLING, runs("new"))),
        "templates unseen": ("may REPLACE", edited(GROUP, ROLLING, runs("new"))),
        "members lag": (
            "may REPLACE",
            *successor(tags=["a"]),
            edited(GROUP, ROLLING | {"status": LAGGING}, runs("new")),
        ),
        "an attribute that we lack": ("may REPLACE", *successor(novel=True), edited(GROUP, ROLLING, runs("new"))),
        "a link that cannot be followed": (
            "may REPLACE",
            change(TEMPLATE, "create delete", OLD, OLD | {"name": None, "tags": ["a"]}),
            edited(GROUP, ROLLING, {"version": [{}]}, after_unknown={"version": [{"instance_template": True}]}),
        ),
        "opportunistic": ("NONE", edited(GROUP, DB, runs("new"))),
        "unknown versions": ("may REPLACE", unknown(GROUP, ROLLING, "version")),
        "unknown stopped size": ("may REPLACE", unknown(GROUP, DB | {"target_stopped_size": 1}, "target_stopped_size")),
        "unknown scaling policy": ("may REPLACE", unknown(AUTOSCALER, SCALER, "autoscaling_policy")),
        "an autoscaler of an unseen group": ("may REPLACE", change(AUTOSCALER, "create", after=SCALER)),
        "an autoscaler that may shrink": (
            "may REPLACE",
            kept(GROUP, DB | {"target_size": 5}),
            change(AUTOSCALER, "create", after=SCALER),
        ),
        "an autoscaler that cannot": ("NONE", kept(GROUP, DB), change(AUTOSCALER, "create", after=SCALER)),
        "an autoscaler of a new group": (
            "NONE",
            change(GROUP, "create", after=DB),
            change(AUTOSCALER, "create", after=SCALER),
        ),
        "an autoscaler moves": ("may REPLACE", edited(AUTOSCALER, SCALER, {"target": "other"})),
        "a value of an odd shape": ("may REPLACE", change(GROUP, "delete", DB | {"target_size": {}})),
        "protection of an odd shape": ("REPLACE", change(VM, "delete", RUNNING | {"deletion_protection": {}})),
    }
)
def test_what_cannot_be_seen(expected, entries):
    assert verdict(*entries) == expected


ALLOWED = RUNNING | {"allow_stopping_for_update": True}
MIN_CPUS = ALLOWED | {"scheduling": [{"min_node_cpus": 2}]}, {"scheduling": [{"min_node_cpus": 4}]}


@table(
    {
        "we stop for it": ("RESTART", edited(VM, MIN_CPUS[0] | OURS, MIN_CPUS[1])),
        "it does not": ("NONE", edited(VM, *MIN_CPUS)),
        "an attribute that we lack": ("may RESTART", edited(VM, ALLOWED, {"novel": "x"})),
        "the same, with no leave to stop": ("NONE", edited(VM, RUNNING, {"novel": "x"})),
        "any edit applies a config": ("may REPLACE", edited(CONFIG, SINGLE, {"remove_instance_on_destroy": True})),
    }
)
def test_the_official_provider_is_judged_by_what_it_does(expected, entries):
    assert verdict(*entries) == expected


@table(
    {
        "a storage pool": ("REPLACE", change("google_compute_storage_pool", "delete create", DATA, DATA)),
        "one that grows": ("NONE", edited("google_compute_storage_pool", DATA, {"size": 20})),
        "a global address": ("REPLACE", change("google_compute_global_address", "delete", DATA)),
        "a VM": ("may RESTART", change("google_compute_instance_from_machine_image", "update", RUNNING, RESIZED)),
        "a node pool": ("may REPLACE", edited("google_container_node_pool", DATA, {"node_count": 1})),
        "its labels": ("NONE", edited("google_container_cluster", DATA, {"description": "x"})),
        "a project": ("may REPLACE", change("google_project", "delete", {"deletion_policy": "DELETE"})),
        "a router": ("NONE", change("google_compute_router", "delete", DATA)),
    }
)
def test_types_that_are_not_served(expected, entries):
    assert verdict(*entries) == expected


REGION_DISK, UNMANAGED = "google_compute_region_disk", "google_compute_instance_group"
MIRRORED = {"project": "p", "region": "us-central1", "name": "data", "size": 10}
A, B = (f"https://www.googleapis.com/compute/v1/projects/p/zones/us-central1-a/instances/{name}" for name in "ab")
WEB = PLACE | {"name": "web", "instances": [A, B]}
JOINED = {"project": "p", "instance_group": "web", "instance": A}


@table(
    {
        "a regional disk goes": ("REPLACE", change(REGION_DISK, "delete create", MIRRORED, MIRRORED)),
        "it grows": ("NONE", edited(REGION_DISK, MIRRORED, {"size": 20})),
        "its policy goes": ("NONE", change(f"{REGION_DISK}_resource_policy_attachment", "delete", MIRRORED)),
        "a member leaves": ("RESTART", edited(UNMANAGED, WEB, {"instances": [A]})),
        "it is spelt otherwise": ("NONE", edited(UNMANAGED, WEB, {"instances": [A, B.partition("v1/")[2]]})),
        "they are unknown": ("may RESTART", change(UNMANAGED, "update", WEB, WEB, after_unknown={"instances": True})),
        "the group goes": ("RESTART", change(UNMANAGED, "delete", WEB)),
        "an empty one goes": ("NONE", change(UNMANAGED, "delete", WEB | {"instances": []})),
        "a membership goes": ("RESTART", change(f"{UNMANAGED}_membership", "delete", JOINED)),
    }
)
def test_regional_disks_and_unmanaged_groups(expected, entries):
    assert verdict(*entries) == expected


def test_a_group_that_a_targeted_plan_left_out_is_not_trusted():
    def state(mode):
        group = {"address": "g", "mode": mode, "type": GROUP, "name": "g", "values": DB}
        return {"values": {"root_module": {"resources": [group]}}}

    assert verdict(edited(CONFIG, MINE, EDIT), prior_state=state("managed"), complete=False) == "may REPLACE"
    assert verdict(edited(CONFIG, MINE, EDIT), prior_state=state("data")) == "REFRESH"
    assert verdict(edited(DISK, DATA, {"size": 20}), complete=False) == "NONE"


def test_a_deferred_change_counts():
    def deferred(entry):
        return verdict(deferred_changes=[{"reason": "deferred_prereq", "resource_change": entry}], complete=False)

    assert deferred(change(VM, "delete create", RUNNING, RUNNING)) == "may REPLACE"
    assert deferred(change(VM, "create", after=RUNNING)) == "NONE"


def test_the_total_names_each_kind_of_loss():
    addresses = [change("google_compute_address", "delete", DATA | {"name": f"a{n}"}, index=n) for n in range(2)]
    text = run(plan(change(DISK, "delete", DATA), *addresses)).stdout
    assert "This apply will release 2 addresses, and will recreate or delete 1 disk." in text
