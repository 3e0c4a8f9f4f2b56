"""VMs: making, changing and removing them with all that they hold, and ending them at their time limit."""

from gcefleet.emulator import errors
from gcefleet.emulator.catalog.machines import as_shown, cpu_platform, family_of
from gcefleet.emulator.documents import Json, clone, dig, fill, omit, pick
from gcefleet.emulator.fields import Fields, millis_of, text_of
from gcefleet.emulator.fleet import defaults, disks, networking, supply, topology
from gcefleet.emulator.links import Link, last_segment
from gcefleet.emulator.rules.instances import check_domain_has_policy, check_placement, is_compact
from gcefleet.emulator.rules.machines import check_architecture, check_machine
from gcefleet.emulator.world import World
from gcefleet.emulator.world.clock import task

_MAX_VMS_IN_SPREAD_POLICY = 256
_OF_THE_HOST = ("physicalHost", "physicalHostTopology", "upcomingMaintenance")
_STATUS_TIMESTAMPS = {
    "RUNNING": "lastStartTimestamp",
    "TERMINATED": "lastStopTimestamp",
    "SUSPENDED": "lastSuspendedTimestamp",
}


def create(world: World, link: Link, properties: Json) -> Json:
    """Make a PENDING VM from properties in the form that a template has, or fail and change nothing."""
    if world.store.find(link):
        raise errors.already_exists(link)
    policies = check(world, link, properties)
    check_domain_has_policy(Fields(properties), policies)
    supply.check_bound(world, link.scope, properties)
    interfaces = [
        networking.plan_interface(world, link, nic, f"resource.networkInterfaces[{index}]")
        for index, nic in enumerate(properties["networkInterfaces"])
    ]
    attachments = disks.plan_attachments(
        world, link, properties["machineType"], defaults.disks_of(world.catalog, properties)
    )
    for boot in (each for each in attachments if each.entry.get("boot")):
        check_architecture(properties["machineType"], boot.new_disk or world.store.get(boot.entry["source"]))

    vm: Json = clone(omit(properties, "disks", "networkInterfaces", "resourceManagerTags"))
    vm.update(
        status="PENDING",
        disks=[disks.attach(world, attachment) for attachment in attachments],
        networkInterfaces=[],
        startRestricted=False,
        resourceStatus={"scheduling": {}},
    )
    complete(world, link, vm, policies)
    for policy in policies:
        if domains := dig(policy, "groupPlacementPolicy.availabilityDomainCount"):
            next_domain = world.store.count_users(policy["selfLink"]) % domains + 1
            vm["resourceStatus"]["scheduling"]["availabilityDomain"] = (
                dig(vm, "scheduling.availabilityDomain") or next_domain
            )
    world.store.add(link, "instance", vm)
    set_interfaces(world, vm, interfaces)
    record_uses(world, vm)
    if world.history:
        world.history.vm_made(vm, [each.entry["source"] for each in attachments if each.new_disk])
    return vm


def update(world: World, vm: Json, properties: Json) -> None:
    """Take over from the properties what can change without a new VM, or fail and change nothing."""
    link = vm["selfLink"]
    check(world, link, properties)
    interfaces = [
        networking.plan_interface(world, link, _keeping_ips(wanted, nic), f"resource.networkInterfaces[{index}]")
        for index, (wanted, nic) in enumerate(
            zip(properties["networkInterfaces"], vm["networkInterfaces"], strict=True)
        )
    ]
    attached = {entry["deviceName"]: entry for entry in vm["disks"]}
    wanted_disks = defaults.disks_of(world.catalog, properties)
    kept = {
        wanted["deviceName"]: entry | pick(wanted, "autoDelete", "mode", "index")
        for wanted in wanted_disks
        if (entry := attached.get(wanted["deviceName"])) and _is_same_disk(wanted, entry)
    }
    missing = [wanted for wanted in wanted_disks if wanted["deviceName"] not in kept]
    attachments = disks.plan_attachments(world, link, properties["machineType"], missing)

    entries = [*kept.values(), *(disks.attach(world, attachment) for attachment in attachments)]
    vm["disks"] = sorted(entries, key=lambda entry: entry["index"])
    vm.update({key: clone(properties.get(key, {})) for key in ("metadata", "labels", "tags")})
    vm.update(machineType=properties["machineType"], guestAccelerators=properties.get("guestAccelerators", []))
    _complete_machine(world, link, vm)
    set_interfaces(world, vm, interfaces)
    record_uses(world, vm)
    for device, entry in attached.items():
        if device not in kept:
            disks.release(world, entry, delete=entry["autoDelete"])


