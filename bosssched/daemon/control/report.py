"""Counts what became of a job's slots, so that each is accounted for exactly once."""

from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime, tzinfo

from attrs import Factory, define

from bosssched.model.instant import Instant, to_datetime
from bosssched.model.job import Job
from bosssched.model.record import Cause, Record, Status, Trigger, WaitReason
from bosssched.reply_types import SlotCounts
from bosssched.scheduler.slots import WRONG_CLOCK

MOST_DAYS = 92
# A job's work changes, so only this many successes say how long it usually takes.
_LATEST = 10


@define
class Tally:
    """Each slot and each manual run has one outcome, so::

    slots + manual == success + failed + skipped + interrupted + merged
    """

    _since: Instant
    _now: Instant
    _zone: tzinfo
    _job: Job | None = None
    _counts: Counter[str] = Factory(Counter)
    _why_skipped: Counter[str] = Factory(Counter)
    _why_merged: Counter[str] = Factory(Counter)
    _durations: list[float] = Factory(list)
    _days: dict[int, set[str]] = Factory(lambda: defaultdict(set))

    def add(self, record: Record) -> None:
        """The newest record comes first."""
        if record.cause is Cause.CLOCK_WENT_BACK:
            return  # Its slots were counted when the clock first passed them.
        if record.started_at > self._now + WRONG_CLOCK:
            return  # A clock that was ahead made it, for slots that are still to come.
        outcome = "failed" if record.status.is_failure else record.status.value
        slots = 0 if record.slot is None else max(1, self._slots_in_span(record))
        self._counts["slots"] += slots + record.dropped_slots
        self._counts["manual"] += not slots
        day = self._days[self._day(record.slot or record.started_at)]
        day.add(outcome)
        if record.dropped_slots:
            self._why_skipped["still_running"] += record.dropped_slots
            day.add("skipped")
        if not record.ran:
            self._why_skipped[_why_skipped(record)] += max(1, slots)
            return
        if slots > 1:
            self._why_merged[_waited_for(record) or "away"] += slots - 1
        if record.status is Status.SKIPPED:
            self._why_skipped[Cause.NOT_NOW] += 1
        else:
            self._counts[outcome] += 1
        if record.status is Status.SUCCESS:
            self._durations.append(record.seconds)

    def result(self) -> SlotCounts:
        today = self._day(self._now)
        days = range(max(self._day(self._since), today + 1 - MOST_DAYS), today + 1)
        return {
            "slots": self._counts["slots"],
            "manual": self._counts["manual"],
            "success": self._counts["success"],
            "failed": self._counts["failed"],
            "interrupted": self._counts["interrupted"],
            "skipped": self._why_skipped.total(),
            "merged": self._why_merged.total(),
            "why_skipped": dict(self._why_skipped.most_common()),
            "why_merged": dict(self._why_merged.most_common()),
            "usual_duration_seconds": usual(self._durations),
            "first_day": datetime.fromordinal(days[0]).date().isoformat(),
            "days": [_mark(self._days.get(day, set())) for day in days],
        }

    def _slots_in_span(self, record: Record) -> int:
        """A decision may cover slots from before the span too, as after a holiday."""
        covered, first, last = record.missed_slots, record.first_slot, record.slot
        if self._job is None or first is None or last is None or first >= self._since:
            return covered
        with suppress(ValueError):  # The job's schedule may be unusable here.
            count, boots = self._job.count_slots, record.trigger is Trigger.BOOT
            # If the numbers differ, the job had another schedule then.
            if count(first, last) + boots == covered:
                return covered - count(first, min(self._since - 1, last))
        return covered

    def _day(self, at: Instant) -> int:
        within = min(max(at, self._since, 0), self._now)
        return to_datetime(within).astimezone(self._zone).toordinal()


def usual(newest_first: list[float]) -> float | None:
    """The median of the latest. ``statistics`` would cost the daemon half a MiB."""
    if not (durations := newest_first[:_LATEST]):
        return None
    ordered, count = sorted(durations), len(durations)
    return round((ordered[(count - 1) // 2] + ordered[count // 2]) / 2, 3)


def _waited_for(record: Record) -> str | None:
    """The wait after a wake only ends the time that the machine was away."""
    reason = record.waited_for
    return None if reason in (None, WaitReason.WAKE) else f"waited_for_{reason}"


def _why_skipped(record: Record) -> str:
    if record.cause and record.cause is not Cause.TOO_LATE:
        return record.cause
    return _waited_for(record) or Cause.TOO_LATE


def _mark(outcomes: set[str]) -> str | None:
    """The worst of a day."""
    if outcomes == {"skipped", "success"}:
        return "partial"
    worst_first = ("failed", "interrupted", "skipped", "success")
    return next((each for each in worst_first if each in outcomes), None)
