"""Resource policies."""

import re

from gcefleet.emulator.errors import invalid
from gcefleet.emulator.rules.basics import Fields

KINDS = (
    "groupPlacementPolicy",
    "workloadPolicy",
    "snapshotSchedulePolicy",
    "instanceSchedulePolicy",
    "diskConsistencyGroupPolicy",
)
_WHOLE_HOUR = re.compile(r"([01]?[0-9]|2[0-3]):00")


def check_policy(policy: Fields) -> None:
    kinds = [kind for kind in KINDS if kind in policy.document]
    if len(kinds) > 1:
        raise invalid("resource", ", ".join(kinds), "A resource policy can be of one kind only.")
    policy.between("groupPlacementPolicy.availabilityDomainCount", 0, 8)
    policy.between("groupPlacementPolicy.vmCount", 0, 2**31)
    policy.between("groupPlacementPolicy.maxDistance", 0, 3)
    _check_workload(policy.part("workloadPolicy"))
    if "snapshotSchedulePolicy" in kinds:
        _check_snapshot_schedule(policy.part("snapshotSchedulePolicy"))
    if "instanceSchedulePolicy" in kinds:
        schedule = policy.part("instanceSchedulePolicy")
        schedule.need("timeZone")
        if not schedule.get("vmStopSchedule"):
            schedule.need("vmStartSchedule")


def cycles_of(snapshot_policy: Fields) -> list[Fields]:
    """The parts of a snapshot schedule that have a start time."""
    schedule = snapshot_policy.part("schedule")
    regular = [schedule.part(key) for key in ("hourlySchedule", "dailySchedule") if key in schedule.document]
    return regular + schedule.each("weeklySchedule.dayOfWeeks")


def _check_workload(workload: Fields) -> None:
    topologies = [field for field in ("acceleratorTopology", "maxTopologyDistance") if workload.get(field)]
    workload.refuse("acceleratorTopology", len(topologies) > 1, "It cannot be combined with maxTopologyDistance.")
    for field in topologies:
        workload.refuse(field, workload.get("type") != "HIGH_THROUGHPUT", "It needs the type HIGH_THROUGHPUT.")


def _check_snapshot_schedule(policy: Fields) -> None:
    policy.refuse(
        "schedule", len(policy.need("schedule")) != 1, "Exactly one of an hourly, daily or weekly schedule is needed."
    )
    for cycle in cycles_of(policy):
        cycle.refuse("startTime", not _WHOLE_HOUR.fullmatch(cycle.need("startTime")), "Must be in the format HH:00.")
