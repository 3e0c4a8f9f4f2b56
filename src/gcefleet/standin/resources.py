"""The calls on a type of ours: which provider answers each for one resource, and what the other adds to that."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from google.protobuf.message import Message

from gcefleet.compute.links import name_of
from gcefleet.provider.planning import Foreign
from gcefleet.provider.provider import FleetProvider
from gcefleet.standin.forwarding import Cause, Forwarding, has_errors, message_in
from gcefleet.standin.members import UNKNOWN, Maybe, conformed, copy, essence, pack, unpack
from gcefleet.standin.notices import Notices
from gcefleet.standin.official import SERVICE
from gcefleet.standin.private import VERSION, Note, Private, Record, without_note
from gcefleet.standin.records import StoredRecords
from gcefleet.standin.routing import DATA, LATER_IDENTITIES, Route
from gcefleet.terraform.command import Command
from gcefleet.terraform.plugin import messages, transport
from gcefleet.terraform.plugin import protocol_pb2 as pb
from gcefleet.terraform.plugin.http2 import Handler
from gcefleet.terraform.plugin.interface import Stored
from gcefleet.terraform.plugin.service import Decoder, keep_prior_state
from gcefleet.terraform.values import Diagnostic, DiagnosticError, Object

M = TypeVar("M", bound=Message)

_PLAN, _APPLY, _READ = "PlanResourceChange", "ApplyResourceChange", "ReadResource"
_USUAL = {"status": "EFFECTIVE", "deletion_policy": "DELETE"}  # The hidden values on which `check` depends.


class Resources:
    def __init__(
        self,
        provider: FleetProvider,
        own: Mapping[str, Handler],
        forwarding: Forwarding,
        notices: Notices,
        command: Command,
    ) -> None:
        self._provider, self._own, self._decode = provider, own, Decoder(provider)
        self._theirs, self._notices, self._records = forwarding, notices, StoredRecords(command)
        self._command = command
        self.not_honoured: Sequence[str] = ()  # Arguments of the provider block. With any, we make no calls.
        self.is_stopped = False

    async def validate(self, route: Route, request: pb.ConfigRequest) -> pb.Diagnostics:
        method = "ValidateDataSourceConfig" if route.name.startswith(DATA) else "ValidateResourceTypeConfig"
        config = unpack(request.config)
        is_forwarded = self._forwards_all(route) or (
            route.is_pinned and any(route.fit.obstacles(config, route.use.written))
        )
        if not is_forwarded:
            ours = _with(request, config=pack(route.fit.config_to_ours(copy(config))))
            response = await self._serve(method, ours, pb.Diagnostics)
            is_forwarded = has_errors(response) and await self._theirs.knows_other_choices(route, request)
        if is_forwarded:
            response = await self._theirs.call(method, route, request, pb.Diagnostics)
        return _telling(response, self._notices.of_type(route, config))

    async def upgrade(self, route: Route, request: pb.UpgradeRequest) -> pb.ValueResponse:
        if route.is_newer or (self._forwards_all(route) and not route.fit):
            return await self._theirs.call("UpgradeResourceState", route, request, pb.ValueResponse)
        response = await self._serve("UpgradeResourceState", request, pb.ValueResponse)
        if not route.fit or (state := unpack(response.value)) is None:
            return response
        fit, stored = route.fit, msgspec.json.decode(request.raw.json)
        fit.to_shown(state, conformed(stored, fit.theirs) if fit.has_unknown else None)
        return _with(response, value=pack(state))

    async def upgrade_identity(self, route: Route, request: pb.UpgradeRequest) -> pb.UpgradeIdentityResponse:
        if route.identity == "ours" or not request.raw.json:
            return await self._serve("UpgradeResourceIdentity", request, pb.UpgradeIdentityResponse)
        return await self._theirs.call("UpgradeResourceIdentity", route, request, pb.UpgradeIdentityResponse)

    async def read(self, route: Route, request: pb.ReadRequest) -> pb.ReadResponse:
        fit, state = route.fit, unpack(request.state)
        private = await self._private(route, request.private, state)
        for_us = _with(request, state=pack(fit.to_ours(copy(state), private.record.additions)), private=private.blob)
        for_them = _with(request, private=private.their_blob)
        if self._forwards_all(route):
            return await self._read_forwarded(route, for_us, for_them, private)
        is_incomplete, theirs = state and private.record.completed != fit.unknown_digest, None
        lacks_values = is_incomplete and (private.record.is_ours or fit.lacks_output(state))
        # A configuration that sets one of their arguments is planned by them, on a state that must be fresh.
        if state and fit.has_unknown and (lacks_values or route.use.written):
            response, theirs = await asyncio.gather(
                self._serve(_READ, for_us, pb.ReadResponse), self._theirs.read(route, for_them)
            )
        else:
            response = await self._serve(_READ, for_us, pb.ReadResponse)
        if (found := unpack(response.state)) is None:
            return response
        if found.get("deletion_policy", "") is None and not self._command.has("generate-config-out"):
            found["deletion_policy"] = "DELETE"  # The official provider would plan an update of an import's null.
        private = private.after(response.private).holding(fit, found)
        seen = unpack(theirs.state) if theirs else None
        left = await self._theirs.left_over(route, seen) if seen and route.use.written else ()
        if any(tuple(name.split(".")) in route.use.written for name in left):
            found, private.record.is_ours = fit.from_theirs(seen, found), False
        else:
            fit.to_shown(found, seen, state)
            if is_incomplete and fit.has_unknown:
                await self._theirs.fill_defaults(route, found)
        if theirs or not lacks_values:
            private.record.completed = fit.unknown_digest
        return _identified(_with(response, state=pack(found), private=private.write()), route, found, theirs, request)

    async def _read_forwarded(
        self, route: Route, for_us: pb.ReadRequest, for_them: pb.ReadRequest, private: Private
    ) -> pb.ReadResponse:
        """Our own read only gathers what the review of the plan needs."""
        ours, state = pb.ReadResponse(private=private.blob), unpack(for_us.state)
        if self.not_honoured:
            self._provider.saw(route.name, Stored(self._decoded(route, state), private.blob))
        elif not has_errors(read := await self._serve(_READ, for_us, pb.ReadResponse)) and unpack(read.state):
            ours, state = read, unpack(read.state)
        response = await self._theirs.call(_READ, route, for_them, pb.ReadResponse, state)
        if unpack(response.state) is None and ours.HasField("state"):  # It looks only at the first page of a listing.
            response = _with(response, state=for_them.state, private=for_them.private)
        private = private.after(ours.private, response.private).holding(route.fit, state)
        return _with(response, private=private.write())

    async def plan(self, route: Route, request: pb.PlanRequest) -> pb.PlanResponse:
        prior, config = unpack(request.prior), unpack(request.config)
        private = await self._private(route, request.private, prior)
        if config is None:
            return await self._plan_destroy(route, request, prior, private)
        for_them = _with(request, private=private.their_blob)
        causes, response = self._theirs.causes(route, config), None
        if causes and prior and (repeated := route.fit.repeated(config, prior, route.use.ignored)):
            at_default = repeated.difference(await self._theirs.left_over(route, prior))
            causes = [each for each in causes if each.attribute not in at_default]
        is_forwarded = causes or self.not_honoured or route.obstacle or self._theirs.was_forwarded(route, config)
        may_hold_theirs = prior and route.fit.has_unknown and (route.use.written or not private.record.is_ours)
        if not is_forwarded and may_hold_theirs and (left := await self._theirs.left_over(route, prior)):
            # Only that provider can take a setting away, and only it can tell whether there is one to take.
            response = await self._theirs.call(_PLAN, route, for_them, pb.PlanResponse, prior)
            was, planned = route.fit.unknown_arguments(prior), route.fit.unknown_arguments(unpack(response.state))
            is_forwarded = causes = [Cause(name, "is removed") for name in left if was.get(name) != planned.get(name)]
        if not is_forwarded:
            return await self._plan_ours(route, request, prior, config, private)
        before = route.fit.to_ours(copy(prior), private.record.additions)
        kept = _wanted(route, config, prior, before, Record(additions=private.record.additions))
        removed = route.fit.hidden_changes(kept, _wanted(route, config, prior, before, private.record))
        if refusals := self._notices.refusals(route, config, causes, self.not_honoured, removed):
            return _telling(pb.PlanResponse(), refusals)
        response = response or await self._theirs.call(_PLAN, route, for_them, pb.PlanResponse, prior)
        if has_errors(response):
            return _telling(response, self._notices.of_resource(route, causes))
        planned = unpack(response.state)
        replacing = [path for path in map(messages.steps, response.requires_replace) if path != ("id",)]
        if response.requires_replace and not replacing:
            replacing = [("id",)]
        said, blob = await self._review(route, private, prior, config, planned, replacing)
        private = private.after(blob, response.private)
        is_sure = not causes or any(each.is_sure for each in causes)
        note = Note(
            forwarded=True,
            hints=_hints(route, request, before),
            likeness=None if is_sure else self._theirs.remember(route, config),
        )
        response.private = private.write() if planned == prior else private.noted(note)
        return _telling(response, [*self._notices.of_resource(route, causes), *said])

    async def _plan_ours(
        self, route: Route, request: pb.PlanRequest, prior: Maybe, config: Object, private: Private
    ) -> pb.PlanResponse:
        fit = route.fit
        before = fit.to_ours(copy(prior), private.record.additions)
        wanted = pack(_wanted(route, config, prior, before, private.record))
        ours = _with(request, prior=pack(before), proposed=wanted, config=wanted, private=private.blob)
        response = await self._serve(_PLAN, ours, pb.PlanResponse)
        if (planned := unpack(response.state)) is None:
            return response
        private = private.after(response.private)
        response = _identified(response, route, None, request if prior else None)
        if route.use.ignored and private.record.declared:
            unignored = fit.config_to_ours(copy(config), before, private.record.declared)
            kept = set(fit.hidden_changes(unignored, unpack(wanted))).intersection(private.record.declared)
            _telling(response, self._notices.of_ignored(route, sorted(kept)))
        if planned == before and not response.requires_replace:
            return _with(response, state=request.prior, private=private.write())

        changed = fit.hidden_changes(before, planned)
        reset = [name for name in changed if name in private.record.declared]
        hints = dict.fromkeys(reset, "") | _hints(route, request, before)
        note = Note(hidden=fit.additions(planned, hidden_only=True), hints=hints)
        is_new = any(level.unknown and old is None for level, _, (old,) in fit.walk(planned, prior))
        fit.to_shown(planned, prior)
        if is_new:
            fit.plan_unknown(planned, prior, await self._theirs.as_new(route, config))
        visible = [path for path in response.requires_replace if fit.is_shown(_names(path))]
        if len(visible) < len(response.requires_replace):
            planned["id"] = UNKNOWN
            response = _with(response, requires_replace=[*visible, messages.path(("id",))])
        elif changed and essence(planned) == essence(prior):
            note.nudged, planned[route.use.spare] = route.use.spare, UNKNOWN
        if reset:
            _telling(response, [self._notices.of_reset(route, reset)])
        elif note.nudged:
            _telling(response, self._notices.of_nudge(route, changed))
        return _with(response, state=pack(planned), private=private.noted(note))

    async def _plan_destroy(
        self, route: Route, request: pb.PlanRequest, prior: Maybe, private: Private
    ) -> pb.PlanResponse:
        if prior and not self._command.only_refreshes:
            self._records.refuse_blind_destroy(route, prior)
        before = route.fit.to_ours(copy(prior), private.record.additions)
        if self.not_honoured:
            said, blob = await self._review(route, private, prior, None, None, [])
            response = _telling(pb.PlanResponse(state=pack(None), private=blob), said)
        else:
            response = await self._serve(
                _PLAN, _with(request, prior=pack(before), private=private.blob), pb.PlanResponse
            )
        note = Note(
            forwarded=self._forwards_all(route) or (route.fit.has_unknown and not private.record.is_ours),
            hints=_hints(route, request, before),
        )
        return _with(_identified(response, route, None), private=private.after(response.private).noted(note))

    async def _review(
        self, route: Route, private: Private, prior: Maybe, config: Maybe, planned: Maybe, replacing: list[Any]
    ) -> tuple[Sequence[Diagnostic], bytes]:
        fit, kept = route.fit, private.record.additions
        before = fit.to_ours(copy(prior), kept)
        foreign = Foreign(
            self._decoded(route, fit.to_ours(copy(planned), kept if prior else None)),
            replacing,
            (fit.unknown_arguments(prior), fit.unknown_arguments(planned)),
            is_informed=not self.not_honoured,
        )
        wanted = self._decoded(route, fit.config_to_ours(copy(config), before))
        stored = Stored(self._decoded(route, before), private.blob)
        outcome = await self._provider.review(route.name, stored, wanted, foreign)
        return outcome.diagnostics, outcome.stored.private

    async def apply(self, route: Route, request: pb.ApplyRequest) -> pb.ApplyResponse:
        fit, prior, planned = route.fit, unpack(request.prior), unpack(request.planned)
        note = Note.read(request.private)
        private = await self._private(route, request.private, prior)
        before = fit.to_ours(copy(prior), private.record.additions)
        if planned is None:
            return await self._delete(route, request, before, private, is_noted=note is not None)
        if note.forwarded if note else self._forwards_all(route):
            said: Sequence[Diagnostic] = []
            if prior and not self.not_honoured:
                stored = Stored(self._decoded(route, before), private.blob)
                wanted_state = self._decoded(route, fit.to_ours(copy(planned), private.record.additions))
                said = await self._provider.before_foreign_update(route.name, stored, wanted_state)
            return await self._unless_refused(said, route, request, private)

        note, config = note or Note(), unpack(request.config)
        if note.nudged:
            planned[note.nudged] = prior[note.nudged]
        after = pack(fit.to_ours(copy(planned), note.hidden))
        wanted = pack(_wanted(route, config, prior, before, private.record))
        ours = _with(request, prior=pack(before), planned=after, config=wanted, private=private.blob)
        response = await self._serve(_APPLY, ours, pb.ApplyResponse)
        if (state := unpack(response.state)) is None:
            return response
        given = fit.additions_set(config, shown_only=True)
        declared = sorted({*given, *set(private.record.declared).intersection(fit.additions_set(state))})
        record = Record(VERSION, fit.additions(state), declared, fit.has_unknown)
        fit.settle_unknown(fit.to_shown(state, planned))
        theirs = None if has_errors(response) else await self._completed(route, state, request)
        record.completed = fit.unknown_digest if theirs else 0
        private = private.after(response.private)._replace(record=record)
        response = _with(response, state=pack(state), private=private.write())
        return _identified(response, route, state, theirs, request if prior else None)

    async def _delete(
        self, route: Route, request: pb.ApplyRequest, before: Object, private: Private, *, is_noted: bool
    ) -> pb.ApplyResponse:
        """The old resource alone decides who deletes it, since an argument that we do not know may say how."""
        if not is_noted and self._command.plan_file and self._command.plan_file.is_file():
            detail = "It was not made under this `gcefleet run`, which might not do what it shows. Plan again."
            raise DiagnosticError("The saved plan cannot be applied", detail)
        prior = unpack(request.prior)
        is_theirs = self._forwards_all(route) or (
            route.fit.has_unknown and not private.record.is_ours and await self._theirs.left_over(route, prior)
        )
        if not is_theirs:
            ours = _with(request, prior=pack(before), private=private.blob)
            response = await self._serve(_APPLY, ours, pb.ApplyResponse)
            if unpack(response.state) is None:
                return _identified(response, route, None)
            response = _with(response, state=request.prior, private=private.after(response.private).write())
            return _identified(response, route, prior, request)
        said: Sequence[Diagnostic] = []
        if self.not_honoured:  # The plan has refused what would need a call of ours.
            if before.get("deletion_policy") == "ABANDON":
                return pb.ApplyResponse(state=pack(None), legacy_type_system=True)
        else:
            guarded = await self._provider.before_foreign_delete(
                route.name, Stored(self._decoded(route, before), private.blob)
            )
            said = guarded.diagnostics
            if guarded.stored.state is None:
                return _telling(pb.ApplyResponse(state=pack(None), legacy_type_system=True), said)
        return await self._unless_refused(said, route, request, private)

    async def _unless_refused(
        self, said: Sequence[Diagnostic], route: Route, request: pb.ApplyRequest, private: Private
    ) -> pb.ApplyResponse:
        is_refused = any(each.severity == "error" for each in said)
        return _telling(unchanged(request) if is_refused else await self._apply_theirs(route, request, private), said)

    async def _apply_theirs(self, route: Route, request: pb.ApplyRequest, private: Private) -> pb.ApplyResponse:
        prior, for_them = unpack(request.prior), _with(request, private=private.their_blob)
        response = await self._theirs.call(_APPLY, route, for_them, pb.ApplyResponse, prior)
        if self.not_honoured or self.is_stopped:
            return response
        created = None if prior or has_errors(response) else route.fit.to_ours(unpack(response.state))
        return _telling(response, await self._provider.after_foreign_write(route.name, self._decoded(route, created)))

    async def import_(self, route: Route, request: pb.ImportRequest) -> pb.ImportResponse:
        if not route.is_pinned and self.not_honoured:
            return _telling(pb.ImportResponse(), self._notices.refusals(route, {}, [], self.not_honoured))
        if self._forwards_all(route) or (not request.id and route.identity != "ours"):
            response = await self._theirs.call("ImportResourceState", route, request, pb.ImportResponse)
            if self._forwards_all(route) or not response.resources:
                return response
            request = pb.ImportRequest(type_name=route.name, id=unpack(response.resources[0].state)["id"])
        response = await self._serve("ImportResourceState", request, pb.ImportResponse)
        for each in response.resources:
            state = unpack(each.state)
            private = Private.read(each.private).holding(route.fit, state)
            theirs = await self._completed(route, route.fit.to_shown(state), None)
            each.CopyFrom(_identified(_with(each, state=pack(state), private=private.write()), route, state, theirs))
        return response

    async def read_data_source(self, route: Route, request: pb.ConfigRequest) -> pb.ValueResponse:
        fit, config = route.fit, unpack(request.config)
        causes = [Cause(name) for name, _ in fit.obstacles(config, route.use.written)]
        if causes or self.not_honoured or route.obstacle:
            if refusals := self._notices.refusals(route, config, causes, self.not_honoured):
                return _telling(pb.ValueResponse(), refusals)
            response = await self._theirs.call("ReadDataSource", route, request, pb.ValueResponse)
            return _telling(response, self._notices.of_resource(route, causes))
        response = await self._serve(
            "ReadDataSource", _with(request, config=pack(fit.config_to_ours(config))), pb.ValueResponse
        )
        if not fit or (state := unpack(response.value)) is None:
            return response
        theirs = (
            await self._theirs.call("ReadDataSource", route, request, pb.ValueResponse) if fit.has_unknown else None
        )
        return _with(response, value=pack(fit.to_shown(state, unpack(theirs.value) if theirs else None)))

    async def _completed(self, route: Route, state: Object, request: pb.ApplyRequest | None) -> pb.ReadResponse | None:
        """Puts into a state that we have just written what the official provider reads for the rest."""
        if self.is_stopped or not (route.fit.has_unknown or route.identity == "theirs"):
            return None
        meta = request.provider_meta if request and request.HasField("provider_meta") else None
        asked = pb.ReadRequest(type_name=route.name, state=pack(state), provider_meta=meta)
        theirs = await self._theirs.read(route, asked)
        for level, own, (seen,) in route.fit.walk(state, unpack(theirs.state) if theirs else None):
            own |= {name: seen[name] for name in level.unknown if seen and seen.get(name) is not None}
        await self._theirs.fill_defaults(route, state)
        return theirs

    def _forwards_all(self, route: Route) -> bool:
        return route.is_pinned and bool(self.not_honoured or route.obstacle)

    async def _private(self, route: Route, stored: bytes, state: Maybe) -> Private:
        private = Private.read(stored)
        if state is None or private.record.version:
            return private
        return private._replace(record=await self._records.of(route, state))

    def _decoded(self, route: Route, value: Maybe) -> Maybe:
        return self._decode.resource(route.name, pack(value))

    async def _serve(self, method: str, request: Message, kind: type[M]) -> M:
        return message_in(await self._own[SERVICE + method](transport.framed(request.SerializeToString())), kind)


def unchanged(request: pb.ApplyRequest) -> pb.ApplyResponse:
    return keep_prior_state(_with(request, private=without_note(request.private)), [])


def _with(message: M, **fields: Any) -> M:
    changed = type(message)()
    changed.CopyFrom(message)
    for name in fields:
        changed.ClearField(name)
    changed.MergeFrom(type(message)(**fields))
    return changed


def _telling(response: M, found: Iterable[Diagnostic]) -> M:
    response.MergeFrom(type(response)(diagnostics=messages.diagnostics(found)))  # type: ignore[call-arg]
    return response


def _identified(response: M, route: Route, state: Maybe, *sources: Any) -> M:
    """With the identity that the pinned version has: none, ours, or the first that the sources hold."""
    if route.identity == "ours":
        return response
    found = next((each.identity for each in sources if each and each.HasField("identity")), None)
    if route.identity == "later" and state:
        found = pb.Identity(data=pack({name: name_of(state[name] or "") for name in LATER_IDENTITIES[route.name]}))
    return _with(response, identity=None if route.identity == "none" else found)


def _names(path: pb.Path) -> list[str]:
    return [step.attribute for step in path.steps if step.HasField("attribute")]


def _wanted(route: Route, config: Object, prior: Maybe, before: Maybe, record: Record) -> Any:
    """The configuration as our provider is to get it. `before` is the prior state in our shape."""
    fit, wanted = route.fit, copy(config)
    ignored = fit.copied(wanted, prior, route.use.ignored) if record.additions else ()
    return fit.config_to_ours(wanted, before, record.declared, ignored)


def _hints(route: Route, request: pb.PlanRequest, before: Maybe) -> dict[str, str]:
    if before is None:  # A saved plan keeps only the second plan of a replacement.
        return note.hints if (note := Note.read(request.private)) else {}
    held = ((name, before[name]) for name in _USUAL.keys() & route.fit.hidden.keys())
    return {name: value for name, value in held if value and value != _USUAL[name]}
