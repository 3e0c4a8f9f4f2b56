"""The read-only services: projects, regions, zones, and the types of machines, disks and accelerators."""

import zlib
from functools import partial

from gcefleet.emulator.catalog import machines
from gcefleet.emulator.catalog.disk_types import DISK_TYPES
from gcefleet.emulator.catalog.locations import ZONES, ZONES_BY_REGION
from gcefleet.emulator.documents import Json, fingerprint
from gcefleet.emulator.errors import not_found
from gcefleet.emulator.links import Link, region_scope, zone_scope
from gcefleet.emulator.services.collection import list_response
from gcefleet.emulator.services.paging import page
from gcefleet.emulator.services.request import Request
from gcefleet.emulator.services.service import Service
from gcefleet.emulator.world.world import project_number


class Projects(Service):
    names = ("projects",)
    verbs = ("get",)

    def get(self, request: Request) -> Json:
        number = project_number(request.project)
        return _entry("project", request.path) | {
            "id": number,
            "creationTimestamp": self.world.projects[request.project],
            "commonInstanceMetadata": {"kind": "compute#metadata", "fingerprint": fingerprint(None)},
            "defaultServiceAccount": f"{number}-compute@developer.gserviceaccount.com",
            "defaultNetworkTier": "PREMIUM",
            "xpnProjectStatus": "UNSPECIFIED_XPN_PROJECT_STATUS",
        }


class Regions(Service):
    names = ("regions",)
    verbs = ("get", "list")

    def get(self, request: Request) -> Json:
        return _region(request.path)

    def list(self, request: Request) -> Json:
        links = {name: request.path / name for name in ZONES_BY_REGION}
        return list_response(request, "regionList", *page(request, links, _region))


class Zones(Service):
    names = ("zones",)
    verbs = ("get", "list")

    def get(self, request: Request) -> Json:
        return _zone(request.path)

    def list(self, request: Request) -> Json:
        return list_response(request, "zoneList", *page(request, {name: request.path / name for name in ZONES}, _zone))


class MachineTypes(Service):
    names = ("machineTypes",)
    verbs = ("get", "list")

    def get(self, request: Request) -> Json:
        machine = machines.find(request.path.name)
        if machine is None:
            raise not_found(request.path)
        return _machine_type(request.path.parent, machine)

    def list(self, request: Request) -> Json:
        view = partial(_machine_type, request.path)
        return list_response(request, "machineTypeList", *page(request, machines.predefined(), view))


class DiskTypes(Service):
    names = ("diskTypes", "regionDiskTypes")
    verbs = ("get", "list")

    def get(self, request: Request) -> Json:
        if request.path.name not in _disk_types(request.path.parent):
            raise not_found(request.path)
        return _disk_type(request.path)

    def list(self, request: Request) -> Json:
        kind = "diskTypeList" if request.path.zone else "regionDiskTypeList"
        return list_response(request, kind, *page(request, _disk_types(request.path), _disk_type))


class AcceleratorTypes(Service):
    names = ("acceleratorTypes",)
    verbs = ("get", "list")

    def get(self, request: Request) -> Json:
        if request.path.name not in machines.ACCELERATORS:
            raise not_found(request.path)
        return _accelerator_type(request.path)

    def list(self, request: Request) -> Json:
        links = {name: request.path / name for name in machines.ACCELERATORS}
        return list_response(request, "acceleratorTypeList", *page(request, links, _accelerator_type))


def _entry(kind: str, link: Link) -> Json:
    return {
        "kind": f"compute#{kind}",
        "id": str(zlib.crc32(link.name.encode())),
        "creationTimestamp": "1969-12-31T16:00:00.000-08:00",
        "name": link.name,
        "selfLink": link,
    }


def _region(link: Link) -> Json:
    zones = [zone_scope(link.project, zone) for zone in ZONES_BY_REGION[link.name]]
    return _entry("region", link) | {"description": link.name, "status": "UP", "zones": zones}


def _zone(link: Link) -> Json:
    region = region_scope(link.project, link.region)
    return _entry("zone", link) | {"description": link.name, "status": "UP", "region": region}


def _machine_type(collection: Link, machine: machines.MachineType) -> Json:
    accelerator = {"guestAcceleratorType": machine.accelerator, "guestAcceleratorCount": machine.accelerator_count}
    ssds = {"defaultInterface": "NVME", "partitionCount": machine.local_ssds}
    return _entry("machineType", collection / machine.name) | {
        "description": f"{machine.cpus} vCPUs, {machine.memory_mb / 1024:g} GB RAM",
        "zone": collection.zone,
        "guestCpus": machine.cpus,
        "memoryMb": machine.memory_mb,
        "isSharedCpu": machine.shared_core,
        "maximumPersistentDisks": 16 if machine.shared_core else 128,
        "accelerators": [accelerator] if machine.accelerator else [],
        "bundledLocalSsds": ssds if machine.local_ssds else None,
    }


def _disk_types(collection: Link) -> dict[str, Link]:
    return {name: collection / name for name, kind in DISK_TYPES.items() if collection.zone or kind.regional}


def _disk_type(link: Link) -> Json:
    kind = DISK_TYPES[link.name]
    sizes = {"validDiskSize": f"{kind.least_gb}GB-{kind.most_gb}GB", "defaultDiskSizeGb": str(kind.default_gb)}
    return _entry("diskType", link) | link.location | sizes | {"description": kind.description}


def _accelerator_type(link: Link) -> Json:
    details = {"description": link.name, "maximumCardsPerInstance": machines.ACCELERATORS[link.name]}
    return _entry("acceleratorType", link) | link.location | details
