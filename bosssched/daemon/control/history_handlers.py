"""Answers the requests about records and output.

The methods run on the reactor. The functions that take a ``History`` read the disk, so
the store calls them in a reader thread. A record's *tails* are the last 16 KiB of its
stdout and stderr.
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
from bosssched.daemon.control.due_slot import wait_for_due_slot
from bosssched.daemon.control.last_lines import take_last_lines
from bosssched.daemon.control.report import SlotCounter
from bosssched.daemon.control.run_names import find_run, shorten_run_id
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
from bosssched.scheduler.alerts.health import Health, HealthState
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.store import output
from bosssched.store.history import FAILURES, SUCCESSES, History, JobHistory
from bosssched.store.lines import Line
from bosssched.store.similar_records import SimilarRecordFinder
from bosssched.text import find_last_line

# These two bound the memory that one reply takes.
MAX_RECORDS = 10_000
MAX_OUTPUT_BYTES = 32 << 20
_DAMAGE_CHECK_TIMEOUT_SECONDS = 1
_UNREAD_OUTPUT_NOTE = (
    "\n[... the rest was not read before the scheduler shut down ...]\n"
)

T = TypeVar("T")


@frozen
class HistoryHandlers:
    """The handlers of ``logs``, ``history``, ``report`` and ``stderr_lines``."""

    _engine: Engine
    _store: ThreadedStore

    async def do_logs(
        self, request: requests.Logs, caller: Caller
    ) -> RecordReply | LiveRunReply:
        """Reply with one run, with its output cut to the last lines if asked to."""
        self._require_known_job(request.id)
        run_name = request.run_id
        if request.wait and run_name is None:
            run_name = await wait_for_due_slot(self._engine, request.id, caller)
        reply = await self._send_logs(request, run_name, caller)
        if request.tail is not None:
            for stream in ("stdout", "stderr"):
                data = reply[stream].encode(errors="replace")
                reply[stream] = take_last_lines(data, request.tail).decode()
        return reply

    async def do_history(
        self, request: requests.History, caller: Caller
    ) -> list[HistoryRecordReply]:
        limit = request.limit
        if limit is None:
            limit = 20 if request.since is None else MAX_RECORDS
        if limit > MAX_RECORDS and (request.all or request.since is not None):
            raise BadRequest(
                f'"limit" is over {MAX_RECORDS} for all jobs or with "since"'
            )
        jobs = self._engine.snapshot.jobs
        return await self._query_history(
            caller, _read_history, request, min(limit, MAX_RECORDS), jobs
        )

    async def do_report(
        self, request: requests.Report, caller: Caller
    ) -> list[JobReportReply]:
        """Reply with each job's counts and health, by default for the last week."""
        engine, now = self._engine, self._engine.clock.wall()
        since = now - 7 * DAY if request.since is None else request.since
        if since > now:
            raise BadRequest("since: must not be in the future")
        for job_id in request.ids:
            self._require_known_job(job_id)
        jobs = engine.snapshot.jobs
        zone = load_zone(engine.zone) if engine.zone else UTC
        rows = await self._query_history(
            caller, _read_report, request.ids, jobs, since, now, zone
        )
        replies: list[JobReportReply] = []
        for row in rows:
            job = jobs.get(row["job_id"])
            removed_health = Health(HealthState.DONE, "it has been removed")
            health = engine.compute_health(job) if job else removed_health
            replies.append({**row, "removed": job is None, "health": encode(health)})
        return replies

    async def do_stderr_lines(
        self, request: requests.StderrLines, caller: Caller
    ) -> dict[str, str]:
        engine = self._engine
        failing_ids = [
            job.id
            for job in engine.snapshot.jobs.values()
            if (kind := engine.compute_health(job).kind) and kind.is_caused_by_failure
        ]
        return await self._query_history(caller, _read_last_stderr_lines, failing_ids)

    async def follow(
        self, run: LiveRun, caller: Caller, tail: int | None = None
    ) -> RecordReply:
        """Send the run's output until it ends, and return its record."""
        with run.track_waiting_client(caller.has_disconnected):
            try:
                await self._send_output(run.job_id, run.id, caller, tail, follow=True)
            except CancelledError:  # A shutdown cut the output short. Send the record.
                caller.send(
                    {"event": "output", "stream": "stderr", "text": _UNREAD_OUTPUT_NOTE}
                )
            return build_record_reply(
                await caller.cancel_on_disconnect(run.when_recorded())
            )

    async def read_failure_and_files(
        self, job: Job
    ) -> tuple[RecordReply | None, list[str]]:
        """Return the job's last failed record, and its latest run's output files."""
        return await self._store.query_history(_read_failure_and_files, job)

    async def list_damaged_files(self) -> list[str]:
        """Return the paths of the damaged history files, after checking them again.

        If the disk is slow, return those last known, so that ``status`` does not hang.
        """
        damage = self._store.history.damage
        if damage.causes:
            with suppress(TimeoutError):
                checked = self._store.run_in_reader(damage.forget_repaired)
                await checked.addTimeout(
                    _DAMAGE_CHECK_TIMEOUT_SECONDS, self._engine.clock
                )
        return sorted(damage.causes)

    async def wait_for_deletion(self) -> None:
        """Wait for the store's queued writes, which delete a removed job's files."""
        await self._store.when_written()

    async def _send_logs(
        self, request: requests.Logs, run_name: str | None, caller: Caller
    ) -> RecordReply | LiveRunReply:
        """Return the run that *run_name* names, after sending its output if asked to.

        For a live run that is not followed, return what is known of it so far.
        """
        job_id, tail = request.id, request.tail
        job = self._engine.snapshot.jobs.get(job_id)
        running = job.state.running if job else None
        run = await self._engine.find_live_run(running.run_id) if running else None
        if run is None or run_name not in (None, run.id):
            live_run_id = run.id if run else None
            record = await self._query_history(
                caller, _read_named_record, job_id, run_name, live_run_id
            )
            if record:
                if request.whole:
                    await self._send_output(job_id, record["run_id"], caller, tail)
                return record
        assert run  # No record was returned, so the name means the live run.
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

    def _require_known_job(self, job_id: str) -> None:
        """Raise "no such job" unless the job exists or has left a history."""
        if not self._store.has_history(job_id):
            self._engine.snapshot.get_job(job_id)

    def _query_history(
        self, caller: Caller, query: Callable[..., T], *args: object
    ) -> Deferred[T]:
        """Run *query* in a reader thread, and cancel it if the client disconnects."""
        answer = Deferred.fromCoroutine(self._store.query_history(query, *args))
        return caller.cancel_on_disconnect(answer)

    async def _send_output(
        self,
        job_id: str,
        run_id: str,
        caller: Caller,
        tail: int | None,
        follow: bool = False,
    ) -> None:
        """Send a run's output as events, from the live run or else from its files."""
        store = self._store
        if live := store.outputs.get(run_id):
            await send_output(live.read, live.printed, caller, tail, follow)
            return
        job = store.history.for_job(job_id)
        if job.unarchived:
            await store.when_written()  # Archiving may still write the output files.
        end = await store.run_in_reader(
            output.find_end_position, stem := job.get_output_stem(run_id)
        )
        await send_output(
            lambda at: store.run_in_reader(output.read_chunks, stem, at, end),
            end,
            caller,
            tail,
        )


