"""What comes before a disk is deleted."""

from datetime import UTC, datetime

from gcefleet.client.errors import ApiError
from gcefleet.declare import Json
from gcefleet.resources.disks.blocks import DiskKey
from gcefleet.resources.instances.disk_updates import DETACH_DISK
from gcefleet.resources.links import name_of, relative, segment
from gcefleet.resources.session import Session

_ROOM_FOR_PREFIX = 63 - len("-20060102-150405")


async def take_snapshot(disk_path: str, prefix: str, key: DiskKey | None, session: Session) -> None:
    body: Json = {"name": f"{prefix[:_ROOM_FOR_PREFIX]}-{datetime.now(UTC):%Y%m%d-%H%M%S}", "sourceDisk": disk_path}
    if key and (key.raw_key or key.rsa_encrypted_key):
        supplied = {"rawKey": key.raw_key} if key.raw_key else {"rsaEncryptedKey": key.rsa_encrypted_key}
        body |= {"sourceDiskEncryptionKey": supplied, "snapshotEncryptionKey": supplied}
    await session.compute.write("POST", f"projects/{segment(disk_path, 'projects')}/global/snapshots", body)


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
