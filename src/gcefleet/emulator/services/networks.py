"""VPC networks and their routes."""

from gcefleet.emulator import errors
from gcefleet.emulator.documents import Json, merge_patch, overwrite
from gcefleet.emulator.links import Link, parse_link_or_name, region_scope
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.networks import check_network
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection
from gcefleet.emulator.services.firewalls import rules_of
from gcefleet.emulator.services.request import Request
from gcefleet.emulator.world import prefixes
from gcefleet.emulator.world.world import fill_network

_FIXED = ("name", "description", "autoCreateSubnetworks", "networkProfile")


class Networks(Collection):
    names = ("networks",)
    verbs = (*STANDARD_VERBS, "patch", "switchToCustomMode", "getEffectiveFirewalls")
    kind = "network"
    scopes = ("global",)

    def create(self, request: Request, link: Link) -> None:
        network = request.body
        if network.setdefault("autoCreateSubnetworks", True):
            for region in self.world.catalog.regions:
                if taken := self.store.find(region_scope(link.project, region) / "subnetworks" / link.name):
                    raise errors.already_exists(taken["selfLink"])
        self._complete(network, link)
        self.world.add_network(link, network)

    def view(self, resource: Json) -> Json:
        routing = resource["routingConfig"]
        if routing["bgpBestPathSelectionMode"] == "STANDARD":
            routing = routing | {
                "effectiveBgpAlwaysCompareMed": routing.get("bgpAlwaysCompareMed", False),
                "effectiveBgpInterRegionCost": routing.get("bgpInterRegionCost", "DEFAULT"),
            }
        subnetworks = self.store.users_in(resource["selfLink"], "subnetworks")
        return resource | {"subnetworks": subnetworks, "routingConfig": routing}

    def patch(self, request: Request) -> Json:
        network = self.world.lookup(request.target)
        link = network["selfLink"]
        patched = merge_patch(network, request.body) | {"selfLink": link}
        self._complete(patched, link)
        fields = Fields(patched)
        fields.keep(network, *_FIXED, *network.keys() & {"internalIpv6Range"})
        if patched.get("mtu", 1460) != network.get("mtu", 1460):
            for subnetwork in self.store.users_in(link, "subnetworks"):
                for vm in self.store.users_in(subnetwork, "instances"):
                    running = self.store.get(vm)["status"] == "RUNNING"
                    fields.refuse("mtu", running, f"It cannot be changed while '{vm}' is running in the network.")
        overwrite(network, patched)
        return self.acknowledge(request, network)

    def switch_to_custom_mode(self, request: Request) -> Json:
        network = self.world.lookup(request.target)
        if not network["autoCreateSubnetworks"]:
            raise errors.bad_request(f"The network '{network['selfLink']}' is already in custom subnet mode.")
        network["autoCreateSubnetworks"] = False
        return self.acknowledge(request, network)

    def get_effective_firewalls(self, request: Request) -> Json:
        return {"firewalls": rules_of(self.world, self.store.get(request.target)["selfLink"])}

    def begin_delete(self, resource: Json) -> None:
        """A network in use is not refused at once: its operation fails."""

    def finish_delete(self, resource: Json) -> None:
        link = resource["selfLink"]
        routes = self.store.users_in(link, "routes")
        subnetworks = self.store.users_in(link, "subnetworks") if resource["autoCreateSubnetworks"] else []
        users = [user for user in self.store.users(link) if user not in routes + subnetworks]
        users += [user for subnetwork in subnetworks for user in self.store.users(subnetwork)]
        if users:
            raise errors.in_use(link, users[0])
        for subnetwork in subnetworks:
            self.world.remove_subnetwork(subnetwork)
        for gone in (*routes, link):
            self.store.remove(gone)

    def _complete(self, network: Json, link: Link) -> None:
        network.pop("params", None)
        check_network(Fields(network))
        fill_network(network)
        if profile := network.get("networkProfile"):
            field = "resource.networkProfile"
            network["networkProfile"] = parse_link_or_name(profile, "networkProfiles", link.scope, field)
        if network.get("enableUlaInternalIpv6"):
            others = (other for other in self.store.everywhere("networks") if other["selfLink"] != link)
            taken = [other["internalIpv6Range"] for other in others if "internalIpv6Range" in other]
            wanted = network.get("internalIpv6Range")
            chosen = prefixes.choose(prefixes.ULA, 48, taken, wanted, "resource.internalIpv6Range")
            network["internalIpv6Range"] = wanted or chosen


class Routes(Collection):
    """Only each network's route to the internet exists."""

    names = ("routes",)
    verbs = ("get", "list", "delete")
    kind = "route"
    scopes = ("global",)
