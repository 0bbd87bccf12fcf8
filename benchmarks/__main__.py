import sys
import time
from argparse import ArgumentParser, RawDescriptionHelpFormatter

import benchmarks
from benchmarks import commands, idle, lateness, load, report, startup, storage
from tests.e2e.harness import EXECUTABLE


def cron(effort):
    # "-m" put the checkout first, where it would hide the installed package.
    sys.path.append(sys.path.pop(0))
    from benchmarks import cron

    return cron.rows(cron.measure())


SECTIONS = {
    "lateness": lateness.measure,
    "burst": load.burst,
    "load": load.steady,
    "flood": load.flood,
    "loud": load.loud,
    "commands": commands.measure,
    "history": commands.with_history,
    "written": storage.written,
    "run-now": storage.run_now,
    "idle": idle.measure,
    "startup": startup.measure,
    "scale": startup.scale,
    "cron": cron,
}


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
    setting, rows = report.setting(), []
    for name in args.sections or SECTIONS:
        began = time.monotonic()
        for row in SECTIONS[name](args.effort):
            rows.append(row)
            print(" | ".join(row.cells), file=sys.stderr)
        print(f"-- {name} took {time.monotonic() - began:.0f} s", file=sys.stderr)
    print(setting, report.table(rows), report.LEGEND, sep="\n\n")
    return 1 if any(row.met is False for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
