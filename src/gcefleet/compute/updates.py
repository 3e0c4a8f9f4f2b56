"""The ways in which fields change in place. A resource lists its steps in the order that they run.

Google's setters replace a whole map or list, so each write carries only our edit, onto what a fresh read shows.
"""

import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from gcefleet.client.errors import ApiError
from gcefleet.compute.links import relative
from gcefleet.compute.session import Session, Verb
from gcefleet.model import Block, Field, Json, Step
from gcefleet.model.codec import bury, dig
from gcefleet.model.diff import Difference, clashes, differences, merge_patch, patched
from gcefleet.terraform.values import DiagnosticError, Path, show

if TYPE_CHECKING:
    from gcefleet.compute.resource import Collected


class UpdateStep(Step):
    def changed(self, prior: Block, planned: Block) -> list[Field[Any]]:
        """The top-level fields that differ in something that this step covers."""
        return list(dict.fromkeys(change.chain[0] for change in differences(prior, planned) if self.covers(change)))

    def covers(self, change: Difference) -> bool:
        return not change.field.local and any(link.origin in self.fields for link in change.chain)

    async def run(self, prior: Any, planned: Any, changed: Sequence[Field[Any]], session: Session) -> None:
        raise NotImplementedError

    async def look_first(self, prior: "Collected", planned: "Collected", session: Session) -> Json:
        """The resource as it is now. A saved plan may be days old, so this stops where it would undo another's edit."""
        actual = await session.compute.get(planned.path())
        found = [
            change.path for change in clashes(prior, planned, prior.from_api(actual, prior)) if self.covers(change)
        ]
        if found:
            detail = (
                f"Somebody else has changed {', '.join(map(show, found))} of {planned.id} since it was last read, and "
                "this update would undo that. Plan again to see both changes."
            )
            raise DiagnosticError("Changed since the plan", detail, found[0][:1])
        return actual


class Patch(UpdateStep):
    """One PATCH of what changed. The API wants the fields in `along` with any change, and those in `whole` whole."""

    def __init__(
        self,
        *fields: Field[Any],
        along: Sequence[Field[Any]] = (),
        whole: Sequence[Field[Any]] = (),
        fingerprint: bool = False,
    ) -> None:
        super().__init__(*fields)
        self._along, self._whole = along, whole
        self._fingerprint = fingerprint

    async def run(
        self, prior: "Collected", planned: "Collected", changed: Sequence[Field[Any]], session: Session
    ) -> None:
        if body := await self.body(prior, planned, changed, session):
            await self.send(planned, body, session)

    async def body(
        self, prior: "Collected", planned: "Collected", changed: Sequence[Field[Any]], session: Session
    ) -> Json:
        actual, place = await self.look_first(prior, planned, session), planned.place(session.defaults)
        if not (body := merge_patch(prior, planned, changed, place)):
            return body
        current, wanted = prior.from_api(actual, prior).to_api(place), planned.to_api(place)
        for field in self._whole:
            if part := dig(body, field.api):
                bury(body, field.api, patched(dig(current, field.api), part, nulls=True))
        for field in self._along:
            bury(body, field.api, dig(wanted, field.api))
        return body | ({"fingerprint": actual.get("fingerprint")} if self._fingerprint else {})

    async def send(self, planned: "Collected", body: Json, session: Session) -> None:
        await session.compute.write("PATCH", planned.path(), body)


class CallVerb(UpdateStep):
    """One call of a verb, whose body holds these fields."""

    def __init__(self, verb: Verb, *fields: Field[Any]) -> None:
        super().__init__(*fields)
        self._verb = verb

    async def run(
        self, prior: "Collected", planned: "Collected", changed: Sequence[Field[Any]], session: Session
    ) -> None:
        whole = planned.to_api(planned.place(session.defaults))
        await session.call(self._verb, planned.path(), {field.api[0]: whole.get(field.api[0]) for field in self.fields})


