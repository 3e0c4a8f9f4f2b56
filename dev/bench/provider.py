"""The provider's targets. Each names its jobs, and judges their measurements in that order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from dev.bench.contenders import BULK, FLOOR, OFFICIAL, OURS, POOL, TUNED, TUNED_VMS, Contender
from dev.bench.result import Result
from dev.bench.trial import Job, Measurement, Work
from dev.bench.verdicts import calls, memory, speed_up, times


class Benchmark(NamedTuple):
    jobs: Sequence[Job]
    judge: Callable[..., list[Result]]


def _pair(work: Work, size: int, peer: Contender = OFFICIAL) -> list[Job]:
    return [Job(OURS, work, size), Job(peer, work, size)]


def _by_default(work: Work) -> Benchmark:
    def judge(ours: Measurement, peer: Measurement) -> list[Result]:
        what, mine, theirs = f"{work.title()} 100 configs", len(ours.calls), len(peer.calls)
        share = Result(f"{what}: share of calls", 100 * mine / theirs, "%", 25, detail=f"{mine} against {theirs}")
        return [speed_up(what, ours, peer, 7), share]

    return Benchmark(_pair(work, 100), judge)


def _faster(what: str, jobs: list[Job], least: float) -> Benchmark:
    return Benchmark(jobs, lambda ours, peer: [speed_up(what, ours, peer, least)])


def _plan_500(ours: Measurement, peer: Measurement) -> list[Result]:
    what = "No-change plan of 500 configs"
    return [speed_up(what, ours, peer, 2), calls(what, ours, 10, f"against {len(peer.calls)}")]


def _plan_2000(ours: Measurement, floor: Measurement) -> list[Result]:
    what = "No-change plan of 2,000 configs: time over Terraform's floor"
    return [Result(what, ours.seconds / floor.seconds, "x", None, detail=f"{times(ours, floor)}; the plan is empty")]


def _bulk(ours: Measurement) -> list[Result]:
    return [calls("2,000 VMs in bulk", ours, 20, f"{ours.seconds:.2f} s")]


def _one_more(ours: Measurement) -> list[Result]:
    what = "One more VM in bulk"
    return [calls(what, ours, 20, f"{ours.seconds:.2f} s"), Result(f"{what}: VMs touched", ours.touched, "", 1)]


def _pool(made: Measurement, refreshed: Measurement) -> list[Result]:
    return [
        calls("Make a pool of 1,000 VMs", made, 30, f"{made.seconds:.2f} s"),
        calls("Refresh a pool of 1,000 VMs", refreshed, 10, f"{refreshed.seconds:.2f} s"),
    ]


def _memory(ours: Measurement, peer: Measurement) -> list[Result]:
    return [memory("Peak memory at 500 configs: share", ours.peak_bytes, peer.peak_bytes, 60)]


_WRITES: tuple[Work, ...] = ("apply", "update", "destroy")

BENCHMARKS = {
    **{work: _by_default(work) for work in _WRITES},
    **{f"{w}-tuned": _faster(f"{w.title()} 100 configs, official tuned", _pair(w, 100, TUNED), 0.95) for w in _WRITES},
    "plan-500": Benchmark(_pair("plan", 500), _plan_500),
    "plan-2000": Benchmark(_pair("plan", 2000, FLOOR), _plan_2000),
    "bulk": Benchmark([Job(BULK, "apply", 2000)], _bulk),
    "bulk-grow": Benchmark([Job(BULK, "grow", 2000)], _one_more),
    "pool": Benchmark([Job(POOL, "apply", 1000), Job(POOL, "plan", 1000)], _pool),
    # The official provider waits for ten VMs at a time to boot, so 1,000 would take it most of an hour.
    "pool-tuned": _faster(
        "Apply 150 VMs as a pool, official tuned", [Job(POOL, "apply", 150), Job(TUNED_VMS, "apply", 150)], 10
    ),
    "validate": _faster("Validate", _pair("validate", 1), 1),
    "plan-1": _faster("No-change plan of one config", _pair("plan", 1), 1),
    "memory": Benchmark(_pair("memory", 500), _memory),
}
