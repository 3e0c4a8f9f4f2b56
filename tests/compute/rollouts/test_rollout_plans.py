"""What the plan of a rollout says, and what it refuses."""

import pytest

from gcefleet.compute.rollouts.rules import ROLLOUT_RULES
from gcefleet.terraform.values import UNKNOWN
from tests.support.group_site import summaries
from tests.support.rollout_site import versions

RULES = (
    "rollout-needs-opportunistic",
    "rollout-exceeds-allowed-action",
    "rollout-names-members",
    "config-bypasses-rollout",
)
PROACTIVE = {"type": "PROACTIVE", "minimal_action": "REFRESH", "replacement_method": "RECREATE"}
PROACTIVE |= {"instance_redistribution_type": "NONE", "max_surge_fixed": 0, "max_unavailable_fixed": 3}


def order_in(step):
    (detail,) = (each.detail for each in step.warnings if "in this order: " in each.detail)
    return detail.partition("in this order: ")[2].partition(".")[0]


def test_every_rule_has_a_test_here():
    assert {rule.id for rule in ROLLOUT_RULES} == set(RULES)


@pytest.mark.parametrize("is_create", [True, False])
def test_members_that_lag_are_a_change_and_the_plan_names_them(site, is_create):
    rollout = site.new() if is_create else site.rollout()
    site.move_to("larger")
    planned = rollout.plan(site.config(last=["db-1"]))
    assert (planned.action, order_in(planned)) == (
        "create" if is_create else "update",
        "db-2 (RESTART), db-3 (RESTART), db-1 (RESTART)",
    )
    assert "will restart 3 VMs" in planned.warnings[0].summary


@pytest.mark.parametrize("triggers", [None, {"template": "new"}, {"template": UNKNOWN}])
def test_so_does_a_plan_that_changes_the_group_too(site, triggers):
    rollout = site.rollout(first=["db-3"])
    planned = site.plan_with(
        rollout, rollout.config | {"triggers": triggers}, (site.group, {"version": versions("new")})
    )
    assert (planned.action, order_in(planned)) == ("update", "db-3 (REPLACE), db-1 (REPLACE), db-2 (REPLACE)")


def test_and_one_that_edits_a_config(site):
    rollout = site.rollout()
    planned = site.plan_with(
        rollout, rollout.config, (site.group, {}), (site.configs, {"instances": site.states(db_2="a")})
    )
    assert (planned.action, order_in(planned)) == ("update", "db-2 (REFRESH)")


def test_the_plan_of_a_rollback_names_only_those_that_had_moved(site, emulator):
    rollout = site.rollout()
    emulator.control("unhealthy", {"template": "new"})
    site.move_to("new")
    assert rollout.apply(check=False).errors
    assert (
        order_in(site.plan_with(rollout, rollout.config, (site.group, {"version": versions("old")})))
        == "db-1 (REPLACE)"
    )


def test_new_triggers_of_a_group_out_of_sight_may_reach_every_member(site):
    rollout = site.rollout()
    site.driver.configure()
    planned = rollout.edit(triggers={"release": "2"})
    assert ("may recreate 3 VMs" in planned.warnings[0].summary, planned.action, site.waves()) == (True, "update", [])


def test_the_default_allows_only_a_refresh(site):
    rollout = site.rollout(most_disruptive_allowed_action=None)
    (failure,) = site.plan_with(rollout, rollout.config, (site.group, {"version": versions("new")})).errors
    assert '"rollout-exceeds-allowed-action"' in failure.detail
    site.move_to("new")
    planned = rollout.plan()
    assert (planned.action, summaries(planned.warnings)) == ("no-op", ["Members lag behind their group"])
    site.driver.configure(ignore_rules=list(RULES))
    assert summaries(rollout.edit(triggers={"a": "b"}, check=False).errors) == [
        "The update needs more than the allowed action"
    ]
    assert site.waves() == []
    rollout.edit(triggers=None, most_disruptive_allowed_action="REPLACE")
    assert len(site.waves()) == 3


def test_an_apply_updates_no_member_that_its_plan_did_not_show(site):
    rollout = site.rollout()
    site.configs.edit(instances=site.states(db_2="a"))
    site.driver.configure()
    rollout.refresh()
    site.move_to("new")
    assert summaries(rollout.apply(refresh=False, check=False).errors) == ["Changed since the plan"]
    assert site.waves() == []


def test_an_edit_of_a_limit_alone_updates_nobody(site, emulator):
    rollout = site.rollout()
    site.move_to("new")
    emulator.calls.clear()
    assert (rollout.apply(rollout.config | {"max_unavailable": 2}, refresh=False).action, emulator.calls) == (
        "update",
        [],
    )


