"""The job that an importer builds from one crontab line, agent or timer."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Sequence
from typing import Any

from attrs import define, field

from bosssched.model.shell_words import NO_SHELL, has_shell_words
from bosssched.model.validation import id_from
from bosssched.options.job_options import SHUTDOWN_LIMITS, SHUTS_DOWN, default_limits
from bosssched.options.schedule_kinds import NEVER
from bosssched.options.shutdowns import is_shutdown
from bosssched.text import UNLIMITED, quoted

# Guards exit with this code, which neither common programs nor signals give.
NOTHING_TO_DO = 113
STANDARD_PATH = "/usr/bin:/bin"


class PassedOver(ValueError):
    """A source has no fault, but is not a scheduled job of the user's."""


@define
class Draft:
    """A job in the making, from one crontab line, agent or timer."""

    spec: dict[str, Any] = field(factory=dict)  # The job, as ``apply`` takes it.
    remarks: list[str] = field(factory=list)  # These go to stderr and to the file.
    comments: list[str] = field(factory=list)  # These go only to the file.
    minor: list[str] = field(factory=list)  # Lost settings that change little.
    reads_its_path: bool = False  # Whether each run reads its PATH from a file.
    is_shutdown: bool = False

    def name_after(self, label: str) -> None:
        job_id = id_from(label)
        if not label.isascii():  # An id has only ASCII, which two labels may share.
            job_id += "-" + hashlib.sha256(os.fsencode(label)).hexdigest()[:6]
        self.spec |= {"id": job_id, "name": label}

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def drop(self, setting: str, instead: str = "") -> None:
        self.drop_all([(setting, instead)])

    def drop_all(self, settings: Iterable[tuple[str, str]]) -> None:
        """Name each setting with what happens instead; those alike share a remark."""
        alike: dict[str, list[str]] = {}
        for setting, instead in dict.fromkeys(settings):
            alike.setdefault(instead, []).append(setting)
        for instead, names in alike.items():
            do = "does" if len(names) == 1 else "do"
            remark = f"{', '.join(names)} {do} not carry over"
            self.remark(f"{remark}: {instead}" if instead else remark)

    def schedule(self, schedule: dict[str, Any], at_boot: bool) -> None:
        """Give the job a schedule, with the limits of a job that must get done."""
        self.spec["schedule"] = schedule
        if at_boot:
            self.spec["at_boot"] = True
        self.spec |= default_limits(self.spec)
        if schedule == NEVER:  # What starts only at boot may well be meant to stay.
            self.spec["overdue_after_seconds"] = UNLIMITED

    def limit_shutdown_lateness(self, argv: Sequence[str]) -> None:
        """Keep a shutdown that was missed at night from coming in the morning."""
        if is_shutdown(argv):
            self.is_shutdown = True
            self.spec |= SHUTDOWN_LIMITS
            self.remark(
                f"{SHUTS_DOWN}, so it is skipped when over an hour late; you are "
                "notified of its failures, but not of those skips"
            )
            if self.spec["schedule"] != NEVER and self.spec.pop("at_boot", False):
                self.remark("it keeps to its schedule, and no longer runs at boot too")

    def allow_skips(self) -> None:
        """Let the job exit with NOTHING_TO_DO for months, and not be in trouble."""
        self.spec["skip_exit_code"] = NOTHING_TO_DO
        self.spec["overdue_after_seconds"] = UNLIMITED

    def run_in(self, directory: str) -> None:
        path = os.path.expanduser(directory)
        if not (os.path.isabs(path) and os.path.isdir(path)):
            self.remark(f"there is no directory {quoted(directory)}; 'apply' needs it")
        self.spec["cwd"] = with_tilde(directory)

    def checked(self, argv: list[str], search: str) -> list[str]:
        """*argv*, as a manager that looks for programs in *search* would start it."""
        program, *arguments = argv
        if "/" in program and not program.startswith(("/", "~/", "./")):
            self.remark(
                f"the program {quoted(program)} is not a full path; "
                "is it a placeholder?"
            )
        if has_shell_words(argv):
            self.remark(f"as before, {NO_SHELL}")
        return [self._located(program, search), *arguments]

    def tool(self, name: str) -> str:
        """A standard program that we add, in full if the job's PATH would hide it."""
        return self._located(name, STANDARD_PATH)

    def _located(self, program: str, search: str) -> str:
        # We look in the job's PATH, which may hide the program or have another. With
        # none of its own it has the daemon's, which is most likely that of this shell.
        theirs = shutil.which(program, path=search)
        ours = shutil.which(program, path=self.spec.get("env", {}).get("PATH"))
        is_same = theirs and ours and os.path.samefile(ours, theirs)
        return theirs if theirs and (self.reads_its_path or not is_same) else program


def with_tilde(path: str) -> str:
    """*path* with ``~`` for the home directory, so that it holds on other machines."""
    home = os.path.expanduser("~")
    if home != "/" and f"{path}/".startswith(f"{home}/"):
        return "~" + path.removeprefix(home)
    return path
