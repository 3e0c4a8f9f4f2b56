"""Zonal and regional disks: their fields, their life cycle, and the consent that a replacement needs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Self

from gcefleet.client.errors import ApiError, ClientError
from gcefleet.compute import images
from gcefleet.compute.consent import has_consent, needs_consent
from gcefleet.compute.disks import calls
from gcefleet.compute.disks.keys import (
    RegionalDiskKey,
    RegionalImageKey,
    RegionalKey,
    ZonalDiskKey,
    ZonalKey,
    plan_key,
)
from gcefleet.compute.disks.snapshots import take_snapshot
from gcefleet.compute.disks.users import (
    attachment_of,
    attachments_of,
    detach,
    is_group_member,
    is_stuck,
    remember,
    restore,
)
from gcefleet.compute.images import ImagePrivate
from gcefleet.compute.labels import Labels, set_labels
from gcefleet.compute.links import Link, Url, name_of, relative, segment
from gcefleet.compute.resource import Collected, Regional, TagParams, Zonal, usual_ids
from gcefleet.compute.session import Session
from gcefleet.compute.shared_list import Listing, SharedList
from gcefleet.compute.updates import Run, UpdateStep, changed_since_plan, swap_policies
from gcefleet.model import KEPT, Block, Bool, Field, Int, Json, NotYetKnownError, One, Plan, SetOf, Str, StrList
from gcefleet.model.codec import unset_means
from gcefleet.model.diff import Difference, differences
from gcefleet.model.private import Private, Record
from gcefleet.terraform.values import Diagnostic, DiagnosticError, Path, error, is_known, warning


class Primary(Block):
    disk = Str("Link of the disk to replicate.", mode="required", wire=Url())


class GuestFeature(Block):
    type = Str("Such as UEFI_COMPATIBLE or GVNIC.", mode="required")


class ReplacedDisk(Record):
    only_if_unused: bool = False  # The plan asked for no consent, since it had never been attached.
    snapshot_prefix: str | None = None  # Of a snapshot that is asked for along with the edit.
    listed_policies: tuple[str, ...] = ()  # The new disk's own list decides on these, so they are not carried over.


class DiskPrivate(ImagePrivate):
    architecture: str | None = None  # As Google has it. State holds only what was written.
    boots: tuple[str, bool] | None = None  # A VM that cannot let go of this disk, and whether it is a group's.
    policies: Listing | None = None
    on_replace: ReplacedDisk | None = None


async def _set_labels(disk: "AnyDisk", prior: "AnyDisk", session: Session) -> None:
    await set_labels(calls.SET_LABELS, disk.path(), prior.effective_labels, disk.effective_labels, session)


async def _grow(disk: "AnyDisk", prior: "AnyDisk", session: Session) -> None:
    await calls.grow(disk.path(), disk.size, session)


async def _set_rates(disk: "AnyDisk", prior: "AnyDisk", session: Session) -> None:
    """In one call, since Google allows few such changes a day."""
    rates = (AnyDisk.provisioned_iops, AnyDisk.provisioned_throughput)
    changed = {field.api[0]: disk[field] for field in rates if disk[field] and disk[field] != prior[field]}
    await calls.set_fields(disk.path(), changed, session)


async def _set_access_mode(disk: "AnyDisk", prior: "AnyDisk", session: Session) -> None:
    await calls.set_fields(disk.path(), {"accessMode": disk.access_mode}, session)


async def _set_kms_key(disk: "AnyDisk", prior: "AnyDisk", session: Session) -> None:
    key = disk.to_api(disk.place(session.defaults))["diskEncryptionKey"]["kmsKeyName"]
    await calls.set_kms_key(disk.path(), key, session)


async def _add_licenses(disk: "AnyDisk", prior: "AnyDisk", session: Session) -> None:
    actual = (await session.compute.get(disk.path())).get("licenses", [])
    wanted = AnyDisk.licenses.encode(disk.licenses, disk.place(session.defaults))
    if added := [each for each in wanted if name_of(each) not in map(name_of, actual)]:
        await calls.set_fields(disk.path(), {"licenses": [*actual, *added]}, session)


def _may_drop_a_license(old: Any, new: Any) -> bool:
    """Nothing tells the image's licences from those that were asked for, so only a list that keeps all is clear."""
    return not (is_known(new) and set(map(name_of, old or ())) <= set(map(name_of, new or ())))


