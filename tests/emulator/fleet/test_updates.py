"""Per-instance configs, stateful members, levels of disruption, and rollouts."""

from collections import Counter

import pytest

from tests.emulator.support import BOOT_DISK, IMAGE, REGION, ZONE, ManagedGroup, RefusedError, metadata_of

GOES_WITH_MEMBER = {"autoDelete": "ON_PERMANENT_INSTANCE_DELETION"}
DATA_DISK = {"deviceName": "data", "autoDelete": True, "initializeParams": {"diskSizeGb": 10}}


def disruption(before, after):
    if before["id"] != after["id"]:
        return "REPLACE"
    return "RESTART" if before["lastStartTimestamp"] != after["lastStartTimestamp"] else "REFRESH"


def statuses(group):
    """What two polls in a row see of the config of member a."""
    return [group.configs().get("a", {}).get("status") for _ in range(2)]


def test_life_of_a_config(group):
    group.add("a", metadata={"role": "one"})
    assert statuses(group) == ["APPLYING", "EFFECTIVE"]
    group.configure("a", metadata={"role": "two"})
    assert statuses(group) == ["UNAPPLIED", "UNAPPLIED"]
    assert metadata_of(group.vms()["a"])["role"] == "one"
    assert not group.get()["status"]["stateful"]["perInstanceConfigs"]["allEffective"]
    group.apply()
    assert statuses(group) == ["APPLYING", "EFFECTIVE"]
    assert metadata_of(group.vms()["a"])["role"] == "two"
    group.do("deletePerInstanceConfigs", names=["a"])
    assert statuses(group) == ["UNAPPLIED_DELETION", "UNAPPLIED_DELETION"]
    group.apply()
    assert statuses(group) == ["DELETING", None]
    assert "role" not in metadata_of(group.vms()["a"])


def test_update_replaces_a_config_and_patch_merges(group):
    group.add("a", metadata={"x": "1", "y": "2"})
    patch = {"name": "a", "preservedState": {"metadata": {"x": None, "z": "3"}}}
    group.do("patchPerInstanceConfigs", perInstanceConfigs=[patch])
    assert group.configs()["a"]["preservedState"] == {"metadata": {"y": "2", "z": "3"}}
    group.configure("a", metadata={"w": "4"})
    assert group.configs()["a"]["preservedState"] == {"metadata": {"w": "4"}}


def test_refused_configs(api, group):
    group.add("a")
    taken = api.wait(api.call("POST", f"{group.path}/createInstances", {"instances": [{"name": "b"}, {"name": "a"}]}))
    said = f"Resource projects/p/{ZONE}/instances/a is already a member of projects/p/{group.path}."
    assert [error["message"] for error in taken["error"]["errors"]] == [said]
    with pytest.raises(RefusedError, match="is not a member of"):
        group.configure("b")
    group.patch(allInstancesConfig={"properties": {"metadata": {"k": "all"}}})
    with pytest.raises(RefusedError, match="both the all-instances config"):
        group.configure("a", metadata={"k": "own"})
    with pytest.raises(RefusedError, match="redistribution"):
        ManagedGroup.create(api, REGION).add("a")
    assert group.get()["targetSize"] == 1


@pytest.mark.parametrize(
    ("change", "needs", "too_little"),
    [
        ({"labels": {"a": "b"}}, "REFRESH", "NONE"),
        ({"disks": [BOOT_DISK, DATA_DISK]}, "REFRESH", "NONE"),
        ({"machineType": "n2-standard-4"}, "RESTART", "REFRESH"),
        ({"disks": [BOOT_DISK | {"initializeParams": {"sourceImage": IMAGE[:-1] + "3"}}]}, "REPLACE", "RESTART"),
    ],
)
def test_ladder(api, group, change, needs, too_little):
    group.add("a")
    before = group.vms()["a"]
    group.do("setInstanceTemplate", instanceTemplate=api.template(**change))
    with pytest.raises(RefusedError, match=f"is {needs}, which is greater than .* {too_little}"):
        group.apply(mostDisruptiveAllowedAction=too_little)
    assert group.vms()["a"] == before
    assert not group.get()["status"]["versionTarget"]["isReached"]
    group.apply()
    after = group.vms()["a"]
    assert disruption(before, after) == needs
    assert all(after[key] != before.get(key) for key in change if needs != "REPLACE")
    assert group.get()["status"]["versionTarget"]["isReached"]


@pytest.mark.parametrize("minimal", ["REFRESH", "RESTART", "REPLACE"])
def test_minimal_action_is_taken_even_without_a_change(group, minimal):
    group.add("a")
    before = group.vms()["a"]
    group.apply(minimalAction=minimal)
    assert disruption(before, group.vms()["a"]) == minimal


