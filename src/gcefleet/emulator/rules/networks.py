"""Networks, the ranges of their subnetworks, and firewall rules."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Network, ip_network

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import invalid
from gcefleet.emulator.rules.basics import Fields, check_name

_PORTS = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")
_PROTOCOLS = {"tcp", "udp", "icmp", "esp", "ah", "ipip", "sctp", "all", *map(str, range(256))}
_PROTOCOLS_WITH_PORTS = ("tcp", "udp", "sctp", "6", "17", "132")


def check_network(network: Fields) -> None:
    network.between("mtu", 1300, 8896)
    network.refuse("IPv4Range", network.get("IPv4Range"), "Legacy networks can no longer be created.")
    network.refuse(
        "internalIpv6Range",
        network.get("internalIpv6Range") and not network.get("enableUlaInternalIpv6"),
        "It needs enableUlaInternalIpv6, which cannot be turned off again.",
    )


def ipv4_range(owner: Fields) -> IPv4Network:
    try:
        cidr = IPv4Network(owner.need("ipCidrRange"))
    except ValueError:
        raise invalid(f"{owner.path}.ipCidrRange", owner.get("ipCidrRange"), "Must be an IPv4 CIDR range.") from None
    owner.refuse("ipCidrRange", not 4 <= cidr.prefixlen <= 29, "The prefix length must be between 4 and 29.")
    return cidr


def check_ranges(subnetwork: Fields, siblings: list[Json]) -> None:
    """No two primary or secondary ranges of a network overlap."""
    secondaries = subnetwork.each("secondaryIpRanges")
    subnetwork.refuse("secondaryIpRanges", len(secondaries) > 170, "At most 170 secondary ranges are allowed.")
    names = [check_name(entry.get("rangeName"), f"{entry.path}.rangeName") for entry in secondaries]
    subnetwork.refuse("secondaryIpRanges", len(set(names)) < len(names), "The names of the ranges must be unique.")
    taken = {
        ipv4_range(part): f"the existing subnetwork '{sibling['selfLink']}'"
        for sibling in siblings
        for part in _ipv4_parts(Fields(sibling))
    }
    for part in _ipv4_parts(subnetwork):
        cidr = ipv4_range(part)
        for other, owner in taken.items():
            part.refuse("ipCidrRange", cidr.overlaps(other), f"It conflicts with {owner}.")
        taken[cidr] = "another range of this subnetwork"


def check_firewall(firewall: Fields) -> None:
    firewall.between("priority", 0, 65535)
    rules = firewall.each("allowed") + firewall.each("denied")
    both = firewall.get("allowed") and firewall.get("denied")
    firewall.refuse("allowed", both or not rules, "Exactly one of allowed and denied must be specified.")
    for rule in rules:
        _check_rule(rule)
    for field in ("sourceRanges", "destinationRanges"):
        for index, text in enumerate(firewall.get(field, [])):
            try:
                ip_network(text, strict=False)
            except ValueError:
                raise invalid(f"{firewall.path}.{field}[{index}]", text, "Must be a CIDR address range.") from None
    for field in ("sourceTags", "targetTags"):
        for index, tag in enumerate(firewall.get(field, [])):
            check_name(tag, f"{firewall.path}.{field}[{index}]")
        accounts = firewall.get("sourceServiceAccounts") or firewall.get("targetServiceAccounts")
        firewall.refuse(field, firewall.get(field) and accounts, "Tags cannot be combined with service accounts.")
    for field in ("sourceTags", "sourceServiceAccounts"):
        egress = firewall.get("direction") == "EGRESS"
        firewall.refuse(field, egress and firewall.get(field), "An EGRESS rule cannot have it.")


def _ipv4_parts(subnetwork: Fields) -> Iterator[Fields]:
    if subnetwork.get("stackType") != "IPV6_ONLY":
        yield subnetwork
    yield from (entry for entry in subnetwork.each("secondaryIpRanges") if entry.get("ipVersion") != "IPV6")


def _check_rule(rule: Fields) -> None:
    protocol = rule.need("IPProtocol").lower()
    rule.refuse("IPProtocol", protocol not in _PROTOCOLS, "Must be a well-known protocol or a number from 0 to 255.")
    for index, ports in enumerate(rule.get("ports", [])):
        rule.refuse("ports", protocol not in _PROTOCOLS_WITH_PORTS, "Only TCP, UDP and SCTP have ports.")
        match = _PORTS.fullmatch(ports)
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= 65535:
            raise invalid(f"{rule.path}.ports[{index}]", ports, "Must be a port or a range of ports up to 65535.")
