"""Disk types. Every zone offers all of them."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class DiskType:
    description: str
    default_gb: int
    least_gb: int
    most_gb: int = 65536
    regional: bool = False


DISK_TYPES = {
    "pd-standard": DiskType("Standard Persistent Disk", 500, 10, regional=True),
    "pd-balanced": DiskType("Balanced Persistent Disk", 100, 10, regional=True),
    "pd-ssd": DiskType("SSD Persistent Disk", 100, 10, regional=True),
    "pd-extreme": DiskType("Extreme Persistent Disk", 1000, 500),
    "hyperdisk-balanced": DiskType("Hyperdisk Balanced", 100, 4),
    "hyperdisk-balanced-high-availability": DiskType("Hyperdisk Balanced High Availability", 100, 4, regional=True),
    "hyperdisk-extreme": DiskType("Hyperdisk Extreme", 1000, 64),
    "hyperdisk-throughput": DiskType("Hyperdisk Throughput", 2048, 2048, 32768),
    "hyperdisk-ml": DiskType("Hyperdisk ML", 100, 4),
    "local-ssd": DiskType("Local SSD", 375, 375, 375),
}


def default_performance(disk_type: str, size: int) -> dict[str, int]:
    """What a disk is provisioned with if it does not say. The keys are also all that it can say."""
    if disk_type.startswith("hyperdisk-balanced"):
        iops = 500 * size if size <= 6 else min(3000 + 6 * size, 160_000)
        return {"provisionedIops": iops, "provisionedThroughput": min(140 + 3 * size // 2, 2400)}
    return {
        "pd-extreme": {"provisionedIops": 100_000},
        "hyperdisk-extreme": {"provisionedIops": min(100 * size, 350_000)},
        "hyperdisk-throughput": {"provisionedThroughput": min(90 * size // 1024, 2400)},
        "hyperdisk-ml": {"provisionedThroughput": max(24 * size, 400)},
    }.get(disk_type, {})
