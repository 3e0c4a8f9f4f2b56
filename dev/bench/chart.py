"""Time against fleet size."""

from collections.abc import Mapping
from pathlib import Path

from dev.bench.contenders import BULK, OFFICIAL, OURS, Contender
from dev.bench.trial import Job, Work

PATH = Path(__file__).resolve().parents[2] / "docs/reference/benchmarks.svg"

# Single applies stop where they begin to take minutes, and the official provider's plan is wrong beyond 500.
_SIZES: dict[Work, dict[Contender, tuple[int, ...]]] = {
    "apply": {OFFICIAL: (10, 100, 200), OURS: (10, 100, 200), BULK: (10, 100, 2000)},
    "plan": {OFFICIAL: (10, 100, 500), OURS: (10, 100, 500, 2000), BULK: (10, 100, 2000)},
}
JOBS = [Job(who, work, size) for work, lines in _SIZES.items() for who, sizes in lines.items() for size in sizes]

LONE_SIZES = (10, 200, 1000)

_TITLES = {"apply": "Apply per-instance configs", "plan": "Plan per-instance configs"}
# Told apart by shape as well as by colour.
_LINES = {
    OFFICIAL: ("hashicorp/google", "#d55e00", "s"),
    OURS: ("gcefleet, a resource for each VM", "#0072b2", "o"),
    BULK: ("gcefleet, one bulk resource", "#00875f", "^"),
}

Line = Mapping[int, float]  # Seconds by size.


def draw(seconds: Mapping[Job, float], lone: Mapping[Contender, Line], path: Path) -> None:
    """On a white card of its own, so that it reads the same on a light page and a dark one."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    panels: dict[str, Mapping[Contender, Line]] = {
        _TITLES[work]: {who: {size: seconds[Job(who, work, size)] for size in sizes} for who, sizes in lines.items()}
        for work, lines in _SIZES.items()
    }
    panels["Plan lone VMs with a data disk each"] = lone
    figure = Figure(figsize=(11.5, 4.2), layout="constrained", facecolor="white")
    for axes, (title, lines) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for who, line in lines.items():
            (label, colour, marker), sizes, times = _LINES[who], list(line), list(line.values())
            axes.loglog(sizes, times, label=label, color=colour, marker=marker, linewidth=2)
            end = f"{times[-1]:.{0 if times[-1] >= 10 else 1}f} s"
            axes.annotate(end, (sizes[-1], times[-1]), (7, -3), textcoords="offset points", color=colour)
        shown = [time for line in lines.values() for time in line.values()]
        axes.set(title=title, xlabel="VMs", ylabel="Seconds", xlim=(8, 5500))
        axes.set_xticks([10, 100, 500, 2000], ["10", "100", "500", "2,000"])
        ticks = [step * 10.0**power for power in range(-1, 4) for step in (1, 2, 5)]
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_ylim(min(shown) / 1.5, max(shown) * 1.5)
        axes.minorticks_off()
        axes.grid(color="#e4e4e4")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gcefleet"}):
        figure.savefig(path, metadata={"Date": None})
