import pytest

from tests.emulator.lone_vms import Vm
from tests.emulator.support import REGION, ManagedGroup, RefusedError, relative

SSH = [{"IPProtocol": "TCP", "ports": ["22"]}]


@pytest.fixture
def network(api):
    return api.insert("global/networks", name="net", autoCreateSubnetworks=False)


@pytest.fixture
def subnet(api, network):
    return api.insert(f"{REGION}/subnetworks", name="sub", network=network, ipCidrRange="10.0.0.0/29")


def patch_subnet(api, subnet, **body):
    api.write("PATCH", subnet, {"fingerprint": api.get(subnet)["fingerprint"]} | body)
    return api.get(subnet)


def test_a_network_patch_merges_and_spares_what_is_fixed(api, network):
    api.write("PATCH", network, {"routingConfig": {"routingMode": "GLOBAL"}, "mtu": 8896})
    assert api.get(network)["routingConfig"] == {"routingMode": "GLOBAL", "bgpBestPathSelectionMode": "LEGACY"}
    for body in ({"mtu": 9000}, {"autoCreateSubnetworks": True}, {"internalIpv6Range": "fd20:1::/48"}):
        with pytest.raises(RefusedError, match=f"400 .*{next(iter(body))}"):
            api.write("PATCH", network, body)


def test_the_default_route_is_found_by_filter_and_can_be_deleted(api, network):
    wanted = f'(network="{api.get(network)["selfLink"]}") AND (destRange="0.0.0.0/0")'
    (route,) = api.names("global/routes", filter=wanted)
    api.write("DELETE", f"global/routes/{route}")
    assert api.names("global/routes", filter=wanted) == []


def test_a_firewall_keeps_its_network_but_a_route_does_not(api, network):
    firewall = api.insert("global/firewalls", name="ssh", network=network, allowed=SSH)
    assert "firewalls/ssh" in api.wait(api.call("DELETE", network))["error"]["errors"][0]["message"]
    api.write("DELETE", firewall)
    api.write("DELETE", network)
    assert len(api.names("global/routes")) == 1


def test_a_subnetwork_patch_needs_the_current_fingerprint(api, subnet):
    stale = api.get(subnet)["fingerprint"]
    api.write("POST", f"{subnet}/setPrivateIpGoogleAccess", {"privateIpGoogleAccess": True})
    with pytest.raises(RefusedError, match="412"):
        api.write("PATCH", subnet, {"fingerprint": stale, "logConfig": {"enable": True}})
    patched = patch_subnet(api, subnet, logConfig={"enable": True})
    assert (patched["enableFlowLogs"], patched["logConfig"]["flowSampling"]) == (True, 0.5)


def test_secondary_ranges_are_added_or_removed_but_never_overlap(api, subnet):
    pods, services = ({"rangeName": f"r{n}", "ipCidrRange": f"10.{n}.0.0/16"} for n in (1, 2))
    assert patch_subnet(api, subnet, secondaryIpRanges=[pods])["secondaryIpRanges"] == [pods]
    with pytest.raises(RefusedError, match="add and remove"):
        patch_subnet(api, subnet, secondaryIpRanges=[services])
    with pytest.raises(RefusedError, match="conflicts"):
        api.write("POST", f"{subnet}/expandIpCidrRange", {"ipCidrRange": "10.0.0.0/8"})
    assert "secondaryIpRanges" not in patch_subnet(api, subnet, secondaryIpRanges=[])


def test_an_expanded_range_has_room_for_more(api, subnet):
    address = {"name": "far", "addressType": "INTERNAL", "subnetwork": subnet, "address": "10.0.0.99"}
    with pytest.raises(RefusedError, match="outside the range"):
        api.insert(f"{REGION}/addresses", **address)
    with pytest.raises(RefusedError, match="superset"):
        api.write("POST", f"{subnet}/expandIpCidrRange", {"ipCidrRange": "10.9.0.0/24"})
    api.write("POST", f"{subnet}/expandIpCidrRange", {"ipCidrRange": "10.0.0.0/24"})
    assert api.get(api.insert(f"{REGION}/addresses", **address))["address"] == "10.0.0.99"


def test_internal_ipv6_is_carved_from_the_networks_range(api, network, subnet):
    dual_stack = {"stackType": "IPV4_IPV6", "ipv6AccessType": "INTERNAL"}
    with pytest.raises(RefusedError, match="ULA"):
        patch_subnet(api, subnet, **dual_stack)
    api.write("PATCH", network, {"enableUlaInternalIpv6": True, "internalIpv6Range": "fd20:1:2::/48"})
    assert patch_subnet(api, subnet, **dual_stack)["internalIpv6Prefix"] == "fd20:1:2:1:0:0:0:0/64"
    body = {"addressType": "INTERNAL", "ipVersion": "IPV6", "subnetwork": subnet}
    first, second = (api.get(api.insert(f"{REGION}/addresses", name=name, **body)) for name in "ab")
    assert (first["address"], first["prefixLength"]) == ("fd20:1:2:1:0:1:0:0", 96)
    assert second["address"] != first["address"]
    nic = {"subnetwork": subnet, "stackType": "IPV4_IPV6", "ipv6Address": second["address"]}
    Vm.create(api, networkInterfaces=[nic])
    assert api.get(f"{REGION}/addresses/b")["status"] == "IN_USE"
    api.write("DELETE", f"{REGION}/addresses/a")
    assert api.names(f"{REGION}/addresses") == ["b"]


