import json

import pytest

from tests.standin.relay_support import Relayed

pytestmark = pytest.mark.long

MIXED = """
terraform {
  provider_meta "google" { module_name = "blueprints/relay" }
}
provider "google" {
  alias       = "other"
  project     = "other-project"
  credentials = "/no/such/key.json"
}
resource "google_compute_network" "ours" {
  name                    = "ours"
  auto_create_subnetworks = false
}
resource "google_compute_disk" "ours" {
  name = "data"
  size = 10
}
resource "google_compute_http_health_check" "theirs" {
  provider    = google.other
  name        = "theirs"
  description = google_compute_network.ours.name
}
data "google_compute_zones" "ours" {}
output "zone" { value = provider::google::region_from_zone("us-east1-b") }
"""
DISK = 'resource "google_compute_disk" "a" {\n  name = "a"\n  size = 10\n  %s\n}\n'
RESTARTING_SPOT_VM = """
resource "google_compute_instance" "a" {
  name         = "a"
  machine_type = "n2-standard-2"
  boot_disk { source = "a" }
  network_interface { network = "default" }
  scheduling {
    provisioning_model = "SPOT"
    preemptible        = true
    automatic_restart  = true
  }
}
"""


@pytest.fixture
def relayed(tmp_path, emulator):
    def make(cli="terraform", version="7.33.0"):
        workspace = Relayed(tmp_path, cli, emulator.endpoint, version)
        workspace.env |= {"GCEFLEET_ENDPOINT": emulator.endpoint, "GCEFLEET_SEALED": "1"}
        return workspace

    return make


def summaries(result):
    return [each.summary for each in result.warnings]


@pytest.mark.parametrize("version", ["7.33.0", "6.49.2", "5.42.0"])
def test_both_sides_apply_and_the_way_back_plans_nothing(relayed, emulator, cli, version):
    workspace = relayed(cli, version)
    workspace.write(MIXED)
    assert summaries(workspace.apply()) == []
    state = workspace.state()
    assert state["google_compute_http_health_check.theirs"]["project"] == "other-project"
    assert state["google_compute_http_health_check.theirs"]["description"] == "ours"
    attributed = "goog-terraform-provisioned" in state["google_compute_disk.ours"]["effective_labels"]
    assert attributed == (version != "5.42.0")
    assert json.loads((workspace.path / "terraform.tfstate").read_text())["outputs"]["zone"]["value"] == "us-east1"

    workspace.stands_in = False
    reachable = f'access_token = "t"\ncompute_custom_endpoint = "{emulator.endpoint}"'
    workspace.write(MIXED.replace('credentials = "/no/such/key.json"', reachable))
    assert workspace.plan().actions == {}


def test_a_plan_names_what_the_pinned_version_lacks(relayed, cli):
    workspace = relayed(cli, "6.49.2")
    bulk = 'resource "google_compute_bulk_per_instance_config" "b" {\n  instance_group_manager = "g"\n'
    workspace.write(DISK % 'deletion_policy = "PREVENT"' + bulk + '  instances { name = "x" }\n}')
    assert sorted(summaries(workspace.plan())) == [
        "google_compute_bulk_per_instance_config needs gcefleet",
        "google_compute_disk.deletion_policy needs gcefleet",
    ]


def test_a_broken_rule_names_a_switch_that_works_here(relayed):
    workspace = relayed()
    workspace.write(RESTARTING_SPOT_VM)
    (refusal,) = workspace.plan(check=False).errors
    assert refusal.detail.endswith('"spot-cannot-restart" to the environment variable GCEFLEET_IGNORE_RULES.')
    workspace.env["GCEFLEET_IGNORE_RULES"] = "spot-cannot-restart"
    assert list(workspace.plan().actions) == ["google_compute_instance.a"]


def test_every_type_can_be_forwarded(relayed):
    workspace = relayed(version="6.49.2")
    workspace.env["GCEFLEET_FORWARD_ALL"] = "1"
    workspace.write(DISK % "")
    assert summaries(workspace.apply()) == []
    assert "deletion_policy" not in workspace.state()["google_compute_disk.a"]


def test_a_binary_that_crashes_is_named(relayed, cli):
    workspace = relayed(cli)
    workspace.binary = workspace.path / "terraform-provider-google_v7.1.0"
    workspace.binary.write_text("#!/bin/sh\nexit 3\n")
    workspace.binary.chmod(0o755)
    workspace.write(DISK % "")
    said = " ".join(str(workspace.plan(check=False)).split())
    assert f"hashicorp/google 7.1.0 at {workspace.binary}, crashed with exit code 3" in said
