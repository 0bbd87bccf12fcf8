"""Reads a crontab as cronie and Vixie cron do, and turns its lines into jobs."""

import getpass
import hashlib
import os
import pwd
import re
import shutil
from collections import Counter
from typing import Any

from attrs import define, field

from bosssched.core.admission import MOST_JOBS, BadJob, ids_for, read_spec
from bosssched.cron.zones import load_zone
from bosssched.errors import SchedulerError
from bosssched.text import quoted

_CRON_DEFAULTS = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}
_DAY = 86_400

_SETTING = re.compile(r"""("[^"=]*"|'[^'=]*'|[^\s="']+)[ \t]*=[ \t]*(.*)""")
_JOB = re.compile(r"(@[^ \t]*|(?:[^ \t]+[ \t]+){4}[^ \t]+)[ \t]*(.*)")
_USER = re.compile(r"([^ \t]*)[ \t]*(.*)")
_OPTIONS = re.compile(r"(?:-[nq]+[ \t]+)+")
_ESCAPE_OR_PERCENT = re.compile(r"(\\.|%)")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?:^|\s)#.*""")
_LONE_AMPERSAND = re.compile(r"(?<![&<>|])&(?!&)(>?)")
_FEED_STDIN = 'printf %s "$1" | "$2" -c "$3"'
_NO_EQUAL = {
    "MAILTO": "no mail is sent; history keeps output, and on_failure can alert you",
    "RANDOM_DELAY": "jobs start on time, with no random delay",
}


