"""How much disruption it takes to bring a VM from one spec to another."""

from gcefleet.emulator.documents import Json, dig, omit, pick
from gcefleet.emulator.world.group import Disruption, Group, Member, Spec, Version

# Any other property of a template needs a new VM.
_GENTLER = {
    "metadata": Disruption.REFRESH,
    "labels": Disruption.REFRESH,
    "tags": Disruption.REFRESH,
    "machineType": Disruption.RESTART,
}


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


def needed(member: Member, wanted: Spec) -> Disruption:
    if member.vm is None:
        return Disruption.NONE
    has = member.spec
    return max(
        _for_template(has.version.template["properties"], wanted.version.template["properties"]),
        Disruption.REFRESH if has.all_instances != wanted.all_instances else Disruption.NONE,
        _for_state(member.vm, has.preserved, wanted.preserved),
    )


def _for_template(old: Json, new: Json) -> Disruption:
    changed = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
    levels = [_GENTLER.get(key, Disruption.REPLACE) for key in changed - {"disks"}]
    if "disks" in changed:
        levels.append(_for_disks(old["disks"], new["disks"]))
    return max(levels, default=Disruption.NONE)


def _for_disks(old: list[Json], new: list[Json]) -> Disruption:
    """Additional persistent disks can come and go; a changed disk, the boot disk or a Local SSD cannot."""
    before, after = ({disk["deviceName"]: omit(disk, "index") for disk in disks} for disks in (old, new))
    for device in before.keys() | after.keys():
        sides = [side[device] for side in (before, after) if device in side]
        fixed = sides[0]["boot"] or sides[0]["type"] == "SCRATCH"
        if sides[0] != sides[-1] or (len(sides) == 1 and fixed):
            return Disruption.REPLACE
    return Disruption.REFRESH


def _for_state(vm: Json, old: Json, new: Json) -> Disruption:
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
