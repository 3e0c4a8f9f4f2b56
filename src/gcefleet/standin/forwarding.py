"""Calls to the official provider about a type that we have too, and the reasons to leave a resource to it."""

import asyncio
import logging
import zlib
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import msgspec
from google.protobuf.message import Message

from gcefleet.compute.catalog import RESOURCES
from gcefleet.model import Enum
from gcefleet.model.diff import given_values
from gcefleet.standin import saved_plans
from gcefleet.standin.members import Maybe, copy, essence, is_known, pack, unpack
from gcefleet.standin.official import SERVICE, Launch, Official
from gcefleet.standin.routing import Route
from gcefleet.terraform.command import Command
from gcefleet.terraform.plans.archive import type_of
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin import transport
from gcefleet.terraform.plugin.child import ChildError
from gcefleet.terraform.plugin.http2 import Reply
from gcefleet.terraform.values import Object

M = TypeVar("M", bound=Message)

READ_SECONDS = 30
_NO_CHOICE = "NO_SUCH_CHOICE"

log = logging.getLogger(__name__)


class CallError(Exception):
    """A call failed below the level of diagnostics. Terraform is to get the same answer."""

    def __init__(self, reply: Reply) -> None:
        super().__init__()
        self.reply = reply


def message_in(reply: Reply, kind: type[M]) -> M:
    if reply.trailers != transport.OK:
        raise CallError(reply)
    return kind.FromString(transport.unframed(reply.body))


def has_errors(response: Any) -> bool:
    return any(each.severity == pb.Diagnostic.ERROR for each in response.diagnostics)


def values_in(message: Any) -> list[pb.DynamicValue]:
    """Those that have the shape of the resource. Fields that our messages do not name stay as they are."""
    holders = message.resources if isinstance(message, pb.ImportResponse) else [message]
    fields = (field for holder in holders for field in holder.ListFields())
    return [value for field, value in fields if isinstance(value, pb.DynamicValue) and field.name != "provider_meta"]


class Cause(NamedTuple):
    """Why one resource is forwarded."""

    attribute: str
    how: str = "is set"
    is_sure: bool = True  # If not, it hangs on a value that is unknown until apply.


