"""How far a change of per-instance config disrupts a VM."""

from gcefleet.compute.groups.fields import ACTIONS
from gcefleet.compute.links import relative
from gcefleet.compute.session import Session
from gcefleet.model import Json
from gcefleet.model.codec import dig


def exceeds(action: str, limit: str) -> bool:
    return ACTIONS.index(action) > ACTIONS.index(limit)


def greatest(*actions: str) -> str:
    return max(actions, key=ACTIONS.index)


def differs_in_metadata_alone(config: Json, member: Json) -> bool:
    wanted, applied = config.get("preservedState", {}), member.get("preservedStateFromConfig", {})
    return all((wanted.get(kind) or None) == (applied.get(kind) or None) for kind in {*wanted, *applied} - {"metadata"})


async def needed_action(config: Json, member: Json, session: Session) -> str:
    """Another internal address or boot disk takes a new VM. The rest of a config is applied while it runs."""
    wanted, applied = config.get("preservedState", {}), member.get("preservedStateFromConfig", {})
    if not wanted and not applied:
        return "NONE"

    def moved(kind: str, *path: str) -> set[str]:
        have = member.get("preservedStateFromPolicy", {}).get(kind, {}) | applied.get(kind, {})
        targets = {key: dig(entry, path) for key, entry in wanted.get(kind, {}).items()}
        return {key for key, to in targets.items() if to and relative(to) != relative(dig(have.get(key), path) or "")}

    dropped = applied.get("internalIPs", {}).keys() - wanted.get("internalIPs", {}).keys()
    if dropped or moved("internalIPs", "ipAddress", "address"):
        return "REPLACE"
    if (disks := moved("disks", "source")) and "instance" in member:
        vm = await session.compute.find(relative(member["instance"])) or {}
        if any(disk.get("boot") and disk.get("deviceName") in disks for disk in vm.get("disks", [])):
            return "REPLACE"
    return "REFRESH"


def rollout_action(policy: Json, needed: str) -> str:
    """What a PROACTIVE update policy does by itself about a change. It skips one that needs more than it allows."""
    action = greatest(needed, policy.get("minimalAction", "REPLACE"))
    skipped = needed == "NONE" or exceeds(action, policy.get("mostDisruptiveAllowedAction", "REPLACE"))
    return "NONE" if skipped else action
