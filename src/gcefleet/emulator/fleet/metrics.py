"""Which quotas a VM counts against."""

from gcefleet.emulator.catalog.machines import GPU_FAMILIES, family_of
from gcefleet.emulator.catalog.offer import Catalog
from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.fleet.hardware import built_in_gpus
from gcefleet.emulator.links import Link, last_segment
from gcefleet.emulator.world import World
from gcefleet.emulator.world.quota import GPUS_BY_FAMILY, NAMED_CPU_FAMILIES, Demand

INSTANCE: Demand = {("INSTANCES", None): 1}

_SHARED_POOL = ("E2", "N1", "F1", "G1")
_GPU_MODELS = {"H100_80GB": "H100", "H100_MEGA_80GB": "H100_MEGA", "H200_141GB": "H200"}


def of_machine(catalog: Catalog, properties: Json) -> Demand:
    """What a VM is charged while it runs outside a reservation, and a reservation for each of its machines."""
    machine = properties["machineType"]
    model = dig(properties, "scheduling.provisioningModel")
    preemptible = model in ("SPOT", "FLEX_START") or dig(properties, "scheduling.preemptible")
    demand: Demand = {}
    shape, family = catalog.machine(machine), family_of(machine)
    if shape and family not in GPU_FAMILIES and not family.startswith(("ct", "tpu")):
        demand[_cpu_metric(family.upper()), "PREEMPTIBLE_CPUS" if preemptible else None] = shape.cpus
    declared = [entry for entry in properties.get("guestAccelerators", []) if entry.get("acceleratorCount")]
    for entry in declared or built_in_gpus(catalog, machine):
        gpu = _gpu_model(entry.get("acceleratorType", ""))
        standard = f"GPUS_PER_GPU_FAMILY:NVIDIA_{gpu}" if gpu in GPUS_BY_FAMILY else f"NVIDIA_{gpu}_GPUS"
        demand[standard, f"PREEMPTIBLE_NVIDIA_{gpu}_GPUS" if preemptible else None] = entry["acceleratorCount"]
    return demand


def _cpu_metric(family: str) -> str:
    if family in _SHARED_POOL:
        return "CPUS"
    return f"{family}_CPUS" if family in NAMED_CPU_FAMILIES else f"CPUS_PER_VM_FAMILY:{family}"


def _gpu_model(accelerator: str) -> str:
    model = last_segment(accelerator).removeprefix("nvidia-").removeprefix("tesla-").upper().replace("-", "_")
    return _GPU_MODELS.get(model, model)


def of_region(world: World, region: Link) -> list[Json]:
    """A region shows the limits that are set, but for those by family, which Google lists only in Cloud Quotas."""
    return [
        {
            "metric": metric,
            "limit": float(limit),
            "usage": float(world.quota.usage(region.project, region.name, metric)),
        }
        for metric, limit in world.quota.limits_in(region.name).items()
        if ":" not in metric
    ]
