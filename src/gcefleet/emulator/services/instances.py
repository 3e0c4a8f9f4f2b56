"""VMs. Only groups make them."""

from gcefleet.emulator.documents import Json, fingerprint
from gcefleet.emulator.errors import invalid
from gcefleet.emulator.fleet import vms
from gcefleet.emulator.fleet.controller import Controller
from gcefleet.emulator.services.collection import Collection, with_label_fingerprint
from gcefleet.emulator.services.request import Request


class Instances(Collection):
    names = ("instances",)
    verbs = ("get", "list", "aggregatedList", "delete", "detachDisk")
    kind = "instance"
    scopes = ("zones",)

    def view(self, resource: Json) -> Json:
        metadata, tags = (resource.get(key, {}).get("items") for key in ("metadata", "tags"))
        return with_label_fingerprint(resource) | {
            "fingerprint": fingerprint(resource),
            "metadata": {"kind": "compute#metadata", "fingerprint": fingerprint(metadata), "items": metadata},
            "tags": {"fingerprint": fingerprint(tags), "items": tags},
            "shieldedVmConfig": resource.get("shieldedInstanceConfig"),
            "shieldedVmIntegrityPolicy": resource.get("shieldedInstanceIntegrityPolicy"),
        }

    def polled(self, request: Request, resource: Json) -> None:
        if group := self.world.group_of_vm.get(resource["selfLink"]):
            request.wait_for(group)

    def begin_delete(self, resource: Json) -> None:
        vms.set_status(self.world, resource, "STOPPING")

    def finish_delete(self, resource: Json) -> None:
        if group := self.world.group_of_vm.get(resource["selfLink"]):
            Controller(self.world, group).vm_deleted(group.members[resource["name"]])
        else:
            vms.destroy(self.world, resource)

    def detach_disk(self, request: Request) -> Json:
        vm = self.world.lookup(request.target)
        device = request.query["deviceName"]
        entry = next((entry for entry in vm["disks"] if entry["deviceName"] == device), None)
        if entry is None:
            raise invalid("deviceName", device, "No attached disk has this device name.")
        if entry["index"] == 0:
            raise invalid("deviceName", device, "The boot disk cannot be detached from a running instance.")
        vms.detach_disk(self.world, vm, entry)
        return self.acknowledge(request, vm)
