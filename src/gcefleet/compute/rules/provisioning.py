"""Rules for how a VM gets its capacity, and when it ends."""

from collections.abc import Iterator
from datetime import datetime

from gcefleet.compute.capacity.reservation import instant
from gcefleet.compute.change import Change
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.properties import Scheduling, comes_with_local_ssd
from gcefleet.compute.rule import Fault, RuleSet
from gcefleet.compute.rules.spec import NOT_ON_DEMAND, TPUS, VmChange, all_but, in_scheduling, spec_of
from gcefleet.compute.templates.template import Template

SCHEDULING_RULES = RuleSet("Spot VMs and maintenance")

MAINTENANCE = in_scheduling(Scheduling.on_host_maintenance)
MODEL = in_scheduling(Scheduling.provisioning_model)
SET_TERMINATE = 'Set on_host_maintenance = "TERMINATE" in scheduling.'

_HOUR = 3600


@SCHEDULING_RULES.rule("error", Vm, Template)
def spot_cannot_restart(change: VmChange) -> Iterator[Fault]:
    """A Spot or preemptible VM cannot restart automatically."""
    vm = spec_of(change)
    if vm.scheduling.automatic_restart and vm.preemptible:
        advice = "Add automatic_restart = false to scheduling, since the default is true."
        yield Fault(in_scheduling(Scheduling.automatic_restart), advice)


@SCHEDULING_RULES.rule("error", Vm, Template)
def spot_cannot_migrate(change: VmChange) -> Iterator[Fault]:
    """A Spot or preemptible VM cannot migrate."""
    vm = spec_of(change)
    if vm.migrates and vm.preemptible:
        yield Fault(MAINTENANCE, SET_TERMINATE)


@SCHEDULING_RULES.rule("error", Vm, Template)
def preemptible_needs_spot_model(change: VmChange) -> Iterator[Fault]:
    """A preemptible VM takes no provisioning model but SPOT."""
    vm = spec_of(change)
    if vm.scheduling.preemptible and vm.model in ("STANDARD", "FLEX_START", "RESERVATION_BOUND"):
        yield Fault(MODEL, 'Set provisioning_model = "SPOT", or preemptible = false.')


@SCHEDULING_RULES.rule("warning", Vm, Template)
def spot_needs_preemptible(change: VmChange) -> Iterator[Fault]:
    """A Spot VM should be marked preemptible."""
    vm = spec_of(change)
    if vm.model == "SPOT" and not vm.scheduling.preemptible:
        yield Fault(MODEL, "Google may refuse SPOT beside preemptible = false. Add preemptible = true to scheduling.")


@SCHEDULING_RULES.rule("error", Vm, Template)
def preemption_notice_needs_spot(change: VmChange) -> Iterator[Fault]:
    """Only a Spot VM takes a preemption notice."""
    vm = spec_of(change)
    if (notice := vm.scheduling.preemption_notice_duration) and notice.seconds and vm.model != "SPOT":
        advice = 'Remove preemption_notice_duration, or set provisioning_model = "SPOT".'
        yield Fault(in_scheduling(Scheduling.preemption_notice_duration), advice)


@SCHEDULING_RULES.rule("vm-error", Vm, Template)
def spot_machine_type(change: VmChange) -> Iterator[Fault]:
    """A4X and bare metal machines cannot be Spot or preemptible."""
    vm = spec_of(change)
    if (vm.family == "a4x" or vm.machine.endswith("-metal")) and vm.preemptible:
        yield Fault(MODEL, 'Choose another machine_type, or remove preemptible and provisioning_model = "SPOT".')


@SCHEDULING_RULES.rule("warning", Vm, Template)
def standard_machine_type(change: VmChange) -> Iterator[Fault]:
    """A4X, A4 and A3 Ultra machines are not offered with the standard provisioning model."""
    vm = spec_of(change)
    if vm.machine.startswith(NOT_ON_DEMAND) and vm.standard:
        others = "" if vm.family == "a4x" else ', "FLEX_START" or "SPOT"'
        yield Fault(MODEL, f'Set provisioning_model = "RESERVATION_BOUND"{others} in scheduling.')


@SCHEDULING_RULES.rule("vm-error", Vm, Template)
def e2_must_migrate(change: VmChange) -> Iterator[Fault]:
    """An E2 VM takes TERMINATE only when it is Spot or preemptible."""
    vm = spec_of(change)
    if vm.family == "e2" and vm.scheduling.on_host_maintenance == "TERMINATE" and not vm.preemptible:
        advice = 'Set on_host_maintenance = "MIGRATE", or choose' if vm.standard else "Choose"
        yield Fault(MAINTENANCE, f"{advice} a machine_type of another family.")


