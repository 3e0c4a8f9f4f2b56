"""What comes with a machine type. A family that is not named here brings nothing."""

_WITH_GPUS = ("a2", "a3", "a4", "a4x", "g2", "g4")
_WITH_LOCAL_SSD = ("a2-ultragpu-", "a3-", "a4-", "a4x-", "z3-")


def family_of(machine_type: str) -> str:
    return machine_type.rpartition("/")[2].partition("-")[0]


def comes_with_gpus(machine_type: str) -> bool:
    return family_of(machine_type) in _WITH_GPUS


def comes_with_local_ssd(machine_type: str) -> bool:
    name = machine_type.rpartition("/")[2]
    return name.startswith(_WITH_LOCAL_SSD) or "lssd" in name
