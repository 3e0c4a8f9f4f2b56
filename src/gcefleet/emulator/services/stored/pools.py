"""Sole-tenant node groups and storage pools. They limit nothing: no VM or disk is refused for lack of room in one."""

import builtins

from gcefleet.emulator.documents import Json, fill, pick
from gcefleet.emulator.errors import in_use, invalid
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link, last_segment
from gcefleet.emulator.services.collection import list_response
from gcefleet.emulator.services.lists import page
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.services.stored.generic import Stored

_MAX_NODES = 1000


class NodeGroups(Stored):
    names = ("nodeGroups",)
    verbs = (*Stored.verbs, "addNodes", "deleteNodes", "listNodes")
    required = ("nodeTemplate",)
    private = ("nodeNames",)
    defaults = {"status": "READY", "maintenancePolicy": "DEFAULT", "shareSettings": {"shareType": "LOCAL"}}

    def create(self, request: Request, link: Link) -> None:
        request.body["nodeNames"] = self._grown(link, [], request.query["initialNodeCount"], "initialNodeCount")
        super().create(request, link)

    def view(self, resource: Json) -> Json:
        return super().view(resource) | {"size": len(resource.get("nodeNames", []))}

    def add_nodes(self, request: Request) -> Json:
        names, field = self.edited(request).get("nodeNames", []), "additionalNodeCount"
        grown = self._grown(request.target, names, request.fields.need(field), f"resource.{field}")
        return self.change(request, nodeNames=grown)

    def delete_nodes(self, request: Request) -> Json:
        names, gone = self.edited(request).get("nodeNames", []), set(request.fields.need("nodes"))
        request.fields.refuse("nodes", gone.difference(names), "They must be nodes of the group.")
        return self.change(request, nodeNames=[name for name in names if name not in gone])

    def list_nodes(self, request: Request) -> Json:
        group = self.store.get(request.target)
        shape = pick(self.store.get(Link(group["nodeTemplate"])), "nodeType", "cpuOvercommitType", "serverBinding")
        nodes = {name: shape | {"name": name, "status": "READY"} for name in group.get("nodeNames", [])}
        return list_response(request, "nodeGroupsListNodes", *page(request, nodes, dict))

    def _grown(self, group: Link, names: builtins.list[str], count: int, field: str) -> builtins.list[str]:
        if not 0 <= count <= _MAX_NODES - len(names):
            raise invalid(field, count, f"A group has between 0 and {_MAX_NODES} nodes.")
        return names + [f"{group.name[:54]}-{self.world.random.getrandbits(32):08x}" for _ in range(count)]


class StoragePools(Stored):
    names = ("storagePools",)
    verbs = (*Stored.verbs, "listDisks")
    required = ("storagePoolType", "poolProvisionedCapacityGb")
    defaults = {"state": "READY", "capacityProvisioningType": "STANDARD", "performanceProvisioningType": "STANDARD"}

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        resource.document["storagePoolType"] = (
            link.scope / "storagePoolTypes" / last_segment(resource.get("storagePoolType"))
        )
        return []

    def view(self, resource: Json) -> Json:
        sizes = [int(disk["sizeGb"]) for disk in self._disks(resource["selfLink"])]
        status = {"diskCount": str(len(sizes)), "totalProvisionedDiskCapacityGb": str(sum(sizes))}
        return fill(super().view(resource), status=status, resourceStatus=status)

    def begin_delete(self, resource: Json) -> None:
        if disks := self._disks(resource["selfLink"]):
            raise in_use(resource["selfLink"], disks[0]["selfLink"])

    def list_disks(self, request: Request) -> Json:
        pool = self.store.get(request.target)["selfLink"]
        disks = {disk["name"]: disk | {"disk": disk["selfLink"]} for disk in self._disks(pool)}
        return list_response(request, "storagePoolListDisks", *page(request, disks, dict))

    def _disks(self, pool: Link) -> list[Json]:
        """A disk keeps the name of its pool as it was spelt."""
        disks = self.store.all(pool.scope / "disks")
        return [disk for disk in disks if last_segment(disk.get("storagePool", "")) == pool.name]
