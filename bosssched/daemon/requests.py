"""What each request on the socket means."""

import os
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

from attrs import asdict, frozen
from twisted.internet.defer import Deferred

from bosssched import __version__
from bosssched.core.codec import encode, expect
from bosssched.core.edits import Editor
from bosssched.core.instant import Instant, format_instant
from bosssched.core.job import Job
from bosssched.core.live import LiveRun
from bosssched.core.output import Chunk
from bosssched.core.reconcile import exported, reconcile
from bosssched.core.record import KEPT_RECORDS, Record
from bosssched.core.scheduler import Scheduler
from bosssched.daemon.feeds import EventFeed, Feed, Outlet, OutputFeed
from bosssched.daemon.store import ThreadedStore
from bosssched.errors import SchedulerError
from bosssched.text import did_you_mean, quoted

T = TypeVar("T")
_MOST_RECORDS = 1000
_REQUIRED: Any = object()


class Caller(Outlet, Protocol):
    feed: Feed | None

    def may_leave(self, waiting: Deferred[T]) -> Deferred[T]:
        """Cancel *waiting* if the client goes."""


@frozen
class Request:
    fields: dict[str, object]
    caller: Caller

    def get(self, name: str, kind: type[T], default: T = _REQUIRED) -> T:
        value = self.fields.get(name)
        if value is None:
            if default is _REQUIRED:
                raise SchedulerError(f'missing "{name}"')
            return default
        try:
            return expect(value, kind)
        except ValueError as error:
            raise SchedulerError(f'bad request: "{name}" {error}') from None

    @property
    def job_id(self) -> str:
        return self.get("id", str)


