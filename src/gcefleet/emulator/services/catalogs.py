"""The read-only services: projects, regions, zones and machine types."""

import zlib
from functools import partial

from gcefleet.emulator.catalog import machines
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
    return _entry("machineType", collection / machine.name) | {
        "description": f"{machine.cpus} vCPUs, {machine.memory_mb / 1024:g} GB RAM",
        "zone": collection.zone,
        "guestCpus": machine.cpus,
        "memoryMb": machine.memory_mb,
        "isSharedCpu": machine.shared_core,
        "maximumPersistentDisks": 16 if machine.shared_core else 128,
        "accelerators": [accelerator] if machine.accelerator else [],
    }
