"""A named member, and what it holds, goes only when the configuration says so."""

import pytest

from tests.support.cloud import IN_ZONE
from tests.support.group_site import PROACTIVE, metadata, named, site_fixture, summaries
from tests.support.terraform import PROJECT

site = site_fixture()

DATA = f"{IN_ZONE}/disks/data"
WITH_MEMBER = "ON_PERMANENT_INSTANCE_DELETION"


@pytest.fixture
def holding(cloud):
    """A preserved state with the disk `data`."""
    cloud.write("POST", f"{IN_ZONE}/disks", {"name": "data", "sizeGb": 10})
    disk = {"device_name": "data", "source": f"projects/{PROJECT}/{DATA}"}
    return lambda rule="NEVER": [{"disk": [disk | {"delete_rule": rule}]}]


def users(cloud):
    return [each.rpartition("/")[2] for each in cloud.get(DATA).get("users", ())]


def on_members(site, verb, *names):
    site.behind_our_back(verb, {"instances": [f"{IN_ZONE}/instances/{name}" for name in names]})


def unconfigured_member(site):
    group = site.group(target_size=1)
    [name] = site.cloud.vms()
    return group, name


def test_a_member_that_a_destroy_would_delete_is_not_taken_up(site, cloud):
    _, name = unconfigured_member(site)
    ids, config = cloud.vm_ids(), site.in_group | {"name": name, "preserved_state": metadata(k="v")}
    member = site.resource("per_instance_config")

    [refusal] = member.apply(config | {"remove_instance_on_destroy": True}, check=False).errors

    assert ("without remove_instance_on_destroy" in refusal.detail, member.state, cloud.vm_ids()) == (True, None, ids)
    member.apply(config)
    assert summaries(member.edit(remove_instance_on_destroy=True).warnings) == [f"A destroy will delete the VM {name}"]
    member.destroy()
    assert name not in cloud.vms()


def test_taking_up_a_member_never_recreates_it(site, cloud):
    group, name = unconfigured_member(site)
    site.outdate(group)
    ids, member = cloud.vm_ids(), site.resource("per_instance_config")

    step = member.apply(site.in_group | {"name": name, "preserved_state": metadata(k="v")})

    assert f"Took up the existing member {name}" in summaries(step.warnings)
    assert summaries(member.apply().warnings) == ["Per-instance config is not applied"]
    assert (cloud.vm_ids(), set(site.limits_sent())) == (ids, {"REFRESH"})


@pytest.mark.parametrize("then", ["PREVENT", "DELETE"])
def test_prevent_refuses_to_drop_a_name(site, cloud, then):
    site.group()
    bulk = site.bulk(named("a", "b"), deletion_policy="PREVENT")

    step = bulk.plan(bulk.config | {"instances": named("a"), "deletion_policy": then}, check=False)

    assert summaries(step.errors) == ["Destroy is not allowed"]


def test_abandon_leaves_a_dropped_member(site, cloud):
    site.group()
    bulk = site.bulk(named("a", "b"), deletion_policy="ABANDON")
    ids = cloud.vm_ids()

    assert summaries(bulk.edit(instances=named("a")).warnings) == ["Dropped members keep running"]
    assert (cloud.vm_ids(), len(bulk["instances"]), bulk.plan().action) == (ids, 1, "no-op")


def test_a_renamed_member_keeps_its_disk(site, cloud, holding):
    site.group()
    bulk = site.bulk(named(a=holding(WITH_MEMBER)))
    disk = cloud.get(DATA)["id"]

    bulk.edit(instances=named(a2=holding(WITH_MEMBER)))

    assert (cloud.get(DATA)["id"], users(cloud), bulk.plan().action) == (disk, ["a2"], "no-op")


def test_a_renamed_single_config_keeps_its_disk(site, cloud, holding):
    site.group()
    member = site.single("a", preserved_state=holding(WITH_MEMBER), remove_instance_on_destroy=True)
    disk = cloud.get(DATA)["id"]

    assert member.edit(name="a2").action == "replace"
    assert (cloud.get(DATA)["id"], users(cloud)) == (disk, ["a2"])


def test_a_disk_that_nothing_names_goes_with_its_member(site, cloud, holding):
    site.group()
    site.bulk(named(a=holding(WITH_MEMBER))).edit(instances=named("a2"))
    assert cloud.get(DATA) is None


@pytest.mark.parametrize("order", [1, -1])
def test_a_name_cannot_move_between_resources(site, driver, order):
    site.group()
    edits = [(site.bulk(named("a", "b")), named("a")), (site.bulk(named("c")), named("b", "c"))][::order]
    driver.configure()

    steps = [bulk.plan(bulk.config | {"instances": members}, check=False) for bulk, members in edits]

    assert [summaries(each.errors) for each in steps] == [[], ["A member moves between resources"]]


