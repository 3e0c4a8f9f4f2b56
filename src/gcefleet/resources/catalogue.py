"""Every type that the provider serves."""

from gcefleet.resources.base import DataSource, Managed
from gcefleet.resources.groups.bulk import RegionalBulkConfigs, ZonalBulkConfigs
from gcefleet.resources.groups.manager import RegionalGroup, ZonalGroup
from gcefleet.resources.groups.per_instance_config import RegionalPerInstanceConfig, ZonalPerInstanceConfig
from gcefleet.resources.image import Image
from gcefleet.resources.instances.from_template import InstanceFromTemplate
from gcefleet.resources.instances.instance import Instance
from gcefleet.resources.instances.lookup import InstanceLookup
from gcefleet.resources.resource_policy import ResourcePolicy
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
    Instance,
    InstanceFromTemplate,
)
_DATA_SOURCES: tuple[type[DataSource], ...] = (
    Image,
    InstanceTemplateLookup,
    RegionTemplateLookup,
    InstanceLookup,
)

RESOURCES = {resource.terraform: resource for resource in _RESOURCES}
DATA_SOURCES = {source.terraform: source for source in _DATA_SOURCES}
