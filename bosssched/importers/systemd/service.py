"""Turns a service into a job's command, environment and limits.

A job has one command, so a service with several steps becomes one script.
"""

import os
import re
import shlex
from itertools import groupby

from attrs import define, evolve, field

from bosssched.importers.shared.commands import Script, ShellText, Step, is_a_log
from bosssched.importers.shared.draft import NOTHING_TO_DO
from bosssched.importers.systemd import env_files
from bosssched.importers.systemd.unit import Unit
from bosssched.service.unit_syntax import (
    Setting,
    has_unknown_escape,
    split_words,
    unquote,
)
from bosssched.text import UNLIMITED, exact_span, quoted

_SEARCHED = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_EXIT_CODES = {"SUCCESS": 0, "FAILURE": 1} | {
    name.removeprefix("EX_"): getattr(os, name) for name in dir(os) if name[:3] == "EX_"
}
_REDIRECTIONS = {"file": ">", "truncate": ">", "append": ">>"}
_SKIP_UNLESS_255 = f"exit $(($? == 255 ? 255 : {NOTHING_TO_DO}))"
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_REFERENCE = re.compile(r"(\$\$|\$\{[^:}]*\})")
_ONLY_UNDER_SYSTEMD = re.compile(r"MAINPID|INVOCATION_ID|\w+_DIRECTORY")


