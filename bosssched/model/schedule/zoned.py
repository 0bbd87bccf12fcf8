"""The kinds of schedule whose slots are local times in a time zone."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from datetime import date, time
from functools import lru_cache
from typing import Any

from attrs import evolve, field, frozen

from bosssched import cron
from bosssched.cron.description import join_with_and
from bosssched.cron.timeline import Timeline, Times
from bosssched.cron.union import count_slots
from bosssched.cron.zones import find_zone_warning
from bosssched.model.instant import (
    LAST_INSTANT,
    SECOND,
    Instant,
    ceil_seconds,
    to_datetime,
)
from bosssched.model.schedule import day_grid
from bosssched.model.schedule.base import LOCAL, MAX_SCHEDULE_PARTS, LocalZone, Schedule
from bosssched.model.time_words import format_days_or_weeks
from bosssched.text import UNLIMITED, quote_text

_MAX_DAYS = UNLIMITED // 86_400
# Such as 09:30 or 09:30:15. The hour has two digits, so these sort correctly as text.
_TIME_OF_DAY = re.compile(r"(?:[01][0-9]|2[0-3])(?::[0-5][0-9]){1,2}")
# Stands in for the machine's zone where the result is the same in any zone.
_PLACEHOLDER_ZONE = LocalZone("UTC")
# Cached, because finding a slot needs the parsed expression, and a round finds several.
_parse_cron = lru_cache(maxsize=1024)(cron.parse_schedule)


class _SingleZoneSchedule(Schedule):
    """The base of the kinds that have one ``tz`` and use the cron timeline."""

    __slots__ = ()
    tz: str

    @abstractmethod
    def get_slot_source(
        self, local: LocalZone | None
    ) -> cron.Schedule | Timeline[Times]:
        """Return the cron library's object that finds the slots, in Unix seconds.

        That object knows nothing of a move to another zone. ``find_lower_bound`` allows
        for such a move.
        """

    @property
    def zone(self) -> str:  # type: ignore[override]
        return self.tz

    @property
    def local_part(self) -> Schedule | None:  # type: ignore[override]
        return self if self.tz == LOCAL else None

    def find_lower_bound(self, local: LocalZone | None) -> Instant:
        """Return the instant before which the schedule has no slot, or 0.

        After the machine moves west, its clocks repeat some local times. Those times
        had their slots in the old zone, so slots resume when the repetition ends.
        """
        until = local.repeats_until if local and self.tz == LOCAL else None
        return until + 1 if until else 0

    def find_slot_after(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        start = max(instant + 1, self.find_lower_bound(local))
        slot = self.get_slot_source(local).next(ceil_seconds(start)) * SECOND
        return slot if slot <= LAST_INSTANT else None

    def find_latest_slot(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        slot = self.get_slot_source(local).previous(instant // SECOND) * SECOND
        return slot if slot >= self.find_lower_bound(local) else None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        start, end = (
            ceil_seconds(max(first, self.find_lower_bound(local))),
            last // SECOND + 1,
        )
        return self.get_slot_source(local).count(start, max(start, end))

    def find_warnings(self) -> Iterator[str]:
        # Called only to raise ValueError for an unknown zone.
        self.get_slot_source(_PLACEHOLDER_ZONE)
        if warning := find_zone_warning(self.tz):
            yield warning

    def _resolve_zone_name(self, local: LocalZone | None) -> str:
        """Return the zone's IANA name, with ``local`` replaced by the machine's."""
        if self.tz != LOCAL:
            return self.tz
        if local is None:
            raise ValueError(
                "can't tell this machine's time zone; name one, such as 'Europe/Berlin'"
            )
        return local.name

    def _append_zone(self, description: str) -> str:
        return f"{description} ({'local time' if self.tz == LOCAL else self.tz})"


@frozen(kw_only=True)
class Cron(_SingleZoneSchedule):
    """A cron expression in a time zone."""

    kind: str = "cron"
    expr: str
    tz: str

    def get_slot_source(self, local: LocalZone | None) -> cron.Schedule:
        return _parse_cron(self.expr, self._resolve_zone_name(local))

    def find_lower_bound(self, local: LocalZone | None) -> Instant:
        bound = super().find_lower_bound(local)
        # A schedule such as "0 * * * *" fires again in the hour that daylight saving
        # repeats, so it also fires in the hours that a move west repeats.
        return 0 if bound and self.get_slot_source(local).repeats_in_fold else bound

    def describe(self, local: LocalZone | None) -> str:
        return self._append_zone(self.get_slot_source(_PLACEHOLDER_ZONE).describe())

    def describe_briefly(self) -> str:
        return _describe_cron(self.expr)

    def find_warnings(self) -> Iterator[str]:
        yield from self.get_slot_source(_PLACEHOLDER_ZONE).warnings()
        yield from super().find_warnings()


@frozen(kw_only=True)
class EveryDays(_SingleZoneSchedule):
    """Given times of day, on every Nth date counted from *first_day*."""

    kind: str = "days"
    days: int = field()
    times: tuple[str, ...] = field()
    # A date such as 2027-03-01. None until ``fill_omitted_fields`` fills it in.
    first_day: str | None = field(default=None)
    tz: str

    @days.validator
    def _check_days(self, _: object, days: int) -> None:
        if not 1 <= days <= _MAX_DAYS:
            raise ValueError(f"days must be from 1 to {_MAX_DAYS}")

    @times.validator
    def _check_times(self, _: object, times: tuple[str, ...]) -> None:
        if not 1 <= len(times) <= MAX_SCHEDULE_PARTS:
            raise ValueError(
                f"times must list from 1 to {MAX_SCHEDULE_PARTS} times of day"
            )
        for text in times:
            if not _TIME_OF_DAY.fullmatch(text):
                raise ValueError(
                    f"times: {quote_text(text)} is not a time such as 09:30"
                )

    @first_day.validator
    def _check_first_day(self, _: object, day: str | None) -> None:
        try:
            # fromisoformat also accepts forms such as 20270301, which we don't.
            is_valid = day is None or date.fromisoformat(day).isoformat() == day
        except ValueError:
            is_valid = False
        if not is_valid:
            raise ValueError("first_day must be a date such as 2027-03-01")

    def get_slot_source(self, local: LocalZone | None) -> Timeline[Times]:
        first_day, zone = self.first_day or "1970-01-01", self._resolve_zone_name(local)
        return day_grid.build_timeline(first_day, self.days, self.times, zone)

    def find_lower_bound(self, local: LocalZone | None) -> Instant:
        """Return the bound after a move west, or the very first slot if it is later."""
        first_slot = self.get_slot_source(local).next(0) * SECOND
        return max(super().find_lower_bound(local), first_slot)

    def describe(self, local: LocalZone | None) -> str:
        description = self.describe_briefly()
        if self.first_day:
            description += (
                f", from {date.fromisoformat(self.first_day):%A} {self.first_day}"
            )
        return self._append_zone(description)

    def describe_briefly(self) -> str:
        return f"every {format_days_or_weeks(self.days)} at {join_with_and(self.times)}"

    def fill_omitted_fields(
        self, now: Instant, zone: str | None, stored: Schedule | None = None
    ) -> Schedule:
        """Fill in *first_day*: today if one of the times is to come, or else tomorrow.

        If *stored* has the same number of days, keep its first day instead.
        """
        if self.first_day is not None:
            return self
        if isinstance(stored, EveryDays) and stored.days == self.days:
            return evolve(self, first_day=stored.first_day)
        # The first day is the date on which the last of the times next occurs.
        last_time = time.fromisoformat(max(self.times))
        daily = Cron(
            expr=f"{last_time.second} {last_time.minute} {last_time.hour} * * *",
            tz=self.tz,
        )
        try:
            next_last_time = daily.get_slot_source(
                LocalZone(zone) if zone else None
            ).after(to_datetime(now))
        except ValueError:
            # The zone is unknown. The job is reported as unschedulable elsewhere.
            return self
        return evolve(self, first_day=next_last_time.date().isoformat())

    def expand_changes(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Count an updated schedule from a new first day, unless it names one."""
        return {"first_day": None, **changes}


