"""Changing a VM: `update`, the setters, and network interfaces."""

from ipaddress import ip_address, ip_network

import pytest

from tests.emulator.lone_vms import SCRATCH, TERMINATE, Vm, gpus, machine
from tests.emulator.support import BOOT_DISK, REGION, ZONE, RefusedError, metadata_of

LIMIT = {"maxRunDuration": {"seconds": "3600"}, "instanceTerminationAction": "STOP"}
EXTERNAL = [{"accessConfigs": [{}]}]


@pytest.fixture
def vm(api):
    return Vm.create(api, shape="n1-standard-2", scheduling=TERMINATE, networkInterfaces=EXTERNAL)


def subnetwork(api, **fields):
    network = api.insert("global/networks", name="n", autoCreateSubnetworks=False, enableUlaInternalIpv6=True)
    return api.insert(f"{REGION}/subnetworks", name="s", network=network, ipCidrRange="10.9.0.0/24", **fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"scheduling": {"preemptible": True}, "networkInterfaces": EXTERNAL},
        {"shape": "a3-highgpu-1g", "scheduling": TERMINATE},
        {"shape": "n2d-standard-2", "confidentialInstanceConfig": {"confidentialInstanceType": "SEV"}},
        {"disks": [BOOT_DISK, SCRATCH], "instanceEncryptionKey": {"kmsKeyName": "k"}},
    ],
)
def test_putting_back_what_was_read_changes_nothing(api, fields):
    vm = Vm.create(api, **fields)
    before = vm.get()
    vm.put({})
    assert vm.get() | {"fingerprint": ""} == before | {"fingerprint": ""}


def test_update_refreshes_a_running_vm_and_removes_what_is_left_out(vm):
    started = vm["lastStartTimestamp"]
    vm.put({"description": "d", "labels": {"kind": "a"}, "canIpForward": True})
    vm.put({"description": None, "labels": {"kind": "b"}})
    after = vm.get()
    assert (after["labels"], after["canIpForward"], after["lastStartTimestamp"]) == ({"kind": "b"}, True, started)
    assert "description" not in after


def test_update_restarts_only_if_allowed(vm):
    change, started = {"machineType": machine("n1-standard-4")}, vm["lastStartTimestamp"]
    with pytest.raises(RefusedError, match=r"needs the action RESTART.*machineType"):
        vm.put(change)
    vm.put(change, mostDisruptiveAllowedAction="NO_EFFECT")
    assert vm["machineType"].endswith("-2")
    vm.put(change, mostDisruptiveAllowedAction="RESTART")
    assert (vm["machineType"][-2:], vm["status"]) == ("-4", "RUNNING")
    assert vm["lastStartTimestamp"] > started


def test_restart_moves_the_vm_to_the_capacity_of_its_new_family(emulator, api, vm):
    emulator.set_capacity("us-central1-a", "n1", 1)
    emulator.set_capacity("us-central1-a", "n2", 0)
    vm.put({"machineType": machine("n1-standard-4")}, mostDisruptiveAllowedAction="RESTART")
    change = {"machineType": machine("n2-standard-2")}
    with pytest.raises(RefusedError, match="enough resources"):
        vm.put(change, mostDisruptiveAllowedAction="NO_EFFECT")
    emulator.set_capacity("us-central1-a", "n2", 1)
    vm.put(change, mostDisruptiveAllowedAction="RESTART")
    assert Vm.create(api, name="next", shape="n1-standard-1")["status"] == "RUNNING"


def test_update_of_a_stopped_vm_needs_no_restart(vm):
    vm.do("stop")
    affinity = {"consumeReservationType": "NO_RESERVATION"}
    vm.put(
        {"scheduling": TERMINATE | LIMIT, "guestAccelerators": gpus("nvidia-tesla-t4"), "reservationAffinity": affinity}
    )
    after = vm.get()
    assert (after["status"], after["reservationAffinity"]) == ("TERMINATED", affinity)
    assert after["scheduling"].items() >= LIMIT.items()
    assert after["guestAccelerators"][0]["acceleratorCount"] == 1


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"fingerprint": "stale"}, "412"),
        ({"fingerprint": None}, "Required field"),
        ({"hostname": "a.example.com"}, "cannot be changed"),
        ({"confidentialInstanceConfig": {"enableConfidentialCompute": True}}, "cannot be changed"),
        ({"networkInterfaces": [{}]}, "interfaces cannot be changed"),
        ({"disks": [BOOT_DISK, SCRATCH]}, "Local SSDs"),
        ({"reservationAffinity": {"consumeReservationType": "SPECIFIC_RESERVATION"}}, "only be changed between"),
        ({"machineType": machine("n4-standard-2")}, "not compatible"),
    ],
)
def test_refused_update_changes_nothing(vm, change, refusal):
    vm.do("stop")
    before = vm.get()
    with pytest.raises(RefusedError, match=refusal):
        vm.put({"description": "d"} | change)
    assert vm.get() == before


