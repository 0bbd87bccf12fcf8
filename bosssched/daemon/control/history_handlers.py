"""Answers the requests about records and output.

The methods run on the reactor. The functions that they ask the store to call read
the disk, and run in a reader's thread.
"""

import json
import os
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, tzinfo
from itertools import islice
from typing import TypeVar, cast

from attrs import frozen
from twisted.internet.defer import CancelledError, Deferred, TimeoutError

from bosssched.cron.zones import load_zone
from bosssched.daemon.control.caller import Caller
from bosssched.daemon.control.coming_run import coming_run
from bosssched.daemon.control.last_lines import last_lines
from bosssched.daemon.control.report import Tally
from bosssched.daemon.control.run_names import find_run, short_name
from bosssched.daemon.control.streams import send_output
from bosssched.daemon.store import ThreadedStore
from bosssched.errors import BadRequest
from bosssched.model import requests
from bosssched.model.codec import encode
from bosssched.model.instant import DAY, Instant, format_instant
from bosssched.model.job import Job
from bosssched.model.record import Record
from bosssched.model.streams import STREAMS
from bosssched.reply_types import (
    HistoryRecordReply,
    JobHistorySummary,
    JobReportReply,
    LiveRunReply,
    RecordReply,
    RunningReply,
)
from bosssched.scheduler.alerts.health import Health, State
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.store import output
from bosssched.store.history import FAILURES, SUCCESSES, History, JobHistory
from bosssched.store.lines import Line

# These two bound the memory that one reply takes.
MOST_RECORDS = 10_000
MOST_OUTPUT = 32 << 20
_STATUS_SECONDS = 1
_NOT_READ = "\n[... the rest was not read before the scheduler shut down ...]\n"

T = TypeVar("T")


@frozen
class HistoryHandlers:
    _engine: Engine
    _store: ThreadedStore

    async def do_logs(
        self, request: requests.Logs, caller: Caller
    ) -> RecordReply | LiveRunReply:
        self._check_known(request.id)
        word = request.run_id
        if request.wait and word is None:
            word = await coming_run(self._engine, request.id, caller)
        reply = await self._logs(request, word, caller)
        if request.tail is not None:
            for stream in ("stdout", "stderr"):
                data = reply[stream].encode(errors="replace")
                reply[stream] = last_lines(data, request.tail).decode()
        return reply

    async def do_history(
        self, request: requests.History, caller: Caller
    ) -> list[HistoryRecordReply]:
        limit = request.limit
        if limit is None:
            limit = 20 if request.since is None else MOST_RECORDS
        if limit > MOST_RECORDS and (request.all or request.since is not None):
            raise BadRequest(
                f'"limit" is over {MOST_RECORDS} for all jobs or with "since"'
            )
        jobs = self._engine.snapshot.jobs
        return await self._ask(
            caller, _history, request, min(limit, MOST_RECORDS), jobs
        )

    async def do_report(
        self, request: requests.Report, caller: Caller
    ) -> list[JobReportReply]:
        engine, now = self._engine, self._engine.clock.wall()
        since = now - 7 * DAY if request.since is None else request.since
        if since > now:
            raise BadRequest("since: must not be in the future")
        for job_id in request.ids:
            self._check_known(job_id)
        jobs, zone = (
            engine.snapshot.jobs,
            load_zone(engine.zone) if engine.zone else UTC,
        )
        rows = await self._ask(caller, _report, request.ids, jobs, since, now, zone)
        replies: list[JobReportReply] = []
        for row in rows:
            job = jobs.get(row["job_id"])
            gone = Health(State.DONE, "it has been removed")
            health = engine.health_of(job) if job else gone
            replies.append({**row, "removed": job is None, "health": encode(health)})
        return replies

    async def follow(
        self, run: LiveRun, caller: Caller, tail: int | None = None
    ) -> RecordReply:
        """Send the run's output until it ends, and return its record."""
        with run.attended_by(caller.has_left):
            try:
                await self._send_output(run.job_id, run.id, caller, tail, follow=True)
            except CancelledError:  # A shutdown can wait no longer, but has the record.
                caller.send({"event": "output", "stream": "stderr", "text": _NOT_READ})
            return record_reply(await caller.may_leave(run.when_recorded()))

    async def about(self, job: Job) -> tuple[RecordReply | None, list[str]]:
        """What ``show`` needs of a job's records."""
        return await self._store.ask(_about, job)

    async def damaged_files(self) -> list[str]:
        """While the disk is slow, ``status`` gets those that were last known."""
        damage = self._store.history.damage
        if damage.causes:
            with suppress(TimeoutError):
                checked = self._store.read(damage.forget_mended)
                await checked.addTimeout(_STATUS_SECONDS, self._engine.clock)
        return sorted(damage.causes)

    async def when_deleted(self) -> None:
        await self._store.when_written()

    async def _logs(
        self, request: requests.Logs, word: str | None, caller: Caller
    ) -> RecordReply | LiveRunReply:
        """Send the output of the run that *word* names, and return its record."""
        job_id, tail = request.id, request.tail
        job = self._engine.snapshot.jobs.get(job_id)
        running = job.state.running if job else None
        run = await self._engine.live_run(running.run_id) if running else None
        if run is None or word not in (None, run.id):
            live = run.id if run else None
            record = await self._ask(caller, _named_record, job_id, word, live)
            if record:
                if request.whole:
                    await self._send_output(job_id, record["run_id"], caller, tail)
                return record
        assert run
        if request.follow:
            return await self.follow(run, caller, tail)
        stdout, stderr = (run.tails[stream].text() for stream in STREAMS)
        if request.whole:
            await self._send_output(job_id, run.id, caller, tail)
        started: RunningReply = encode(run.running)
        return {
            **started,
            "job_id": job_id,
            "status": None,
            "stdout": stdout,
            "stderr": stderr,
        }

    def _check_known(self, job_id: str) -> None:
        if not self._store.has_history(job_id):
            self._engine.snapshot.job(job_id)  # It raises "no such job".

    def _ask(
        self, caller: Caller, question: Callable[..., T], *args: object
    ) -> Deferred[T]:
        answer = Deferred.fromCoroutine(self._store.ask(question, *args))
        return caller.may_leave(answer)

    async def _send_output(
        self,
        job_id: str,
        run_id: str,
        caller: Caller,
        tail: int | None,
        follow: bool = False,
    ) -> None:
        store = self._store
        if live := store.outputs.get(run_id):
            await send_output(live.read, live.printed, caller, tail, follow)
            return
        job = store.history.of(job_id)
        if job.held:
            await store.when_written()  # Filing may yet add its tails to the streams.
        end = await store.read(output.end_of, stem := job.stem(run_id))
        await send_output(
            lambda at: store.read(output.read, stem, at, end), end, caller, tail
        )


