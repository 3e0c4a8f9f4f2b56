"""The safeguards hold across modules, provider blocks, imports and a state that only OpenTofu can read."""

import json

import pytest

from dev.histories.announcements import checked
from tests.e2e.test_guards import BOOTS, DATA, DOOMED, summaries
from tests.e2e.test_replacing_disks import GROUP, HOLDERS, OWN_BOOT, VM, fleet
from tests.support.terraform import SOURCES

pytestmark = pytest.mark.long

DISK = 'variable "name" {}\nresource "google_compute_disk" "d" {\n name = var.name\n size = 10\n}'
MEMBER = """variable "group" {}
resource "google_compute_per_instance_config" "m" {
  name                   = "db-1"
  instance_group_manager = var.group
}"""
TEMPLATE = """variable "image" {}
resource "google_compute_instance_template" "t" {
  machine_type = "n2-standard-2"
  disk { source_image = var.image }
  network_interface { network = "default" }
}
output "id" { value = google_compute_instance_template.t.id }"""
ENCRYPTED = """variable "pass" { type = string }
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = var.pass
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}
"""


def call(workspace, hcl, *arguments):
    """Writes the module "m", and gives the block that calls it."""
    (folder := workspace.path / "m").mkdir(exist_ok=True)
    required = f'terraform {{\n required_providers {{\n google = {{ source = "{SOURCES["gcefleet"]}" }}\n}}\n}}\n'
    (folder / "main.tf").write_text(required + hcl)
    return "\n".join(['module "m" {', 'source = "./m"', *arguments, "}\n"])


@pytest.mark.parametrize("after", [["new", "a", "b"], ["b", "a"]], ids=["prepended", "swapped"])
def test_a_shifted_list_of_names_is_refused(workspace, after):
    for names, command in ((["a", "b"], workspace.apply), (after, workspace.plan)):
        workspace.write(call(workspace, DISK, f"count = {len(names)}", f"name = {json.dumps(names)}[count.index]"))
        result = command(check=False)
    assert set(summaries(result)) == {"A resource moves to another address"}


def test_an_import_is_no_way_to_move_a_resource(workspace):
    workspace.write(fleet("", "id", "pd-standard"))
    workspace.apply()
    importing = 'import {\n to = module.m.google_compute_disk.d\n id = "data"\n}'
    workspace.write(call(workspace, DISK, 'name = "data"') + importing)
    assert summaries(workspace.plan(check=False)) == ["A resource that is kept would be destroyed"]


def test_a_disk_is_not_imported_while_its_vm_takes_it_along(workspace):
    workspace.write(VM % OWN_BOOT)
    workspace.apply()
    disk = 'resource "google_compute_disk" "d" { name = "db" }\nimport {\n to = google_compute_disk.d\n id = "db"\n}\n'
    workspace.write(disk)
    assert summaries(workspace.plan(check=False)) == ["A resource that is imported would be deleted"]

    for hcl in (disk + VM % OWN_BOOT, disk):
        workspace.write(hcl)
        workspace.apply()
    assert workspace.plan().actions == {}


def test_a_member_under_another_provider_block_is_made_again_with_its_group(workspace, cloud):
    member = call(
        workspace, MEMBER, "group = google_compute_instance_group_manager.db.name", "providers = { google = google.b }"
    )
    hcl = f'{GROUP}\n{member}provider "google" {{\n alias = "b"\n{workspace._arguments()}\n}}'
    for base in ("db", "other"):
        workspace.write(hcl.replace('base_instance_name = "db"', f'base_instance_name = "{base}"'))
        workspace.apply()
    assert list(cloud.vms()) == ["db-1"]


@pytest.mark.parametrize(
    ("consent", "errors"), [("", ["The change would erase a disk"]), ('deletion_policy = "DELETE"', [])]
)
def test_a_triggered_replacement_needs_consent(workspace, consent, errors):
    disk = f"{consent}\n lifecycle {{ replace_triggered_by = [terraform_data.v] }}"
    for value, command in ((1, workspace.apply), (2, workspace.plan)):
        trigger = f'resource "terraform_data" "v" {{ input = {value} }}\n'
        workspace.write(call(workspace, trigger + fleet(HOLDERS["block"], "id", "pd-ssd", disk)))
        result = command(check=False)
    assert summaries(result) == errors


def test_a_group_may_lose_one_of_its_pools(workspace):
    pool = 'resource "google_compute_target_pool" "p" {\n for_each = toset(%s)\n name = each.key\n}\n'
    pools = "target_pools = [for p in google_compute_target_pool.p : p.self_link]\n base_instance_name"
    for names in ('["a", "b"]', '["a"]'):
        workspace.write(pool % names + GROUP.replace("base_instance_name", pools))
        workspace.apply()
    assert workspace.plan().actions == {}


def test_the_gate_does_not_trust_a_computed_index(workspace):
    group = """variable "live" { default = "blue" }
    resource "google_compute_instance_group_manager" "g" {
      name               = "g"
      base_instance_name = "g"
      target_size        = 2
      version { instance_template = module.m[%s].id }
      update_policy {
        type                  = "PROACTIVE"
        minimal_action        = "REFRESH"
        max_unavailable_fixed = 1
      }
    }"""
    images = {"blue": "debian-cloud/debian-12"}
    workspace.write(
        call(workspace, TEMPLATE, f"for_each = {json.dumps(images)}", "image = each.value") + group % '"blue"'
    )
    workspace.apply()
    images["green"] = "debian-cloud/debian-11"
    templates = call(workspace, TEMPLATE, f"for_each = {json.dumps(images)}", "image = each.value")
    workspace.write(templates + group % 'var.live == "blue" ? "green" : "blue"')

    workspace.plan("-out=saved")

    assert checked(json.loads(workspace.run("show", "-json", "saved").stdout))["disruption"]["worst"] == "REPLACE"


@pytest.mark.parametrize("cli", ["tofu"])
@pytest.mark.parametrize("holder", [BOOTS, DOOMED], ids=["boot disk", "member's disk"])
@pytest.mark.parametrize("is_readable", [True, False], ids=["read", "out of reach"])
def test_a_disk_outlives_its_vm_under_an_encrypted_state(workspace, cloud, holder, is_readable):
    password = "-var=pass=a-test-passphrase-only"
    workspace.write(ENCRYPTED + fleet(holder, "id", "pd-ssd"))
    workspace.apply(password)
    made = cloud.get(DATA)["id"]
    workspace.write(ENCRYPTED + fleet("", "id", "pd-ssd"))

    # With -state, the provider does not ask for the state.
    result = workspace.apply(password, *([] if is_readable else ["-state=terraform.tfstate"]))

    assert (cloud.vms(), cloud.get(DATA)["id"]) == ({}, made)
    assert any("kept" in each.summary for each in result.warnings) is not is_readable
