"""Turns a systemd service into a job's command, environment and limits.

A job has one command, so a service with several commands becomes one shell script.
"""

import os
import re
import shlex
from itertools import groupby

from attrs import define, evolve, field

from bosssched.importers.shared.commands import (
    CommandBuilder,
    ShellText,
    Step,
    is_log_file,
)
from bosssched.importers.shared.draft import SKIP_EXIT_CODE
from bosssched.importers.systemd import env_files
from bosssched.importers.systemd.unit import Unit
from bosssched.service.unit_syntax import (
    Setting,
    has_unknown_escape,
    split_words,
    unquote,
)
from bosssched.text import UNLIMITED, format_exact_duration, quote_text

# Where systemd looks for a program, whatever the unit's own PATH.
_SYSTEMD_SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# The names that SuccessExitStatus takes for exit codes, such as TEMPFAIL.
_EXIT_CODES = {"SUCCESS": 0, "FAILURE": 1} | {
    name.removeprefix("EX_"): getattr(os, name) for name in dir(os) if name[:3] == "EX_"
}
_REDIRECTIONS = {"file": ">", "truncate": ">", "append": ">>"}
# An ExecCondition that exits with 1 to 254 skips the run, and 255 is a failure.
_SKIP_UNLESS_255 = f"exit $(($? == 255 ? 255 : {SKIP_EXIT_CODE}))"
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
# "$$" or "${NAME}".
_VARIABLE_REFERENCE = re.compile(r"(\$\$|\$\{[^:}]*\})")
_SET_ONLY_BY_SYSTEMD = re.compile(r"MAINPID|INVOCATION_ID|\w+_DIRECTORY")


