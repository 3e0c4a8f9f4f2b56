"""In-place changes of a disk, whether it is a resource of its own or a VM's boot disk."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gcefleet.client.batching import in_parallel
from gcefleet.compute.links import KmsKeyName, name_of
from gcefleet.compute.session import Session, Verb
from gcefleet.model import Json, Place
from gcefleet.terraform.values import Diagnostic, Path, error

ATTACH_DISK = Verb("instances", "attachDisk")
DETACH_DISK = Verb("instances", "detachDisk")
SET_AUTO_DELETE = Verb("instances", "setDiskAutoDelete")
RESIZE = Verb("disks", "resize")
SET_LABELS = Verb("disks", "setLabels")
ADD_POLICIES = Verb("disks", "addResourcePolicies")
REMOVE_POLICIES = Verb("disks", "removeResourcePolicies")
UPDATE = Verb("disks", "", "PATCH")
UPDATE_KMS_KEY = Verb("disks", "updateKmsKey")


class Attachment(NamedTuple):
    vm: str
    device: str
    disk: str


async def set_auto_delete(changes: Iterable[tuple[Attachment, bool]], session: Session) -> None:
    """A VM that is gone needs no change."""

    async def send(change: tuple[Attachment, bool]) -> None:
        attachment, goes = change
        await session.call(SET_AUTO_DELETE, attachment.vm, params={"deviceName": attachment.device, "autoDelete": goes})

    for failure in (await in_parallel(changes, send)).values():
        if failure.status != 404:
            raise failure


def is_named_after(vm: str, disk: str) -> bool:
    """As Google names the disks that it makes from a template."""
    head, _, number = name_of(disk).rpartition("-")
    return name_of(vm) == name_of(disk) or (name_of(vm) == head and number.isdecimal())


def refuse_shrinking(old: Any, new: Any, attribute: Path) -> Iterator[Diagnostic]:
    if isinstance(old, int) and isinstance(new, int) and 0 < new < old:
        detail = (
            f"The disk has {old} GB and cannot shrink to {new}. If it was grown by hand, write {old} here. "
            "To start again with an empty, smaller one, taint the resource or give it a new name."
        )
        yield error("A disk cannot shrink", detail, attribute)


async def grow(path: str, size_gb: int, session: Session) -> None:
    await session.call(RESIZE, path, {"sizeGb": size_gb})


async def set_kms_key(path: str, key: str, session: Session) -> None:
    """Naming the key that it has would rotate it. A disk and the VM that boots from it may both ask."""
    actual = (await session.compute.get(path)).get("diskEncryptionKey", {}).get("kmsKeyName", "")
    if not KmsKeyName().same(actual, key, Place()):
        await session.call(UPDATE_KMS_KEY, path, {"kmsKeyName": KmsKeyName().decode(key)})


async def set_fields(path: str, changed: Json, session: Session) -> None:
    await session.call(UPDATE, path, {"name": name_of(path)} | changed, {"paths": list(changed)})