@define
class Importer:
    zone: str
    system: bool = False  # Whether lines have a user column.
    jobs: list[dict[str, Any]] = field(factory=list)
    remarks: list[tuple[int, str]] = field(factory=list)  # By line number.
    left_out: int = 0
    _env: dict[str, str] = field(init=False, factory=_CRON_DEFAULTS.copy)
    _ids: Counter[str] = field(init=False, factory=Counter)
    _number: int = field(init=False, default=0)

    def read(self, data: bytes) -> None:
        for self._number, raw in enumerate(data.splitlines(), 1):
            # Line by line, so that a comment may be in any encoding.
            line = raw.decode("utf-8-sig", "surrogateescape").lstrip(" \t")
            if not line.strip() or line.startswith("#"):
                continue
            try:
                if re.search(r"[\0\udc80-\udcff]", line):
                    raise ValueError("it is not UTF-8 text")
                if setting := _SETTING.fullmatch(line):
                    self._set(
                        _unquoted(setting[1]), _unquoted(setting[2].rstrip(" \t"))
                    )
                else:
                    self._add(line)
            except (ValueError, BadJob) as error:
                self.left_out += 1
                cause = error.cause if isinstance(error, BadJob) else error
                self._remark(f"not imported: {cause}")
            if len(self.jobs) + self.left_out > MOST_JOBS:
                raise SchedulerError(
                    f"the crontab is over the limit of {MOST_JOBS:,} jobs"
                )

    def _set(self, name: str, value: str) -> None:
        if name in _NO_EQUAL and value:
            self._remark(f"{name} does not carry over: {_NO_EQUAL[name]}")
        if name in ("PATH", "HOME") and "$" in value:
            self._remark(f"as under cron, the '$' in {name} is not expanded")
        if name == "LOGNAME":
            self._remark("as under cron, LOGNAME can't be set")
        else:
            self._env[name] = value

    def _add(self, line: str) -> None:
        if line.startswith("-"):
            self._remark("the leading '-' does not carry over: every run is logged")
        parts = _JOB.fullmatch(line.removeprefix("-"))
        if parts is None:
            raise ValueError("it is neither NAME=value nor five fields and a command")
        expr, text = " ".join(parts[1].split()), parts[2]
        if expr.lower() == "@reboot":
            raise ValueError(
                "@reboot has no equal; use a systemd unit or a launchd agent"
            )
        if "~" in expr:
            raise ValueError("a random time ('~') has no equal; pick a time")
        command, stdin = _split_at_percent(self._command_of(text))
        job = self._job(expr, command, stdin)
        read_spec(job)
        self._ids[job["id"]] += 1
        if self._ids[job["id"]] > 1:
            job["id"] += f"-{self._ids[job['id']]}"
        self.jobs.append(job)
        self._point_out_traps(command, stdin)

    def _command_of(self, text: str) -> str:
        if self.system and (parts := _USER.fullmatch(text)):
            user, text = parts.groups()
            if text and user != getpass.getuser():
                raise ValueError(f"it belongs to the user {quoted(user)}")
        if options := _OPTIONS.match(text):
            self._remark(
                f"{options[0].strip()} does not carry over: no mail is sent, "
                "and every run is logged"
            )
            text = text[options.end() :]
        if not text.partition("%")[0].strip():
            raise ValueError("it has no command")
        if text.startswith(("*", "?")):
            raise ValueError("it has more than five fields; a crontab has no seconds")
        return text

    def _job(self, expr: str, command: str, stdin: str) -> dict[str, Any]:
        shell = self._env["SHELL"] or _CRON_DEFAULTS["SHELL"]
        argv = [shell, "-c", command]
        if stdin:
            argv = ["/bin/sh", "-c", _FEED_STDIN, "sh", stdin, shell, command]
        # From this line alone, so that no edit of another changes it.
        digest = hashlib.sha256(f"{expr}\n{command}\n{stdin}".encode()).hexdigest()
        stem = next(ids_for(_program(command)[:12]))
        home = self._env.get("HOME", "")
        return {
            "id": f"{stem}-{digest[:6]}",
            "name": command if len(command) <= 72 else command[:69] + "...",
            "schedule": {
                "kind": "cron",
                "expr": expr,
                "tz": load_zone(self._env.get("CRON_TZ") or self.zone).key,
            },
            "command": argv,
            **({"cwd": home} if os.path.isabs(home) else {}),
            "env": dict(self._env),
            "timeout_seconds": _DAY,
            "max_consecutive_failures": 0,
        }

    def _point_out_traps(self, command: str, stdin: str) -> None:
        bare = _QUOTED.sub("", command)
        knows_redirect = os.path.basename(self._env["SHELL"]) in ("bash", "zsh")
        ampersands = _LONE_AMPERSAND.findall(bare)
        if "" in ampersands and not re.search(r"\bwait\b", bare):
            self._remark(
                "a command left in the background ('&') is stopped when the shell "
                "exits; drop the '&', or end with 'wait'"
            )
        if ">" in ampersands and not knows_redirect:
            self._remark(
                "a plain sh takes '&>' as putting the command in the background, "
                "where it is stopped when the shell exits; write '>FILE 2>&1'"
            )
        if stdin:
            self._remark(
                "as under cron, what follows '%' is stdin; '\\%' is a plain '%'"
            )
        if command.endswith("\\"):
            self._remark("as under cron, a final '\\' does not continue the line")
        if re.match(r"[0-9][0-9,/-]*[ \t]", command):
            self._remark("as under cron, the sixth field is taken as the command")
        word = command.split()[0]
        if not self.system and _is_only_a_user(word, self._env["PATH"]):
            self._remark(
                f"{quoted(word)} is taken as the command; "
                "a file with a user column needs --system"
            )

    def _remark(self, text: str) -> None:
        self.remarks.append((self._number, text))


def _is_only_a_user(word: str, path: str) -> bool:
    try:
        pwd.getpwnam(word)
    except KeyError:
        return False
    return shutil.which(word, path=path) is None


def _unquoted(text: str) -> str:
    if not text.startswith(("'", '"')):
        return text
    if text.find(text[0], 1) != len(text) - 1:
        raise ValueError("a quoted value must end at its closing quote")
    return text[1:-1]


def _split_at_percent(text: str) -> tuple[str, str]:
    """The command, and its stdin."""
    replacements = {"%": "\n", "\\%": "%"}
    pieces = (replacements.get(each, each) for each in _ESCAPE_OR_PERCENT.split(text))
    command, _, stdin = "".join(pieces).partition("\n")
    if not command.rstrip(" \t").endswith("\\"):
        command = command.rstrip(" \t")
    return command, stdin + "\n" * (not stdin.endswith("\n") and bool(stdin))


def _program(command: str) -> str:
    """A word to know the job by: the program of its last && step, roughly."""
    words = re.split(r"[|;<>#]", command.rpartition("&&")[2])[0].split()
    programs = (word for word in words if "=" not in word and re.search(r"\w", word))
    return os.path.basename(next(programs, "job"))
