# Only the group that leaves its repair setting to Google is known to repair, which Flex-start forbids.

resource "terraform_data" "later" {
  input = "DO_NOTHING"
}

resource "google_compute_instance_template" "t" {
  name_prefix  = "t"
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
  scheduling { provisioning_model = "FLEX_START" }
}

resource "google_compute_instance_group_manager" "unset" {
  name               = "unset"
  base_instance_name = "g"
  version { instance_template = google_compute_instance_template.t.id }
}

resource "google_compute_instance_group_manager" "expression" {
  name               = "expression"
  base_instance_name = "g"
  version { instance_template = google_compute_instance_template.t.id }
  instance_lifecycle_policy { default_action_on_failure = terraform_data.later.output }
}

resource "google_compute_instance_group_manager" "dynamic_value" {
  name               = "dynamic-value"
  base_instance_name = "g"
  version { instance_template = google_compute_instance_template.t.id }
  dynamic "instance_lifecycle_policy" {
    for_each = [1]
    content { default_action_on_failure = terraform_data.later.output }
  }
}

resource "google_compute_instance_group_manager" "dynamic_count" {
  name               = "dynamic-count"
  base_instance_name = "g"
  version { instance_template = google_compute_instance_template.t.id }
  dynamic "instance_lifecycle_policy" {
    for_each = terraform_data.later.id == "" ? [] : [1]
    content { default_action_on_failure = "DO_NOTHING" }
  }
}
