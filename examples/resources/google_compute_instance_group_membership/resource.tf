resource "google_compute_instance" "canary" {
  name         = "canary"
  machine_type = "e2-small"

  boot_disk {
    initialize_params {
      image = "debian-cloud/debian-12"
    }
  }
  network_interface {
    network = "default"
  }
}

resource "google_compute_instance_group" "canaries" {
  name = "canaries"
}

resource "google_compute_instance_group_membership" "canary" {
  instance_group = google_compute_instance_group.canaries.name
  instance       = google_compute_instance.canary.self_link
}
