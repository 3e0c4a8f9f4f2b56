"""Makes up what copied resources cannot do without, where the source would not show it."""

from collections.abc import Iterator
from ipaddress import IPv4Network, IPv6Network

from gcefleet.emulator.cloning.references import link_in, named_reservations
from gcefleet.emulator.cloning.snapshot import Snapshot
from gcefleet.emulator.documents import Json, dig, pick
from gcefleet.emulator.fleet.images import is_family
from gcefleet.emulator.links import Link, global_scope, last_segment, region_scope


def add_substitutes(snapshot: Snapshot) -> list[Link]:
    """Returns what it has made up."""
    made = [*_subnetworks(snapshot), *_images(snapshot), *_reservations(snapshot)]
    networks = {each["network"] for each in (*snapshot.all("subnetworks"), *dict(made).values()) if "network" in each}
    networks |= {link for link in snapshot.denied if link.parent.name == "networks"}
    made += [(link, {"autoCreateSubnetworks": False}) for link in sorted(networks - snapshot.resources.keys())]
    for link, document in made:
        snapshot.resources[link] = document | link.location | {"name": link.name, "selfLink": link}
    return [link for link, _ in made]


def _subnetworks(snapshot: Snapshot) -> Iterator[tuple[Link, Json]]:
    users: dict[Link, list[Json]] = {}
    for vm in snapshot.all("instances"):
        link = vm["selfLink"]
        for nic in vm.get("networkInterfaces", ()):
            if "subnetwork" not in nic:  # A legacy network has none, but the emulator hands out IPs by subnetwork.
                network = nic.setdefault("network", global_scope(link.project) / "networks/unknown")
                nic["subnetwork"] = region_scope(network.project, link.region) / "subnetworks" / network.name
            users.setdefault(nic["subnetwork"], []).append(nic)
    for address in snapshot.all("addresses"):
        if "subnetwork" in address:
            ip = address.get("address", ":")
            users.setdefault(address["subnetwork"], []).append({} if ":" in ip else {"networkIP": ip})
    for template in snapshot.all("instanceTemplates"):
        for nic in dig(template, "properties.networkInterfaces", ()):
            if nic.get("subnetwork") in snapshot.denied:
                users.setdefault(nic["subnetwork"], []).append(nic)
    for link, nics in users.items():
        if link not in snapshot.resources:
            yield link, _subnetwork_around(link, nics)


def _subnetwork_around(link: Link, nics: list[Json]) -> Json:
    ranges: dict[str | None, list[str]] = {None: [nic["networkIP"] for nic in nics if "networkIP" in nic]}
    for alias in (alias for nic in nics for alias in nic.get("aliasIpRanges", ())):
        ranges.setdefault(alias.get("subnetworkRangeName"), []).append(alias["ipCidrRange"])
    network = next((nic["network"] for nic in nics if "network" in nic), None)
    subnetwork = {
        "network": network or global_scope(link.project) / "networks" / link.name,
        "ipCidrRange": _range_around(ranges.pop(None), 20),
        "secondaryIpRanges": [{"rangeName": name, "ipCidrRange": _range_around(ranges[name], 14)} for name in ranges],
    }
    for nic in nics:
        external = next((access.get("externalIpv6") for access in nic.get("ipv6AccessConfigs", ())), None)
        if ip := external or nic.get("ipv6Address"):
            prefix = str(IPv6Network(f"{ip}/64", strict=False))
            subnetwork["externalIpv6Prefix" if external else "internalIpv6Prefix"] = prefix
            subnetwork.update(pick(nic, "stackType", "ipv6AccessType"), ipv6CidrRange=prefix)
    return subnetwork


def _range_around(texts: list[str], longest_prefix: int) -> str:
    # A template may give only a netmask, or the link of an address.
    parts = [IPv4Network(text, strict=False) for text in texts if text[:1].isdigit()] or [IPv4Network("10.0.0.0")]
    low, high = min(int(part[0]) for part in parts), max(int(part[-1]) for part in parts)
    return str(IPv4Network((low, min(longest_prefix, 32 - (low ^ high).bit_length())), strict=False))


def _images(snapshot: Snapshot) -> Iterator[tuple[Link, Json]]:
    """A group makes its disks as a service account, which may read an image that the user may not."""
    families = {image["selfLink"].parent / "family" / image.get("family", "") for image in snapshot.all("images")}
    for link in sorted(snapshot.denied - families):
        image = {"status": "READY", "diskSizeGb": "10"}
        if is_family(link):
            newest = snapshot.families[link] = link.parent.parent / f"{link.name[:52]}-substitute"
            yield newest, image | {"family": link.name}
        elif link.parent.name == "images":
            yield link, image


def _reservations(snapshot: Snapshot) -> Iterator[tuple[Link, Json]]:
    """Each is as large as the VMs that are known to use it."""
    consumers: dict[Link, list[Json]] = {}
    for vm in snapshot.all("instances"):
        consumed = link_in(dig(vm, "resourceStatus.reservationConsumptionInfo.consumedReservation", ""))
        for link in snapshot.denied.intersection([consumed, *named_reservations(snapshot, vm)]):
            consumers.setdefault(link, []).append(vm)
    for link, vms in consumers.items():
        example, count = vms[0], str(len(vms))
        shape = pick(example, "minCpuPlatform", "guestAccelerators") | {
            "machineType": last_segment(example["machineType"]),
            "localSsds": [
                pick(disk, "interface") for disk in example.get("disks", ()) if disk.get("type") == "SCRATCH"
            ],
        }
        yield (
            link,
            {
                "specificReservation": {"count": count, "inUseCount": count, "instanceProperties": shape},
                "specificReservationRequired": link in named_reservations(snapshot, example),
                "shareSettings": {"shareType": "ORGANIZATION"},
            },
        )
