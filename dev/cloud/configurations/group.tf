variable "size" { default = null }
variable "updates" { default = "OPPORTUNISTIC" }

resource "google_compute_instance_group_manager" "own" {
  name               = var.name
  base_instance_name = var.name
  target_size        = var.size
  wait_for_instances = true

  version {
    instance_template = google_compute_instance_template.own.id
  }
  update_policy {
    type                  = var.updates
    minimal_action        = var.updates == "PROACTIVE" ? "REPLACE" : "REFRESH"
    max_surge_fixed       = 0
    max_unavailable_fixed = 1
    replacement_method    = "RECREATE"
  }
}
