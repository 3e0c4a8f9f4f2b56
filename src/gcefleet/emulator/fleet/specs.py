"""What a member's VM is made from, which of its state is preserved, and how disruptive a change to either is."""

from gcefleet.emulator.documents import Json, clone, dig, fill, omit, pick
from gcefleet.emulator.fleet import defaults, disks, networking
from gcefleet.emulator.fleet.networking import default_access_config
from gcefleet.emulator.links import Link
from gcefleet.emulator.world import World
from gcefleet.emulator.world.group import Disruption, Group, Member, Spec, Version

MEMBERSHIP_KEYS = ("created-by", "instance-template")

# Any other property of a template needs a new VM.
_GENTLER = {
    "metadata": Disruption.REFRESH,
    "labels": Disruption.REFRESH,
    "tags": Disruption.REFRESH,
    "machineType": Disruption.RESTART,
}

IP_KINDS = ("internalIPs", "externalIPs")


def properties_of(world: World, group: Group, member: Member) -> Json:
    spec = member.spec
    properties: Json = clone(spec.version.template["properties"] | pick(member.selection, "minCpuPlatform"))
    properties["machineType"] = member.selection.get("machineTypes", [machine_type_of(group, spec.version)])[0]
    properties["disks"] = _disks_of(member)
    properties["labels"] = properties.get("labels", {}) | spec.all_instances.get("labels", {})
    metadata = (
        {item["key"]: item.get("value", "") for item in dig(properties, "metadata.items", [])}
        | spec.all_instances.get("metadata", {})
        | spec.preserved.get("metadata", {})
        | {"instance-template": _numbered(world, spec.version.template["selfLink"])}
        | {"created-by": _numbered(world, group.link)}
    )
    properties["metadata"] = {"items": [{"key": key, "value": value} for key, value in metadata.items()]}
    # The per-instance config comes last, because it wins over the stateful policy.
    for state in (member.from_policy, spec.preserved):
        _overlay_disks(properties["disks"], state)
        _overlay_ips(properties["networkInterfaces"], state)
    return properties


def machine_type_of(group: Group, version: Version) -> str:
    """With instance flexibility, the first type of the best-ranked selection."""
    return str(best_selection(group).get("machineTypes", [version.template["properties"]["machineType"]])[0])


def best_selection(group: Group) -> Json:
    selections = dig(group.manager, "instanceFlexibilityPolicy.instanceSelections", {}).values()
    usable: list[Json] = [selection for selection in selections if selection.get("machineTypes")]
    return min(usable, key=lambda selection: selection.get("rank", 0), default={})


def _disks_of(member: Member) -> list[Json]:
    """A selection's disk displaces the template's boot disk, or the one of its device name, or else is added."""
    merged: list[Json] = clone(member.spec.version.template["properties"]["disks"])
    for disk in clone(member.selection.get("disks", [])):
        names = [each["deviceName"] for each in merged]
        index = (
            0 if disk.get("boot") else names.index(name) if (name := disk.get("deviceName")) in names else len(names)
        )
        if index == 0:
            fill(disk, boot=True, deviceName=names[0])
        merged[index : index + 1] = [defaults.complete_attached_disk(disk, index)]
    return merged


def _numbered(world: World, link: Link) -> str:
    return link.replace(f"projects/{link.project}/", f"projects/{world.project_number(link.project)}/", 1)


def _overlay_disks(disks: list[Json], state: Json) -> None:
    by_device = {disk["deviceName"]: disk for disk in disks}
    for device, kept in state.get("disks", {}).items():
        if device not in by_device:
            by_device[device] = {"kind": "compute#attachedDisk", "deviceName": device, "index": len(disks)}
            disks.append(by_device[device])
        disk = fill(by_device[device], boot=False)
        disk.update(type="PERSISTENT", source=kept["source"], mode=kept["mode"], autoDelete=False)
        disk.pop("initializeParams", None)


def _overlay_ips(interfaces: list[Json], state: Json) -> None:
    for nic in interfaces:
        if ip := _ip(state, "internalIPs", nic):
            nic["networkIP"] = ip
        if ip := _ip(state, "externalIPs", nic):
            nic.setdefault("accessConfigs", [default_access_config({})])[0]["natIP"] = ip


def _ip(state: Json, kind: str, nic: Json) -> str | None:
    """A literal IP or the link of an Address."""
    address = state.get(kind, {}).get(nic["name"], {}).get("ipAddress", {})
    ip: str | None = address.get("address") or address.get("literal")
    return ip


def wanted_spec(group: Group, member: Member, version: Version) -> Spec:
    config = member.config
    return Spec(version, group.all_instances, config.preserved if config and not config.removed else {})


