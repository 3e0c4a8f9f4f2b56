"""Which members an apply of this state made without Terraform ever hearing of it."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from gcefleet.client.errors import ApiError
from gcefleet.compute import operations
from gcefleet.compute.groups.members import Roster, looks_generated, member_keys, scope_path
from gcefleet.compute.journal import Intent
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.operations import Purpose, request_of
from gcefleet.model import Json

_CREATE = "createInstances"
_PUT_CONFIG = ("updatePerInstanceConfigs", "patchPerInstanceConfigs")
_DELETE_CONFIG = "deletePerInstanceConfigs"
_REMOVE = ("deleteInstances", "abandonInstances", "resize", "resizeAdvanced", "patch", "update")


class Creation(NamedTuple):
    operation: Json
    intent: Intent | None
    keys: Collection[str]


async def made_by_us(group: Roster, names: Collection[str], *, created: bool = False) -> set[str]:
    """Of members that a listing has just shown, those that such an apply made. The asker answers for them from now.

    Unless `created`, one counts too if it only got its first config that way.
    """
    journal, ours = group.session.journal, set[str]()
    for call, keys in await _unrecorded(group, names):
        if not created or operations.is_kind(call.operation, _CREATE):
            request = call.intent.request if call.intent else request_of(call.operation)
            ours |= journal.claim(keys, request, scope_path(group), call.keys)
    return set(map(name_of, ours))


async def strangers(group: Roster, names: Collection[str]) -> set[str]:
    """For a refresh: of members that a resource does not hold, those that no such apply made."""
    with suppress(ApiError):
        return set(names).difference(name_of(key) for _, keys in await _unrecorded(group, names) for key in keys)
    return set(names)


async def had_no_rival(group: Roster, operation: Json) -> bool:
    """Whether members that were absent before that call of ours, and are there now, can only be its work."""
    history = await operations.history(str(operation.get("targetId")), scope_path(group), group.session.compute)
    return not any(
        operations.is_kind(each, _CREATE, *_PUT_CONFIG)
        and not group.session.journal.mark_of(each)
        and not operations.is_long_before(each["insertTime"], operation.get("insertTime"))
        for each in history
    )


async def _unrecorded(group: Roster, names: Collection[str]) -> list[tuple[Creation, set[str]]]:
    async def look(asked: Sequence[Collection[str]]) -> list[tuple[list[Json], list[Creation]]]:
        history = await operations.history(str((await group.group())["id"]), scope_path(group), group.session.compute)
        return [(history, await _our_calls(group, history, asked))] * len(asked)

    if not names:
        return []
    left = set(member_keys(group.path, names))
    history, calls = await group.merged("recover", frozenset(left), look)
    found = []
    for call in calls:
        if keys := await group.session.journal.unrecorded(left.intersection(call.keys), call.intent):
            found.append((call, {key for key in keys if not await _may_be_remade(group, key, call, history)}))
            left -= keys
    return found


async def _our_calls(group: Roster, history: list[Json], asked: Sequence[Collection[str]]) -> list[Creation]:
    """Those that succeeded and whose members can be told, the latest first. One that failed proves nothing."""
    journal, compute = group.session.journal, group.session.compute
    marked = [each for each in history if (mark := journal.mark_of(each)) and mark.purpose == Purpose.MAKE]
    known = [(each, journal.intent_of(each)) for each in marked]
    ids = {each.get("id") for each in history}
    known += [each for each in await journal.unmarked(set[str]().union(*asked), compute) if each[0].get("id") in ids]
    ended = [(await operations.ended(operation, compute), intent) for operation, intent in known]
    calls = [Creation(each, intent, intent.keys if intent else ()) for each, intent in ended if not each.get("error")]
    calls.reverse()
    if all(call.intent for call in calls):
        return calls
    return list(_with_members(calls, await _guesses(group, asked)))


async def _guesses(group: Roster, asked: Sequence[Collection[str]]) -> list[Collection[str]]:
    """Sets of members among which those of a call may be, the widest first."""
    present = member_keys(group.path, await group.instances())
    free = await group.session.journal.unrecorded(present, None)
    body = await group.group()
    named = [key for key in free if not looks_generated(name_of(key), body)]
    return [present, free, named, set[str]().union(*asked), *asked]


def _with_members(calls: list[Creation], guesses: list[Collection[str]]) -> Iterator[Creation]:
    """With no journal, all that a call says of its members is the exclusive or of their digests."""
    solver = operations.Solver(next((each for each in guesses if len(each) <= operations.MOST_CANDIDATES), ()))
    by_digest = {operations.subject(each): each for each in guesses if each}
    together = 0
    for call in calls:
        digest = mark.subject if (mark := operations.Mark.of(request_of(call.operation))) else 0
        together ^= digest
        if call.intent:
            yield call
        else:  # Failing this call alone, it and all later ones may have made a whole set between them.
            yield call._replace(keys=solver.keys_of(digest) or by_digest.get(digest) or by_digest.get(together, ()))


async def _may_be_remade(group: Roster, key: str, call: Creation, history: list[Json]) -> bool:
    """Neither a member nor its config has an id, and an operation does not say which members it was for."""
    later = [each for each in history if operations.is_later(each["insertTime"], call.operation["insertTime"])]

    def first(*verbs: str, after: Json | None = None) -> Json | None:
        found = (each for each in later if operations.is_kind(each, *verbs))
        return next(
            (each for each in found if not after or operations.is_later(each["insertTime"], after["insertTime"])), None
        )

    later = [each for each in later if not group.session.journal.mark_of(each)]
    if (unset := first(_DELETE_CONFIG)) and first(*_PUT_CONFIG, after=unset):
        return True
    if not ((removal := first(*_REMOVE)) and (rival := first(_CREATE, after=removal))):
        return False
    link = (await group.instances([name_of(key)])).get(name_of(key), {}).get("instance")
    vm = await group.session.compute.find(relative(link)) if link else None
    return not (vm and operations.is_later(rival["insertTime"], vm.get("creationTimestamp")))
