"""What each machine family cannot do. A template may say any of it; the VM is refused.

Only families known to lack a feature are named, so that a newer one gets through.
"""

from gcefleet.emulator.catalog import Catalog, machines
from gcefleet.emulator.documents import Json, dig
from gcefleet.emulator.errors import bad_request
from gcefleet.emulator.fields import NAME, Fields
from gcefleet.emulator.links import last_segment
from gcefleet.emulator.rules.instances import check_discards_local_ssd, is_compact, is_preemptible

_N1_GPUS = ("nvidia-tesla-t4", "nvidia-tesla-p4", "nvidia-tesla-v100")
_NO_COMPACT_PLACEMENT = ("e2", "n1", "t2a", "t2d")
_CONFIDENTIAL_MACHINES = {
    "SEV": ("n2d-", "c2d-", "c3d-", "c4d-", "g4-standard-48"),
    "SEV_SNP": ("n2d-",),
    "TDX": ("c3-standard-", "c4-standard-", "a3-highgpu-1g"),
}
_NO_LOCAL_SSD = ("e2", "h3", "m2", "m4", "m4n", "n4", "n4a", "n4d", "t2a", "t2d", "x4", "x5", "ct5p", "ct6e", "tpu7x")
_LOCAL_SSD_ONLY_ON_LSSD_TYPES = ("c3", "c3d", "c4", "c4a", "c4d", "c4n")
# Family: the possible counts, and the least count from each number of vCPUs up.
_LOCAL_SSD_COUNTS: dict[str, tuple[tuple[int, ...], dict[int, int]]] = {
    "n1": ((1, 2, 3, 4, 5, 6, 7, 8, 16, 24), {}),
    "n2": ((1, 2, 4, 8, 16, 24), {12: 2, 22: 4, 42: 8, 82: 16}),
    "n2d": ((1, 2, 4, 8, 16, 24), {32: 2, 64: 4, 96: 8}),
    "c2": ((1, 2, 4, 8), {16: 2, 30: 4, 60: 8}),
    "c2d": ((1, 2, 4, 8), {32: 2, 56: 4, 112: 8}),
    "a2": ((1, 2, 4, 8), {24: 2, 48: 4, 96: 8}),
}
_TITANIUM_SSD = ("a4x", "c4", "c4a", "c4d", "c4n", "g4", "h4d", "z3", "z4d", "z4m")
_HYPERDISK_ONLY = (
    *("a3-ultragpu-", "a4-", "a4x-", "c4-", "c4a-", "c4d-", "c4n-", "g4-", "h4d-", "m4-", "m4n-", "n4-", "n4a-"),
    *("n4d-", "x4-", "x5-", "z4d-", "z4m-", "ct6e-", "tpu7x-"),
)
_UNSUPPORTED_DISK_TYPES = {"pd-standard": ("a3", "c3", "c3d", "g2", "h3", "m3", "z3"), "pd-ssd": ("h3",)}


def has_gpu(properties: Fields) -> bool:
    attached = any(entry.get("acceleratorCount") for entry in properties.each("guestAccelerators"))
    return attached or machines.family_of(properties.get("machineType")) in machines.GPU_FAMILIES


def check_machine(vm: Fields, policies: list[Json], catalog: Catalog) -> None:
    machine = last_segment(vm.get("machineType"))
    family = machines.family_of(machine)
    shape = catalog.machine(machine)
    unknown = shape is None and (machines.is_misspelt(machine) or not NAME.fullmatch(machine))
    vm.refuse("machineType", unknown, f"Machine type with name '{machine}' does not exist in this zone.")
    preemptible = is_preemptible(vm.part("scheduling"))
    migrates = vm.get("scheduling.onHostMaintenance") == "MIGRATE"
    if family == "e2" and not migrates and not preemptible:
        raise bad_request("e2 instances do not support onHostMaintenance=TERMINATE unless they are preemptible.")
    if preemptible and (family == "a4x" or machine.endswith("-metal")):
        raise bad_request("Preemptible VMs are not supported for this VM family.")
    if migrates and (has_gpu(vm) or (shape and shape.accelerator)):
        raise bad_request("Instances with guest accelerators do not support live migration.")
    for accelerator in vm.each("guestAccelerators"):
        gpu = last_segment(accelerator.get("acceleratorType"))
        if gpu in _N1_GPUS and family != "n1" and accelerator.get("acceleratorCount"):
            raise bad_request(f"[{machine}, {gpu}] features are not compatible for creating instance.")
    vm.refuse(
        "resourcePolicies",
        family in _NO_COMPACT_PLACEMENT and any(is_compact(p.get("groupPlacementPolicy", {})) for p in policies),
        f"Machine type {machine} does not support compact placement.",
    )
    _check_confidential(vm, machine, migrates)
    _check_local_ssds(vm, machine, family, shape)
    _check_disk_types(vm, machine, family)


