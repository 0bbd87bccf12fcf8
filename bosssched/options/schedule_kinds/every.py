"""The schedule syntaxes whose main option is ``--every``."""

import re
from argparse import ArgumentTypeError
from datetime import time

from bosssched.cron.local_times import DAY_SECONDS
from bosssched.errors import UsageError
from bosssched.model import time_words
from bosssched.model.schedule import LOCAL
from bosssched.options import time_parsing, value_parsing
from bosssched.options.schedule_kinds.builders import (
    build_cron,
    build_cron_or_any,
    build_interval,
    build_tz_field,
    build_tz_option,
    get_members,
)
from bosssched.options.schedule_kinds.syntax import (
    AT,
    DEPENDS_ON_APPLY_TIME,
    TZ,
    Option,
    ScheduleSyntax,
)
from bosssched.options.value_parsing import JsonObject
from bosssched.text import UNLIMITED, did_you_mean, format_exact_duration, quote_text

EVERY = Option(
    "every",
    "at an interval such as 45m or '2 weeks'; or every hour, day, week (Monday), "
    "month (the 1st) or weekday; or on days such as 'mon thu'",
    "PERIOD",
)
FROM = Option(
    "from",
    "the first day of a schedule such as --every '2 weeks' --at 17:00: tomorrow, "
    "fri or a date",
    "DAY",
    needs=("every", "at"),
)

_HOURLY = "0 * * * *"
# Cron's day, month and weekday fields. A week starts on Monday.
_DAY_FIELDS = {"day": "* * *", "week": "* * 1", "month": "1 * *"}
_WEEKDAYS = "* * 1-5"
_WEEKS_PER_MONTH = 365.25 / 12 / 7


class _EverySyntax(ScheduleSyntax):
    """The parsing of ``--every`` and ``--at`` that these syntaxes share."""

    main_option = EVERY

    @property
    def period(self) -> str:
        """The value of ``--every``, in lower case and with ``day`` for ``daily``."""
        return time_parsing.normalize_period(self.options.get("every", ""))

    def parse_seconds(self) -> int | None:
        """Return ``--every`` in seconds, or None if it is not a duration."""
        try:
            return time_parsing.parse_duration(self.options.get("every", ""))
        except ArgumentTypeError:
            return None

    def parse_times(self) -> list[time]:
        """Return the times of day given with ``--at``, or else midnight."""
        with value_parsing.name_option_in_errors(self.format_key("at")):
            return [
                *map(time_parsing.parse_time_of_day, self.options.get("at", ["00:00"]))
            ]

    def build_unknown_period_error(self) -> UsageError:
        """Return the error for a value of ``--every`` that is not understood."""
        every, value = self.format_key("every"), quote_text(self.options["every"])
        if months := time_parsing.count_months(self.period):
            advice = self._suggest_for_months(months)
            return UsageError(f"{every} does not take {value}; {advice}")
        known = [
            *time_parsing.PERIODS,
            *time_parsing.PERIODS.values(),
            *time_words.PARTS_OF_A_WEEK,
        ]
        # Suggest nothing for "2 wekes": the nearest word, "week", is another schedule.
        is_word = self.period.isalpha()
        hint = (
            did_you_mean(self.period, [*known, *time_words.DAY_NAMES])
            if is_word
            else ""
        )
        if time_parsing.may_be_months(self.options["every"]):
            hint = f"; {time_parsing.MONTHS_OR_MINUTES_HINT}"
        return UsageError(
            f"{every}: {value} is not a duration such as '15 min' or '2 weeks', nor "
            f"hour, day, week, month, or days such as weekdays or 'mon thu'{hint}"
        )

    def _suggest_for_months(self, months: int) -> str:
        """Say which options run a job every so many *months*, or nearly so."""
        every, cron = self.format_key("every"), self.format_key("cron")
        if months == 1:
            return f"use {every} month"
        if 12 % months:  # Cron starts to count again each January.
            weeks = round(months * _WEEKS_PER_MONTH)
            return f"the nearest schedule is {every} '{weeks} weeks'"
        times = map(time_parsing.format_cron_time, self.parse_times())
        month_field = "1" if months == 12 else f"*/{months}"
        options = " ".join(f"{cron} '{at} 1 {month_field} *'" for at in times)
        when = (
            "1 January"
            if months == 12
            else f"the 1st, every {months} months from January"
        )
        return f"to run on {when}, use {options} instead"


