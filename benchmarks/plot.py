"""Lateness against the number of jobs stored."""

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator


def plot(ours, floor, path):
    """*ours* maps a number of jobs to its times."""
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    tail = "p99" if len(floor) >= 100 else f"p99 (the maximum of {len(floor)})"
    for name, label, line in (("median", "median", "-"), ("p99", tail, "--")):
        milliseconds = [getattr(times, name) * 1000 for times in ours.values()]
        axes.loglog(
            list(ours), milliseconds, f"o{line}C0", label=f"boss-sched, {label}"
        )
        level = getattr(floor, name) * 1000
        axes.axhline(level, color="gray", linestyle=line, label=f"floor, {name}")
    axes.set(xlabel="Jobs stored", ylabel="Slot to child running (ms)")
    axes.set_ylim(bottom=min(1, floor.median * 800))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,g}")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "lateness"}):
        figure.savefig(path, metadata={"Date": None})
