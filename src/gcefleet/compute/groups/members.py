"""Reading and writing a group's members and their configs. Concurrent requests share one listing and one call."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from gcefleet.client.batching import Batcher, Gate, Run, batches
from gcefleet.client.compute import LONGEST_POLL_DELAY
from gcefleet.client.errors import ApiError, ClientError, DeadlineError, OperationError, TransportError
from gcefleet.client.retry import Retries, is_server_fault
from gcefleet.compute.groups import auto_delete
from gcefleet.compute.groups.private import ConfigsPrivate
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.session import Session, Verb
from gcefleet.compute.wording import abridged
from gcefleet.model import Json
from gcefleet.terraform.values import DiagnosticError

T = TypeVar("T")
R = TypeVar("R")

GROUPS = "instanceGroupManagers"
LIST_INSTANCES = Verb(GROUPS, "listManagedInstances", takes_request_id=False)
LIST_CONFIGS = Verb(GROUPS, "listPerInstanceConfigs", takes_request_id=False)
_ITEMS = {LIST_INSTANCES: "managedInstances", LIST_CONFIGS: "items"}

PAGE = 500
MOST_PER_CALL = 1000
MOST_IN_FILTER = 20  # Keeps the URL under 2,000 characters.
UNAPPLIED = ("UNAPPLIED", "UNAPPLIED_DELETION")
REMOVED_CONFIG = ("UNAPPLIED_DELETION", "DELETING")  # Statuses of a config that is on its way out.


def group_path(scope_path: str, link: str) -> str:
    """The group that a resource names, which must be where that resource says that it is."""
    path = f"{scope_path}/{GROUPS}/{name_of(link)}"
    if "/" in link and not f"/{path}".endswith(f"/{relative(link)}"):
        detail = f"The link is to {relative(link)}, but project and location say {path}. Set them to match."
        raise DiagnosticError("The group is somewhere else", detail)
    return path


def member_keys(group: str, names: Collection[str]) -> list[str]:
    """What the journal calls them."""
    return [f"{group}/members/{name}" for name in names]


def is_leaving(member: Json) -> bool:
    return member.get("currentAction") in ("DELETING", "ABANDONING")


def is_in_force(config: Json | None) -> bool:
    return config is not None and config.get("status") not in REMOVED_CONFIG


def looks_generated(name: str, group: Json) -> bool:
    """Whether the group may have made the name up. Without a config, nothing else shows that somebody chose it."""
    base = group.get("baseInstanceName", "")
    if numbered := re.fullmatch(r"(.*-)#+(\[\d+\])?", base):
        return bool(re.fullmatch(rf"{re.escape(numbered[1])}\d+", name))
    return bool(re.fullmatch(rf"{re.escape(base)}-[a-z0-9]{{4}}", name))


def may_look_generated(name: str) -> bool:
    """In a group of some base name."""
    return bool(re.search(r"-([a-z0-9]{4}|\d+)$", name))


def last_errors(member: Json) -> list[Json]:
    errors: list[Json] = member.get("lastAttempt", {}).get("errors", {}).get("errors", [])
    return errors


def is_bulk(group: Json) -> bool:
    return bool(group.get("targetSizePolicy", {}).get("mode") == "BULK")


def some(names: Collection[str], most: int = 5) -> str:
    return abridged(sorted(names)[:most], len(names))


class _Question(NamedTuple):
    names: Collection[str] | None
    proven: bool  # Only the whole listing proves that a name is absent: nothing says how Google filters these.


class Roster:
    def __init__(self, session: Session, path: str) -> None:
        self.session = session
        self.path = path

    async def group(self) -> Json:
        async def get(askers: Sequence[None]) -> list[Json]:
            return [await self.session.compute.get(self.path)] * len(askers)

        if self.session.refreshing:
            compute = self.session.compute
            return await self.session.shared.remembered((self.path, compute.version), lambda: compute.get(self.path))
        return await self.merged("get", None, get)

    async def instances(self, names: Collection[str] | None = None, *, proven: bool = True) -> dict[str, Json]:
        """The members by name: all, or those of the names that exist. Unless `proven`, it may miss some of those."""
        return await self._listed(LIST_INSTANCES, _Question(names, proven))

    async def configs(self, names: Collection[str] | None = None) -> dict[str, Json]:
        return await self._listed(LIST_CONFIGS, _Question(names, proven=True))

    async def behind(self, members: Mapping[str, Json]) -> set[str]:
        """Those that run a template which is in none of the group's versions."""
        current = {"", *(relative(each["instanceTemplate"]) for each in (await self.group()).get("versions", ()))}
        runs = {name: each.get("version", {}).get("instanceTemplate", "") for name, each in members.items()}
        return {name for name, template in runs.items() if relative(template) not in current}

    async def merged(self, kind: Hashable, item: T, run: Run[T, R]) -> R:
        """Runs the item together with those of the same kind that others have for this group right now."""
        compute = self.session.compute
        batcher: Batcher[T, R] = self.session.shared.one(
            (self.path, compute.version, kind), lambda: Batcher(MOST_PER_CALL)
        )
        try:
            return await batcher.submit(item, run, compute.seconds_left)
        except TimeoutError:
            raise DeadlineError(f"a call on {self.path}") from None

    async def _listed(self, verb: Verb, question: _Question) -> dict[str, Json]:
        async def answer(questions: Sequence[_Question]) -> list[dict[str, Json]]:
            return [await self._fewest_pages(verb, questions)] * len(questions)

        names = question.names
        if names is not None and not names:
            return {}
        if self.session.refreshing:
            found = await self.session.shared.remembered((self.path, verb), lambda: self._pages(verb))
        else:
            found = await self.merged(verb, question, answer)
        return dict(found) if names is None else {name: found[name] for name in names if name in found}

    async def _fewest_pages(self, verb: Verb, questions: Sequence[_Question]) -> dict[str, Json]:
        names = {name for question in questions for name in question.names or ()}
        if len(names) <= MOST_IN_FILTER and all(question.names for question in questions):
            try:
                found = await self._pages(verb, " OR ".join(f"(name={json.dumps(name)})" for name in sorted(names)))
                if all(name in found for each in questions if each.proven for name in each.names or ()):
                    return found
            except ApiError as failure:
                if failure.status != 400:
                    raise
        return await self._pages(verb)

    async def _pages(self, verb: Verb, only: str = "") -> dict[str, Json]:
        params = {"filter": only} if only else {}
        path = f"{self.path}/{verb.name}"
        items = await self.session.compute.list(path, key=_ITEMS[verb], method=verb.method, params=params)
        return {item.get("name") or name_of(item["instance"]): item for item in items}


