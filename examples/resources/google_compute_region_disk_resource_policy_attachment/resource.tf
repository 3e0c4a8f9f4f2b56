resource "google_compute_region_disk" "invoices" {
  name          = "invoices"
  type          = "pd-balanced"
  size          = 100
  replica_zones = ["us-central1-a", "us-central1-b"]
}

resource "google_compute_resource_policy" "hourly" {
  name = "hourly-invoices"

  snapshot_schedule_policy {
    schedule {
      hourly_schedule {
        hours_in_cycle = 1
        start_time     = "00:00"
      }
    }
  }
}

resource "google_compute_region_disk_resource_policy_attachment" "invoices" {
  name = google_compute_resource_policy.hourly.name
  disk = google_compute_region_disk.invoices.name
}
