"""One thing that an apply does to VMs, the sum of a plan's, and both in words."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias, cast

from gcefleet.compute.links import name_of
from gcefleet.compute.wording import amount, plural, some
from gcefleet.model import Block
from gcefleet.terraform.values import Path

Level: TypeAlias = Literal["REFRESH", "RESTART", "REPLACE"]
ACTIONS = ("NONE", "REFRESH", "RESTART", "REPLACE")  # From the least disruptive to the most.


class Disruption(NamedTuple):
    action: Level  # A stop or a detached disk counts as RESTART. Losing a VM, data or capacity counts as REPLACE.
    verb: str
    count: int | None  # type: ignore[assignment]  # Hides tuple.count.
    names: tuple[str, ...]  # Those that are known.
    cause: str  # Follows "because".
    path: Path = ()
    certain: bool = True  # If not, it is the worst that may happen.
    unit: str = "VM"
    scope: str = ""  # The group or the zone in which the names are unique.
    whole: bool = False  # It befalls every VM in the scope.
    running: bool = True  # False only for a VM that is known to be stopped, suspended or queued.


class Total(NamedTuple):
    action: Level
    unit: str
    count: int  # type: ignore[assignment]
    more: bool  # Some could not be counted.
    certain: bool


def level(action: str) -> Level:
    assert action in ACTIONS[1:]
    return cast(Level, action)


def anything(cause: str) -> Disruption:
    """For a change that cannot be worked out."""
    return Disruption("REPLACE", "recreate or delete", None, (), cause, certain=False)


def replaced(old: Block, new: Block) -> str:
    """Tells a rename or a move, which may come from nothing but another default of the provider."""
    name, zone = (
        now if isinstance(now := new.raw.get(key), str) and name_of(now) != name_of(old.raw.get(key) or "") else ""
        for key in ("name", "zone")
    )
    return "replaced" + f" with {name}" * bool(name) + f" in {name_of(zone)}" * bool(zone)


def is_spared(state: Mapping[str, Any]) -> bool:
    """Whether a destroy surely leaves it in Google Cloud."""
    return state.get("deletion_policy") in ("ABANDON", "PREVENT") or state.get("deletion_protection") is True


def total(disruptions: Iterable[Disruption]) -> list[Total]:
    """A whole plan's, worst first. A VM counts once, under the worst that befalls it."""
    scopes: defaultdict[tuple[str, str | int], list[Disruption]] = defaultdict(list)
    for index, each in enumerate(disruptions):
        scopes[each.unit, each.scope or index].append(each)
    sums: dict[tuple[Level, str], Total] = {}
    for (unit, _), found in scopes.items():
        for each, count in _without_repeats(found):
            so_far = sums.get((each.action, unit), Total(each.action, unit, 0, False, True))
            sums[each.action, unit] = so_far._replace(
                count=so_far.count + (count or 0),
                more=so_far.more or count is None,
                certain=so_far.certain and each.certain,
            )
    return sorted(sums.values(), key=lambda each: (-ACTIONS.index(each.action), each.unit != "VM", each.unit))


def _without_repeats(found: list[Disruption]) -> Iterable[tuple[Disruption, int | None]]:
    seen: set[str] = set()
    counted = 0
    for each in sorted(found, key=lambda each: (-ACTIONS.index(each.action), each.whole, not each.certain)):
        if each.count is None:
            yield each, None
        elif (count := each.count - (counted if each.whole else len(seen.intersection(each.names)))) > 0:
            counted += count
            yield each, count
        if each.whole:
            return
        seen.update(each.names)


VERBS = {"REFRESH": "refresh", "RESTART": "restart", "REPLACE": "recreate"}
_OF_VMS = {"REFRESH": "refresh", "RESTART": "restart or stop", "REPLACE": "recreate or delete"}
_LOSSES = {"reserved VM": "give up", "queued VM": "cancel", "address": "release"}


def describe(disruptions: Iterable[Disruption]) -> str:
    """A sentence on each."""
    return "\n".join(f"This apply {deed(each)}, because {each.cause}." for each in disruptions)


def describe_total(totals: Iterable[Total]) -> str:
    parts = [
        f"{'will' if each.certain else 'may'} {verb_for(each.action, each.unit)} "
        + (f"{each.count:,} or more {plural(each.unit)}" if each.more and each.count else amount(each.count, each.unit))
        for each in totals
    ]
    return f"This apply {', and '.join(parts) or 'disrupts no VM'}."


def verb_for(action: str, unit: str) -> str:
    """One that covers all disruptions of that level."""
    if unit == "VM":
        return _OF_VMS[action]
    return _LOSSES.get(unit, _OF_VMS[action]) if action == "REPLACE" else "detach"


def deed(each: Disruption) -> str:
    """Such as "will restart 1 VM (db-0)"."""
    whom = amount(each.count, each.unit) + (f" ({some(each.names, each.count or 0)})" if each.names else "")
    return f"{'will' if each.certain else 'may'} {each.verb} {whom}"
