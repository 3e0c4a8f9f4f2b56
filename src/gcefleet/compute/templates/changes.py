"""What it takes to move a VM from one template to another, by Google's table of actions."""

from contextlib import suppress
from typing import Any

from gcefleet.compute.groups.actions import Gap, greatest
from gcefleet.compute.templates.template import Disk, Template
from gcefleet.model import Block, Defaults, Field, NotYetKnownError, Place
from gcefleet.model.blocks import Nested
from gcefleet.terraform.values import UNKNOWN, is_known

# Any other property of a VM takes a new one.
_GENTLER = {"machine_type": "RESTART"} | dict.fromkeys(
    ("metadata", "metadata_startup_script", "labels", "effective_labels", "tags"), "REFRESH"
)

_LOCAL_SSD_GB = 375
# What leaving a setting out comes to, besides nothing. Of a setting that is not here, Google may fill in any value.
_WHEN_UNSET: dict[str, tuple[Any, ...]] = {
    "disk_size_gb": (),
    "disk_type": ("pd-standard",),
    "mode": ("READ_WRITE",),
    "type": ("PERSISTENT",),
    "provisioned_iops": (),
    "provisioned_throughput": (),
    "source_image": (),
    "subnetwork": (),
    "network_attachment": (),
    "stack_type": ("IPV4_ONLY",),
    "nat_ip": (),
    "network_tier": ("PREMIUM",),
    "ipv6_address": (),
    "provisioning_model": ("STANDARD", "SPOT"),
    "email": ("default",),
}


def gap_between(old: Template, new: Template) -> Gap:
    place = old.place(Defaults())
    needs: dict[str, str] = {}
    for field in Template.fields:
        of_the_vm = field.name in _GENTLER or field.api[:1] == ("properties",)
        if of_the_vm and _differs(field, old[field], new[field], place):
            is_gentle = field is Template.disk and _only_additional_disks(old, new, place)
            needs[field.name] = "REFRESH" if is_gentle else _GENTLER.get(field.name, "REPLACE")
    # What is unknown may turn out as it was.
    settled = (need for name, need in needs.items() if _surely_differs(name, old, new, place))
    most = greatest("NONE", *needs.values())
    return Gap(greatest("NONE", *settled), most, tuple(name for name, need in needs.items() if need == most))


def disks_by_device(template: Template) -> dict[str, Disk]:
    return {disk.device_name or f"persistent-disk-{index}": disk for index, disk in enumerate(template.disk)}


def dropped_disks(old: Template, new: Template) -> list[Disk]:
    """The disks that a VM loses on its way from one to the other, even if it keeps running."""
    kept = disks_by_device(new)
    return [disk for device, disk in disks_by_device(old).items() if device not in kept]


def _surely_differs(name: str, old: Template, new: Template, place: Place) -> bool:
    return _differs(getattr(Template, name), old.raw[name], new.raw[name], place, unknown=False)


def _differs(field: Field[Any], old: Any, new: Any, place: Place, *, unknown: bool = True) -> bool:
    """A template that is yet to be made has no value where Google will choose one."""
    if field.mode == "output" or old == new:
        return False
    if new is UNKNOWN or not (isinstance(field, Nested) or is_known(new)):
        return unknown
    if isinstance(field, Nested) and not field.unordered:
        olds, news = field.items(old), field.items(new)
        if field.max_items == 1 or field.computed:
            olds, news = olds or [_defaults(field.block)], news or [_defaults(field.block)]
        pairs = zip(olds, news, strict=False)
        return len(olds) != len(news) or any(_blocks_differ(*pair, place, unknown=unknown) for pair in pairs)
    if field.computed and new in (None, "", []):
        # A project's defaults may differ, so it is never sure.
        return unknown and bool(old) and old not in _WHEN_UNSET.get(field.name, (old,))
    if old and new and isinstance(old, str):
        return not _same(field, old, new, place)
    if old and new and isinstance(old, list) and not isinstance(field, Nested) and len(old) == len(new):
        return not all(any(_same(field, one, other, place) for one in old) for other in new)
    return bool(field.essence(old) != field.essence(new))


def _blocks_differ(old: Block, new: Block, place: Place, *, unknown: bool = True) -> bool:
    filled = type(new)(dict(new.raw))
    with suppress(NotYetKnownError):
        filled.adjust(old, new)
    if isinstance(old, Disk) and old[Disk.type] == "SCRATCH" and not filled[Disk.disk_size_gb]:
        filled[Disk.disk_size_gb] = _LOCAL_SSD_GB
    return any(_differs(field, old[field], filled[field], place, unknown=unknown) for field in new.fields)


def _same(field: Field[Any], old: Any, new: Any, place: Place) -> bool:
    return old == new or bool(old and new and field.wire.same(old, field.wire.normalise(new), place))


def _defaults(kind: type[Block]) -> Block:
    return kind({field.name: field.unset() if field.default is None else field.default for field in kind.fields})


def _only_additional_disks(old: Template, new: Template, place: Place) -> bool:
    """Whether persistent disks come or go, and those that stay are as they were."""
    if not is_known(new[Template.disk]):
        return False
    was, now = disks_by_device(old), disks_by_device(new)
    if next(iter(was), None) != next(iter(now), None):
        return False
    moving = ((was | now)[device] for device in was.keys() ^ now.keys())
    staying = (_blocks_differ(was[device], now[device], place) for device in was.keys() & now.keys())
    return not any(disk.type == "SCRATCH" for disk in moving) and not any(staying)
