import pytest

from gcefleet.provider.review import DISRUPTIVE
from gcefleet.terraform.values import UNKNOWN
from tests.support.cloud import IN_REGION
from tests.support.group_site import OPPORTUNISTIC, metadata, named, site_fixture, summaries
from tests.support.terraform import PROJECT, ZONE

site = site_fixture()


def test_every_setting_comes_changes_and_goes_in_place(site, cloud):
    cloud.write("POST", "global/healthChecks", {"name": "up", "type": "TCP", "tcpHealthCheck": {"port": 22}})
    cloud.write("POST", f"{IN_REGION}/targetPools", {"name": "pool"})
    group = site.group(target_size=1)
    bare, ids = group.config, cloud.vm_ids()
    full = {
        "description": "Databases",
        "target_pools": ["pool"],
        "named_port": [{"name": "sql", "port": 5432}, {"name": "web", "port": 80}],
        "list_managed_instances_results": "PAGINATED",
        "auto_healing_policies": [{"health_check": "up", "initial_delay_sec": 30}],
        "instance_lifecycle_policy": [{"force_update_on_repair": "YES"}],
        "standby_policy": [{"mode": "MANUAL", "initial_delay_sec": 5}],
        "all_instances_config": [{"metadata": {"a": "1", "b": "2"}, "labels": {"c": "3"}}],
        "stateful_disk": [{"device_name": "boot"}],
        "stateful_internal_ip": [{"interface_name": "nic0"}],
        "stateful_external_ip": [{"interface_name": "nic0"}],
    }
    less = {
        "named_port": [{"name": "sql", "port": 5433}],
        "auto_healing_policies": [{"health_check": "up", "initial_delay_sec": 0}],
        "standby_policy": [{"mode": "MANUAL", "initial_delay_sec": 0}],
        "all_instances_config": [{"metadata": {"a": "1"}}],
        "stateful_external_ip": [],
    }
    if site.regional:
        selections = [{"name": "one", "machine_types": ["n2-standard-4"], "rank": 1}]
        full["instance_flexibility_policy"] = [{"instance_selections": selections}]
    for config in (bare | full, bare | full | less, bare | {"deletion_policy": "DELETE"}):
        assert group.apply(config).action == "update"
        assert group.plan().action == "no-op"
    assert cloud.vm_ids() == ids


@pytest.mark.parametrize("size", [{"fixed": 1}, {"fixed": 0}, {"percent": 50}])
def test_a_canary_is_kept_and_imported(site, size):
    canary = {"name": "canary", "instance_template": site.template("second"), "target_size": [size]}
    group = site.group(version=[{"instance_template": site.first_template}, canary])
    imported = site.resource("instance_group_manager")
    imported.import_("db")
    assert group.plan().action == imported.plan(group.config).action == "no-op"


def test_a_surge_moves_between_a_number_and_a_share(site):
    def surge(**limit):
        return {"update_policy": site.policy(OPPORTUNISTIC | limit)}

    group = site.group(target_size=10, **surge(max_surge_fixed=3))
    # Terraform refuses a known value that changes when it plans again during the apply.
    early = group.plan(group.config | surge(max_surge_percent=UNKNOWN))
    assert early.state["update_policy"][0]["max_surge_fixed"] is UNKNOWN
    for limit in ({"max_surge_percent": 20}, {"max_surge_fixed": 2}):
        assert group.edit(**surge(**limit)).action == "update"
        assert group.plan().action == "no-op"


def test_an_unset_redistribution_type_is_no_drift(site):
    assert site.group(update_policy=[OPPORTUNISTIC]).plan().action == "no-op"


def test_every_import_form(site):
    group = site.group(target_size=1)
    short = f"{site.location}/db" if site.regional else f"{PROJECT}/db"
    for form in (group["id"], group["self_link"], f"{PROJECT}/{site.location}/db", short, "db"):
        imported = site.resource("instance_group_manager")
        imported.import_(form)
        assert (imported["id"], imported.plan(group.config).action) == (group["id"], "no-op")


def test_an_unset_size_is_left_to_others_and_a_set_one_is_restored(site, cloud):
    group = site.group()
    site.behind_our_back("resize?size=3", None)
    group.edit(description="Still three")
    assert len(cloud.vms()) == 3
    group.edit(target_size=2)
    site.behind_our_back("resize?size=4", None)
    assert group.apply().action == "update"
    assert len(cloud.vms()) == 2


@pytest.mark.parametrize("imported", [False, True])
def test_named_members_do_not_push_the_others_out(site, imported):
    group = site.group(target_size=2)
    config = group.config
    if imported:
        group = site.resource("instance_group_manager")
        group.import_("db")
    site.bulk(named("a", "b", "c"))
    plan = group.plan(config)
    assert (plan.action, summaries(plan.warnings)) == ("no-op", ["Named members are kept"])


def test_a_shrink_takes_only_unnamed_members(site, cloud):
    group = site.group(target_size=2)
    site.single("a", preserved_state=metadata(role="leader"))
    kept = cloud.vm_ids()["a"]
    group.edit(target_size=0)
    assert cloud.vm_ids() == {"a": kept}
    assert group.plan().action == "no-op"


def test_a_member_named_since_the_plan_survives_the_shrink(site, cloud):
    group = site.group(target_size=1)
    site.single("a")
    step = group.apply(group.config | {"target_size": 0}, refresh=False)
    assert summaries(step.warnings) == [DISRUPTIVE, "Named members are kept"]
    assert set(cloud.vms()) == {"a"}


def test_named_members_that_left_since_the_plan_are_not_made_up_for(site, cloud):
    group = site.group(target_size=1)
    bulk = site.bulk(named("a", "b"))
    group.refresh()
    bulk.destroy()
    # Falling short of the planned size, which Terraform tolerates, is better than a VM that nobody asked for.
    with pytest.raises(AssertionError, match=r"differs from its plan: \[\('target_size', 2, 0\)\]"):
        group.apply(group.config | {"target_size": 0}, refresh=False)
    assert cloud.vms() == {}


def test_waiting_names_the_stockout(site, emulator):
    emulator.set_capacity(ZONE, "n2", 1)
    group = site.resource("instance_group_manager")
    config = site.group_config(target_size=2, wait_for_instances=True, timeouts={"create": "2s"})
    (failure,) = group.apply(config, check=False).errors
    assert "Timed out" in failure.detail
    assert "ZONE_RESOURCE_POOL_EXHAUSTED" in failure.detail
    assert group["name"] == "db"


def test_a_taken_name_is_not_adopted(site):
    other = site.resource("instance_group_manager")
    (failure,) = other.apply(site.group().config, check=False).errors
    assert (failure.path, other.state) == (("name",), None)


def test_a_deleted_group_takes_its_members_out_of_state(site, cloud):
    resources = [site.group(), site.single("a"), site.bulk(named("b"))]
    cloud.write("DELETE", site.path)
    assert [each.plan().action for each in resources] == ["create"] * 3
