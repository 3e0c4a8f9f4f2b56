"""Managed instance groups and their autoscalers. The checks take a manager whose defaults are filled in."""

import re

from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.errors import bad_request
from gcefleet.emulator.fields import Fields, check_labels, check_name
from gcefleet.emulator.links import Link
from gcefleet.emulator.world.group import SIZE_FIELDS, stateful_policy_of, zones_of

MAX_INSTANCES_PER_CALL = 1000

_BASE_NAME = re.compile(r"[a-z][-a-z0-9]{0,57}(-#{1,10}(\[[0-9]{1,10}\])?)?")
_LIMITS = ("updatePolicy.maxSurge", "updatePolicy.maxUnavailable")

_MAX = 2**31


def check_group(manager: Fields, link: Link, templates: list[Json], placed: bool) -> None:
    """`placed` says whether any of the templates names a placement policy."""
    base_name = manager.need("baseInstanceName")
    manager.refuse(
        "baseInstanceName", not _BASE_NAME.fullmatch(base_name), f"Must be a match of regex '{_BASE_NAME.pattern}'"
    )
    check_size(manager, link)
    _check_update_policy(manager, link)
    manager.between("standbyPolicy.initialDelaySec", 0, 3600)
    check_labels(manager.part("allInstancesConfig.properties"))
    for policy in manager.each("autoHealingPolicies"):
        policy.between("initialDelaySec", 0, 3600)
    check_named_ports(manager)
    if stateful_policy_of(manager.document):
        check_stateful(manager, link)
        _check_stateful_policy(manager, templates)
    if manager.get("targetSizePolicy.mode") == "BULK":
        _check_bulk(manager, link)
    if manager.get("resourcePolicies.workloadPolicy"):
        _check_compact_layout(manager, link, placed, "a workload policy")
    for template in templates:
        if dig(template, "properties.scheduling.provisioningModel") == "FLEX_START":
            _check_compact_layout(manager, link, placed, "FLEX_START VMs")
            _check_flex_start(manager, template)


def check_named_ports(owner: Fields) -> None:
    for port in owner.each("namedPorts"):
        port.need("name")
        port.need("port")
        port.between("port", 1, 65535)


def size_limit(manager: Fields, link: Link) -> int:
    return (1000 if link.zone else 2000) * (2 if manager.get("listManagedInstancesResults") == "PAGINATED" else 1)


def check_size(manager: Fields, link: Link) -> None:
    limit = size_limit(manager, link)
    for field in SIZE_FIELDS.values():
        manager.between(field, 0, limit)
    total = sum(manager.get(field) for field in SIZE_FIELDS.values())
    manager.refuse("targetSize", total > limit, f"With its standby pools the group would exceed {limit} VMs.")


def check_versions(manager: Fields) -> None:
    versions = manager.each("versions")
    manager.refuse("instanceTemplate", not versions, "An instance template or a version is required.")
    manager.refuse("versions", len(versions) > 2, "At most two versions are allowed.")
    unsized = sum(not version.get("targetSize") for version in versions)
    manager.refuse("versions", unsized != 1, "Exactly one version must leave targetSize unset.")
    for version in versions:
        version.need("instanceTemplate")
        _check_amount(version, "targetSize")


def check_stateful(manager: Fields, link: Link) -> None:
    """What a group needs in order to have a stateful policy or per-instance configs."""
    manager.refuse(
        "updatePolicy.instanceRedistributionType",
        not link.zone and manager.get("updatePolicy.instanceRedistributionType") != "NONE",
        "A stateful regional managed instance group needs instance redistribution type NONE.",
    )
    manager.refuse(
        "updatePolicy.replacementMethod",
        manager.get("updatePolicy.type") == "PROACTIVE" and manager.get("updatePolicy.replacementMethod") != "RECREATE",
        "A stateful managed instance group with PROACTIVE updates needs the replacement method RECREATE.",
    )


