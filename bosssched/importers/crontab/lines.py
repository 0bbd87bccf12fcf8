"""Turns the lines of a crontab into jobs.

Lines are read as this machine's cron reads them, quirks included, so that each job does
what its line did. A quirk that is likely to surprise the user gets a remark.
"""

import getpass
import hashlib
import os
import pwd
import re
import shutil
import sys
from collections.abc import Collection

from attrs import define, field, frozen

from bosssched.cron.zones import load_zone
from bosssched.importers.crontab.mail import can_print_output, format_mail_remark
from bosssched.importers.crontab.shell_command import (
    build_shell_argv,
    can_hide_failure,
    make_guard_skip,
)
from bosssched.importers.shared.draft import SKIP_EXIT_CODE, JobDraft
from bosssched.importers.shared.results import ImportResults
from bosssched.model.schedule import LOCAL
from bosssched.model.validation import JOB_TOO_LARGE_MESSAGE, MAX_JOB_BYTES
from bosssched.options import schedule_kinds
from bosssched.options.programs import find_main_program
from bosssched.text import quote_text

_SCHEDULER_DIFFERENCES = (
    "unlike under cron, a run that is missed while the machine is asleep or off "
    "starts when it is next awake, and a job does not start while its last run is "
    "still going. A scheduled run is stopped after 1 day, and when a script exits, "
    "any process that it left in the background is stopped"
)
# NAME=value, where the name may be in quotes and the "=" may have spaces around it.
_VARIABLE_LINE = re.compile(r"""("[^"=]*"|'[^'=]*'|[^\s="']+)[ \t]*=[ \t]*(.*)""")
# A macro such as @daily or five fields, and then the rest of the line.
_SCHEDULE_AND_REST = re.compile(r"(@[^ \t]*|(?:[^ \t]+[ \t]+){4}[^ \t]+)[ \t]*(.*)")
_USER_AND_REST = re.compile(r"([^ \t]*)[ \t]*(.*)")
# Some crons take -n (mail only on failure) and -q (no log) before a command.
_CRON_OPTIONS = re.compile(r"(?:-[nq]+[ \t]+)+")
# The header "m h dom mon dow", or a job that is commented out. Such a line and the
# comments above it are not about the next job, so they are not copied to that job.
_UNRELATED_COMMENT = re.compile(r"m\s+h\s+dom\s+mon\s+dow\b|([\d*][\d*,/-]*\s+){3}")
_ESCAPE_OR_PERCENT = re.compile(r"(\\.|%)")
# A script that runs its other arguments as a command, with its first as their stdin.
_FEED_STDIN = 'input=$1; shift; printf %s "$input" | "$@"'
# A prefix of a command, which only macOS's cron knows.
_NOT_ON_BATTERY = "@AppleNotOnBattery "
_SKIP_IF_ON_BATTERY = (
    f"pmset -g ps | grep -q 'Battery Power' && exit {SKIP_EXIT_CODE}; "
)
# The backup is private because a crontab may contain passwords. It is appended to, so
# that pasting the command twice loses nothing.
_BACK_UP_AND_REMOVE_CRONTAB = (
    "touch ~/crontab.old && chmod 600 ~/crontab.old && "
    "crontab -l >> ~/crontab.old && crontab -r"
)


@frozen
class CronVariant:
    """The ways in which one implementation of cron differs from the others."""

    name: str
    path: str = "/usr/bin:/bin"  # The PATH of a crontab that sets none.
    halves_backslashes: bool = True  # Whether two backslashes in a command become one.
    knows_cron_tz: bool = False


DEBIAN = CronVariant("Debian's cron")
MACOS = CronVariant("macOS's cron")
CRONIE = CronVariant("cronie", "/usr/bin:/bin:/usr/sbin:/sbin", False, True)


def detect_cron() -> CronVariant:
    """Guess which implementation of cron this machine has."""
    if sys.platform == "darwin":
        return MACOS
    is_debian = os.path.exists("/etc/debian_version")
    return DEBIAN if is_debian and not os.path.exists("/usr/sbin/crond") else CRONIE


