"""The rarer methods of a VM."""

import pytest

from tests.emulator.lone_vms import TERMINATE, Vm
from tests.emulator.support import REGION, ZONE, RefusedError


def test_a_renamed_vm_keeps_what_it_holds(api):
    address = api.insert(f"{REGION}/addresses", name="ip")
    vm = Vm.create(api, networkInterfaces=[{"accessConfigs": [{"natIP": api.get(address)["address"]}]}])
    before, names = vm.get(), {"currentName": "vm", "name": "new"}
    with pytest.raises(RefusedError, match="must be stopped"):
        vm.do("setName", names)
    vm.do("stop")
    with pytest.raises(RefusedError, match="currentName"):
        vm.do("setName", names | {"currentName": "stale"})
    vm.do("setName", names)
    vm = Vm(api, f"{ZONE}/instances/new")
    vm.do("start")
    assert (api.names(f"{ZONE}/instances"), vm["id"], vm.nic()) == (
        ["new"],
        before["id"],
        before["networkInterfaces"][0],
    )
    assert vm.boot_disk()["users"] == api.get(address)["users"] == [vm["selfLink"]]
    api.write("DELETE", vm.path)
    assert (api.names(f"{ZONE}/disks"), api.get(address)["status"]) == ([], "RESERVED")


@pytest.mark.parametrize(
    ("scheduling", "event", "status", "reboots"),
    [
        ({}, "migrateOnHostMaintenance", "RUNNING", False),
        (TERMINATE, "terminateOnHostMaintenance", "RUNNING", True),
        (TERMINATE | {"automaticRestart": False}, "terminateOnHostMaintenance", "TERMINATED", False),
        ({"provisioningModel": "SPOT"}, "preempted", "TERMINATED", False),
    ],
)
def test_maintenance_follows_the_scheduling(api, scheduling, event, status, reboots):
    vm = Vm.create(api, scheduling=scheduling)
    started = vm["lastStartTimestamp"]
    vm.do("simulateMaintenanceEvent")
    (record,) = api.get(f"{ZONE}/operations", filter="user = system")["items"]
    assert record["operationType"] == f"compute.instances.{event}"
    assert (vm["status"], vm["lastStartTimestamp"] != started) == (status, reboots)


def test_the_serial_port_can_be_tailed(api):
    vm = Vm.create(api)
    port = f"{vm.path}/serialPort"
    output = api.get(port)
    assert vm["lastStartTimestamp"] in output["contents"]
    assert api.get(port, start=output["next"])["contents"] == ""
    assert api.get(port, start=-5)["contents"] == output["contents"][-5:]
    vm.do("stop")
    with pytest.raises(RefusedError, match="resourceNotReady"):
        api.get(port)


def test_dynamic_interfaces_come_and_go(api):
    vm, network = Vm.create(api), api.insert("global/networks", name="second")
    vm.do("addNetworkInterface", {"network": network, "vlan": 5, "parentNicName": "nic0"})
    assert [nic["name"] for nic in vm["networkInterfaces"]] == ["nic0", "nic0.5"]
    assert "error" in api.wait(api.call("DELETE", network))
    with pytest.raises(RefusedError, match="Only a dynamic"):
        vm.do("deleteNetworkInterface", networkInterfaceName="nic0")
    vm.do("deleteNetworkInterface", networkInterfaceName="nic0.5")
    assert "error" not in api.wait(api.call("DELETE", network))


def test_effective_firewalls_go_by_target(api):
    rules = {
        "all": {},
        "web": {"targetTags": ["web"], "priority": 1},
        "db": {"targetTags": ["db"]},
        "off": {"disabled": True},
    }
    for name, fields in rules.items():
        api.insert("global/firewalls", name=name, allowed=[{"IPProtocol": "tcp"}], **fields)
    vm = Vm.create(api, tags={"items": ["web"]})
    of_vm = api.get(f"{vm.path}/getEffectiveFirewalls", networkInterface="nic0")["firewalls"]
    of_network = api.get("global/networks/default/getEffectiveFirewalls")["firewalls"]
    assert [[rule["name"] for rule in found] for found in (of_vm, of_network)] == [["web", "all"], ["web", "all", "db"]]


def test_a_target_pool_reports_health(api):
    vm = Vm.create(api)
    health = f"{api.insert(f'{REGION}/targetPools', name='pool', instances=[vm.path])}/getHealth"
    assert api.call("POST", health, {"instance": vm.path})["healthStatus"][0]["healthState"] == "HEALTHY"
    vm.do("stop")
    assert api.call("POST", health, {"instance": vm.path})["healthStatus"][0]["healthState"] == "UNHEALTHY"
    with pytest.raises(RefusedError, match="not a member"):
        api.call("POST", health, {"instance": f"{ZONE}/instances/other"})


def test_a_security_policy_is_set_by_its_own_call_on_an_external_address(api):
    edge = f"{REGION}/securityPolicies/edge"
    vm = Vm.create(api, networkInterfaces=[{"accessConfigs": [{"securityPolicy": edge}]}, {}])
    assert "securityPolicy" not in vm.nic()["accessConfigs"][0]
    for policy, names, words in (
        (edge, ["nic0", "nic1"], "'nic1' is not an interface with an access config"),
        (edge, ["nic7"], "'nic7' is not an interface"),
        ("regions/europe-west1/securityPolicies/edge", ["nic0"], "region of the instance"),
    ):
        with pytest.raises(RefusedError, match=words):
            vm.do("setSecurityPolicy", {"securityPolicy": policy, "networkInterfaces": names})
    vm.do("setSecurityPolicy", {"securityPolicy": edge, "networkInterfaces": ["nic0"]})
    vm.do("stop")
    assert vm.nic()["accessConfigs"][0]["securityPolicy"].endswith(edge)
    vm.do("setSecurityPolicy", {"securityPolicy": "", "networkInterfaces": ["nic0"]})
    assert "securityPolicy" not in vm.nic()["accessConfigs"][0]


@pytest.mark.parametrize(
    ("nic", "words"),
    [
        ({"enableVpcScopedDns": True}, "needs a network attachment"),
        ({"serviceClassId": "gold"}, "needs a network attachment"),
        ({"aliasIpv6Ranges": [{"ipCidrRange": "/96"}]}, "has no IPv6 ranges"),
    ],
)
def test_settings_that_an_ordinary_interface_cannot_have(api, nic, words):
    with pytest.raises(RefusedError, match=words):
        Vm.create(api, networkInterfaces=[nic])
