"""Regional IPv4 addresses."""

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json
from gcefleet.emulator.fleet import networking
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, with_label_fingerprint
from gcefleet.emulator.services.request import Request


class Addresses(Collection):
    names = ("addresses",)
    verbs = (*STANDARD_VERBS, "setLabels")
    kind = "address"
    scopes = ("regions",)

    def create(self, request: Request, link: Link) -> None:
        address, fields = request.body, request.fields
        if address.get("addressType") == "INTERNAL":
            reference = address.get("subnetwork", link.scope / "subnetworks/default")
            address["subnetwork"] = self.world.resolve(reference, "subnetworks", link.project, "resource.subnetwork")
            fields.refuse("subnetwork", address["subnetwork"].region != link.region, "It must be in the same region.")
        else:
            fields.refuse("subnetwork", "subnetwork" in address, "Only an INTERNAL address has a subnetwork.")
        networking.reserve(self.world, link, address)

    def view(self, resource: Json) -> Json:
        user = networking.user_of(self.world, resource)
        usage = {"status": "IN_USE", "users": [user]} if user else {"status": "RESERVED"}
        return with_label_fingerprint(resource) | usage

    def begin_delete(self, resource: Json) -> None:
        if user := networking.user_of(self.world, resource):
            raise errors.in_use(resource["selfLink"], user)

    def finish_delete(self, resource: Json) -> None:
        networking.unreserve(self.world, resource)
