"""Turns a resource as the API shows it into the document that the emulator would have stored."""

from collections.abc import Callable, Iterable

from gcefleet.emulator.cloning.references import settable_links
from gcefleet.emulator.documents import Json, dig, fill, pick
from gcefleet.emulator.fleet import defaults, networking
from gcefleet.emulator.fleet.reservations import fill_reservation
from gcefleet.emulator.links import Link
from gcefleet.emulator.services.groups.autoscalers import fill_autoscaling_policy
from gcefleet.emulator.services.networks import fill_firewall
from gcefleet.emulator.world import World, fill_network, fill_subnetwork
from gcefleet.emulator.world.ips import IpPool


def keep(world: World, resource: Json) -> None:
    link = resource["selfLink"]
    if "id" not in resource:
        resource["id"] = world.store.new_id()
    fill(resource, creationTimestamp=world.clock.timestamp(), **link.location)
    resource.pop("labelFingerprint", None)
    uses = _BY_COLLECTION.get(link.parent.name, _plain)(world, resource)
    world.store.keep(resource, uses)


def drop(document: Json, *fields: str) -> None:
    """For what a read works out afresh."""
    for field in fields:
        document.pop(field, None)


def metadata_of(properties: Json) -> dict[str, str]:
    return {item["key"]: item.get("value", "") for item in dig(properties, "metadata.items", ())}


def complete_properties(properties: Json) -> None:
    """Of a VM or a template. Old ones lack fields that Google now always fills in."""
    fill(properties, disks=[], networkInterfaces=[], scheduling={})
    for index, disk in enumerate(properties["disks"]):
        defaults.complete_attached_disk(disk, disk.get("index", index))
    for index, nic in enumerate(properties["networkInterfaces"]):
        nic.setdefault("name", f"nic{index}")


# Each of these completes a document in place, and returns what it keeps in use.


def _plain(world: World, resource: Json) -> Iterable[Link]:
    return list(settable_links(resource))


def _independent(world: World, resource: Json) -> Iterable[Link]:
    """It names what it was made from, which may go."""
    return ()


def _network(world: World, network: Json) -> Iterable[Link]:
    drop(fill_network(fill(network, autoCreateSubnetworks=False)), "subnetworks")
    drop(network["routingConfig"], "effectiveBgpAlwaysCompareMed", "effectiveBgpInterRegionCost")
    return ()


def _subnetwork(world: World, subnetwork: Json) -> Iterable[Link]:
    link = subnetwork["selfLink"]
    drop(fill_subnetwork(subnetwork), "fingerprint")
    world.internal_ips[link] = IpPool(link, subnetwork.get("ipCidrRange") or "0.0.0.0/32")
    return [subnetwork["network"]]


def _firewall(world: World, rule: Json) -> Iterable[Link]:
    return [fill_firewall(rule)["network"]]


def _address(world: World, address: Json) -> Iterable[Link]:
    drop(fill(address, addressType="EXTERNAL"), "status")
    if ":" in address.get("address", ""):
        address.setdefault("ipVersion", "IPV6")
    if address.get("ipVersion") != "IPV6" and "network" not in address:
        pool = networking.pool_of(world, address)
        address["address"] = address.get("address") or pool.next_free()  # One that is still being reserved has none.
        pool.hold(address["address"], address["selfLink"])
    return pick(address, "network", "subnetwork").values()


def _disk(world: World, disk: Json) -> Iterable[Link]:
    drop(fill(disk, resourcePolicies=[]), "users")
    return list(disk["resourcePolicies"])


def _template(world: World, template: Json) -> Iterable[Link]:
    complete_properties(template.setdefault("properties", {}))
    return ()


def _vm(world: World, vm: Json) -> Iterable[Link]:
    """What it uses is recorded when it takes its IPs."""
    drop(vm, "fingerprint", "shieldedVmConfig", "shieldedVmIntegrityPolicy")
    complete_properties(fill(vm, resourcePolicies=[], deletionProtection=False, resourceStatus={}))
    vm["resourceStatus"].setdefault("scheduling", {})
    for field in ("metadata", "tags"):
        vm[field] = {"items": dig(vm, f"{field}.items", [])}
    return ()


def _instance_group(world: World, group: Json) -> Iterable[Link]:
    drop(fill(group, vmIds=[]), "size", "fingerprint", "subnetwork")
    return pick(group, "network").values()


def _autoscaler(world: World, autoscaler: Json) -> Iterable[Link]:
    drop(autoscaler, "status", "statusDetails", "recommendedSize", "scalingScheduleStatus")
    # In an answer, a limit that is left out is a zero, and not the default of a request.
    fill_autoscaling_policy(fill(autoscaler.setdefault("autoscalingPolicy", {}), minNumReplicas=0, maxNumReplicas=0))
    return [autoscaler["target"]]


def _target_pool(world: World, pool: Json) -> Iterable[Link]:
    fill(pool, instances=[], healthChecks=[])
    return [*pool["healthChecks"], *pick(pool, "backupPool", "securityPolicy").values()]


def _reservation(world: World, reservation: Json) -> Iterable[Link]:
    drop(fill_reservation(reservation)["shareSettings"], "projects")
    return list(reservation.get("resourcePolicies", {}).values())


_BY_COLLECTION: dict[str, Callable[[World, Json], Iterable[Link]]] = {
    "addresses": _address,
    "autoscalers": _autoscaler,
    "disks": _disk,
    "firewalls": _firewall,
    "futureReservations": _independent,
    "images": _independent,
    "instanceGroups": _instance_group,
    "instanceTemplates": _template,
    "instances": _vm,
    "networks": _network,
    "reservations": _reservation,
    "resizeRequests": _independent,
    "snapshots": _independent,
    "subnetworks": _subnetwork,
    "targetPools": _target_pool,
}
