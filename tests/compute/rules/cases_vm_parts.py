"""What the cases of the VM rules are built from. A world is a list of (kind, configuration), applied in order."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.e2e.official import samples, samples_instances


class Case(NamedTuple):
    fires: list
    passes: list
    before: list = ()  # Both worlds are edits of this one.
    provider_sees: bool = True  # Otherwise only a saved plan shows enough, or validation comes first.


FLEX = {
    "provisioning_model": "FLEX_START",
    "instance_termination_action": "DELETE",
    "max_run_duration": [{"seconds": 600}],
}
SPOT = {"provisioning_model": "SPOT", "preemptible": True, "automatic_restart": False}
LEGACY = {"preemptible": True, "automatic_restart": False}
BOUND = {"provisioning_model": "RESERVATION_BOUND", "instance_termination_action": "DELETE"}
MIGRATE, TERMINATE = ({"on_host_maintenance": action} for action in ("MIGRATE", "TERMINATE"))
STOP = {"instance_termination_action": "STOP"}
TENANT = {"node_affinities": [{"key": "compute.googleapis.com/node-group-name", "operator": "IN", "values": ["own"]}]}
T4 = [{"type": "nvidia-tesla-t4", "count": 1}]
COMPACT, SPREAD = {"collocation": "COLLOCATED"}, {"availability_domain_count": 3}
NAMING = {
    "reservation_affinity": [
        {
            "type": "SPECIFIC_RESERVATION",
            "specific_reservation": [{"key": "compute.googleapis.com/reservation-name", "values": ["held"]}],
        }
    ]
}


def _settings(machine, scheduling, more):
    return {"machine_type": machine} | ({"scheduling": [scheduling]} if scheduling else {}) | more


def vm(machine="n2-standard-4", scheduling=None, **more):
    return [("instance", samples_instances.vm(**_settings(machine, scheduling, more)))]


def template(machine="n2-standard-4", scheduling=None, **more):
    """Its disk suits every machine type, which the default one does not."""
    disk = {"source_image": "debian-cloud/debian-12", "disk_type": "hyperdisk-balanced"}
    return [("instance_template", samples.template(**_settings(machine, scheduling, {"disk": [disk]} | more)))]


def from_template(**more):
    return [("instance_from_template", {"name": "made", "source_instance_template": "node"} | more)]


def scheduled(**scheduling):
    return vm(scheduling=scheduling)


def policy(**placement):
    return [("resource_policy", {"name": "near", "group_placement_policy": [placement]})]


def workload(kind="HIGH_THROUGHPUT", **more):
    return [("resource_policy", {"name": "work", "workload_policy": [{"type": kind} | more]})]


def placed(placement, machine="c2-standard-4", scheduling=None, count=1):
    vms = (vm(machine, scheduling, name=f"vm-{n}", resource_policies=["near"])[0] for n in range(count))
    return [*policy(**placement), *vms]


def reservation(machine="n2-standard-4", count=1, required=True, **shape):
    held = [{"count": count, "instance_properties": [{"machine_type": machine} | shape]}]
    config = {"name": "held", "zone": "us-central1-a", "specific_reservation": held}
    return [("reservation", config | {"specific_reservation_required": required})]


def calendar():
    start = f"{datetime.now(UTC) + timedelta(days=10):%Y-%m-%dT%H}:00:00Z"
    config = {"name": "launch", "reservation_name": "held", "reservation_mode": "CALENDAR", "deployment_type": "DENSE"}
    config |= {"time_window": [{"start_time": start, "duration": [{"seconds": "86400"}]}]}
    vms = [{"total_count": "1", "instance_properties": [{"machine_type": "a3-highgpu-8g"}]}]
    config |= {"specific_sku_properties": vms, "specific_reservation_required": True, "planning_status": "SUBMITTED"}
    return [("future_reservation", config | {"auto_delete_auto_created_reservations": True})]


def lasting(seconds):
    return {"max_run_duration": [{"seconds": seconds}]}


def ssds(count, interface="NVME"):
    return {"scratch_disk": [{"interface": interface}] * count}


def booting(disk_type):
    return {"boot_disk": [{"initialize_params": [samples_instances.DEBIAN | {"type": disk_type}]}]}


def confidential(technology):
    return {"confidential_instance_config": [{"confidential_instance_type": technology}]}
