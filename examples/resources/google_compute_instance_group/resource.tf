resource "google_compute_instance" "frontend" {
  name         = "frontend"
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

resource "google_compute_instance_group" "frontends" {
  name      = "frontends"
  instances = [google_compute_instance.frontend.self_link]

  named_port {
    name = "https"
    port = 443
  }
}
