variable "size" { default = 3 }

resource "google_compute_region_instance_group_manager" "own" {
  name               = var.name
  base_instance_name = var.name
  target_size        = var.size
  wait_for_instances = true

  version {
    instance_template = google_compute_instance_template.own.id
  }
}