class EveryNDays(_EverySyntax):
    """Every N days, at fixed times: ``--every '2 weeks' --at 17:00 --from fri``."""

    extra_options = (AT, FROM, TZ)
    kinds = ("days",)
    less_often_placeholder = "LONGER"

    def matches(self) -> bool:
        return "at" in self.options and self._count_days() > 0

    def to_schedule(self, zone: str | None) -> JsonObject:
        times = self.parse_times()
        time_texts = [t.isoformat("seconds" if t.second else "minutes") for t in times]
        schedule = {"kind": "days", "days": self._count_days(), "times": time_texts}
        if "from" in self.options:
            tz = value_parsing.parse_zone(zone or LOCAL, self.format_key("tz"))
            with value_parsing.name_option_in_errors(self.format_key("from")):
                day = time_parsing.parse_first_day(self.options["from"], times, tz)
            schedule["first_day"] = day.isoformat()
        return schedule | build_tz_field(zone)

    @classmethod
    def to_options(cls, schedule: JsonObject) -> JsonObject:
        options = {
            "every": time_words.format_days_or_weeks(schedule["days"]),
            "at": schedule["times"],
        }
        if first_day := schedule.get("first_day"):
            options["from"] = first_day
        elif options["every"].isalpha():
            # "day" or "week" alone would be parsed as a cron schedule.
            options["every"] = f"1 {options['every']}"
        return options | build_tz_option(schedule["tz"])

    def needs_zone(self) -> bool:
        return time_parsing.is_relative_to_now(self.options.get("from", ""))

    def find_job_file_error(self) -> str | None:
        if not self.needs_zone():
            return None
        day = quote_text(self.options["from"])
        return f"from: {day} {DEPENDS_ON_APPLY_TIME}; give a date, such as 2027-03-01"

    def _count_days(self) -> int:
        """Return the period in days, or 0 if it is not a whole number of days.

        The words ``day`` and ``week`` count only with ``--from``. Without that option,
        ``EveryDay`` parses them.
        """
        if "from" in self.options and self.period in ("day", "week"):
            return 1 if self.period == "day" else 7
        days, rest = divmod(self.parse_seconds() or 0, DAY_SECONDS)
        return 0 if rest else days


class EveryInterval(_EverySyntax):
    """At a fixed interval: ``--every 45m``."""

    kinds = ("every",)
    less_often_placeholder = "LONGER"

    def matches(self) -> bool:
        return self.parse_seconds() is not None

    def to_schedule(self, zone: str | None) -> JsonObject:
        if not 0 < (seconds := self.parse_seconds() or 0) < UNLIMITED:
            every = self.format_key("every")
            raise UsageError(f"{every} must be above 0 and below 68 years")
        return build_interval(seconds)

    @classmethod
    def to_options(cls, schedule: JsonObject) -> JsonObject:
        return {"every": format_exact_duration(schedule["seconds"])}

    def sets_days(self) -> bool:
        """Return True for days or weeks, as in ``2d``, but not for ``48h``."""
        return bool(re.fullmatch(r"([0-9]+ ?[dw][a-z]* ?)+", self.period))

    def explain_conflict(self, key: str) -> str:
        every, at, cron, tz = map(self.format_key, ("every", "at", "cron", "tz"))
        if key == "at":
            return f"{at} needs a period of whole days, such as {every} '2 days'"
        if key == "tz":
            return (
                f"an interval has no time zone; to use {tz}, give a period of whole "
                f"days and {at}, or an expression such as {cron} '*/5 * * * *'"
            )
        return super().explain_conflict(key)


