"""What a pool does to the VMs that it has."""

import pytest

from gcefleet.terraform.values import UNKNOWN, is_known
from tests.support import vm_site
from tests.support.group_site import summaries
from tests.support.pool_site import EAST, A, B, column, flex, names, sources, spot, template
from tests.support.terraform import PROJECT


def options(*templates):
    return [{"instance_template": each} for each in templates]


@pytest.fixture
def mixed(site):
    """The most wanted VMs are the newest, so that neither age nor name gives the order of a shrink."""
    site.room("standard", 0, 0)
    pool = site.pool("standard", "spot", size=2)
    site.room("standard")
    pool.edit(size=4)
    assert column(pool, "instance_template") == ["spot", "spot", "standard", "standard"]
    return pool


def test_a_failed_top_up_keeps_all_that_it_got(site, cloud):
    pool = site.pool(size=2)
    site.room("standard", 3, 1)
    (failure,) = pool.edit(size=6, check=False).errors
    assert "It keeps its members" in failure.detail
    assert (column(pool, "name"), sorted(cloud.vms()), pool.tainted) == (names(1, 2, 3, 4), names(1, 2, 3, 4), False)
    assert pool.plan().action == "update"


def test_a_missing_member_is_made_again_in_its_slot_and_the_others_stay_known(site):
    site.template("spot", scheduling=spot("DELETE"))
    pool = site.pool("spot")
    before = pool["instances"]
    site.preempt(2)
    planned = pool.plan().state["instances"]
    assert [planned[0], *planned[2:]] == [before[0], *before[2:]]
    assert (planned[1]["name"], planned[1]["slot"]) == (UNKNOWN, 2)
    pool.apply()
    assert column(pool, "name") == names(1, 2, 3, 4)


def test_the_list_is_unknown_only_where_its_length_is(site):
    pool = site.pool("spot", min_size=2)
    site.preempt(2)
    assert [is_known(each) for each in pool.plan().state["instances"]] == [True, False, True, True]
    assert pool.plan(pool.config | {"size": 5}).state["instances"] is UNKNOWN
    assert pool.plan(pool.config | {"size": 3}).state["retired"] == names(2)


@pytest.mark.parametrize("action", ["DELETE", "STOP"])
def test_expired_members_are_topped_up(site, emulator, action):
    site.template("flex", scheduling=flex(action))
    pool = site.pool("flex", size=2)
    emulator.advance(86400 + 600)
    pool.refresh()
    assert (pool["current_size"], column(pool, "stopped_by")) == (0, ["TIME_LIMIT"] * 2 * (action == "STOP"))
    pool.apply()
    assert site.statuses() == dict.fromkeys(names(1, 2), "RUNNING")


@pytest.mark.parametrize("cause", ["PREEMPTION", "HOST"])
def test_a_member_that_google_stopped_is_started_again(site, emulator, cloud, cause):
    pool = site.pool("spot")
    ids = cloud.vm_ids()
    site.preempt(3) if cause == "PREEMPTION" else emulator.control("stop", {"name": "*3", "cause": "host_error"})
    pool.refresh()
    assert column(pool, "stopped_by") == ["", "", cause, ""]
    emulator.control("expire", {})  # The state remembers what Google forgets.
    pool.apply()
    assert (cloud.vm_ids(), set(site.statuses().values()), pool.plan().action) == (ids, {"RUNNING"}, "no-op")


def test_one_that_cannot_start_is_kept_as_a_spare_and_tried_first_later(site, emulator, cloud):
    pool = site.pool("spot", "standard", zones=[A])
    ids = cloud.vm_ids()
    site.preempt(2)
    site.room("spot", 3)
    assert "The pool has spare VMs" in summaries(pool.apply().warnings)
    assert (column(pool, "name"), column(pool, "name", "spares")) == (names(1, 5, 3, 4), names(2))
    assert (pool.plan().action, cloud.calls("instances.delete")) == ("no-op", [])
    site.lose(4)
    pool.apply()
    assert (column(pool, "name"), pool["spares"]) == (names(1, 5, 3, 2), [])
    assert cloud.vm_ids()["train-0002"] == ids["train-0002"]


