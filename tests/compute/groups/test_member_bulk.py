import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.support.group_site import BULK_MODE, Site, metadata, named, site_fixture, summaries
from tests.support.terraform import PROJECT, ZONE

site = site_fixture()


def sizes(cloud, method):
    return [len(call.body["instances"]) for call in cloud.calls(method)]


@pytest.mark.parametrize(("count", "calls"), [(501, [501]), (1001, [1000, 1])])
def test_large_fleets_are_paged_and_batched(driver, cloud, count, calls):
    site = Site(driver, cloud, regional=False)
    site.group(list_managed_instances_results="PAGINATED")
    bulk = site.bulk(named(*(f"n{number}" for number in range(count))))
    assert (bulk.plan().action, len(bulk["instances"])) == ("no-op", count)
    bulk.destroy()
    assert sizes(cloud, "createInstances") == sizes(cloud, "deleteInstances") == calls
    assert cloud.vms() == {}


def test_an_empty_resource_fills_and_empties(site, cloud):
    site.group()
    bulk = site.bulk([])
    for names in (["a"], []):
        assert bulk.edit(instances=named(*names)).action == "update"
        assert (list(cloud.vms()), bulk.plan().action) == (names, "no-op")


def test_a_taken_name_stops_the_whole_edit(site, cloud):
    site.group()
    site.single("theirs")
    bulk = site.bulk(named("a", "b"))
    ids = cloud.vm_ids()
    assert summaries(bulk.edit(instances=named("a", "theirs"), check=False).errors) == ["The member already exists"]
    assert cloud.vm_ids() == ids
    bulk.destroy()
    assert list(cloud.vms()) == ["theirs"]


def test_a_name_taken_during_the_call_is_not_claimed(site, emulator):
    site.group()
    emulator.fail(f"{site.api}.createInstances", message="Instance 'a' already exists.", when="operation")
    # With no read to correct it, state shows what was claimed.
    emulator.fail(f"{site.api}.get", status=403, reason="forbidden")
    bulk = site.resource("bulk_per_instance_config")
    assert bulk.apply(site.in_group | {"instances": named("a")}, check=False).errors
    assert bulk.state is None


def test_members_whose_call_was_never_answered_stay_in_state(site, emulator):
    site.group()
    bulk = site.bulk(named("a"), timeouts={"update": "2s"})
    emulator.fail(f"{site.api}.createInstances", status=503, reason="backendError", times=99, when="after")
    assert bulk.edit(instances=named("a", "b"), check=False).errors
    assert bulk.plan().action == "no-op"


def test_a_deleted_config_is_put_back(site, cloud):
    group = site.group(target_size=0)
    bulk = site.bulk(named("a", b=metadata(k="v")))
    ids = cloud.vm_ids()
    site.behind_our_back("deletePerInstanceConfigs", {"names": ["a", "b"]})
    assert bulk.apply().action == "update"
    assert (bulk.plan().action, group.plan().action, cloud.vm_ids()) == ("no-op", "no-op", ids)


def test_one_forbidden_edit_does_not_hold_the_others_for_good(site, cloud):
    site.leave_limits_to_the_apply()
    site.group()
    bulk = site.bulk(named("a", "b"))
    ids = cloud.vm_ids()
    assert bulk.edit(instances=named(a=site.internal_ip("ip"), b=metadata(k="v")), check=False).errors
    step = bulk.apply()
    assert (summaries(step.warnings), bulk["unapplied"]) == (["Per-instance config is not applied"], ["a"])
    assert (site.metadata_of("b")["k"], cloud.vm_ids(), set(site.limits_sent())) == ("v", ids, {"REFRESH"})


@pytest.mark.parametrize("instances", [UNKNOWN, named("a", UNKNOWN)])
@pytest.mark.parametrize(("mode", "action"), [({}, "update"), (BULK_MODE, "replace")])
def test_only_a_name_that_is_sure_to_be_new_replaces(site, instances, mode, action):
    site.group(**mode)
    bulk = site.bulk(named("a"))
    for each in (instances, named("a", "b")):
        assert bulk.plan(bulk.config | {"instances": each}).action == ("no-op" if mode and each is UNKNOWN else action)


def test_bulk_mode_shrinks_and_swaps_in_place(site, cloud):
    site.group(**BULK_MODE)
    bulk = site.bulk(named("a", "b"))
    for names in (["a"], ["c", "d"]):
        assert bulk.edit(instances=named(*names)).action == "update"
        assert sorted(cloud.vms()) == names


@pytest.mark.parametrize("policy", ["PREVENT", "ABANDON"])
def test_a_deletion_policy_keeps_the_vms(site, cloud, policy):
    site.group(**BULK_MODE)
    bulk = site.bulk(named("a"), deletion_policy=policy)
    growth = bulk.plan(bulk.config | {"instances": named("a", "b")}, check=False)
    assert summaries(growth.errors) == ["The group cannot grow"]
    assert bool(bulk.destroy(check=False).errors) == (policy == "PREVENT")
    assert list(cloud.vms()) == ["a"]


def test_members_that_wait_for_capacity_leave_only_together(site, emulator):
    site.group(**BULK_MODE)
    emulator.set_capacity(ZONE, "n2", 1)
    bulk = site.bulk(named("a", "b"))
    (failure,) = bulk.edit(instances=named("a"), check=False).errors
    assert "bulk operation is in progress" in failure.detail
    assert len(bulk["instances"]) == 2
    assert bulk.destroy().state is None


def test_duplicate_names_are_refused(site):
    config = site.in_group | {"instances": named("a", a=metadata(k="v"))}
    assert summaries(site.resource("bulk_per_instance_config").plan(config, check=False).errors) == ["Duplicate member"]


def test_every_import_form(site):
    site.group(target_size=1)
    bulk = site.bulk(named("a", b=metadata(k="v")))
    for form in (bulk["id"], f"{PROJECT}/{site.location}/db", f"{site.location}/db", "db"):
        imported = site.resource("bulk_per_instance_config")
        imported.import_(form)
        assert (imported["id"], imported.plan(bulk.config).action) == (bulk["id"], "no-op")
