"""The interface that every kind of schedule implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from attrs import frozen

from bosssched.model.fields import when_set
from bosssched.model.instant import Instant

# The value of ``tz`` that means the machine's zone, whatever that is at the time.
LOCAL = "local"
# The most cron schedules in an ``any`` schedule, and the most times in a ``days`` one.
MAX_SCHEDULE_PARTS = 64


@frozen
class LocalZone:
    """The machine's time zone, as last seen by a job whose ``tz`` is ``local``."""

    name: str
    # After the machine moves west, its clocks repeat local times that they have already
    # shown. This is the instant when that repetition ends.
    repeats_until: Instant | None = when_set(None)


class Schedule(ABC):
    """A set of slots: the instants at which a job is due.

    The methods take *local*, the zone that a ``tz`` of ``local`` stands for, or None if
    that is unknown.

    A stored schedule may name a zone that this machine lacks. The methods that find
    slots then raise ValueError.
    """

    __slots__ = ()
    kind: str
    only_slot: Instant | None = None  # The slot of a one-shot schedule.
    # The ``tz`` of the whole schedule. None if it has no zone, or several.
    zone: str | None = None
    # The part of the schedule that follows the machine's zone, if any does.
    local_part: "Schedule | None" = None
    # The id of the upstream job, each of whose successes is a slot.
    upstream_job_id: str | None = None

    @abstractmethod
    def find_slot_after(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        """Return the first slot after *instant*, or None if there is none."""

    @abstractmethod
    def find_latest_slot(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        """Return the last slot at or before *instant*, or None if there is none."""

    @abstractmethod
    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        """Count the slots from *first* to *last*, both included."""

    @abstractmethod
    def describe(self, local: LocalZone | None) -> str:
        """Describe the schedule in English."""

    @abstractmethod
    def describe_briefly(self) -> str:
        """Describe the schedule in words, but without its zone or starting point."""

    def find_warnings(self) -> Iterator[str]:
        """Yield a sentence for each likely mistake, or raise ValueError if invalid."""
        return iter(())

    def fill_omitted_fields(
        self, now: Instant, zone: str | None, stored: "Schedule | None" = None
    ) -> "Schedule":
        """Return the schedule with its omitted fields filled in, such as an anchor.

        *zone* is the machine's zone. *stored* is the schedule that this one replaces.
        If both have the same period, the starting point of *stored* is kept, so the
        slots don't shift.
        """
        return self

    def is_anchored_after(self, now: Instant) -> bool:
        """Return whether the schedule counts from a time later than *now*.

        That can happen if its anchor was filled in while the clock was ahead.
        """
        return False

    def expand_changes(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Return the JSON fields to overwrite when an update asks for *changes*.

        A kind overrides this if one change implies another. For example, a changed
        interval clears its anchor, for ``fill_omitted_fields`` to fill in again.
        """
        return changes
