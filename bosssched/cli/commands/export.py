"""The ``export`` command."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser

from bosssched.cli.command import Command
from bosssched.cli.printing import format_json_file, print_stderr, print_utf8
from bosssched.cli.private_stdout import protect_stdout_file
from bosssched.errors import UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bosssched.reply_types import ExportedSpecReply


class Export(Command):
    """Print jobs as TOML or JSON, for 'apply' and version control.

    The output has the jobs' settings, and nothing about their runs. It includes
    the values of --env, which may be secrets. If there are any, a file that you
    redirect the output to is made readable by you alone.
    """

    example = "boss-sched export --toml > jobs.toml"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "job_ids", metavar="ID", nargs="*", help="the jobs to print (default: all)"
        )
        parser.add_argument("--toml", action="store_true", help="print TOML, not JSON")

    def run(self) -> None:
        args = self.args
        if args.toml and args.json:
            raise UsageError("--toml can't be used with --json")
        specs = self.client.request("export", ids=args.job_ids)
        if args.toml:
            self._print_toml(specs)
        else:
            protect_stdout_file(specs)
            print_utf8(format_json_file(specs))

    def _print_toml(self, specs: list[ExportedSpecReply]) -> None:
        # These load the model, which takes twice as long as the rest of the command.
        from bosssched.jobfile import format_job_file
        from bosssched.model.snapshot import DESKTOP

        # An export of some jobs leaves the notifier out, as it does the default.
        is_partial = bool(self.args.job_ids)
        notify = DESKTOP if is_partial else self.client.request("notify")["notify"]
        # The notifier's command may set variables too.
        protect_stdout_file([*specs, {"notify": notify}])
        print_utf8(
            format_job_file(
                [*map(dict, specs)], notify=None if notify == DESKTOP else notify
            )
        )
        if sys.stderr.isatty():
            _remind_of_home_directory(specs)


def _remind_of_home_directory(specs: list[ExportedSpecReply]) -> None:
    """Print a hint if any job has a path in this user's home directory.

    ``export`` can't shorten such a path to ``~`` itself, because applying the exported
    file would then change the job.
    """
    home = os.path.expanduser("~/")
    paths = (path for spec in specs for path in (spec["cwd"] or "", spec["command"][0]))
    if any(f"{path}/".startswith(home) for path in paths):
        print_stderr(
            f"to use this file on another machine, replace {home} with ~/ in each cwd "
            "and program"
        )
