"""What later releases of the official provider, and google-beta, have added to the networking types."""

import pytest

from tests.support.life_cycle import change_in_place, imported
from tests.support.terraform import PROJECT, REGION
from tests.support.vm_site import vm

PODS = {"range_name": "pods", "ip_cidr_range": "10.9.0.0/20"}
ULA = {"range_name": "ula", "ip_version": "IPV6"}
PREFIX = f"projects/{PROJECT}/regions/{REGION}/publicDelegatedPrefixes/ours"
OWN = {"range_name": "own", "ip_version": "IPV6", "ip_cidr_range": "2001:db8:7::/64", "ip_collection": PREFIX}


@pytest.fixture
def subnetwork(driver):
    driver.create("network", name="net", auto_create_subnetworks=False, enable_ula_internal_ipv6=True)
    config = {"network": "net", "ip_cidr_range": "10.0.0.0/24", "stack_type": "IPV4_IPV6"}
    return driver.create(
        "subnetwork", name="dual", ipv6_access_type="INTERNAL", secondary_ip_range=[PODS, ULA], **config
    )


def ranges(cloud, subnetwork):
    return {each["rangeName"]: each["ipCidrRange"] for each in cloud.get(subnetwork["id"])["secondaryIpRanges"]}


def test_ipv6_ranges_come_and_go_and_the_others_stay(driver, cloud, subnetwork):
    first = ranges(cloud, subnetwork)
    assert first["ula"].startswith("fd20:")
    assert first["ula"] != subnetwork["internal_ipv6_prefix"]
    change_in_place(subnetwork, secondary_ip_range=[OWN, PODS, ULA])
    assert ranges(cloud, subnetwork) == first | {"own": "2001:db8:7:0:0:0:0:0/64"}
    assert imported(driver, subnetwork, "dual").plan().action == "no-op"
    change_in_place(subnetwork, secondary_ip_range=[ULA])
    assert ranges(cloud, subnetwork) == {"ula": first["ula"]}


def test_a_range_changes_its_version(cloud, subnetwork):
    swapped = [ULA | {"range_name": "pods"}, PODS | {"range_name": "ula"}]
    change_in_place(subnetwork, secondary_ip_range=swapped)
    assert (ranges(cloud, subnetwork)["pods"][:5], ranges(cloud, subnetwork)["ula"]) == ("fd20:", "10.9.0.0/20")


def test_saying_more_or_less_of_a_range_is_no_change(subnetwork):
    subnetwork.edit(secondary_ip_range=[PODS, OWN])
    subnetwork.state["secondary_ip_range"][0]["ip_version"] = None
    respelt = [PODS | {"ip_version": "IPV4"}, OWN | {"ip_version": None, "ip_collection": None}]
    for refresh in (False, True):
        assert subnetwork.plan(subnetwork.config | {"secondary_ip_range": respelt}, refresh=refresh).action == "no-op"


def test_a_vm_takes_an_alias_from_an_ipv6_range_and_holds_it(driver, cloud, subnetwork):
    alias = {"ip_cidr_range": "/96", "subnetwork_range_name": "ula"}
    nic = {"subnetwork": "dual", "stack_type": "IPV4_IPV6", "alias_ipv6_range": [alias]}
    (made,) = driver.create("instance", **vm(network_interface=[nic]))["network_interface"][0]["alias_ipv6_range"]
    assert made["ip_cidr_range"].startswith(ranges(cloud, subnetwork)["ula"].removesuffix("0:0:0:0/64"))
    (failure,) = subnetwork.edit(secondary_ip_range=[PODS], check=False).errors
    assert "instances/solo" in failure.detail


def test_a_pools_security_policy_comes_changes_and_goes(driver, cloud):
    def policy():
        return cloud.get(pool["id"]).get("securityPolicy", "").rpartition("/")[2]

    pool = driver.create("target_pool", name="pool", security_policy="edge")
    assert (policy(), pool.plan().action, imported(driver, pool, "pool").plan().action) == ("edge", "no-op", "no-op")
    for wanted in ("strict", ""):
        change_in_place(pool, security_policy=wanted or None)
        assert policy() == wanted


def test_a_pool_without_one_makes_no_call_and_leaves_anothers_alone(driver, cloud):
    pool = driver.create("target_pool", name="pool")
    assert cloud.calls("setSecurityPolicy") == []
    cloud.write("POST", f"{pool['id']}/setSecurityPolicy", {"securityPolicy": f"regions/{REGION}/securityPolicies/a"})
    assert pool.plan().action == "no-op"


def test_a_network_is_found_by_its_link(driver):
    made = driver.create("network", name="net", project="other", auto_create_subnetworks=False)
    found = driver.data("network", self_link=made["self_link"]).state
    assert (found["id"], found["name"], found["project"]) == (made["id"], "net", "other")
    assert driver.data("network", check=False).errors
