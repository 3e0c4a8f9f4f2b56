"""Google's four actions on a VM: which one a change needs, and which one is taken under given limits."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from gcefleet.compute.disruption import ACTIONS
from gcefleet.compute.groups.fields import Address, PreservedDisk, PreservedState, UpdatePolicy
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.session import Session
from gcefleet.model import Json, NotYetKnownError
from gcefleet.terraform.values import UNKNOWN, is_known


def exceeds(action: str, limit: str) -> bool:
    return ACTIONS.index(action) > ACTIONS.index(limit)


def greatest(*actions: str) -> str:
    return max(actions, key=ACTIONS.index)


class Gap(NamedTuple):
    """The action that it needs lies between these two."""

    least: str
    most: str
    fields: tuple[str, ...] = ()  # Those that call for the most.


NO_GAP, ANY_GAP = Gap("NONE", "NONE"), Gap("NONE", "REPLACE")


class Limits(NamedTuple):
    minimal: str
    allowed: str
    known: bool = True

    @classmethod
    def of(cls, minimal: Any, allowed: Any, *, known: bool = True) -> "Limits":
        """An unknown limit is taken at its worst."""
        most = allowed if allowed in ACTIONS else "REPLACE"
        return cls(minimal if minimal in ACTIONS else most, most, known and is_known([minimal, allowed]))

    def outcome(self, gap: Gap) -> tuple[str, bool]:
        """The worst that is done about the gap, and whether it is certain. What needs too much is left undone."""
        needs = ACTIONS[ACTIONS.index(gap.least) : ACTIONS.index(gap.most) + 1]
        taken = (greatest(need, self.minimal) for need in needs)
        actions = {"NONE" if exceeds(action, self.allowed) else action for action in taken}
        return greatest(*actions), self.known and len(actions) == 1


def rollout_of(policy: UpdatePolicy | None) -> Limits | None:
    """What a group does about a change by itself. None unless its policy is PROACTIVE, or may be."""
    if policy is None or (kind := policy[UpdatePolicy.type]) not in ("PROACTIVE", UNKNOWN):
        return None
    minimal, allowed = policy[UpdatePolicy.minimal_action], policy[UpdatePolicy.most_disruptive_allowed_action]
    return Limits.of(minimal, allowed, known=kind is not UNKNOWN)


def rollout_in(group: Json) -> Limits | None:
    return rollout_of(UpdatePolicy.from_api(group.get("updatePolicy", {})))


def differs_in_metadata_alone(config: Json, member: Json) -> bool:
    wanted, applied = config.get("preservedState", {}), member.get("preservedStateFromConfig", {})
    return all((wanted.get(kind) or None) == (applied.get(kind) or None) for kind in {*wanted, *applied} - {"metadata"})


def gap_between_states(was: PreservedState, now: PreservedState, boot_devices: Collection[str] | None) -> Gap:
    """Another internal address or boot disk takes a new VM. The rest of a config is applied while it runs."""
    if was.essence() == now.essence():
        return NO_GAP
    try:
        verdicts = [*_address_moves(was, now), *_boot_disk_moves(was, now, boot_devices)]
    except NotYetKnownError:
        verdicts = [None]
    return Gap("REPLACE" if any(verdicts) else "REFRESH", "REPLACE" if verdicts else "REFRESH")


async def needed_action(
    config: Json, member: Json, session: Session, boot_devices: Collection[str] | None = None
) -> str:
    """To bring a stored config to its VM."""
    wanted, applied = config.get("preservedState", {}), member.get("preservedStateFromConfig", {})
    if not wanted and not applied:
        return "NONE"
    # A config may name what the group's policy has preserved already.
    had = {kind: dict(applied.get(kind, {})) for kind in ("disks", "internalIPs")}
    for kind, entries in had.items():
        by_policy = member.get("preservedStateFromPolicy", {}).get(kind, {})
        entries.update({key: by_policy[key] for key in by_policy.keys() & wanted.get(kind, {}).keys() - entries.keys()})
    was, now = PreservedState.from_api(had), PreservedState.from_api(wanted)
    left_to_google = {nic for nic, address in _addresses(now).items() if not address}
    was.internal_ip = [ip for ip in was.internal_ip if ip.interface_name not in left_to_google]
    if boot_devices is None and "instance" in member and any(True for _ in _boot_disk_moves(was, now, None)):
        vm = await session.compute.find(relative(member["instance"])) or {}
        boot_devices = [disk.get("deviceName") for disk in vm.get("disks", []) if disk.get("boot")]
    return greatest("REFRESH", gap_between_states(was, now, boot_devices or ()).most)


def _address_moves(was: PreservedState, now: PreservedState) -> Iterator[bool | None]:
    """True for each that surely moves, and None for each that may."""
    old, new = _addresses(was), _addresses(now)
    for nic in old.keys() | new.keys():
        if not _is_same(old.get(nic), new.get(nic)):
            yield None if new.get(nic) is UNKNOWN and old.get(nic) else True
        elif nic not in new:
            yield None  # Google chose the address, and it is no longer kept.


def _addresses(state: PreservedState) -> dict[str, Any]:
    return {ip.interface_name: (ip.ip_address and ip.ip_address[Address.address]) or None for ip in state.internal_ip}


def _is_same(one: Any, other: Any) -> bool:
    """Of two links, of which either may be a bare name, absent or unknown."""
    if not (isinstance(one, str) and isinstance(other, str)):
        return one is other
    spelling = relative if "projects/" in one and "projects/" in other else name_of
    return spelling(one) == spelling(other)


def _boot_disk_moves(
    was: PreservedState, now: PreservedState, boot_devices: Collection[str] | None
) -> Iterator[bool | None]:
    """Likewise. Any device may be the boot disk if `boot_devices` is None."""
    sources = {disk.device_name: disk.source for disk in was.disk}
    for disk in now.disk:
        device, source = disk.device_name, disk[PreservedDisk.source]
        if _is_same(source, sources.get(device)):
            continue
        if boot_devices is None:
            yield None
        elif device in boot_devices:
            # With no earlier source, it may be the very disk that the VM boots from.
            yield True if source is not UNKNOWN and device in sources else None