@define
class CrontabImporter:
    """Imports one crontab into *results*, and tracks the variables that it sets."""

    results: ImportResults
    name: str  # What remarks call the crontab.
    has_user_column: bool = False
    cron: CronVariant = field(factory=detect_cron)
    # The variables that the lines so far have set.
    _env: dict[str, str] = field(init=False, factory=dict)
    # The remark on each of those variables, or "". Later jobs repeat it as a comment.
    _env_remarks: dict[str, str] = field(init=False, factory=dict)

    def import_lines(self, data: bytes, is_installed: bool = False) -> None:
        """Import each line of *data*, and record how to retire the imported lines.

        *is_installed* says that *data* is the whole of the user's installed crontab. If
        no line is left out, the advice is then to remove that crontab.
        """
        self._env = {"SHELL": "/bin/sh", "PATH": self.cron.path}
        left_out_before = self.results.left_out_count
        imported_lines: list[int] = []
        # For each imported line whose output cron mailed, the value of MAILTO.
        mailto_by_line: dict[int, str | None] = {}
        comments: list[str] = []
        for number, raw in enumerate(data.splitlines(), 1):
            # Each line is decoded alone, so that a comment may be in any encoding.
            line = raw.decode("utf-8-sig", "surrogateescape").lstrip(" \t")
            if line.startswith("#"):
                comments.append(line.lstrip("#").strip())
                if _UNRELATED_COMMENT.match(comments[-1]):
                    comments = []
                continue
            source = f"{self.name}: line {number}"
            with self.results.catch_errors(source, is_file=False):
                # Decoding turned each invalid byte into one of these surrogates.
                if re.search(r"[\0\udc80-\udcff]", line):
                    raise ValueError("it is not UTF-8 text")
                if len(raw) > MAX_JOB_BYTES:
                    raise ValueError(JOB_TOO_LARGE_MESSAGE)
                if setting := _VARIABLE_LINE.fullmatch(line):
                    value = _unquote(setting[2].rstrip(" \t"))
                    self._set_variable(source, _unquote(setting[1]), value)
                elif line.strip():
                    job = JobDraft(comments=[*filter(None, comments)])
                    self._convert_line(line, job)
                    self.results.add_job(source, job, _SCHEDULER_DIFFERENCES)
                    imported_lines.append(number)
                    if job.is_output_mailed:
                        mailto_by_line[number] = self._env.get("MAILTO")
            comments = []
        if mailto_by_line:
            lines = self._format_line_numbers(mailto_by_line)
            self.results.general_remarks.append(
                format_mail_remark(lines, mailto_by_line.values())
            )
        if imported_lines:
            is_all_imported = self.results.left_out_count == left_out_before
            self.results.retirement_steps.append(
                _BACK_UP_AND_REMOVE_CRONTAB
                if is_installed and is_all_imported
                else self._advise_commenting_out(imported_lines)
            )

    def _advise_commenting_out(self, numbers: list[int]) -> str:
        """Return the advice to comment out the lines with these *numbers*."""
        how = "" if self.has_user_column else ", with 'crontab -e'"
        return f"comment out {self._format_line_numbers(numbers)}{how}"

    def _format_line_numbers(self, numbers: Collection[int]) -> str:
        """Return text such as ``lines 1, 3 of your crontab``."""
        lines = "lines" if len(numbers) > 1 else "line"
        return f"{lines} {', '.join(map(str, numbers))} of {self.name}"

    def _set_variable(self, source: str, name: str, value: str) -> None:
        """Apply a ``NAME=value`` line to later jobs, and remark on any surprise."""
        remark = ""
        if name == "RANDOM_DELAY" and value:
            remark = "RANDOM_DELAY does not carry over: jobs start with no random delay"
        elif name in ("PATH", "HOME") and re.search(r"\$|(^|:)~", value):
            remark = (
                f"as under cron, '$' and '~' in {name} are not expanded; write the "
                "paths in full"
            )
        elif name == "CRON_TZ" and value and not self.cron.knows_cron_tz:
            remark = (
                "jobs after CRON_TZ are scheduled in the time zone "
                f"{quote_text(value)}, although {self.cron.name} ignores CRON_TZ"
            )
        if name == "LOGNAME":
            remark = "as under cron, the line that sets LOGNAME is ignored"
        else:
            self._env[name] = value
        self._env_remarks[name] = remark
        if remark:
            self.results.add_remark(source, remark)

    def _convert_line(self, line: str, job: JobDraft) -> None:
        """Fill in *job* from a line that has a schedule, or raise ValueError."""
        if line.startswith("-"):
            job.note_dropped(
                "the leading '-'", "every run is recorded in the job's history"
            )
        parts = _SCHEDULE_AND_REST.fullmatch(line.removeprefix("-"))
        if parts is None:
            if "\N{NO-BREAK SPACE}" in line:
                raise ValueError("it has a no-break space where cron needs a plain one")
            raise ValueError(
                "it is neither NAME=value nor five time fields followed by a command"
            )
        expr = " ".join(parts[1].split())
        if "~" in expr:
            raise ValueError(
                "boss-sched has no random times; replace the range that has '~' with "
                "a fixed number"
            )
        options, text = self._split_options_and_command(parts[2])
        if "n" in options:
            job.note_dropped("-n", "you are notified of failures, and no mail is sent")
        if "q" in options:
            job.note_dropped("-q", "every run is recorded in the job's history")
        command, stdin = _split_at_percent(text)
        at_boot = expr.lower() == "@reboot"
        shell, script = (
            self._env["SHELL"] or "/bin/sh",
            self._build_script(command, job),
        )
        # A job at boot has no timeout and no next slot, so it can wait for a server.
        argv = build_shell_argv(shell, script, may_start_server=at_boot)
        if can_hide_failure(shell, argv[-1]):
            job.add_remark(
                "if sh is dash, it reads '&>' as '&' and then '>', so a failure would "
                "go unnoticed; write '>FILE 2>&1' instead"
            )
        stdin_wrapper = ["/bin/sh", "-c", _FEED_STDIN, "sh", stdin] if stdin else []
        work = command.removeprefix(_NOT_ON_BATTERY)
        # With -n, cron mailed only failures, and the user is notified of those anyway.
        is_mail_on = self._env.get("MAILTO") != "" and "n" not in options
        job.is_output_mailed = is_mail_on and can_print_output(work)
        program = find_main_program(work)
        job.spec |= {
            "id": _build_job_id(program, f"{expr}\n{command}\n{stdin}"),
            "name": program,
            "command": stdin_wrapper + argv,
            "env": dict(self._env),
        }
        if at_boot:
            job.set_schedule(schedule_kinds.NEVER, at_boot=True)
        else:
            zone = self._env.get("CRON_TZ") or self.results.default_zone
            tz = zone if zone == LOCAL else load_zone(zone).key
            job.set_schedule(schedule_kinds.build_cron(expr, tz), at_boot=False)
        job.limit_shutdown_lateness(["sh", "-c", work])
        if os.path.isabs(home := self._env.get("HOME", "")):
            job.set_cwd(home)
        job.comments += filter(None, self._env_remarks.values())
        self._remark_on_likely_mistakes(command, stdin, job)

    def _split_options_and_command(self, text: str) -> tuple[str, str]:
        """Return cron's options and the command, from the *text* after a schedule.

        Raise ValueError if the line is another user's, or has no proper command.
        """
        if self.has_user_column and (parts := _USER_AND_REST.fullmatch(text)):
            user, text = parts.groups()
            if text and user != getpass.getuser():
                raise ValueError(f"it belongs to the user {quote_text(user)}")
        if options := _CRON_OPTIONS.match(text):
            text = text[options.end() :]
        if not text.partition("%")[0].strip():
            raise ValueError("it has no command")
        if text.startswith(("*", "?")):
            raise ValueError(
                "it has more than five time fields, and a crontab has no field for "
                "seconds"
            )
        return options[0] if options else "", text

    def _build_script(self, command: str, job: JobDraft) -> str:
        """Return the shell script for *command*, after cron's own processing.

        A guard, such as ``test -e FILE &&``, is rewritten to skip the run when false.
        """
        if "\\\\" in command and self.cron.halves_backslashes:
            job.add_remark(
                f"as under {self.cron.name}, each '\\\\' in the command becomes '\\'"
            )
            command = command.replace("\\\\", "\\")
        elif "\\\\" in command:
            job.add_remark(
                "as under cronie, each '\\\\' in the command is kept; Debian's cron "
                "would turn it into '\\'"
            )
        needs_ac_power = command.startswith(_NOT_ON_BATTERY)
        command = command.removeprefix(_NOT_ON_BATTERY)
        script = make_guard_skip(command)
        if needs_ac_power and self.cron is MACOS:
            script = _SKIP_IF_ON_BATTERY + script
        elif needs_ac_power:
            job.note_dropped(_NOT_ON_BATTERY.strip(), "the job runs on battery too")
        # Both rewrites add an exit with SKIP_EXIT_CODE.
        if script != command:
            job.allow_skips()
        return script

    def _remark_on_likely_mistakes(
        self, command: str, stdin: str, job: JobDraft
    ) -> None:
        """Remark on what the author of a line has probably got wrong."""
        if stdin:
            job.add_remark(
                "as under cron, the command ends at the first '%', and the rest of "
                "the line is its stdin; to keep a '%' in the command, write '\\%'"
            )
        if command.endswith("\\"):
            job.add_remark(
                "as under cron, a final '\\' does not continue the command on the "
                "next line"
            )
        if re.match(r"[0-9][0-9,/-]*[ \t]", command):
            job.add_remark(
                "the line seems to have six time fields; as under cron, the sixth is "
                "taken as the start of the command"
            )
        word, path = command.split()[0], self._env["PATH"]
        if shutil.which(word, path=path):
            return
        if not self.has_user_column and _is_user_name(word):
            job.add_remark(
                f"{quote_text(word)} is taken as the command, but is also a user's "
                "name; if this crontab has a user column, import it with --system"
            )
        elif shutil.which(word) or shutil.which(word, path=CRONIE.path):
            job.add_remark(
                f"{quote_text(word)} is not on the job's PATH, which is "
                f"{quote_text(path)}; add its directory to PATH in the job's env"
            )


