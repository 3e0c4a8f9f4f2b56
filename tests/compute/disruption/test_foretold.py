"""The preview equals what then happens."""

import pytest

from tests.compute.disruption.witness import said, witness
from tests.support.group_site import BULK_MODE, OPPORTUNISTIC, PROACTIVE, Site, metadata, named
from tests.support.template_configs import BOOT, template
from tests.support.vm_site import stoppable

NOTHING = {}
BIGGER = {"machine_type": "n2-standard-8"}
NEW_IMAGE = {"disk": [{"source_image": "debian-cloud/debian-11"}]}
DESTROY = None


def table(names, rows):
    return pytest.mark.parametrize(names, rows.values(), ids=rows)


@pytest.fixture(params=["zonal", pytest.param("regional", marks=pytest.mark.long)])
def site(request, driver, cloud):
    return Site(driver, cloud, request.param == "regional")


def proactive(minimal, allowed="REPLACE"):
    return PROACTIVE | {
        "minimal_action": minimal,
        "most_disruptive_allowed_action": allowed,
        "max_unavailable_fixed": 3,
    }


def runs(template, **more):
    return {"instance_template": template["self_link"], **more}


@table(
    ("start", "edit", "expected"),
    {
        "labels": ({}, {"labels": {"a": "b"}}, NOTHING),
        "machine type": ({}, BIGGER, {"restarted": 1}),
        "stop not allowed": ({"allow_stopping_for_update": False}, BIGGER, NOTHING),
        "already stopped": ({"desired_status": "TERMINATED"}, BIGGER, NOTHING),
        "stop": ({}, BIGGER | {"desired_status": "TERMINATED"}, {"halted": 1}),
        "suspend": ({}, {"desired_status": "SUSPENDED"}, {"halted": 1}),
        "replace": ({}, {"hostname": "a.example.com"}, {"gone": 1}),
        "destroy": ({}, DESTROY, {"gone": 1}),
        "replace a stopped one": ({"desired_status": "TERMINATED"}, {"hostname": "a.example.com"}, {"gone": 1}),
        "destroy a stopped one": ({"desired_status": "TERMINATED"}, DESTROY, {"gone": 1}),
        "abandon": ({"deletion_policy": "ABANDON"}, DESTROY, NOTHING),
        "protected": ({"deletion_protection": True}, DESTROY, NOTHING),
    },
)
def test_instance(driver, cloud, start, edit, expected):
    witness(cloud, expected, (driver.create("instance", **stoppable() | start), edit))


@table(
    ("policy", "difference", "expected"),
    {
        "opportunistic": (OPPORTUNISTIC, NEW_IMAGE, NOTHING),
        "metadata": (proactive("REFRESH"), {"metadata": {"a": "b"}, "labels": {"c": "d"}}, NOTHING),
        "another disk": (proactive("REFRESH"), {"disk": [BOOT, {"disk_size_gb": 10}]}, NOTHING),
        "machine type": (proactive("REFRESH"), BIGGER, {"restarted": 3}),
        "image": (proactive("REFRESH"), NEW_IMAGE, {"gone": 3}),
        "minimal action": (proactive("REPLACE"), {"tags": ["a"]}, {"gone": 3}),
        "beyond the limit": (proactive("REFRESH", "RESTART"), NEW_IMAGE, NOTHING),
    },
)
def test_new_template(site, policy, difference, expected):
    old = site.driver.create("instance_template", **template())
    new = site.driver.create("instance_template", **template(name="new", **difference))
    group = site.group(target_size=3, version=[runs(old)], update_policy=site.policy(policy))
    witness(site.cloud, expected, (old, {}), (new, {}), (group, {"version": [runs(new)]}))


@table(("share", "expected"), {"fixed": ({"fixed": 1}, 1), "percent": ({"percent": 30}, 2)})
def test_canary(site, share, expected):
    group = site.group(target_size=4, update_policy=site.policy(proactive("REPLACE")))
    canary = {"name": "canary", "instance_template": site.template("second"), "target_size": [share]}
    witness(site.cloud, {"gone": expected}, (group, {"version": [*group.config["version"], canary]}))


