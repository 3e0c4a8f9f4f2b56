"""Global and regional instance templates, with their disks, the groups that use them and their data sources."""

import itertools
import secrets
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, ClassVar, Self

from gcefleet.client.compute import Params
from gcefleet.client.errors import ApiError, ClientError
from gcefleet.compute import images
from gcefleet.compute.data_source import Filtered, Lookup
from gcefleet.compute.groups.members import GROUPS, some
from gcefleet.compute.images import ImageName
from gcefleet.compute.labels import Labels
from gcefleet.compute.links import Link, Name, Url, name_of, relative, segment
from gcefleet.compute.properties import (
    Accelerator,
    AdvancedFeatures,
    Confidential,
    Metadata,
    NetworkInterface,
    NetworkPerformance,
    ReservationAffinity,
    Scheduling,
    ServiceAccount,
    Shielded,
    WorkloadIdentity,
    default_maintenance,
    keep_attachment_settings,
    keep_defaults,
    one_startup_script,
    with_partner_metadata,
)
from gcefleet.compute.resource import Collected, Regional, usual_ids, when_unused
from gcefleet.compute.session import Session
from gcefleet.compute.undeclared import overlook_undeclared
from gcefleet.model import Block, Bool, Defaults, Enum, Int, Json, Many, Map, One, Place, Plan, Str, StrList, StrSet
from gcefleet.model.checks import Rule, at_most_long, at_most_one, exactly_one, matches
from gcefleet.model.codec import Wrapped, unset_means
from gcefleet.model.private import Private
from gcefleet.terraform.values import Diagnostic, DiagnosticError, Path, error, is_known, warning

DEFAULT_DISK_TYPE = "pd-standard"  # The official provider sends it too, whatever the machine type.
_SCRATCH_SIZES_GB = (375, 3000)


class KmsKey(Block):
    kms_key_self_link = Str("Cloud KMS key.", api="kmsKeyName", wire=Url())
    kms_key_service_account = Str("Account that uses the key. Defaults to Compute Engine's agent.", input_only=True)


class SourceKey(KmsKey):
    raw_key = Str("A 256-bit key, in base64.", sensitive=True)
    rsa_encrypted_key = Str("A key wrapped with Google's certificate, in base64.", sensitive=True)


def _scratch_disks_are_local_ssd(disk: "Disk") -> Iterator[Diagnostic]:
    scratch = disk.type == "SCRATCH"
    if scratch and disk.disk_type != "local-ssd":
        yield error("Invalid scratch disk", 'A SCRATCH disk must have disk_type = "local-ssd".', ("disk_type",))
    if scratch and disk.disk_size_gb and disk.disk_size_gb not in _SCRATCH_SIZES_GB:
        detail = f"A SCRATCH disk has 375 or 3000 GB, not {disk.disk_size_gb}."
        yield error("Invalid scratch disk", detail, ("disk_size_gb",))
    if scratch and disk.disk_size_gb == 3000 and disk.interface != "NVME":
        yield error("Invalid scratch disk", 'A SCRATCH disk of 3000 GB must have interface = "NVME".', ("interface",))


def _an_existing_disk_is_not_described(disk: "Disk") -> Iterator[Diagnostic]:
    for field in (*_OF_A_NEW_DISK, *_IGNORED_WITH_SOURCE):
        if not (disk.source and disk[field] and is_known(disk[field])):  # An unknown may turn out to be null.
            continue
        if field in _OF_A_NEW_DISK:
            detail = f"source attaches an existing disk, so {field.name} cannot be set with it."
            yield error("Conflicting arguments", detail, (field.name,))
        else:
            detail = f"source attaches an existing disk, so {field.name} is not sent."
            yield warning("Argument has no effect", detail, (field.name,))


def _an_existing_disk_is_kept(disk: "Disk") -> Iterator[Diagnostic]:
    if isinstance(source := disk[Disk.source], str) and source and disk[Disk.auto_delete] is None:
        detail = (
            "auto_delete defaults to true, so Google deletes this disk with a VM that is made from the template, as "
            "when a group repairs a member. Set auto_delete = false, or true if you mean that."
        )
        yield warning("An existing disk may be deleted with its VM", detail, ("source",))


