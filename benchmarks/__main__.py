"""The benchmarks' command line: runs the chosen sections and prints the report."""

import sys
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter

import benchmarks
from benchmarks import commands, idle, lateness, load, report, startup, storage, systemd
from benchmarks.figures import Row
from tests.e2e.harness import EXECUTABLE


def measure_cron(effort):
    """Run the benchmarks of finding and counting slots, on the installed package."""
    # "python -m" put the checkout first on sys.path, where it would hide the installed
    # package.
    sys.path.append(sys.path.pop(0))
    from benchmarks import counting, cron

    return [*cron.build_rows(cron.measure()), *counting.measure()]


# Each section takes the effort (the share of its samples to take) and yields Rows.
SECTIONS = {
    "lateness": lateness.measure,
    "burst": load.measure_burst,
    "load": load.measure_steady_load,
    "flood": load.measure_output_flood,
    "loud": load.measure_concurrent_output,
    "commands": commands.measure,
    "edits": commands.measure_edits,
    "completion": commands.measure_shell_start,
    "history": commands.measure_with_history,
    "long-history": commands.measure_long_history,
    "written": storage.measure_bytes_written,
    "run-now": storage.measure_run_now,
    "idle": idle.measure,
    "startup": startup.measure,
    "scale": startup.measure_scale,
    "cron": measure_cron,
    "systemd": systemd.measure,
}
# The section for systemd starts a service, so it runs only if it is named.
DEFAULT_SECTIONS = [name for name in SECTIONS if name != "systemd"]


def main():
    parser = ArgumentParser(
        "python -m benchmarks",
        description=benchmarks.__doc__,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS)
    )
    parser.add_argument(
        "--effort", type=float, default=1, help="the share of the samples to take"
    )
    args = parser.parse_args()
    if unknown := set(args.sections).difference(SECTIONS):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")
    if not 0 < args.effort <= 1:
        parser.error("the effort must be above 0 and at most 1")
    if sys.platform != "linux":
        parser.error("the benchmarks need Linux, for /proc and GNU date")

    print(f"measuring {EXECUTABLE}", file=sys.stderr)
    environment, rows = report.describe_environment(), []
    for name in args.sections or DEFAULT_SECTIONS:
        began = time.monotonic()
        for row in SECTIONS[name](args.effort):
            rows.append(row)
            print(" | ".join(row.cells), file=sys.stderr)
        print(f"-- {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    if not args.sections:
        rows.append(Row(systemd.LABEL, "needs BENCH=systemd"))
    print(environment, report.format_table(rows), report.LEGEND, sep="\n\n")
    return 1 if any(row.is_met is False for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
