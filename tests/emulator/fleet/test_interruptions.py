"""Preemption, time limits, and what a group does about a VM that fails."""

import pytest

from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.fields import millis_of, text_of
from gcefleet.emulator.fleet.power import preempt
from tests.emulator.direct import Direct
from tests.emulator.lone_vms import Vm
from tests.emulator.support import FLEX_START, NO_REPAIRS, ZONE, ManagedGroup, metadata_of, relative

VMS = f"{ZONE}/instances"


@pytest.fixture
def api():
    return Direct("beta")


def spot(action):
    return {"provisioningModel": "SPOT", "instanceTerminationAction": action}


def limited(action="DELETE", seconds=3600):
    return {"maxRunDuration": {"seconds": seconds}, "instanceTerminationAction": action}


def statuses(api):
    return [vm["status"] for vm in api.get(VMS).get("items", [])]


def system_events(api):
    return [op["operationType"] for op in api.get(f"{ZONE}/operations")["items"] if op["user"] == "system"]


@pytest.mark.parametrize(
    ("scheduling", "left"),
    [(spot("STOP"), ["TERMINATED"]), (spot("DELETE"), []), ({"preemptible": True}, ["TERMINATED"])],
)
def test_preemption_takes_the_termination_action_and_frees_the_machine(api, scheduling, left):
    api.world.capacity.limit("us-central1-a", "n2", 1)
    preempt(api.world, api.stored(Vm.create(api, scheduling=scheduling).path))
    assert statuses(api) == left
    assert system_events(api) == ["compute.instances.preempted"]
    assert Vm.create(api, name="next")["status"] == "RUNNING"


def test_a_standard_vm_cannot_be_preempted(api):
    with pytest.raises(ApiError, match="not a running Spot"):
        preempt(api.world, api.stored(Vm.create(api).path))


@pytest.mark.parametrize(
    ("action", "left", "event"), [("STOP", ["TERMINATED"], "deferredStop"), ("DELETE", [], "deferredDelete")]
)
def test_a_vm_ends_at_its_time_limit_and_not_because_somebody_waits(api, action, left, event):
    vm = Vm.create(api, scheduling=limited(action))
    api.settle()
    end = millis_of(vm["resourceStatus"]["scheduling"]["terminationTimestamp"])
    assert end == millis_of(vm["lastStartTimestamp"]) + 3600_000
    api.world.clock.run_until(end - 1)
    assert statuses(api) == ["RUNNING"]
    api.world.clock.run_until(end)
    assert (statuses(api), system_events(api)) == (left, [f"compute.instances.{event}"])


def test_a_duration_starts_again_with_the_vm(api):
    vm = Vm.create(api, scheduling=limited())
    api.advance(3000)
    vm.do("stop")
    assert "terminationTimestamp" not in vm["resourceStatus"]["scheduling"]
    vm.do("start")
    api.advance(3000)
    assert statuses(api) == ["RUNNING"]
    api.advance(600)
    assert statuses(api) == []


def test_a_termination_time_ends_vms_and_then_fails_new_members(api):
    scheduling = {"terminationTime": text_of(api.world.clock.millis + 900_000), "instanceTerminationAction": "DELETE"}
    Vm.create(api, scheduling=scheduling)
    group = ManagedGroup.create(api, template=api.template(scheduling=scheduling), targetSize=2)
    assert len(group.vms()) == 2
    api.advance(900)
    assert (group.settled()["targetSize"], statuses(api)) == (0, [])
    group.resize(1)
    assert not group.vms()
    assert "in the future" in api.get(f"{group.path}/listErrors")["items"][0]["error"]["message"]


def test_a_resize_requests_duration_wins_over_the_templates(api):
    template = api.template(machineType="g2-standard-4", scheduling=FLEX_START)
    group = ManagedGroup.create(api, template=template, instanceLifecyclePolicy=NO_REPAIRS)
    api.insert(f"{group.path}/resizeRequests", name="r", resizeBy=2, requestedRunDuration={"seconds": 7200})
    api.settle()
    api.advance(7000)
    assert statuses(api) == ["RUNNING"] * 2
    assert all("terminationTimestamp" in member["scheduling"] for member in group.members().values())
    api.advance(200)
    assert (group.settled()["targetSize"], statuses(api), group.members()) == (0, [], {})


