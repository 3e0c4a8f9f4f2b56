"""Templates, policies, and what they and groups refer to."""

import pytest

from tests.emulator.support import BOOT_DISK, FLEX_START, IMAGE, REGION, ZONE, ManagedGroup, RefusedError

POLICIES = f"{REGION}/resourcePolicies"
SCRATCH = {"type": "SCRATCH", "autoDelete": True, "initializeParams": {"diskType": "local-ssd"}}
HOUR = {"seconds": 3600}


def test_template_defaults(api):
    template = api.get(api.template(REGION))
    properties = template["properties"]
    assert template["description"] == ""
    assert template["region"].endswith(REGION)
    assert properties["scheduling"] == {
        "automaticRestart": True,
        "onHostMaintenance": "MIGRATE",
        "preemptible": False,
        "provisioningModel": "STANDARD",
    }
    assert properties["disks"][0]["deviceName"] == "persistent-disk-0"
    assert properties["disks"][0]["initializeParams"] == {"sourceImage": IMAGE}
    assert properties["networkInterfaces"][0]["network"].endswith("/projects/p/global/networks/default")
    assert api.get(f"{REGION}/instanceTemplates/{template['id']}") == template


@pytest.mark.parametrize(
    ("scheduling", "refusal"),
    [
        ({"provisioningModel": "SPOT", "automaticRestart": True}, "preemptible be false"),
        ({"preemptible": True, "onHostMaintenance": "MIGRATE"}, "onHostMaintenance"),
        ({"preemptible": True, "provisioningModel": "STANDARD"}, "only allowed provisioning_model"),
        ({"preemptible": True, "maxRunDuration": HOUR}, "only with the SPOT"),
        ({"instanceTerminationAction": "STOP"}, "cannot specify a termination action"),
        ({"maxRunDuration": HOUR}, "needs a termination action"),
        ({"gracefulShutdown": {"enabled": True, "maxDuration": {"seconds": 3601}}}, "at most one hour"),
        ({"maxRunDuration": {"seconds": 29}, "instanceTerminationAction": "STOP"}, "30 seconds"),
        ({"terminationTime": "2001-01-01T00:00:00Z", "instanceTerminationAction": "STOP"}, "future"),
        ({"terminationTime": "soon", "instanceTerminationAction": "STOP"}, "RFC 3339"),
        ({"hostErrorTimeoutSeconds": 100}, "steps of 30"),
        ({"localSsdRecoveryTimeout": {"seconds": 90}}, "whole number of hours"),
        ({"preemptionNoticeDuration": {"seconds": 120}}, "Only Spot"),
        (FLEX_START | {"maxRunDuration": None}, "10 minutes and 7 days"),
        (FLEX_START | {"onHostMaintenance": "MIGRATE"}, "But was MIGRATE"),
        ({"provisioningModel": "RESERVATION_BOUND"}, "SPECIFIC_RESERVATION"),
    ],
)
def test_contradictory_scheduling(api, scheduling, refusal):
    with pytest.raises(RefusedError, match=f"400 .*{refusal}"):
        api.template(scheduling=scheduling)


@pytest.mark.parametrize(
    ("properties", "refusal"),
    [
        ({"disks": []}, "No disks"),
        ({"disks": [BOOT_DISK, BOOT_DISK]}, "first disk"),
        ({"disks": [BOOT_DISK, SCRATCH | {"type": "PERSISTENT"}]}, "local SSD as persistent"),
        ({"disks": [{"initializeParams": {"sourceImage": "debian-cloud/debian-12"}}]}, "URL is malformed"),
        ({"disks": [{"initializeParams": {"sourceImage": "global/images/none"}}]}, "404"),
        ({"networkInterfaces": [{"network": "global/networks/none"}]}, "404"),
        ({"labels": {"Team": "a"}}, "Label key"),
        ({"reservationAffinity": {"consumeReservationType": "SPECIFIC_RESERVATION"}}, "reservationAffinity.key"),
        ({"resourcePolicies": [f"{POLICIES}/a"]}, "names of resource policies"),
        (
            {"disks": [BOOT_DISK, SCRATCH], "scheduling": {"provisioningModel": "SPOT", "maxRunDuration": HOUR}},
            "discard",
        ),
    ],
)
def test_bad_templates(api, properties, refusal):
    with pytest.raises(RefusedError, match=refusal):
        api.template(**properties)


@pytest.mark.parametrize(
    ("properties", "problem"),
    [
        ({"machineType": "e2-medium", "scheduling": {"onHostMaintenance": "TERMINATE"}}, "e2 instances"),
        ({"machineType": "g2-standard-4", "scheduling": {"onHostMaintenance": "MIGRATE"}}, "live migration"),
        ({"machineType": "e2-medium", "resourcePolicies": ["near"]}, "compact placement"),
        ({"machineType": "n2d-highmem-32", "disks": [BOOT_DISK, SCRATCH]}, "[0, 2, 4, 8, 16, 24]"),
        ({"confidentialInstanceConfig": {"confidentialInstanceType": "SEV_SNP"}}, "SEV_SNP"),
        ({"machineType": "n4-standard-2", "disks": [{"initializeParams": {"diskType": "pd-ssd"}}]}, "not compatible"),
    ],
)
def test_machine_rules_pass_the_template_and_fail_the_vm(api, properties, problem):
    api.insert(POLICIES, name="near", groupPlacementPolicy={"collocation": "COLLOCATED"})
    group = ManagedGroup.create(api, template=api.template(**properties), targetSize=1)
    assert group.vms() == {}
    assert problem in api.get(f"{group.path}/listErrors")["items"][0]["error"]["message"]
    assert api.names(f"{ZONE}/disks") == []


