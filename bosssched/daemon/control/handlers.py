"""Answers requests: the method ``do_x`` answers the request ``x``.

Queries are answered from the committed snapshot, and changes go through the engine's
queue, so no reply shows anything that a crash could undo. The requests that change jobs
are in ``edit_handlers``, those about records are in ``history_handlers``, and
``restart`` has its own module.
"""

import os
from collections.abc import Awaitable
from functools import partial
from typing import NoReturn, cast

from attrs import frozen
from twisted.internet.defer import CancelledError, Deferred

from bosssched import __version__
from bosssched.daemon.control.caller import Caller
from bosssched.daemon.control.edit_handlers import EditHandlers
from bosssched.daemon.control.history_handlers import (
    HistoryHandlers,
    build_record_reply,
)
from bosssched.daemon.control.job_replies import build_job_details, build_job_reply
from bosssched.daemon.control.manual_checks import (
    CheckResult,
    require_passed_check,
    try_check,
)
from bosssched.daemon.control.restart import RestartHandler
from bosssched.daemon.control.streams import send_events
from bosssched.errors import BadRequest, SchedulerError
from bosssched.model import requests
from bosssched.model.codec import encode
from bosssched.model.instant import format_instant
from bosssched.model.job import Job, Running
from bosssched.reply_types import (
    EnvironmentReply,
    ExportedSpecReply,
    JobDetailsReply,
    JobReply,
    NotifyReply,
    OutcomeReply,
    PausesReply,
    RecordReply,
    RunIdReply,
    StatusReply,
)
from bosssched.scheduler.alerts.health import HealthState
from bosssched.scheduler.alerts.message import Message, MessageKind
from bosssched.scheduler.due import manual_runs, pauses, start_rules
from bosssched.scheduler.edits import apply
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.scheduler.transaction import Transaction
from bosssched.text import quote_text


