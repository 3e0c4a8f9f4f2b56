"""Subnetworks."""

from ipaddress import IPv4Network

from gcefleet.emulator.documents import Json, fingerprint
from gcefleet.emulator.errors import bad_request, invalid
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.collection import Collection
from gcefleet.emulator.services.request import Request


class Subnetworks(Collection):
    names = ("subnetworks",)
    kind = "subnetwork"
    scopes = ("regions",)

    def create(self, request: Request, link: Link) -> None:
        subnetwork, fields = request.body, request.fields
        subnetwork.pop("params", None)
        subnetwork["network"] = self.world.resolve(fields.need("network"), "networks", link.project, "resource.network")
        try:
            cidr = IPv4Network(fields.need("ipCidrRange"))
        except ValueError:
            raise invalid("resource.ipCidrRange", subnetwork["ipCidrRange"], "Must be an IPv4 CIDR range.") from None
        fields.refuse("ipCidrRange", not 4 <= cidr.prefixlen <= 29, "The prefix length must be between 4 and 29.")
        for sibling in self.store.users(subnetwork["network"]):
            overlaps = cidr.overlaps(IPv4Network(self.store.get(sibling)["ipCidrRange"]))
            fields.refuse("ipCidrRange", overlaps, f"It conflicts with the existing subnetwork '{sibling}'.")
        self.world.add_subnetwork(link, subnetwork)

    def view(self, resource: Json) -> Json:
        return resource | {"fingerprint": fingerprint(resource)}

    def begin_delete(self, resource: Json) -> None:
        network = self.store.get(resource["network"])
        if network["autoCreateSubnetworks"] and network["name"] == resource["name"]:
            raise bad_request("Cannot delete auto subnetwork from an auto subnet mode network.")
        super().begin_delete(resource)

    def finish_delete(self, resource: Json) -> None:
        self.world.remove_subnetwork(resource["selfLink"])
