"""What Google refuses of the ways in which a group gets its VMs."""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

from gcefleet.compute.capacity.resource_policy import ResourcePolicy
from gcefleet.compute.change import Change
from gcefleet.compute.groups import relations
from gcefleet.compute.groups.autoscaler import Autoscaler
from gcefleet.compute.groups.bulk import BulkConfigs
from gcefleet.compute.groups.configs import Configs
from gcefleet.compute.groups.group import Group, RegionalGroup
from gcefleet.compute.groups.private import ConfigsPrivate
from gcefleet.compute.groups.relations import (
    TEMPLATE,
    Faults,
    across,
    flex_start_templates,
    is_bulk,
    known_names,
    lasting_members,
    link_path,
    stateful_blocks,
)
from gcefleet.compute.groups.resize_request import ResizeRequest
from gcefleet.compute.links import name_of
from gcefleet.compute.properties import cannot_migrate
from gcefleet.compute.rule import Fault, RuleSet
from gcefleet.compute.templates.template import Template

AUTOSCALING_RULES = RuleSet("Autoscalers")


def _is_on(autoscaler: Autoscaler | None) -> bool:
    return bool(autoscaler and autoscaler.autoscaling_policy and autoscaler.autoscaling_policy.mode != "OFF")


@AUTOSCALING_RULES.rule("error", Autoscaler)
def autoscaler_limits_in_order(change: Change[Autoscaler]) -> Faults:
    """An autoscaler's minimum cannot be above its maximum."""
    policy = change.resource.autoscaling_policy
    if policy and policy.min_replicas > policy.max_replicas:
        yield Fault(("autoscaling_policy", 0, "min_replicas"), "Lower min_replicas, or raise max_replicas.")


@AUTOSCALING_RULES.rule("error", Group, Autoscaler, spans=True)
def stateful_takes_no_autoscaler(change: Change[Group | Autoscaler]) -> Faults:
    """A group with stateful disks or addresses cannot have an autoscaler."""

    def check(group: Change[Group], _: Change[Autoscaler]) -> Faults:
        if blocks := stateful_blocks(group.resource):
            advice = f"Remove the autoscaler and set the group's target_size, or remove its {' and '.join(blocks)}."
            yield Fault((blocks[0],), advice)

    return across(change, Autoscaler, check)


@AUTOSCALING_RULES.rule("error", Autoscaler, Configs, spans=True)
def named_members_take_no_autoscaler(change: Change[Autoscaler | Configs]) -> Faults:
    """A group with per-instance configs cannot be autoscaled."""
    resource = change.resource
    for group in change.uses(Group):
        if isinstance(resource, Autoscaler):
            clash = _is_on(resource) and any(known_names(each.after) for each in group.users(Configs))
        else:
            unchanged = (each.after for each in group.users(Autoscaler) if each.action == "none")
            clash = any(map(_is_on, unchanged)) and bool(resource.member_names())
        if clash:
            yield Fault(link_path(change), "Remove the group's autoscaler, or put the named members in another group.")


@AUTOSCALING_RULES.rule("error", Group, Autoscaler, spans=True)
def flex_start_takes_no_autoscaler(change: Change[Group | Autoscaler]) -> Faults:
    """A group of Flex-start VMs cannot have an autoscaler."""

    def check(group: Change[Group], _: Change[Autoscaler]) -> Faults:
        if flex_start_templates(group):
            yield Fault(TEMPLATE, "Remove the autoscaler, and grow the group with target_size or a resize request.")

    return across(change, Autoscaler, check)


@AUTOSCALING_RULES.rule("error", Group, Autoscaler, spans=True)
def bulk_takes_no_autoscaler(change: Change[Group | Autoscaler]) -> Faults:
    """A BULK group cannot have an autoscaler."""

    def check(group: Change[Group], _: Change[Autoscaler]) -> Faults:
        if is_bulk(group.resource):
            yield Fault(("target_size_policy",), "Remove the autoscaler, and set the group's target_size.")

    return across(change, Autoscaler, check)


@AUTOSCALING_RULES.rule("error", RegionalGroup, spans=True)
def autoscaled_group_takes_no_resize(change: Change[RegionalGroup]) -> Faults:
    """An autoscaled regional group cannot be resized."""
    earlier = change.fleet.as_it_was(change) if change.fleet else None
    if not (earlier and change.prior) or change.prior.target_size == change.resource.target_size:
        return
    # One that comes, goes or is switched in this plan may do so on the right side of the resize.
    was_scaled = any(_is_on(each.before) for each in earlier.users(Autoscaler))
    if was_scaled and any(_is_on(each.prior) and _is_on(each.after) for each in change.users(Autoscaler)):
        advice = "Remove target_size, and set the autoscaler's min_replicas and max_replicas instead."
        yield Fault(("target_size",), advice)


