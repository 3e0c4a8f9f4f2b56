"""From the API's answers about a group to its report. `--json` prints the fields as they are, so they never change."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
from msgspec import Struct

from gcefleet.client.compute import Json
from gcefleet.compute import shortage
from gcefleet.compute.links import name_of, relative, segment
from gcefleet.compute.pools.roster import pool_of
from gcefleet.model import codec


def dig(document: Any, path: str) -> Any:
    return codec.dig(document, path.split("."))


def moment(document: Json, path: str) -> datetime | None:
    try:
        return datetime.fromisoformat(dig(document, path)).astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        return None


def seconds(document: Json, path: str) -> int | None:
    return int(dig(document, f"{path}.seconds") or 0) or None


def path_of(resource: Json) -> str:
    return relative(resource.get("selfLink", ""))


def location_of(link: str) -> str:
    # Counted from the project, whose own name could be "zones".
    below_project = relative(link).split("/", 2)[-1]
    return segment(below_project, "zones") or segment(below_project, "regions")


VERSION = 1

Cause: TypeAlias = Literal["stockout", "quota", "other"]


class StatusError(Exception):
    """Only the user can mend it."""


class NoSuchGroupError(StatusError):
    """Terraform may be about to make it."""


class Problem(Struct):
    cause: Cause
    code: str
    message: str
    current: bool  # Whether a member or a queue still gives it as the outcome of its last attempt.
    last_seen: datetime | None
    vm_count: int
    some_vms: list[str]


class Queue(Struct):
    kind: Literal["resize_request", "bulk", "flex_start"]
    name: str | None
    state: str
    vm_count: int
    since: datetime | None = None
    run_seconds: int | None = None


class TimeLeft(Struct):
    vm_count: int
    first_end: datetime
    last_end: datetime


class Group(Struct):
    name: str
    location: str
    path: str
    stable: bool
    target: int
    ready: int
    states: dict[str, int]
    zones: dict[str, dict[str, int]]
    machine_type: str | None
    provisioning_model: str | None
    run_seconds: int | None
    time_left: TimeLeft | None
    queues: list[Queue]
    version_reached: bool
    unapplied_configs: dict[str, list[str]]
    errors: list[Problem]
    notes: list[str]


class LoneVm(Struct):
    name: str
    zone: str
    state: str
    created: datetime | None
    run_seconds: int | None
    end: datetime | None
    pool: str | None


class PoolSource(Struct):
    template: str | None
    machine_type: str
    provisioning_model: str
    states: dict[str, int]


class DownVm(Struct):
    name: str
    zone: str
    state: str
    cause: str
    since: datetime | None


class Pool(Struct):
    name: str
    path: str
    vm_count: int
    states: dict[str, int]
    zones: dict[str, dict[str, int]]
    sources: list[PoolSource]
    time_left: TimeLeft | None
    queues: list[Queue]
    down: list[DownVm]


class Report(Struct, kw_only=True):
    version: int = VERSION
    project: str
    now: datetime
    clock: str  # "local", or the mode of an emulator's clock.
    failure: str | None = None
    groups: list[Group] = []
    pools: list[Pool] = []
    lone_vms: list[LoneVm] = []
    notes: list[str] = []

    def as_json(self, indent: int | None = None) -> str:
        return json.dumps(msgspec.to_builtins(self), indent=indent)  # Unlike msgspec, it escapes every control code.


SOME_VMS = 5

_PREAMBLE = re.compile(r"^Instance '[^']*' \w+ failed: ")
_WORD = re.compile(r"[\w-]+")


class _Sighting(NamedTuple):
    error: Json
    current: bool
    vm: str = ""
    at: datetime | None = None


def problems(manager: Json, members: list[Json], requests: list[Json], history: list[Json]) -> list[Problem]:
    """Those that still hold come first, and then the latest."""
    alike: dict[tuple[str, str], list[_Sighting]] = defaultdict(list)
    for sighting in _sightings(manager, members, requests, history):
        alike[sighting.error.get("code", ""), _without_vm(sighting)].append(sighting)
    found = []
    for (code, message), sightings in alike.items():
        current = [each for each in sightings if each.current]
        vms = sorted({each.vm for each in current or sightings if each.vm})
        last_seen = max((each.at for each in sightings if each.at), default=None)
        found.append(Problem(_cause(code, message), code, message, bool(current), last_seen, len(vms), vms[:SOME_VMS]))
    return sorted(found, key=lambda each: (not each.current, -each.last_seen.timestamp() if each.last_seen else 0))


def _sightings(manager: Json, members: list[Json], requests: list[Json], history: list[Json]) -> Iterator[_Sighting]:
    for member in members:
        for error in dig(member, "lastAttempt.errors.errors") or ():
            yield _Sighting(error, member.get("currentAction") != "NONE", name_of(member.get("instance", "")))
    for request in requests:
        if request.get("state") in ("CREATING", "ACCEPTED"):
            yield from (_Sighting(error, True) for error in dig(request, "status.lastAttempt.error.errors") or ())
        for error in dig(request, "status.error.errors") or ():
            yield _Sighting(error, False)
    bulk = dig(manager, "status.bulkInstanceOperation")
    for error in dig(bulk, "lastProgressCheck.error.errors") or ():
        yield _Sighting(error, bool(bulk.get("inProgress")), at=moment(bulk, "lastProgressCheck.timestamp"))
    for entry in history:
        vm = name_of(dig(entry, "instanceActionDetails.instance") or "")
        yield _Sighting(entry.get("error", {}), False, vm, moment(entry, "timestamp"))


def _without_vm(sighting: _Sighting) -> str:
    """The message without the VM's name, which also starts the names of its disks."""
    message, vm = _PREAMBLE.sub("", sighting.error.get("message", "")), sighting.vm
    if not vm or vm not in message:
        return message
    return _WORD.sub(
        lambda word: f"<vm>{word[0][len(vm) :]}" if f"{word[0]}-".startswith(f"{vm}-") else word[0], message
    )


