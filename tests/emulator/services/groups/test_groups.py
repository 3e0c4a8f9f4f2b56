"""A group's size, spread, capacity and rules."""

from collections import Counter

import pytest

from tests.emulator.support import FLEX_START, NO_REPAIRS, REGION, ZONE, ManagedGroup, RefusedError

STATEFUL = {"preservedState": {"disks": {"persistent-disk-0": {}}}}


def zones_of(group):
    return Counter(vm["zone"].rpartition("/")[2] for vm in group.vms().values())


def test_first_poll_sees_the_work_and_the_second_its_end(api):
    group = ManagedGroup.create(api, targetSize=2)
    assert api.names(f"{ZONE}/instances") == []
    first, second = group.get(), group.get()
    assert (first["status"]["isStable"], first["currentActions"]["creating"]) == (False, 2)
    assert (second["status"]["isStable"], second["currentActions"]["none"]) == (True, 2)
    assert second["updatePolicy"]["maxSurge"] == {"fixed": 1, "calculated": 1}
    assert second["versions"][0]["targetSize"] == {"calculated": 2}


def test_vms_get_disks_and_addresses(api):
    template = api.template(networkInterfaces=[{"accessConfigs": [{}]}])
    vms = ManagedGroup.create(api, template=template, targetSize=2).vms()
    assert {vm["networkInterfaces"][0]["networkIP"] for vm in vms.values()} == {"10.128.0.2", "10.128.0.3"}
    assert len({vm["networkInterfaces"][0]["accessConfigs"][0]["natIP"] for vm in vms.values()}) == 2
    name, vm = vms.popitem()
    assert vm["status"] == "RUNNING"
    assert "initializeParams" not in vm["disks"][0]
    disk = api.get(f"{ZONE}/disks/{name}")
    assert disk["users"] == [vm["selfLink"]]
    assert "/images/debian-12-bookworm-v" in disk["sourceImage"]


def test_regional_group_stays_even(api):
    group = ManagedGroup.create(api, REGION, targetSize=7)
    assert sorted(zones_of(group).values()) == [2, 2, 3]
    group.resize(3)
    assert sorted(zones_of(group).values()) == [1, 1, 1]


def test_flexible_shape_avoids_a_full_zone(emulator, api):
    emulator.set_capacity("us-central1-f", "n2", 0)
    group = ManagedGroup.create(api, REGION, targetSize=4, distributionPolicy={"targetShape": "ANY"})
    assert zones_of(group) == {"us-central1-b": 2, "us-central1-c": 2}


def test_stockout_is_retried_until_capacity_comes(emulator, api):
    emulator.set_capacity("us-central1-a", "n2", 1)
    group = ManagedGroup.create(api, targetSize=2)
    assert not group.settled()["status"]["isStable"]
    [stuck] = [member for member in group.members().values() if "id" not in member]
    assert stuck["lastAttempt"]["errors"]["errors"][0]["code"] == "ZONE_RESOURCE_POOL_EXHAUSTED"
    emulator.set_capacity("us-central1-a", "n2", 2)
    assert [group.get()["status"]["isStable"] for _ in range(2)] == [False, True]


def test_flex_start_vm_queues(emulator, api):
    emulator.set_capacity("us-central1-a", "g2", 0)
    template = api.template(machineType="g2-standard-4", scheduling=FLEX_START)
    group = ManagedGroup.create(api, template=template, targetSize=1, instanceLifecyclePolicy=NO_REPAIRS)
    [queued] = group.vms().values()
    emulator.set_capacity("us-central1-a", "g2", None)
    [started] = group.vms().values()
    assert (queued["status"], started["status"], started["id"]) == ("PENDING", "RUNNING", queued["id"])


def test_bulk_group_starts_all_or_nothing_and_grows_only_from_empty(emulator, api):
    emulator.set_capacity("us-central1-a", "n2", 2)
    group = ManagedGroup.create(api, targetSizePolicy={"mode": "BULK"})
    group.add("a", "b", "c")
    assert group.vms() == {}
    assert group.get()["status"]["bulkInstanceOperation"]["inProgress"]
    with pytest.raises(RefusedError, match="shrink only to size 0"):
        group.resize(2)
    emulator.set_capacity("us-central1-a", "n2", 3)
    assert list(group.vms()) == ["a", "b", "c"]
    with pytest.raises(RefusedError, match="grow only from size 0"):
        group.add("d")
    with pytest.raises(RefusedError, match="cannot be changed"):
        group.patch(targetSizePolicy={"mode": "INDIVIDUAL"})


def test_standby_pools(api):
    group = ManagedGroup.create(api, targetSize=1, targetStoppedSize=2, targetSuspendedSize=1)
    assert Counter(vm["status"] for vm in group.vms().values()) == {"RUNNING": 1, "TERMINATED": 2, "SUSPENDED": 1}


def test_delete_and_abandon_lower_the_size(api, group):
    group.add("a", "b", "c")
    group.settled()
    group.do("deleteInstances", instances=[f"{ZONE}/instances/a"])
    with pytest.raises(RefusedError, match="already being deleted"):
        group.do("deleteInstances", instances=[f"{ZONE}/instances/a"])
    group.do("deleteInstances", instances=[f"{ZONE}/instances/x"], skipInstancesOnValidationError=True)
    group.do("abandonInstances", instances=[f"{ZONE}/instances/b"])
    assert [member["currentAction"] for member in group.members().values()] == ["DELETING", "ABANDONING", "NONE"]
    assert (group.get()["targetSize"], list(group.configs())) == (1, ["c"])
    assert api.names(f"{ZONE}/instances") == ["b", "c"]
    assert "items" not in api.get(f"{ZONE}/instances/b")["metadata"]


