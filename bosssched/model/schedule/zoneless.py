"""The kinds of schedule that have no time zone, so travel does not move their slots."""

from typing import Any

from attrs import evolve, field, frozen

from bosssched.model.instant import LAST_INSTANT, SECOND, Instant, format_time_in_zone
from bosssched.model.schedule.base import LocalZone, Schedule
from bosssched.text import UNLIMITED, format_exact_duration


@frozen(kw_only=True)
class Interval(Schedule):
    """A slot every *seconds*. The first is one interval after *anchor*."""

    kind: str = "every"
    seconds: int = field()
    anchor: Instant | None = None  # None until ``fill_omitted_fields`` fills it in.

    @seconds.validator
    def _check_seconds(self, _: object, seconds: int) -> None:
        if not 0 < seconds < UNLIMITED:
            raise ValueError(f"seconds must be above 0 and below {UNLIMITED}")

    def find_slot_after(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        slot = self._get_slot_by_number(self._count_slots_until(instant) + 1)
        return slot if slot <= LAST_INSTANT else None

    def find_latest_slot(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        number = self._count_slots_until(instant)
        return self._get_slot_by_number(number) if number else None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        return max(
            0, self._count_slots_until(last) - self._count_slots_until(first - 1)
        )

    def describe(self, local: LocalZone | None) -> str:
        return self.describe_briefly()

    def describe_briefly(self) -> str:
        return f"every {format_exact_duration(self.seconds)}"

    def fill_omitted_fields(
        self, now: Instant, zone: str | None, stored: Schedule | None = None
    ) -> Schedule:
        """Fill in the anchor: that of *stored* if its interval is equal, else now."""
        if self.anchor is not None:
            return self
        if isinstance(stored, Interval) and stored.seconds == self.seconds:
            return stored
        return evolve(self, anchor=now // SECOND * SECOND)

    def is_anchored_after(self, now: Instant) -> bool:
        return (self.anchor or 0) > now

    def expand_changes(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Count an updated schedule from a new anchor, unless it names one."""
        return {"anchor": None, **changes}

    def _count_slots_until(self, instant: Instant) -> int:
        """Count the slots at or before *instant*. That is the latest slot's number."""
        return max(0, (instant - (self.anchor or 0)) // (self.seconds * SECOND))

    def _get_slot_by_number(self, number: int) -> Instant:
        """Return the slot with this number, counting from 1."""
        return (self.anchor or 0) + number * self.seconds * SECOND


@frozen(kw_only=True)
class OneShot(Schedule):
    """A single slot, at a fixed instant."""

    kind: str = "at"
    at: Instant

    @property
    def only_slot(self) -> Instant:  # type: ignore[override]
        return self.at

    def find_slot_after(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        return self.at if self.at > instant else None

    def find_latest_slot(
        self, instant: Instant, local: LocalZone | None
    ) -> Instant | None:
        return self.at if self.at <= instant else None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        return int(first <= self.at <= last)

    def describe(self, local: LocalZone | None) -> str:
        return f"once, at {format_time_in_zone(self.at, local.name if local else None)}"

    def describe_briefly(self) -> str:
        return "once"


class _UntimedSchedule(Schedule):
    """The base of the kinds that have no slots that can be computed from the clock."""

    __slots__ = ()

    def find_slot_after(self, instant: Instant, local: LocalZone | None) -> None:
        return None

    def find_latest_slot(self, instant: Instant, local: LocalZone | None) -> None:
        return None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        return 0


@frozen(kw_only=True)
class After(_UntimedSchedule):
    """The schedule of a job that runs after each success of an upstream job.

    The scheduler queues a slot when that success happens, so none is known in advance.
    """

    kind: str = "after"
    job: str = field()  # The upstream job's id.

    @job.validator
    def _check_job(self, _: object, job_id: str) -> None:
        if not job_id:
            raise ValueError("job must be the id of the job that this one runs after")

    @property
    def upstream_job_id(self) -> str:  # type: ignore[override]
        return self.job

    def describe(self, local: LocalZone | None) -> str:
        return f"after each success of {self.job}"

    def describe_briefly(self) -> str:
        return f"after {self.job}"


@frozen(kw_only=True)
class Never(_UntimedSchedule):
    """The schedule of a job that runs only at boot or by hand."""

    kind: str = "never"

    def describe(self, local: LocalZone | None) -> str:
        return "only by hand"

    def describe_briefly(self) -> str:
        return "by hand"
