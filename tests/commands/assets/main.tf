variable "token" {
  default   = "hunter2"
  sensitive = true
}

resource "terraform_data" "later" {}

resource "google_compute_network" "net" {
  name                    = "net"
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "sub" {
  count         = 2
  name          = "sub-${count.index}"
  network       = google_compute_network.net.id
  ip_cidr_range = "10.${count.index}.0.0/24"
}

resource "google_compute_address" "crossed" {
  count        = 2
  name         = "crossed-${count.index}"
  address_type = "INTERNAL"
  subnetwork   = google_compute_subnetwork.sub[1 - count.index].id
}

resource "google_compute_instance_template" "flex" {
  name_prefix  = "flex-"
  machine_type = "g2-standard-4"
  labels       = { team = "ml" }
  metadata     = { role = "worker", token = "Bearer ${var.token}" }
  disk {
    source_image = "projects/debian-cloud/global/images/family/debian-12"
  }
  network_interface {
    subnetwork = google_compute_subnetwork.sub[1].id
  }
  scheduling {
    provisioning_model          = "FLEX_START"
    instance_termination_action = "DELETE"
    on_host_maintenance         = "TERMINATE"
    automatic_restart           = false
    max_run_duration {
      seconds = 3600
    }
  }
  reservation_affinity {
    type = "NO_RESERVATION"
  }
  lifecycle {
    create_before_destroy = true
  }
}

resource "google_compute_instance_from_template" "one" {
  name                     = "one"
  source_instance_template = google_compute_instance_template.flex.self_link
  labels                   = { own = "yes" }
  description              = terraform_data.later.id
}

resource "google_compute_instance" "bound" {
  name         = "bound"
  machine_type = "a3-ultragpu-8g"
  boot_disk {
    initialize_params {
      image = "debian-cloud/debian-12"
    }
  }
  network_interface {
    network = "default"
  }
  scheduling {
    provisioning_model          = "RESERVATION_BOUND"
    instance_termination_action = "DELETE"
  }
  reservation_affinity {
    type = "SPECIFIC_RESERVATION"
    specific_reservation {
      key    = "compute.googleapis.com/reservation-name"
      values = ["block"]
    }
  }
}
