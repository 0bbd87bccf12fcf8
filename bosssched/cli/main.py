"""The ``boss-sched`` executable: runs a command, and turns errors into exit codes.

Programs call ``--json list`` often, so only the chosen command is imported.
"""

from __future__ import annotations

import argparse
import os
import re
import sys

from bosssched import __version__
from bosssched.cli.command import Command
from bosssched.cli.printing import print_error, print_stderr, redirect_to_devnull
from bosssched.client import Client
from bosssched.errors import CommandLineError, SchedulerError, UsageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

    from bosssched.reply_types import StatusReply

# The commands by task, as --help lists them. Each has a summary.
GROUPS = {
    "define jobs": {
        "add": "add a job",
        "update": "change a job, and keep its history",
        "edit": "change jobs in your editor",
        "remove": "remove a job and its history",
        "export": "print the jobs, as a file for 'apply'",
        "apply": "add and update jobs from a file",
        "import": "convert cron, launchd and systemd jobs into such a file",
    },
    "check on jobs": {
        "list": "list each job's health, next run and last run",
        "show": "show everything about one job",
        "logs": "print the output of a run",
        "history": "list the recent runs of one job or of all jobs",
        "report": "say whether everything ran this week",
        "watch": "print runs and changes as they happen",
        "agenda": "list the upcoming runs of all jobs",
        "next": "list the next times of a job or a cron expression",
        "doctor": "find out why jobs don't run, and how to fix that",
    },
    "run, stop and pause jobs": {
        "run-now": "run a job once, now",
        "stop": "stop a job's current run",
        "pause": "pause some or all jobs; they catch up afterwards",
        "resume": "end a pause",
        "disable": "switch a job off; it does not catch up afterwards",
        "enable": "switch a job on again",
    },
    "set up": {
        "install-agent": "keep the daemon running, from each login",
        "uninstall-agent": "stop doing that; jobs and history are kept",
        "print-agent": "print the service file that install-agent writes",
        "daemon": "run the daemon in the foreground",
        "restart": "restart the daemon after an upgrade, between runs",
        "status": "say whether the daemon runs, and which jobs need attention",
        "notify": "show or change how you are notified of failures",
        "completions": "print a Tab completion script for a shell",
        "version": "print the version",
    },
}
COMMANDS = {
    name: summary for group in GROUPS.values() for name, summary in group.items()
}
_INTRODUCTION = """Run commands on a schedule, and record what happened.
Jobs are run by a daemon, so start that first:

  boss-sched install-agent | sh
  boss-sched add --name disk-space --every day --at 09:00 -- df -h .
  boss-sched list"""
_STATUS_TIMEOUT_SECONDS = 0.25


class _StoreOnce(argparse.Action):
    """Stores an option's value, and rejects the option if it is given twice.

    argparse's own action would silently keep only the last value.
    """

    _is_given = False

    def __call__(self, parser: Any, args: Any, value: Any, option: Any = None) -> None:
        if option and self._is_given:  # For a positional argument, option is None.
            parser.error(f"{option} is given more than once")
        self._is_given = True
        setattr(args, self.dest, value)


class _Parser(argparse.ArgumentParser):
    """A parser with the global options, which raises errors instead of exiting."""

    advice_on_extra_argument: str | None = None  # As in Command.

    def __init__(self, **settings: Any) -> None:
        super().__init__(
            # Without a width, argparse imports shutil to measure the terminal.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(
                prog, width=79
            ),
            allow_abbrev=False,
            **settings,
        )
        self.register("action", None, _StoreOnce)  # Make it the default action.
        self.add_argument(
            "--home",
            metavar="DIR",
            help="where jobs and their history are kept (default: $BOSS_SCHED_HOME, "
            "else ~/.boss/scheduler)",
        )
        self.add_argument(
            "--json", action="store_true", help="print the result as JSON"
        )

    def error(self, message: str) -> NoReturn:
        _raise_usage_error(self.prog, message)

    def parse_strictly(self, words: list[str]) -> argparse.Namespace:
        """Parse *words*, and raise an error with advice if any of them is unknown."""
        args, left_over = self.parse_known_args(words)
        if unknown := [word for word in left_over if word != "--"]:
            if _may_be_env_value(unknown[0], words):
                # The word is not quoted, since it may be the variable's secret value.
                self.error("--env takes one word: NAME=VALUE, or NAME alone")
            self.error(self._explain_unknown_words(unknown))
        return args

    def _explain_unknown_words(self, unknown: list[str]) -> str:
        """Return the error message for words that the parser did not recognise."""
        from bosssched.text import did_you_mean, quote_text

        options = self._option_string_actions  # argparse has no public list of these.
        # What follows an equals sign may be a secret, so it is never quoted.
        word, equals, _ = unknown[0].partition("=")
        if word in ("--enable", "--enabled") and "--disabled" in options:
            return f"unknown option {quote_text(word)}; use the command 'enable'"
        if word.startswith("--"):
            return f"unknown option {quote_text(word)}{did_you_mean(word, options)}"
        problem = "unexpected argument " + quote_text(word + "=..." if equals else word)
        if len(unknown) == 1 and (option := "--" + word.lstrip("-")) in options:
            return f"{problem}; did you mean {quote_text(option)}?"
        advice = "quote a value that has spaces"
        if self.get_default("argv") is not None:  # The command has takes_argv.
            advice += ", and put '--' before the command"
        return f"{problem}; {self.advice_on_extra_argument or advice}"


