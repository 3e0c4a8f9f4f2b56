variable "flex" {}

resource "google_compute_instance_template" "t" {
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
  scheduling { provisioning_model = var.flex ? "FLEX_START" : "STANDARD" }
}

output "link" { value = google_compute_instance_template.t.self_link }
output "whole" { value = google_compute_instance_template.t }
output "machine" { value = google_compute_instance_template.t.machine_type }
