import pytest

from tests.emulator.support import FLEX_START, NO_REPAIRS, REGION, ZONE, ManagedGroup, RefusedError, relative

STATEFUL = {"preservedState": {"disks": {"persistent-disk-0": {}}}}


def autoscale(group, name="scaler", **policy):
    collection = group.path.rsplit("/", 2)[0] + "/autoscalers"
    policy = {"minNumReplicas": 2, "maxNumReplicas": 4} | policy
    return group.api.insert(collection, name=name, target=group.path, autoscalingPolicy=policy)


def test_an_autoscaler_gets_defaults_and_shows_in_its_group(api, group):
    scaler = autoscale(group)
    assert api.get(scaler)["autoscalingPolicy"] == {
        "minNumReplicas": 2,
        "maxNumReplicas": 4,
        "mode": "ON",
        "coolDownPeriodSec": 60,
        "cpuUtilization": {"utilizationTarget": 0.6, "predictiveMethod": "NONE"},
    }
    assert relative(group.get()["status"]["autoscaler"]) == f"projects/p/{scaler}"
    with pytest.raises(RefusedError, match="resourceInUse"):
        api.write("DELETE", group.path)
    with pytest.raises(RefusedError, match="already has an autoscaler"):
        autoscale(group, "rival")
    api.write("DELETE", scaler)
    assert "autoscaler" not in group.get()["status"]


@pytest.mark.parametrize(("mode", "sizes"), [("ON", (2, 4)), ("ONLY_SCALE_OUT", (2, 6)), ("OFF", (0, 6))])
def test_the_size_is_kept_within_the_limits_that_the_mode_allows(group, mode, sizes):
    autoscale(group, mode=mode)
    at_first = len(group.vms())
    group.resize(6)
    assert (at_first, len(group.vms())) == sizes


def test_patch_merges_and_update_replaces(api, group):
    scaler = autoscale(group, coolDownPeriodSec=90)
    api.write("PATCH", f"{ZONE}/autoscalers", {"autoscalingPolicy": {"minNumReplicas": 3}}, autoscaler="scaler")
    assert (api.get(scaler)["autoscalingPolicy"]["coolDownPeriodSec"], group.get()["targetSize"]) == (90, 3)
    api.write(
        "PUT",
        f"{ZONE}/autoscalers",
        {"name": "scaler", "target": group.path, "autoscalingPolicy": {"maxNumReplicas": 1}},
    )
    assert (api.get(scaler)["autoscalingPolicy"]["coolDownPeriodSec"], group.get()["targetSize"]) == (60, 1)


def test_a_regional_group_is_resized_only_while_scaling_is_off(api):
    group = ManagedGroup.create(api, REGION)
    autoscale(group)
    with pytest.raises(RefusedError, match=r"412 .*Resizing of autoscaled"):
        group.resize(3)
    api.write("PATCH", f"{REGION}/autoscalers", {"autoscalingPolicy": {"mode": "OFF"}}, autoscaler="scaler")
    group.resize(9)
    assert group.get()["targetSize"] == 9


@pytest.mark.parametrize(
    ("scheduling", "manager"),
    [
        ({}, {"statefulPolicy": STATEFUL}),
        ({}, {"targetSizePolicy": {"mode": "BULK"}}),
        (FLEX_START, {"instanceLifecyclePolicy": NO_REPAIRS}),
    ],
)
def test_some_groups_cannot_be_autoscaled(api, scheduling, manager):
    group = ManagedGroup.create(api, template=api.template(scheduling=scheduling), **manager)
    with pytest.raises(RefusedError, match="cannot be autoscaled"):
        autoscale(group)


def test_an_autoscaled_group_cannot_become_stateful(group):
    autoscale(group)
    with pytest.raises(RefusedError, match="stateful policy"):
        group.patch(statefulPolicy=STATEFUL)
    with pytest.raises(RefusedError, match="per-instance configs"):
        group.add("named")


@pytest.mark.parametrize(
    "policy",
    [
        {"maxNumReplicas": 1},
        {"minNumReplicas": 10**9, "maxNumReplicas": 10**9},
        {"cpuUtilization": {"utilizationTarget": 50}},
        {"scalingSchedules": {"day": {"schedule": "0 7 * * *", "minRequiredReplicas": 1, "durationSec": 60}}},
    ],
)
def test_a_bad_policy_is_refused(group, policy):
    with pytest.raises(RefusedError, match="400 invalid"):
        autoscale(group, **policy)
