"""Builds the man page from the commands' parsers, docstrings and examples.

It reads the parsers' arguments and does not use argparse's formatting, which differs
between versions of Python. That is also why it does not use argparse-manpage.
"""

import inspect
from argparse import SUPPRESS, Action, ArgumentParser

import roff

from bosssched.cli.main import (
    _INTRODUCTION,
    COMMANDS,
    GROUPS,
    _build_top_parser,
    _load_command,
)
from bosssched.home import DEFAULT_HOME

# A man page must have a date. Today's would make the file differ from day to day, so
# change this one by hand when you revise the page.
_DATE = "2027-01-01"

_OVERVIEW = """\
Most commands send a request to the daemon. It keeps its jobs and their history in one
directory, called its home."""
_ENVIRONMENT = {
    "BOSS_SCHED_HOME": "The scheduler's directory, unless --home is given.",
    "VISUAL, EDITOR": "The editor that 'edit' opens. If neither is set, it opens vi.",
    "NO_COLOR": "Turns colour off, unless it is empty.",
    "TZ": "The local time zone, in place of the machine's.",
    "PATH": "'install-agent' copies it to the service, so that jobs find the same "
    "programs as your shell.",
    "XDG_CONFIG_HOME": "Takes the place of ~/.config for systemd's files.",
    "BOSS_SCHED_JOB_ID, BOSS_SCHED_RUN_ID, BOSS_SCHED_SLOT": "The daemon sets these "
    "for each run: the job's id, the run's id, and the time at which the run was due. "
    "That time is empty for a run that you start by hand.",
}
_FILES = {
    f"{DEFAULT_HOME}/": "The default home. Only you can read it.",
    f"{DEFAULT_HOME}/state.json": "The jobs and their state.",
    f"{DEFAULT_HOME}/history/": "The records of past runs.",
    f"{DEFAULT_HOME}/output/": "What each run printed.",
    f"{DEFAULT_HOME}/daemon.log": "The daemon's log, when it runs as a service.",
    f"{DEFAULT_HOME}/scheduler.sock": "The socket on which the daemon takes requests.",
    "~/.config/systemd/user/boss-scheduler.service": "The service on Linux.",
    "~/Library/LaunchAgents/ai.rever.boss.scheduler.plist": "The service on macOS.",
    "PREFIX/share/doc/boss-sched/": "JSON Schemas with which an editor can complete "
    "and check job files. PREFIX is the Python environment in which boss-sched is "
    "installed. To use one, start a TOML job file with the line "
    "'#:schema PREFIX/share/doc/boss-sched/toml-jobs.schema.json' and a blank line.",
}
_EXIT_STATUS = {
    "0": "The command succeeded.",
    "1": "The command failed, or what it ran or checked did. For example, 'doctor' "
    "found a problem, or the run of 'run-now --wait' did not succeed.",
    "2": "The command line is mistyped.",
    "3": "'status' found no daemon.",
    "130": "You pressed Ctrl-C. A run that you were waiting for goes on.",
}
_SEE_ALSO = """\
crontab(5), launchd.plist(5), systemd.timer(5)

The full manual is in the docs directory of the source."""


def format_man_page() -> str:
    """Return the roff source of boss-sched(1)."""
    parser = _build_top_parser()
    sections = {
        "NAME": [r"boss\-sched \- run commands on a schedule"],
        "SYNOPSIS": _format_usage(parser),
        "DESCRIPTION": roff.format_paragraphs(f"{_INTRODUCTION}\n\n{_OVERVIEW}"),
        "OPTIONS": _format_arguments(parser._actions),
        "COMMANDS": _format_commands(),
        "ENVIRONMENT": _format_list(_ENVIRONMENT),
        "FILES": _format_list(_FILES),
        "EXIT STATUS": _format_list(_EXIT_STATUS),
        "SEE ALSO": roff.format_paragraphs(_SEE_ALSO),
    }
    lines = [
        r'.\" Written by "make generate". Do not edit.',
        f'.TH BOSS-SCHED 1 {_DATE} boss-sched "User Commands"',
        ".nh",  # No hyphenation, which would split the names of options.
        ".ad l",
    ]
    for title, body in sections.items():
        lines += roff.format_section(title, body)
    return "\n".join(lines) + "\n"


