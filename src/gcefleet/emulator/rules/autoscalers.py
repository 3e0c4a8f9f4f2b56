"""Autoscalers, and the groups that may have one."""

from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.errors import bad_request
from gcefleet.emulator.rules.basics import Fields, check_name
from gcefleet.emulator.world.group import stateful_policy_of

_MAX = 2**31


def check_policy(policy: Fields, largest_group: int) -> None:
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
