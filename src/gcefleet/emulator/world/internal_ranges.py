"""The Network Connectivity API's internal ranges, as far as subnetworks need them. Their mocks announce them."""

from ipaddress import IPv4Network
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gcefleet.emulator.world import World


def choose(world: "World", name: str, network: str, length: int, within: list[IPv4Network]) -> str | None:
    """The first block that no subnetwork of the network and no other internal range of it has."""
    ranges = world.conditions.internal_ranges
    used = [cidr for other, (owner, cidr) in ranges.items() if owner == network and other != name]
    for subnetwork in world.store.everywhere("subnetworks"):
        if subnetwork["network"] == network:
            used += [each.get("ipCidrRange", "") for each in (subnetwork, *subnetwork.get("secondaryIpRanges", []))]
    taken, size = sorted(IPv4Network(each) for each in used if "." in each), 2 ** (32 - length)
    for parent in (each for each in within if each.prefixlen <= length):
        start = int(parent[0])
        for other in taken:
            if int(other[0]) < start + size and start <= int(other[-1]):
                start = (int(other[-1]) // size + 1) * size
        if start <= int(parent[-1]):
            return str(IPv4Network((start, length)))
    return None


def cidr_of(world: "World", reference: str) -> str | None:
    found = world.conditions.internal_ranges.get(reference[reference.find("projects/") :])
    return found[1] if found else None
