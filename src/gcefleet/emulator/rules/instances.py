"""The properties of a VM or a template: their structure, their scheduling, and what a change to them needs."""

import re
from datetime import datetime

from gcefleet.emulator.catalog import MAX_DISK_GB
from gcefleet.emulator.documents import Json, dig, omit, pick
from gcefleet.emulator.fields import Fields, check_labels, check_name, parse_time
from gcefleet.emulator.links import last_segment

_METADATA_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,128}")
_MAX_METADATA_VALUE = 256 * 1024

_HOUR = 3600
_DAY = 24 * _HOUR

_REFRESH = ("canIpForward", "deletionProtection", "description", "labels", "metadata", "partnerMetadata", "tags")
_RESTART = (
    *("advancedMachineFeatures", "displayDevice", "guestAccelerators", "machineType", "minCpuPlatform"),
    *("networkPerformanceConfig", "reservationAffinity", "resourcePolicies", "scheduling", "serviceAccounts"),
    *("shieldedInstanceConfig", "keyRevocationActionType", "privateIpv6GoogleAccess", "workloadIdentityConfig"),
)
_FIXED = ("name", "hostname", "confidentialInstanceConfig", "instanceEncryptionKey", "localSsdEncryptionMode")
_INTERFACE = ("networkIP", "stackType", "nicType", "queueCount", "aliasIpRanges", "accessConfigs")
# `setScheduling` is documented to need a stopped VM, yet clients set these on a running one.
_LIVE_SCHEDULING = (
    *("automaticRestart", "onHostMaintenance", "instanceTerminationAction", "availabilityDomain"),
    *("hostErrorTimeoutSeconds", "skipGuestOsShutdown", "maintenanceInterval", "localSsdRecoveryTimeout"),
    "gracefulShutdown",  # An acceptance test of google-beta changes it on a running VM.
)


def check_properties(properties: Fields, now: datetime) -> None:
    check_structure(properties)
    check_scheduling(properties, now)


def check_structure(properties: Fields) -> None:
    properties.need("machineType")
    properties.refuse("disks", not properties.get("disks"), "No disks are specified.")
    properties.refuse(
        "networkInterfaces", not properties.get("networkInterfaces"), "At least one network interface is required."
    )
    check_disks(properties)
    check_annotations(properties)
    for accelerator in properties.each("guestAccelerators"):
        accelerator.need("acceleratorType")


def check_annotations(properties: Fields) -> None:
    check_labels(properties)
    _check_metadata(properties)
    for index, tag in enumerate(properties.get("tags.items", [])):
        check_name(tag, f"{properties.path}.tags.items[{index}]")


def check_placement(properties: Fields, policies: list[Json]) -> None:
    """The properties against the resource policies that they name."""
    placements = [policy["groupPlacementPolicy"] for policy in policies if "groupPlacementPolicy" in policy]
    properties.refuse("resourcePolicies", len(placements) > 1, "At most one placement policy can be used.")
    for placement in placements:
        domains = placement.get("availabilityDomainCount", 0)
        properties.refuse(
            "resourcePolicies",
            properties.get("scheduling.nodeAffinities"),
            "A placement policy cannot be used with sole tenancy.",
        )
        properties.refuse(
            "resourcePolicies",
            properties.get("scheduling.provisioningModel") == "FLEX_START" and not is_compact(placement),
            "FLEX_START VMs cannot use a spread placement policy.",
        )
        properties.refuse(
            "scheduling.availabilityDomain",
            not 0 <= properties.get("scheduling.availabilityDomain", 0) <= domains,
            f"Must be between 1 and the number of availability domains of the policy, {domains}.",
        )
        properties.refuse(
            "scheduling.onHostMaintenance",
            placement.get("maxDistance") in (1, 2) and properties.get("scheduling.onHostMaintenance") != "TERMINATE",
            "A placement policy with a maximum distance of 1 or 2 needs onHostMaintenance TERMINATE.",
        )


def check_domain_has_policy(properties: Fields, policies: list[Json]) -> None:
    """For a VM that is given an availability domain. One that has a domain may still lose its policy."""
    spread = any(dig(policy, "groupPlacementPolicy.availabilityDomainCount") for policy in policies)
    properties.refuse(
        "scheduling.availabilityDomain",
        properties.get("scheduling.availabilityDomain") and not spread,
        "An availability domain needs a spread placement policy that is attached to the instance.",
    )


