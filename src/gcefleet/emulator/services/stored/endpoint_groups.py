"""Zonal, regional and global network endpoint groups, and their endpoints."""

import builtins

from gcefleet.emulator.documents import Json, fill, pick
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link, global_scope, last_segment, parse_link_or_name
from gcefleet.emulator.services.collection import list_response
from gcefleet.emulator.services.lists import page
from gcefleet.emulator.services.service import Request
from gcefleet.emulator.services.stored.generic import Stored

_IDENTITY = ("instance", "ipAddress", "ipv6Address", "fqdn", "port", "clientDestinationPort")


class EndpointGroups(Stored):
    names = ("networkEndpointGroups", "regionNetworkEndpointGroups", "globalNetworkEndpointGroups")
    verbs = (*Stored.verbs, "attachNetworkEndpoints", "detachNetworkEndpoints", "listNetworkEndpoints")
    private = ("endpoints",)
    only_stored = False

    def settle(self, resource: Fields, link: Link) -> list[Link]:
        group = fill(resource.document, networkEndpointType="GCE_VM_IP_PORT" if link.zone else "SERVERLESS")
        if isinstance(subnetwork := group.get("subnetwork"), Link):
            network = self.store.get(subnetwork)["network"]
            resource.refuse("subnetwork", group.setdefault("network", network) != network, "It is in another network.")
        elif link.zone and "network" not in group:
            group["network"] = self.world.lookup(global_scope(link.project) / "networks/default")["selfLink"]
            return [group["network"]]
        return []

    def view(self, resource: Json) -> Json:
        return super().view(resource) | {"size": len(resource.get("endpoints", []))}

    def attach_network_endpoints(self, request: Request) -> Json:
        group = self.edited(request)
        endpoints = {_key(endpoint): endpoint for endpoint in group.get("endpoints", [])}
        for entry in self._listed(request, group):
            if entry.get("instance"):
                vm = self.world.lookup(vm_of(group["selfLink"], entry.document))
                nics = [nic for nic in vm["networkInterfaces"] if nic["network"] == group.get("network")]
                entry.refuse("instance", not nics, "It is not in the network of the group.")
                if "networkIP" in nics[0] and request.path.zone:
                    fill(entry.document, ipAddress=nics[0]["networkIP"])
            elif group["networkEndpointType"].startswith("GCE_VM_IP"):
                entry.need("instance")
            endpoints[_key(entry.document)] = entry.document
        return self.change(request, endpoints=[*endpoints.values()])

    def detach_network_endpoints(self, request: Request) -> Json:
        """An entry may leave out the IP address that was filled in for it."""
        group = self.edited(request)
        endpoints = group.get("endpoints", [])
        for entry in self._listed(request, group):
            stated = pick(entry.document, *_IDENTITY)
            endpoints = [each for each in endpoints if not stated or pick(each, *stated) != stated]
        return self.change(request, endpoints=endpoints)

    def list_network_endpoints(self, request: Request) -> Json:
        endpoints = self.store.get(request.target).get("endpoints", [])
        entries = {_key(endpoint): {"networkEndpoint": endpoint} for endpoint in endpoints}
        return list_response(request, "networkEndpointGroupsListNetworkEndpoints", *page(request, entries, dict))

    def _listed(self, request: Request, group: Json) -> builtins.list[Fields]:
        request.fields.need("networkEndpoints")
        entries = request.fields.each("networkEndpoints")
        for entry in entries:
            if "instance" in entry.document and request.path.zone:
                entry.document["instance"] = last_segment(entry.get("instance"))
            if not entry.get("port"):
                entry.document.pop("port", None)
                fill(entry.document, **({"port": group["defaultPort"]} if group.get("defaultPort") else {}))
        return entries


def vm_of(group: Link, endpoint: Json) -> Link:
    """A zonal group has the names of its VMs, and a regional one their URLs."""
    return parse_link_or_name(endpoint["instance"], "instances", group.scope, "resource.networkEndpoints.instance")


def _key(endpoint: Json) -> str:
    return " ".join(str(endpoint.get(field, "")) for field in _IDENTITY)
