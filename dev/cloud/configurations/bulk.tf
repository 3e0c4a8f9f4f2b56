variable "members" { default = ["a", "b"] }

resource "google_compute_bulk_per_instance_config" "own" {
  instance_group_manager = google_compute_instance_group_manager.own.name
  names                  = [for member in var.members : "${var.name}-${member}"]
  wait_for_instances     = true
}
