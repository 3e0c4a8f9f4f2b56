"""What fails only under the official provider. Ours fills in the gap, or refuses the plan in words of its own."""

from collections.abc import Iterator

from gcefleet.compute.change import Change, Reference
from gcefleet.compute.disks.disk import AnyDisk
from gcefleet.compute.instances.fields import Vm
from gcefleet.compute.networks.address import Address
from gcefleet.compute.resource import Collected
from gcefleet.compute.rule import Fault, RuleSet
from gcefleet.compute.rules.provisioning import MAINTENANCE, SET_TERMINATE
from gcefleet.compute.rules.spec import spec_of
from gcefleet.terraform.values import Path, is_known

OFFICIAL_RULES = RuleSet("Plans of the official provider, in `check` only")


@OFFICIAL_RULES.rule("error", Vm)
def gpu_needs_terminate(change: Change[Vm]) -> Iterator[Fault]:
    """A new standard VM with GPUs must say that it terminates on host maintenance."""
    if not change.is_official or change.prior or "source_instance_template" in change.resource.raw:
        return
    vm = spec_of(change)
    is_standard = vm.model in ("", "STANDARD") and not vm.preemptible
    if is_standard and not vm.scheduling.on_host_maintenance and vm.has_gpus:
        yield Fault(MAINTENANCE, f"Left out, it means MIGRATE. {SET_TERMINATE}")


@OFFICIAL_RULES.rule("error", Vm)
def stop_needs_permission(change: Change[Vm]) -> Iterator[Fault]:
    """A change that stops a running VM needs allow_stopping_for_update."""
    vm = change.resource
    if (path := _stop_for_update(change)) and not vm.allow_stopping_for_update and vm.desired_status != "TERMINATED":
        yield Fault(path, "Add allow_stopping_for_update = true, or the apply will fail at this VM.")


@OFFICIAL_RULES.rule("error", Vm)
def local_ssd_stop_needs_choice(change: Change[Vm]) -> Iterator[Fault]:
    """A VM with Local SSD stops only with a choice to keep or discard the data."""
    prior = _running(change)
    if not (prior and prior.scratch_disk):
        return
    path = _stop_for_update(change)
    if path or change.resource.desired_status == "TERMINATED":
        advice = (
            "The official provider cannot send that choice. Stop the VM first with gcloud compute instances stop "
            "and --discard-local-ssd, or use gcefleet's local_ssd_on_stop."
        )
        yield Fault(path or (Vm.desired_status.name,), advice)


@OFFICIAL_RULES.rule("error", Vm, AnyDisk, Address, spans=True)
def name_moves_to_another_address(change: Change[Collected]) -> Iterator[Fault]:
    """One resource must not destroy what another creates under the same name."""
    new, fleet = change.resource, change.fleet
    if not (change.is_saved and fleet) or change.prior:
        return
    old = fleet.once_at(change, Reference((), new.name, new.collection))
    is_alike = old and ("zone" in old.resource.raw) == ("zone" in new.raw)  # A regional disk has a path of its own.
    if old and is_alike and old is not change and not old.prior and old.before and old.before.on_destroy != "ABANDON":
        advice = f"{old.address} holds {new.name} now. If it only has a new address, add a `moved` block."
        yield Fault((Collected.name.name,), advice)


def _running(change: Change[Vm]) -> Vm | None:
    prior = change.prior
    is_edited = change.is_official and change.action == "update"
    return prior if is_edited and prior and prior.current_status == "RUNNING" else None


def _stop_for_update(change: Change[Vm]) -> Path:
    """The first edit that surely needs a stop."""
    if not _running(change):
        return ()
    from gcefleet.compute.instances.disruption import OFFICIAL_STOPS, possible_stop_causes

    edits = (each for each in possible_stop_causes(change) if is_known(each.new[each.field]))
    return next((each.path for each in edits if each.path[0] in OFFICIAL_STOPS), ())
