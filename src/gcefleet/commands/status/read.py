"""What to look at, and the calls of one refresh. Only finding the groups must succeed: other failures become notes."""

import asyncio
import configparser
import dataclasses
import difflib
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar
from urllib.parse import unquote

from gcefleet import __version__
from gcefleet.client import urls
from gcefleet.client.authorizer import read_credentials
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
from gcefleet.compute.groups import preserved
from gcefleet.compute.links import GROUP_LINK, name_of, region_of, relative
from gcefleet.compute.pools import stops
from gcefleet.compute.pools.fields import POOL_LABEL, PoolFields
from gcefleet.compute.pools.roster import pool_of
from gcefleet.provider.config import ProviderConfig, client_settings, with_environment
from gcefleet.terraform.values import DiagnosticError
from gcefleet.text import decode

_NAME = re.compile(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
_PROJECT = re.compile(r"[a-z0-9][-\w.:]{0,127}", re.ASCII | re.IGNORECASE)
_ZONE = re.compile(r"[a-z]+-[a-z]+\d+-[a-z0-9]+")
_REGION = re.compile(r"[a-z]+-[a-z]+\d+")
_POOL_LINK = re.compile(rf"(?:(?:.*/)?projects/(?P<project>[^/]+)/)?global/{PoolFields.collection}/(?P<name>[^/]+)")
_SHORT = re.compile(r"(?:(?:(?P<project>[^/]+)/)?(?P<location>[^/]+-[^/]+)/)?(?P<name>[^/]+)")
_LONGEST_LINK = 1000

Kind: TypeAlias = Literal["", "group", "pool"]


@dataclasses.dataclass(frozen=True)
class Target:
    settings: Settings
    project: str
    name: str  # Empty for every group.
    location: str  # A zone or region that the user named, or empty.
    exact: bool  # Whether the location is the group's very own, as in a link.
    usual: tuple[str, ...]  # The provider's zone and region. They only choose between groups of one name.
    kind: Kind = ""  # Empty where the name may be that of either.


def find_target(
    group: str | None, project: str | None, zone: str | None, region: str | None, url: str | None
) -> Target:
    for flag, value in (("--project", project), ("--zone", zone), ("--region", region), ("--endpoint", url)):
        if value == "":  # An unset shell variable would otherwise show some other fleet.
            raise StatusError(f"{flag} is empty.")
    given = ProviderConfig()
    given[ProviderConfig.compute_custom_endpoint] = url
    try:
        config = with_environment(given)
    except DiagnosticError as failure:
        raise StatusError(failure.diagnostic.detail) from None
    settings = _settings(config)

    kind: Kind
    linked_project, linked_location, name, kind = ("", "", "", "") if group is None else _parse(group)
    project, location = name_of(project or ""), _location(name_of(zone or ""), name_of(region or ""))
    if linked_project and project not in ("", linked_project):
        raise StatusError(f"GROUP is in the project {linked_project}, but --project says {project}.")
    if linked_location and location not in ("", linked_location, region_of(linked_location)):
        raise StatusError(f"GROUP is in {linked_location}, not in {location}.")

    project = linked_project or project or name_of(config.project) or _project_in_files(settings)
    if not project:
        raise StatusError("No project is set. Give --project, set GOOGLE_PROJECT, or name the group by its full path.")
    if not _PROJECT.fullmatch(project):
        raise StatusError(f"'{project[:140]}' is not a project id.")
    usual_zone = name_of(config.zone)
    usual = tuple(filter(None, (usual_zone, name_of(config.region) or region_of(usual_zone))))
    return Target(settings, project, name, linked_location or location, bool(linked_location), usual, kind)


def scope_of(location: str) -> str:
    return f"{'zones' if _ZONE.fullmatch(location) else 'regions'}/{location}"


def _settings(config: ProviderConfig) -> Settings:
    settings = client_settings(config, terraform_version="")
    endpoint = settings.endpoint
    if endpoint and re.fullmatch(r"https?://[^/]+/?", endpoint):
        endpoint = f"{endpoint.rstrip('/')}/compute/v1/"
    return dataclasses.replace(settings, endpoint=endpoint, user_agent=f"gcefleet/{__version__}")


def _parse(group: str) -> tuple[str, str, str, Kind]:
    """The host of a URL is dropped: credentials go only to the endpoint."""
    text = unquote(group.strip().partition("?")[0]).strip("/") if len(group) <= _LONGEST_LINK else ""
    forms: dict[Kind, re.Pattern[str]] = {"group": GROUP_LINK, "pool": _POOL_LINK, "": _SHORT}
    for kind, form in forms.items():
        parts = found.groupdict("") if (found := form.fullmatch(text)) else {}
        project, name = parts.get("project", ""), parts.get("name", "")
        location = parts.get("zone") or parts.get("region") or parts.get("location", "")
        if _NAME.fullmatch(name) and (not location or _ZONE.fullmatch(location) or _REGION.fullmatch(location)):
            return project, location, name, kind
    raise StatusError(
        f"'{group[:200]}' does not name a managed group or a pool. Give a name in lower case, LOCATION/NAME, a "
        "pool's id, or a path or URL like projects/PROJECT/zones/ZONE/instanceGroupManagers/NAME."
    )


def _location(zone: str, region: str) -> str:
    if zone and not _ZONE.fullmatch(zone):
        raise StatusError(f"--zone takes a zone such as us-central1-a, not '{zone}'.")
    if region and not _REGION.fullmatch(region):
        raise StatusError(f"--region takes a region such as us-central1, not '{region}'.")
    if zone and region and region_of(zone) != region:
        raise StatusError(f"The zone {zone} is not in the region {region}.")
    return zone or region


def _project_in_files(settings: Settings) -> str:
    """Reads files only. Google's own search would also run gcloud and ask the metadata server."""
    key = settings.credentials
    if not key and not urls.is_loopback(urls.endpoint(settings, "v1")):
        key = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    return _project_of_key(key or "{}") or _project_of_gcloud()


def _project_of_key(path_or_json: str) -> str:
    with suppress(ClientError):  # The client says what is wrong with a key that it needs.
        return str(read_credentials(path_or_json).get("project_id") or "")
    return ""


def _project_of_gcloud() -> str:
    folder = Path(os.environ.get("CLOUDSDK_CONFIG") or os.path.expanduser("~/.config/gcloud"))
    active = os.environ.get("CLOUDSDK_ACTIVE_CONFIG_NAME") or _text_of(folder / "active_config").strip() or "default"
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(_text_of(folder / "configurations" / f"config_{active}"))
    return parser.get("core", "project", fallback="")


def _text_of(file: Path) -> str:
    with suppress(OSError, ValueError):
        return decode(file.read_bytes())
    return ""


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