def _lacks_key_for_snapshot(disk: "AnyDisk | None") -> bool:
    return bool(disk and _wants_snapshot(disk) and (key := disk.disk_encryption_key) and key.is_write_only())


_NO_KEY = (
    "Google needs the disk's key to take a snapshot, and Terraform gives a delete only what is in state, which a "
    "write-only key never is. Apply the same key as raw_key or rsa_encrypted_key first, or take the snapshot yourself "
    "and apply create_snapshot_before_destroy = false."
)


class AnyDisk(Collected):
    """What zonal and regional disks share, which includes every guard."""

    collection = "disks"
    irreplaceable = True
    private_type = DiskPrivate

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
    async_primary_disk = One(Primary, "Makes this the secondary of an asynchronous replication.")
    disk_encryption_key: One[Any]  # A DiskKey. Each type has its own name for a key in Cloud KMS.
    interface = Str("Has no effect: the attachment decides.", default="SCSI", local=True, deprecated=True)
    guest_os_features = SetOf(GuestFeature, "Features to turn on, besides the image's.", mode="server")
    licenses = StrList(
        "Licences, besides the image's.",
        mode="server",
        reset=KEPT,
        wire=Link("licenses"),
        replace=_may_drop_a_license,
        caveat="Its VM must be stopped. Adding one replaces the disk unless the list has all the present ones too.",
    )
    physical_block_size_bytes = Int("Size of a block.", mode="server")

    image = Str("Image or family to make it from.", api="sourceImage", wire=images.DiskImage())
    snapshot = Str("Snapshot to restore.", api="sourceSnapshot", wire=Link("snapshots"))
    source_disk = Str("Disk to clone.", wire=Link("disks", "zones"))
    erase_windows_vss_signature = Bool(
        "Erase the Windows VSS signature when restoring a snapshot.", default=False, input_only=True, beta=True
    )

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
    source_snapshot_id = Str("Number of the snapshot that it was made from.", mode="output")
    users = StrList("URLs of the VMs that it is attached to.", mode="output", wire=Url())

    of_its_making: ClassVar[tuple[Field[Any], ...]] = (image, snapshot, source_disk, erase_windows_vss_signature)
    updates: ClassVar[tuple[UpdateStep, ...]] = (
        Run(_set_labels, Labels.effective_labels),
        Run(_grow, size),
        Run(_set_rates, provisioned_iops, provisioned_throughput),
        Run(_set_access_mode, access_mode),
        Run(_add_licenses, licenses),
    )

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior is None:
            return
        self[AnyDisk.interface] = prior[AnyDisk.interface]
        for number in (
            AnyDisk.size,
            AnyDisk.provisioned_iops,
            AnyDisk.provisioned_throughput,
            AnyDisk.physical_block_size_bytes,
        ):
            if config[number] == 0:  # It was never sent, so Google chose.
                self[number] = prior[number]
        for field in self.of_its_making:
            if field.essence(config[field]) is None:  # Not saying how it was made is no reason to start again.
                self[field] = prior[field]
        # Google adds the image's features and licences to those that were asked for.
        if is_known(features := self[AnyDisk.guest_os_features]) and all(
            each in prior[AnyDisk.guest_os_features] for each in features
        ):
            self[AnyDisk.guest_os_features] = prior[AnyDisk.guest_os_features]
        if set(map(name_of, self.licenses)) <= set(map(name_of, prior.licenses)):
            self[AnyDisk.licenses] = prior[AnyDisk.licenses]

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        private = DiskPrivate.of(plan.private)
        if plan.prior is None:
            tell_the_delete(plan)
        else:
            with suppress(NotYetKnownError):
                plan_key(plan.prior.disk_encryption_key, plan.config.disk_encryption_key, plan)
        with suppress(NotYetKnownError):
            if _lacks_key_for_snapshot(self) and not _lacks_key_for_snapshot(plan.prior):
                path = (AnyDisk.create_snapshot_before_destroy.name,)
                plan.diagnostics.append(warning("A destroy could not take the snapshot", _NO_KEY, path))
        prior, spelling = plan.prior or type(self)(), plan.config[AnyDisk.image]
        if spelling and is_known(spelling) and private.is_as_before(spelling, prior.image):
            self.image = prior.image or self.image
        for change in differences(prior, self) if plan.prior else ():
            if (
                change.field is AnyDisk.provisioned_iops
                and is_known(self[change.field])
                and "hyperdisk" not in prior.type
            ):
                plan.replacing.append(change.path)
            # No import can learn these, and losing the data is no way to record them. Tags would go unbound.
            unread = change.field.input_only and change.field is not Disk.params and not change.old[change.field]
            if unread and plan.private.imported:
                plan.in_place.add(change.field)

    def review(self, prior: Self, changes: Sequence[Difference]) -> Iterator[Diagnostic]:
        return calls.refuse_shrinking(prior[AnyDisk.size], self[AnyDisk.size], (AnyDisk.size.name,))

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterable[Diagnostic]:
        ask_consent(plan, causes)
        return ()

    def review_destroy(self, private: Private, successor: Self | None) -> Iterable[Diagnostic]:
        wants_snapshot = self.create_snapshot_before_destroy or (successor and _wants_snapshot(successor))
        if wants_snapshot and (key := self.disk_encryption_key) and key.is_write_only():
            yield error("The snapshot cannot be taken", _NO_KEY, (AnyDisk.create_snapshot_before_destroy.name,))
        yield from _review_boot_use(private) if successor else ()

    def is_in(self, zone: str) -> bool:
        """Whether a VM there can have it."""
        return zone == segment(self.path(), "zones")

    async def insert_request(self, session: Session) -> Json:
        body = await super().insert_request(session)
        if self.image:
            project = name_of(self.project)
            body["sourceImage"] = await images.resolve_image(
                self.image, project, session.compute, (AnyDisk.image.name,)
            )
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
            await DiskPrivate.of(session.private).learn_family(disk.image, session)
            await _learn_boot_use(disk, session)
        return disk

    async def before_foreign_delete(self, session: Session) -> None:
        # That provider takes a snapshot that the state asks for, but not one that comes along with the edit.
        await self._prepare_delete(session, takes_snapshot=not self.create_snapshot_before_destroy)

    async def after_foreign_create(self, session: Session) -> None:
        await restore(self, session)

    async def _prepare_delete(self, session: Session, *, takes_snapshot: bool = True) -> dict[str, Json] | None:
        """Its attachments, or None if it is gone."""
        private = DiskPrivate.of(session.private)
        told, private.on_replace = private.on_replace, None
        if (actual := await self.fetch(session)) is None:
            return None
        self.refuse_namesake(actual)
        if told and told.only_if_unused:
            _refuse_if_used(actual)
        if set(map(relative, actual.get("users", ()))) - set(map(relative, self.users)):
            raise changed_since_plan(f"which VMs have {self.name}")
        attachments = await attachments_of(self.path(), actual.get("users", []), session)
        prefix = told.snapshot_prefix if told else None
        if takes_snapshot and (prefix is not None or self.create_snapshot_before_destroy):
            prefix = prefix or self.create_snapshot_before_destroy_prefix or self.name
            await take_snapshot(actual, prefix, self.disk_encryption_key, session)
        if told is not None:
            remember(actual, attachments, told.listed_policies, session)
        return attachments

    async def delete(self, session: Session) -> None:
        if (attachments := await self._prepare_delete(session)) is None:
            return
        try:
            for vm in attachments:
                await detach(self.path(), vm, session)
            await super().delete(session)
        except ApiError:
            try:
                await restore(self, session)  # It stays, so its VMs get it back.
            except ClientError as failure:
                session.warn(f"The disk {self.name} may be left detached", str(failure))
            raise


