"""The kinds of schedule that no zone has a say in, so that travel can't move them."""

from typing import Any

from attrs import evolve, field, frozen

from bosssched.model.instant import LAST_INSTANT, SECOND, Instant, on_the_clocks
from bosssched.model.schedule.base import LocalZone, Schedule
from bosssched.text import UNLIMITED, exact_span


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

    def completed(
        self, now: Instant, zone: str | None, stored: Schedule | None = None
    ) -> Schedule:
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


class _Unforeseen(Schedule):
    """No clock says when its job runs."""

    __slots__ = ()

    def after(self, instant: Instant, local: LocalZone | None) -> None:
        return None

    def latest(self, instant: Instant, local: LocalZone | None) -> None:
        return None

    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        return 0


@frozen(kw_only=True)
class After(_Unforeseen):
    """Each success of another job is a slot, which is owed once it has come."""

    kind: str = "after"
    job: str = field()

    @job.validator
    def _check_job(self, _: object, job_id: str) -> None:
        if not job_id:
            raise ValueError("job must be the id of the job to follow")

    @property
    def follows(self) -> str:  # type: ignore[override]
        return self.job

    def describe(self, local: LocalZone | None) -> str:
        return f"after each success of {self.job}"

    def brief(self) -> str:
        return f"after {self.job}"


@frozen(kw_only=True)
class Never(_Unforeseen):
    """The schedule of a job that runs only at boot or by hand."""

    kind: str = "never"

    def describe(self, local: LocalZone | None) -> str:
        return "only by hand"

    def brief(self) -> str:
        return "by hand"
