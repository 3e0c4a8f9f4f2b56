"""A VM or a template as the rules see it, and the machine families that they name."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeAlias, TypeVar

from gcefleet.compute.change import Change
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.links import name_of
from gcefleet.compute.properties import (
    Accelerator,
    Confidential,
    ReservationAffinity,
    Scheduling,
    comes_with_gpus,
    comes_with_local_ssd,
    family_of,
)
from gcefleet.compute.resource import Managed
from gcefleet.compute.rule import Fault
from gcefleet.compute.templates.template import DEFAULT_DISK_TYPE, Disk, Template
from gcefleet.model import Block, Field, NotYetKnownError
from gcefleet.terraform.values import UNKNOWN, Path

TPUS = frozenset({"ct5p", "ct6e", "tpu7x"})
KNOWN = TPUS | {
    *("a2", "a3", "a4", "a4x", "g2", "g4"),
    *("c2", "c2d", "c3", "c3d", "c4", "c4a", "c4d", "c4n", "h3", "h4d"),
    *("e2", "f1", "g1", "n1", "n2", "n2d", "n4", "n4a", "n4d", "t2a", "t2d"),
    *("m1", "m2", "m3", "m4", "m4n", "x4", "x5", "z3", "z4d", "z4m"),
}
# Google hands these out only through Spot, Flex-start or its own kinds of reservation.
NOT_ON_DEMAND = ("a4x-", "a4-", "a3-ultragpu-")


def all_but(*families: str) -> frozenset[str]:
    return KNOWN.difference(families)


B = TypeVar("B", bound=Block)
M = TypeVar("M", bound=Managed)

VmChange: TypeAlias = Change[Vm | Template]

_FROM_TEMPLATE = "source_instance_template"


class Setting(NamedTuple):
    path: Path
    value: Any  # It may be null or unknown.
    is_default: bool = False


def in_scheduling(field: Field[Any]) -> Path:
    return Vm.scheduling.name, 0, field.name


class Spec:
    """What a new VM leaves to its template is unknown, unless the plan has that template."""

    def __init__(self, change: VmChange) -> None:
        self.change, self.resource = change, change.resource
        self._inherits = _FROM_TEMPLATE in self.resource.raw and change.prior is None

    @cached_property
    def machine(self) -> str:
        return name_of(self._source(Vm.machine_type).machine_type)

    @cached_property
    def family(self) -> str:
        return "n1" if self.machine.startswith("custom-") else family_of(self.machine)

    @cached_property
    def scheduling(self) -> Scheduling:
        return self._block(self._source(Vm.scheduling).scheduling, Scheduling, Vm.scheduling)

    @cached_property
    def model(self) -> str:
        return self.scheduling.provisioning_model

    @property
    def preemptible(self) -> bool:
        """Either setting says so, even while the other is unknown."""
        return self.scheduling[Scheduling.preemptible] is True or self.model == "SPOT" or self.scheduling.preemptible

    @property
    def standard(self) -> bool:
        return self.model in ("", "STANDARD") and not self.preemptible

    @cached_property
    def migrates(self) -> bool:
        """Only if it says so: providers differ in what they send when it does not."""
        return self.scheduling.on_host_maintenance == "MIGRATE"

    @property
    def has_time_limit(self) -> bool:
        return bool(self.scheduling.max_run_duration or self.scheduling.termination_time)

    @property
    def affinity(self) -> ReservationAffinity:
        field = Vm.reservation_affinity
        return self._block(self._source(field).reservation_affinity, ReservationAffinity, field)

    @property
    def targets_a_reservation(self) -> bool:
        return self.affinity.type == "SPECIFIC_RESERVATION"

    @property
    def cpu_platform(self) -> str:
        return self._source(Vm.min_cpu_platform).min_cpu_platform

    @cached_property
    def confidential(self) -> str:
        """The technology, or "". A type counts whatever enable_confidential_compute says."""
        field = Vm.confidential_instance_config
        config = self._block(self._source(field).confidential_instance_config, Confidential, field)
        return config.confidential_instance_type or ("SEV" if config.enable_confidential_compute else "")

    @cached_property
    def cards(self) -> dict[int, Accelerator]:
        """By the position of their block."""
        return {at: card for at, card in enumerate(self._source(Vm.guest_accelerator).guest_accelerator) if card.count}

    @property
    def has_gpus(self) -> bool:
        return comes_with_gpus(self.machine) or bool(self.cards)

    @cached_property
    def local_ssds(self) -> list[Setting]:
        """The interface of each one that is asked for. Those that came with the machine type are left out."""
        source, prior = self._source(Vm.scratch_disk), self.change.prior
        if isinstance(source, Template):
            scratch = (index for index, disk in enumerate(source.disk) if disk.type == "SCRATCH")
            return [self._of_disk(source, index, "interface") for index in scratch]
        if prior and comes_with_local_ssd(prior.machine_type):
            return []
        disks = enumerate(source.scratch_disk)
        return [Setting(("scratch_disk", index, "interface"), disk.raw["interface"]) for index, disk in disks]

    @property
    def disk_types(self) -> list[Setting]:
        source = self._source(Vm.boot_disk)
        if isinstance(source, Template):
            stated = zip(self._of_disks(source, "disk_type"), source.disk, strict=False)
            return [
                each if each.value or disk[Disk.source] else Setting(each.path, DEFAULT_DISK_TYPE, is_default=True)
                for each, disk in stated
            ]
        new = source.boot_disk and source.boot_disk.initialize_params
        return [Setting(("boot_disk", 0, "initialize_params", 0, "type"), new.raw["type"])] if new else []

    @property
    def disk_interfaces(self) -> Iterator[Setting]:
        source = self._source(Vm.boot_disk)
        if isinstance(source, Template):
            yield from self._of_disks(source, "interface")
        elif source.boot_disk:
            yield Setting(("boot_disk", 0, "interface"), source.boot_disk.raw["interface"])
        yield from self.local_ssds

    def _of_disks(self, template: Template, name: str) -> list[Setting]:
        """A VM is sure to inherit only the boot disk, since it can override the others by kind."""
        count = len(template.disk) if template is self.resource else min(len(template.disk), 1)
        return [self._of_disk(template, index, name) for index in range(count)]

    def _of_disk(self, template: Template, index: int, name: str) -> Setting:
        path = ("disk", index, name) if template is self.resource else (_FROM_TEMPLATE,)
        return Setting(path, template.disk[index].raw[name])

    def _source(self, field: Field[Any]) -> Vm | Template:
        if not self._inherits or self.resource[field] is UNKNOWN or self.resource[field]:
            return self.resource
        if len(templates := self.change.uses(Template)) != 1:
            raise NotYetKnownError(field.name)
        return templates[0].resource

    def _block(self, found: B | None, kind: type[B], field: Field[Any]) -> B:
        if found and self._inherits and self.resource[field]:
            # It overrides part of the template's block, and providers differ in what they do with the rest.
            return kind({name: UNKNOWN if raw is None or raw == [] else raw for name, raw in found.raw.items()})
        return found or kind()


@lru_cache(maxsize=4)  # Each rule in turn asks about the same change.
def spec_of(change: VmChange) -> Spec:
    return Spec(change)


def from_either_side(
    change: Change[Any],
    kind: type[M],
    check: Callable[[Spec, M], Iterator[Fault]],
    users: tuple[type[Vm | Template], ...] = (Vm, Template),
) -> Iterator[Fault]:
    """Holds a VM against a resource that it uses. A VM that changes reports the pair, and otherwise that resource."""
    if not isinstance(change.resource, kind):
        for used in change.uses(kind):
            yield from check(spec_of(change), used.resource)
        return
    for user in (user for each in users for user in change.users(each) if user.action == "none"):
        with suppress(NotYetKnownError):
            for fault in check(Spec(user), change.resource):
                yield Fault((), f"This no longer suits a VM or template that uses it. {fault.advice}")
