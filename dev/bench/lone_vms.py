"""No-change plans of VMs outside any group, which the official provider made, with and without `gcefleet run`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

from dev.bench.contenders import OFFICIAL, lone_vms, names
from dev.bench.emulator import ZONE, add_template, count_running
from dev.bench.fleet import Stopwatch
from dev.bench.result import BenchmarkError, Result
from dev.bench.server import Server
from dev.bench.trial import Measurement, medians, timed
from dev.bench.verdicts import calls, memory, speed_up, times
from dev.bench.workspace import RUN, Workspace

_ROUND_TRIP = "200ms"
_GROUP_SIZE = 1000
_LARGE = 1000  # Only this size is planned once more for its memory, since sampling costs time.


def small() -> list[Result]:
    ours, peer = plans(200, with_disks=False)
    what = "No-change plan of 200 VMs"
    return [speed_up(what, ours, peer, 2.5), calls(what, ours, 20, f"against {len(peer.calls)}")]


def large() -> list[Result]:
    (ours, peer), (fewer, _) = plans(_LARGE), plans(200)
    what = "No-change plan of 1,000 VMs with a data disk each"
    growth = Result("The same: time over that for 200", ours.seconds / fewer.seconds, "x", 6, detail=times(ours, fewer))
    return [
        speed_up(what, ours, peer, 2.5),
        calls("The same", ours, None, f"against {len(peer.calls):,}"),
        growth,
        memory("The same: share of peak memory", ours.peak_bytes, peer.peak_bytes, 50),
    ]


def few() -> list[Result]:
    ours, peer = plans(3, with_disks=False, others=20_000)
    what = "No-change plan of 3 VMs among 20,000"
    return [speed_up(what, ours, peer, 1), calls(what, ours, len(peer.calls), f"against {len(peer.calls)}")]


@cache
def plans(size: int, with_disks: bool = True, others: int = 0) -> tuple[Measurement, Measurement]:
    """Ours, and then the official provider's."""
    with _project(size, with_disks, others) as (server, workspace):
        workspace.plan_nothing(RUN)  # It leaves the official provider's schema in the cache.
        watch = Stopwatch(server, _ROUND_TRIP)
        ours, peer = medians([partial(timed, watch, partial(workspace.plan_nothing, each)) for each in (RUN, ())])
        if size == _LARGE:
            return replace(ours, peak_bytes=workspace.peak(RUN)), replace(peer, peak_bytes=workspace.peak())
        return ours, peer


@contextmanager
def _project(size: int, with_disks: bool, others: int = 0) -> Iterator[tuple[Server, Workspace]]:
    """The official provider makes one VM. Its inserts are sent again under each name, and it then reads them all."""
    contender = replace(OFFICIAL, resources=lone_vms(with_disks))
    with TemporaryDirectory(prefix="gcefleet-bench-") as folder, Server("dev.bench.recorded") as server:
        _add_others(server, others)
        workspace, watch = Workspace(Path(folder), contender.tuned(), server.endpoint), Stopwatch(server)
        workspace.want(1, "")
        watch.stop()
        workspace.run("apply", "-auto-approve")
        inserts = [json.dumps(call.body) for call in watch.stop() if call.verb == "insert"]
        for name in names(size)[1:]:
            for body in (json.loads(each.replace(names(1)[0], name)) for each in inserts):
                server.write("POST", f"{ZONE}/{'instances' if 'machineType' in body else 'disks'}", body)
        workspace.configure(contender)
        workspace.want(size, "")
        workspace.multiply_state(size)
        workspace.run("apply", "-refresh-only", "-auto-approve")
        if (running := count_running(server)) != size + others:
            raise BenchmarkError(f"Of {size + others} VMs, {running} run.")
        yield server, workspace


def _add_others(server: Server, count: int) -> None:
    """In the same zone, and with names that start as ours do."""
    manager = {"instanceTemplate": add_template(server), "targetSize": _GROUP_SIZE}
    for number in range(count // _GROUP_SIZE):
        server.write("POST", f"{ZONE}/instanceGroupManagers", manager | {"name": f"vm-{number}"})
    server.send("POST", "/control/v1/settle")
