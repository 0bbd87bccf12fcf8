"""Runs the home's notifier for each pending message, until it has exited 0.

A notifier often needs the network or a desktop, which may be away at the time. So a
call that fails is tried again, less and less often.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from attrs import define, field
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from bosssched.model.record import Outcome, Status, summarize_ending
from bosssched.model.snapshot import DESKTOP, OFF, NotifierSetting, Snapshot
from bosssched.model.spec import Argv
from bosssched.scheduler.alerts.message import Message
from bosssched.scheduler.alerts.notifier_call import (
    NotifierCall,
    list_notifier_programs,
    plan_notifier_call,
)
from bosssched.scheduler.alerts.pending import PendingNotifications
from bosssched.scheduler.interfaces import IClock, IProcess, IRunner, Program
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction
from bosssched.text import UNLIMITED

_MOST_DIALOGS = 8  # With this many open, the next message closes the oldest.
_FIRST_RETRY_SECONDS = 20
_LONGEST_RETRY_SECONDS = 3600
_log = Logger()


@define(eq=False)
class Notifier:
    """Sends the messages that PendingNotifications chooses, one at a time."""

    _pending: PendingNotifications
    # Starts a command with these variables and this timeout in seconds.
    _start_process: Callable[[Argv, dict[str, str], int], IProcess]
    _runner: IRunner
    _clock: IClock
    _time: Timekeeper
    _commit_until_saved: Callable[[Callable[[Transaction], Any]], Deferred[Any]]
    _request_round: Callable[[], None]

    is_stopping: bool = field(init=False, default=False)
    is_calling: bool = field(init=False, default=False)
    # At most one entry: the setting of the last call, and its error or None.
    errors: dict[NotifierSetting, str | None] = field(init=False, factory=dict)
    # The dialogs that are still open, oldest first, each with the ids of its jobs.
    _dialogs: dict[IProcess, set[str]] = field(init=False, factory=dict)
    # How many deliveries are not committed yet. Their messages still look pending.
    _unsaved_deliveries: int = field(init=False, default=0)
    _retry_delay_seconds: float = field(init=False, default=0)
    _retry_at: float = field(init=False, default=0)  # A time awake.
    # The setting and the count of wakes that the delay belongs to. A new setting or
    # a wake is a reason to try again at once.
    _retry_context: tuple[NotifierSetting, int] | None = field(init=False, default=None)

    def send_pending(
        self, snapshot: Snapshot, waits: Mapping[str, Wait], store_error: str | None
    ) -> float:
        """Start to send any message that is ready.

        Return the time awake at which to call this again, which may be infinite.
        """
        setting, awake = snapshot.home.notify, self._time.awake
        if self.is_calling or setting == OFF:
            return math.inf
        # Until a delivery is saved, the same message would be chosen again. But if the
        # store is failing, the message chosen is about that, and must not wait.
        if self._unsaved_deliveries and not store_error:
            return math.inf
        if self._retry_context != (setting, self._time.wake_count):
            self._retry_context = setting, self._time.wake_count
            self._retry_delay_seconds = 0
            self._retry_at = awake + self._time.unsettled_seconds
        message = self._pending.choose_message(snapshot, waits, store_error)
        if message is None:
            if self._retry_at <= awake:
                self._retry_delay_seconds = 0  # The message that failed is obsolete.
            return self._pending.ready_at
        if awake < self._retry_at:
            return self._retry_at
        self.is_calling = True
        Deferred.fromCoroutine(self._deliver(setting, message))
        return math.inf

    async def find_installed_programs(self, setting: NotifierSetting) -> list[str]:
        """Return the setting's programs that exist, the preferred one first."""
        names = list_notifier_programs(setting)
        missing = await self._runner.find_missing_programs([*map(Program, names)])
        return [name for name in names if Program(name) not in missing]

    async def call(self, setting: NotifierSetting, message: Message) -> Outcome | None:
        """Run the notifier once, and return its outcome. None if nothing was run."""
        installed = await self.find_installed_programs(setting)
        call = plan_notifier_call(setting, message, lambda name: name in installed)
        if call is None and setting == DESKTOP and not self._retry_delay_seconds:
            missing = " or ".join(list_notifier_programs(setting))
            _log.warn(
                "cannot show desktop notifications: {missing} was not found",
                missing=missing,
            )
        if call is None or self.is_stopping:
            return None
        self._close_outdated_dialogs(message)
        if call.is_dialog:
            outcome = await self._show_dialog(call, message)
        else:
            process = self._start_process(
                call.command, call.variables, call.wait_seconds
            )
            outcome = await process.ended
        error = None if outcome.status is Status.SUCCESS else summarize_ending(outcome)
        if error and error != self.errors.get(setting):
            _log.warn("could not send a notification: {error}", error=error)
        self.errors = {setting: error}
        return outcome

    def _close_outdated_dialogs(self, message: Message) -> None:
        """Close each dialog whose jobs are all in *message*, and any over the limit."""
        newer_job_ids = set(message.job_ids)
        for dialog, job_ids in list(self._dialogs.items()):
            is_outdated = bool(job_ids) and job_ids <= newer_job_ids
            if is_outdated or len(self._dialogs) >= _MOST_DIALOGS:
                del self._dialogs[dialog]
                dialog.stop("there is a later notification", 1)

    def _show_dialog(self, call: NotifierCall, message: Message) -> Deferred[Outcome]:
        """Open a dialog, and return a Deferred of whether it could be shown.

        A dialog that is still open after ``call.wait_seconds`` counts as a success. It
        stays open, and later messages need not wait for the user to answer it.
        """
        dialog = self._start_process(call.command, call.variables, UNLIMITED)
        self._dialogs[dialog] = set(message.job_ids)
        shown: Deferred[Outcome] = Deferred()
        dialog.ended.addCallback(shown.callback)
        dialog.ended.addCallback(lambda _: self._dialogs.pop(dialog, None))
        return shown.addTimeout(
            call.wait_seconds, self._clock, lambda *_: Outcome(Status.SUCCESS)
        )

    async def _deliver(self, setting: NotifierSetting, message: Message) -> None:
        """Call the notifier, and then mark the message delivered or plan a retry."""
        try:
            outcome = await self.call(setting, message)
        except Exception:
            _log.failure("could not call the notifier")
            outcome = None
        self._time.read_clocks()
        if outcome and outcome.status is Status.SUCCESS:
            _log.info("sent a notification: {text}", text=message.text)
            self._retry_delay_seconds = 0
            self._mark_delivered(message)
        else:
            doubled = min(2 * self._retry_delay_seconds, _LONGEST_RETRY_SECONDS)
            self._retry_delay_seconds = doubled or _FIRST_RETRY_SECONDS
            self._retry_at = self._time.awake + self._retry_delay_seconds
        self.is_calling = False
        self._request_round()

    def _mark_delivered(self, message: Message) -> None:
        """Commit that *message* was delivered.

        The delivery of a message about the store itself is only noted in memory.
        """

        def on_saved(_: object) -> None:
            self._unsaved_deliveries -= 1

        if message.mark_delivered:
            self._unsaved_deliveries += 1
            self._commit_until_saved(message.mark_delivered).addCallback(on_saved)
        else:
            self._pending.mark_store_message_delivered(message.kind)