async def _set_policies(disk: "Disk", prior: "Disk", session: Session) -> None:
    place = disk.place(session.defaults)
    before, after = (Disk.resource_policies.encode(each.resource_policies, place) or [] for each in (prior, disk))
    await swap_policies(calls.ADD_POLICIES, calls.REMOVE_POLICIES, disk.path(), before, after, session)


async def _set_architecture(disk: "Disk", prior: "Disk", session: Session) -> None:
    if (await session.compute.get(disk.path())).get("architecture") != disk.architecture:  # State may not show it.
        await calls.set_fields(disk.path(), {"architecture": disk.architecture}, session)


class Disk(Zonal, AnyDisk):
    """A persistent disk or a Hyperdisk in one zone."""

    terraform = "google_compute_disk"
    asset_type = "Disk"
    id_forms = usual_ids("disks", "zone")
    identity = (Collected.name, Zonal.zone, Zonal.project)

    architecture = Str("CPU architecture: X86_64 or ARM64.", input_only=True)
    disk_encryption_key = One(ZonalDiskKey, "Key that encrypts it, instead of Google's.")
    enable_confidential_compute = Bool("Use confidential mode.", mode="server")
    multi_writer = Bool("Let several VMs write to a persistent disk at once.", beta=True)
    params = One(TagParams, "Settings that count only at creation.", input_only=True)
    resource_policies = StrList(
        "Policies to attach, such as a snapshot schedule. Those that it never listed are left alone.",
        mode="server",
        reset=KEPT,
        wire=Link("resourcePolicies", "regions"),
    )
    storage_pool = Str("Storage pool to make it in.", wire=Link("storagePools", "zones", stored="name"))

    source_instant_snapshot = Str("Instant snapshot to restore.", wire=Link("instantSnapshots", "zones"))
    source_storage_object = Str("Cloud Storage URL of a disk file to import.", input_only=True)
    source_image_encryption_key = One(ZonalKey, "Key of the image.")
    source_snapshot_encryption_key = One(ZonalKey, "Key of the snapshot.")

    source_instant_snapshot_id = Str("Number of the instant snapshot that it was made from.", mode="output")

    updates = (
        *AnyDisk.updates,
        Run(_set_policies, resource_policies),
        Run(_set_architecture, architecture),
        Run(_set_kms_key, ZonalDiskKey.kms_key_self_link),
    )
    of_its_making = (
        *AnyDisk.of_its_making,
        source_instant_snapshot,
        source_storage_object,
        source_image_encryption_key,
        source_snapshot_encryption_key,
        architecture,
    )

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior and config[Disk.multi_writer] is None:  # An import finds it, and the GA provider cannot say it.
            self[Disk.multi_writer] = prior[Disk.multi_writer]
        super().adjust(prior, config)

    def derive(self, plan: Plan[Self]) -> None:
        private, prior = DiskPrivate.of(plan.private), plan.prior
        if prior and not prior.architecture and self[Disk.architecture] == private.architecture:
            self[Disk.architecture] = prior[Disk.architecture]  # It has that already, from its source.
        private.policies = _POLICIES.plan(self, plan, private.policies)
        if prior and private.policies and Disk.resource_policies.differs(prior, self):
            private.on_replace = ReplacedDisk(listed_policies=private.policies.own)
        super().derive(plan)

    def holding(self, private: Private) -> Self:
        own = (DiskPrivate.of(private).policies or Listing()).own
        listed = [link for link in self.resource_policies if name_of(link) in own]
        return type(self)(self.raw | {Disk.resource_policies.name: listed})

    async def read(self, session: Session) -> Self | None:
        if disk := await super().read(session):
            private = DiskPrivate.of(session.private)
            private.policies = await _POLICIES.refresh(self, disk, private.policies, session)
        return disk