@table(
    ("minimal", "edit", "expected"),
    {
        "description": ("REPLACE", {"description": "New"}, NOTHING),
        "grow": ("REPLACE", {"target_size": 4}, NOTHING),
        "shrink": ("REPLACE", {"target_size": 1}, {"gone": 2}),
        "all instances, gently": ("REFRESH", {"all_instances_config": metadata(a="b")}, NOTHING),
        "all instances": ("RESTART", {"all_instances_config": metadata(a="b")}, {"restarted": 3}),
        "all instances of fewer": (
            "RESTART",
            {"all_instances_config": metadata(a="b"), "target_size": 2},
            {"restarted": 2, "gone": 1},
        ),
        "replace": ("REPLACE", {"base_instance_name": "other"}, {"gone": 3}),
        "destroy": ("REPLACE", DESTROY, {"gone": 3}),
    },
)
def test_group(site, minimal, edit, expected):
    witness(site.cloud, expected, (site.group(target_size=3, update_policy=site.policy(proactive(minimal))), edit))


def test_a_new_version_name_restarts(site):
    group = site.group(target_size=2, update_policy=site.policy(proactive("RESTART")))
    witness(site.cloud, {"restarted": 2}, (group, {"version": [group.config["version"][0] | {"name": "again"}]}))


def test_turning_proactive_reaches_only_those_that_lag(site):
    group = site.group(target_size=2)
    site.cloud.vms()
    site.outdate(group)
    group.edit(target_size=3)
    witness(site.cloud, {"gone": 2}, (group, {"update_policy": site.policy(proactive("REFRESH"))}))


def test_shrinking_spares_named_members(site):
    group = site.group(target_size=2)
    site.bulk(named("a", "b"))
    witness(site.cloud, {"gone": 2}, (group, {"target_size": 0}))


def test_an_autoscalers_ceiling(site):
    group, policy = site.group(), {"min_replicas": 3, "max_replicas": 5}
    scaler = site.resource("autoscaler")
    scaler.apply({"name": "scaler", "target": group["self_link"], "autoscaling_policy": [policy]})
    lower = {"autoscaling_policy": [{"min_replicas": 1, "max_replicas": 1}]}
    witness(site.cloud, {"gone": 2}, (group, {}), (scaler, lower))


EDIT = {"preserved_state": metadata(k="new")}


@table(
    ("policy", "outdated", "start", "edit", "expected"),
    {
        "metadata": (OPPORTUNISTIC, False, {}, EDIT, NOTHING),
        "minimal action": (OPPORTUNISTIC, False, {"minimal_action": "RESTART"}, EDIT, {"restarted": 1}),
        "minimal action alone": (OPPORTUNISTIC, False, {}, {"minimal_action": "REPLACE"}, NOTHING),
        "carries a template": (OPPORTUNISTIC, True, {}, EDIT, {"gone": 1}),
        "may not carry it": (OPPORTUNISTIC, True, {"most_disruptive_allowed_action": "RESTART"}, EDIT, NOTHING),
        "proactive": (proactive("REPLACE"), False, {}, EDIT, {"gone": 1}),
        "proactive, refused": (proactive("REPLACE"), False, {"most_disruptive_allowed_action": "RESTART"}, EDIT, {}),
        "destroy": (OPPORTUNISTIC, True, {}, DESTROY, NOTHING),
        "destroy the VM": (OPPORTUNISTIC, False, {"remove_instance_on_destroy": True}, DESTROY, {"gone": 1}),
        "destroy the state": (OPPORTUNISTIC, True, {"remove_instance_state_on_destroy": True}, DESTROY, {"gone": 1}),
        "destroy, proactive": (proactive("RESTART"), False, {}, DESTROY, {"restarted": 1}),
        "rename": (OPPORTUNISTIC, False, {"remove_instance_on_destroy": True}, {"name": "b"}, {"gone": 1}),
    },
)
def test_single_config(site, policy, outdated, start, edit, expected):
    group = site.group(update_policy=site.policy(policy))
    single = site.single("a", preserved_state=metadata(k="old"), **start)
    if outdated:
        site.outdate(group)
    site.driver.configure()  # The plan does not show the group.
    witness(site.cloud, expected, (single, edit))


