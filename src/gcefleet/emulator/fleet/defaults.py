"""What the server adds to the properties of a template or a VM."""

from gcefleet.emulator.documents import Json, fill
from gcefleet.emulator.fleet.networking import default_access_config
from gcefleet.emulator.links import Link, global_scope
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.machines import has_gpu
from gcefleet.emulator.rules.scheduling import is_preemptible
from gcefleet.emulator.world import World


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
        fill(access, kind="compute#accessConfig", type="DIRECT_IPV6", name="external-ipv6", networkTier="PREMIUM")
