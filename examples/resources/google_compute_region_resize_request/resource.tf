resource "google_compute_instance_template" "render" {
  name_prefix  = "render-"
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

resource "google_compute_region_instance_group_manager" "render" {
  name                             = "render"
  base_instance_name               = "render"
  distribution_policy_target_shape = "ANY_SINGLE_ZONE"

  version {
    instance_template = google_compute_instance_template.render.self_link
  }
  instance_lifecycle_policy {
    default_action_on_failure = "DO_NOTHING"
  }
  update_policy {
    type                         = "OPPORTUNISTIC"
    minimal_action               = "REPLACE"
    instance_redistribution_type = "NONE"
    max_unavailable_fixed        = 3
  }
}

resource "google_compute_region_resize_request" "render" {
  name                   = "render-run"
  instance_group_manager = google_compute_region_instance_group_manager.render.name
  resize_by              = 2
}