class Disk(Block):
    auto_delete = Bool("Delete the disk with its VM.", default=True, send_zero=True)
    boot = Bool("Boot from it. Only the first disk can be the boot disk, and by default is.", mode="server")
    device_name = Str("Name under /dev/disk/by-id in the guest.", mode="server")
    interface = Str("SCSI or NVME.", mode="server")
    mode = Str("READ_WRITE or READ_ONLY.", mode="server", wire=unset_means("READ_WRITE"))
    type = Str("PERSISTENT or SCRATCH.", mode="server", wire=unset_means("PERSISTENT"))
    architecture = Str("X86_64 or ARM64.", mode="server", input_only=True)
    guest_os_features = StrList("Features to turn on for the guest.", wire=Wrapped("type"))
    disk_encryption_key = One(KmsKey, "Key that encrypts the disk.")
    source = Str("Name of an existing disk to attach instead of making one.", wire=Url())

    disk_name = Str("Name of the new disk. Defaults to the VM's.", api="initializeParams.diskName")
    disk_size_gb = Int("Size. Defaults to the image's.", mode="server", api="initializeParams.diskSizeGb")
    disk_type = Str(
        f"Such as pd-balanced. Defaults to {DEFAULT_DISK_TYPE}.", mode="server", api="initializeParams.diskType"
    )
    labels = Map("Labels of the new disk.", api="initializeParams.labels")
    provisioned_iops = Int("I/O operations a second.", mode="server", api="initializeParams.provisionedIops")
    provisioned_throughput = Int(
        "Throughput in MB a second.", mode="server", api="initializeParams.provisionedThroughput"
    )
    resource_manager_tags = Map(
        "Resource Manager tags to bind.", api="initializeParams.resourceManagerTags", input_only=True
    )
    resource_policies = StrList(
        "A snapshot schedule.", api="initializeParams.resourcePolicies", wire=Name(), check=at_most_long(1)
    )
    source_image = Str(
        "Image or family: a link, project/name, family/name or a bare name.",
        mode="server",
        api="initializeParams.sourceImage",
        wire=ImageName(),
    )
    source_image_encryption_key = One(
        SourceKey, "Key of the source image.", api="initializeParams.sourceImageEncryptionKey", input_only=True
    )
    source_snapshot = Str("Snapshot to restore.", api="initializeParams.sourceSnapshot", wire=Url(), input_only=True)
    source_snapshot_encryption_key = One(
        SourceKey, "Key of the source snapshot.", api="initializeParams.sourceSnapshotEncryptionKey", input_only=True
    )
    storage_pool = Str(
        "Storage pool to make the disk in.",
        api="initializeParams.storagePool",
        wire=Link("storagePools", "zones", stored="name"),
    )

    rules = (_scratch_disks_are_local_ssd, _an_existing_disk_is_not_described, _an_existing_disk_is_kept)

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place)
        if self.disk_size_gb:
            body["diskSizeGb"] = self.disk_size_gb
        if self.source:
            body.pop("initializeParams", None)
        else:
            body.setdefault("initializeParams", {}).setdefault("diskType", DEFAULT_DISK_TYPE)
        return body

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        unstated = _SCRATCH_SIZES_GB[0] if self.type == "SCRATCH" else 0
        self.disk_size_gb = self.disk_size_gb or int(body.get("diskSizeGb", unstated))
        if self.source and prior:
            for field in _IGNORED_WITH_SOURCE:
                self[field] = prior[field] or self[field]  # Or each plan would replace the template to send it.

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior and not prior.architecture:  # Google takes it from the image, and an import cannot read it.
            self[Disk.architecture] = prior[Disk.architecture]


_OF_A_NEW_DISK: tuple[Any, ...] = (
    Disk.disk_name,
    Disk.disk_size_gb,
    Disk.disk_type,
    Disk.labels,
    Disk.provisioned_iops,
    Disk.provisioned_throughput,
    Disk.source_image,
    Disk.source_snapshot,
)
# Also of a new disk, but the official provider lets them pass.
_IGNORED_WITH_SOURCE: tuple[Any, ...] = (
    Disk.resource_manager_tags,
    Disk.resource_policies,
    Disk.source_image_encryption_key,
    Disk.source_snapshot_encryption_key,
    Disk.storage_pool,
)


LISTING_SECONDS = 20
ROTATION = "name_prefix in place of name, and lifecycle { create_before_destroy = true }"
AFTER_REFUSAL = (
    f"Point that user at another template, and apply again. To replace one in a single apply, use {ROTATION}."
)


class TemplatePrivate(Private):
    used_by: list[str] | None = None  # Groups, which Google will not delete it from under.


async def _learn_users(path: str, session: Session) -> None:
    project, compute = path.split("/")[1], session.compute.within(LISTING_SECONDS)
    try:
        groups = await session.shared.remembered((project, GROUPS), lambda: compute.list_everywhere(project, GROUPS))
    except ClientError:
        return  # Only a warning depends on it, and whoever may manage templates need not be allowed to list groups.
    TemplatePrivate.of(session.private).used_by = sorted(
        relative(group["selfLink"])
        for group in groups
        if any(relative(version.get("instanceTemplate", "")) == path for version in group.get("versions", [group]))
    )


