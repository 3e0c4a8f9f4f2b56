"""What a plan does to a VM outside a group."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from gcefleet.compute.change import Change, Reference
from gcefleet.compute.disruption import Disruption, replaced
from gcefleet.compute.instances.fields import PersistentDisk, ReplacedVm, Vm, VmPrivate
from gcefleet.compute.links import name_of, relative
from gcefleet.compute.wording import listed, some
from gcefleet.model import Defaults, Effect
from gcefleet.model.diff import Difference, differences
from gcefleet.model.effects import effect
from gcefleet.terraform.values import UNKNOWN, Path, is_known, show

# A suspended VM still has its memory to lose, and an apply waits for a queued one to run before it stops it.
_DOWN = ("TERMINATED", "STOPPED", "STOPPING")
_IDLE = {"SUSPENDED": "suspended ", "PENDING": "queued "} | dict.fromkeys(_DOWN, "stopped ")
_HALTS = {"TERMINATED": "stop", "SUSPENDED": "suspend"}

# The official provider stops a VM for any change to these. For scheduling and networks, that depends on its version.
OFFICIAL_STOPS = (
    "machine_type",
    "min_cpu_platform",
    "enable_display",
    "service_account",
    "shielded_instance_config",
    "advanced_machine_features",
)
_OFFICIAL_STOPS_WITHIN = {
    "network_interface": ("network", "subnetwork", "subnetwork_project"),
    "scheduling": ("node_affinities", "max_run_duration", "termination_time", "graceful_shutdown"),
}


def disruptions(change: Change[Vm]) -> Iterator[Disruption]:
    before, after = change.before, change.after
    yield from _disks_taken(change)
    if before is None:
        return
    scope = f"{name_of(before.project)}/{name_of(before.zone)}"
    of_it = partial(Disruption, count=1, names=(before.name,), scope=scope)
    if after is None or change.action == "replace":
        verb, fate = ("recreate", replaced(before, after)) if after else ("delete", "destroyed")
        state, loss = _IDLE.get(before.current_status, ""), _data_lost(before, change)
        yield of_it("REPLACE", verb, cause=f"the {state}instance is {fate}{loss}", running=not state)
        return
    if halt := None if before.current_status in _DOWN else _halt(change, before, after):
        verb, cause, path, certain = halt
        if before.scratch_disk and (choice := after[Vm.local_ssd_on_stop]) in ("DISCARD", UNKNOWN):
            why = f"local_ssd_on_stop is {'not known yet' if choice is UNKNOWN else choice}"
            surely = certain and choice is not UNKNOWN
            yield of_it("REPLACE", "discard the Local SSD of", cause=why, path=path, certain=surely)
        if before.current_status == "SUSPENDED":
            cause += ". It is suspended, and a stop loses what it has in memory"
        yield of_it("RESTART", verb, cause=cause, path=path, certain=certain)
    yield from _disks_detached(change, before, after, partial(Disruption, scope=scope))
    yield from _interfaces_removed(before, after, scope)
    yield from () if halt else _addresses_detached(change, before, after)


def _data_lost(vm: Vm, change: Change[Vm]) -> str:
    boot_disk = ". Its boot disk goes with it" * _loses_boot_disk(vm, change)
    return boot_disk + ". Its Local SSD data is lost" * bool(vm.scratch_disk)


def _loses_boot_disk(vm: Vm, change: Change[Vm]) -> bool:
    """gcefleet spares one that is a resource of its own, or that the replacement names."""
    if not ((boot := vm.boot_disk) and boot.auto_delete):
        return False
    if change.is_saved and change.is_official:
        return True
    told, needed = VmPrivate.of(change.private).on_replace, ReplacedVm()
    if change.after:
        needed.add(change.after)
    if "boot" in needed.kinds or name_of(boot.source) in (*needed.named, *(told.named if told else ())):
        return False
    in_saved_plan = (
        change.is_saved and change.fleet and change.fleet.once_at(change, Reference((), boot.source, "disks"))
    )
    return not (in_saved_plan or relative(boot.source) in change.spared)


def _halt(change: Change[Vm], before: Vm, after: Vm) -> tuple[str, str, Path, bool] | None:
    """Verb, cause, path and certainty."""
    desired, allowed, where = after[Vm.desired_status], after[Vm.allow_stopping_for_update], (Vm.desired_status.name,)
    causes = possible_stop_causes(change)
    known = [each for each in causes if is_known(each.new[each.field])]
    if known and not allowed and desired not in ("TERMINATED", UNKNOWN):
        return None  # It is refused.
    if causes and desired != "TERMINATED" and allowed:
        named = known or causes
        cause = f"a change of {listed(show(each.path) for each in named)} needs a stop"
        return "stop" if desired == "SUSPENDED" else "restart", cause, named[0].path, bool(known) and allowed is True
    if desired is UNKNOWN:
        return "stop", "desired_status is not known yet", where, False
    if desired in _HALTS and desired != before.current_status:
        return _HALTS[desired], f"desired_status is {desired}", where, True
    if allowed and (edits := change.undeclared_edits):
        return "restart", f"gcefleet does not know whether a change of {listed(edits)} needs a stop", (), False
    return None


def possible_stop_causes(change: Change[Vm]) -> list[Difference]:
    """Of either provider's plan, and with what is unknown at its worst."""
    assert change.before is not None
    return [each for each in differences(change.before, change.resource) if _needs_a_stop(each, change)]


