"""The fields of a VM, where they differ from a template's. instance.py gives it its plan and life cycle."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import msgspec

from gcefleet.compute.images import DiskImage, ImagePrivate
from gcefleet.compute.instances.interface_list import InterfaceList, names_of
from gcefleet.compute.labels import Labels
from gcefleet.compute.links import KmsKeyName, Link, name_of
from gcefleet.compute.properties import (
    Accelerator,
    AccessConfig,
    AdvancedFeatures,
    AliasRange,
    Confidential,
    Duration,
    Ipv6AccessConfig,
    Metadata,
    NetworkInterface,
    NetworkPerformance,
    ReservationAffinity,
    Scheduling,
    ServiceAccount,
    Shielded,
    SpecificReservation,
    WorkloadIdentity,
    keep_attachment_settings,
    keep_defaults,
    one_startup_script,
    predefined,
    subnetwork_is_in_its_project,
    with_partner_metadata,
)
from gcefleet.compute.resource import Collected, TagParams, Zonal
from gcefleet.compute.session import Session
from gcefleet.compute.undeclared import overlook_undeclared
from gcefleet.model import KEPT, Block, Bool, Codec, Enum, Int, Json, Many, Map, One, Place, Str, StrList, StrSet
from gcefleet.model.checks import Rule, at_least, at_most_long, at_most_one
from gcefleet.model.codec import Alike, Wrapped
from gcefleet.model.private import Record
from gcefleet.terraform.values import UNKNOWN, Diagnostic, error, is_known


def _involves(*values: str) -> Any:
    return lambda old, new: old in values or new in values


class InstanceScheduling(Scheduling):
    # These two models say how the VM got its capacity, which no update can change.
    provisioning_model = Scheduling.provisioning_model.but(
        replace=_involves("FLEX_START", "RESERVATION_BOUND"),
        caveat="To or from `FLEX_START` or `RESERVATION_BOUND`, it replaces the VM.",
    )

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior and not config[Scheduling.provisioning_model] and self[Scheduling.preemptible] is UNKNOWN:
            self[Scheduling.provisioning_model] = UNKNOWN
        super().adjust(prior, config)
        if prior and prior.preemptible and not self.preemptible and config.provisioning_model != "SPOT":
            # A VM from a template keeps what is unset, and Google refuses an action that nothing can set off.
            limited = self.max_run_duration or self.termination_time
            if self.instance_termination_action and not (limited or config.instance_termination_action):
                self.instance_termination_action = ""


class InstanceReservation(SpecificReservation):
    # No update moves a VM to another reservation, so a stop for it would be in vain.
    key = SpecificReservation.key.but(replace=True)
    values = SpecificReservation.values.but(replace=True)


class InstanceAffinity(ReservationAffinity):
    type = ReservationAffinity.type.but(
        replace=_involves("SPECIFIC_RESERVATION"), caveat="To or from `SPECIFIC_RESERVATION`, it replaces the VM."
    )
    specific_reservation = ReservationAffinity.specific_reservation.but(replace=True).holding(InstanceReservation)


class InstanceFeatures(AdvancedFeatures):
    enable_nested_virtualization = AdvancedFeatures.enable_nested_virtualization.but(default=None)
    enable_uefi_networking = AdvancedFeatures.enable_uefi_networking.but(replace=True)


class InstanceConfidential(Confidential):
    enable_confidential_compute = Confidential.enable_confidential_compute.but(pinned=True)
    confidential_instance_type = Confidential.confidential_instance_type.but(pinned=True)


class InstanceAccelerator(Accelerator):
    type = Accelerator.type.but(wire=Link("acceleratorTypes", "zones"))


class Guarded(Block):
    security_policy = Str(
        "URL of the Cloud Armor policy in force.", mode="output", wire=Link("securityPolicies", "regions")
    )


class InstanceAccess(Guarded, AccessConfig):
    public_ptr_domain_name = AccessConfig.public_ptr_domain_name.but(mode="optional")

    def to_api(self, place: Place) -> Json:
        return super().to_api(place) | ({"setPublicPtr": True} if self.public_ptr_domain_name else {})

    def adjust(self, prior: Self | None, config: Self) -> None:
        # An address belongs to one tier, so neither can stay when the other moves.
        moved = [
            field for field in (AccessConfig.nat_ip, AccessConfig.network_tier) if prior and prior[field] != self[field]
        ]
        for field in (AccessConfig.nat_ip, AccessConfig.network_tier) if moved else ():
            self[field] = self[field] if config[field] else UNKNOWN


class InstanceIpv6Access(Guarded, Ipv6AccessConfig):
    external_ipv6 = Ipv6AccessConfig.external_ipv6.but(mode="server")
    external_ipv6_prefix_length = Ipv6AccessConfig.external_ipv6_prefix_length.but(mode="server")
    name = Ipv6AccessConfig.name.but(mode="server")
    public_ptr_domain_name = Ipv6AccessConfig.public_ptr_domain_name.but(mode="optional")

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place)
        length = body.pop("externalIpv6PrefixLength", "")
        return body | ({"externalIpv6PrefixLength": int(length)} if length.isdecimal() and int(length) else {})


def _a_policy_guards_an_external_address(nic: "InstanceInterface") -> Iterator[Diagnostic]:
    if nic.security_policy and not nic.external_addresses():
        detail = "security_policy guards external addresses, so it needs an access_config or an ipv6_access_config."
        yield error("Missing block", detail, (InstanceInterface.security_policy.name,))


class InstanceInterface(NetworkInterface):
    network_ip = NetworkInterface.network_ip.but(
        mode="server",
        may_replace=True,
        caveat="Without `allow_stopping_for_update`, a new address alone replaces the VM.",
    )
    access_config = NetworkInterface.access_config.holding(InstanceAccess)
    ipv6_access_config = NetworkInterface.ipv6_access_config.holding(InstanceIpv6Access)
    security_policy = Str(
        "Name or link of a Cloud Armor policy for its external addresses.", api=None, wire=Guarded.security_policy.wire
    )
    # Not declared as beta, or its value in state would move every later call to that API.
    mac_address = Str(
        "Hardware address. Only the beta API gives it, so it may be empty except under google-beta.",
        mode="output",
        api=None,
    )

    creation_rules = (
        *NetworkInterface.creation_rules,
        subnetwork_is_in_its_project,
        _a_policy_guards_an_external_address,
    )

    def external_addresses(self) -> list[Guarded]:
        return [Guarded(each.raw) for each in (*self.access_config, *self.ipv6_access_config)]

    def policy_in_force(self) -> str:
        return next(filter(None, (each.security_policy for each in self.external_addresses())), "")

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        self.security_policy = self.policy_in_force()
        overlook_undeclared(self, prior, InstanceInterface.security_policy)
        stays = prior and (prior.network_ip, prior.ipv6_address) == (self.network_ip, self.ipv6_address)
        self.mac_address = body.get("macAddress", prior.mac_address if prior and stays else "")

    def has_moved_from(self, prior: Self) -> bool:
        return any((prior[field] or None) != (self[field] or None) for field in _ATTACHMENT)

    def adjust(self, prior: Self | None, config: Self) -> None:
        if prior is None:
            return
        if self.has_moved_from(prior):
            for field in (*_ATTACHMENT, NetworkInterface.network_ip, NetworkInterface.ipv6_address):
                self[field] = self[field] if config[field] else UNKNOWN
            self._choose_ipv6_aliases_anew(config)
        if prior.ipv6_address and self[NetworkInterface.stack_type] == "IPV4_ONLY":
            for each in (NetworkInterface.ipv6_address, NetworkInterface.internal_ipv6_prefix_length):
                self[each] = config[each] or UNKNOWN
        if prior.mac_address and any(
            each.differs(prior, self) for each in (NetworkInterface.network_ip, NetworkInterface.ipv6_address)
        ):
            self[InstanceInterface.mac_address] = UNKNOWN
        if InstanceInterface.security_policy.differs(prior, self):
            for blocks in (InstanceInterface.access_config, InstanceInterface.ipv6_access_config):
                if self[blocks] is not UNKNOWN:
                    self[blocks] = [each | {Guarded.security_policy.name: UNKNOWN} for each in self[blocks]]

    def _choose_ipv6_aliases_anew(self, config: Self) -> None:
        """A range that Google chose for a netmask belongs to the old subnetwork."""
        aliases = NetworkInterface.alias_ipv6_range
        if is_known(config[aliases]):
            # If the interface turns out to stay, so do its ranges.
            doubt = {} if is_known([config[each] for each in _ATTACHMENT]) else {AliasRange.ip_cidr_range.name: UNKNOWN}
            self[aliases] = [alias | doubt for alias in config[aliases]]


_ATTACHMENT = (NetworkInterface.network, NetworkInterface.subnetwork, NetworkInterface.subnetwork_project)


class Params(TagParams):
    request_valid_for_duration = One(
        Duration, "How long a Flex-start VM may queue for capacity: 90 to 7200 seconds. It matters only at creation."
    )


_MODES = ("READ_WRITE", "READ_ONLY")
_INTERFACES = ("SCSI", "NVME")


def kind_of(disk: Json) -> str:
    return "boot" if disk.get("boot") else "scratch" if disk.get("type") == "SCRATCH" else "attached"


class OfKind(Codec):
    def __init__(self, kind: str) -> None:
        self._kind = kind

    def decode(self, value: list[Json]) -> Any:
        disks = [disk for disk in value if kind_of(disk) == self._kind]
        return next(iter(disks), None) if self._kind == "boot" else disks


class InstanceKey(Block):
    kms_key_self_link = Str("Cloud KMS key.", mode="server", api="kmsKeyName", wire=KmsKeyName())
    kms_key_service_account = Str("Account that uses the key. Defaults to Compute Engine's agent.")
    sha256 = Str("Hash of the key.", mode="output")


class SourceKey(InstanceKey):
    raw_key = Str("A 256-bit key, in base64.", sensitive=True)
    rsa_encrypted_key = Str("A key wrapped with Google's certificate, in base64.", sensitive=True)


class NewDisk(Block):
    image = Str("Image or family to make it from.", mode="server", api="sourceImage", wire=DiskImage())
    snapshot = Str("Snapshot to restore.", mode="server", api="sourceSnapshot", wire=Link("snapshots"), input_only=True)
    size = Int(
        "Size in GB. It can grow while the VM runs.",
        mode="server",
        reset=KEPT,
        api="diskSizeGb",
        check=at_least(1),
        caveat="A smaller size fails the plan.",
    )
    type = Str(
        "Disk type, such as pd-balanced.", mode="server", api="diskType", wire=Link("diskTypes", "zones", stored="name")
    )
    architecture = Enum("CPU architecture.", ("X86_64", "ARM64"), mode="server")
    enable_confidential_compute = Bool("Use confidential mode.")
    labels = Map("Labels of the disk.", mode="server")
    provisioned_iops = Int("I/O operations a second.", mode="server")
    provisioned_throughput = Int("Throughput in MB a second.", mode="server")
    replica_zones = StrList("The two zones of a regional disk.", wire=Link("zones", "project", stored="name"))
    resource_manager_tags = Map("Resource Manager tags to bind.", input_only=True)
    resource_policies = StrList(
        "A snapshot schedule.", mode="server", wire=Link("resourcePolicies", "regions"), check=at_most_long(1)
    )
    source_image_encryption_key = One(SourceKey, "Key of the image.", input_only=True)
    source_snapshot_encryption_key = One(SourceKey, "Key of the snapshot.", input_only=True)
    storage_pool = Str("Storage pool to make it in.", wire=Link("storagePools", "zones", stored="name"))

    @staticmethod
    def as_if_requested(disk: Json) -> Json:
        """A VM does not give its initializeParams back, but its boot disk shows most of them."""
        return disk | {"diskSizeGb": disk.get("sizeGb"), "diskType": disk.get("type")}

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        # A policy that something else attached is none of this block's business.
        ours, same = prior.resource_policies if prior else self.resource_policies, NewDisk.resource_policies.wire.same
        self.resource_policies = [url for url in self.resource_policies if any(same(url, own, Place()) for own in ours)]


class PersistentDisk(Block):
    source = Str("Name or link of an existing disk.", mode="required", wire=Link("disks", "zones"))
    device_name = Str("Name under /dev/disk/by-id in the guest.", mode="server")
    mode = Enum("How it is attached.", _MODES, default="READ_WRITE")
    force_attach = Bool("Take a regional disk from the VM that has it.", default=False, input_only=True)
    disk_encryption_key_raw = Str(
        "A 256-bit key, in base64.", sensitive=True, input_only=True, api="diskEncryptionKey.rawKey"
    )
    disk_encryption_key_rsa = Str(
        "A key wrapped with Google's certificate.",
        sensitive=True,
        input_only=True,
        api="diskEncryptionKey.rsaEncryptedKey",
    )
    disk_encryption_key_sha256 = Str("Hash of the disk's key.", mode="output", api="diskEncryptionKey.sha256")
    kms_key_self_link = Str("Cloud KMS key.", mode="server", api="diskEncryptionKey.kmsKeyName", wire=KmsKeyName())
    disk_encryption_service_account = Str(
        "Account that uses the KMS key.", input_only=True, api="diskEncryptionKey.kmsKeyServiceAccount"
    )

    rules = (at_most_one(disk_encryption_key_raw, disk_encryption_key_rsa, kms_key_self_link),)

    def adjust(self, prior: Self | None, config: Self) -> None:
        # Another disk in this block's place inherits the device name, but not the key.
        if prior and prior[PersistentDisk.source] != self[PersistentDisk.source]:
            for field in (PersistentDisk.kms_key_self_link, PersistentDisk.disk_encryption_key_sha256):
                if prior[field] and not config[field]:
                    self[field] = UNKNOWN


def _is_made_or_named(disk: "BootDisk") -> Iterator[Diagnostic]:
    if disk.source and (new := disk.initialize_params) and (new.image or new.snapshot):
        detail = (
            "A new VM boots from an existing disk or from a new one. Remove initialize_params to keep the disk that "
            "source names, or remove source to make a new disk."
        )
        yield error("Conflicting arguments", detail, (BootDisk.source.name,))


class BootDisk(PersistentDisk):
    # These three are no variants, since a step that names one must not cover the attached disks too.
    source = Str(
        PersistentDisk.source.doc,
        mode="server",
        reset=KEPT,
        wire=PersistentDisk.source.wire,
        may_replace=True,
        caveat="The old disk is kept. Unless a stop is allowed, another disk replaces the VM.",
    )
    device_name = Str(
        PersistentDisk.device_name.doc,
        mode="server",
        reset=KEPT,
        may_replace=True,
        caveat="Unless a stop is allowed, it replaces the VM.",
    )
    kms_key_self_link = Str(
        PersistentDisk.kms_key_self_link.doc,
        mode="server",
        reset=KEPT,
        api="diskEncryptionKey.kmsKeyName",
        wire=KmsKeyName(),
        may_replace=True,
        caveat="A first key for the same disk replaces the VM.",
    )
    auto_delete = Bool("Delete the disk with the VM.", default=True, send_zero=True)
    interface = Enum("How the guest sees it.", _INTERFACES, pinned=True)
    guest_os_features = StrList("Features to turn on for the guest.", mode="server", wire=Wrapped("type"))
    initialize_params = One(NewDisk, "The disk to make, if there is no source.", mode="server", reset=KEPT)

    creation_rules = (_is_made_or_named,)  # A read shows both, so generated configuration has both.

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place) | {"boot": True}
        if self.source and not body.get("initializeParams"):
            body.pop("initializeParams", None)
        return body

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        if not (prior and prior.interface):
            self.interface = ""  # It is not computed, so what Google chose would be drift.

    def adjust(self, prior: Self | None, config: Self) -> None:
        # Google adds the image's features to those that were asked for.
        if prior and set(self.guest_os_features) <= set(prior.guest_os_features):
            self[BootDisk.guest_os_features] = prior[BootDisk.guest_os_features]


class ScratchDisk(Block):
    interface = Enum("How the guest sees it.", _INTERFACES, mode="required", pinned=True)
    device_name = Str("Name under /dev/disk/by-id in the guest.", mode="server", pinned=True)
    size = Int("Size in GB.", default=375, api="diskSizeGb", check=at_least(375))

    def to_api(self, place: Place) -> Json:
        disk_type = NewDisk.type.encode("local-ssd", place)
        return super().to_api(place) | {
            "type": "SCRATCH",
            "autoDelete": True,
            "initializeParams": {"diskType": disk_type},
        }


_CPU_PLATFORM = Alike(lambda old, new: (old.lower() or "automatic") == (new.lower() or "automatic"))


def state_of(status: str) -> str:
    """The API has two words for a stopped VM."""
    return "TERMINATED" if status == "STOPPED" else status


class _MachineType(Link):
    def same(self, old: str, new: str, place: Place) -> bool:
        return name_of(old) in (name_of(new), predefined(new))


class ReplacedVm(Record):
    """The disks that the new VM needs."""

    named: list[str] = msgspec.field(default_factory=list)
    kinds: list[str] = msgspec.field(default_factory=list)  # "boot" or "attached", where their names are unknown.

    def add(self, new: "Vm") -> None:
        for kind, field in (("boot", Vm.boot_disk), ("attached", Vm.attached_disk)):
            sources = [disk[PersistentDisk.source] for disk in field.items(new[field])]
            self.named.extend(name_of(each) for each in sources if each and each is not UNKNOWN)
            if UNKNOWN in (new[field], *sources):
                self.kinds.append(kind)


class VmPrivate(ImagePrivate):
    declares_gpus: bool = False
    auto_deleted: list[str] = msgspec.field(default_factory=list)  # The data disks that Google deletes with the VM.
    owed_status: str = ""  # Where the VM was before a stop of ours from which it has not come back.
    stop_waived: str | None = None  # The request id of such a stop, after which the VM was asked to stay down.
    on_replace: ReplacedVm | None = None


class Vm(Zonal, Collected):
    collection = "instances"
    asset_type = "Instance"
    private_type = VmPrivate
    disrupts_when_new = True  # It may take a disk from another VM.
    id_forms = ("projects/{project}/zones/{zone}/instances/{name}", "{project}/{zone}/{name}", "{name}")

    machine_type = Str(
        "Machine type, such as n2-standard-4.",
        mode="required",
        wire=_MachineType("machineTypes", "zones", stored="name"),
    )
    description = Str("Free text.")
    hostname = Str("Fully qualified host name.")
    min_cpu_platform = Str("Oldest CPU platform allowed, or Automatic.", mode="server", wire=_CPU_PLATFORM)
    can_ip_forward = Bool("Let the VM route others' packets.", default=False)
    deletion_protection = Bool("Have Google refuse to delete it.", default=False)
    enable_display = Bool("Add a virtual display.", api="displayDevice.enableDisplay")
    erase_windows_vss_signature = Bool(
        "Erase the VSS signature of Windows disks that are restored from a snapshot. It matters only at creation.",
        default=False,
        input_only=True,
        beta=True,
        pinned=True,
    )
    key_revocation_action_type = Enum("What revoking a key does to the VM.", ("NONE", "STOP"))
    labels = Labels.labels
    terraform_labels = Labels.terraform_labels
    effective_labels = Labels.effective_labels
    metadata = Metadata.metadata
    metadata_fingerprint = Metadata.metadata_fingerprint
    metadata_startup_script = Metadata.metadata_startup_script.but(
        may_replace=True, caveat="Moving the same script to or from `metadata` replaces nothing."
    )
    partner_metadata = Metadata.partner_metadata
    tags = StrSet("Network tags.", api="tags.items")
    resource_policies = StrList(
        "A placement policy or a schedule.", wire=Link("resourcePolicies", "regions"), check=at_most_long(1)
    )

    desired_status = Enum(
        "State to keep the VM in.",
        ("RUNNING", "TERMINATED", "SUSPENDED"),
        api=None,
        caveat="`TERMINATED` stops the VM, and `SUSPENDED` suspends it.",
    )
    allow_stopping_for_update = Bool("Let an apply stop and start the VM for a change that needs it.", local=True)
    local_ssd_on_stop = Enum("What a stop does to Local SSD data.", ("KEEP", "DISCARD"), local=True)

    boot_disk = One(BootDisk, "The disk that it boots from.", mode="required", api="disks", wire=OfKind("boot"))
    scratch_disk = Many(ScratchDisk, "Local SSDs.", api="disks", wire=OfKind("scratch"))
    attached_disk = Many(
        PersistentDisk,
        "Existing disks to attach, besides the boot disk.",
        api="disks",
        wire=OfKind("attached"),
        match=[lambda disk: name_of(disk.source)],
        caveat="A disk whose block goes, or gets another `device_name` or `mode`, is detached.",
    )
    network_interface = InterfaceList(
        InstanceInterface,
        "Network interfaces.",
        mode="required",
        api="networkInterfaces",
        caveat="A dynamic interface, which has a `vlan`, comes and goes in place.",
    )
    network_performance_config = One(NetworkPerformance, "Tier of outbound bandwidth.")
    scheduling = One(InstanceScheduling, "How the VM gets capacity and ends.", mode="server")
    reservation_affinity = One(InstanceAffinity, "Reservations to consume.", mode="server")
    service_account = Many(ServiceAccount, "Identity of the VM.", max_items=1, api="serviceAccounts")
    workload_identity_config = One(WorkloadIdentity, "Managed workload identity of the VM.")
    guest_accelerator = Many(InstanceAccelerator, "GPUs to attach.", mode="server", reset=KEPT, api="guestAccelerators")
    advanced_machine_features = One(InstanceFeatures, "Threads, visible cores and nested virtualization.")
    shielded_instance_config = One(Shielded, "Secure Boot, the virtual TPM and integrity monitoring.", mode="server")
    confidential_instance_config = One(InstanceConfidential, "Encryption of the VM's memory.", mode="server")
    instance_encryption_key = One(InstanceKey, "Key for its Local SSD and suspended memory.")
    params = One(Params, "Settings of the request, which the VM does not keep.", input_only=True)

    cpu_platform = Str("CPU platform that it runs on.", mode="output")
    creation_timestamp = Str("When it was created.", mode="output")
    current_status = Str("Its state at the last read, such as RUNNING.", mode="output", api="status")
    instance_id = Str("Its numeric id, which changes when it is recreated.", mode="output", api="id")
    label_fingerprint = Str("Fingerprint of the labels.", mode="output")
    tags_fingerprint = Str("Fingerprint of the tags.", mode="output", api="tags.fingerprint")

    rules: ClassVar[tuple[Rule, ...]] = (one_startup_script,)

    def read_params(self, session: Session) -> dict[str, str]:
        return with_partner_metadata(session.compute.version)

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place)
        Metadata(self.raw).add_to(body, Vm.metadata)
        boot = [self.boot_disk] if self.boot_disk else []
        if disks := [disk.to_api(place) for disk in (*boot, *self.scratch_disk, *self.attached_disk)]:
            body["disks"] = disks
        return body

    def adjust(self, prior: Self | None, config: Self) -> None:
        keep_defaults(self, prior)
        for old, _, new in self.kept_interfaces(prior) if prior else ():
            keep_attachment_settings([new], [old])

    def kept_interfaces(self, prior: "Vm") -> list[tuple[InstanceInterface, int, InstanceInterface]]:
        return Vm.network_interface.kept(prior[Vm.network_interface], self[Vm.network_interface])

    def added_interfaces(self, prior: "Vm") -> list[tuple[int, str, InstanceInterface]]:
        """Each with its position, and the name that Google will give it."""
        kept, names = {index for _, index, _ in self.kept_interfaces(prior)}, names_of(self.network_interface)
        return [(index, names[index], nic) for index, nic in enumerate(self.network_interface) if index not in kept]

    def dropped_interfaces(self, prior: "Vm") -> list[InstanceInterface]:
        kept = [old.raw for old, _, _ in self.kept_interfaces(prior)]
        return [nic for nic in prior.network_interface if nic.raw not in kept]

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        Metadata(self.raw).split_off_script(prior)
        if prior and prior.self_link:  # An import starts from nothing but a name.
            overlook_undeclared(self, prior, Vm.workload_identity_config)
        if prior and prior.desired_status:
            self.desired_status = state_of(self.current_status)