def _may_be_env_value(word: str, words: list[str]) -> bool:
    """Return whether *word* follows ``--env NAME``, as if an ``=`` were missing."""
    before = " ".join(words[: words.index(word)]) if word in words else ""
    return bool(re.search(r"--env[ =]\w+$", before)) and not word.startswith("--")


def _raise_usage_error(prog: str, message: str) -> NoReturn:
    """Raise *message*, and point to ``--help`` unless it ends in "did you mean"."""
    from bosssched.text import escape_controls

    advice = "" if message.endswith("?") else f" (see '{prog} --help')"
    raise CommandLineError(escape_controls(message) + advice)


def _load_command(name: str) -> type[Command]:
    """Import a command's class: for "run-now", ``commands.run_now.RunNow``."""
    module_name = "import_" if name == "import" else name.replace("-", "_")
    class_name = name.title().replace("-", "")
    module = __import__(f"bosssched.cli.commands.{module_name}", fromlist=[class_name])
    command: type[Command] = getattr(module, class_name)
    return command


def _build_help(command: type[Command]) -> dict[str, Any]:
    """Return the parser's help texts, from the command's docstring and example."""
    return {
        # Remove the indentation that the docstring has in the source.
        "description": (command.__doc__ or "").replace("\n    ", "\n"),
        "epilog": "example:\n  " + command.example.replace("\n", "\n  "),
    }


def _build_top_parser() -> _Parser:
    """Build the parser whose help lists all the commands."""
    lines = [_INTRODUCTION]
    for task, commands in GROUPS.items():
        lines.append(f"\n{task}:")
        lines += (f"  {name:17}{summary}" for name, summary in commands.items())
    parser = _Parser(
        prog="boss-sched",
        usage="%(prog)s [--home DIR] [--json] COMMAND ...",
        description="\n".join(lines),
        epilog="'boss-sched COMMAND --help' shows a command's options, and an example.",
    )
    parser.add_argument(
        "-V", "--version", action="store_true", help="print the version"
    )
    return parser