def _replacement_warning(name: str, users: Sequence[str], *, keeps_name: bool) -> Diagnostic:
    used = f"{name} is used by {some(users)}, and Google does not delete a template in use."
    if keeps_name:
        detail = (
            f"{used} Nor can create_before_destroy help, because the name cannot be reused while the old template "
            f"exists. Unless this apply first destroys those groups, it will fail. Use {ROTATION}."
        )
        return warning("A template in use cannot be replaced under the same name", detail, ("name",))
    detail = (
        f"{used} The delete fails unless the template has lifecycle {{ create_before_destroy = true }}, and this "
        "apply moves those groups to the new one."
    )
    return warning("A template in use is being replaced", detail)


_PREFIX = matches(r"[a-z][-a-z0-9]{0,53}", "at most 54 lower-case letters, digits and hyphens, starting with a letter")
_LONGEST_PREFIX_FOR_FULL_SUFFIX = 37
_SERIALS = itertools.count(secrets.randbelow(0x1000))  # Counted, since three random digits collide within one apply.


# The official provider plans the pinned fields as updates that send nothing, so it never replaces for them.
class TemplateFeatures(AdvancedFeatures):
    turbo_mode = AdvancedFeatures.turbo_mode.but(pinned=True)


class TemplateInterface(NetworkInterface):
    igmp_query = NetworkInterface.igmp_query.but(pinned=True)


class RegionTemplateInterface(TemplateInterface):
    ipv6_access_config = NetworkInterface.ipv6_access_config.but(mode="server")


class TemplateScheduling(Scheduling):
    local_ssd_recovery_timeout = Scheduling.local_ssd_recovery_timeout.unbounded()


def _only_the_first_disk_boots(template: "Template") -> Iterator[Diagnostic]:
    for index, disk in enumerate(template.disk):
        if index and disk[Disk.boot] is True:
            yield error("Invalid boot disk", "Only the first disk can be the boot disk.", ("disk", index, "boot"))


def _generated_name(prefix: str) -> str:
    """As long as the official provider's, and like them sorted by age."""
    now = datetime.now(UTC)
    if len(prefix) > _LONGEST_PREFIX_FOR_FULL_SUFFIX:
        return f"{prefix}{now:%y%m%d}{next(_SERIALS) % 0x1000:03x}"
    return f"{prefix}{now:%Y%m%d%H%M%S}{now.microsecond // 100:04}{secrets.token_hex(4)}"


