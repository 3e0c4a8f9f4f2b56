"""A group's three sizes, which named members raise behind the back of the configuration."""

from collections import Counter
from typing import NamedTuple

from gcefleet.compute.groups import auto_delete, preserved
from gcefleet.compute.groups.members import (
    GROUPS,
    PAGE,
    Members,
    Roster,
    is_in_force,
    is_leaving,
    looks_generated,
    some,
)
from gcefleet.compute.groups.private import Counts, GroupPrivate
from gcefleet.compute.session import Verb
from gcefleet.model import Json
from gcefleet.terraform.values import DiagnosticError

RESIZE = Verb(GROUPS, "resize")


class Pool(NamedTuple):
    """The members with one target status."""

    attribute: str
    key: str
    status: str
    prefix: str

    def planned_size(self, wanted: int, current: int, private: GroupPrivate) -> int:
        """The size to plan for a configured one. Keeps what the apply and later plans need to know of it."""
        configured, named, unnamed = private.counts(self.prefix)
        # Named members that came since the last setting push no other out. Only a lower setting does, one for one.
        lowered_by = max(_or(configured, wanted) - wanted, 0)
        floor = (named or 0) + max((unnamed or 0) - lowered_by, 0)
        size = max(wanted, min(current, floor))
        private.set_counts(self.prefix, Counts(wanted, named, max(size - (named or 0), 0)))
        return size

    def recount(self, private: GroupPrivate, *, last_seen: int, current: int, named: int) -> None:
        counts = private.counts(self.prefix)
        # Of a group that was imported, or made by the official provider, we have not seen the setting yet.
        configured = _or(counts.configured_size, last_seen or current)
        unnamed = max(min(_or(counts.unnamed_members, configured), current - named), 0)
        private.set_counts(self.prefix, Counts(configured, named, unnamed))


def _or(count: int | None, default: int) -> int:
    return default if count is None else count


RUNNING = Pool("target_size", "targetSize", "RUNNING", "")
POOLS = (
    RUNNING,
    Pool("target_stopped_size", "targetStoppedSize", "STOPPED", "stopped_"),
    Pool("target_suspended_size", "targetSuspendedSize", "SUSPENDED", "suspended_"),
)


def total_size(group: Json) -> int:
    return sum(group.get(pool.key, 0) for pool in POOLS)


class Move(NamedTuple):
    """A size as the plan found it, and as it left it."""

    pool: Pool
    before: int
    after: int


async def count_named(roster: Roster, group: Json, in_state: int) -> Counter[str]:
    """By target status. A large group is listed only for a size that its configs and its setting do not explain."""
    if not (total := total_size(group)):
        return Counter()
    configs = await roster.configs()
    count = sum(map(is_in_force, configs.values()))
    configured = _or(GroupPrivate.of(roster.session.private).configured_size, in_state)
    is_explained = total == configured or group.get("status", {}).get("autoscaler")
    if total == group.get(RUNNING.key) and (total == count or (total > PAGE and is_explained)):
        return Counter({RUNNING.status: count})
    named, _ = _told_apart(group, configs, await roster.instances())
    return Counter(map(_status, named.values()))


def lacks_unnamed(private: GroupPrivate, group: Json, named: Counter[str]) -> bool:
    """Whether new named members leave room for fewer of the others than it had."""
    for pool in POOLS:
        _, named_before, unnamed = private.counts(pool.prefix)
        if named[pool.status] > (named_before or 0) and group.get(pool.key, 0) - named[pool.status] < (unnamed or 0):
            return True
    return False


class Changes(NamedTuple):
    sizes: dict[str, int]  # To ask Google for.
    surplus: dict[str, Json]  # Members to delete. A lower size lets Google take any, so we choose where that matters.
    held_at: dict[str, int]  # Sizes that named members keep above the planned one.


