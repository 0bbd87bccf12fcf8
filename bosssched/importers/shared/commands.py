"""Writes an imported job's command.

It is a plain argv if that is enough, since that is the easiest to read and change.
Otherwise it is a script for sh.
"""

import os
import re
import shlex
from collections.abc import Sequence

from attrs import frozen

from bosssched.importers.shared.draft import Draft, with_tilde

# A shell has built-in commands of these names, which differ from the programs.
_BUILT_IN = ("echo", "kill", "printf", "pwd", "time")
_OPTION = re.compile(r"[\w.-]+=|")
_WILDCARD = re.compile(r"([*?]|\[[\w!-]+\])")
_LOG = re.compile(r"(?i)^/dev/|(?<![a-z])(logs?|(std)?(out|err))(?![a-z])")


class ShellText(str):
    """A word that is written for the shell already, since it has a variable in it."""


@frozen
class Step:
    words: list[str]
    on_failure: str = ""  # Shell text to run in place of failing.
    setup: Sequence[str] = ()  # Lines to run before it.


@frozen
class Script:
    """Leaves the home directory to the shell, so that a job suits another machine."""

    job: Draft

    def word(self, text: str) -> str:
        if isinstance(text, ShellText):
            return text
        path = _OPTION.sub("", text, count=1)
        if not self._is_at_home(path):
            return shlex.quote(text)
        return re.sub(r'^"\$HOME"/', "~/", text.removesuffix(path) + self._path(path))

    def glob(self, pattern: str) -> str:
        first, *rest = _WILDCARD.split(pattern)
        rest[1::2] = [each and shlex.quote(each) for each in rest[1::2]]
        return self.word(first) + "".join(rest)

    def command(
        self, steps: Sequence[Step], nice: int, setup: Sequence[str] = ()
    ) -> list[str]:
        """Runs the lines of *setup*, and then *steps* until one fails."""
        if nice < 0:
            self.job.drop("a negative Nice", "the job has the usual priority")
        prefix = [self.job.tool("nice"), "-n", str(nice)] if nice > 0 else []
        env = self.job.tool("env")
        lines = [*self._exports(), *setup]
        program, *arguments = prefix + steps[0].words
        is_one_step = len(steps) == 1 and not steps[0].on_failure
        if is_one_step and not lines and not any(map(self._needs_shell, arguments)):
            return [with_tilde(program), *arguments]

        for step in steps:
            lines += step.setup
            line = " ".join(map(self.word, prefix + step.words))
            if step is steps[-1] and not step.on_failure:
                line = f"exec {line}"
            elif line.split()[0] in _BUILT_IN:
                line = f"{env} {line}"
            lines.append(f"{line} || {step.on_failure}" if step.on_failure else line)
        if len(lines) == 1:
            return in_a_shell(lines[0])
        return in_a_shell("\n".join(["set -e", *lines, ""]))

    def _exports(self) -> list[str]:
        """Takes out of the job's env the variables that are paths in the home."""
        env = self.job.spec.get("env", {})
        lines = []
        for name, value in list(env.items()):
            paths = value.split(":")
            is_local = value.startswith("/") and any(map(self._is_at_home, paths))
            if is_local and name.isascii() and name.isidentifier():
                del env[name]
                if name != "HOME":
                    lines.append(f"export {name}={':'.join(map(self._path, paths))}")
        return lines

    def _needs_shell(self, word: str) -> bool:
        return isinstance(word, ShellText) or self.word(word) != shlex.quote(word)

    def _is_at_home(self, path: str) -> bool:
        home = os.path.expanduser("~")
        jobs_home: str = self.job.spec.get("env", {}).get("HOME", home)
        return jobs_home == home and with_tilde(path) != path

    def _path(self, path: str) -> str:
        if not self._is_at_home(path):
            return shlex.quote(path)
        _, slash, rest = with_tilde(path).partition("/")
        return f'"$HOME"{slash}{rest and shlex.quote(rest)}'


def in_a_shell(script: str) -> list[str]:
    return ["/bin/sh", "-c", script]


def is_a_log(path: str) -> bool:
    """Whether our logs can replace this file. Any other is the work of the job."""
    return bool(_LOG.search(with_tilde(path)))