@frozen
class Handlers:
    """Routes each request to its handler, and handles the general requests."""

    _engine: Engine
    _history: HistoryHandlers
    _restart: RestartHandler
    _home: str  # The path of the home.
    _path: str  # The PATH that jobs get.

    def answer(self, request: requests.Request, caller: Caller) -> Awaitable[object]:
        """Call the ``do_`` method for *request*, on whichever class has it."""
        name = f"do_{request.cmd}"
        edits = EditHandlers(self._engine, self._history)
        owners = (self, edits, self._history, self._restart)
        owner = next(candidate for candidate in owners if hasattr(candidate, name))
        answer: Awaitable[object] = getattr(owner, name)(request, caller)
        return answer

    async def do_status(self, request: requests.Status, caller: Caller) -> StatusReply:
        engine, snapshot = self._engine, self._engine.snapshot
        jobs = snapshot.jobs.values()
        states = [engine.compute_health(job).state for job in jobs]
        return {
            "pid": os.getpid(),
            "version": __version__,
            "executable": self._restart.executable,
            "home": self._home,
            "started_at": format_instant(engine.started_at),
            "jobs": len(snapshot.jobs),
            "running": sum(1 for job in jobs if job.state.running),
            "hooks": len(snapshot.hooks),
            "auto_disabled": sum(1 for job in jobs if job.is_auto_disabled),
            "trouble": states.count(HealthState.TROUBLE),
            "waiting": states.count(HealthState.WAITING),
            "paused": encode(snapshot.home.paused),
            "paused_jobs": sum(1 for job in jobs if job.state.paused),
            "store_error": engine.store_error,
            "state_replaced": engine.store.is_replaced(),
            "damaged_history": await self._history.list_damaged_files(),
            "path": self._path,
            "zone": engine.zone,
        }

    async def do_list(self, request: requests.List, caller: Caller) -> list[JobReply]:
        engine = self._engine
        return [build_job_reply(engine, job) for job in engine.snapshot.jobs.values()]

    async def do_get(self, request: requests.Get, caller: Caller) -> JobReply:
        return build_job_reply(self._engine, self._engine.snapshot.get_job(request.id))

    async def do_show(self, request: requests.Show, caller: Caller) -> JobDetailsReply:
        engine, job = self._engine, self._engine.snapshot.get_job(request.id)
        history = (await engine.store.read_recent_records([job.id]))[job.id]
        last_failure, output_files = await self._history.read_failure_and_files(job)
        return build_job_details(engine, job, history, last_failure, output_files)

    async def do_export(
        self, request: requests.Export, caller: Caller
    ) -> list[ExportedSpecReply]:
        snapshot = self._engine.snapshot
        ids = dict.fromkeys(request.ids) or snapshot.jobs
        specs = [apply.export_spec(snapshot.get_job(job_id)) for job_id in ids]
        return cast(list[ExportedSpecReply], specs)

    async def do_pause(self, request: requests.Pause, caller: Caller) -> PausesReply:
        change = partial(pauses.pause, ids=request.ids, until=request.until)
        await self._engine.commit_change(change)
        return self._build_pauses_reply()

    async def do_resume(self, request: requests.Resume, caller: Caller) -> PausesReply:
        """End pauses, and reply with those that remain and the jobs that catch up."""
        engine, before = self._engine, self._engine.snapshot
        await engine.commit_change(partial(pauses.resume, ids=request.ids))

        def catches_up(job: Job) -> bool:
            """Return whether the resumed job has started, or has a slot waiting."""
            after, wait = engine.snapshot.jobs.get(job.id), engine.get_wait(job)
            has_started = after and after.state.running and not job.state.running
            return bool(has_started or (wait and not wait.is_planned))

        paused_jobs = filter(before.find_pause, before.jobs.values())
        reply = self._build_pauses_reply()
        if due := [job.id for job in paused_jobs if catches_up(job)]:
            reply["catching_up"] = due
        return reply

    async def do_run_now(
        self, request: requests.RunNow, caller: Caller
    ) -> RunIdReply | RecordReply:
        """Try the job's check unless forced, and then start a manual run."""
        engine = self._engine
        check = None if request.force else await self._try_check_first(request.id)
        if check and (request.wait or request.follow) and caller.has_disconnected():
            raise CancelledError  # Ctrl-C during the check cancels the run.

        def start(transaction: Transaction) -> Running:
            if not request.force:
                job = transaction.snapshot.get_job(request.id)
                require_passed_check(job, check, engine.cli)
            running = manual_runs.run_manually(transaction, request.id)
            if request.wait or request.follow:
                transaction.awaited_run_ids |= {running.run_id}
            if request.test_run:
                transaction.test_run_ids |= {running.run_id}
            return running

        running = await engine.commit_change(start)
        run = await engine.find_live_run(running.run_id)
        if request.follow:
            return await self._history.follow(run, caller)
        return await _wait_for_run(run, caller, request.wait)

    async def do_stop(
        self, request: requests.Stop, caller: Caller
    ) -> RunIdReply | RecordReply:
        """Stop the job's live run, and with ``wait`` reply with its record."""
        job = self._engine.snapshot.get_job(request.id)
        if (running := job.state.running) is None:
            message = f"job is not running: {quote_text(job.id)} has no run to stop"
            raise SchedulerError(message, "not_running")
        run = await self._engine.find_live_run(running.run_id)
        run.stop_for_user()
        return await _wait_for_run(run, caller, request.wait)

    async def do_check(self, request: requests.Check, caller: Caller) -> OutcomeReply:
        """Run the job's check once, and reply with its outcome."""
        spec = self._engine.snapshot.get_job(request.id).spec
        if spec.wait_for is None:
            raise BadRequest(f"job {quote_text(spec.id)} has no wait_for check to try")
        return cast(OutcomeReply, encode((await try_check(self._engine, spec)).outcome))

    async def do_environment(
        self, request: requests.Environment, caller: Caller
    ) -> EnvironmentReply:
        """Reply with the PATH that a job's runs get, and their variables' names.

        No other value is sent, since it may be a secret.
        """
        job_env = self._engine.snapshot.get_job(request.id).spec.env
        names = {*self._engine.runner.list_inherited_variables(), *job_env}
        return {"path": job_env.get("PATH", self._path), "names": sorted(names)}

    async def do_notify(self, request: requests.Notify, caller: Caller) -> NotifyReply:
        """Set and test the notifier if asked to, and reply with its state."""
        engine, notifier = self._engine, self._engine.notifier
        if request.notify is not None:
            await engine.commit_change(
                lambda transaction: transaction.put_home(notify=request.notify)
            )
        setting, test = engine.snapshot.home.notify, None
        if request.test:
            message = Message(
                MessageKind.TEST,
                "This is a test. If a job fails, you will be notified like this. If it "
                "is soon due again, that waits up to an hour, in case it recovers.",
            )
            test = await notifier.call(setting, message)
        programs = await notifier.find_installed_programs(setting)
        reply: NotifyReply = {
            "notify": encode(setting),
            "program": programs[0] if programs else None,
            "error": notifier.errors.get(setting),
        }
        return {"test": encode(test), **reply} if request.test else reply

    async def do_watch(self, request: requests.Watch, caller: Caller) -> NoReturn:
        """Send events until the client disconnects or the daemon stops."""
        await send_events(self._engine.events, caller)

    async def _try_check_first(self, job_id: str) -> CheckResult | None:
        """Run the job's check and return the result, or None if there is no check.

        If the job can't start now anyway, raise that error without running the check.
        """
        job = self._engine.snapshot.jobs.get(job_id)
        if job is None or job.spec.wait_for is None:
            return None
        self._engine.preview_change(partial(start_rules.require_free_to_start, job=job))
        return await try_check(self._engine, job.spec)

    def _build_pauses_reply(self) -> PausesReply:
        snapshot = self._engine.snapshot
        job_pauses = {job.id: job.state.paused for job in snapshot.jobs.values()}
        return {
            "home": encode(snapshot.home.paused),
            "jobs": {
                job_id: encode(pause) for job_id, pause in job_pauses.items() if pause
            },
        }


async def _wait_for_run(
    run: LiveRun, caller: Caller, wait: bool
) -> RunIdReply | RecordReply:
    """Return the run's id once it has started, or with *wait* its final record."""
    if wait:
        # A failure that this client stays to see needs no notification.
        with run.track_waiting_client(caller.has_disconnected):
            return build_record_reply(
                await caller.cancel_on_disconnect(run.when_recorded())
            )
    if run.process:
        # Other clients may wait for the same start, and a Deferred can't be shared.
        started: Deferred[None] = Deferred()
        run.process.started.addCallback(lambda _: started.callback(None))
        await started
    return {"run_id": run.id}
