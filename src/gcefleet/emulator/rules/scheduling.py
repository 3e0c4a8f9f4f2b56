"""Scheduling options that contradict each other. These hold for templates and VMs alike."""

from datetime import datetime

from gcefleet.emulator.rules.basics import Fields

_HOUR = 3600
_DAY = 24 * _HOUR


def check_scheduling(properties: Fields, now: datetime | None) -> None:
    """Call this before defaults are filled in: some rules are about what was said explicitly.

    Without `now`, the termination time is one that was accepted before, and may have passed.
    """
    scheduling = properties.part("scheduling")
    _check_preemption(scheduling)
    _check_time_limit(scheduling)
    if now:
        check_termination_time(scheduling, now)
    _check_timeouts(scheduling)
    _check_reservation(properties)
    if scheduling.get("provisioningModel") == "FLEX_START":
        _check_flex_start(scheduling)
    if any(disk.get("type") == "SCRATCH" for disk in properties.each("disks")):
        check_discards_local_ssd(scheduling)


def check_discards_local_ssd(scheduling: Fields) -> None:
    """For a VM that has Local SSD."""
    scheduling.refuse(
        "onInstanceStopAction.discardLocalSsd",
        _has_time_limit(scheduling)
        and scheduling.get("instanceTerminationAction", "STOP") == "STOP"
        and not scheduling.get("onInstanceStopAction.discardLocalSsd"),
        "A VM with Local SSD that is stopped at its time limit must discard the Local SSD data.",
    )


def is_preemptible(scheduling: Fields) -> bool:
    return bool(scheduling.get("preemptible") or scheduling.get("provisioningModel") == "SPOT")


def _has_time_limit(scheduling: Fields) -> bool:
    return bool(scheduling.get("maxRunDuration") or scheduling.get("terminationTime"))


def _check_preemption(scheduling: Fields) -> None:
    model = scheduling.get("provisioningModel")
    if is_preemptible(scheduling):
        scheduling.refuse(
            "preemptible",
            scheduling.get("automaticRestart"),
            "Scheduling must have preemptible be false when AutomaticRestart is true.",
        )
        scheduling.one_of(
            "onHostMaintenance", (None, "TERMINATE"), "A preemptible VM must have onHostMaintenance TERMINATE."
        )
        scheduling.one_of(
            "provisioningModel", (None, "SPOT"), "For preemptible, only allowed provisioning_model value is SPOT."
        )
        scheduling.refuse(
            "preemptible",
            model != "SPOT" and _has_time_limit(scheduling),
            "A preemptible VM takes a time limit only with the SPOT provisioning model.",
        )
    scheduling.refuse(
        "preemptionNoticeDuration",
        scheduling.seconds("preemptionNoticeDuration") and model != "SPOT",
        "Only Spot VMs take a preemption notice duration.",
    )


def _check_time_limit(scheduling: Fields) -> None:
    model = scheduling.get("provisioningModel", "STANDARD")
    has_action = scheduling.get("instanceTerminationAction") in ("STOP", "DELETE")
    scheduling.refuse(
        "instanceTerminationAction",
        has_action and model == "STANDARD" and not _has_time_limit(scheduling),
        "You cannot specify a termination action for a VM instance that has the standard provisioning model (default).",
    )
    scheduling.refuse(
        "instanceTerminationAction",
        not has_action and model != "SPOT" and _has_time_limit(scheduling),
        "A VM with a time limit needs a termination action.",
    )
    if (seconds := scheduling.seconds("maxRunDuration")) is not None:
        scheduling.refuse("maxRunDuration", not 30 <= seconds <= 120 * _DAY, "Must be between 30 seconds and 120 days.")


def check_termination_time(scheduling: Fields, now: datetime) -> None:
    if text := scheduling.get("terminationTime"):
        end = _parse_time(text)
        scheduling.refuse("terminationTime", end is None, "Must be an RFC 3339 timestamp.")
        scheduling.refuse("terminationTime", end and end <= now, "Must be in the future.")


def _parse_time(text: str) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return moment if moment.tzinfo else None


def _check_timeouts(scheduling: Fields) -> None:
    scheduling.one_of(
        "hostErrorTimeoutSeconds", (None, 0, *range(90, 331, 30)), "Must be between 90 and 330, in steps of 30."
    )
    recovery = scheduling.seconds("localSsdRecoveryTimeout") or 0
    scheduling.refuse(
        "localSsdRecoveryTimeout",
        not 0 <= recovery <= 168 * _HOUR or recovery % _HOUR,
        "Must be a whole number of hours between 0 and 168.",
    )


def _check_flex_start(scheduling: Fields) -> None:
    seconds = scheduling.seconds("maxRunDuration") or 0
    scheduling.refuse(
        "maxRunDuration",
        not 600 <= seconds <= 7 * _DAY,
        "The FLEX_START provisioning model needs a run duration between 10 minutes and 7 days.",
    )
    scheduling.one_of(
        "onHostMaintenance",
        (None, "TERMINATE"),
        "Scheduling must have onHostMaintenance be one of the following valid types: [TERMINATE]. But was MIGRATE",
    )


def _check_reservation(properties: Fields) -> None:
    affinity = properties.part("reservationAffinity")
    specific = affinity.get("consumeReservationType") == "SPECIFIC_RESERVATION"
    model = properties.get("scheduling.provisioningModel")
    affinity.refuse(
        "consumeReservationType", specific and model == "FLEX_START", "FLEX_START VMs cannot use a reservation."
    )
    affinity.refuse(
        "consumeReservationType",
        not specific and model == "RESERVATION_BOUND",
        "The RESERVATION_BOUND provisioning model needs a SPECIFIC_RESERVATION.",
    )
    if specific:
        affinity.need("key")
        affinity.need("values")
