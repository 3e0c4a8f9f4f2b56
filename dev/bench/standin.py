"""What `gcefleet run` adds to a command of the official provider."""

import sys
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from dev.bench.contenders import OFFICIAL
from dev.bench.result import Result
from dev.bench.server import Server
from dev.bench.workspace import Workspace

_PAIRS = 5
_PREFIX = (str(Path(sys.executable).with_name("gcefleet")), "run", "--")
_TYPES = {"served": "google_compute_address", "forwarded": "google_compute_http_health_check"}


def cost() -> list[Result]:
    return [_plan(kind, type_name) for kind, type_name in _TYPES.items()]


def _plan(kind: str, type_name: str) -> Result:
    contender = replace(OFFICIAL.tuned(), resources=f'resource "{type_name}" "one" {{ name = "one" }}')
    with TemporaryDirectory(prefix="gcefleet-bench-") as folder, Server("dev.bench.recorded") as server:
        workspace = Workspace(Path(folder), contender, server.endpoint)
        workspace.want(1, "")
        workspace.run("apply", "-auto-approve")
        pairs = [
            [workspace.run("plan", "-detailed-exitcode", prefix=each) for each in (_PREFIX, ())] for _ in range(_PAIRS)
        ]
    relayed, alone = map(median, zip(*pairs, strict=True))
    what = f"No-change plan of one {kind} resource: time over the official alone"
    return Result(what, relayed / alone, "x", 1.5, detail=f"{relayed:.2f} s against {alone:.2f} s")