def build_record_reply(record: Record) -> RecordReply:
    """Encode a record for a reply."""
    reply: RecordReply = encode(record)
    # The codec leaves these out when they are unset.
    reply["dropped_slots"] = record.dropped_slots
    reply["duration_seconds"] = record.duration_seconds
    reply["cpu_seconds"] = record.cpu_seconds
    return reply


def _build_reply_with_output(job: JobHistory, line: Line) -> RecordReply:
    """Encode a line's record with its tails, or mark its output as gone."""
    if record := job.load_full_record(line):
        return build_record_reply(record)
    return build_record_reply(line.record) | {"output_missing": "gone"}


def _read_stderr_line(job: JobHistory, line: Line) -> str:
    """Return the last line of a run's stderr, or "" if it has none or that is gone."""
    with suppress(OSError):  # 'logs' reports a file that can't be read.
        if record := job.load_full_record(line):
            return find_last_line(record.stderr)
    return ""


def _read_last_stderr_lines(history: History, job_ids: list[str]) -> dict[str, str]:
    """Return the last line of stderr of each job's last failure, where there is one."""
    found = {}
    for job_id in job_ids:
        job = history.for_job(job_id)
        failure = job.find_last_line(FAILURES)
        if failure and (text := _read_stderr_line(job, failure)):
            found[job_id] = text
    return found


def _read_named_record(
    history: History, job_id: str, run_name: str | None, live_run_id: str | None
) -> RecordReply | None:
    """Return the record that *run_name* names, or None if it names the live run."""
    job = history.for_job(job_id)
    line = find_run(job, job_id, run_name, live_run_id)
    return _build_reply_with_output(job, line) if line else None


