"""Network interfaces of VMs, with their alias and IPv6 ranges, and static addresses."""

from collections.abc import Iterator
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network

from gcefleet.emulator.documents import Json, clone, fill, fingerprint, omit
from gcefleet.emulator.errors import invalid, ip_space_exhausted
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.links import Link, global_scope, region_scope
from gcefleet.emulator.world import World
from gcefleet.emulator.world.ips import IpPool, spell_ipv6

_IPV6_PREFIX = 96


def plan_interface(world: World, vm: Link, wanted: Json, field: str) -> Json:
    """A VM's interface with its subnetwork and IPs chosen, but not yet held."""
    nic: Json = clone(wanted)
    subnetwork = _subnetwork_for(world, vm, nic, field)
    nic.update(network=subnetwork["network"], subnetwork=subnetwork["selfLink"])
    nic.setdefault("stackType", "IPV4_ONLY")
    fields = Fields(nic, field)
    fields.refuse("accessConfigs", len(nic.get("accessConfigs", [])) > 1, "At most one access config is supported.")
    if nic["stackType"] == "IPV6_ONLY":
        for ipv4 in ("networkIP", "accessConfigs"):
            fields.refuse(ipv4, nic.get(ipv4), "An IPV6_ONLY interface has no IPv4 address.")
    else:
        fields.refuse("stackType", "ipCidrRange" not in subnetwork, "The subnetwork has no IPv4 range.")
        nic["networkIP"] = _choose_internal_ip(world, vm, fields)
    for access in nic.get("accessConfigs", []):
        access["natIP"] = _choose_ip(world, vm, world.external_ips, access.get("natIP"), f"{field}.accessConfigs.natIP")
    _plan_aliases(world, vm, fields, subnetwork)
    _plan_ipv6(world, vm, fields, subnetwork)
    _plan_ipv6_aliases(world, vm, fields, subnetwork)
    if nic["stackType"] == "IPV6_ONLY":  # Recorded answers have none for an interface with IPv4.
        nic["macAddress"] = f"42:01:{next(_ipv6_of(nic)).packed[8:12].hex(':')}"
    return fingerprinted(nic)


def without_ephemeral_ips(world: World, nic: Json) -> Json:
    """The interface of a VM that is not running: only a reserved external IP stays."""
    bare: Json = clone(nic)
    for access in bare.get("accessConfigs", []):
        if not world.external_ips.holder(access.get("natIP"), "addresses"):
            access.pop("natIP", None)
    return fingerprinted(bare)


def hold(world: World, vm: Link, nic: Json) -> None:
    for pool, ip in _ips_of(world, nic):
        pool.hold(ip, vm)
    _hold_ranges(world, vm, nic)


def release(world: World, vm: Link, nic: Json) -> None:
    for pool, ip in _ips_of(world, nic):
        pool.release(ip, vm)
    _release_ranges(world, nic)


def default_access_config(access: Json) -> Json:
    return fill(access, kind="compute#accessConfig", type="ONE_TO_ONE_NAT", name="external-nat", networkTier="PREMIUM")


def default_ipv6_access_config(access: Json) -> Json:
    return fill(access, kind="compute#accessConfig", type="DIRECT_IPV6", name="external-ipv6", networkTier="PREMIUM")


def pool_of(world: World, address: Json) -> IpPool:
    return world.internal_ips[address["subnetwork"]] if "subnetwork" in address else world.external_ips


def reserve(world: World, link: Link, address: Json) -> None:
    """Store an Address, choosing its IP if it has none. An internal one has its subnetwork resolved."""
    pool = pool_of(world, address)
    if "address" in address:
        pool.check_available(address["address"], "addresses", "resource.address")
    else:
        address["address"] = pool.next_free()
    internal = "subnetwork" in address
    fill(address, description="", networkTier="PREMIUM", addressType="INTERNAL" if internal else "EXTERNAL")
    if internal:
        address.setdefault("purpose", "GCE_ENDPOINT")
    world.store.add(link, "address", address, uses=[address["subnetwork"]] if internal else [])
    pool.hold(address["address"], link)