@pytest.mark.parametrize("edit", [{"exclude": names(2)}, {"size": 3}])
def test_a_spare_is_deleted_when_a_plan_names_it(site, cloud, edit):
    pool = site.pool("spot", "standard", zones=[A])
    site.preempt(2)
    site.room("spot", 3)
    pool.apply()
    gone = pool.edit(**edit).state["retired"]
    assert gone == (names(2) if "exclude" in edit else names(2, 5))
    assert sorted(cloud.vms()) == sorted(set(names(1, 2, 3, 4, 5)) - set(gone))


@pytest.mark.parametrize(("exclude", "left"), [([], (5, 2, 3)), (names(2), (5, 3, 4))])
def test_a_spare_that_runs_takes_no_slot_that_a_shrink_frees(site, exclude, left):
    pool = site.pool("spot", "standard", zones=[A])
    site.preempt(1)
    site.room("spot", 3)
    pool.apply()
    pool.edit(option=options("standard", "spot"))
    site.room("spot")
    site.behind_our_back(1, "start")
    pool.edit(size=3, exclude=exclude)
    assert (column(pool, "name"), column(pool, "name", "spares")) == (names(*left), names(1))


def test_without_a_successor_a_preempted_member_keeps_its_slot(site):
    pool = site.pool("spot", zones=[A], min_size=3)
    site.preempt(2)
    site.room("spot", 3)
    (warning,) = pool.apply().warnings
    assert "start train-0002" in warning.detail
    assert column(pool, "status") == ["RUNNING", "TERMINATED", "RUNNING", "RUNNING"]


@pytest.mark.parametrize("how", ["stop", "suspend", "guest", "stop after a preemption and a start"])
def test_a_member_that_an_operator_stopped_is_left_alone(site, emulator, cloud, how):
    pool = site.pool("standard" if how == "suspend" else "spot")
    if "preemption" in how:
        site.preempt(2)
        pool.refresh()
        site.behind_our_back(2, "start")
    emulator.control("stop", {"name": "*2", "cause": "guest"}) if how == "guest" else site.behind_our_back(
        2, how.split()[0]
    )
    assert (pool.plan().action, pool["instances"][1]["stopped_by"]) == ("no-op", "OPERATOR")
    pool.edit(size=5)
    assert [name for name, status in site.statuses().items() if status != "RUNNING"] == names(2)
    assert pool.plan(pool.config | {"size": 1}).state["retired"] == names(1, 3, 4, 5)


def test_a_member_that_is_down_for_no_known_reason_is_left_alone_with_a_warning(site, emulator):
    pool = site.pool("spot")
    site.preempt(2)
    pool.refresh()
    site.behind_our_back(2, "start")
    site.behind_our_back(2, "stop")
    emulator.control("expire", {})
    planned = pool.plan()
    assert (planned.action, summaries(planned.warnings)) == ("no-op", ["A member of train is down"])


def test_a_shrink_takes_what_is_down_for_no_known_reason_before_what_runs(site, emulator):
    pool = site.pool("spot")
    site.preempt(1, 2)
    emulator.control("expire", {})
    assert pool.plan(pool.config | {"size": 2}).state["retired"] == names(1, 2)


def test_a_spare_outlives_an_import_and_a_growth_that_is_taken_back(site):
    first = site.pool("spot", "standard", zones=[A])
    site.preempt(2)
    site.room("spot", 3)
    site.room("standard", 1)
    first.apply()
    pool = site.new()
    pool.import_("train")
    assert pool.plan(first.config).action == "no-op"
    assert pool.apply(first.config | {"size": 6}, check=False).errors
    pool.apply(first.config)
    assert column(pool, "name", "spares") == names(2)


@pytest.mark.parametrize("how", ["preempt", "lose"])
def test_an_apply_keeps_to_the_values_that_its_plan_showed(site, how):
    pool = site.pool("spot")
    getattr(site, how)(2)
    assert summaries(pool.apply(pool.config | {"size": 5}, refresh=False).warnings) == ["The pool train has lost VMs"]
    pool.apply()
    assert site.statuses() == dict.fromkeys(names(1, 2, 3, 4, 5), "RUNNING")


