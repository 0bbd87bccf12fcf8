"""The ``import`` command.

It only prints, so that the user can read the jobs before any of them is applied. A
*remark* is a warning about something that does not carry over exactly.
"""

from __future__ import annotations

import sys

from bosssched.cli.command import Command
from bosssched.cli.printing import format_json_file, print_stderr, print_utf8, write
from bosssched.cli.private_stdout import protect_stdout_file
from bosssched.options.value_parsing import parse_zone_name
from bosssched.text import escape_controls, format_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser

    from bosssched.importers.shared.results import ImportResults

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
        from bosssched.importers.shared.results import ImportResults
        from bosssched.importers.sources import find_and_import_all, import_files

        args = self.args
        results = ImportResults(
            args.tz if args.tz == "local" else parse_zone_name(args.tz)
        )
        if args.files:
            import_files(results, args.files, args.system)
        else:
            find_and_import_all(results)
        has_failed = results.broken_file_count and not results.jobs
        if not has_failed:
            protect_stdout_file(job.spec for job in results.jobs.values())
            print_utf8(_format_json(results) if args.json else _format_toml(results))
        _print_summary(results)
        return 1 if has_failed else 0


def _format_toml(results: ImportResults) -> str:
    """Format the jobs as TOML, under a comment with the remarks about them all."""
    import textwrap

    from bosssched.jobfile import format_job_file

    comments = {name: job.comments + job.remarks for name, job in results.jobs.items()}
    tables = format_job_file([job.spec for job in results.jobs.values()], comments)
    header = " ".join(
        f"{remark[0].upper()}{remark[1:]}."
        for remark in [_LIMITS_REMARK, *_list_general_remarks(results)]
    )
    lines = textwrap.wrap(escape_controls(header), 86, break_on_hyphens=False)
    # With no jobs, leave out the header too.
    return tables and "".join(f"# {line}\n" for line in lines) + "\n" + tables


def _list_general_remarks(results: ImportResults) -> list[str]:
    """Return the remarks that apply to many jobs, a line for each."""
    lines = list(results.general_remarks)
    if results.minor_settings:
        lines.append(
            f"these settings do not carry over: {', '.join(results.minor_settings)}. "
            "Jobs start with no added delay, sandbox or limit on resources, and "
            "'boss-sched logs ID' shows their output"
        )
    return lines


def _format_json(results: ImportResults) -> str:
    return format_json_file([job.spec for job in results.jobs.values()])


def _print_summary(results: ImportResults) -> None:
    """Print on stderr the remarks, the counts, and how to stop the original jobs."""
    converted = format_count(len(results.jobs), "job")
    summary = f"{converted} converted, {results.left_out_count:,} left out"
    retirement = [*results.retirement_steps, *results.timer_retirement.build_commands()]
    for line in [*results.remarks, *_list_general_remarks(results)]:
        print_stderr(line)
    print_stderr(summary + _STOP_ORIGINALS if retirement else summary)
    for line in retirement:  # With no prefix, so that it can be pasted.
        write(sys.stderr, f"    {escape_controls(line)}\n")
