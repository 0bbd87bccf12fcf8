"""News is the difference between a job's trouble and what its owner was last told.

Both are stored, so news stays owed across sleep and crashes with no queue to keep,
and only how things stand at the time is ever told.
"""

import math
from collections.abc import Callable, Mapping, Sequence

from attrs import define, evolve, field

from bosssched.model.instant import DAY, HOUR, SECOND, Instant
from bosssched.model.job import Job, LastNotification, TroubleKind
from bosssched.model.record import WaitReason
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts import health, pause_reminders
from bosssched.scheduler.alerts.message import Message, News
from bosssched.scheduler.alerts.trouble import is_switched_off
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction

_GATHER_SECONDS = 1  # Jobs that fail together are told together.
# News waits for an hour if a success may yet make it needless.
_MEND_SECONDS, _SAVE_HELD_SECONDS = 3600, 300
_STORE_PROOF_SECONDS = 600  # A disk that is nearly full works now and then.
_DAILY_REMINDERS = 3  # Later ones are weekly, since trouble so old is likely known.


@define
class PendingNotifications:
    """Chooses the next message. Delays count Timekeeper.settled, which sleep stops."""

    _time: Timekeeper
    _cli: str
    _is_as_usual: Callable[[str], bool]  # LongRuns.is_as_usual
    # When next_message gives None, this is the time awake at which there may be one.
    ready_at: float = field(init=False, default=math.inf)
    _owed_since: dict[tuple[str, News], float] = field(init=False, factory=dict)
    # What was told of a failing store can't itself be stored.
    _told_of_store: LastNotification | None = field(init=False, default=None)
    _store_is_well_at: float = field(init=False, default=0)

    def next_message(
        self, snapshot: Snapshot, waits: Mapping[str, Wait], store_error: str | None
    ) -> Message | None:
        self.ready_at = math.inf
        if store_error:
            return self._about_store(store_error)
        if self._told_of_store and self._store_is_well_at <= self._time.awake:
            return Message(News.RECOVERED, "The scheduler can save again.")
        message = self._about_jobs(snapshot, waits)
        return message or pause_reminders.owed(snapshot, self._time.wall, self._cli)

    def note_time_held(self, transaction: Transaction) -> None:
        """Store how long news has waited, as a machine may never be up for an hour."""
        for (job_id, news), since in self._owed_since.items():
            job = transaction.jobs.get(job_id)
            if not job or not (trouble := job.state.trouble):
                continue
            held = int(min(self._time.settled - since, _MEND_SECONDS))
            is_owed = _owed_news(job, transaction.snapshot, transaction.now) is news
            if is_owed and held >= trouble.held_seconds + _SAVE_HELD_SECONDS:
                transaction.put(
                    job.with_state(trouble=evolve(trouble, held_seconds=held))
                )

    def note_store_told(self, news: News) -> None:
        told = _told_again(self._told_of_store, self._time.wall)
        self._told_of_store = None if news is News.RECOVERED else told

    def _about_store(self, error: str) -> Message | None:
        self._store_is_well_at = self._time.awake + _STORE_PROOF_SECONDS
        told = self._told_of_store
        if told and self._time.wall < _next_reminder(told):
            return None
        text = f"No job can start: {error}. To see why: {self._cli} doctor"
        news = News.REMINDER if told else News.TROUBLE
        return Message(news, text, is_urgent=news is News.REMINDER)

    def _about_jobs(
        self, snapshot: Snapshot, waits: Mapping[str, Wait]
    ) -> Message | None:
        now, settled = self._time.wall, self._time.settled
        earlier, self._owed_since = self._owed_since, {}
        # Each job has the time at which it may be told of. Trouble is the first kind
        # of news, so that it goes out even if the notifier refuses the others.
        owed: dict[News, list[tuple[float, Job]]] = {news: [] for news in News}
        for job in snapshot.jobs.values():
            if news := _owed_news(job, snapshot, now):
                held = job.state.trouble.held_seconds if job.state.trouble else 0
                since = earlier.get((job.id, news), settled - held)
                self._owed_since[job.id, news] = since
                if news is News.TROUBLE and _has_had_its_notice(job, now):
                    continue
                mends_by = self._may_mend_until(job, news, waits.get(job.id), since)
                owed[news].append((max(since + _GATHER_SECONDS, mends_by), job))
        for news, entries in owed.items():
            first = min((at for at, _ in entries), default=math.inf)
            if first <= settled:
                jobs = [job for at, job in entries if at <= settled + _GATHER_SECONDS]
                return self._message_about(news, jobs, waits)
            left = first - settled + self._time.unsettled_seconds
            self.ready_at = min(self.ready_at, self._time.awake + left)
        return None

    def _may_mend_until(
        self, job: Job, news: News, wait: Wait | None, since: float
    ) -> float:
        """How long news that is owed from *since* waits for a success to undo it."""
        trouble, running = job.state.trouble, job.state.running
        if not trouble or trouble.kind is TroubleKind.STUCK or is_switched_off(job):
            return since
        limit = job.spec.overdue_after_seconds
        hour = min(_MEND_SECONDS, limit)
        is_overdue = trouble.kind is TroubleKind.OVERDUE
        is_held = wait and (wait.reason is WaitReason.PAUSE or wait.has_failed_check)
        if running or (wait and not is_held):
            run_id = running.run_id if running else wait and wait.behind_run
            if is_overdue and (not run_id or self._is_as_usual(run_id)):
                # Nothing has failed, and a holiday's catch-up may be a long one.
                return since + min(DAY // SECOND, limit)
            return since + hour
        if news is News.TROUBLE and not is_overdue and self._has_a_slot_soon(job):
            return since + hour
        if is_overdue or (wait and wait.has_failed_check):
            # It has had its chance if the machine has been awake all along.
            return min(since, self._time.settled_at_wake) + hour
        return since

    def _has_a_slot_soon(self, job: Job) -> bool:
        slot = job.state.next_run_at if job.spec.enabled else None
        return slot is not None and slot <= self._time.wall + HOUR

    def _message_about(
        self, news: News, jobs: Sequence[Job], waits: Mapping[str, Wait]
    ) -> Message:
        def line(job: Job) -> str:
            if job.state.trouble is None:
                return f"{job.id} works again."
            still = " is still in trouble" if news is News.REMINDER else ""
            notice = health.notice_of(
                job, waits.get(job.id), self._time.wall, self._cli
            )
            return f"{job.id}{still}: {notice}"

        return Message.about(
            news, jobs, line, self._cli, is_urgent=news is News.REMINDER
        )


def _owed_news(job: Job, snapshot: Snapshot, now: Instant) -> News | None:
    trouble, told = job.state.trouble, job.state.last_notification
    if not job.spec.notify:
        return None
    if trouble and job.spec.is_boot_only and job.state.running:
        return None  # If the run stays up, that ends the trouble.
    if told is None:
        return News.TROUBLE if trouble and not trouble.was_seen else None
    if trouble is None:
        return News.RECOVERED
    if now < _next_reminder(told) or snapshot.pause_of(job):
        return None
    will_run = not job.is_one_shot and (job.spec.enabled or job.is_auto_disabled)
    has_run_since = (job.state.last_finished_at or 0) > told.at
    return News.REMINDER if will_run or has_run_since or not told.reminders else None


def _has_had_its_notice(job: Job, now: Instant) -> bool:
    """A job that fails now and then is news once a day."""
    last = job.state.trouble_notified_at
    return last is not None and now < last + DAY and not is_switched_off(job)


def note_told(transaction: Transaction, message: Message) -> None:
    """Store what was told, though the jobs may have changed while the notifier ran."""
    if message.is_of_pauses:
        pause_reminders.note_told(transaction, message)
        return
    for then in message.jobs:
        if job := transaction.jobs.get(then.id):
            if message.news is News.TROUBLE and not is_switched_off(then):
                job = job.with_state(trouble_notified_at=transaction.now)
            trouble = job.state.trouble and evolve(job.state.trouble, held_seconds=0)
            told = _told(then, job, transaction.now)
            transaction.put(job.with_state(trouble=trouble, last_notification=told))


def _told(then: Job, job: Job, now: Instant) -> LastNotification | None:
    trouble, state = then.state.trouble, job.state
    if trouble is None or (is_switched_off(job) and not is_switched_off(then)):
        return None  # What has come since that was told is news.
    is_same = state.trouble is not None and state.trouble.since == trouble.since
    if not is_same and state.last_success_at == then.state.last_success_at:
        return (
            state.last_notification
        )  # The job's user has ended the trouble that was told.
    return _told_again(then.state.last_notification, now)


def _told_again(told: LastNotification | None, now: Instant) -> LastNotification:
    return LastNotification(now, told.reminders + 1 if told else 0)


def _next_reminder(told: LastNotification) -> Instant:
    return told.at + (1 if told.reminders < _DAILY_REMINDERS else 7) * DAY
