"""Decides which notification to send next.

It compares each job's trouble with the last notification about that job. So there is
no queue: a pending notification survives sleep and crashes, and always describes how
things stand when it is sent.

Delays are counted in "settled time", the seconds of ``Timekeeper.settled``. That clock
stops while the machine sleeps and for a moment after it wakes.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from attrs import define, field, frozen

from bosssched.model.instant import DAY, HOUR, SECOND, Instant
from bosssched.model.job import Job, LastNotification, TroubleKind
from bosssched.model.snapshot import Snapshot
from bosssched.scheduler.alerts import pause_reminders
from bosssched.scheduler.alerts.health import format_trouble_notification
from bosssched.scheduler.alerts.message import (
    MOST_JOBS_PER_MESSAGE,
    Message,
    MessageKind,
    join_job_lines,
)
from bosssched.scheduler.alerts.trouble import (
    ExplainStuck,
    Trouble,
    find_trouble,
    has_recovered,
)
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction

_BATCH_SECONDS = 1  # Jobs that fail this close together share one notification.
_DELAY_SECONDS = 3600  # How long a notification waits for a success to cancel it.
_SAVE_DELAY_SECONDS = 300  # How often the delay so far is committed.
# How long the store must work to count as recovered: a nearly full disk works at times.
_STORE_RECOVERY_SECONDS = 600
_DAILY_REMINDERS = 3  # Later ones are weekly, since trouble so old is likely known.


@frozen
class _Pending:
    """A notification about one job that has yet to be sent."""

    kind: MessageKind
    job: Job  # As it was when the notification was chosen.
    trouble: Trouble | None  # None if the job has recovered.


@define
class PendingNotifications:
    """Chooses the next message for the notifier, and the time to send it."""

    _time: Timekeeper
    _cli: str  # How to call boss-sched on this home.
    _explain_stuck: ExplainStuck
    # Given a live run's id, returns whether its length so far is usual for its job.
    _is_usual_length: Callable[[str], bool]
    # After choose_message has returned None: the time awake at which to ask again.
    ready_at: float = field(init=False, default=math.inf)
    # By job id and kind, the settled time at which each notification became pending.
    _pending_since: dict[tuple[str, MessageKind], float] = field(
        init=False, factory=dict
    )
    # The last notification that the store can't be written. It can't be stored itself.
    _last_about_store: LastNotification | None = field(init=False, default=None)
    _store_recovers_at: float = field(init=False, default=0)  # A time awake.

    def choose_message(
        self, snapshot: Snapshot, waits: Mapping[str, Wait], store_error: str | None
    ) -> Message | None:
        """Return the most important message that is ready to be sent, if any."""
        self.ready_at = math.inf
        if store_error:
            return self._choose_store_message(store_error)
        if self._last_about_store and self._store_recovers_at <= self._time.awake:
            return Message(
                MessageKind.RECOVERED,
                "The scheduler can save its state again, so jobs can start.",
            )
        return (
            self._choose_jobs_message(snapshot, waits)
            or self._choose_one_shots_message(snapshot)
            or pause_reminders.find_due_reminder(snapshot, self._time.wall, self._cli)
        )

    def save_delays(self, transaction: Transaction) -> None:
        """Store how long each notification of trouble has been delayed so far.

        Otherwise each restart would begin the delay again, and the user of a machine
        that is never up for an hour would never be notified.
        """
        for (job_id, kind), since in self._pending_since.items():
            job = transaction.jobs.get(job_id)
            if job is None or kind is MessageKind.RECOVERED:
                continue
            delay = int(min(self._time.settled - since, _DELAY_SECONDS))
            if delay < job.state.notification_delay_seconds + _SAVE_DELAY_SECONDS:
                continue
            pending = self._find_pending(transaction.snapshot, job, transaction.now)
            if pending and pending.kind is kind:
                transaction.put(job.with_state(notification_delay_seconds=delay))

    def mark_store_message_delivered(self, kind: MessageKind) -> None:
        """Remember that the user has heard of the store's failure or recovery."""
        if kind is MessageKind.RECOVERED:
            self._last_about_store = None
        else:
            reminders = _count_reminders(kind, self._last_about_store)
            self._last_about_store = LastNotification(self._time.wall, reminders)

    def _choose_store_message(self, error: str) -> Message | None:
        """Return the notification of a failing store, or a reminder if one is due."""
        self._store_recovers_at = self._time.awake + _STORE_RECOVERY_SECONDS
        last = self._last_about_store
        if last and self._time.wall < _compute_reminder_time(last):
            return None
        text = f"No job can start: {error}. To see why: {self._cli} doctor"
        kind = MessageKind.REMINDER if last else MessageKind.TROUBLE
        return Message(kind, text, is_urgent=kind is MessageKind.REMINDER)

    def _choose_jobs_message(
        self, snapshot: Snapshot, waits: Mapping[str, Wait]
    ) -> Message | None:
        """Return one message for all jobs whose notifications of one kind are ready.

        If none is ready, set ``ready_at`` to when the first will be.
        """
        settled = self._time.settled
        scheduled = self._schedule_pending(snapshot, waits)
        # Trouble comes first, so that it is sent even if the notifier refuses others.
        for kind in (MessageKind.TROUBLE, MessageKind.REMINDER, MessageKind.RECOVERED):
            of_kind = [
                (at, pending) for at, pending in scheduled if pending.kind is kind
            ]
            first_at = min((at for at, _ in of_kind), default=math.inf)
            if first_at <= settled:
                batch_end = settled + _BATCH_SECONDS
                batch = [pending for at, pending in of_kind if at <= batch_end]
                return self._build_message(kind, batch[:MOST_JOBS_PER_MESSAGE], waits)
            seconds_left = first_at - settled + self._time.unsettled_seconds
            self.ready_at = min(self.ready_at, self._time.awake + seconds_left)
        return None

    def _choose_one_shots_message(self, snapshot: Snapshot) -> Message | None:
        """Return the recovery of one-shots that succeeded and removed themselves."""
        job_ids = snapshot.home.recovered_one_shots[:MOST_JOBS_PER_MESSAGE]
        if not job_ids:
            return None
        text = join_job_lines([*map(_format_recovery, job_ids)], self._cli)
        mark_delivered = partial(_forget_one_shots, job_ids=job_ids)
        return Message(
            MessageKind.RECOVERED, text, job_ids, mark_delivered=mark_delivered
        )

    def _schedule_pending(
        self, snapshot: Snapshot, waits: Mapping[str, Wait]
    ) -> list[tuple[float, _Pending]]:
        """Return each pending notification, with the settled time for sending it."""
        now, settled = self._time.wall, self._time.settled
        already_pending, self._pending_since = self._pending_since, {}
        scheduled = []
        for job in snapshot.jobs.values():
            if not (pending := self._find_pending(snapshot, job, now)):
                continue
            key, delay_so_far = (
                (job.id, pending.kind),
                job.state.notification_delay_seconds,
            )
            since = already_pending.get(key, settled - delay_so_far)
            self._pending_since[key] = since
            if not _is_over_daily_limit(pending, now):
                delay_end = self._compute_delay_end(pending, waits.get(job.id), since)
                scheduled.append((max(since + _BATCH_SECONDS, delay_end), pending))
        return scheduled

    def _find_pending(
        self, snapshot: Snapshot, job: Job, now: Instant
    ) -> _Pending | None:
        """Return the notification that the user should get about *job*, if any."""
        if not job.spec.notify:
            return None
        pause, last = snapshot.find_pause(job), job.state.last_notification
        trouble = find_trouble(job, pause, now, self._explain_stuck(job))
        if trouble is None:
            return (
                _Pending(MessageKind.RECOVERED, job, None)
                if has_recovered(job)
                else None
            )
        if job.spec.is_boot_only and job.state.running:
            return None  # It may be a server. If it stays up, that ends the trouble.
        # A job that stops running altogether gets a new notification, even if the user
        # has already been notified of its earlier trouble.
        if last is None or (trouble.is_switched_off and last.kind is not trouble.kind):
            return (
                None
                if trouble.was_seen
                else _Pending(MessageKind.TROUBLE, job, trouble)
            )
        if pause is None and _is_reminder_due(job, last, now):
            return _Pending(MessageKind.REMINDER, job, trouble)
        return None

    def _compute_delay_end(
        self, pending: _Pending, wait: Wait | None, since: float
    ) -> float:
        """Return the settled time until which a notification waits for a success.

        A success in that time ends the trouble, so the user is not disturbed. *since*
        is when the notification became pending. If no success is likely soon, the
        result is *since*, which means no delay.
        """
        job, trouble = pending.job, pending.trouble
        if trouble is None or trouble.is_switched_off:
            return since
        if trouble.kind is TroubleKind.STUCK:
            return since
        longest_delay = job.spec.overdue_after_seconds
        delay = min(_DELAY_SECONDS, longest_delay)
        is_overdue = trouble.kind is TroubleKind.OVERDUE
        has_failed_check = wait is not None and wait.has_failed_check
        is_about_to_run = wait and not (has_failed_check or wait.is_planned)
        if (running := job.state.running) or is_about_to_run:
            # The job's own run, or else any run that it is waiting for.
            run_id = running.run_id if running else wait and wait.blocking_run_id
            is_usual = not run_id or self._is_usual_length(run_id)
            # Catching up after a holiday may take long, and nothing has failed.
            is_catching_up = is_overdue and is_usual
            # With once_per, a failure matters only if the next try fails as well.
            is_trying_again = job.spec.once_per and (running or is_usual)
            if is_catching_up or is_trying_again:
                return since + min(DAY // SECOND, longest_delay)
            return since + delay
        is_new_failure = pending.kind is MessageKind.TROUBLE and not is_overdue
        if is_new_failure and self._expects_slot_within_hour(job):
            return since + delay
        if is_overdue or has_failed_check:
            # Count from the last wake if that was before the trouble began, since the
            # job was already failing to run then.
            return min(since, self._time.settled_at_wake) + delay
        return since

    def _expects_slot_within_hour(self, job: Job) -> bool:
        now, slot = self._time.wall, job.state.next_run_at
        if job.spec.once_per and job.spec.schedule.upstream_job_id:
            slot = now  # Its upstream job may succeed again at any time.
        if slot is None or not job.spec.enabled:
            return False
        return job.move_into_hours(max(slot, now)) <= now + HOUR

    def _build_message(
        self, kind: MessageKind, batch: Sequence[_Pending], waits: Mapping[str, Wait]
    ) -> Message:
        """Combine several jobs' notifications of one *kind* into a message."""

        def format_line(job: Job, trouble: Trouble | None) -> str:
            if trouble is None:
                return _format_recovery(job.id)
            still = " is still in trouble" if kind is MessageKind.REMINDER else ""
            wait = waits.get(job.id)
            words = format_trouble_notification(job, trouble, wait, self._cli)
            return f"{job.id}{still}: {words}"

        lines = [format_line(pending.job, pending.trouble) for pending in batch]
        return Message(
            kind,
            join_job_lines(lines, self._cli),
            [pending.job.id for pending in batch],
            is_urgent=kind is MessageKind.REMINDER,
            mark_delivered=partial(_mark_delivered, batch=batch),
        )


def _format_recovery(job_id: str) -> str:
    return f"{job_id} works again."


def _is_reminder_due(job: Job, last: LastNotification, now: Instant) -> bool:
    """Whether it is time to remind the user of the trouble that *last* reported.

    A one-shot, or a job that the user has disabled, gets only one reminder, unless it
    has run again since *last*.
    """
    if now < _compute_reminder_time(last):
        return False
    will_run = not job.is_one_shot and (job.spec.enabled or job.is_auto_disabled)
    has_run_since = (job.state.last_finished_at or 0) > last.at
    return will_run or has_run_since or last.reminders == 0


def _compute_reminder_time(last: LastNotification) -> Instant:
    return last.at + (1 if last.reminders < _DAILY_REMINDERS else 7) * DAY


def _count_reminders(kind: MessageKind, last: LastNotification | None) -> int:
    """Return the count of reminders after a message of this *kind* follows *last*."""
    return last.reminders + 1 if last and kind is MessageKind.REMINDER else 0


def _is_over_daily_limit(pending: _Pending, now: Instant) -> bool:
    """Whether new trouble must wait, as the job had some reported within 24 hours."""
    last_at = pending.job.state.trouble_notified_at
    return (
        _counts_towards_daily_limit(pending)
        and last_at is not None
        and now < last_at + DAY
    )


def _counts_towards_daily_limit(pending: _Pending) -> bool:
    """Whether this counts against the limit of one new trouble per job and day."""
    is_switched_off = pending.trouble is not None and pending.trouble.is_switched_off
    return pending.kind is MessageKind.TROUBLE and not is_switched_off


def _mark_delivered(transaction: Transaction, batch: Sequence[_Pending]) -> None:
    """Store what the user has been notified of, for each job that still exists."""
    now = transaction.now
    for pending in batch:
        if (job := transaction.jobs.get(pending.job.id)) is None:
            continue
        if _counts_towards_daily_limit(pending):
            job = job.with_state(trouble_notified_at=now)
        if pending.trouble is None:
            job = job.with_state(last_notification=None)
        elif not _was_cleared_by_user(pending.job, job):
            before = pending.job.state
            reminders = _count_reminders(pending.kind, before.last_notification)
            last = LastNotification(
                now, reminders, pending.trouble.kind, before.last_success_at
            )
            job = job.with_state(last_notification=last)
        transaction.put(job.with_state(notification_delay_seconds=0))


def _was_cleared_by_user(before: Job, after: Job) -> bool:
    """Whether the user cleared the job's trouble while the notifier was running.

    That is so if its bad record is gone or has started afresh, and no run succeeded.
    """
    old, new = before.state.last_bad_record, after.state.last_bad_record
    if old is None or (new is not None and new.since == old.since):
        return False
    return after.state.last_success_at == before.state.last_success_at


def _forget_one_shots(transaction: Transaction, job_ids: Sequence[str]) -> None:
    """Store that the user has been notified of these one-shots' recovery."""
    stored = transaction.snapshot.home.recovered_one_shots
    left = tuple(job_id for job_id in stored if job_id not in job_ids)
    transaction.put_home(recovered_one_shots=left)