@SCHEDULING_RULES.rule("error", Vm, Template)
def host_error_timeout_range(change: VmChange) -> Iterator[Fault]:
    """A host error timeout is 90 to 330 seconds, in steps of 30."""
    if (seconds := spec_of(change).scheduling.host_error_timeout_seconds) and seconds not in range(90, 331, 30):
        nearest = min(max(round(seconds / 30) * 30, 90), 330)
        advice = f"Set host_error_timeout_seconds = {nearest}, or remove it."
        yield Fault(in_scheduling(Scheduling.host_error_timeout_seconds), advice)


@SCHEDULING_RULES.rule("error", Vm, Template)
def ssd_recovery_timeout_range(change: VmChange) -> Iterator[Fault]:
    """A Local SSD recovery timeout is 0 to 168 whole hours."""
    timeout = spec_of(change).scheduling.local_ssd_recovery_timeout
    if timeout and timeout.seconds not in range(0, 168 * _HOUR + 1, _HOUR):
        advice = f"Set seconds to a multiple of {_HOUR}, at most {168 * _HOUR}."
        yield Fault(in_scheduling(Scheduling.local_ssd_recovery_timeout), advice)


TIME_LIMIT_RULES = RuleSet("Time limits")

ACTION = in_scheduling(Scheduling.instance_termination_action)
DURATION = in_scheduling(Scheduling.max_run_duration)
ADD_ACTION = 'Add instance_termination_action = "DELETE" or "STOP" to scheduling.'
DAY = 86400

_END = in_scheduling(Scheduling.termination_time)


@TIME_LIMIT_RULES.rule("error", Vm, Template)
def termination_action_needs_cause(change: VmChange) -> Iterator[Fault]:
    """A termination action needs a time limit, or a provisioning model other than STANDARD."""
    vm = spec_of(change)
    if vm.scheduling.instance_termination_action and vm.model in ("", "STANDARD") and not vm.has_time_limit:
        cause = 'provisioning_model = "SPOT"' if vm.preemptible else "a max_run_duration block"
        yield Fault(ACTION, f"Remove instance_termination_action, or add {cause} to scheduling.")


@TIME_LIMIT_RULES.rule("error", Vm, Template)
def time_limit_needs_action(change: VmChange) -> Iterator[Fault]:
    """A time limit needs a termination action, except on a Spot VM."""
    vm = spec_of(change)
    if vm.has_time_limit and vm.model not in ("SPOT", "FLEX_START") and not vm.scheduling.instance_termination_action:
        yield Fault(ACTION, ADD_ACTION)


@TIME_LIMIT_RULES.rule("error", Vm, Template)
def run_duration_range(change: VmChange) -> Iterator[Fault]:
    """A run duration is 30 seconds to 120 days."""
    vm = spec_of(change)
    if (limit := vm.scheduling.max_run_duration) and not 30 <= limit.seconds <= 120 * DAY and vm.model != "FLEX_START":
        yield Fault(DURATION, f"Set seconds to between 30 and {120 * DAY}, or remove max_run_duration.")


@TIME_LIMIT_RULES.rule("warning", Vm, Template)
def one_time_limit(change: VmChange) -> Iterator[Fault]:
    """A run duration and a termination time are alternatives."""
    scheduling = spec_of(change).scheduling
    if scheduling.max_run_duration and scheduling.termination_time:
        yield Fault(_END, "Remove either max_run_duration or termination_time.")


@TIME_LIMIT_RULES.rule("error", Vm, Template)
def termination_time_format(change: VmChange) -> Iterator[Fault]:
    """A termination time is an RFC 3339 timestamp."""
    if (text := spec_of(change).scheduling.termination_time) and not _moment(text):
        yield Fault(_END, 'Give a date, a time and an offset, as in termination_time = "2040-01-31T18:00:00Z".')


@TIME_LIMIT_RULES.rule("error", Vm, Template)
def termination_time_in_future(change: VmChange) -> Iterator[Fault]:
    """A termination time must be in the future when it is set, and when the VM starts."""
    text, prior, vm = spec_of(change).scheduling.termination_time, change.prior, change.resource
    if not (text and change.now and (end := _moment(text)) and end <= change.now):
        return
    kept = prior and prior.scheduling and _moment(prior.scheduling.termination_time) == end
    stopped = isinstance(prior, Vm) and prior.current_status == "TERMINATED" and change.action == "update"
    if not kept or (stopped and vm[Vm.desired_status] == "RUNNING"):
        yield Fault(_END, "That time has passed. Set a later termination_time, or use max_run_duration instead.")


@TIME_LIMIT_RULES.rule("error", Vm, Template)
def preemptible_takes_no_time_limit(change: VmChange) -> Iterator[Fault]:
    """A preemptible VM takes a time limit only as a Spot VM."""
    vm = spec_of(change)
    if vm.scheduling.preemptible and not vm.model and vm.has_time_limit:
        advice = 'Add provisioning_model = "SPOT" to scheduling, or remove the time limit.'
        yield Fault(in_scheduling(Scheduling.preemptible), advice)


