"""The standby pools of managed groups, and unmanaged groups."""

import pytest

from tests.emulator.lone_vms import TERMINATE, Vm
from tests.emulator.support import REGION, ZONE, ManagedGroup, RefusedError, relative


def first(group):
    return next(iter(group.members().values()))


@pytest.mark.parametrize(
    ("scope", "away", "back", "action", "status", "size"),
    [
        (ZONE, "stopInstances", "startInstances", "STOPPING", "TERMINATED", "targetStoppedSize"),
        (REGION, "suspendInstances", "resumeInstances", "SUSPENDING", "SUSPENDED", "targetSuspendedSize"),
    ],
)
def test_a_member_goes_to_a_standby_pool_and_back(api, scope, away, back, action, status, size):
    group = ManagedGroup.create(api, scope, targetSize=2)
    name, vm = next(iter(group.vms().items()))
    with pytest.raises(RefusedError, match="not RUNNING"):
        group.do(back, instances=[vm["selfLink"]])
    group.do(away, instances=[vm["selfLink"]])
    assert first(group)["currentAction"] == action
    assert (group.settled()["targetSize"], group.get()[size], group.vms()[name]["status"]) == (1, 1, status)
    group.do(back, instances=[vm["selfLink"]])
    again = group.vms()[name]
    assert (group.get()["targetSize"], group.get()[size], again["status"], again["id"]) == (2, 0, "RUNNING", vm["id"])


def test_a_start_waits_for_capacity(api, emulator):
    group = ManagedGroup.create(api, targetSize=1)
    chosen = [vm["selfLink"] for vm in group.vms().values()]
    group.do("stopInstances", instances=chosen)
    emulator.settle()
    emulator.set_capacity("us-central1-a", "n2", 0)
    group.do("startInstances", instances=chosen)
    emulator.settle()
    assert (first(group)["currentAction"], first(group)["instanceStatus"]) == ("STARTING", "TERMINATED")
    emulator.set_capacity("us-central1-a", "n2", 1)
    assert group.settled()["status"]["isStable"]
    assert first(group)["instanceStatus"] == "RUNNING"


@pytest.mark.parametrize(("force", "status"), [(False, "RUNNING"), (True, "TERMINATED")])
def test_a_young_member_first_gets_its_initial_delay(api, emulator, force, status):
    group = ManagedGroup.create(api, targetSize=1, standbyPolicy={"initialDelaySec": 600})
    group.do("stopInstances", instances=[vm["selfLink"] for vm in group.vms().values()], forceStop=force)
    emulator.advance(60)
    assert first(group)["instanceStatus"] == status


def test_a_member_with_gpus_cannot_be_suspended(api):
    group = ManagedGroup.create(
        api, ZONE, api.template(machineType="g2-standard-4", scheduling=TERMINATE), targetSize=1
    )
    with pytest.raises(RefusedError, match="cannot be suspended"):
        group.do("suspendInstances", instances=[vm["selfLink"] for vm in group.vms().values()])
    assert group.get()["targetSize"] == 1


def test_an_unmanaged_group_follows_its_vms(api):
    path = api.insert(f"{ZONE}/instanceGroups", name="u", namedPorts=[{"name": "http", "port": 80}])
    a, b, c = (Vm.create(api, name=name) for name in "abc")

    def change(verb, *vms):
        api.write("POST", f"{path}/{verb}", {"instances": [{"instance": vm.path} for vm in vms]})

    change("addInstances", a, b, c)
    assert (api.get(path)["size"], api.get(path)["network"]) == (3, a.nic()["network"])
    assert [relative(each["referrer"]) for each in api.get(f"{a.path}/referrers")["items"]] == [f"projects/p/{path}"]
    with pytest.raises(RefusedError, match="memberAlreadyExists"):
        change("addInstances", a)
    change("removeInstances", a)
    with pytest.raises(RefusedError, match="memberNotFound"):
        change("removeInstances", a)
    api.write("DELETE", b.path)
    Vm.create(api, name="b")
    (left,) = api.call("POST", f"{path}/listInstances", {})["items"]
    assert (left["instance"], left["namedPorts"]) == (c["selfLink"], [{"name": "http", "port": 80}])
    api.write("DELETE", path)
    assert (api.names(f"{ZONE}/instanceGroups"), c["status"]) == ([], "RUNNING")


def test_an_unmanaged_group_keeps_to_its_network(api):
    path = api.insert(f"{ZONE}/instanceGroups", name="u", network=api.insert("global/networks", name="other"))
    with pytest.raises(RefusedError, match="must be in its network"):
        api.call("POST", f"{path}/addInstances", {"instances": [{"instance": Vm.create(api).path}]})


def test_a_manager_keeps_control_of_its_instance_group(api):
    group = ManagedGroup.create(api, REGION, targetSize=1)
    (vm,) = group.vms().values()
    (reference,) = api.get(f"{relative(vm['zone'])}/instances/-/referrers")["items"]
    assert (reference["target"], reference["referrer"]) == (vm["selfLink"], group.get()["instanceGroup"])
    ManagedGroup.create(api)
    with pytest.raises(RefusedError, match="resourceInUse"):
        api.call("DELETE", f"{ZONE}/instanceGroups/g")
    with pytest.raises(RefusedError, match="are controlled by"):
        api.call("POST", f"{ZONE}/instanceGroups/g/addInstances", {"instances": [{"instance": vm["selfLink"]}]})