def promote(world: World, vm: Link, ip: str, subnetwork: Link | None) -> Link:
    """The Address that keeps a VM's IP, reserved now if the IP was ephemeral."""
    address: Json = {"address": ip} | ({"subnetwork": subnetwork} if subnetwork else {})
    if existing := pool_of(world, address).holder(ip, "addresses"):
        return existing
    link = region_scope(vm.project, vm.region) / "addresses" / f"{vm.name[:50]}-{world.random.getrandbits(48):012x}"
    reserve(world, link, address)
    return link


def user_of(world: World, address: Json) -> Link | None:
    return pool_of(world, address).holder(address["address"], "instances")


def unreserve(world: World, address: Json) -> None:
    pool_of(world, address).release(address["address"], address["selfLink"])
    world.store.remove(address["selfLink"])


def fingerprinted(nic: Json) -> Json:
    return nic | {"fingerprint": fingerprint(omit(nic, "fingerprint"))}


def _ips_of(world: World, nic: Json) -> Iterator[tuple[IpPool, str]]:
    if "networkIP" in nic:
        yield world.internal_ips[nic["subnetwork"]], nic["networkIP"]
    for access in nic.get("accessConfigs", []):
        if "natIP" in access:
            yield world.external_ips, access["natIP"]


def _choose_internal_ip(world: World, vm: Link, nic: Fields) -> str:
    subnetwork, wanted = nic.get("subnetwork"), nic.get("networkIP")
    pool = world.internal_ips[subnetwork]
    first = ip = _choose_ip(world, vm, pool, wanted, f"{nic.path}.networkIP")
    while holder := _alias_holder(world, subnetwork, ip):
        nic.refuse("networkIP", wanted, f"It lies in an alias IP range of '{holder}'.")
        if (ip := pool.next_free()) == first:
            raise ip_space_exhausted(subnetwork)
    return ip


def _subnetwork_for(world: World, vm: Link, nic: Json, field: str) -> Json:
    if "subnetwork" in nic:
        if nic["subnetwork"].region != vm.region:
            raise invalid(f"{field}.subnetwork", nic["subnetwork"], "It must be in the same region as the instance.")
        return world.lookup(nic["subnetwork"])
    # An attachment may be another party's, which cannot exist here.
    path = nic.get("networkAttachment", "").partition("projects/")[2]
    if "/networkAttachments/" in path and (attachment := world.store.find(Link(f"projects/{path}"))):
        return world.lookup(attachment["subnetworks"][0])
    link = nic.get("network") or global_scope(vm.project) / "networks/default"
    if not world.lookup(link).get("autoCreateSubnetworks"):
        raise invalid(field, link, "Subnetwork should be specified for custom subnetmode network")
    return world.lookup(region_scope(link.project, vm.region) / "subnetworks" / link.name)


def _choose_ip(world: World, vm: Link, pool: IpPool, wanted: str | None, field: str) -> str:
    if wanted is None:
        return pool.next_free()
    if "/" in wanted:
        wanted = str(world.store.get(world.resolve(wanted, "addresses", vm.project, field))["address"])
    if (address := pool.holder(wanted, "addresses")) and not address.region:
        raise invalid(field, wanted, "A global address cannot be assigned to an instance.")
    if user := pool.holder(wanted, "forwardingRules") or (address and next(iter(world.store.users(address)), None)):
        raise invalid(field, wanted, f"The IP address is already being used by '{user}'.")
    if pool.holder(wanted, "instances") != vm:
        pool.check_available(wanted, "instances", field)
    return wanted


def _plan_aliases(world: World, vm: Link, nic: Fields, subnetwork: Json) -> None:
    """Give each alias its CIDR range: the one it names, or the last free one of the size that it names."""
    if not nic.get("aliasIpRanges"):
        return
    nic.refuse("aliasIpRanges", "networkIP" not in nic.document, "An interface without IPv4 has no alias ranges.")
    primary = IPv4Network(subnetwork["ipCidrRange"])
    secondaries = (entry for entry in subnetwork.get("secondaryIpRanges", []) if entry.get("ipVersion") != "IPV6")
    parents = {entry.get("rangeName"): entry.get("ipCidrRange") for entry in secondaries}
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


