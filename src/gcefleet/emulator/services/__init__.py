"""The API's methods, a module for each collection."""

from gcefleet.emulator.services.addresses import Addresses
from gcefleet.emulator.services.catalogs import AcceleratorTypes, DiskTypes, MachineTypes, Regions, Zones
from gcefleet.emulator.services.disks import Disks
from gcefleet.emulator.services.firewalls import Firewalls
from gcefleet.emulator.services.groups.autoscalers import Autoscalers
from gcefleet.emulator.services.groups.configs import PerInstanceConfigs
from gcefleet.emulator.services.groups.instance_groups import InstanceGroups
from gcefleet.emulator.services.groups.managed_instances import ManagedInstances
from gcefleet.emulator.services.groups.managers import Managers
from gcefleet.emulator.services.groups.resize_requests import ResizeRequests
from gcefleet.emulator.services.health_checks import HealthChecks, HttpHealthChecks
from gcefleet.emulator.services.iam import IamPolicies
from gcefleet.emulator.services.images import ImageFamilyViews, Images
from gcefleet.emulator.services.instances.attachments import InstanceDisks
from gcefleet.emulator.services.instances.bulk import BulkInserts
from gcefleet.emulator.services.instances.collection import Instances
from gcefleet.emulator.services.instances.interfaces import InstanceInterfaces
from gcefleet.emulator.services.instances.maintenance import InstanceMaintenance
from gcefleet.emulator.services.instances.reports import InstanceReports
from gcefleet.emulator.services.instances.settings import InstanceSettings
from gcefleet.emulator.services.instances.states import InstanceStates
from gcefleet.emulator.services.instances.update import InstanceUpdates
from gcefleet.emulator.services.networks import Networks, Routes
from gcefleet.emulator.services.operations import Operations
from gcefleet.emulator.services.projects import Projects
from gcefleet.emulator.services.reserving.future import FutureReservations
from gcefleet.emulator.services.reserving.reservations import ReservationBlocks, Reservations
from gcefleet.emulator.services.resource_policies import ResourcePolicies
from gcefleet.emulator.services.service import Handler, Service
from gcefleet.emulator.services.snapshots import Snapshots
from gcefleet.emulator.services.subnetworks import Subnetworks
from gcefleet.emulator.services.target_pools import TargetPools
from gcefleet.emulator.services.templates import Templates
from gcefleet.emulator.world import World

_SERVICES: tuple[type[Service], ...] = (
    AcceleratorTypes,
    Addresses,
    Autoscalers,
    BulkInserts,
    Disks,
    DiskTypes,
    Firewalls,
    FutureReservations,
    HealthChecks,
    HttpHealthChecks,
    IamPolicies,
    ImageFamilyViews,
    Images,
    InstanceDisks,
    InstanceGroups,
    InstanceInterfaces,
    InstanceMaintenance,
    InstanceReports,
    Instances,
    InstanceSettings,
    InstanceStates,
    InstanceUpdates,
    MachineTypes,
    ManagedInstances,
    Managers,
    Networks,
    Operations,
    PerInstanceConfigs,
    Projects,
    Regions,
    ReservationBlocks,
    Reservations,
    ResizeRequests,
    ResourcePolicies,
    Routes,
    Snapshots,
    Subnetworks,
    TargetPools,
    Templates,
    Zones,
)


def handlers(world: World) -> dict[str, Handler]:
    """Every method that is served, by its id."""
    return {method_id: handler for service in _SERVICES for method_id, handler in service(world).handlers().items()}
