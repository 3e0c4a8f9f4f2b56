"""The machine types and disks that a regional group may use instead of its template's."""

from collections.abc import Iterator
from typing import Any, Self

from gcefleet.compute.links import KmsKeyName, Url, name_of
from gcefleet.compute.undeclared import overlook_undeclared
from gcefleet.model import Block, Bool, Codec, Int, Json, Many, One, Place, SetOf, Str, StrList, StrSet
from gcefleet.model.checks import at_most_long
from gcefleet.model.codec import Alike, Wrapped
from gcefleet.terraform.values import Diagnostic, error, is_known


class Pair(Block):
    key = Str("Its key.", mode="required", api=None)
    value = Str("Its value.", mode="required", api=None)


class _Pairs(SetOf[Pair]):
    """Blocks to Terraform, and a map in the API."""

    def encode(self, raw: Any, place: Place) -> Any:
        return {pair.key: pair.value for pair in self.meant(raw)} or None

    def decode(self, json: Any, prior: Any) -> Any:
        return [{Pair.key.name: key, Pair.value.name: value} for key, value in sorted((json or {}).items())]


class _AnyCase(Codec):
    """The official provider takes these names in any case."""

    def __init__(self, default: str = "") -> None:
        self._default = default

    def encode(self, value: str, place: Place) -> str:
        return value.upper()

    def same(self, old: str, new: str, place: Place) -> bool:
        return (old or self._default).upper() == (new or self._default).upper()


class SelectionKey(Block):
    kms_key_self_link = Str("Cloud KMS key.", api="kmsKeyName", wire=KmsKeyName())
    kms_key_service_account = Str("Account that uses the key. Defaults to Compute Engine's agent.")
    raw_key = Str("A 256-bit key, in base64.", sensitive=True)
    rsa_encrypted_key = Str("A key wrapped with Google's certificate, in base64.", sensitive=True)


_NEW = "initializeParams"


def _an_existing_disk_is_not_described(disk: "SelectionDisk") -> Iterator[Diagnostic]:
    for field in disk.fields:
        is_set = is_known(disk[field]) and field.essence(disk[field]) is not None
        if is_set and field.api[0] == _NEW and field is not SelectionDisk.architecture and disk.source:
            detail = f"source attaches an existing disk, so {field.name} cannot be set with it."
            yield error("Conflicting arguments", detail, (field.name,))


class SelectionDisk(Block):
    auto_delete = Bool("Delete the disk with its VM.", default=True, send_zero=True)
    boot = Bool("Boot from it.", default=False)
    device_name = Str("Name under /dev/disk/by-id in the guest.")
    interface = Str("SCSI or NVME.")
    mode = Str("READ_WRITE or READ_ONLY.", wire=_AnyCase("READ_WRITE"))
    type = Str("PERSISTENT or SCRATCH.", wire=_AnyCase("PERSISTENT"))
    disk_encryption_key = One(SelectionKey, "Key that encrypts the disk.", input_only=True)
    source = Str("Name of an existing disk to attach instead of making one.", wire=Url())

    architecture = Str("X86_64 or ARM64.", api=f"{_NEW}.architecture", wire=_AnyCase())
    disk_name = Str("Name of the new disk.", api=f"{_NEW}.diskName")
    disk_size_gb = Int("Size. Defaults to the image's.", api=f"{_NEW}.diskSizeGb")
    disk_type = Str("Such as hyperdisk-balanced.", api=f"{_NEW}.diskType")
    # v1 has them one level up, where the official provider would not find them.
    guest_os_features = StrList(
        "Features to turn on for the guest.", api=f"{_NEW}.guestOsFeatures", wire=Wrapped("type"), beta=True
    )
    labels = _Pairs(Pair, "Labels of the new disk.", api=f"{_NEW}.labels")
    provisioned_iops = Int("I/O operations a second.", api=f"{_NEW}.provisionedIops")
    provisioned_throughput = Int("Throughput in MB a second.", api=f"{_NEW}.provisionedThroughput")
    resource_manager_tags = _Pairs(
        Pair, "Resource Manager tags to bind.", api=f"{_NEW}.resourceManagerTags", input_only=True
    )
    resource_policies = StrList(
        "A snapshot schedule.",
        api=f"{_NEW}.resourcePolicies",
        wire=Alike(lambda old, new: name_of(old) == name_of(new)),
        check=at_most_long(1),
    )
    source_image = Str("Link to an image or a family.", api=f"{_NEW}.sourceImage", wire=Url())
    source_image_encryption_key = One(
        SelectionKey, "Key of the source image.", api=f"{_NEW}.sourceImageEncryptionKey", input_only=True
    )
    source_snapshot = Str("Link to a snapshot to restore.", api=f"{_NEW}.sourceSnapshot", wire=Url())
    source_snapshot_encryption_key = One(
        SelectionKey, "Key of the source snapshot.", api=f"{_NEW}.sourceSnapshotEncryptionKey", input_only=True
    )

    rules = (_an_existing_disk_is_not_described,)

    def to_api(self, place: Place) -> Json:
        body = super().to_api(place)
        if self.disk_size_gb:
            body["diskSizeGb"] = self.disk_size_gb
        if self.source:
            body.pop(_NEW, None)
        return body

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        if not self.source:
            self.disk_size_gb = self.disk_size_gb or int(body.get("diskSizeGb", 0))
        elif prior:
            self.architecture = prior.architecture  # It is not sent, and the official provider lets it pass.


class InstanceSelection(Block):
    name = Str("Name of the selection.", mode="required")
    machine_types = StrSet("Machine types to choose from.", mode="required")
    rank = Int("Lower ranks are tried first.")
    min_cpu_platform = Str("Oldest CPU platform allowed, instead of the template's.")
    disks = Many(SelectionDisk, "Disks of the VMs that are made from this selection.")

    def absorb(self, body: Json, prior: Self | None) -> None:
        super().absorb(body, prior)
        overlook_undeclared(self, prior, InstanceSelection.min_cpu_platform, InstanceSelection.disks)


class FlexibilityPolicy(Block):
    instance_selections = SetOf(InstanceSelection, "Groups of machine types.", keyed_by=InstanceSelection.name)
