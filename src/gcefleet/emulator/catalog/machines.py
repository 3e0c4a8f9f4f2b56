"""Machine types. Every zone offers all of them."""

import re
from dataclasses import dataclass, replace
from functools import cache

GPU_FAMILIES = frozenset({"a2", "a3", "a4", "a4x", "g2", "g4"})
_KINDS = (
    *("standard", "highcpu", "highmem", "megamem", "ultramem", "hypermem", "micro", "small", "medium"),
    *("highgpu", "megagpu", "ultragpu", "edgegpu", "maxgpu", "hightpu"),
)
_CUSTOM = re.compile(r"(?:([a-z0-9]+)-)?custom-([0-9]{1,3}|micro|small|medium)-([0-9]{1,7})(-ext)?")
# The families that have custom shapes, each with its most vCPUs, and most GB per vCPU without extended memory.
_CUSTOM_LIMITS = {
    "e2": (32, 8),
    "n1": (96, 6.5),
    "n2": (128, 8),
    "n2d": (96, 8),
    "n4": (80, 8),
    "n4a": (64, 8),
    "n4d": (96, 8),
    "g2": (96, 8),
}

_C4_MEMORY = {"standard": 3.75, "highmem": 7.75, "highcpu": 2}
_M4_MEMORY = {"megamem": 93 / 7, "ultramem": 186 / 7}
# Family, vCPU counts, and GB of memory per vCPU in each class. Except on N1, the total is cut to whole GB.
_SERIES: tuple[tuple[str, tuple[int, ...], dict[str, float]], ...] = (
    ("e2", (2, 4, 8, 16), {"standard": 4, "highmem": 8, "highcpu": 1}),
    ("e2", (32,), {"standard": 4, "highcpu": 1}),
    ("n1", (1,), {"standard": 3.75}),
    ("n1", (2, 4, 8, 16, 32, 64, 96), {"standard": 3.75, "highmem": 6.5, "highcpu": 0.9}),
    ("n2", (2, 4, 8, 16, 32, 48, 64, 80, 96), {"standard": 4, "highmem": 8, "highcpu": 1}),
    ("n2", (128,), {"standard": 4, "highmem": 6.75}),
    ("n2d", (2, 4, 8, 16, 32, 48, 64, 80, 96), {"standard": 4, "highmem": 8, "highcpu": 1}),
    ("n2d", (128, 224), {"standard": 4, "highcpu": 1}),
    ("n4", (2, 4, 8, 16, 32, 48, 64, 80), {"standard": 4, "highmem": 8, "highcpu": 2}),
    ("n4a", (1, 2, 4, 8, 16, 32, 48, 64), {"standard": 4, "highmem": 8, "highcpu": 2}),
    ("n4d", (2, 4, 8, 16, 32, 48, 64, 80, 96), {"standard": 4, "highmem": 8, "highcpu": 2}),
    ("t2a", (1, 2, 4, 8, 16, 32, 48), {"standard": 4}),
    ("t2d", (1, 2, 4, 8, 16, 32, 48, 60), {"standard": 4}),
    ("c2", (4, 8, 16, 30, 60), {"standard": 4}),
    ("c2d", (2, 4, 8, 16, 32, 56, 112), {"standard": 4, "highmem": 8, "highcpu": 2}),
    ("c3", (4, 8, 22, 44, 88, 176), {"standard": 4, "highmem": 8, "highcpu": 2}),
    ("c3d", (4, 8, 16), {"standard": 4, "highmem": 8, "highcpu": 2}),
    ("c3d", (30, 60, 90, 180, 360), {"standard": 4, "highmem": 8, "highcpu": 59 / 30}),
    ("c4", (2, 4, 8, 16, 24, 32, 48, 96, 144, 192, 288), _C4_MEMORY),
    ("c4n", (2, 4, 8, 16, 24, 48, 96, 192), _C4_MEMORY),
    ("c4a", (1, 2, 4, 8, 16, 32, 48, 64, 72), {"standard": 4, "highmem": 8, "highcpu": 2}),
    ("c4d", (2, 4, 8, 16, 32, 48, 64, 96, 192, 384), {"standard": 3.875, "highmem": 7.875, "highcpu": 1.875}),
    ("m1", (40, 80, 160), {"ultramem": 24.025}),
    ("m3", (32, 64, 128), {"ultramem": 30.5}),
    ("m3", (64, 128), {"megamem": 15.25}),
    *((family, (16, 32, 64), {"hypermem": 15.5}) for family in ("m4", "m4n")),
    *((family, (28,), {"megamem": 93 / 7}) for family in ("m4", "m4n")),
    ("m4", (56, 112, 224), _M4_MEMORY),
    ("m4n", (56, 112), _M4_MEMORY),
    ("h3", (88,), {"standard": 4}),
    ("h4d", (192,), {"standard": 3.75, "highmem": 7.75}),
)
# Name: vCPUs, GB of memory.
_IRREGULAR: dict[str, tuple[int, float]] = {
    "m1-megamem-96": (96, 1433.6),
    "m2-ultramem-208": (208, 5888),
    "m2-ultramem-416": (416, 11776),
    "m2-megamem-416": (416, 5888),
    "m2-hypermem-416": (416, 8832),
    **{f"c3-{kind}-192-metal": (192, gb) for kind, gb in (("highcpu", 512), ("standard", 768), ("highmem", 1536))},
    **{f"c4d-{kind}-384-metal": (384, gb) for kind, gb in (("highcpu", 768), ("standard", 1536), ("highmem", 3072))},
    "c4-standard-288-metal": (288, 1080),
    "c4-highmem-288-metal": (288, 2232),
    "c4a-highmem-96-metal": (96, 768),
    **{
        f"x4-{cpus}-{tb}t-metal": (cpus, 1024 * tb)
        for cpus, tb in ((480, 6), (480, 8), (960, 12), (960, 16), (1440, 24), (1920, 32))
    },
    **{f"x4-megamem-{cpus}-metal": (cpus, 1024 * tb) for cpus, tb in ((960, 16), (1440, 24), (1920, 32))},
    **{f"z3-highmem-{cpus}-standardlssd": (cpus, 8 * cpus) for cpus in (14, 22, 44, 88, 176)},
    **{f"z3-highmem-{cpus}-highlssd": (cpus, 8 * cpus) for cpus in (8, 16, 22, 32, 44, 88)},
    "z3-highmem-192-highlssd-metal": (192, 1536),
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
    **{
        f"g4-standard-{cpus}": (cpus, int(3.75 * cpus), "nvidia-rtx-pro-6000", 1) for cpus in (6, 12, 24)
    },  # Part of one.
    "a2-megagpu-16g": (96, 1360, "nvidia-tesla-a100", 16),
    "a3-edgegpu-8g": (208, 1872, "nvidia-h100-80gb", 8),
    "a3-megagpu-8g": (208, 1872, "nvidia-h100-mega-80gb", 8),
    "a3-ultragpu-8g": (224, 2952, "nvidia-h200-141gb", 8),
    "a4-highgpu-8g": (224, 3968, "nvidia-b200", 8),
    "a4x-highgpu-4g": (140, 884, "nvidia-gb200", 4),
    "a4x-maxgpu-4g-metal": (144, 960, "nvidia-gb300", 4),
    "a3-edgegpu-8g-nolssd": (208, 1872, "nvidia-h100-80gb", 8),
    "a3-ultragpu-8g-nolssd": (224, 2952, "nvidia-h200-141gb", 8),
}
# Name: vCPUs, GB of memory.
_TPU = {
    "ct3-hightpu-4t": (96, 340),
    "ct3p-hightpu-4t": (48, 340),
    **{
        f"{family}-hightpu-{chips}t": (cpus, 48 * chips)
        for family in ("ct5l", "ct5lp")
        for chips, cpus in ((1, 24), (4, 112), (8, 224))
    },
    "ct5p-hightpu-4t": (208, 448),
    "ct6e-standard-1t": (44, 176),
    "ct6e-standard-4t": (180, 720),
    "ct6e-standard-8t": (360, 1440),
    "tpu7x-standard-1t": (56, 240),
    "tpu7x-standard-4t": (224, 960),
}
# Family: the Local SSDs of its standard and highmem types with so many vCPUs.
_LSSD_SERIES = {
    "c3d": {8: 1, 16: 1, 30: 2, 60: 4, 90: 8, 180: 16, 360: 32},
    "c4": {4: 1, 8: 1, 16: 2, 24: 4, 32: 5, 48: 8, 96: 16, 144: 24, 192: 32, 288: 48},
    "c4a": {4: 1, 8: 2, 16: 4, 32: 6, 48: 10, 64: 14, 72: 16},
    "c4d": {8: 1, 16: 1, 32: 2, 48: 4, 64: 6, 96: 8, 192: 16, 384: 32},
}
# The Local SSDs that a type comes with. A type with -lssd in its name is otherwise its namesake.
_LOCAL_SSDS = {
    **{f"a2-ultragpu-{n}g": n for n in (1, 2, 4, 8)},
    **{f"a3-highgpu-{n}g": 2 * n for n in (1, 2, 4, 8)},
    "a3-edgegpu-8g": 16,
    "a3-megagpu-8g": 16,
    "a3-ultragpu-8g": 32,
    "a4-highgpu-8g": 32,
    "a4x-highgpu-4g": 4,
    "a4x-maxgpu-4g-metal": 4,
    **{f"c3-standard-{cpus}-lssd": 2**n for n, cpus in enumerate((4, 8, 22, 44, 88, 176))},
    **{
        f"{family}-{kind}-{cpus}-lssd": count
        for family, sizes in _LSSD_SERIES.items()
        for kind in ("standard", "highmem")
        for cpus, count in sizes.items()
    },
    **{f"c4-{kind}-288-lssd-metal": 6 for kind in ("standard", "highmem")},
    "h4d-highmem-192-lssd": 10,
    **{f"z3-highmem-{cpus}-standardlssd": n for cpus, n in ((14, 1), (22, 2), (44, 3), (88, 6), (176, 12))},
    **{f"z3-highmem-{cpus}-highlssd": n for cpus, n in ((8, 1), (16, 2), (22, 3), (32, 4), (44, 6), (88, 12))},
    "z3-highmem-192-highlssd-metal": 12,
}
_PLATFORMS = {
    "Intel Haswell": ("n1",),
    "Intel Broadwell": ("e2",),
    "Intel Ice Lake": ("m3",),
    "Intel Sapphire Rapids": ("a3", "c3", "h3", "x4", "z3"),
    "Intel Emerald Rapids": ("a4", "c4", "c4n", "m4", "m4n", "n4"),
    "AMD Milan": ("c2d", "n2d", "t2d"),
    "AMD Genoa": ("c3d",),
    "AMD Turin": ("c4d", "g4", "h4d", "n4d"),
    "Ampere Altra": ("t2a",),
    "Google Axion": ("c4a", "n4a"),
    "NVIDIA Grace": ("a4x",),
}
# The most cards that one VM takes.
ACCELERATORS = {
    **{f"nvidia-tesla-{model}{licence}": 4 for model in ("t4", "p4", "p100") for licence in ("", "-vws")},
    **dict.fromkeys(("nvidia-l4-vws", "nvidia-rtx-pro-6000-vws", "ct5l", "ct5lp", "ct6e"), 8),
    **dict.fromkeys(("ct3", "ct3p", "ct5p", "tpu7x"), 4),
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


def is_tpu(machine_type: str) -> bool:
    return family_of(machine_type).startswith(("ct", "tpu"))


def cpu_platform(family: str) -> str:
    return next((platform for platform, families in _PLATFORMS.items() if family in families), "Intel Cascade Lake")


def architecture(family: str) -> str:
    return "ARM64" if cpu_platform(family) in ("Ampere Altra", "Google Axion", "NVIDIA Grace") else "X86_64"


def known_architecture(family: str) -> str | None:
    """A family that only a catalogue file has may be either."""
    is_known = any(family == name for name, *_ in _SERIES) or any(family in each for each in _PLATFORMS.values())
    return architecture(family) if is_known else None


@cache
def predefined() -> dict[str, MachineType]:
    types = [
        MachineType(f"{family}-{kind}-{cpus}", cpus, int(gb * 1024) if family == "n1" else int(gb) * 1024)
        for family, sizes, kinds in _SERIES
        for kind, memory in kinds.items()
        for cpus in sizes
        for gb in [round(cpus * memory, 3)]
    ]
    types += [MachineType(name, cpus, int(gb * 1024), shared_core=True) for name, (cpus, gb) in _SHARED_CORE.items()]
    types += [
        MachineType(name, cpus, gb * 1024, accelerator=accelerator, accelerator_count=count)
        for name, (cpus, gb, accelerator, count) in _ACCELERATED.items()
    ]
    types += [MachineType(name, cpus, int(gb * 1024)) for name, (cpus, gb) in (*_IRREGULAR.items(), *_TPU.items())]
    by_name = {machine.name: machine for machine in types}
    for name, count in _LOCAL_SSDS.items():
        by_name[name] = replace(by_name[name.replace("-lssd", "")], name=name, local_ssds=count)
    return by_name


def is_misspelt(name: str) -> bool:
    """The catalog is not complete, so only a bad custom shape or a kind that no family has is surely wrong."""
    family, kind, *_ = *name.split("-"), ""
    if "custom" in (family, kind):
        return custom(name) is None
    return kind not in _KINDS and any(known.startswith(f"{family}-") for known in predefined())


def as_shown(machine_type: str) -> str:
    """The name that a VM gets. A custom N2 or N2D shape that a predefined type has becomes that type."""
    name = machine_type.rpartition("/")[2]
    if family_of(name) in ("n2", "n2d") and not name.endswith("-ext") and (shape := custom(name)):
        for kind in ("standard", "highmem", "highcpu"):
            twin = predefined().get(f"{family_of(name)}-{kind}-{shape.cpus}")
            if twin and twin.memory_mb == shape.memory_mb:
                return twin.name
    return name


def custom(name: str) -> MachineType | None:
    """None unless the name is a shape that its family allows."""
    shape = _CUSTOM.fullmatch(name)
    if shape is None or (family := shape[1] or "n1") not in _CUSTOM_LIMITS:
        return None
    most_cpus, most_gb = _CUSTOM_LIMITS[family]
    shared, memory = not shape[2].isdigit(), int(shape[3])
    cpus = 2 if shared else int(shape[2])
    valid_cpus = family == "e2" if shared else 0 < cpus <= most_cpus and (cpus == 1 or cpus % 2 == 0 or family == "n4a")
    if not valid_cpus or not memory or memory % 256 or (memory > cpus * most_gb * 1024 and not shape[4]):
        return None
    if family == "g2":  # Only the memory is free: the GPUs go with the number of vCPUs.
        standard = predefined().get(f"g2-standard-{cpus}")
        return standard and replace(standard, name=name, memory_mb=memory)
    return MachineType(name, cpus, memory, shared_core=shared)
