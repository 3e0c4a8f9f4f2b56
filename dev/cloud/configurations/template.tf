variable "release" { default = "1" }

resource "google_compute_instance_template" "own" {
  name         = "${var.name}-${var.release}"
  machine_type = "e2-micro"
  metadata     = { release = var.release }

  disk {
    source_image = local.image
    disk_size_gb = 10
    disk_type    = "pd-standard"
  }
  network_interface {
    subnetwork = google_compute_subnetwork.own.id
  }
  lifecycle {
    create_before_destroy = true
  }
}
