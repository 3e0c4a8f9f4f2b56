import pytest

from tests.emulator.lone_vms import vm_body
from tests.emulator.support import REGION, ZONE, FailedError, RefusedError


def network(api, name, cidr):
    path = api.insert("global/networks", name=name, autoCreateSubnetworks=False)
    return path, api.insert(f"{REGION}/subnetworks", name=name, network=path, ipCidrRange=cidr)


def peer(api, path, other):
    api.write("POST", f"{path}/addPeering", {"networkPeering": {"name": "peer", "network": other}})


def test_a_nat_keeps_its_addresses_and_subnetworks_in_use(api):
    net, subnetwork = network(api, "a", "10.0.0.0/24")
    address = api.insert(f"{REGION}/addresses", name="ip")
    nats = [{"name": "nat", "natIps": [address], "subnetworks": [{"name": subnetwork}]}]
    router = api.insert(f"{REGION}/routers", name="r", network=net, nats=nats)
    [status] = api.get(f"{router}/getRouterStatus")["result"]["natStatus"]
    assert status["userAllocatedNatIps"] == [api.get(address)["address"]]
    for used in (address, subnetwork):
        with pytest.raises(RefusedError, match="routers/r"):
            api.write("DELETE", used)
    with pytest.raises(RefusedError, match="routers/r"):
        api.insert(f"{REGION}/routers", name="second", network=net, nats=nats)
    with pytest.raises(RefusedError, match="network of the router"):
        api.insert(f"{REGION}/routers", name="second", network="global/networks/default", nats=nats)
    api.write("PATCH", router, {"nats": []})
    for used in (address, subnetwork):
        api.write("DELETE", used)


def test_route_policies_outlast_an_update_of_their_router(api):
    body = {"name": "r", "network": "global/networks/default"}
    router = api.insert(f"{REGION}/routers", **body)
    api.write("POST", f"{router}/updateRoutePolicy", {"name": "in", "type": "ROUTE_POLICY_TYPE_IMPORT"})
    api.write("PUT", router, body)
    assert [policy["name"] for policy in api.get(f"{router}/listRoutePolicies")["result"]] == ["in"]
    api.write("POST", f"{router}/deleteRoutePolicy", policy="in")
    with pytest.raises(RefusedError, match="404"):
        api.get(f"{router}/getRoutePolicy", policy="in")


def test_a_custom_route_keeps_its_network_in_use_but_not_its_vm(api):
    net = api.insert("global/networks", name="a", autoCreateSubnetworks=False)
    vm = api.insert(f"{ZONE}/instances", **vm_body(name="vm"))
    with pytest.raises(RefusedError, match="Exactly one next hop"):
        api.insert("global/routes", name="r", network=net, destRange="10.9.0.0/16")
    route = api.insert("global/routes", name="r", network=net, destRange="10.9.0.0/16", nextHopInstance=vm)
    api.write("DELETE", vm)
    with pytest.raises(FailedError, match="routes/r"):
        api.write("DELETE", net)
    api.write("DELETE", route)
    api.write("DELETE", net)


def test_a_peering_is_active_while_both_sides_have_it(api):
    (a, _), (b, of_b) = network(api, "a", "10.0.0.0/24"), network(api, "b", "10.0.1.0/24")
    peer(api, a, b)
    assert api.get(a)["peerings"][0]["state"] == "INACTIVE"
    peer(api, b, a)
    api.write("PATCH", f"{a}/updatePeering", {"networkPeering": {"name": "peer", "exportCustomRoutes": True}})
    [peering] = api.get(a)["peerings"]
    assert (peering["state"], peering["exportCustomRoutes"]) == ("ACTIVE", True)
    for gone in (of_b, b):
        api.write("DELETE", gone)
    assert api.get(a)["peerings"][0]["state"] == "INACTIVE"


def test_networks_that_overlap_cannot_peer(api):
    (a, _), (b, _) = network(api, "a", "10.0.0.0/24"), network(api, "b", "10.0.0.0/16")
    peer(api, a, b)
    with pytest.raises(RefusedError, match="overlaps"):
        peer(api, b, a)


def test_an_interface_on_a_network_attachment_is_in_its_subnetwork(api):
    _, subnetwork = network(api, "a", "10.0.0.0/24")
    body = {"subnetworks": [subnetwork], "connectionPreference": "ACCEPT_AUTOMATIC"}
    attachment = api.get(api.insert(f"{REGION}/networkAttachments", name="a", **body))["selfLink"]
    vm = api.insert(
        f"{ZONE}/instances", **vm_body(name="vm", networkInterfaces=[{}, {"networkAttachment": attachment}])
    )
    assert api.get(vm)["networkInterfaces"][1]["networkIP"] == "10.0.0.2"