def test_update_does_not_restart_a_vm_with_local_ssd(api):
    vm = Vm.create(api, disks=[BOOT_DISK, SCRATCH])
    with pytest.raises(RefusedError, match="Local SSD must be stopped"):
        vm.put({"machineType": machine("n2-standard-4")}, mostDisruptiveAllowedAction="RESTART")


def test_update_attaches_and_detaches_disks(api, vm):
    data = api.insert(f"{ZONE}/disks", name="data")
    vm.put({"disks": [*vm["disks"], {"source": data, "autoDelete": True}]})
    assert api.get(data)["users"] == [vm["selfLink"]]
    vm.put({"disks": vm["disks"][:1]})
    assert "users" not in api.get(data)


@pytest.mark.parametrize(
    ("http", "verb", "body", "field"),
    [
        ("POST", "setMachineType", {"machineType": machine("n1-standard-8")}, "machineType"),
        ("POST", "setMachineResources", {"guestAccelerators": gpus("nvidia-tesla-t4")}, "guestAccelerators"),
        ("POST", "setMinCpuPlatform", {"minCpuPlatform": "Intel Skylake"}, "minCpuPlatform"),
        ("POST", "setScheduling", LIMIT, "scheduling"),
        ("POST", "setScheduling", {"provisioningModel": "SPOT"}, "scheduling"),
        ("PATCH", "updateDisplayDevice", {"enableDisplay": True}, "displayDevice"),
        ("PATCH", "updateShieldedInstanceConfig", {"enableSecureBoot": True}, "shieldedInstanceConfig"),
    ],
)
def test_setter_needs_a_stopped_vm(api, vm, http, verb, body, field):
    before = vm.get().get(field)
    with pytest.raises(RefusedError, match="must be stopped"):
        api.call(http, f"{vm.path}/{verb}", body)
    vm.do("stop")
    api.write(http, f"{vm.path}/{verb}", body)
    assert vm[field] != before


def test_restart_policy_changes_on_a_running_vm(vm):
    vm.do("setScheduling", {"automaticRestart": False})
    assert vm["scheduling"]["automaticRestart"] is False


def test_built_in_gpus_follow_the_machine_type(api):
    vm = Vm.create(api, shape="g2-standard-4", scheduling=TERMINATE)
    vm.do("stop")
    vm.do("setMachineType", {"machineType": machine("g2-standard-24")})
    assert vm["guestAccelerators"][0]["acceleratorCount"] == 2
    vm.do("setMachineType", {"machineType": machine("n2-standard-2")})
    assert "guestAccelerators" not in vm.get()


def test_a_boot_disk_must_have_the_architecture_of_its_machine(api):
    with pytest.raises(RefusedError, match="architecture"):
        Vm.create(api, shape="t2a-standard-2")
    vm = Vm.create(api)
    vm.do("stop")
    with pytest.raises(RefusedError, match="architecture"):
        vm.do("setMachineType", {"machineType": machine("t2a-standard-2")})


def test_metadata_tags_and_labels_each_have_a_fingerprint(vm):
    old = vm.get()
    calls = {
        "setMetadata": old["metadata"] | {"items": [{"key": "k", "value": "v"}]},
        "setTags": old["tags"] | {"items": ["web"]},
        "setLabels": {"labelFingerprint": old["labelFingerprint"], "labels": {"a": "b"}},
    }
    for verb, body in calls.items():
        vm.do(verb, body)
        with pytest.raises(RefusedError, match="412"):
            vm.do(verb, body)
    assert (metadata_of(vm.get()), vm["tags"]["items"], vm["labels"]) == ({"k": "v"}, ["web"], {"a": "b"})


def test_partner_metadata_is_patched_and_shown_only_in_full(beta):
    vm = Vm.create(
        beta, partnerMetadata={"a.example.com": {"entries": {"k": 1}}, "b.example.com": {"entries": {"k": 1}}}
    )
    vm.do(
        "patchPartnerMetadata",
        {"partnerMetadata": {"a.example.com": {"entries": {"k": {"x": 2}}}, "b.example.com": None}},
    )
    assert "partnerMetadata" not in vm.get()
    assert beta.get(vm.path, view="FULL")["partnerMetadata"] == {"a.example.com": {"entries": {"k": {"x": 2}}}}


