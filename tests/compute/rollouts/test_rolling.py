"""What a rollout does to a group, by the emulator's own record."""

import copy
from itertools import pairwise

import pytest

from gcefleet.client import compute
from gcefleet.compute.groups.members import Roster
from gcefleet.compute.rollouts import watch
from tests.support.cutting import cut_short, new_runner
from tests.support.group_site import summaries
from tests.support.rollout_site import MEMBERS, Site, versions

NO_HEALING = {"instance_lifecycle_policy": [{"on_failed_health_check": "DO_NOTHING"}]}


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(compute, "FIRST_POLL_DELAY", 0.002)
    monkeypatch.setattr(watch, "LISTED_WITHIN_SECONDS", 0)


@pytest.mark.parametrize("regional", [False, True])
@pytest.mark.parametrize(("name", "action"), [("new", "REPLACE"), ("larger", "RESTART"), ("labelled", "REFRESH")])
def test_members_are_updated_one_at_a_time_and_in_order(driver, emulator, cloud, regional, name, action):
    site = Site(driver, emulator, cloud, regional).build()
    rollout = site.rollout(first=["db-3"], last=["db-1"])
    site.move_to(name)
    rollout.apply()
    order = ["db-3", "db-2", "db-1"]
    assert [(each.member, each.action) for each in site.record.disruptions()] == [(each, action) for each in order]
    assert (site.record.most_unavailable(), rollout["updated"]) == (int(action != "REFRESH"), order)
    assert (site.running(), rollout.plan().action) == (dict.fromkeys(MEMBERS, name), "no-op")


def test_a_create_rolls_the_members_that_lag_and_a_destroy_touches_nothing(site, emulator):
    site.move_to("new")
    rollout = site.rollout()
    assert site.waves() == [[name] for name in MEMBERS]
    rollout.refresh()
    emulator.calls.clear()
    assert (rollout.destroy(refresh=False).diagnostics, emulator.calls) == ([], [])


def test_the_last_member_waits_for_all_others_whatever_the_limit(ground):
    site = ground.build([f"db-{number}" for number in range(1, 12)])
    site.move_to("new")
    site.rollout(max_unavailable=4, first=["db-7"], last=["db-1"])
    assert [[int(name[3:]) for name in wave] for wave in site.waves()] == [[7], [2, 3, 4, 5], [6, 8, 9, 10], [11], [1]]
    assert site.record.most_unavailable() == 4


def test_the_next_member_waits_for_the_health_of_the_one_before(site, emulator):
    emulator.control("unhealthy", {"template": "new", "warm_up": "200s"})
    site.move_to("new")
    site.rollout()
    assert all(two.millis - one.millis > 200_000 for one, two in pairwise(site.record.disruptions()))
    assert site.record.most_unavailable() == 1


def test_a_member_must_stay_ready(site, monkeypatch):
    """The provider's clock gains ten seconds each time that it is read."""
    now, sent = [0], []
    monkeypatch.setattr(
        watch, "time", type("Clock", (), {"monotonic": lambda: now.__setitem__(0, now[0] + 10) or now[0]})
    )
    start_once = compute.Compute.start_once
    monkeypatch.setattr(compute.Compute, "start_once", lambda *args: sent.append(now[0]) or start_once(*args))
    site.move_to("new")
    site.rollout(min_ready_sec=100)
    assert [later - earlier >= 100 for earlier, later in pairwise([*sent, now[0]])] == [True] * 3


def test_one_that_fails_while_it_is_being_watched_stops_the_rollout(site, emulator):
    emulator.control("unhealthy", {"template": "new", "onset": "10m"})
    site.move_to("new")
    (failure,) = site.new().apply(site.config(min_ready_sec=600), check=False).errors
    assert ("db-1 did not come back" in failure.detail, site.waves()) == (True, [["db-1"]])


