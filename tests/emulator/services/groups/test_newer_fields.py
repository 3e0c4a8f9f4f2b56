from tests.emulator.support import REGION, ManagedGroup


def test_a_groups_newer_fields_round_trip(api, beta):
    lifecycle = {"onFailedHealthCheck": "DO_NOTHING", "onRepair": {"allowChangingZone": "YES"}}
    group = ManagedGroup.create(beta, REGION, instanceLifecyclePolicy=lifecycle, updatePolicy={"minReadySec": 20})
    group.patch(description="changed")
    assert group.get()["updatePolicy"]["minReadySec"] == 20
    stable = api.get(group.path)
    assert "minReadySec" not in stable["updatePolicy"]
    assert lifecycle.items() <= stable["instanceLifecyclePolicy"].items()


def test_a_policys_newer_fields_round_trip(beta):
    workload = {"type": "HIGH_THROUGHPUT", "acceleratorTopology": "4x4x4", "acceleratorTopologyMode": "PROVISION_ONLY"}
    placement = {"collocation": "COLLOCATED", "tpuTopology": "4x4", "acceleratorTopologyMode": "AUTO_CONNECT"}
    for name, kind, policy in (("a", "workloadPolicy", workload), ("b", "groupPlacementPolicy", placement)):
        assert beta.get(beta.insert(f"{REGION}/resourcePolicies", name=name, **{kind: policy}))[kind] == policy
