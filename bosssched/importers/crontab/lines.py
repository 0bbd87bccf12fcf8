"""Turns the lines of a crontab into jobs.

It reads them as this machine's cron does, quirks included, so that each job does what
its line did. A quirk that is likely a surprise gets a remark.
"""

import getpass
import hashlib
import os
import pwd
import re
import shutil
import sys

from attrs import define, field, frozen

from bosssched.cron.zones import load_zone
from bosssched.importers.crontab.shell_command import (
    may_hide_a_failure,
    shell_argv,
    with_skipping_guard,
)
from bosssched.importers.shared.draft import NOTHING_TO_DO, Draft
from bosssched.importers.shared.results import Batch
from bosssched.model.schedule import LOCAL
from bosssched.model.validation import LARGEST_JOB, OVER_A_JOB
from bosssched.options import schedule_kinds
from bosssched.options.programs import program_of
from bosssched.text import quoted

_DIFFERENCE = (
    "unlike under cron, a missed slot is caught up however late, a job never "
    "overlaps itself, a scheduled run is stopped after a day, and what its script "
    "leaves in the background is stopped when it ends"
)
_SETTING = re.compile(r"""("[^"=]*"|'[^'=]*'|[^\s="']+)[ \t]*=[ \t]*(.*)""")
_JOB = re.compile(r"(@[^ \t]*|(?:[^ \t]+[ \t]+){4}[^ \t]+)[ \t]*(.*)")
_USER = re.compile(r"([^ \t]*)[ \t]*(.*)")
_OPTIONS = re.compile(r"(?:-[nq]+[ \t]+)+")
# Comments up to the columns' titles, or up to a job that is commented out, are not
# about the next job.
_ENDS_ANOTHER_COMMENT = re.compile(r"m\s+h\s+dom\s+mon\s+dow\b|([\d*][\d*,/-]*\s+){3}")
_ESCAPE_OR_PERCENT = re.compile(r"(\\.|%)")
_FEED_STDIN = 'input=$1; shift; printf %s "$input" | "$@"'
_NOT_ON_BATTERY = "@AppleNotOnBattery "
_UNLESS_ON_BATTERY = f"pmset -g ps | grep -q 'Battery Power' && exit {NOTHING_TO_DO}; "
# A crontab may hold passwords. The copy only grows, so a second paste loses nothing.
_REMOVE = (
    "touch ~/crontab.old && chmod 600 ~/crontab.old && "
    "crontab -l >> ~/crontab.old && crontab -r"
)
_NO_EQUAL = {
    "MAILTO": "no mail is sent; output is kept, and the notifier tells of trouble",
    "RANDOM_DELAY": "jobs start on time, with no random delay",
}


@frozen
class Cron:
    """How one cron differs from the others."""

    name: str
    path: str = "/usr/bin:/bin"
    halves_backslashes: bool = True
    knows_cron_tz: bool = False


DEBIAN = Cron("Debian's cron")
MACOS = Cron("macOS's cron")
CRONIE = Cron("cronie", "/usr/bin:/bin:/usr/sbin:/sbin", False, True)


def machines_cron() -> Cron:
    if sys.platform == "darwin":
        return MACOS
    is_debian = os.path.exists("/etc/debian_version")
    return DEBIAN if is_debian and not os.path.exists("/usr/sbin/crond") else CRONIE