def test_preserved_disk_is_a_refresh_and_an_internal_ip_a_replacement(api, group):
    disk = api.insert(f"{ZONE}/disks", name="d")
    address = api.insert(f"{REGION}/addresses", name="ip", addressType="INTERNAL", address="10.128.1.1")
    disks = {"data": {"source": disk} | GOES_WITH_MEMBER}
    group.add("a")
    first = group.vms()["a"]
    group.configure("a", disks=disks)
    group.apply()
    second = group.vms()["a"]
    assert (disruption(first, second), api.get(disk)["users"]) == ("REFRESH", [first["selfLink"]])
    group.configure("a", disks=disks, internalIPs={"nic0": {"ipAddress": {"address": address}}})
    group.apply()
    third = group.vms()["a"]
    assert (disruption(second, third), third["networkInterfaces"][0]["networkIP"]) == ("REPLACE", "10.128.1.1")
    assert api.get(address)["status"] == "IN_USE"
    api.write("DELETE", group.path)
    assert (api.names(f"{ZONE}/disks"), api.get(address)["status"]) == ([], "RESERVED")


def test_two_members_cannot_write_one_disk(api, group):
    group.add("a", "b", disks={"data": {"source": api.insert(f"{ZONE}/disks", name="d")}})
    assert list(group.vms()) == ["a"]
    assert "already being used" in group.members()["b"]["lastAttempt"]["errors"]["errors"][0]["message"]


def test_stateful_policy_outlives_the_vm(api):
    state = {"disks": {"data": {}}, "internalIPs": {"nic0": GOES_WITH_MEMBER}}
    template = api.template(disks=[BOOT_DISK, DATA_DISK])
    group = ManagedGroup.create(api, template=template, targetSize=1, statefulPolicy={"preservedState": state})
    [(name, before)] = group.vms().items()
    boot, data = (api.get(f"{ZONE}/disks/{disk}")["id"] for disk in (name, f"{name}-1"))
    group.do("recreateInstances", instances=[before["selfLink"]])
    after = group.vms()[name]
    assert disruption(before, after) == "REPLACE"
    assert after["networkInterfaces"][0]["networkIP"] == before["networkInterfaces"][0]["networkIP"]
    assert api.get(f"{ZONE}/disks/{name}")["id"] != boot
    api.write("DELETE", group.path)
    assert [disk["id"] for disk in api.get(f"{ZONE}/disks")["items"]] == [data]
    assert api.names(f"{REGION}/addresses") == []


@pytest.mark.parametrize(
    ("method", "first_wave"),
    [("SUBSTITUTE", {"CREATING": 1, "DELETING": 1, "NONE": 4}), ("RECREATE", {"RECREATING": 1, "NONE": 4})],
)
def test_proactive_rollout_keeps_to_its_limits(api, method, first_wave):
    group = ManagedGroup.create(api, targetSize=5, updatePolicy={"type": "PROACTIVE", "replacementMethod": method})
    before = group.vms()
    group.patch(versions=[{"instanceTemplate": api.template(labels={"v": "2"})}])
    assert Counter(member["currentAction"] for member in group.members().values()) == first_wave
    after = group.vms()
    assert [vm["labels"] for vm in after.values()] == [{"v": "2"}] * 5
    assert len(before.keys() & after.keys()) == (5 if method == "RECREATE" else 0)


def test_rollout_skips_what_it_may_not_do(api):
    policy = {"type": "PROACTIVE", "minimalAction": "REFRESH", "mostDisruptiveAllowedAction": "REFRESH"}
    group = ManagedGroup.create(api, targetSize=1, updatePolicy=policy)
    before = group.vms()
    group.patch(instanceTemplate=api.template(machineType="n2-standard-4"))
    assert group.vms() == before
    status = group.get()["status"]
    assert (status["isStable"], status["versionTarget"]["isReached"]) == (True, False)


def test_canary_takes_its_share(api):
    group = ManagedGroup.create(api, targetSize=10, updatePolicy={"type": "PROACTIVE"})
    canary = {"name": "canary", "instanceTemplate": api.template(), "targetSize": {"percent": 25}}
    group.patch(versions=[{"instanceTemplate": group.settled()["instanceTemplate"]}, canary])
    assert group.settled()["status"]["versionTarget"]["isReached"]
    assert Counter(member["version"].get("name") for member in group.members().values()) == {"canary": 3, None: 7}


def test_groups_with_one_base_name_draw_other_names(api, emulator, monkeypatch):
    monkeypatch.setattr("gcefleet.emulator.fleet.placement._SUFFIX_ALPHABET", "bc")
    emulator.set_capacity("us-central1-a", "n2", 0)
    template = api.template()
    groups = [ManagedGroup.create(api, template=template, name=name, targetSize=8) for name in "gh"]
    emulator.set_capacity("us-central1-a", "n2", 16)
    emulator.advance(3600)
    assert [group.get()["status"]["isStable"] for group in groups] == [True, True]