@define
class Service:
    unit: Unit
    _env: dict[str, str] = field(init=False, factory=dict)
    _env_files: list[str] = field(init=False, factory=list)
    _has_quotes: dict[str, bool] = field(init=False, factory=dict)  # Of those files.

    def convert(self) -> None:
        unit, job = self.unit, self.unit.job
        kind = unit.take_last("Service", "Type") or "simple"
        if kind not in ("simple", "exec", "oneshot", "idle"):
            job.drop(f"Type={kind}", "the run ends, whole, when the program exits")
        self._read_environment()
        if directory := unit.expand(unit.take_last("Service", "WorkingDirectory")):
            if directory.startswith("-"):
                job.drop("the '-' of WorkingDirectory", "the directory must be there")
            job.run_in(directory.removeprefix("-"))

        steps = self._read_command(kind)
        self._read_limits(kind, steps)

    def _read_environment(self) -> None:
        for value in self.unit.take("Service", "Environment"):
            for word in self._words("Environment", value):
                if has_unknown_escape(word):
                    self.unit.job.remark(
                        "as under systemd, a line of Environment is ignored from a "
                        "word with an unknown escape on; a space needs quotes"
                    )
                    break
                name, equals, text = self.unit.expand(unquote(word)).partition("=")
                if equals and _NAME.fullmatch(name):
                    self._env[name] = text
                else:
                    self.unit.job.remark(
                        "as under systemd, a word of Environment that is not "
                        "NAME=value is ignored; a value with a space needs quotes"
                    )
        if self._env:
            self.unit.job.spec["env"] = dict(self._env)
        files = self.unit.take("Service", "EnvironmentFile")
        self._env_files = [self.unit.expand(each) for each in files]
        self._has_quotes = env_files.survey(self.unit.job, self._env_files)
        self.unit.job.reads_its_path = "PATH" in self._has_quotes

    def _read_limits(self, kind: str, steps: int) -> None:
        both = self.unit.take_spans("Service", "TimeoutSec")
        if kind == "oneshot":
            limits = both + self.unit.take_spans("Service", "TimeoutStartSec")
        else:  # For any other type, those two settings limit only the start.
            limits = self.unit.take_spans("Service", "RuntimeMaxSec")
        graces = both + self.unit.take_spans("Service", "TimeoutStopSec")
        limit = limits[-1] if limits else 0  # Zero is none, which is also the default.
        timed = steps if kind == "oneshot" else 1
        total = min(timed * limit or UNLIMITED, UNLIMITED)
        self.unit.job.spec["timeout_seconds"] = total
        if steps > 1 and total < UNLIMITED:
            self.unit.job.remark(
                f"systemd timed its {steps} commands apart; here they have "
                f"{exact_span(total)} together"
            )
        if graces:
            self.unit.job.spec["kill_grace_seconds"] = graces[-1] or UNLIMITED

    def _read_command(self, kind: str) -> int:
        """Set the job's command, and return the number of its steps."""
        job, script = self.unit.job, Script(self.unit.job)
        conditions = self._steps("ExecCondition", _SKIP_UNLESS_255)
        before = conditions + self._steps("ExecStartPre")
        main, after = self._steps("ExecStart"), self._steps("ExecStartPost")
        if not main:
            raise ValueError(f"{self.unit.name} has no ExecStart")
        if conditions:
            job.allow_skips()
        if after and kind != "oneshot":
            job.remark("ExecStartPost runs after ExecStart has ended, not beside it")

        steps = before + main + after
        reading = again = env_files.reading(script, self._env_files)
        setup = [env_files.READ_ENV, *reading] if reading else []
        setup += self._redirection(script)
        codes = self._success_codes()
        # With a setup, the job's own codes would excuse a failure of that too.
        if codes and len(steps) == 1 and not setup:
            job.spec["success_exit_codes"] = codes
        elif codes:
            steps = [_excusing(codes, step) for step in steps]
        words = (word for step in steps for word in step.words)
        if any(isinstance(word, ShellText) and word[0] == "$" for word in words):
            # A bare variable is split into words, but is not taken as a pattern.
            setup.append("set -f")
            if reading:  # The name of a file may be a pattern.
                again = ["set +f", *reading, "set -f"]
        steps[1:] = [evolve(step, setup=again) for step in steps[1:]]
        job.spec["command"] = script.command(steps, self._nice(), setup)
        return len(steps)

    def _redirection(self, script: Script) -> list[str]:
        value = self.unit.take_last("Service", "StandardOutput")
        how, _, path = self.unit.expand(value).partition(":")
        if how in _REDIRECTIONS and not is_a_log(path):
            errors = "" if self.unit.has("StandardError") else " 2>&1"
            return [f"exec {_REDIRECTIONS[how]}{script.word(path)}{errors}"]
        if value:
            self.unit.settings.append(Setting("Service", "StandardOutput", value))
        return []

    def _nice(self) -> int:
        value = self.unit.take_last("Service", "Nice") or "0"
        if re.fullmatch(r"[+-]?[0-9]{1,2}", value):
            return int(value)
        self.unit.job.drop(f"Nice={value}")
        return 0

    def _success_codes(self) -> list[int]:
        codes = set()
        for word in " ".join(self.unit.take("Service", "SuccessExitStatus")).split():
            code = int(word) if word.isdecimal() else _EXIT_CODES.get(word, -1)
            if 0 <= code <= 255:
                codes.add(code)
            else:
                self.unit.job.drop(f"SuccessExitStatus={word}", "that is a failure")
        return sorted(codes - {0})

    def _words(self, key: str, value: str) -> list[str]:
        try:
            return split_words(value)
        except ValueError as error:
            raise ValueError(f"{key} of {self.unit.name}: {error}") from None

    def _steps(self, key: str, on_failure: str = "") -> list[Step]:
        return [
            self._step(key, on_failure, *map(_argument, words))
            for value in self.unit.take("Service", key)
            for is_separator, words in groupby(self._words(key, value), ";".__eq__)
            if not is_separator
        ]

    def _step(self, key: str, on_failure: str, first: str, *rest: str) -> Step:
        job = self.unit.job
        program = first.lstrip("-@:+!")
        prefixes = first.removesuffix(program)
        if "@" in prefixes:
            job.drop(f"the '@' of {key}", "the program gets its own name as argv[0]")
            rest = rest[1:]
        if "+" in prefixes or "!" in prefixes:
            job.drop(f"the '+' or '!' of {key}", "the job runs as you")
        if program.startswith(("~/", "./")):
            job.remark(
                "systemd refuses a program that starts with '~/' or './', so it has "
                "never run this one; the job does"
            )
        argv = [*map(self.unit.expand, [program, *rest])]
        argv = job.checked([os.path.expanduser(argv[0]), *argv[1:]], _SEARCHED)
        job.limit_shutdown_lateness(argv)
        if ":" not in prefixes:
            argv[1:] = [word for text in argv[1:] for word in self._expanded(text)]
        return Step(argv, "true" if "-" in prefixes else on_failure)

    def _expanded(self, text: str) -> list[str]:
        """The words that *text* becomes once systemd has put in its variables."""
        if re.match(r"\$(?![{$])", text):
            # systemd heeds the quotes in a value as it splits, and a shell does not.
            value = self._env.get(text[1:], "")
            has_quotes = bool(re.search(r"[\\'\"]", value))
            if has_quotes and not self._env_files:
                return [unquote(word) for word in self._words(text, value)]
            if self._has_quotes.get(text[1:], has_quotes):
                self.unit.job.remark(
                    f"{text} is split at every space, and the quotes in its value stay "
                    "in the arguments, unlike under systemd; write them in the command"
                )
            return [ShellText(text)] if self._is_variable(text[1:]) else []
        written, plain = "", ""  # The text up to the last variable, and after it.
        for number, piece in enumerate(_REFERENCE.split(text)):
            if number % 2 == 0:
                plain += piece
            elif piece == "$$":
                plain += "$"
            elif self._is_variable(piece[2:-1]):
                quote = shlex.quote if written else Script(self.unit.job).word
                written, plain = f'{written}{plain and quote(plain)}"{piece}"', ""
        return [
            ShellText(written + (plain and shlex.quote(plain))) if written else plain
        ]

    def _is_variable(self, name: str) -> bool:
        """A variable is left to the shell, since a command is shown and env is not."""
        if not _NAME.fullmatch(name):
            self.unit.job.remark(
                f"as under systemd, {quoted('$' + name)} is taken as one variable, "
                "which is not set, so nothing is left of it; write ${NAME} in a word"
            )
            return False
        if _ONLY_UNDER_SYSTEMD.fullmatch(name) and name not in self._env:
            self.unit.job.remark(f"only systemd sets ${name}")
        return True


def _excusing(codes: list[int], step: Step) -> Step:
    if step.on_failure == "true":
        return step
    excused, otherwise = "|".join(map(str, codes)), step.on_failure or "exit $?"
    return evolve(step, on_failure=f"case $? in {excused}) ;; *) {otherwise} ;; esac")


def _argument(word: str) -> str:
    return ";" if word == r"\;" else unquote(word)