@TIME_LIMIT_RULES.rule("error", Vm, Template)
def timed_stop_discards_local_ssd(change: VmChange) -> Iterator[Fault]:
    """A VM that stops at its time limit must discard its Local SSD data."""
    vm = spec_of(change)
    if not vm.has_time_limit or ((stop := vm.scheduling.on_instance_stop_action) and stop.discard_local_ssd):
        return
    action = vm.scheduling.instance_termination_action
    stops = action == "STOP" or (not action and vm.model == "SPOT")
    if stops and (vm.local_ssds or (isinstance(vm.resource, Vm) and comes_with_local_ssd(vm.machine))):
        advice = (
            "Add on_instance_stop_action { discard_local_ssd = true } to scheduling, "
            'or set instance_termination_action = "DELETE".'
        )
        yield Fault(ACTION, advice)


def _moment(text: str) -> datetime | None:
    moment = instant(text.upper())
    return moment if moment and moment.tzinfo else None


FLEX_START_RULES = RuleSet("Flex-start VMs")

_NOT_OFFERED = all_but("a2", "a3", "a4", "g2", "g4", "n1", "h4d", *TPUS)


@FLEX_START_RULES.rule("error", Vm, Template)
def flex_start_needs_run_duration(change: VmChange) -> Iterator[Fault]:
    """A Flex-start VM needs a run duration."""
    vm = spec_of(change)
    if vm.model == "FLEX_START" and not vm.scheduling.max_run_duration:
        yield Fault(DURATION, f"Add max_run_duration {{ seconds = {DAY} }} to scheduling, with 600 to {7 * DAY}.")


@FLEX_START_RULES.rule("error", Vm, Template)
def flex_start_needs_action(change: VmChange) -> Iterator[Fault]:
    """A Flex-start VM needs a termination action."""
    vm = spec_of(change)
    if vm.model == "FLEX_START" and not vm.scheduling.instance_termination_action:
        yield Fault(ACTION, 'Add instance_termination_action = "DELETE" to scheduling, or "STOP" outside a group.')


@FLEX_START_RULES.rule("error", Vm, Template)
def flex_start_run_duration_range(change: VmChange) -> Iterator[Fault]:
    """A Flex-start VM runs for 10 minutes to 7 days."""
    vm = spec_of(change)
    if vm.model == "FLEX_START" and (limit := vm.scheduling.max_run_duration) and not 600 <= limit.seconds <= 7 * DAY:
        yield Fault(DURATION, f"Set seconds to between 600 and {7 * DAY}.")


@FLEX_START_RULES.rule("error", Vm, Template)
def flex_start_cannot_migrate(change: VmChange) -> Iterator[Fault]:
    """A Flex-start VM cannot migrate."""
    vm = spec_of(change)
    if vm.model == "FLEX_START" and vm.migrates:
        yield Fault(MAINTENANCE, SET_TERMINATE)


@FLEX_START_RULES.rule("warning", Vm, Template)
def flex_start_machine_type(change: VmChange) -> Iterator[Fault]:
    """Flex-start is offered only for GPU, TPU and H4D machines, and not for A4X."""
    vm = spec_of(change)
    if vm.model == "FLEX_START" and (vm.family in _NOT_OFFERED or (vm.family == "n1" and not vm.cards)):
        advice = "Choose a machine_type of A2, A3, A4, G2, G4, H4D or a TPU, or N1 with a guest_accelerator."
        yield Fault(("machine_type",), advice)


@FLEX_START_RULES.rule("error", Vm, Template)
def flex_start_takes_no_reservation(change: VmChange) -> Iterator[Fault]:
    """A Flex-start VM cannot use a reservation."""
    vm = spec_of(change)
    if vm.model == "FLEX_START" and vm.targets_a_reservation:
        advice = 'Set type = "NO_RESERVATION" in reservation_affinity, and remove specific_reservation.'
        yield Fault(("reservation_affinity", 0, "type"), advice)


@FLEX_START_RULES.rule("error", Vm)
def flex_start_wait_range(change: Change[Vm]) -> Iterator[Fault]:
    """A Flex-start VM waits for capacity for 90 seconds to 2 hours, or not at all."""
    params = None if change.prior else change.resource.params  # Only a create sends them.
    if params and (wait := params.request_valid_for_duration) and wait.seconds and not 90 <= wait.seconds <= 7200:
        advice = "Set seconds to between 90 and 7200. To wait longer, use a group with a resize request."
        yield Fault(("params", 0, "request_valid_for_duration"), advice)