def _build_job_id(program: str, line: str) -> str:
    """Return a job id that depends on one line only, not on the lines around it.

    The id looks like ``restic-3fa9c1``. Don't change how it is computed: users' homes
    contain these ids, so importing the same crontab again would add each job twice.
    """
    stem = re.sub(r"[^A-Za-z0-9._-]", "-", program[:12].lower()).strip("-")
    digest = hashlib.sha256(line.encode()).hexdigest()
    return f"{stem if stem.strip('.') else 'job'}-{digest[:6]}"


def _is_user_name(word: str) -> bool:
    try:
        pwd.getpwnam(word)
    except KeyError:
        return False
    return True


def _unquote(text: str) -> str:
    """Remove the quotes around a variable's name or value, if it has any."""
    if not text.startswith(("'", '"')):
        return text
    if text.find(text[0], 1) != len(text) - 1:
        raise ValueError(
            "a value that starts with a quote must end with the closing quote, with "
            "nothing after it"
        )
    return text[1:-1]


def _split_at_percent(text: str) -> tuple[str, str]:
    """Split a line's command at the first unescaped ``%``, into command and stdin.

    As under cron, each later ``%`` is a newline, and stdin ends with a newline.
    """
    replacements = {"%": "\n", "\\%": "%"}
    pieces = (
        replacements.get(piece, piece) for piece in _ESCAPE_OR_PERCENT.split(text)
    )
    command, _, stdin = "".join(pieces).partition("\n")
    # A space after a backslash is escaped, so it is part of the command.
    if not command.rstrip(" \t").endswith("\\"):
        command = command.rstrip(" \t")
    return command, stdin and stdin.removesuffix("\n") + "\n"
