"""Resource policies: placement, workload, snapshot schedules, instance schedules and consistency groups."""

from gcefleet.emulator.documents import Json, dig, merge_patch
from gcefleet.emulator.errors import invalid
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.policies import KINDS, check_policy, cycles_of
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection
from gcefleet.emulator.services.request import Request

_FIXED = ("name", "groupPlacementPolicy", "workloadPolicy")
_MASKABLE = ("name", "description", *KINDS)


class ResourcePolicies(Collection):
    names = ("resourcePolicies",)
    verbs = (*STANDARD_VERBS, "patch")
    kind = "resourcePolicy"
    scopes = ("regions",)

    def create(self, request: Request, link: Link) -> None:
        self.store.add(link, self.kind, _complete(request.body))

    def patch(self, request: Request) -> Json:
        policy = self.world.lookup(request.target)
        if mask := request.query.get("updateMask"):
            patched = _apply_mask(policy, request.body, mask)
        else:
            patched = merge_patch(policy, request.body)
            # The cycles exclude each other, so a new one displaces the old.
            if cycles := dig(request.body, "snapshotSchedulePolicy.schedule"):
                schedule = patched["snapshotSchedulePolicy"]["schedule"]
                if any(cycles.values()):
                    patched["snapshotSchedulePolicy"]["schedule"] = {k: v for k, v in schedule.items() if k in cycles}
        fields = Fields(patched)
        for field in _FIXED:
            fields.refuse(field, patched.get(field) != policy.get(field), "It cannot be changed.")
        for kind in KINDS:
            fields.refuse(kind, (kind in patched) != (kind in policy), "The kind of a policy cannot be changed.")
        _complete(patched)
        policy.clear()
        policy.update(patched)
        return self.acknowledge(request, policy)


def _complete(policy: Json) -> Json:
    check_policy(Fields(policy))
    snapshots = Fields(policy).part("snapshotSchedulePolicy")
    for cycle in cycles_of(snapshots):
        cycle.document["duration"] = "PT14400S"
    if retention := snapshots.get("retentionPolicy"):
        retention.setdefault("onSourceDiskDelete", "KEEP_AUTO_SNAPSHOTS")
    policy["status"] = "READY"
    return policy


def _apply_mask(policy: Json, body: Json, mask: str) -> Json:
    """Each masked field takes the body's value whole, or is cleared if the body has none."""
    for path in (part.strip() for part in mask.split(",")):
        keys = path.split(".")
        if keys[0] not in _MASKABLE or not all(_is_object(policy, body, keys[:n]) for n in range(1, len(keys))):
            raise invalid("updateMask", mask, f"'{path}' is not a field that can be updated.")
        for value in (None, dig(body, path)):
            policy = merge_patch(policy, _nested(keys, value))
    return policy


def _nested(keys: list[str], value: object) -> Json:
    return {keys[0]: _nested(keys[1:], value) if keys[1:] else value}


def _is_object(policy: Json, body: Json, keys: list[str]) -> bool:
    return any(isinstance(dig(document, ".".join(keys)), dict) for document in (policy, body))
