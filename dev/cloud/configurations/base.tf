# What every scenario starts from: a network of its own, with no way in or out.
terraform {
  required_providers {
    google = { source = "terraform.local/gcefleet/gcefleet" }
  }
}

variable "project" { type = string }
variable "zone" { type = string }
variable "run" { type = string }
variable "name" { type = string }

provider "google" {
  project        = var.project
  zone           = var.zone
  default_labels = { gcefleet-run = var.run }
}

locals {
  image = "debian-cloud/debian-12"
}

resource "google_compute_network" "own" {
  name                    = var.name
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "own" {
  name          = var.name
  network       = google_compute_network.own.id
  ip_cidr_range = "10.77.0.0/24"
}
