"""Resource policies: placement, workload, snapshot schedules, instance schedules and consistency groups."""

from gcefleet.emulator.documents import Json, dig, merge_patch, overwrite
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.basics import Fields
from gcefleet.emulator.rules.policies import KINDS, check_policy, cycles_of
from gcefleet.emulator.services.collection import STANDARD_VERBS, Collection
from gcefleet.emulator.services.masks import apply_mask, paths_of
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
            patched = apply_mask(policy, request.body, paths_of(mask), _MASKABLE)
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
        overwrite(policy, patched)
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