@define
class Crontab:
    batch: Batch
    name: str
    system: bool = False  # Whether lines have a user column.
    cron: Cron = field(factory=machines_cron)
    _env: dict[str, str] = field(init=False, factory=dict)
    _about_env: dict[str, str] = field(init=False, factory=dict)  # Remarks, by name.

    def read(self, data: bytes, is_installed: bool = False) -> None:
        """*is_installed* says that this is the whole of the user's crontab."""
        self._env = {"SHELL": "/bin/sh", "PATH": self.cron.path}
        left_out_before = self.batch.left_out
        imported: list[int] = []
        comments: list[str] = []
        for number, raw in enumerate(data.splitlines(), 1):
            # Each line is decoded alone, so that a comment may be in any encoding.
            line = raw.decode("utf-8-sig", "surrogateescape").lstrip(" \t")
            if line.startswith("#"):
                comments.append(line.lstrip("#").strip())
                if _ENDS_ANOTHER_COMMENT.match(comments[-1]):
                    comments = []
                continue
            source = f"{self.name}: line {number}"
            with self.batch.reading(source, is_file=False):
                if re.search(r"[\0\udc80-\udcff]", line):
                    raise ValueError("it is not UTF-8 text")
                if len(raw) > LARGEST_JOB:
                    raise ValueError(OVER_A_JOB)
                if setting := _SETTING.fullmatch(line):
                    value = _unquoted(setting[2].rstrip(" \t"))
                    self._set(source, _unquoted(setting[1]), value)
                elif line.strip():
                    job = Draft(comments=[*filter(None, comments)])
                    self._convert(line, job)
                    self.batch.add(source, job, _DIFFERENCE)
                    imported.append(number)
            comments = []
        if imported:
            is_whole = self.batch.left_out == left_out_before
            self.batch.retirement.append(
                _REMOVE if is_installed and is_whole else self._comment_out(imported)
            )

    def _comment_out(self, numbers: list[int]) -> str:
        lines = "lines" if len(numbers) > 1 else "line"
        how = "" if self.system else ", with 'crontab -e'"
        return f"comment out {lines} {', '.join(map(str, numbers))} of {self.name}{how}"

    def _set(self, source: str, name: str, value: str) -> None:
        remark = ""
        if name in _NO_EQUAL and value:
            remark = f"{name} does not carry over: {_NO_EQUAL[name]}"
        elif name in ("PATH", "HOME") and re.search(r"\$|(^|:)~", value):
            remark = f"as under cron, '$' and '~' in {name} are not expanded"
        elif name == "CRON_TZ" and value and not self.cron.knows_cron_tz:
            remark = f"later jobs follow CRON_TZ, which {self.cron.name} ignores"
        if name == "LOGNAME":
            remark = "as under cron, LOGNAME can't be set"
        else:
            self._env[name] = value
        self._about_env[name] = remark
        if remark:
            self.batch.remark(source, remark)

    def _convert(self, line: str, job: Draft) -> None:
        if line.startswith("-"):
            job.drop("the leading '-'", "every run is logged")
        parts = _JOB.fullmatch(line.removeprefix("-"))
        if parts is None:
            if "\N{NO-BREAK SPACE}" in line:
                raise ValueError("it has a no-break space where cron needs a plain one")
            raise ValueError("it is neither NAME=value nor five fields and a command")
        expr = " ".join(parts[1].split())
        if "~" in expr:
            raise ValueError("a random time ('~') has no equal; pick a time")
        command, stdin = _split_at_percent(self._command_of(parts[2], job))
        at_boot = expr.lower() == "@reboot"
        shell, script = self._env["SHELL"] or "/bin/sh", self._script(command, job)
        # A job at boot has no timeout and no next slot, so it can wait for a server.
        argv = shell_argv(shell, script, may_start_a_server=at_boot)
        if may_hide_a_failure(shell, argv[-1]):
            job.remark(
                "dash reads '&>' as '&', and hides a failure; write '>FILE 2>&1'"
            )
        feed = ["/bin/sh", "-c", _FEED_STDIN, "sh", stdin] if stdin else []
        work = command.removeprefix(_NOT_ON_BATTERY)
        program = program_of(work)
        job.spec |= {
            "id": _id(program, f"{expr}\n{command}\n{stdin}"),
            "name": program,
            "command": feed + argv,
            "env": dict(self._env),
        }
        if at_boot:
            job.schedule(schedule_kinds.NEVER, at_boot=True)
        else:
            zone = self._env.get("CRON_TZ") or self.batch.zone
            tz = zone if zone == LOCAL else load_zone(zone).key
            job.schedule(schedule_kinds.cron(expr, tz), at_boot=False)
        job.limit_shutdown_lateness(["sh", "-c", work])
        if os.path.isabs(home := self._env.get("HOME", "")):
            job.run_in(home)
        job.comments += filter(None, self._about_env.values())
        self._point_out_traps(command, stdin, job)

    def _command_of(self, text: str, job: Draft) -> str:
        if self.system and (parts := _USER.fullmatch(text)):
            user, text = parts.groups()
            if text and user != getpass.getuser():
                raise ValueError(f"it belongs to the user {quoted(user)}")
        if options := _OPTIONS.match(text):
            job.drop(options[0].strip(), "no mail is sent, and every run is logged")
            text = text[options.end() :]
        if not text.partition("%")[0].strip():
            raise ValueError("it has no command")
        if text.startswith(("*", "?")):
            raise ValueError("it has more than five fields; a crontab has no seconds")
        return text

    def _script(self, command: str, job: Draft) -> str:
        if "\\\\" in command and self.cron.halves_backslashes:
            job.remark(f"as under {self.cron.name}, '\\\\' becomes '\\'")
            command = command.replace("\\\\", "\\")
        elif "\\\\" in command:
            job.remark("as under cronie, '\\\\' stays; Debian's cron would halve it")
        needs_mains = command.startswith(_NOT_ON_BATTERY)
        command = command.removeprefix(_NOT_ON_BATTERY)
        script = with_skipping_guard(command)
        if needs_mains and self.cron is MACOS:
            script = _UNLESS_ON_BATTERY + script
        elif needs_mains:
            job.drop(_NOT_ON_BATTERY.strip(), "the job runs on battery too")
        if script != command:
            job.allow_skips()
        return script

    def _point_out_traps(self, command: str, stdin: str, job: Draft) -> None:
        if stdin:
            job.remark("as under cron, what follows '%' is stdin; '\\%' is a plain '%'")
        if command.endswith("\\"):
            job.remark("as under cron, a final '\\' does not continue the line")
        if re.match(r"[0-9][0-9,/-]*[ \t]", command):
            job.remark("as under cron, the sixth field is taken as the command")
        word, path = command.split()[0], self._env["PATH"]
        if shutil.which(word, path=path):
            return
        if not self.system and _is_a_user(word):
            job.remark(
                f"{quoted(word)} is taken as the command; "
                "a file with a user column needs --system"
            )
        elif shutil.which(word) or shutil.which(word, path=CRONIE.path):
            job.remark(
                f"{quoted(word)} is not on the job's PATH; "
                "if your cron had a longer one, set it in env"
            )


def _id(program: str, line: str) -> str:
    """Make an id from one line alone, so that no edit of another line changes it.

    Users' homes hold these ids: after a change here, an import would double their jobs.
    """
    stem = re.sub(r"[^A-Za-z0-9._-]", "-", program[:12].lower()).strip("-")
    digest = hashlib.sha256(line.encode()).hexdigest()
    return f"{stem if stem.strip('.') else 'job'}-{digest[:6]}"


def _is_a_user(word: str) -> bool:
    try:
        pwd.getpwnam(word)
    except KeyError:
        return False
    return True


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
    return command, stdin and stdin.removesuffix("\n") + "\n"
