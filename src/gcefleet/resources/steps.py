"""The ways in which fields change in place. A resource lists its steps in the order that they run."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from gcefleet.declare import Block, Field, Step
from gcefleet.declare.patch import merge_patch
from gcefleet.declare.walk import Difference, differences
from gcefleet.resources.session import Session, Verb

if TYPE_CHECKING:
    from gcefleet.resources.base import Named


class UpdateStep(Step):
    def changed(self, prior: Block, planned: Block) -> list[Field[Any]]:
        """The top-level fields that differ in something that this step covers."""
        return list(dict.fromkeys(change.chain[0] for change in differences(prior, planned) if self.covers(change)))

    def covers(self, change: Difference) -> bool:
        return not change.field.local and any(link.origin in self.fields for link in change.chain)

    async def run(self, prior: Any, planned: Any, changed: Sequence[Field[Any]], session: Session) -> None:
        raise NotImplementedError


class Patch(UpdateStep):
    """One PATCH of the changed fields, and of those that the API wants `along` with any change."""

    def __init__(self, *fields: Field[Any], along: Sequence[Field[Any]] = (), fingerprint: bool = False) -> None:
        super().__init__(*fields)
        self._along = along
        self._fingerprint = fingerprint

    async def run(self, prior: "Named", planned: "Named", changed: Sequence[Field[Any]], session: Session) -> None:
        body = merge_patch(prior, planned, [*self._along, *changed], planned.place(session.defaults))
        if self._fingerprint:
            # The one in state is stale whenever a neighbouring resource has written in the meantime.
            body["fingerprint"] = (await session.compute.get(planned.path())).get("fingerprint")
        await session.compute.write("PATCH", planned.path(), body)


class Call(UpdateStep):
    """One call of a verb, whose body holds these fields, or the `whole` resource."""

    def __init__(self, verb: Verb, *fields: Field[Any], whole: bool = False) -> None:
        super().__init__(*fields)
        self._verb = verb
        self._only = None if whole else fields

    async def run(self, prior: "Named", planned: "Named", changed: Sequence[Field[Any]], session: Session) -> None:
        body = planned.to_api(planned.place(session.defaults))
        if self._only:
            body = {field.api[0]: body.get(field.api[0]) for field in self._only}
        await session.call(self._verb, planned.path(), body)


class MaskedPatch(UpdateStep):
    """One PATCH whose `updateMask` names the changed fields. Each is replaced whole, or cleared if it is left out."""

    async def run(self, prior: "Named", planned: "Named", changed: Sequence[Field[Any]], session: Session) -> None:
        keys = [field.api[0] for field in changed]
        whole = planned.to_api(planned.place(session.defaults))
        body = {key: value for key, value in whole.items() if key in ("name", *keys)}
        await session.compute.write("PATCH", planned.path(), body, {"updateMask": ",".join(keys)})


class Run(UpdateStep):
    """A function of (planned, prior, session), for a change that is not one regular call."""

    def __init__(self, function: Callable[[Any, Any, Session], Awaitable[None]], *fields: Field[Any]) -> None:
        super().__init__(*fields)
        self._function = function

    async def run(self, prior: Any, planned: Any, changed: Sequence[Field[Any]], session: Session) -> None:
        await self._function(planned, prior, session)
