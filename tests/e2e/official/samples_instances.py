"""Samples of VMs, as (type, configuration, samples that it needs)."""

from tests.support.terraform import PROJECT

DEBIAN = {"image": "debian-cloud/debian-12"}


def vm(**more):
    least = {"boot_disk": [{"initialize_params": [DEBIAN]}], "network_interface": [{"network": "default"}]}
    return {"name": "solo", "machine_type": "n2-standard-4", **least} | more


FULL_VM = vm(
    description="A database",
    hostname="solo.example.com",
    allow_stopping_for_update=True,
    desired_status="RUNNING",
    labels={"team": "db"},
    tags=["ssh"],
    metadata={"role": "primary"},
    metadata_startup_script="echo up",
    min_cpu_platform="Intel Ice Lake",
    boot_disk=[{"initialize_params": [DEBIAN | {"size": 30, "type": "pd-ssd", "labels": {"use": "boot"}}]}],
    network_interface=[{"subnetwork": "default", "access_config": [{}], "alias_ip_range": [{"ip_cidr_range": "/28"}]}],
    scheduling=[{"automatic_restart": False}],
    service_account=[{"scopes": ["cloud-platform"]}],
    shielded_instance_config=[{"enable_secure_boot": True}],
    advanced_machine_features=[{"threads_per_core": 1}],
    reservation_affinity=[{"type": "NO_RESERVATION"}],
)
SPOT = {
    "provisioning_model": "SPOT",
    "preemptible": True,
    "automatic_restart": False,
    "on_host_maintenance": "TERMINATE",
    "instance_termination_action": "DELETE",
    "max_run_duration": [{"seconds": 36000}],
}
GPU_VM = vm(
    machine_type="n1-standard-8",
    guest_accelerator=[{"type": "nvidia-tesla-t4", "count": 2}],
    scratch_disk=[{"interface": "NVME"}],
    scheduling=[SPOT],
    allow_stopping_for_update=True,
)
COPY = {"name": "copy", "source_instance_template": f"projects/{PROJECT}/global/instanceTemplates/node"}
OWN_BOOT_DISK = [{"auto_delete": True, "initialize_params": [DEBIAN | {"size": 20}]}]

INSTANCE_SAMPLES = {
    "vm": ("instance", vm()),
    "full vm": ("instance", FULL_VM),
    "gpu vm": ("instance", GPU_VM),
    "copy": ("instance_from_template", COPY, ("template",)),
    "changed copy": (
        "instance_from_template",
        COPY | {"machine_type": "n2-standard-8", "boot_disk": OWN_BOOT_DISK, "allow_stopping_for_update": True},
        ("full template",),
    ),
}
