"""What a change to an existing VM needs: nothing, a restart, or another VM."""

from gcefleet.emulator.documents import Json, omit, pick
from gcefleet.emulator.links import last_segment
from gcefleet.emulator.rules.basics import Fields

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
)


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
