"""One managed group on an emulator of its own, as seen from outside Terraform."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from dev.bench.contenders import names
from dev.bench.emulator import DISKS, REGION, ZONE
from dev.bench.recorded import CALLS
from dev.bench.result import BenchmarkError
from dev.bench.server import Server

_UNTIMED = {"clock": {"mode": "jumping"}, "timing": {"round_trip": 0}}
_MOST_PER_CALL = 1000


class Call(NamedTuple):
    verb: str
    body: Any


class Stopwatch:
    """Between `start` and `stop` the emulator has a real clock. Otherwise it takes no time."""

    def __init__(self, server: Server, round_trip: str = "30ms") -> None:
        self.server = server
        self._timed = {"clock": {"mode": "real"}, "timing": {"operation": "1s", "round_trip": round_trip}}

    def start(self) -> None:
        self.server.send("POST", "/control/v1/settle")
        self.server.send("POST", "/control/v1/scenario", self._timed)
        self.server.send("GET", CALLS)

    def stop(self) -> list[Call]:
        """The calls since the last `start` or `stop`."""
        calls = self.server.get(CALLS)["calls"]
        self.server.send("POST", "/control/v1/scenario", _UNTIMED)
        return [Call(*call) for call in calls]


class Fleet:
    def __init__(self, server: Server, regional: bool) -> None:
        self._server = server
        groups = f"{REGION if regional else ZONE}/instanceGroupManagers"
        self._group = f"{groups}/fleet"
        properties = {"machineType": "n2-standard-2", "disks": DISKS, "networkInterfaces": [{}]}
        server.write("POST", "global/instanceTemplates", {"name": "fleet", "properties": properties})
        manager = {
            "name": "fleet",
            "instanceTemplate": "global/instanceTemplates/fleet",
            "targetSize": 0,
            "listManagedInstancesResults": "PAGINATED",
            "updatePolicy": {"instanceRedistributionType": "NONE"} if regional else {},
        }
        server.write("POST", groups, manager)

    def add(self, members: Sequence[str], release: str) -> None:
        configs = [{"name": n, "preservedState": {"metadata": {"node": n, "release": release}}} for n in members]
        for start in range(0, len(configs), _MOST_PER_CALL):
            batch = configs[start : start + _MOST_PER_CALL]
            self._server.write("POST", f"{self._group}/createInstances", {"instances": batch})

    def vms(self) -> dict[str, Any]:
        """By name, once the work under way is done."""
        self._server.send("POST", "/control/v1/settle")
        return {vm["name"]: vm for vm in self._server.vms()}

    def configured(self) -> list[str]:
        """Members with a config that is not on its way out. One page is enough to tell whether there are any."""
        page = json.loads(self._server.send("POST", f"{self._group}/listPerInstanceConfigs"))
        return [config["name"] for config in page.get("items", []) if "DELET" not in config["status"]]


def check_running(vms: Mapping[str, Any], size: int, release: str | None, first: int = 0) -> None:
    """These VMs and no others run, each with its own metadata if there is a `release`."""
    if strays := vms.keys() ^ set(names(size, first)):
        raise BenchmarkError(f"{len(strays)} VMs are missing or unwanted, such as {min(strays)}.")
    for name, vm in vms.items():
        metadata = {item["key"]: item["value"] for item in vm["metadata"].get("items", [])}
        if vm["status"] != "RUNNING":
            raise BenchmarkError(f"{name} is {vm['status']}.")
        if release and (metadata.get("node"), metadata.get("release")) != (name, release):
            raise BenchmarkError(f"{name} lacks its metadata.")


def check_kept(before: Mapping[str, Any], after: Mapping[str, Any]) -> None:
    if lost := [name for name, vm in before.items() if after.get(name, {}).get("id") != vm["id"]]:
        raise BenchmarkError(f"{len(lost)} VMs were deleted or recreated, such as {lost[0]}.")


def touched(before: Mapping[str, Any], after: Mapping[str, Any], calls: Sequence[Call]) -> set[str]:
    """The VMs that differ in any way, their ids included, or that the body of a call names."""
    everyone, bodies = before.keys() | after.keys(), json.dumps([call.body for call in calls])
    if '"allInstances": true' in bodies:
        return everyone
    return {name for name in everyone if before.get(name) != after.get(name)} | set(re.findall(r"vm-\d+", bodies))