@pytest.mark.parametrize(
    "policy",
    [
        {"groupPlacementPolicy": {"availabilityDomainCount": 9}},
        {"groupPlacementPolicy": {}, "workloadPolicy": {}},
        {"workloadPolicy": {"type": "HIGH_AVAILABILITY", "maxTopologyDistance": "BLOCK"}},
        {"snapshotSchedulePolicy": {"schedule": {"dailySchedule": {"startTime": "04:30"}}}},
        {"instanceSchedulePolicy": {"timeZone": "UTC"}},
    ],
)
def test_bad_policies(api, policy):
    with pytest.raises(RefusedError, match="400"):
        api.insert(POLICIES, name="a", **policy)


def test_policy_patch(api):
    daily = {"schedule": {"dailySchedule": {"daysInCycle": 1, "startTime": "04:00"}}}
    hourly = {"schedule": {"hourlySchedule": {"hoursInCycle": 2, "startTime": "01:00"}}}
    policy = api.insert(POLICIES, name="a", description="old", snapshotSchedulePolicy=daily)
    assert api.get(policy)["snapshotSchedulePolicy"]["schedule"]["dailySchedule"]["duration"] == "PT14400S"
    api.write("PATCH", policy, {"snapshotSchedulePolicy": hourly})
    api.write("PATCH", policy, {"snapshotSchedulePolicy": daily}, updateMask="description")
    patched = api.get(policy)
    assert list(patched["snapshotSchedulePolicy"]["schedule"]) == ["hourlySchedule"]
    assert "description" not in patched
    with pytest.raises(RefusedError, match="cannot be changed"):
        api.write("PATCH", policy, {"groupPlacementPolicy": {"vmCount": 2}})


def test_a_family_is_its_newest_image_that_is_not_deprecated(api):
    for name in ("old", "new"):
        api.insert("global/images", name=name, family="app", sourceImage=IMAGE)
    assert api.get("global/images/family/app")["name"] == "new"
    api.write("POST", "global/images/new/deprecate", {"state": "DEPRECATED"})
    assert api.get("global/images/family/app")["name"] == "old"


def test_public_images_are_read_only(api):
    name = api.get(IMAGE)["name"]
    with pytest.raises(RefusedError, match="403"):
        api.call("DELETE", f"projects/debian-cloud/global/images/{name}")


def test_catalogs(api):
    assert api.get("projects/any-project")["defaultServiceAccount"].endswith("-compute@developer.gserviceaccount.com")
    assert api.get(f"{REGION}/subnetworks/default")["ipCidrRange"] == "10.128.0.0/20"
    assert len(api.get(REGION)["zones"]) == len(api.names("zones", filter="name eq us-central1-.*")) == 4
    assert api.get(f"{ZONE}/machineTypes/n2-custom-4-8192")["memoryMb"] == 8192


def test_resources_in_use(api):
    network = api.insert("global/networks", name="n", autoCreateSubnetworks=False)
    subnetwork = api.insert(f"{REGION}/subnetworks", name="s", network=network, ipCidrRange="10.0.0.0/24")
    check = api.insert("global/healthChecks", name="h", type="TCP", tcpHealthCheck={})
    pool = api.insert(f"{REGION}/targetPools", name="pool")
    policy = api.insert(POLICIES, name="spread", groupPlacementPolicy={"availabilityDomainCount": 2})
    template = api.template(networkInterfaces=[{"subnetwork": subnetwork}], resourcePolicies=["spread"])
    group = ManagedGroup.create(
        api, template=template, targetSize=1, targetPools=[pool], autoHealingPolicies=[{"healthCheck": check}]
    )
    [vm] = group.vms().values()
    assert api.get(pool)["instances"] == [vm["selfLink"]]

    used = {check: "health_check", policy: "resource_policy", subnetwork: "subnetwork"}
    for path, noun in (used | {template: "instance_template"}).items():
        with pytest.raises(RefusedError, match=f"resourceInUseByAnotherResource: The {noun} resource"):
            api.call("DELETE", path)
    failed = api.wait(api.call("DELETE", network))
    assert failed["error"]["errors"][0]["code"] == "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE"
    api.write("DELETE", pool)
    assert "targetPools" not in api.get(group.path)

    for path in (group.path, template, *used, network):
        api.write("DELETE", path)
    assert api.names("global/networks") == ["default"]
    assert api.names(f"{ZONE}/disks") == api.names(f"{ZONE}/instances") == api.names(f"{ZONE}/instanceGroups") == []
