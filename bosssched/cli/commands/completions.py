"""Prints the scripts for Tab completion.

They are made from the parsers themselves, so they can't fall behind the options.
"""

import os
import re
import shlex
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress

from bosssched.cli.command import Command
from bosssched.cli.main import every_parser
from bosssched.cli.printing import say
from bosssched.client import Client
from bosssched.options import words

# Each shell's function that offers the ids, given the line that is being typed.
_ID_FUNCTIONS = {
    "bash": """_boss_sched_ids() {
  local ids=$(boss-sched completions bash --ids-for="$COMP_LINE" 2>/dev/null)
  compgen -W "$ids" -- "$1"
}""",
    "zsh": """_boss_sched_ids() {
  compadd -- $(boss-sched completions zsh --ids-for="$BUFFER" 2>/dev/null)
}""",
    "fish": """function _boss_sched_ids
  boss-sched completions fish --ids-for=(commandline -p) 2>/dev/null
end""",
}
_COMING_DAYS = ["today", "tomorrow", *words.DAYS]
# The words that each option takes, besides numbers.
_WORDS = {
    "--every": [
        *words.PERIODS.values(),
        *words.PERIODS,
        *words.PARTS_OF_A_WEEK,
        *words.DAYS,
    ],
    "--at": ["noon", *_COMING_DAYS],
    "--from": [*_COMING_DAYS, "yesterday"],
    "--until": ["noon", "tomorrow", *words.DAYS],
    "--since": ["noon", "today", "yesterday", *words.DAYS],
}
_PATIENCE_SECONDS = 2  # A person is waiting at the Tab key.


class Completions(Command):
    """Print a script that completes commands, options, their words and job ids."""

    example = (
        'eval "$(boss-sched completions bash)"\n'
        'eval "$(boss-sched completions zsh)"    # after compinit\n'
        "mkdir -p ~/.config/fish/completions\n"
        "boss-sched completions fish > ~/.config/fish/completions/boss-sched.fish"
    )
    reminds_of_trouble = False

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("shell", choices=list(_ID_FUNCTIONS))
        # The scripts ask for the ids of the jobs with this hidden option.
        parser.add_argument("--ids-for", help=SUPPRESS)

    def run(self) -> None:
        shell = self.args.shell
        if self.args.ids_for is not None:
            _print_ids(home_in(self.args.ids_for))
            return
        import shtab

        # With shtab.cmd, zsh would read the ids once, as it loads the script.
        ids = {shell: "(_boss_sched_ids)" if shell == "fish" else "_boss_sched_ids"}
        completers = {
            "job_id": ids,
            "job_ids": ids,
            "after": ids,
            "file": shtab.FILE,
            "home": shtab.DIRECTORY,
            "cwd": shtab.DIRECTORY,
        }
        parsers = every_parser()
        for parser in parsers:
            for action in parser._actions:  # argparse has no public list of them.
                if action.dest in completers:
                    action.complete = completers[action.dest]  # type: ignore[attr-defined]
                for option in _WORDS.keys() & action.option_strings:
                    action.choices = _WORDS[option]
        script = shtab.complete(parsers[0], shell, preamble=_ID_FUNCTIONS[shell])
        # For zsh, shtab completes only the first of several ids or files.
        script = re.sub(r'(?m)^  "\(\*\)::?', '  "*:', script)
        self.report({"shell": shell, "script": script}, script)


def home_in(line: str) -> str | None:
    """The ``--home`` of a command line that is still being typed."""
    typed = shlex.shlex(line, posix=True)
    typed.whitespace_split = True
    with suppress(ValueError):  # A quote is still open.
        for word in typed:
            option, equals, value = word.partition("=")
            if option == "--home":
                return os.path.expandvars(value if equals else next(typed, ""))
    return None


def _print_ids(home: str | None) -> None:
    for job in Client(home, _PATIENCE_SECONDS).request("list"):
        # bash expands what it is given, and a state file may have been edited.
        if re.fullmatch(r"[\w.-]+", job["spec"]["id"]):
            say(job["spec"]["id"])
