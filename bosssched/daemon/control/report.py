"""Counts what happened to a job's slots, for ``report``. Each is counted once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, tzinfo
from itertools import islice

from attrs import Factory, define

from bosssched.model.instant import Instant, from_datetime, to_datetime
from bosssched.model.job import DueSlots, Job
from bosssched.model.record import Cause, Record, Status, Trigger, WaitReason
from bosssched.reply_types import SlotCounts
from bosssched.scheduler.slots import WRONG_CLOCK_THRESHOLD, find_due_slots

MAX_DAYS = 92  # The most days for which a report gives each day's outcome.
# A job's usual duration comes from this many of its latest successes, since its work
# changes over time.
_DURATIONS_USED = 10


@define
class SlotCounter:
    """Counts the outcomes in one job's records, for the period from *since* to *now*.

    Each slot and each manual run has one outcome, so::

        slots + manual == success + failed + skipped + interrupted + merged + waiting

    When one run covers several due slots, one has the run's outcome and the others are
    *merged*. A *waiting* slot is due, and has no record yet. *job* is None if the job
    has been removed.
    """

    _since: Instant
    _now: Instant
    _zone: tzinfo
    _job: Job | None = None
    _counts: Counter[str] = Factory(Counter)
    _why_skipped: Counter[str] = Factory(Counter)
    _why_merged: Counter[str] = Factory(Counter)
    _durations: list[float] = Factory(list)
    # The outcomes on each local day, by the day's ordinal.
    _days: dict[int, set[str]] = Factory(lambda: defaultdict(set))

    def add(self, record: Record, times: int = 1) -> None:
        """Count *record*, as many *times* as there are records like it."""
        if not self._is_counted(record):
            return
        outcome = "failed" if record.status.is_failure else record.status.value
        slots = 0
        if record.slot is not None:
            covered = DueSlots(
                record.slot,
                record.missed_slots,
                first=record.first_slot,
                at_boot=record.trigger is Trigger.BOOT,
            )
            slots = max(1, self._count_slots_in_period(covered))
        self._counts["slots"] += times * (slots + record.dropped_slots)
        self._counts["manual"] += 0 if slots else times
        day = self._days[self._find_day(record.slot or record.started_at)]
        day.add(outcome)
        if record.dropped_slots:
            self._why_skipped["still_running"] += times * record.dropped_slots
            day.add("skipped")
        if not record.ran:
            self._why_skipped[_get_skip_reason(record)] += times * max(1, slots)
            return
        if slots > 1:
            self._why_merged[_get_wait_reason(record) or "away"] += times * (slots - 1)
        if record.status is Status.SKIPPED:
            self._why_skipped[Cause.NOT_NOW] += times
        else:
            self._counts[outcome] += times

    def add_durations(self, successes: Iterable[Record]) -> None:
        """Keep the durations of the latest few *successes*, which come newest first."""
        latest = islice(filter(self._is_counted, successes), _DURATIONS_USED)
        self._durations = [record.seconds for record in latest]

    def add_waiting_slots(self) -> None:
        """Count the job's slots that are due, and mark each day that they have waited.

        A slot from before the period counts too, if no later one waits with it.
        """
        due = self._job and find_due_slots(self._job, self._now)
        if not due or due.was_already_handled:
            return
        self._counts["waiting"] = max(1, self._count_slots_in_period(due))
        self._counts["slots"] += self._counts["waiting"]
        for day in range(self._find_day(due.oldest), self._find_day(self._now) + 1):
            self._days[day].add("waiting")

    def summarize(self) -> SlotCounts:
        """Return the counts, and an outcome for each of the last days."""
        days = self._list_marked_days()
        return {
            "slots": self._counts["slots"],
            "manual": self._counts["manual"],
            "success": self._counts["success"],
            "failed": self._counts["failed"],
            "interrupted": self._counts["interrupted"],
            "skipped": self._why_skipped.total(),
            "merged": self._why_merged.total(),
            "waiting": self._counts["waiting"],
            "why_skipped": dict(self._why_skipped.most_common()),
            "why_merged": dict(self._why_merged.most_common()),
            "usual_duration_seconds": compute_usual_duration(self._durations),
            "first_day": datetime.fromordinal(days[0]).date().isoformat(),
            "days": [_summarize_day(self._days.get(day, set())) for day in days],
        }

    def list_boundaries(self) -> list[Instant]:
        """Return the times on either side of which a record is counted differently.

        They are the period's start, each marked day's, and that of the far future.
        """
        midnights = (
            datetime.fromordinal(day).replace(tzinfo=self._zone)
            for day in self._list_marked_days()
        )
        far_future = self._now + WRONG_CLOCK_THRESHOLD + 1
        return [self._since, *map(from_datetime, midnights), far_future]

    def _is_counted(self, record: Record) -> bool:
        """Return whether *record* counts, which it does unless the clock was wrong."""
        if record.cause is Cause.CLOCK_WENT_BACK:
            return False  # Its slots were counted when the clock first passed them.
        # A later one was made while the clock was ahead, for slots still to come.
        return record.started_at <= self._now + WRONG_CLOCK_THRESHOLD

    def _list_marked_days(self) -> range:
        """Return the ordinals of the days whose outcomes the report gives."""
        today = self._find_day(self._now)
        return range(max(self._find_day(self._since), today + 1 - MAX_DAYS), today + 1)

    def _count_slots_in_period(self, slots: DueSlots) -> int:
        """Count those of *slots* that are within the report's period.

        Some may be earlier, as after the machine was off for days.
        """
        covered, first, last = slots.count, slots.first, slots.slot
        if self._job is None or first is None or first >= self._since:
            return covered
        with suppress(ValueError):  # The job's schedule may be unusable here.
            # The slots existed then, even if a success has since ended their period.
            count = self._job.with_state(period_success=None).count_slots
            # A boot counts as one more slot. If today's schedule gives another total
            # than *slots* has, the schedule has changed and can't split them.
            if count(first, last) + slots.at_boot == covered:
                return covered - count(first, min(self._since - 1, last))
        return covered

    def _find_day(self, at: Instant) -> int:
        """Return the ordinal of the local day of *at*, clamped to the period."""
        within = min(max(at, self._since, 0), self._now)
        return to_datetime(within).astimezone(self._zone).toordinal()


def compute_usual_duration(newest_first: list[float]) -> float | None:
    """Return the median of the latest durations, or None if there are none.

    Importing ``statistics`` for this would cost the daemon half a MiB.
    """
    if not (durations := newest_first[:_DURATIONS_USED]):
        return None
    ordered, count = sorted(durations), len(durations)
    return round((ordered[(count - 1) // 2] + ordered[count // 2]) / 2, 3)


def _get_wait_reason(record: Record) -> str | None:
    """Return what the record's slots waited for, as a key of the report, or None.

    The short wait after a wake does not count: the real reason is that the machine was
    asleep.
    """
    reason = record.waited_for
    return None if reason in (None, WaitReason.WAKE) else f"waited_for_{reason}"


def _get_skip_reason(record: Record) -> str:
    if record.cause and record.cause is not Cause.TOO_LATE:
        return record.cause
    return _get_wait_reason(record) or Cause.TOO_LATE


def _summarize_day(outcomes: set[str]) -> str | None:
    """Return the worst of a day's outcomes, or "partial" for successes and skips."""
    if outcomes - {"waiting"} == {"skipped", "success"}:
        return "partial"
    worst_first = ("failed", "interrupted", "skipped", "waiting", "success")
    return next((outcome for outcome in worst_first if outcome in outcomes), None)
