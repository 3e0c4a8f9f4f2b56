"""What the server adds to the properties of a template or a VM, and what comes with a machine type."""

from gcefleet.emulator.catalog import Catalog, machines
from gcefleet.emulator.documents import Json, fill
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.fleet.networking import default_access_config, default_ipv6_access_config
from gcefleet.emulator.links import Link, global_scope, last_segment
from gcefleet.emulator.rules.instances import is_preemptible
from gcefleet.emulator.rules.machines import has_gpu, is_confidential
from gcefleet.emulator.world import World

_SCSI_FAMILIES = ("f1", "g1", "e2", "n1", "n2", "n2d", "t2d", "c2", "c2d", "m1", "m2", "a2", "g2")


def complete_scheduling(properties: Fields) -> None:
    scheduling = properties.document.setdefault("scheduling", {})
    preemptible = is_preemptible(properties.part("scheduling"))
    model = scheduling.setdefault("provisioningModel", "STANDARD")
    migrates = model == "STANDARD" and not preemptible and not has_gpu(properties)
    fill(scheduling, preemptible=preemptible, automaticRestart=not preemptible)
    scheduling.setdefault("onHostMaintenance", "MIGRATE" if migrates else "TERMINATE")


def complete_attached_disk(disk: Json, index: int) -> Json:
    disk.update(kind="compute#attachedDisk", index=index)
    fill(disk, type="PERSISTENT", mode="READ_WRITE", deviceName=f"persistent-disk-{index}")
    return fill(disk, boot=False, autoDelete=False)


def complete_interface(world: World, owner: Link, nic: Fields, name: str) -> None:
    document, project = nic.document, owner.project
    document.update(kind="compute#networkInterface", name=name)
    for field in ("enableVpcScopedDns", "serviceClassId"):
        nic.refuse(field, nic.get(field) and not nic.get("networkAttachment"), "It needs a network attachment.")
    if "network" in document:
        document["network"] = world.resolve(document["network"], "networks", project, f"{nic.path}.network")
    if "subnetwork" in document:
        link = world.resolve(document["subnetwork"], "subnetworks", project, f"{nic.path}.subnetwork")
        network = world.store.get(link)["network"]
        why = f"It must be in the {'instance' if owner.zone else 'template'}'s region."
        nic.refuse("subnetwork", owner.region not in (None, link.region), why)
        nic.refuse("subnetwork", document.get("network", network) != network, "It is not part of the network.")
        document.update(subnetwork=link, network=network)
    elif "networkAttachment" not in document:
        document.setdefault("network", global_scope(project) / "networks/default")
    for access in document.get("accessConfigs", []):
        default_access_config(fill(access, networkTier=world.network_tier(project)))
    for access in document.get("ipv6AccessConfigs", []):
        default_ipv6_access_config(access)


def declared_gpus(properties: Json) -> list[Json]:
    return [entry for entry in properties.get("guestAccelerators", []) if entry.get("acceleratorCount")]


def gpus_of(catalog: Catalog, properties: Json) -> list[Json]:
    """Those that are declared, or else those of the machine type."""
    shape = catalog.machine(properties["machineType"])
    if (declared := declared_gpus(properties)) or shape is None or shape.accelerator is None:
        return declared
    return [{"acceleratorType": shape.accelerator, "acceleratorCount": shape.accelerator_count}]


def accelerators(catalog: Catalog, vm: Link, properties: Json) -> list[Json]:
    return [
        entry | {"acceleratorType": vm.scope / "acceleratorTypes" / last_segment(entry["acceleratorType"])}
        for entry in gpus_of(catalog, properties)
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


def has_local_ssd(vm: Json) -> bool:
    return any(disk["type"] == "SCRATCH" for disk in vm["disks"])
