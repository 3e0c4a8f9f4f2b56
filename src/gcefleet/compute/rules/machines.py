"""Rules for a VM's hardware and disks, and for misspelt values."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from gcefleet.compute.capacity.reservation import Reservation
from gcefleet.compute.capacity.resource_policy import ResourcePolicy
from gcefleet.compute.change import Change
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.links import name_of
from gcefleet.compute.properties import PROVISIONING_MODELS, Scheduling, family_of
from gcefleet.compute.rule import Fault, RuleSet
from gcefleet.compute.rules.provisioning import MAINTENANCE, MODEL, SET_TERMINATE
from gcefleet.compute.rules.spec import KNOWN, TPUS, Spec, VmChange, all_but, in_scheduling, spec_of
from gcefleet.compute.templates.template import Template
from gcefleet.model import Block, Enum, Field
from gcefleet.model.blocks import Nested
from gcefleet.model.checks import meant
from gcefleet.model.diff import chains
from gcefleet.model.effects import stop_causes
from gcefleet.terraform.values import Path, is_known

SPELLING_RULES = RuleSet("Spelling")

_GPU_KINDS = ("highgpu", "megagpu", "ultragpu", "edgegpu", "maxgpu")
_KINDS = ("standard", "highcpu", "highmem", "megamem", "ultramem", "hypermem", "micro", "small", "medium")


@SPELLING_RULES.rule("error", Vm, Template)
def provisioning_model_must_exist(change: VmChange) -> Iterator[Fault]:
    """The provisioning model is STANDARD, SPOT, FLEX_START or RESERVATION_BOUND."""
    if (model := spec_of(change).model) and model not in PROVISIONING_MODELS:
        near = meant(model, PROVISIONING_MODELS)
        yield Fault(
            MODEL, f'Did you mean "{near}"?' if near else "Set provisioning_model to one of them, or remove it."
        )


@SPELLING_RULES.rule("error", Vm, Template, ResourcePolicy, Reservation)
def misspelt_choice(change: Change[Any]) -> Iterator[Fault]:
    """A choice among fixed names must be spelt as Google spells it."""
    return _misspelt(change.resource, ())


@SPELLING_RULES.rule("vm-error", Vm, Template, Reservation)
def misspelt_machine_type(change: Change[Any]) -> Iterator[Fault]:
    """A machine type must be spelt as Google spells it."""
    holder = change.resource
    if isinstance(holder, Reservation):
        holder = holder.specific_reservation and holder.specific_reservation.instance_properties
    where: Path = ("specific_reservation", 0, "instance_properties", 0) if holder is not change.resource else ()
    if holder and (right := _respelt(written := name_of(holder.machine_type))) != written:
        yield Fault((*where, "machine_type"), f'Did you mean "{right}"?')


def _misspelt(block: Block, path: Path) -> Iterator[Fault]:
    kind: Any = type(block)  # mypy takes a class for unhashable.
    for field in _with_choices(kind):
        if not (raw := block[field]):
            continue
        if isinstance(field, Nested):
            for index, item in enumerate(field.items(raw)):
                for fault in _misspelt(item, (*path, field.name, index)):
                    # The protocol cannot point into a set.
                    yield fault._replace(path=(*path, field.name)) if field.unordered else fault
        elif (
            isinstance(field, Enum) and isinstance(raw, str) and (near := meant(raw, field.choices)) not in (None, raw)
        ):
            yield Fault((*path, field.name), f'Did you mean "{near}"?')


@cache
def _with_choices(block: type[Block]) -> list[Field[Any]]:
    """The provisioning model has its own rule."""
    leading = (chain for chain in chains(block) if isinstance(chain[-1], Enum) and chain[-1].mode != "output")
    return list(dict.fromkeys(chain[0] for chain in leading if chain[-1].origin is not Scheduling.provisioning_model))


@lru_cache(maxsize=256)
def _respelt(machine: str) -> str:
    tidy = re.sub(r"[-_.\s]+", "-", machine.strip().lower())
    family, _, rest = tidy.partition("-")
    if family not in KNOWN or not re.fullmatch(r"[-a-z0-9]{1,63}", tidy):
        return machine
    if not (parts := re.fullmatch(r"([-a-z]*[a-z])-?([0-9].*)?", rest)):
        return tidy
    kind = meant(parts[1], _GPU_KINDS if family.startswith("a") else _KINDS)
    # One letter tells highcpu from highgpu and hightpu, so such a name is another kind and no slip.
    if kind is None or (kind != parts[1] and re.fullmatch(r"[a-z]+[cgt]pu", parts[1]) and kind[:-3] == parts[1][:-3]):
        return tidy
    return "-".join(filter(None, (family, kind, parts[2])))


HARDWARE_RULES = RuleSet("GPUs and Confidential VMs")

_N1_CARDS = ("nvidia-tesla-t4", "nvidia-tesla-p4", "nvidia-tesla-v100")
# How the names of each technology's machine types begin.
_CONFIDENTIAL = {
    "SEV": ("n2d-", "c2d-", "c3d-", "c4d-", "g4-standard-48"),
    "SEV_SNP": ("n2d-",),
    "TDX": ("c3-standard-", "c4-standard-", "a3-highgpu-1g"),
}


@HARDWARE_RULES.rule("vm-error", Vm, Template)
def gpu_cannot_migrate(change: VmChange) -> Iterator[Fault]:
    """A VM with GPUs cannot migrate."""
    vm = spec_of(change)
    if vm.migrates and vm.has_gpus:
        yield Fault(MAINTENANCE, SET_TERMINATE)


@HARDWARE_RULES.rule("vm-error", Vm, Template)
def gpu_needs_n1(change: VmChange) -> Iterator[Fault]:
    """T4, P4 and V100 GPUs attach only to N1 machines."""
    vm = spec_of(change)
    for index, card in vm.cards.items():
        if name_of(card.type) in _N1_CARDS and vm.family != "n1" and vm.family in KNOWN:
            advice = 'Set an N1 type, such as machine_type = "n1-standard-4", or remove this guest_accelerator.'
            yield Fault(("guest_accelerator", index, "type"), advice)


@HARDWARE_RULES.rule("vm-error", Vm, Template)
def confidential_machine_type(change: VmChange) -> Iterator[Fault]:
    """A Confidential VM needs a machine type that has its technology."""
    vm = spec_of(change)
    if (offered := _CONFIDENTIAL.get(vm.confidential)) and vm.family in KNOWN and not vm.machine.startswith(offered):
        names = ", ".join(f"{start}*" if start.endswith("-") else start for start in offered)
        yield Fault(("machine_type",), f"For {vm.confidential}, set machine_type to one of: {names}.")


@HARDWARE_RULES.rule("vm-error", Vm, Template)
def confidential_cannot_migrate(change: VmChange) -> Iterator[Fault]:
    """A Confidential VM can migrate only with SEV on N2D or C3D."""
    vm = spec_of(change)
    known = vm.confidential in _CONFIDENTIAL and vm.family in KNOWN
    if known and vm.migrates and not (vm.confidential == "SEV" and vm.family in ("n2d", "c3d")):
        yield Fault(MAINTENANCE, SET_TERMINATE)


@HARDWARE_RULES.rule("warning", Vm, Template)
def confidential_needs_milan(change: VmChange) -> Iterator[Fault]:
    """On N2D, SEV_SNP and a migrating SEV VM need the AMD Milan platform."""
    vm = spec_of(change)
    if vm.confidential and vm.family == "n2d":
        migrating = vm.confidential == "SEV" and vm.migrates and vm.cpu_platform in ("", "AMD Rome")
        if migrating or (vm.confidential == "SEV_SNP" and vm.cpu_platform == "AMD Rome"):
            yield Fault(("min_cpu_platform",), 'Set min_cpu_platform = "AMD Milan".')


@HARDWARE_RULES.rule("vm-error", Vm, Template)
def confidential_needs_nvme(change: VmChange) -> Iterator[Fault]:
    """A Confidential VM takes no SCSI disk."""
    vm = spec_of(change)
    for path, interface, _ in vm.disk_interfaces if vm.confidential in _CONFIDENTIAL else ():
        # A template that exists shows SCSI where it was left unset.
        if interface == "SCSI" and path != ("source_instance_template",):
            yield Fault(path, 'Set interface = "NVME".')


@HARDWARE_RULES.rule("vm-error", Vm, Template)
def confidential_takes_no_reservation(change: VmChange) -> Iterator[Fault]:
    """An SEV_SNP or TDX VM cannot use a reservation."""
    vm = spec_of(change)
    if vm.confidential in ("SEV_SNP", "TDX") and vm.targets_a_reservation:
        yield Fault(
            ("reservation_affinity",), 'Remove reservation_affinity, or use confidential_instance_type = "SEV".'
        )


@HARDWARE_RULES.rule("vm-error", Vm, Template)
def tdx_takes_no_sole_tenancy(change: VmChange) -> Iterator[Fault]:
    """A TDX VM cannot run on a sole-tenant node."""
    vm = spec_of(change)
    if vm.confidential == "TDX" and vm.scheduling.node_affinities:
        yield Fault(in_scheduling(Scheduling.node_affinities), "Remove node_affinities from scheduling.")


DISK_RULES = RuleSet("Disks")

_NO_SSD = TPUS | {"e2", "h3", "m2", "m4", "m4n", "n4", "n4a", "n4d", "t2a", "t2d", "x4", "x5"}
_SSD_BY_TYPE = {"c3", "c3d", "c4", "c4a", "c4d", "c4n"}
_TITANIUM = {"a4x", "c4", "c4a", "c4d", "c4n", "g4", "h4d", "z3", "z4d", "z4m"}
# For each possible count of Local SSDs, the largest size that takes it: vCPUs, or on A2 GPUs. None is any size.
_SSD_COUNTS: dict[str, dict[int, int | None]] = {
    "n1": dict.fromkeys((*range(1, 9), 16, 24)),
    "n2": {1: 11, 2: 21, 4: 41, 8: 81, 16: None, 24: None},
    "n2d": {1: 31, 2: 63, 4: 95, 8: None, 16: None, 24: None},
    "c2": {1: 15, 2: 29, 4: 59, 8: None},
    "c2d": {1: 31, 2: 55, 4: 111, 8: None},
    "a2": {1: 1, 2: 2, 4: 4, 8: None},
}
_HYPERDISK_ONLY = {"a4", "a4x", "c4", "c4a", "c4d", "c4n", "g4", "h4d", "m4", "m4n", "n4", "n4a", "n4d"}
_HYPERDISK_ONLY |= {"x4", "x5", "z4d", "z4m", "ct6e", "tpu7x"}
_NOT_ON = {
    "pd-standard": frozenset({"a3", "c3", "c3d", "g2", "h3", "m3", "z3"}),
    "pd-ssd": frozenset({"h3"}),
    "pd-extreme": all_but("m1", "m2", "m3", "n2"),
}


@DISK_RULES.rule("vm-error", Vm, Template)
def local_ssd_machine_type(change: VmChange) -> Iterator[Fault]:
    """Local SSD needs a machine type that takes it."""
    vm = spec_of(change)
    if vm.local_ssds and vm.family in _NO_SSD:
        yield Fault(_first_ssd(vm), f"{vm.family.upper()} takes none. Remove it, or choose a family such as N2.")
    elif vm.local_ssds and vm.family in _SSD_BY_TYPE and "-lssd" not in vm.machine:
        advice = f"Choose a {vm.family.upper()} machine_type that ends in -lssd, which comes with its Local SSDs."
        yield Fault(_first_ssd(vm), advice)


@DISK_RULES.rule("vm-error", Vm, Template)
def local_ssd_count(change: VmChange) -> Iterator[Fault]:
    """The number of Local SSDs must be one that the machine type takes."""
    vm = spec_of(change)
    if not vm.local_ssds or vm.family not in _SSD_COUNTS or vm.machine.startswith("a2-ultragpu"):
        return
    if not (size := re.search(r"-([0-9]{1,4})", vm.machine)):
        return
    allowed = [count for count, largest in _SSD_COUNTS[vm.family].items() if int(size[1]) <= (largest or 9999)]
    if len(vm.local_ssds) == 24 and any(name_of(card.type) == "nvidia-tesla-t4" for card in vm.cards.values()):
        allowed = [count for count in allowed if count != 24]
    if len(vm.local_ssds) not in allowed:
        counts = ", ".join(map(str, allowed))
        yield Fault(
            _first_ssd(vm), f"This VM takes {counts} or none, and has {len(vm.local_ssds)}. Add or remove some."
        )


@DISK_RULES.rule("error", Template)
def local_ssd_must_be_scratch(change: Change[Template]) -> Iterator[Fault]:
    """A disk of type local-ssd must be a scratch disk."""
    for index, disk in enumerate(change.resource.disk):
        if disk.disk_type == "local-ssd" and disk.type != "SCRATCH":
            yield Fault(("disk", index, "type"), 'Add type = "SCRATCH" to this disk.')


@DISK_RULES.rule("error", Vm)
def titanium_ssd_cannot_be_kept(change: Change[Vm]) -> Iterator[Fault]:
    """The data on Titanium SSD cannot be kept through a stop."""
    vm, prior = change.resource, change.prior
    if not (prior and vm.local_ssd_on_stop == "KEEP" and prior.scratch_disk and prior.current_status != "TERMINATED"):
        return
    stops = any(is_known(edit.new[edit.field]) for edit in stop_causes(prior, vm))
    if family_of(prior.machine_type) in _TITANIUM and (stops or vm.desired_status == "TERMINATED"):
        advice = 'This plan stops the VM. Copy the data elsewhere, and then set local_ssd_on_stop = "DISCARD".'
        yield Fault((Vm.local_ssd_on_stop.name,), advice)


@DISK_RULES.rule("vm-error", Vm, Template)
def machine_needs_hyperdisk(change: VmChange) -> Iterator[Fault]:
    """The newer machine families take Hyperdisk, and no Persistent Disk."""
    vm = spec_of(change)
    for path, kind, note in _disk_types(vm) if _takes_only_hyperdisk(vm) else ():
        if kind.startswith("pd-"):
            yield Fault(path, f'{note}This {vm.family.upper()} machine takes no pd-* disk. Use "hyperdisk-balanced".')


@DISK_RULES.rule("vm-error", Vm, Template)
def disk_type_not_offered(change: VmChange) -> Iterator[Fault]:
    """A Persistent Disk must be of a type that the machine family takes."""
    vm = spec_of(change)
    for path, kind, note in () if _takes_only_hyperdisk(vm) else _disk_types(vm):
        if vm.family in _NOT_ON.get(kind, ()):
            yield Fault(path, f'{note}{vm.family.upper()} takes no {kind}. Use "pd-balanced".')


def _first_ssd(vm: Spec) -> Path:
    return vm.local_ssds[0].path[:2]


def _takes_only_hyperdisk(vm: Spec) -> bool:
    return vm.family in _HYPERDISK_ONLY or vm.machine.startswith("a3-ultragpu-")


def _disk_types(vm: Spec) -> list[tuple[Path, str, str]]:
    """Those that are sent, each with a note if it is a default. Where a VM sends none, Google picks one that fits."""
    return [
        (path, name_of(kind), f"Left out, disk_type is {kind}. " * is_default)
        for path, kind, is_default in vm.disk_types
        if isinstance(kind, str)
    ]
