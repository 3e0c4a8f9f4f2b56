"""Update and repair policies: what is refused at plan, and the fields that the official 7.33.0 lacks."""

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.support.cloud import IN_REGION
from tests.support.group_site import OPPORTUNISTIC, site_fixture, summaries
from tests.support.terraform import REGION

site = site_fixture()
RECREATE = OPPORTUNISTIC | {"replacement_method": "RECREATE"}
FOUR_ZONES = {"distribution_policy_zones": [f"{REGION}-{letter}" for letter in "abcf"]}
regional = pytest.mark.parametrize("site", ["regional"], indirect=True)


@pytest.mark.parametrize("surge", [{"max_surge_percent": 25}, {"max_surge_fixed": 3}])
def test_recreate_with_surge_is_a_plan_error(site, surge):
    site.driver.configure(ignore_rules=["percent-limit-needs-ten-vms"])
    config = site.group_config(update_policy=site.policy(RECREATE | surge))
    for group in (site.resource("instance_group_manager"), site.group()):
        (failure,) = group.plan(config, check=False).errors
        assert (failure.summary, failure.path) == ("The RECREATE method allows no surge", ("update_policy", 0, *surge))


def test_switching_to_recreate_drops_the_surge_that_google_chose(site, cloud):
    group = site.group()
    assert group["update_policy"][0]["max_surge_fixed"] == 1
    group.edit(update_policy=site.policy(RECREATE))
    assert (cloud.get(site.path)["updatePolicy"]["maxSurge"]["fixed"], group.plan().action) == (0, "no-op")


def test_two_zero_limits_are_a_plan_error(site):
    policy = site.policy(OPPORTUNISTIC | {"max_surge_fixed": 0, "max_unavailable_fixed": 0})
    step = site.resource("instance_group_manager").plan(site.group_config(update_policy=policy), check=False)
    assert summaries(step.errors) == ["An update policy must allow some surge or some unavailable VMs"]


@regional
@pytest.mark.parametrize("limit", ["max_surge_fixed", "max_unavailable_fixed"])
def test_a_fixed_limit_below_the_zone_count_is_a_plan_error(site, limit):
    def config(count, **more):
        return site.group_config(update_policy=site.policy(OPPORTUNISTIC | {limit: count}), **FOUR_ZONES | more)

    group = site.resource("instance_group_manager")
    assert [each.path for each in group.plan(config(3), check=False).errors] == [("update_policy", 0, limit)]
    assert group.plan(config(3, distribution_policy_zones=UNKNOWN)).action == "create"
    group.apply(config(6))
    # The zones are known from state, even where the configuration leaves them to Google.
    step = group.plan(config(3, distribution_policy_zones=None), check=False)
    assert summaries(step.errors) == ["A regional group's fixed update limits are 0 or at least its number of zones"]


def test_min_ready_sec_comes_and_goes(site, cloud):
    group = site.group(update_policy=site.policy(OPPORTUNISTIC | {"min_ready_sec": 20}))
    assert (cloud.get(site.path, "beta")["updatePolicy"]["minReadySec"], group.plan().action) == (20, "no-op")
    group.edit(update_policy=site.policy(OPPORTUNISTIC))
    assert (cloud.get(site.path, "beta")["updatePolicy"]["minReadySec"], group.plan().action) == (0, "no-op")


@regional
def test_repair_settings_change_in_place(site, cloud):
    group = site.group(distribution_policy_target_shape="ANY", **FOUR_ZONES)
    policy = {"force_update_on_repair": "YES", "on_failed_health_check": "DO_NOTHING"}
    step = group.edit(instance_lifecycle_policy=[policy | {"on_repair": [{"allow_changing_zone": "YES"}]}])
    sent = cloud.get(site.path)["instanceLifecyclePolicy"]
    assert (sent["onFailedHealthCheck"], sent["onRepair"]) == ("DO_NOTHING", {"allowChangingZone": "YES"})
    assert (step.action, group.plan().action) == ("update", "no-op")


def test_a_repair_setting_made_by_other_means_is_left_alone(site, cloud):
    group = site.group(instance_lifecycle_policy=[{"force_update_on_repair": "YES"}])
    cloud.write("PATCH", site.path, {"instanceLifecyclePolicy": {"onFailedHealthCheck": "DO_NOTHING"}})
    assert group.plan().action == "no-op"


def test_topologies_of_a_policy(driver, cloud):
    workload = {"type": "HIGH_THROUGHPUT", "accelerator_topology": "4x4"}
    policy = driver.create("resource_policy", name="slice", workload_policy=[workload])
    explicit = [workload | {"accelerator_topology_mode": "AUTO_CONNECT"}]
    assert policy.edit(workload_policy=explicit).action == "no-op"
    assert policy.edit(workload_policy=[workload | {"accelerator_topology_mode": "PROVISION_ONLY"}]).action == "replace"
    assert (
        cloud.get(f"{IN_REGION}/resourcePolicies/slice")["workloadPolicy"]["acceleratorTopologyMode"]
        == "PROVISION_ONLY"
    )

    placement = driver.create("resource_policy", name="tpu", group_placement_policy=[{"tpu_topology": "4x4"}])
    assert cloud.get(f"{IN_REGION}/resourcePolicies/tpu", "beta")["groupPlacementPolicy"]["tpuTopology"] == "4x4"
    assert placement.plan().action == "no-op"
