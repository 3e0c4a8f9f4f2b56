"""The VMs that have a disk: whether they can let go of it, and giving them its replacement."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gcefleet.client.errors import ApiError
from gcefleet.compute.consent import to_attach_again
from gcefleet.compute.disks import calls
from gcefleet.compute.disks.calls import ATTACH_DISK, DETACH_DISK
from gcefleet.compute.instances.fields import state_of
from gcefleet.compute.links import name_of, relative, segment
from gcefleet.compute.session import Session
from gcefleet.compute.updates import swap_policies
from gcefleet.model import Json
from gcefleet.terraform.values import DiagnosticError

if TYPE_CHECKING:
    from gcefleet.compute.disks.disk import AnyDisk


def attachment_of(disk: str, vm: Json | None) -> Json | None:
    """Takes the disk's path, or its bare name."""
    for attached in (vm or {}).get("disks", []):
        if disk in (relative(source := attached.get("source", "")), name_of(source)):
            return dict(attached)
    return None


async def detach(disk: str, vm_path: str, session: Session) -> None:
    """Does nothing if the VM is gone, or has let go of the disk."""
    if attached := attachment_of(disk, await session.compute.find(vm_path)):
        try:
            await session.call(DETACH_DISK, vm_path, params={"deviceName": attached["deviceName"]})
        except ApiError:
            if attachment_of(disk, await session.compute.find(vm_path)):
                raise


async def attachments_of(disk_path: str, users: Sequence[str], session: Session) -> dict[str, Json]:
    """By the path of each VM. Raises if one of them cannot let go, before any of them has."""
    found = {}
    for path in map(relative, users):
        vm = await session.compute.find(path)
        if vm and (attached := attachment_of(disk_path, vm)):
            if is_stuck(attached, vm):
                raise DiagnosticError("The disk is in use", _cannot_let_go(path, is_group_member(vm)))
            found[path] = attached
    return found


def is_stuck(attached: Json, vm: Json) -> bool:
    return bool(attached.get("boot")) and (is_group_member(vm) or state_of(vm["status"]) != "TERMINATED")


def is_group_member(vm: Json) -> bool:
    items = vm.get("metadata", {}).get("items", [])
    return any(item["key"] == "created-by" and "/instanceGroupManagers/" in item.get("value", "") for item in items)


def _cannot_let_go(vm: str, is_member: bool) -> str:
    way = "Remove that member from its group" if is_member else "Stop or delete that VM"
    return f"It is the boot disk of {vm}, and Google will not detach it. {way} first."


def remember(disk: Json, attachments: dict[str, Json], listed_policies: Sequence[str], session: Session) -> None:
    path = relative(disk["selfLink"])
    to_attach_again(path, session).update(attachments)
    others = (link for link in disk.get("resourcePolicies", []) if name_of(link) not in listed_policies)
    _policies_to_add(path, session).extend(map(relative, others))


async def restore(disk: "AnyDisk", session: Session) -> None:
    """What names the disk has no change to apply, so nothing else would do this."""
    path = disk.path()
    key, waiting = disk.disk_encryption_key, to_attach_again(path, session)
    while waiting:
        vm_path, was = next(iter(waiting.items()))
        vm = await session.compute.find(vm_path)
        if vm and not disk.is_in(segment(vm_path, "zones")):
            session.warn("The new disk is not attached", f"{disk.name} has no replica in the zone of {vm_path}.")
        elif vm and not attachment_of(path, vm) and vm_path in waiting:
            body: Json = {
                part: was[part] for part in ("deviceName", "mode", "boot", "autoDelete", "interface") if part in was
            }
            if key and (supplied := key.supplied()):
                body["diskEncryptionKey"] = supplied
            try:
                await session.call(ATTACH_DISK, vm_path, body | {"source": path})
            except ApiError:
                if not attachment_of(path, await session.compute.find(vm_path)):  # Its group may have been quicker.
                    raise
        waiting.pop(vm_path, None)
    if policies := _policies_to_add(path, session):
        existing = [policy for policy in policies if await session.compute.find(policy)]
        await swap_policies(calls.ADD_POLICIES, calls.REMOVE_POLICIES, path, [], existing, session)
        policies.clear()


def _policies_to_add(disk_path: str, session: Session) -> list[str]:
    return session.shared.one(("policies to add", disk_path), list)