@frozen(kw_only=True)
class AnyOf(Schedule):
    """The union of several cron schedules. An instant that two share is one slot."""

    kind: str = "any"
    of: tuple[Cron, ...] = field()

    @of.validator
    def _check_size(self, _: object, members: tuple[Cron, ...]) -> None:
        if not 1 <= len(members) <= MAX_SCHEDULE_PARTS:
            raise ValueError(
                f"the field 'of' must list from 1 to {MAX_SCHEDULE_PARTS} cron "
                "schedules"
            )
        if any(member.kind != "cron" for member in members):
            raise ValueError("the field 'of' may list only cron schedules")

    @property
    def zone(self) -> str | None:  # type: ignore[override]
        zones = {member.tz for member in self.of}
        return zones.pop() if len(zones) == 1 else None

    @property
    def local_part(self) -> Schedule | None:  # type: ignore[override]
        members = tuple(member for member in self.of if member.tz == LOCAL)
        return AnyOf(of=members) if members else None

    def find_slot_after(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        slots = (member.find_slot_after(instant, local) for member in self.of)
        return min(filter(None, slots), default=None)

    def find_latest_slot(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        slots = (member.find_latest_slot(instant, local) for member in self.of)
        return max(filter(None, slots), default=None)

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        # After a move west, some members have no slots until their lower bound. So
        # split the range at each bound, and count each part with the members that apply
        # to it.
        starts = sorted(
            {max(first, member.find_lower_bound(local)) for member in self.of}
        )
        return sum(
            count_slots(
                [
                    member.get_slot_source(local)
                    for member in self.of
                    if member.find_lower_bound(local) <= start
                ],
                ceil_seconds(start),
                ceil_seconds(min(end, last + 1)),
            )
            for start, end in zip(starts, [*starts[1:], last + 1], strict=True)
            if start <= last
        )

    def describe(self, local: LocalZone | None) -> str:
        if self.zone is None:
            return "; and ".join(member.describe(local) for member in self.of)
        # All members have one zone, so only the last description names it.
        *others, last = self.of
        descriptions = [
            member.get_slot_source(_PLACEHOLDER_ZONE).describe() for member in others
        ]
        return "; and ".join([*descriptions, last.describe(local)])

    def describe_briefly(self) -> str:
        return "; and ".join(
            member.describe_briefly() + ("" if self.zone else f" ({member.tz})")
            for member in self.of
        )

    def find_warnings(self) -> Iterator[str]:
        for member in self.of:
            yield from member.find_warnings()

    def expand_changes(self, changes: dict[str, Any]) -> dict[str, Any]:
        """If an update gives only ``tz``, set that zone on every member."""
        if changes.keys() != {"tz"}:
            return changes
        return {
            "of": [
                {"kind": "cron", "expr": member.expr, **changes} for member in self.of
            ]
        }


@lru_cache(maxsize=1024)
def _describe_cron(expr: str) -> str:
    """Describe a cron expression in words, or return it as it is if it is invalid."""
    try:
        return _parse_cron(expr, "UTC").describe()
    except cron.CronError:
        return expr