class Forwarding:
    """Requests and responses have the shape that Terraform is shown."""

    def __init__(self, launch: Launch, official: Official, command: Command) -> None:
        self._launch, self._official, self._command = launch, official, command
        self._defaults: dict[tuple[str, str], Any] = {}
        self._new_choices: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        self._likenesses: dict[str, list[dict[str, int]]] = {}

    async def call(self, method: str, route: Route, request: Message, kind: type[M], ours: Maybe = None) -> M:
        """`ours` has the values of the additions that Terraform is shown."""
        sent = type(request).FromString(request.SerializeToString())
        for value in values_in(sent):
            value.CopyFrom(pack(route.fit.to_theirs(unpack(value))))
        reply = await self._official.forward(SERVICE + method, transport.framed(sent.SerializeToString()))
        response = message_in(reply, kind)
        for value in values_in(response):
            value.CopyFrom(pack(route.fit.from_theirs(unpack(value), ours)))
        return response

    async def read(self, route: Route, request: pb.ReadRequest) -> pb.ReadResponse | None:
        """For what only that provider knows of a resource that we serve, which is no reason to fail."""
        with suppress(CallError, ChildError, TimeoutError):
            async with asyncio.timeout(READ_SECONDS):
                response = await self.call("ReadResource", route, request, pb.ReadResponse)
            if not has_errors(response) and unpack(response.state) is not None:
                return response
        log.warning("The official provider could not read a %s", route.name)
        return None

    async def as_new(self, route: Route, config: Object) -> Maybe:
        """What it would plan for a new resource. That is the only way to learn its defaults."""
        blank = copy(config)
        for level, own, _ in route.fit.walk(blank):
            own |= {name: member.unset() for name, member in level.unknown.items()}
        blank["id"] = None
        request = pb.PlanRequest(type_name=route.name, prior=pack(None), proposed=pack(blank), config=pack(blank))
        response = await self.call("PlanResourceChange", route, request, pb.PlanResponse)
        planned: Maybe = None if has_errors(response) else unpack(response.state)
        for level, own, _ in route.fit.walk(planned):
            self._defaults |= {(route.name, level.dotted(name)): own.get(name) for name in level.unknown}
        return planned

    def causes(self, route: Route, config: Object) -> list[Cause]:
        found = [Cause(name, is_sure=is_sure) for name, is_sure in route.fit.obstacles(config, route.use.written)]
        new = self._new_choices[route.name] and self._new_choices[route.name] & _unknown_choices(route, config)
        return list(dict.fromkeys([*found, *(Cause(name, f"is {value}") for name, value in sorted(new))]))

    async def knows_other_choices(self, route: Route, request: pb.ConfigRequest) -> bool:
        """Whether it lists a word that we refuse. It has lists only for some, so it must refuse a made-up word too."""
        config = unpack(request.config)
        if route.name not in RESOURCES or not route.is_pinned or not (choices := _unknown_choices(route, config)):
            return False
        if has_errors(await self.call("ValidateResourceTypeConfig", route, request, pb.Diagnostics)):
            return False
        for _, word in choices:
            probe = pb.ConfigRequest(type_name=route.name, config=pack(_with_word(config, word, _NO_CHOICE)))
            if not has_errors(await self.call("ValidateResourceTypeConfig", route, probe, pb.Diagnostics)):
                return False
        self._new_choices[route.name] |= choices
        return True

    async def left_over(self, route: Route, state: Object) -> list[str]:
        """The arguments that we do not know and that are not at their defaults, as after a configuration set them."""
        held = [
            (level.dotted(name), own[name])
            for level, own, _ in route.fit.walk(state)
            for name, member in level.unknown.items()
            if member.settable and own.get(name) is not None
        ]
        usual = await self._defaults_for(route, state) if held else {}
        return sorted(
            {name for name, value in held if is_known(usual[name]) and essence(value) != essence(usual[name])}
        )

    async def fill_defaults(self, route: Route, state: Object) -> None:
        """Where neither provider had a value. The official one would plan a null output as a change."""
        usual: dict[str, Any] = {}
        with suppress(CallError, ChildError):
            usual = await self._defaults_for(route, state)
        for level, own, _ in route.fit.walk(state):
            for name, member in level.unknown.items():
                if own[name] is None:
                    own[name] = member.zero() if member.computed else usual.get(level.dotted(name))

    async def _defaults_for(self, route: Route, state: Object) -> dict[str, Any]:
        """By attribute. One that Google chooses is unknown."""
        levels = [level for level, _, _ in route.fit.walk(state)]
        names = [level.dotted(name) for level in levels for name, member in level.unknown.items() if member.settable]
        if any((route.name, name) not in self._defaults for name in names):
            await self.as_new(route, state)
        return {name: self._defaults.get((route.name, name)) for name in names}

    # Terraform plans again during the apply, and refuses another answer only after it has deleted what is replaced. So
    # a resource that was forwarded over an unknown value stays forwarded even if that value turns out to be null.

    def remember(self, route: Route, config: Object) -> dict[str, int]:
        likeness = _likeness(route, config)
        self._launch.post(self._topic(route), msgspec.json.encode(likeness))
        return likeness

    def was_forwarded(self, route: Route, config: Object) -> bool:
        if not route.use.written:
            return False
        if route.name not in self._likenesses:
            posted = map(msgspec.json.decode, self._launch.posted(self._topic(route)))
            self._likenesses[route.name] = [*posted, *self._saved[route.name]]
        known = self._likenesses[route.name] and _likeness(route, config).items()
        return any(each.items() <= known for each in self._likenesses[route.name])  # type: ignore[operator]

    def _topic(self, route: Route) -> str:
        return f"forwarded {route.name} in {self._command.id}"

    @cached_property
    def _saved(self) -> defaultdict[str, list[dict[str, int]]]:
        found: defaultdict[str, list[dict[str, int]]] = defaultdict(list)
        for address, note in saved_plans.notes(self._command.plan_file).items() if self._command.plan_file else ():
            found[type_of(address)] += [] if note.likeness is None else [note.likeness]
        return found


def _likeness(route: Route, config: Object) -> dict[str, int]:
    """It goes into saved plans, so it leaves out what is write-only, and the blocks that may hold such values."""
    plain = (name for name, member in route.fit.theirs.items() if not (member.is_block or member.write_only))
    return {name: zlib.crc32(msgspec.msgpack.encode(config[name])) for name in plain if is_known(config[name])}


def _unknown_choices(route: Route, config: Object) -> set[tuple[str, str]]:
    resource = RESOURCES[route.name](_known_part(route.fit.config_to_ours(copy(config))))
    return {
        (field.name, value)
        for field, value in given_values(resource)
        if isinstance(field, Enum) and field.check and field.check(value) and value not in field.choices
    }


def _known_part(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _known_part(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_known_part(each) for each in value if not isinstance(each, msgspec.msgpack.Ext)]
    return value if is_known(value) else None


def _with_word(value: Any, old: str, new: str) -> Any:
    if isinstance(value, dict):
        return {name: _with_word(each, old, new) for name, each in value.items()}
    return [_with_word(each, old, new) for each in value] if isinstance(value, list) else new if value == old else value
