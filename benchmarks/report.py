"""Formats the benchmark report as reStructuredText."""

import os
import platform
import subprocess
import textwrap
from datetime import date
from importlib.metadata import version

import psutil

from benchmarks.rig import SCRATCH
from tests.e2e.harness import EXECUTABLE

HEADINGS = ["boss-sched", "Baseline", "Gap", "Target"]


def describe_environment():
    """Return a paragraph that gives the date, the versions and the machine."""
    disk = _capture_output(
        "findmnt", "--noheadings", "--output=FSTYPE", "--target", SCRATCH
    )
    return textwrap.fill(
        f"Measured on {date.today()}: {_capture_output(EXECUTABLE, 'version')}, "
        f"Python {platform.python_version()}, Twisted {version('twisted')}; "
        f"Linux {platform.release()} on {platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, homes on {disk}; "
        f"load average {os.getloadavg()[0]:.1f} at the start.",
        80,
    )


def format_table(topic, rows):
    """Return a table of *rows*, with *topic* as the heading of its first column."""
    head, body = [topic, *HEADINGS], [row.cells for row in rows]
    widths = [max(map(len, column)) for column in zip(head, *body, strict=True)]
    rule = ["=" * width for width in widths]
    return "\n".join(
        "  ".join(map(str.ljust, cells, widths)).rstrip()
        for cells in [rule, head, rule, *body, rule]
    )


def _capture_output(*argv):
    return subprocess.check_output(argv, text=True).strip()