@pytest.mark.parametrize("limit", [1, 2])
def test_a_bad_image_stops_it_and_the_old_template_rolls_it_back(site, emulator, limit):
    rollout = site.rollout(triggers={"template": "old"}, max_unavailable=limit)
    emulator.control("unhealthy", {"template": "new"})
    site.move_to("new")
    for _ in range(2):
        (failure,) = rollout.apply(rollout.config | {"triggers": {"template": "new"}}, check=False).errors
        assert "did not come back: it ran and failed the group's health check" in failure.detail
        assert (
            f"Done: none\nNot back yet: {', '.join(MEMBERS[:limit])}\nLeft: {', '.join(MEMBERS[limit:])}"
            in failure.detail
        )
        assert (rollout.tainted, site.waves()) == (False, [MEMBERS[:limit]])
    site.move_to("old")
    rollout.edit(triggers={"template": "old"})
    assert (site.running(), site.waves()) == (dict.fromkeys(MEMBERS, "old"), [MEMBERS[:limit]] * 2)
    assert (site.record.most_unavailable(), rollout.plan().action) == (limit, "no-op")


def test_a_last_member_that_is_still_down_fails_the_next_apply_too(site, emulator):
    rollout = site.rollout()
    emulator.control("unhealthy", {"template": "new", "name": "db-3"})
    site.move_to("new")
    for _ in range(2):
        assert "db-3 did not come back" in rollout.apply(check=False).errors[0].detail
    emulator.control("clear", {})
    emulator.advance(600)
    assert rollout.plan().action == "no-op"


def test_without_autohealing_it_stops_after_the_initial_delay(ground, emulator, monkeypatch):
    monkeypatch.setattr(watch, "PATIENCE_SECONDS", -300)
    site = ground.build(**NO_HEALING)
    emulator.control("unhealthy", {"template": "new", "state": "TIMEOUT"})
    site.move_to("new")
    (failure,) = site.new().apply(site.config(), check=False).errors
    assert ("it is still TIMEOUT" in failure.detail, site.record.most_unavailable()) == (True, 1)


def test_a_stockout_stops_it_with_the_member_s_own_error_and_the_next_apply_resumes(site, emulator, cloud):
    zone = cloud.vms()["db-2"]["zone"].rpartition("/")[2]
    emulator.set_capacity(zone, "c2", 0)
    site.move_to("scarce")
    rollout = site.new()
    for _ in range(2):
        (failure,) = rollout.apply(site.config(), check=False).errors
        assert ("ZONE_RESOURCE_POOL_EXHAUSTED" in failure.detail, "Left: db-3" in failure.detail) == (True, True)
        assert rollout.state is None
        new_runner(site.driver)
    emulator.set_capacity(zone, "c2", None)
    rollout.apply()
    assert (site.record.disrupted(), site.record.most_unavailable()) == (MEMBERS, 1)


def test_a_member_that_is_down_goes_first_even_if_it_is_last(ground, emulator):
    site = ground.build(**NO_HEALING)
    emulator.control("unhealthy", {"name": "db-2"})
    site.move_to("new")
    site.rollout(last=["db-2"])
    assert (site.waves(), site.record.most_unavailable()) == ([["db-2"], ["db-1"], ["db-3"]], 1)


def test_a_health_check_that_fails_everywhere_costs_only_one_member(ground, emulator, monkeypatch):
    monkeypatch.setattr(watch, "PATIENCE_SECONDS", -300)
    site = ground.build(**NO_HEALING)
    emulator.control("unhealthy", {"persists": True})
    site.move_to("new")
    assert site.new().apply(site.config(last=["db-1"]), check=False).errors
    assert site.waves() == [["db-2"]]


