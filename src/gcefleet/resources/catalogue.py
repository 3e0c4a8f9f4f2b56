"""Every type that the provider serves."""

from gcefleet.resources.base import DataSource, Managed
from gcefleet.resources.capacity.future_reservation import FutureReservation
from gcefleet.resources.capacity.reservation import Reservation, ReservationLookup
from gcefleet.resources.default_service_account import DefaultServiceAccount
from gcefleet.resources.disks.attachments import AttachedDisk, DiskPolicyAttachment
from gcefleet.resources.disks.disk import Disk
from gcefleet.resources.groups.autoscaler import RegionalAutoscaler, ZonalAutoscaler
from gcefleet.resources.groups.bulk import RegionalBulkConfigs, ZonalBulkConfigs
from gcefleet.resources.groups.lookup import RegionalGroupLookup, ZonalGroupLookup
from gcefleet.resources.groups.manager import RegionalGroup, ZonalGroup
from gcefleet.resources.groups.per_instance_config import RegionalPerInstanceConfig, ZonalPerInstanceConfig
from gcefleet.resources.groups.resize_request import RegionalResizeRequest, ZonalResizeRequest
from gcefleet.resources.image import Image
from gcefleet.resources.instances.from_template import InstanceFromTemplate
from gcefleet.resources.instances.instance import Instance
from gcefleet.resources.instances.lookup import InstanceLookup
from gcefleet.resources.networking.address import Address
from gcefleet.resources.networking.firewall import Firewall
from gcefleet.resources.networking.health_check import HealthCheck
from gcefleet.resources.networking.lookup import NetworkLookup, SubnetworkLookup
from gcefleet.resources.networking.network import Network
from gcefleet.resources.networking.subnetwork import Subnetwork
from gcefleet.resources.networking.target_pool import TargetPool
from gcefleet.resources.offerings import MachineTypes, Zones
from gcefleet.resources.resource_policy import ResourcePolicy, ResourcePolicyLookup
from gcefleet.resources.templates.lookup import InstanceTemplateLookup, RegionTemplateLookup
from gcefleet.resources.templates.template import InstanceTemplate, RegionTemplate

_RESOURCES: tuple[type[Managed], ...] = (
    InstanceTemplate,
    RegionTemplate,
    ResourcePolicy,
    ZonalGroup,
    RegionalGroup,
    ZonalPerInstanceConfig,
    RegionalPerInstanceConfig,
    ZonalBulkConfigs,
    RegionalBulkConfigs,
    ZonalResizeRequest,
    RegionalResizeRequest,
    ZonalAutoscaler,
    RegionalAutoscaler,
    Reservation,
    FutureReservation,
    Instance,
    InstanceFromTemplate,
    Disk,
    AttachedDisk,
    DiskPolicyAttachment,
    Network,
    Subnetwork,
    Address,
    Firewall,
    HealthCheck,
    TargetPool,
)
_DATA_SOURCES: tuple[type[DataSource], ...] = (
    Image,
    InstanceTemplateLookup,
    RegionTemplateLookup,
    ResourcePolicyLookup,
    ZonalGroupLookup,
    RegionalGroupLookup,
    ReservationLookup,
    Zones,
    MachineTypes,
    DefaultServiceAccount,
    InstanceLookup,
    NetworkLookup,
    SubnetworkLookup,
)

RESOURCES = {resource.terraform: resource for resource in _RESOURCES}
DATA_SOURCES = {source.terraform: source for source in _DATA_SOURCES}
