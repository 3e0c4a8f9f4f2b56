"""State and plans have the pinned version's shape, and a saved plan is applied by the provider that made it."""

import json

import pytest

from tests.standin.project import disk, fleet, summaries, vm
from tests.support import tools
from tests.support.cloud import IN_ZONE

pytestmark = pytest.mark.long

METADATA = 'preserved_state { metadata = { role = "%s" } }'
LOOK_ALIKES = """
data "google_compute_zones" "up" { status = "UP" }
output "stable" { value = google_compute_instance_group_manager.g.status[0].is_stable ? "see c.status" : "" }
"""
GPU_VM = vm("gpu").replace("n2-standard-2", "g2-standard-4")


def checked(project):
    project.prefixed("plan", "-out=saved")
    shown = project.alone("show", "-json", "saved").stdout
    assert "gcefleet" not in shown.replace(str(project.user.root), "")
    return json.loads(project.user.call("gcefleet", "check", "--format", "json", stdin=shown).stdout)


def test_every_tool_reads_state_and_plans_without_the_prefix(project):
    project.pin().write(vm("a") + fleet(config=METADATA % "one") + LOOK_ALIKES)
    assert project.apply().warnings == []
    project.alone("state", "show", "google_compute_per_instance_config.c")
    project.assert_no_trace()

    project.write(vm("a") + GPU_VM + fleet(config=METADATA % "two") + LOOK_ALIKES)
    assert checked(project)["findings"] == [], "only the official provider needs on_host_maintenance"


def test_an_addition_is_there_while_it_is_used_and_its_removal_takes_effect(project, cloud):
    def configuration(timeout="", display="", status=""):
        scheduling = f"allow_stopping_for_update = true\nscheduling {{\npreemptible = false\n{timeout}\n}}"
        return vm("a", scheduling) + fleet(template=display) + status

    status = 'output "status" { value = { for c in [google_compute_per_instance_config.c] : c.name => c.status } }'
    settings = 'host_error_timeout_seconds = 120\nmaintenance_interval = "PERIODIC"'
    project.pin().write(configuration(settings, "enable_display = true", status))
    project.apply()
    assert project.stored["outputs"]["status"]["value"]["db-1"]
    assert "local_ssd_on_stop" not in project.state()["instance.a"]

    project.write(configuration())
    project.prefixed("apply", "-refresh-only", "-auto-approve")
    assert checked(project)["disruption"]["worst"] == "RESTART"
    removed = project.apply()
    assert removed.actions["google_compute_instance.a"] == "update"
    assert removed.actions["google_compute_instance_template.t"] == "replace"
    assert any("scheduling.host_error_timeout_seconds" in each for each in summaries(removed.warnings))
    assert not cloud.get(f"{IN_ZONE}/instances/a")["scheduling"].get("hostErrorTimeoutSeconds")
    project.assert_no_trace()

    cloud.write("POST", f"{IN_ZONE}/instances/a/stop")
    scheduling = cloud.get(f"{IN_ZONE}/instances/a")["scheduling"] | {"hostErrorTimeoutSeconds": 90}
    cloud.write("POST", f"{IN_ZONE}/instances/a/setScheduling", scheduling)
    project.write(configuration("automatic_restart = false"))
    project.apply()
    assert cloud.get(f"{IN_ZONE}/instances/a")["scheduling"]["hostErrorTimeoutSeconds"] == 90, "it is someone else's"


def test_ignore_changes_on_a_block_covers_what_is_hidden_in_it(project, cloud):
    ignoring = "lifecycle { ignore_changes = [disk_encryption_key] }"
    key = "disk_encryption_key {\nraw_key_wo = var.key\nraw_key_wo_version = 1\n}\n"
    project.user.env["TF_VAR_key"] = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
    project.pin().write('variable "key" { ephemeral = true }\n' + disk("d", key + ignoring))
    project.apply()
    before = cloud.get(f"{IN_ZONE}/disks/d")["id"]
    for labels in ("", 'labels = { a = "b" }\n', ""):
        project.write(disk("d", labels + ignoring))
        (told,) = project.apply().warnings
        assert told.summary.endswith("raw_key_wo_version keeps its value")
    assert cloud.get(f"{IN_ZONE}/disks/d")["id"] == before


@pytest.mark.parametrize("cli", ["terraform"])
def test_a_plan_that_only_makes_a_value_sensitive_is_still_ours(project):
    configuration = (
        vm("a", 'description = var.v\nlocal_ssd_on_stop = "DISCARD"') + 'variable "v" {\ndefault = "a"\n%s\n}'
    )
    project.pin().write(configuration % "")
    project.apply()
    project.write(configuration % "sensitive = true")
    project.prefixed("plan", "-out=saved")
    assert project.apply("saved").stderr == ""


def test_a_config_that_lags_is_applied_though_its_status_is_hidden(project, cloud):
    project.pin().write(fleet(config=METADATA % "one"))
    project.apply()
    group = f"{IN_ZONE}/instanceGroupManagers/g"
    config = {"name": "db-1", "preservedState": {"metadata": {"role": "two"}}}
    cloud.get(group)
    cloud.write("POST", f"{group}/updatePerInstanceConfigs", {"perInstanceConfigs": [config]})
    project.write(fleet(config=METADATA % "two"))
    assert project.apply().actions == {"google_compute_per_instance_config.c": "update"}
    assert {"key": "role", "value": "two"} in cloud.vms()["db-1"]["metadata"]["items"]
    assert project.apply().actions == {}


