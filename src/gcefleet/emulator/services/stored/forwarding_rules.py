"""Regional and global forwarding rules, each of which holds an IP address."""

from ipaddress import IPv6Network

from gcefleet.emulator.documents import Json, fill
from gcefleet.emulator.errors import in_use
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.fleet import networking
from gcefleet.emulator.links import Link, global_scope, region_scope
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.services.stored.generic import Stored
from gcefleet.emulator.services.stored.references import API_BUNDLES, resolve
from gcefleet.emulator.world import ips

_GLOBAL_IPV6 = IPv6Network("2001:db8:fffe::/48")


class ForwardingRules(Stored):
    names = ("forwardingRules", "globalForwardingRules")
    verbs = (*Stored.verbs, "setTarget")
    fixed = ("name", "IPAddress", "subnetwork")
    defaults = {"description": ""}
    only_stored = False

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        rule = resource.document
        one = ("target" in rule) != ("backendService" in rule)
        resource.refuse("target", not one, "Exactly one of target and backendService must be specified.")
        if _is_private_connect(rule):
            fill(rule, pscConnectionId=self.store.new_id(), pscConnectionStatus="ACCEPTED")
        else:
            fill(rule, loadBalancingScheme="EXTERNAL")
        fill(rule, IPProtocol="TCP")
        if (ports := rule.get("portRange", "")).isdecimal():
            rule["portRange"] = f"{ports}-{ports}"
        if label := rule.get("serviceLabel"):
            rule["serviceName"] = f"{label}.{link.name}.il4.{link.region}.lb.{link.project}.internal"
        address = self._reserved(resource, link)
        if _is_internal(rule):
            self._place(resource, link, address or {})
        if not self.store.find(link):
            self._choose_ip(resource, link, address)
        fill(rule, networkTier=(address or {}).get("networkTier", "PREMIUM"))
        used = (rule.get("network"), rule.get("subnetwork"), (address or {}).get("selfLink"))
        return [each for each in used if isinstance(each, Link)]

    def stored(self, resource: Json) -> None:
        if pool := self._pool(resource):
            pool.hold(resource["IPAddress"], resource["selfLink"])

    def finish_delete(self, resource: Json) -> None:
        if pool := self._pool(resource):
            pool.release(resource["IPAddress"], resource["selfLink"])
        super().finish_delete(resource)

    def set_target(self, request: Request) -> Json:
        target = request.fields.need("target")
        if "/backendServices/" in target:
            return self.change(request, target=None, backendService=target)
        return self.change(request, target=target, backendService=None)

    def _reserved(self, rule: Fields, link: Link) -> Json | None:
        """The Address that the rule names by its link, its name or its IP."""
        wanted = rule.get("IPAddress")
        if wanted is None:
            return None
        if "/addresses/" in wanted or {".", ":"}.isdisjoint(wanted):
            return self.store.get(resolve(self.world, link, wanted, ("addresses",), "resource.IPAddress"))
        subnetwork = rule.get("subnetwork")
        for address in self.store.everywhere("addresses"):
            if address["address"] == wanted.partition("/")[0] and address["selfLink"].project == link.project:
                home = self.store.find(address["subnetwork"]) if "subnetwork" in address else address
                network = (home or {}).get("network")
                if subnetwork in (None, address.get("subnetwork")) and (
                    network is None or rule.get("network", network) == network
                ):
                    return address
        return None

    def _place(self, rule: Fields, link: Link, address: Json) -> None:
        """Find the network and the subnetwork of an internal rule."""
        document = rule.document
        subnetwork = document.get("subnetwork") or address.get("subnetwork")
        if isinstance(subnetwork, Link):
            network = self.store.get(subnetwork)["network"]
            rule.refuse("subnetwork", document.setdefault("network", network) != network, "It is in another network.")
            if not _is_private_connect(document):
                document["subnetwork"] = subnetwork
            return
        fill(document, network=address.get("network") or global_scope(link.project) / "networks/default")
        if link.region:
            network = self.world.lookup(Link(document["network"]))
            why = "A subnetwork must be specified for a network in custom subnet mode."
            rule.refuse("subnetwork", not network.get("autoCreateSubnetworks"), why)
            scope = region_scope(network["selfLink"].project, link.region)
            document["subnetwork"] = self.world.lookup(scope / "subnetworks" / network["name"])["selfLink"]

    def _choose_ip(self, rule: Fields, link: Link, address: Json | None) -> None:
        document = rule.document
        if address:
            self._check_usable(rule, link, address)
            length = f"/{address['prefixLength']}" if ":" in address["address"] and "prefixLength" in address else ""
            document["IPAddress"] = address["address"] + length
        elif document.get("loadBalancingScheme") == "INTERNAL_SELF_MANAGED":
            fill(document, IPAddress="0.0.0.0")  # A mesh intercepts the traffic, so the IP is nobody's.
        elif document.get("ipVersion") == "IPV6":
            fill(document, IPAddress=self._free_ipv6(rule))
        else:
            rule.refuse("subnetwork", _is_internal(document) and not self._in_subnetwork(document), "It is required.")
            pool = self.world.internal_ips[rule.get("subnetwork")] if _is_internal(document) else None
            pool = pool or self.world.external_ips
            for holder in ("instances", "forwardingRules") if "IPAddress" in document else ():
                pool.check_available(document["IPAddress"], holder, "resource.IPAddress")
            document["IPAddress"] = document.get("IPAddress") or pool.next_free()

    def _check_usable(self, rule: Fields, link: Link, address: Json) -> None:
        """Several rules may share an address, but not with a VM or a NAT."""
        reserved, internal = address["selfLink"], address.get("addressType") == "INTERNAL"
        why = f"The load balancing scheme needs an {'external' if internal else 'internal'} address."
        meshed = rule.get("loadBalancingScheme") == "INTERNAL_SELF_MANAGED"
        rule.refuse("IPAddress", internal != _is_internal(rule.document) and not meshed, why)
        why = "An external address must be global for a global rule, and regional for a regional one."
        rule.refuse("IPAddress", not internal and reserved.region != link.region, why)
        users = [networking.user_of(self.world, address), *self.store.users_in(reserved, "routers")]
        if user := next(filter(None, users), None):
            raise in_use(reserved, user)

    def _free_ipv6(self, rule: Fields) -> str:
        taken = [ip for other in self.store.everywhere("forwardingRules") if ":" in (ip := other.get("IPAddress", ""))]
        if not self._in_subnetwork(rule.document):
            return ips.choose_ipv6_block(_GLOBAL_IPV6, 64, taken, None, "resource.IPAddress").partition("/")[0]
        parent = self.store.get(rule.get("subnetwork")).get("ipv6CidrRange")
        rule.refuse("subnetwork", not parent, "It has no IPv6 range.")
        taken += [other["address"] for other in self.store.everywhere("addresses") if ":" in other["address"]]
        return ips.choose_ipv6_block(IPv6Network(parent), 96, taken, None, "resource.IPAddress")

    def _in_subnetwork(self, rule: Json) -> bool:
        return rule.get("subnetwork") in self.world.internal_ips

    def _pool(self, rule: Json) -> ips.IpPool | None:
        if ":" in rule.get("IPAddress", ":") or rule.get("loadBalancingScheme") == "INTERNAL_SELF_MANAGED":
            return None
        return (
            self.world.internal_ips.get(rule.get("subnetwork", "")) if _is_internal(rule) else self.world.external_ips
        )


def _is_private_connect(rule: Json) -> bool:
    return rule.get("target") in API_BUNDLES or "/serviceAttachments/" in rule.get("target", "")


def _is_internal(rule: Json) -> bool:
    return rule.get("loadBalancingScheme", "").startswith("INTERNAL") or _is_private_connect(rule)
