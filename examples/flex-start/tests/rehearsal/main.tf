# The fleet, and a hand on the emulator's clock.

terraform {
  required_providers {
    google = { source = "terraform.local/gcefleet/gcefleet" }
  }
}

variable "emulator" {
  description = "Where the emulator listens, without a path."
  type        = string
}

variable "now" {
  description = "The time to which the clock goes once the fleet is applied."
  type        = string
}

locals {
  post = "curl --silent --show-error --fail-with-body --data \"$BODY\" \"$URL\""
}

module "fleet" {
  source = "../.."
}

resource "terraform_data" "clock" {
  depends_on       = [module.fleet, terraform_data.teardown]
  triggers_replace = var.now

  provisioner "local-exec" {
    command     = local.post
    environment = { URL = "${var.emulator}/control/v1/advance", BODY = jsonencode({ to = var.now }) }
  }
}

# Deleting a group takes time, so the clock is set free before the fleet goes, even after a run that failed.
resource "terraform_data" "teardown" {
  depends_on = [module.fleet]
  input      = { post = local.post, emulator = var.emulator }

  provisioner "local-exec" {
    when        = destroy
    command     = self.input.post
    environment = { URL = "${self.input.emulator}/control/v1/clock", BODY = jsonencode({ mode = "jumping" }) }
  }
}

data "google_compute_instance_group_manager" "now" {
  depends_on = [terraform_data.clock]
  self_link  = module.fleet.group
}

output "group" {
  description = "The group after the clock has moved."
  value = {
    size   = data.google_compute_instance_group_manager.now.target_size
    stable = data.google_compute_instance_group_manager.now.status[0].is_stable
  }
}

output "request" {
  description = "The request as the run found it, before the clock moved."
  value       = module.fleet.request
}