def check_queueing(manager: Fields, link: Link, templates: list[Json], placed: bool) -> None:
    """What a group needs in order to have a resize request."""
    subject = "A group with a resize request"
    manager.one_of("targetSizePolicy.mode", ("INDIVIDUAL",), f"{subject} cannot be in the BULK target size mode.")
    manager.one_of(
        "instanceLifecyclePolicy.defaultActionOnFailure",
        ("DO_NOTHING",),
        f"{subject} must turn repairs off with DO_NOTHING.",
    )
    manager.one_of("standbyPolicy.mode", ("MANUAL",), f"{subject} needs the MANUAL standby mode.")
    if not link.zone:
        manager.one_of(
            "distributionPolicy.targetShape", ("ANY_SINGLE_ZONE",), f"{subject} needs the shape ANY_SINGLE_ZONE."
        )
    manager.refuse("instanceTemplate", placed, f"{subject} cannot use a placement policy.")
    migrates = any(dig(template, "properties.scheduling.onHostMaintenance") != "TERMINATE" for template in templates)
    manager.refuse("instanceTemplate", migrates, f"{subject} needs a template whose onHostMaintenance is TERMINATE.")


def check_metadata_overlap(manager: Fields, per_instance_keys: set[str]) -> None:
    shared = manager.get("allInstancesConfig.properties.metadata", {}).keys() & per_instance_keys
    manager.refuse(
        "allInstancesConfig.properties.metadata",
        shared,
        f"Keys {sorted(shared)} cannot be in both the all-instances config and a per-instance config.",
    )


def check_percentages(manager: Fields, link: Link) -> None:
    """Apart from the rest, because it is checked only when the update policy is written."""
    for field in _LIMITS:
        manager.refuse(
            f"{field}.percent",
            not link.zone and manager.get(f"{field}.percent") and manager.get("targetSize") < 10,
            f"Percent {field} for regional managed instance group is only allowed for regional managed instance "
            "groups with size at least 10.",
        )


def _check_amount(owner: Fields, field: str) -> None:
    owner.refuse(field, len(owner.get(field, {})) > 1, "Only one of fixed and percent can be set.")
    owner.between(f"{field}.fixed", 0, 2**31)
    owner.between(f"{field}.percent", 0, 100)


def _check_update_policy(manager: Fields, link: Link) -> None:
    zones = len(zones_of(manager.document, link))
    manager.between("updatePolicy.minReadySec", 0, 3600)
    for field in _LIMITS:
        _check_amount(manager, field)
        manager.refuse(
            f"{field}.fixed",
            0 < manager.get(f"{field}.fixed", 0) < zones,
            f"Fixed {field} for regional managed instance group has to be either 0 or at least equal to the number "
            "of zones.",
        )
    surge, unavailable = (any(manager.get(field).values()) for field in _LIMITS)
    manager.refuse(
        "updatePolicy.maxSurge",
        surge and manager.get("updatePolicy.replacementMethod") == "RECREATE",
        "maxSurge must be equal to 0 when replacement method is set to RECREATE",
    )
    manager.refuse("updatePolicy", not surge and not unavailable, "maxSurge and maxUnavailable cannot both be 0.")


def _check_stateful_policy(manager: Fields, templates: list[Json]) -> None:
    for template in templates:
        devices = {disk["deviceName"] for disk in template["properties"]["disks"]}
        for device in manager.get("statefulPolicy.preservedState.disks", {}):
            manager.refuse(
                "statefulPolicy.preservedState.disks",
                device not in devices,
                f"Instance template '{template['name']}' has no disk with the device name '{device}'.",
            )


def _check_single_version(manager: Fields, subject: str) -> None:
    manager.refuse("versions", len(manager.get("versions")) > 1, f"A group with {subject} has a single version.")


def _check_single_kind(manager: Fields, subject: str) -> None:
    _check_single_version(manager, subject)
    manager.refuse(
        "instanceFlexibilityPolicy",
        manager.get("instanceFlexibilityPolicy.instanceSelections"),
        f"A group with {subject} cannot use instance flexibility.",
    )


def _check_bulk(manager: Fields, link: Link) -> None:
    subject = "the BULK target size mode"
    _check_single_kind(manager, subject)
    if not link.zone:
        why = f"A regional group with {subject} needs the shape ANY_SINGLE_ZONE."
        manager.one_of("distributionPolicy.targetShape", ("ANY_SINGLE_ZONE",), why)
    for field in ("targetStoppedSize", "targetSuspendedSize"):
        manager.refuse(field, manager.get(field), f"A group with {subject} cannot have a standby pool.")


