"""The instance data source."""

from gcefleet.declare.checks import at_least_one
from gcefleet.resources.instances.instance import ManagedVm
from gcefleet.resources.lookup import BARE_NAME, ByName


class InstanceLookup(ManagedVm, ByName):
    """A VM, found by name or by self link."""

    terraform = "google_compute_instance"

    name = ManagedVm.name.but(mode="optional", check=BARE_NAME)
    self_link = ManagedVm.self_link.but(mode="optional")
    project = ManagedVm.project.but(mode="optional")
    zone = ManagedVm.zone.but(mode="optional")

    rules = (at_least_one(name, self_link),)
    arguments = (name, self_link, project, zone)
