"""Zonal disks: their fields, the consent that a replacement needs, and what comes before a delete."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self

from gcefleet.client.errors import ApiError, ClientError
from gcefleet.compute import images
from gcefleet.compute.consent import has_consent, needs_consent, to_attach_again
from gcefleet.compute.disks import calls
from gcefleet.compute.disks.calls import ATTACH_DISK, DETACH_DISK
from gcefleet.compute.images import ImagePrivate
from gcefleet.compute.instances.fields import state_of
from gcefleet.compute.labels import Labels, set_labels
from gcefleet.compute.links import KmsKeyName, Link, Url, name_of, relative, segment
from gcefleet.compute.operations import is_later
from gcefleet.compute.resource import Collected, TagParams, Zonal, usual_ids
from gcefleet.compute.session import Session
from gcefleet.compute.updates import Run, changed_since_plan, swap_policies
from gcefleet.model import KEPT, Block, Bool, Field, Int, Json, One, Plan, SetOf, Str, StrList
from gcefleet.model.codec import unset_means
from gcefleet.model.diff import Difference, differences
from gcefleet.model.private import Private, Record
from gcefleet.terraform.values import Diagnostic, DiagnosticError, Path, is_known, warning


class Key(Block):
    raw_key = Str("A 256-bit key, in base64.", sensitive=True, input_only=True)
    kms_key_self_link = Str("Cloud KMS key.", api="kmsKeyName", wire=KmsKeyName())
    kms_key_service_account = Str("Account that uses the key. Defaults to Compute Engine's agent.")
    sha256 = Str("Hash of a supplied key.", mode="output")


class DiskKey(Key):
    rsa_encrypted_key = Str("A key wrapped with Google's certificate, in base64.", sensitive=True, input_only=True)

    def supplied(self) -> Json:
        """The key itself, unless Cloud KMS holds it."""
        secrets = {"rawKey": self.raw_key, "rsaEncryptedKey": self.rsa_encrypted_key}
        return {kind: secret for kind, secret in secrets.items() if secret}


class Primary(Block):
    disk = Str("Link of the disk to replicate.", mode="required", wire=Url())


class GuestFeature(Block):
    type = Str("Such as UEFI_COMPATIBLE or GVNIC.", mode="required")


class ReplacedDisk(Record):
    only_if_unused: bool = False  # The plan asked for no consent, since it had never been attached.
    snapshot_prefix: str | None = None  # Of a snapshot that is asked for along with the edit.


class DiskPrivate(ImagePrivate):
    architecture: str | None = None  # As Google has it. State holds only what was written.
    boots: tuple[str, bool] | None = None  # A VM that cannot let go of this disk, and whether it is a group's.
    on_replace: ReplacedDisk | None = None


async def _set_labels(disk: "Disk", prior: "Disk", session: Session) -> None:
    await set_labels(calls.SET_LABELS, disk.path(), prior.effective_labels, disk.effective_labels, session)


async def _grow(disk: "Disk", prior: "Disk", session: Session) -> None:
    await calls.grow(disk.path(), disk.size, session)


async def _set_rates(disk: "Disk", prior: "Disk", session: Session) -> None:
    """In one call, since Google allows few such changes a day."""
    rates = (Disk.provisioned_iops, Disk.provisioned_throughput)
    changed = {field.api[0]: disk[field] for field in rates if disk[field] and disk[field] != prior[field]}
    await calls.set_performance(disk.path(), changed, session)


async def _set_access_mode(disk: "Disk", prior: "Disk", session: Session) -> None:
    await calls.set_performance(disk.path(), {"accessMode": disk.access_mode}, session)


class Disk(Zonal, Collected):
    """A persistent disk or a Hyperdisk in one zone."""

    terraform = "google_compute_disk"
    collection = "disks"
    asset_type = "Disk"
    irreplaceable = True
    private_type = DiskPrivate
    id_forms = usual_ids("disks", "zone")
    identity = (Collected.name, Zonal.zone, Zonal.project)

    description = Str("Free text.")
    type = Str("Disk type, such as pd-balanced.", default="pd-standard", wire=Link("diskTypes", "zones", stored="name"))
    size = Int(
        "Size in GB. It can grow, and never shrink.",
        mode="server",
        reset=KEPT,
        api="sizeGb",
        caveat="A smaller size fails the plan.",
    )
    provisioned_iops = Int(
        "I/O operations a second.",
        mode="server",
        may_replace=True,
        caveat="It replaces a disk that is not a Hyperdisk.",
    )
    provisioned_throughput = Int("Throughput in MB a second.", mode="server")
    access_mode = Str(
        "How many VMs may attach a Hyperdisk, such as READ_ONLY_MANY.",
        mode="server",
        wire=unset_means("READ_WRITE_SINGLE"),
    )
    labels = Labels.labels
    terraform_labels = Labels.terraform_labels
    effective_labels = Labels.effective_labels
    architecture = Str("CPU architecture: X86_64 or ARM64.", input_only=True)
    async_primary_disk = One(Primary, "Makes this the secondary of an asynchronous replication.")
    disk_encryption_key = One(DiskKey, "Key that encrypts it, instead of Google's.")
    enable_confidential_compute = Bool("Use confidential mode.", mode="server")
    guest_os_features = SetOf(GuestFeature, "Features to turn on, besides the image's.", mode="server")
    licenses = StrList("Licences, besides the image's.", mode="server", wire=Link("licenses"))
    params = One(TagParams, "Settings that count only at creation.", input_only=True)
    physical_block_size_bytes = Int("Size of a block.", mode="server")
    storage_pool = Str("Storage pool to make it in.", wire=Link("storagePools", "zones", stored="name"))

    image = Str("Image or family to make it from.", api="sourceImage", wire=images.DiskImage())
    snapshot = Str("Snapshot to restore.", api="sourceSnapshot", wire=Link("snapshots"))
    source_disk = Str("Disk to clone.", wire=Link("disks", "zones"))
    source_instant_snapshot = Str("Instant snapshot to restore.", wire=Link("instantSnapshots", "zones"))
    source_storage_object = Str("Cloud Storage URL of a disk file to import.", input_only=True)
    source_image_encryption_key = One(Key, "Key of the image.")
    source_snapshot_encryption_key = One(Key, "Key of the snapshot.")

    create_snapshot_before_destroy = Bool("Take a snapshot before deleting it.", default=False, local=True)
    create_snapshot_before_destroy_prefix = Str(
        "Start of the final snapshot's name. Defaults to the disk's name.", local=True
    )

    creation_timestamp = Str("When it was created.", mode="output")
    disk_id = Str("Google's number for it.", mode="output", api="id")
    label_fingerprint = Str("Version of the labels.", mode="output")
    last_attach_timestamp = Str("When it was last attached.", mode="output")
    last_detach_timestamp = Str("When it was last detached.", mode="output")
    source_disk_id = Str("Number of the disk that it was cloned from.", mode="output")
    source_image_id = Str("Number of the image that it was made from.", mode="output")
    source_instant_snapshot_id = Str("Number of the instant snapshot that it was made from.", mode="output")
    source_snapshot_id = Str("Number of the snapshot that it was made from.", mode="output")
    users = StrList("URLs of the VMs that it is attached to.", mode="output", wire=Url())

    updates = (
        Run(_set_labels, Labels.effective_labels),
        Run(_grow, size),
        Run(_set_rates, provisioned_iops, provisioned_throughput),
        Run(_set_access_mode, access_mode),
    )

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior is None:
            return
        for number in (Disk.size, Disk.provisioned_iops, Disk.provisioned_throughput, Disk.physical_block_size_bytes):
            if config[number] == 0:  # It was never sent, so Google chose.
                self[number] = prior[number]
        for field in _OF_ITS_MAKING:
            if field.essence(config[field]) is None:  # Not saying how it was made is no reason to start again.
                self[field] = prior[field]
        # Google adds the image's features and licences to those that were asked for.
        if is_known(features := self[Disk.guest_os_features]) and all(
            each in prior[Disk.guest_os_features] for each in features
        ):
            self[Disk.guest_os_features] = prior[Disk.guest_os_features]
        if set(map(name_of, self.licenses)) <= set(map(name_of, prior.licenses)):
            self[Disk.licenses] = prior[Disk.licenses]

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        private = DiskPrivate.of(plan.private)
        if plan.prior is None:
            tell_the_delete(plan)
        elif not plan.prior.architecture and self[Disk.architecture] == private.architecture:
            self[Disk.architecture] = plan.prior[Disk.architecture]  # It has that already, from its source.
        prior, spelling = plan.prior or Disk(), plan.config[Disk.image]
        if spelling and is_known(spelling) and private.is_as_before(spelling, prior.image):
            self.image = prior.image or self.image
        for change in differences(prior, self) if plan.prior else ():
            if change.field is Disk.provisioned_iops and is_known(self[change.field]) and "hyperdisk" not in prior.type:
                plan.replacing.append(change.path)
            # No import can learn these, and losing the data is no way to record them. Tags would go unbound.
            unread = change.field.input_only and change.field is not Disk.params and not change.old[change.field]
            if unread and plan.private.imported:
                plan.in_place.add(change.field)

    def review(self, prior: Self, changes: Sequence[Difference]) -> Iterator[Diagnostic]:
        return calls.refuse_shrinking(prior[Disk.size], self[Disk.size], (Disk.size.name,))

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterable[Diagnostic]:
        ask_consent(plan, causes)
        return ()

    def review_destroy(self, private: Private, successor: Self | None) -> Iterable[Diagnostic]:
        return _review_boot_use(private) if successor else ()

    async def insert_request(self, session: Session) -> Json:
        body = await super().insert_request(session)
        if self.image:
            project = name_of(self.project)
            body["sourceImage"] = await images.resolve_image(self.image, project, session.compute, (Disk.image.name,))
        return body

    async def finish_create(self, session: Session, *, adopted: bool) -> None:
        await restore(self, session)

    async def fetch(self, session: Session) -> Json | None:
        if (body := await super().fetch(session)) and "architecture" in body:
            DiskPrivate.of(session.private).architecture = body["architecture"]
        return body

    async def read(self, session: Session) -> Self | None:
        session.private.on_replace = None
        if disk := await super().read(session):
            await DiskPrivate.of(session.private).learn_family(disk.image, session.compute)
            await _learn_boot_use(disk, session)
        return disk

    async def delete(self, session: Session) -> None:
        private = DiskPrivate.of(session.private)
        told, private.on_replace = private.on_replace, None
        if (actual := await self.fetch(session)) is None:
            return
        self.refuse_namesake(actual)
        if told and told.only_if_unused:
            _refuse_if_used(actual)
        if set(map(relative, actual.get("users", ()))) - set(map(relative, self.users)):
            raise changed_since_plan(f"which VMs have {self.name}")
        attachments = await _attachments_of(self.path(), actual.get("users", []), session)
        prefix = told.snapshot_prefix if told else None
        if prefix is not None or self.create_snapshot_before_destroy:
            prefix = prefix or self.create_snapshot_before_destroy_prefix or self.name
            await take_snapshot(actual, prefix, self.disk_encryption_key, session)
        if told is not None:
            remember(actual, attachments, session)
        try:
            for vm in attachments:
                await detach(self.path(), vm, session)
            await super().delete(session)
        except ApiError:
            with suppress(ClientError):  # It stays, so its VMs get it back.
                await restore(self, session)
            raise


_OF_ITS_MAKING: tuple[Field[Any], ...] = (
    Disk.image,
    Disk.snapshot,
    Disk.source_disk,
    Disk.source_instant_snapshot,
    Disk.source_storage_object,
    Disk.source_image_encryption_key,
    Disk.source_snapshot_encryption_key,
    Disk.architecture,
)


_ASKS_FOR_ANOTHER = ("name", "image", "snapshot", "source_disk", "source_instant_snapshot", "source_storage_object")
_SNAPSHOT = " To keep a copy, write create_snapshot_before_destroy = true."


def ask_consent(plan: Plan["Disk"], causes: Sequence[Path]) -> None:
    prior, config = plan.prior, plan.config
    assert prior
    if any(path[0] in _ASKS_FOR_ANOTHER and is_known(config.raw[str(path[0])]) for path in causes):
        return
    if has_consent(config) or prior.create_snapshot_before_destroy or _wants_snapshot(config):
        return
    if prior.users or prior.last_attach_timestamp:
        loss = f"deletes {prior.name}, which has been attached to a VM, and makes it again without its data"
        plan.unless_named.append(needs_consent(causes[0], loss, _SNAPSHOT))
    else:
        DiskPrivate.of(plan.private).on_replace = ReplacedDisk(only_if_unused=True)


def tell_the_delete(plan: Plan["Disk"]) -> None:
    """A snapshot that is asked for along with the edit is not yet in the state that the delete gets."""
    private = DiskPrivate.of(plan.private)
    told = private.on_replace = private.on_replace or ReplacedDisk()
    if _wants_snapshot(plan.config):
        prefix = plan.config.raw["create_snapshot_before_destroy_prefix"]
        told.snapshot_prefix = prefix if isinstance(prefix, str) else ""


def _wants_snapshot(config: "Disk") -> bool:
    return config.raw["create_snapshot_before_destroy"] is True


def _refuse_if_used(actual: Json) -> None:
    if actual.get("users") or actual.get("lastAttachTimestamp"):
        detail = (
            f"{actual['name']} has been attached to a VM, which the plan did not know, so it was not replaced. "
            f'To accept the loss of its data, write deletion_policy = "DELETE" in this resource.{_SNAPSHOT}'
        )
        raise DiagnosticError("The change would erase a disk", detail)


async def _attachments_of(disk_path: str, users: Sequence[str], session: Session) -> dict[str, Json]:
    """By the path of each VM. Raises if one of them cannot let go, before any of them has."""
    found = {}
    for path in map(relative, users):
        vm = await session.compute.find(path)
        if vm and (attached := attachment_of(disk_path, vm)):
            if _is_stuck(attached, vm):
                raise DiagnosticError("The disk is in use", _cannot_let_go(path, _is_member(vm)))
            found[path] = attached
    return found


async def _learn_boot_use(disk: "Disk", session: Session) -> None:
    private = DiskPrivate.of(session.private)
    private.boots = None
    if len(disk.users) == 1 and (disk.image or disk.licenses or disk.guest_os_features):  # Else nothing boots from it.
        try:
            vm = await session.compute.find(path := relative(disk.users[0]))
        except ApiError as failure:
            if failure.status != 403:  # Managing a disk takes no right to its VM.
                raise
            return
        if vm and (attached := attachment_of(disk.path(), vm)) and _is_stuck(attached, vm):
            private.boots = path, _is_member(vm)


def _review_boot_use(private: Private) -> Iterator[Diagnostic]:
    """Its VM or group is planned after it, and may go too. A lone VM of this state refuses for itself."""
    if boots := DiskPrivate.of(private).boots:
        vm, is_member = boots
        other_way = "its group" if is_member else "it is stopped first"
        detail = f"The apply fails unless this plan also replaces or destroys {vm}, or {other_way}."
        yield warning("The disk boots a running VM", detail)


def _is_stuck(attached: Json, vm: Json) -> bool:
    return bool(attached.get("boot")) and (_is_member(vm) or state_of(vm["status"]) != "TERMINATED")


def _is_member(vm: Json) -> bool:
    items = vm.get("metadata", {}).get("items", [])
    return any(item["key"] == "created-by" and "/instanceGroupManagers/" in item.get("value", "") for item in items)


def _cannot_let_go(vm: str, is_member: bool) -> str:
    way = "Remove that member from its group" if is_member else "Stop or delete that VM"
    return f"It is the boot disk of {vm}, and Google will not detach it. {way} first."


def remember(disk: Json, attachments: dict[str, Json], session: Session) -> None:
    path = relative(disk["selfLink"])
    to_attach_again(path, session).update(attachments)
    _policies_to_add(path, session).extend(map(relative, disk.get("resourcePolicies", [])))


async def restore(disk: "Disk", session: Session) -> None:
    """What names the disk has no change to apply, so nothing else would do this."""
    path = disk.path()
    key, waiting = disk.disk_encryption_key, to_attach_again(path, session)
    while waiting:
        vm_path, was = next(iter(waiting.items()))
        vm = await session.compute.find(vm_path)
        if vm and not attachment_of(path, vm) and vm_path in waiting:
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
