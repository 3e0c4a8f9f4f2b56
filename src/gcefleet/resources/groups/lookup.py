"""The group data sources."""

from gcefleet.declare.checks import at_least_one
from gcefleet.resources.groups.manager import Group, RegionalGroup, ZonalGroup
from gcefleet.resources.lookup import BARE_NAME, ByName


class GroupLookup(ByName, Group):
    name = Group.name.but(mode="optional", check=BARE_NAME)
    self_link = Group.self_link.but(mode="optional")
    project = Group.project.but(mode="optional")

    rules = (at_least_one(name, self_link),)


class ZonalGroupLookup(GroupLookup, ZonalGroup):
    """A zonal managed instance group, found by name or by self link."""

    zone = ZonalGroup.zone.but(mode="optional")

    arguments = (GroupLookup.name, GroupLookup.self_link, GroupLookup.project, zone)


class RegionalGroupLookup(GroupLookup, RegionalGroup):
    """A regional managed instance group, found by name or by self link."""

    region = RegionalGroup.region.but(mode="optional")

    arguments = (GroupLookup.name, GroupLookup.self_link, GroupLookup.project, region)
