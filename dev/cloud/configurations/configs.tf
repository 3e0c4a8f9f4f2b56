variable "role" { default = "first" }

resource "google_compute_per_instance_config" "own" {
  for_each                   = toset(["a", "b"])
  name                       = "${var.name}-${each.key}"
  instance_group_manager     = google_compute_instance_group_manager.own.name
  remove_instance_on_destroy = true

  preserved_state {
    metadata = { role = var.role }
  }
}
