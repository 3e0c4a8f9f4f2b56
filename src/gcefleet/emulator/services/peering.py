"""VPC Network Peering. A peering is active while each network names the other, but exchanges no routes."""

from ipaddress import IPv4Network

from gcefleet.emulator.documents import Json, fill, merge_patch, omit, overwrite, pick
from gcefleet.emulator.errors import bad_request, invalid
from gcefleet.emulator.fields import Fields, check_name
from gcefleet.emulator.links import Link, parse_link
from gcefleet.emulator.services.service import Request, Service
from gcefleet.emulator.world import World

_DEFAULTS = {
    "autoCreateRoutes": True,
    "exchangeSubnetRoutes": True,
    "exportCustomRoutes": False,
    "importCustomRoutes": False,
    "exportSubnetRoutesWithPublicIp": True,
    "importSubnetRoutesWithPublicIp": False,
    "stackType": "IPV4_ONLY",
}


class Peerings(Service):
    names = ("networks",)
    verbs = ("addPeering", "updatePeering", "removePeering", "requestRemovePeering")

    def add_peering(self, request: Request) -> Json:
        network, body = self.world.lookup(request.target), request.fields
        link = network["selfLink"]
        older = pick(request.body, "name") | {"network": body.get("peerNetwork")}
        wanted = body.part("networkPeering") if "networkPeering" in request.body else Fields(older)
        name = check_name(wanted.get("name"), f"{wanted.path}.name")
        peer = parse_link(wanted.need("network"), "networks", link.project, f"{wanted.path}.network")
        if peer.project == link.project:  # Nobody could have made another party's network here.
            self.world.lookup(peer)
        peerings = network.get("peerings", [])
        wanted.refuse("network", peer == link, "A network cannot peer with itself.")
        wanted.refuse("name", any(other["name"] == name for other in peerings), "A peering of this name exists.")
        wanted.refuse("network", _peering_with(network, peer), "The network is already peered with it.")
        if _peering_with(self.store.find(peer), link):
            self._check_apart(link, peer)
        peering = fill(wanted.document, **_DEFAULTS) | {"network": peer}
        network["peerings"] = [*peerings, peering]
        _set_state(self.world, peering, False)
        if theirs := _peering_with(self.store.find(peer), link):
            for side in (peering, theirs):
                _set_state(self.world, side, True)
        return self.acknowledge(request, network)

    def update_peering(self, request: Request) -> Json:
        network = self.world.lookup(request.target)
        peering = _named(network, request.fields.need("networkPeering.name"))
        overwrite(peering, fill(merge_patch(peering, omit(request.body["networkPeering"], "network")), **_DEFAULTS))
        return self.acknowledge(request, network)

    def remove_peering(self, request: Request) -> Json:
        network = self.world.lookup(request.target)
        gone = _named(network, request.fields.need("name"))
        network["peerings"] = [peering for peering in network["peerings"] if peering is not gone]
        disconnect(self.world, network["selfLink"], gone)
        return self.acknowledge(request, network)

    def request_remove_peering(self, request: Request) -> Json:
        """The other side's consent is not waited for, so the request changes nothing."""
        network = self.world.lookup(request.target)
        _named(network, request.fields.need("name"))
        return self.acknowledge(request, network)

    def _check_apart(self, network: Link, peer: Link) -> None:
        theirs = self._ranges(peer)
        for ours in self._ranges(network):
            if clash := next(filter(ours.overlaps, theirs), None):
                raise bad_request(f"An IP range in the peer network ({clash}) overlaps with one in this one ({ours}).")

    def _ranges(self, network: Link) -> list[IPv4Network]:
        subnetworks = map(self.store.get, self.store.users_in(network, "subnetworks"))
        parts = (part for each in subnetworks for part in (each, *each.get("secondaryIpRanges", [])))
        return [IPv4Network(part["ipCidrRange"]) for part in parts if "." in part.get("ipCidrRange", "")]


def disconnect(world: World, network: Link, peering: Json) -> None:
    if theirs := _peering_with(world.store.find(Link(peering["network"])), network):
        _set_state(world, theirs, False)


def _set_state(world: World, peering: Json, active: bool) -> None:
    details = "Connected." if active else "Waiting for peer network to connect."
    peering.update(state="ACTIVE" if active else "INACTIVE", stateDetails=f"[{world.clock.timestamp()}]: {details}")


def _peering_with(network: Json | None, peer: Link) -> Json | None:
    return next((each for each in (network or {}).get("peerings", []) if each["network"] == peer), None)


def _named(network: Json, name: str) -> Json:
    peerings: list[Json] = network.get("peerings", [])
    for peering in peerings:
        if peering["name"] == name:
            return peering
    raise invalid("resource.name", name, f"There is no peering of this name in '{network['selfLink']}'.")
