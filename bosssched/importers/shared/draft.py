"""The job that an importer builds from one crontab line, agent or timer."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Sequence
from typing import Any

from attrs import define, field

from bosssched.model.shell_words import NO_SHELL_WARNING, has_shell_syntax
from bosssched.model.validation import derive_job_id
from bosssched.options.job_options import (
    SHUTDOWN_LIMITS,
    SHUTDOWN_REASON,
    build_default_limits,
)
from bosssched.options.schedule_kinds import NEVER
from bosssched.options.shutdowns import is_shutdown
from bosssched.text import UNLIMITED, quote_text

# An imported command exits with this code when its precondition is false, so that the
# run counts as skipped. Neither common programs nor signals give this code.
SKIP_EXIT_CODE = 113
STANDARD_PATH = "/usr/bin:/bin"  # Where tools such as nice, env and test are.


class SkippedSource(ValueError):
    """A source is valid, but is not one of the user's scheduled jobs."""


@define
class JobDraft:
    """A job that is being built, with what the user should know about it."""

    # The job's fields, as ``apply`` takes them.
    spec: dict[str, Any] = field(factory=dict)
    # Warnings, which are printed on stderr and as comments in the job file.
    remarks: list[str] = field(factory=list)
    # Information that is printed only as comments in the job file.
    comments: list[str] = field(factory=list)
    # Dropped settings that change little. They are listed once for the whole import.
    minor_settings: list[str] = field(factory=list)
    # Whether each run gets its PATH from an EnvironmentFile, so that we can't know it.
    reads_path_from_file: bool = False
    # Whether the command shuts down, suspends, reboots or locks the machine.
    is_shutdown: bool = False
    # Whether cron mailed whatever a successful run printed.
    is_output_mailed: bool = False

    def set_name_and_id(self, label: str) -> None:
        """Name the job after an agent's label or a timer's name, and derive its id."""
        job_id = derive_job_id(label)
        if not label.isascii():  # An id keeps only ASCII, so two labels could collide.
            job_id += "-" + hashlib.sha256(os.fsencode(label)).hexdigest()[:6]
        self.spec |= {"id": job_id, "name": label}

    def add_remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)

    def note_dropped(self, setting: str, consequence: str = "") -> None:
        """Remark that *setting* does not carry over, and what happens instead."""
        self.note_all_dropped([(setting, consequence)])

    def note_all_dropped(self, settings: Iterable[tuple[str, str]]) -> None:
        """Remark on (setting, consequence) pairs, with one remark per consequence."""
        by_consequence: dict[str, list[str]] = {}
        for setting, consequence in dict.fromkeys(settings):
            by_consequence.setdefault(consequence, []).append(setting)
        for consequence, names in by_consequence.items():
            verb = "does" if len(names) == 1 else "do"
            remark = f"{', '.join(names)} {verb} not carry over"
            self.add_remark(f"{remark}: {consequence}" if consequence else remark)

    def set_schedule(self, schedule: dict[str, Any], at_boot: bool) -> None:
        """Set the schedule, and the limits that a job added by options would get."""
        self.spec["schedule"] = schedule
        if at_boot:
            self.spec["at_boot"] = True
        self.spec |= build_default_limits(self.spec)
        if schedule == NEVER:  # A boot-only job may be a server that never finishes.
            self.spec["overdue_after_seconds"] = UNLIMITED

    def limit_shutdown_lateness(self, argv: Sequence[str]) -> None:
        """If *argv* shuts the machine down, keep the job from running late or at boot.

        Otherwise a shutdown that was missed at night would come in the morning.
        """
        if is_shutdown(argv):
            self.is_shutdown = True
            self.spec |= SHUTDOWN_LIMITS
            self.add_remark(
                f"{SHUTDOWN_REASON}, so a run is skipped when over an hour late. You "
                "are notified if it fails, but not if it is skipped"
            )
            if self.spec["schedule"] != NEVER and self.spec.pop("at_boot", False):
                self.add_remark(
                    "it no longer runs at boot, only on its schedule, so that the "
                    "machine stays usable after it starts"
                )

    def allow_skips(self) -> None:
        """Count SKIP_EXIT_CODE as a skip, and never report the job as overdue.

        The job's precondition may rightly be false for months.
        """
        self.spec["skip_exit_code"] = SKIP_EXIT_CODE
        self.spec["overdue_after_seconds"] = UNLIMITED

    def set_cwd(self, directory: str) -> None:
        """Set the working directory, with a remark if it does not exist."""
        path = os.path.expanduser(directory)
        if not (os.path.isabs(path) and os.path.isdir(path)):
            self.add_remark(
                f"the working directory {quote_text(directory)} does not exist; "
                "create it, or change the job's cwd, before you apply the file"
            )
        self.spec["cwd"] = abbreviate_home(directory)

    def adapt_argv(self, argv: list[str], search_path: str) -> list[str]:
        """Return an argv that starts the same program as *argv* originally did.

        *search_path* is where launchd or systemd looked for the program. Likely
        mistakes in *argv* get a remark.
        """
        program, *arguments = argv
        if "/" in program and not program.startswith(("/", "~/", "./")):
            self.add_remark(
                f"the program {quote_text(program)} is not a full path; if it is a "
                "placeholder, put the real path in the job's command"
            )
        if has_shell_syntax(argv):
            self.add_remark(f"as before, {NO_SHELL_WARNING}")
        return [self._locate_program(program, search_path), *arguments]

    def locate_tool(self, name: str) -> str:
        """Return how the job can call a standard tool: by name, or by full path."""
        return self._locate_program(name, STANDARD_PATH)

    def _locate_program(self, program: str, search_path: str) -> str:
        """Return the full path of *program* in *search_path*, if the job needs it.

        The daemon looks in the job's PATH, which may lack the program or have another
        of that name. *program* is returned unchanged if that PATH is known to give the
        same file, or if *search_path* lacks the program. A job with no PATH gets the
        daemon's, which is most likely the same as this process's.
        """
        intended = shutil.which(program, path=search_path)
        found = shutil.which(program, path=self.spec.get("env", {}).get("PATH"))
        is_same = intended and found and os.path.samefile(found, intended)
        needs_full_path = self.reads_path_from_file or not is_same
        return intended if intended and needs_full_path else program


def abbreviate_home(path: str) -> str:
    """Write the user's home directory as ``~``, so that *path* suits other machines."""
    home = os.path.expanduser("~")
    if home != "/" and f"{path}/".startswith(f"{home}/"):
        return "~" + path.removeprefix(home)
    return path