def set_disks(world: World, vm: Json, attachments: list[disks.Attachment]) -> None:
    """The disks that are left out are detached, not deleted."""
    before = {entry.get("source"): entry for entry in vm["disks"]}
    entries = [new.entry if new.entry.get("source") in before else disks.attach(world, new) for new in attachments]
    vm["disks"] = sorted(entries, key=lambda entry: entry["index"])
    record_uses(world, vm)
    for source in before.keys() - {entry.get("source") for entry in entries}:
        disks.release(world, before[source], delete=False)


def show_status(world: World, vm: Json, status: str) -> None:
    """Change the status alone."""
    was, vm["status"] = vm["status"], status
    if world.history:
        world.history.status_changed(vm, was)


def set_status(world: World, vm: Json, status: str) -> None:
    """A VM takes up capacity from the moment it is staged until it is stopped or suspended."""
    show_status(world, vm, status)
    if status in _STATUS_TIMESTAMPS:
        vm[_STATUS_TIMESTAMPS[status]] = world.clock.timestamp()
    if status == "RUNNING":
        topology.locate(world, vm)
    else:
        vm["resourceStatus"]["scheduling"].pop("terminationTimestamp", None)
        for field in _OF_THE_HOST:
            vm["resourceStatus"].pop(field, None)
    if status in ("STAGING", "RUNNING"):
        supply.take(world, vm)
    elif status in ("TERMINATED", "SUSPENDED"):
        supply.release(world, vm)


def power_off(world: World, vm: Json, status: str) -> None:
    """`status` is TERMINATED or SUSPENDED."""
    set_status(world, vm, status)
    set_interfaces(world, vm, [networking.without_ephemeral_ips(world, nic) for nic in vm["networkInterfaces"]])


def rename(world: World, vm: Json, name: str) -> None:
    """For a stopped VM, which holds no machine. Its disks keep their names."""
    old, interfaces = vm["selfLink"], vm["networkInterfaces"]
    if world.store.find(old.parent / name):
        raise errors.already_exists(old.parent / name)
    set_interfaces(world, vm, [])
    world.transitions.pop(old, None)
    world.store.rename(old, name)
    set_interfaces(world, vm, interfaces)
    world.quota.charge(old, {})
    world.quota.charge(vm["selfLink"], supply.INSTANCE)


def destroy(world: World, vm: Json) -> None:
    if world.history:
        world.history.vm_deleted(vm)
    set_interfaces(world, vm, [])
    supply.release(world, vm)
    world.quota.charge(vm["selfLink"], {})
    world.store.remove(vm["selfLink"])
    world.transitions.pop(vm["selfLink"], None)
    for entry in vm["disks"]:
        disks.release(world, entry, delete=entry["autoDelete"])


def check(world: World, link: Link, properties: Json) -> list[Json]:
    """Refuse what a VM cannot be, and return its resource policies."""
    fields = Fields(properties | {"disks": [disks.with_type(world, link, entry) for entry in properties["disks"]]})
    policies = disks.find_policies(world, link, fields)
    check_placement(fields, policies)
    check_machine(fields, policies, world.catalog)
    for boot in (each for each in (world.store.find(link) or {}).get("disks", []) if each.get("boot")):
        check_architecture(properties["machineType"], boot)
    for policy in policies:
        spreads = "groupPlacementPolicy" in policy and not is_compact(policy["groupPlacementPolicy"])
        full = world.store.count_users(policy["selfLink"]) >= _MAX_VMS_IN_SPREAD_POLICY
        why = f"A spread placement policy holds at most {_MAX_VMS_IN_SPREAD_POLICY} VMs."
        fields.refuse("resourcePolicies", spreads and full and link not in world.store.users(policy["selfLink"]), why)
    return policies


