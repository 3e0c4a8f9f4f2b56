"""What Google offers to every project: locations, types of machines and disks, and public images."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gcefleet.emulator.catalog import images, machines
from gcefleet.emulator.catalog.images import ImageFamily
from gcefleet.emulator.catalog.machines import MachineType

_ZONE_LETTERS = {"us-central1": "abcf", "europe-west1": "bcd", "us-east1": "bcd"}

# In the order of their subnetworks in an auto-mode network.
_REGIONS = """
    us-central1 europe-west1 us-west1 asia-east1 us-east1 asia-northeast1 asia-southeast1 us-east4
    australia-southeast1 europe-west2 europe-west3 southamerica-east1 asia-south1 northamerica-northeast1 europe-west4
    europe-north1 us-west2 asia-east2 europe-west6 asia-northeast2 asia-northeast3 us-west3 us-west4 asia-southeast2
    europe-central2 northamerica-northeast2 asia-south2 australia-southeast2 southamerica-west1 europe-west8
    europe-west9 us-east5 europe-southwest1 us-south1 me-west1 europe-west12 me-central1 europe-west10 me-central2
    africa-south1 northamerica-south1 europe-north2 asia-southeast3
"""

ZONES_BY_REGION = {
    region: tuple(f"{region}-{letter}" for letter in _ZONE_LETTERS.get(region, "abc")) for region in _REGIONS.split()
}
# What a regional group gets if it names no zones, where that is known not to be the first three.
GROUP_ZONES = {"us-central1": ("us-central1-b", "us-central1-c", "us-central1-f")}
MAX_DISK_GB = 65536
MAX_REGIONS = 64  # Auto mode gives each a /15 of 10.128.0.0/9.


# The second octets that Google has passed over. The regions above take the others, in order.
_SKIPPED_OCTETS = (130, 134, 136, 144, 176, 196, 220, 222)
_OCTETS = sorted(range(128, 256, 2), key=lambda octet: octet in _SKIPPED_OCTETS)


def auto_mode_range(region_index: int) -> str:
    return f"10.{_OCTETS[region_index]}.0.0/20"


@dataclass(frozen=True, slots=True)
class DiskType:
    description: str
    default_gb: int
    least_gb: int
    most_gb: int = MAX_DISK_GB
    regional: bool = False


DISK_TYPES = {
    "pd-standard": DiskType("Standard Persistent Disk", 500, 10, regional=True),
    "pd-balanced": DiskType("Balanced Persistent Disk", 100, 10, regional=True),
    "pd-ssd": DiskType("SSD Persistent Disk", 100, 10, regional=True),
    "pd-extreme": DiskType("Extreme Persistent Disk", 1000, 500),
    "hyperdisk-balanced": DiskType("Hyperdisk Balanced", 100, 4),
    "hyperdisk-balanced-high-availability": DiskType("Hyperdisk Balanced High Availability", 100, 4, regional=True),
    "hyperdisk-extreme": DiskType("Hyperdisk Extreme", 1000, 64),
    "hyperdisk-throughput": DiskType("Hyperdisk Throughput", 2048, 2048, 32768),
    "hyperdisk-ml": DiskType("Hyperdisk ML", 100, 4),
    "local-ssd": DiskType("Local SSD", 375, 375, 375),
}


def default_performance(disk_type: str, size: int) -> dict[str, int]:
    """What a disk is provisioned with if it does not say. The keys are also all that it can say."""
    if disk_type.startswith("hyperdisk-balanced"):
        iops = 500 * size if size <= 6 else min(3000 + 6 * size, 160_000)
        return {"provisionedIops": iops, "provisionedThroughput": min(140 + 3 * size // 2, 2400)}
    return {
        "pd-extreme": {"provisionedIops": 100_000},
        "hyperdisk-extreme": {"provisionedIops": min(100 * size, 350_000)},
        "hyperdisk-throughput": {"provisionedThroughput": min(90 * size // 1024, 2400)},
        "hyperdisk-ml": {"provisionedThroughput": max(24 * size, 400)},
    }.get(disk_type, {})


@dataclass(slots=True)
class Catalog:
    regions: dict[str, tuple[str, ...]] = field(default_factory=ZONES_BY_REGION.copy)  # With their zones.
    machine_types: dict[str, MachineType] = field(default_factory=lambda: machines.predefined().copy())
    accelerators: dict[str, int] = field(default_factory=machines.ACCELERATORS.copy)  # With the most cards of a VM.
    disk_types: dict[str, DiskType] = field(default_factory=DISK_TYPES.copy)
    image_families: dict[str, dict[str, ImageFamily]] = field(default_factory=images.public_families)  # By project.

    @property
    def zones(self) -> list[str]:
        return sorted(zone for zones in self.regions.values() for zone in zones)

    def has_zone(self, zone: str) -> bool:
        return zone in self.regions.get(zone.rpartition("-")[0], ())

    def entries(self) -> set[str]:
        """State files hold these names, so their wording is part of the format."""
        kinds: dict[str, Iterable[str]] = {
            "zone": self.zones,
            "machine type": self.machine_types,
            "accelerator type": self.accelerators,
            "disk type": self.disk_types,
            "image family": [f"{project}/{name}" for project, names in self.image_families.items() for name in names],
        }
        return {f"{kind} {name}" for kind, names in kinds.items() for name in names}

    def auto_mode_ranges(self) -> dict[str, str]:
        """The range of each region's subnetwork in an auto-mode network."""
        return {region: auto_mode_range(index) for index, region in enumerate(self.regions)}

    def machine(self, reference: str) -> MachineType | None:
        """A predefined or custom type, by name or URL."""
        name = reference.rpartition("/")[2]
        return self.machine_types.get(name) or machines.custom(name)