FLEX_START_RULES = RuleSet("Flex-start groups")


@FLEX_START_RULES.rule("error", Group, spans=True)
def flex_start_group_needs_delete(change: Change[Group]) -> Faults:
    """Flex-start VMs in a group must be deleted when their time is up."""
    for template in flex_start_templates(change):
        if template.scheduling and template.scheduling.instance_termination_action == "STOP":
            yield Fault(TEMPLATE, 'Set instance_termination_action = "DELETE" in the template\'s scheduling.')


@FLEX_START_RULES.rule("error", Group, spans=True)
def flex_start_group_needs_repairs_off(change: Change[Group]) -> Faults:
    """A group of Flex-start VMs must turn repairs off."""
    if flex_start_templates(change):
        yield from relations.repairs(change.resource)


@FLEX_START_RULES.rule("error", Group, spans=True)
def flex_start_group_needs_one_version(change: Change[Group]) -> Faults:
    """A group of Flex-start VMs has a single version."""
    if flex_start_templates(change):
        yield from relations.second_version(change.resource)


@FLEX_START_RULES.rule("error", RegionalGroup, spans=True)
def flex_start_group_takes_no_flexibility(change: Change[RegionalGroup]) -> Faults:
    """A group of Flex-start VMs cannot use instance flexibility."""
    if flex_start_templates(change):
        yield from relations.flexibility(change.resource)


@FLEX_START_RULES.rule("error", Group, spans=True)
def flex_start_group_needs_manual_standby(change: Change[Group]) -> Faults:
    """A group of Flex-start VMs needs the MANUAL standby mode."""
    if flex_start_templates(change):
        yield from relations.automatic_standby(change.resource)


@FLEX_START_RULES.rule("error", RegionalGroup, spans=True)
def flex_start_group_needs_any_shape(change: Change[RegionalGroup]) -> Faults:
    """A regional group of Flex-start VMs needs the shape ANY or ANY_SINGLE_ZONE."""
    if flex_start_templates(change):
        yield from relations.shape_other_than(change.resource, "ANY", "ANY_SINGLE_ZONE")


@FLEX_START_RULES.rule("error", Group, spans=True)
def flex_start_group_takes_no_placement(change: Change[Group]) -> Faults:
    """A group of Flex-start VMs cannot use a compact placement policy."""
    flex_start = flex_start_templates(change)
    for template in change.uses(Template):
        # A spread policy is the template's own fault, in a group or not.
        placements = (policy.resource.group_placement_policy for policy in template.uses(ResourcePolicy))
        if template.resource in flex_start and any(each and each.collocation for each in placements):
            advice = "Take it out of the template's resource_policies, and give the group a workload policy instead."
            yield Fault(TEMPLATE, advice)


WORKLOAD_RULES = RuleSet("Groups with a workload policy")


def _named_in(group: Group) -> str:
    return name_of(group.resource_policies.workload_policy) if group.resource_policies else ""


def _policy(change: Change[Group]) -> str:
    """Its name. The link to a new policy is unknown, but the plan may show which one it is."""
    return next((each.resource.name for each in change.uses(ResourcePolicy)), "") or _named_in(change.resource)


@WORKLOAD_RULES.rule("error", Group)
def workload_policy_needs_empty_group(change: Change[Group]) -> Faults:
    """A workload policy can be added or changed only while the group is empty."""
    if change.prior and _policy(change) not in ("", _named_in(change.prior)) and relations.lasting_members(change):
        advice = "Make a new group with the policy, or first apply target_size = 0 alone, which deletes every VM."
        yield Fault(("resource_policies", 0, "workload_policy"), advice)


@WORKLOAD_RULES.rule("error", Group)
def workload_policy_needs_one_version(change: Change[Group]) -> Faults:
    """A group with a workload policy has a single version."""
    if _policy(change):
        yield from relations.second_version(change.resource)


@WORKLOAD_RULES.rule("error", Group, spans=True)
def workload_policy_takes_no_placement(change: Change[Group]) -> Faults:
    """A group with a workload policy cannot use a placement policy too."""
    if _policy(change):
        yield from relations.placement(change)