def test_a_proactive_group_is_a_plan_error_however_it_comes_about(site):
    rollout = site.rollout()
    (failure,) = site.plan_with(rollout, rollout.config, (site.group, {"update_policy": [PROACTIVE]})).errors
    assert '"rollout-needs-opportunistic"' in failure.detail
    was = site.group.config["update_policy"]
    site.group.edit(update_policy=[PROACTIVE])
    for each in (rollout, site.new()):
        for seen in ((), [(site.group, {})]):
            (failure,) = site.plan_with(each, site.config(), *seen).errors
            assert "Google updates its members by itself" in failure.detail
        assert site.plan_with(each, site.config(), (site.group, {"update_policy": was})).errors == []


def test_a_name_that_no_member_has_is_a_warning(site):
    assert [
        '"rollout-names-members"' in each.detail for each in site.new().plan(site.config(last=["db1"])).warnings
    ] == [True]


@pytest.mark.parametrize(("last", "verb"), [("db-1", "will restart"), ("db1", "may restart")])
def test_such_a_name_leaves_it_open_whether_anything_is_updated(site, last, verb):
    site.move_to("larger")
    assert any(verb in each.summary for each in site.new().plan(site.config(last=[last])).warnings)


@pytest.mark.parametrize(("allowed", "count"), [("REFRESH", 0), ("RESTART", 1)])
def test_a_config_that_may_disrupt_by_itself_is_a_warning(ground, allowed, count):
    site = ground.build(allowed=allowed)
    planned = site.plan_with(site.new(), site.config(), (site.group, {}), (site.configs, {}))
    assert ['"config-bypasses-rollout"' in each.detail for each in planned.warnings] == [True] * count


def test_it_is_imported_by_its_group_and_goes_with_that(site):
    rollout = site.new()
    rollout.import_(site.group["self_link"])
    assert rollout.plan({"instance_group_manager": site.group["self_link"]}).action == "no-op"
    site.group.destroy()
    assert rollout.refresh().state is None


@pytest.mark.parametrize(
    "name",
    [
        "instance_group_manager",
        "triggers",
        "first",
        "max_unavailable",
        "minimal_action",
        "most_disruptive_allowed_action",
    ],
)
def test_an_unknown_value_is_an_update(site, name):
    rollout = site.rollout()
    site.move_to("new")
    assert rollout.plan(rollout.config | {name: UNKNOWN}).action == "update"


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"instance_group_manager": "db"}, "the id or the self link"),
        ({"max_unavailable": 0}, "at least 1"),
        ({"min_ready_sec": -1}, "between 0 and"),
        ({"first": ["db-1"], "last": ["db-1"]}, "more than once"),
        ({"last": ["DB 1"]}, "the name of a member"),
        ({"last": [None]}, "null"),
        ({"minimal_action": "RESTART", "most_disruptive_allowed_action": None}, "which is more than"),
    ],
)
def test_bad_input_is_a_plan_error(site, edit, words):
    (failure,) = site.new().plan(site.config() | edit, check=False).errors
    assert words in failure.detail


@pytest.fixture
def with_disk(site, driver, cloud):
    zone = cloud.vms()["db-1"]["zone"].rpartition("/")[2]
    disk = {"device_name": "data", "source": driver.create("disk", name="data", zone=zone, size=10)["id"]}
    site.configs.edit(instances=[{"name": "db-1", "preserved_state": [{"disk": [disk]}]}, *site.states()[1:]])
    return site.rollout()


def test_a_disk_that_a_config_no_longer_keeps_is_named(site, with_disk):
    plans = [
        site.plan_with(with_disk, with_disk.config, (site.group, {}), (site.configs, {"instances": site.states()}))
    ]
    site.configs.edit(instances=site.states())
    for planned in (*plans, site.plan_with(with_disk, with_disk.config)):
        assert order_in(planned) == "db-1 (REFRESH, detaching data)"
        assert "will detach 1 disk (data)" in planned.warnings[0].summary


def test_the_disk_of_a_deleted_config_goes_only_if_the_plan_showed_that(site, with_disk, cloud):
    cloud.write("POST", f"{site.group['id']}/deletePerInstanceConfigs", {"names": ["db-1"]})
    site.move_to("labelled")
    stale = with_disk.apply(with_disk.config | {"triggers": {"release": "2"}}, refresh=False, check=False)
    assert (summaries(stale.errors), len(cloud.vms()["db-1"]["disks"])) == (["Changed since the plan"], 2)
    assert "db-1 (REFRESH, detaching data)" in order_in(with_disk.plan(with_disk.config | {"triggers": None}))


def test_a_member_that_is_down_is_mentioned(ground, emulator):
    site = ground.build(instance_lifecycle_policy=[{"on_failed_health_check": "DO_NOTHING"}])
    rollout = site.rollout()
    emulator.control("unhealthy", {"name": "db-2"})
    assert ((planned := rollout.plan()).action, summaries(planned.warnings)) == ("no-op", ["Members are down"])
