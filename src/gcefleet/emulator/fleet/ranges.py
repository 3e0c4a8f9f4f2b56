"""The alias IP ranges and IPv6 ranges of network interfaces."""

from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.world import World
from gcefleet.emulator.world.prefixes import spell

_IPV6_PREFIX = 96


def plan_aliases(world: World, vm: Link, nic: Fields, subnetwork: Json) -> None:
    """Give each alias its CIDR range: the one it names, or the last free one of the size that it names."""
    if not nic.get("aliasIpRanges"):
        return
    nic.refuse("aliasIpRanges", "networkIP" not in nic.document, "An interface without IPv4 has no alias ranges.")
    primary = IPv4Network(subnetwork["ipCidrRange"])
    parents = {entry.get("rangeName"): entry.get("ipCidrRange") for entry in subnetwork.get("secondaryIpRanges", [])}
    reserved = (primary[0], primary[1], primary[-2], primary[-1])
    taken = [IPv4Network(ip) for ip in (*reserved, *world.internal_ips[subnetwork["selfLink"]].held())]
    taken.append(IPv4Network(nic.get("networkIP")))
    taken += [held for held, holder in world.alias_ranges.get(subnetwork["selfLink"], {}).items() if holder != vm]
    # Named ranges first, so that a chosen one cannot take their place.
    for alias in sorted(nic.each("aliasIpRanges"), key=lambda alias: alias.need("ipCidrRange").startswith("/")):
        name, text = alias.get("subnetworkRangeName"), alias.get("ipCidrRange")
        alias.refuse("subnetworkRangeName", name and not parents.get(name), "The subnetwork has no such range.")
        parent = IPv4Network(parents[name]) if name else primary
        wanted = _parse_ipv4(f"0.0.0.0{text}" if text.startswith("/") else text)
        alias.refuse("ipCidrRange", wanted is None, "Must be an IP address, a CIDR range or a netmask.")
        assert wanted is not None
        if text.startswith("/"):
            wanted = _last_free(parent, wanted.prefixlen, taken, subnetwork["selfLink"])
        alias.refuse("ipCidrRange", not wanted.subnet_of(parent), f"It must lie within {parent}.")
        alias.refuse("ipCidrRange", any(wanted.overlaps(other) for other in taken), "It is reserved or in use.")
        alias.document["ipCidrRange"] = str(wanted)
        taken.append(wanted)


def alias_holder(world: World, subnetwork: Link, ip: str) -> Link | None:
    held = world.alias_ranges.get(subnetwork, {})
    return next((holder for network, holder in held.items() if IPv4Address(ip) in network), None)


def plan_ipv6(world: World, vm: Link, nic: Fields, subnetwork: Json) -> None:
    """A dual-stack or IPv6-only interface gets a /96 of its subnetwork's internal or external range."""
    document = nic.document
    if document["stackType"] == "IPV4_ONLY":
        nic.refuse("ipv6AccessConfigs", nic.get("ipv6AccessConfigs"), "An IPV4_ONLY interface has no IPv6 access.")
        nic.refuse("ipv6Address", nic.get("ipv6Address"), "An IPV4_ONLY interface has no IPv6 address.")
        return
    prefix = subnetwork.get("externalIpv6Prefix") or subnetwork.get("internalIpv6Prefix")
    nic.refuse("stackType", not prefix, "The subnetwork has no IPv6 range.")
    parent = IPv6Network(prefix, strict=False)
    if subnetwork.get("externalIpv6Prefix"):
        default = {"kind": "compute#accessConfig", "type": "DIRECT_IPV6", "name": "external-ipv6"}
        document.setdefault("ipv6AccessConfigs", [default | {"networkTier": "PREMIUM"}])
        document["ipv6AccessType"] = "EXTERNAL"
        for access in nic.each("ipv6AccessConfigs"):
            _choose_ipv6(world, vm, access, "externalIpv6", parent)
            access.document["externalIpv6PrefixLength"] = _IPV6_PREFIX
    else:
        nic.refuse("ipv6AccessConfigs", nic.get("ipv6AccessConfigs"), "The subnetwork's IPv6 range is internal.")
        _choose_ipv6(world, vm, nic, "ipv6Address", parent)
        document.update(ipv6AccessType="INTERNAL", internalIpv6PrefixLength=_IPV6_PREFIX)


def hold(world: World, vm: Link, nic: Json) -> None:
    for alias in nic.get("aliasIpRanges", []):
        world.alias_ranges.setdefault(nic["subnetwork"], {})[IPv4Network(alias["ipCidrRange"])] = vm
    for address in _ipv6_of(nic):
        world.ipv6_users[address] = vm


def release(world: World, nic: Json) -> None:
    for alias in nic.get("aliasIpRanges", []):
        world.alias_ranges[nic["subnetwork"]].pop(IPv4Network(alias["ipCidrRange"]), None)
    for address in _ipv6_of(nic):
        world.ipv6_users.pop(address, None)


def exhausted(subnetwork: Link) -> ApiError:
    return ApiError(400, "ipSpaceExhausted", f"IP space of '{subnetwork}' is exhausted.")


def _ipv6_of(nic: Json) -> Iterator[IPv6Address]:
    texts = [nic.get("ipv6Address"), *(access.get("externalIpv6") for access in nic.get("ipv6AccessConfigs", []))]
    return (IPv6Address(text) for text in texts if text)


def _choose_ipv6(world: World, vm: Link, owner: Fields, field: str, parent: IPv6Network) -> None:
    text = owner.get(field)
    if text is None:
        # One of 2**32 ranges at random: a clash is too rare to look for.
        chosen = parent[world.random.randrange(1, parent.num_addresses >> 32) << 32]
        owner.document[field] = spell(chosen)
        return
    if "/addresses/" in text:
        text = world.store.get(world.resolve(text, "addresses", vm.project, f"{owner.path}.{field}"))["address"]
    text = text.removesuffix(f"/{_IPV6_PREFIX}")
    address = _parse_ipv6(text)
    owner.refuse(field, address is None or address not in parent, f"Must be an IPv6 address within {parent}.")
    assert address is not None
    owner.refuse(field, world.ipv6_users.get(address, vm) != vm, "It is already in use.")
    owner.document[field] = text


def _last_free(parent: IPv4Network, prefix: int, taken: list[IPv4Network], subnetwork: Link) -> IPv4Network:
    """From the top, because single IPs are handed out from the bottom."""
    size = 2 ** (32 - prefix)
    start = int(parent[-1]) + 1 - size
    for other in sorted(taken, key=lambda other: other[-1], reverse=True):
        if int(other[0]) < start + size and int(other[-1]) >= start:
            start = (int(other[0]) // size - 1) * size
    if start < int(parent[0]):
        raise exhausted(subnetwork)
    return IPv4Network((start, prefix))


def _parse_ipv4(text: str) -> IPv4Network | None:
    try:
        return IPv4Network(text)
    except ValueError:
        return None


def _parse_ipv6(text: str) -> IPv6Address | None:
    try:
        return IPv6Address(text)
    except ValueError:
        return None
