"""The calls of one refresh. Only finding the groups must succeed: other failures become notes."""

import asyncio
import dataclasses
import difflib
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import TypeVar

from gcefleet.client import urls
from gcefleet.client.compute import Compute, Json, Params
from gcefleet.client.errors import ApiError, ClientError, DeadlineError
from gcefleet.client.settings import Settings
from gcefleet.commands.status.pools import summarise_pools
from gcefleet.commands.status.report import (
    Answers,
    LoneVm,
    NoSuchGroupError,
    Pool,
    Report,
    StatusError,
    dig,
    location_of,
    lone_vm,
    moment,
    path_of,
    summarise,
)
from gcefleet.commands.status.target import Target, scope_of
from gcefleet.compute.groups import preserved
from gcefleet.compute.links import name_of, region_of, relative
from gcefleet.compute.pools import stops
from gcefleet.compute.pools.fields import POOL_LABEL
from gcefleet.compute.pools.roster import pool_of

PATIENCE_SECONDS = 20.0  # For each page, retries included.
_MOST_NAMED = 8


async def everywhere(compute: Compute, project: str, collection: str, params: Params, notes: list[str]) -> list[Json]:
    """An aggregated list that does without the locations that are down."""
    query = {**params, "returnPartialSuccess": True}
    found: list[Json] = []
    unreachable: set[str] = set()
    while True:
        page = await compute.within(PATIENCE_SECONDS).get(f"projects/{project}/aggregated/{collection}", query)
        found += [item for scope in page.get("items", {}).values() for item in scope.get(collection, ())]
        unreachable.update(map(name_of, page.get("unreachables", ())))
        if (token := page.get("nextPageToken")) in (None, "", query.get("pageToken")):
            break
        query["pageToken"] = token
    if unreachable:
        notes.append(f"The list of {collection} lacks {', '.join(sorted(unreachable))}, which did not answer.")
    return found


def is_within(location: str, wanted: str) -> bool:
    return wanted in ("", location, region_of(location))


class Lookup:
    def __init__(self, compute: Compute, target: Target) -> None:
        self._compute = compute
        self._target = target

    async def managers(self, notes: list[str]) -> list[Json]:
        target = self._target
        if target.name and target.location and (manager := await self._get(target.location)):
            return [self._keep_to(manager)]
        try:
            every = await everywhere(self._compute, target.project, "instanceGroupManagers", {}, notes)
        except ApiError as refusal:
            if refusal.status != 403 or not target.name:
                raise
            return [await self._without_listing(refusal)]
        if not target.name:
            return [manager for manager in every if self._is_wanted(manager)]
        return [self._keep_to(self._choose(every))]

    def _keep_to(self, manager: Json) -> Json:
        """Later refreshes go straight to it, and do not move on to a namesake while it is being replaced."""
        self._target = dataclasses.replace(self._target, location=location_of(path_of(manager)), exact=True)
        return manager

    async def _get(self, location: str) -> Json | None:
        path = f"projects/{self._target.project}/{scope_of(location)}/instanceGroupManagers/{self._target.name}"
        return await self._compute.within(PATIENCE_SECONDS).find(path)

    async def _without_listing(self, refusal: ApiError) -> Json:
        """For an account that may read a group, but not list them."""
        if self._target.location:
            raise NoSuchGroupError(self._missing([]))
        for location in self._target.usual:
            if manager := await self._get(location):
                return self._keep_to(manager)
        raise StatusError(f"{refusal} With --zone or --region, the group is read without listing the others.")

    def _is_wanted(self, manager: Json) -> bool:
        zones = [name_of(each.get("zone", "")) for each in dig(manager, "distributionPolicy.zones") or ()]
        return any(is_within(each, self._target.location) for each in (location_of(path_of(manager)), *zones))

    def _choose(self, every: list[Json]) -> Json:
        target = self._target
        named = {
            location_of(path_of(manager)): manager
            for manager in every
            if manager.get("name") == target.name and self._is_wanted(manager) and not target.exact
        }
        if not named:
            raise NoSuchGroupError(self._missing(every))
        if len(named) == 1:
            return named.popitem()[1]
        for location in target.usual:
            if location in named:
                return named[location]
        choices = ", ".join(f"{location}/{target.name}" for location in sorted(named))
        raise StatusError(f"{len(named)} groups are named {target.name}. Give one of: {choices}.")

    def _missing(self, every: list[Json]) -> str:
        target = self._target
        place = f"{target.location} of the project" if target.location else "the project"
        names = {manager.get("name", "") for manager in every}
        close = difflib.get_close_matches(target.name, names)
        others = sorted(
            f"{location_of(path_of(each))}/{each.get('name')}"
            for each in every
            if not close or each.get("name") in close
        )
        listed = ", ".join(others[:_MOST_NAMED]) + (", ..." if len(others) > _MOST_NAMED else "")
        hint = f" Did you mean {listed}?" if close else f" The project has {listed}." if others else ""
        return f"There is no managed group {target.name} in {place} {target.project}.{hint}"