@define
class ServiceConverter:
    """Moves the settings of a service's *unit* into the job, ``unit.job``."""

    unit: Unit
    # The variables of Environment.
    _env: dict[str, str] = field(init=False, factory=dict)
    # The values of EnvironmentFile.
    _env_files: list[str] = field(init=False, factory=list)
    # For each variable in those files, whether its value has a quote or a backslash.
    _has_quotes: dict[str, bool] = field(init=False, factory=dict)

    def convert(self) -> None:
        """Set the job's environment, working directory, command and time limits."""
        unit, job = self.unit, self.unit.job
        service_type = unit.pop_last_value("Service", "Type") or "simple"
        if service_type not in ("simple", "exec", "oneshot", "idle"):
            job.note_dropped(
                f"Type={service_type}",
                "when the program exits, the run ends, and any process that it "
                "left in the background is stopped",
            )
        self._convert_environment()
        value = unit.pop_last_value("Service", "WorkingDirectory")
        if directory := unit.expand_specifiers(value):
            if directory.startswith("-"):
                job.note_dropped(
                    "the '-' of WorkingDirectory",
                    "a run fails if the directory is missing",
                )
            job.set_cwd(directory.removeprefix("-"))

        step_count = self._convert_command(service_type)
        self._convert_limits(service_type, step_count)

    def _convert_environment(self) -> None:
        """Set the job's ``env`` from Environment, and note the EnvironmentFiles."""
        for value in self.unit.pop_values("Service", "Environment"):
            for word in self._split_words("Environment", value):
                if has_unknown_escape(word):
                    self.unit.job.add_remark(
                        "as under systemd, an Environment line is ignored from the "
                        "first word that has an unknown backslash escape; put quotes "
                        "around a value that has a space"
                    )
                    break
                assignment = self.unit.expand_specifiers(unquote(word))
                name, equals, text = assignment.partition("=")
                if equals and _VARIABLE_NAME.fullmatch(name):
                    self._env[name] = text
                else:
                    self.unit.job.add_remark(
                        "as under systemd, a word in Environment that is not "
                        "NAME=value is ignored; put quotes around a value that has a "
                        "space"
                    )
        if self._env:
            self.unit.job.spec["env"] = dict(self._env)
        files = self.unit.pop_values("Service", "EnvironmentFile")
        self._env_files = [self.unit.expand_specifiers(name) for name in files]
        self._has_quotes = env_files.inspect_files(self.unit.job, self._env_files)
        self.unit.job.reads_path_from_file = "PATH" in self._has_quotes

    def _convert_limits(self, service_type: str, step_count: int) -> None:
        """Set the job's timeout and kill grace, given the service's Type.

        systemd times each command of a oneshot separately, so the job's timeout is that
        limit times *step_count*.
        """
        # TimeoutSec sets both TimeoutStartSec and TimeoutStopSec.
        both = self.unit.pop_durations("Service", "TimeoutSec")
        if service_type == "oneshot":
            limits = both + self.unit.pop_durations("Service", "TimeoutStartSec")
        else:  # For any other type, TimeoutSec and TimeoutStartSec limit only start-up.
            limits = self.unit.pop_durations("Service", "RuntimeMaxSec")
        graces = both + self.unit.pop_durations("Service", "TimeoutStopSec")
        limit = limits[-1] if limits else 0  # Zero, the default, means no limit.
        timed_steps = step_count if service_type == "oneshot" else 1
        total = min((timed_steps * limit) or UNLIMITED, UNLIMITED)
        self.unit.job.spec["timeout_seconds"] = total
        if step_count > 1 and total < UNLIMITED:
            self.unit.job.add_remark(
                f"systemd timed its {step_count} commands separately, but the job has "
                f"one timeout of {format_exact_duration(total)} for all of them"
            )
        if graces:
            self.unit.job.spec["kill_grace_seconds"] = graces[-1] or UNLIMITED

    def _convert_command(self, service_type: str) -> int:
        """Set the job's command, and return the number of its steps."""
        job, builder = self.unit.job, CommandBuilder(self.unit.job)
        conditions = self._pop_steps("ExecCondition", _SKIP_UNLESS_255)
        before = conditions + self._pop_steps("ExecStartPre")
        main, after = self._pop_steps("ExecStart"), self._pop_steps("ExecStartPost")
        if not main:
            raise ValueError(f"{self.unit.name} has no ExecStart")
        if conditions:
            job.allow_skips()
        if after and service_type != "oneshot":
            job.add_remark(
                "ExecStartPost now runs after ExecStart has ended, not while it is "
                "running"
            )

        steps = before + main + after
        read_env = reread_env = env_files.build_read_lines(builder, self._env_files)
        setup = [env_files.READ_ENV, *read_env] if read_env else []
        setup += self._convert_stdout(builder)
        codes = self._pop_success_codes()
        # The job's success_exit_codes apply to the whole command. In a script, they
        # would also hide a failure of the setup or of another step.
        if codes and len(steps) == 1 and not setup:
            job.spec["success_exit_codes"] = codes
        elif codes:
            steps = [_allow_exit_codes(codes, step) for step in steps]
        words = (word for step in steps for word in step.argv)
        if any(isinstance(word, ShellText) and word[0] == "$" for word in words):
            # systemd splits a bare $NAME into words, but does not expand globs in it.
            setup.append("set -f")
            if read_env:  # The name of an EnvironmentFile may be a glob.
                reread_env = ["set +f", *read_env, "set -f"]
        # As under systemd, the files are read again before each later command.
        steps[1:] = [evolve(step, setup=reread_env) for step in steps[1:]]
        job.spec["command"] = builder.build_argv(steps, self._pop_nice(), setup)
        return len(steps)

    def _convert_stdout(self, builder: CommandBuilder) -> list[str]:
        """Return the shell line that sends stdout to a file, unless it is a log.

        Any other value of StandardOutput is put back, to be reported as dropped.
        """
        value = self.unit.pop_last_value("Service", "StandardOutput")
        mode, _, path = self.unit.expand_specifiers(value).partition(":")
        if mode in _REDIRECTIONS and not is_log_file(path):
            # Under systemd, stderr follows stdout unless StandardError is set.
            errors = "" if self.unit.has_key("StandardError") else " 2>&1"
            return [f"exec {_REDIRECTIONS[mode]}{builder.quote_word(path)}{errors}"]
        if value:
            self.unit.settings.append(Setting("Service", "StandardOutput", value))
        return []

    def _pop_nice(self) -> int:
        """Return the value of Nice, or 0 if it is missing or invalid."""
        value = self.unit.pop_last_value("Service", "Nice") or "0"
        if re.fullmatch(r"[+-]?[0-9]{1,2}", value):
            return int(value)
        self.unit.job.note_dropped(f"Nice={value}")
        return 0

    def _pop_success_codes(self) -> list[int]:
        """Return the exit codes other than 0 that SuccessExitStatus allows."""
        codes = set()
        values = self.unit.pop_values("Service", "SuccessExitStatus")
        for word in " ".join(values).split():
            code = int(word) if word.isdecimal() else _EXIT_CODES.get(word, -1)
            if 0 <= code <= 255:
                codes.add(code)
            else:
                self.unit.job.note_dropped(
                    f"SuccessExitStatus={word}",
                    "a run that ends that way counts as failed",
                )
        return sorted(codes - {0})

    def _split_words(self, key: str, value: str) -> list[str]:
        """Split *value* into words that keep their quotes. An error names *key*."""
        try:
            return split_words(value)
        except ValueError as error:
            raise ValueError(f"{key} of {self.unit.name}: {error}") from None

    def _pop_steps(self, key: str, on_failure: str = "") -> list[Step]:
        """Return a step for each command of a setting such as ExecStart.

        A setting may have several lines, and a line several commands with ``;`` between
        them. *on_failure* is the shell code to run if a step fails.
        """
        return [
            self._build_step(key, on_failure, *map(_unquote_argument, words))
            for value in self.unit.pop_values("Service", key)
            for is_separator, words in groupby(
                self._split_words(key, value), ";".__eq__
            )
            if not is_separator
        ]

    def _build_step(self, key: str, on_failure: str, first: str, *rest: str) -> Step:
        """Convert the unquoted words of one command into a step.

        The *first* word is the program, after any of systemd's prefixes: ``-`` ignores
        a failure, ``@`` makes the next word argv[0], ``:`` turns off variables, and
        ``+`` and ``!`` raise privileges.
        """
        job = self.unit.job
        program = first.lstrip("-@:+!")
        prefixes = first.removesuffix(program)
        if "@" in prefixes:
            job.note_dropped(
                f"the '@' of {key}", "the program gets its own name as argv[0]"
            )
            rest = rest[1:]
        if "+" in prefixes or "!" in prefixes:
            job.note_dropped(f"the '+' or '!' of {key}", "the job runs as you")
        if program.startswith(("~/", "./")):
            job.add_remark(
                "systemd refuses a program that starts with '~/' or './', so this "
                "service has never run, but the job will run"
            )
        argv = [*map(self.unit.expand_specifiers, [program, *rest])]
        argv = job.adapt_argv(
            [os.path.expanduser(argv[0]), *argv[1:]], _SYSTEMD_SEARCH_PATH
        )
        job.limit_shutdown_lateness(argv)
        if ":" not in prefixes:
            argv[1:] = [
                word for text in argv[1:] for word in self._convert_variables(text)
            ]
        return Step(argv, "true" if "-" in prefixes else on_failure)

    def _convert_variables(self, text: str) -> list[str]:
        """Return the words for one argument, with its variables left to the shell.

        In systemd, ``$NAME`` as a whole argument is split into words, ``${NAME}``
        anywhere is not split, and ``$$`` is a dollar sign. The values stay out of the
        command because a job's command is shown to the user, and its ``env`` is not.
        """
        # The whole argument is $NAME.
        if re.match(r"\$(?![{$])", text):
            # When systemd splits a value it respects quotes, and a shell does not. So a
            # value with quotes is split here, unless an EnvironmentFile may change it.
            value = self._env.get(text[1:], "")
            has_quotes = bool(re.search(r"[\\'\"]", value))
            if has_quotes and not self._env_files:
                return [unquote(word) for word in self._split_words(text, value)]
            if self._has_quotes.get(text[1:], has_quotes):
                self.unit.job.add_remark(
                    f"unlike under systemd, {text} is split at every space, even "
                    "inside quotes, and the quotes stay in the arguments; write those "
                    "arguments in the job's command instead"
                )
            return [ShellText(text)] if self._is_valid_variable_name(text[1:]) else []
        # Shell code for the text up to the last variable, and the plain text after it.
        code, plain = "", ""
        for number, piece in enumerate(_VARIABLE_REFERENCE.split(text)):
            if number % 2 == 0:  # Plain text alternates with references.
                plain += piece
            elif piece == "$$":
                plain += "$"
            elif self._is_valid_variable_name(piece[2:-1]):
                # Only the text at the start of the word may be a path under ~.
                quote = (
                    shlex.quote if code else CommandBuilder(self.unit.job).quote_word
                )
                code, plain = f'{code}{plain and quote(plain)}"{piece}"', ""
        return [ShellText(code + (plain and shlex.quote(plain))) if code else plain]

    def _is_valid_variable_name(self, name: str) -> bool:
        """Return whether *name* is valid for a variable.

        Add a remark if it is not, or if only systemd would set that variable.
        """
        if not _VARIABLE_NAME.fullmatch(name):
            self.unit.job.add_remark(
                f"as under systemd, {quote_text('$' + name)} is taken as one "
                "variable, which is not set, so it expands to nothing; to use a "
                "variable in a longer argument, write ${NAME}"
            )
            return False
        if _SET_ONLY_BY_SYSTEMD.fullmatch(name) and name not in self._env:
            self.unit.job.add_remark(
                f"only systemd sets ${name}, so the job does not get its value"
            )
        return True


def _allow_exit_codes(codes: list[int], step: Step) -> Step:
    """Return *step* changed so that the exit *codes* count as success."""
    if step.on_failure == "true":  # Its '-' prefix already allows every code.
        return step
    allowed, otherwise = "|".join(map(str, codes)), step.on_failure or "exit $?"
    return evolve(step, on_failure=f"case $? in {allowed}) ;; *) {otherwise} ;; esac")


def _unquote_argument(word: str) -> str:
    """Unquote a word of a command, in which an escaped ``;`` is a plain one."""
    return ";" if word == r"\;" else unquote(word)
