"""The table of the kinds of schedule, which is all that the CLI knows of them.

A row is one way to say when a job runs. It declares its options, reads them into a
schedule, and writes a schedule back as options. The command line, job files and
``export`` all go by ``ROWS``, so a new kind of schedule is one row here.
"""

import re
import time
from argparse import ArgumentTypeError
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from attrs import frozen

from bosssched.cli import values
from bosssched.cli.arguments import duration
from bosssched.cli.command import UsageError
from bosssched.cli.values import Data
from bosssched.cron import parse_schedule
from bosssched.model.instant import SECOND, ceil_seconds, format_instant
from bosssched.model.schedule import LOCAL, MOST_IN_ANY
from bosssched.text import UNLIMITED, did_you_mean, exact_span, quoted

OF_THE_MOMENT = "depends on the moment at which the file is applied"

_PERIODS = {"day": "* * *", "weekday": "* * 1-5", "week": "* * 1", "month": "1 * *"}
# For these words, the nearest spelling would be another schedule, or there is none.
_OTHER_WORDS = {"minute": "1m", "mon-fri": "weekday", "weekend": "sat,sun"}
_HOURLY = "0 * * * *"
_DAYS = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
_TIME_OF_DAY = re.compile(r"\s*(\d\d?):(\d\d)(?::(\d\d))?\s*", re.ASCII)


# Schedules as the daemon takes them, for the rows and for the importers.

NEVER: Data = {"kind": "never"}


def cron(expr: str, zone: str | None) -> Data:
    """With no zone, a job that is updated keeps its own."""
    return {"kind": "cron", "expr": expr} | ({"tz": zone} if zone else {})


def any_of(members: list[Data]) -> Data:
    return {"kind": "any", "of": members}


def interval(seconds: int) -> Data:
    return {"kind": "every", "seconds": seconds}


def one_shot(at: str) -> Data:
    return {"kind": "at", "at": at}


def members_of(schedule: Data) -> list[Data]:
    """The schedules that this one is made of, which for most is only itself."""
    members: list[Data] = schedule.get("of", [schedule])
    return members


@frozen
class Option:
    """An option of ``add`` and ``update``, which is also a key of a job file."""

    key: str
    help: str
    metavar: str | None = None  # An option without one is a flag.
    convert: Callable[[str], object] = str
    is_repeated: bool = False
    table_keys: tuple[str, ...] = ()  # In a file, a value may be a table of these.
    refusal_in_a_file: str | None = None


EVERY = Option("every", "45m, hour, day, weekday, week, month or mon,thu", "PERIOD")
AT = Option(
    "at",
    "with --every, a time of day, which may be repeated; alone, once: at 17:00, in "
    "RFC 3339, or at '2027-03-01 09:00' with --tz",
    "AT",
    is_repeated=True,
)
CRON = Option(
    "cron",
    "on this schedule, in local time if no --tz; may be repeated",
    "EXPR",
    is_repeated=True,
    table_keys=("expr", "tz"),
)
IN = Option(
    "in",
    "once, after TIME",
    "TIME",
    convert=duration,
    refusal_in_a_file=f"it {OF_THE_MOMENT}; give 'at' a date and a time",
)
BY_HAND = Option("by_hand", "on no schedule: only with run-now")
TZ = Option("tz", "an IANA zone, or 'local' to follow the machine's", "ZONE")


@frozen
class Row:
    """One way to say when a job runs. An instance holds the options that were given.

    *given* has text, or a list of it for an option that may be repeated. *spell*
    gives a key as its user knows it: ``by_hand`` or ``--by-hand``.
    """

    leader: ClassVar[Option]  # The option that asks for this row.
    companions: ClassVar[tuple[Option, ...]] = ()  # The others that may go with it.
    kinds: ClassVar[tuple[str, ...]] = ()  # The model's kinds that it can write.
    less_often: ClassVar[str] = "LESS_OFTEN"  # What doctor has a user fill in.

    given: Mapping[str, Any]
    spell: Callable[[str], str]

    def is_meant(self) -> bool:
        """Rows that share a leader go by its value, or by their companions."""
        return self.leader.key in self.given

    def read(self, zone: str | None) -> Data:
        """The schedule that the options give. Raises UsageError if they give none."""
        raise NotImplementedError

    @classmethod
    def write(cls, schedule: Data) -> Data | None:
        """The options that give exactly this schedule, if this row has any."""
        raise NotImplementedError

    def name(self) -> str:
        """What to call it in the refusal of another row's companion."""
        return self.spell(self.leader.key)

    def is_original(self) -> bool:
        """Whether version 0.1 took these options, whose callers expect its limits."""
        return False

    def refusal_in_a_file(self) -> str | None:
        """Why these options would mean something else at each ``apply``, if so."""
        return None

    def check_change(self, stored: Callable[[], Data]) -> None:
        """Refuse an update that is likely a slip. *stored* fetches the old schedule."""


