"""Answers the requests about records and output.

The generators here run in a reader's thread, a few steps at a time.
"""

import os
from collections.abc import Iterable, Iterator
from datetime import UTC
from functools import cache
from itertools import chain, islice
from operator import attrgetter
from typing import Any

from attrs import evolve, frozen

from bosssched.cron.zones import load_zone
from bosssched.daemon.control.caller import Caller
from bosssched.daemon.control.report import Tally
from bosssched.daemon.control.run_names import choose, shorten
from bosssched.daemon.control.streams import send_output
from bosssched.daemon.store import ThreadedStore
from bosssched.errors import BadRequest
from bosssched.model import requests
from bosssched.model.codec import encode
from bosssched.model.instant import DAY, SECOND, Instant, format_instant
from bosssched.model.job import Job
from bosssched.model.record import Record, Status
from bosssched.model.streams import STREAMS
from bosssched.scheduler.alerts.health import Health, State
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.runs.live_run import LiveRun
from bosssched.store.job_history import JobHistory
from bosssched.store.lines import NEVER, Line
from bosssched.store.output import tail_of

_MOST_RECORDS = 1000
_MOST_LINES = 10_000
Reply = dict[str, Any]


@frozen
class HistoryHandlers:
    _engine: Engine
    _store: ThreadedStore

    async def do_logs(self, request: requests.Logs, caller: Caller) -> object:
        job_id, store = request.id, self._store
        self._check_known(job_id)
        job = self._engine.snapshot.jobs.get(job_id)
        running = job.state.running if job else None
        run = await self._engine.live_run(running.run_id) if running else None
        if run is None or request.run_id not in (None, run.id):
            find = self._find(job_id, request.run_id, run.id if run else None)
            if found := await caller.may_leave(store.ask(find)):
                if request.whole:
                    output = await store.outputs.find(job_id, found[0]["run_id"])
                    await send_output(output, caller, follow=False)
                return found[0]
        assert run
        if request.follow:
            return await self.follow(run, caller)
        so_far = {stream: tail.text() for stream, tail in run.tails.items()}
        if request.whole:
            await send_output(await store.outputs.find(job_id, run.id), caller, False)
        return {**encode(run.running), "job_id": job_id, "status": None, **so_far}

    async def do_history(self, request: requests.History, caller: Caller) -> object:
        most = _MOST_RECORDS if request.since is None else _MOST_LINES
        limit = request.limit
        if limit is None:
            limit = 20 if request.since is None else most
        if limit > most and (request.all or request.since is not None):
            raise BadRequest(f'"limit" is over {most} for all jobs or with "since"')
        newest_first = self._history(request, min(limit, most))
        replies = await caller.may_leave(self._store.ask(newest_first))
        return replies[::-1]

    async def do_report(self, request: requests.Report, caller: Caller) -> object:
        snapshot, now = self._engine.snapshot, self._engine.clock.wall()
        since = now - 7 * DAY if request.since is None else request.since
        if since > now:
            raise BadRequest("since: must not be in the future")
        for job_id in request.ids:
            self._check_known(job_id)
        ids = list(dict.fromkeys(request.ids or snapshot.jobs))
        steps = self._report(ids, not request.ids, since, now)
        rows = await caller.may_leave(self._store.ask(steps))
        for row in rows:
            job = snapshot.jobs.get(row["job_id"])
            gone = Health(State.DONE, "it has been removed")
            row["removed"] = job is None
            row["health"] = encode(self._engine.health_of(job) if job else gone)
        return rows

    async def follow(self, run: LiveRun, caller: Caller) -> object:
        """Send the run's output from its beginning, and return its record."""
        output = await self._store.outputs.find(run.job_id, run.id)
        await send_output(output, caller, follow=True)
        return record_reply(await caller.may_leave(run.when_recorded()))

    async def about(self, job: Job) -> Reply:
        """What ``show`` needs of a job's records."""
        [about] = await self._store.ask(self._about(job))
        return about

    async def damaged_files(self) -> list[str]:
        archive = self._store.archive
        return await self._store.ask(archive.still_damaged()) if archive.damaged else []

    async def when_deleted(self) -> None:
        await self._store.when_tidy()

    def _check_known(self, job_id: str) -> None:
        if not self._store.has_history(job_id):
            self._engine.snapshot.job(job_id)  # It raises "no such job".

    def _find(self, job_id: str, word: str | None, live: str | None) -> Iterator[Reply]:
        """The record that *word* names, or nothing if it names the *live* run."""
        history = self._store.archive.of(job_id)
        if word is None:  # It may lie behind any number of skips.
            lines = list(islice((each for each in history.lines() if each.ran), 1))
        else:
            lines = [each for each in history.kept() if each.run_id != live]
        run_id = choose(job_id, word, lines, live)
        chosen = (each for each in lines if each.run_id == run_id)
        for record, _ in self._with_output(chosen):
            yield record_reply(record)

    def _history(self, request: requests.History, limit: int) -> Iterator[Reply | None]:
        archive, job_id = self._store.archive, None if request.all else request.id
        if job_id is None:
            yield from archive.survey()
        since = NEVER if request.since is None else request.since / SECOND
        lines = archive.lines(job_id, limit, request.failed, since)

        @cache
        def run_ids(job_id: str) -> list[str]:
            job = self._engine.snapshot.jobs.get(job_id)
            live = [job.state.running.run_id] if job and job.state.running else []
            return [*live, *(line.run_id for line in archive.of(job_id).kept())]

        for reply in chain(
            self._replies(islice(lines, _MOST_RECORDS), request.output),
            self._replies(lines, False),
        ):
            if request.output and request.since is None:
                reply.update({name: reply.get(name, "") for name in STREAMS})
            if request.short_ids:
                reply["short_id"] = shorten(reply["run_id"], run_ids(reply["job_id"]))
            yield reply

    def _replies(self, lines: Iterable[Line], output: bool) -> Iterator[Reply]:
        if output:
            return (record_reply(*each) for each in self._with_output(lines))
        return (record_reply(each, False) for each in map(Line.record, lines) if each)

    def _with_output(self, lines: Iterable[Line]) -> Iterator[tuple[Record, bool]]:
        for record, is_full in self._store.archive.with_output(lines):
            is_silent = not (record.stdout or record.stderr)
            if record.status is Status.INTERRUPTED and is_silent:
                # If its daemon was killed, only the files have what it printed.
                stem = self._store.outputs.files.stem(record.job_id, record.run_id)
                stdout, stderr = (tail_of(stem, stream) for stream in STREAMS)
                yield evolve(record, stdout=stdout, stderr=stderr), is_full
            else:
                yield record, is_full

    def _about(self, job: Job) -> Iterator[Reply]:
        kept, files = self._store.archive.of(job.id).kept(), self._store.outputs.files
        failures = self._with_output(line for line in kept if line.status.is_failure)
        latest = job.state.running or next((line for line in kept if line.ran), None)
        stem = latest and files.stem(job.id, latest.run_id)
        paths = [f"{stem}.{stream}" for stream in STREAMS if stem]
        yield {
            "last_failure": next((record_reply(each) for each, _ in failures), None),
            "output_files": [path for path in paths if os.path.exists(path)],
        }

    def _report(
        self, ids: list[str], with_gone: bool, since: Instant, now: Instant
    ) -> Iterator[Reply | None]:
        archive, start = self._store.archive, since / SECOND
        zone = load_zone(self._engine.zone) if self._engine.zone else UTC
        jobs: dict[JobHistory, str | None] = {archive.of(key): key for key in ids}
        if with_gone:
            yield from archive.survey()
            for history in sorted(archive.active_since(start), key=attrgetter("path")):
                jobs.setdefault(history, None)
        for history, job_id in jobs.items():
            job = self._engine.snapshot.jobs.get(job_id or "")
            tally = Tally(start, now / SECOND, zone, job)
            for line in history.lines(since=start):
                job_id = job_id or line.data["job_id"]
                tally.add(line)
                yield None
            success = tally.last_success or _last_success(history.kept())
            known_from = history.complete_from()
            known = since if known_from <= start else int(known_from) * SECOND
            if job_id is not None:
                yield {"job_id": job_id, **tally.result()} | {
                    "last_success_at": success and success.data["finished_at"],
                    "complete": known_from <= start,
                    "since": format_instant(known),
                }


def record_reply(record: Record, output: bool = True) -> Reply:
    data: Reply = encode(record)
    for name in ("dropped_slots", "duration_seconds", "cpu_seconds"):
        data[name] = getattr(record, name)  # The store leaves these out when unset.
    if not output:
        del data["stdout"], data["stderr"]
    return data


def _last_success(newest_first: Iterable[Line]) -> Line | None:
    return next((line for line in newest_first if line.status is Status.SUCCESS), None)