def test_deleted_vm_is_repaired(api, group):
    group.add("a")
    before = group.vms()["a"]
    api.write("DELETE", f"{ZONE}/instances/a")
    assert group.vms()["a"]["id"] != before["id"]


def test_patch_merges_and_checks_the_fingerprint(group):
    stale = group.get()["fingerprint"]
    group.patch(fingerprint=stale, allInstancesConfig={"properties": {"labels": {"a": "1", "b": "2"}}})
    group.patch(allInstancesConfig={"properties": {"labels": {"a": None}}})
    assert group.get()["allInstancesConfig"] == {"properties": {"labels": {"b": "2"}}}
    with pytest.raises(RefusedError, match="412 conditionNotMet"):
        group.patch(fingerprint=stale, description="late")


def test_patch_replaces_an_instance_selection_whole(api):
    def policy(**selection):
        return {"instanceSelections": {"first": selection}}

    group = ManagedGroup.create(api, REGION, instanceFlexibilityPolicy=policy(rank=2, machineTypes=["n1-standard-1"]))
    group.patch(instanceFlexibilityPolicy=policy(machineTypes=["n2-standard-8"]), targetSize=1)
    assert group.get()["instanceFlexibilityPolicy"] == policy(machineTypes=["n2-standard-8"])
    assert [vm["machineType"].rpartition("/")[2] for vm in group.vms().values()] == ["n2-standard-8"]


def test_instance_group_mirrors_its_manager(api, group):
    group.add("a")
    group.settled()
    ports = [{"name": "http", "port": 80}]
    api.write("POST", f"{ZONE}/instanceGroups/g/setNamedPorts", {"namedPorts": ports})
    assert group.get()["namedPorts"] == ports
    assert api.get(f"{ZONE}/instanceGroups/g")["size"] == 1
    [entry] = api.call("POST", f"{ZONE}/instanceGroups/g/listInstances")["items"]
    assert (entry["status"], entry["namedPorts"]) == ("RUNNING", ports)


def test_members_are_paged_only_on_request(group):
    group.resize(3)
    assert len(group.members(maxResults=1)) == 3
    group.patch(listManagedInstancesResults="PAGINATED")
    assert len(group.members(maxResults=1)) == 1


@pytest.mark.parametrize(
    ("scope", "manager", "refusal"),
    [
        (ZONE, {"targetSize": 1001}, "less than or equal to 1000"),
        (ZONE, {"updatePolicy": {"replacementMethod": "RECREATE", "maxSurge": {"fixed": 1}}}, "must be equal to 0"),
        (ZONE, {"updatePolicy": {"maxSurge": {"fixed": 0}, "maxUnavailable": {"percent": 0}}}, "both be 0"),
        (ZONE, {"statefulPolicy": STATEFUL, "updatePolicy": {"type": "PROACTIVE"}}, "RECREATE"),
        (ZONE, {"standbyPolicy": {"initialDelaySec": 3601}}, "3600"),
        (ZONE, {"targetSizePolicy": {"mode": "BULK"}, "targetStoppedSize": 1}, "standby pool"),
        (REGION, {"updatePolicy": {"maxUnavailable": {"fixed": 2}}}, "number of zones"),
        (REGION, {"updatePolicy": {"maxSurge": {"percent": 20}}}, "size at least 10"),
        (REGION, {"statefulPolicy": STATEFUL}, "redistribution type NONE"),
        (REGION, {"targetSizePolicy": {"mode": "BULK"}}, "ANY_SINGLE_ZONE"),
        (REGION, {"distributionPolicy": {"zones": [{"zone": "zones/us-east1-b"}]}}, "not a zone of"),
    ],
)
def test_bad_groups(api, scope, manager, refusal):
    with pytest.raises(RefusedError, match=f"400 .*{refusal}"):
        ManagedGroup.create(api, scope, **manager)


def test_flex_start_group_needs_no_repairs_and_no_placement(api):
    api.insert(f"{REGION}/resourcePolicies", name="near", groupPlacementPolicy={"collocation": "COLLOCATED"})
    with pytest.raises(RefusedError, match="DO_NOTHING"):
        ManagedGroup.create(api, template=api.template(scheduling=FLEX_START))
    placed = api.template(scheduling=FLEX_START, resourcePolicies=["near"])
    with pytest.raises(RefusedError, match="placement policy"):
        ManagedGroup.create(api, template=placed, instanceLifecyclePolicy=NO_REPAIRS)


def test_workload_policy_needs_an_empty_group(api, group):
    policy = api.insert(f"{REGION}/resourcePolicies", name="w", workloadPolicy={"type": "HIGH_THROUGHPUT"})
    group.resize(1)
    with pytest.raises(RefusedError, match="when the MIG has instances"):
        group.patch(resourcePolicies={"workloadPolicy": policy})


def test_the_fingerprint_does_not_cover_the_size(group):
    before = group.get()["fingerprint"]
    group.resize(2)
    assert group.get()["fingerprint"] == before
    group.patch(description="new")
    assert group.get()["fingerprint"] != before