def test_a_subnetwork_may_have_only_ipv6(api, network):
    body = {"network": network, "stackType": "IPV6_ONLY", "ipv6AccessType": "EXTERNAL"}
    subnet = api.get(api.insert(f"{REGION}/subnetworks", name="six", **body))
    assert subnet["externalIpv6Prefix"].startswith("2001:db8:")
    assert "gatewayAddress" not in subnet


def test_ranges_for_an_interconnect_do_not_overlap(api, network):
    body = {"addressType": "INTERNAL", "purpose": "IPSEC_INTERCONNECT", "network": network, "prefixLength": 29}
    first = api.get(api.insert(f"{REGION}/addresses", name="a", **body))
    with pytest.raises(RefusedError, match="overlaps"):
        api.insert(f"{REGION}/addresses", name="b", address=first["address"], **body)


def test_a_firewall_patch_merges_and_an_update_replaces(api):
    firewall = api.insert("global/firewalls", name="ssh", allowed=SSH, priority=0)
    api.write("PATCH", firewall, {"targetTags": ["web"]})
    patched = api.get(firewall)
    assert (patched["priority"], patched["sourceRanges"], patched["direction"]) == (0, ["0.0.0.0/0"], "INGRESS")
    api.write("PUT", firewall, {"allowed": SSH, "sourceTags": ["bastion"]})
    updated = api.get(firewall)
    assert (updated["priority"], updated["id"]) == (1000, patched["id"])
    assert not {"targetTags", "sourceRanges"} & updated.keys()


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"allowed": SSH, "denied": SSH},
        {"allowed": [{"IPProtocol": "icmp", "ports": ["1"]}]},
        {"allowed": [{"IPProtocol": "tcp", "ports": ["9-1"]}]},
        {"allowed": SSH, "sourceRanges": ["everyone"]},
        {"allowed": SSH, "direction": "EGRESS", "sourceTags": ["a"]},
        {"allowed": SSH, "targetTags": ["a"], "sourceServiceAccounts": ["a@example.com"]},
    ],
)
def test_a_bad_firewall_is_refused(api, body):
    with pytest.raises(RefusedError, match="400 invalid"):
        api.insert("global/firewalls", name="bad", **body)


def test_a_health_check_changes_protocol_by_update(api):
    check = api.insert("global/healthChecks", name="up", type="HTTP", httpHealthCheck={})
    with pytest.raises(RefusedError, match="httpHealthCheck"):
        api.write("PATCH", check, {"type": "SSL", "sslHealthCheck": {}})
    api.write("PUT", check, {"type": "SSL", "sslHealthCheck": {}})
    assert api.get(check)["sslHealthCheck"] == {"port": 443, "proxyHeader": "NONE"}


def test_a_group_may_heal_by_a_legacy_check(api):
    check = api.insert("global/httpHealthChecks", name="up")
    group = ManagedGroup.create(api, autoHealingPolicies=[{"healthCheck": check}])
    assert group.get()["autoHealingPolicies"][0]["healthCheck"].endswith(check)


def test_a_target_pool_lists_its_own_and_its_groups_vms(api):
    pool = api.insert(f"{REGION}/targetPools", name="pool")
    (member,) = ManagedGroup.create(api, targetSize=1, targetPools=[pool]).vms()
    vms = [{"instance": f"zones/us-central1-b/instances/{name}"} for name in "ab"]
    api.write("POST", f"{pool}/addInstance", {"instances": vms})
    api.write("POST", f"{pool}/removeInstance", {"instances": vms[:1]})
    assert [url.rpartition("/")[2] for url in api.get(pool)["instances"]] == ["b", member]


def test_a_target_pool_keeps_its_check_and_backup_in_use(api):
    pool, backup = (api.insert(f"{REGION}/targetPools", name=name) for name in ("pool", "backup"))
    check = api.insert("global/httpHealthChecks", name="up")
    api.write("POST", f"{pool}/addHealthCheck", {"healthChecks": [{"healthCheck": check}]})
    api.write("POST", f"{pool}/setBackup", {"target": backup}, failoverRatio=0.5)
    api.write("POST", f"{pool}/setSecurityPolicy", {"securityPolicy": f"{REGION}/securityPolicies/edge"})
    assert api.get(pool)["failoverRatio"] == 0.5
    assert relative(api.get(pool)["securityPolicy"]) == f"projects/p/{REGION}/securityPolicies/edge"
    for used in (check, backup):
        with pytest.raises(RefusedError, match="resourceInUse"):
            api.write("DELETE", used)
    api.write("POST", f"{pool}/removeHealthCheck", {"healthChecks": [{"healthCheck": check}]})
    api.write("POST", f"{pool}/setBackup", {})
    assert not {"healthChecks", "backupPool", "failoverRatio"} & api.get(pool).keys()


def test_a_subnetwork_takes_the_addresses_of_an_internal_range(api, network, subnet):
    def announce(name, **keys):
        named = {
            "id": f"projects/p/locations/global/internalRanges/{name}",
            "network": relative(api.get(network)["selfLink"]),
        }
        return api.emulator.control("internal_range", named | keys)["cidr"]

    wanted = {"prefix_length": 24, "within": ["10.0.0.0/23"]}
    assert announce("a", **wanted) == "10.0.1.0/24"
    with pytest.raises(ValueError, match="no free /24"):
        announce("b", **wanted)
    announce("a")
    assert announce("b", **wanted) == "10.0.1.0/24"
    link = "//networkconnectivity.googleapis.com/projects/p/locations/global/internalRanges/b"
    patched = patch_subnet(api, subnet, secondaryIpRanges=[{"rangeName": "pods", "reservedInternalRange": link}])
    assert patched["secondaryIpRanges"][0]["ipCidrRange"] == "10.0.1.0/24"