@WORKLOAD_RULES.rule("error", RegionalGroup)
def workload_policy_needs_any_shape(change: Change[RegionalGroup]) -> Faults:
    """A regional group with a workload policy needs the shape ANY or ANY_SINGLE_ZONE."""
    if _policy(change):
        yield from relations.shape_other_than(change.resource, "ANY", "ANY_SINGLE_ZONE")


BULK_RULES = RuleSet("BULK groups")


@BULK_RULES.rule("error", RegionalGroup)
def bulk_needs_single_zone(change: Change[RegionalGroup]) -> Faults:
    """A regional BULK group needs the shape ANY_SINGLE_ZONE."""
    if is_bulk(change.resource):
        yield from relations.shape_other_than(change.resource, "ANY_SINGLE_ZONE")


@BULK_RULES.rule("error", Group)
def bulk_needs_one_version(change: Change[Group]) -> Faults:
    """A BULK group has a single version."""
    if is_bulk(change.resource):
        yield from relations.second_version(change.resource)


@BULK_RULES.rule("error", RegionalGroup)
def bulk_takes_no_flexibility(change: Change[RegionalGroup]) -> Faults:
    """A BULK group cannot use instance flexibility."""
    if is_bulk(change.resource):
        yield from relations.flexibility(change.resource)


@BULK_RULES.rule("error", Group)
def bulk_takes_no_standby_pool(change: Change[Group]) -> Faults:
    """A BULK group cannot keep stopped or suspended VMs."""
    for pool in (Group.target_stopped_size, Group.target_suspended_size):
        if is_bulk(change.resource) and isinstance(size := change.resource[pool], int) and size > 0:
            yield Fault((pool.name,), f"Set {pool.name} = 0.")


@BULK_RULES.rule("error", Group, Configs, spans=True)
def bulk_grows_only_from_empty(change: Change[Any]) -> Faults:
    """A BULK group can grow only from size 0."""
    resource, prior = change.resource, change.prior
    if isinstance(resource, Group):
        grows = isinstance(prior, Group) and resource.target_size > prior.target_size
        if grows and is_bulk(resource) and lasting_members(change):
            advice = "Put the new VMs in another group, or first apply target_size = 0, which deletes every VM."
            yield Fault(("target_size",), advice)
        return
    had = known_names(prior) if isinstance(prior, Configs) else set()
    # In that case a bulk resource plans its own replacement, or says why it cannot.
    if ConfigsPrivate.of(change.private).bulk_mode or not known_names(resource) - had:
        return
    for group in change.uses(Group):
        if is_bulk(group.resource) and group.resource.target_size and (not group.prior or lasting_members(group)):
            advice = (
                "The group will have other members by then. Put the new ones in another group, or name all the "
                "members of an empty group in one bulk per-instance config."
            )
            yield Fault(resource.members_path() if isinstance(resource, BulkConfigs) else ("name",), advice)


RESIZE_REQUEST_RULES = RuleSet("Resize requests")

Either: TypeAlias = Change[Group | ResizeRequest]


def _waits(group: Change[Group], request: Change[ResizeRequest]) -> bool:
    """It is in the queue already. A request goes with a group that is replaced."""
    return bool(group.prior and request.prior and request.prior.state == "ACCEPTED")


def _while_open(change: Either, check: Callable[[Change[Group]], Faults]) -> Faults:
    """A request that has ended asks nothing more of its group."""

    def if_open(group: Change[Group], request: Change[ResizeRequest]) -> Faults:
        if request.prior is None or _waits(group, request):
            yield from check(group)

    return across(change, ResizeRequest, if_open)


@RESIZE_REQUEST_RULES.rule("error", ResizeRequest)
def resize_request_duration_in_range(change: Change[ResizeRequest]) -> Faults:
    """A resize request's run duration is from 10 minutes to 7 days."""
    duration = change.resource.requested_run_duration
    if duration and re.fullmatch(r"-?[0-9]{1,19}", duration.seconds) and not 600 <= int(duration.seconds) <= 604800:
        yield Fault(("requested_run_duration", 0, "seconds"), "Set seconds to a number from 600 to 604800.")


@RESIZE_REQUEST_RULES.rule("error", Group, ResizeRequest, spans=True)
def resize_request_needs_repairs_off(change: Either) -> Faults:
    """A group with a resize request must turn repairs off."""
    return _while_open(change, lambda group: relations.repairs(group.resource))


@RESIZE_REQUEST_RULES.rule("error", Group, ResizeRequest, spans=True)
def resize_request_needs_manual_standby(change: Either) -> Faults:
    """A group with a resize request needs the MANUAL standby mode."""
    return _while_open(change, lambda group: relations.automatic_standby(group.resource))