class _Every(Row):
    leader = EVERY

    @property
    def period(self) -> str:
        """The value of ``--every``, in the case in which it was typed."""
        return str(self.given.get("every", "")).strip()

    def unknown(self, period: str) -> UsageError:
        meant = _OTHER_WORDS.get(period.removesuffix("s"))
        choices = [meant] if meant else ["hour", *_PERIODS, *_DAYS]
        nearest = did_you_mean(meant or period, choices)
        return UsageError(
            f"{self.spell('every')}: {quoted(period)} is not a duration such as 45m, "
            f"hour, day, weekday, week, month, or days such as mon,thu{nearest}"
        )


class EveryInterval(_Every):
    """``--every 45m``"""

    kinds, less_often = ("every",), "LONGER"

    def is_meant(self) -> bool:
        return self.period[:1].isdigit()

    def read(self, zone: str | None) -> Data:
        try:
            seconds = duration(self.period)  # It refuses "1M", which may mean a month.
        except ArgumentTypeError:
            raise self.unknown(self.period) from None
        if not 0 < seconds < UNLIMITED:
            every = self.spell("every")
            raise UsageError(f"{every} must be above 0 and below 68 years")
        return interval(seconds)

    @classmethod
    def write(cls, schedule: Data) -> Data:
        return {"every": exact_span(schedule["seconds"])}

    def name(self) -> str:
        return f"an interval; for a time of day, use {self.spell('every')} day"


class EveryHour(_Every):
    """``--every hour``"""

    companions, kinds = (TZ,), ("cron",)

    def is_meant(self) -> bool:
        return self.period.lower() == "hour"

    def read(self, zone: str | None) -> Data:
        return cron(_HOURLY, zone)

    @classmethod
    def write(cls, schedule: Data) -> Data | None:
        if schedule["expr"] != _HOURLY:
            return None
        return {"every": "hour"} | _unless_local(schedule["tz"])

    def name(self) -> str:
        return f"{self.spell('every')} hour; use {self.spell('cron')}"


class EveryDay(_Every):
    """``--every day --at 02:30``, and likewise for some days of a week or a month."""

    companions, kinds = (AT, TZ), ("cron", "any")

    def read(self, zone: str | None) -> Data:
        at, period = self.spell("at"), self.period.lower()
        days = _PERIODS.get(period) or f"* * {self._days_of_the_week(period)}"
        times = [_time_fields(at, each) for each in self.given.get("at", ["00:00"])]
        return _crons(at, [f"{each} {days}" for each in times], zone)

    @classmethod
    def write(cls, schedule: Data) -> Data | None:
        """Guess from the first expression, and see whether that reads back right."""
        members = members_of(schedule)
        pattern = r"(?a)(\d\d?) (\d\d?) (\S+ \* (\S+))"
        found = [m for each in members if (m := re.fullmatch(pattern, each["expr"]))]
        if not found:
            return None
        periods = {days: name for name, days in _PERIODS.items() if name != "week"}
        names = (_DAYS[int(number)][:3] for number in re.findall("[0-6]", found[0][4]))
        guess: Data = {"every": periods.get(found[0][3]) or ",".join(names)}
        if (times := [f"{m[2]:0>2}:{m[1]:0>2}" for m in found]) != ["00:00"]:
            guess["at"] = times
        zone = members[0]["tz"]
        try:
            is_right = cls(guess, str).read(zone) == schedule
        except UsageError:
            return None
        return guess | _unless_local(zone) if is_right else None

    def _days_of_the_week(self, text: str) -> str:
        numbers = set()
        for name in re.split(r"\s*,\s*", text):
            day = next((day for day in _DAYS if day.startswith(name)), None)
            if day is None or len(name) < 3:
                raise self.unknown(name)
            numbers.add(_DAYS.index(day))
        return ",".join(map(str, sorted(numbers)))


