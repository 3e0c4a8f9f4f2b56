import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.support.cloud import IN_ZONE
from tests.support.group_site import PROACTIVE, metadata, named, site_fixture, summaries
from tests.support.terraform import PROJECT, ZONE

site = site_fixture()


def test_preserved_state_comes_and_goes_on_the_same_vm(site, cloud):
    site.group()
    cloud.write("POST", f"{IN_ZONE}/disks", {"name": "data", "sizeGb": "10"})
    source = cloud.get(f"{IN_ZONE}/disks/data")["selfLink"]
    member = site.single("a", most_disruptive_allowed_action="REFRESH")
    ids = cloud.vm_ids()
    for state, disks in (([{"metadata": {"k": "v"}, "disk": [{"device_name": "d", "source": source}]}], 2), ([], 1)):
        assert member.edit(preserved_state=state).state["status"] == "EFFECTIVE"
        assert len(cloud.vms()["a"]["disks"]) == disks
        assert member.plan().action == "no-op"
    assert (cloud.vm_ids(), site.limits_sent()) == (ids, ["REFRESH"] * 2)


@pytest.mark.parametrize("change", ["set", "drop"])
def test_a_forbidden_change_warns_until_the_limit_is_raised(site, cloud, change):
    site.leave_limits_to_the_apply()
    site.group()
    before, after = ([], site.internal_ip("ip"))[:: 1 if change == "set" else -1]
    member = site.single("a", preserved_state=before, most_disruptive_allowed_action="RESTART")
    ids = cloud.vm_ids()
    (failure,) = member.edit(preserved_state=after, check=False).errors
    assert failure.path == ("most_disruptive_allowed_action",)
    plan = member.plan()
    assert (plan.action, summaries(plan.warnings)) == ("no-op", ["Per-instance config is not applied"])
    assert member.plan(member.config | {"most_disruptive_allowed_action": UNKNOWN}).state["status"] is UNKNOWN
    assert cloud.vm_ids() == ids
    assert member.edit(most_disruptive_allowed_action="REPLACE").state["status"] == "EFFECTIVE"
    assert cloud.vm_ids() != ids


def test_a_minimal_action_above_the_limit_is_not_retried(site):
    site.leave_limits_to_the_apply()
    site.group()
    member = site.single("a", minimal_action="RESTART", most_disruptive_allowed_action="REFRESH")
    assert member.edit(preserved_state=metadata(k="v"), check=False).errors
    plan = member.plan()
    assert plan.action == "no-op"
    assert "takes RESTART" in plan.warnings[0].detail


def test_a_pending_template_does_not_get_past_the_limit(site, cloud):
    site.leave_limits_to_the_apply()
    group = site.group()
    member = site.single("a", most_disruptive_allowed_action="REFRESH", remove_instance_state_on_destroy=True)
    ids = cloud.vm_ids()
    site.outdate(group)
    assert member.edit(preserved_state=metadata(k="v"), check=False).errors
    assert summaries(member.plan().warnings) == ["Per-instance config is not applied"]
    assert summaries(member.destroy().warnings) == ["Preserved state stays on the VM"]
    assert (cloud.vm_ids(), site.limits_sent()) == (ids, ["REFRESH"] * 2)


def test_a_proactive_group_does_not_get_past_the_limit(site, cloud):
    site.leave_limits_to_the_apply()
    group = site.group(update_policy=site.policy(PROACTIVE))
    member = site.single("a", preserved_state=metadata(k="1"), most_disruptive_allowed_action="REFRESH")
    bulk = site.bulk(named("b", "c"))
    ids = cloud.vm_ids()
    for step in (
        member.edit(preserved_state=metadata(k="2"), check=False),
        member.destroy(check=False),
        bulk.edit(instances=named(b=metadata(k="2")), check=False),
    ):
        assert summaries(step.errors) == ["The group would exceed the allowed action"]
    assert cloud.vm_ids() == ids
    group.edit(update_policy=site.policy(PROACTIVE | {"minimal_action": "REFRESH"}))
    member.apply()
    assert (site.metadata_of("a")["k"], cloud.vm_ids()) == ("2", ids)


def test_a_vm_that_was_left_gets_its_config_back_untouched(site, cloud):
    group = site.group()
    member = site.single("a", preserved_state=metadata(k="v"))
    ids = cloud.vm_ids()
    member.destroy()
    site.outdate(group)
    assert member.apply().state["status"] == "EFFECTIVE"
    assert cloud.vm_ids() == ids


def test_an_update_that_times_out_is_not_silent_afterwards(site, emulator):
    site.group()
    member = site.single("a", minimal_action="REPLACE", timeouts={"update": "2s"})
    emulator.set_capacity(ZONE, "n2", 0)
    (failure,) = member.edit(preserved_state=metadata(k="v"), check=False).errors
    assert "Timed out" in failure.detail
    assert "Its last attempt failed" in failure.detail
    emulator.settle()
    assert summaries(member.plan().warnings) == ["Per-instance config is not applied yet"]


def test_a_link_to_a_group_elsewhere_is_refused(site):
    site.group()
    config = dict.fromkeys(site.in_group, f"projects/other/{site.path}") | {"name": "a"}
    step = site.resource("per_instance_config").apply(config, check=False)
    assert (summaries(step.errors), step.state) == (["The group is somewhere else"], None)


def test_local_settings_alone_touch_no_vm(site):
    site.group()
    assert site.single("a").edit(minimal_action="REPLACE").action == "update"
    assert site.limits_sent() == []


def test_the_three_kinds_of_destroy(site, cloud):
    site.group()
    options = {"a": {}, "b": {"remove_instance_state_on_destroy": True}, "c": {"remove_instance_on_destroy": True}}
    for name, option in options.items():
        site.single(name, preserved_state=metadata(k="v"), **option).destroy()
    assert {name: "k" in site.metadata_of(name) for name in cloud.vms()} == {"a": True, "b": False}


def test_a_member_of_another_resource_is_not_adopted(site):
    site.group()
    site.bulk(named("a"))
    member = site.resource("per_instance_config")
    step = member.apply(site.in_group | {"name": "a"}, check=False)
    assert (summaries(step.errors), member.state) == (["The member already exists"], None)


def test_every_import_form(site):
    site.group()
    member = site.single("a", preserved_state=metadata(k="v"))
    for form in (f"projects/{PROJECT}/{site.path}/a", member["id"], f"{site.location}/db/a", "db/a"):
        imported = site.resource("per_instance_config")
        imported.import_(form)
        assert (imported["id"], imported.plan(member.config).action) == (member["id"], "no-op")
    assert summaries(imported.import_("db/b", check=False).errors) == ["Nothing to import"]
