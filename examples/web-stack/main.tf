# A whole stack: a private network with NAT, an account, a regional group and a load balancer in front of it.

terraform {
  required_version = ">= 1.11"

  required_providers {
    google = { source = "hashicorp/google" }
  }
}

variable "machine_type" {
  description = "Machine type of the servers. A change rolls through the group."
  type        = string
  default     = "e2-medium"
}

resource "google_compute_network" "web" {
  name                    = "web"
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "web" {
  name          = "web"
  network       = google_compute_network.web.id
  ip_cidr_range = "10.10.0.0/24"
}

resource "google_compute_router" "web" {
  name    = "web"
  network = google_compute_network.web.id
}

# The servers have no external address, and install their packages through this.
resource "google_compute_router_nat" "web" {
  name                               = "web"
  router                             = google_compute_router.web.name
  nat_ip_allocate_option             = "AUTO_ONLY"
  source_subnetwork_ip_ranges_to_nat = "ALL_SUBNETWORKS_ALL_IP_RANGES"
}

data "google_netblock_ip_ranges" "health_checkers" {
  range_type = "health-checkers" # The load balancer's own requests come from these too.
}

resource "google_compute_firewall" "from_load_balancer" {
  name                    = "web-from-load-balancer"
  network                 = google_compute_network.web.id
  source_ranges           = data.google_netblock_ip_ranges.health_checkers.cidr_blocks_ipv4
  target_service_accounts = [google_service_account.web.email]

  allow {
    protocol = "tcp"
    ports    = ["80"]
  }
}

resource "google_service_account" "web" {
  account_id = "web-server"
}

resource "google_project_iam_member" "logs" {
  project = google_service_account.web.project
  role    = "roles/logging.logWriter"
  member  = google_service_account.web.member
}

resource "google_compute_instance_template" "web" {
  name_prefix             = "web-"
  machine_type            = var.machine_type
  metadata_startup_script = "apt-get update && apt-get install -y nginx"

  disk {
    source_image = "debian-cloud/debian-12"
  }
  network_interface {
    subnetwork = google_compute_subnetwork.web.id
  }
  service_account {
    email  = google_service_account.web.email
    scopes = ["cloud-platform"]
  }
  lifecycle {
    create_before_destroy = true # A template cannot be deleted while the group uses it.
  }
}

resource "google_compute_health_check" "web" {
  name = "web"

  http_health_check {
    port = 80
  }
}

resource "google_compute_region_instance_group_manager" "web" {
  name               = "web"
  base_instance_name = "web"
  target_size        = 3

  version {
    instance_template = google_compute_instance_template.web.self_link
  }
  named_port {
    name = "http"
    port = 80
  }

  # A new server starts before an old one goes.
  update_policy {
    type                  = "PROACTIVE"
    minimal_action        = "REPLACE"
    max_surge_fixed       = 3
    max_unavailable_fixed = 0
  }

  depends_on = [google_compute_router_nat.web]
}

resource "google_compute_backend_service" "web" {
  name                  = "web"
  load_balancing_scheme = "EXTERNAL_MANAGED"
  port_name             = "http"
  health_checks         = [google_compute_health_check.web.id]

  backend {
    group = google_compute_region_instance_group_manager.web.instance_group
  }
}

resource "google_compute_url_map" "web" {
  name            = "web"
  default_service = google_compute_backend_service.web.id
}

resource "google_compute_target_http_proxy" "web" {
  name    = "web"
  url_map = google_compute_url_map.web.id
}

resource "google_compute_global_forwarding_rule" "web" {
  name                  = "web"
  load_balancing_scheme = "EXTERNAL_MANAGED"
  port_range            = "80"
  target                = google_compute_target_http_proxy.web.id
}

output "address" {
  description = "Where the load balancer listens."
  value       = google_compute_global_forwarding_rule.web.ip_address
}
