"""News counts as told only once the home's notifier has exited 0.

A notifier often needs the network or a desktop, which may be away when the news
comes, so a call that fails is tried again, less and less often.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

from attrs import define, field
from twisted.internet.defer import Deferred
from twisted.logger import Logger

from bosssched.model.record import Outcome, Status, summarize
from bosssched.model.snapshot import DESKTOP, OFF, NotifierSetting, Snapshot
from bosssched.model.spec import Argv
from bosssched.scheduler.alerts import desktop
from bosssched.scheduler.alerts.message import Message
from bosssched.scheduler.alerts.pending import PendingNotifications
from bosssched.scheduler.interfaces import IClock, IProcess, IRunner, Program
from bosssched.scheduler.slots import Wait
from bosssched.scheduler.timekeeper import Timekeeper
from bosssched.scheduler.transaction import Transaction
from bosssched.text import UNLIMITED

TIMEOUT_SECONDS = 60
_MOST_DIALOGS = 8  # One that stays unanswered behind so many later ones is closed.
_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 20, 3600
_log = Logger()


@define(eq=False)
class Notifier:
    _news: PendingNotifications
    _start: Callable[[Argv, dict[str, str], int], IProcess]  # Processes.start_notifier
    _runner: IRunner
    _clock: IClock
    _time: Timekeeper
    _note: Callable[[Callable[[Transaction], Any]], Deferred[Any]]  # Engine.note
    _ask_for_round: Callable[[], None]

    is_stopping: bool = field(init=False, default=False)
    # Why the last call failed, by the setting that it was made with.
    errors: dict[NotifierSetting, str | None] = field(init=False, factory=dict)
    # The dialogs that may still be up, oldest first, with the ids of their jobs.
    _dialogs: dict[IProcess, set[str]] = field(init=False, factory=dict)
    is_calling: bool = field(init=False, default=False)
    # News that was told looks owed until the note of that is committed.
    _unsaved: int = field(init=False, default=0)
    # After a failed call, the next is put off this long, and until this time awake.
    _delay: float = field(init=False, default=0)
    _retry_at: float = field(init=False, default=0)
    # A new setting or a wake is a reason to try again without that delay.
    _tried_with: tuple[NotifierSetting, int] | None = field(init=False, default=None)

    def look(
        self, snapshot: Snapshot, waits: Mapping[str, Wait], store_error: str | None
    ) -> float:
        """Make the call that is owed, or say at what time awake one may be."""
        setting, awake = snapshot.home.notify, self._time.awake
        if self.is_calling or setting == OFF or (self._unsaved and not store_error):
            return math.inf
        if self._tried_with != (setting, self._time.wakes):
            self._tried_with = setting, self._time.wakes
            self._delay, self._retry_at = 0, awake + self._time.unsettled_seconds
        message = self._news.choose_message(snapshot, waits, store_error)
        if message is None:
            if self._retry_at <= awake:
                self._delay = 0  # The news that could not be told is owed no more.
            return self._news.ready_at
        if awake < self._retry_at:
            return self._retry_at
        self.is_calling = True
        Deferred.fromCoroutine(self._deliver(setting, message))
        return math.inf

    async def program_for(self, setting: NotifierSetting) -> str | None:
        """Give the program that this setting comes to, if there is one."""
        if setting != DESKTOP:
            return setting[0] if isinstance(setting, tuple) else None
        missing = await self._runner.missing([*map(Program, desktop.PROGRAMS)])
        return next((p for p in desktop.PROGRAMS if Program(p) not in missing), None)

    async def call(self, setting: NotifierSetting, message: Message) -> Outcome | None:
        program = await self.program_for(setting)
        if program is None or self.is_stopping:
            return None
        is_own = isinstance(setting, tuple)
        command = tuple(setting) if is_own else desktop.command(program, message)
        self._close_dialogs_outdated_by(message)
        if desktop.is_dialog(command):
            outcome = await self._show_dialog(command, message)
        else:
            process = self._start(command, message.variables, TIMEOUT_SECONDS)
            outcome = await process.ended
        error = None if outcome.status is Status.SUCCESS else summarize(outcome)
        if error and error != self.errors.get(setting):
            _log.warn("the notifier did not succeed: {error}", error=error)
        self.errors = {setting: error}
        return outcome

    def _close_dialogs_outdated_by(self, message: Message) -> None:
        told_of = set(message.job_ids)
        for dialog, ids in list(self._dialogs.items()):
            if (ids and ids <= told_of) or len(self._dialogs) >= _MOST_DIALOGS:
                del self._dialogs[dialog]
                dialog.stop("there is later news", 1)

    def _show_dialog(self, command: Argv, message: Message) -> Deferred[Outcome]:
        """A dialog has told once it is on screen, and later news does not wait."""
        dialog = self._start(command, message.variables, UNLIMITED)
        self._dialogs[dialog] = set(message.job_ids)
        shown: Deferred[Outcome] = Deferred()
        dialog.ended.addCallback(shown.callback)
        return shown.addTimeout(
            desktop.DIALOG_PROOF_SECONDS,
            self._clock,
            lambda *_: Outcome(Status.SUCCESS),
        )

    async def _deliver(self, setting: NotifierSetting, message: Message) -> None:
        try:
            outcome = await self.call(setting, message)
        except Exception:
            _log.failure("could not call the notifier")
            outcome = None
        self._time.read()
        if outcome and outcome.status is Status.SUCCESS:
            _log.info("told the notifier: {text}", text=message.text)
            self._delay = 0
            self._note_told(message)
        else:
            longer = min(2 * self._delay, _LONGEST_RETRY_SECONDS)
            self._delay = longer or _FIRST_RETRY_SECONDS
            self._retry_at = self._time.awake + self._delay
        self.is_calling = False
        self._ask_for_round()

    def _note_told(self, message: Message) -> None:
        def saved(_: object) -> None:
            self._unsaved -= 1

        if message.mark_delivered:
            self._unsaved += 1
            self._note(message.mark_delivered).addCallback(saved)
        else:
            self._news.mark_store_message_delivered(message.kind)