def build_all_parsers() -> list[_Parser]:
    """Build the top parser and then one for each command, for completion scripts."""
    parsers = [_build_top_parser()]
    commands = parsers[0].add_subparsers(prog="boss-sched", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        parsers.append(commands.add_parser(name, help=summary))
        _load_command(name).add_arguments(parsers[-1])
    return parsers


def _split_off_command(words: list[str]) -> tuple[str, list[str]]:
    """Return the command's name, and all the other words in their order.

    The global options may come before the name. ``help X`` stands for ``X --help``.
    """
    index = 0
    while index < len(words) and (
        words[index] in ("--home", "--json") or words[index].startswith("--home=")
    ):
        index += 2 if words[index] == "--home" else 1
    name = words[index] if index < len(words) else ""
    others = words[:index] + words[index + 1 :]
    if name in ("-V", "--version"):
        return "version", others
    if name in COMMANDS:
        return name, others
    if name == "help" and others[index:]:
        return _split_off_command([*others, "--help"])
    return _show_help_or_fail(name, words[: index + 1])


def _show_help_or_fail(name: str, words: list[str]) -> NoReturn:
    """Print the help, or raise an error, for a line that names no known command."""
    from bosssched.text import did_you_mean, quote_text

    parser: _Parser = _build_top_parser()
    if name.startswith("-") or not name:
        # This acts on --help, or rejects an option.
        args = parser.parse_strictly(words)
        if name or args.json:  # With --json, stdout is only for JSON.
            parser.error("give a command")
    if name in ("help", ""):
        parser.parse_strictly(["--help"])  # This prints the help, and exits.
    parser.error(f"unknown command {quote_text(name)}{did_you_mean(name, COMMANDS)}")


def parse_command_line(words: list[str]) -> Command:
    """Return the command that *words* ask for. Raise an error if they are wrong."""
    name, words = _split_off_command(words)
    command_class = _load_command(name)
    parser = _Parser(prog=f"boss-sched {name}", **_build_help(command_class))
    parser.advice_on_extra_argument = command_class.advice_on_extra_argument
    command_class.add_arguments(parser)
    if command_class.takes_argv:
        # The added "--" makes this the end of the words, if they have none.
        end = [*words, "--"].index("--")
        parser.set_defaults(argv=words[end + 1 :])
        words = words[:end]
    return command_class(parser.parse_strictly(words))


def _run_command(words: list[str]) -> int:
    """Run the command that *words* ask for, and return its exit code."""
    command = parse_command_line(words)
    try:
        code = command.run() or 0
    except UsageError as error:
        name, _ = _split_off_command(words)
        _raise_usage_error(f"boss-sched {name}", str(error))
    except Exception:
        # A daemon of another version may be the cause of the error.
        _print_notice(command, mention_trouble=False)
        raise
    if command.ends_with_notice:
        _print_notice(command, mention_trouble=True)
    return code


def _print_notice(command: Command, mention_trouble: bool) -> None:
    """Tell a person if the daemon's version differs, or else if jobs are in trouble.

    Trouble is left out unless *mention_trouble*. A different version never makes a
    command fail: most commands work with any daemon, and other programs go on calling
    them between an update and the daemon's restart.
    """
    if command.args.json or not sys.stderr.isatty():
        return
    if not (status := _try_get_status(command)):
        return
    if status["version"] != __version__:
        print_stderr(
            f"the daemon is version {status['version']}, but this executable is "
            f"{__version__}; see '{command.client.cli} doctor'"
        )
    elif mention_trouble and (count := status["trouble"]):
        jobs = "1 job is" if count == 1 else f"{count:,} jobs are"
        print_stderr(f"{jobs} in trouble; see '{command.client.cli} status'")


def _try_get_status(command: Command) -> StatusReply | None:
    """Return the daemon's status, or None if it does not answer quickly.

    The user did not ask for this request, so it must not fail or delay their command.
    """
    try:
        client = Client(command.args.home, _STATUS_TIMEOUT_SECONDS)
        has_socket = os.path.exists(client.home.socket)
        return client.request("status") if has_socket else None
    except SchedulerError:
        return None


def main(words: list[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return the exit code."""
    words = sys.argv[1:] if words is None else words
    # With --json an error shows its code. That goes for the parser's errors too, so
    # look for the option without the parser. After "--" it would be a job's argument.
    wants_json = "--json" in words[: [*words, "--"].index("--")]
    if sys.platform == "win32":
        refusal = SchedulerError("the daemon and the CLI are unsupported on Windows")
        print_error(refusal, wants_json)
        return 1
    # Turn off argparse's gettext. There are no translations, and looking for them takes
    # a tenth of a quick command's time.
    argparse._ = str  # type: ignore[attr-defined]
    # These are None if the process was started with their descriptors closed.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            return _run_command(words)
        finally:
            sys.stdout.flush()
    except SchedulerError as error:
        print_error(error, wants_json)
        return 2 if isinstance(error, CommandLineError) else 1
    except KeyboardInterrupt:
        return 130  # 128 + SIGINT, as a shell reports it.
    except BrokenPipeError:
        redirect_to_devnull(sys.stdout)
        return 0
    except OSError as error:
        redirect_to_devnull(sys.stdout)  # It may be stdout that failed, on a full disk.
        cause = error.strerror or str(error)
        message = f"{error.filename}: {cause}" if error.filename else cause
        print_error(SchedulerError(message), wants_json)
        return 1