@pytest.mark.parametrize("order", [1, -1])
def test_a_disk_that_goes_with_one_resources_member_cannot_move_to_anothers(site, driver, holding, order):
    site.group()
    giver, taker = site.bulk(named("a", b=holding(WITH_MEMBER))), site.bulk(named("c"))
    driver.configure()

    edits = [(giver, named("a")), (taker, named("c", d=holding()))][::order]
    steps = [bulk.plan(bulk.config | {"instances": members}, check=False) for bulk, members in edits]

    assert summaries(steps[1].errors) == ["A disk or address that is still named would be deleted"]


@pytest.mark.parametrize("when", ["before the plan", "after the plan"])
def test_a_stopped_size_takes_no_named_member(site, cloud, holding, when):
    group = site.group(target_stopped_size=0)
    site.single("a", preserved_state=holding(WITH_MEMBER))
    ids = cloud.vm_ids()
    group.refresh()
    on_members(site, "stopInstances", "a")

    # Unchecked against its plan, which cannot know that the running size has fallen.
    site.driver.broken_promises = lambda *_: []
    group.apply(group.config | {"description": "edited"}, refresh=when == "before the plan")

    assert (cloud.vm_ids(), users(cloud), group.plan().action) == (ids, ["a"], "no-op")


def test_raising_a_size_deletes_nothing(site, cloud):
    group = site.group(target_size=2)
    site.bulk(named("a", "b", "c"))
    ids = cloud.vm_ids()

    group.edit(target_size=3)

    assert (len(ids), cloud.vm_ids(), group.plan().action) == (5, ids, "no-op")


def test_a_size_of_zero_beside_stopped_named_members_runs_nothing(site, cloud):
    group = site.group(target_size=2)
    site.bulk(named("a", "b"))
    on_members(site, "stopInstances", "a", "b")

    group.edit(target_size=0)

    assert {name: vm["status"] for name, vm in cloud.vms().items()} == {"a": "TERMINATED", "b": "TERMINATED"}
    assert group.plan().action == "no-op"


def test_a_member_that_was_named_after_the_plan_outlasts_a_lower_size(site, cloud):
    group = site.group(target_size=2)
    name = min(cloud.vms())
    group.refresh()
    site.behind_our_back("updatePerInstanceConfigs", {"perInstanceConfigs": [{"name": name, "preservedState": {}}]})

    step = group.apply(group.config | {"target_size": 0}, refresh=False, check=False)

    assert (list(cloud.vms()), "Named members are kept" in summaries(step.warnings)) == ([name], True)


@pytest.mark.parametrize("kind", ["single", "bulk"])
def test_a_preserved_disk_that_came_off_is_put_back(site, cloud, holding, kind):
    site.group()
    member = site.single("a", preserved_state=holding()) if kind == "single" else site.bulk(named(a=holding()))
    ids = cloud.vm_ids()
    cloud.write("POST", f"{IN_ZONE}/instances/a/detachDisk?deviceName=data")

    assert member.apply().action == "update"
    assert (users(cloud), cloud.vm_ids(), member.plan().action) == (["a"], ids, "no-op")


def test_a_preserved_disk_that_is_gone_is_named(site, cloud, holding):
    site.group()
    member = site.single("a", preserved_state=holding())
    cloud.write("POST", f"{IN_ZONE}/instances/a/detachDisk?deviceName=data")
    cloud.write("DELETE", DATA)

    assert (summaries(member.plan().warnings), member["status"]) == (["A preserved disk is gone"], "DISK_MISSING")


@pytest.mark.parametrize("edit", ["metadata", "drop"])
def test_a_config_that_somebody_changed_after_the_plan_stops_the_apply(site, cloud, edit):
    site.group()
    bulk = site.bulk(named("b", a=metadata(k="v")))
    theirs = {"name": "a", "preservedState": metadata(k="v", by="them")[0]}
    site.behind_our_back("updatePerInstanceConfigs", {"perInstanceConfigs": [theirs]})
    on_members(site, "applyUpdatesToInstances", "a")

    wanted = named("b", a=metadata(k="w")) if edit == "metadata" else named("b")
    step = bulk.apply(bulk.config | {"instances": wanted}, refresh=False, check=False)

    assert (summaries(step.errors), site.metadata_of("a")["by"]) == (["Changed since the plan"], "them")


@pytest.mark.parametrize("action", ["destroy", "roll out"])
def test_a_member_that_came_after_the_plan_stops_the_apply(site, cloud, action):
    group = site.group(update_policy=site.policy(PROACTIVE))
    ours = site.bulk(named("a"))
    group.refresh()
    ours.destroy(refresh=False)
    site.behind_our_back("createInstances", {"instances": [{"name": "theirs"}]})
    ids, edited = cloud.vm_ids(), group.config | {"version": [{"instance_template": site.template("b", "debian-11")}]}

    step = (
        group.destroy(refresh=False, check=False)
        if action == "destroy"
        else group.apply(edited, refresh=False, check=False)
    )

    assert (summaries(step.errors), cloud.vm_ids()) == (["Changed since the plan"], ids)


