"""Teaches the catalog the zones and types of the source."""

import re

from gcefleet.emulator.catalog import MAX_DISK_GB, ZONES_BY_REGION, Catalog, DiskType
from gcefleet.emulator.catalog.machines import MachineType
from gcefleet.emulator.cloning.references import zones_of
from gcefleet.emulator.cloning.snapshot import Snapshot
from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.links import last_segment

TYPES = ("machineTypes", "diskTypes", "acceleratorTypes")


def learn(catalog: Catalog, snapshot: Snapshot) -> None:
    """A type that the catalog knows stays as it is."""
    _learn_zones(catalog, snapshot)
    for name, machine in snapshot.offered.get("machineTypes", {}).items():
        catalog.machine_types.setdefault(name, _machine_type(machine))
    for name, accelerator in snapshot.offered.get("acceleratorTypes", {}).items():
        catalog.accelerators.setdefault(name, accelerator.get("maximumCardsPerInstance", 1))
    disks = [disk for disk in snapshot.all("disks") if "type" in disk]
    regional = {last_segment(disk["type"]) for disk in disks if not disk["selfLink"].zone}
    in_use: dict[str, Json] = {last_segment(disk["type"]): {} for disk in disks}
    for name, kind in (in_use | snapshot.offered.get("diskTypes", {})).items():
        catalog.disk_types.setdefault(name, _disk_type(name, kind, name in regional))


def _learn_zones(catalog: Catalog, snapshot: Snapshot) -> None:
    """A region gets the source's zones and no other built-in one, since configurations spread VMs over that list."""
    by_region: dict[str, set[str]] = {}
    in_use = (zone for resource in snapshot.resources.values() for zone in zones_of(resource))
    for zone in {*snapshot.offered.get("zones", ()), *in_use}:
        by_region.setdefault(zone.rpartition("-")[0], set()).add(zone)
    for region, zones in sorted(by_region.items()):
        gone = set(ZONES_BY_REGION.get(region, ())) - zones
        known = [zone for zone in catalog.regions.get(region, ()) if zone not in gone]
        catalog.regions[region] = tuple(dict.fromkeys(known + sorted(zones)))
    for link in snapshot.resources:
        if link.region:
            catalog.regions.setdefault(link.region, ())


def _machine_type(machine: Json) -> MachineType:
    accelerator: Json = next(iter(machine.get("accelerators", ())), {})
    return MachineType(
        machine["name"],
        machine.get("guestCpus", 1),
        machine.get("memoryMb", 1024),
        machine.get("isSharedCpu", False),
        accelerator.get("guestAcceleratorType"),
        accelerator.get("guestAcceleratorCount", 0),
        dig(machine, "bundledLocalSsds.partitionCount", 0),
    )


def _disk_type(name: str, kind: Json, regional: bool) -> DiskType:
    sizes = re.fullmatch(r"(\d+)GB-(\d+)GB", kind.get("validDiskSize", ""))
    least, most = map(int, sizes.groups()) if sizes else (1, MAX_DISK_GB)
    return DiskType(kind.get("description", name), int(kind.get("defaultDiskSizeGb", 100)), least, most, regional)
