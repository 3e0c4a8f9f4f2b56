# Needs a new emulator that was started with scenario.toml. Its clock then shows midnight, and the stockout ends at 03:00.

provider "google" {
  project                 = "demo"
  region                  = "us-central1"
  zone                    = "us-central1-a"
  access_token            = "unused"
  compute_custom_endpoint = "${var.emulator}/compute/v1/"
}

run "waits_out_the_stockout" {
  module {
    source = "./tests/rehearsal"
  }
  variables {
    now = "2026-01-01T02:55:00Z"
  }
  assert {
    condition     = output.group.size == 4 && !output.group.stable
    error_message = "The group should still be waiting for its four VMs."
  }
}

run "gets_its_capacity" {
  module {
    source = "./tests/rehearsal"
  }
  variables {
    now = "2026-01-01T06:55:00Z"
  }
  assert {
    condition     = output.request.state == "ACCEPTED" && contains(output.request.held_for, "ZONE_RESOURCE_POOL_EXHAUSTED")
    error_message = "Until 03:00 the request should have been held by the stockout."
  }
  assert {
    condition     = output.group.size == 4 && output.group.stable
    error_message = "The four VMs should run until 07:00: the wait is not taken from their time."
  }
}

run "expires" {
  module {
    source = "./tests/rehearsal"
  }
  variables {
    now = "2026-01-01T07:05:00Z"
  }
  assert {
    condition     = output.request.state == "SUCCEEDED"
    error_message = "The request should have been granted."
  }
  assert {
    condition     = output.group.size == 0 && output.group.stable
    error_message = "The VMs should have been deleted after four hours, and not replaced."
  }
}
