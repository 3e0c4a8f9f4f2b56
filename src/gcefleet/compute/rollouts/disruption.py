"""Which members the plan of a rollout updates, and how."""

from collections import defaultdict
from collections.abc import Iterator

from gcefleet.compute.change import Change
from gcefleet.compute.disruption import ACTIONS, VERBS, Disruption, level
from gcefleet.compute.groups.actions import ANY_GAP, NO_GAP, Gap, Limits, exceeds, greatest
from gcefleet.compute.groups.config_disruption import disks_left_behind, left_to_a_rollout
from gcefleet.compute.groups.configs import Configs
from gcefleet.compute.groups.group import Group
from gcefleet.compute.groups.members import GROUPS
from gcefleet.compute.groups.rollout import Move, gap_from, lags, moves, scope_of, staying
from gcefleet.compute.rollouts.private import RolloutPrivate
from gcefleet.compute.rollouts.resource import Rollout
from gcefleet.compute.rollouts.survey import UNKNOWN_NEED, Step
from gcefleet.terraform.values import UNKNOWN

_ANY_MOVE, _REFRESH = Move(None, ANY_GAP, certain=False), Gap("REFRESH", "REFRESH")
Needs = dict[str, tuple[Gap, bool]]  # By member: the action that it needs, and whether it surely lags.


def configs_of(change: Change[Rollout]) -> list[Change[Configs]]:
    """Their group need not be in the plan."""
    rollout, groups = change.resource, change.uses(Group)
    found = (
        each for each in (change.fleet.of_collection(GROUPS) if change.fleet else ()) if isinstance(each.after, Configs)
    )
    path = None if rollout[Rollout.instance_group_manager] is UNKNOWN else rollout.group_path()
    return [
        each
        for each in found
        if (groups and each.uses(Group) == groups) or (each.before and each.before.group_path() == path)
    ]


def needs_of(change: Change[Rollout]) -> tuple[Needs, list[Move]]:
    """Those of the members that can be named, and of the others by count."""
    private, group = RolloutPrivate.of(change.private), next(iter(change.uses(Group)), None)
    if group and group.prior is None:
        return {}, []  # Its members will be new.
    needs = {each.name: (_as_gap(each.need), each.is_sure) for each in _lagging(change)}
    unnamed: list[Move] = []
    members = [name for *_, names in private.runs for name in names]
    if group and group.prior and Group.version.differs(group.prior, group.resource):
        unapplied = {name for each in configs_of(change) for name in _unapplied(each)}
        needs = {name: need for name, need in needs.items() if name in unapplied}
        for version, template, names in private.runs:
            if moving := gap_from(group, version, template):
                _add(needs, dict.fromkeys(names, moving))
        unnamed += [] if private.has_looked else [move for move in moves(group) if move.members != 0]
    elif group is None or group.is_stale:
        if change.prior is None and not private.has_looked:
            unnamed += [_ANY_MOVE] * change.is_saved
        elif change.prior and Rollout.triggers.differs(change.prior, change.resource):
            _add(needs, dict.fromkeys(members, (ANY_GAP, False)))
            unnamed += [] if private.has_looked else [_ANY_MOVE]
    elif change.prior is None and not private.has_looked and group.prior:
        # The plan shows that some lag, and not which. Their number is bounded by the group's.
        unnamed += [Move(staying(group), ANY_GAP, certain=False)] * lags(group.prior)
        _add(needs, {name: (ANY_GAP, True) for each in configs_of(change) for name in _unapplied(each)})
    if group and group.prior and Group.all_instances_config.differs(group.prior, group.resource):
        _add(needs, dict.fromkeys(members, (_REFRESH, True)))
        unnamed += [] if private.has_looked else [Move(staying(group), _REFRESH, certain=True)]
    for each in configs_of(change):
        _add(needs, {name: (gap, True) for name, gap in left_to_a_rollout(each).items()})
    return needs, unnamed