@pytest.mark.parametrize(("limit", "waves"), [(1, []), (2, [["db-1"], ["db-2"]])])
def test_one_that_is_down_and_up_to_date_counts_against_the_limit(ground, emulator, monkeypatch, limit, waves):
    monkeypatch.setattr(watch, "PATIENCE_SECONDS", -300)
    site = ground.build(**NO_HEALING)
    site.configs.edit(instances=site.states(db_1="a", db_2="b"))
    emulator.control("unhealthy", {"name": "db-3"})
    said = site.new().apply(site.config(max_unavailable=limit, minimal_action="RESTART"), check=False).diagnostics
    assert ("db-3 is down, and at most 1 may be" if limit == 1 else "did not touch these: db-3") in said[-1].detail
    assert (site.waves(), site.record.most_unavailable()) == (waves, limit)


@pytest.mark.parametrize("how", ["kill", "ctrl-c"])
@pytest.mark.parametrize("is_create", [True, False])
def test_any_runner_resumes_and_disrupts_no_member_twice(site, how, is_create):
    rollout = site.new() if is_create else site.rollout()
    site.move_to("new")
    for _ in MEMBERS:
        rollout.refresh() if rollout.state else None
        assert cut_short(rollout, site.config(), "applyUpdatesToInstances", how)
        new_runner(site.driver)
    rollout.apply(site.config())
    assert (site.record.disrupted(), site.record.most_unavailable(), rollout.tainted) == (MEMBERS, 1, False)


def test_a_timeout_says_how_far_it_got(site, emulator):
    rollout = site.rollout()
    site.move_to("new")
    emulator.control("clock", {"mode": "manual"})
    (failure,) = rollout.apply(rollout.config | {"timeouts": {"update": "300ms"}}, check=False).errors
    assert "Timed out waiting" in failure.detail
    assert "Not back yet: db-1\nLeft: db-2, db-3" in failure.detail
    emulator.control("clock", {"mode": "jumping"})
    rollout.edit(timeouts=None)
    assert (site.record.disrupted(), site.record.most_unavailable()) == (MEMBERS, 1)


def test_a_lost_answer_does_not_repeat_an_update(site, emulator):
    site.move_to("labelled")
    emulator.fail("regionInstanceGroupManagers.applyUpdatesToInstances", 503, "backendError", when="after")
    site.rollout(minimal_action="RESTART")
    assert site.record.disrupted() == MEMBERS


def test_a_config_that_allows_nothing_is_left_to_the_rollout(site, cloud):
    rollout = site.rollout(last=["db-1"])
    edited = site.configs.edit(instances=site.states(db_1="primary", db_3="spare"))
    assert summaries(edited.warnings) == ["Per-instance config is left for a rollout"] * 2
    assert (site.record.disrupted(), site.configs["unapplied"], site.configs.plan().action) == (
        [],
        ["db-1", "db-3"],
        "no-op",
    )
    site.driver.configure()
    rollout.apply()
    assert (site.waves(), site.configs.plan().diagnostics) == ([["db-3"], ["db-1"]], [])


def test_so_is_a_single_one_that_needs_a_new_vm(ground, driver, cloud):
    site = ground.build([])
    own = {"region_instance_group_manager": "db", "name": "db-1", "most_disruptive_allowed_action": "NONE"}
    member = driver.create("region_per_instance_config", **own)
    ids = cloud.vm_ids()
    driver.create("address", name="fixed", address_type="INTERNAL")
    member.edit(preserved_state=[{"internal_ip": [{"interface_name": "nic0", "ip_address": [{"address": "fixed"}]}]}])
    assert (member["status"], cloud.vm_ids()) == ("UNAPPLIED", ids)
    site.rollout()
    member.refresh()
    assert (member["status"], [each.action for each in site.record.disruptions()]) == ("EFFECTIVE", ["REPLACE"])


def test_a_config_that_was_deleted_stays_on_its_vm(site, cloud):
    cloud.write("POST", f"{site.group['id']}/deletePerInstanceConfigs", {"names": ["db-2"]})
    assert (site.rollout()["updated"], site.waves()) == ([], [])


