"""What `--state` costs. Like the other benchmarks, it counts the server's CPU time."""

from pathlib import Path
from tempfile import TemporaryDirectory

from dev.bench.emulator import DISKS, ZONE
from dev.bench.result import Result
from dev.bench.server import Server

_VM = {"machineType": f"{ZONE}/machineTypes/n2-standard-2", "disks": DISKS, "networkInterfaces": [{}]}
_INSERTS = 200


def writes() -> list[Result]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "state")
        without = _insert_millis(300)
        small = _insert_millis(300, "--state", str(Path(folder, "small")))
        large = _insert_millis(3000, "--state", str(path))
        with _emulator("--state", str(path)) as server:
            restart = server.usage().cpu_seconds
        size = path.stat().st_size / 1e6
    detail = (
        f"{large:.1f} ms against {small:.1f}, and {without:.1f} with no file; {size:.0f} MB, {restart:.1f} s to resume"
    )
    return [Result("A saved insert among 3,000 VMs over one among 300", large / small, "", 2, detail=detail)]


def _emulator(*options: str) -> Server:
    return Server("gcefleet.cli.main", "emulator", "--port", "0", *options)


def _insert_millis(vms: int, *options: str) -> float:
    with _emulator(*options) as server:
        properties = _VM | {"machineType": "n2-standard-2"}
        server.write("POST", "global/instanceTemplates", {"name": "t", "properties": properties})
        for number in range(vms // 300):
            manager = {"name": f"g{number}", "instanceTemplate": "global/instanceTemplates/t", "targetSize": 300}
            server.write("POST", f"{ZONE}/instanceGroupManagers", manager)
            server.get(f"{ZONE}/instanceGroupManagers/g{number}")  # The clock jumps until its VMs run.
        start = server.usage().cpu_seconds
        for number in range(_INSERTS):
            server.send("POST", f"{ZONE}/instances", _VM | {"name": f"vm-{number}"})
        return (server.usage().cpu_seconds - start) / _INSERTS * 1000