_POLICIES = SharedList(Disk.resource_policies, Disk.resource_policies.wire, calls.ADD_POLICIES)


def _two_zones(zones: list[str]) -> str | None:
    return None if len(zones) == len(set(map(name_of, zones))) == 2 else "must name two different zones"


class RegionDisk(Regional, AnyDisk):
    """A persistent disk or a Hyperdisk with a replica in each of two zones."""

    terraform = "google_compute_region_disk"
    asset_type = "RegionDisk"
    id_forms = usual_ids("disks", "region")
    identity = (Collected.name, Regional.region, Regional.project)

    replica_zones = StrList(
        "The two zones that hold it, in any order.", mode="required", wire=Link("zones", "project"), check=_two_zones
    )
    type = AnyDisk.type.but(wire=Link("diskTypes", "regions", stored="name"))
    disk_encryption_key = One(RegionalDiskKey, "Key that encrypts it, instead of Google's.")
    source_disk = AnyDisk.source_disk.but(wire=Link("disks", "regions"))
    source_image_encryption_key = One(RegionalImageKey, "Key of the image.")
    source_snapshot_encryption_key = One(RegionalKey, "Key of the snapshot.")

    updates = (*AnyDisk.updates, Run(_set_kms_key, RegionalDiskKey.kms_key_name))
    of_its_making = (*AnyDisk.of_its_making, source_image_encryption_key, source_snapshot_encryption_key)

    def adjust(self, prior: Self | None, config: Self) -> None:
        with suppress(NotYetKnownError):
            if prior and set(map(name_of, self.replica_zones)) == set(map(name_of, prior.replica_zones)):
                self.replica_zones = prior.replica_zones
        super().adjust(prior, config)

    def is_in(self, zone: str) -> bool:
        return zone in map(name_of, self.replica_zones)