def _alias_holder(world: World, subnetwork: Link, ip: str) -> Link | None:
    held = world.alias_ranges.get(subnetwork, {})
    return next((holder for network, holder in held.items() if IPv4Address(ip) in network), None)


def _plan_ipv6(world: World, vm: Link, nic: Fields, subnetwork: Json) -> None:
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
        document.setdefault("ipv6AccessConfigs", [default_ipv6_access_config({})])
        document["ipv6AccessType"] = "EXTERNAL"
        for access in nic.each("ipv6AccessConfigs"):
            _choose_ipv6(world, vm, access, "externalIpv6", parent)
            access.document["externalIpv6PrefixLength"] = _IPV6_PREFIX
    else:
        nic.refuse("ipv6AccessConfigs", nic.get("ipv6AccessConfigs"), "The subnetwork's IPv6 range is internal.")
        _choose_ipv6(world, vm, nic, "ipv6Address", parent)
        document.update(ipv6AccessType="INTERNAL", internalIpv6PrefixLength=_IPV6_PREFIX)


def _plan_ipv6_aliases(world: World, vm: Link, nic: Fields, subnetwork: Json) -> None:
    """Each is a /96 of a secondary IPv6 range of the subnetwork, or else of its primary one."""
    if not nic.get("aliasIpv6Ranges"):
        return
    nic.refuse("aliasIpv6Ranges", nic.get("stackType") == "IPV4_ONLY", "An IPV4_ONLY interface has no IPv6 ranges.")
    secondaries = (entry for entry in subnetwork.get("secondaryIpRanges", []) if entry.get("ipVersion") == "IPV6")
    parents = {entry["rangeName"]: entry.get("ipCidrRange") for entry in secondaries}
    parents[None] = subnetwork.get("externalIpv6Prefix") or subnetwork["internalIpv6Prefix"]
    for alias in nic.each("aliasIpv6Ranges"):
        parent = parents.get(alias.get("subnetworkRangeName"))
        alias.refuse("subnetworkRangeName", not parent, "The subnetwork has no such IPv6 range.")
        start, _, length = alias.need("ipCidrRange").partition("/")
        alias.refuse("ipCidrRange", length != str(_IPV6_PREFIX), f"Must be a /{_IPV6_PREFIX} range or netmask.")
        if not start:
            del alias.document["ipCidrRange"]
        _choose_ipv6(world, vm, alias, "ipCidrRange", IPv6Network(str(parent), strict=False))
        alias.document["ipCidrRange"] = f"{spell_ipv6(IPv6Address(alias.get('ipCidrRange')))}/{_IPV6_PREFIX}"
    held = list(_ipv6_of(nic.document))
    nic.refuse("aliasIpv6Ranges", len(set(held)) < len(held), "The ranges of an interface must not overlap.")


def _hold_ranges(world: World, vm: Link, nic: Json) -> None:
    for alias in nic.get("aliasIpRanges", []):
        world.alias_ranges.setdefault(nic["subnetwork"], {})[IPv4Network(alias["ipCidrRange"])] = vm
    for address in _ipv6_of(nic):
        world.ipv6_users[address] = vm


def _release_ranges(world: World, nic: Json) -> None:
    for alias in nic.get("aliasIpRanges", []):
        world.alias_ranges[nic["subnetwork"]].pop(IPv4Network(alias["ipCidrRange"]), None)
    for address in _ipv6_of(nic):
        world.ipv6_users.pop(address, None)


def _ipv6_of(nic: Json) -> Iterator[IPv6Address]:
    texts = [nic.get("ipv6Address"), *(access.get("externalIpv6") for access in nic.get("ipv6AccessConfigs", []))]
    texts += [alias["ipCidrRange"].partition("/")[0] for alias in nic.get("aliasIpv6Ranges", [])]
    return (IPv6Address(text) for text in texts if text)


def _choose_ipv6(world: World, vm: Link, owner: Fields, field: str, parent: IPv6Network) -> None:
    text = owner.get(field)
    if text is None:
        # One of 2**32 ranges at random: a clash is too rare to look for.
        chosen = parent[world.random.randrange(1, parent.num_addresses >> 32) << 32]
        owner.document[field] = spell_ipv6(chosen)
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
        raise ip_space_exhausted(subnetwork)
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
