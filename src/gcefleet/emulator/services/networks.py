"""VPC networks."""

from gcefleet.emulator import errors
from gcefleet.emulator.catalog.locations import ZONES_BY_REGION
from gcefleet.emulator.documents import Json
from gcefleet.emulator.links import Link, region_scope
from gcefleet.emulator.services.collection import Collection
from gcefleet.emulator.services.request import Request


class Networks(Collection):
    names = ("networks",)
    kind = "network"
    scopes = ("global",)

    def create(self, request: Request, link: Link) -> None:
        request.body.pop("params", None)
        if request.body.setdefault("autoCreateSubnetworks", True):
            for region in ZONES_BY_REGION:
                if taken := self.store.find(region_scope(link.project, region) / "subnetworks" / link.name):
                    raise errors.already_exists(taken["selfLink"])
        self.world.add_network(link, request.body)

    def view(self, resource: Json) -> Json:
        return resource | {"subnetworks": self.store.users(resource["selfLink"])}

    def begin_delete(self, resource: Json) -> None:
        """A network in use is not refused at once: its operation fails."""

    def finish_delete(self, resource: Json) -> None:
        link = resource["selfLink"]
        if resource["autoCreateSubnetworks"]:
            subnetworks = self.store.users(link)
            for subnetwork in subnetworks:
                if users := self.store.users(subnetwork):
                    raise errors.in_use(link, users[0])
            for subnetwork in subnetworks:
                self.world.remove_subnetwork(subnetwork)
        self.store.check_unused(link)
        self.store.remove(link)