def is_taken(failure: ApiError) -> bool:
    return failure.status == 409 or "already" in f"{failure.reason} {failure.message}".lower()


def did_nothing(failure: ApiError) -> bool:
    """Whether a failed write rules out that what it was to make is ours."""
    return is_taken(failure) if isinstance(failure, OperationError) else failure.status < 500


async def call(group: Roster, verb: Verb, body: Json, makes: Collection[str] = ()) -> None:
    """`makes` are the keys of what is in no state yet."""
    session = group.session
    if makes:
        write = session.journal.intend(makes, scope_path(group))
        await session.make(write, f"{group.path}/{verb.name}", body, {}, is_taken)
    else:
        await session.call(verb, group.path, body)


async def call_once(
    group: Roster,
    verb: Verb,
    names: Collection[str],
    body: Callable[[Collection[str]], Json],
    undone: Callable[[Collection[str], ClientError], Awaitable[Collection[str]]],
) -> None:
    """For a call that takes no requestId: after any failure that passes, it is repeated only for what it did not do."""
    compute, retries = group.session.compute, Retries(repeatable=True)
    while names:
        try:
            operation = await compute.start_once(verb.method, f"{group.path}/{verb.name}", body(names))
        except ClientError as failure:
            if (delay := retries.delay_after(failure, endpoint_proven=True)) is None:
                raise
            if delay >= compute.seconds_left:
                raise DeadlineError(f"{verb.name} on {group.path}", failure) from None
            await asyncio.sleep(delay)
            if not await _operations_end(group) and _may_have_happened(failure):
                raise
            names = await undone(names, failure)
        else:
            await compute.finish(operation)
            return


async def _operations_end(group: Roster) -> bool:
    """Waits for what Google has accepted on the group. False if we may not look."""
    compute = group.session.compute
    try:
        running = await compute.list(f"{scope_path(group)}/operations", params={"filter": 'status != "DONE"'})
    except ApiError:
        return False
    for operation in running:
        if relative(operation.get("targetLink", "")) == group.path:
            with suppress(OperationError):
                await compute.finish(operation)
    return True


def _may_have_happened(failure: ClientError) -> bool:
    if isinstance(failure, TransportError):
        return failure.kind == "interrupted"
    return isinstance(failure, ApiError) and is_server_fault(failure.status)


def scope_path(group: Roster) -> str:
    return group.path.rsplit("/", 2)[0]


TOO_LARGE = 413


async def halving(send: Callable[[Mapping[str, T]], Awaitable[None]], parts: Mapping[str, T]) -> None:
    """Sends the parts of one resource, in smaller calls if Google finds the request too large."""
    try:
        await send(parts)
    except ApiError as failure:
        if failure.status != TOO_LARGE or len(parts) == 1:
            raise
        for half in _halves(list(parts)):
            await halving(send, {name: parts[name] for name in half})


