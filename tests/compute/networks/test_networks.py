"""Networks, subnetworks and addresses, and what all networking types share."""

import pytest

from gcefleet.terraform.values import UNKNOWN
from tests.e2e.official.samples_networking import NETWORKING_SAMPLES, PODS, SERVICES
from tests.support.life_cycle import change_in_place, create_sample, imported
from tests.support.terraform import PROJECT, REGION

# Only Terraform knows of these, so an import cannot.
LOCAL = {"delete_default_routes_on_create": None, "send_secondary_ip_range_if_empty": None}


def ranges(cloud, subnetwork):
    return {each["rangeName"]: each["ipCidrRange"] for each in cloud.get(subnetwork["id"]).get("secondaryIpRanges", [])}


@pytest.mark.parametrize("name", NETWORKING_SAMPLES)
def test_life_cycle(driver, cloud, name):
    resource = create_sample(driver, name)
    assert resource.plan().action == "no-op"

    path, config = resource["id"], {key: value for key, value in resource.config.items() if key not in LOCAL}
    place = [PROJECT, REGION] if "/regions/" in path else [PROJECT]
    short = ["/".join([*place[start:], resource["name"]]) for start in range(len(place) + 1)]
    for import_id in (path, resource["self_link"], *short):
        assert imported(driver, resource, import_id).plan(config).action == "no-op"
    if identity := resource.stored.identity:
        assert imported(driver, resource, identity=identity)["id"] == path

    cloud.write("DELETE", path)
    assert resource.apply().action == "create"
    resource.destroy()
    assert cloud.get(path) is None


def test_a_network_changes_in_place(driver, cloud):
    network = create_sample(driver, "network")
    change_in_place(
        network,
        mtu=1500,
        routing_mode="GLOBAL",
        enable_ula_internal_ipv6=True,
        network_firewall_policy_enforcement_order="BEFORE_CLASSIC_FIREWALL",
    )

    actual = cloud.get(network["id"])
    assert (actual["mtu"], actual["routingConfig"]["routingMode"]) == (1500, "GLOBAL")
    assert actual["networkFirewallPolicyEnforcementOrder"] == "BEFORE_CLASSIC_FIREWALL"
    assert actual["internalIpv6Range"] == network["internal_ipv6_range"] != ""
    assert "bgpAlwaysCompareMed" not in actual["routingConfig"]


def test_always_compare_med_is_turned_off_or_cleared(driver, cloud):
    network = create_sample(driver, "full network")
    change_in_place(network, bgp_always_compare_med=False)
    assert not cloud.get(network["id"])["routingConfig"].get("bgpAlwaysCompareMed")

    change_in_place(network, bgp_always_compare_med=True)
    assert network.edit(check=False, delete_bgp_always_compare_med=True).errors
    change_in_place(network, bgp_always_compare_med=None)
    assert "bgpAlwaysCompareMed" not in cloud.get(network["id"])["routingConfig"]


def test_only_this_networks_default_route_is_deleted(driver, cloud):
    driver.create("network", name="other", auto_create_subnetworks=False)
    create_sample(driver, "network", delete_default_routes_on_create=True)

    routes = cloud.get("global/routes")["items"]
    networks = {route["network"].rpartition("/")[2] for route in routes if route["destRange"] == "0.0.0.0/0"}
    assert "other" in networks
    assert "vpc" not in networks


def test_drift_in_a_network_is_undone(driver, cloud):
    network = create_sample(driver, "network", routing_mode="REGIONAL")
    cloud.write("PATCH", network["id"], {"routingConfig": {"routingMode": "GLOBAL"}})

    assert network.apply().action == "update"
    assert cloud.get(network["id"])["routingConfig"]["routingMode"] == "REGIONAL"


@pytest.mark.parametrize(
    ("cidr", "action"),
    [("10.77.0.0/20", "update"), (UNKNOWN, "update"), ("10.77.0.0/24", "replace"), ("10.78.0.0/20", "replace")],
)
def test_a_primary_range_can_only_widen_in_place(driver, cidr, action):
    subnetwork = create_sample(driver, "subnetwork")

    assert subnetwork.plan(subnetwork.config | {"ip_cidr_range": cidr}).action == action