def check_architecture(machine: str, boot_disk: Json) -> None:
    """A disk that names no architecture boots anywhere."""
    needed, actual = (
        machines.known_architecture(machines.family_of(last_segment(machine))),
        boot_disk.get("architecture"),
    )
    if needed and actual in ("X86_64", "ARM64") and actual != needed:
        raise bad_request(
            f"Requested boot disk architecture ({actual}) is not compatible with machine type architecture ({needed})."
        )


def _check_confidential(vm: Fields, machine: str, migrates: bool) -> None:
    config = vm.part("confidentialInstanceConfig")
    technology = config.get("confidentialInstanceType", "SEV" if config.get("enableConfidentialCompute") else None)
    if technology not in _CONFIDENTIAL_MACHINES:
        return
    supported = machine.startswith(_CONFIDENTIAL_MACHINES[technology])
    vm.refuse("machineType", not supported, f"This machine type does not support {technology}.")
    can_migrate = technology == "SEV" and machine.startswith(("n2d-", "c3d-"))
    vm.refuse("scheduling.onHostMaintenance", migrates and not can_migrate, "This Confidential VM cannot migrate.")
    vm.refuse(
        "reservationAffinity",
        technology != "SEV" and vm.get("reservationAffinity.consumeReservationType") == "SPECIFIC_RESERVATION",
        f"{technology} VMs cannot use a reservation.",
    )
    vm.refuse(
        "scheduling.nodeAffinities",
        technology == "TDX" and vm.get("scheduling.nodeAffinities"),
        "TDX VMs cannot use sole tenancy.",
    )
    for disk in vm.each("disks"):
        disk.refuse("interface", disk.get("interface") == "SCSI", "Confidential VMs need NVME disks.")


def _check_local_ssds(vm: Fields, machine: str, family: str, shape: machines.MachineType | None) -> None:
    if shape and shape.local_ssds:
        check_discards_local_ssd(vm.part("scheduling"))
    count = sum(disk.get("type") == "SCRATCH" for disk in vm.each("disks"))
    if not count:
        return
    unsupported = family in _NO_LOCAL_SSD or (shape and shape.shared_core)
    if unsupported or (family in _LOCAL_SSD_ONLY_ON_LSSD_TYPES and "-lssd" not in machine):
        raise bad_request(f"[{machine}, local-ssd] features are not compatible for creating instance.")
    if family in _LOCAL_SSD_COUNTS and shape:
        counts, floors = _LOCAL_SSD_COUNTS[family]
        floor = max((least for cpus, least in floors.items() if shape.cpus >= cpus), default=1)
        allowed = [0, *(option for option in counts if option >= floor)]
        if count == 24 and any("tesla-t4" in gpu.get("acceleratorType") for gpu in vm.each("guestAccelerators")):
            allowed = [option for option in allowed if option != 24]
        if count not in allowed:
            raise bad_request(
                f"Number of local SSDs for an instance of type {machine} should be one of {allowed}, "
                f"while [{count}] is requested"
            )


def _check_disk_types(vm: Fields, machine: str, family: str) -> None:
    for disk in vm.each("disks"):
        disk_type = last_segment(disk.get("initializeParams.diskType", ""))
        if (
            (disk_type.startswith("pd-") and machine.startswith(_HYPERDISK_ONLY))
            or family in _UNSUPPORTED_DISK_TYPES.get(disk_type, ())
            or (disk_type == "pd-extreme" and family not in ("m1", "m2", "m3", "n2"))
        ):
            raise bad_request(f"[{disk_type}, {machine}] features are not compatible for creating instance.")


def default_disk_type(machine: str) -> str:
    if machine.startswith((*_HYPERDISK_ONLY, "a3-", "h3-", "z3-")):
        return "hyperdisk-balanced"
    return "pd-balanced" if machines.family_of(machine) in _UNSUPPORTED_DISK_TYPES["pd-standard"] else "pd-standard"


def can_keep_local_ssd(machine: str) -> bool:
    return machines.family_of(machine) not in _TITANIUM_SSD


def is_confidential(properties: Json) -> bool:
    config = dig(properties, "confidentialInstanceConfig", {})
    return bool(config.get("enableConfidentialCompute") or config.get("confidentialInstanceType"))


def check_suspendable(vm: Json) -> None:
    if has_gpu(Fields(vm)) or is_confidential(vm):
        raise bad_request("Instances with GPUs and Confidential VMs cannot be suspended.")