class MaskedPatch(UpdateStep):
    """One PATCH whose `updateMask` names the changed fields. Each is replaced whole, or cleared if it is left out."""

    async def run(
        self, prior: "Collected", planned: "Collected", changed: Sequence[Field[Any]], session: Session
    ) -> None:
        place, keys = planned.place(session.defaults), [field.api[0] for field in changed]
        current = prior.from_api(await self.look_first(prior, planned, session), prior)
        whole = patched(current.to_api(place), merge_patch(prior, planned, changed, place))
        body = {key: value for key, value in whole.items() if key in ("name", *keys)}
        await session.compute.write("PATCH", planned.path(), body, {"updateMask": ",".join(keys)})


class Run(UpdateStep):
    """A function of (planned, prior, session), for a change that is not one regular call."""

    def __init__(self, function: Callable[[Any, Any, Session], Awaitable[None]], *fields: Field[Any]) -> None:
        super().__init__(*fields)
        self._function = function

    async def run(self, prior: Any, planned: Any, changed: Sequence[Field[Any]], session: Session) -> None:
        await self._function(planned, prior, session)


class Overwrite(Run):
    """One whose call sets these fields whole, and so must not run if somebody else has changed them."""

    async def run(self, prior: Any, planned: Any, changed: Sequence[Field[Any]], session: Session) -> None:
        await self.look_first(prior, planned, session)
        await super().run(prior, planned, changed, session)


# Google's setters replace a whole map or list, so whatever somebody else has put there since the plan must be sent too.


T = TypeVar("T")

ATTEMPTS = 6


def changed_since_plan(what: str, path: Path = ()) -> DiagnosticError:
    detail = f"Somebody else changed {what} after the plan was made, and this apply would undo that. Plan again."
    return DiagnosticError("Changed since the plan", detail, path)


def merged_map(before: Mapping[str, str], after: Mapping[str, str], actual: Mapping[str, str], noun: str) -> Json:
    merged: Json = dict(actual)
    for key in sorted(before.keys() | after.keys()):
        if before.get(key) != after.get(key):
            if actual.get(key) not in (before.get(key), after.get(key), None):
                raise changed_since_plan(f"the {noun} {json.dumps(key)}")
            merged[key] = after.get(key)
    return {key: value for key, value in merged.items() if value is not None}


def merged_list(before: Sequence[T], after: Sequence[T], actual: Sequence[T]) -> list[T]:
    kept = [item for item in actual if item in after or item not in before]
    return kept + [item for item in after if item not in before and item not in kept]


def merged_json(before: Any, after: Any, actual: Any) -> Any:
    """Objects merge key by key. None stands for a value that is absent."""
    if before == after:
        return actual
    if not (isinstance(actual, dict) and isinstance(after or before, dict)):
        return after
    before, after = before or {}, after or {}
    merged = {key: merged_json(before.get(key), after.get(key), actual.get(key)) for key in actual | after}
    return {key: value for key, value in merged.items() if value is not None} or None


async def until_current(read_and_write: Callable[[], Awaitable[None]], session: Session) -> None:
    """Starts again whenever somebody else has written between the read and the write."""
    attempts = 0

    async def written() -> bool | None:
        nonlocal attempts
        attempts += 1
        try:
            await read_and_write()
        except ApiError as failure:
            if attempts == ATTEMPTS or not (failure.status == 412 or failure.reason == "CONDITION_NOT_MET"):
                raise
            return None
        return True

    await session.compute.poll(written, "a write that nobody else's comes before")


async def swap_policies(
    add: Verb, remove: Verb, path: str, before: Sequence[str], after: Sequence[str], session: Session
) -> None:
    """The resource policies of a VM or a disk, given as paths."""
    actual = [relative(url) for url in (await session.compute.get(path)).get("resourcePolicies", [])]
    wanted = merged_list(before, after, actual)
    for verb, these, those in ((remove, actual, wanted), (add, wanted, actual)):
        for policy in these:
            if policy not in those:
                await session.call(verb, path, {"resourcePolicies": [policy]})