@dataclass
class BatchedWrite(Generic[T]):
    """A write of some members, each with its part of the request."""

    send: Callable[[Mapping[str, T]], Awaitable[None]]
    # Of the members of an operation that failed, those that it did not get to.
    undone: Callable[[Collection[str], OperationError], Awaitable[Collection[str]]] | None = None

    async def for_each(self, requests: Sequence[tuple[str, T]]) -> list[ClientError | None]:
        first = {name: index for index, (name, _) in reversed(list(enumerate(requests)))}
        parts = {name: requests[first[name]][1] for name, _ in requests}
        failures = await self._isolate_each(batches(parts, len(parts)))
        # Two resources for one name must not both take the success for theirs.
        return [
            (failures if first[name] == index else await self._isolate({name: part})).get(name)
            for index, (name, part) in enumerate(requests)
        ]

    async def _isolate(self, parts: Mapping[str, T]) -> dict[str, ClientError]:
        try:
            try:
                await self.send(parts)
                return {}
            except ApiError as failure:
                if len(parts) == 1 or not _may_be_one_members_fault(failure):
                    raise
                left: Collection[str] = parts
                if self.undone and isinstance(failure, OperationError):
                    left = await self.undone(parts, failure)
                groups = _split(list(left), failure)
        except ClientError as failure:
            return dict.fromkeys(parts, failure)
        return await self._isolate_each({name: parts[name] for name in each} for each in groups)

    async def _isolate_each(self, calls: Iterable[Mapping[str, T]]) -> dict[str, ClientError]:
        results = await asyncio.gather(*map(self._isolate, calls))
        return {name: failure for result in results for name, failure in result.items()}


def _may_be_one_members_fault(failure: ApiError) -> bool:
    return failure.status in (400, 404, 409, 412, TOO_LARGE) and "quota" not in failure.reason.lower()


def _split(names: list[str], failure: ApiError) -> list[list[str]]:
    """Those that Google named, each alone, and the rest together. Failing that, halves."""
    # A name is quoted, or ends a path, or stands before the words for a taken one.
    found = re.findall(r"""([-a-z0-9]+)(?=['"]| is already)|/instances/([-a-z0-9]+)""", failure.message)
    words = {word for pair in found for word in pair}
    suspects = [[name] for name in names if name in words]
    groups = [*suspects, [name for name in names if name not in words]] if suspects else _halves(names)
    return [group for group in groups if group]