def _check_compact_layout(manager: Fields, link: Link, placed: bool, subject: str) -> None:
    _check_single_version(manager, subject)
    manager.refuse("instanceTemplate", placed, f"A group with {subject} cannot use a placement policy.")
    if not link.zone:
        why = f"A regional group with {subject} needs the shape ANY or ANY_SINGLE_ZONE."
        manager.one_of("distributionPolicy.targetShape", ("ANY", "ANY_SINGLE_ZONE"), why)


def _check_flex_start(manager: Fields, template: Json) -> None:
    subject = "FLEX_START VMs"
    _check_single_kind(manager, subject)
    manager.refuse(
        "instanceTemplate",
        dig(template, "properties.scheduling.instanceTerminationAction") != "DELETE",
        f"A group with {subject} needs a template whose termination action is DELETE.",
    )
    manager.one_of(
        "instanceLifecyclePolicy.defaultActionOnFailure",
        ("DO_NOTHING",),
        f"A group with {subject} must turn repairs off with DO_NOTHING.",
    )
    manager.one_of("standbyPolicy.mode", ("MANUAL",), f"A group with {subject} needs the MANUAL standby mode.")


def check_batch(body: Fields, field: str) -> None:
    too_many = len(body.need(field)) > MAX_INSTANCES_PER_CALL
    body.refuse(field, too_many, f"At most {MAX_INSTANCES_PER_CALL} instances are allowed in one call.")


def check_autoscaling_policy(policy: Fields, largest_group: int) -> None:
    policy.between("minNumReplicas", 0, largest_group)
    too_low = policy.need("maxNumReplicas") < policy.get("minNumReplicas", 0)
    policy.refuse("maxNumReplicas", too_low, "It must not be lower than minNumReplicas.")
    for field in ("coolDownPeriodSec", "stabilizationPeriodSec"):
        policy.between(field, 0, _MAX)
    target = "cpuUtilization.utilizationTarget"
    policy.refuse(target, not 0 < policy.get(target, 1) <= 1, "Must be greater than 0 and at most 1.")
    for metric in policy.each("customMetricUtilizations"):
        metric.need("metric")
        both = metric.get("utilizationTarget") and metric.get("singleInstanceAssignment")
        metric.refuse("singleInstanceAssignment", both, "It cannot be combined with utilizationTarget.")
    for field in ("scaleInControl.maxScaledInReplicas", "scaleDownControl.maxScaledDownReplicas"):
        policy.between(f"{field}.fixed", 0, _MAX)
        policy.between(f"{field}.percent", 0, 100)
    schedules = policy.get("scalingSchedules", {})
    policy.refuse("scalingSchedules", len(schedules) > 128, "At most 128 schedules are allowed.")
    for name, document in schedules.items():
        schedule = Fields(document, f"{policy.path}.scalingSchedules[{name}]")
        check_name(name, schedule.path)
        for field, least in (("minRequiredReplicas", 0), ("durationSec", 300)):
            schedule.need(field)
            schedule.between(field, least, _MAX)
        schedule.refuse("schedule", len(schedule.need("schedule").split()) not in (5, 6), "Must be a cron expression.")


def check_scalable(manager: Json, templates: list[Json], autoscaler: Json, has_configs: bool) -> None:
    """Called from both sides: when the autoscaler is written, and when its group is."""
    models = {dig(template, "properties.scheduling.provisioningModel") for template in templates}
    obstacles = {
        "a stateful policy": stateful_policy_of(manager),
        "per-instance configs": has_configs and dig(autoscaler, "autoscalingPolicy.mode") != "OFF",
        "FLEX_START VMs": "FLEX_START" in models,
        "the BULK target size mode": dig(manager, "targetSizePolicy.mode") == "BULK",
    }
    for obstacle, present in obstacles.items():
        if present:
            raise bad_request(f"A managed instance group with {obstacle} cannot be autoscaled.")
