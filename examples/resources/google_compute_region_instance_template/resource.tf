resource "google_compute_region_instance_template" "trainer" {
  name_prefix  = "trainer-"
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
