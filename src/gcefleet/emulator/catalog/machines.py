"""Machine types. Every zone offers all of them."""

import re
from dataclasses import dataclass, replace
from functools import cache

GPU_FAMILIES = frozenset({"a2", "a3", "a4", "a4x", "g2", "g4"})
_KINDS = (
    *("standard", "highcpu", "highmem", "megamem", "ultramem", "hypermem", "custom", "micro", "small", "medium"),
    *("highgpu", "megagpu", "ultragpu", "edgegpu", "maxgpu", "hightpu"),
)
_CUSTOM = re.compile(r"(?:(?:e2|n2|n2d|n4|g2)-)?custom-([0-9]{1,3})-([0-9]{1,7})(?:-ext)?")

# Family: vCPU counts, and GB of memory per vCPU in each class.
_SERIES: dict[str, tuple[tuple[int, ...], dict[str, float]]] = {
    "e2": ((2, 4, 8, 16, 32), {"standard": 4, "highmem": 8, "highcpu": 1}),
    "n1": ((1, 2, 4, 8, 16, 32, 64, 96), {"standard": 3.75, "highmem": 6.5, "highcpu": 0.9}),
    "n2": ((2, 4, 8, 16, 32, 48, 64, 80, 96, 128), {"standard": 4, "highmem": 8, "highcpu": 1}),
    "n2d": ((2, 4, 8, 16, 32, 48, 64, 80, 96, 128, 224), {"standard": 4, "highmem": 8, "highcpu": 1}),
    "n4": ((2, 4, 8, 16, 32, 48, 64, 80), {"standard": 4, "highmem": 8, "highcpu": 2}),
    "t2a": ((1, 2, 4, 8, 16, 32, 48), {"standard": 4}),
    "t2d": ((1, 2, 4, 8, 16, 32, 48, 60), {"standard": 4}),
    "c2": ((4, 8, 16, 30, 60), {"standard": 4}),
    "c2d": ((2, 4, 8, 16, 32, 56, 112), {"standard": 4, "highmem": 8, "highcpu": 2}),
    "c3": ((4, 8, 22, 44, 88, 176), {"standard": 4, "highmem": 8, "highcpu": 2}),
    "c3d": ((4, 8, 16, 30, 60, 90, 180, 360), {"standard": 4, "highmem": 8, "highcpu": 2}),
    "c4": ((2, 4, 8, 16, 32, 48, 96, 192), {"standard": 3.75, "highmem": 7.75, "highcpu": 2}),
    "c4a": ((1, 2, 4, 8, 16, 32, 48, 64, 72), {"standard": 4, "highmem": 8, "highcpu": 2}),
    "c4d": ((2, 4, 8, 16, 32, 48, 64, 96, 192, 384), {"standard": 3.875, "highmem": 7.875, "highcpu": 1.875}),
    "n4a": ((1, 2, 4, 8, 16, 32, 48, 64), {"standard": 4, "highmem": 8, "highcpu": 2}),
    "n4d": ((2, 4, 8, 16, 32, 48, 64, 80, 96), {"standard": 4, "highmem": 8, "highcpu": 2}),
    "m1": ((40, 80, 160), {"ultramem": 24.025}),
    "m3": ((32, 64, 128), {"ultramem": 30.5}),
    "h3": ((88,), {"standard": 4}),
    "h4d": ((192,), {"standard": 3.75, "highmem": 7.75}),
}
# Name: vCPUs, GB of memory.
_SHARED_CORE = {
    "f1-micro": (1, 0.6),
    "g1-small": (1, 1.7),
    "e2-micro": (2, 1.0),
    "e2-small": (2, 2.0),
    "e2-medium": (2, 4.0),
}
# Name: vCPUs, GB of memory, accelerator, count.
_ACCELERATED = {
    **{f"g2-standard-{cpus}": (cpus, 4 * cpus, "nvidia-l4", 1) for cpus in (4, 8, 12, 16, 32)},
    **{f"g2-standard-{12 * n}": (12 * n, 48 * n, "nvidia-l4", n) for n in (2, 4, 8)},
    **{f"a2-highgpu-{n}g": (12 * n, 85 * n, "nvidia-tesla-a100", n) for n in (1, 2, 4, 8)},
    **{f"a2-ultragpu-{n}g": (12 * n, 170 * n, "nvidia-a100-80gb", n) for n in (1, 2, 4, 8)},
    **{f"a3-highgpu-{n}g": (26 * n, 234 * n, "nvidia-h100-80gb", n) for n in (1, 2, 4, 8)},
    **{f"g4-standard-{48 * n}": (48 * n, 180 * n, "nvidia-rtx-pro-6000", n) for n in (1, 2, 4, 8)},
    "a2-megagpu-16g": (96, 1360, "nvidia-tesla-a100", 16),
    "a3-edgegpu-8g": (208, 1872, "nvidia-h100-80gb", 8),
    "a3-megagpu-8g": (208, 1872, "nvidia-h100-mega-80gb", 8),
    "a3-ultragpu-8g": (224, 2952, "nvidia-h200-141gb", 8),
    "a4-highgpu-8g": (224, 3968, "nvidia-b200", 8),
    "a4x-highgpu-4g": (140, 884, "nvidia-gb200", 4),
}
# Name: vCPUs, GB of memory.
_TPU = {"ct5p-hightpu-4t": (208, 448), "ct6e-standard-1t": (44, 176), "ct6e-standard-4t": (180, 720)}
# The Local SSDs that a type comes with. A type that ends in -lssd is otherwise its namesake.
_LOCAL_SSDS = {
    **{f"a2-ultragpu-{n}g": n for n in (1, 2, 4, 8)},
    **{f"a3-highgpu-{n}g": 2 * n for n in (1, 2, 4, 8)},
    "a3-edgegpu-8g": 16,
    "a3-megagpu-8g": 16,
    "a3-ultragpu-8g": 32,
    "a4-highgpu-8g": 32,
    "a4x-highgpu-4g": 4,
    **{f"c3-standard-{cpus}-lssd": 2**n for n, cpus in enumerate((4, 8, 22, 44, 88, 176))},
    **{f"c3d-standard-{cpus}-lssd": n for cpus, n in ((8, 1), (16, 1), (30, 2), (60, 4), (90, 8), (180, 16))},
    **{f"c4-standard-{cpus}-lssd": n for cpus, n in ((4, 1), (8, 1), (16, 2), (32, 5), (48, 8), (96, 16))},
    **{f"c4a-standard-{cpus}-lssd": n for cpus, n in ((4, 1), (8, 2), (16, 4), (32, 6), (48, 10), (64, 14))},
}
# The most cards that one VM takes.
ACCELERATORS = {
    **{f"nvidia-tesla-{model}": 4 for model in ("t4", "p4", "p100")},
    "nvidia-tesla-v100": 8,
    **{accelerator: count for _, _, accelerator, count in sorted(_ACCELERATED.values(), key=lambda row: row[3])},
}


