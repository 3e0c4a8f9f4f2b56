# bench/check.py repeats the plan of this, as hashicorp/google 7.33.0 made it: plan.json.

resource "google_compute_instance_template" "t" {
  count        = 2
  machine_type = "n2-standard-2"
  disk { source_image = "debian-cloud/debian-12" }
  network_interface { network = "default" }
  scheduling { provisioning_model = "FLEX_START" }
}

resource "google_compute_instance_group_manager" "g" {
  count              = 2
  name               = "g-${count.index}"
  base_instance_name = "g"
  version { instance_template = google_compute_instance_template.t[count.index].id }
}

resource "google_compute_autoscaler" "a" {
  count  = 2
  name   = "a-${count.index}"
  target = google_compute_instance_group_manager.g[count.index].id
  autoscaling_policy {
    min_replicas = 1
    max_replicas = 2
  }
}

resource "google_compute_instance" "vm" {
  count        = 2
  name         = "vm-${count.index}"
  machine_type = "n2-standard-2"
  metadata     = { token = sensitive("not-a-secret") }
  boot_disk {
    initialize_params { image = "debian-cloud/debian-12" }
  }
  network_interface { network = "default" }
}
