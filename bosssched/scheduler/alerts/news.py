"""News is the difference between a job's trouble and what its owner was last told.

Both are stored, so news stays owed across sleep and crashes with no queue to keep,
and only how things stand at the time is ever told.
"""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum

from attrs import define, field, frozen

from bosssched.model.instant import DAY, HOUR, SECOND, Instant
from bosssched.model.job import Job, Pause, Told
from bosssched.model.record import WaitReason
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts import health
from bosssched.scheduler.alerts.trouble import is_overdue
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction

_GATHER_SECONDS = 1  # Jobs that fail together are told together.
_MEND_SECONDS = 3600
_STORE_PROOF_SECONDS = 600  # A disk that is nearly full works now and then.
_MOST_JOBS_IN_A_CALL = 1000  # An environment variable is limited to 128 KiB.
_DAILY_REMINDERS = 3
_JOBS_IN_WORDS = 5


class News(StrEnum):
    TROUBLE = "trouble"
    REMINDER = "reminder"
    RECOVERED = "recovered"
    TEST = "test"


@frozen
class Message:
    """One call of the notifier. It may leave the machine."""

    news: News
    text: str
    jobs: Sequence[Job] = ()


@define
class OwedNews:
    """Chooses the next message. Delays count time awake, so a sleep uses none up."""

    _time: Timekeeper
    _cli: str
    # When next_message gives None, this is the time at which there may be one.
    ready_at: float = field(init=False, default=math.inf)
    _owed_since: dict[tuple[str, News], float] = field(init=False, factory=dict)
    # What was told of a failing store can't itself be stored.
    _told_of_store: Told | None = field(init=False, default=None)
    _store_is_well_at: float = field(init=False, default=0)

    def next_message(
        self, snapshot: Snapshot, waits: Mapping[str, Wait], store_error: str | None
    ) -> Message | None:
        self.ready_at = math.inf
        if store_error:
            return self._about_store(store_error)
        if self._told_of_store and self._store_is_well_at <= self._time.awake:
            return Message(News.RECOVERED, "The scheduler can save again.")
        return self._about_jobs(snapshot, waits)

    def note_store_told(self, news: News) -> None:
        told = _told_again(self._told_of_store, self._time.wall)
        self._told_of_store = None if news is News.RECOVERED else told

    def _about_store(self, error: str) -> Message | None:
        self._store_is_well_at = self._time.awake + _STORE_PROOF_SECONDS
        told = self._told_of_store
        if told and self._time.wall < _next_reminder(told):
            return None
        text = f"No job can start: {error}. To mend it: {self._cli} doctor"
        return Message(News.REMINDER if told else News.TROUBLE, text)

    def _about_jobs(
        self, snapshot: Snapshot, waits: Mapping[str, Wait]
    ) -> Message | None:
        now, awake = self._time.wall, self._time.awake
        earlier, self._owed_since = self._owed_since, {}
        # Each job has the time at which it may be told of. Trouble is the first kind
        # of news, so that it goes out even if the notifier refuses the others.
        owed: dict[News, list[tuple[float, Job]]] = {news: [] for news in News}
        for job in snapshot.jobs.values():
            pause = snapshot.pause_of(job)
            if news := owed_news(job, pause is not None, now):
                since = earlier.get((job.id, news), awake)
                self._owed_since[job.id, news] = since
                if news is not News.RECOVERED and _is_about_to_run(job, waits, now):
                    continue
                is_patient = news is News.TROUBLE and _may_mend_soon(job, pause, now)
                delay = _MEND_SECONDS if is_patient else _GATHER_SECONDS
                owed[news].append((since + delay, job))
        for news, entries in owed.items():
            first = min((at for at, _ in entries), default=math.inf)
            if first <= awake:
                jobs = [job for at, job in entries if at <= awake + _GATHER_SECONDS]
                return _message_about(news, jobs[:_MOST_JOBS_IN_A_CALL], now, self._cli)
            self.ready_at = min(self.ready_at, first)
        return None


def owed_news(job: Job, is_paused: bool, now: Instant) -> News | None:
    trouble, told = job.state.trouble, job.state.told
    if not job.spec.notify:
        return None
    if told is None:
        return News.TROUBLE if trouble else None
    if trouble is None:
        return News.RECOVERED
    if now >= _next_reminder(told) and not (job.is_one_shot or is_paused):
        return News.REMINDER
    return None


def _is_about_to_run(job: Job, waits: Mapping[str, Wait], now: Instant) -> bool:
    """Whether a run that is live or about to start may soon mend the trouble.

    A run that goes on and on is no reason to keep quiet.
    """
    wait, running = waits.get(job.id), job.state.running
    run_began = running.started_at if running else wait and wait.behind_run_from
    if run_began:
        return now - run_began < min(job.spec.overdue_after_seconds * SECOND, DAY)
    if wait is None or wait.reason is WaitReason.PAUSE:
        return False
    return not wait.has_failed_check


def _may_mend_soon(job: Job, pause: Pause | None, now: Instant) -> bool:
    next_slot = job.state.next_run_at
    is_soon = job.spec.enabled and next_slot is not None and next_slot <= now + HOUR
    return is_soon and not is_overdue(job, pause, now)


def _message_about(news: News, jobs: Sequence[Job], now: Instant, cli: str) -> Message:
    lines = []
    for job in jobs[:_JOBS_IN_WORDS]:
        if trouble := job.state.trouble:
            still = " is still in trouble" if news is News.REMINDER else ""
            cause = health.cause_of(job, trouble, now)
            fix = health.fix_for(job, trouble, cli)
            lines.append(f"{job.id}{still}: {cause}. To mend it: {fix}")
        else:
            lines.append(f"{job.id} works again.")
    if more := len(jobs[_JOBS_IN_WORDS:]):
        lines.append(f"And {more:,} more; see: {cli} list")
    return Message(news, "\n".join(lines), jobs)


def note_told(transaction: Transaction, message: Message) -> None:
    """Store what was told, though the jobs may have changed while the notifier ran."""
    for then in message.jobs:
        if job := transaction.jobs.get(then.id):
            transaction.put(job.with_state(told=_told(then, job, transaction.now)))


def _told(then: Job, job: Job, now: Instant) -> Told | None:
    trouble, state = then.state.trouble, job.state
    if trouble is None:
        return None  # A recovery was told, so any trouble since then is news.
    is_same = state.trouble is not None and state.trouble.since == trouble.since
    if not is_same and state.last_success_at == then.state.last_success_at:
        return state.told  # The job's user has ended the trouble that was told.
    return _told_again(then.state.told, now)


def _told_again(told: Told | None, now: Instant) -> Told:
    return Told(now, told.reminders + 1 if told else 0)


def _next_reminder(told: Told) -> Instant:
    return told.at + (1 if told.reminders < _DAILY_REMINDERS else 7) * DAY
