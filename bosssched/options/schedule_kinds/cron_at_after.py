"""The rows for cron expressions, single runs, and jobs that no clock starts."""

import time
from collections.abc import Callable

from bosssched.errors import UsageError
from bosssched.model.instant import SECOND, ceil_seconds, format_instant
from bosssched.model.schedule import LOCAL
from bosssched.options import values, words
from bosssched.options.schedule_kinds.builders import (
    NEVER,
    crons,
    members_of,
    one_shot,
    unless_local,
)
from bosssched.options.schedule_kinds.syntax import AT, OF_THE_MOMENT, TZ, Option, Row
from bosssched.options.values import Data
from bosssched.text import UNLIMITED, quoted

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
    convert=words.duration,
    refusal_in_a_file=f"it {OF_THE_MOMENT}; give 'at' a date and a time",
)
AFTER = Option("after", "after each success of this job", "ID")
BY_HAND = Option("by_hand", "on no schedule: only with run-now")


class OnCron(Row):
    """``--cron '0 9 1,15 * *'``"""

    leader, companions, kinds = CRON, (TZ,), ("cron", "any")

    def read(self, zone: str | None) -> Data:
        if "@reboot" in self.given["cron"]:
            raise UsageError(f"in place of @reboot, use {self.spell('at_boot')}")
        return crons(self.spell("cron"), self.given["cron"], zone)

    @classmethod
    def write(cls, schedule: Data) -> Data:
        members = members_of(schedule)
        expressions, zone = [each["expr"] for each in members], members[0]["tz"]
        if crons("cron", expressions, zone) == schedule:
            return {"cron": expressions} | unless_local(zone)
        return {"cron": [{"expr": each["expr"], "tz": each["tz"]} for each in members]}

    def has_strict_defaults(self) -> bool:
        return self.given.get("tz") not in (None, LOCAL)


class OnceIn(Row):
    """``--in 20m``. It writes nothing, since only the time that it gave is stored."""

    leader, companions = IN, (TZ,)

    def read(self, zone: str | None) -> Data:
        if self.given["in"] >= UNLIMITED:
            raise UsageError(f"{self.name()} is too far ahead; use {self.spell('at')}")
        at = ceil_seconds(time.time_ns()) + self.given["in"]
        return one_shot(format_instant(at * SECOND))


class AfterJob(Row):
    """``--after backup``"""

    leader, kinds = AFTER, ("after",)

    def read(self, zone: str | None) -> Data:
        return {"kind": "after", "job": self.given["after"].strip()}

    @classmethod
    def write(cls, schedule: Data) -> Data:
        return {"after": schedule["job"]}


class ByHand(Row):
    """``--by-hand``"""

    leader, kinds = BY_HAND, ("never",)

    def read(self, zone: str | None) -> Data:
        return NEVER

    @classmethod
    def write(cls, schedule: Data) -> Data:
        return {"by_hand": True}


class OnceAt(Row):
    """``--at 'tomorrow 9am'`` or ``--at 2027-03-01T09:00Z``"""

    leader, companions, kinds = AT, (TZ,), ("at",)

    def read(self, zone: str | None) -> Data:
        at, every = self.spell("at"), self.spell("every")
        if len(self.given["at"]) != 1:
            raise UsageError(f"{at} takes several times only with {every}")
        # A time with an offset must work on a machine whose zone can't be told.
        [text] = self.given["at"]
        name = "UTC" if words.has_offset(text) else zone or LOCAL
        clocks = values.zone(name, self.spell("tz"))
        with values.of_option(at):
            return one_shot(
                format_instant(words.coming(text, clocks, needs_a_time=True))
            )

    @classmethod
    def write(cls, schedule: Data) -> Data:
        return {"at": [schedule["at"]]}

    def has_strict_defaults(self) -> bool:
        return any(map(words.has_offset, self.given["at"]))

    def refusal_in_a_file(self) -> str | None:
        for text in filter(words.depends_on_now, self.given["at"]):
            return (
                f"at: {quoted(text)} {OF_THE_MOMENT}; give a date, or every and a time"
            )
        return None

    def check_change(self, stored: Callable[[], Data]) -> None:
        # Whoever gives a daily job a time of day most likely wants to move it.
        recurs = any(map(words.recurs, self.given["at"]))
        if recurs and stored()["kind"] not in ("at", "never"):
            raise UsageError(
                "--at alone would make this job run only once; to move its time, give "
                "--every too, and for a single run, give a date"
            )
