"""The file that extends an emulator's catalog."""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from gcefleet.emulator.catalog import MAX_DISK_GB, MAX_REGIONS, Catalog, DiskType
from gcefleet.emulator.catalog.images import ImageFamily, dated
from gcefleet.emulator.catalog.machines import MachineType
from gcefleet.emulator.fields import NAME
from gcefleet.emulator.scenarios.parsing import ScenarioError, check, check_known, load_toml, read

FORMAT_VERSION = 1
_ZONE = re.compile(r"[a-z]+-[a-z]+[0-9]+-[a-z][a-z0-9]*")

Count = Annotated[int, Meta(ge=1, le=4096)]
Gigabytes = Annotated[int, Meta(ge=1, le=MAX_DISK_GB)]


class _Entry(Struct, forbid_unknown_fields=True):
    name: str

    def __post_init__(self) -> None:
        _check_name("name", self.name)


class _Accelerator(_Entry):
    max_per_vm: Count


class _Machine(_Entry):
    cpus: Count
    memory_gb: Annotated[float, Meta(ge=0.25, le=65536)]
    accelerator: str | None = None
    accelerator_count: Count | None = None
    local_ssds: Annotated[int, Meta(ge=0, le=128)] = 0


class _Disk(_Entry):
    min_gb: Gigabytes = 10
    max_gb: Gigabytes = MAX_DISK_GB
    default_gb: Gigabytes | None = None
    regional: bool = False


class _Images(_Entry):
    project: str
    size_gb: Gigabytes = 10
    architecture: Literal["X86_64", "ARM64"] = "X86_64"


class _Extension(Struct, forbid_unknown_fields=True):
    version: int
    zones: list[str] = []
    accelerator_type: list[_Accelerator] = []
    machine_type: list[_Machine] = []
    disk_type: list[_Disk] = []
    image_family: list[_Images] = []


def extend(catalog: Catalog, path: Path | None) -> None:
    """Add the file's entries to the catalog of a new world. One with a built-in name takes its place."""
    if path is None:
        return
    try:
        extension = read(load_toml(path, FORMAT_VERSION), _Extension)
        _add_zones(catalog, extension.zones)
        _check_unique(extension)
        catalog.accelerators |= {each.name: each.max_per_vm for each in extension.accelerator_type}
        for index, machine in enumerate(extension.machine_type):
            catalog.machine_types[machine.name] = _machine_type(catalog, f"machine_type[{index}]", machine)
        for index, disk in enumerate(extension.disk_type):
            catalog.disk_types[disk.name] = _disk_type(f"disk_type[{index}]", disk)
        for index, family in enumerate(extension.image_family):
            _check_name(f"image_family[{index}].project", family.project)
            traits = ImageFamily(dated(family.name[:53]), family.name, family.size_gb, family.architecture)
            siblings = catalog.image_families.setdefault(family.project, {})
            clash = any(other.newest == traits.newest for name, other in siblings.items() if name != family.name)
            check(f"image_family[{index}].name", not clash, f"another family has the image {traits.newest!r}")
            siblings[family.name] = traits
    except ScenarioError as error:
        raise ScenarioError(f"{path}: {error}") from None


def _check_name(key: str, name: str) -> None:
    check(key, NAME.fullmatch(name), f"expected lower-case letters, digits and hyphens, got {name[:70]!r}")


def _check_unique(extension: _Extension) -> None:
    for table in ("accelerator_type", "machine_type", "disk_type", "image_family"):
        seen = set()
        for index, entry in enumerate(getattr(extension, table)):
            identity = getattr(entry, "project", None), entry.name
            check(f"{table}[{index}].name", identity not in seen, f"{entry.name!r} is listed twice")
            seen.add(identity)


def _add_zones(catalog: Catalog, zones: list[str]) -> None:
    for index, zone in enumerate(zones):
        check(f"zones[{index}]", _ZONE.fullmatch(zone), f"expected a name such as us-central1-a, got {zone[:70]!r}")
        region = zone.rpartition("-")[0]
        catalog.regions[region] = tuple(dict.fromkeys((*catalog.regions.get(region, ()), zone)))
        check(f"zones[{index}]", len(catalog.regions) <= MAX_REGIONS, f"there can be {MAX_REGIONS} regions in all")


def _machine_type(catalog: Catalog, key: str, machine: _Machine) -> MachineType:
    if machine.accelerator is None:
        check(f"{key}.accelerator", machine.accelerator_count is None, "is required with accelerator_count")
    else:
        check_known(f"{key}.accelerator", machine.accelerator, catalog.accelerators, "accelerator type")
    return MachineType(
        machine.name,
        machine.cpus,
        int(machine.memory_gb * 1024),
        accelerator=machine.accelerator,
        accelerator_count=(machine.accelerator_count or 1) if machine.accelerator else 0,
        local_ssds=machine.local_ssds,
    )


def _disk_type(key: str, disk: _Disk) -> DiskType:
    default = disk.default_gb or disk.min_gb
    check(f"{key}.max_gb", disk.min_gb <= disk.max_gb, f"is less than min_gb, which is {disk.min_gb}")
    check(f"{key}.default_gb", disk.min_gb <= default <= disk.max_gb, "must lie between min_gb and max_gb")
    return DiskType(disk.name, default, disk.min_gb, disk.max_gb, disk.regional)
