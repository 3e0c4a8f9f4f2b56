"""Templates and policies, as a user of the official provider writes them."""

GLOBAL, REGIONAL = TYPES = ("google_compute_instance_template", "google_compute_region_instance_template")

BASICS = """
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
"""

FULL = """
  name                    = "full"
  description             = "Everything at once"
  machine_type            = "n1-standard-4"
  can_ip_forward          = true
  tags                    = ["web", "ssh"]
  labels                  = { team = "web" }
  metadata                = { role = "web" }
  metadata_startup_script = "echo hello"
  disk {
    source_image      = "family/debian-12"
    disk_size_gb      = 20
    labels            = { role = "boot" }
    guest_os_features = ["GVNIC"]
  }
  disk {
    type         = "SCRATCH"
    disk_type    = "local-ssd"
    disk_size_gb = 375
    interface    = "NVME"
  }
  disk {
    source      = "shared"
    mode        = "READ_ONLY"
    auto_delete = false
  }
  network_interface {
    subnetwork = "default"
    stack_type = "IPV4_IPV6"
    access_config {}
    ipv6_access_config { network_tier = "PREMIUM" }
    alias_ip_range { ip_cidr_range = "/24" }
  }
  service_account { scopes = ["cloud-platform", "storage-ro"] }
  guest_accelerator {
    type  = "nvidia-tesla-t4"
    count = 1
  }
  scheduling { on_host_maintenance = "TERMINATE" }
  shielded_instance_config { enable_secure_boot = true }
  confidential_instance_config { enable_confidential_compute = true }
  advanced_machine_features { threads_per_core = 1 }
  reservation_affinity { type = "NO_RESERVATION" }
  timeouts { create = "10m" }
"""

MODELS = """
  for_each     = { unset = "", standard = "STANDARD", spot = "SPOT", flex = "FLEX_START", bound = "RESERVATION_BOUND" }
  name_prefix  = "${each.key}-"
  machine_type = "n2-standard-2"
  disk {
    source_image = {
      unset    = "debian-12"
      standard = "debian-cloud/debian-12"
      spot     = "projects/debian-cloud/global/images/family/debian-12"
      flex     = "debian-12-bookworm-v20240110"
      bound    = "https://www.googleapis.com/compute/v1/projects/debian-cloud/global/images/family/debian-12"
    }[each.key]
  }
  network_interface { network = "default" }
  advanced_machine_features { enable_nested_virtualization = false }
  scheduling {
    provisioning_model          = each.value
    preemptible                 = each.key == "spot"
    automatic_restart           = false
    on_host_maintenance         = "TERMINATE"
    instance_termination_action = "DELETE"
    max_run_duration { seconds = 3600 }
  }
  dynamic "reservation_affinity" {
    for_each = each.key == "bound" ? ["block"] : []
    content {
      type = "SPECIFIC_RESERVATION"
      specific_reservation {
        key    = "compute.googleapis.com/reservation-name"
        values = [reservation_affinity.value]
      }
    }
  }
"""

POLICIES = """
resource "google_compute_resource_policy" "compact" {
  name = "compact"
  group_placement_policy { collocation = "COLLOCATED" }
}
resource "google_compute_resource_policy" "spread" {
  name = "spread"
  group_placement_policy { availability_domain_count = 3 }
}
resource "google_compute_resource_policy" "workload" {
  name = "workload"
  workload_policy { type = "HIGH_THROUGHPUT" }
}
resource "google_compute_resource_policy" "replicas" {
  name = "replicas"
  disk_consistency_group_policy { enabled = true }
}
resource "google_compute_resource_policy" "office" {
  name = "office"
  instance_schedule_policy {
    time_zone = "Europe/Paris"
    vm_start_schedule { schedule = "0 8 * * *" }
  }
}
resource "google_compute_resource_policy" "nightly" {
  name = "nightly"
  snapshot_schedule_policy {
    schedule {
      daily_schedule {
        days_in_cycle = 1
        start_time    = "04:00"
      }
    }
    retention_policy { max_retention_days = 7 }
    snapshot_properties { labels = { kept = "week" } }
  }
  timeouts { update = "5m" }
}
"""


def both(name, body):
    """A global and a regional template."""
    return "".join(f'resource "{kind}" "{name}" {{\n{body}\n}}\n' for kind in TYPES)


def imports(ids):
    return "".join(f'import {{\n  to = {address}\n  id = "{id}"\n}}\n' for address, id in ids.items())
