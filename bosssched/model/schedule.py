"""A schedule is a set of slots, and the scheduler asks every kind the same questions.

So a new kind is a class here and a line in KINDS, and no rule has to know of it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from attrs import evolve, field, frozen

from bosssched import cron
from bosssched.cron.union import count_slots
from bosssched.cron.zones import zone_warning
from bosssched.model.fields import when_set
from bosssched.model.instant import (
    LAST_INSTANT,
    SECOND,
    Instant,
    ceil_seconds,
    on_the_clocks,
)
from bosssched.text import UNLIMITED, exact_span

LOCAL = "local"
MOST_IN_ANY = 64

# Every question about a slot needs the parsed expression, and a round asks several.
_parse = lru_cache(maxsize=1024)(cron.parse_schedule)


@frozen
class LocalZone:
    """The machine's zone, as a job that follows it last saw it."""

    name: str
    # After a move west, the clocks show until then what they have shown before.
    repeats_until: Instant | None = when_set(None)


class Schedule(ABC):
    """A set of slots. *local* is what the zone ``local`` stands for.

    A stored schedule may be one that this machine can't work out, for want of its
    zone. The methods that find slots then raise ValueError.
    """

    __slots__ = ()
    kind: str
    only_slot: Instant | None = None  # The slot of a schedule that has exactly one.
    zone: str | None = None  # The one zone that it is in, if there is such.
    local_part: "Schedule | None" = None  # Its slots that follow the machine's zone.

    @abstractmethod
    def after(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        """The first slot after *instant*."""

    @abstractmethod
    def latest(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        """The last slot at or before *instant*."""

    @abstractmethod
    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        """How many slots lie from *first* to *last*, both included."""

    @abstractmethod
    def describe(self, local: LocalZone | None) -> str:
        """Say in English when the slots are."""

    @abstractmethod
    def brief(self) -> str:
        """Say when the slots are, briefly enough for a column of a table."""

    def warnings(self) -> Iterator[str]:
        """What may surprise its author. Raises ValueError if it is not valid."""
        return iter(())

    def completed(self, now: Instant, stored: "Schedule | None") -> "Schedule":
        """Fill in what its author may leave out. It is to replace *stored*."""
        return self

    def begins_after(self, now: Instant) -> bool:
        """Whether it counts from a time still to come, as a wrong clock may set."""
        return False

    def changes_for(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Give the fields that an update with these *changes* sets in this kind."""
        return changes


@frozen(kw_only=True)
class Cron(Schedule):
    kind: str = "cron"
    expr: str
    tz: str

    @property
    def zone(self) -> str:  # type: ignore[override]
        return self.tz

    @property
    def local_part(self) -> Schedule | None:  # type: ignore[override]
        return self if self.tz == LOCAL else None

    def parsed(self, local: LocalZone | None) -> cron.Schedule:
        if self.tz != LOCAL:
            return _parse(self.expr, self.tz)
        if local is None:
            raise ValueError("can't tell this machine's time zone; name one")
        return _parse(self.expr, local.name)

    def earliest(self, local: LocalZone | None) -> Instant:
        """No slot lies before this: one in repeated time belongs to the first pass."""
        until = local.repeats_until if local and self.tz == LOCAL else None
        return until + 1 if until and not self.parsed(local).repeats_in_fold else 0

    def after(self, instant: Instant, local: LocalZone | None) -> Instant:
        start = max(instant + 1, self.earliest(local))
        return self.parsed(local).next(ceil_seconds(start)) * SECOND

    def latest(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        slot = self.parsed(local).previous(instant // SECOND) * SECOND
        return slot if slot >= self.earliest(local) else None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        start, end = ceil_seconds(max(first, self.earliest(local))), last // SECOND + 1
        return self.parsed(local).count(start, max(start, end))

    def describe(self, local: LocalZone | None) -> str:
        zone = "local time" if self.tz == LOCAL else self.tz
        return f"{self.parsed(_ANYWHERE).describe()} ({zone})"

    def brief(self) -> str:
        return " ".join(self.expr.split())

    def warnings(self) -> Iterator[str]:
        yield from self.parsed(_ANYWHERE).warnings()
        if warning := zone_warning(self.tz):
            yield warning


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

    def after(self, instant: Instant, local: LocalZone | None) -> Instant:
        return min(each.after(instant, local) for each in self.of)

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


@frozen(kw_only=True)
class Interval(Schedule):
    """A fixed grid, whose first slot is one interval after the anchor."""

    kind: str = "every"
    seconds: int = field()
    anchor: Instant | None = None  # It is None until the schedule is completed.

    @seconds.validator
    def _check_seconds(self, _: object, seconds: int) -> None:
        if not 0 < seconds < UNLIMITED:
            raise ValueError(f"seconds must be above 0 and below {UNLIMITED}")

    def after(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        slot = self._slot(self._slots_until(instant) + 1)
        return slot if slot <= LAST_INSTANT else None

    def latest(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        number = self._slots_until(instant)
        return self._slot(number) if number else None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        return max(0, self._slots_until(last) - self._slots_until(first - 1))

    def describe(self, local: LocalZone | None) -> str:
        return self.brief()

    def brief(self) -> str:
        return f"every {exact_span(self.seconds)}"

    def completed(self, now: Instant, stored: Schedule | None) -> Schedule:
        if self.anchor is not None:
            return self
        if isinstance(stored, Interval) and stored.seconds == self.seconds:
            return stored
        return evolve(self, anchor=now // SECOND * SECOND)

    def begins_after(self, now: Instant) -> bool:
        return (self.anchor or 0) > now

    def changes_for(self, changes: dict[str, Any]) -> dict[str, Any]:
        return {"anchor": None, **changes}

    def _slots_until(self, instant: Instant) -> int:
        return max(0, (instant - (self.anchor or 0)) // (self.seconds * SECOND))

    def _slot(self, number: int) -> Instant:
        return (self.anchor or 0) + number * self.seconds * SECOND


@frozen(kw_only=True)
class OneShot(Schedule):
    kind: str = "at"
    at: Instant

    @property
    def only_slot(self) -> Instant:  # type: ignore[override]
        return self.at

    def after(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        return self.at if self.at > instant else None

    def latest(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        return self.at if self.at <= instant else None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        return int(first <= self.at <= last)

    def describe(self, local: LocalZone | None) -> str:
        return f"once, at {on_the_clocks(self.at, local.name if local else None)}"

    def brief(self) -> str:
        return "once"


@frozen(kw_only=True)
class Never(Schedule):
    """The schedule of a job that runs only at boot or by hand."""

    kind: str = "never"

    def after(self, instant: Instant, local: LocalZone | None) -> None:
        return None

    def latest(self, instant: Instant, local: LocalZone | None) -> None:
        return None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        return 0

    def describe(self, local: LocalZone | None) -> str:
        return "only by hand"

    def brief(self) -> str:
        return "by hand"


KINDS: dict[str, type[Schedule]] = {
    "cron": Cron,
    "at": OneShot,
    "every": Interval,
    "any": AnyOf,
    "never": Never,
}
_ANYWHERE = LocalZone("UTC")  # For questions whose answer is the same in any zone.
