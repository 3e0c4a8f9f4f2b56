"""Proactive updates and redistribution, watched second by second."""

from collections import Counter

import pytest

from gcefleet.emulator.fleet.power import preempt
from tests.emulator.direct import Direct
from tests.emulator.lone_vms import Vm
from tests.emulator.support import NO_REPAIRS, REGION, ZONE, ManagedGroup, RefusedError

SIZE = 12


@pytest.fixture
def api():
    return Direct("beta")


def proactive(surge, unavailable, **policy):
    return {"type": "PROACTIVE", "maxSurge": {"fixed": surge}, "maxUnavailable": {"fixed": unavailable}} | policy


def watch(api, group, ready_seconds=0):
    """The most VMs that existed and the fewest that served at any second, until the group is at rest.

    It looks at the store, because a read of the group would make the clock jump.
    """
    (state,) = api.world.groups.values()
    most, fewest, up_for = 0, SIZE, Counter({m.vm["id"]: ready_seconds + 1 for m in state.members.values() if m.vm})
    for _ in range(5000):
        vms = api.world.store.everywhere("instances")
        up_for = Counter({vm["id"]: up_for[vm["id"]] + 1 for vm in vms if vm["status"] == "RUNNING"})
        most = max(most, len(vms))
        fewest = min(fewest, sum(seconds >= ready_seconds for seconds in up_for.values()))
        if not state.rollout.waiting and all(member.action == "NONE" for member in state.members.values()):
            break
        api.advance(1)
    assert group.get()["status"]["versionTarget"]["isReached"]
    return most, fewest


@pytest.mark.parametrize("ready_seconds", [0, 60])
@pytest.mark.parametrize(
    ("scope", "surge", "unavailable", "policy"),
    [
        (ZONE, 1, 0, {}),
        (ZONE, 5, 0, {}),
        (ZONE, 0, 2, {}),
        (ZONE, 2, 3, {}),
        (ZONE, 0, 4, {"replacementMethod": "RECREATE"}),
        (ZONE, 0, 3, {"minimalAction": "RESTART"}),
        (REGION, 3, 0, {}),
        (REGION, 3, 4, {}),
    ],
)
def test_a_rollout_uses_its_limits_and_never_passes_them(api, scope, surge, unavailable, policy, ready_seconds):
    policy = proactive(surge, unavailable, minReadySec=ready_seconds, **policy)
    group = ManagedGroup.create(api, scope, targetSize=SIZE, updatePolicy=policy)
    api.settle()
    group.patch(instanceTemplate=api.template(machineType="n2-standard-4"))
    assert watch(api, group, ready_seconds) == (SIZE + surge, SIZE - unavailable)
    assert [vm["machineType"].endswith("-4") for vm in group.vms().values()] == [True] * SIZE


@pytest.mark.parametrize(("surge", "unavailable", "limits"), [(10, 10, (2, 1)), (10, 5, (2, 0)), (0, 5, (0, 1))])
def test_percentages_round_towards_availability(api, surge, unavailable, limits):
    policy = {"type": "PROACTIVE", "maxSurge": {"percent": surge}, "maxUnavailable": {"percent": unavailable}}
    group = ManagedGroup.create(api, targetSize=SIZE, updatePolicy=policy)
    shown = group.settled()["updatePolicy"]
    assert (shown["maxSurge"]["calculated"], shown["maxUnavailable"]["calculated"]) == limits
    group.patch(instanceTemplate=api.template(machineType="n2-standard-4"))
    assert watch(api, group) == (SIZE + limits[0], SIZE - limits[1])


def test_a_member_under_repair_uses_up_the_unavailable_limit(api):
    spot = {"provisioningModel": "SPOT"}
    group = ManagedGroup.create(api, ZONE, api.template(scheduling=spot), targetSize=SIZE, updatePolicy=proactive(0, 2))
    preempt(api.world, api.stored([*group.vms().values()][-1]["selfLink"]))
    group.patch(instanceTemplate=api.template(machineType="n2-standard-4", scheduling=spot))
    assert watch(api, group) == (SIZE, SIZE - 2)


def test_a_rollout_that_cannot_make_vms_stops_at_its_limit(api):
    group = ManagedGroup.create(api, targetSize=SIZE, updatePolicy=proactive(1, 2))
    api.settle()
    api.world.capacity.limit("us-central1-a", "c4", 0)
    group.patch(instanceTemplate=api.template(machineType="c4-standard-4"))
    assert len(group.vms()) == SIZE - 2
    api.world.capacity.limit("us-central1-a", "c4", None)
    assert [vm["machineType"].endswith("c4-standard-4") for vm in group.vms().values()] == [True] * SIZE


def test_a_rollout_replaces_a_member_that_was_left_stopped(api):
    group = ManagedGroup.create(api, targetSize=SIZE, updatePolicy=proactive(0, 1), instanceLifecyclePolicy=NO_REPAIRS)
    api.write("POST", f"{ZONE}/instances/{[*group.vms()][-1]}/stop")
    group.patch(instanceTemplate=api.template(machineType="n2-standard-4"))
    assert watch(api, group) == (SIZE, SIZE - 1)


@pytest.mark.parametrize(("redistribution", "spread"), [("PROACTIVE", [2, 2, 2]), ("NONE", [3, 3])])
def test_a_regional_group_evens_its_zones_out_only_if_asked(api, redistribution, spread):
    group = ManagedGroup.create(api, REGION, targetSize=9, updatePolicy={"instanceRedistributionType": redistribution})
    group.do("deleteInstances", instances=[vm["selfLink"] for vm in group.vms().values() if vm["zone"].endswith("-b")])
    assert list(Counter(vm["zone"] for vm in group.vms().values()).values()) == spread
    group.patch(updatePolicy={"instanceRedistributionType": "PROACTIVE"})
    assert list(Counter(vm["zone"] for vm in group.vms().values()).values()) == [2, 2, 2]


def test_a_spread_policy_deals_its_domains_out_and_holds_256_vms(api):
    policy = api.insert(
        f"{REGION}/resourcePolicies", name="spread", groupPlacementPolicy={"availabilityDomainCount": 4}
    )
    group = ManagedGroup.create(api, template=api.template(resourcePolicies=["spread"]), targetSize=257)
    api.settle()
    domains = Counter(
        vm["resourceStatus"]["scheduling"]["availabilityDomain"] for vm in api.world.store.everywhere("instances")
    )
    assert domains == dict.fromkeys((1, 2, 3, 4), 64)
    assert "at most 256" in api.get(f"{group.path}/listErrors")["items"][0]["error"]["message"]
    with pytest.raises(RefusedError, match="at most 256"):
        Vm.create(api, resourcePolicies=[policy])


def test_room_to_surge_spares_no_member_that_may_be_down(api):
    group = ManagedGroup.create(api, targetSize=3, updatePolicy=proactive(3, 3))
    assert group.get()["status"]["versionTarget"]["isReached"]  # Although no VM runs yet.
    group.patch(instanceTemplate=api.template(machineType="n2-standard-4"))
    assert {action: n for action, n in group.get()["currentActions"].items() if n} == {"creating": 3, "deleting": 3}