class Template(Collected):
    collection = "instanceTemplates"
    asset_type = "InstanceTemplate"
    schema_version = 1
    disposable = True
    private_type = TemplatePrivate
    timeouts: ClassVar = {"create": 4, "delete": 4}
    conflict_advice = f"If this template is to replace that one, use {ROTATION}."

    name = Collected.name.but(mode="server")
    name_prefix = Str("Start of a generated name.", mode="server", api=None, check=_PREFIX)
    description = Str("Free text about the template.")
    creation_timestamp = Str("When it was created.", mode="output")
    numeric_id = Str("Its numeric id.", mode="output", api="id")

    machine_type = Str("Shape of the VMs.", mode="required", api="properties.machineType")
    instance_description = Str("Free text about each VM.", api="properties.description")
    min_cpu_platform = Str("Oldest CPU platform allowed.", api="properties.minCpuPlatform")
    can_ip_forward = Bool("Let the VMs route others' packets.", default=False, api="properties.canIpForward")
    enable_display = Bool("Add a virtual display.", api="properties.displayDevice.enableDisplay", beta=True)
    key_revocation_action_type = Enum(
        "What revoking a key does to the VMs.", ("NONE", "STOP"), api="properties.keyRevocationActionType"
    )
    tags = StrSet("Network tags.", api="properties.tags.items")
    tags_fingerprint = Str("Fingerprint of the tags.", mode="output", api="properties.tags.fingerprint")
    labels = Labels.labels
    terraform_labels = Labels.terraform_labels
    metadata_startup_script = Metadata.metadata_startup_script
    effective_labels = Labels.effective_labels.but(api="properties.labels", replace=True)
    metadata = Metadata.metadata.but(api="properties.metadata.items")
    partner_metadata = Metadata.partner_metadata.but(api="properties.partnerMetadata")
    metadata_fingerprint = Metadata.metadata_fingerprint.but(api="properties.metadata.fingerprint")
    resource_manager_tags = Map("Resource Manager tags to bind.", api="properties.resourceManagerTags", input_only=True)
    resource_policies = StrList(
        "A placement policy or a schedule.", api="properties.resourcePolicies", wire=Name(), check=at_most_long(1)
    )

    disk = Many(
        Disk,
        "Disks of each VM, the boot disk first.",
        mode="required",
        api="properties.disks",
        match=[lambda d: d.device_name, lambda d: d.source, lambda d: d.disk_name, lambda d: d.type == "SCRATCH"],
    )
    network_interface = Many(TemplateInterface, "Network interfaces of each VM.", api="properties.networkInterfaces")
    network_performance_config = One(
        NetworkPerformance, "Tier of outbound bandwidth.", api="properties.networkPerformanceConfig"
    )
    scheduling = One(
        TemplateScheduling, "How the VMs get capacity and end.", mode="server", api="properties.scheduling"
    )
    reservation_affinity = One(ReservationAffinity, "Reservations to consume.", api="properties.reservationAffinity")
    service_account = Many(ServiceAccount, "Identity of the VMs.", max_items=1, api="properties.serviceAccounts")
    workload_identity_config = One(
        WorkloadIdentity, "Managed workload identity of the VMs.", api="properties.workloadIdentityConfig"
    )
    guest_accelerator = Many(Accelerator, "GPUs to attach.", api="properties.guestAccelerators")
    advanced_machine_features = One(
        TemplateFeatures, "Threads, visible cores and nested virtualization.", api="properties.advancedMachineFeatures"
    )
    shielded_instance_config = One(
        Shielded,
        "Secure Boot, the virtual TPM and integrity monitoring.",
        mode="server",
        api="properties.shieldedInstanceConfig",
    )
    confidential_instance_config = One(
        Confidential, "Encryption of the VM's memory.", mode="server", api="properties.confidentialInstanceConfig"
    )

    rules: ClassVar[tuple[Rule, ...]] = (at_most_one(name, name_prefix), _only_the_first_disk_boots, one_startup_script)

    def adjust(self, prior: Self | None, config: Self) -> None:
        keep_defaults(self, prior)
        if prior:
            keep_attachment_settings(self.network_interface, prior.network_interface)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        Metadata(self.raw).plan(plan)
        prefix, prior = self[Template.name_prefix], plan.prior
        if prior and not prior.name_prefix and isinstance(prefix, str) and prior.name.startswith(prefix):
            self[Template.name_prefix] = prior[Template.name_prefix]  # An import cannot tell what the prefix was.

    def review_replacement(self, plan: Plan[Self], causes: Sequence[Path]) -> Iterator[Diagnostic]:
        if plan.prior and (groups := TemplatePrivate.of(plan.private).used_by):
            keeps_name = plan.config[Template.name] == plan.prior.name
            if keeps_name or not plan.so_far.hands_over(plan.prior, groups):
                yield _replacement_warning(plan.prior.name, groups, keeps_name=keeps_name)

    def read_params(self, session: Session) -> Params:
        return with_partner_metadata(session.compute.version)

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place)
        Metadata(self.raw).add_to(body, Template.metadata)
        properties = body.setdefault("properties", {})
        if self.disk and self.disk[0][Disk.boot] is None:
            properties["disks"][0]["boot"] = True
        default_maintenance(properties, self.machine_type, self[Template.guest_accelerator], self.scheduling)
        return body

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        Metadata(self.raw).split_off_script(prior)
        if prior and prior.self_link:  # An import starts from nothing but a name.
            overlook_undeclared(self, prior, Template.workload_identity_config)
        for disk in self.disk:
            if disk.source_image.startswith("global/"):  # As the official provider sends a project's own image.
                disk.source_image = f"projects/{segment(self.self_link, 'projects')}/{disk.source_image}"

    async def insert_request(self, session: Session) -> Json:
        self.name = self.name or _generated_name(self.name_prefix or "terraform-")
        project = self.place(session.defaults).project
        for index, disk in enumerate(self.disk):
            if disk.source_image:
                attribute = ("disk", index, "source_image")
                disk.source_image = await images.resolve_image(disk.source_image, project, session.compute, attribute)
        return await super().insert_request(session)

    def attribute_behind(self, failure: ApiError) -> Path:
        """Google names what it could not find, but not the field that asked for it."""
        missing = (attribute for attribute, link_end in self._references() if f"{link_end}'" in failure.message)
        return next(missing, ()) if failure.status == 404 else ()

    async def read(self, session: Session) -> Self | None:
        template = await super().read(session)
        if template is not None and self.creation_timestamp:  # Nothing uses one that was made a moment ago.
            await _learn_users(self.path(), session)
        return template

    async def delete(self, session: Session) -> None:
        await when_unused(partial(super().delete, session), session, noun="template", advice=AFTER_REFUSAL)

    def _references(self) -> Iterator[tuple[Path, str]]:
        for index, disk in enumerate(self.disk):
            if disk.source_image:
                yield ("disk", index, "source_image"), disk.source_image
        for index, nic in enumerate(self.network_interface):
            yield ("network_interface", index, "network"), f"/networks/{name_of(nic.network)}"
            yield ("network_interface", index, "subnetwork"), f"/subnetworks/{name_of(nic.subnetwork)}"
        for policy in self.resource_policies:
            yield ("resource_policies",), f"/resourcePolicies/{name_of(policy)}"