def test_state_of_the_first_release_opens_keeps_its_policies_and_is_cleaned(project, cloud):
    project.pin("6.49.2").write(vm("a") + disk("kept") + disk("guarded"))
    project.apply()
    stored = project.stored
    for resource, policy in zip(stored["resources"], ("PREVENT", "ABANDON", "DELETE"), strict=True):
        resource["instances"][0]["attributes"]["deletion_policy"] = policy
        resource["instances"][0].pop("private", None)
    stored["resources"][-1]["instances"][0]["attributes"]["local_ssd_on_stop"] = None
    (project.folder / "terraform.tfstate").write_text(json.dumps(stored))
    project.alone("show", "-json", ok=False)
    assert "local_ssd_on_stop" in project.prefixed("show", "-json").stdout

    project.write(vm("a") + 'output "a" { value = google_compute_instance.a.name }')
    assert summaries(project.apply(ok=False).errors) == ["Destroy is not allowed"]
    project.write(vm("a") + disk("guarded") + 'output "a" { value = google_compute_instance.a.name }')
    assert checked(project)["disruption"]["worst"] == "NONE", "the disk that goes is abandoned"
    assert "deletion_policy" in project.prefixed("plan", "-refresh=false", "-no-color").stdout
    assert "Failed to decode" not in repr(project.apply("-target=google_compute_disk.kept"))
    assert cloud.get(f"{IN_ZONE}/disks/kept")
    project.apply()
    project.assert_no_trace()


def test_a_saved_plan_is_applied_by_the_provider_that_made_it_or_not_at_all(project, cloud, emulator):
    def plan_replacement(run, kind, *options):
        project.write(disk("d", f'type = "{kind}"') + f'resource "terraform_data" "other" {{ input = "{kind}" }}')
        run("plan", "-out=saved", *options)
        emulator.calls.clear()

    project.pin(installed=True).write(disk("d"))
    project.apply()
    plan_replacement(project.prefixed, "pd-ssd")
    serial = project.stored["serial"]
    assert "Inconsistent dependency lock file" in project.alone("apply", "-no-color", "saved", ok=False).stderr
    assert (emulator.calls, project.stored["serial"]) == ([], serial)
    project.user.call("gcefleet", "run", "--", project.cli, "apply", TF_CLI_ARGS_apply="saved")
    assert cloud.get(f"{IN_ZONE}/disks/d")["type"].endswith("pd-ssd")

    plan_replacement(project.alone, "pd-balanced")
    assert "the official provider applies all of it" in project.prefixed("apply", "saved").stderr
    assert cloud.get(f"{IN_ZONE}/disks/d")["type"].endswith("pd-balanced")

    by_path = ("gcefleet", "run", "--", "env", tools.cli(project.cli))
    plan_replacement(lambda *arguments: project.user.call(*by_path, *arguments), "pd-ssd")
    serial = project.stored["serial"]
    assert "use-gcefleet-run" in project.alone("apply", "-no-color", "saved", ok=False).stderr
    assert (emulator.calls, project.stored["serial"]) == ([], serial)
    shown = json.loads(project.alone("show", "-json", "saved").stdout)
    assert {"resource": "google_compute_disk.d", "attribute": ["id", "served"]} in shown["relevant_attributes"]
    assert [each.get("version_constraint") for each in shown["configuration"]["provider_config"].values()] == [None] * 2
    project.user.call(*by_path, "apply", "saved")
    assert cloud.get(f"{IN_ZONE}/disks/d")["type"].endswith("pd-ssd")


ENCRYPTION = """
key_provider "pbkdf2" "k" {
  passphrase = "correct horse battery staple"
  iterations = 200000
}
method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
plan { method = method.aes_gcm.m }
"""


@pytest.mark.parametrize("cli", ["tofu"])
def test_an_encrypted_plan_is_applied_by_the_provider_that_made_it_or_not_at_all(project, cloud, emulator):
    project.user.env["TF_ENCRYPTION"] = ENCRYPTION
    project.pin(installed=True).write(disk("d"))
    project.apply()
    for kind, planner in (("pd-ssd", project.prefixed), ("pd-balanced", project.alone)):
        project.write(disk("d", f'type = "{kind}"'))
        planner("plan", "-out=saved")
        project.prefixed("apply", "saved")
        assert cloud.get(f"{IN_ZONE}/disks/d")["type"].endswith(kind)
    project.write(disk("d", 'type = "pd-ssd"') + disk("other"))
    project.prefixed("plan", "-out=saved")
    emulator.calls.clear()
    refused = project.alone("apply", "-no-color", "saved", ok=False)
    assert "use `gcefleet run -- tofu` for this plan" in " ".join(refused.stderr.split())
    assert not emulator.calls
    assert len(json.loads(project.prefixed("show", "-json", "saved").stdout)["resource_changes"]) == 2
    assert "google_compute_disk.other" in project.prefixed("graph", "-plan=saved").stdout
    by_path = project.user.call("gcefleet", "run", "--", "env", tools.cli("tofu"), "plan", "-out=other", code=1)
    assert "cannot mark an encrypted plan" in " ".join(by_path.stderr.replace("│", "").split())
    assert not (project.folder / "other").exists()