@dataclass(frozen=True, slots=True)
class MachineType:
    name: str
    cpus: int
    memory_mb: int
    shared_core: bool = False
    accelerator: str | None = None
    accelerator_count: int = 0
    local_ssds: int = 0


def family_of(machine_type: str) -> str:
    family = machine_type.rpartition("/")[2].partition("-")[0]
    return "n1" if family == "custom" else family


def cpu_platform(family: str) -> str:
    if family in ("t2a", "c4a", "n4a", "a4x"):
        return "Ampere Altra" if family == "t2a" else "Google Axion"
    if family.endswith("d"):
        return "AMD Milan"
    return {"n1": "Intel Haswell", "e2": "Intel Broadwell"}.get(family, "Intel Cascade Lake")


@cache
def predefined() -> dict[str, MachineType]:
    types = [
        MachineType(f"{family}-{kind}-{cpus}", cpus, int(cpus * memory * 1024))
        for family, (sizes, kinds) in _SERIES.items()
        for kind, memory in kinds.items()
        for cpus in sizes
    ]
    types += [MachineType(name, cpus, int(gb * 1024), shared_core=True) for name, (cpus, gb) in _SHARED_CORE.items()]
    types += [
        MachineType(name, cpus, gb * 1024, accelerator=accelerator, accelerator_count=count)
        for name, (cpus, gb, accelerator, count) in _ACCELERATED.items()
    ]
    types += [MachineType(name, cpus, gb * 1024) for name, (cpus, gb) in _TPU.items()]
    by_name = {machine.name: machine for machine in types}
    for name, count in _LOCAL_SSDS.items():
        by_name[name] = replace(by_name[name.removesuffix("-lssd")], name=name, local_ssds=count)
    return by_name


def is_misspelt(name: str) -> bool:
    """The catalogue is not complete, so only a kind that no family has is surely no machine type."""
    family, kind, *_ = *name.split("-"), ""
    return kind not in _KINDS and any(known.startswith(f"{family}-") for known in predefined())


def custom(name: str) -> MachineType | None:
    shape = _CUSTOM.fullmatch(name)
    return MachineType(name, int(shape[1]), int(shape[2])) if shape else None


def find(name: str) -> MachineType | None:
    return custom(name) or predefined().get(name)
