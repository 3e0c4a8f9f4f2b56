"""The control API. Each command takes one JSON object, and answers with the status."""

from collections import Counter
from ipaddress import IPv4Network

from gcefleet.emulator.documents import Json
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.fields import text_of
from gcefleet.emulator.fleet import controller
from gcefleet.emulator.scenarios import changes, faults, schema
from gcefleet.emulator.scenarios.parsing import ScenarioError, check, check_known, read
from gcefleet.emulator.wire import decode
from gcefleet.emulator.world import World, internal_ranges, operations

ROOT = "/control/v1/"
_TABLES, _LISTS = ("clock", "timing", "assume"), (*schema.ENTRIES, "mock")
_FOR_MOCKS = ("lookup", "internal_range")
COMMANDS = ("status", "scenario", *_TABLES, *_LISTS, "advance", "settle", "expire", "clear", *_FOR_MOCKS)
MAX_BODY_BYTES = 2**20


def answer(world: World, http_method: str, path: str, query: dict[str, str], payload: bytes) -> Json:
    command = path.removeprefix(ROOT)
    if command not in COMMANDS:
        raise ApiError(404, "notFound", f"The control API serves {ROOT} followed by one of: {', '.join(COMMANDS)}.")
    if http_method != (wanted := "GET" if command == "status" else "POST"):
        raise ApiError(405, "methodNotAllowed", f"{path} takes {wanted}.")
    if query:
        raise ApiError(400, "invalid", "The control API takes no query parameters: send the keys as a JSON object.")
    if len(payload) > MAX_BODY_BYTES:
        raise ApiError(413, "requestTooLarge", f"A control request may have at most {MAX_BODY_BYTES} bytes.")
    try:
        return carry_out(world, command, decode(payload) if payload.strip() else {})
    except ScenarioError as error:
        raise ApiError(400, "invalid", str(error)) from None


def carry_out(world: World, command: str, keys: object) -> Json:
    check_known("command", command, COMMANDS, "command")
    if not isinstance(keys, dict):
        read(keys, schema.Table)  # For its complaint.
    if command == "lookup":
        return _lookup(world, read(keys, schema.Lookup).project)
    if command == "internal_range":
        return _internal_range(world, read(keys, schema.InternalRange))
    if command == "scenario":
        changes.apply(world, read(keys, schema.Changes))
    elif command in _TABLES:
        changes.apply(world, read({command: keys}, schema.Changes))
    elif command in _LISTS:
        try:
            wanted = read({command: [keys]}, schema.Changes)
            _check_target(world, command, *getattr(wanted, command))
            changes.apply(world, wanted)
        except ScenarioError as error:
            raise ScenarioError(str(error).replace(f"{command}[0]", command, 1)) from None
    elif command == "advance":
        _advance(world, read(keys, schema.Advance))
    elif command == "expire":
        operations.expire(world, read(keys, schema.Expire).older_than.millis)
    elif command == "clear":
        changes.clear(world, read(keys, schema.Clear).only)
    else:
        read(keys, schema.Table)
        if command == "settle":
            controller.settle(world)
    return _status(world)


def _check_target(world: World, command: str, change: object) -> None:
    """A misspelt name would strike nothing, and the rehearsal would pass. A later change may mean what is to come."""
    if not isinstance(change, schema.Strike | schema.Hold) or change.at or change.after:
        return
    if change.group:
        check_known(f"{command}.group", change.group, {each.link.name for each in world.groups.values()}, "group")
    if not set(change.name) & set("*?["):
        check_known(f"{command}.name", change.name, {vm["name"] for vm in world.store.everywhere("instances")}, "VM")


def _advance(world: World, advance: schema.Advance) -> None:
    end = changes.millis_of(advance.to) if advance.to else world.clock.millis + (advance.by.millis if advance.by else 0)
    changes.check_not_past(world, "to", end)
    controller.pass_time(world, end)


def _lookup(world: World, project: str) -> Json:
    project = next((each for each in world.projects if world.project_number(each) == project), project)
    number = project if project.isdecimal() else world.project_number(project)
    return {"project_id": project, "project_number": number, "mocks": world.conditions.mocks}


def _internal_range(world: World, wanted: schema.InternalRange) -> Json:
    cidr: str | None = wanted.cidr
    if wanted.prefix_length and not cidr:
        within = [IPv4Network(each) for each in wanted.within or ["10.0.0.0/8"]]
        cidr = internal_ranges.choose(world, wanted.id, wanted.network, wanted.prefix_length, within)
        check("within", cidr, f"has no free /{wanted.prefix_length}")
    if cidr:
        world.conditions.internal_ranges[wanted.id] = wanted.network, cidr
    else:
        world.conditions.internal_ranges.pop(wanted.id, None)
    return {"cidr": cidr}


def _status(world: World) -> Json:
    clock, conditions = world.clock, world.conditions
    stockouts = (*+world.capacity.stockouts, *+world.capacity.model_stockouts)
    return {
        "now": text_of(clock.millis),
        "clock": {"mode": clock.mode, "speed": clock.speed},
        "timing": {"round_trip": conditions.round_trip_seconds, "operation": conditions.operation_seconds},
        "stockouts": [
            dict(zip(("location", "family", "provisioning_model"), each, strict=False)) for each in stockouts
        ],
        "faults": sum(faults.is_live(world, fault) for fault in conditions.faults),
        "scheduled": dict(Counter(kind for kind, event in conditions.scheduled if event.pending)),
        "preempted": list(map(str, conditions.preempted)),
    }
