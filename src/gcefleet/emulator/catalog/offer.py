"""Everything that one emulator offers: the built-in tables, and what a file has added to them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from gcefleet.emulator.catalog import images, locations, machines
from gcefleet.emulator.catalog.disk_types import DISK_TYPES, DiskType
from gcefleet.emulator.catalog.images import ImageFamily
from gcefleet.emulator.catalog.machines import MachineType


@dataclass(slots=True)
class Catalog:
    regions: dict[str, tuple[str, ...]] = field(default_factory=locations.ZONES_BY_REGION.copy)  # With their zones.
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
        return {region: locations.auto_mode_range(index) for index, region in enumerate(self.regions)}

    def machine(self, reference: str) -> MachineType | None:
        """A predefined or custom type, by name or URL."""
        name = reference.rpartition("/")[2]
        return self.machine_types.get(name) or machines.custom(name)
