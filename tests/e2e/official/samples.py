"""Configurations of each type that both providers serve, with what they stand on."""

from typing import NamedTuple

from tests.e2e.official.samples_capacity import CAPACITY_SAMPLES, RESERVATION_SAMPLES
from tests.e2e.official.samples_disks import DISK_SAMPLES
from tests.e2e.official.samples_instances import INSTANCE_SAMPLES
from tests.e2e.official.samples_networking import NETWORKING_SAMPLES
from tests.support.terraform import PROJECT, REGION, ZONE

API = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}"


class Sample(NamedTuple):
    kind: str
    config: dict
    needs: tuple = ()  # Names of other samples.


def template(**more):
    disk = [{"source_image": "debian-cloud/debian-12"}]
    return {
        "name": "node",
        "machine_type": "n2-standard-4",
        "disk": disk,
        "network_interface": [{"network": "default"}],
    } | more


def group(**more):
    version = [{"instance_template": f"{API}/global/instanceTemplates/node"}]
    return {"name": "fleet", "base_instance_name": "fleet", "version": version} | more


FULL_TEMPLATE = template(
    description="Workers",
    labels={"team": "ml"},
    tags=["ssh"],
    metadata={"role": "worker"},
    metadata_startup_script="echo up",
    can_ip_forward=True,
    min_cpu_platform="Intel Ice Lake",
    disk=[
        {"source_image": "family/debian-12", "disk_size_gb": 50, "disk_type": "pd-ssd", "labels": {"use": "boot"}},
        {"device_name": "data", "disk_size_gb": 100, "auto_delete": False},
    ],
    network_interface=[
        {
            "subnetwork": "default",
            "nic_type": "GVNIC",
            "access_config": [{}],
            "alias_ip_range": [{"ip_cidr_range": "/28"}],
        }
    ],
    scheduling=[
        {
            "provisioning_model": "SPOT",
            "preemptible": True,
            "automatic_restart": False,
            "instance_termination_action": "DELETE",
            "max_run_duration": [{"seconds": 3600}],
        }
    ],
    service_account=[{"scopes": ["cloud-platform"]}],
    shielded_instance_config=[{"enable_secure_boot": True}],
    advanced_machine_features=[{"threads_per_core": 1}],
    reservation_affinity=[{"type": "NO_RESERVATION"}],
)
FULL_GROUP = group(
    description="Databases",
    target_size=3,
    named_port=[{"name": "sql", "port": 5432}],
    all_instances_config=[{"labels": {"tier": "db"}}],
    stateful_disk=[{"device_name": "persistent-disk-0"}],
    stateful_internal_ip=[{"interface_name": "nic0"}],
    instance_lifecycle_policy=[{"force_update_on_repair": "YES"}],
    standby_policy=[{"mode": "MANUAL", "initial_delay_sec": 30}],
)
ROLLOUT = {"type": "OPPORTUNISTIC", "minimal_action": "RESTART", "max_unavailable_fixed": 3}
MEMBER = {"name": "fleet-a", "preserved_state": [{"metadata": {"role": "primary"}}]}
SNAPSHOTS = {
    "schedule": [{"daily_schedule": [{"days_in_cycle": 1, "start_time": "04:00"}]}],
    "retention_policy": [{"max_retention_days": 7}],
    "snapshot_properties": [{"labels": {"by": "schedule"}, "storage_locations": ["us"]}],
}
OFFICE_HOURS = {"time_zone": "UTC", "vm_start_schedule": [{"schedule": "0 8 * * *"}]}

SAMPLES = {
    "template": Sample("instance_template", template()),
    "full template": Sample("instance_template", FULL_TEMPLATE),
    "regional template": Sample("region_instance_template", FULL_TEMPLATE | {"region": REGION}),
    "placement": Sample(
        "resource_policy", {"name": "close", "group_placement_policy": [{"collocation": "COLLOCATED"}]}
    ),
    "snapshots": Sample("resource_policy", {"name": "nightly", "snapshot_schedule_policy": [SNAPSHOTS]}),
    "office hours": Sample("resource_policy", {"name": "office", "instance_schedule_policy": [OFFICE_HOURS]}),
    "workload": Sample("resource_policy", {"name": "fast", "workload_policy": [{"type": "HIGH_THROUGHPUT"}]}),
    "consistency": Sample("resource_policy", {"name": "dr", "disk_consistency_group_policy": [{"enabled": True}]}),
    "group": Sample("instance_group_manager", group(), ("template",)),
    "full group": Sample(
        "instance_group_manager", FULL_GROUP | {"zone": ZONE, "update_policy": [ROLLOUT]}, ("template",)
    ),
    "regional group": Sample(
        "region_instance_group_manager",
        FULL_GROUP | {"update_policy": [ROLLOUT | {"instance_redistribution_type": "NONE"}]},
        ("template",),
    ),
    "config": Sample("per_instance_config", MEMBER | {"instance_group_manager": "fleet"}, ("template", "group")),
    "regional config": Sample(
        "region_per_instance_config",
        MEMBER | {"region_instance_group_manager": "fleet"},
        ("template", "regional group"),
    ),
}
SAMPLES |= {name: Sample(*sample) for name, sample in INSTANCE_SAMPLES.items()}
SAMPLES |= {name: Sample(*sample) for name, sample in (NETWORKING_SAMPLES | DISK_SAMPLES).items()}
SAMPLES |= {name: Sample(*sample) for name, sample in CAPACITY_SAMPLES.items()}
# With those that the official 7.33.0 can only plan.
ALL_SAMPLES = SAMPLES | {name: Sample(*sample) for name, sample in RESERVATION_SAMPLES.items()}
