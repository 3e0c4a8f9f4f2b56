"""Rules for reservations, calendar mode included, and the VMs that consume them."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gcefleet.compute.capacity.future_reservation import FutureReservation
from gcefleet.compute.capacity.reservation import Reservation
from gcefleet.compute.change import Change, FleetSoFar
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.links import name_of, region_of, segment
from gcefleet.compute.properties import comes_with_gpus, comes_with_local_ssd
from gcefleet.compute.rule import Fault, RuleSet
from gcefleet.compute.rules.provisioning import ACTION, ADD_ACTION, MAINTENANCE, SET_TERMINATE
from gcefleet.compute.rules.spec import NOT_ON_DEMAND, TPUS, Spec, VmChange, all_but, from_either_side, spec_of
from gcefleet.compute.templates.template import Template
from gcefleet.model import NotYetKnownError

RESERVATION_RULES = RuleSet("Reservations")

_AFFINITY = ("reservation_affinity",)
_SMALL_A3 = ("a3-highgpu-1g", "a3-highgpu-2g", "a3-highgpu-4g")
_NEVER_BOUND = all_but("a3", "a4", "a4x", "h4d", *TPUS)
_NOT_RESERVABLE = (*NOT_ON_DEMAND, *_SMALL_A3, *(f"{family}-" for family in TPUS))
_ANY_PLATFORM = ("", "automatic", "any cpu platform")


@RESERVATION_RULES.rule("error", Vm, Template)
def reservation_bound_needs_reservation(change: VmChange) -> Iterator[Fault]:
    """A reservation-bound VM must name its reservation."""
    vm = spec_of(change)
    if vm.model == "RESERVATION_BOUND" and not vm.targets_a_reservation:
        advice = 'Add reservation_affinity with type = "SPECIFIC_RESERVATION" and a specific_reservation block.'
        yield Fault(_AFFINITY, advice)


@RESERVATION_RULES.rule("warning", Vm, Template)
def reservation_bound_machine_type(change: VmChange) -> Iterator[Fault]:
    """RESERVATION_BOUND is offered only for A4X, A4, 8-GPU A3, H4D and TPU machines."""
    vm = spec_of(change)
    if vm.model == "RESERVATION_BOUND" and (vm.family in _NEVER_BOUND or vm.machine in _SMALL_A3):
        yield Fault(("machine_type",), 'To consume an ordinary reservation, set provisioning_model = "STANDARD".')


@RESERVATION_RULES.rule("warning", Vm, Template)
def reservation_bound_must_end(change: VmChange) -> Iterator[Fault]:
    """A reservation-bound VM should have a termination action, and should not migrate."""
    vm = spec_of(change)
    if vm.model == "RESERVATION_BOUND":
        if not vm.scheduling.instance_termination_action:
            yield Fault(ACTION, ADD_ACTION)
        if vm.migrates:
            yield Fault(MAINTENANCE, SET_TERMINATE)


@RESERVATION_RULES.rule("error", Vm, Template)
def specific_reservation_needs_name(change: VmChange) -> Iterator[Fault]:
    """SPECIFIC_RESERVATION needs a key and the name of a reservation."""
    vm = spec_of(change)
    if vm.targets_a_reservation and not ((named := vm.affinity.specific_reservation) and named.key and named.values):
        advice = 'Add a specific_reservation block with key = "compute.googleapis.com/reservation-name" and values.'
        yield Fault((*_AFFINITY, 0, "type"), advice)


@RESERVATION_RULES.rule("vm-error", Vm, Template, Reservation, spans=True)
def named_reservation_must_be_specific(change: Change[Any]) -> Iterator[Fault]:
    """A VM can name only a reservation that has specific_reservation_required."""

    def check(vm: Spec, reservation: Reservation) -> Iterator[Fault]:
        if vm.targets_a_reservation and not reservation.specific_reservation_required:
            advice = 'Add specific_reservation_required = true to the reservation, or use type = "ANY_RESERVATION".'
            yield Fault(_AFFINITY, advice)

    # Google takes a new reservation, whatever VMs may name it already.
    yield from from_either_side(change, Reservation, check, () if change.action == "create" else (Vm,))


@RESERVATION_RULES.rule("warning", Vm, Template, Reservation, spans=True)
def vm_must_match_reservation(change: Change[Any]) -> Iterator[Fault]:
    """A VM must match the reservation that it names in zone, machine type, CPU platform, GPUs and Local SSD."""

    def check(vm: Spec, reservation: Reservation) -> Iterator[Fault]:
        for what in _mismatches(vm, reservation) if vm.targets_a_reservation else ():
            yield Fault(_AFFINITY, f"Give the VM and the reservation the same {what}.")

    yield from from_either_side(change, Reservation, check)


@RESERVATION_RULES.rule("warning", Reservation)
def reservation_size(change: Change[Reservation]) -> Iterator[Fault]:
    """A reservation holds at most 1,000 VMs."""
    if (reserved := change.resource.specific_reservation) and reserved.count > 1000:
        yield Fault(("specific_reservation", 0, "count"), "Set count = 1000, and reserve the rest in another.")


@RESERVATION_RULES.rule("warning", Reservation)
def reservation_machine_type(change: Change[Reservation]) -> Iterator[Fault]:
    """An ordinary reservation cannot hold A4X, A4, A3 Ultra, A3 High with under 8 GPUs, or recent TPUs."""
    shape = (reserved := change.resource.specific_reservation) and reserved.instance_properties
    if shape and shape.machine_type.startswith(_NOT_RESERVABLE):
        advice = "Ask for this machine_type through a future reservation or Flex-start instead."
        yield Fault(("specific_reservation", 0, "instance_properties", 0, "machine_type"), advice)


def _mismatches(vm: Spec, reservation: Reservation) -> Iterator[str]:
    zones = vm.resource.raw.get("zone"), reservation[Reservation.zone]
    if len({name_of(zone) for zone in zones if zone and isinstance(zone, str)}) > 1:
        yield "zone"
    if not (shape := (reserved := reservation.specific_reservation) and reserved.instance_properties):
        return
    if name_of(shape.machine_type) != vm.machine:
        yield "machine_type"
        return
    # Google fills in a reservation's platform, so one that is unset on either side tells nothing.
    if len({shape.min_cpu_platform.lower(), vm.cpu_platform.lower()}.difference(_ANY_PLATFORM)) > 1:
        yield "min_cpu_platform"
    cards = {name_of(card.accelerator_type): card.accelerator_count for card in shape.guest_accelerators}
    if not comes_with_gpus(vm.machine) and cards != {name_of(card.type): card.count for card in vm.cards.values()}:
        yield "type and count of GPUs"
    if not comes_with_local_ssd(vm.machine) and len(shape.local_ssds) != len(vm.local_ssds):
        yield "number of Local SSDs"


CALENDAR_RULES = RuleSet("Calendar reservations")

_BIND = 'Set provisioning_model = "RESERVATION_BOUND" in'


@CALENDAR_RULES.rule("error", Vm, Template, FutureReservation, spans=True)
def calendar_reservation_needs_bound(change: Change[Any]) -> Iterator[Fault]:
    """A VM that names a calendar or dense reservation must be RESERVATION_BOUND."""
    if (fleet := change.fleet) is None:
        return
    if not isinstance(future := change.resource, FutureReservation):
        if any(_is_unbound(change, each.after) for each in fleet.of_collection(FutureReservation.collection)):
            yield Fault(("reservation_affinity",), f"{_BIND} its scheduling block.")
    elif isinstance(fleet, FleetSoFar):  # These were planned too early to see it.
        for user in (*fleet.of_collection(Vm.collection), *fleet.of_collection(Template.collection)):
            earlier = user.action == "update" and fleet.as_it_was(user)
            is_news = user.action not in ("none", "delete") and not (earlier and _is_unbound(earlier, future))
            if is_news and _is_unbound(user, future):
                name = user.resource.raw["name"]
                yield Fault((), f"{_BIND} {name if isinstance(name, str) else 'the VM or template that names it'}.")


def _is_unbound(user: Change[Any], future: FutureReservation | None) -> bool:
    with suppress(NotYetKnownError):
        if future and (future[FutureReservation.reservation_mode] == "CALENDAR" or future.deployment_type == "DENSE"):
            vm = Spec(user)
            named = vm.targets_a_reservation and vm.affinity.specific_reservation
            if named and vm.model != "RESERVATION_BOUND":
                return any(_means(link, user.resource.raw, future) for link in named.values)
    return False


def _means(link: str, holder: dict[str, Any], future: FutureReservation) -> bool:
    """A link may go on to name a block of the reservation."""
    project, zone, region = (holder.get(part) for part in ("project", "zone", "region"))
    there = name_of(future.zone)
    pairs = ((segment(link, "projects") or project, name_of(future.project)), (zone, there), (region, region_of(there)))
    if any(isinstance(own, str) and own and name_of(own) != other for own, other in pairs):
        return False
    return (segment(link, "reservations") or link.partition("/")[0]) == future.reservation_name
