"""The ``completions`` command.

The scripts are generated from the commands' parsers, so they always match the options.
"""

import os
import re
import shlex
from argparse import SUPPRESS, ArgumentParser
from contextlib import suppress

from bosssched.cli.command import Command
from bosssched.cli.main import build_all_parsers
from bosssched.cli.printing import print_line
from bosssched.client import Client
from bosssched.model import time_words
from bosssched.model.period import Period
from bosssched.options import time_parsing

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
_FUTURE_DAYS = ["today", "tomorrow", *time_words.DAY_NAMES]
# The words that each option takes, besides numbers.
_OPTION_WORDS = {
    "--every": [
        *time_parsing.PERIODS.values(),
        *time_parsing.PERIODS,
        *time_words.PARTS_OF_A_WEEK,
        *time_words.DAY_NAMES,
    ],
    "--once-per": [period.value for period in Period],
    "--between": [*time_words.PARTS_OF_A_WEEK, *time_words.DAY_NAMES, "noon"],
    "--at": ["noon", *_FUTURE_DAYS],
    "--from": [*_FUTURE_DAYS, "yesterday"],
    "--until": ["noon", "tomorrow", *time_words.DAY_NAMES],
    "--since": ["noon", "today", "yesterday", *time_words.DAY_NAMES],
}
_TIMEOUT_SECONDS = 2  # A person is waiting at the Tab key.


class Completions(Command):
    """Print a script for Tab completion of commands, options and job ids.

    Save it in a file, so that your shell starts quickly. Save it again after an
    upgrade, to complete any new commands and options.
    """

    example = (
        "boss-sched completions bash > ~/.boss-sched.bash\n"
        "source ~/.boss-sched.bash    # in ~/.bashrc\n"
        "mkdir -p ~/.zfunc && boss-sched completions zsh > ~/.zfunc/_boss-sched\n"
        "fpath+=(~/.zfunc)            # in ~/.zshrc, before compinit\n"
        "mkdir -p ~/.config/fish/completions\n"
        "boss-sched completions fish > ~/.config/fish/completions/boss-sched.fish"
    )
    ends_with_notice = False

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("shell", choices=list(_ID_FUNCTIONS), help="your shell")
        # The scripts ask for the ids of the jobs with this hidden option.
        parser.add_argument("--ids-for", help=SUPPRESS)

    def run(self) -> None:
        shell = self.args.shell
        if self.args.ids_for is not None:
            _print_ids(find_home_option(self.args.ids_for))
            return
        import shtab

        # Call our own functions for the ids. With shtab.cmd, zsh would read the ids
        # only once, as it loads the script.
        ids = {shell: "(_boss_sched_ids)" if shell == "fish" else "_boss_sched_ids"}
        completers = {
            "job_id": ids,
            "job_ids": ids,
            "after": ids,
            "file": shtab.FILE,
            "home": shtab.DIRECTORY,
            "cwd": shtab.DIRECTORY,
        }
        parsers = build_all_parsers()
        for parser in parsers:
            for action in parser._actions:  # argparse has no public list of them.
                if action.dest in completers:
                    action.complete = completers[action.dest]  # type: ignore[attr-defined]
                for option in _OPTION_WORDS.keys() & action.option_strings:
                    action.choices = _OPTION_WORDS[option]
        script = shtab.complete(parsers[0], shell, preamble=_ID_FUNCTIONS[shell])
        # For zsh, shtab writes a repeated argument as "(*):" or "(*)::", which
        # completes only the first of several ids or files. "*:" completes them all.
        script = re.sub(r'(?m)^  "\(\*\)::?', '  "*:', script)
        self.print_result({"shell": shell, "script": script}, script)


def find_home_option(line: str) -> str | None:
    """Return the ``--home`` of a command line that is still being typed, if any."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split = True
    with suppress(ValueError):  # A quote is still open.
        for word in lexer:
            option, equals, value = word.partition("=")
            if option == "--home":
                return os.path.expandvars(value if equals else next(lexer, ""))
    return None


def _print_ids(home: str | None) -> None:
    """Print the id of each job in *home*, for a completion script."""
    for job in Client(home, _TIMEOUT_SECONDS).request("list"):
        # bash would expand special characters, which an edited state.json may have.
        if re.fullmatch(r"[\w.-]+", job["spec"]["id"]):
            print_line(job["spec"]["id"])
