"""What `gcefleet run` adds to a command of the official provider."""

from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from dev.bench.contenders import OFFICIAL
from dev.bench.result import Result
from dev.bench.server import Server
from dev.bench.workspace import RUN, Workspace

_PAIRS = 9
_SERVED, _FORWARDED = "google_compute_address", "google_compute_http_health_check"


def cost() -> list[Result]:
    return [
        _plan("served resource", _SERVED, 1),
        _plan("forwarded resource", _FORWARDED, 1.25),
        _plan("served resource with an empty cache", _SERVED, 1.5, is_cached=False),
    ]


def _plan(kind: str, type_name: str, limit: float, *, is_cached: bool = True) -> Result:
    contender = replace(OFFICIAL.tuned(), resources=f'resource "{type_name}" "one" {{ name = "one" }}')
    with TemporaryDirectory(prefix="gcefleet-bench-") as folder, Server("dev.bench.recorded") as server:
        workspace = Workspace(Path(folder), contender, server.endpoint)
        workspace.want(1, "")
        workspace.run("apply", "-auto-approve")
        pairs = []
        for number in range(_PAIRS):
            cache = Path(folder, f"cache-{0 if is_cached else number}")
            prefix = ("env", f"XDG_CACHE_HOME={cache}", *RUN)
            pairs.append([workspace.plan_nothing(each) for each in (prefix, ())])
    relayed, alone = map(median, zip(*pairs, strict=True))
    what = f"No-change plan of one {kind}: time over the official alone"
    return Result(what, relayed / alone, "x", limit, detail=f"{relayed:.2f} s against {alone:.2f} s")