def test_the_all_instances_config_reaches_every_member(site, cloud):
    site.group.edit(all_instances_config=[{"labels": {"tier": "gold"}}])
    rollout = site.new()
    assert cut_short(rollout, site.config(minimal_action="RESTART"), "applyUpdatesToInstances")
    rollout.apply()
    assert {each.action for each in site.record.disruptions()} == {"RESTART"}
    assert {vm["labels"]["tier"] for vm in cloud.vms().values()} == {"gold"}
    assert (site.record.disrupted(), rollout.plan().action) == (MEMBERS, "no-op")


def test_substitutes_of_stateless_members_are_waited_for(ground, emulator):
    policy = {"type": "OPPORTUNISTIC", "minimal_action": "REPLACE", "max_surge_fixed": 3, "max_unavailable_fixed": 3}
    site = ground.build([], target_size=4, update_policy=[policy])
    emulator.control("unhealthy", {"template": "new", "warm_up": "100s"})
    before = site.running().keys()
    site.move_to("new")
    site.rollout()
    assert (before & site.running().keys(), list(site.running().values())) == (set(), ["new"] * 4)
    assert site.record.most_unavailable() == 1


def test_a_canary_gets_its_share_and_no_more(site):
    site.group.edit(version=[*versions("old"), versions("new")[0] | {"name": "canary", "target_size": [{"fixed": 1}]}])
    rollout = site.rollout(minimal_action="RESTART")
    assert (sorted(site.running().values()), len(site.record.disrupted())) == (["new", "old", "old"], 1)
    assert (rollout["updated"], rollout.plan().action) == (site.record.disrupted(), "no-op")


def test_a_stopped_member_is_updated_and_does_not_count(ground):
    site = ground.build([], target_size=2, target_stopped_size=1)
    site.move_to("new")
    site.rollout()
    assert (list(site.running().values()), site.record.most_unavailable()) == (["new"] * 3, 1)


def test_google_s_refusal_is_final_where_the_old_template_is_gone(site):
    site.move_to("new")
    site.templates.pop("old").destroy()
    (failure,) = site.new().apply(site.config(most_disruptive_allowed_action="RESTART"), check=False).errors
    assert (failure.summary, site.record.disrupted()) == ("The update needs more than the allowed action", [])
    assert "Left: db-1, db-2, db-3" in failure.detail


def test_a_misspelt_primary_stops_it_before_it_begins(site):
    site.move_to("new")
    failed = site.new().apply(site.config(last=["db1"]), check=False)
    assert (summaries(failed.errors), site.waves()) == (["No such member"], [])


def test_a_change_of_the_group_stops_it(site, monkeypatch, cloud):
    site.move_to("new")
    start_once = compute.Compute.start_once

    def meddling(*args):
        cloud.request("PATCH", site.group["id"], {"versions": [{"instanceTemplate": site.templates["larger"]["id"]}]})
        return start_once(*args)

    monkeypatch.setattr(compute.Compute, "start_once", meddling)
    assert summaries(site.new().apply(site.config(), check=False).errors) == ["The group has changed"]
    assert len(site.waves()) == 1


@pytest.mark.parametrize("what", ["template", pytest.param("configs", marks=pytest.mark.long)])
def test_calls_grow_with_the_waves_and_not_with_the_members(driver, emulator, cloud, what):
    site, counts = Site(driver, emulator, cloud), {}
    for size, limit in ((10, 1), (10, 1), (500, 50)):  # Only the first reads the template.
        members = [f"db-{number}" for number in range(size)]
        site.build(members)
        if what == "template":
            site.move_to("new")
        else:
            site.configs.edit(instances=site.states(members, **{each.replace("-", "_"): "new" for each in members}))
        emulator.calls.clear()
        site.rollout(max_unavailable=limit, minimal_action="RESTART")
        counts[size] = len(emulator.calls)
        assert (len(site.waves()), site.record.most_unavailable(), len(site.record.disrupted())) == (10, limit, size)
        site.group.destroy()
    assert counts[500] == counts[10] < 150


