"""Samples of disks and their attachments: (kind, configuration, names of the samples that it needs)."""

from tests.support.terraform import ZONE

RAW_KEY = "SGVsbG8gZnJvbSBHb29nbGUgQ2xvdWQgUGxhdGZvcm0="
DISK = {"name": "data", "size": 20}
FULL_DISK = {
    "name": "data",
    "zone": ZONE,
    "description": "Checkpoints",
    "type": "hyperdisk-balanced",
    "image": "debian-cloud/debian-12",
    "size": 100,
    "provisioned_iops": 4000,
    "provisioned_throughput": 200,
    "access_mode": "READ_WRITE_SINGLE",
    "labels": {"team": "ml"},
    "disk_encryption_key": [{"raw_key": RAW_KEY}],
}
ATTACHED = {"instance": "solo", "disk": "data"}
FULL_ATTACHED = ATTACHED | {"zone": ZONE, "device_name": "scratchpad", "mode": "READ_ONLY", "interface": "SCSI"}

DISK_SAMPLES = {
    "disk": ("disk", DISK),
    "full disk": ("disk", FULL_DISK),
    "attached disk": ("attached_disk", ATTACHED, ("disk", "vm")),
    "full attached disk": ("attached_disk", FULL_ATTACHED, ("disk", "vm")),
    "disk policy": ("disk_resource_policy_attachment", {"name": "nightly", "disk": "data"}, ("disk", "snapshots")),
}
