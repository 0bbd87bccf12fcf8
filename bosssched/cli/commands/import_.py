"""The command that brings jobs over from other schedulers.

It only prints, so that a person can read the jobs before any of them is applied.
"""

from __future__ import annotations

import sys

from bosssched.cli.command import Command
from bosssched.cli.exposure import protect_variables
from bosssched.cli.printing import json_file, print_file, print_stderr, write
from bosssched.options.values import zone_name
from bosssched.text import counted, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser

    from bosssched.importers.shared.results import Batch

_LIMITS = (
    "unless its table says otherwise, a job catches up on a missed slot however late, "
    "and is never auto-disabled"
)
_RETIRE = "; once they are applied, stop the originals, or they run twice:"


class Import(Command):
    """Print crontabs, launchd agents and systemd timers as jobs for 'apply'.

    With no file, it finds your own. It changes nothing, and runs none of them.
    What does not carry over is said on stderr, and in a comment on its job.
    """

    example = "boss-sched import > imported.toml\nboss-sched import backup.timer"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "files",
            metavar="FILE",
            nargs="*",
            help="a crontab, a .plist or a .timer; - is stdin",
        )
        parser.add_argument(
            "--tz",
            metavar="ZONE",
            default="local",
            help="the zone of schedules that name none (default: the machine's)",
        )
        parser.add_argument(
            "--system",
            action="store_true",
            help="crontabs have a user column, as /etc/crontab does",
        )

    def run(self) -> int:
        from bosssched.importers.shared.results import Batch
        from bosssched.importers.sources import import_files, import_own

        args = self.args
        batch = Batch(args.tz if args.tz == "local" else zone_name(args.tz))
        if args.files:
            import_files(batch, args.files, args.system)
        else:
            import_own(batch)
        has_failed = batch.broken and not batch.jobs
        if not has_failed:
            protect_variables(job.spec for job in batch.jobs.values())
            print_file(_as_json(batch) if args.json else _as_toml(batch))
        _report(batch)
        return 1 if has_failed else 0


def _as_toml(batch: Batch) -> str:
    import textwrap

    from bosssched.jobfile import render

    comments = {name: job.comments + job.remarks for name, job in batch.jobs.items()}
    tables = render([job.spec for job in batch.jobs.values()], comments)
    header = " ".join(f"{s[0].upper()}{s[1:]}." for s in [_LIMITS, *_for_all(batch)])
    lines = textwrap.wrap(printable(header), 86, break_on_hyphens=False)
    return tables and "".join(f"# {line}\n" for line in lines) + "\n" + tables


def _for_all(batch: Batch) -> list[str]:
    """What holds for all jobs of a kind, in a line for each kind."""
    lines = list(batch.differences)
    if batch.minor:
        lines[-1] += (
            ". Jobs start on time, with no sandbox or limit on resources, and "
            "'boss-sched logs' has their output. Not carried over: "
        ) + ", ".join(batch.minor)
    return lines


def _as_json(batch: Batch) -> str:
    return json_file([job.spec for job in batch.jobs.values()])


def _report(batch: Batch) -> None:
    summary = (
        f"{counted(len(batch.jobs), 'job')} converted, {batch.left_out:,} left out"
    )
    retirement = [*batch.retirement, *batch.timers.commands()]
    for line in [*batch.remarks, *_for_all(batch)]:
        print_stderr(line)
    print_stderr(summary + _RETIRE if retirement else summary)
    for line in retirement:  # With no prefix, so that it can be pasted.
        write(sys.stderr, f"    {printable(line)}\n")
