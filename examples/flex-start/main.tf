# GPU workers that queue for Flex-start capacity, start together, and run for a fixed time.

terraform {
  required_version = ">= 1.11"

  required_providers {
    google = { source = "terraform.local/gcefleet/gcefleet" }
  }
}

variable "workers" {
  description = "How many VMs to ask for."
  type        = number
  default     = 4
}

variable "hours" {
  description = "How long they run once they have started."
  type        = number
  default     = 4
}

resource "google_compute_region_instance_template" "trainer" {
  name_prefix  = "trainer-"
  machine_type = "g2-standard-8"

  disk {
    source_image = "debian-cloud/debian-12"
    disk_type    = "pd-balanced"
  }
  network_interface {
    network = "default"
  }
  scheduling {
    provisioning_model          = "FLEX_START"
    instance_termination_action = "DELETE"
    on_host_maintenance         = "TERMINATE"
    automatic_restart           = false
    max_run_duration {
      seconds = var.hours * 3600
    }
  }
  reservation_affinity {
    type = "NO_RESERVATION"
  }
  lifecycle {
    create_before_destroy = true
  }
}

# It has no target_size: the request raises the size, and expiry lowers it.
resource "google_compute_instance_group_manager" "trainer" {
  name               = "trainer"
  base_instance_name = "trainer"

  version {
    instance_template = google_compute_region_instance_template.trainer.self_link
  }
  instance_lifecycle_policy {
    default_action_on_failure = "DO_NOTHING"
  }
}

resource "google_compute_resize_request" "job" {
  name                   = "job"
  instance_group_manager = google_compute_instance_group_manager.trainer.name
  resize_by              = var.workers
}

output "group" {
  description = "Link to the managed group."
  value       = google_compute_instance_group_manager.trainer.self_link
}

output "request" {
  description = "The request's state and, while it waits, the reasons."
  value = {
    state    = google_compute_resize_request.job.state
    held_for = flatten(google_compute_resize_request.job.status[*].last_attempt[*].error[*].errors[*].code)
  }
}