T = TypeVar("T")

GROUPS_AT_ONCE = 8
ERROR_PAGES = 4  # A long stockout logs errors without end.

_LONE_OR_POOLED = f'(status = "PENDING") OR (scheduling.provisioningModel = "FLEX_START") OR (labels.{POOL_LABEL}:*)'
_VM_FIELDS = (
    "nextPageToken,unreachables,items/*/instances(id,name,zone,selfLink,status,machineType,labels,creationTimestamp,"
    "lastStartTimestamp,lastStopTimestamp,lastSuspendedTimestamp,scheduling(maxRunDuration,provisioningModel),"
    "resourceStatus/scheduling)"
)


class Reader:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._compute = Compute(target.settings)
        self._lookup = Lookup(self._compute, target)
        self._kind = target.kind  # Once one has been found, a watch does not move on to a namesake of the other kind.
        self._turns = asyncio.Semaphore(GROUPS_AT_ONCE)
        self._templates: dict[tuple[str, str], Json] = {}  # A template cannot change while a group uses it.
        endpoint = urls.endpoint(target.settings, "v1")
        root, found, _ = endpoint.rpartition("/compute/")
        is_local = found and urls.is_loopback(endpoint)
        self._control = Compute(Settings(endpoint=f"{root}/control/v1/")) if is_local else None

    async def read(self) -> Report:
        notes: list[str] = []
        if self._target.name:
            managers, vms = await self._named(notes)
        else:
            managers = await self._lookup.managers(notes)
            # Before the members, so that one that is made in between does not pass for a lone VM.
            vms = await self._outside_groups(notes)
        pools = await self._pools([vm for vm in vms if pool_of(vm)], notes)
        answers = await asyncio.gather(*map(self._answers, managers))
        groups = sorted(map(summarise, answers), key=lambda group: (group.name, group.location))
        now, clock = await self._now(notes)
        lone = [] if self._target.name else self._lone(vms, answers)
        return Report(
            project=self._target.project, now=now, clock=clock, groups=groups, pools=pools, lone_vms=lone, notes=notes
        )

    async def aclose(self) -> None:
        await self._compute.close()
        if self._control:
            await self._control.close()

    async def _named(self, notes: list[str]) -> tuple[list[Json], list[Json]]:
        """The group of that name, or else the VMs of the pool."""
        target, no_group = self._target, ""
        if self._kind != "pool":
            try:
                managers = await self._lookup.managers(notes)
            except NoSuchGroupError as missing:
                if self._kind:
                    raise
                no_group = f"{missing} "
            else:
                self._kind = "group"
                return managers, []
        try:
            vms = await self._vms(f'labels.{POOL_LABEL} = "{target.name}"', notes)
        except ApiError as refusal:
            if refusal.status != 403 or not no_group:
                raise
            raise NoSuchGroupError(f"{no_group}Cannot look for a pool of that name: {refusal}") from None
        if not (vms := [vm for vm in vms if pool_of(vm)]):
            place = f"{target.location} of the project" if target.location else "the project"
            no_pool = f"No pool named {target.name} has a VM in {place} {target.project}."
            raise NoSuchGroupError(" ".join([no_group + no_pool, *notes]))
        self._kind = "pool"
        return [], vms

    async def _pools(self, vms: list[Json], notes: list[str]) -> list[Pool]:
        project = self._target.project

        async def events_in(zone: str) -> dict[str, list[Json]] | None:
            what, path = f"why VMs in {zone} are down", f"projects/{project}/zones/{zone}"
            async with self._turns:
                return await self._try(what, notes, lambda api: stops.events_in(path, stops.ANY_MEMBER, vms, api))

        found = await asyncio.gather(*map(events_in, stops.zones_with_stops(vms)))
        return summarise_pools(project, vms, {key: each for some in found for key, each in (some or {}).items()})

    async def _answers(self, manager: Json) -> Answers:
        answers, path = Answers(manager), path_of(manager)

        async def listed(what: str, verb: str, key: str = "items", method: str = "POST") -> list[Json] | None:
            return await self._try(what, answers.notes, lambda api: api.list(f"{path}/{verb}", key=key, method=method))

        async with self._turns:
            answers.members = await listed("the members", "listManagedInstances", key="managedInstances")
            # Neither kind of group takes resize requests.
            if dig(manager, "targetSizePolicy.mode") != "BULK" and not dig(manager, "status.autoscaler"):
                answers.requests = await listed("the resize requests", "resizeRequests", method="GET") or []
            stateful = dig(manager, "status.stateful")
            if dig(stateful, "perInstanceConfigs") is not None and not dig(stateful, "perInstanceConfigs.allEffective"):
                answers.configs = await listed("the per-instance configs", "listPerInstanceConfigs") or []
            await self._try("the preserved disks", answers.notes, lambda api: _find_lacking(api, answers))
            await self._try("the errors", answers.notes, lambda api: _read_history(api, answers))
            answers.template = (
                await self._try("the template", answers.notes, lambda api: self._template(api, manager)) or {}
            )
        return answers

    async def _try(self, what: str, notes: list[str], call: Callable[[Compute], Awaitable[T]]) -> T | None:
        try:
            return await call(self._compute.within(PATIENCE_SECONDS))
        except ClientError as failure:
            notes.append(f"Cannot read {what}: {failure}")
            return None

    async def _template(self, api: Compute, manager: Json) -> Json:
        """Empty during a canary, when no one template describes the group."""
        links = {version.get("instanceTemplate") for version in manager.get("versions") or [manager]}
        if len(links) != 1 or not (link := links.pop()):
            return {}
        if (key := (manager.get("id", ""), link)) not in self._templates:
            self._templates[key] = await api.get(relative(link), {"fields": "properties(machineType,scheduling)"})
        return self._templates[key]

    async def _vms(self, wanted: str, notes: list[str]) -> list[Json]:
        params = {"filter": wanted, "fields": _VM_FIELDS}
        vms = await everywhere(self._compute, self._target.project, "instances", params, notes)
        return [vm for vm in vms if is_within(location_of(path_of(vm)), self._target.location)]

    async def _outside_groups(self, notes: list[str]) -> list[Json]:
        try:
            return await self._vms(_LONE_OR_POOLED, notes)
        except ClientError as failure:
            notes.append(f"Cannot read the pools and other VMs outside groups: {failure}")
            return []

    def _lone(self, vms: list[Json], answers: list[Answers]) -> list[LoneVm]:
        members = {relative(member.get("instance", "")) for each in answers for member in each.members or ()}
        unread = tuple(f"{each.manager.get('baseInstanceName')}-" for each in answers if each.members is None)
        lone = [
            lone_vm(vm)
            for vm in vms
            if path_of(vm) not in members
            and not vm.get("name", "").startswith(unread)
            and (vm.get("status") == "PENDING" or dig(vm, "scheduling.provisioningModel") == "FLEX_START")
        ]
        return sorted(lone, key=lambda vm: (vm.state != "pending", vm.name, vm.zone))

    async def _now(self, notes: list[str]) -> tuple[datetime, str]:
        """An emulator's time is in its control API, and not in its Date header."""
        if self._control:
            try:
                status = await self._control.within(PATIENCE_SECONDS).get("status")
                if now := moment(status, "now"):
                    return now, str(dig(status, "clock.mode"))
            except ClientError as failure:
                if isinstance(failure, DeadlineError) or getattr(failure, "kind", "foreign") != "foreign":
                    notes.append(f"Cannot read the emulator's clock, so times may be wrong: {failure}")
                    return datetime.now(UTC), "local"
            await self._control.close()  # Something else listens there, such as a tunnel to Google.
            self._control = None
        return datetime.now(UTC), "local"


async def _find_lacking(api: Compute, answers: Answers) -> None:
    resting = filter(preserved.is_at_rest, answers.members or ())
    disks = {
        name_of(each.get("instance", "")): preserved.disks_in(each.get("preservedStateFromConfig", {}))
        for each in resting
    }
    users = await preserved.users_of(api, (disk for each in disks.values() for disk in each))
    answers.lacking = {name for name, own in disks.items() if any(name not in users.get(disk, ()) for disk in own)}


async def _read_history(api: Compute, answers: Answers) -> None:
    query: dict[str, str] = {}
    for _ in range(ERROR_PAGES):
        page = await api.get(f"{path_of(answers.manager)}/listErrors", query)
        answers.history += page.get("items", ())
        if not page.get("nextPageToken"):
            return
        query = {"pageToken": page["nextPageToken"]}
    answers.notes.append(f"Only the first {len(answers.history):,} logged errors were read.")
