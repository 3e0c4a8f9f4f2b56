resource "google_compute_region_disk" "orders" {
  name          = "orders"
  type          = "pd-ssd"
  size          = 200
  region        = "us-central1"
  replica_zones = ["us-central1-a", "us-central1-b"]
}
