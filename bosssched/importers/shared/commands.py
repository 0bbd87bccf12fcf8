"""Builds the command of a job that is imported from launchd or systemd.

The command is a plain argv if that is enough, since an argv is the easiest to read and
change. Otherwise it is a script for ``sh -c``.
"""

import os
import re
import shlex
from collections.abc import Sequence

from attrs import frozen

from bosssched.importers.shared.draft import JobDraft, abbreviate_home

# A shell has built-in commands of these names, which differ from the programs.
_SHELL_BUILTINS = ("echo", "kill", "printf", "pwd", "time")
# The "--output=" of "--output=/path". It matches "" in a word that has no such start.
_OPTION_PREFIX = re.compile(r"[\w.-]+=|")
_WILDCARD = re.compile(r"([*?]|\[[\w!-]+\])")
# A device, or a path with a word such as "log", "out" or "stderr": /tmp/job.out.
_LOG_PATH = re.compile(r"(?i)^/dev/|(?<![a-z])(logs?|(std)?(out|err))(?![a-z])")


class ShellText(str):
    """A word that contains a variable, and is already quoted for the shell."""


@frozen
class Step:
    """One of the commands that a job runs in turn."""

    argv: list[str]
    on_failure: str = ""  # Shell code to run if it fails. With none, the job fails.
    setup: Sequence[str] = ()  # Lines of shell code to run before it.


@frozen
class CommandBuilder:
    """Writes the shell code and the command of one job.

    Paths in the user's home directory are written with ``~`` or ``$HOME``, so that the
    job also works on a machine where that directory has another name.
    """

    job: JobDraft

    def quote_word(self, word: str) -> str:
        """Quote *word* for the shell, leaving the home directory for it to expand."""
        if isinstance(word, ShellText):
            return word
        path = _OPTION_PREFIX.sub("", word, count=1)
        if not self._is_under_home(path):
            return shlex.quote(word)
        text = word.removesuffix(path) + self._quote_path(path)
        return re.sub(r'^"\$HOME"/', "~/", text)  # '~' expands only at the start.

    def quote_glob(self, pattern: str) -> str:
        """Quote *pattern* like a word, but leave its wildcards active."""
        first, *rest = _WILDCARD.split(pattern)  # Wildcards alternate with plain text.
        rest[1::2] = [text and shlex.quote(text) for text in rest[1::2]]
        return self.quote_word(first) + "".join(rest)

    def build_argv(
        self, steps: Sequence[Step], nice: int, setup: Sequence[str] = ()
    ) -> list[str]:
        """Return an argv that runs the lines of *setup*, then *steps* until one fails.

        A positive *nice* lowers the priority of each step. This may move variables from
        the job's ``env`` into the script.
        """
        if nice < 0:
            self.job.note_dropped(f"Nice={nice}", "the job runs at normal priority")
        prefix = [self.job.locate_tool("nice"), "-n", str(nice)] if nice > 0 else []
        env = self.job.locate_tool("env")
        lines = [*self._move_home_paths_to_exports(), *setup]
        program, *arguments = prefix + steps[0].argv
        is_one_step = len(steps) == 1 and not steps[0].on_failure
        if is_one_step and not lines and not any(map(self._needs_shell, arguments)):
            return [abbreviate_home(program), *arguments]

        for step in steps:
            lines += step.setup
            line = " ".join(map(self.quote_word, prefix + step.argv))
            if step is steps[-1] and not step.on_failure:
                line = f"exec {line}"
            elif line.split()[0] in _SHELL_BUILTINS:
                # Like exec, env runs the program and not the built-in.
                line = f"{env} {line}"
            lines.append(f"{line} || {step.on_failure}" if step.on_failure else line)
        if len(lines) == 1:
            return build_sh_argv(lines[0])
        return build_sh_argv("\n".join(["set -e", *lines, ""]))

    def _move_home_paths_to_exports(self) -> list[str]:
        """Remove the job's variables with paths under ``~``, and return export lines.

        Nothing expands ``$HOME`` in a job's ``env``, but the shell does in a script.
        """
        env = self.job.spec.get("env", {})
        lines = []
        for name, value in list(env.items()):
            paths = value.split(":")
            uses_home = value.startswith("/") and any(map(self._is_under_home, paths))
            if uses_home and name.isascii() and name.isidentifier():
                del env[name]
                # HOME can only have its usual value here, so it needs no export.
                if name != "HOME":
                    quoted_paths = ":".join(map(self._quote_path, paths))
                    lines.append(f"export {name}={quoted_paths}")
        return lines

    def _needs_shell(self, word: str) -> bool:
        """Return whether *word* has a variable or a home directory to expand."""
        return isinstance(word, ShellText) or self.quote_word(word) != shlex.quote(word)

    def _is_under_home(self, path: str) -> bool:
        """Return whether *path* is under ``~``, and the job sets no other HOME."""
        home = os.path.expanduser("~")
        jobs_home: str = self.job.spec.get("env", {}).get("HOME", home)
        return jobs_home == home and abbreviate_home(path) != path

    def _quote_path(self, path: str) -> str:
        """Quote *path* for the shell, with ``"$HOME"`` for the home directory."""
        if not self._is_under_home(path):
            return shlex.quote(path)
        _, slash, rest = abbreviate_home(path).partition("/")
        return f'"$HOME"{slash}{rest and shlex.quote(rest)}'


def build_sh_argv(script: str) -> list[str]:
    return ["/bin/sh", "-c", script]


def is_log_file(path: str) -> bool:
    """Guess from its path whether a file for stdout is only a log.

    A log is no longer needed, since ``boss-sched logs`` shows the output. Any other
    file is what the job is meant to produce, so the job must still write it.
    """
    return bool(_LOG_PATH.search(abbreviate_home(path)))
