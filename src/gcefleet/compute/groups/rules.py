"""What Google refuses of a group's versions, updates, templates and stateful members."""

from collections.abc import Callable

from gcefleet.compute.change import Change
from gcefleet.compute.disruption import ACTIONS
from gcefleet.compute.groups.actions import exceeds
from gcefleet.compute.groups.bulk import BulkConfigs
from gcefleet.compute.groups.configs import Configs
from gcefleet.compute.groups.fields import RegionUpdatePolicy, UpdatePolicy
from gcefleet.compute.groups.group import Group, RegionalGroup
from gcefleet.compute.groups.members import some
from gcefleet.compute.groups.relations import (
    TEMPLATE,
    Faults,
    across,
    known_names,
    once_per_group,
    preserved_states,
    stateful_blocks,
)
from gcefleet.compute.groups.rollout import moves
from gcefleet.compute.links import name_of
from gcefleet.compute.rule import Fault, RuleSet
from gcefleet.compute.templates.template import ROTATION, Template
from gcefleet.terraform.values import UNKNOWN, is_known

UPDATE_RULES = RuleSet("Versions and update policies")

_SURGE = (UpdatePolicy.max_surge_fixed, UpdatePolicy.max_surge_percent)
_LIMITS = (_SURGE, (UpdatePolicy.max_unavailable_fixed, UpdatePolicy.max_unavailable_percent))


def _positive(raw: object) -> int:
    return max(raw, 0) if isinstance(raw, int) else 0


@UPDATE_RULES.rule("error", Group)
def one_version_takes_the_rest(change: Change[Group]) -> Faults:
    """Exactly one version of a group has no target_size."""
    sizes = [version.target_size for version in change.resource.version]
    if not sizes or not all(is_known(size.raw) for size in sizes if size):
        return
    unsized = [index for index, size in enumerate(sizes) if size is None or size.is_void()]
    if not unsized:
        advice = "Remove target_size from one version. It then runs on all the members that the others leave."
        yield Fault(("version", 0, "target_size"), advice)
    elif len(unsized) > 1:
        yield Fault(("version", unsized[1]), "Give this version a size, such as target_size { fixed = 1 }.")


@UPDATE_RULES.rule("error", Group)
def recreate_takes_no_surge(change: Change[Group]) -> Faults:
    """The RECREATE method allows no surge."""
    policy = change.resource.update_policy
    if policy and policy.replacement_method == "RECREATE":
        fixed, percent = _SURGE
        surge = fixed if policy[percent] in (None, 0) else percent
        if _positive(policy[surge]):
            mend = "Set max_surge_fixed = 0" + (" in place of max_surge_percent." if surge is percent else ".")
            advice = f"The new VM takes the old one's name, so the two cannot overlap. {mend}"
            yield Fault(("update_policy", 0, surge.name), advice)


@UPDATE_RULES.rule("error", Group)
def rollout_needs_room(change: Change[Group]) -> Faults:
    """An update policy must allow some surge or some unavailable VMs."""
    policy = change.resource.update_policy
    if policy and all(policy[fixed] == 0 and policy[percent] in (None, 0) for fixed, percent in _LIMITS):
        advice = "With both limits at 0, no member could be updated. Raise max_unavailable_fixed."
        yield Fault(("update_policy", 0, "max_unavailable_fixed"), advice)


@UPDATE_RULES.rule("error", RegionalGroup)
def fixed_limit_covers_every_zone(change: Change[RegionalGroup]) -> Faults:
    """A regional group's fixed update limits are 0 or at least its number of zones."""
    zones, policy = len(change.resource.distribution_policy_zones), change.resource.update_policy
    for fixed, percent in _LIMITS:
        if policy and policy[percent] in (None, 0) and 0 < _positive(policy[fixed]) < zones:
            advice = f"The group has {zones} zones. Set {fixed.name} = {zones} or more, or 0."
            yield Fault(("update_policy", 0, fixed.name), advice)


@UPDATE_RULES.rule("error", RegionalGroup)
def percent_limit_needs_ten_vms(change: Change[RegionalGroup]) -> Faults:
    """A regional group needs at least 10 VMs to take update limits in percent."""
    group, prior = change.resource, change.prior
    policy, earlier = group.update_policy, prior and prior.update_policy
    if policy is None or max(group.target_size, prior.target_size if prior else 0) >= 10:
        return
    for fixed, percent in _LIMITS:
        # Nothing says that a group which has such a limit cannot shrink.
        if _positive(policy[percent]) and not (earlier and earlier[percent] == policy[percent]):
            advice = f"Use {fixed.name} in place of {percent.name}, or a target_size of 10 or more."
            yield Fault(("update_policy", 0, percent.name), advice)


