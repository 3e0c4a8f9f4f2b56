"""The usual ways to hold one measurement against another."""

from dev.bench.result import Result
from dev.bench.trial import Measurement


def times(ours: Measurement, peer: Measurement) -> str:
    return f"{ours.seconds:.2f} s against {peer.seconds:.2f} s"


def speed_up(what: str, ours: Measurement, peer: Measurement, least: float) -> Result:
    return Result(f"{what}: speed-up", peer.seconds / ours.seconds, "x", least, True, times(ours, peer))


def calls(what: str, ours: Measurement, most: int | None, detail: str) -> Result:
    return Result(f"{what}: calls", len(ours.calls), "", most, detail=detail)


def memory(what: str, ours: int, peer: int, most_percent: float) -> Result:
    detail = f"{ours / 1e6:.0f} MB against {peer / 1e6:.0f} MB"
    return Result(what, 100 * ours / peer, "%", most_percent, detail=detail)
