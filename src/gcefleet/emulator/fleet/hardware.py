"""What a VM has without asking for it, because its machine type comes with it."""

from gcefleet.emulator.catalog import machines
from gcefleet.emulator.catalog.offer import Catalog
from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.links import Link, last_segment

_SCSI_FAMILIES = ("f1", "g1", "e2", "n1", "n2", "n2d", "t2d", "c2", "c2d", "m1", "m2", "a2", "g2")


def built_in_gpus(catalog: Catalog, machine: str) -> list[Json]:
    shape = catalog.machine(machine)
    if shape is None or shape.accelerator is None:
        return []
    return [{"acceleratorType": shape.accelerator, "acceleratorCount": shape.accelerator_count}]


def accelerators(catalog: Catalog, vm: Link, properties: Json) -> list[Json]:
    declared = [entry for entry in properties.get("guestAccelerators", []) if entry.get("acceleratorCount")]
    return [
        entry | {"acceleratorType": vm.scope / "acceleratorTypes" / last_segment(entry["acceleratorType"])}
        for entry in declared or built_in_gpus(catalog, properties["machineType"])
    ]


def bundled_ssds(catalog: Catalog, machine: str) -> int:
    shape = catalog.machine(machine)
    return shape.local_ssds if shape else 0


def disks_of(catalog: Catalog, properties: Json) -> list[Json]:
    """The declared disks, each with its interface, and then the bundled Local SSDs that were not declared."""
    nvme = machines.family_of(properties["machineType"]) not in _SCSI_FAMILIES or is_confidential(properties)
    disks = [{"interface": "NVME" if nvme else "SCSI"} | disk for disk in properties["disks"]]
    taken = {disk["deviceName"] for disk in disks}
    missing = bundled_ssds(catalog, properties["machineType"]) - sum(disk["type"] == "SCRATCH" for disk in disks)
    names = (name for number in range(len(disks) + missing) if (name := f"local-ssd-{number}") not in taken)
    for _, name in zip(range(missing), names, strict=False):
        ssd = {"kind": "compute#attachedDisk", "type": "SCRATCH", "mode": "READ_WRITE", "interface": "NVME"}
        disks.append(ssd | {"deviceName": name, "index": len(disks), "boot": False, "autoDelete": True})
    return disks


def is_confidential(properties: Json) -> bool:
    config = dig(properties, "confidentialInstanceConfig", {})
    return bool(config.get("enableConfidentialCompute") or config.get("confidentialInstanceType"))


def has_local_ssd(vm: Json) -> bool:
    return any(disk["type"] == "SCRATCH" for disk in vm["disks"])
