variable "release" { default = "1" }
variable "display" { default = false }

resource "google_compute_instance" "own" {
  name                      = var.name
  machine_type              = "e2-micro"
  labels                    = { release = var.release }
  metadata                  = { release = var.release }
  enable_display            = var.display # It changes only on a stopped VM.
  allow_stopping_for_update = true

  boot_disk {
    initialize_params {
      image  = local.image
      size   = 10
      type   = "pd-standard"
      labels = { gcefleet-run = var.run }
    }
  }
  network_interface {
    subnetwork = google_compute_subnetwork.own.id
  }
}