async def prepare(members: Members, moves: list[Move]) -> Changes:
    group, private = await members.group(), GroupPrivate.of(members.session.private)
    named: dict[str, Json] = {}
    unnamed: dict[str, Json] = {}
    if any(move.after < move.before for move in moves):
        named, unnamed = _told_apart(group, await members.configs(), await members.instances())
    guarded = await _with_guarded_state(members, unnamed)
    changes = Changes({}, {}, {})
    for pool, before, after in moves:
        current: int = group.get(pool.key, 0)
        counts = private.counts(pool.prefix)
        spare = [name for name, member in unnamed.items() if _status(member) == pool.status]
        # Members may have come, gone or got a config since the plan. No more go than it showed.
        excess = max(current - after, len(spare) - _or(counts.unnamed_members, after), 0)
        fewer = min(excess, before - after)
        if fewer > 0 and (named or guarded):
            spare.sort(key=lambda name: (name in guarded, unnamed[name].get("instanceStatus") == "RUNNING"))
            changes.surplus.update((name, unnamed[name]) for name in spare[:fewer])
            if (left := current - len(spare[:fewer])) > after:
                changes.held_at[pool.attribute] = left
        elif fewer > 0:
            await auto_delete.before_delete(members, {name: unnamed[name] for name in spare})
            changes.sizes[pool.key] = max(current - fewer, 0)
        # Named members that left since the plan are not made up for with others.
        elif (size := min(after, _or(counts.configured_size, after))) > current:
            changes.sizes[pool.key] = size
    return changes


async def _with_guarded_state(members: Members, present: dict[str, Json]) -> set[str]:
    """Those that may take a resource of the state with them."""
    going = {name: preserved.going_with(member) for name, member in present.items()}
    guarded = await members.session.guarded(set().union(*going.values()))
    return {name for name, links in going.items() if (links & guarded.links if guarded.is_complete else links)}


async def resize(members: Members, moves: list[Move]) -> None:
    sizes, surplus, held_at = await prepare(members, moves)
    await preserved.spare(members, surplus, ())
    await members.delete(surplus)
    for attribute, size in held_at.items():
        detail = f"{attribute} stays at {size}, because the group has more named members than the plan saw."
        members.session.warn("Named members are kept", detail, (attribute,))
    running = sizes.pop(RUNNING.key, None)
    if sizes:
        await members.session.compute.write("PATCH", members.path, sizes)
    if running is not None:
        await members.session.call(RESIZE, members.path, params={"size": running})


async def spare_unnamed(members: Members) -> None:
    """Before a lower size that lets Google choose among them."""
    _, unnamed = _told_apart(await members.group(), await members.configs(), await members.instances())
    await preserved.spare(members, unnamed, ())


async def refuse_newcomers(members: Members, group: Json, seen: int, named_seen: int | None) -> None:
    """Before every member is disrupted. More unnamed ones beside those that the plan saw are an autoscaler's doing."""
    total, gone = total_size(group), len(members.changes.deleted)
    has_grown = total > max(seen - gone, 0)
    # A refresh counts the named members of a large group only roughly.
    if not has_grown and (named_seen is None or not 0 < total <= PAGE):
        return
    named, _ = _told_apart(group, await members.configs(), await members.instances())
    if (named or not seen) if has_grown else len(named) > max((named_seen or 0) - gone, 0):
        holds = f", and holds {some(named)}" if named else ""
        detail = f"{members.path} has got members since the plan{holds}. It was not touched. Plan again."
        raise DiagnosticError("Changed since the plan", detail)


def _told_apart(
    group: Json, configs: dict[str, Json], members: dict[str, Json]
) -> tuple[dict[str, Json], dict[str, Json]]:
    """The named members and the others. One that was made with a name alone may have no config."""
    named: dict[str, Json] = {}
    unnamed: dict[str, Json] = {}
    for name, member in members.items():
        if not is_leaving(member):
            (named if is_in_force(configs.get(name)) or not looks_generated(name, group) else unnamed)[name] = member
    return named, unnamed


def _status(member: Json) -> str:
    return str(member.get("targetStatus", "RUNNING"))
