"""A create: finding what an earlier one made, and what state is to hold however it ends.

Terraform taints whatever comes back with an error.
"""

import asyncio
import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

from gcefleet.client.errors import ApiError, ClientError
from gcefleet.compute import operations
from gcefleet.compute.change import Change
from gcefleet.compute.journal import Intent, Write
from gcefleet.compute.operations import Purpose, is_name_taken, request_of
from gcefleet.compute.resource import Collected, Managed
from gcefleet.compute.session import Session
from gcefleet.model import Block, Json, Resource
from gcefleet.model.blocks import Nested
from gcefleet.model.diff import Difference, differences, with_write_only
from gcefleet.model.plan import Planned, plan_resource
from gcefleet.model.resource import TIMEOUTS, allowed_seconds
from gcefleet.provider.request import Request, copy_of, explain, keep_doubts, without_secrets
from gcefleet.terraform.values import UNKNOWN, DiagnosticError, show

M = TypeVar("M", bound=Managed)
C = TypeVar("C", bound=Collected)

LOOK_SECONDS = 30  # A create that Google has refused must not wait out its timeout on a listing.


async def _find_named(resource: M, config: Resource, session: Session) -> M | None:
    """After Google has refused to make it, which it may do for any of the things that the first one uses."""
    for operation, intent in await _inserts(resource, session):
        if found := await _result(operation, intent, resource, session):
            # Terraform was given it, so it is unrecorded only if the state could not be saved.
            if intent and intent.delivered and (session.journal.saves_at_once or _is_edited(found, config, session)):
                return None
            if _claim(operation, intent, found, session):
                if not _has_our_settings(operation, found, resource, session):
                    detail = (
                        f"{found.id} was made with another value of a setting that Google does not give back, such as "
                        "a source template or a key. No plan can show that. To make it anew, apply with -replace."
                    )
                    session.warn("The configuration has changed since", detail)
                return found
    return None


async def _find_unnamed(resource: C, config: Resource, session: Session) -> C | None:
    """Before it is made, since nothing would refuse a second one."""
    unproven = []
    for found in await _twins(resource, config, session):
        [key] = found.journal_keys()
        entries = [intent for _, intent in session.journal.recorded([key])]
        if any(each.delivered for each in entries):  # It left the state on purpose, and nothing stops a second one.
            continue
        if not await session.journal.unrecorded([key], next(iter(entries), None)):
            continue
        # That entry holds the name which we made up, so nothing else needs to prove it.
        if entries and not entries[0].marked and _claim({}, entries[0], found, session):
            return found
        inserts = await _inserts(found, session)
        for operation, intent in inserts:
            is_match = _has_our_settings(operation, found, resource, session) and await _result(
                operation, intent, found, session
            )
            if is_match and _claim(operation, intent, found, session):
                return found
        unproven += [] if inserts else [key]
    if unproven:
        session.warn(
            "An earlier apply may have left something behind",
            f"{', '.join(unproven)} has the same settings, and is not in this state. Nothing shows that this state "
            "made it, so another one is made. If an apply was cut short and no other state holds it, delete it.",
        )
    return None


def _unreadable_settings(resource: Resource) -> str:
    """Those that no read gives back. Their digest goes into a request id, and so none may be easy to guess."""

    def within(block: Block) -> Iterator[tuple[str, Any]]:
        for field in block.fields:
            if isinstance(field, Nested) and not field.input_only:
                yield from (each for item in field.items(block[field]) for each in within(item))
            elif (field.input_only or field.name == "name_prefix") and "metadata" not in field.name and block[field]:
                yield field.name, block[field]

    return json.dumps(list(within(resource)), sort_keys=True)


async def _inserts(resource: Managed, session: Session) -> list[tuple[Json, Intent | None]]:
    """This state's, the latest first."""
    journal, [key] = session.journal, resource.journal_keys()
    compute = session.compute.within(LOOK_SECONDS)
    listed = await compute.list(f"{_scope_of(key)}/operations", params=journal.filter(Purpose.MAKE, key=key))
    ours = [
        each for each in listed if (mark := journal.mark_of(each)) and mark.purpose == Purpose.MAKE and mark.is_for(key)
    ]
    marked = [(each, journal.intent_of(each)) for each in reversed(operations.in_order(ours))]
    return [*marked, *await journal.unmarked([key], session.compute)]


async def _result(operation: Json, intent: Intent | None, resource: M, session: Session) -> M | None:
    if operation.get("error") or not await session.journal.unrecorded(resource.journal_keys(), intent):
        return None
    operation = await operations.ended(operation, session.compute)
    if operation.get("error") or not await resource.is_result_of(operation, session):
        return None
    if found := await resource.read(session):
        found.id, found.raw[TIMEOUTS] = found.own_id(), resource.raw.get(TIMEOUTS)
    return found


def _claim(operation: Json, intent: Intent | None, found: Managed, session: Session) -> bool:
    [key] = found.journal_keys()
    if not session.journal.claim([key], intent.request if intent else request_of(operation), _scope_of(key)):
        return False
    session.warn("Recovered", f"An earlier apply made {found.id}, and did not record it. It is in state now.")
    return True


