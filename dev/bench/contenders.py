"""Who is measured, and the configuration that each is given."""

from dataclasses import dataclass, replace

from gcefleet import SOURCE

OFFICIAL_SOURCE = "registry.terraform.io/hashicorp/google"

_PROVIDER = """\
terraform {{
  required_providers {{
    google = {{ source = "{source}" }}
  }}
}}

provider "google" {{
  project                 = "bench"
  region                  = "us-central1"
  zone                    = "us-central1-a"
  access_token            = "bench"
  compute_custom_endpoint = "{endpoint}"
  {settings}
}}
"""

_INPUTS = """\
variable "size" {}
variable "release" {}
"""

# With count, since Terraform's own work on a for_each grows with the square of its size, and would drown both.
_SINGLE = """\
resource "google_compute_per_instance_config" "member" {
  count                  = var.size
  instance_group_manager = "fleet"
  name                   = format("vm-%04d", count.index)

  preserved_state {
    metadata = { node = format("vm-%04d", count.index), release = var.release }
  }
}
"""

_BULK = """\
locals {
  # range() stops at 1,024.
  names = [for pair in setproduct(range(ceil(var.size / 100)), range(100)) : format("vm-%02d%02d", pair[0], pair[1])]
}

resource "google_compute_region_bulk_per_instance_config" "members" {
  region_instance_group_manager = "fleet"
  names                         = slice(local.names, 0, var.size)
}
"""

_POOL = """\
resource "google_compute_instance_pool" "members" {
  name  = "vm"
  size  = var.size
  zones = ["us-central1-a"]

  option { instance_template = "fleet" }
}
"""

# What the pool makes of its template. A whole link saves the official provider a search for the image.
_VMS = """\
resource "google_compute_instance" "member" {
  count        = var.size
  name         = format("vm-%04d", count.index + 1)
  machine_type = "n2-standard-2"

  boot_disk {
    initialize_params { image = "projects/debian-cloud/global/images/family/debian-12" }
  }
  network_interface { network = "default" }
}
"""

_LONE_VMS = """\
resource "google_compute_instance" "member" {
  count        = var.size
  name         = format("vm-%04d", count.index)
  machine_type = "n2-standard-2"
  labels       = { role = "worker" }
  metadata     = { node = format("vm-%04d", count.index) }

  boot_disk {
    initialize_params { image = "projects/debian-cloud/global/images/family/debian-12" }
  }
  network_interface { subnetwork = "wide" }
"""

# By name: Terraform's work on a reference from one `count` to another grows with the square of their size.
_DATA_DISKS = """\
  attached_disk { source = format("data-vm-%04d", count.index) }

  depends_on = [google_compute_disk.data]
}

resource "google_compute_disk" "data" {
  count = var.size
  name  = format("data-vm-%04d", count.index)
  size  = 100
"""

_TRIVIAL = """\
resource "terraform_data" "member" {
  count = var.size
  input = format("vm-%04d", count.index)
}
"""


@dataclass(frozen=True, slots=True)
class Contender:
    name: str
    source: str | None
    resources: str
    settings: str = ""
    first: int = 0  # The number in the name of its first VM.

    def configuration(self, endpoint: str) -> str:
        provider = _PROVIDER.format(source=self.source, endpoint=endpoint, settings=self.settings)
        return "\n".join([provider if self.source else "", _INPUTS, self.resources])

    def tuned(self) -> "Contender":
        return replace(self, name=f"{self.name}, tuned", settings='poll_interval = "1s"')


OURS = Contender("gcefleet", SOURCE, _SINGLE)
BULK = Contender("gcefleet, bulk", SOURCE, _BULK)
OFFICIAL = Contender("official", OFFICIAL_SOURCE, _SINGLE)
TUNED = OFFICIAL.tuned()
POOL = Contender("gcefleet, pool", SOURCE, _POOL, first=1)
TUNED_VMS = Contender("official, single VMs", OFFICIAL_SOURCE, _VMS, first=1).tuned()
FLOOR = Contender("terraform_data", None, _TRIVIAL)


def lone_vms(with_disks: bool) -> str:
    return f"{_LONE_VMS}{_DATA_DISKS if with_disks else ''}}}\n"


def names(size: int, first: int = 0) -> list[str]:
    return [f"vm-{number:04}" for number in range(first, first + size)]