def record_reply(record: Record) -> RecordReply:
    reply: RecordReply = encode(record)
    # The codec leaves these out when they are unset.
    reply["dropped_slots"] = record.dropped_slots
    reply["duration_seconds"] = record.duration_seconds
    reply["cpu_seconds"] = record.cpu_seconds
    return reply


def _full_reply(job: JobHistory, line: Line) -> RecordReply:
    if record := job.with_tails(line):
        return record_reply(record)
    return record_reply(line.record) | {"output_missing": "gone"}


def _named_record(
    history: History, job_id: str, word: str | None, live: str | None
) -> RecordReply | None:
    """The record that *word* names, or None if it names the *live* run."""
    job = history.of(job_id)
    line = find_run(job, job_id, word, live)
    return _full_reply(job, line) if line else None


def _history(
    history: History, request: requests.History, limit: int, jobs: Mapping[str, Job]
) -> list[HistoryRecordReply]:
    statuses = FAILURES if request.failed else ()
    if request.id is None or request.all:
        lines = history.newest(limit, request.since, statuses)
    else:
        lines = list(
            islice(history.of(request.id).lines(request.since, statuses), limit)
        )
    replies: list[HistoryRecordReply] = []
    room = MOST_OUTPUT
    for line in lines:
        if request.output and room > 0:
            record = _full_reply(history.of(line.record.job_id), line)
            room -= len(json.dumps(record["stdout"]) + json.dumps(record["stderr"]))
        else:
            record = record_reply(line.record)
            if request.output and line.tails != {}:
                record["output_missing"] = "over_limit"
        reply = cast(HistoryRecordReply, record)
        # Clients of version 0.1 need both fields, and know no "since".
        if not request.output or ("output_missing" in reply and request.since):
            del reply["stdout"], reply["stderr"]
        replies.append(reply)
    if request.short_ids:
        _add_short_ids(history, replies, jobs)
    return replies[::-1]


def _add_short_ids(
    history: History, replies: list[HistoryRecordReply], jobs: Mapping[str, Job]
) -> None:
    """A run gets its short name unless a listed or a recent run has the same."""
    runs = {(reply["job_id"], reply["run_id"]) for reply in replies}
    for job_id in {reply["job_id"] for reply in replies}:
        runs.update(
            (job_id, each.record.run_id) for each in history.of(job_id).recent()
        )
        if job_id in jobs and (running := jobs[job_id].state.running):
            runs.add((job_id, running.run_id))
    uses = Counter((job_id, short_name(run_id)) for job_id, run_id in runs)
    for reply in replies:
        short = short_name(reply["run_id"])
        is_enough = uses[reply["job_id"], short] == 1
        reply["short_id"] = short if is_enough else reply["run_id"]


def _about(history: History, job: Job) -> tuple[RecordReply | None, list[str]]:
    own = history.of(job.id)
    failure = own.last(FAILURES)
    latest = job.state.running or next(
        (x.record for x in own.lines() if x.record.ran), None
    )
    paths = [f"{own.stem(latest.run_id)}.{name}" for name in STREAMS] if latest else []
    last_failure = _full_reply(own, failure) if failure else None
    return last_failure, list(filter(os.path.exists, paths))


def _report(
    history: History,
    ids: tuple[str, ...],
    jobs: Mapping[str, Job],
    since: Instant,
    now: Instant,
    zone: tzinfo,
) -> list[JobHistorySummary]:
    """With no *ids*: every job, and the one-shots that ran and removed themselves."""
    gone = [] if ids else history.without(jobs)
    latest = (next(history.named(name).lines(since), None) for name in gone)
    rows: list[JobHistorySummary] = []
    for job_id in dict.fromkeys(
        [*(ids or jobs), *(x.record.job_id for x in latest if x)]
    ):
        own, tally = history.of(job_id), Tally(since, now, zone, jobs.get(job_id))
        for line in own.lines(since):
            tally.add(line.record)
        success, known = own.last(SUCCESSES), max(since, own.complete_from() or since)
        rows.append(
            {
                "job_id": job_id,
                **tally.result(),
                "last_success_at": format_instant(success.record.finished_at)
                if success
                else None,
                "complete": known == since,
                "since": format_instant(known),
            }
        )
    return rows
