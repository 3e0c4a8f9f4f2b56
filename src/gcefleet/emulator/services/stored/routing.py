"""Routes, and routers with their NATs, interfaces, BGP peers and route policies. No packet follows them."""

from gcefleet.emulator.documents import Json, fill, fingerprint, merge_patch, omit, pick
from gcefleet.emulator.errors import in_use, not_found
from gcefleet.emulator.fields import Fields, check_name
from gcefleet.emulator.fleet import networking
from gcefleet.emulator.links import Link, global_scope, parse_link_or_name
from gcefleet.emulator.services.collection import list_response
from gcefleet.emulator.services.lists import page
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.services.stored.generic import Stored

_NEXT_HOPS = ("nextHopGateway", "nextHopIp", "nextHopInstance", "nextHopIlb", "nextHopVpnTunnel")
_IDLE_BFD = {"sessionInitializationMode": "DISABLED", "minTransmitInterval": 1000, "minReceiveInterval": 1000}


class Routes(Stored):
    names = ("routes",)
    required = ("destRange",)
    defaults = {"description": "", "priority": 1000, "network": "global/networks/default"}

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        hops = pick(resource.document, *_NEXT_HOPS)
        resource.refuse("nextHopGateway", len(hops) != 1, "Exactly one next hop must be specified.")
        resource.between("priority", 0, 65535)
        if gateway := hops.get("nextHopGateway"):
            scope, field = global_scope(link.project), "resource.nextHopGateway"
            resource.document["nextHopGateway"] = parse_link_or_name(gateway, "gateways", scope, field)
        return []


class Routers(Stored):
    names = ("routers",)
    verbs = (
        *(*Stored.verbs, "getRouterStatus", "getRoutePolicy", "listRoutePolicies"),
        *("updateRoutePolicy", "patchRoutePolicy", "deleteRoutePolicy"),
    )
    fixed = ("name", "network")
    private = ("routePolicies",)
    only_stored = False

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        if not resource.get("nccGateway"):
            resource.need("network")
        for field in ("nats", "interfaces", "bgpPeers", "md5AuthenticationKeys"):
            names = [check_name(entry.get("name"), f"{entry.path}.name") for entry in resource.each(field)]
            resource.refuse(field, len(set(names)) < len(names), "Their names must be unique.")
        if "bgp" in resource.document:
            fill(resource.document["bgp"], advertiseMode="DEFAULT", keepaliveInterval=20)
        for key in resource.get("md5AuthenticationKeys", []):
            key.pop("key", None)
        for nat in resource.each("nats"):
            self._settle_nat(nat, link, resource.get("network"))
        ranges = {entry["name"]: entry.get("ipRange") for entry in resource.get("interfaces", [])}
        for peer in resource.get("bgpPeers", []):
            fill(peer, enable="TRUE", bfd=_IDLE_BFD | {"multiplier": 5})["managementType"] = "MANAGED_BY_USER"
            if own := ranges.get(peer.get("interfaceName")):
                fill(peer, ipAddress=own.partition("/")[0])
        return []

    def _settle_nat(self, nat: Fields, router: Link, network: Link) -> None:
        fill(nat.document, type="PUBLIC", endpointTypes=["ENDPOINT_TYPE_VM"], enableEndpointIndependentMapping=False)
        for entry in nat.each("subnetworks"):
            subnetwork = self.store.get(Link(entry.need("name")))
            entry.refuse("name", subnetwork["network"] != network, "It must be in the network of the router.")
        for link in map(Link, nat.get("natIps", [])):
            address = self.store.get(link)
            usable = address["addressType"] == "EXTERNAL" and link.region
            nat.refuse("natIps", not usable, f"'{link}' is not a regional external address.")
            users = [networking.user_of(self.world, address), *self.store.users(link)]
            if user := next((user for user in users if user not in (None, router)), None):
                raise in_use(link, user)

    def get_router_status(self, request: Request) -> Json:
        """No session comes up, and an automatic NAT is given no address."""
        router = self.store.get(request.target)
        nats = [
            {
                "name": nat["name"],
                "userAllocatedNatIpResources": nat.get("natIps"),
                "userAllocatedNatIps": [self.store.get(link)["address"] for link in nat.get("natIps", [])],
                "minExtraNatIpsNeeded": 0,
            }
            for nat in router.get("nats", [])
        ]
        peers = [
            pick(peer, "name", "ipAddress", "peerIpAddress") | {"status": "DOWN"} for peer in router.get("bgpPeers", [])
        ]
        result = pick(router, "network") | {"natStatus": nats, "bgpPeerStatus": peers}
        return {"kind": "compute#routerStatusResponse", "result": result}

    def get_route_policy(self, request: Request) -> Json:
        return {"resource": self._route_policy(request, request.query.get("policy", ""))}

    def list_route_policies(self, request: Request) -> Json:
        policies, token = page(request, self.store.get(request.target).get("routePolicies", {}), dict)
        return list_response(request, "routersListRoutePolicies", None, token) | {"result": policies}

    def update_route_policy(self, request: Request) -> Json:
        return self._put_route_policy(request, request.body)

    def patch_route_policy(self, request: Request) -> Json:
        old = self._route_policy(request, request.fields.need("name"))
        return self._put_route_policy(request, merge_patch(old, request.body))

    def delete_route_policy(self, request: Request) -> Json:
        gone = self._route_policy(request, request.query.get("policy", ""))
        return self.change(request, routePolicies=omit(self.edited(request)["routePolicies"], gone["name"]))

    def _put_route_policy(self, request: Request, policy: Json) -> Json:
        name = check_name(policy.get("name"), "resource.name")
        policy["fingerprint"] = fingerprint(omit(policy, "fingerprint"))
        return self.change(request, routePolicies=self.edited(request).get("routePolicies", {}) | {name: policy})

    def _route_policy(self, request: Request, name: str) -> Json:
        policy: Json | None = self.store.get(request.target).get("routePolicies", {}).get(name)
        if policy is None:
            raise not_found(request.target / "routePolicies" / name)
        return policy
