"""Machine images, which keep a VM's properties in the form that a template has."""

from gcefleet.emulator.documents import Json, clone, fill, omit, pick
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.fleet import disks
from gcefleet.emulator.links import Link, last_segment
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.services.stored.generic import Stored

_COPIED = (
    *("description", "canIpForward", "labels", "metadata", "tags", "scheduling", "serviceAccounts", "minCpuPlatform"),
    *("shieldedInstanceConfig", "confidentialInstanceConfig", "advancedMachineFeatures", "keyRevocationActionType"),
)
_OF_AN_ATTACHMENT = ("kind", "type", "mode", "boot", "autoDelete", "deviceName", "index", "interface")


class MachineImages(Stored):
    names = ("machineImages",)
    only_stored = False

    def create(self, request: Request, link: Link) -> None:
        fill(request.body, **pick(request.query, "sourceInstance"))
        super().create(request, link)

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        vm, image = self.store.get(Link(resource.need("sourceInstance"))), resource.document
        disks.seal_key(resource, "machineImageEncryptionKey")
        image.pop("sourceDiskEncryptionKeys", None)
        properties: Json = clone(pick(vm, *_COPIED))
        properties.update(
            machineType=vm["machineType"].name,
            guestAccelerators=[
                entry | {"acceleratorType": last_segment(entry["acceleratorType"])}
                for entry in vm.get("guestAccelerators", [])
            ],
            disks=[self._saved(entry) for entry in vm["disks"]],
            networkInterfaces=[_without_ips(nic) for nic in vm["networkInterfaces"]],
        )
        saved = [
            {"kind": "compute#savedDisk", "sourceDisk": each["source"]} for each in vm["disks"] if "source" in each
        ]
        source = properties | pick(vm, "disks", "deletionProtection")
        image.update(instanceProperties=properties, sourceInstanceProperties=clone(source), savedDisks=saved)
        fill(image, status="READY", totalStorageBytes="0", storageLocations=[vm["selfLink"].region])
        return []

    def _saved(self, entry: Json) -> Json:
        """A new disk of the same kind. What the old one held is not modelled."""
        saved: Json = clone(pick(entry, *_OF_AN_ATTACHMENT, "guestOsFeatures"))
        if "source" in entry:
            disk = self.store.get(entry["source"])
            inherited = clone(pick(disk, "architecture", "licenses"))
            saved["initializeParams"] = inherited | {"diskSizeGb": disk["sizeGb"], "diskType": disk["type"].name}
        return saved


def _without_ips(nic: Json) -> Json:
    accesses = [omit(access, "natIP") for access in nic.get("accessConfigs", [])]
    return pick(nic, "kind", "name", "network", "subnetwork", "stackType", "nicType") | {"accessConfigs": accesses}