class InstanceTemplate(Template):
    """A global template for VMs. It cannot be edited: a change replaces it."""

    terraform = "google_compute_instance_template"
    id_forms = usual_ids("instanceTemplates")
    omits = (Template.deletion_policy,)

    region = Str(
        "Region of subnetworks that are given by name. Defaults to the provider's.",
        mode="server",
        api=None,
        caveat="Set for the first time on a template with no subnetwork, it is only recorded.",
    )
    self_link_unique = Str("URL that tells it from a later template of the same name.", mode="output", api=None)

    def place(self, defaults: Defaults) -> Place:
        place = super().place(defaults)
        return place._replace(region=self.region or place.region)

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        self.self_link_unique = f"{self.self_link}?uniqueId={self.numeric_id}"
        regions = (segment(nic.subnetwork, "regions") for nic in self.network_interface)
        self[InstanceTemplate.region] = self.region or next(filter(None, regions), None)

    def derive(self, plan: Plan[Self]) -> None:
        super().derive(plan)
        if plan.prior and not plan.prior.region:
            plan.in_place.add(InstanceTemplate.region)  # It has no subnetwork, so an import cannot tell the region.


class RegionTemplate(Regional, Template):
    """A regional template for VMs. It cannot be edited: a change replaces it."""

    terraform = "google_compute_region_instance_template"
    id_forms = usual_ids("instanceTemplates", "region")

    network_interface = Template.network_interface.holding(RegionTemplateInterface)


_NAME_OR_LINK = matches(r"(.*/instanceTemplates/)?[^/]+", "the name or the link of a template")


class TemplateLookup(Filtered, Lookup):
    name = Template.name.but(mode="optional", check=_NAME_OR_LINK)
    project = Template.project.but(mode="optional")

    async def find(self, session: Session) -> Json:
        if self.filter:
            return await self.sole_match(f"{self.scope_path()}/{self.collection}", session)
        self.follow(self.name)
        return await session.compute.get(self.wanted().path(), with_partner_metadata(session.compute.version))

    def follow(self, link: str) -> None:
        """A link says where the template is, whatever the defaults."""
        self.project, self.name = segment(link, "projects") or self.project, name_of(link)


class InstanceTemplateLookup(TemplateLookup, shows=InstanceTemplate):
    """A global instance template, found by name, by unique link or by a filter."""

    self_link_unique = Str(
        "URL of the template, with its unique id.",
        api=None,
        check=matches(r".*/instanceTemplates/[^/]+", "the self_link_unique of a template"),
    )

    rules = (exactly_one(TemplateLookup.name, Filtered.filter, self_link_unique),)
    arguments = (TemplateLookup.name, TemplateLookup.project, Filtered.filter, Filtered.most_recent, self_link_unique)

    async def find(self, session: Session) -> Json:
        if not self.self_link_unique:
            return await super().find(session)
        link, _, unique_id = self.self_link_unique.partition("?uniqueId=")
        self.follow(link)
        body = await session.compute.get(self.wanted().path(), with_partner_metadata(session.compute.version))
        if unique_id and unique_id != body["id"]:
            detail = f"{self.wanted().path()} has been made anew: its id is {body['id']}, not {unique_id}."
            raise DiagnosticError("Template not found", detail, ("self_link_unique",))
        return body


class RegionTemplateLookup(Regional, TemplateLookup, shows=RegionTemplate):
    """A regional instance template, found by name or by a filter."""

    region = RegionTemplate.region.but(mode="optional")

    rules = (exactly_one(TemplateLookup.name, Filtered.filter),)
    arguments = (TemplateLookup.name, TemplateLookup.project, Filtered.filter, Filtered.most_recent, region)

    def follow(self, link: str) -> None:
        super().follow(link)
        self.region = segment(link, "regions") or self.region