def _read_history(
    history: History, request: requests.History, limit: int, jobs: Mapping[str, Job]
) -> list[HistoryRecordReply]:
    """Return the last *limit* records that *request* asks for, oldest first.

    If it asks for output, the newest records get theirs, up to MAX_OUTPUT_BYTES in all.
    """
    statuses = FAILURES if request.failed else ()
    if request.id is None or request.all:
        lines = history.find_newest_lines(limit, request.since, statuses)
    else:
        lines = list(
            islice(
                history.for_job(request.id).iter_lines(request.since, statuses), limit
            )
        )
    replies: list[HistoryRecordReply] = []
    bytes_left = MAX_OUTPUT_BYTES
    for line in lines:
        if request.output and bytes_left > 0:
            record = _build_reply_with_output(history.for_job(line.record.job_id), line)
            bytes_left -= len(
                json.dumps(record["stdout"]) + json.dumps(record["stderr"])
            )
        else:
            record = build_record_reply(line.record)
            # Empty tails mean that the run printed nothing, so nothing is missing.
            if request.output and line.tails != {}:
                record["output_missing"] = "over_limit"
        reply = cast(HistoryRecordReply, record)
        # Missing output is best left out, but clients of version 0.1 need stdout and
        # stderr. They never send "since", so only a request that has it loses them.
        if not request.output or ("output_missing" in reply and request.since):
            del reply["stdout"], reply["stderr"]
        if request.stderr_lines and line.record.status.is_failure:
            job = history.for_job(line.record.job_id)
            if text := _read_stderr_line(job, line):
                reply["stderr_line"] = text
        replies.append(reply)
    if request.short_ids:
        _add_short_ids(history, replies, jobs)
    return replies[::-1]


def _add_short_ids(
    history: History, replies: list[HistoryRecordReply], jobs: Mapping[str, Job]
) -> None:
    """Add a ``short_id`` to each reply.

    It is the full id if another listed, recent or live run of the job has the same
    short name.
    """
    runs = {(reply["job_id"], reply["run_id"]) for reply in replies}
    for job_id in {reply["job_id"] for reply in replies}:
        runs.update(
            (job_id, line.record.run_id)
            for line in history.for_job(job_id).read_recent_lines()
        )
        if job_id in jobs and (running := jobs[job_id].state.running):
            runs.add((job_id, running.run_id))
    uses = Counter((job_id, shorten_run_id(run_id)) for job_id, run_id in runs)
    for reply in replies:
        short = shorten_run_id(reply["run_id"])
        is_unique = uses[reply["job_id"], short] == 1
        reply["short_id"] = short if is_unique else reply["run_id"]


def _read_failure_and_files(
    history: History, job: Job
) -> tuple[RecordReply | None, list[str]]:
    """Return the job's last failed record, and its latest run's output files."""
    job_history = history.for_job(job.id)
    failure = job_history.find_last_line(FAILURES)
    latest = job.state.running or next(
        (line.record for line in job_history.iter_lines() if line.record.ran), None
    )
    paths = (
        [f"{job_history.get_output_stem(latest.run_id)}.{name}" for name in STREAMS]
        if latest
        else []
    )
    last_failure = _build_reply_with_output(job_history, failure) if failure else None
    return last_failure, list(filter(os.path.exists, paths))


def _read_report(
    history: History,
    ids: tuple[str, ...],
    jobs: Mapping[str, Job],
    since: Instant,
    now: Instant,
    zone: tzinfo,
) -> list[JobHistorySummary]:
    """Count each job's slots from *since* to *now*, for ``report``.

    With no *ids*, cover every job, and also the one-shots that ran in that time and
    removed themselves. If a job's older records have been deleted, its row is not
    ``complete``, and has the later time that it counts from.
    """
    removed_names = [] if ids else history.list_names_except(jobs)
    latest = (
        next(history.for_directory(name).iter_lines(since), None)
        for name in removed_names
    )
    rows: list[JobHistorySummary] = []
    removed_ids = [line.record.job_id for line in latest if line]
    finder = SimilarRecordFinder(SlotCounter(since, now, zone).list_boundaries())
    for job_id in dict.fromkeys([*(ids or jobs), *removed_ids]):
        job_history = history.for_job(job_id)
        tally = SlotCounter(since, now, zone, jobs.get(job_id))
        tally.add_waiting_slots()
        for record, times in job_history.iter_similar_records(since, finder):
            tally.add(record, times)
        successes = job_history.iter_lines(since, SUCCESSES)
        tally.add_durations(line.record for line in successes)
        success = job_history.find_last_line(SUCCESSES)
        known_since = max(since, job_history.find_complete_since() or since)
        success_at = format_instant(success.record.finished_at) if success else None
        rows.append(
            {
                "job_id": job_id,
                **tally.summarize(),
                "last_success_at": success_at,
                "complete": known_since == since,
                "since": format_instant(known_since),
            }
        )
    return rows
