"""What keeps a rollout from doing its work."""

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

from gcefleet.compute.change import Change, Fleet
from gcefleet.compute.groups.actions import exceeds, greatest
from gcefleet.compute.groups.configs import Configs
from gcefleet.compute.groups.group import Group
from gcefleet.compute.rollouts.disruption import configs_of, needs_of, strangers_of
from gcefleet.compute.rollouts.policy import PROACTIVE, in_turn
from gcefleet.compute.rollouts.private import RolloutPrivate
from gcefleet.compute.rollouts.resource import Rollout
from gcefleet.compute.rule import Fault, RuleSet

ROLLOUT_RULES = RuleSet("Rollouts")

_ALLOWED = ("most_disruptive_allowed_action",)


@ROLLOUT_RULES.rule("error", Rollout, spans=True)
def rollout_needs_opportunistic(change: Change[Rollout]) -> Iterator[Fault]:
    """A rollout cannot pace a PROACTIVE group."""
    for group in change.uses(Group):
        # Of a group that stays as it is, the rollout's own plan has said so.
        is_said = group.action == "none" and RolloutPrivate.of(change.private).is_proactive
        if (policy := group.resource.update_policy) and policy.type == "PROACTIVE" and not is_said:
            yield Fault(("instance_group_manager",), PROACTIVE)


@ROLLOUT_RULES.rule("error", Rollout, spans=True)
def rollout_exceeds_allowed_action(change: Change[Rollout]) -> Iterator[Fault]:
    """A rollout does not begin if a member needs more than the allowed action."""
    rollout, private = change.resource, RolloutPrivate.of(change.private)
    is_triggered = change.prior is None or Rollout.triggers.differs(change.prior, rollout)
    if change.action != "none" and (private.is_open or is_triggered):
        needs, unnamed = needs_of(change)
        gaps = [*(gap for gap, sure in needs.values() if sure), *(gap for _, gap, sure in unnamed if sure)]
        if exceeds(need := greatest("NONE", *(gap.least for gap in gaps)), rollout.policy().allowed):
            yield Fault(_ALLOWED, f'Set most_disruptive_allowed_action = "{need}" if that may be done to the members.')


@ROLLOUT_RULES.rule("warning", Rollout)
def rollout_names_members(change: Change[Rollout]) -> Iterator[Fault]:
    """The names in first and last must be those of members."""
    if change.action != "none" and (strangers := strangers_of(change)):
        yield Fault((), f"The group lacks {in_turn(strangers)}. No member is updated while that is so.")


@ROLLOUT_RULES.rule("warning", Rollout, Configs, spans=True)
def config_bypasses_rollout(change: Change[Any]) -> Iterator[Fault]:
    """A per-instance config in a group with a rollout should allow no more than REFRESH."""
    advice = 'An edit of {} may restart or recreate VMs all at once. Give it most_disruptive_allowed_action = "NONE".'
    if change.action == "none" or not change.fleet:
        return
    if isinstance(change.resource, Rollout):
        # Where Terraform has planned a config that changes, it had not yet met the rollout.
        silent = (each for each in configs_of(change) if each.action == "none" or not change.is_saved)
        if names := [name for each in silent if _may_disrupt(each.resource) for name in each.resource.member_names()]:
            yield Fault(
                (), advice.format(f"the config of {in_turn(sorted(names)[:3])}{', or others,' * (len(names) > 3)}")
            )
    elif change.is_saved and _may_disrupt(change.resource) and change in _paced(change):
        yield Fault(_ALLOWED, advice.format("this config"))


def _may_disrupt(config: Configs) -> bool:
    return exceeds(config.limits().allowed, "REFRESH")


def _paced(config: Change[Configs]) -> set[Change[Configs]]:
    """Worked out once, since each of thousands of configs asks."""
    assert config.fleet
    if config.fleet not in _PACED:
        rollouts = (each for each in config.fleet.of_collection(Rollout.collection) if each.after)
        _PACED[config.fleet] = {each for rollout in rollouts for each in configs_of(rollout)}
    return _PACED[config.fleet]


_PACED: WeakKeyDictionary[Fleet, set[Change[Configs]]] = WeakKeyDictionary()
