"""Keeping the disks and addresses that a member would take with it, when the configuration still names them."""

import copy
from collections.abc import Collection, Mapping

from gcefleet.declare import Json
from gcefleet.declare.codec import dig
from gcefleet.resources.groups.members import Members
from gcefleet.resources.groups.roster import is_in_force, is_leaving, some
from gcefleet.resources.links import name_of, relative

ANY = "*"  # In place of a link that is not known yet.
_LINKS = {"disks": ("source",), "internalIPs": ("ipAddress", "address"), "externalIPs": ("ipAddress", "address")}


async def spare(members: Members, going: Mapping[str, Json], links: Collection[str]) -> None:
    """Google goes by the state that a VM has, so the new rule is applied first. That may do anything to these VMs.

    Besides the `links`, whatever is a resource of its own is spared: its own delete heeds its guards.
    """
    going = {name: member for name, member in going.items() if not is_leaving(member)}
    states = (member.get(f"preservedStateFrom{kind}", {}) for member in going.values() for kind in ("Config", "Policy"))
    at_risk = {_link(kind, entry) for state in states for (kind, _), entry in _doomed(state, {ANY}).items()}
    held = await members.session.journal.in_state() if at_risk else ()
    if held is None:
        detail = f"The state cannot be read, and may hold {some(at_risk)}. Delete them if they are unused."
        members.session.warn("Disks and addresses were kept", detail)
    if not (links := {*links, *(link for link in at_risk if held is None or link in held)}):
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
    by_policy = _doomed(member.get("preservedStateFromPolicy", {}), set(links) - {ANY})
    return by_policy | _doomed(member.get("preservedStateFromConfig", {}), links)


def _doomed(state: Json, links: Collection[str]) -> dict[tuple[str, str], Json]:
    return {
        (kind, key): entry
        for kind in _LINKS
        for key, entry in state.get(kind, {}).items()
        if entry.get("autoDelete", "NEVER") != "NEVER" and (ANY in links or _link(kind, entry) in links)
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
