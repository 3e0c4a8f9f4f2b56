# Each group leaves repairs on, which is an error exactly if it is known to use a Flex-start template.

variable "pools" {
  default = { a = { kind = "plain" }, b = { kind = "flex" } }
}

locals {
  hidden = google_compute_instance_template.counted[1].id
}

resource "google_compute_instance_template" "counted" {
  count        = 2
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
  scheduling { provisioning_model = count.index == 1 ? "FLEX_START" : "STANDARD" }
}

resource "google_compute_instance_template" "keyed" {
  for_each     = toset(["flex", "plain"])
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
  scheduling { provisioning_model = each.key == "flex" ? "FLEX_START" : "STANDARD" }
}

resource "google_compute_instance_template" "twins" {
  count        = 2
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
  scheduling { provisioning_model = "FLEX_START" }
}

module "templates" {
  source   = "./template"
  for_each = { flex = true, plain = false }
  flex     = each.value
}

module "literal" {
  source   = "./group"
  template = google_compute_instance_template.counted[1].id
}

module "literal_plain" {
  source   = "./group"
  template = google_compute_instance_template.counted[0].id
}

module "by_index" {
  source   = "./group"
  count    = 2
  template = google_compute_instance_template.counted[count.index].id
}

module "by_key" {
  source   = "./group"
  for_each = toset(["flex", "plain"])
  template = google_compute_instance_template.keyed[each.key].self_link
}

module "by_value" {
  source   = "./group"
  for_each = google_compute_instance_template.keyed
  template = each.value.id
}

module "by_setting" {
  source   = "./group"
  for_each = var.pools
  template = google_compute_instance_template.keyed[each.value.kind].id
}

module "output" {
  source   = "./group"
  template = module.templates["flex"].link
}

module "whole" {
  source   = "./group"
  template = module.templates["flex"].whole.id
}

module "output_by_key" {
  source   = "./group"
  for_each = toset(["flex", "plain"])
  template = module.templates[each.key].link
}

module "over_modules" {
  source   = "./group"
  for_each = module.templates
  template = each.value.link
}

module "any_twin" {
  source   = "./group"
  count    = 3
  template = google_compute_instance_template.twins[count.index % 2].id
}

module "arithmetic" {
  source   = "./group"
  count    = 3
  template = google_compute_instance_template.counted[(count.index + 1) % 2].id
}

module "either" {
  source   = "./group"
  template = length(var.pools) > 5 ? google_compute_instance_template.counted[1].id : google_compute_instance_template.counted[0].id
}

module "local" {
  source   = "./group"
  template = local.hidden
}

module "outer" {
  source    = "./outer"
  templates = google_compute_instance_template.counted[*].id
}
