"""VMs: making, changing and removing them, with all that they hold."""

from gcefleet.emulator import errors
from gcefleet.emulator.catalog.machines import cpu_platform, family_of
from gcefleet.emulator.documents import Json, clone, fill, omit, pick
from gcefleet.emulator.fleet import disks, networking
from gcefleet.emulator.links import Link, last_segment
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.machines import check_machine
from gcefleet.emulator.rules.properties import check_placement, is_compact
from gcefleet.emulator.world import World

_MAX_VMS_IN_SPREAD_POLICY = 256
_STATUS_TIMESTAMPS = {
    "RUNNING": "lastStartTimestamp",
    "TERMINATED": "lastStopTimestamp",
    "SUSPENDED": "lastSuspendedTimestamp",
}


def create(world: World, link: Link, properties: Json) -> Json:
    """Make a PENDING VM from properties in the form that a template has, or fail and change nothing."""
    if world.store.find(link):
        raise errors.already_exists(link)
    policies = _check(world, link, properties)
    interfaces = [
        networking.plan_interface(world, link, nic, f"resource.networkInterfaces[{index}]")
        for index, nic in enumerate(properties["networkInterfaces"])
    ]
    attachments = disks.plan_attachments(world, link, properties["machineType"], properties["disks"])

    vm: Json = clone(omit(properties, "disks", "networkInterfaces", "resourceManagerTags"))
    vm.update(
        status="PENDING",
        disks=[disks.attach(world, attachment) for attachment in attachments],
        networkInterfaces=[],
        resourcePolicies=[policy["selfLink"] for policy in policies],
        deletionProtection=False,
        startRestricted=False,
        resourceStatus={"scheduling": {}},
    )
    for accelerator in vm.get("guestAccelerators", []):
        accelerator["acceleratorType"] = link.scope / "acceleratorTypes" / last_segment(accelerator["acceleratorType"])
    if {"type": "UEFI_COMPATIBLE"} in vm["disks"][0].get("guestOsFeatures", []):
        shielded = vm.setdefault("shieldedInstanceConfig", {})
        fill(shielded, enableSecureBoot=False, enableVtpm=True, enableIntegrityMonitoring=True)
        vm["shieldedInstanceIntegrityPolicy"] = {"updateAutoLearnPolicy": True}
    world.store.add(link, "instance", vm)
    _set_machine_type(vm, properties["machineType"])
    _set_interfaces(world, vm, interfaces)
    _record_uses(world, vm)
    return vm


def update(world: World, vm: Json, properties: Json) -> None:
    """Take over from the properties what can change without a new VM, or fail and change nothing."""
    link = vm["selfLink"]
    _check(world, link, properties)
    interfaces = [
        networking.plan_interface(world, link, _keeping_ips(wanted, nic), f"resource.networkInterfaces[{index}]")
        for index, (wanted, nic) in enumerate(
            zip(properties["networkInterfaces"], vm["networkInterfaces"], strict=True)
        )
    ]
    attached = {entry["deviceName"]: entry for entry in vm["disks"]}
    kept = {
        wanted["deviceName"]: entry | pick(wanted, "autoDelete", "mode", "index")
        for wanted in properties["disks"]
        if (entry := attached.get(wanted["deviceName"])) and _is_same_disk(wanted, entry)
    }
    missing = [wanted for wanted in properties["disks"] if wanted["deviceName"] not in kept]
    attachments = disks.plan_attachments(world, link, properties["machineType"], missing)

    entries = [*kept.values(), *(disks.attach(world, attachment) for attachment in attachments)]
    vm["disks"] = sorted(entries, key=lambda entry: entry["index"])
    vm.update({key: clone(properties.get(key, {})) for key in ("metadata", "labels", "tags")})
    _set_machine_type(vm, properties["machineType"])
    _set_interfaces(world, vm, interfaces)
    _record_uses(world, vm)
    for device, entry in attached.items():
        if device not in kept:
            disks.release(world, entry, delete=entry["autoDelete"])


def detach_disk(world: World, vm: Json, entry: Json) -> None:
    vm["disks"].remove(entry)
    _record_uses(world, vm)
    disks.release(world, entry, delete=False)


def set_status(world: World, vm: Json, status: str) -> None:
    """A VM takes up capacity from the moment it is staged until it is stopped or suspended."""
    link = vm["selfLink"]
    vm["status"] = status
    if status in _STATUS_TIMESTAMPS:
        vm[_STATUS_TIMESTAMPS[status]] = world.clock.timestamp()
    if status in ("STAGING", "RUNNING"):
        world.capacity.hold(link, link.zone, family_of(vm["machineType"]))
    elif status in ("TERMINATED", "SUSPENDED"):
        world.capacity.release(link)


def destroy(world: World, vm: Json) -> None:
    _set_interfaces(world, vm, [])
    world.capacity.release(vm["selfLink"])
    world.store.remove(vm["selfLink"])
    for entry in vm["disks"]:
        disks.release(world, entry, delete=entry["autoDelete"])


def _check(world: World, link: Link, properties: Json) -> list[Json]:
    fields = Fields(properties)
    policies = disks.find_policies(world, link, fields)
    check_placement(fields, policies)
    check_machine(fields, policies)
    for policy in policies:
        spreads = "groupPlacementPolicy" in policy and not is_compact(policy["groupPlacementPolicy"])
        full = world.store.count_users(policy["selfLink"]) >= _MAX_VMS_IN_SPREAD_POLICY
        why = f"A spread placement policy holds at most {_MAX_VMS_IN_SPREAD_POLICY} VMs."
        fields.refuse("resourcePolicies", spreads and full and not world.store.find(link), why)
    return policies


def _is_same_disk(wanted: Json, attached: Json) -> bool:
    if "source" in wanted:
        return last_segment(wanted["source"]) == last_segment(attached.get("source", ""))
    return bool(wanted["type"] == attached["type"])


def _keeping_ips(wanted: Json, current: Json) -> Json:
    nic: Json = clone(wanted)
    nic.setdefault("networkIP", current["networkIP"])
    for access, had in zip(nic.get("accessConfigs", []), current.get("accessConfigs", []), strict=False):
        access.setdefault("natIP", had["natIP"])
    return nic


def _set_machine_type(vm: Json, name: str) -> None:
    vm["machineType"] = vm["selfLink"].scope / "machineTypes" / name
    vm["cpuPlatform"] = vm.get("minCpuPlatform") or cpu_platform(family_of(name))


def _set_interfaces(world: World, vm: Json, interfaces: list[Json]) -> None:
    for nic in vm["networkInterfaces"]:
        for pool, ip in networking.ips_of(world, nic):
            pool.release(ip, vm["selfLink"])
    vm["networkInterfaces"] = interfaces
    for nic in interfaces:
        for pool, ip in networking.ips_of(world, nic):
            pool.hold(ip, vm["selfLink"])


def _record_uses(world: World, vm: Json) -> None:
    sources = [entry["source"] for entry in vm["disks"] if "source" in entry]
    subnetworks = [nic["subnetwork"] for nic in vm["networkInterfaces"]]
    world.store.set_uses(vm["selfLink"], [*sources, *subnetworks, *vm["resourcePolicies"]])