class OnCron(Row):
    """``--cron '0 9 1,15 * *'``"""

    leader, companions, kinds = CRON, (TZ,), ("cron", "any")

    def read(self, zone: str | None) -> Data:
        if "@reboot" in self.given["cron"]:
            raise UsageError(f"in place of @reboot, use {self.spell('at_boot')}")
        return _crons(self.spell("cron"), self.given["cron"], zone)

    @classmethod
    def write(cls, schedule: Data) -> Data:
        members = members_of(schedule)
        expressions, zone = [each["expr"] for each in members], members[0]["tz"]
        if _crons("cron", expressions, zone) == schedule:
            return {"cron": expressions} | _unless_local(zone)
        return {"cron": [{"expr": each["expr"], "tz": each["tz"]} for each in members]}

    def is_original(self) -> bool:
        return self.given.get("tz") not in (None, LOCAL)


class OnceIn(Row):
    """``--in 20m``. It writes nothing, since only the time that it gave is stored."""

    leader, companions = IN, (TZ,)

    def read(self, zone: str | None) -> Data:
        if self.given["in"] >= UNLIMITED:
            raise UsageError(f"{self.name()} is too far ahead; use {self.spell('at')}")
        return one_shot(format_instant((_now() + self.given["in"]) * SECOND))


class ByHand(Row):
    """``--by-hand``"""

    leader, kinds = BY_HAND, ("never",)

    def read(self, zone: str | None) -> Data:
        return NEVER

    @classmethod
    def write(cls, schedule: Data) -> Data:
        return {"by_hand": True}


class OnceAt(Row):
    """``--at 17:00`` or ``--at 2027-03-01T09:00Z``"""

    leader, companions, kinds = AT, (TZ,), ("at",)

    def read(self, zone: str | None) -> Data:
        at, every = self.spell("at"), self.spell("every")
        if len(self.given["at"]) != 1:
            raise UsageError(f"{at} takes several times only with {every}")
        zone = self.given.get("tz")  # A date with no offset gets no zone by default.
        return one_shot(single_time(at, self.given["at"][0], zone, self.spell("tz")))

    @classmethod
    def write(cls, schedule: Data) -> Data:
        return {"at": [schedule["at"]]}

    def is_original(self) -> bool:
        return any(map(values.has_offset, self.given["at"]))

    def refusal_in_a_file(self) -> str | None:
        if not self._lacks_a_date():
            return None
        return f'at: a time alone {OF_THE_MOMENT}; add every = "day", or a date'

    def check_change(self, stored: Callable[[], Data]) -> None:
        # Whoever gives a daily job a time of day most likely wants to move it.
        if self._lacks_a_date() and stored()["kind"] not in ("at", "never"):
            raise UsageError(
                "--at alone would make this job run only once; to move its time, give "
                "--every too, and for a single run, give a date"
            )

    def _lacks_a_date(self) -> bool:
        return any(map(_TIME_OF_DAY.fullmatch, self.given["at"]))


# Options are read by the first row that is meant, so a row stands above those that
# it is a special case of. A schedule is written by the first row that can.
ROWS: tuple[type[Row], ...] = (
    EveryInterval,
    EveryHour,
    EveryDay,
    OnCron,
    OnceIn,
    ByHand,
    OnceAt,
)


def single_time(option: str, text: str, zone: str | None, tz_option: str) -> str:
    """*text* in RFC 3339. A time of day is the next one, by default a local one."""
    if _TIME_OF_DAY.fullmatch(text):
        daily = f"{_time_fields(option, text)} * * *"
        zone = values.zone_name(zone or LOCAL, tz_option)
        return format_instant(parse_schedule(daily, zone).next(_now()) * SECOND)
    zone = zone and values.zone_name(zone, tz_option)
    return format_instant(values.moment(option, text, zone))


def _time_fields(option: str, text: str) -> str:
    """A time of day as the fields of a cron expression that come before the days."""
    if found := _TIME_OF_DAY.fullmatch(text):
        hour, minute, second = map(int, found.groups("0"))
        if hour < 24 and minute < 60 and second < 60:
            return f"{second} {minute} {hour}" if second else f"{minute} {hour}"
    raise UsageError(
        f"{option}: {quoted(text)} is not a time of day from 00:00 to 23:59"
    )


def _crons(option: str, items: Sequence[str | Data], zone: str | None) -> Data:
    """An item that is a table has its own zone, and always makes an ``any``."""
    if not 0 < len(items) <= MOST_IN_ANY:
        raise UsageError(f"{option} takes 1 to {MOST_IN_ANY} values")
    members = [
        cron(item, zone) if isinstance(item, str) else cron(item["expr"], item["tz"])
        for item in items
    ]
    is_single = len(items) == 1 and isinstance(items[0], str)
    return members[0] if is_single else any_of(members)


def _unless_local(zone: str) -> Data:
    return {} if zone == LOCAL else {"tz": zone}


def _now() -> int:
    return ceil_seconds(time.time_ns())
