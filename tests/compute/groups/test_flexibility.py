"""Instance selections with their disks, and a group's tags."""

import pytest

from tests.support.group_site import site_fixture, summaries
from tests.support.life_cycle import change_in_place, imported

site = site_fixture()
regional = pytest.mark.parametrize("site", ["regional"], indirect=True)

KEY = "SGVsbG8gZnJvbSBHb29nbGUgQ2xvdWQgUGxhdGZvcm0="
BOOT = {"boot": True, "source_image": "projects/debian-cloud/global/images/family/debian-12", "disk_size_gb": 30}
DATA = {"device_name": "data", "disk_type": "pd-ssd", "disk_size_gb": 50, "labels": [{"key": "a", "value": "b"}]}


def policy(**more):
    return [{"instance_selections": [{"name": "first", "machine_types": ["n2-standard-4"]} | more]}]


def stored(site):
    return site.cloud.get(site.path, "beta")["instanceFlexibilityPolicy"]["instanceSelections"]["first"]


def sizes(site):
    return sorted([int(disk["diskSizeGb"]) for disk in vm["disks"]] for vm in site.cloud.vms().values())


@regional
def test_members_are_made_from_the_selection(site, emulator):
    chosen = policy(disks=[BOOT, DATA], min_cpu_platform="Intel Ice Lake")
    group = site.group(target_size=1, instance_flexibility_policy=chosen)
    assert not [call for call in emulator.calls if "/beta/" in call.path]
    (vm,) = site.cloud.vms().values()
    assert (sizes(site), vm["minCpuPlatform"]) == ([[30, 50]], "Intel Ice Lake")
    assert site.cloud.get("projects/" + vm["disks"][1]["source"].partition("/projects/")[2])["labels"] == {"a": "b"}
    assert group.plan().action == imported(site.driver, group, "db").plan().action == "no-op"


@regional
def test_an_edit_reaches_only_new_members(site):
    group = site.group(target_size=1, instance_flexibility_policy=policy(disks=[BOOT, DATA], rank=1))
    before = site.cloud.vm_ids()
    change_in_place(group, target_size=2, instance_flexibility_policy=policy(disks=[BOOT], rank=1))
    assert (sizes(site), stored(site)["machineTypes"], stored(site)["rank"]) == ([[30], [30, 50]], ["n2-standard-4"], 1)

    refreshing = site.policy({"type": "PROACTIVE", "minimal_action": "REFRESH"})
    group.edit(update_policy=refreshing, all_instances_config=[{"labels": {"new": "label"}}])
    assert (sizes(site), before.items() <= site.cloud.vm_ids().items()) == ([[30], [30, 50]], True)
    change_in_place(group, instance_flexibility_policy=policy())
    assert stored(site) == {"machineTypes": ["n2-standard-4"]}


@regional
def test_every_argument_of_a_disk_settles(site):
    key = [{"raw_key": KEY, "kms_key_service_account": "keys@example.com"}]
    disk = DATA | {"auto_delete": False, "interface": "NVME", "mode": "read_write", "type": "PERSISTENT"}
    disk |= {
        "architecture": "arm64",
        "disk_name": "data",
        "guest_os_features": ["GVNIC"],
        "source_snapshot": "global/snapshots/s",
    }
    disk |= {"provisioned_iops": 3000, "provisioned_throughput": 140, "resource_policies": ["daily"]}
    disk |= {"resource_manager_tags": [{"key": "tagKeys/1", "value": "tagValues/2"}]}
    disk |= dict.fromkeys(("disk_encryption_key", "source_image_encryption_key", "source_snapshot_encryption_key"), key)
    group = site.group(instance_flexibility_policy=policy(disks=[disk, {"source": "shared", "architecture": "ARM64"}]))
    new, existing = stored(site)["disks"]
    assert existing == {"autoDelete": True, "source": "shared"}
    assert (new["mode"], new["diskEncryptionKey"]["rawKey"], len(new["initializeParams"])) == ("READ_WRITE", KEY, 13)
    assert new["initializeParams"]["resourceManagerTags"] == {"tagKeys/1": "tagValues/2"}
    assert group.plan().action == "no-op"


@regional
def test_an_existing_disk_is_not_described(site):
    config = site.group_config(instance_flexibility_policy=policy(disks=[{"source": "shared", "disk_size_gb": 10}]))
    assert summaries(site.resource("instance_group_manager").plan(config, check=False).errors) == [
        "Conflicting arguments"
    ]


@regional
def test_overrides_that_were_set_by_other_means_are_no_change(site):
    group = site.group(instance_flexibility_policy=policy())
    selection = stored(site) | {"minCpuPlatform": "Intel Ice Lake", "disks": [{"source": "shared"}]}
    site.cloud.write("PATCH", site.path, {"instanceFlexibilityPolicy": {"instanceSelections": {"first": selection}}})
    assert group.plan().action == "no-op"


def test_tags_are_bound_at_creation_and_never_replace(site):
    group = site.group(params=[{"resource_manager_tags": {"tagKeys/1": "tagValues/2"}}])
    (insert,) = site.cloud.calls("instanceGroupManagers.insert")
    assert insert.body["params"] == {"resourceManagerTags": {"tagKeys/1": "tagValues/2"}}
    assert group.plan().action == imported(site.driver, group, "db").plan().action == "no-op"
    for params in ([], [{"resource_manager_tags": {"tagKeys/1": "tagValues/3"}}]):
        step = group.plan(site.group_config(params=params))
        assert (step.action, summaries(step.warnings)) == ("no-op", ["Change needs a replacement"])
