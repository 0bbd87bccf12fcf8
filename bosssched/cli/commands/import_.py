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

_COMMENT_WIDTH = 86
_LIMITS_REMARK = (
    "unless a job's settings below say otherwise, a missed run starts however late it "
    "is, and a job that keeps failing is never disabled"
)
_STOP_ORIGINALS = (
    ". Once you apply the jobs, stop the originals as follows, or everything will "
    "run twice:"
)


class Import(Command):
    """Print crontabs, launchd agents and systemd timers as jobs for 'apply'.

    With no FILE, it reads your own crontab, agents and timers. It changes nothing
    and runs nothing: save the output, read it, and give it to 'boss-sched apply'.
    Where a job will behave differently, a remark on stderr and a comment say how.
    """

    example = "boss-sched import > imported.toml\nboss-sched import backup.timer"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "files",
            metavar="FILE",
            nargs="*",
            help="a crontab, a .plist or a .timer file, or - for stdin",
        )
        parser.add_argument(
            "--tz",
            metavar="ZONE",
            default="local",
            help="the time zone for schedules that have none (default: the machine's)",
        )
        parser.add_argument(
            "--system",
            action="store_true",
            help="read crontabs with a user column, like /etc/crontab",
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
    from bosssched.jobfile import format_job_file

    if not results.jobs:
        return ""
    header = ""
    for remark in [_LIMITS_REMARK, *_list_general_remarks(results)]:
        paragraph = escape_controls(f"{remark[0].upper()}{remark[1:]}.")
        header += "#\n" if header else ""
        header += "".join(f"# {line}\n" for line in _wrap_comments([paragraph]))
    comments = {
        job_id: _wrap_comments(job.comments + job.remarks, indent="  ")
        for job_id, job in results.jobs.items()
    }
    tables = format_job_file([job.spec for job in results.jobs.values()], comments)
    return f"{header}\n{tables}"


def _wrap_comments(comments: list[str], indent: str = "") -> list[str]:
    """Break *comments* into short lines, with *indent* before each continuation."""
    import textwrap

    wrapper = textwrap.TextWrapper(
        _COMMENT_WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line for comment in comments for line in wrapper.wrap(comment)]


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
