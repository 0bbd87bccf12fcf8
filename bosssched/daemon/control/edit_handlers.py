"""Answers the requests that change jobs.

A round of the engine never waits for a job's disk, which may hang. So directories
are looked at before the change is queued, and programs after it has been made.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from attrs import frozen
from twisted.internet.defer import CancelledError

from bosssched.daemon.control.caller import Caller
from bosssched.daemon.control.history_handlers import HistoryHandlers
from bosssched.daemon.control.manual_checks import (
    CheckResult,
    require_passed_check,
    try_check,
)
from bosssched.daemon.control.replies import job_reply
from bosssched.errors import SchedulerError
from bosssched.model import requests
from bosssched.model.codec import encode
from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.model.spec import ARGV_FIELDS, JobSpec
from bosssched.model.validation import MOST_JOBS, doubtful_programs, read_spec
from bosssched.reply_types import ApplyReply, EditedJobReply, EditFields, RemoveReply
from bosssched.scheduler.due import manual_runs, start_rules
from bosssched.scheduler.edits import apply
from bosssched.scheduler.edits.editor import Editor, updated
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.interfaces import Program
from bosssched.scheduler.transaction import Transaction
from bosssched.text import quoted

T = TypeVar("T")


@frozen
class EditHandlers:
    _engine: Engine
    _history: HistoryHandlers

    async def do_add(self, request: requests.Add, caller: Caller) -> EditedJobReply:
        spec = read_spec(request.job)
        named = _directories_of([spec])
        return await self._edit_job(
            caller, lambda e: e.add(spec), named, request.test_run
        )

    async def do_update(
        self, request: requests.Update, caller: Caller
    ) -> EditedJobReply:
        named = [request.changes.get("cwd")]
        with suppress(SchedulerError):  # The change itself meets this fault again.
            stored = self._engine.snapshot.job(request.id).spec
            named += doubtful_programs(updated(stored, request)).values()
        return await self._edit_job(
            caller, lambda e: e.update(request), named, request.test_run
        )

    async def do_enable(
        self, request: requests.Enable, caller: Caller
    ) -> EditedJobReply:
        return await self._edit_job(caller, lambda editor: editor.enable(request.id))

    async def do_disable(
        self, request: requests.Disable, caller: Caller
    ) -> EditedJobReply:
        return await self._edit_job(caller, lambda editor: editor.disable(request.id))

    async def do_remove(self, request: requests.Remove, caller: Caller) -> RemoveReply:
        await self._edit(lambda editor: editor.remove(request.id))
        await self._history.when_deleted()
        return {"removed": request.id}

    async def do_apply(self, request: requests.Apply, caller: Caller) -> ApplyReply:
        if len(request.jobs) > MOST_JOBS:
            message = f"the list is over the limit of {MOST_JOBS:,} jobs"
            raise SchedulerError(message, "over_limit")
        entries = list(apply.read_entries(request.jobs, self._engine.snapshot))
        specs = [each.spec for each in entries if isinstance(each.spec, JobSpec)]
        change = partial(
            apply.apply, request=request, entries=entries, ran_at=await self._ran(specs)
        )
        applied, warnings = await self._edit(
            change, _directories_of(specs), request.dry_run
        )
        reply: ApplyReply = {
            "added": applied.added,
            "updated": applied.updated,
            "unchanged": applied.unchanged,
            "removed": applied.removed,
        }
        if request.explain:
            reply["differences"] = applied.differences
        _add_warnings(reply, (f"{job_id}: {text}" for job_id, text in warnings))
        return reply

    async def _edit(
        self,
        change: Callable[[Editor], T],
        directories: Iterable[object] = (),
        dry_run: bool = False,
    ) -> tuple[T, list[tuple[str, str]]]:
        """Make the change. Returns its result, and warnings with their jobs' ids."""
        engine = self._engine
        named = [each for each in directories if isinstance(each, str)]
        unusable = await engine.runner.unusable(named) if named else {}

        def edit(transaction: Transaction) -> tuple[T, Editor]:
            editor = Editor(transaction, engine.store.has_history, unusable)
            return change(editor), editor

        result, editor = engine.rehearse(edit) if dry_run else await engine.change(edit)
        return result, editor.warnings + await self._missing_programs(editor.changed)

    async def _missing_programs(self, specs: list[JobSpec]) -> list[tuple[str, str]]:
        uses = [
            (spec.id, name, Program(argv[0], spec.cwd, spec.env.get("PATH")))
            for spec in specs
            for name in ARGV_FIELDS
            if (argv := getattr(spec, name))
        ]
        missing = await self._engine.runner.missing({program for *_, program in uses})
        return [
            (job_id, f"{name}: {_not_found(program.name)}")
            for job_id, name, program in uses
            if program in missing
        ]

    async def _edit_job(
        self,
        caller: Caller,
        change: Callable[[Editor], Job],
        directories: Iterable[object] = (),
        test: bool = False,
    ) -> EditedJobReply:
        """Change one job, and with *test* start its test run in the same commit."""
        check = await self._try_check_first(change, directories) if test else None
        if check and caller.has_left():
            raise CancelledError  # Ctrl-C during the check calls the change off.

        def edit(editor: Editor) -> tuple[Job, EditFields]:
            job = change(editor)
            return job, self._start_test(editor.transaction, job, check) if test else {}

        (job, about_test), warnings = await self._edit(edit, directories)
        reply: EditedJobReply = {**job_reply(self._engine, job), **about_test}
        _add_warnings(reply, (text for _, text in warnings))
        return reply

    async def _try_check_first(
        self, change: Callable[[Editor], Job], directories: Iterable[object]
    ) -> CheckResult | None:
        """Try the check that the job will have after *change*, if it will have one.

        This comes before the change, which could make a slot due at once. That slot
        and the test would then both run the job.
        """

        def rehearse(editor: Editor) -> JobSpec | None:
            job = change(editor)
            try:
                start_rules.require_free_to_start(editor.transaction, job)
            except SchedulerError:
                return None  # There will be no test run, so no check is needed.
            return job.spec if job.spec.wait_for else None

        spec, _ = await self._edit(rehearse, directories, dry_run=True)
        return await try_check(self._engine, spec) if spec else None

    def _start_test(
        self, transaction: Transaction, job: Job, check: CheckResult | None
    ) -> EditFields:
        """Start a test run if it can start, and return the reply's fields about it."""
        reply: EditFields = {"test_check": encode(check.outcome)} if check else {}
        try:
            start_rules.require_free_to_start(transaction, job)
            require_passed_check(job, check, self._engine.cli)
        except SchedulerError as error:
            return reply | {"test_error": {"error": str(error), "code": error.code}}
        run_id = manual_runs.run_as_test(transaction, job).run_id
        transaction.awaited |= {run_id}
        transaction.tests |= {run_id}
        return reply | {"test_run_id": run_id}

    async def _ran(self, specs: list[JobSpec]) -> apply.RanAt:
        """Which of these one-shots may have run, and removed themselves."""
        jobs, store = self._engine.snapshot.jobs, self._engine.store
        ids = apply.earlier_ids(
            specs, lambda key: key in jobs or store.has_history(key)
        )
        ran_at: dict[Instant | None, list[str]] = defaultdict(list)
        # A job that is still here may run and remove itself while history is read.
        for job_id in ids & jobs.keys():
            ran_at[jobs[job_id].spec.schedule.only_slot].append(job_id)
        for job_id, history in (await store.recent(sorted(ids - jobs.keys()))).items():
            for record in history:
                if record.ran:
                    ran_at[record.slot].append(job_id)
        ran_at.pop(None, None)
        return ran_at


def _directories_of(specs: list[JobSpec]) -> set[str | None]:
    return {
        directory
        for spec in specs
        for directory in (spec.cwd, *doubtful_programs(spec).values())
    }


def _not_found(program: str) -> str:
    where = "as an executable" if "/" in program else "on the job's PATH"
    hint = "; give each word on its own, or use sh -c" if " " in program else ""
    return f"the program {quoted(program)} can't be found {where}{hint}"


def _add_warnings(reply: EditedJobReply | ApplyReply, warnings: Iterable[str]) -> None:
    if distinct := list(dict.fromkeys(warnings)):
        reply["warnings"] = distinct
