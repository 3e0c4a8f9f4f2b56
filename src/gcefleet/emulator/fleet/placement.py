"""Where a group puts new members, what it calls them, and which it gives up first."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.fleet import supply
from gcefleet.emulator.fleet.specs import machine_type_of
from gcefleet.emulator.links import Link, zone_scope
from gcefleet.emulator.world import World
from gcefleet.emulator.world.group import Group, Member, Version

_NUMBERED_NAME = re.compile(r"(.*-)(#+)(?:\[([0-9]+)\])?")
_SUFFIX_ALPHABET = "0123456789bcdfghjklmnpqrstvwxz"


def demand_of(group: Group) -> Json:
    """The properties that decide which machines the group's next VMs can have."""
    version = group.versions[0]
    return {**version.template["properties"], "machineType": machine_type_of(group, version)}


def room_in(world: World, group: Group, zone: str) -> float:
    return supply.room(world, zone_scope(group.link.project, zone), demand_of(group))


def choose_zones(world: World, group: Group, count: int) -> list[str]:
    shape = dig(group.manager, "distributionPolicy.targetShape", "EVEN")
    active = group.active()
    population = Counter(member.zone for member in active)
    promised = Counter(member.zone for member in active if member.vm is None)
    room = {zone: room_in(world, group, zone) - promised[zone] for zone in group.zones}
    if shape == "ANY_SINGLE_ZONE":
        return [max(room, key=lambda zone: (population[zone], room[zone]))] * count
    chosen = []
    for _ in range(count):
        # EVEN insists on its spread even where there is no capacity.
        zone = min(room, key=lambda zone: (shape != "EVEN" and room[zone] < 1, population[zone]))
        population[zone] += 1
        room[zone] -= 1
        chosen.append(zone)
    return chosen


def choose_versions(group: Group, count: int) -> list[Version]:
    """The versions that fall short of their share once `count` members are added."""
    active = group.active()
    have = Counter(member.spec.version.key for member in active)
    sizes = group.version_sizes(len(active) + count)
    short = [v for v, size in zip(group.versions, sizes, strict=True) for _ in range(size - have[v.key])]
    return list(itertools.islice(itertools.chain(short, itertools.repeat(group.versions[0])), count))


def version_targets(group: Group) -> dict[Member, Version]:
    """The version that each member should run, moving as few as possible."""
    active = group.active()
    places = group.version_sizes(len(active))
    targets = {}
    for stays in (True, False):
        for member in active:
            for index, version in enumerate(group.versions):
                if member not in targets and places[index] and (not stays or version.key == member.spec.version.key):
                    targets[member] = version
                    places[index] -= 1
    return targets


def fresh_names(world: World, group: Group) -> Iterator[str]:
    base = group.manager["baseInstanceName"]
    if numbered := _NUMBERED_NAME.fullmatch(base):
        names = (f"{numbered[1]}{n:0{len(numbered[2])}}" for n in itertools.count(int(numbered[3] or 1)))
    else:
        names = (f"{base}-{''.join(world.random.choices(_SUFFIX_ALPHABET, k=4))}" for _ in itertools.count())
    # Another group's member holds its name before its VM exists.
    rivals = [
        each.members
        for each in ([] if numbered else world.groups.values())
        if (each.link.project, each.manager["baseInstanceName"]) == (group.link.project, base)
    ]
    given = set()
    for name in names:
        taken = name in group.members or name in given or any(name in members for members in rivals)
        if not taken and not any(world.store.find(vm_link(group, z, name)) for z in group.zones):
            given.add(name)
            yield name


def vm_link(group: Group, zone: str, name: str) -> Link:
    return zone_scope(group.link.project, zone) / "instances" / name


def choose_victims(members: list[Member], count: int) -> list[Member]:
    """Members without a VM, then the newest of the fullest zone. A per-instance config is no protection."""
    victims = [member for member in reversed(members) if member.vm is None][:count]
    by_zone: dict[str, list[Member]] = {}
    for member in members:
        if member.vm is not None:
            by_zone.setdefault(member.zone, []).append(member)
    while len(victims) < count:
        victims.append(max(by_zone.values(), key=len).pop())
    return victims


def choose_surplus(group: Group) -> list[Member]:
    """The members that must move for no zone to have two more than another."""
    active = group.active()
    population = dict.fromkeys(group.zones, 0) | Counter(member.zone for member in active)
    movable = {zone: [m for m in active if m.zone == zone and m.target_status == "RUNNING"] for zone in population}
    surplus: list[Member] = []
    while True:
        fullest, emptiest = max(population, key=population.__getitem__), min(population, key=population.__getitem__)
        if population[fullest] - population[emptiest] < 2 or not movable[fullest]:
            return surplus
        surplus.append(movable[fullest].pop())
        population[fullest] -= 1
        population[emptiest] += 1
