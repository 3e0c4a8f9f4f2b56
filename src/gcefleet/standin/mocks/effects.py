"""What Google does in Compute Engine for another service's resource, where configurations go on to use it."""

import zlib

from gcefleet.compute.links import name_of, relative
from gcefleet.standin.members import is_known
from gcefleet.standin.mocks.scenario import Emulator
from gcefleet.terraform.values import Object

_CONNECTION, _RANGE = "google_service_networking_connection", "google_network_connectivity_internal_range"
_ANNOUNCE = "control/v1/internal_range"


async def of_create(emulator: Emulator, type_name: str, state: Object, given: Object, project: str) -> Object:
    """`given` is the plan with the scenario's values. Returns those that the emulator chose."""
    if type_name == _CONNECTION:
        # A network may be connected to several services, but is peered with another network only once.
        producer = f"projects/producer-{zlib.crc32(state['service'].encode())}/global/networks/default"
        peering = {"name": state["peering"], "network": producer, "exchangeSubnetRoutes": True}
        await emulator.call(f"{_network(state, project)}/addPeering", {"networkPeering": peering})
    elif type_name == _RANGE and "." in state["ip_cidr_range"]:
        wanted = {"cidr": state["ip_cidr_range"]}
        if state["prefix_length"] and not is_known(given["ip_cidr_range"]):
            wanted = {"prefix_length": state["prefix_length"], "within": state["target_cidr_range"] or []}
        named = {"id": state["id"], "network": _network(state, state["project"])}
        return {"ip_cidr_range": (await emulator.post(_ANNOUNCE, named | wanted))["cidr"]}
    return {}


async def of_delete(emulator: Emulator, type_name: str, state: Object, project: str) -> None:
    if type_name == _CONNECTION:
        await emulator.call(f"{_network(state, project)}/removePeering", {"name": state["peering"]})
    elif type_name == _RANGE:
        await emulator.post(_ANNOUNCE, {"id": state["id"]})


def _network(state: Object, project: str) -> str:
    network = relative(state["network"])
    return network if network.startswith("projects/") else f"projects/{project}/global/networks/{name_of(network)}"
