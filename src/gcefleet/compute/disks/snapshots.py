"""The snapshot that is taken before a disk is deleted."""

import re
from datetime import UTC, datetime

from gcefleet.client.errors import ApiError
from gcefleet.compute.disks.keys import DiskKey
from gcefleet.compute.links import relative, segment
from gcefleet.compute.operations import is_later
from gcefleet.compute.session import Session
from gcefleet.model import Json

_ROOM_FOR_PREFIX = 63 - len("-20060102-150405")


async def take_snapshot(disk: Json, prefix: str, key: DiskKey | None, session: Session) -> None:
    disk_path, prefix = relative(disk["selfLink"]), prefix[:_ROOM_FOR_PREFIX]
    snapshots = f"projects/{segment(disk_path, 'projects')}/global/snapshots"
    if await _is_saved_already(disk, prefix, snapshots, session):
        return
    body: Json = {"name": f"{prefix}-{datetime.now(UTC):%Y%m%d-%H%M%S}", "sourceDisk": disk_path}
    if key and (supplied := key.supplied()):
        body |= {"sourceDiskEncryptionKey": supplied, "snapshotEncryptionKey": supplied}
    await session.compute.write("POST", snapshots, body)


async def _is_saved_already(disk: Json, prefix: str, snapshots: str, session: Session) -> bool:
    """By a destroy that was cut short. That counts only if nothing can have written to the disk since."""
    if disk.get("users") or disk.get("asyncPrimaryDisk"):
        return False
    last_used = disk.get("lastDetachTimestamp")
    if disk.get("lastAttachTimestamp") and not is_later(last_used, disk["lastAttachTimestamp"]):
        return False

    def is_current(snapshot: Json) -> bool:
        return (
            snapshot.get("sourceDiskId") == disk["id"]
            and bool(re.fullmatch(rf"{re.escape(prefix)}-\d{{8}}-\d{{6}}", snapshot["name"]))
            and (not last_used or is_later(snapshot.get("creationTimestamp"), last_used))
        )

    async def saved() -> bool | None:
        found = await session.compute.list(snapshots, params={"filter": f'sourceDiskId = "{disk["id"]}"'})
        statuses = {snapshot.get("status") for snapshot in found if is_current(snapshot)}
        return "READY" in statuses or (None if statuses & {"CREATING", "UPLOADING"} else False)

    try:
        return await session.compute.poll(saved, f"the snapshot of {disk['name']}")
    except ApiError:  # Whoever may not list snapshots gets another.
        return False
