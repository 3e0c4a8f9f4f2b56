"""The disks of a VM."""

import itertools

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import invalid
from gcefleet.emulator.fleet import disks, hardware, vms
from gcefleet.emulator.services.instances.base import InstanceService, check_stopped
from gcefleet.emulator.services.instances.properties import read_disk
from gcefleet.emulator.services.request import Request


class InstanceDisks(InstanceService):
    verbs = ("attachDisk", "detachDisk", "setDiskAutoDelete")

    def attach_disk(self, request: Request) -> Json:
        vm, disk = self.vm(request), request.fields
        link = vm["selfLink"]
        disk.need("source")
        taken = {entry["deviceName"] for entry in vm["disks"]}
        indices = {entry["index"] for entry in vm["disks"]}
        if disk.get("boot"):
            check_stopped(vm, "attach a boot disk")
            disk.refuse("boot", 0 in indices, "The instance already has a boot disk.")
        index = next(n for n in itertools.count(0 if disk.get("boot") else 1) if n not in indices)
        free = next(name for n in itertools.count(index) if (name := f"persistent-disk-{n}") not in taken)
        disk.refuse("deviceName", disk.document.setdefault("deviceName", free) in taken, "Device names must be unique.")
        if request.query.get("forceAttach"):
            disk.document["forceAttach"] = True
        read_disk(self.world, link, disk, index)

        attachments = [disks.Attachment(entry) for entry in vm["disks"]]
        wanted = hardware.disks_of(self.world.catalog, vm | {"disks": [disk.document]})[0]
        attachments.append(disks.plan_attachment(self.world, link, vm["machineType"].name, wanted, attachments))
        vms.check(self.world, link, vm | {"disks": [attachment.entry for attachment in attachments]})
        vms.set_disks(self.world, vm, attachments)
        return self.acknowledge(request, vm)

    def detach_disk(self, request: Request) -> Json:
        vm = self.vm(request)
        entry = _entry(request, vm)
        if entry["type"] == "SCRATCH":
            raise invalid("deviceName", entry["deviceName"], "A Local SSD cannot be detached.")
        if entry["index"] == 0 and (vm["status"] != "TERMINATED" or vm["selfLink"] in self.world.group_of_vm):
            why = "The boot disk cannot be detached from a running or a managed instance."
            raise invalid("deviceName", entry["deviceName"], why)
        vms.set_disks(self.world, vm, [disks.Attachment(other) for other in vm["disks"] if other is not entry])
        return self.acknowledge(request, vm)

    def set_disk_auto_delete(self, request: Request) -> Json:
        vm = self.vm(request)
        entry = _entry(request, vm)
        if entry["type"] == "SCRATCH" and not request.query["autoDelete"]:
            raise invalid("autoDelete", False, "A Local SSD is always deleted with its instance.")
        entry["autoDelete"] = request.query["autoDelete"]
        return self.acknowledge(request, vm)


def _entry(request: Request, vm: Json) -> Json:
    device = request.query["deviceName"]
    entry: Json | None = next((entry for entry in vm["disks"] if entry["deviceName"] == device), None)
    if entry is None:
        raise invalid("deviceName", device, "No attached disk has this device name.")
    return entry