@pytest.mark.parametrize("size", [3, 4])
def test_an_unknown_size_plans_the_same_retired_as_one_that_removes_nothing(site, size):
    pool = site.pool()
    pool.edit(size=3)
    assert len({tuple(pool.plan(pool.config | {"size": each}).state["retired"]) for each in (UNKNOWN, size)}) == 1


def test_edits_reach_only_future_vms(site, emulator, cloud):
    pool = site.pool()
    ids = cloud.vm_ids()
    site.template("spot")
    emulator.calls.clear()
    assert pool.edit(option=options("spot"), zones=[EAST], single_zone=False, min_size=0).warnings == []
    assert emulator.calls == [call for call in emulator.calls if call.method_id.endswith("List")]
    pool.edit(size=5)
    assert sources(pool) == {("standard", A): 4, ("spot", EAST): 1}
    assert cloud.vm_ids().items() >= ids.items()


def test_min_size_follows_size_once_it_is_left_out(site):
    pool = site.pool(min_size=0)
    assert (pool["min_size"], pool.edit(min_size=None).state["min_size"], pool.edit(size=5).state["min_size"]) == (
        0,
        4,
        5,
    )


def test_a_shrink_takes_the_least_wanted_option_first_and_names_the_vms(mixed, cloud):
    shrunk = mixed.edit(size=1)
    (warning,) = shrunk.warnings
    assert "will delete 3 VMs (train-0001, train-0002, train-0004)" in warning.summary
    assert (shrunk.state["retired"], list(cloud.vms()), column(mixed, "slot")) == (names(1, 2, 4), names(3), [1])
    assert mixed.plan().action == "no-op"


@pytest.mark.parametrize(
    ("edits", "going"),
    [
        ([("spot", "standard")], (3, 4)),
        ([("standard-2", "spot")], (1, 2)),
        ([("standard-2", "spot-2")], (1, 2)),
        ([("spot", "standard"), ("spot-2", "standard-2")], (3, 4)),
        ([("spot",)], (3, 4)),
        ([("spot-2", "standard", "spot")], (1, 2)),
    ],
)
def test_how_much_a_vm_is_wanted_follows_its_option_through_edits(site, mixed, edits, going):
    for kind in ("standard", "spot"):
        site.template(f"{kind}-2", kind)
    for templates in edits:
        mixed.edit(option=options(*templates))
    assert mixed.plan(mixed.config | {"size": 2}).state["retired"] == names(*going)


def test_a_template_that_is_yet_to_be_made_leaves_the_members_known(mixed):
    planned = mixed.plan(mixed.config | {"option": options(UNKNOWN, UNKNOWN), "size": 3})
    assert (planned.action, planned.state["retired"], is_known(planned.state["instances"])) == (
        "update",
        names(2),
        True,
    )


@pytest.mark.parametrize("unknown", ["size", "exclude"])
def test_an_unknown_value_removes_no_vm(mixed, unknown):
    planned = mixed.plan(mixed.config | {unknown: UNKNOWN})
    assert (planned.state["retired"], summaries(planned.warnings)) == ([], ["An unknown value removes no VM"])


@pytest.mark.parametrize("unknown", ["name", "project", "zones", "option", "min_size", "single_zone"])
def test_no_unknown_value_replaces_a_pool(mixed, unknown):
    assert mixed.plan(mixed.config | {unknown: UNKNOWN}).action in ("update", "no-op")


def test_exclude_retires_a_member_and_its_name(site, cloud):
    site.room("standard", 4, 0)  # So the successor needs the machine of the one that goes.
    pool = site.pool()
    assert "will delete 1 VM (train-0002)" in pool.edit(exclude=names(2)).warnings[0].summary
    assert (column(pool, "name"), pool.plan().action) == (names(1, 5, 3, 4), "no-op")
    pool.edit(exclude=names(2, 3), size=3)
    assert column(pool, "name") == names(1, 5, 4)
    assert sorted(cloud.vms()) == names(1, 4, 5)


