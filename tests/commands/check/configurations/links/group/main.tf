variable "template" {}

resource "google_compute_instance_group_manager" "g" {
  name               = "g"
  base_instance_name = "g"
  version { instance_template = var.template }
}
