"""The state that was written for a source plans no change against its copy, under either provider."""

import json

import pytest

from gcefleet.commands.rehearsal.copying import copy_live
from gcefleet.emulator.background import BackgroundEmulator
from tests.e2e.official.samples import ALL_SAMPLES, SAMPLES
from tests.support.driver import OfficialDriver

pytestmark = pytest.mark.long

STACK = """
data "google_compute_zones" "all" {}
data "google_compute_image" "os" {
  project = "debian-cloud"
  family  = "debian-12"
}
resource "google_compute_instance_template" "web" {
  machine_type = "e2-small"
  disk { source_image = data.google_compute_image.os.self_link }
  network_interface { network = "default" }
}
resource "google_compute_region_instance_group_manager" "web" {
  name                      = "web"
  base_instance_name        = "web"
  target_size               = 4
  distribution_policy_zones = data.google_compute_zones.all.names
  version { instance_template = google_compute_instance_template.web.self_link_unique }
}
resource "google_compute_instance" "db" {
  name         = "db"
  machine_type = "e2-small"
  boot_disk {
    initialize_params { image = "debian-cloud/debian-12" }
  }
  network_interface {
    network = "default"
    access_config {}
  }
}
output "ids" {
  value = [google_compute_instance.db.instance_id, data.google_compute_image.os.image_id]
}
"""


@pytest.mark.parametrize("name", ALL_SAMPLES)
def test_a_sample_plans_no_change(name, driver, emulator, official_plugin):
    sample = ALL_SAMPLES[name]
    made = [driver.create(each.kind, **each.config) for each in (*(SAMPLES[needed] for needed in sample.needs), sample)]
    emulator.settle()
    state = [{"mode": "managed", "type": each.type_name, "instances": [{"attributes": each.state}]} for each in made]

    with BackgroundEmulator(strict=True) as copy:
        copy_live(state, copy, {"GOOGLE_COMPUTE_CUSTOM_ENDPOINT": emulator.endpoint})
        driver.configure(compute_custom_endpoint=copy.endpoint)

        assert made[-1].plan().action == "no-op"
        if name in SAMPLES:  # The official provider cannot read a reservation from an emulator.
            assert OfficialDriver(official_plugin, copy.endpoint).take_over(made[-1]).plan().action == "no-op"


def test_terraform_plans_no_change(make_workspace, emulator):
    workspace = make_workspace()
    workspace.write(STACK)
    workspace.apply()
    emulator.settle()
    resources = json.loads((workspace.path / "terraform.tfstate").read_text())["resources"]

    with BackgroundEmulator(seed=7) as copy:
        copy_live(resources, copy, {"GOOGLE_COMPUTE_CUSTOM_ENDPOINT": emulator.endpoint})
        workspace.endpoint = copy.endpoint
        for provider in ("gcefleet", "official"):
            workspace.switch_to(provider)
            assert workspace.plan("-detailed-exitcode", check=False).ok