def test_a_subnetwork_changes_in_place(driver, cloud):
    subnetwork = create_sample(driver, "subnetwork")
    change_in_place(
        subnetwork,
        ip_cidr_range="10.77.0.0/20",
        private_ip_google_access=True,
        stack_type="IPV4_IPV6",
        ipv6_access_type="EXTERNAL",
        allow_subnet_cidr_routes_overlap=True,
        log_config=[{"flow_sampling": 0}],
    )
    actual = cloud.get(subnetwork["id"])
    assert (actual["ipCidrRange"], actual["stackType"]) == ("10.77.0.0/20", "IPV4_IPV6")
    assert (
        actual["privateIpGoogleAccess"]
        is actual["allowSubnetCidrRoutesOverlap"]
        is actual["logConfig"]["enable"]
        is True
    )
    assert not actual["logConfig"].get("flowSampling")

    change_in_place(subnetwork, private_ip_google_access=False, log_config=[])
    actual = cloud.get(subnetwork["id"])
    assert not actual.get("privateIpGoogleAccess")
    assert not actual["logConfig"].get("enable")


def test_a_proxy_subnetwork_takes_over(driver, cloud):
    proxies = {"network": "vpc", "purpose": "REGIONAL_MANAGED_PROXY"}
    create_sample(driver, "subnetwork", role="ACTIVE", **proxies)
    spare = driver.create("subnetwork", name="spare", ip_cidr_range="10.78.0.0/23", role="BACKUP", **proxies)
    change_in_place(spare, role="ACTIVE")

    assert cloud.get(spare["id"])["role"] == "ACTIVE"


def test_secondary_ranges(driver, cloud):
    subnetwork = create_sample(driver, "subnetwork", secondary_ip_range=[PODS, SERVICES])
    assert subnetwork.edit(secondary_ip_range=[SERVICES, PODS]).action == "no-op"

    change_in_place(subnetwork, secondary_ip_range=[SERVICES | {"ip_cidr_range": "10.82.0.0/20"}, PODS])
    assert ranges(cloud, subnetwork) == {"pods": "10.80.0.0/16", "services": "10.82.0.0/20"}
    assert all(PODS["ip_cidr_range"] in str(call.body) for call in cloud.calls("subnetworks.patch"))

    assert subnetwork.edit(secondary_ip_range=[]).action == "no-op"
    change_in_place(subnetwork, send_secondary_ip_range_if_empty=True)
    assert ranges(cloud, subnetwork) == {}


def test_networks_and_subnetworks_are_looked_up(driver):
    subnetwork = create_sample(driver, "full subnetwork")
    network = driver.data("network", name="vpc").state
    assert network["subnetworks_self_links"] == [subnetwork["self_link"]]
    assert network["numeric_id"] == str(network["network_id"])
    assert network["network_profile"] == ""

    found = driver.data("subnetwork", name="nodes").state
    assert found == driver.data("subnetwork", self_link=subnetwork["self_link"]).state
    assert (found["id"], found["network"]) == (subnetwork["id"], network["self_link"])
    assert found["secondary_ip_range"] == [PODS, SERVICES]
    assert "was not found" in driver.data("network", name="other", check=False).errors[0].detail


def test_an_address_keeps_its_ip_when_its_labels_change(driver, cloud):
    address = create_sample(driver, "address", labels={"team": "ml"})
    before = cloud.get(address["id"])
    assert before["labels"]["team"] == "ml"

    change_in_place(address, labels={"owner": "ops"})
    after = cloud.get(address["id"])
    assert after["labels"] == {"owner": "ops", "goog-terraform-provisioned": "true"}
    assert after["address"] == before["address"] == address["address"]
    assert address.edit(ip_version="IPV4", address_type="").action == "no-op"