def _format_list(text_by_label: dict[str, str]) -> list[str]:
    lines = []
    for label, text in text_by_label.items():
        lines += roff.format_entry(roff.format_bold(label), text)
    return lines


def _format_commands() -> list[str]:
    """Return a list of the commands by task, and then a subsection for each."""
    lines = []
    for task, summaries in GROUPS.items():
        lines += [".PP", *roff.format_prose(f"{_capitalize(task)}:"), ".RS 4", ".PD 0"]
        for name, summary in summaries.items():
            lines += [".TP 17", roff.format_bold(name), *roff.format_prose(summary)]
        lines += [".PD", ".RE"]
    command_by_group: dict[tuple[str, ...], str] = {}
    for name in COMMANDS:
        body = _format_command(name, command_by_group)
        lines += roff.format_section(name, body, macro=".SS")
    return lines


def _format_command(
    name: str, command_by_group: dict[tuple[str, ...], str]
) -> list[str]:
    """Return a command's usage, description, own arguments and example.

    *command_by_group* has the first command with each titled group of options, by the
    group's lines. It is updated here, so that a shared group is printed only once.
    """
    command = _load_command(name)
    # A plain parser, since the global options have a section of their own.
    parser = ArgumentParser(prog=f"boss-sched {name}", add_help=False)
    command.add_arguments(parser)
    if parser.get_default("platform"):
        # The real default would be that of the machine that generates the page.
        parser.set_defaults(platform="this machine's")

    lines = _format_usage(parser)
    lines += roff.format_paragraphs(inspect.cleandoc(command.__doc__ or ""))
    for group in parser._action_groups:
        body = roff.format_paragraphs(group.description or "")
        body += _format_arguments(group._group_actions)
        if group not in (parser._positionals, parser._optionals):
            lines += [".PP", roff.format_italic(f"{_capitalize(group.title or '')}:")]
            first_command = command_by_group.setdefault(tuple(body), name)
            if first_command != name:
                body = roff.format_prose(f"the same options as for '{first_command}'.")
        lines += body
    lines += [".PP", roff.format_italic("Example:")]
    return lines + roff.format_verbatim(command.example)


def _format_usage(parser: ArgumentParser) -> list[str]:
    """Return the parser's own usage lines, or else one made from its arguments."""
    if parser.usage:
        usages = (parser.usage % {"prog": parser.prog}).splitlines()
    else:
        words = [parser.prog]
        if any(action.help != SUPPRESS for action in parser._get_optional_actions()):
            words.append("[options]")
        words += map(_format_positional, parser._get_positional_actions())
        usages = [" ".join(words)]
    return [".nf", *(roff.format_bold(usage.strip()) for usage in usages), ".fi"]


def _format_arguments(actions: list[Action]) -> list[str]:
    """Return an entry for each argument that has a help text and is not hidden."""
    lines = []
    for action in actions:
        if action.help and action.help != SUPPRESS:
            help_text = action.help % vars(action)  # It may have "%(default)s".
            lines += roff.format_entry(_format_label(action), help_text)
    return lines


def _format_label(action: Action) -> str:
    """Return the roff for an argument's names and value, as in ``--tail N``."""
    parts = []
    if action.option_strings:
        parts.append(", ".join(map(roff.format_bold, action.option_strings)))
    if action.nargs != 0:
        parts.append(roff.format_italic(_format_placeholder(action)))
    return " ".join(parts)


def _format_positional(action: Action) -> str:
    """Return a positional argument as a usage line has it, such as ``[ID]...``."""
    text = _format_placeholder(action)
    if action.nargs in ("?", "*"):
        text = f"[{text}]"
    return f"{text}..." if action.nargs in ("*", "+") else text


def _format_placeholder(action: Action) -> str:
    """Return what stands for an argument's value, such as ``DIR`` or ``bash|zsh``."""
    if action.metavar:
        return str(action.metavar)
    return "|".join(action.choices) if action.choices else action.dest.upper()


def _capitalize(text: str) -> str:
    """Make the first letter a capital. ``str.capitalize`` would lower the others."""
    return text[:1].upper() + text[1:]
