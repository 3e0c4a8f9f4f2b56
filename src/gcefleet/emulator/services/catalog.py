"""The read-only services: regions, zones, and the types of machines, nodes, disks and accelerators."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from gcefleet.emulator.catalog.machines import architecture, family_of
from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import not_found
from gcefleet.emulator.fleet import supply
from gcefleet.emulator.links import Link, region_scope, zone_scope
from gcefleet.emulator.services.collection import aggregate, list_kind, list_response
from gcefleet.emulator.services.lists import page
from gcefleet.emulator.services.service import Request, Service

_NODE_TYPES = (
    *("c2-node-60-240", "c3-node-176-352", "c3-node-176-704", "c3-node-176-1408", "m1-node-96-1433"),
    *("m1-node-160-3844", "n1-node-96-624", "n2-node-80-640", "n2-node-128-864", "n2d-node-224-896"),
)


class _Listing(Service, ABC):
    """Entries that are worked out from the catalog when they are read."""

    verbs = ("get", "list", "aggregatedList")
    kind: ClassVar[str]
    scopes: ClassVar[tuple[str, ...]] = ("zones",)

    @abstractmethod
    def offered(self, collection: Link) -> Iterable[str]: ...

    @abstractmethod
    def details(self, link: Link) -> Json: ...

    def exists(self, link: Link) -> bool:
        return link.name in self.offered(link.parent)

    def get(self, request: Request) -> Json:
        if not self.exists(request.path):
            raise not_found(request.path)
        return self._view(request.path)

    def list(self, request: Request) -> Json:
        return list_response(
            request, list_kind(request, self.kind), *page(request, self._links(request.path), self._view)
        )

    def aggregated_list(self, request: Request) -> Json:
        return aggregate(request, self.world.catalog, self.kind, self.scopes, self._links, self._view)

    def _links(self, collection: Link) -> dict[str, Link]:
        return {name: collection / name for name in self.offered(collection)}

    def _view(self, link: Link) -> Json:
        return entry(self.kind, link) | self.details(link)


class Regions(_Listing):
    names = ("regions",)
    kind = "region"

    def offered(self, collection: Link) -> Iterable[str]:
        return self.world.catalog.regions

    def details(self, link: Link) -> Json:
        zones = [zone_scope(link.project, zone) for zone in self.world.catalog.regions[link.name]]
        return {
            "description": link.name,
            "status": "UP",
            "zones": zones,
            "quotas": supply.region_quotas(self.world, link),
        }


class Zones(_Listing):
    names = ("zones", "regionZones")
    kind = "zone"

    def offered(self, collection: Link) -> Iterable[str]:
        catalog = self.world.catalog
        return catalog.zones if collection.count("/") == 2 else catalog.regions[collection.parent.name]

    def details(self, link: Link) -> Json:
        zone = zone_scope(link.project, link.name)
        region = region_scope(link.project, zone.region)
        return {"description": link.name, "status": "UP", "region": region, "selfLink": zone}


class MachineTypes(_Listing):
    names = ("machineTypes",)
    kind = "machineType"

    def offered(self, collection: Link) -> Iterable[str]:
        return self.world.catalog.machine_types

    def exists(self, link: Link) -> bool:
        return self.world.catalog.machine(link) is not None

    def details(self, link: Link) -> Json:
        machine = self.world.catalog.machine(link)
        assert machine is not None
        accelerator = {"guestAcceleratorType": machine.accelerator, "guestAcceleratorCount": machine.accelerator_count}
        ssds = {"defaultInterface": "NVME", "partitionCount": machine.local_ssds}
        shape = f"{machine.cpus} vCPUs, {machine.memory_mb / 1024:g} GB RAM"
        return {
            "description": shape if link.name in self.offered(link.parent) else "Custom created machine type.",
            "zone": link.zone,
            "architecture": architecture(family_of(link.name)),
            "guestCpus": machine.cpus,
            "memoryMb": machine.memory_mb,
            "isSharedCpu": machine.shared_core,
            "maximumPersistentDisks": 16 if machine.shared_core else 128,
            "accelerators": [accelerator] if machine.accelerator else [],
            "bundledLocalSsds": ssds if machine.local_ssds else None,
        }


class DiskTypes(_Listing):
    names = ("diskTypes", "regionDiskTypes")
    kind = "diskType"
    scopes = ("regions", "zones")

    def offered(self, collection: Link) -> Iterable[str]:
        return [name for name, kind in self.world.catalog.disk_types.items() if collection.zone or kind.regional]

    def details(self, link: Link) -> Json:
        kind = self.world.catalog.disk_types[link.name]
        sizes = {"validDiskSize": f"{kind.least_gb}GB-{kind.most_gb}GB", "defaultDiskSizeGb": str(kind.default_gb)}
        return link.location | sizes | {"description": kind.description}


class AcceleratorTypes(_Listing):
    names = ("acceleratorTypes",)
    kind = "acceleratorType"

    def offered(self, collection: Link) -> Iterable[str]:
        return self.world.catalog.accelerators

    def details(self, link: Link) -> Json:
        cards = self.world.catalog.accelerators[link.name]
        return {**link.location, "description": link.name, "maximumCardsPerInstance": cards}


class NodeTypes(_Listing):
    """A name gives the vCPUs and the gigabytes of memory."""

    names = ("nodeTypes",)
    kind = "nodeType"

    def offered(self, collection: Link) -> Iterable[str]:
        return _NODE_TYPES

    def details(self, link: Link) -> Json:
        cpus, gigabytes = map(int, link.name.split("-")[2:])
        return {**link.location, "guestCpus": cpus, "memoryMb": gigabytes * 1024}


def entry(kind: str, link: Link) -> Json:
    return {
        "kind": f"compute#{kind}",
        "id": str(zlib.crc32(link.name.encode())),
        "creationTimestamp": "1969-12-31T16:00:00.000-08:00",
        "name": link.name,
        "selfLink": link,
    }
