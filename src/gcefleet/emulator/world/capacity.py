"""The ledger of machines that each zone can run."""

import math
from collections import Counter

from gcefleet.emulator.catalog.locations import ZONES


class Capacity:
    """Unlimited until a limit is set. All projects and provisioning models draw on the same pools."""

    def __init__(self) -> None:
        self._limits: dict[tuple[str, str], int] = {}
        self._used = Counter[tuple[str, str]]()
        self._holders: dict[str, tuple[str, str]] = {}

    def limit(self, zone: str, family: str, vms: int | None) -> None:
        """VMs that already run beyond a new limit keep running."""
        if zone not in ZONES:
            raise ValueError(f"Unknown zone {zone!r}")
        if vms is None:
            self._limits.pop((zone, family.lower()), None)
        else:
            self._limits[zone, family.lower()] = vms

    def free(self, zone: str, family: str) -> float:
        return self._limits.get((zone, family), math.inf) - self._used[zone, family]

    def hold(self, holder: str, zone: str, family: str) -> None:
        self.release(holder)
        self._holders[holder] = (zone, family)
        self._used[zone, family] += 1

    def release(self, holder: str) -> None:
        if pool := self._holders.pop(holder, None):
            self._used[pool] -= 1
