"""The rows that begin with ``--every``."""

import re
from argparse import ArgumentTypeError
from datetime import time

from bosssched.cron.local_times import DAY_SECONDS
from bosssched.errors import UsageError
from bosssched.model.schedule import LOCAL
from bosssched.model.schedule.zoned import in_days_or_weeks
from bosssched.options import values, words
from bosssched.options.schedule_kinds.builders import (
    cron,
    crons,
    in_zone,
    interval,
    members_of,
    unless_local,
)
from bosssched.options.schedule_kinds.syntax import AT, OF_THE_MOMENT, TZ, Option, Row
from bosssched.options.values import Data
from bosssched.text import UNLIMITED, did_you_mean, exact_span, quoted

EVERY = Option(
    "every", "45m, '2 weeks', hour, day, week, month, weekdays or 'mon thu'", "PERIOD"
)
FROM = Option(
    "from",
    "with --every N days or weeks and --at, the first day: tomorrow, fri or a date",
    "DAY",
    needs=("every", "at"),
)

_HOURLY = "0 * * * *"
_DAY_FIELDS = {"day": "* * *", "week": "* * 1", "month": "1 * *"}
_WEEKDAYS = "* * 1-5"


class _Every(Row):
    leader = EVERY

    @property
    def period(self) -> str:
        return words.period(self.given.get("every", ""))

    def seconds(self) -> int | None:
        """The period's length, if it is a duration."""
        try:
            return words.duration(self.given.get("every", ""))
        except ArgumentTypeError:
            return None

    def times(self) -> list[time]:
        with values.of_option(self.spell("at"), UsageError):
            return [*map(words.time_of_day, self.given.get("at", ["00:00"]))]

    def unknown(self) -> UsageError:
        """The nearest word to one with a number in it would be another schedule."""
        known = [*words.PERIODS, *words.PERIODS.values(), *words.PARTS_OF_A_WEEK]
        is_a_word = self.period.isalpha()
        hint = did_you_mean(self.period, [*known, *words.DAYS]) if is_a_word else ""
        if words.may_be_months(self.given["every"]):
            hint = f"; {words.MONTHS_OR_MINUTES}"
        return UsageError(
            f"{self.spell('every')}: {quoted(self.given['every'])} is not a duration "
            "such as '15 min' or '2 weeks', nor hour, day, week, month, or days "
            f"such as weekdays or 'mon thu'{hint}"
        )


class EveryNDays(_Every):
    """``--every '2 weeks' --at 17:00 --from fri``"""

    companions, kinds, less_often = (AT, FROM, TZ), ("days",), "LONGER"

    def is_meant(self) -> bool:
        return "at" in self.given and self._days() > 0

    def read(self, zone: str | None) -> Data:
        times = self.times()
        readings = [t.isoformat("seconds" if t.second else "minutes") for t in times]
        schedule = {"kind": "days", "days": self._days(), "times": readings}
        if "from" in self.given:
            clocks = values.zone(zone or LOCAL, self.spell("tz"))
            with values.of_option(self.spell("from"), UsageError):
                day = words.first_day(self.given["from"], times, clocks)
            schedule["first_day"] = day.isoformat()
        return schedule | in_zone(zone)

    @classmethod
    def write(cls, schedule: Data) -> Data:
        options = {"every": in_days_or_weeks(schedule["days"]), "at": schedule["times"]}
        if first_day := schedule.get("first_day"):
            options["from"] = first_day
        elif options["every"].isalpha():  # A word alone would read as a cron schedule.
            options["every"] = f"1 {options['every']}"
        return options | unless_local(schedule["tz"])

    def reads_the_zone(self) -> bool:
        return words.depends_on_now(self.given.get("from", ""))

    def refusal_in_a_file(self) -> str | None:
        if not self.reads_the_zone():
            return None
        day = quoted(self.given["from"])
        return f"from: {day} {OF_THE_MOMENT}; give a date, such as 2027-03-01"

    def _days(self) -> int:
        """The period in whole days, or else 0. A word counts only from a first day."""
        if "from" in self.given and self.period in ("day", "week"):
            return 1 if self.period == "day" else 7
        days, rest = divmod(self.seconds() or 0, DAY_SECONDS)
        return 0 if rest else days


