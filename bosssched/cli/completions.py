"""Shell completion, made from the parser itself."""

from argparse import ArgumentParser, _SubParsersAction

import shtab

from bosssched.cli.command import Command
from bosssched.cli.main import whole_parser

# By the attribute that an argument is stored in.
_COMPLETERS = {
    "job_id": shtab.cmd("boss-sched list --ids 2>/dev/null"),
    "file": shtab.FILE,
    "home": shtab.DIRECTORY,
    "cwd": shtab.DIRECTORY,
}


class Completions(Command):
    """Print a script that completes commands, options and job ids."""

    example = (
        'eval "$(boss-sched completions bash)"\n'
        "boss-sched completions zsh > ~/.zfunc/_boss-sched\n"
        "boss-sched completions fish > ~/.config/fish/completions/boss-sched.fish"
    )

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("shell", choices=["bash", "zsh", "fish"])

    def run(self) -> None:
        parser = whole_parser()
        _attach_completers(parser)
        script = shtab.complete(parser, self.args.shell)
        self.report({"shell": self.args.shell, "script": script}, script)


def _attach_completers(parser: ArgumentParser) -> None:
    for action in parser._actions:
        if isinstance(action, _SubParsersAction):
            for command in action.choices.values():
                _attach_completers(command)
        elif action.dest in _COMPLETERS:
            action.complete = _COMPLETERS[action.dest]  # type: ignore[attr-defined]