async def _twins(resource: C, config: Resource, session: Session) -> list[C]:
    prefix, path = resource.raw.get("name_prefix") or "terraform-", f"{resource.scope_path()}/{resource.collection}"
    try:
        bodies = await session.compute.list(path, params={"filter": f'name eq "{prefix}[0-9]{{6}}.*"'})
    except ApiError as failure:
        if failure.status != 403 or any(key.startswith(f"{path}/{prefix}") for key, _ in session.journal.unresolved()):
            raise
        return []  # One who may only create them must still be able to.
    found = [resource.from_api(body, resource) for body in bodies if body["name"].startswith(prefix)]
    for each in found:
        each.id, each.raw[TIMEOUTS] = each.own_id(), resource.raw.get(TIMEOUTS)
    return [each for each in found if not _is_edited(each, config, session)]


def _has_our_settings(operation: Json, found: Managed, wanted: Managed, session: Session) -> bool:
    mark = session.journal.mark_of(operation)
    return mark is None or mark.subject == operations.subject(found.journal_keys(), _unreadable_settings(wanted))


def _is_edited(found: M, config: Resource, session: Session) -> bool:
    planned = plan_resource(found, config, session.defaults, session.private.copy())
    return any(differences(found, type(found)(planned.state)))


def _scope_of(key: str) -> str:
    return "/".join(key.split("/")[: 3 if key.split("/")[2] == "global" else 4])


LOOK_FOR_OPERATION_SECONDS = 2
FINISH_SECONDS = 30