class EveryInterval(_Every):
    """``--every 45m``"""

    kinds, less_often = ("every",), "LONGER"

    def is_meant(self) -> bool:
        return self.seconds() is not None

    def read(self, zone: str | None) -> Data:
        if not 0 < (seconds := self.seconds() or 0) < UNLIMITED:
            every = self.spell("every")
            raise UsageError(f"{every} must be above 0 and below 68 years")
        return interval(seconds)

    @classmethod
    def write(cls, schedule: Data) -> Data:
        return {"every": exact_span(schedule["seconds"])}

    def sets_days(self) -> bool:
        """``2 weeks`` and ``2d`` count days, but ``48h`` stays an interval."""
        return bool(re.fullmatch(r"([0-9]+ ?[dw][a-z]* ?)+", self.period))

    def name(self) -> str:
        every, at = self.spell("every"), self.spell("at")
        return f"an interval; for a time of day, give {every} whole days, with {at}"


class EveryHour(_Every):
    """``--every hour``"""

    companions, kinds = (TZ,), ("cron",)

    def is_meant(self) -> bool:
        return self.period == "hour"

    def read(self, zone: str | None) -> Data:
        return cron(_HOURLY, zone)

    @classmethod
    def write(cls, schedule: Data) -> Data | None:
        if schedule["expr"] != _HOURLY:
            return None
        return {"every": "hour"} | unless_local(schedule["tz"])

    def name(self) -> str:
        return f"{self.spell('every')} hour; use {self.spell('cron')}"


class EveryDay(_Every):
    """``--every day --at 02:30``, and likewise for some days of a week or a month."""

    companions, kinds = (AT, TZ), ("cron", "any")

    def read(self, zone: str | None) -> Data:
        days = self._day_fields()
        expressions = [f"{words.cron_fields(each)} {days}" for each in self.times()]
        return crons(self.spell("at"), expressions, zone)

    @classmethod
    def write(cls, schedule: Data) -> Data | None:
        """Guess from the first expression, and see whether that reads back right."""
        members = members_of(schedule)
        pattern = r"(?a)(\d\d?) (\d\d?) (\S+ \* (\S+))"
        found = [m for each in members if (m := re.fullmatch(pattern, each["expr"]))]
        if not found:
            return None
        periods = {"* * *": "day", _WEEKDAYS: "weekday", "1 * *": "month"}
        names = (words.DAYS[int(n)][:3] for n in re.findall("[0-6]", found[0][4]))
        guess: Data = {"every": periods.get(found[0][3]) or ",".join(names)}
        if (times := [f"{m[2]:0>2}:{m[1]:0>2}" for m in found]) != ["00:00"]:
            guess["at"] = times
        zone = members[0]["tz"]
        try:
            is_right = cls(guess, str).read(zone) == schedule
        except UsageError:
            return None
        return guess | unless_local(zone) if is_right else None

    def sets_days(self) -> bool:
        return True

    def name(self) -> str:
        self._day_fields()  # A period that is unknown is the first thing to mend.
        return f"days of the week or the month; give {self.spell('every')} N weeks"

    def _day_fields(self) -> str:
        if self.period in _DAY_FIELDS:
            return _DAY_FIELDS[self.period]
        if (numbers := words.days_of_the_week(self.period)) is None:
            raise self.unknown()
        # A list of all five days stays a list, as stored jobs have it.
        is_range = numbers == [1, 2, 3, 4, 5] and "," not in self.period
        return _WEEKDAYS if is_range else f"* * {','.join(map(str, numbers))}"