@frozen
class Requests:
    """The method ``do_x`` answers ``{"cmd": "x"}``."""

    _scheduler: Scheduler
    _store: ThreadedStore
    _home: str
    _started_at: Instant
    _path: str

    def answer(self, request: Request) -> Awaitable[object]:
        name = request.get("cmd", str)
        if not hasattr(self, f"do_{name}"):
            known = (each[3:] for each in dir(self) if each.startswith("do_"))
            raise SchedulerError(
                f"unknown cmd {quoted(name)}{did_you_mean(name, known)}"
            )
        method: Callable[[Request], Awaitable[object]] = getattr(self, f"do_{name}")
        return method(request)

    async def do_status(self, request: Request) -> object:
        jobs = self._scheduler.snapshot.jobs.values()
        return {
            "pid": os.getpid(),
            "version": __version__,
            "home": self._home,
            "started_at": format_instant(self._started_at),
            "jobs": len(jobs),
            "running": sum(1 for job in jobs if job.state.running),
            "auto_disabled": sum(1 for job in jobs if job.is_auto_disabled),
            "store_error": self._scheduler.store_error,
            "damaged_history": self._store.files.damaged_files(),
            "path": self._path,
        }

    async def do_list(self, request: Request) -> object:
        return [encode(job) for job in self._scheduler.snapshot.jobs.values()]

    async def do_get(self, request: Request) -> object:
        return encode(self._scheduler.snapshot.job(request.job_id))

    async def do_export(self, request: Request) -> object:
        return [exported(job) for job in self._scheduler.snapshot.jobs.values()]

    async def do_add(self, request: Request) -> object:
        if "job" not in request.fields:
            raise SchedulerError('bad job: missing "job"')
        return await self._edit_job(lambda editor: editor.add(request.fields["job"]))

    async def do_update(self, request: Request) -> object:
        job_id, changes = request.job_id, request.get("changes", dict)
        return await self._edit_job(lambda editor: editor.update(job_id, changes))

    async def do_enable(self, request: Request) -> object:
        job_id = request.job_id
        return await self._edit_job(lambda editor: editor.enable(job_id))

    async def do_disable(self, request: Request) -> object:
        job_id = request.job_id
        return await self._edit_job(lambda editor: editor.disable(job_id))

    async def do_remove(self, request: Request) -> object:
        job_id = request.job_id
        await self._scheduler.edit(lambda editor: editor.remove(job_id))
        return {"removed": job_id}

    async def do_apply(self, request: Request) -> object:
        jobs, prune = request.get("jobs", list), request.get("prune", bool, False)
        explain = request.get("explain", bool, False)

        def change(editor: Editor) -> object:
            result = asdict(reconcile(editor, jobs, prune))
            if not explain:
                del result["differences"]
            warnings = [f"{job_id}: {text}" for job_id, text in editor.warnings]
            return _with_warnings(result, warnings)

        if request.get("dry_run", bool, False):
            return self._scheduler.rehearse(change)
        return await self._scheduler.edit(change)

    async def do_run_now(self, request: Request) -> object:
        wait, follow = (
            request.get("wait", bool, False),
            request.get("follow", bool, False),
        )
        run = await self._scheduler.run_now(request.job_id)
        return await _attend(run, request.caller, wait, follow)

    async def do_stop(self, request: Request) -> object:
        wait = request.get("wait", bool, False)
        job = self._scheduler.snapshot.job(request.job_id)
        if (run := self._scheduler.live_run(job.id)) is None:
            raise SchedulerError(
                f"job is not running: {quoted(job.id)} has no live run"
            )
        run.stop("stopped on request")
        return await _attend(run, request.caller, wait, follow=False)

    async def do_logs(self, request: Request) -> object:
        job_id, run_id = request.job_id, request.get("run_id", str, "")
        follow = request.get("follow", bool, False)
        run = self._scheduler.live_run(job_id)
        if run is not None and run_id in ("", run.running.run_id):
            if follow:
                return await _attend(run, request.caller, wait=True, follow=True)
            so_far = {stream: tail.text() for stream, tail in run.tails.items()}
            return {**encode(run.running), "job_id": job_id, "status": None, **so_far}
        for record in reversed(await self._store.history(job_id, KEPT_RECORDS, False)):
            if record.run_id == run_id or (record.ran and not run_id):
                return _record(record)
        if not self._store.has_history(job_id):
            self._scheduler.snapshot.job(job_id)
        missing = f"no kept run {quoted(run_id)}" if run_id else "not run yet"
        raise SchedulerError(f"no such run: job {quoted(job_id)} has {missing}")

    async def do_history(self, request: Request) -> object:
        everything = request.get("all", bool, False)
        limit = request.get("limit", int, 20)
        if limit < 0:
            raise SchedulerError('bad request: "limit" must not be negative')
        if everything and limit > _MOST_RECORDS:
            raise SchedulerError(
                f'bad request: "limit" is over {_MOST_RECORDS} for all jobs'
            )
        output = request.get("output", bool, True)
        records = await self._store.history(
            None if everything else request.job_id,
            min(limit, _MOST_RECORDS),
            request.get("failed", bool, False),
        )
        return [_record(record, output) for record in records]

    async def do_watch(self, request: Request) -> object:
        """Never answers: it sends events until the client or the daemon goes."""
        feed = request.caller.feed = EventFeed(request.caller)
        with self._scheduler.events.listening(feed.add):
            request.caller.send({"event": "watching"})
            return await request.caller.may_leave(Deferred[object]())

    def _edit_job(self, change: Callable[[Editor], Job]) -> Deferred[object]:
        def described(editor: Editor) -> object:
            result = encode(change(editor))
            return _with_warnings(result, [text for _, text in editor.warnings])

        return self._scheduler.edit(described)


async def _attend(run: LiveRun, caller: Caller, wait: bool, follow: bool) -> object:
    """The run's id, or once it has ended its record, with its output as it comes."""
    if not follow:
        if not wait:
            return {"run_id": run.running.run_id}
        return _record(await caller.may_leave(run.when_recorded()))
    feed = caller.feed = OutputFeed(caller)
    for stream, tail in run.tails.items():
        feed.add(Chunk(stream, tail.read()))
    with run.output.listening(feed.add):
        record = await caller.may_leave(run.when_recorded())
    feed.flush(final=True)
    return _record(record)


def _record(record: Record, output: bool = True) -> object:
    data: dict[str, object] = encode(record)
    for name in ("dropped_slots", "duration_seconds", "cpu_seconds"):
        data[name] = getattr(record, name)  # The store leaves these out when unset.
    if not output:
        del data["stdout"], data["stderr"]
    return data


def _with_warnings(result: dict[str, object], warnings: list[str]) -> object:
    return {**result, "warnings": list(dict.fromkeys(warnings))} if warnings else result
