"""Autoscalers, zonal and regional."""

import pytest

from tests.e2e.official.samples_capacity import FULL_POLICY, LIMITS
from tests.support.group_site import site_fixture, summaries
from tests.support.terraform import PROJECT

site = site_fixture()
SCALE_DOWN = {"scale_down_control": [{"max_scaled_down_replicas": [{"fixed": 2}], "time_window_sec": 60}]}


@pytest.fixture
def scaler(site):
    scaler = site.resource("autoscaler")
    scaler.apply({"name": "scaler", "target": site.group()["self_link"], "autoscaling_policy": [LIMITS]})
    return scaler


def stored(site, version="v1"):
    return site.cloud.get(f"{site.scope}/autoscalers/scaler", version)


def test_life_cycle(site, scaler):
    assert scaler.plan().action == "no-op"
    assert scaler["autoscaling_policy"][0]["cpu_utilization"] == [{"target": 0.6, "predictive_method": "NONE"}]
    made = stored(site)["id"]

    assert scaler.edit(autoscaling_policy=[FULL_POLICY], description="Web").action == "update"
    policy = stored(site)["autoscalingPolicy"]
    assert (policy["mode"], policy["coolDownPeriodSec"]) == ("ONLY_SCALE_OUT", 90)
    assert policy["scalingSchedules"]["days"]["minRequiredReplicas"] == 2
    assert policy["customMetricUtilizations"][0]["utilizationTarget"] == 10
    assert scaler.plan().action == "no-op"

    scaler.edit(autoscaling_policy=[LIMITS], description=None)
    assert {"scalingSchedules", "scaleInControl", "customMetricUtilizations"}.isdisjoint(
        stored(site)["autoscalingPolicy"]
    )
    assert (stored(site)["id"], stored(site).get("description"), scaler.plan().action) == (made, None, "no-op")

    scaler.destroy()
    assert stored(site) is None


def test_a_group_may_be_named_in_any_way(site, scaler):
    for target in ("db", f"projects/{PROJECT}/{site.path}"):
        assert scaler.plan(scaler.config | {"target": target}).action == "no-op"


def test_drift_is_undone(site, scaler):
    change = {"name": "scaler", "autoscalingPolicy": {"maxNumReplicas": 9}}
    site.cloud.write("PATCH", f"{site.scope}/autoscalers?autoscaler=scaler", change)
    assert scaler.apply().action == "update"
    assert stored(site)["autoscalingPolicy"]["maxNumReplicas"] == 5


@pytest.mark.parametrize("policy", [FULL_POLICY, LIMITS | SCALE_DOWN])
def test_import(site, scaler, policy):
    scaler.edit(autoscaling_policy=[policy])
    forms = (scaler["self_link"], f"{PROJECT}/{site.location}/scaler", f"{site.location}/scaler", "scaler")
    for way in [*((form,) for form in forms), ("", scaler.stored.identity)]:
        imported = site.resource("autoscaler")
        imported.import_(*way)
        assert imported.plan(scaler.config).action == "no-op"


def test_scale_down_control_goes_through_beta(site, scaler):
    scaler.edit(autoscaling_policy=[LIMITS | SCALE_DOWN])
    assert stored(site, "beta")["autoscalingPolicy"]["scaleDownControl"]["timeWindowSec"] == 60
    assert scaler.plan().action == "no-op"
    scaler.edit(autoscaling_policy=[LIMITS])
    assert "scaleDownControl" not in stored(site, "beta")["autoscalingPolicy"]


def test_crossed_limits_are_a_plan_error(scaler):
    step = scaler.plan(scaler.config | {"autoscaling_policy": [LIMITS | {"min_replicas": 6}]}, check=False)
    assert summaries(step.errors) == ["An autoscaler's minimum cannot be above its maximum"]