_ASKS_FOR_ANOTHER = ("name", "image", "snapshot", "source_disk", "source_instant_snapshot", "source_storage_object")
_SNAPSHOT = " To keep a copy, write create_snapshot_before_destroy = true."


def ask_consent(plan: Plan["AnyDisk"], causes: Sequence[Path]) -> None:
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
        _told(plan).only_if_unused = True


def _told(plan: Plan["AnyDisk"]) -> ReplacedDisk:
    private = DiskPrivate.of(plan.private)
    private.on_replace = private.on_replace or ReplacedDisk()
    return private.on_replace


def tell_the_delete(plan: Plan["AnyDisk"]) -> None:
    """A snapshot that is asked for along with the edit is not yet in the state that the delete gets."""
    told = _told(plan)
    if _wants_snapshot(plan.config):
        prefix = plan.config.raw["create_snapshot_before_destroy_prefix"]
        told.snapshot_prefix = prefix if isinstance(prefix, str) else ""


def _wants_snapshot(config: "AnyDisk") -> bool:
    return config.raw["create_snapshot_before_destroy"] is True


def _refuse_if_used(actual: Json) -> None:
    if actual.get("users") or actual.get("lastAttachTimestamp"):
        detail = (
            f"{actual['name']} has been attached to a VM, which the plan did not know, so it was not replaced. "
            f'To accept the loss of its data, write deletion_policy = "DELETE" in this resource.{_SNAPSHOT}'
        )
        raise DiagnosticError("The change would erase a disk", detail)


async def _learn_boot_use(disk: "AnyDisk", session: Session) -> None:
    private = DiskPrivate.of(session.private)
    private.boots = None
    if len(disk.users) == 1 and (disk.image or disk.licenses or disk.guest_os_features):  # Else nothing boots from it.
        try:
            vm = await session.find(path := relative(disk.users[0]))
        except ApiError as failure:
            if failure.status != 403:  # Managing a disk takes no right to its VM.
                raise
            return
        if vm and (attached := attachment_of(disk.path(), vm)) and is_stuck(attached, vm):
            private.boots = path, is_group_member(vm)


def _review_boot_use(private: Private) -> Iterator[Diagnostic]:
    """Its VM or group is planned after it, and may go too. A lone VM of this state refuses for itself."""
    if boots := DiskPrivate.of(private).boots:
        vm, is_member = boots
        other_way = "its group" if is_member else "it is stopped first"
        detail = f"The apply fails unless this plan also replaces or destroys {vm}, or {other_way}."
        yield warning("The disk boots a running VM", detail)