def test_a_failed_member_that_is_not_repaired_still_goes_at_its_time_limit(api):
    template = api.template(scheduling=limited())
    group = ManagedGroup.create(api, template=template, targetSize=1, instanceLifecyclePolicy=NO_REPAIRS)
    (name,) = group.vms()
    api.write("POST", f"{VMS}/{name}/stop")
    api.advance(3600)
    assert (group.settled()["targetSize"], statuses(api)) == (0, [])


def test_an_autoscaler_replaces_members_that_reach_their_time_limit(api):
    group = ManagedGroup.create(api, template=api.template(scheduling=limited()))
    policy = {"minNumReplicas": 2, "maxNumReplicas": 4}
    api.insert(f"{ZONE}/autoscalers", name="scaler", target=group.path, autoscalingPolicy=policy)
    before = group.vms()
    api.advance(3600)
    after = group.vms()
    assert (len(before), len(after), before.keys() & after.keys()) == (2, 2, set())


def fail(api, vm, how):
    path = relative(vm["selfLink"])
    if how == "preempt":
        preempt(api.world, api.stored(path))
    elif how == "delete":
        api.write("DELETE", path)
    else:
        api.write("POST", f"{path}/{how}")


@pytest.mark.parametrize(
    ("how", "action", "unrepaired"),
    [
        ("stop", "STOP", ["TERMINATED"]),
        ("suspend", "STOP", ["SUSPENDED"]),
        ("preempt", "STOP", ["TERMINATED"]),
        ("preempt", "DELETE", []),
        ("delete", "STOP", []),
    ],
)
@pytest.mark.parametrize("policy", ["REPAIR", "DO_NOTHING", "DELETE"])
def test_a_failed_member_is_treated_as_the_lifecycle_policy_says(api, how, action, unrepaired, policy):
    lifecycle = {"defaultActionOnFailure": policy}
    template = api.template(scheduling=spot(action))
    group = ManagedGroup.create(api, template=template, targetSize=1, instanceLifecyclePolicy=lifecycle)
    ((name, before),) = group.vms().items()
    fail(api, before, how)
    left = {"REPAIR": ["RUNNING"], "DO_NOTHING": unrepaired, "DELETE": []}[policy]
    manager = group.settled()
    assert (statuses(api), manager["targetSize"], manager["status"]["isStable"]) == (left, len(left), True)
    if left:
        assert (group.vms()[name]["id"] != before["id"]) == (policy == "REPAIR")


@pytest.mark.parametrize(("force", "wanted"), [("NO", ("n2-standard-2", None)), ("YES", ("n2-standard-4", "v"))])
def test_a_repair_applies_pending_changes_only_when_forced(api, force, wanted):
    group = ManagedGroup.create(api, targetSize=1, instanceLifecyclePolicy={"forceUpdateOnRepair": force})
    ((name, before),) = group.vms().items()
    group.patch(instanceTemplate=api.template(machineType="n2-standard-4"))
    group.configure(name, metadata={"k": "v"})
    fail(api, before, "stop")
    after = group.vms()[name]
    assert (after["machineType"].rpartition("/")[2], metadata_of(after).get("k")) == wanted
    assert group.configs()[name]["status"] == ("EFFECTIVE" if force == "YES" else "UNAPPLIED")


def test_a_preempted_member_waits_for_capacity(api):
    group = ManagedGroup.create(api, template=api.template(scheduling=spot("STOP")), targetSize=1)
    ((name, before),) = group.vms().items()
    api.world.capacity.limit("us-central1-a", "n2", 0)
    fail(api, before, "preempt")
    assert group.settled()["currentActions"]["recreating"] == 1
    api.world.capacity.limit("us-central1-a", "n2", 1)
    assert group.vms()[name]["status"] == "RUNNING"