class EveryHour(_EverySyntax):
    """At the start of each hour: ``--every hour``."""

    extra_options = (TZ,)
    kinds = ("cron",)

    def matches(self) -> bool:
        return self.period == "hour"

    def to_schedule(self, zone: str | None) -> JsonObject:
        return build_cron(_HOURLY, zone)

    @classmethod
    def to_options(cls, schedule: JsonObject) -> JsonObject | None:
        if schedule["expr"] != _HOURLY:
            return None
        return {"every": "hour"} | build_tz_option(schedule["tz"])

    def explain_conflict(self, key: str) -> str:
        if key != "at":
            return super().explain_conflict(key)
        every, at, cron = map(self.format_key, ("every", "at", "cron"))
        return (
            f"{at} can't be used with {every} hour; for a quarter past each hour, say, "
            f"use {cron} '15 * * * *'"
        )


class EveryDay(_EverySyntax):
    """Daily, or on some days of the week or month: ``--every day --at 02:30``.

    This syntax takes every value of ``--every`` that the others don't match.
    """

    extra_options = (AT, TZ)
    kinds = ("cron", "any")

    def to_schedule(self, zone: str | None) -> JsonObject:
        days = self._build_day_fields()
        expressions = [
            f"{time_parsing.format_cron_time(time_of_day)} {days}"
            for time_of_day in self.parse_times()
        ]
        return build_cron_or_any(self.format_key("at"), expressions, zone)

    @classmethod
    def to_options(cls, schedule: JsonObject) -> JsonObject | None:
        """Guess the options, and return them only if they give *schedule* back."""
        members = get_members(schedule)
        # Such as "30 2 * * 1,4": one time of day, in every month.
        pattern = (
            r"(?a)(?P<minute>\d\d?) (?P<hour>\d\d?) (?P<days>\S+ \* (?P<weekdays>\S+))"
        )
        matches = (re.fullmatch(pattern, member["expr"]) for member in members)
        found = [match for match in matches if match]
        if not found:
            return None
        periods = {"* * *": "day", _WEEKDAYS: "weekday", "1 * *": "month"}
        weekdays = re.findall("[0-6]", found[0]["weekdays"])
        names = (time_words.DAY_NAMES[int(number)][:3] for number in weekdays)
        guess: JsonObject = {"every": periods.get(found[0]["days"]) or ",".join(names)}
        times = [f"{match['hour']:0>2}:{match['minute']:0>2}" for match in found]
        if times != ["00:00"]:
            guess["at"] = times
        zone = members[0]["tz"]
        try:
            is_same = cls(guess, str).to_schedule(zone) == schedule
        except UsageError:
            return None
        return guess | build_tz_option(zone) if is_same else None

    def sets_days(self) -> bool:
        return True

    def explain_conflict(self, key: str) -> str:
        if key != "from":
            return super().explain_conflict(key)
        self._build_day_fields()  # If the period is unknown, raise that error instead.
        first_day, every = self.format_key("from"), self.format_key("every")
        return f"{first_day} needs a number of days or weeks, such as {every} '2 weeks'"

    def _build_day_fields(self) -> str:
        """Return cron's day, month and weekday fields for the period, or raise."""
        if self.period in _DAY_FIELDS:
            return _DAY_FIELDS[self.period]
        if (numbers := time_words.parse_weekdays(self.period)) is None:
            raise self.build_unknown_period_error()
        # "mon,tue,wed,thu,fri" stays a list, so that it matches a job stored that way.
        is_range = numbers == [1, 2, 3, 4, 5] and "," not in self.period
        return _WEEKDAYS if is_range else f"* * {','.join(map(str, numbers))}"