def test_a_name_that_was_retired_may_come_back_and_stays(site, cloud):
    pool = site.pool()
    pool.edit(size=3)
    pool.edit(size=4)
    ids = cloud.vm_ids()
    pool.apply(pool.config | {"min_size": 1}, refresh=False)
    assert cloud.vm_ids() == ids


def test_a_stale_shrink_gives_back_nothing_that_the_pool_now_needs(site, cloud):
    pool = site.pool()
    site.lose(1)
    assert summaries(pool.apply(pool.config | {"size": 3}, refresh=False, check=False).errors) == [
        "Changed since the plan"
    ]
    pool.apply()
    assert sorted(cloud.vms()) == names(2, 3, 4)


def test_a_stranger_with_a_member_s_name_is_not_deleted(site, cloud):
    pool = site.pool()
    site.lose(4)
    boot = {"boot": True, "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"}}
    vm = {"machineType": f"zones/{A}/machineTypes/e2-small", "disks": [boot], "networkInterfaces": [{}]}
    cloud.write("POST", f"zones/{A}/instances", vm | {"name": "train-0004"})
    pool.destroy(refresh=False)
    assert list(cloud.vms()) == names(4)


def test_a_copy_with_a_member_s_labels_does_not_join(site, cloud):
    pool = site.pool()
    boot = {"boot": True, "initializeParams": {"sourceImage": "projects/debian-cloud/global/images/family/debian-12"}}
    vm = {"machineType": f"zones/{A}/machineTypes/e2-small", "disks": [boot], "networkInterfaces": [{}]}
    cloud.write(
        "POST", f"zones/{A}/instances", vm | {"name": "train-0099", "labels": cloud.vms()["train-0003"]["labels"]}
    )
    assert pool.plan().action == "no-op"

    pool.edit(size=5)
    pool.destroy()

    assert list(cloud.vms()) == names(99)


def test_a_member_that_another_resource_holds_is_not_deleted(site, driver):
    pool, kept = site.pool(), driver.resource("instance")
    kept.import_(f"{PROJECT}/{A}/train-0004")
    driver.configure()
    kept.plan(
        vm_site.vm(name="train-0004", machine_type=kept["machine_type"], boot_disk=[{"source": "train-0004"}]),
        check=False,
    )

    errors = pool.plan(pool.config | {"size": 3}, check=False).errors

    assert summaries(errors) == ["A resource that is kept would be destroyed"]


def test_a_member_that_loses_its_labels_stays_one(site, cloud):
    pool = site.pool()
    site.behind_our_back(2, "setLabels", {"labelFingerprint": cloud.vms()["train-0002"]["labelFingerprint"]})
    assert (pool.plan().action, len(pool["instances"])) == ("no-op", 4)


def test_prevent_refuses_every_delete(site):
    pool = site.pool(deletion_policy="PREVENT")
    for edit in ({"size": 3}, {"exclude": names(1)}, {"size": 3, "deletion_policy": "DELETE"}):
        assert summaries(pool.plan(pool.config | edit, check=False).errors) == ["Destroy is not allowed"]
    assert summaries(pool.destroy(check=False).errors) == ["Destroy is not allowed"]


def test_abandon_lets_vms_go_and_never_takes_them_back(site, cloud):
    site.template("standard", labels={"team": "ml"})
    pool = site.pool(deletion_policy="ABANDON")
    assert summaries(pool.edit(size=3).warnings) == ["Retired members are not deleted"]
    assert [key for key in cloud.vms()["train-0004"]["labels"] if not key.startswith("goog-")] == ["team"]
    pool.edit(size=4)
    assert column(pool, "name") == names(1, 2, 3, 5)
    pool.destroy()
    assert sorted(cloud.vms()) == names(1, 2, 3, 4, 5)