def complete(world: World, link: Link, vm: Json, policies: list[Json]) -> None:
    """Turn names into links, and add what the server works out from the other fields."""
    _complete_machine(world, link, vm)
    vm["resourcePolicies"] = [policy["selfLink"] for policy in policies]
    vm.setdefault("deletionProtection", False)
    vm["metadata"] = {"items": dig(vm, "metadata.items", [])}
    for account in vm.get("serviceAccounts", []):
        if account.get("email", "default") == "default":
            account["email"] = world.default_service_account(link.project)
    if any(
        disk["index"] == 0 and {"type": "UEFI_COMPATIBLE"} in disk.get("guestOsFeatures", []) for disk in vm["disks"]
    ):
        shielded = vm.setdefault("shieldedInstanceConfig", {})
        fill(shielded, enableSecureBoot=False, enableVtpm=True, enableIntegrityMonitoring=True)
        vm.setdefault("shieldedInstanceIntegrityPolicy", {"updateAutoLearnPolicy": True})


def _is_same_disk(wanted: Json, attached: Json) -> bool:
    if "source" in wanted:
        return last_segment(wanted["source"]) == last_segment(attached.get("source", ""))
    return bool(wanted["type"] == attached["type"])


def _keeping_ips(wanted: Json, current: Json) -> Json:
    nic: Json = clone(wanted)
    fill(nic, **pick(current, "networkIP", "ipv6Address"))
    nic.update(pick(current, "aliasIpRanges", "aliasIpv6Ranges", "ipv6AccessConfigs"))
    for access, had in zip(nic.get("accessConfigs", []), current.get("accessConfigs", []), strict=False):
        fill(access, **pick(had, "natIP"))
    return nic


def _complete_machine(world: World, link: Link, vm: Json) -> None:
    if vm.get("minCpuPlatform", "").lower() == "automatic":
        del vm["minCpuPlatform"]
    vm["guestAccelerators"] = defaults.accelerators(world.catalog, link, vm)
    vm["machineType"] = link.scope / "machineTypes" / as_shown(vm["machineType"])
    vm["cpuPlatform"] = vm.get("minCpuPlatform") or cpu_platform(family_of(vm["machineType"]))


def set_interfaces(world: World, vm: Json, interfaces: list[Json]) -> None:
    for nic in vm["networkInterfaces"]:
        networking.release(world, vm["selfLink"], nic)
    vm["networkInterfaces"] = interfaces
    for nic in interfaces:
        networking.hold(world, vm["selfLink"], nic)


def record_uses(world: World, vm: Json) -> None:
    sources = [entry["source"] for entry in vm["disks"] if "source" in entry]
    subnetworks = [nic["subnetwork"] for nic in vm["networkInterfaces"]]
    world.store.set_uses(vm["selfLink"], [*sources, *subnetworks, *vm["resourcePolicies"]])


def is_deleted_on_termination(vm: Json) -> bool:
    return bool(dig(vm, "scheduling.instanceTerminationAction") == "DELETE")


def terminate(world: World, vm: Json) -> None:
    """For a VM outside any group."""
    if is_deleted_on_termination(vm):
        destroy(world, vm)
    else:
        power_off(world, vm, "TERMINATED")


def start_countdown(world: World, vm: Json) -> int | None:
    """Call this when a VM has started to run. Returns when its time is up, if it has a limit."""
    scheduling = Fields(vm).part("scheduling")
    ends = [millis_of(end)] if (end := scheduling.get("terminationTime")) else []
    if seconds := scheduling.seconds("maxRunDuration"):
        ends.append(world.clock.millis + int(seconds * 1000))
    if not ends:
        return None
    stamp = vm["resourceStatus"]["scheduling"]["terminationTimestamp"] = text_of(min(ends))
    world.clock.at(min(ends), _expire(vm["selfLink"], stamp))
    return min(ends)


@task("vm.expire")
def _expire(world: World, link: Link, stamp: str) -> None:
    vm = world.store.find(link)
    if vm is None or dig(vm, "resourceStatus.scheduling.terminationTimestamp") != stamp:
        return
    if link in world.group_of_vm:
        return  # A group ends its members itself.
    if is_deleted_on_termination(vm):
        world.operations.record_system_event(vm, "deferredDelete", "Instance deleted by Compute Engine.")
    else:
        world.operations.record_system_event(vm, "deferredStop", "Instance stopped by Compute Engine.")
    terminate(world, vm)
