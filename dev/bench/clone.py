"""Copying a live project into an emulator. The source is another emulator, in a process of its own."""

import sys
import threading
import time

from dev.bench.emulator import GROUPS, REGION, ZONE, add_template, count_running, start_emulator
from dev.bench.result import BenchmarkError, Result
from dev.bench.server import Server, Usage

SCRIPT = {"items": [{"key": "startup-script", "value": "echo starting\n" * 600}]}
BULK = 200


def scale() -> list[Result]:
    (_, small), (seconds, large) = _copy(1_000), _copy(10_000)
    detail = f"{large.cpu_seconds:.2f} s against {small.cpu_seconds:.2f} s of CPU"
    return [
        Result("Copy 10,000 VMs", seconds, " s", 60),
        Result("Peak memory with 10,000 VMs", large.peak_bytes / 1e6, " MB", 500),
        Result("Time for 10,000 VMs over time for 1,000", large.cpu_seconds / small.cpu_seconds, "", 12, detail=detail),
    ]


def _copy(vms: int) -> tuple[float, Usage]:
    """A fifth of the VMs stand alone."""
    with start_emulator() as source:
        template = add_template(source, metadata=SCRIPT)
        for number in range(GROUPS):
            manager = {"name": f"g{number}", "instanceTemplate": template, "targetSize": vms * 4 // 5 // GROUPS}
            source.write("POST", f"{REGION}/instanceGroupManagers", manager)
        for number in range(vms // 5 // BULK):
            bulk = {"count": BULK, "namePattern": f"lone{number}-####", "sourceInstanceTemplate": template}
            source.write("POST", f"{ZONE}/instances/bulkInsert", bulk)
        source.send("POST", "/control/v1/settle")

        start = time.perf_counter()
        with Server("dev.bench.clone", source.endpoint) as copy:
            seconds, usage = time.perf_counter() - start, copy.usage()
            if (running := count_running(copy)) != vms:
                raise BenchmarkError(f"Of {vms} VMs, {running} run in the copy.")
    return seconds, usage


def main() -> None:
    """Serves a copy of the source whose endpoint is the argument."""
    from gcefleet.commands.rehearsal.copying import copy_live
    from gcefleet.emulator.background import BackgroundEmulator

    state = [{"mode": "managed", "type": "google_compute_network", "instances": [{"attributes": {"project": "bench"}}]}]
    with BackgroundEmulator() as emulator:
        copy_live(state, emulator, {"GOOGLE_COMPUTE_CUSTOM_ENDPOINT": sys.argv[1]})
        print(emulator.endpoint, flush=True)
        threading.Event().wait()
