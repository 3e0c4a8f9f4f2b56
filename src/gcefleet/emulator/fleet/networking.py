"""Network interfaces of VMs, and static addresses."""

from collections.abc import Iterator

from gcefleet.emulator.documents import Json, clone, fill, fingerprint, omit
from gcefleet.emulator.errors import invalid
from gcefleet.emulator.fleet import ranges
from gcefleet.emulator.links import Link, global_scope, region_scope
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.world import World
from gcefleet.emulator.world.ips import IpPool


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
    ranges.plan_aliases(world, vm, fields, subnetwork)
    ranges.plan_ipv6(world, vm, fields, subnetwork)
    return _fingerprinted(nic)


def without_ephemeral_ips(world: World, nic: Json) -> Json:
    """The interface of a VM that is not running: only a reserved external IP stays."""
    bare: Json = clone(nic)
    for access in bare.get("accessConfigs", []):
        if not world.external_ips.holder(access.get("natIP"), "addresses"):
            access.pop("natIP", None)
    return _fingerprinted(bare)


def hold(world: World, vm: Link, nic: Json) -> None:
    for pool, ip in _ips_of(world, nic):
        pool.hold(ip, vm)
    ranges.hold(world, vm, nic)


def release(world: World, vm: Link, nic: Json) -> None:
    for pool, ip in _ips_of(world, nic):
        pool.release(ip, vm)
    ranges.release(world, nic)


def default_access_config(access: Json) -> Json:
    return fill(access, kind="compute#accessConfig", type="ONE_TO_ONE_NAT", name="external-nat", networkTier="PREMIUM")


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


def _fingerprinted(nic: Json) -> Json:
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
    while holder := ranges.alias_holder(world, subnetwork, ip):
        nic.refuse("networkIP", wanted, f"It lies in an alias IP range of '{holder}'.")
        if (ip := pool.next_free()) == first:
            raise ranges.exhausted(subnetwork)
    return ip


def _subnetwork_for(world: World, vm: Link, nic: Json, field: str) -> Json:
    if "subnetwork" in nic:
        if nic["subnetwork"].region != vm.region:
            raise invalid(f"{field}.subnetwork", nic["subnetwork"], "It must be in the same region as the instance.")
        return world.lookup(nic["subnetwork"])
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
    if pool.holder(wanted, "instances") != vm:
        pool.check_available(wanted, "instances", field)
    return wanted