def test_a_second_bulk_resource_is_not_taken_for_a_replacement_of_the_first(site, driver):
    site.group()
    first, second = site.bulk(named("a")), site.resource("bulk_per_instance_config")
    driver.configure()
    first.refresh()

    assert second.plan(site.in_group | {"names": ["b"]}).diagnostics == []
    assert first.plan(refresh=False).diagnostics == []


def test_a_replacement_that_an_abandoned_member_would_block_is_refused(site):
    site.group()
    bulk = site.bulk(named("a"), deletion_policy="ABANDON")
    bulk.tainted = True
    assert summaries(bulk.plan(check=False).errors) == ["The replacement would be refused"]


def test_a_config_is_not_replaced_where_the_group_would_recreate_its_vm_twice(site):
    site.group(update_policy=site.policy(PROACTIVE))
    member = site.single("a", preserved_state=metadata(k="v"))
    member.tainted = True
    assert summaries(member.plan(check=False).errors) == ["The replacement would be refused"]


def test_an_edit_that_a_newer_template_holds_up_is_refused_by_the_plan(site):
    group = site.group()
    bulk = site.bulk(named(a=metadata(k="v")))
    site.outdate(group)
    site.driver.configure()

    [refusal] = bulk.plan(bulk.config | {"instances": named(a=metadata(k="w"))}, check=False).errors

    assert "The config of a takes REPLACE" in refusal.detail


def test_where_the_old_template_is_gone_the_plan_warns_and_a_refusal_is_not_repeated(site, cloud):
    group = site.group()
    bulk = site.bulk(named(a=metadata(k="v")))
    site.outdate(group)
    cloud.write("DELETE", site.first_template)

    step = bulk.edit(instances=named(a=metadata(k="w")), check=False)

    assert (summaries(step.warnings), len(step.errors)) == (["The update may need more than the allowed action"], 1)
    assert summaries(bulk.apply().warnings) == ["Per-instance config is not applied"]
    bulk.edit(most_disruptive_allowed_action="REPLACE")
    assert site.metadata_of("a")["k"] == "w"


def test_a_named_member_that_took_an_unnamed_ones_place_stops_a_destroy(site, cloud):
    group, name = unconfigured_member(site)
    group.refresh()
    on_members(site, "deleteInstances", name)
    site.behind_our_back("createInstances", {"instances": [{"name": "theirs"}]})

    assert summaries(group.destroy(refresh=False, check=False).errors) == ["Changed since the plan"]


def test_replacing_a_group_whose_stateful_disks_go_needs_consent(site):
    group = site.group(target_size=1, stateful_disk=[{"device_name": "boot", "delete_rule": WITH_MEMBER}])
    edited = group.config | {"base_instance_name": "other"}

    assert summaries(group.plan(edited, check=False).errors) == ["The change would erase a disk"]
    assert "Its stateful disks go" in group.plan(edited | {"deletion_policy": "DELETE"}).warnings[0].detail


@pytest.mark.parametrize("kept", [[], [{"device_name": "renamed"}]])
def test_a_disk_stops_being_stateful_only_with_consent(site, kept):
    group = site.group(target_size=2, stateful_disk=[{"device_name": "boot"}])
    edited = group.config | {"stateful_disk": kept}

    assert summaries(group.plan(edited, check=False).errors) == ["The change would erase a disk"]
    assert "may delete 2 disks" in group.plan(edited | {"deletion_policy": "DELETE"}).warnings[0].detail
    group.edit(target_size=0)
    assert not group.plan(group.config | {"stateful_disk": kept}).diagnostics


def test_a_lower_size_says_that_stateful_disks_go(site):
    group = site.group(target_size=2, stateful_disk=[{"device_name": "boot", "delete_rule": WITH_MEMBER}])
    assert "stateful disks go with them" in group.plan(group.config | {"target_size": 1}).warnings[0].detail


def test_a_template_that_came_after_the_plan_does_not_reach_a_member_with_its_config(site, cloud):
    site.group()
    member = site.single("a", preserved_state=metadata(k="v"))
    member.refresh()
    ids = cloud.vm_ids()
    cloud.write("PATCH", site.path, {"versions": [{"instanceTemplate": site.template("theirs", "debian-11")}]})

    step = member.apply(member.config | {"preserved_state": metadata(k="w")}, refresh=False, check=False)

    assert (summaries(step.errors), cloud.vm_ids()) == (["Changed since the plan"], ids)
    assert "will recreate 1 VM" in member.plan().warnings[0].detail


def test_a_policy_that_turned_proactive_after_the_plan_rolls_nothing_out(site, cloud):
    group, _ = unconfigured_member(site)
    ids, version = cloud.vm_ids(), [{"instance_template": site.template("second", "debian-11")}]
    cloud.write("PATCH", site.path, {"updatePolicy": {"type": "PROACTIVE"}})

    step = group.apply(group.config | {"version": version}, refresh=False, check=False)

    assert (summaries(step.errors), cloud.vm_ids()) == (["Changed since the plan"], ids)
