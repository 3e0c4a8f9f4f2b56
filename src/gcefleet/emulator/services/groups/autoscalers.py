"""Zonal and regional autoscalers. There is no load to follow, so they only keep a group within their limits."""

from gcefleet.emulator.documents import Json, fill
from gcefleet.emulator.fields import Fields
from gcefleet.emulator.fleet.controller import Controller
from gcefleet.emulator.links import Link
from gcefleet.emulator.rules.groups import check_autoscaling_policy, check_scalable, size_limit
from gcefleet.emulator.services.collection import Editable
from gcefleet.emulator.services.service import Request

_SIGNALS = {"cpuUtilization", "customMetricUtilizations", "loadBalancingUtilization", "scalingSchedules"}


def fill_autoscaling_policy(policy: Json) -> None:
    fill(policy, mode="ON", coolDownPeriodSec=60, minNumReplicas=min(2, policy["maxNumReplicas"]))
    for schedule in policy.get("scalingSchedules", {}).values():
        fill(schedule, timeZone="UTC", disabled=False)


class Autoscalers(Editable):
    names = ("autoscalers", "regionAutoscalers")
    kind = "autoscaler"
    scopes = ("regions", "zones")

    def edited(self, request: Request) -> Json:
        return self.world.lookup(request.path / (request.query.get("autoscaler") or request.fields.need("name")))

    def complete(self, resource: Json, link: Link) -> list[Link]:
        fields = Fields(resource)
        target = self.world.resolve(fields.need("target"), "instanceGroupManagers", link.project, "resource.target")
        fields.refuse("target", target.scope != link.scope, "It must be in the same location as the autoscaler.")
        group = self.world.groups[target]
        rival = group.autoscaler and group.autoscaler["selfLink"] != link
        fields.refuse("target", rival, "The group already has an autoscaler.")
        fields.refuse("target", group.requested, "A group with an accepted resize request cannot be autoscaled.")
        policy = fields.need("autoscalingPolicy")
        check_autoscaling_policy(fields.part("autoscalingPolicy"), size_limit(Fields(group.manager), target))
        fill_autoscaling_policy(policy)
        if not any(policy.get(signal) for signal in _SIGNALS):
            policy["cpuUtilization"] = {"utilizationTarget": 0.6}
        if policy.get("cpuUtilization"):
            fill(policy["cpuUtilization"], utilizationTarget=0.6, predictiveMethod="NONE")
        check_scalable(group.manager, group.templates, resource, group.has_configs)
        resource["target"] = target
        return [target]

    def stored(self, resource: Json) -> None:
        self._detach(resource)
        group = self.world.groups[resource["target"]]
        group.autoscaler = resource
        Controller(self.world, group).reconcile()

    def view(self, resource: Json) -> Json:
        policy = resource["autoscalingPolicy"]
        group = self.world.groups.get(resource["target"])  # A copied autoscaler may have outlived its group.
        size = group.manager["targetSize"] if group else 0
        details = []
        if policy["mode"] != "ON":
            details.append({"type": f"MODE_{policy['mode']}", "message": f"The autoscaling mode is {policy['mode']}."})
        if policy["minNumReplicas"] == policy["maxNumReplicas"]:
            details.append({"type": "MIN_EQUALS_MAX", "message": "The minimum and the maximum size are equal."})
        return resource | {
            "status": "DELETING" if resource["selfLink"] in self.world.being_deleted else "ACTIVE",
            "statusDetails": details,
            "recommendedSize": min(max(size, policy["minNumReplicas"]), policy["maxNumReplicas"]),
            "scalingScheduleStatus": {
                name: {"state": "DISABLED" if schedule["disabled"] else "READY"}
                for name, schedule in policy.get("scalingSchedules", {}).items()
            },
        }

    def finish_delete(self, resource: Json) -> None:
        self._detach(resource)
        super().finish_delete(resource)

    def _detach(self, autoscaler: Json) -> None:
        for group in self.world.groups.values():
            if group.autoscaler is autoscaler:
                group.autoscaler = None