def test_policy_is_in_use_while_a_vm_has_it(api, vm):
    policy = api.insert(
        f"{REGION}/resourcePolicies", name="spread", groupPlacementPolicy={"availabilityDomainCount": 2}
    )
    vm.do("addResourcePolicies", {"resourcePolicies": [policy]})
    with pytest.raises(RefusedError, match="already being used"):
        api.call("DELETE", policy)
    vm.do("removeResourcePolicies", {"resourcePolicies": [policy]})
    api.write("DELETE", policy)


def test_only_a_reserved_external_ip_outlasts_a_stop(api, vm):
    first = vm.nic()["accessConfigs"][0]["natIP"]
    vm.do("stop")
    assert "natIP" not in vm.nic()["accessConfigs"][0]
    vm.do("start")
    assert vm.nic()["accessConfigs"][0]["natIP"] != first

    address = api.insert(f"{REGION}/addresses", name="static")
    static = {"natIP": api.get(address)["address"]}
    with pytest.raises(RefusedError, match="At most one"):
        vm.do("addAccessConfig", static, networkInterface="nic0")
    vm.do("deleteAccessConfig", networkInterface="nic0", accessConfig="external-nat")
    vm.do("addAccessConfig", static, networkInterface="nic0")
    vm.do("updateAccessConfig", {"setPublicPtr": True, "publicPtrDomainName": "a.example."}, networkInterface="nic0")
    vm.do("stop")
    assert vm.nic()["accessConfigs"][0].items() >= (static | {"setPublicPtr": True}).items()
    assert api.get(address)["status"] == "IN_USE"


def test_only_a_stopped_vm_moves_to_another_subnetwork(api, vm):
    target = subnetwork(api)
    with pytest.raises(RefusedError, match="must be stopped"):
        vm.patch_nic(subnetwork=target)
    vm.do("stop")
    vm.patch_nic(subnetwork=target)
    assert (vm.nic()["networkIP"], vm.nic()["network"][-2:]) == ("10.9.0.2", "/n")
    with pytest.raises(RefusedError, match="already being used"):
        api.call("DELETE", target)


def test_alias_ranges_are_allocated_without_overlap(api):
    link = subnetwork(api, secondaryIpRanges=[{"rangeName": "pods", "ipCidrRange": "10.10.0.0/23"}])
    aliases = [{"ipCidrRange": "/24", "subnetworkRangeName": "pods"}, {"ipCidrRange": "/28"}]
    nics = [{"subnetwork": link, "aliasIpRanges": aliases}]
    first, second = (Vm.create(api, name=name, networkInterfaces=nics) for name in "ab")
    got = [alias["ipCidrRange"] for vm in (first, second) for alias in vm.nic()["aliasIpRanges"]]
    assert got == ["10.10.1.0/24", "10.9.0.224/28", "10.10.0.0/24", "10.9.0.208/28"]
    with pytest.raises(RefusedError, match="exhausted"):
        Vm.create(api, name="c", networkInterfaces=nics)
    with pytest.raises(RefusedError, match="alias IP range"):
        Vm.create(api, name="c", networkInterfaces=[{"subnetwork": link, "networkIP": "10.9.0.225"}])
    first.patch_nic(aliasIpRanges=[])
    assert Vm.create(api, name="c", networkInterfaces=nics).nic()["aliasIpRanges"][0]["ipCidrRange"] == got[0]


@pytest.mark.parametrize("access", ["INTERNAL", "EXTERNAL"])
def test_ipv6_comes_and_goes_with_the_stack_type(api, access):
    link = subnetwork(api, stackType="IPV4_IPV6", ipv6AccessType=access)
    vm = Vm.create(api, networkInterfaces=[{"subnetwork": link}])
    vm.patch_nic(stackType="IPV4_IPV6")
    nic = vm.nic()
    address = nic["ipv6Address"] if access == "INTERNAL" else nic["ipv6AccessConfigs"][0]["externalIpv6"]
    assert nic["ipv6AccessType"] == access
    assert ip_address(address) in ip_network(api.get(link)["ipv6CidrRange"])
    vm.patch_nic(stackType="IPV4_ONLY")
    assert not [field for field in vm.nic() if "ipv6" in field.lower()]