def _cause(code: str, message: str) -> Cause:
    kind = shortage.kind_of(code, message)
    return "quota" if kind == "quota" else "stockout" if kind == "stockout" else "other"


_WAITING = ("CREATING", "ACCEPTED")
_SIZES = ("targetSize", "targetStoppedSize", "targetSuspendedSize")
_ALIASES = {"terminated": "stopped", "creating_without_retries": "creating", "creatingwithoutretries": "creating"}


@dataclass
class Answers:
    manager: Json
    members: list[Json] | None = None  # None if they could not be read.
    requests: list[Json] = field(default_factory=list)
    configs: list[Json] = field(default_factory=list)
    lacking: set[str] = field(default_factory=set)  # Members without a disk of their config.
    history: list[Json] = field(default_factory=list)
    template: Json = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def summarise(answers: Answers) -> Group:
    manager, members = answers.manager, answers.members or []
    run_seconds = seconds(answers.template, "properties.scheduling.maxRunDuration")
    target = sum(manager.get(size, 0) for size in _SIZES)
    requests = [_request(each, run_seconds) for each in answers.requests if each.get("state") in (*_WAITING, "FAILED")]
    in_bulk = bool(dig(manager, "status.bulkInstanceOperation.inProgress"))
    together = in_bulk or any(each.state in _WAITING for each in requests)

    zones: dict[str, Counter[str]] = defaultdict(Counter)
    ready = 0
    for member in members:
        state = "diskless" if name_of(member.get("instance", "")) in answers.lacking else _state(member, together)
        zones[location_of(member.get("instance", "")) or "unplaced"][state] += 1
        ready += member.get("currentAction") == "NONE" and _is_as_wanted(member, state)
    states = sum(zones.values(), Counter[str]())
    if answers.members is None:
        for action, count in manager.get("currentActions", {}).items():
            states["idle" if action == "none" else plain(action)] += count
        ready = states["idle"]

    queues = sorted(requests, key=lambda each: each.state not in _WAITING)
    if in_bulk and (waiting := states["creating" if answers.members is None else "queued"]):
        queues.append(Queue("bulk", None, "IN_PROGRESS", waiting, run_seconds=run_seconds))
    if states["pending"]:
        queues.append(Queue("flex_start", None, "PENDING", states["pending"], run_seconds=run_seconds))
    ends = [end for member in members if (end := moment(member, "scheduling.terminationTimestamp"))]
    return Group(
        name=manager.get("name", ""),
        location=location_of(path_of(manager)),
        path=path_of(manager),
        stable=bool(dig(manager, "status.isStable")),
        target=target,
        ready=ready,
        states=in_order(states),
        zones={zone: in_order(zones[zone]) for zone in sorted(zones)},
        machine_type=name_of(dig(answers.template, "properties.machineType") or "") or None,
        provisioning_model=dig(answers.template, "properties.scheduling.provisioningModel"),
        run_seconds=run_seconds,
        time_left=TimeLeft(len(ends), min(ends), max(ends)) if ends else None,
        queues=queues,
        version_reached=dig(manager, "status.versionTarget.isReached") is not False,
        unapplied_configs=_unapplied(answers.configs),
        errors=problems(manager, members, answers.requests, answers.history),
        notes=sorted(answers.notes),
    )


def lone_vm(vm: Json) -> LoneVm:
    return LoneVm(
        name=vm.get("name", ""),
        zone=location_of(path_of(vm)),
        state=plain(vm.get("status", "")),
        created=moment(vm, "creationTimestamp"),
        run_seconds=seconds(vm, "scheduling.maxRunDuration"),
        end=moment(vm, "resourceStatus.scheduling.terminationTimestamp"),
        pool=pool_of(vm) or None,
    )


def _state(member: Json, together: bool) -> str:
    """`together` says that members with no VM are waiting until all of them fit."""
    action, status = member.get("currentAction", "NONE"), member.get("instanceStatus")
    if action == "NONE":
        health = {each.get("detailedHealthState") for each in member.get("instanceHealth", ())}
        if status == "RUNNING" and health & {"UNHEALTHY", "TIMEOUT"}:
            return "unhealthy"
        return plain(status or "missing")
    if action.startswith("CREATING"):
        if status == "PENDING":
            return "pending"
        if together and not status:
            return "queued"
    return "failing" if dig(member, "lastAttempt.errors.errors") else plain(action)


def _is_as_wanted(member: Json, state: str) -> bool:
    wanted = member.get("targetStatus")
    return state == plain(wanted) if wanted else state in ("running", "stopped", "suspended")


def plain(word: str) -> str:
    return _ALIASES.get(word.lower(), word.lower())


def in_order(states: Counter[str]) -> dict[str, int]:
    return {state: states[state] for state in sorted(+states, key=lambda state: (state != "running", state))}


def _request(request: Json, run_seconds: int | None) -> Queue:
    count = request.get("resizeBy") or len(request.get("instances", ()))
    since, own_limit = moment(request, "creationTimestamp"), seconds(request, "requestedRunDuration")
    return Queue("resize_request", request.get("name"), request["state"], count, since, own_limit or run_seconds)


def _unapplied(configs: list[Json]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for config in configs:
        if (status := config.get("status", "EFFECTIVE")) not in ("EFFECTIVE", "NONE"):
            names[status].append(config.get("name", ""))
    return {status: sorted(names[status]) for status in sorted(names)}