class Creation(Generic[M]):
    def __init__(self, request: Request, planned: M, config: M, kept: M | None = None) -> None:
        """`kept` is what an earlier create left in state, tainted, and what this one is to finish."""
        self._request = request
        self._planned, self._config, self._kept = planned, config, kept
        self._resource = with_write_only(copy_of(planned), config)
        self._found = kept  # What was there before, until it is as planned.
        self._unanswered: Write | None = None  # Our insert, while we do not know how it ended.

    @property
    def _session(self) -> Session:
        return self._request.session

    async def run(self) -> M | None:
        journal = self._session.journal
        with journal.working_on(self._resource.journal_keys()):
            if (made := await self._create()) is not None:
                journal.hand_over(made.journal_keys())
        journal.release(self._resource.journal_keys())
        said = self._session.diagnostics
        said[:] = [without_secrets(each, self._config) for each in said]
        return made and with_write_only(made, None)

    async def _create(self) -> M | None:
        resource, session = self._resource, self._session
        self._request.begin(self._request.version_for(resource), allowed_seconds(resource, "create"))
        try:
            if self._found:
                self._found = await self._request.proven(self._found)
            elif isinstance(resource, Collected) and not resource.name:
                self._found = await _find_unnamed(resource, self._config, self._session)
            if not self._found:
                await self._make()
            if self._found and not await self._carry_on(self._found):
                return self._found
        except asyncio.CancelledError as interruption:
            return await self._after_interruption(interruption)
        except Exception as failure:
            return await self._after_failure(failure)
        finally:
            session.private.created(as_planned=not self._found)
        try:
            return await self._request.read_back(self._resource)
        except Exception as failure:
            # With a mere warning, what depends on it would be made from values that we could not read.
            return self._tainted(self._resource, failure, "read back")

    async def _make(self) -> None:
        if not self._resource.is_inserted:
            await self._resource.create(self._session)
            return
        try:
            await self._insert()
        except (ClientError, DiagnosticError) as failure:
            # Polling failed, or the answer was lost, but Google may have finished all the same.
            if await self._look_for_insert():
                compute = self._session.compute
                self._request.begin(compute.version, max(compute.seconds_left, FINISH_SECONDS))
            elif not self._unanswered and await self._look_for_earlier():
                return
            else:
                await self._refuse_own_name(failure)
                raise
        await self._resource.finish_create(self._session, adopted=False)

    async def _refuse_own_name(self, failure: Exception) -> None:
        """An import is no remedy for what the state holds already."""
        if isinstance(failure, ApiError) and is_name_taken(failure):
            held = await self._session.journal.in_state() or ()
            if path := next((key for key in self._resource.journal_keys() if key in held), None):
                detail = (
                    f"{failure}\n\nThis state holds {path}. A replacement with create_before_destroy needs another "
                    "name, and so does a second resource."
                )
                raise DiagnosticError("The name is still taken", detail, ("name",))

    async def _insert(self) -> None:
        """Sets `id` as soon as something may exist, which keeps it in state if the rest fails."""
        resource, session = self._resource, self._session
        settings = _unreadable_settings(resource)
        scope_path, path, body, params = await resource.insertion(session)
        write = session.journal.intend(resource.journal_keys(), scope_path, settings)
        try:
            try:
                await session.make(write, path, body, params, is_name_taken)
            finally:
                resource.id = resource.own_id() if write.receipt is not None and write.outcome != "refused" else ""
                self._unanswered = None if write.outcome else write
        except ApiError as failure:
            if write.outcome:
                await resource.insert_failed(failure, session)
            raise

    async def _look_for_insert(self) -> bool:
        """Whether the insert, whose end we missed, has succeeded. Its operation alone proves that it is ours."""
        if (write := self._unanswered) is None:
            return False
        with suppress(ClientError):
            compute = self._request.fresh_compute(LOOK_FOR_OPERATION_SECONDS)
            if operation := await compute.find_operation(write.scope, write.request):
                write.accept(operation)
                self._resource.id = self._resource.own_id()
                if operation.get("status") == "DONE":
                    write.outcome, self._unanswered = "failed" if operation.get("error") else "done", None
        return write.outcome == "done"

    async def _look_for_earlier(self) -> bool:
        planned = copy_of(self._planned)
        if any(planned.journal_keys()):
            try:
                self._found = await _find_named(planned, self._config, self._session)
            except ClientError as failure:
                self._session.warn("Could not tell whether an earlier apply made it", str(failure))
        return self._found is not None

    async def _carry_on(self, found: M) -> bool:
        """Makes it what is planned. What would replace it, or any VM, is left to a plan that shows that."""
        session = self._session
        planned = plan_resource(found, self._config, session.defaults, session.private)
        if obstacles := self._obstacles(found, planned):
            detail = f"{found.id} was made from other settings, and is left as it is. The next plan shows the change."
            session.warn("The configuration has changed since", "\n".join([detail, *obstacles]))
            return False
        wanted = with_write_only(copy_of(type(found)(planned.state)), self._config)
        if any(differences(found, type(found)(planned.state))) or not found.is_inserted:
            await wanted.update(found, session)
        session.private.resetting, session.private.unfinished = [], False
        self._resource, self._found = wanted, None
        await wanted.finish_create(session, adopted=True)
        return True

    def _obstacles(self, found: M, planned: Planned) -> list[str]:
        from gcefleet.compute.disruption import describe
        from gcefleet.compute.rules.preview import preview

        obstacles = [f"{show(path)} needs a replacement." for path in planned.replacing]
        obstacles += [each.detail for each in planned.diagnostics if each.severity == "error"]
        wanted = type(found)(planned.state)
        # The plan for a kept one has said what this does.
        if obstacles or self._kept or all(each.field.mode == "output" for each in differences(found, wanted)):
            return obstacles
        change = Change("update", found, wanted, self._session.private)
        if disruptions := [each for each in preview(change) if each.action == "REPLACE"]:
            return [describe(disruptions)]
        # Somebody else may have added it, and no plan has shown it going.
        return [f"{show(each.path)} would lose an entry." for each in differences(found, wanted) if _shrinks(each)]

    async def _after_interruption(self, interruption: BaseException) -> M | None:
        resource, session = self._found or self._resource, self._session
        if not resource.id:
            with suppress(asyncio.CancelledError):
                await self._look_for_insert()
        if not resource.id:
            self._report_nothing_kept(interruption)
            return None
        keep_doubts(resource, session)
        for flag in resource.after_insert:
            if resource[flag]:  # So that the next plan has an update, which takes the step.
                resource[flag], session.private.unfinished = False, True
        session.warn("Interrupted", f"{resource.id} is still being created. The next plan picks it up.")
        return resource

    async def _after_failure(self, failure: Exception) -> M | None:
        resource, session = self._found or self._resource, self._session
        if not resource.id:
            self._report_nothing_kept(failure)
            return None
        session.private.resumable = True
        if (left := await self._request.salvage(resource)) is not None and session.private.resumable:
            return self._tainted(left, failure, "create")
        self._request.report(failure, "create", resource)
        return left

    def _tainted(self, resource: M, failure: Exception, action: str) -> M:
        self._session.private.resumable = True
        is_named = not isinstance(self._config, Collected) or self._config.name
        advice = " The next apply keeps it and carries on, although Terraform calls that a replacement."
        self._report(failure, action, f"{resource.id} is in state, as tainted.{advice if is_named else ''}")
        return resource

    def _report_nothing_kept(self, failure: BaseException) -> None:
        advice = "Google may have accepted the request, and nothing is in state. If so, the next apply takes it up."
        is_unsent = isinstance(failure, ClientError) and failure.is_unsent
        self._report(failure, "create", advice if self._unanswered and not is_unsent else "")

    def _report(self, failure: BaseException, action: str, advice: str) -> None:
        problem = explain(failure, action, self._resource)
        self._session.diagnostics.append(problem._replace(detail=f"{problem.detail}\n\n{advice}".strip()))


def _shrinks(change: Difference) -> bool:
    old, new = change.old[change.field], change.new[change.field]
    if change.field.mode == "output" or new is UNKNOWN or not isinstance(old, dict | list):
        return False
    return len(new or ()) < len(old) or any(each not in new for each in old if isinstance(each, str))
