variable "templates" {}

module "inner" {
  source   = "../group"
  count    = 2
  template = var.templates[count.index]
}
