"""What a refresh notes of a group's VMs, so that a plan can say what it does to them. The usual needs no note."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

from gcefleet.client.errors import ClientError
from gcefleet.compute.groups.actions import greatest
from gcefleet.compute.groups.fields import ACTIONS
from gcefleet.compute.groups.members import Roster, is_leaving
from gcefleet.compute.groups.size import total_size
from gcefleet.compute.links import relative
from gcefleet.compute.session import Session
from gcefleet.model import Json
from gcefleet.model.codec import dig

NOTE = "census"
UNTOLD = "?"  # In place of an action that could not be worked out.
_PAGE = 500
_NAMES_KEPT = 3
_NOT_RUNNING = ("PENDING", "STOPPING", "STOPPED", "TERMINATED", "SUSPENDING", "SUSPENDED")


@dataclass
class _Inventory:
    group: Json
    vms: dict[str, Json] | None = None  # The members that have one. None if listing them would take several calls.
    gaps: dict[tuple[str, str], str] = field(default_factory=dict)  # What each version needs to catch up.

    @property
    def lags(self) -> bool:
        return dig(self.group, ("status", "versionTarget", "isReached")) is False

    def pending(self, name: str) -> str:
        if self.vms is None:
            return UNTOLD if self.lags else "NONE"
        return self.gaps.get(_version_of(self.vms[name]), "NONE") if self.gaps and name in self.vms else "NONE"


async def note_group(roster: Roster, group: Json) -> None:
    """The count under "running" includes stopped VMs, which a rollout reaches too."""
    roster.session.notes.pop(NOTE, None)
    if (census := await _inventory(roster, group)) is None:
        return
    if (vms := census.vms) is None:
        waiting = sum(group.get("currentActions", {}).get(kind, 0) for kind in ("creating", "creatingWithoutRetries"))
        note: Json = {"running": max(total_size(group) - waiting, 0)}
    else:
        note = {"running": len(vms), "names": sorted(vms)[:_NAMES_KEPT]}
        if census.lags:
            versions = Counter(map(_version_of, vms.values()))
            note["versions"] = [[*key, count, census.gaps.get(key, "NONE")] for key, count in sorted(versions.items())]
    roster.session.notes[NOTE] = note


async def note_members(roster: Roster, names: Collection[str], group: Json | None = None) -> None:
    """A list of names that would hold them all is noted as true."""
    roster.session.notes.pop(NOTE, None)
    if (census := await _inventory(roster, group)) is None:
        return
    kinds: dict[str, list[str]] = {}
    queued = dig(census.group, ("status", "bulkInstanceOperation", "inProgress"))
    for name in names:
        is_idle = queued if census.vms is None else name not in census.vms
        kinds.setdefault("idle" if is_idle else census.pending(name), []).append(name)
        if census.vms and census.vms.get(name, {}).get("instanceStatus") in _NOT_RUNNING:
            kinds.setdefault("stopped", []).append(name)
    # While the group lags, a member may be behind by a template that differs in nothing that counts.
    kept = (kind for kind in kinds if kind != "NONE" or census.lags)
    note: Json = {kind: len(kinds[kind]) == len(names) or kinds[kind] for kind in kept}
    if (policy := census.group.get("updatePolicy", {})).get("type") == "PROACTIVE":
        note["rollout"] = [policy.get(key, "REPLACE") for key in ("minimalAction", "mostDisruptiveAllowedAction")]
    if note:
        roster.session.notes[NOTE] = note


def lags_in(notes: Json, names: Collection[str]) -> dict[str, str]:
    """Of those members, each that has a change of template waiting, with the action that this takes."""
    noted = notes.get(NOTE, {})
    lagging = {kind: names if noted[kind] is True else noted[kind] for kind in (*ACTIONS, UNTOLD) if kind in noted}
    return {name: kind for kind, some in lagging.items() for name in set(names).intersection(some)}


async def _inventory(roster: Roster, group: Json | None) -> _Inventory | None:
    async def take() -> _Inventory | None:
        if (body := group or await session.compute.find(roster.path)) is None:
            return None
        census = _Inventory(body)
        if (size := total_size(body)) <= _PAGE or body.get("listManagedInstancesResults") != "PAGINATED":
            members = await roster.instances() if size else {}
            census.vms = {name: each for name, each in members.items() if _has_vm(each)}
            census.gaps = await _gaps(body, census.vms.values(), session) if census.lags else {}
        return census

    session = roster.session
    return await session.shared.remembered((roster.path, NOTE), take) if session.refreshing else None


async def _gaps(group: Json, members: Collection[Json], session: Session) -> dict[tuple[str, str], str]:
    wanted = [_version_of({"version": version}) for version in group.get("versions", [])]
    gaps = {}
    for version in set(map(_version_of, members)).difference(wanted):
        needs = {await _need(version[1], template, session) for _, template in wanted}
        gaps[version] = greatest(*needs) if len(needs) == 1 and UNTOLD not in needs else UNTOLD
    return gaps


async def _need(old: str, new: str, session: Session) -> str:
    from gcefleet.compute.templates.changes import gap_between
    from gcefleet.compute.templates.template import InstanceTemplate

    async def template(path: str) -> Json | None:
        return await session.shared.remembered((path, NOTE), lambda: session.compute.find(path))

    if old == new:
        return "NONE"
    with suppress(ClientError):
        # We may not be allowed to read a template, and one may be deleted while VMs still run on it.
        if old and (was := await template(old)) and (now := await template(new)):
            return gap_between(InstanceTemplate.from_api(was), InstanceTemplate.from_api(now)).most
    return UNTOLD


def _has_vm(member: Json) -> bool:
    return "instanceStatus" in member and not is_leaving(member)


def _version_of(member: Json) -> tuple[str, str]:
    version = member.get("version", {})
    return version.get("name") or "", relative(version.get("instanceTemplate", ""))
