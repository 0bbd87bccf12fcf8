"""The ``boss-sched`` executable: finds the command, and turns errors into exits.

Programs call ``--json list`` often, so only the chosen command is imported.
"""

from __future__ import annotations

import argparse
import os
import sys

from bosssched.cli.command import Command, UsageError, complain, silence
from bosssched.errors import SchedulerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn

# Each command's module in this package, and its class there.
COMMANDS = {
    "daemon": ("overview", "Daemon"),
    "status": ("overview", "Status"),
    "list": ("overview", "List"),
    "add": ("jobs", "Add"),
    "update": ("jobs", "Update"),
    "remove": ("jobs", "Remove"),
    "enable": ("jobs", "Enable"),
    "disable": ("jobs", "Disable"),
    "show": ("show", "Show"),
    "run-now": ("runs", "RunNow"),
    "stop": ("runs", "Stop"),
    "logs": ("runs", "Logs"),
    "history": ("runs", "History"),
    "watch": ("runs", "Watch"),
    "next": ("preview", "Next"),
    "agenda": ("preview", "Agenda"),
    "export": ("job_files", "Export"),
    "apply": ("job_files", "Apply"),
    "import-crontab": ("job_files", "ImportCrontab"),
    "doctor": ("doctor", "Doctor"),
    "install-agent": ("agent", "InstallAgent"),
    "uninstall-agent": ("agent", "UninstallAgent"),
    "print-agent": ("agent", "PrintAgent"),
    "completions": ("completions", "Completions"),
    "version": ("overview", "Version"),
}
# What other tools call these. No spelling is near enough to guess from.
_SYNONYMS = {
    "ls": "list",
    "create": "add",
    "edit": "update",
    "rm": "remove",
    "delete": "remove",
    "resume": "enable",
    "pause": "disable",
    "run": "run-now",
    "kill": "stop",
    "import": "import-crontab",
}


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
        self.add_argument(
            "--home",
            metavar="DIR",
            help="the scheduler's directory (default: $BOSS_SCHED_HOME, "
            "else ~/.boss/scheduler)",
        )
        self.add_argument("--json", action="store_true", help="print JSON")

    def error(self, message: str) -> NoReturn:
        hint = "" if message.endswith("?") else f" (see '{self.prog} --help')"
        complain(message + hint)
        sys.exit(2)

    def parse_strictly(self, words: list[str]) -> argparse.Namespace:
        args, left_over = self.parse_known_args(words)
        if unknown := [word for word in left_over if word != "--"]:
            from bosssched.text import did_you_mean, quoted

            if unknown[0].startswith("-"):
                option = unknown[0].partition("=")[0]
                nearest = did_you_mean(option, self._option_string_actions)
                self.error(f"unknown option {quoted(option)}{nearest}")
            advice = "quote a value that has spaces"
            if self.get_default("argv") is not None:
                advice += ", and put '--' before the job's command"
            self.error(f"unexpected argument {quoted(unknown[0])}; {advice}")
        return args


def _load(name: str) -> type[Command]:
    module, attribute = COMMANDS[name]
    package = __import__(f"bosssched.cli.{module}", fromlist=[attribute])
    command: type[Command] = getattr(package, attribute)
    return command


def _help(command: type[Command]) -> dict[str, Any]:
    return {
        "description": (command.__doc__ or "").replace("\n    ", "\n"),
        "epilog": "example:\n  " + command.example.replace("\n", "\n  "),
    }


def whole_parser() -> _Parser:
    """The parser of every command, for the top-level help and for completions."""
    parser = _Parser(
        prog="boss-sched",
        description="Run commands on a schedule, and record what happened.",
        epilog="example:\n  boss-sched add --name hello --cron '0 9 * * *' "
        "--tz local -- echo hello",
    )
    parser.add_argument("-V", "--version", action="store_true", help="as 'version'")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in COMMANDS:
        command = _load(name)
        summary = (command.__doc__ or "").partition("\n")[0]
        command.add_arguments(commands.add_parser(name, help=summary, **_help(command)))
    return parser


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

    parser: _Parser = whole_parser()
    if name == "help":
        parser.parse_strictly(["--help"])
    if name.startswith("-") or not name:
        parser.parse_strictly(words)
        parser.error("give a command")
    nearest = did_you_mean(_SYNONYMS.get(name, name), COMMANDS)
    parser.error(f"unknown command {quoted(name)}{nearest}")


def parse(words: list[str]) -> Command:
    """The command that *words* ask for. Exits 2 if they are mistyped."""
    name, words = _split_off_command(words)
    command = _load(name)
    parser = _Parser(prog=f"boss-sched {name}", **_help(command))
    command.add_arguments(parser)
    parser.set_defaults(refuse=parser.error)
    if command.takes_argv:
        end = [*words, "--"].index("--")
        parser.set_defaults(argv=words[end + 1 :])
        words = words[:end]
    return command(parser.parse_strictly(words))


def _run(words: list[str]) -> int:
    command = parse(words)
    try:
        return command.run() or 0
    except UsageError as error:
        refuse: Callable[[str], NoReturn] = command.args.refuse
        refuse(str(error))


def main(words: list[str] | None = None) -> int:
    if sys.platform == "win32":
        complain("the daemon and the CLI are unsupported on Windows")
        return 1
    # Python leaves None for a descriptor that was closed.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            return _run(sys.argv[1:] if words is None else words)
        finally:
            sys.stdout.flush()
    except SchedulerError as error:
        for line in str(error).split("\n"):
            complain(line)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        silence(sys.stdout)
        return 0
    except OSError as error:
        silence(sys.stdout)
        cause = error.strerror or str(error)
        complain(f"{error.filename}: {cause}" if error.filename else cause)
        return 1
