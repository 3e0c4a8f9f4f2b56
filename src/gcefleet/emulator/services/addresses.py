"""Addresses: single IPv4 addresses, /96 ranges of IPv6, and IPv4 ranges set aside in a network."""

from ipaddress import IPv4Network, IPv6Network

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, fill, omit, pick
from gcefleet.emulator.fields import Fields, check_name
from gcefleet.emulator.fleet import networking
from gcefleet.emulator.links import Link, parse_link
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection, with_label_fingerprint
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.world import ips

_RANGE_PURPOSES = ("IPSEC_INTERCONNECT", "VPC_PEERING")
_GLOBAL_IPV6 = IPv6Network("2001:db8:ffff::/48")
_PRIVATE_RANGES = IPv4Network("172.16.0.0/12")


class Addresses(Collection):
    names = ("addresses", "globalAddresses")
    verbs = (*STANDARD_VERBS, "setLabels", "move")
    kind = "address"
    scopes = ("global", "regions")

    def create(self, request: Request, link: Link) -> None:
        address, fields = request.body, request.fields
        for field in ("users", "labels", "labelFingerprint"):  # Labels take a call of their own.
            address.pop(field, None)
        internal = fill(address, description="", addressType="EXTERNAL")["addressType"] == "INTERNAL"
        address.setdefault(
            "networkTier", "PREMIUM" if internal or not link.region else self.world.network_tier(link.project)
        )
        fields.refuse("networkTier", internal and address["networkTier"] != "PREMIUM", "An internal one is PREMIUM.")
        if internal and address.get("purpose") in _RANGE_PURPOSES:
            self._reserve_range(fields, link)
            return
        if not link.region:
            self._reserve_global(fields, link)
            return
        fields.refuse("network", "network" in address, "Only a range for peering or an interconnect has a network.")
        if internal or address.get("ipVersion") == "IPV6":
            reference = address.get("subnetwork", link.scope / "subnetworks/default")
            address["subnetwork"] = self.world.resolve(reference, "subnetworks", link.project, "resource.subnetwork")
            fields.refuse("subnetwork", address["subnetwork"].region != link.region, "It must be in the same region.")
        else:
            fields.refuse("subnetwork", "subnetwork" in address, "An external IPv4 address has no subnetwork.")
        if address.get("ipVersion") == "IPV6":
            self._reserve_ipv6(fields, link)
        else:
            networking.reserve(self.world, link, address)

    def view(self, resource: Json) -> Json:
        users = self._users(resource)
        usage = {"status": "IN_USE", "users": users} if users else {"status": "RESERVED"}
        return with_label_fingerprint(resource) | usage

    def acknowledge(self, request: Request, resource: Json) -> Json:
        if request.verb == "setLabels":
            return self.world.operations.done(request.verb, resource["selfLink"])
        return super().acknowledge(request, resource)

    def begin_delete(self, resource: Json) -> None:
        if users := self._users(resource):
            raise errors.in_use(resource["selfLink"], users[0])

    def finish_delete(self, resource: Json) -> None:
        if _is_single(resource):
            networking.unreserve(self.world, resource)
        else:
            super().finish_delete(resource)

    def move(self, request: Request) -> Json:
        """The IP stays, under another name and perhaps in another project."""
        address, body = self.world.lookup(request.target), request.fields
        source = address["selfLink"]
        target = parse_link(body.need("destinationAddress"), "addresses", source.project, "resource.destinationAddress")
        check_name(target.name, "resource.destinationAddress")
        body.refuse(
            "destinationAddress", target.zone or target.region != source.region, "Must be in the same location."
        )
        if address["addressType"] != "EXTERNAL" or not _is_single(address):
            raise errors.bad_request("Only an external IPv4 address can be moved.")
        self.begin_delete(address)
        if self.store.find(target):
            raise errors.already_exists(target)
        self.world.open_project(target.project)
        moved = omit(address, "creationTimestamp") | pick(request.body, "description")
        networking.unreserve(self.world, address)
        networking.reserve(self.world, target, moved)
        return self.acknowledge(request, address)

    def _reserve_global(self, fields: Fields, link: Link) -> None:
        address = fields.document
        fields.refuse("subnetwork", "subnetwork" in address, "A global address has no subnetwork.")
        fields.refuse("networkTier", address["networkTier"] != "PREMIUM", "A global address is PREMIUM.")
        if address["addressType"] == "INTERNAL":
            why = "A global internal address is for VPC_PEERING or PRIVATE_SERVICE_CONNECT."
            fields.one_of("purpose", ("PRIVATE_SERVICE_CONNECT",), why)
            fields.need("address")
            fields.refuse("prefixLength", "prefixLength" in address, "An endpoint has a single address.")
            self._reserve_range(fields, link, 32)
            return
        fields.refuse("network", "network" in address, "An external address has no network.")
        if address.setdefault("ipVersion", "IPV4") != "IPV6":
            networking.reserve(self.world, link, address)
            return
        fields.refuse("address", "address" in address, "An external IPv6 address cannot be chosen.")
        others = (other for other in self.store.everywhere("addresses") if not other["selfLink"].region)
        taken = [other["address"] for other in others if ":" in other["address"]]
        address["address"] = ips.choose_ipv6_block(_GLOBAL_IPV6, 64, taken, None, "resource.address").partition("/")[0]
        self.store.add(link, self.kind, address)

    def _reserve_ipv6(self, fields: Fields, link: Link) -> None:
        address = fields.document
        subnetwork = self.store.get(address["subnetwork"])
        why = f"It has no {address['addressType']} IPv6 range."
        fields.refuse("subnetwork", subnetwork.get("ipv6AccessType") != address["addressType"], why)
        fields.refuse("prefixLength", address.setdefault("prefixLength", 96) != 96, "An IPv6 range is a /96.")
        if address["addressType"] == "EXTERNAL":
            fields.need("ipv6EndpointType")
        else:
            address.setdefault("purpose", "GCE_ENDPOINT")
        others = [self.store.get(other) for other in self.store.users_in(address["subnetwork"], "addresses")]
        taken = [other["address"] for other in others if not _is_single(other)]
        if "address" not in address:  # One that is asked for may be a VM's, which it then makes static.
            taken += map(str, self.world.ipv6_users)
        parent = IPv6Network(subnetwork["ipv6CidrRange"])
        block = ips.choose_ipv6_block(parent, 96, taken, address.get("address"), "resource.address")
        address.setdefault("address", block.partition("/")[0])
        self.store.add(link, self.kind, address, uses=[address["subnetwork"]])

    def _reserve_range(self, fields: Fields, link: Link, length: int | None = None) -> None:
        address = fields.document
        address["network"] = self.world.resolve(fields.need("network"), "networks", link.project, "resource.network")
        length = length or fields.need("prefixLength")
        fields.between("prefixLength", 12, 32)
        fields.refuse("subnetwork", "subnetwork" in address, "A range belongs to a network.")
        others = [self.store.get(other) for other in self.store.users_in(address["network"], "addresses")]
        taken = [IPv4Network((other["address"], other.get("prefixLength", 32))) for other in others]
        try:
            wanted = [IPv4Network((address["address"], length))] if "address" in address else None
        except ValueError:
            raise errors.invalid("resource.address", address["address"], "Must start an IPv4 range.") from None
        candidates = wanted or _PRIVATE_RANGES.subnets(new_prefix=length)
        block = next((block for block in candidates if not any(map(block.overlaps, taken))), None)
        if block is None:
            raise errors.invalid("resource.address", address.get("address"), "It overlaps a reserved range.")
        address["address"] = str(block.network_address)
        self.store.add(link, self.kind, address, uses=[address["network"]])

    def _users(self, address: Json) -> list[Link]:
        """A forwarding rule may have had the IP before it was reserved."""
        rule = networking.pool_of(self.world, address).holder(address["address"], "forwardingRules")
        users = (self._vm(address), *self.store.users(address["selfLink"]), rule)
        return [*dict.fromkeys(filter(None, users))]

    def _vm(self, address: Json) -> Link | None:
        if _is_single(address):
            return networking.user_of(self.world, address)
        if "subnetwork" not in address:
            return None
        return self.world.ipv6_users.get(IPv6Network(address["address"]).network_address)


def _is_single(address: Json) -> bool:
    return address.get("ipVersion") != "IPV6" and "network" not in address
