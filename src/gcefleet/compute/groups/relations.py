"""What several rules need to know of a group and of the resources around it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

from gcefleet.compute.capacity.resource_policy import ResourcePolicy
from gcefleet.compute.change import Change, references
from gcefleet.compute.groups.bulk import BulkConfigs
from gcefleet.compute.groups.configs import Configs
from gcefleet.compute.groups.fields import PreservedState
from gcefleet.compute.groups.group import Group, RegionalGroup
from gcefleet.compute.groups.per_instance_config import PerInstanceConfig
from gcefleet.compute.groups.private import GroupPrivate
from gcefleet.compute.resource import Managed
from gcefleet.compute.rule import Fault
from gcefleet.compute.templates.template import Template
from gcefleet.model import NotYetKnownError
from gcefleet.terraform.values import Path

N = TypeVar("N", bound=Managed)
T = TypeVar("T")
Faults: TypeAlias = Iterator[Fault]

TEMPLATE: Path = ("version", 0, "instance_template")


def link_path(attached: Change[Any]) -> Path:
    """The attribute in which an autoscaler, a config or a resize request names its group."""
    return next((reference.path for reference in references(attached.resource)), ())


def across(change: Change[Any], kind: type[N], check: Callable[[Change[Group], Change[N]], Faults]) -> Faults:
    """Checks a group with what attaches to it. A pair is reported at the group only if the other does not change."""
    if isinstance(change.resource, Group):
        for attached in change.users(kind):
            if attached.action == "none":
                yield from check(change, attached)
    else:
        for group in change.uses(Group):
            yield from (Fault(link_path(change), fault.advice) for fault in check(group, change))


def once_per_group(compute: Callable[[Change[Group]], T]) -> Callable[[Change[Group]], T]:
    """For a pass over a group's configs, which each of those thousands asks for."""
    answers: WeakKeyDictionary[Change[Group], T] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(group: Change[Group]) -> T:
        if group not in answers:
            answers[group] = compute(group)
        return answers[group]

    return remembered


def known_names(configs: Configs | None) -> set[str]:
    with suppress(NotYetKnownError):
        return set(configs.member_names() if configs else ())
    return set()


def preserved_states(configs: Configs) -> dict[str, PreservedState]:
    if isinstance(configs, BulkConfigs):
        return {name: member.preserved_state or PreservedState() for name, member in configs.by_name().items()}
    assert isinstance(configs, PerInstanceConfig)
    return {configs.name: configs.preserved_state or PreservedState()}


@once_per_group
def lasting_members(group: Change[Group]) -> int:
    """How many of its present members surely stay. A provider is not shown which named ones are destroyed."""
    if (prior := group.prior) is None:
        return 0
    earlier = group.fleet.as_it_was(group) if group.fleet else None
    named = sum(len(known_names(each.before)) for each in earlier.users(Configs)) if earlier else 0
    size = prior.total_size()
    unnamed: int = max(size - max(named, GroupPrivate.of(group.private).named_members or 0), 0)
    return unnamed + sum(len(known_names(each.prior) & known_names(each.after)) for each in group.users(Configs))


def is_bulk(group: Group) -> bool:
    return bool(group.target_size_policy and group.target_size_policy.mode == "BULK")


def stateful_blocks(group: Group) -> list[str]:
    fields = (Group.stateful_disk, Group.stateful_internal_ip, Group.stateful_external_ip)
    return [field.name for field in fields if getattr(group, field.name)]


def flex_start_templates(group: Change[Group]) -> list[Template]:
    templates = (each.resource for each in group.uses(Template))
    return [each for each in templates if each.scheduling and each.scheduling.provisioning_model == "FLEX_START"]


def placement(group: Change[Group]) -> Faults:
    for template in group.uses(Template):
        if any(policy.resource.group_placement_policy for policy in template.uses(ResourcePolicy)):
            yield Fault(TEMPLATE, "Take the placement policy out of resource_policies in the group's template.")


def repairs(group: Group) -> Faults:
    policy = group.instance_lifecycle_policy
    if policy is None or policy.default_action_on_failure in ("", "REPAIR"):
        advice = 'Give the group instance_lifecycle_policy { default_action_on_failure = "DO_NOTHING" }.'
        yield Fault(("instance_lifecycle_policy",), advice)


def automatic_standby(group: Group) -> Faults:
    if group.standby_policy and group.standby_policy.mode == "SCALE_OUT_POOL":
        yield Fault(("standby_policy", 0, "mode"), 'Set mode = "MANUAL" in the group\'s standby_policy.')


def second_version(group: Group) -> Faults:
    if len(group.version) > 1:
        yield Fault(("version", 1), "Keep one version block, and try the other template in a group of its own.")


def flexibility(group: Group) -> Faults:
    policy = group.instance_flexibility_policy if isinstance(group, RegionalGroup) else None
    if policy and policy.instance_selections:
        advice = "Remove instance_flexibility_policy, and choose the machine type in the template."
        yield Fault(("instance_flexibility_policy",), advice)


def shape_other_than(group: Group, *shapes: str) -> Faults:
    if isinstance(group, RegionalGroup) and (shape := group.distribution_policy_target_shape) not in shapes:
        choices = " or ".join(f'"{each}"' for each in shapes)
        default = "" if shape else " Unset, it is EVEN."
        advice = f"Give the group distribution_policy_target_shape = {choices}.{default}"
        yield Fault(("distribution_policy_target_shape",), advice)
