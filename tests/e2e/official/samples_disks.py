"""Samples of disks, unmanaged groups and attachments: (kind, configuration, names of the samples that it needs)."""

from tests.support.terraform import PROJECT, REGION, ZONE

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
REGION_DISK = DISK | {"type": "pd-balanced", "replica_zones": [ZONE, f"{REGION}-b"]}
FULL_REGION_DISK = {key: value for key, value in FULL_DISK.items() if key != "zone"} | {
    "region": REGION,
    "type": "hyperdisk-balanced-high-availability",
    "replica_zones": REGION_DISK["replica_zones"],
}
SOLO = f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/zones/{ZONE}/instances/solo"
FULL_GROUP = {
    "name": "web",
    "zone": ZONE,
    "description": "Front ends",
    "network": f"https://www.googleapis.com/compute/v1/projects/{PROJECT}/global/networks/default",
    "instances": [SOLO],
    "named_port": [{"name": "https", "port": 443}, {"name": "http", "port": 80}],
}
ATTACHED = {"instance": "solo", "disk": "data"}
FULL_ATTACHED = ATTACHED | {"zone": ZONE, "device_name": "scratchpad", "mode": "READ_ONLY", "interface": "SCSI"}

DISK_SAMPLES = {
    "disk": ("disk", DISK),
    "full disk": ("disk", FULL_DISK),
    "attached disk": ("attached_disk", ATTACHED, ("disk", "vm")),
    "full attached disk": ("attached_disk", FULL_ATTACHED, ("disk", "vm")),
    "disk policy": ("disk_resource_policy_attachment", {"name": "nightly", "disk": "data"}, ("disk", "snapshots")),
    "regional disk": ("region_disk", REGION_DISK),
    "full regional disk": ("region_disk", FULL_REGION_DISK),
    "regional disk policy": (
        "region_disk_resource_policy_attachment",
        {"name": "nightly", "disk": "data"},
        ("regional disk", "snapshots"),
    ),
    "unmanaged group": ("instance_group", {"name": "web"}),
    "full unmanaged group": ("instance_group", FULL_GROUP, ("vm",)),
    "membership": (
        "instance_group_membership",
        {"instance_group": "web", "instance": "solo"},
        ("vm", "unmanaged group"),
    ),
    "full membership": (
        "instance_group_membership",
        {"instance_group": "web", "instance": SOLO, "zone": ZONE},
        ("vm", "unmanaged group"),
    ),
}
