"""Unmanaged groups and regional disks while their VMs are replaced."""

import pytest

from tests.support.cloud import IN_REGION, IN_ZONE

pytestmark = pytest.mark.long

WEB = f"{IN_ZONE}/instanceGroups/web"
FLEET = """
variable "domain" { default = "example.com" }
variable "purpose" { default = "Front ends" }
resource "google_compute_instance" "vm" {
  for_each     = toset(["a", "b", "c", "d"])
  name         = each.key
  hostname     = "${each.key}.${var.domain}"
  machine_type = "e2-small"
  boot_disk {
    initialize_params { image = "debian-cloud/debian-12" }
  }
  network_interface { network = "default" }
}
resource "google_compute_instance_group" "web" {
  name        = "web"
  description = var.purpose
  instances   = [google_compute_instance.vm["a"].LINK, google_compute_instance.vm["b"].LINK]
}
resource "google_compute_instance_group_membership" "c" {
  instance_group = google_compute_instance_group.web.LINK
  instance       = google_compute_instance.vm["c"].LINK
}
"""


def members(cloud):
    return "".join(sorted(each["instance"][-1] for each in cloud.request("POST", f"{WEB}/listInstances", {})["items"]))


@pytest.mark.parametrize(("cli", "link"), [("terraform", "self_link"), ("terraform", "name"), ("tofu", "id")])
def test_one_apply_puts_every_member_back(workspace, cloud, link):
    workspace.write(FLEET.replace("LINK", link))
    workspace.apply()

    workspace.plan("-out=saved", '-replace=google_compute_instance.vm["a"]')
    workspace.apply("saved")
    assert members(cloud) == "abc"
    for edit in ("domain=example.org", "purpose=Canaries"):
        name, value = edit.split("=")
        workspace.env[f"TF_VAR_{name}"] = value
        workspace.apply()
        assert members(cloud) == "abc"
    plan = workspace.plan()
    assert (plan.actions, plan.warnings) == ({}, [])

    cloud.write("POST", f"{WEB}/addInstances", {"instances": [{"instance": f"{IN_ZONE}/instances/d"}]})
    plan = workspace.plan()
    assert (plan.actions, [each.detail.partition(",")[0] for each in plan.warnings]) == ({}, ["web also has d"])


DATABASE = """
resource "google_compute_region_disk" "data" {
  name          = "data"
  type          = "pd-ssd"
  replica_zones = ["us-central1-a", "us-central1-b"]
}
resource "google_compute_instance" "db" {
  name         = "db"
  machine_type = "e2-small"
  boot_disk {
    initialize_params { image = "debian-cloud/debian-12" }
  }
  attached_disk {
    source      = google_compute_region_disk.data.id
    device_name = "data"
  }
  network_interface { network = "default" }
}
"""


@pytest.mark.parametrize("cli", ["terraform"])
def test_a_regional_disk_returns_to_its_vm_and_does_not_go_with_it(workspace, cloud):
    workspace.write(DATABASE)
    workspace.apply()
    workspace.apply("-replace=google_compute_region_disk.data")
    disk = cloud.get(f"{IN_REGION}/disks/data")
    assert disk["users"] == [cloud.vms()["db"]["selfLink"]]

    cloud.write("POST", f"{IN_ZONE}/instances/db/setDiskAutoDelete?deviceName=data&autoDelete=true")
    workspace.destroy("-target=google_compute_instance.db")
    assert (cloud.vms(), cloud.get(f"{IN_REGION}/disks/data")["id"]) == ({}, disk["id"])
