"""What a template's settings become in the request, and that none of them leaves a difference behind."""

import re

import pytest

from tests.support.template_configs import BOOT, DEBIAN, GLOBAL, KEY, KINDS, full_template, sent, template
from tests.support.terraform import PROJECT

OWN = f"projects/{PROJECT}/global/images"
PINNED = "debian-12-bookworm-v20240110"
TIME_LIMIT = {"max_run_duration": [{"seconds": 3600}], "instance_termination_action": "DELETE"}
RESERVATION = {"key": "compute.googleapis.com/reservation-name", "values": ["block"]}


@pytest.mark.parametrize("kind", KINDS)
def test_a_full_template_is_sent_and_plans_empty(driver, cloud, kind):
    web = driver.create(kind, **full_template())
    properties = sent(cloud)
    assert [disk.get("boot") for disk in properties["disks"]] == [True, None, None, None]
    assert properties["disks"][2] == {
        "source": "shared",
        "mode": "READ_ONLY",
        "autoDelete": False,
        "deviceName": "shared",
    }
    assert properties["disks"][3]["initializeParams"]["diskType"] == "pd-standard"
    assert properties["networkInterfaces"][0]["accessConfigs"] == [{"type": "ONE_TO_ONE_NAT"}]
    assert properties["shieldedInstanceConfig"]["enableVtpm"] is False
    assert properties["scheduling"]["onHostMaintenance"] == "TERMINATE"
    assert properties["serviceAccounts"][0]["email"] == "default"
    before = web.state
    assert web.plan().action == "no-op"
    assert web.state == before


@pytest.mark.parametrize(
    ("spelling", "path"),
    [
        (DEBIAN, DEBIAN),
        (f"https://www.googleapis.com/compute/beta/{DEBIAN}", DEBIAN),
        ("debian-cloud/debian-12", DEBIAN),
        ("family/debian-12", DEBIAN),
        ("debian-12", DEBIAN),
        (PINNED, f"projects/debian-cloud/global/images/{PINNED}"),
        (f"debian-cloud/{PINNED}", f"projects/debian-cloud/global/images/{PINNED}"),
        ("app-1", f"{OWN}/app-1"),
        ("global/images/app-1", f"{OWN}/app-1"),
        ("app", f"{OWN}/family/app"),
        ("family/app", f"{OWN}/family/app"),
        ("global/images/family/app", f"{OWN}/family/app"),
    ],
)
def test_image_spellings(driver, cloud, emulator, spelling, path):
    cloud.write("POST", "global/images", {"name": "app-1", "family": "app"})
    web = driver.create(GLOBAL, **template(disk=[{"source_image": spelling}]))
    assert sent(cloud)["disks"][0]["initializeParams"]["sourceImage"] == web["disk"][0]["source_image"] == path
    emulator.calls.clear()
    assert web.plan(refresh=False).action == "no-op"
    assert web.plan(template(disk=[{"source_image": path}]), refresh=False).action == "no-op"
    assert web.plan(template(disk=[{"source_image": "debian-13"}]), refresh=False).action == "replace"
    assert emulator.calls == []


@pytest.mark.parametrize(
    ("prefix", "pattern"), [(None, r"terraform-\w{26}"), ("web-", r"web-\w{26}"), ("w" * 54, r"w{54}\w{9}")]
)
def test_generated_names(driver, prefix, pattern):
    web = driver.create(GLOBAL, **template(name=None, name_prefix=prefix))
    first = web["name"]
    assert re.fullmatch(pattern, first)
    assert web.plan().action == "no-op"
    assert web.edit(machine_type="e2-small").action == "replace"
    assert web["name"] != first


@pytest.mark.parametrize(
    ("scheduling", "model", "maintenance"),
    [
        ({"provisioning_model": ""}, None, "MIGRATE"),
        ({"provisioning_model": "STANDARD"}, "STANDARD", "MIGRATE"),
        ({"provisioning_model": "SPOT", "preemptible": True, "automatic_restart": False}, "SPOT", "TERMINATE"),
        ({"provisioning_model": "SPOT", "automatic_restart": False, **TIME_LIMIT}, "SPOT", "TERMINATE"),
        ({"provisioning_model": "FLEX_START", **TIME_LIMIT}, "FLEX_START", "TERMINATE"),
        ({"provisioning_model": "RESERVATION_BOUND"}, "RESERVATION_BOUND", "TERMINATE"),
    ],
)
def test_provisioning_models(driver, cloud, scheduling, model, maintenance):
    specific = [{"type": "SPECIFIC_RESERVATION", "specific_reservation": [RESERVATION]}]
    affinity = specific if model == "RESERVATION_BOUND" else []
    web = driver.create(GLOBAL, **template(scheduling=[scheduling], reservation_affinity=affinity))
    assert sent(cloud)["scheduling"].get("provisioningModel") == model
    assert web["scheduling"][0]["on_host_maintenance"] == maintenance
    assert web["reservation_affinity"] == affinity
    assert web.plan().action == "no-op"


@pytest.mark.parametrize(
    ("changes", "version"),
    [
        ({"enable_display": False}, "v1"),
        ({"enable_display": True}, "beta"),
        ({"scheduling": [{"maintenance_interval": "PERIODIC"}]}, "beta"),
    ],
)
def test_only_a_beta_setting_uses_the_beta_api(driver, emulator, changes, version):
    web = driver.create(GLOBAL, **template(**changes))
    assert web.plan().action == "no-op"
    assert {call.version for call in emulator.calls} == {version}
    assert "/compute/v1/" in web["self_link"]


@pytest.mark.parametrize(
    "changes",
    [
        {"tags": [], "metadata": {}, "labels": {"unset": None}, "resource_policies": []},
        {"description": "", "min_cpu_platform": "", "metadata_startup_script": "", "key_revocation_action_type": ""},
        {"guest_accelerator": [{"type": "", "count": 0}]},
        {"advanced_machine_features": [{"enable_nested_virtualization": False}]},
        {"confidential_instance_config": [{"enable_confidential_compute": False}]},
        {"scheduling": [{"provisioning_model": "", "instance_termination_action": ""}]},
        {"network_interface": [{"network": "default", "subnetwork": "", "subnetwork_project": "host"}]},
        {"disk": [BOOT | {"source": "", "disk_name": "", "labels": {}, "disk_encryption_key": [{}]}]},
    ],
)
def test_the_empty_values_that_modules_pass_change_nothing(driver, changes):
    assert driver.create(GLOBAL, **template(name="plain")).plan(template(name="plain", **changes)).action == "no-op"
    assert driver.create(GLOBAL, **template(**changes)).plan().action == "no-op"


def test_settings_that_google_does_not_return_are_sent_and_kept(driver, cloud):
    tags = {"tagKeys/1": "tagValues/2"}
    boot = BOOT | {"resource_manager_tags": tags, "source_image_encryption_key": [{"kms_key_self_link": KEY}]}
    web = driver.create(GLOBAL, **template(resource_manager_tags=tags, disk=[boot]))
    assert sent(cloud)["resourceManagerTags"] == tags
    assert sent(cloud)["disks"][0]["initializeParams"]["sourceImageEncryptionKey"] == {"kmsKeyName": KEY}
    assert web.plan().action == "no-op"


def test_a_schedule_on_an_existing_disk_warns_and_does_not_replace_for_ever(driver):
    data = {"source": "data", "auto_delete": False, "resource_policies": ["nightly"]}
    web = driver.create(GLOBAL, **template(disk=[BOOT, data]))
    plan = web.plan()
    assert plan.action == "no-op"
    assert [warning.path for warning in plan.warnings] == [("disk", 1, "resource_policies")]
