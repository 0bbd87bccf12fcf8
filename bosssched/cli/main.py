"""The ``boss-sched`` executable: finds the command, and turns errors into exits.

Programs call ``--json list`` often, so only the chosen command is imported.
"""

from __future__ import annotations

import argparse
import os
import re
import sys

from bosssched import __version__
from bosssched.cli.command import Command
from bosssched.cli.printing import print_error, print_stderr, silence
from bosssched.client import Client
from bosssched.errors import BadRequest, SchedulerError, UsageError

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
        "export": "print the jobs as a file",
        "apply": "make the jobs match a file",
        "import": "bring over cron, launchd and systemd jobs",
    },
    "see how they do": {
        "list": "each job's health, next run and last result",
        "show": "everything about one job",
        "logs": "the output of a run",
        "history": "the last runs of a job, or of all",
        "report": "whether everything ran this week",
        "watch": "runs and changes, as they happen",
        "agenda": "the coming slots of all jobs",
        "next": "the coming slots of a cron expression or a job",
        "doctor": "why jobs don't run, and how to mend it",
    },
    "run them, or hold them back": {
        "run-now": "run a job once, now",
        "stop": "end a job's live run",
        "pause": "hold back some jobs, or all, for a while",
        "resume": "end a pause",
        "disable": "switch a job off",
        "enable": "switch it on again",
    },
    "set up": {
        "install-agent": "start the daemon at each login",
        "uninstall-agent": "undo that",
        "print-agent": "print the service's file",
        "daemon": "run the scheduler in the foreground",
        "restart": "put an update into effect, between runs",
        "status": "whether the daemon runs, and how it does",
        "notify": "choose how you are told of trouble",
        "completions": "Tab completion for a shell",
        "version": "print the version",
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}
_INTRODUCTION = """Run commands on a schedule, and record what happened.

  boss-sched add --name disk-space --every day --at 09:00 -- df -h .
  boss-sched list"""
_PATIENCE_SECONDS = 0.25


class _Mistyped(SchedulerError):
    """The command line is mistyped. The exit code is 2."""

    code = BadRequest.code