@pytest.mark.parametrize("google_remembers", [True, False])
@pytest.mark.parametrize("broken", [{"name": "db-3"}, {}])
def test_a_retry_with_no_state_does_not_pass_the_member_that_failed(site, emulator, broken, google_remembers):
    emulator.control("unhealthy", {"template": "new"} | broken)
    site.move_to("new")
    for _ in range(2):
        assert site.new().apply(site.config(max_unavailable=2, first=["db-3"], last=["db-1"]), check=False).errors
        assert site.waves() == [["db-3"]]
        emulator.control("settle" if google_remembers else "expire", {})
        new_runner(site.driver)


def test_nor_does_it_succeed_while_the_last_one_is_down(site, emulator):
    emulator.control("unhealthy", {"template": "new", "name": "db-3"})
    site.move_to("new")
    for _ in range(2):
        assert "db-3 did not come back" in site.new().apply(site.config(), check=False).errors[0].detail
        new_runner(site.driver)


def misreporting(monkeypatch, edit):
    """Google's list may lag, or have no verdict for a moment. `edit` gets the members of each look."""
    instances = Roster.instances

    async def edited(*arguments, **more):
        edit(found := copy.deepcopy(await instances(*arguments, **more)))
        return found

    monkeypatch.setattr(Roster, "instances", edited)


def test_a_moment_without_a_verdict_does_not_send_the_primary_out_of_turn(site, monkeypatch):
    site.move_to("new")
    blips = iter(range(4))

    def blip(members):
        if site.waves() == [["db-2"]] and members["db-2"]["currentAction"] == "NONE" and next(blips, None) is not None:
            members["db-1"]["instanceHealth"][0]["detailedHealthState"] = "UNKNOWN"

    misreporting(monkeypatch, blip)
    site.rollout(last=["db-1"])
    assert (site.waves(), next(blips, None)) == ([["db-2"], ["db-3"], ["db-1"]], None)


def test_one_stale_reading_of_health_does_not_release_the_next_member(site, emulator, monkeypatch):
    emulator.control("unhealthy", {"template": "larger"})
    site.move_to("larger")
    stale = [{"currentAction": "NONE", "instanceHealth": [{"detailedHealthState": "HEALTHY"}]}]
    misreporting(
        monkeypatch,
        lambda members: (
            stale and members["db-1"]["currentAction"] == "VERIFYING" and members["db-1"].update(stale.pop())
        ),
    )
    assert site.new().apply(site.config(), check=False).errors
    assert (site.waves(), stale) == ([["db-1"]], [])


def test_a_member_that_falls_ill_after_it_was_done_stops_the_rollout(site, emulator, monkeypatch):
    site.move_to("new")
    ailments = [{"name": "db-1", "persists": True}]
    misreporting(
        monkeypatch, lambda _: len(site.waves()) == 2 and ailments and emulator.control("unhealthy", ailments.pop())
    )
    (failure,) = site.new().apply(site.config(max_unavailable=2, first=["db-1"], last=["db-3"]), check=False).errors
    assert ("db-1 did not come back" in failure.detail, site.waves()) == (True, [["db-1"], ["db-2"]])


def test_a_stateless_rollout_resumes_though_its_first_member_has_another_name_by_then(ground):
    policy = {"type": "OPPORTUNISTIC", "minimal_action": "REPLACE", "max_surge_fixed": 3, "max_unavailable_fixed": 3}
    site = ground.build([], target_size=2, update_policy=[policy])
    site.move_to("new")
    rollout = site.new()
    assert cut_short(rollout, site.config(first=[max(site.running())]), "applyUpdatesToInstances")
    rollout.apply()
    assert (list(site.running().values()), site.record.most_unavailable()) == (["new"] * 2, 1)
