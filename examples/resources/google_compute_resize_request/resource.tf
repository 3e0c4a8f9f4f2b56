resource "google_compute_instance_template" "tuning" {
  name_prefix  = "tuning-"
  machine_type = "g2-standard-8"

  disk {
    source_image = "debian-cloud/debian-12"
    disk_type    = "pd-balanced"
  }
  network_interface {
    network = "default"
  }
  scheduling {
    provisioning_model          = "FLEX_START"
    instance_termination_action = "DELETE"
    on_host_maintenance         = "TERMINATE"
    automatic_restart           = false
    max_run_duration {
      seconds = 4 * 3600
    }
  }
  reservation_affinity {
    type = "NO_RESERVATION"
  }
  lifecycle {
    create_before_destroy = true
  }
}

resource "google_compute_instance_group_manager" "tuning" {
  name               = "tuning"
  base_instance_name = "tuning"

  version {
    instance_template = google_compute_instance_template.tuning.self_link
  }
  instance_lifecycle_policy {
    default_action_on_failure = "DO_NOTHING"
  }
}

resource "google_compute_resize_request" "tuning" {
  name                   = "tuning-run"
  instance_group_manager = google_compute_instance_group_manager.tuning.name
  resize_by              = 2
}
