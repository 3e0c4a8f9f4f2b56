"""Completes the copied resources of the generic service: what they use and hold, and what only a list shows."""

from contextlib import suppress

from gcefleet.emulator.cloning import listings
from gcefleet.emulator.cloning.documents import complete_properties, drop
from gcefleet.emulator.cloning.references import settable_links
from gcefleet.emulator.cloning.snapshot import Snapshot
from gcefleet.emulator.documents import Json, clone
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.links import Link, last_segment
from gcefleet.emulator.services.stored import STORED
from gcefleet.emulator.services.stored.references import resolve_links
from gcefleet.emulator.world import World


def connect(world: World, snapshot: Snapshot) -> None:
    """Call this once all resources are stored."""
    services = {name: service for kind in STORED for service in [kind(world)] for name in kind.names}
    for link, resource in snapshot.resources.items():
        method = listings.served_method("GET", link)
        if method and (service := services.get(method.id.partition(".")[0])):
            _restore_private(snapshot, link, resource)
            world.store.set_uses(link, _used_by(world, resource, service.schema))
            with suppress(KeyError):  # One that has no IP, or none yet, holds none.
                service.stored(resource)


def _used_by(world: World, resource: Json, schema: str) -> list[Link]:
    # Google removes a peering's route with the peering, and a machine image only tells what its VM had.
    if "nextHopPeering" in resource or schema == "MachineImage":
        return []
    try:
        return resolve_links(world, resource["selfLink"], clone(resource), schema)
    except ApiError:  # It has a link in a form that the emulator would refuse.
        return list(settable_links(resource))


def _restore_private(snapshot: Snapshot, link: Link, resource: Json) -> None:
    if names := resource.get("cdnPolicy", {}).pop("signedUrlKeyNames", None):
        resource["keyNames"] = names
    match link.parent.name:
        case "networkEndpointGroups":
            listed = snapshot.contents.get(link / "listNetworkEndpoints", ())
            resource["endpoints"] = [_endpoint(entry["networkEndpoint"]) for entry in listed]
        case "routers":
            listed = snapshot.contents.get(link / "listRoutePolicies", ())
            resource["routePolicies"] = {policy["name"]: policy for policy in listed}
        case "nodeGroups":
            resource["nodeNames"] = [f"{link.name[:54]}-{number:08x}" for number in range(resource.get("size", 0))]
        case "machineImages":
            complete_properties(resource.setdefault("instanceProperties", {}))
        case "storagePools":
            drop(resource, "status", "resourceStatus")


def _endpoint(endpoint: Json) -> Json:
    return endpoint | ({"instance": last_segment(endpoint["instance"])} if "instance" in endpoint else {})
