"""Autoscalers of zonal and regional groups."""

from typing import Any, Self

from gcefleet.compute.groups.members import GROUPS
from gcefleet.compute.links import Link
from gcefleet.compute.resource import Collected, Regional, Zonal, usual_ids
from gcefleet.compute.session import Session
from gcefleet.compute.updates import Patch
from gcefleet.model import Block, Bool, Enum, Float, Int, Json, Many, One, Plan, SetOf, Str
from gcefleet.model.checks import at_least_one
from gcefleet.model.codec import unset_means

_OF_EACH_VM = "resource.type = gce_instance"


class Utilization(Block):
    target = Float("Share of capacity to keep in use, from 0 to 1.", mode="required", api="utilizationTarget")


class CpuUtilization(Utilization):
    predictive_method = Str("OPTIMIZE_AVAILABILITY scales out ahead of the forecast load.", default="NONE")

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb({"predictiveMethod": "NONE"} | body, prior)


class Metric(Block):
    name = Str("Cloud Monitoring metric.", mode="required", api="metric")
    filter = Str("Selects its time series.", default=_OF_EACH_VM, wire=unset_means(_OF_EACH_VM))
    target = Float("Value to keep the metric at.", api="utilizationTarget")
    type = Enum(
        "How to read the metric's value.",
        ("GAUGE", "DELTA_PER_SECOND", "DELTA_PER_MINUTE"),
        api="utilizationTargetType",
    )
    single_instance_assignment = Float("Work that one VM takes, for a metric of the whole group.")


class RegionMetric(Metric):
    filter = Metric.filter.but(default=None)


class Amount(Block):
    fixed = Int("A number of VMs.")
    percent = Int("A share of the group.")

    rules = (at_least_one(fixed, percent),)


class ScaleIn(Block):
    max_scaled_in_replicas = One(Amount, "Most that the group may fall below its recent peak.")
    time_window_sec = Int("Seconds over which the peak is taken.")

    rules = (at_least_one(max_scaled_in_replicas, time_window_sec),)


class ScaleDown(Block):
    max_scaled_down_replicas = ScaleIn.max_scaled_in_replicas.but()
    time_window_sec = ScaleIn.time_window_sec.but()

    rules = (at_least_one(max_scaled_down_replicas, time_window_sec),)


class Schedule(Block):
    name = Str("Name of the schedule.", mode="required")
    schedule = Str("When it starts, in cron format.", mode="required")
    duration_sec = Int("Seconds that it lasts.", mode="required")
    min_required_replicas = Int("Fewest VMs while the schedule is active.", mode="required", send_zero=True)
    time_zone = Str("IANA time zone of the schedule.", default="UTC")
    disabled = Bool("Keep it without effect.", default=False)
    description = Str("Free text.")


def _without_cpu_target(prior: "Policy", config: "Policy") -> Any:
    """With no other signal, Google scales on CPU use all the same."""
    signals = config.metric or config.load_balancing_utilization or config.scaling_schedules
    return [] if signals else [{Utilization.target.name: 0.6}]


class Policy(Block):
    min_replicas = Int("Fewest VMs that the group shrinks to.", mode="required", api="minNumReplicas", send_zero=True)
    max_replicas = Int(
        "Most VMs that the group grows to.",
        mode="required",
        api="maxNumReplicas",
        send_zero=True,
        caveat="Below the group's size, it deletes VMs.",
    )
    mode = Str("ON, OFF or ONLY_SCALE_OUT.", default="ON")
    cooldown_period = Int("Seconds that a new VM needs to start.", default=60, api="coolDownPeriodSec", send_zero=True)
    stabilization_period = Int(
        "Seconds that load must stay low before VMs go.", api="stabilizationPeriodSec", wire=unset_means(600)
    )
    cpu_utilization = One(
        CpuUtilization, "Scale on CPU use, which is the default.", mode="server", reset=_without_cpu_target
    )
    load_balancing_utilization = One(Utilization, "Scale on the load balancer's use of the group.")
    metric = Many(Metric, "Scale on metrics.", api="customMetricUtilizations")
    scaling_schedules = SetOf(Schedule, "Times with a higher minimum.", keyed_by=Schedule.name)
    scale_in_control = One(ScaleIn, "Slows the removal of VMs.")
    scale_down_control = One(ScaleDown, "The older name of scale_in_control.", beta=True)

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        # Should the beta API report one setting under both names, keep the name that was written.
        if self.scale_in_control and self.scale_down_control:
            if not (prior and prior.scale_down_control):
                self.scale_down_control = None
            elif not prior.scale_in_control:
                self.scale_in_control = None


class RegionPolicy(Policy):
    metric = Policy.metric.holding(RegionMetric)


class _Patch(Patch):
    async def send(self, planned: Collected, body: Json, session: Session) -> None:
        await session.compute.write("PATCH", planned.path().rpartition("/")[0], body, {"autoscaler": planned.name})


class Autoscaler(Collected):
    collection = "autoscalers"
    disrupts_when_new = True
    asset_type = "Autoscaler"

    description = Str("Free text.")
    target = Str("Link to the group that it scales.", mode="required", wire=Link(GROUPS, "zones"))
    autoscaling_policy = One(Policy, "How it scales.", mode="required")
    creation_timestamp = Str("When it was created.", mode="output")

    updates = (_Patch(description, target, autoscaling_policy, along=[Collected.name]),)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if prior := plan.prior:
            self.go_with(type(self).target.encode(prior.target, prior.place(plan.defaults)), plan)


class ZonalAutoscaler(Zonal, Autoscaler):
    """Sizes a zonal managed instance group to its load."""

    terraform = "google_compute_autoscaler"
    id_forms = usual_ids("autoscalers", "zone")
    identity = (Collected.name, Zonal.zone, Zonal.project)


class RegionalAutoscaler(Regional, Autoscaler):
    """Sizes a regional managed instance group to its load."""

    terraform = "google_compute_region_autoscaler"
    id_forms = usual_ids("autoscalers", "region")
    identity = (Collected.name, Regional.region, Regional.project)

    target = Autoscaler.target.but(wire=Link(GROUPS, "regions"))
    autoscaling_policy = Autoscaler.autoscaling_policy.holding(RegionPolicy)
