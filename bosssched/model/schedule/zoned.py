"""The kinds of schedule whose slots are readings of a zone's clocks."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from datetime import date, time
from functools import lru_cache
from typing import Any

from attrs import evolve, field, frozen

from bosssched import cron
from bosssched.cron.description import join
from bosssched.cron.timeline import Timeline, Times
from bosssched.cron.union import count_slots
from bosssched.cron.zones import zone_warning
from bosssched.model.instant import (
    LAST_INSTANT,
    SECOND,
    Instant,
    ceil_seconds,
    to_datetime,
)
from bosssched.model.schedule import day_grid
from bosssched.model.schedule.base import LOCAL, LocalZone, Schedule
from bosssched.text import UNLIMITED, quoted

MOST_IN_ANY = 64

_MOST_DAYS = UNLIMITED // 86_400
_TIME_OF_DAY = re.compile(r"(?:[01][0-9]|2[0-3])(?::[0-5][0-9]){1,2}")
_ANYWHERE = LocalZone("UTC")  # For questions whose answer is the same in any zone.
# Every question about a slot needs the parsed expression, and a round asks several.
_parse = lru_cache(maxsize=1024)(cron.parse_schedule)


class _InOneZone(Schedule):
    __slots__ = ()
    tz: str

    @abstractmethod
    def parsed(self, local: LocalZone | None) -> cron.Schedule | Timeline[Times]:
        """Its slots in whole Unix seconds, as if the machine had never moved."""

    @property
    def zone(self) -> str:  # type: ignore[override]
        return self.tz

    @property
    def local_part(self) -> Schedule | None:  # type: ignore[override]
        return self if self.tz == LOCAL else None

    def earliest(self, local: LocalZone | None) -> Instant:
        """No slot lies before this: one in repeated time belongs to the first pass."""
        until = local.repeats_until if local and self.tz == LOCAL else None
        return until + 1 if until else 0

    def after(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        start = max(instant + 1, self.earliest(local))
        slot = self.parsed(local).next(ceil_seconds(start)) * SECOND
        return slot if slot <= LAST_INSTANT else None

    def latest(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        slot = self.parsed(local).previous(instant // SECOND) * SECOND
        return slot if slot >= self.earliest(local) else None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        start, end = ceil_seconds(max(first, self.earliest(local))), last // SECOND + 1
        return self.parsed(local).count(start, max(start, end))

    def warnings(self) -> Iterator[str]:
        self.parsed(_ANYWHERE)  # This raises if the zone is unknown.
        if warning := zone_warning(self.tz):
            yield warning

    def _zone_name(self, local: LocalZone | None) -> str:
        if self.tz != LOCAL:
            return self.tz
        if local is None:
            raise ValueError("can't tell this machine's time zone; name one")
        return local.name

    def _with_zone(self, words: str) -> str:
        return f"{words} ({'local time' if self.tz == LOCAL else self.tz})"


@frozen(kw_only=True)
class Cron(_InOneZone):
    kind: str = "cron"
    expr: str
    tz: str

    def parsed(self, local: LocalZone | None) -> cron.Schedule:
        return _parse(self.expr, self._zone_name(local))

    def earliest(self, local: LocalZone | None) -> Instant:
        earliest = super().earliest(local)
        return 0 if earliest and self.parsed(local).repeats_in_fold else earliest

    def describe(self, local: LocalZone | None) -> str:
        return self._with_zone(self.parsed(_ANYWHERE).describe())

    def brief(self) -> str:
        return " ".join(self.expr.split())

    def warnings(self) -> Iterator[str]:
        yield from self.parsed(_ANYWHERE).warnings()
        yield from super().warnings()


@frozen(kw_only=True)
class EveryDays(_InOneZone):
    """Times of day, on every Nth date from a first one."""

    kind: str = "days"
    days: int = field()
    times: tuple[str, ...] = field()
    first_day: str | None = field(default=None)  # It is None until it is completed.
    tz: str

    @days.validator
    def _check_days(self, _: object, days: int) -> None:
        if not 1 <= days <= _MOST_DAYS:
            raise ValueError(f"days must be from 1 to {_MOST_DAYS}")

    @times.validator
    def _check_times(self, _: object, times: tuple[str, ...]) -> None:
        if not 1 <= len(times) <= MOST_IN_ANY:
            raise ValueError(f"times must hold from 1 to {MOST_IN_ANY} times of day")
        for each in times:
            if not _TIME_OF_DAY.fullmatch(each):
                raise ValueError(f"times: {quoted(each)} is not a time such as 09:30")

    @first_day.validator
    def _check_first_day(self, _: object, day: str | None) -> None:
        try:
            is_plain = day is None or date.fromisoformat(day).isoformat() == day
        except ValueError:
            is_plain = False
        if not is_plain:
            raise ValueError("first_day must be a date such as 2027-03-01")

    def parsed(self, local: LocalZone | None) -> Timeline[Times]:
        first_day, zone = self.first_day or "1970-01-01", self._zone_name(local)
        return day_grid.timeline(first_day, self.days, self.times, zone)

    def earliest(self, local: LocalZone | None) -> Instant:
        return max(super().earliest(local), self.parsed(local).next(0) * SECOND)

    def describe(self, local: LocalZone | None) -> str:
        words = self.brief()
        if self.first_day:
            words += f", from {date.fromisoformat(self.first_day):%A} {self.first_day}"
        return self._with_zone(words)

    def brief(self) -> str:
        return f"every {in_days_or_weeks(self.days)} at {join(self.times)}"

    def completed(
        self, now: Instant, zone: str | None, stored: Schedule | None = None
    ) -> Schedule:
        if self.first_day is not None:
            return self
        if isinstance(stored, EveryDays) and stored.days == self.days:
            return evolve(self, first_day=stored.first_day)
        last = time.fromisoformat(max(self.times))
        daily = Cron(expr=f"{last.second} {last.minute} {last.hour} * * *", tz=self.tz)
        try:
            coming = daily.parsed(LocalZone(zone) if zone else None).after(
                to_datetime(now)
            )
        except ValueError:
            return self  # The job can't be scheduled, and is told so elsewhere.
        return evolve(self, first_day=coming.date().isoformat())

    def changes_for(self, changes: dict[str, Any]) -> dict[str, Any]:
        return {"first_day": None, **changes}


@frozen(kw_only=True)
class AnyOf(Schedule):
    """The slots of several cron schedules. An instant that two share is one slot."""

    kind: str = "any"
    of: tuple[Cron, ...] = field()

    @of.validator
    def _check_size(self, _: object, members: tuple[Cron, ...]) -> None:
        if not 1 <= len(members) <= MOST_IN_ANY:
            raise ValueError(f"of must hold from 1 to {MOST_IN_ANY} cron schedules")
        if any(each.kind != "cron" for each in members):
            raise ValueError("of may hold only cron schedules")

    @property
    def zone(self) -> str | None:  # type: ignore[override]
        zones = {each.tz for each in self.of}
        return zones.pop() if len(zones) == 1 else None

    @property
    def local_part(self) -> Schedule | None:  # type: ignore[override]
        members = tuple(each for each in self.of if each.tz == LOCAL)
        return AnyOf(of=members) if members else None

    def after(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        slots = (each.after(instant, local) for each in self.of)
        return min(filter(None, slots), default=None)

    def latest(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        slots = (each.latest(instant, local) for each in self.of)
        return max(filter(None, slots), default=None)

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        # In parts, because repeated time has the slots of only some members.
        starts = sorted({max(first, each.earliest(local)) for each in self.of})
        return sum(
            count_slots(
                [m.parsed(local) for m in self.of if m.earliest(local) <= start],
                ceil_seconds(start),
                ceil_seconds(min(end, last + 1)),
            )
            for start, end in zip(starts, [*starts[1:], last + 1], strict=True)
            if start <= last
        )

    def describe(self, local: LocalZone | None) -> str:
        if self.zone is None:
            return "; and ".join(each.describe(local) for each in self.of)
        *others, last = self.of
        words = [each.parsed(_ANYWHERE).describe() for each in others]
        return "; and ".join([*words, last.describe(local)])

    def brief(self) -> str:
        return " | ".join(
            each.brief() + ("" if self.zone else f" ({each.tz})") for each in self.of
        )

    def warnings(self) -> Iterator[str]:
        for each in self.of:
            yield from each.warnings()

    def changes_for(self, changes: dict[str, Any]) -> dict[str, Any]:
        if changes.keys() != {"tz"}:
            return changes
        return {"of": [{"kind": "cron", "expr": m.expr, **changes} for m in self.of]}


def in_days_or_weeks(days: int) -> str:
    """As in ``2 weeks``, which is also how it can be typed."""
    number, unit = (days, "day") if days % 7 else (days // 7, "week")
    return unit if number == 1 else f"{number} {unit}s"
