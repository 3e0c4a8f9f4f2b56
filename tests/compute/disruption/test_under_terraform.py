"""What the real commands show."""

import pytest

from gcefleet.provider.review import DISRUPTIVE
from tests.compute.disruption.witness import check_foretold, fates

FLEET = """
resource "google_compute_instance_template" "node" {
  name_prefix  = "node-"
  machine_type = "%s"
  labels       = { team = "db" }
  metadata     = { note = "%s" }
  disk {
    source_image = "debian-cloud/debian-12"
  }
  network_interface {
    network = "default"
    access_config {}
  }
  service_account {
    scopes = ["cloud-platform"]
  }
  lifecycle {
    create_before_destroy = true
  }
}
resource "google_compute_instance_group_manager" "web" {
  name               = "web"
  base_instance_name = "web"
  target_size        = 4
  version {
    instance_template = google_compute_instance_template.node.self_link_unique
  }
  update_policy {
    type                  = "PROACTIVE"
    minimal_action        = "REFRESH"
    max_unavailable_fixed = 4
  }
}
resource "google_compute_instance" "solo" {
  count        = 3
  name         = "solo-${count.index}"
  machine_type = "%s"
  allow_stopping_for_update = true
  boot_disk {
    initialize_params {
      image = "debian-cloud/debian-12"
    }
  }
  network_interface {
    network = "default"
  }
}
"""
SMALL, LARGE = "n2-standard-2", "n2-standard-4"


def details(result):
    return "\n".join(each.detail for each in result.warnings if each.summary.startswith(DISRUPTIVE))


@pytest.mark.long
def test_a_rotated_template_and_resized_vms(workspace, cloud):
    workspace.write(FLEET % (SMALL, "a", SMALL))
    assert not details(workspace.apply())
    workspace.write(FLEET % (SMALL, "b", SMALL))
    assert not details(workspace.plan())

    workspace.write(FLEET % (LARGE, "b", LARGE))
    before, foretold = cloud.vms(), details(workspace.plan())
    workspace.apply()
    check_foretold(foretold, fates(before, cloud), {"restarted": 7})

    before, foretold = cloud.vms(), details(workspace.plan("-destroy"))
    workspace.destroy()
    check_foretold(foretold, fates(before, cloud), {"gone": 7})
