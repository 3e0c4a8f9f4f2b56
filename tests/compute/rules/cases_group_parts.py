"""The pieces from which the cases of the group rules are made. A fleet maps addresses to configurations, in order."""

from typing import NamedTuple

from tests.e2e.official.samples_capacity import FLEX_TEMPLATE
from tests.support.template_configs import template as plain_template
from tests.support.terraform import PROJECT, REGION, ZONE

ZONAL, REGIONAL = "instance_group_manager.db", "region_instance_group_manager.db"


class Case(NamedTuple):
    """Each of the two plans is laid over `before`, which exists already. None destroys a resource."""

    fires: dict
    passes: dict
    refusal: str = ""  # Words of the emulator's answer.
    before: dict = {}  # noqa: RUF012


def link(name):
    return f"projects/{PROJECT}/global/instanceTemplates/{name}"


def template(name="web", **more):
    return {f"instance_template.{name}": plain_template(name=name, **more)}


def flex(action="DELETE", **more):
    scheduling = [FLEX_TEMPLATE["scheduling"][0] | {"instance_termination_action": action}]
    return {"instance_template.web": FLEX_TEMPLATE | {"name": "web", "scheduling": scheduling} | more}


def zonal(**more):
    usual = {"name": "db", "base_instance_name": "db", "version": [{"instance_template": link("web")}]}
    return {ZONAL: usual | more}


def regional(shape=None, **more):
    usual = {"distribution_policy_target_shape": shape} | policy(instance_redistribution_type="NONE")
    return {REGIONAL: zonal()[ZONAL] | usual | more}


def policy(**more):
    return {"update_policy": [{"type": "OPPORTUNISTIC", "minimal_action": "REFRESH"} | more]}


def versions(*sizes):
    """The first runs "web", and the second "next"."""
    blocks = ([] if size is None else [{"fixed": size}] for size in sizes)
    pairs = zip(("web", "next"), blocks, strict=False)
    return {"version": [{"name": name, "instance_template": link(name), "target_size": size} for name, size in pairs]}


def autoscaler(prefix="", **more):
    limits = {"min_replicas": 1, "max_replicas": 5} | more
    return {f"{prefix}autoscaler.load": {"name": "load", "target": "db", "autoscaling_policy": [limits]}}


def member(name="db-1", prefix="", **metadata):
    config = {f"{prefix}instance_group_manager": "db", "name": name, "preserved_state": [{"metadata": metadata}]}
    return {f"{prefix}per_instance_config.{name}": config | {"remove_instance_on_destroy": True}}


def members(*names):
    return {"bulk_per_instance_config.all": {"instance_group_manager": "db", "names": list(names)}}


def request(prefix="", **more):
    return {f"{prefix}resize_request.burst": {"name": "burst", "instance_group_manager": "db", "resize_by": 1} | more}


def lasting(seconds):
    return request(requested_run_duration=[{"seconds": str(seconds)}])


def zones(count):
    return {"distribution_policy_zones": [ZONE, f"{REGION}-b", f"{REGION}-c", f"{REGION}-f"][:count]}


WEB, NEXT = template(), template("next")
TERMINATES = template(scheduling=[{"on_host_maintenance": "TERMINATE"}])
NO_REPAIRS = {"instance_lifecycle_policy": [{"default_action_on_failure": "DO_NOTHING"}]}
REPAIRS = {"instance_lifecycle_policy": [{"default_action_on_failure": "REPAIR"}]}
POOL, MANUAL = ({"standby_policy": [{"mode": mode}]} for mode in ("SCALE_OUT_POOL", "MANUAL"))
FLEXIBLE = {
    "instance_flexibility_policy": [{"instance_selections": [{"name": "a", "machine_types": ["n2-standard-4"]}]}]
}
BULK = {"target_size_policy": [{"mode": "BULK"}]}
STATEFUL = {"stateful_disk": [{"device_name": "persistent-disk-0"}]}
COMMON = {"all_instances_config": [{"metadata": {"role": "db"}}]}
COMPACT = {"resource_policy.near": {"name": "near", "group_placement_policy": [{"collocation": "COLLOCATED"}]}}
WORKLOAD = {"resource_policy.fast": {"name": "fast", "workload_policy": [{"type": "HIGH_THROUGHPUT"}]}}
WITH_WORKLOAD = {
    "resource_policies": [{"workload_policy": f"projects/{PROJECT}/regions/{REGION}/resourcePolicies/fast"}]
}
PLACED = {"resource_policies": ["near"]}
