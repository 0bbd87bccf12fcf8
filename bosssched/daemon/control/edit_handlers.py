"""Answers the requests that change jobs.

A round of the engine must never wait for a job's disk, which may hang. So directories
are checked before the change is queued, and programs after it has been made.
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
from bosssched.daemon.control.job_replies import build_job_reply
from bosssched.daemon.control.manual_checks import (
    CheckResult,
    require_passed_check,
    try_check,
)
from bosssched.errors import SchedulerError
from bosssched.model import requests
from bosssched.model.codec import encode
from bosssched.model.instant import Instant
from bosssched.model.job import Job
from bosssched.model.record import Record
from bosssched.model.spec import ARGV_FIELDS, JobSpec
from bosssched.model.validation import (
    MAX_JOBS,
    derive_job_id,
    find_ambiguous_programs,
    parse_spec,
)
from bosssched.reply_types import ApplyReply, EditedJobReply, EditFields, RemoveReply
from bosssched.scheduler.due import manual_runs, start_rules
from bosssched.scheduler.edits import apply
from bosssched.scheduler.edits.editor import Editor, build_updated_spec
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.interfaces import Program
from bosssched.scheduler.transaction import Transaction
from bosssched.text import quote_text

T = TypeVar("T")


@frozen
class EditHandlers:
    """The handlers of the requests that add, change or remove jobs."""

    _engine: Engine
    _history: HistoryHandlers

    async def do_add(self, request: requests.Add, caller: Caller) -> EditedJobReply:
        spec = parse_spec(request.job)
        directories = _collect_directories([spec])
        return await self._edit_job(
            caller, lambda editor: editor.add(spec), directories, request.test_run
        )

    async def do_update(
        self, request: requests.Update, caller: Caller
    ) -> EditedJobReply:
        directories = [request.changes.get("cwd")]
        with suppress(SchedulerError):  # The edit below raises this error again.
            stored = self._engine.snapshot.get_job(request.id).spec
            directories += find_ambiguous_programs(
                build_updated_spec(stored, request)
            ).values()
        ids = [request.id] if request.changes.get("once_per") else []
        history = (await self._read_history_for_once_per(ids)).get(request.id, ())
        change = partial(Editor.update, request=request, history=history)
        return await self._edit_job(caller, change, directories, request.test_run)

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
        await self._history.wait_for_deletion()
        return {"removed": request.id}

    async def do_apply(self, request: requests.Apply, caller: Caller) -> ApplyReply:
        """Add, update and remove jobs in one commit, to match the request's list."""
        if len(request.jobs) > MAX_JOBS:
            message = f"the list is over the limit of {MAX_JOBS:,} jobs"
            raise SchedulerError(message, "over_limit")
        entries = list(apply.parse_entries(request.jobs, self._engine.snapshot))
        specs = [entry.spec for entry in entries if isinstance(entry.spec, JobSpec)]
        # A spec with no id is matched by its name, which most often gave the job's id.
        once_per_ids = [
            spec.id or derive_job_id(spec.name) for spec in specs if spec.once_per
        ]
        change = partial(
            apply.apply_jobs,
            request=request,
            entries=entries,
            ids_by_slot=await self._find_finished_one_shots(specs),
            histories=await self._read_history_for_once_per(once_per_ids),
        )
        applied, warnings = await self._edit(
            change, _collect_directories(specs), request.dry_run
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
        """Make *change*, and return its result and its warnings with their jobs' ids.

        *directories* are checked on disk first, so that the editor can reject those
        that are unusable. Items that are not strings are ignored. With *dry_run*,
        nothing is committed.
        """
        engine = self._engine
        paths = [path for path in directories if isinstance(path, str)]
        unusable = await engine.runner.find_unusable_directories(paths) if paths else {}

        def edit(transaction: Transaction) -> tuple[T, Editor]:
            editor = Editor(transaction, engine.store.has_history, unusable)
            return change(editor), editor

        result, editor = (
            engine.preview_change(edit) if dry_run else await engine.commit_change(edit)
        )
        return result, editor.warnings + await self._warn_of_missing_programs(
            editor.changed_specs
        )

    async def _warn_of_missing_programs(
        self, specs: list[JobSpec]
    ) -> list[tuple[str, str]]:
        """Return a job's id and a warning for each program that can't be found."""
        uses = [
            (spec.id, name, Program(argv[0], spec.cwd, spec.env.get("PATH")))
            for spec in specs
            for name in ARGV_FIELDS
            if (argv := getattr(spec, name))
        ]
        missing = await self._engine.runner.find_missing_programs(
            {program for *_, program in uses}
        )
        return [
            (job_id, f"{name}: {_describe_missing_program(program.name)}")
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
        if check and caller.has_disconnected():
            raise CancelledError  # Ctrl-C during the check cancels the change.

        def edit(editor: Editor) -> tuple[Job, EditFields]:
            job = change(editor)
            return job, self._start_test(editor.transaction, job, check) if test else {}

        (job, test_fields), warnings = await self._edit(edit, directories)
        reply: EditedJobReply = {**build_job_reply(self._engine, job), **test_fields}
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
        transaction.awaited_run_ids |= {run_id}
        transaction.test_run_ids |= {run_id}
        return reply | {"test_run_id": run_id}

    async def _read_history_for_once_per(
        self, ids: list[str]
    ) -> dict[str, list[Record]]:
        """Return the recent records of the jobs among *ids* that lack ``once_per``.

        They are about to get it, and only history says when their last success began.
        """
        jobs = self._engine.snapshot.jobs
        ids = [key for key in ids if key in jobs and not jobs[key].spec.once_per]
        return await self._engine.store.read_recent_records(ids) if ids else {}

    async def _find_finished_one_shots(
        self, specs: list[JobSpec]
    ) -> apply.OneShotIdsBySlot:
        """Find the one-shots that have run and removed themselves, or still may.

        Return their ids by slot, so that ``apply`` does not add one of *specs* again
        and run it twice.
        """
        jobs, store = self._engine.snapshot.jobs, self._engine.store
        ids = apply.find_earlier_one_shot_ids(
            specs, lambda job_id: job_id in jobs or store.has_history(job_id)
        )
        ids_by_slot: dict[Instant | None, list[str]] = defaultdict(list)
        # A job that is still here may run and remove itself while history is read.
        for job_id in ids & jobs.keys():
            ids_by_slot[jobs[job_id].spec.schedule.only_slot].append(job_id)
        for job_id, history in (
            await store.read_recent_records(sorted(ids - jobs.keys()))
        ).items():
            for record in history:
                if record.ran:
                    ids_by_slot[record.slot].append(job_id)
        ids_by_slot.pop(None, None)  # Manual runs and recurring jobs have no such slot.
        return ids_by_slot


def _collect_directories(specs: list[JobSpec]) -> set[str | None]:
    """Return the paths in these specs that must be checked on disk before an edit.

    They are each ``cwd``, and the directory of any program such as ``y=2026/run``,
    which could be either a path or a variable's assignment.
    """
    return {
        directory
        for spec in specs
        for directory in (spec.cwd, *find_ambiguous_programs(spec).values())
    }


def _describe_missing_program(program: str) -> str:
    where = "or is not executable" if "/" in program else "on the job's PATH"
    hint = (
        "; give the program and each argument separately, or use sh -c"
        if " " in program
        else ""
    )
    return f"the program {quote_text(program)} can't be found {where}{hint}"


def _add_warnings(reply: EditedJobReply | ApplyReply, warnings: Iterable[str]) -> None:
    """Add the distinct *warnings* to *reply*, if there are any."""
    if distinct := list(dict.fromkeys(warnings)):
        reply["warnings"] = distinct