def test_a_config_carries_the_template_of_the_same_plan(site):
    old = site.driver.create("instance_template", **template())
    new = site.driver.create("instance_template", **template(name="new", **BIGGER))
    group = site.group(version=[runs(old)])
    single, _ = site.single("a"), site.single("b")
    witness(site.cloud, {"restarted": 1}, (old, {}), (new, {}), (group, {"version": [runs(new)]}), (single, EDIT))


def test_an_address_waits_for_the_allowed_action(site):
    site.group()
    bulk = site.bulk(named("a", "b"))
    witness(site.cloud, NOTHING, (bulk, {"instances": named("b", a=site.internal_ip("fixed"))}))
    witness(site.cloud, {"gone": 1}, (bulk, {"most_disruptive_allowed_action": "REPLACE"}))


@table(
    ("group", "edit", "expected"),
    {
        "add": ({}, {"instances": named(*"abcdef")}, NOTHING),
        "edit": ({}, {"instances": named(*"bcde", a=metadata(k="v"))}, NOTHING),
        "drop": ({}, {"instances": named("a")}, {"gone": 4}),
        "as names": ({}, {"instances": [], "names": list("abcd")}, {"gone": 1}),
        "grow in BULK mode": (BULK_MODE, {"instances": named(*"abcdef")}, {"gone": 5}),
        "destroy": ({}, DESTROY, {"gone": 5}),
    },
)
def test_bulk_configs(site, group, edit, expected):
    site.group(**group)
    witness(site.cloud, expected, (site.bulk(named(*"abcde")), edit))


def test_a_stopped_member_counts(site):
    site.group()
    bulk = site.bulk(named("a", "b"))
    site.behind_our_back("stopInstances", {"instances": [site.cloud.vms()["a"]["selfLink"]]})
    witness(site.cloud, {"gone": 2}, (bulk, DESTROY))


@table(
    ("edit", "expected"),
    {
        "destroy": (DESTROY, {"gone": 3}),
        "fewer stopped": ({"target_stopped_size": 1}, {"gone": 1}),
        "fewer suspended": ({"target_suspended_size": 0}, {"gone": 1}),
        "more stopped": ({"target_stopped_size": 3}, NOTHING),
    },
)
def test_a_group_on_standby(site, emulator, edit, expected):
    group = site.group(target_size=0, target_stopped_size=2, target_suspended_size=1)
    emulator.settle()
    witness(site.cloud, expected, (group, edit))


def test_a_rollout_reaches_stopped_members(site, emulator):
    group = site.group(target_size=1, target_stopped_size=1, update_policy=site.policy(proactive("REPLACE")))
    emulator.settle()
    witness(site.cloud, {"gone": 2}, (group, {"version": [{"instance_template": site.template("second")}]}))


def test_a_config_recreates_its_stopped_member(site):
    site.group()
    single = site.single("a", preserved_state=metadata(k="old"), minimal_action="REPLACE")
    site.behind_our_back("stopInstances", {"instances": [site.cloud.vms()["a"]["selfLink"]]})
    witness(site.cloud, {"gone": 1}, (single, EDIT))


def test_a_tainted_resource_warns_of_its_vms(site):
    site.group()
    bulk, solo = site.bulk(named("a", "b")), site.driver.create("instance", **stoppable())
    for resource, words in ((bulk, "will recreate 2 VMs (a, b)"), (solo, "will recreate 1 VM (solo)")):
        resource.tainted = True
        assert words in said(resource.plan())
