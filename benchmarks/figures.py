"""Measured values, and the report rows that compare them with their targets."""

import math
import statistics
import sys
from typing import NamedTuple

KIB, MIB = 2**10, 2**20


class Times(list):
    """A list of samples in seconds. As a float or a string, it is their median."""

    @property
    def median(self):
        return statistics.median(self)

    @property
    def p99(self):
        """The 99th percentile by nearest rank: the maximum, if under 100 samples."""
        return sorted(self)[math.ceil(len(self) * 0.99) - 1]

    def __float__(self):
        return self.median

    def __str__(self):
        return f"{_format_milliseconds(self.median)} ms"

    @property
    def with_tail(self):
        """The median as text, followed by the 99th percentile or the maximum."""
        tail = "max" if len(self) < 100 else "p99"
        return f"{self} ({tail} {_format_milliseconds(self.p99)})"


class Memory(int):
    """A number of bytes, shown in MiB."""

    def __str__(self):
        return f"{self / MIB:.1f} MiB"


class Row(NamedTuple):
    """One row of the report: a measurement, its baseline, and its target."""

    label: str
    ours: object  # The figure for boss-sched.
    baseline: str = ""
    target: str = ""
    is_met: bool | None = None  # None if there is no target.
    margin: str = ""  # How the figure compares with the baseline, such as "1.20x".
    badness: float = 0  # Among the cases of one target, the highest is the worst.

    @property
    def cells(self):
        target = f"{self.target}, **missed**" if self.is_met is False else self.target
        return [self.label, str(self.ours), self.baseline, self.margin, target]


def make_ratio_row(label, ours, baseline_name, baseline, at_most=None):
    """Return a row whose target is that *ours* is *at_most* times *baseline*.

    Without *at_most*, the ratio is only reported.
    """
    ratio = float(ours) / float(baseline)
    target, is_met = (f"≤ {at_most}x", ratio <= at_most) if at_most else ("", None)
    return Row(
        label,
        ours,
        f"{baseline_name}: {baseline}",
        target,
        is_met,
        f"{ratio:.2f}x",
        ratio,
    )


def pick_worst_row(label, rows):
    """Return the worst of several cases of one target, and print them all to stderr."""
    for row in rows:
        print(f"   {label}:", " | ".join(row.cells), file=sys.stderr)
    return max(rows, key=lambda row: row.badness)._replace(label=label)


def _format_milliseconds(seconds):
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f}"