def is_compact(placement: Json) -> bool:
    return bool(dig(placement, "collocation") == "COLLOCATED")


def check_disks(properties: Fields) -> None:
    devices = set()
    for index, disk in enumerate(properties.each("disks")):
        scratch = disk.get("type") == "SCRATCH"
        disk.refuse("boot", index and disk.get("boot"), "Boot disk must be the first disk attached to the instance.")
        disk.refuse("type", scratch and disk.get("boot"), "A scratch disk cannot be a boot disk.")
        disk.refuse(
            "initializeParams.diskType",
            not scratch and disk.get("initializeParams.diskType", "").endswith("local-ssd"),
            "Cannot create local SSD as persistent disk.",
        )
        disk.between("initializeParams.diskSizeGb", 0, MAX_DISK_GB)
        check_labels(disk.part("initializeParams"))
        device = disk.get("deviceName", f"persistent-disk-{index}")
        disk.refuse("deviceName", device in devices, "Device names must be unique.")
        devices.add(device)


def _check_metadata(properties: Fields) -> None:
    keys = set()
    for item in properties.each("metadata.items"):
        key = item.need("key")
        item.refuse("key", not _METADATA_KEY.fullmatch(key), f"Must be a match of regex '{_METADATA_KEY.pattern}'")
        item.refuse("key", key in keys, "Metadata keys must be unique.")
        item.refuse("value", len(item.get("value", "")) > _MAX_METADATA_VALUE, "Must be at most 256 KiB.")
        keys.add(key)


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
    grace = scheduling.seconds("gracefulShutdown.maxDuration") or 0
    scheduling.refuse("gracefulShutdown.maxDuration", not 0 <= grace <= 3600, "Must be at most one hour.")


def check_termination_time(scheduling: Fields, now: datetime) -> None:
    if text := scheduling.get("terminationTime"):
        end = parse_time(text)
        scheduling.refuse("terminationTime", end is None, "Must be an RFC 3339 timestamp.")
        scheduling.refuse("terminationTime", end and end <= now, "Must be in the future.")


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


def plain(value: object) -> object:
    """A form for comparing, since clients leave out false, zero and empty values as they please."""
    if isinstance(value, dict):
        return {key: kept for key, item in omit(value, "kind", "fingerprint").items() if (kept := plain(item))} or None
    if isinstance(value, list):
        return [plain(item) for item in value] or None
    return value or None


def check_fixed(vm: Json, body: Fields) -> None:
    """Refuse the body of an update if it differs from the VM in what that method cannot change."""
    for field in _FIXED:
        body.refuse(field, plain(body.get(field)) != plain(vm.get(field)), "It cannot be changed.")
    old, new = ([_interface(nic) for nic in owner.get("networkInterfaces", [])] for owner in (vm, body.document))
    body.refuse("networkInterfaces", old != new, "Network interfaces cannot be changed with this method.")
    affinities = [owner.get("reservationAffinity", {}) for owner in (vm, body.document)]
    specific = any(affinity.get("consumeReservationType") == "SPECIFIC_RESERVATION" for affinity in affinities)
    body.refuse(
        "reservationAffinity",
        specific and plain(affinities[0]) != plain(affinities[1]),
        "It can only be changed between ANY_RESERVATION and NO_RESERVATION.",
    )


def changes_in(vm: Json, body: Fields) -> Json:
    """What an update sets. A block that differs only by the false values that a client left out stays as it is."""
    blocks = (*_RESTART, "shieldedInstanceIntegrityPolicy")
    differing = [field for field in blocks if plain(body.get(field)) != plain(vm.get(field))]
    return {field: body.get(field) for field in (*_REFRESH, *differing)}


def needing_restart(vm: Json, planned: Json) -> list[str]:
    fields = [field for field in _RESTART if plain(vm.get(field)) != plain(planned.get(field))]
    old, new = ([disk.get("source") for disk in owner["disks"] if disk["boot"]] for owner in (vm, planned))
    return fields + ["disks"] * (old != new)


def scheduling_needs_stop(old: Json, new: Json) -> list[str]:
    fields = sorted((old.keys() | new.keys()).difference(_LIVE_SCHEDULING))
    return [field for field in fields if plain(old.get(field)) != plain(new.get(field))]


def _interface(nic: Json) -> object:
    links = {field: last_segment(nic.get(field, "")) for field in ("network", "subnetwork")}
    return plain(pick(nic, *_INTERFACE) | links)
