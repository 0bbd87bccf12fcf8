"""The ``import`` command.

It only prints, so that the user can read the jobs before any of them is applied.
"""

from __future__ import annotations

import sys

from bosssched.cli.command import Command
from bosssched.cli.printing import format_json_file, print_stderr, print_utf8, write
from bosssched.cli.private_stdout import protect_stdout_file
from bosssched.options.values import zone_name
from bosssched.text import counted, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser

    from bosssched.importers.shared.results import Batch

_LIMITS_REMARK = (
    "unless its table says otherwise, a job catches up on a missed slot however late, "
    "and is never auto-disabled"
)
_STOP_ORIGINALS = "; once they are applied, stop the originals, or they run twice:"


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
            protect_stdout_file(job.spec for job in batch.jobs.values())
            print_utf8(_format_json(batch) if args.json else _format_toml(batch))
        _print_summary(batch)
        return 1 if has_failed else 0


def _format_toml(batch: Batch) -> str:
    """Format the jobs as TOML, under a comment with the remarks about them all."""
    import textwrap

    from bosssched.jobfile import render

    comments = {name: job.comments + job.remarks for name, job in batch.jobs.items()}
    tables = render([job.spec for job in batch.jobs.values()], comments)
    header = " ".join(
        f"{remark[0].upper()}{remark[1:]}."
        for remark in [_LIMITS_REMARK, *_list_general_remarks(batch)]
    )
    lines = textwrap.wrap(printable(header), 86, break_on_hyphens=False)
    return tables and "".join(f"# {line}\n" for line in lines) + "\n" + tables


def _list_general_remarks(batch: Batch) -> list[str]:
    """Return the remarks that apply to all jobs from one scheduler, a line for each."""
    lines = list(batch.differences)
    if batch.minor:
        lines[-1] += (
            ". Jobs start on time, with no sandbox or limit on resources, and "
            "'boss-sched logs' has their output. Not carried over: "
        ) + ", ".join(batch.minor)
    return lines


def _format_json(batch: Batch) -> str:
    return format_json_file([job.spec for job in batch.jobs.values()])


def _print_summary(batch: Batch) -> None:
    """Print on stderr the remarks, the counts, and how to stop the original jobs."""
    summary = (
        f"{counted(len(batch.jobs), 'job')} converted, {batch.left_out:,} left out"
    )
    retirement = [*batch.retirement, *batch.timers.commands()]
    for line in [*batch.remarks, *_list_general_remarks(batch)]:
        print_stderr(line)
    print_stderr(summary + _STOP_ORIGINALS if retirement else summary)
    for line in retirement:  # With no prefix, so that it can be pasted.
        write(sys.stderr, f"    {printable(line)}\n")