@UPDATE_RULES.rule("warning", Group, Configs)
def minimal_action_within_allowed(change: Change[Group | Configs]) -> Faults:
    """The minimal action should not exceed the most disruptive allowed one."""
    resource = change.resource
    limits, path = (resource.update_policy, ("update_policy", 0)) if isinstance(resource, Group) else (resource, ())
    if limits is None:
        return
    least, most = limits.minimal_action, limits.most_disruptive_allowed_action
    if least in ACTIONS and most in ACTIONS and exceeds(least, most):
        advice = f'No update could be applied. Set most_disruptive_allowed_action = "{least}", or lower minimal_action.'
        yield Fault((*path, "minimal_action"), advice)


@UPDATE_RULES.rule("warning", RegionalGroup)
def shape_needs_no_redistribution(change: Change[RegionalGroup]) -> Faults:
    """The shapes BALANCED and ANY_SINGLE_ZONE go with redistribution turned off."""
    if change.resource.distribution_policy_target_shape in ("BALANCED", "ANY_SINGLE_ZONE"):
        policy = change.resource.update_policy
        if policy is None or policy[RegionUpdatePolicy.instance_redistribution_type] not in ("NONE", UNKNOWN):
            advice = 'Google may refuse the group. Set instance_redistribution_type = "NONE" in update_policy.'
            yield Fault(("update_policy",), advice)


ALLOWED_ACTION_RULES = RuleSet("Allowed actions")


@ALLOWED_ACTION_RULES.rule("error", Configs)
def config_needs_more_than_allowed(change: Change[Configs]) -> Faults:
    """A per-instance config is not applied if it needs more than the allowed action."""
    if change.prior is None or change.resource.allowed_action() not in ACTIONS[:-1]:
        return
    from gcefleet.compute.groups.config_disruption import beyond_limit

    for name, need, reason in beyond_limit(change):
        advice = (
            f"The config of {name} takes {need}{reason and ', because '}{reason}. "
            f'Set most_disruptive_allowed_action = "{need}" if that may be done to the VM.'
        )
        yield Fault(("most_disruptive_allowed_action",), advice)
        return


@ALLOWED_ACTION_RULES.rule("warning", Group, spans=True)
def rollout_needs_more_than_allowed(change: Change[Group]) -> Faults:
    """A PROACTIVE group skips a new version that needs more than the allowed action."""
    policy, prior = change.resource.update_policy, change.prior
    if not (prior and policy and policy.type == "PROACTIVE" and Group.version.differs(prior, change.resource)):
        return
    allowed = policy.most_disruptive_allowed_action
    need = max(("NONE", *(move.gap.least for move in moves(change) if move.members)), key=ACTIONS.index)
    if allowed in ACTIONS and exceeds(need, allowed):
        advice = f'Only new VMs will get it. To update the others, set most_disruptive_allowed_action = "{need}".'
        yield Fault(("update_policy", 0, "most_disruptive_allowed_action"), advice)


TEMPLATE_RULES = RuleSet("Templates in use")


def _runs(group: Group | None, template: Template) -> bool:
    links = (version.instance_template.partition("?")[0] for version in (group.version if group else ()))
    return template.name in map(name_of, links)


@TEMPLATE_RULES.rule("warning", Template, spans=True)
def template_in_use_cannot_be_deleted(change: Change[Template]) -> Faults:
    """A template cannot be deleted while a group uses it."""
    # A provider sees no users here. It warns from what its last read found, of groups in other states too.
    old = change.before
    if change.action != "replace" or old is None or old.on_destroy == "ABANDON":
        return
    # The state has the links that the configuration hides in a local value or a dynamic block.
    users = change.fleet.once_users_of(change, Group) if change.fleet else []
    users = list(dict.fromkeys([*change.users(Group), *users]))
    if not (groups := [group.address for group in users if _runs(group.prior, old)]):
        return
    used = f"It is being replaced while {some(groups)} uses it"
    if change.resource[Template.name] == old.name:
        yield Fault(("name",), f"{used}, and its name is not free until it is gone. Use {ROTATION}.")
    elif not change.creates_first:
        yield Fault((), f"{used}. It needs lifecycle {{ create_before_destroy = true }}.")


STATEFUL_RULES = RuleSet("Stateful groups and named members")