def test_an_update_that_sends_a_hyperdisks_initialize_params_back_is_refused(api):
    params = {"diskType": f"{ZONE}/diskTypes/hyperdisk-balanced", "diskSizeGb": 100, "provisionedIops": 3100}
    boot = BOOT_DISK | {"initializeParams": BOOT_DISK["initializeParams"] | params}
    vm = Vm.create(api, shape="c3-standard-4", disks=[boot])
    (disk,) = vm["disks"]
    assert disk.pop("initializeParams") == {"provisionedIops": "3100"}
    with pytest.raises(RefusedError, match="Provisioned IOPS cannot be specified with disk type pd-balanced"):
        vm.put({"description": "new"})
    vm.put({"description": "new", "disks": [disk]})
    assert (vm["description"], vm.boot_disk()["provisionedIops"]) == ("new", "3100")


def test_an_availability_domain_needs_its_policy_first(api):
    spread = {"availabilityDomainCount": 3}
    policies = [api.insert(f"{REGION}/resourcePolicies", name=name, groupPlacementPolicy=spread) for name in "ab"]
    with pytest.raises(RefusedError, match="needs a spread placement policy"):
        Vm.create(api, scheduling={"availabilityDomain": 2})
    vm = Vm.create(api)
    with pytest.raises(RefusedError, match="needs a spread placement policy"):
        vm.do("setScheduling", {"availabilityDomain": 2})
    with pytest.raises(RefusedError, match="one resource policy can be added at a time"):
        vm.do("addResourcePolicies", {"resourcePolicies": policies})
    vm.do("addResourcePolicies", {"resourcePolicies": policies[:1]})
    with pytest.raises(RefusedError, match="number of availability domains of the policy, 3"):
        vm.do("setScheduling", {"availabilityDomain": 4})
    vm.do("setScheduling", {"availabilityDomain": 2})
    vm.do("removeResourcePolicies", {"resourcePolicies": policies[:1]})
    vm.do("addResourcePolicies", {"resourcePolicies": policies[1:]})
    assert vm["scheduling"]["availabilityDomain"] == 2


@pytest.mark.parametrize(("status", "outcome"), [("REPAIRING", "RUNNING"), ("DEPROVISIONING", "TERMINATED")])
def test_a_held_vm_comes_out_for_a_client_that_polls(emulator, api, status, outcome):
    vm, other = Vm.create(api), Vm.create(api, name="other")
    emulator.control("hold", {"status": status, "name": "vm", "lasts": "5m"})
    assert other["status"] == "RUNNING"
    assert [vm["status"] for _ in range(4)] == [status, status, status, outcome]


def test_a_held_vm_counts_as_neither_running_nor_stopped(emulator, api):
    vm = Vm.create(api)
    emulator.control("hold", {"status": "DEPROVISIONING"})
    for verb, body in (("start", None), ("stop", None), ("setMinCpuPlatform", {"minCpuPlatform": "Automatic"})):
        with pytest.raises(RefusedError, match=r"not ready|must be stopped"):
            vm.do(verb, body)
    emulator.control("clear", {"only": "hold"})
    vm.do("start")
    assert vm["status"] == "RUNNING"


def test_a_group_repairs_a_member_that_was_deprovisioned(emulator, group):
    group.add("a")
    before = group.vms()["a"]["id"]
    emulator.control("hold", {"status": "DEPROVISIONING", "group": "g", "lasts": "1m"})
    assert group.members()["a"]["instanceStatus"] == "DEPROVISIONING"
    emulator.advance(60)
    assert group.vms()["a"]["id"] != before


@pytest.mark.parametrize(
    ("asked", "shown"),
    [("n2-custom-2-2048", "n2-highcpu-2"), ("n2d-custom-4-32768", "n2d-highmem-4"), ("n2-custom-2-3072",) * 2],
)
def test_a_custom_shape_that_a_predefined_type_has_becomes_that_type(api, asked, shown):
    vm = Vm.create(api, shape=asked)
    assert vm["machineType"].endswith(f"/{shown}")
    vm.do("stop")
    vm.do("setMachineType", {"machineType": machine(asked)})
    assert vm["machineType"].endswith(f"/{shown}")


def test_a_new_service_account_fails_inside_its_operation_while_the_vm_runs(api, vm):
    failed = api.wait(api.call("POST", f"{vm.path}/setServiceAccount", {"email": "robot@example.com"}))
    assert "must be stopped" in failed["error"]["errors"][0]["message"]
    vm.do("stop")
    vm.do("setServiceAccount", {"email": "robot@example.com"})
    assert vm["serviceAccounts"][0]["email"] == "robot@example.com"


def test_only_a_vm_that_is_on_has_a_cpu_platform(vm):
    vm.do("stop")
    vm.do("setMinCpuPlatform", {"minCpuPlatform": "Intel Skylake"})
    assert vm["cpuPlatform"] == "Unknown CPU Platform"
    vm.do("start")
    assert vm["cpuPlatform"] == "Intel Skylake"
