"""The syntaxes ``--cron``, ``--in``, ``--at``, ``--after`` and ``--by-hand``."""

import time
from collections.abc import Callable

from bosssched.errors import UsageError
from bosssched.model.instant import SECOND, ceil_seconds, format_instant
from bosssched.model.schedule import LOCAL
from bosssched.options import time_parsing, value_parsing
from bosssched.options.schedule_kinds.builders import (
    NEVER,
    build_cron_or_any,
    build_one_shot,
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
from bosssched.text import UNLIMITED, quote_text

CRON = Option(
    "cron",
    "on a cron expression, such as '0 9 * * mon-fri'; may be repeated",
    "EXPR",
    is_repeated=True,
    table_keys=("expr", "tz"),
)
IN = Option(
    "in",
    "once, after a delay such as 20m",
    "DURATION",
    convert=time_parsing.parse_duration,
    job_file_error=f"it {DEPENDS_ON_APPLY_TIME}; give 'at' a date and a time",
)
AFTER = Option("after", "each time the job with this id has succeeded", "ID")
BY_HAND = Option("by_hand", "only when you use 'run-now'")


class OnCron(ScheduleSyntax):
    """On one or more cron expressions: ``--cron '0 9 1,15 * *'``."""

    main_option = CRON
    extra_options = (TZ,)
    kinds = ("cron", "any")

    def to_schedule(self, zone: str | None) -> JsonObject:
        if "@reboot" in self.options["cron"]:
            raise UsageError(f"in place of @reboot, use {self.format_key('at_boot')}")
        return build_cron_or_any(self.format_key("cron"), self.options["cron"], zone)

    @classmethod
    def to_options(cls, schedule: JsonObject) -> JsonObject:
        members = get_members(schedule)
        expressions, zone = [member["expr"] for member in members], members[0]["tz"]
        if build_cron_or_any("cron", expressions, zone) == schedule:
            return {"cron": expressions} | build_tz_option(zone)
        # Plain expressions can't say several zones, or an "any" with only one member.
        tables = [{"expr": member["expr"], "tz": member["tz"]} for member in members]
        return {"cron": tables}

    def has_strict_defaults(self) -> bool:
        return self.options.get("tz") not in (None, LOCAL)


class OnceIn(ScheduleSyntax):
    """Once, after a delay: ``--in 20m``.

    Only the resulting time is stored, so ``OnceAt`` turns the schedule back into
    options.
    """

    main_option = IN
    extra_options = (TZ,)

    def to_schedule(self, zone: str | None) -> JsonObject:
        if self.options["in"] >= UNLIMITED:
            raise UsageError(
                f"{self.format_key('in')} is too far ahead; use {self.format_key('at')}"
            )
        at = ceil_seconds(time.time_ns()) + self.options["in"]
        return build_one_shot(format_instant(at * SECOND))


class AfterJob(ScheduleSyntax):
    """After each success of another job: ``--after backup``."""

    main_option = AFTER
    kinds = ("after",)

    def to_schedule(self, zone: str | None) -> JsonObject:
        return {"kind": "after", "job": self.options["after"].strip()}

    @classmethod
    def to_options(cls, schedule: JsonObject) -> JsonObject:
        return {"after": schedule["job"]}


class ByHand(ScheduleSyntax):
    """On no schedule: ``--by-hand``."""

    main_option = BY_HAND
    kinds = ("never",)

    def to_schedule(self, zone: str | None) -> JsonObject:
        return NEVER

    @classmethod
    def to_options(cls, schedule: JsonObject) -> JsonObject:
        return {"by_hand": True}


class OnceAt(ScheduleSyntax):
    """Once, at a given time: ``--at 'tomorrow 9am'`` or ``--at 2027-03-01T09:00Z``."""

    main_option = AT
    extra_options = (TZ,)
    kinds = ("at",)

    def to_schedule(self, zone: str | None) -> JsonObject:
        at, every = self.format_key("at"), self.format_key("every")
        if len(self.options["at"]) != 1:
            raise UsageError(f"{at} can be repeated only together with {every}")
        # A time with an offset needs no zone, so don't look up the machine's, which may
        # be unknown.
        [text] = self.options["at"]
        zone_name = "UTC" if time_parsing.has_offset(text) else zone or LOCAL
        tz = value_parsing.parse_zone(zone_name, self.format_key("tz"))
        with value_parsing.name_option_in_errors(at):
            return build_one_shot(
                format_instant(
                    time_parsing.parse_future_time(text, tz, needs_time=True)
                )
            )

    @classmethod
    def to_options(cls, schedule: JsonObject) -> JsonObject:
        return {"at": [schedule["at"]]}

    def has_strict_defaults(self) -> bool:
        return any(map(time_parsing.has_offset, self.options["at"]))

    def find_job_file_error(self) -> str | None:
        for text in filter(time_parsing.is_relative_to_now, self.options["at"]):
            return (
                f"at: {quote_text(text)} {DEPENDS_ON_APPLY_TIME}; "
                "add a date to run it once, or set 'every' to repeat it"
            )
        return None

    def check_update(self, fetch_schedule: Callable[[], JsonObject]) -> None:
        # A user who gives a daily job a time of day probably wants to move its time.
        is_recurring = any(map(time_parsing.is_recurring, self.options["at"]))
        if is_recurring and fetch_schedule()["kind"] not in ("at", "never"):
            raise UsageError(
                "--at alone would make this job run only once. To change its time of "
                "day, give --every too. To run it only once, add a date to --at"
            )