@RESIZE_REQUEST_RULES.rule("error", RegionalGroup, ResizeRequest, spans=True)
def resize_request_needs_single_zone(change: Either) -> Faults:
    """A regional group with a resize request needs the shape ANY_SINGLE_ZONE."""
    return _while_open(change, lambda group: relations.shape_other_than(group.resource, "ANY_SINGLE_ZONE"))


@RESIZE_REQUEST_RULES.rule("error", Group, ResizeRequest, spans=True)
def resize_request_takes_no_placement(change: Either) -> Faults:
    """A group with a resize request cannot use a placement policy."""
    return _while_open(change, relations.placement)


@RESIZE_REQUEST_RULES.rule("error", Group, ResizeRequest, spans=True)
def resize_request_needs_terminate(change: Either) -> Faults:
    """The VMs of a resize request must terminate on host maintenance."""

    def check(group: Change[Group]) -> Faults:
        for template in (each.resource for each in group.uses(Template)):
            scheduling = template.scheduling
            setting = scheduling.on_host_maintenance if scheduling else ""
            cards = [card.raw for card in template.guest_accelerator]
            if setting == "MIGRATE" or not (setting or cannot_migrate(template.machine_type, cards, scheduling)):
                yield Fault(TEMPLATE, 'Set on_host_maintenance = "TERMINATE" in the template\'s scheduling.')

    return _while_open(change, check)


@RESIZE_REQUEST_RULES.rule("warning", ResizeRequest, spans=True)
def resize_request_needs_queued_model(change: Change[ResizeRequest]) -> Faults:
    """Google documents resize requests only for Flex-start and reservation-bound VMs."""

    def check(group: Change[Group]) -> Faults:
        for scheduling in (each.resource.scheduling for each in group.uses(Template)):
            if not scheduling or scheduling.provisioning_model not in ("FLEX_START", "RESERVATION_BOUND"):
                advice = (
                    'In the template\'s scheduling, set provisioning_model = "FLEX_START", '
                    'instance_termination_action = "DELETE" and a max_run_duration.'
                )
                yield Fault(TEMPLATE, advice)

    return _while_open(change, check)


@RESIZE_REQUEST_RULES.rule("warning", Group, ResizeRequest, spans=True)
def resize_request_vms_take_no_updates(change: Either) -> Faults:
    """The VMs of a resize request take no all-instances config and no rollout."""

    def check(group: Change[Group]) -> Faults:
        common, policy = group.resource.all_instances_config, group.resource.update_policy
        if common and (common.metadata or common.labels):
            yield Fault(("all_instances_config",), "Move what the group's all_instances_config sets to its template.")
        if policy and policy.type == "PROACTIVE":
            advice = 'Set type = "OPPORTUNISTIC" in the group\'s update_policy, and make a new request to get new VMs.'
            yield Fault(("update_policy", 0, "type"), advice)

    return _while_open(change, check)


@RESIZE_REQUEST_RULES.rule("error", ResizeRequest, spans=True)
def bulk_takes_no_resize_request(change: Change[ResizeRequest]) -> Faults:
    """A BULK group takes no resize request."""
    if not change.prior and any(relations.is_bulk(group.resource) for group in change.uses(Group)):
        yield Fault(link_path(change), "Set the group's target_size instead, which also gets all the VMs at once.")


@RESIZE_REQUEST_RULES.rule("error", ResizeRequest, Autoscaler, spans=True)
def resize_request_takes_no_autoscaler(change: Change[ResizeRequest | Autoscaler]) -> Faults:
    """A group cannot have both an autoscaler and an open resize request."""
    for group in change.uses(Group):
        if isinstance(change.resource, ResizeRequest):
            clash = not change.prior and bool(group.users(Autoscaler))
        else:
            clash = any(_waits(group, request) for request in group.users(ResizeRequest))
        if clash:
            yield Fault(link_path(change), "Remove the autoscaler or the resize request, or give each its own group.")


@RESIZE_REQUEST_RULES.rule("error", Group, spans=True)
def resize_request_freezes_group(change: Change[Group]) -> Faults:
    """While a resize request waits, its group can neither be resized nor get another version."""
    group, prior = change.resource, change.prior
    if prior and any(_waits(change, request) for request in change.users(ResizeRequest)):
        if len(group.version) > len(prior.version):
            yield Fault(("version",), "Add the version once the request has ended, or destroy the request.")
        if group.target_size != prior.target_size:
            advice = "The request has raised the size itself. Remove target_size, or destroy the request."
            yield Fault(("target_size",), advice)