def is_outdated(member: Member, wanted: Spec) -> bool:
    has = member.spec
    return (has.version.key, has.all_instances, has.preserved) != (
        wanted.version.key,
        wanted.all_instances,
        wanted.preserved,
    )


def disruption_needed(member: Member, wanted: Spec) -> Disruption:
    if member.vm is None:
        return Disruption.NONE
    has = member.spec
    return max(
        _template_disruption(has.version.template["properties"], wanted.version.template["properties"]),
        Disruption.REFRESH if has.all_instances != wanted.all_instances else Disruption.NONE,
        _state_disruption(member.vm, has.preserved, wanted.preserved),
    )


def _template_disruption(old: Json, new: Json) -> Disruption:
    changed = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    levels = [_GENTLER.get(key, Disruption.REPLACE) for key in changed - {"disks"}]
    if "disks" in changed:
        levels.append(_disk_disruption(old["disks"], new["disks"]))
    return max(levels, default=Disruption.NONE)


def _disk_disruption(old: list[Json], new: list[Json]) -> Disruption:
    """Additional persistent disks can come and go; a changed disk, the boot disk or a Local SSD cannot."""
    before, after = ({disk["deviceName"]: omit(disk, "index") for disk in disks} for disks in (old, new))
    for device in before.keys() | after.keys():
        sides = [side[device] for side in (before, after) if device in side]
        fixed = sides[0]["boot"] or sides[0]["type"] == "SCRATCH"
        if sides[0] != sides[-1] or (len(sides) == 1 and fixed):
            return Disruption.REPLACE
    return Disruption.REFRESH


def _state_disruption(vm: Json, old: Json, new: Json) -> Disruption:
    if old == new:
        return Disruption.NONE
    boot = vm["disks"][0]
    wanted_boot = new.get("disks", {}).get(boot["deviceName"])
    if wanted_boot and pick(wanted_boot, "source") != pick(boot, "source"):
        return Disruption.REPLACE
    for nic in vm["networkInterfaces"]:
        path = f"internalIPs.{nic['name']}.ipAddress"
        if dig(old, path) != dig(new, path) and dig(new, f"{path}.literal") != nic.get("networkIP"):
            return Disruption.REPLACE
    return Disruption.REFRESH


def apply_stateful_policy(world: World, group: Group, member: Member) -> None:
    """Note which of the VM's disks and IPs the stateful policy keeps. This never disrupts the VM."""
    if member.vm is None:
        return
    policy = group.stateful_policy
    own = member.spec.preserved
    state: Json = {}
    deleted_with_vm = {disk["deviceName"] for disk in _disks_of(member) if disk["autoDelete"]}
    for disk in member.vm["disks"]:
        device = disk["deviceName"]
        if device in own.get("disks", {}) or "source" not in disk:
            continue
        rule = policy.get("disks", {}).get(device)
        disk["autoDelete"] = rule is None and device in deleted_with_vm
        if rule is not None:
            state.setdefault("disks", {})[device] = rule | {"source": disk["source"], "mode": disk["mode"]}
    for nic in member.vm["networkInterfaces"]:
        held = [("internalIPs", nic["networkIP"], nic["subnetwork"])] if "networkIP" in nic else []
        held += [("externalIPs", c["natIP"], None) for c in nic.get("accessConfigs", [])[:1] if "natIP" in c]
        for kind, ip, subnetwork in held:
            rule = policy.get(kind, {}).get(nic["name"])
            if rule is not None and nic["name"] not in own.get(kind, {}):
                address = networking.promote(world, member.link, ip, subnetwork)
                state.setdefault(kind, {})[nic["name"]] = rule | {"ipAddress": {"address": address}}
    # An address that the policy reserved goes back to being ephemeral when the policy lets go of it.
    for kind in IP_KINDS:
        for nic_name, kept in member.from_policy.get(kind, {}).items():
            if nic_name not in state.get(kind, {}) and nic_name not in own.get(kind, {}):
                _unreserve(world, kept)
    member.from_policy = state


def delete_preserved_state(world: World, member: Member) -> None:
    """Delete what is marked to go when the member leaves for good. Its VM must be gone."""
    for state in (member.from_policy, member.spec.preserved):
        for kept in state.get("disks", {}).values():
            if kept["autoDelete"] != "NEVER":
                disks.release(world, kept, delete=True)
        for kind in IP_KINDS:
            for kept in state.get(kind, {}).values():
                if kept["autoDelete"] != "NEVER":
                    _unreserve(world, kept)


def _unreserve(world: World, kept: Json) -> None:
    link = dig(kept, "ipAddress.address")
    if link and (address := world.store.find(link)):
        networking.unreserve(world, address)