def test_deletion_protection_is_respected(site):
    pool = site.pool()
    site.behind_our_back(4, "setDeletionProtection?deletionProtection=true")
    assert pool.plan(pool.config | {"size": 3}).state["retired"] == names(3)
    for refused in (pool.plan(pool.config | {"exclude": names(4)}, check=False), pool.destroy(check=False)):
        assert "train-0004 has deletion protection" in refused.errors[0].detail


def test_a_disk_that_the_vm_did_not_make_outlives_it(site, driver, cloud):
    driver.create("disk", name="checkpoints", size=10)
    pool = site.pool()
    site.behind_our_back(4, "attachDisk", {"source": f"zones/{A}/disks/checkpoints", "autoDelete": True})
    assert "A disk was kept" in summaries(pool.destroy().warnings)
    assert [disk["name"] for disk in cloud.get(f"zones/{A}/disks")["items"]] == ["checkpoints"]


def test_a_disk_that_its_template_keeps_is_not_given_to_a_new_vm(site, cloud):
    site.template("standard", disk=[{"source_image": "debian-cloud/debian-12", "auto_delete": False}])
    pool = site.pool(size=2)
    site.lose(1)
    pool.apply()
    assert column(pool, "name") == names(3, 2)
    pool.destroy()
    assert [disk["name"] for disk in cloud.get(f"zones/{A}/disks")["items"]] == names(1, 2, 3)


def test_a_new_name_needs_consent(site, cloud):
    pool = site.pool()
    assert summaries(pool.edit(name="other", check=False).errors) == ["This would give back the pool's VMs"]
    replaced = pool.edit(deletion_policy="DELETE")
    assert "will delete 4 VMs" in replaced.warnings[0].summary
    assert sorted(cloud.vms()) == [f"other-000{number}" for number in (1, 2, 3, 4)]


def test_a_zone_that_does_not_answer_loses_no_member(site, emulator):
    pool = site.pool()
    site.lose(1)
    emulator.fail("instances.list", 403, "forbidden")
    assert pool.refresh(check=False).errors
    assert len(pool["instances"]) == 4


def test_an_import_takes_the_vms_and_reads_the_arguments_from_them(site, driver, cloud):
    link = driver.create("region_instance_template", region="us-east4", **template("east", "spot"))["id"]
    site.room("standard", 1, 1)
    first = site.pool("standard", {"instance_template": link, "zones": [EAST]}, zones=[A, B, EAST], size=2)
    site.room("standard", 1, 1, 0)
    first.edit(size=3)
    ids, pool = cloud.vm_ids(), site.new()
    pool.import_("train")
    assert (pool["instances"], pool.plan(first.config).action) == (first["instances"], "no-op")
    site.lose(3)
    pool.apply(first.config)
    assert cloud.vm_ids().keys() == ids.keys()
    assert summaries(site.new().import_("other", check=False).errors) == ["Nothing to import"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"min_size": 5}, "above size"),
        ({"size": -1}, "between 0 and 5000"),
        ({"size": 5001}, "between 0 and 5000"),
        ({"name": "n" * 59}, "room for a suffix"),
        ({"name": 'x".*'}, "lower-case letters"),
        ({"zones": []}, "at least one zone"),
        ({"zones": [A, A]}, "twice"),
        ({"zones": ["us-central1"]}, "names of zones"),
        ({"zones": [A, None]}, "null"),
        ({"exclude": ["train-2"]}, "like train-0001"),
        ({"option": [{"instance_template": "t", "zones": [EAST]}]}, "only narrow"),
        ({"option": [{"instance_template": "t", "zones": []}]}, "at least one zone"),
        ({"option": options("projects/p/regions/us-east4/instanceTemplates/t")}, "only in us-east4"),
        ({"option": options("projects/p/zones/z/instances/t")}, "name of a global template"),
        ({"option": [{"instance_template": "t", "wait": "30"}]}, "a duration"),
        ({"option": [{"instance_template": "t", "wait": "3h"}]}, '"90s" to "2h"'),
    ],
)
def test_bad_input_is_a_plan_error(site, edit, words):
    (failure,) = site.new().plan(site.config() | edit, check=False).errors
    assert words in failure.detail
