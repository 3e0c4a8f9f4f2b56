"""What somebody else changes between a saved plan and its apply."""

import pytest

from tests.e2e.official.samples_capacity import LIMITS, reservation
from tests.e2e.official.samples_networking import PODS, SERVICES
from tests.support.group_site import Site, summaries
from tests.support.life_cycle import create_sample

STOPPED = ["Changed since the plan"]


def apply_saved(resource, **changes):
    """The errors of an edit that was planned from the last read."""
    _, planned, config = resource._plan(resource.config | changes, refresh=False)
    return summaries(resource._call("apply", resource.state, planned, config).diagnostics)


def patch(cloud, resource, body):
    fingerprint = cloud.get(resource["id"]).get("fingerprint")
    cloud.write("PATCH", resource["id"], body | ({"fingerprint": fingerprint} if fingerprint else {}))


def test_an_autoscaler_keeps_a_mode_that_was_set_meanwhile(driver, cloud):
    site = Site(driver, cloud, False)
    scaler = driver.create("autoscaler", name="scaler", target=site.group()["id"], autoscaling_policy=[LIMITS])
    cloud.write("PATCH", f"{site.scope}/autoscalers?autoscaler=scaler", {"autoscalingPolicy": {"mode": "OFF"}})

    assert apply_saved(scaler, autoscaling_policy=[LIMITS | {"max_replicas": 9}]) == []

    assert cloud.calls("autoscalers.patch")[-1].body == {"name": "scaler", "autoscalingPolicy": {"maxNumReplicas": 9}}
    assert cloud.get(scaler["id"])["autoscalingPolicy"]["mode"] == "OFF"


@pytest.mark.parametrize(
    ("key", "errors", "left"), [("b", [], {"a": "2", "b": "x"}), ("a", STOPPED, {"a": "x", "b": "1"})]
)
def test_a_group_s_map_is_changed_key_by_key(driver, cloud, key, errors, left):
    group = Site(driver, cloud, False).group(all_instances_config=[{"metadata": {"a": "1", "b": "1"}}])
    patch(cloud, group, {"allInstancesConfig": {"properties": {"metadata": {key: "x"}}}})

    assert apply_saved(group, all_instances_config=[{"metadata": {"a": "2", "b": "1"}}]) == errors
    assert cloud.get(group["id"])["allInstancesConfig"]["properties"]["metadata"] == left


@pytest.mark.parametrize(
    ("name", "theirs", "ours"),
    [
        ("full health check", {"timeoutSec": 7}, {"check_interval_sec": 20}),
        ("full network", {"routingConfig": {"routingMode": "REGIONAL"}}, {"bgp_inter_region_cost": "DEFAULT"}),
        ("full firewall", {"priority": 5}, {"source_ranges": ["10.1.0.0/16"]}),
        (
            "full subnetwork",
            {"logConfig": {"enable": True, "aggregationInterval": "INTERVAL_1_MIN"}},
            {"log_config": [{"flow_sampling": 0.75}]},
        ),
    ],
)
def test_an_edit_of_another_setting_survives(driver, cloud, name, theirs, ours):
    resource = create_sample(driver, name)
    patch(cloud, resource, theirs)

    assert apply_saved(resource, **ours) == []

    ((key, value),) = theirs.items()
    now = cloud.get(resource["id"])[key]
    assert value.items() <= now.items() if isinstance(value, dict) else now == value


@pytest.mark.parametrize(
    ("name", "theirs", "ours"),
    [
        ("full firewall", {"sourceRanges": ["10.0.0.0/8", "192.0.2.0/24"]}, {"source_ranges": ["10.1.0.0/16"]}),
        (
            "full subnetwork",
            {
                "secondaryIpRanges": [
                    {"rangeName": each["range_name"], "ipCidrRange": each["ip_cidr_range"]}
                    for each in (PODS, SERVICES, {"range_name": "theirs", "ip_cidr_range": "10.90.0.0/20"})
                ]
            },
            {"secondary_ip_range": [PODS]},
        ),
    ],
)
def test_an_edit_of_the_same_list_stops_the_apply(driver, cloud, name, theirs, ours):
    resource = create_sample(driver, name)
    patch(cloud, resource, theirs)
    before = cloud.get(resource["id"])

    assert (apply_saved(resource, **ours), cloud.get(resource["id"])) == (STOPPED, before)


def test_a_reservation_that_grew_meanwhile_is_not_shrunk(driver, cloud):
    pool = driver.create("reservation", **reservation(2))
    cloud.write("POST", f"{pool['id']}/resize", {"specificSkuCount": 8})

    assert apply_saved(pool, **reservation(3)) == STOPPED
    assert cloud.get(pool["id"])["specificReservation"]["count"] == "8"


def test_a_pool_keeps_a_vm_that_was_added_meanwhile(driver, cloud):
    pool = create_sample(driver, "full target pool")
    theirs = pool["id"].partition("/regions/")[0] + "/zones/us-central1-a/instances/theirs"
    cloud.write("POST", f"{pool['id']}/addInstance", {"instances": [{"instance": theirs}]})

    assert apply_saved(pool, instances=[]) == []
    assert [link.rpartition("/")[2] for link in cloud.get(pool["id"])["instances"]] == ["theirs"]