class _Once(argparse.Action):
    """Stores a value. argparse's own action would drop all but the last in silence."""

    _is_given = False

    def __call__(self, parser: Any, args: Any, value: Any, option: Any = None) -> None:
        if option and self._is_given:
            parser.error(f"{option} is given more than once")
        self._is_given = True
        setattr(args, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(
            # Left to measure the terminal, argparse imports shutil on every run.
            formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(
                prog, width=79
            ),
            allow_abbrev=False,
            **settings,
        )
        self.register("action", None, _Once)
        self.add_argument(
            "--home",
            metavar="DIR",
            help="the scheduler's directory (default: $BOSS_SCHED_HOME, "
            "else ~/.boss/scheduler)",
        )
        self.add_argument("--json", action="store_true", help="print JSON")

    def error(self, message: str) -> NoReturn:
        _refuse(self.prog, message)

    def parse_strictly(self, words: list[str]) -> argparse.Namespace:
        args, left_over = self.parse_known_args(words)
        if stray := [word for word in left_over if word != "--"]:
            if _may_be_a_value(stray[0], words):
                # The word is not quoted, since it may be the variable's secret value.
                self.error("--env takes one word: NAME=VALUE, or NAME alone")
            self.error(self._explain(stray))
        return args

    def _explain(self, stray: list[str]) -> str:
        from bosssched.text import did_you_mean, quoted

        options = self._option_string_actions  # argparse has no public list of these.
        # What follows an equals sign may be a secret, so it is never quoted.
        word, equals, _ = stray[0].partition("=")
        if word in ("--enable", "--enabled") and "--disabled" in options:
            return f"unknown option {quoted(word)}; use the command 'enable'"
        if word.startswith("--"):
            return f"unknown option {quoted(word)}{did_you_mean(word, options)}"
        problem = "unexpected argument " + quoted(word + "=..." if equals else word)
        if len(stray) == 1 and (option := "--" + word.lstrip("-")) in options:
            return f"{problem}; did you mean {quoted(option)}?"
        advice = "quote a value that has spaces"
        if self.get_default("argv") is not None:
            advice += ", and put '--' before the command"
        return f"{problem}; {advice}"


def _may_be_a_value(stray: str, words: list[str]) -> bool:
    """Whether this word follows ``--env NAME``, as it would if its ``=`` were lost."""
    before = " ".join(words[: words.index(stray)]) if stray in words else ""
    return bool(re.search(r"--env[ =]\w+$", before)) and not stray.startswith("--")


def _refuse(prog: str, message: str) -> NoReturn:
    from bosssched.text import printable

    advice = "" if message.endswith("?") else f" (see '{prog} --help')"
    raise _Mistyped(printable(message) + advice)


def _load(name: str) -> type[Command]:
    """Import a command's class: for "run-now", ``commands.run_now.RunNow``."""
    module_name = "import_" if name == "import" else name.replace("-", "_")
    class_name = name.title().replace("-", "")
    module = __import__(f"bosssched.cli.commands.{module_name}", fromlist=[class_name])
    command: type[Command] = getattr(module, class_name)
    return command


def _help(command: type[Command]) -> dict[str, Any]:
    return {
        "description": (command.__doc__ or "").replace("\n    ", "\n"),
        "epilog": "example:\n  " + command.example.replace("\n", "\n  "),
    }


def _top_parser() -> _Parser:
    lines = [_INTRODUCTION]
    for task, commands in GROUPS.items():
        lines.append(f"\n{task}:")
        lines += (f"  {name:17}{summary}" for name, summary in commands.items())
    parser = _Parser(
        prog="boss-sched",
        usage="%(prog)s [--home DIR] [--json] COMMAND ...",
        description="\n".join(lines),
        epilog="'boss-sched COMMAND --help' has a command's options, and an example.",
    )
    parser.add_argument("-V", "--version", action="store_true", help="as 'version'")
    return parser


def every_parser() -> list[_Parser]:
    """The top parser and then those of its commands, for the completion scripts."""
    parsers = [_top_parser()]
    commands = parsers[0].add_subparsers(prog="boss-sched", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        parsers.append(commands.add_parser(name, help=summary))
        _load(name).add_arguments(parsers[-1])
    return parsers


def _split_off_command(words: list[str]) -> tuple[str, list[str]]:
    """The command's name, and the words before and after it."""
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
    return _explain_no_command(name, words[: index + 1])


def _explain_no_command(name: str, words: list[str]) -> NoReturn:
    from bosssched.text import did_you_mean, quoted

    parser: _Parser = _top_parser()
    if name == "help":
        parser.parse_strictly(["--help"])
    if name.startswith("-") or not name:
        parser.parse_strictly(words)
        parser.error("give a command")
    parser.error(f"unknown command {quoted(name)}{did_you_mean(name, COMMANDS)}")


def parse(words: list[str]) -> Command:
    """The command that *words* ask for. Raises an error if they are mistyped."""
    name, words = _split_off_command(words)
    command = _load(name)
    parser = _Parser(prog=f"boss-sched {name}", **_help(command))
    command.add_arguments(parser)
    if command.takes_argv:
        end = [*words, "--"].index("--")
        parser.set_defaults(argv=words[end + 1 :])
        words = words[:end]
    return command(parser.parse_strictly(words))


def _run(words: list[str]) -> int:
    command = parse(words)
    try:
        code = command.run() or 0
    except UsageError as error:
        name, _ = _split_off_command(words)
        _refuse(f"boss-sched {name}", str(error))
    except Exception:
        _print_notice(command, mention_trouble=False)
        raise
    if command.reminds_of_trouble:
        _print_notice(command, mention_trouble=True)
    return code


def _print_notice(command: Command, mention_trouble: bool) -> None:
    """Tell a person if the daemon's version differs, or else if jobs are in trouble.

    No command is refused because of the version. Most work with any daemon, and hooks
    and the desktop app go on calling them between an update and the restart.
    """
    if command.args.json or not sys.stderr.isatty():
        return
    if not (status := _status_if_at_hand(command)):
        return
    if status["version"] != __version__:
        print_stderr(
            f"the daemon is version {status['version']}, but this executable is "
            f"{__version__}; see '{command.client.cli} doctor'"
        )
    elif mention_trouble and (count := status["trouble"]):
        jobs = "1 job is" if count == 1 else f"{count:,} jobs are"
        print_stderr(f"{jobs} in trouble; see '{command.client.cli} status'")


def _status_if_at_hand(command: Command) -> StatusReply | None:
    """The daemon's status, or nothing: this extra request must not fail or linger."""
    try:
        client = Client(command.args.home, _PATIENCE_SECONDS)
        is_there = os.path.exists(client.home.socket)
        return client.request("status") if is_there else None
    except SchedulerError:
        return None


def main(words: list[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    # The parser is not asked, since a line that it refuses needs its code as well.
    wants_json = "--json" in words[: [*words, "--"].index("--")]
    if sys.platform == "win32":
        refusal = SchedulerError("the daemon and the CLI are unsupported on Windows")
        print_error(refusal, wants_json)
        return 1
    # We have no translations, and the search for them is a tenth of a quick command.
    argparse._ = str  # type: ignore[attr-defined]
    # Python leaves None for a descriptor that was closed.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            return _run(words)
        finally:
            sys.stdout.flush()
    except SchedulerError as error:
        print_error(error, wants_json)
        return 2 if isinstance(error, _Mistyped) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        silence(sys.stdout)
        return 0
    except OSError as error:
        silence(sys.stdout)
        cause = error.strerror or str(error)
        message = f"{error.filename}: {cause}" if error.filename else cause
        print_error(SchedulerError(message), wants_json)
        return 1
