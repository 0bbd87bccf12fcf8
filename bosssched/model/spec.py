"""The JobSpec class, which holds the settings that a user gives a job.

A setting's JSON, limits, option and TOML key all follow from its declaration here. A
new setting also needs a line in ``reply_types``, and a test fails until it has one. A
new ``ValueKind`` needs parsers in ``options.job_options`` and ``jobfile.reading``.
"""

from attrs import Factory, fields, frozen

from bosssched.model.fields import Setting, ValueKind, setting
from bosssched.model.hours import Hours
from bosssched.model.period import Period
from bosssched.model.schedule import Schedule
from bosssched.text import UNLIMITED

Argv = tuple[str, ...]  # A program and its arguments, which are run with no shell.


@frozen(kw_only=True)
class JobSpec:
    """A job's settings: what to run, when, and within which limits.

    The second argument of each ``setting`` is its help text, which says what it means.
    """

    id: str = ""  # Empty until an id is derived from the name.
    name: str = setting(
        ValueKind.TEXT,
        "the job's name, which may be any text",
        option="name",
        can_fix_trouble=False,
        always_written=True,
    )
    schedule: Schedule
    command: Argv = setting(
        ValueKind.ARGV,
        "the program and its arguments",
        option=None,
        always_written=True,
    )
    cwd: str | None = setting(
        ValueKind.DIRECTORY,
        "the directory to run in (default: your home directory)",
        option="cwd",
        default=None,
        always_written=True,
    )
    env: dict[str, str] = setting(
        ValueKind.VARIABLES,
        "set an environment variable; NAME alone copies this shell's value",
        option="env",
        default=Factory(dict),
        always_written=True,
    )
    timeout_seconds: int = setting(
        ValueKind.DURATION,
        "stop a run after this long",
        option="timeout",
        default=600,
        minimum=1,
        always_written=True,
    )
    max_lateness_seconds: int = setting(
        ValueKind.DURATION,
        "skip a run that can't start within this long of its time",
        option="max-lateness",
        default=3600,
        always_written=True,
    )
    kill_grace_seconds: int = setting(
        ValueKind.DURATION,
        "when a run is stopped, the time between SIGTERM and SIGKILL",
        option="kill-grace",
        default=10,
        can_fix_trouble=False,
        always_written=True,
    )
    delete_after_success: bool = setting(
        ValueKind.FLAG,
        "remove a job that runs only once, after it succeeds",
        option="delete-after-success",
        default=False,
        can_fix_trouble=False,
        always_written=True,
    )
    enabled: bool = True  # A disabled job runs only by hand.
    on_failure: Argv | None = setting(
        ValueKind.ARGV,
        "a command to run when the job fails, or is skipped, several times in a row",
        option="on-failure",
        default=None,
        can_fix_trouble=False,
        always_written=True,
    )
    max_consecutive_failures: int = setting(
        ValueKind.NUMBER,
        "disable the job after this many failures in a row; 0 means never",
        option="max-failures",
        default=5,
        can_fix_trouble=False,
        always_written=True,
    )
    on_failure_after: int = setting(
        ValueKind.NUMBER,
        "how many failures or skips in a row it takes to run --on-failure",
        option="on-failure-after",
        default=2,
        minimum=1,
        can_fix_trouble=False,
    )
    skip_exit_code: int | None = setting(
        ValueKind.NUMBER,
        "an exit code that counts as a skipped run, not a failure",
        option="skip-exit-code",
        default=None,
        minimum=1,
        maximum=255,
    )
    success_exit_codes: tuple[int, ...] = setting(
        ValueKind.NUMBERS,
        "an exit code besides 0 that means success",
        option="success-exit-code",
        default=(),
        maximum=255,
    )
    at_boot: bool = setting(
        ValueKind.FLAG,
        "after each boot, alone or as well as on a schedule",
        option="at-boot",
        default=False,
    )
    once_per: Period | None = setting(
        ValueKind.PERIOD,
        "day, week or month: try on the schedule until a run succeeds, and then wait "
        "for the next day, week or month",
        option="once-per",
        default=None,
    )
    between: Hours | None = setting(
        ValueKind.HOURS,
        "start only within these hours, such as 01:00-06:00 or 'mon-fri 9am-5pm'",
        option="between",
        default=None,
    )
    wait_for: Argv | None = setting(
        ValueKind.ARGV,
        "when a run is due, wait until this command exits 0",
        option="wait-for",
        default=None,
    )
    group: str | None = setting(
        ValueKind.TEXT,
        "any name; jobs with the same group take turns, and never run together",
        option="group",
        default=None,
    )
    on_success: Argv | None = setting(
        ValueKind.ARGV,
        "a command to run after each success",
        option="on-success",
        default=None,
        can_fix_trouble=False,
    )
    overdue_after_seconds: int = setting(
        ValueKind.DURATION,
        "notify you if there is still no success this long after a run was due; with "
        "unlimited, you are not notified of skipped runs either",
        option="overdue-after",
        default=3 * 86_400,
        minimum=1,
        can_fix_trouble=False,
    )
    notify: bool = setting(
        ValueKind.FLAG,
        "whether to notify you when the job fails or is overdue; on by default",
        option="notify",
        default=True,
        can_fix_trouble=False,
    )

    @property
    def is_boot_only(self) -> bool:
        """Whether the job runs after each boot, and has no other schedule."""
        return self.at_boot and self.schedule.kind == "never"

    @property
    def is_never_overdue(self) -> bool:
        """Whether the job may go without a success forever, so skips are no trouble."""
        return self.overdue_after_seconds >= UNLIMITED

    @property
    def needs_machine_zone(self) -> bool:
        """Whether the job's schedule, periods or hours follow the machine's zone."""
        if self.schedule.local_part:
            return True
        return bool(self.once_per or self.between) and self.schedule.zone is None

    def has_same_check(self, other: "JobSpec") -> bool:
        """Return whether both specs have the same ``wait_for``, ``cwd`` and ``env``."""
        ours = self.wait_for, self.cwd, self.env
        return ours == (other.wait_for, other.cwd, other.env)


# The declaration of each JobSpec field that was made by setting(), by field name.
SETTINGS: dict[str, Setting] = {
    field.name: field.metadata["setting"]
    for field in fields(JobSpec)
    if "setting" in field.metadata
}
# The names of the fields that hold a command.
ARGV_FIELDS = [
    name for name, declared in SETTINGS.items() if declared.value_kind is ValueKind.ARGV
]

# The limits that the CLI gives a job by default: it runs however late it is, may take a
# day, and is never auto-disabled. The fields' own defaults are stricter, since the
# clients of version 0.1 rely on them.
PERSISTENT_LIMITS = {
    "max_lateness_seconds": UNLIMITED,
    "timeout_seconds": 86_400,
    "max_consecutive_failures": 0,
}