def _halves(names: list[str]) -> list[list[str]]:
    return [names[: len(names) // 2], names[len(names) // 2 :]]


CREATE_INSTANCES = Verb(GROUPS, "createInstances")
DELETE_INSTANCES = Verb(GROUPS, "deleteInstances")
UPDATE_CONFIGS = Verb(GROUPS, "updatePerInstanceConfigs")
DELETE_CONFIGS = Verb(GROUPS, "deletePerInstanceConfigs", takes_request_id=False)
APPLY_UPDATES = Verb(GROUPS, "applyUpdatesToInstances", takes_request_id=False)


def is_too_disruptive(failure: ApiError) -> bool:
    return "disruptive" in failure.message.lower()


@dataclass
class GroupChanges:
    """What this apply has done to a group so far."""

    deleted: set[str] = field(default_factory=set)  # Members that it has taken out of the group's size.
    has_new_version: bool = False


class Members(Roster):
    def in_step(self) -> AbstractAsyncContextManager[None]:
        """Starts together with the others that Terraform is about to apply in this group."""
        return self.session.shared.one((self.path, Gate), Gate).passed()

    @property
    def changes(self) -> GroupChanges:
        return self.session.shared.one((self.path, GroupChanges), GroupChanges)

    async def create(self, configs: Sequence[Json], claim: Callable[[bool], None]) -> None:
        """One call. Claims the names first, since the answer may never come, and gives them up if they are not ours."""

        async def send(parts: Mapping[str, Json]) -> None:
            await call(self, CREATE_INSTANCES, {"instances": list(parts.values())}, member_keys(self.path, parts))

        async def absent(names: Collection[str], failure: OperationError) -> Collection[str]:
            return names if is_taken(failure) else set(names) - (await self.instances(names)).keys()

        claim(True)
        try:
            if len(configs) == 1:
                await self._write(CREATE_INSTANCES, _by_name(configs), BatchedWrite(send, absent))
            else:
                await send(_by_name(configs))
        except ApiError as failure:
            if did_nothing(failure):
                claim(False)
            raise
        except (ClientError, asyncio.CancelledError):
            ConfigsPrivate.of(self.session.private).creating_members = True
            raise

    async def catch_up(self) -> None:
        """Before a refresh: while Google is still taking in new members, their absence says nothing."""
        private = ConfigsPrivate.of(self.session.private)
        if self.session.refreshing and private.creating_members:
            await _operations_end(self)
            self.session.shared.forget_answers()
            private.creating_members = False

    async def delete(self, present: Mapping[str, Json]) -> None:
        """Deletes the VMs of members that a listing has just shown, and waits until they are gone."""

        async def send(urls: Mapping[str, str]) -> None:
            # One that left since the listing must not fail the others.
            body = {"instances": list(urls.values()), "skipInstancesOnValidationError": True}
            await call(self, DELETE_INSTANCES, body)

        async def gone() -> bool | None:
            nonlocal present
            present = await self.instances(present.keys())
            return None if present else True

        staying = {name: member for name, member in present.items() if not is_leaving(member)}
        # A queued member has no URL, and one call takes either names or URLs.
        queued = {name: name for name, member in staying.items() if "instance" not in member}
        await self._write((DELETE_INSTANCES, "names"), queued, BatchedWrite(send))
        await self._write(DELETE_INSTANCES, _urls(staying), BatchedWrite(send))
        self.changes.deleted.update(staying)
        await self.session.compute.poll(gone, lambda: f"{some(present)} to leave {self.path}")

    async def put_configs(self, configs: Sequence[Json], *, new: bool = False) -> None:
        """A `new` config is in no state yet, so it goes in the journal."""

        async def send(parts: Mapping[str, Json]) -> None:
            body = {"perInstanceConfigs": list(parts.values())}
            await call(self, UPDATE_CONFIGS, body, member_keys(self.path, parts if new else ()))

        await self._write((UPDATE_CONFIGS, new), _by_name(configs), BatchedWrite(send))

    async def delete_configs(self, names: Sequence[str]) -> None:
        async def stored(names: Collection[str], _failure: ClientError) -> list[str]:
            configs = await self.configs(names)
            return [name for name, config in configs.items() if config.get("status") not in REMOVED_CONFIG]

        async def send(parts: Mapping[str, None]) -> None:
            await call_once(self, DELETE_CONFIGS, parts, lambda left: {"names": list(left)}, stored)

        await self._write(DELETE_CONFIGS, dict.fromkeys(names), BatchedWrite(send, stored))

    async def apply_updates(self, members: Mapping[str, Json], *, minimal: str, allowed: str) -> None:
        """Both limits are always sent. Left to its default, the call may replace a VM."""

        async def unapplied(names: Collection[str], _failure: ClientError) -> list[str]:
            return [name for name, each in (await self.configs(names)).items() if each.get("status") in UNAPPLIED]

        async def send(urls: Mapping[str, str]) -> None:
            def body(left: Collection[str]) -> Json:
                instances = [urls[name] for name in left]
                return {"instances": instances, "minimalAction": minimal, "mostDisruptiveAllowedAction": allowed}

            await call_once(self, APPLY_UPDATES, urls, body, unapplied)

        if allowed == "REPLACE":
            await auto_delete.before_recreate(self, members)
        # A queued member has no VM to update, and gets its config with its first.
        await self._write((APPLY_UPDATES, minimal, allowed), _urls(members), BatchedWrite(send, unapplied))

    async def until_applied(self, names: Collection[str], *, unless_refreshing: Collection[str] = ()) -> None:
        pending, lenient, failure = list(names), set(unless_refreshing), ""

        async def applied() -> bool | None:
            nonlocal failure
            configs, vms = await asyncio.gather(self.configs(pending), self.instances(lenient.intersection(pending)))
            live = {name for name, vm in vms.items() if vm.get("currentAction") == "REFRESHING" and not last_errors(vm)}
            busy = (name for name, config in configs.items() if config.get("status") in ("APPLYING", "DELETING"))
            pending[:] = [name for name in busy if name not in live]
            if pending and self.session.compute.seconds_left < 3 * LONGEST_POLL_DELAY:  # For the message of a timeout.
                errors = (each for vm in (await self.instances(pending)).values() for each in last_errors(vm))
                failure = next((f". Its last attempt failed: {each.get('message')}" for each in errors), "")
            return None if pending else True

        await self.session.compute.poll(applied, lambda: f"the update of {some(pending)} in {self.path}{failure}")

    async def _write(self, kind: Hashable, parts: Mapping[str, T], write: BatchedWrite[T]) -> None:
        if len(parts) == 1:
            await self.merged(kind, next(iter(parts.items())), write.for_each)
            return
        for batch in batches(parts, MOST_PER_CALL):
            await halving(write.send, batch)


def _by_name(configs: Sequence[Json]) -> dict[str, Json]:
    """Each with a state, as gcloud sends it. For a name alone, Google probably stores no config."""
    return {config["name"]: config | {"preservedState": config.get("preservedState", {})} for config in configs}


def _urls(members: Mapping[str, Json]) -> dict[str, str]:
    return {name: relative(member["instance"]) for name, member in members.items() if "instance" in member}
