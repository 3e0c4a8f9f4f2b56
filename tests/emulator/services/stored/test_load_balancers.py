from ipaddress import ip_address, ip_network

import pytest

from tests.emulator.lone_vms import vm_body
from tests.emulator.support import REGION, ZONE, ManagedGroup, RefusedError

RULES = f"{REGION}/forwardingRules"


def health(api, service, group):
    found = api.call("POST", f"{service}/getHealth", {"group": group}).get("healthStatus", [])
    return [(status["healthState"], status["port"]) for status in found]


def internal_rule(api, name, **fields):
    if not api.names(f"{REGION}/backendServices"):
        api.insert(f"{REGION}/backendServices", name="s", loadBalancingScheme="INTERNAL")
    service = f"{REGION}/backendServices/s"
    return api.insert(RULES, name=name, loadBalancingScheme="INTERNAL", backendService=service, **fields)


def test_a_managed_group_behind_a_service_is_in_use_and_its_health_follows_its_members(api, check):
    group = ManagedGroup.create(api, targetSize=2, namedPorts=[{"name": "http", "port": 8080}])
    backend = group.settled()["instanceGroup"]
    service = api.insert("global/backendServices", name="s", healthChecks=[check], backends=[{"group": backend}])
    assert health(api, service, backend) == [("HEALTHY", 8080)] * 2
    group.do("stopInstances", instances=[min(member["instance"] for member in group.members().values())])
    api.settle()
    assert sorted(health(api, service, backend)) == [("HEALTHY", 8080), ("UNHEALTHY", 8080)]
    with pytest.raises(RefusedError, match=r"instance_group_manager resource .* used by .*backendServices/s"):
        api.write("DELETE", group.path)
    assert len(group.members()) == 2
    api.write("PATCH", service, {"backends": []})
    api.write("DELETE", group.path)


def test_an_unmanaged_group_needs_a_health_check_and_is_then_in_use(api, check):
    backends = [{"group": api.insert(f"{ZONE}/instanceGroups", name="g")}]
    with pytest.raises(RefusedError, match="At least one health check"):
        api.insert("global/backendServices", name="s", backends=backends)
    api.insert("global/backendServices", name="s", backends=backends, healthChecks=[check])
    for used in (backends[0]["group"], check):
        with pytest.raises(RefusedError, match="resourceInUse"):
            api.write("DELETE", used)


@pytest.mark.parametrize("ratio", [-0.1, 1.001])
def test_a_ratio_lies_between_0_and_1(api, ratio):
    with pytest.raises(RefusedError, match=r"failoverRatio.*than or equal to"):
        api.insert(f"{REGION}/backendServices", name="s", failoverPolicy={"failoverRatio": ratio})


def test_an_endpoint_takes_its_vms_ip_and_health(api, check):
    vm = api.insert(f"{ZONE}/instances", **vm_body(name="vm"))
    group = api.insert(f"{ZONE}/networkEndpointGroups", name="g", defaultPort=90)
    body = {"networkEndpoints": [{"instance": "vm"}]}
    api.write("POST", f"{group}/attachNetworkEndpoints", body)
    [listed] = api.call("POST", f"{group}/listNetworkEndpoints")["items"]
    ip = api.get(vm)["networkInterfaces"][0]["networkIP"]
    assert listed["networkEndpoint"] == {"instance": "vm", "ipAddress": ip, "port": 90}
    service = api.insert("global/backendServices", name="s", healthChecks=[check], backends=[{"group": group}])
    assert health(api, service, group) == [("HEALTHY", 90)]
    api.write("DELETE", vm)
    assert health(api, service, group) == [("UNHEALTHY", 90)]
    api.write("POST", f"{group}/detachNetworkEndpoints", body)
    assert api.get(group)["size"] == 0


def test_an_internal_rule_holds_an_ip_of_its_subnetwork_until_it_is_deleted(api):
    path = internal_rule(api, "a")
    ip = api.get(path)["IPAddress"]
    assert ip_address(ip) in ip_network(api.get(f"{REGION}/subnetworks/default")["ipCidrRange"])
    with pytest.raises(RefusedError, match="already being used"):
        internal_rule(api, "b", IPAddress=ip)
    with pytest.raises(RefusedError, match="already being used"):
        api.insert(f"{ZONE}/instances", **vm_body(name="vm", networkInterfaces=[{"networkIP": ip}]))
    api.write("DELETE", path)
    assert api.get(internal_rule(api, "b", IPAddress=ip))["IPAddress"] == ip


@pytest.mark.parametrize("spelling", ["selfLink", "name", "address"])
def test_rules_share_a_reserved_address_and_keep_it_in_use(api, spelling):
    path, pool = api.insert(f"{REGION}/addresses", name="ip"), api.insert(f"{REGION}/targetPools", name="pool")
    address = api.get(path)
    rules = [api.insert(RULES, name=f"r{n}", target=pool, IPAddress=address[spelling], portRange=n) for n in "12"]
    assert [api.get(rule)["IPAddress"] for rule in rules] == [address["address"]] * 2
    api.write("DELETE", rules[1])
    assert api.get(path)["users"] == [api.get(rules[0])["selfLink"]]
    with pytest.raises(RefusedError, match="resourceInUse"):
        api.write("DELETE", path)
    api.write("DELETE", rules[0])
    assert api.get(path)["status"] == "RESERVED"


def test_a_rule_refuses_an_address_of_the_wrong_kind(api):
    with pytest.raises(RefusedError, match="needs an internal address"):
        internal_rule(api, "a", IPAddress=api.insert(f"{REGION}/addresses", name="ip"))
    pool = api.insert(f"{REGION}/targetPools", name="pool")
    with pytest.raises(RefusedError, match="must be global for a global rule"):
        api.insert(RULES, name="a", target=pool, IPAddress=api.insert("global/addresses", name="ip"))


def test_an_endpoint_connects_to_a_service_attachment(api):
    producer = internal_rule(api, "producer")
    body = {"targetService": producer, "connectionPreference": "ACCEPT_AUTOMATIC"}
    attachment = api.insert(f"{REGION}/serviceAttachments", name="a", **body)
    address = api.insert(f"{REGION}/addresses", name="ip", addressType="INTERNAL")
    rule = api.get(api.insert(RULES, name="consumer", target=attachment, IPAddress=address))
    assert (rule["pscConnectionStatus"], rule.get("loadBalancingScheme")) == ("ACCEPTED", None)
    assert [each["endpoint"] for each in api.get(attachment)["connectedEndpoints"]] == [rule["selfLink"]]
