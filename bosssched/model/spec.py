"""The JobSpec class, which holds the settings that a user gives a job.

A setting's JSON, limits, option and TOML key all follow from its declaration here. A
new setting also needs a line in ``reply_types``, and a test fails until it has one. A
new ``ValueKind`` needs parsers in ``options.job_options`` and ``jobfile.reading``.
"""

from attrs import Factory, fields, frozen

from bosssched.model.fields import Setting, ValueKind, setting
from bosssched.model.hours import Hours
from bosssched.model.period import Period
from bosssched.model.schedule import Never, Schedule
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
        "what to call it",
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
        "where it runs; your home directory if not given",
        option="cwd",
        default=None,
        always_written=True,
    )
    env: dict[str, str] = setting(
        ValueKind.VARIABLES,
        "set a variable; NAME alone copies this shell's value",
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
        "skip a slot that is later than this",
        option="max-lateness",
        default=3600,
        always_written=True,
    )
    kill_grace_seconds: int = setting(
        ValueKind.DURATION,
        "from SIGTERM to SIGKILL",
        option="kill-grace",
        default=10,
        can_fix_trouble=False,
        always_written=True,
    )
    delete_after_success: bool = setting(
        ValueKind.FLAG,
        "remove a one-shot once it has succeeded",
        option="delete-after-success",
        default=False,
        can_fix_trouble=False,
        always_written=True,
    )
    enabled: bool = True  # A disabled job runs only by hand.
    on_failure: Argv | None = setting(
        ValueKind.ARGV,
        "a command to run when it keeps failing or being skipped",
        option="on-failure",
        default=None,
        can_fix_trouble=False,
        always_written=True,
    )
    max_consecutive_failures: int = setting(
        ValueKind.NUMBER,
        "disable it after N failures in a row; 0 for never",
        option="max-failures",
        default=5,
        can_fix_trouble=False,
        always_written=True,
    )
    on_failure_after: int = setting(
        ValueKind.NUMBER,
        "run --on-failure at the Nth failure or skip in a row",
        option="on-failure-after",
        default=2,
        minimum=1,
        can_fix_trouble=False,
    )
    skip_exit_code: int | None = setting(
        ValueKind.NUMBER,
        'the exit code that means "not now"',
        option="skip-exit-code",
        default=None,
        minimum=1,
        maximum=255,
    )
    success_exit_codes: tuple[int, ...] = setting(
        ValueKind.NUMBERS,
        "another exit code that means success",
        option="success-exit-code",
        default=(),
        maximum=255,
    )
    at_boot: bool = setting(
        ValueKind.FLAG, "run once after each boot too", option="at-boot", default=False
    )
    once_per: Period | None = setting(
        ValueKind.PERIOD,
        "after a success, don't run again until the next day, week or month",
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
        "hold a due slot until this command exits 0",
        option="wait-for",
        default=None,
    )
    group: str | None = setting(
        ValueKind.TEXT,
        "never run together with another job of this group",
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
        "call it trouble when a slot has had no success for this long; with "
        "unlimited, skipped runs are no trouble either",
        option="overdue-after",
        default=3 * 86_400,
        minimum=1,
        can_fix_trouble=False,
    )
    notify: bool = setting(
        ValueKind.FLAG,
        "tell the notifier of its trouble",
        option="notify",
        default=True,
        can_fix_trouble=False,
    )

    @property
    def is_boot_only(self) -> bool:
        """Whether the job runs after each boot, and has no other schedule."""
        return self.at_boot and isinstance(self.schedule, Never)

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
