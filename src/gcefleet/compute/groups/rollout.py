"""Which members of a group a plan leaves on the wrong version, and what a PROACTIVE policy does about it."""

from collections.abc import Iterator
from typing import NamedTuple

from gcefleet.compute.change import Change, Reference
from gcefleet.compute.disruption import ACTIONS
from gcefleet.compute.groups.actions import ANY_GAP, Gap, Limits, greatest, rollout_of
from gcefleet.compute.groups.fields import Version
from gcefleet.compute.groups.group import Group
from gcefleet.compute.groups.private import UNKNOWN_ACTION, GroupPrivate
from gcefleet.compute.links import name_of
from gcefleet.compute.resource import Managed
from gcefleet.compute.templates.changes import gap_between
from gcefleet.compute.templates.template import Template
from gcefleet.model import Defaults, NotYetKnownError
from gcefleet.terraform.values import UNKNOWN


class Move(NamedTuple):
    members: int | None
    gap: Gap
    certain: bool


def rollout_limits(group: Group) -> Limits | None:
    return Limits.of(UNKNOWN, UNKNOWN) if group[Group.update_policy] is UNKNOWN else rollout_of(group.update_policy)


def scope_of(resource: Managed, group: str = "") -> str:
    parts = (resource.raw.get("project"), resource.raw.get("zone") or resource.raw.get("region"))
    return "/".join(name_of(str(part)) for part in (*parts, group or resource.raw["name"]))


def with_vms(change: Change[Group]) -> int:
    running = GroupPrivate.of(change.private).vms.running
    return running if running is not None else change.before.total_size() if change.before else 0


def staying(change: Change[Group]) -> int:
    """A group that shrinks gives up first the members that have no VM."""
    return min(with_vms(change), change.resource.total_size(change.before))


def lags(group: Group) -> bool:
    return bool(group.status and group.status.version_target and not group.status.version_target.is_reached)


def moves(change: Change[Group]) -> Iterator[Move]:
    before, after = change.prior, change.resource
    if before is None or not (kept := staying(change)):
        return
    counted = GroupPrivate.of(change.private).vms.versions
    size = after.total_size(before)
    try:
        # The rollout begins before the group grows.
        room = _shares(after.version, min(size, before.total_size()))
    except NotYetKnownError:
        yield Move(None, ANY_GAP, certain=False)
        return
    shares = zip(before.version, _shares(before.version, with_vms(change)), strict=True)
    have = counted or [(each.name, each.instance_template, share, "NONE") for each, share in shares]
    surplus = []
    for name, link, count, need in have:
        for index, version in enumerate(after.version):
            if (version[Version.name] or "") == name and _is_of(version, link, before):
                stay = min(count, room[index])
                room[index], count = room[index] - stay, count - stay
        surplus += [(link, count, need)] if count else []
    leaving = with_vms(change) - kept
    # Google chooses which members leave, whatever their versions.
    is_split = len(have) > 1 or len(after.version) > 1
    exact = after[Group.target_size] is not UNKNOWN and not (is_split and size != before.total_size())
    goals = [index for index, places in enumerate(room) if places]
    for link, count, need in surplus if goals else ():
        gone = min(count, leaving)
        leaving -= gone
        found = [_gap(change, link, need, index) for index in goals]
        gaps = [gap for gap, _ in found]
        worst = max(gaps, key=lambda gap: ACTIONS.index(gap.most))
        least = min((gap.least for gap in gaps), key=ACTIONS.index)
        yield Move(count - gone, worst._replace(least=least), exact and all(certain for _, certain in found))
    if counted is None and lags(before):
        yield Move(None, ANY_GAP, certain=False)


