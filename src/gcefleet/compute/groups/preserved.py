"""Preserved disks and addresses: finding those that came off their VMs, and keeping those that would go with one."""

import copy
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from gcefleet.client.compute import Compute
from gcefleet.client.errors import ApiError
from gcefleet.compute.disks.calls import ATTACH_DISK
from gcefleet.compute.groups import auto_delete
from gcefleet.compute.groups.members import MOST_IN_FILTER, Members, Roster, is_in_force, is_leaving, some
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.session import Session
from gcefleet.model import Json
from gcefleet.model.codec import dig


def disks_in(state: Json) -> list[str]:
    return [relative(disk["source"]) for disk in state.get("disks", {}).values() if disk.get("source")]


def is_at_rest(member: Json) -> bool:
    """Whether it has a VM, to which the group is doing nothing."""
    return member.get("currentAction", "NONE") == "NONE" and "instanceStatus" in member


async def users_of(compute: Compute, disks: Iterable[str]) -> dict[str, set[str]]:
    """The names of the VMs that have each disk, from one listing a zone. A disk that does not exist is left out."""
    wanted: defaultdict[str, set[str]] = defaultdict(set)
    for disk in disks:
        wanted[disk.rpartition("/")[0]].add(name_of(disk))
    users = {}
    for collection, names in wanted.items():
        params = {"fields": "nextPageToken,items(name,users)"}
        if len(names) <= MOST_IN_FILTER:
            params["filter"] = " OR ".join(f'(name="{name}")' for name in sorted(names))
        for each in await compute.list(collection, params=params):
            users[f"{collection}/{each['name']}"] = set(map(name_of, each.get("users", ())))
    return users


async def lacking(roster: Roster, configs: Mapping[str, Json]) -> dict[str, list[str]]:
    """For a refresh: the members that lack a disk of their config, each with those of them that no longer exist."""

    async def of_whole_group() -> dict[str, list[str]]:
        effective = {name: each for name, each in (await roster.configs()).items() if each.get("status") == "EFFECTIVE"}
        disks = {name: disks_in(each.get("preservedState", {})) for name, each in effective.items()}
        try:
            users = await users_of(roster.session.compute, (disk for each in disks.values() for disk in each))
        except ApiError as failure:
            if failure.status not in (403, 404):  # The official provider manages configs without listing disks.
                raise
            return {}
        suspects = [name for name in disks if any(name not in users.get(disk, ()) for disk in disks[name])]
        resting = [name for name, member in (await roster.instances(suspects)).items() if is_at_rest(member)]
        return {name: [disk for disk in disks[name] if disk not in users] for name in resting}

    if not roster.session.refreshing or not any(disks_in(each.get("preservedState", {})) for each in configs.values()):
        return {}
    found = await roster.session.shared.remembered((roster.path, "lacking"), of_whole_group)
    return {name: found[name] for name in configs if name in found}


async def reattach(member: Json, disks: Mapping[str, Json], session: Session) -> None:
    """Not through the group, whose update would also bring the VM to the newest template."""

    async def attached() -> list[str] | None:
        vm = await session.compute.find(path)
        return None if vm is None else [relative(disk.get("source", "")) for disk in vm.get("disks", ())]

    path = relative(member["instance"])
    if (have := await attached()) is None:
        return  # Its next VM is made with its disks.
    for device, disk in disks.items():
        if disk["source"] not in have:
            body = {"source": disk["source"], "deviceName": device, "mode": disk.get("mode", "READ_WRITE")}
            try:
                await session.call(ATTACH_DISK, path, body)
            except ApiError:
                if disk["source"] not in (await attached() or ()):  # The group may have been quicker.
                    raise


ANY_LINK = "*"  # In place of a link that is not known yet.
_LINKS = {"disks": ("source",), "internalIPs": ("ipAddress", "address"), "externalIPs": ("ipAddress", "address")}


async def spare(members: Members, going: Mapping[str, Json], links: Collection[str]) -> None:
    """Besides the `links`, whatever is a resource of its own is spared: its own delete heeds its guards."""
    going = {name: member for name, member in going.items() if not is_leaving(member)}
    await _spare_preserved(members, going, links)
    await auto_delete.before_delete(members, going)  # Last, since an update may undo it.


def going_with(member: Json) -> set[str]:
    """The preserved disks and addresses that are deleted with it."""
    states = (member.get(f"preservedStateFrom{kind}", {}) for kind in ("Config", "Policy"))
    return {_link(kind, entry) for state in states for (kind, _), entry in _doomed(state, {ANY_LINK}).items()}


async def _spare_preserved(members: Members, going: Mapping[str, Json], links: Collection[str]) -> None:
    """Google goes by the state that a VM has, so the new rule is applied first. That may do anything to these VMs."""
    at_risk = {link for member in going.values() for link in going_with(member)}
    guarded = await members.session.guarded(at_risk)
    if not guarded.is_complete:
        detail = f"The state cannot be read, and may hold {some(at_risk)}. Delete them if they are unused."
        members.session.warn("Disks and addresses were kept", detail)
    if not (links := {*links, *(guarded.links if guarded.is_complete else at_risk)}):
        return
    stored, configs = await members.configs(going), {}
    for name, member in going.items():
        config = stored.get(name, {})
        wanted = config.get("preservedState", {})
        doomed = _doomed(await _own_disks(members, name, member, links), links)
        if doomed := doomed | _doomed_on(member, links) | _doomed(wanted, links):
            state = copy.deepcopy(wanted if is_in_force(config) else member.get("preservedStateFromConfig", {}))
            for (kind, key), entry in doomed.items():
                state.setdefault(kind, {})[key] = entry | {"autoDelete": "NEVER"}
            configs[name] = {"name": name, "preservedState": state}
    await members.put_configs(list(configs.values()))
    await members.apply_updates({name: going[name] for name in configs}, minimal="NONE", allowed="REPLACE")
    pending = list(configs)

    async def safe() -> bool | None:
        now, vms = await members.configs(pending), await members.instances(pending)
        pending[:] = [
            name
            for name, member in vms.items()
            if _doomed_on(member, links)
            or ("instanceStatus" in member and now.get(name, {}).get("status") != "EFFECTIVE")
        ]
        return None if pending else True

    await members.session.compute.poll(safe, lambda: f"{some(pending)} to let their disks and addresses outlive them")


def _doomed_on(member: Json, links: Collection[str]) -> dict[tuple[str, str], Json]:
    by_policy = _doomed(member.get("preservedStateFromPolicy", {}), set(links) - {ANY_LINK})
    return by_policy | _doomed(member.get("preservedStateFromConfig", {}), links)


def _doomed(state: Json, links: Collection[str]) -> dict[tuple[str, str], Json]:
    return {
        (kind, key): entry
        for kind in _LINKS
        for key, entry in state.get(kind, {}).items()
        if entry.get("autoDelete", "NEVER") != "NEVER" and (ANY_LINK in links or _link(kind, entry) in links)
    }


def _link(kind: str, entry: Json) -> str:
    return relative(dig(entry, _LINKS[kind]) or "")


async def _own_disks(members: Members, name: str, member: Json, links: Collection[str]) -> Json:
    """Those that its template made, which are named after the VM and go with it."""
    if "instance" not in member or not any(f"{name_of(link)}-".startswith(f"{name}-") for link in links):
        return {}
    vm = await members.session.compute.find(relative(member["instance"])) or {}
    own = (disk for disk in vm.get("disks", ()) if disk.get("autoDelete") and relative(disk.get("source", "")) in links)
    return {"disks": {disk["deviceName"]: {"source": disk["source"], "autoDelete": "WITH_VM"} for disk in own}}