def _needs_a_stop(edit: Difference, change: Change[Vm]) -> bool:
    field, old, new = edit.field, edit.old[edit.field], edit.new[edit.field]
    top, *within = (each.name for each in edit.chain)
    if top in _OFFICIAL_STOPS_WITHIN and not within and new is UNKNOWN:
        return True
    if change.is_official:
        stops = top in OFFICIAL_STOPS or any(name in _OFFICIAL_STOPS_WITHIN.get(top, ()) for name in within)
    else:
        stops = effect(type(change.resource), edit.chain) is Effect.STOP
    if field.mode == "output" or not stops:
        return False
    # Another provider's plan may respell a value.
    assert change.before is not None
    place = change.before.place(Defaults())
    return not (isinstance(old, str) and isinstance(new, str) and field.wire.same(old, new, place))


def _attached(vm: Vm) -> list[PersistentDisk]:
    return Vm.attached_disk.items(vm[Vm.attached_disk])


def _disks_detached(
    change: Change[Vm], before: Vm, after: Vm, of_it: Callable[..., Disruption]
) -> Iterator[Disruption]:
    if not Vm.attached_disk.differs(before, after):
        return
    place = before.place(Defaults())
    # The official provider detaches a disk for any change to its block.
    settings = [each for each in PersistentDisk.fields if each.mode != "output" and each is not PersistentDisk.source]
    compared = settings if change.is_official else [PersistentDisk.device_name, PersistentDisk.mode]

    def stays(old: PersistentDisk, new: PersistentDisk) -> bool:
        source = new[PersistentDisk.source]
        if source is UNKNOWN or not PersistentDisk.source.wire.same(old.source, source, place):
            return False
        return not any(each.differs(old, new) and (new[each] or not each.computed) for each in compared)

    lost = [name_of(old.source) for old in _attached(before) if not any(stays(old, new) for new in _attached(after))]
    raw = after[Vm.attached_disk]
    certain = raw is not UNKNOWN and is_known([new[PersistentDisk.source] for new in _attached(after)])
    cause = f"attached_disk of {some([before.name])} {'changes' if certain else 'is not known yet'}"
    yield of_it("RESTART", "detach", len(lost), tuple(lost), cause, (Vm.attached_disk.name,), certain, "disk")


def _disks_taken(change: Change[Vm]) -> Iterator[Disruption]:
    def forced(vm: Vm | None) -> set[Any]:
        disks = (*Vm.boot_disk.items(vm[Vm.boot_disk]), *_attached(vm)) if vm else ()
        return {disk[PersistentDisk.source] for disk in disks if disk[PersistentDisk.force_attach]}

    count = len(forced(change.after) - forced(change.before))
    yield Disruption(
        "RESTART", "detach", count, (), "force_attach takes a disk from the VM that has it", (), False, "disk"
    )


def _interfaces_removed(before: Vm, after: Vm, scope: str) -> Iterator[Disruption]:
    certain = after[Vm.network_interface] is not UNKNOWN
    if names := tuple(f"{before.name}/{nic.name}" for nic in after.dropped_interfaces(before) if nic.vlan):
        cause = f"network_interface of {some([before.name])} {'changes' if certain else 'is not known yet'}"
        path = (Vm.network_interface.name,)
        yield Disruption("RESTART", "detach", len(names), names, cause, path, certain, "network interface", scope)


def _addresses_detached(change: Change[Vm], before: Vm, after: Vm) -> Iterator[Disruption]:
    for old, index, new in after.kept_interfaces(before):
        field = type(old).access_config
        if not field.differs(old, new) or not any(each.nat_ip for each in old.access_config):
            continue
        was, now = (
            [(each.raw["nat_ip"], each.raw["network_tier"]) for each in field.items(nic[field])] for nic in (old, new)
        )
        if was != now or change.is_official:  # That provider makes it anew for a DNS record too.
            path, certain = (Vm.network_interface.name, index, field.name), is_known(new[field])
            yield Disruption(
                "REFRESH", "detach", 1, (), f"access_config of {some([before.name])} changes", path, certain, "address"
            )
