"""The ledger of what each project may use, whatever the zones could supply."""

import math
import re
from typing import TypeAlias

from gcefleet.emulator.catalog import Catalog
from gcefleet.emulator.errors import ApiError
from gcefleet.emulator.links import Link

# A metric, and the preemptible one that takes its place wherever that has a limit.
Pool: TypeAlias = tuple[str, str | None]
Demand: TypeAlias = dict[Pool, int]

# The families with a CPU metric of their own. E2 and N1 share CPUS, and the rest are a dimension of one metric.
NAMED_CPU_FAMILIES = ("N2", "N2D", "T2A", "T2D", "M1", "M2", "M3", "C2", "C2D", "C3")
# The GPUs that are a dimension of one metric.
GPUS_BY_FAMILY = ("H100", "H100_MEGA", "H200", "B200", "GB200", "GB300", "RTX_PRO_6000")
_DIMENSIONS = {"CPUS_PER_VM_FAMILY": "vm_family", "GPUS_PER_GPU_FAMILY": "gpu_family"}
_METRIC = re.compile(
    rf"INSTANCES|(PREEMPTIBLE_|({'|'.join(NAMED_CPU_FAMILIES)})_)?CPUS"
    rf"|CPUS_PER_VM_FAMILY:(?!({'|'.join(NAMED_CPU_FAMILIES)}|E2|N1)$)[A-Z0-9]+"
    rf"|(PREEMPTIBLE_|(?!NVIDIA_({'|'.join(GPUS_BY_FAMILY)})_GPUS))NVIDIA_[A-Z0-9_]+_GPUS"
    rf"|GPUS_PER_GPU_FAMILY:NVIDIA_({'|'.join(GPUS_BY_FAMILY)})"
)


class Quota:
    """Unlimited until a limit is set. Every project gets the limit, and uses it up alone."""

    UNSAVED = ("_catalog",)

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._limits: dict[tuple[str, str], int] = {}  # By location and metric.
        self._used: dict[Link, Demand] = {}  # By the zone within a project.
        self._charges: dict[Link, Demand] = {}  # By VM or reservation.

    def limit(self, location: str, metric: str, value: int | None) -> None:
        """Limit a region or a zone, or lift the limit. What already goes beyond it stays.

        A metric that nothing would be charged to is refused, or a rehearsal would pass for the wrong reason.
        """
        if location not in self._catalog.regions and not self._catalog.has_zone(location):
            raise ValueError(f"Unknown region or zone {location!r}")
        if not _METRIC.fullmatch(metric.upper()):
            raise ValueError(
                f"Unknown quota metric {metric!r}. Examples: INSTANCES, CPUS (E2 and N1), N2_CPUS, PREEMPTIBLE_CPUS, "
                "CPUS_PER_VM_FAMILY:C4, NVIDIA_L4_GPUS, PREEMPTIBLE_NVIDIA_H100_GPUS, GPUS_PER_GPU_FAMILY:NVIDIA_H100"
            )
        if value is None:
            self._limits.pop((location, metric.upper()), None)
        elif value < 0:
            raise ValueError(f"A quota cannot be negative, as {value} is")
        else:
            self._limits[location, metric.upper()] = value

    def limits_in(self, location: str) -> dict[str, int]:
        return {metric: value for (place, metric), value in sorted(self._limits.items()) if place == location}

    def usage(self, project: str, location: str, metric: str) -> int:
        return sum(
            amount
            for zone, used in self._used.items()
            if zone.project == project and location in (zone.name, zone.region)
            for pool, amount in used.items()
            if self._metric_of(zone, pool) == metric
        )

    def headroom(self, zone: Link, demand: Demand) -> float:
        """How many times the demand could be charged in a project's zone."""
        return min((times for times, _, _ in self._bounds(zone, demand)), default=math.inf)

    def refusal(self, zone: Link, demand: Demand) -> ApiError:
        """The error for the limit that leaves the least headroom. There must be one."""
        _, location, metric = min(self._bounds(zone, demand))
        limit = float(self._limits[location, metric])
        kind = "zone" if location == zone.name else "region"
        name, _, family = metric.partition(":")
        info = {
            "metricName": f"compute.googleapis.com/{name.lower()}",
            "limitName": f"{name.replace('_', '-')}-per-project-{kind}",
            "dimensions": {kind: location} | ({_DIMENSIONS[name]: family} if family else {}),
            "limit": limit,
        }
        message = f"Quota '{name}' exceeded.  Limit: {limit} in {kind} {location}."
        return ApiError(403, "quotaExceeded", message, [{"quotaInfo": info}])

    def charge(self, holder: Link, demand: Demand) -> None:
        """Replace whatever the holder was charged before."""
        used = self._used.setdefault(holder.scope, {})
        for sign, amounts in ((-1, self._charges.pop(holder, {})), (1, demand)):
            for pool, amount in amounts.items():
                used[pool] = used.get(pool, 0) + sign * amount
        if demand:
            self._charges[holder] = demand

    def charged(self, holder: Link | None) -> bool:
        return holder in self._charges

    def _bounds(self, zone: Link, demand: Demand) -> list[tuple[int, str, str]]:
        """For each limit that applies: the headroom, the location and the metric."""
        if not self._limits:
            return []
        return [
            (max(0, limit - self.usage(zone.project, location, metric)) // amount, location, metric)
            for pool, amount in demand.items()
            for metric in [self._metric_of(zone, pool)]
            for location in (zone.name, str(zone.region))
            if amount and (limit := self._limits.get((location, metric))) is not None
        ]

    def _metric_of(self, zone: Link, pool: Pool) -> str:
        standard, preemptible = pool
        if preemptible and any((location, preemptible) in self._limits for location in (zone.name, zone.region)):
            return preemptible
        return standard
