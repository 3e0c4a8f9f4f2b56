"""The emulator's launch, reads and growth. All but the launch count the server's CPU time, which load disturbs less."""

import time
from statistics import median

from dev.bench.result import BenchmarkError, Result
from dev.bench.server import Server, Usage

ZONE, REGION = "zones/us-central1-a", "regions/us-central1"
IMAGE = "projects/debian-cloud/global/images/family/debian-12"
DISKS = [{"boot": True, "autoDelete": True, "initializeParams": {"sourceImage": IMAGE}}]
GROUPS = 10


def launch() -> list[Result]:
    seconds, cpu_seconds = [], []
    for _ in range(5):
        start = time.perf_counter()
        with start_emulator() as server:
            server.get("global/networks/default")
            seconds.append(time.perf_counter() - start)
            cpu_seconds.append(server.usage().cpu_seconds)
    return [Result("Launch to first answer", median(seconds), " s", 1, detail=f"{median(cpu_seconds):.2f} s of CPU")]


def reads() -> list[Result]:
    path = f"{ZONE}/instances/vm"
    vm = {"name": "vm", "machineType": f"{ZONE}/machineTypes/n2-standard-2", "disks": DISKS, "networkInterfaces": [{}]}
    with start_emulator() as emulator:
        emulator.write("POST", f"{ZONE}/instances", vm)
        with Server("dev.bench.bare", emulator.send("GET", path).decode()) as bare:
            # In turns, so that a change in the machine's load meets both.
            rounds = [(_rate(emulator, path), _rate(bare, path)) for _ in range(9)]
    share = median(ours / theirs for ours, theirs in rounds)
    detail = "{:,.0f} against {:,.0f} a CPU second".format(*map(median, zip(*rounds, strict=True)))
    return [Result("GET of a VM, as a share of a bare handler's rate", share, "", 1 / 3, at_least=True, detail=detail)]


def scale() -> list[Result]:
    before, large, after = _fleet(2_000), _fleet(20_000), _fleet(2_000)
    small = (before.cpu_seconds + after.cpu_seconds) / 2
    detail = f"{large.cpu_seconds:.2f} s against {small:.2f} s of CPU"
    return [
        Result("Peak memory with 20,000 VMs", large.peak_bytes / 1e6, " MB", 400),
        Result("Time for 20,000 VMs over time for 2,000", large.cpu_seconds / small, "", 12, detail=detail),
    ]


def start_emulator() -> Server:
    return Server("gcefleet.cli.main", "emulator", "--port", "0")


def _rate(server: Server, path: str, count: int = 1000) -> float:
    start = server.usage().cpu_seconds
    for _ in range(count):
        server.send("GET", path)
    return count / (server.usage().cpu_seconds - start)


def add_template(server: Server, **more: object) -> str:
    """Its subnetwork has room for any fleet."""
    server.write("POST", "global/networks", {"name": "wide", "autoCreateSubnetworks": False})
    subnetwork = {"name": "wide", "network": "global/networks/wide", "ipCidrRange": "10.0.0.0/16"}
    server.write("POST", f"{REGION}/subnetworks", subnetwork)
    interfaces = [{"subnetwork": f"{REGION}/subnetworks/wide"}]
    properties = {"machineType": "n2-standard-2", "disks": DISKS, "networkInterfaces": interfaces}
    server.write("POST", "global/instanceTemplates", {"name": "t", "properties": properties | more})
    return "global/instanceTemplates/t"


def _fleet(vms: int) -> Usage:
    """Creates, lists and deletes the VMs. Both the world and each group grow with their number."""
    with start_emulator() as server:
        manager = {"instanceTemplate": add_template(server), "targetSize": vms // GROUPS}
        groups, names = f"{REGION}/instanceGroupManagers", [f"g{number}" for number in range(GROUPS)]

        start = server.usage().cpu_seconds
        for name in names:
            server.write("POST", groups, manager | {"name": name})
            server.get(f"{groups}/{name}")  # The clock jumps until its VMs run.
        running = count_running(server)
        for name in names:
            server.write("DELETE", f"{groups}/{name}")
        usage = server.usage()
        if (running, left := count_running(server)) != (vms, 0):
            raise BenchmarkError(f"Of {vms} VMs, {running} ran and {left} outlived their groups.")
    return usage._replace(cpu_seconds=usage.cpu_seconds - start)


def count_running(server: Server) -> int:
    return sum(vm["status"] == "RUNNING" for vm in server.vms())
