"""What a plan of single or bulk per-instance configs does to their VMs."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any, TypeAlias

from gcefleet.compute.change import Change, references
from gcefleet.compute.disruption import ACTIONS, VERBS, Disruption, level
from gcefleet.compute.groups.actions import ANY_GAP, NO_GAP, Gap, Limits, exceeds, gap_between_states, greatest
from gcefleet.compute.groups.bulk import BulkConfigs
from gcefleet.compute.groups.configs import Configs
from gcefleet.compute.groups.fields import PreservedDisk, PreservedState
from gcefleet.compute.groups.group import Group
from gcefleet.compute.groups.per_instance_config import PerInstanceConfig
from gcefleet.compute.groups.private import UNKNOWN_ACTION, ConfigsPrivate, among
from gcefleet.compute.groups.relations import known_names, once_per_group
from gcefleet.compute.groups.rollout import lags, moves, rollout_limits, scope_of, staying
from gcefleet.compute.links import name_of
from gcefleet.compute.templates.template import Disk, Template
from gcefleet.model import NotYetKnownError
from gcefleet.model.diff import differences
from gcefleet.terraform.values import UNKNOWN, Path, is_known

States: TypeAlias = dict[str, Any]  # By the member's name.
_UNNAMED_BOOT_DISK = "persistent-disk-0"


class Surroundings:
    def __init__(self, change: Change[Configs]) -> None:
        self.change = change
        self._vms = ConfigsPrivate.of(change.private).vms
        names = known_names(change.before)
        self._idle, self._stopped = among(names, self._vms.idle), among(names, self._vms.stopped)
        self._lags = self._vms.lags(names)
        self.group = group_of(change)
        self.is_blind = change.is_saved and self.group is None

    def has_vm(self, name: str) -> bool:
        return name not in self._idle

    def is_stopped(self, name: str) -> bool:
        return name in self._stopped

    @cached_property
    def rollouts(self) -> list[Limits]:
        """The PROACTIVE policies that may be in force. Nothing says that the group changes before its config does."""
        if self.is_blind:
            return [Limits.of(UNKNOWN, UNKNOWN)]
        if self.group is None:
            return [Limits.of(*self._vms.rollout)] if self._vms.rollout else []
        assert self.group.before is not None
        old = rollout_limits(self.group.before)
        new = rollout_limits(self.group.resource) if self.group.prior else old
        return [each for each in (new, old and old != new and old._replace(known=False)) if each]

    @property
    def may_hold_unapplied(self) -> bool:
        """For a saved plan of the official provider, whose configs do not say."""
        status = self.group and self.group.before and self.group.before.status
        configs = status.stateful.per_instance_configs if status and status.stateful else None
        return self.change.is_saved and not (configs and configs.all_effective)

    def pending(self, name: str) -> Gap:
        """The change of template that the member will have waiting once its group is updated."""
        if self.is_blind:
            return ANY_GAP
        if self._planned_gap is not None:
            return self._planned_gap
        lag = self._lags.get(name, "NONE")
        return ANY_GAP if lag == UNKNOWN_ACTION else Gap(lag, lag)

    def need(self, old: Any, new: Any) -> Gap:
        """Takes two raw values of preserved_state."""
        if old == new or new is UNKNOWN:
            return NO_GAP if old == new else ANY_GAP
        was, now = (PreservedState(raw[0]) if raw else PreservedState() for raw in (old, new))
        return gap_between_states(was, now, self._boot_devices)

    @cached_property
    def _boot_devices(self) -> set[str] | None:
        templates = self.group.uses(Template) if self.group else []
        disks = (Template.disk.items(each.resource[Template.disk]) for each in templates)
        names = [each[0][Disk.device_name] for each in disks if each]
        return {name or _UNNAMED_BOOT_DISK for name in names} if names and is_known(names) else None

    @cached_property
    def _planned_gap(self) -> Gap | None:
        """None where our own private state knows better."""
        if (group := self.group) is None or group.before is None:
            return None
        if self.change.is_saved and not (group.before.status and group.before.status.version_target):
            return ANY_GAP
        if not Group.version.differs(group.before, group.resource) and not (
            group.private.is_empty() and self._vms.is_empty()
        ):
            return None
        if not (found := [move for move in moves(group) if move.members != 0]):
            if group.prior is None and lags(group.before):
                return ANY_GAP
            return Gap("NONE", "REFRESH") if _has_shared_config_waiting(group.before, group.resource) else NO_GAP
        everyone = all(move.certain for move in found) and sum(move.members or 0 for move in found) == staying(group)
        least = min((move.gap.least for move in found), key=ACTIONS.index) if everyone else "NONE"
        return Gap(least, greatest(*(move.gap.most for move in found)))


def group_of(change: Change[Any]) -> Change[Group] | None:
    """The group that it is attached to, if that exists and the plan has refreshed it."""
    found = change.uses(Group)
    if not found and change.fleet and change.action == "delete":
        earlier = (change.fleet.once_at(change, each) for each in references(change.resource))
        found = [each for each in earlier if each]
    return next((group for group in found if group.before and not group.is_stale), None)


def _has_shared_config_waiting(before: Group, after: Group) -> bool:
    status = before.status and before.status.all_instances_config
    return Group.all_instances_config.differs(before, after) or bool(status and not status.effective)


_OUT_OF_SIGHT = "the plan does not show the group, which may have a newer template or a PROACTIVE update policy"


def disruptions(change: Change[Configs]) -> Iterator[Disruption]:
    before, after = change.before, change.after
    if before is None:
        yield from _taken_up(change)
        return
    around, old = Surroundings(change), _states(before)
    scope = scope_of(before, before.group_link())

    def deleted(names: Collection[str], verb: str, cause: str, path: Path = ()) -> Disruption:
        return Disruption("REPLACE", verb, len(names), tuple(sorted(names)), cause, path, scope=scope)

    if after is None or change.action == "replace":
        fate = "replaced" if after else "destroyed"
        if isinstance(before, PerInstanceConfig) and not before.remove_instance_on_destroy:
            # The official provider sends no limit with that call.
            most = "REPLACE" if _is_official(change) else before.allowed_action()
            own = Limits.of("NONE", most) if before.remove_instance_state_on_destroy else None
            needs = {name: around.need(state, []) for name, state in old.items()}
            updates = list(_updates(needs, own, around, f"its config is {fate}", (), scope))
            yield from (*updates, *_detached(updates, old, {}, f"its config is {fate}", ()))
            yield from _taken_up(change) if after and not updates else ()
            return
        cause = f"the resource is {fate}"
        if isinstance(before, PerInstanceConfig):
            cause = f"its config is {fate} and has remove_instance_on_destroy"
        elif after and ConfigsPrivate.of(change.private).bulk_mode:
            cause += ": a group in BULK mode can grow only from empty"
        back = old.keys() & (_states_if_known(after) or old) if after else set()
        yield from (deleted(back, "recreate", cause), deleted(old.keys() - back, "delete", cause))
        return
    path = after.members_path() if isinstance(after, BulkConfigs) else (PerInstanceConfig.preserved_state.name,)
    if (new := _states_if_known(after)) is None:
        if old and not _leaves_dropped(change):
            yield Disruption("REPLACE", "delete", None, (), "the members are not known yet", path, False, scope=scope)
        return
    dropped = () if _leaves_dropped(change) else old.keys() - new.keys()
    yield deleted(dropped, "delete", f"the configuration no longer names {'it' if len(dropped) == 1 else 'them'}", path)
    needs = _needs(change, before, after, {name: (old[name], new[name]) for name in old if name in new}, around)
    updates = list(_updates(needs, after.limits(), around, "a per-instance config is applied", path, scope))
    yield from (*updates, *_detached(updates, old, new, "a per-instance config no longer keeps it as it is", path))


def beyond_limit(change: Change[Configs]) -> Iterator[tuple[str, str, str]]:
    """Each member whose edit is sure to be refused, with the action that it takes and why."""
    before, after, around = change.before, change.resource, Surroundings(change)
    assert before is not None
    old, new = _states(before), _states_if_known(after) or {}
    if not (own := after.limits()).known:
        return
    rollout = around.rollouts[0] if len(around.rollouts) == 1 else None
    for name in sorted(filter(around.has_vm, old.keys() & new.keys())):
        may_be_same = not is_known(new[name]) and _shape(new[name]) in (None, _shape(old[name]))
        if may_be_same or (need := around.need(old[name], new[name])).least == "NONE":
            continue
        need = need._replace(most=need.least)
        # A rollout may bring the VM to its template first.
        pending = NO_GAP if around.rollouts else Gap(least := around.pending(name).least, least)
        whole = Gap(action := greatest(need.least, pending.least, own.minimal), action)
        if exceeds(action, own.allowed) and own.allowed != "NONE":
            yield name, action, _reason(own._replace(allowed="REPLACE"), need, pending, whole)
        elif rollout and rollout.known and exceeds(action := rollout.outcome(need)[0], own.allowed):
            yield name, action, "the group's update policy is PROACTIVE"


def left_to_a_rollout(change: Change[Configs]) -> dict[str, Gap]:
    """What each edit needs that is stored and not applied."""
    if change.action != "update" or change.before is None or change.resource.limits().allowed != "NONE":
        return {}
    old, around = _states(change.before), Surroundings(change)
    new = _states_if_known(change.resource) or dict.fromkeys(old, UNKNOWN)
    needs = {name: around.need(old[name], new[name]) for name in filter(around.has_vm, old.keys() & new.keys())}
    return {name: gap for name, gap in needs.items() if gap != NO_GAP}


def disks_left_behind(change: Change[Configs]) -> dict[str, list[str]]:
    """By member: the disks that such an edit no longer keeps as they are."""
    if not (edited := left_to_a_rollout(change)) or change.before is None:
        return {}
    old, new = _states(change.before), _states_if_known(change.resource) or {}
    pairs = ((name, _disks(old[name]), _disks(new.get(name))) for name in edited)
    return {name: [disk[0] for device, disk in was.items() if now.get(device) != disk] for name, was, now in pairs}


def _shape(state: Any) -> list[int] | None:
    """How many disks and addresses it has, if that is known."""
    if state is UNKNOWN or UNKNOWN in (state or ()):
        return None
    lists = [(state or [{}])[0].get(kind) or [] for kind in ("disk", "internal_ip", "external_ip")]
    return None if UNKNOWN in lists else list(map(len, lists))


def _leaves_dropped(change: Change[Configs]) -> bool:
    return isinstance(change.after, BulkConfigs) and change.after.leaves_dropped(change.private)


def _taken_up(change: Change[Configs]) -> Iterator[Disruption]:
    """A new single config may name a member that has none. The official provider fails on that."""
    config, state = change.resource, PerInstanceConfig.preserved_state
    if not isinstance(config, PerInstanceConfig) or change.is_official or state.essence(config[state]) is None:
        return
    group = next(iter(change.uses(Group)), None)
    is_refused = config[PerInstanceConfig.remove_instance_on_destroy] is True
    if not is_refused and (group is None or group.is_stale or _unnamed_members(group) > 0):
        cause = "a member of that name may exist, and would get the new config"
        yield Disruption("REFRESH", "refresh", 1, (), cause, (PerInstanceConfig.name.name,), certain=False)


@once_per_group
def _unnamed_members(group: Change[Group]) -> int:
    """Those whose config the plan destroys are among them."""
    named = sum(len(known_names(each.prior)) for each in group.users(Configs))
    return group.prior.total_size() - named if group.prior else 0


def _detached(updates: list[Disruption], old: States, new: States, cause: str, path: Path) -> Iterator[Disruption]:
    """Google calls it a refresh, but the guest loses the disk."""
    for update in (each for each in updates if not (each.action == "REPLACE" and each.certain)):
        lost, known = [], True
        for name in update.names:
            was, now = _disks(old[name]), _disks(new.get(name))
            lost += [source for device, (source, mode) in was.items() if now.get(device) != (source, mode)]
            known &= is_known(new.get(name))
        certain = update.certain and known
        yield Disruption("RESTART", "detach", len(lost), tuple(lost), cause, path, certain, "disk", update.scope)


def _disks(state: Any) -> dict[Any, tuple[Any, Any]]:
    """Source and mode by device. An unknown one is left out."""
    field = PreservedState.disk
    disks = (disk for each in PerInstanceConfig.preserved_state.items(state) for disk in field.items(each[field]))
    return {
        each[PreservedDisk.device_name]: (name_of(each.source), each[PreservedDisk.mode] or "READ_WRITE")
        for each in disks
        if each[PreservedDisk.source] is not UNKNOWN
    }


def _states(configs: Configs) -> States:
    if isinstance(configs, BulkConfigs):
        return {name: member.raw["preserved_state"] for name, member in configs.by_name().items()}
    return dict.fromkeys(configs.member_names(), configs.raw["preserved_state"])


def _states_if_known(configs: Configs) -> States | None:
    try:
        states = _states(configs)
    except NotYetKnownError:
        return None
    return states if all(isinstance(name, str) for name in states) else None


def _is_official(change: Change[Configs]) -> bool:
    """That provider has no `status`."""
    return change.is_official or (isinstance(change.before, PerInstanceConfig) and not change.before.status)


def _needs(
    change: Change[Configs], before: Configs, after: Configs, states: States, around: Surroundings
) -> dict[str, Gap]:
    """Of each config that the apply sends."""
    unapplied, retried = ConfigsPrivate.of(change.private).needs, set(after.within_limit(states, change.private))
    if change.private.is_empty() and isinstance(before, BulkConfigs):
        unapplied = dict.fromkeys(before.unapplied, "")
    elif change.private.is_empty() and before.raw.get("status") == "UNAPPLIED":
        unapplied = dict.fromkeys(states, "")
    # The official provider applies the config on any update.
    resent = _is_official(change) and any(each.path != ("deletion_policy",) for each in differences(before, after))
    if change.undeclared_edits or (resent and around.may_hold_unapplied):
        resent, unapplied = True, dict.fromkeys(states, "")
    needs = {}
    for name, (old, new) in states.items():
        if (gap := around.need(old, new)) != NO_GAP or resent:
            # The edit may add to what the VM has yet to get, or undo it.
            needs[name] = gap._replace(most=greatest(gap.most, unapplied.get(name, "NONE") or "REPLACE"))
        elif name in retried:
            needs[name] = Gap(unapplied[name], unapplied[name])
        elif unapplied.get(name) == "":
            needs[name] = Gap("REFRESH", "REPLACE")
    return needs


def _updates(
    needs: dict[str, Gap], own: Limits | None, around: Surroundings, event: str, path: Path, scope: str
) -> Iterator[Disruption]:
    """`own` limits the resource's call to apply the configs, if it makes one. A PROACTIVE group needs no call."""
    before = around.change.before
    assert before is not None
    guard = "REPLACE" if _is_official(around.change) else own.allowed if own else before.allowed_action()
    alike: defaultdict[tuple[Gap, Gap, bool], list[str]] = defaultdict(list)
    for name in sorted(filter(around.has_vm, needs)):
        alike[needs[name], around.pending(name), around.is_stopped(name)].append(name)
    found, refused = [], False
    for (need, pending, is_stopped), names in alike.items():
        whole = Gap(greatest(need.least, pending.least), greatest(need.most, pending.most))
        outcomes = []
        for rollout in around.rollouts if need != NO_GAP else ():
            surely = rollout.outcome(need._replace(most=need.least))[0]
            if exceeds(surely, guard) and rollout.known and len(around.rollouts) == 1 and need.least != "NONE":
                return  # Refused before anything is stored.
            action, certain = rollout.outcome(need)
            reason = (
                _OUT_OF_SIGHT
                if around.is_blind
                else f"the group's update policy {'is' if rollout.known else 'may be'} PROACTIVE"
            )
            outcomes.append((guard, False, reason) if exceeds(action, guard) else (action, certain, reason))
        if own:
            refused |= exceeds(greatest(whole.least, own.minimal), own.allowed)
            outcomes.append((*own.outcome(whole), _reason(own, need, pending, whole)))
        action = greatest("NONE", *(each[0] for each in outcomes))
        if is_stopped and action == "RESTART":
            action, outcomes = "REFRESH", [("REFRESH", True, "")]
        if action != "NONE":
            _, certain, reason = max((each for each in outcomes if each[0] == action), key=lambda each: each[1])
            cause = f"{event}, and {reason}" if reason else event
            found.append(
                Disruption(level(action), VERBS[action], len(names), tuple(names), cause, path, certain, scope=scope)
            )
    # Google does not say whether one VM that needs too much holds up the others of its call.
    yield from (each._replace(certain=each.certain and not refused) for each in found)


def _reason(own: Limits, need: Gap, pending: Gap, whole: Gap) -> str:
    action, _ = own.outcome(whole)
    if action == own.minimal:
        return f"minimal_action is {action if own.known else 'not known yet'}"
    if exceeds(pending.most, need.most):
        return "that also applies a change of the group's template that the VM has yet to get"
    if action != "REPLACE":
        return ""
    return "another internal address or boot disk takes a new VM" + (
        "" if need.least == "REPLACE" else ", which the plan cannot rule out"
    )
