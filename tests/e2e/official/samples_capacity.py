"""Samples of autoscalers, resize requests and reservations, each as (kind, configuration, samples that it needs)."""

from tests.support.terraform import PROJECT, REGION, ZONE

API = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}"
LIMITS = {"min_replicas": 0, "max_replicas": 5}
FULL_POLICY = LIMITS | {
    "mode": "ONLY_SCALE_OUT",
    "cooldown_period": 90,
    "stabilization_period": 300,
    "cpu_utilization": [{"target": 0.5, "predictive_method": "OPTIMIZE_AVAILABILITY"}],
    "load_balancing_utilization": [{"target": 0.75}],
    "metric": [{"name": "custom.googleapis.com/load", "target": 10, "type": "GAUGE"}],
    "scale_in_control": [{"max_scaled_in_replicas": [{"percent": 20}], "time_window_sec": 300}],
    "scaling_schedules": [{"name": "days", "schedule": "0 8 * * *", "duration_sec": 3600, "min_required_replicas": 2}],
}
FLEX_TEMPLATE = {
    "name": "flex",
    "machine_type": "g2-standard-4",
    "disk": [{"source_image": "debian-cloud/debian-12", "disk_type": "pd-balanced"}],
    "network_interface": [{"network": "default"}],
    "reservation_affinity": [{"type": "NO_RESERVATION"}],
    "scheduling": [
        {
            "provisioning_model": "FLEX_START",
            "automatic_restart": False,
            "on_host_maintenance": "TERMINATE",
            "instance_termination_action": "DELETE",
            "max_run_duration": [{"seconds": 7200}],
        }
    ],
}
FLEX_GROUP = {
    "name": "flex",
    "base_instance_name": "flex",
    "version": [{"instance_template": f"{API}/global/instanceTemplates/flex"}],
    "instance_lifecycle_policy": [{"default_action_on_failure": "DO_NOTHING"}],
}
REQUEST = {"name": "burst", "instance_group_manager": "flex", "resize_by": 2}
GPU_SHAPE = {
    "machine_type": "n1-standard-8",
    "min_cpu_platform": "Intel Skylake",
    "guest_accelerators": [{"accelerator_type": "nvidia-tesla-t4", "accelerator_count": 1}],
    "local_ssds": [{"disk_size_gb": 375}],
}


def autoscaler(scope, policy, **more):
    target = f"{API}/{scope}/instanceGroupManagers/fleet"
    return {"name": "scaler", "target": target, "autoscaling_policy": [policy]} | more


def reservation(count=2, shape=None, **more):
    vms = {"count": count, "instance_properties": [shape or {"machine_type": "n2-standard-4"}]}
    return {"name": "pool", "zone": ZONE, "specific_reservation": [vms]} | more


def shared_with(*projects):
    return [{"share_type": "SPECIFIC_PROJECTS", "project_map": [{"id": each, "project_id": each} for each in projects]}]


STATELESS_GROUP = {
    "name": "fleet",
    "base_instance_name": "fleet",
    "version": [{"instance_template": f"{API}/global/instanceTemplates/node"}],
}
_ZONAL, _REGIONAL, _FLEX = ("template", "group"), ("template", "stateless group"), ("flex template", "flex group")

CAPACITY_SAMPLES = {
    "stateless group": ("region_instance_group_manager", STATELESS_GROUP, ("template",)),
    "autoscaler": ("autoscaler", autoscaler(f"zones/{ZONE}", LIMITS), _ZONAL),
    "full autoscaler": ("autoscaler", autoscaler(f"zones/{ZONE}", FULL_POLICY, description="Web", zone=ZONE), _ZONAL),
    "regional autoscaler": ("region_autoscaler", autoscaler(f"regions/{REGION}", LIMITS), _REGIONAL),
    "full regional autoscaler": ("region_autoscaler", autoscaler(f"regions/{REGION}", FULL_POLICY), _REGIONAL),
    "flex template": ("instance_template", FLEX_TEMPLATE),
    "flex group": ("instance_group_manager", FLEX_GROUP, ("flex template",)),
    "resize request": ("resize_request", REQUEST | {"zone": ZONE}, _FLEX),
    "full resize request": (
        "resize_request",
        REQUEST | {"zone": ZONE, "description": "Training", "requested_run_duration": [{"seconds": "3600"}]},
        _FLEX,
    ),
}

# The official 7.33.0 reads a reservation's blocks from compute.googleapis.com whatever its endpoint,
# so it may plan these, but never read or apply them.
RESERVATION_SAMPLES = {
    "reservation": ("reservation", reservation()),
    "full reservation": (
        "reservation",
        reservation(
            shape=GPU_SHAPE,
            description="Inference",
            specific_reservation_required=True,
            share_settings=shared_with("other-project"),
            reservation_sharing_policy=[{"service_share_type": "ALLOW_ALL"}],
            delete_after_duration=[{"seconds": "86400"}],
            deletion_policy="DELETE",
        ),
    ),
    "reservation from a template": (
        "reservation",
        reservation(
            specific_reservation=[{"count": 1, "source_instance_template": f"{API}/global/instanceTemplates/node"}]
        ),
        ("template",),
    ),
}
