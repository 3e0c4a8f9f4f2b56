"""What a plan of a group or its autoscaler does to the members."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from gcefleet.compute.change import Change
from gcefleet.compute.disruption import VERBS, Disruption, level
from gcefleet.compute.groups import config_disruption
from gcefleet.compute.groups.actions import ANY_GAP, Gap, Limits, exceeds, greatest
from gcefleet.compute.groups.autoscaler import Autoscaler, Policy
from gcefleet.compute.groups.configs import Configs
from gcefleet.compute.groups.fields import AutoHealing, LifecyclePolicy
from gcefleet.compute.groups.group import SIZES, Group
from gcefleet.compute.groups.private import GroupPrivate
from gcefleet.compute.groups.rollout import Move, moves, rollout_limits, scope_of, staying, with_vms
from gcefleet.compute.links import name_of
from gcefleet.compute.wording import listed
from gcefleet.terraform.values import UNKNOWN, Path, is_known

_POLICY = (Group.update_policy.name,)


def of_group(change: Change[Any]) -> Iterator[Disruption]:
    if isinstance(change.resource, Configs):
        yield from config_disruption.disruptions(change)
        return
    before, after = change.before, change.after
    if before is None or not (count := max(before.total_size(), with_vms(change))):
        return
    of_it = partial(Disruption, scope=scope_of(before))
    if after is None or change.action == "replace":
        cause = f"the group is {'replaced' if after else 'destroyed'}"
        cause += ". Its stateful disks go with it" if before.disks_going() else ""
        yield of_it("REPLACE", "delete", count, _names(change, count), cause, whole=True)
        return
    for pool in (each for each in SIZES if before[each]):
        if after[pool] is UNKNOWN:
            yield of_it("REPLACE", "delete", None, (), f"{pool.name} is not known yet", (pool.name,), certain=False)
        elif (lost := before[pool] - (after[pool] or 0)) > 0:
            names = _names(change, lost) if lost == count else ()
            takes_disks = is_known(after[Group.stateful_disk]) and after.disks_going()
            cause = f"{pool.name} is lowered" + ". Their stateful disks go with them" * takes_disks
            yield of_it("REPLACE", "delete", lost, names, cause, (pool.name,), whole=lost == count)
    if devices := after.no_longer_stateful(before):
        cause = f"{listed(devices)} is no longer stateful, and is erased when its VM is recreated or repaired"
        path, disks = (Group.stateful_disk.name,), count * len(devices)
        yield of_it("REPLACE", "delete", disks, (), cause, path, certain=False, unit="disk", whole=True)
    if _redistributes(after) and not _redistributes(before) and count > 1:
        yield of_it("REPLACE", "recreate", None, (), "the group starts to even out its zones", _POLICY, certain=False)
    if _heals_anew(before, after):
        cause, path = "the group repairs those that fail its new health check", (Group.auto_healing_policies.name,)
        yield of_it("REPLACE", "recreate", None, (), cause, path, certain=False)
    if limits := rollout_limits(after):
        yield from _rollout(change, before, after, limits)


def _names(change: Change[Group], count: int | None) -> tuple[str, ...]:
    """Of fewer than all, Google has the choice."""
    return tuple(GroupPrivate.of(change.private).vms.names or ()) if count and count >= with_vms(change) else ()


def _redistributes(group: Group) -> bool:
    policy = Group.update_policy.items(group[Group.update_policy])
    kind = policy[0].raw.get("instance_redistribution_type") if policy else None
    return group.raw.get("distribution_policy_target_shape") in ("EVEN", UNKNOWN) and kind != "NONE"


def _heals_anew(before: Group, after: Group) -> bool:
    old, new = _healing_checks(before), _healing_checks(after)
    return UNKNOWN in new or not new <= old


def _healing_checks(group: Group) -> set[Any]:
    for policy in Group.instance_lifecycle_policy.items(group[Group.instance_lifecycle_policy]):
        action = policy[LifecyclePolicy.on_failed_health_check]
        if action in (None, "", "DEFAULT_ACTION"):
            action = policy[LifecyclePolicy.default_action_on_failure]
        if action == "DO_NOTHING":
            return set()
    if group[Group.auto_healing_policies] is UNKNOWN:
        return {UNKNOWN}
    links = (each[AutoHealing.health_check] for each in group.auto_healing_policies)
    return {link if link is UNKNOWN else name_of(link) for link in links if link}


def _rollout(change: Change[Group], before: Group, after: Group, limits: Limits) -> Iterator[Disruption]:
    # Members that an unchanged policy has yet to reach, or may not touch, are none of this plan's doing.
    unleashed = limits != rollout_limits(before)
    new_version = Group.version.differs(before, after)
    resplit = len(before.version) > 1 and any(pool.differs(before, after) for pool in SIZES)
    found: list[tuple[Move, str, Path]] = []
    path: Path
    if new_version or unleashed or resplit:
        what, path = ("another version", (Group.version.name,)) if new_version or resplit else ("its version", _POLICY)
        for move in moves(change):
            if move.members is not None or unleashed or new_version:
                differing = f" that differs in {listed(move.gap.fields)}" if move.gap.fields else ""
                found.append((move, what + differing, path))
    status, setting = before.status, Group.all_instances_config
    if setting.differs(before, after):
        # It reaches those that keep their version too.
        rest = max(staying(change) - sum(move.members or 0 for move, _, _ in found if _is_settled(limits, move)), 0)
        found.append((Move(rest, Gap("REFRESH", "REFRESH"), is_known(after[setting])), setting.name, (setting.name,)))
    elif unleashed and status and status.all_instances_config and not status.all_instances_config.effective:
        found.append((Move(None, Gap("REFRESH", "REFRESH"), certain=False), setting.name, _POLICY))
    stateful = status.stateful if unleashed and status else None
    if stateful and stateful.has_stateful_config and (configs := stateful.per_instance_configs):
        unapplied = Move(0 if configs.all_effective else None, Gap("REFRESH", "REPLACE"), certain=False)
        found.append((unapplied, "per-instance configs that are not applied yet", _POLICY))
    if edits := change.undeclared_edits:
        found.append((Move(None, ANY_GAP, certain=False), f"{listed(edits)}, which gcefleet does not know", ()))
    befalls_all = "NONE"
    for move, what, path in found:
        action, certain = limits.outcome(move.gap)
        if exceeds(action, befalls_all):
            forced = (
                f", with minimal_action {action}" if action == limits.minimal == greatest(action, "RESTART") else ""
            )
            cause = f"the PROACTIVE update policy rolls out {what}{forced}"
            names, certain = _names(change, move.members), certain and move.certain
            whole = move.members == with_vms(change)
            befalls_all = action if whole and certain else befalls_all
            yield Disruption(
                level(action), VERBS[action], move.members, names, cause, path, certain, "VM", scope_of(before), whole
            )


def _is_settled(limits: Limits, move: Move) -> bool:
    """Whether its members get an update anyway, or can get none."""
    return limits.outcome(move.gap)[0] != "NONE" or exceeds(move.gap.least, limits.allowed)


_NEVER_SHRINKS = ("OFF", "ONLY_SCALE_OUT", "ONLY_UP")
_CEILING, _FLOOR = (("autoscaling_policy", 0, name) for name in ("max_replicas", "min_replicas"))


def of_autoscaler(change: Change[Autoscaler]) -> Iterator[Disruption]:
    if change.after is None or not (new := change.after.autoscaling_policy) or new[Policy.mode] in _NEVER_SHRINKS:
        return
    ceiling, floor, old = new[Policy.max_replicas], new[Policy.min_replicas], _in_force(change)
    lowers_ceiling = not old or ceiling is UNKNOWN or new.max_replicas < old.max_replicas
    lowers_floor = not old or floor is UNKNOWN or new.min_replicas < old.min_replicas
    if not (lowers_ceiling or lowers_floor):
        return
    group = next((each for each in change.uses(Group) if not each.is_stale), None)
    if group is None:
        # A provider is not told what an unknown refers to. It is taken for a group that the plan makes.
        if change.is_saved or change.after[Autoscaler.target] is not UNKNOWN:
            cause = "the plan does not show the group, which may be larger than the autoscaler keeps it"
            yield Disruption("REPLACE", "delete", None, (), cause, _CEILING if lowers_ceiling else _FLOOR, False)
        return
    if group.prior is None:
        return
    planned, scope = group.resource[Group.target_size], scope_of(group.prior)
    size = min(group.prior.target_size, planned) if isinstance(planned, int) else group.prior.target_size
    if lowers_ceiling and ceiling is not UNKNOWN and size > new.max_replicas:
        cause, certain = "max_replicas is below the group's size", new[Policy.mode] is not UNKNOWN
        yield Disruption("REPLACE", "delete", size - new.max_replicas, (), cause, _CEILING, certain, scope=scope)
        size = new.max_replicas
    if lowers_floor or ceiling is UNKNOWN:
        spare = max(size - (0 if floor is UNKNOWN else new.min_replicas), 0)
        cause = "the autoscaler is now free to shrink the group to min_replicas"
        yield Disruption("REPLACE", "delete", spare, (), cause, _FLOOR, False, scope=scope)


def _in_force(change: Change[Autoscaler]) -> Policy | None:
    """The policy under which that very group could shrink already."""
    before, target = change.before, change.resource[Autoscaler.target]
    if before is None or target is UNKNOWN or name_of(target or "") != name_of(before.target):
        return None
    policy = before.autoscaling_policy
    return policy if policy and policy.mode not in _NEVER_SHRINKS else None
