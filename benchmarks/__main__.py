"""The benchmarks' command line: runs the chosen sections and prints the report."""

import sys
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter

import benchmarks
from benchmarks import commands, idle, lateness, load, report, startup, storage, systemd
from tests.e2e.harness import EXECUTABLE


def measure_cron(effort):
    """Run the benchmarks of finding and counting slots, on the installed package."""
    # "python -m" put the checkout first on sys.path, where it would hide the installed
    # package.
    sys.path.append(sys.path.pop(0))
    from benchmarks import counting, cron

    return [*cron.build_rows(cron.measure()), *counting.measure()]


# The report has a table for each topic. Each of a topic's sections takes the effort
# (the share of its samples to take) and yields Rows.
TOPICS = {
    "Slot to child": {
        "lateness": lateness.measure,
        "burst": load.measure_burst,
        "systemd": systemd.measure,
    },
    "Commands": {
        "commands": commands.measure,
        "edits": commands.measure_edits,
        "long-history": commands.measure_long_history,
        "history": commands.measure_with_history,
        "completion": commands.measure_shell_start,
        "scale": startup.measure_scale,
    },
    "The idle daemon": {"idle": idle.measure, "startup": startup.measure},
    "The busy daemon": {
        "load": load.measure_steady_load,
        "run-now": storage.measure_run_now,
        "flood": load.measure_output_flood,
        "loud": load.measure_concurrent_output,
        "written": storage.measure_bytes_written,
    },
    "The cron library": {"cron": measure_cron},
}
SECTIONS = [name for sections in TOPICS.values() for name in sections]
# The section for systemd starts a service, so it runs only if it is named.
DEFAULT_SECTIONS = [name for name in SECTIONS if name != "systemd"]


def run_sections(sections, names, effort):
    """Yield the rows of those *sections* that are in *names*, and log the progress."""
    for name, measure in sections.items():
        if name in names:
            began = time.monotonic()
            for row in measure(effort):
                print(" | ".join(row.cells), file=sys.stderr)
                yield row
            print(f"-- {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)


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
    if not args.sections:
        print("leaving out systemd, which must be named", file=sys.stderr)
    parts, has_missed = [report.describe_environment()], False
    for topic, sections in TOPICS.items():
        names = args.sections or DEFAULT_SECTIONS
        if rows := list(run_sections(sections, names, args.effort)):
            parts.append(report.format_table(topic, rows))
            has_missed |= any(row.is_met is False for row in rows)
    print(*parts, sep="\n\n")
    return 1 if has_missed else 0


if __name__ == "__main__":
    sys.exit(main())