def _if_stateful(change: Change[Group | Configs], check: Callable[[Group], Faults]) -> Faults:
    """Per-instance configs make a group stateful too. One with a stateful policy answers for itself."""

    def with_members(group: Change[Group], configs: Change[Configs]) -> Faults:
        if not stateful_blocks(group.resource) and configs.resource.member_names():
            yield from check(group.resource)

    if isinstance(change.resource, Group) and stateful_blocks(change.resource):
        return check(change.resource)
    return across(change, Configs, with_members)


@STATEFUL_RULES.rule("error", RegionalGroup, Configs, spans=True)
def stateful_needs_no_redistribution(change: Change[Group | Configs]) -> Faults:
    """A regional group with stateful disks, addresses or per-instance configs must turn redistribution off."""

    def check(group: Group) -> Faults:
        if not isinstance(group, RegionalGroup):
            return
        policy = group.update_policy
        kind = policy.instance_redistribution_type if isinstance(policy, RegionUpdatePolicy) else ""
        # Only for an even shape is it certain that unset means PROACTIVE.
        if kind == "PROACTIVE" or (not kind and group.distribution_policy_target_shape in ("", "EVEN")):
            yield Fault(("update_policy",), 'Set instance_redistribution_type = "NONE" in the group\'s update_policy.')

    return _if_stateful(change, check)


@STATEFUL_RULES.rule("error", Group, Configs, spans=True)
def stateful_rollout_needs_recreate(change: Change[Group | Configs]) -> Faults:
    """A stateful group with PROACTIVE updates needs the RECREATE method."""

    def check(group: Group) -> Faults:
        policy = group.update_policy
        if policy and policy.type == "PROACTIVE" and policy.replacement_method != "RECREATE":
            advice = (
                'In the group\'s update_policy, set replacement_method = "RECREATE" and max_surge_fixed = 0, '
                'or type = "OPPORTUNISTIC".'
            )
            yield Fault(("update_policy", 0, "replacement_method"), advice)

    return _if_stateful(change, check)


@STATEFUL_RULES.rule("error", Group, Configs, spans=True)
def metadata_key_in_one_config(change: Change[Group | Configs]) -> Faults:
    """A metadata key cannot be in both the all-instances config and a per-instance config."""

    def check(group: Change[Group], configs: Change[Configs]) -> Faults:
        common = group.resource.all_instances_config
        for state in preserved_states(configs.resource).values() if common and common.metadata else ():
            # A key whose value is unknown may turn out null, and so absent.
            values = ((value, common and common.metadata.get(key)) for key, value in state.metadata.items())
            if any(isinstance(own, str) and isinstance(shared, str) for own, shared in values):
                advice = (
                    "The group's all_instances_config and a member's preserved_state share a metadata key. "
                    "Move the common value to the template's metadata, which a member may override."
                )
                yield Fault(("all_instances_config", 0, "metadata"), advice)
                return

    return across(change, Configs, check)


@once_per_group
def _owners(group: Change[Group]) -> dict[str, str]:
    """For each member, the address of the resource that has it already, or else of the first that asks for it."""
    users = group.users(Configs)
    asking = {name: each.address for each in reversed(users) for name in known_names(each.after)}
    return asking | {name: each.address for each in users for name in known_names(each.prior) & known_names(each.after)}


@STATEFUL_RULES.rule("error", Configs, spans=True)
def member_named_once(change: Change[Configs]) -> Faults:
    """Only one resource can name a member of a group."""
    configs = change.resource
    for group in change.uses(Group):
        owners = _owners(group)
        added = known_names(configs) - known_names(change.prior)
        if others := {owners.get(name, change.address) for name in added} - {change.address}:
            path = configs.members_path() if isinstance(configs, BulkConfigs) else ("name",)
            yield Fault(path, f"The same name is in {some(others)}. Rename the member, or keep it in one resource.")


@STATEFUL_RULES.rule("warning", Group, spans=True)
def stateful_disk_keeps_its_size(change: Change[Group]) -> Faults:
    """A larger disk in a new template does not grow the stateful disks that exist."""
    prior, group = change.prior, change.resource
    if not (prior and group.stateful_disk and Group.version.differs(prior, group)):
        return
    from gcefleet.compute.groups.rollout import rollout_limits, with_vms
    from gcefleet.compute.rules.consequences import grown_disks

    # The warning of a PROACTIVE rollout says so itself.
    is_grown = grown_disks(change) & {disk.device_name for disk in group.stateful_disk}
    if is_grown and with_vms(change) and not rollout_limits(group):
        advice = "Only new members get the larger size. Grow the others' disks with gcloud compute disks resize."
        yield Fault(TEMPLATE, advice)