def _shares(versions: list[Version], size: int) -> list[int]:
    """The version without a size takes the rest."""
    sized: dict[int, int] = {}
    for index, version in enumerate(versions):
        if (share := version.target_size) and not share.is_void() and len(versions) > 1:
            wanted = -(-share.percent * size // 100) if share.percent else share.fixed
            sized[index] = min(wanted, size - sum(sized.values()))
    if sized and len(sized) == len(versions):  # The official provider stores the missing size as zeros.
        del sized[min(sized, key=sized.__getitem__)]
    return [sized.get(index, size - sum(sized.values())) for index in range(len(versions))]


def _is_of(version: Version, link: str, group: Group) -> bool:
    own = version[Version.instance_template]
    return isinstance(own, str) and Version.instance_template.wire.same(link, own, group.place(Defaults()))


def _gap(change: Change[Group], link: str, lag: str, index: int) -> tuple[Gap, bool]:
    """From the template at the link to that of a planned version, and whether that version surely is another."""
    before, goal = change.before, change.resource.version[index]
    assert before is not None
    target = goal[Version.instance_template]
    if _is_of(goal, link, before):
        return Gap("NONE", "NONE"), goal[Version.name] is not UNKNOWN
    was_behind = not any(_is_of(each, link, before) for each in before.version)
    if was_behind and lag != UNKNOWN_ACTION and any(_is_of(goal, v.instance_template, before) for v in before.version):
        return Gap(lag, lag), True
    old, new = _templates(change, link, index)
    is_another = target is not UNKNOWN or (new is not None and new.action in ("create", "replace"))
    if not (old and new):
        return ANY_GAP, is_another
    gap = _gap_of(old, new)
    if change.fleet and ("version", index, "instance_template") in change.guessed:
        # A plan does not show what is done to an index. Only the old template's own successor bears the guess out.
        if old is not new or old.action != "replace":
            return ANY_GAP, False
        added = (each for each in change.fleet.of_collection(Template.collection) if each.action == "create")
        gap = gap._replace(most=greatest(gap.most, *(_gap_of(old, each).most for each in added)))
    return gap, is_another


def gap_from(change: Change[Group], name: str, link: str) -> tuple[Gap, bool] | None:
    """What a member of that version needs after the plan, and whether it surely moves. None if it stays."""
    assert change.before is not None
    versions = change.resource.version
    own = [(each[Version.name] or "") == name and _is_of(each, link, change.before) for each in versions]
    if not (found := [_gap(change, link, UNKNOWN_ACTION, index) for index, stays in enumerate(own) if not stays]):
        return None
    least = min((gap.least for gap, _ in found), key=ACTIONS.index)
    return Gap(least, greatest(*(gap.most for gap, _ in found))), not any(own) and all(sure for _, sure in found)


def _gap_of(old: Change[Template], new: Change[Template]) -> Gap:
    if not (old.before and new.after):
        return ANY_GAP
    gap = gap_between(old.before, new.after)
    was, now = old.undeclared[0], new.undeclared[1]
    if any(now.get(name) not in (UNKNOWN, was.get(name)) for name in was.keys() | now.keys()):
        return gap._replace(most="REPLACE", fields=gap.fields if gap.most == "REPLACE" else ())
    return gap


def template_steps(change: Change[Group]) -> Iterator[tuple[Change[Template] | None, Change[Template] | None]]:
    """Each template that members run, with each that they are to run. None is one that the plan does not show."""
    counted = GroupPrivate.of(change.private).vms.versions or []
    links = [each.instance_template for each in change.before.version] if change.before else []
    for link in dict.fromkeys([*links, *(each[1] for each in counted)]):
        for index in range(len(change.resource.version)):
            yield _templates(change, link, index)


def _templates(change: Change[Group], link: str, index: int) -> tuple[Change[Template] | None, Change[Template] | None]:
    if (fleet := change.fleet) is None:
        return None, None
    target = change.resource.version[index][Version.instance_template]
    reference = Reference(("version", index, "instance_template"), target, Template.collection)
    old = fleet.once_at(change, reference._replace(link=link))
    new = next(iter(fleet.targets(change, reference)), None)
    # A provider is not told what an unknown refers to. It is taken for the successor of a template that is replaced.
    is_rotated = new is None and target is UNKNOWN and old is not None and old.action == "replace"
    return old, old if is_rotated and not change.is_saved else new