def strangers_of(change: Change[Rollout]) -> list[str]:
    """The names in first and last that no member has, or gets from the plan. The apply updates nothing beside one."""
    runs = RolloutPrivate.of(change.private).runs
    members = {name for *_, names in runs for name in names}
    members.update(name for each in configs_of(change) for name in each.resource.member_names())
    return change.resource.policy().strangers(members) if runs else []


def _lagging(change: Change[Rollout]) -> list[Step]:
    return change.prior.steps() if change.prior else [Step(*each) for each in RolloutPrivate.of(change.private).lagging]


def _as_gap(need: str) -> Gap:
    return ANY_GAP if need == UNKNOWN_NEED else Gap(need, need)


def _add(needs: Needs, more: Needs) -> None:
    for name, (gap, is_sure) in more.items():
        old, was_sure = needs.get(name, (NO_GAP, False))
        needs[name] = Gap(greatest(old.least, gap.least), greatest(old.most, gap.most)), was_sure or is_sure


def _unapplied(change: Change[Configs]) -> list[str]:
    if (before := change.prior) is None:
        return []
    return list(before.member_names() if before.raw.get("status") == "UNAPPLIED" else before.raw.get("unapplied") or ())


def disruptions(change: Change[Rollout]) -> Iterator[Disruption]:
    if (rollout := change.after) is None:
        return
    policy, (needs, unnamed) = rollout.policy(), needs_of(change)
    limits = Limits(policy.minimal, policy.allowed)
    group = next(iter(change.uses(Group)), None)
    scope = scope_of(group.resource) if group else scope_of(rollout, str(rollout[Rollout.instance_group_manager]))
    outcomes = {name: limits.outcome(gap) for name, (gap, _) in needs.items() if not exceeds(gap.least, policy.allowed)}
    disks, may_start = _leaving_disks(change), not strangers_of(change)
    steps = (
        Step(name, action, may_start and certain and needs[name][1], disks.get(name, ()))
        for name, (action, certain) in outcomes.items()
    )
    ordered = policy.in_order(steps, RolloutPrivate.of(change.private).down or _down_first(change))
    cause = f"the rollout updates the members that lag, {policy.pace}"
    alike = defaultdict(list)
    for step in ordered:
        alike[step.need, step.is_sure].append(step.name)
    order = f", in this order: {policy.describe(ordered)}"
    for (action, certain), names in sorted(
        alike.items(), key=lambda each: (-ACTIONS.index(each[0][0]), not each[0][1])
    ):
        if action != "NONE":
            yield Disruption(
                level(action), VERBS[action], len(names), tuple(names), cause + order, (), certain, scope=scope
            )
            order = ""
    lost = tuple(disk for step in ordered for disk in step.detaches)
    yield Disruption(
        "RESTART",
        "detach",
        len(lost),
        lost,
        "the rollout applies a config or a template that lacks it",
        (),
        all(each.is_sure for each in ordered if each.detaches),
        "disk",
    )
    for count, gap, certain in unnamed:
        action, is_exact = limits.outcome(gap)
        if action != "NONE":
            whole = bool(group and count == staying(group))
            yield Disruption(
                level(action), VERBS[action], count, (), cause, (), certain and is_exact, "VM", scope, whole
            )


def _leaving_disks(change: Change[Rollout]) -> dict[str, tuple[str, ...]]:
    private = RolloutPrivate.of(change.private)
    found = private.leaving_disks | {each.name: each.detaches for each in _lagging(change)}
    for each in configs_of(change):
        found |= {
            name: tuple(dict.fromkeys((*found.get(name, ()), *disks)))
            for name, disks in disks_left_behind(each).items()
        }
    return found


def _down_first(change: Change[Rollout]) -> list[str]:
    """A saved plan does not say which members are down, but `pending` has them ahead of their turn."""
    if not (change.is_saved and change.prior):
        return []
    names, policy = [each.name for each in change.prior.steps()], change.prior.policy()
    leading = (names[:count] for count in range(len(names) + 1))
    return next(
        down for down in leading if [each.name for each in policy.in_order(change.prior.steps(), down)] == names
    )
