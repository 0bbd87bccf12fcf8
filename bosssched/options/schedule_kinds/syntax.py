"""The base class of the schedule syntaxes, and the options that several of them use."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from bosssched.options.value_parsing import JsonObject

# The reason why a job file can't use a value such as 'tomorrow'.
DEPENDS_ON_APPLY_TIME = "would mean something else each time the file is applied"


class Option(NamedTuple):
    """An option of ``add`` and ``update``, which is also a key of a job file."""

    key: str  # Its name in a job file, such as by_hand for --by-hand.
    help: str
    metavar: str | None = None  # An option without a metavar is a flag.
    convert: Callable[[str], object] = str  # Parses the value, as argparse's type does.
    is_repeated: bool = False  # Whether it may be given several times.
    table_keys: tuple[str, ...] = ()  # In TOML, a value may be a table with these keys.
    needs: tuple[str, ...] = ()  # The keys of the options that it must be given with.
    job_file_error: str | None = None  # Why a job file can't use it, if it can't.


AT = Option(
    "at",
    "with --every, the time of day, such as 02:30, which may be repeated; without "
    "it, run once, at a time such as 5pm, 'tomorrow 9:30' or '2027-03-01 09:00'",
    "TIME",
    is_repeated=True,
)
TZ = Option(
    "tz",
    "a time zone such as Europe/Berlin (default: local, which is the machine's)",
    "ZONE",
)


class ScheduleSyntax:
    """One way to say with options when a job runs, such as ``--every day --at 9am``.

    An instance holds the options that the user gave.
    """

    # The option that selects this syntax, and the others that may be given with it.
    main_option: ClassVar[Option]
    extra_options: ClassVar[tuple[Option, ...]] = ()
    # The kinds of schedule that to_options accepts.
    kinds: ClassVar[tuple[str, ...]] = ()
    # The placeholder in doctor's advice to run a job less often, as in --every LONGER.
    less_often_placeholder: ClassVar[str] = "LESS_OFTEN"

    def __init__(
        self, options: Mapping[str, Any], format_key: Callable[[str], str]
    ) -> None:
        # The given options by key. One that may be repeated has a list of values.
        self.options = options
        # Formats a key for a message as the user wrote it: by_hand, or --by-hand.
        self.format_key = format_key

    def matches(self) -> bool:
        """Return whether the given options are in this syntax.

        Syntaxes that share a main option override this, to look at that option's value
        or at the other options.
        """
        return self.main_option.key in self.options

    def to_schedule(self, zone: str | None) -> JsonObject:
        """Return the schedule that the options describe, or raise UsageError.

        A *zone* of None is left out of the schedule, so that an updated job keeps its
        own.
        """
        raise NotImplementedError

    @classmethod
    def to_options(cls, schedule: JsonObject) -> JsonObject | None:
        """Return the options that give exactly *schedule* in this syntax, or None."""
        raise NotImplementedError

    def explain_conflict(self, key: str) -> str:
        """Return the error message for the option *key*, which this syntax rejects."""
        main_option = self.format_key(self.main_option.key)
        message = f"{self.format_key(key)} can't be used with {main_option}"
        if key == "after":
            once_per = self.format_key("once_per")
            message += f"; to follow that job only weekly, say, use {once_per} week"
        return message

    def has_strict_defaults(self) -> bool:
        """Return whether a job that is added with these options gets the strict limits.

        The strict limits are the defaults of a job sent as JSON. The forms that version
        0.1 accepted get them, because scripts written for that version rely on them.
        """
        return False

    def needs_zone(self) -> bool:
        """Return whether ``to_schedule`` must know the job's zone to find the date."""
        return False

    def sets_days(self) -> bool:
        """Return whether the options name days, so an update keeps the job's times."""
        return False

    def find_job_file_error(self) -> str | None:
        """Return why a job file can't use these options, or None if it can.

        A file can't use options that would mean something else at each ``apply``.
        """
        return None

    def check_update(self, fetch_schedule: Callable[[], JsonObject]) -> None:
        """Raise UsageError if updating a job with these options is probably a mistake.

        *fetch_schedule* returns the job's current schedule.
        """
