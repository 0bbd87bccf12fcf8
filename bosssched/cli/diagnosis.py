"""What can be wrong with a job, and the command that mends it."""

import os
import shlex
from collections.abc import Iterator, Sequence

from attrs import frozen

from bosssched.cli.phrases import setting
from bosssched.core.instant import SECOND
from bosssched.core.job import LARGEST_NUMBER, Job
from bosssched.core.record import Record, Status, summarize
from bosssched.core.slots import resume
from bosssched.lookup import find_program, working_directory
from bosssched.text import counted, quoted

RECORDS_NEEDED = 10
_NOT_NOW_STREAK = 5


@frozen
class Finding:
    kind: str
    job_id: str | None
    problem: str
    fix: str


@frozen
class JobCheck:
    job: Job
    history: Sequence[Record]
    daemon_path: str
    cli: str  # How to call boss-sched on this home.

    def findings(self) -> Iterator[Finding]:
        job = self.job
        if not job.spec.enabled and not job.is_auto_disabled:
            return  # Its user knows.
        if not job.is_spent:
            yield from self._surroundings()
        yield from self._outcomes()
        yield from self._skips()
        yield from self._schedule()

    def _surroundings(self) -> Iterator[Finding]:
        spec = self.job.spec
        cwd = working_directory(spec.cwd)
        if not os.path.isdir(cwd):
            problem = f"its directory {quoted(cwd)} is gone"
            yield self._finding("cwd_missing", problem, "update {} --cwd DIR")
            return
        for name, argv in (("command", spec.command), ("on_failure", spec.on_failure)):
            if argv:
                yield from self._program(name, argv[0])

    def _program(self, name: str, program: str) -> Iterator[Finding]:
        spec = self.job.spec
        path = spec.env.get("PATH", self.daemon_path)
        if find_program(program, spec.cwd, path):
            return
        whose = "its own" if "PATH" in spec.env else "the daemon's"
        problem = f"the program {quoted(program)} of its {name} is " + (
            "missing or not executable"
            if "/" in program
            else f"not on {whose} PATH ({path})"
        )
        fix = "update {} -- /path/to/program ARG..."
        if name == "on_failure":
            fix = """update {} --on-failure '["/path/to/program"]'"""
        if "/" not in program and (
            ours := find_program(program, None, os.environ.get("PATH", ""))
        ):
            longer = os.pathsep.join([os.path.dirname(ours), *filter(None, [path])])
            fix = "update {} --env " + shlex.quote(f"PATH={longer}")
        yield self._finding("program_missing", problem, fix)

    def _outcomes(self) -> Iterator[Finding]:
        state = self.job.state
        failures = [each for each in self.history if each.status.is_failure]
        last = failures[-1] if failures else None
        if self.job.is_auto_disabled:
            problem = f"{state.disabled_reason}{_last_words(last)}"
            yield self._finding("auto_disabled", problem, "enable {}")
        elif state.consecutive_failures:
            streak = counted(state.consecutive_failures, "failure")
            ending = f" (last: {summarize(last)})" if last else ""
            fix = "run-now {} --wait"
            if last and last.status is Status.TIMEOUT:
                longer = min(2 * self.job.spec.timeout_seconds, LARGEST_NUMBER)
                fix = "update {} --timeout " + setting(longer)
            problem = f"it is failing: {streak} in a row{ending}{_last_words(last)}"
            yield self._finding("failing", problem, fix)
        hook = state.last_hook.outcome if state.last_hook else None
        if hook and hook.status is not Status.SUCCESS:
            yield self._finding(
                "hook_failed",
                f"its on_failure hook did not succeed ({summarize(hook)})",
                "update {} --on-failure JSON_ARGV",
            )

    def _skips(self) -> Iterator[Finding]:
        job, state = self.job, self.job.state
        limit = f"max_lateness_seconds ({job.spec.max_lateness_seconds})"
        if state.consecutive_skips and job.is_spent:
            if state.last_status is Status.SKIPPED:
                problem = f"its only slot was skipped: it was later than {limit}"
                yield self._finding("skipped", problem, "run-now {} --wait")
        elif state.consecutive_skips >= min(2, job.spec.on_failure_after):
            streak = counted(state.consecutive_skips, "time")
            problem = f"it was skipped {streak} in a row: later than {limit}"
            enough = "1d" if job.spec.max_lateness_seconds < 86_400 else "unlimited"
            yield self._finding(
                "skipped", problem, "update {} --max-lateness " + enough
            )
        latest = self.history[-_NOT_NOW_STREAK:]
        declined = [r for r in latest if r.ran and r.status is Status.SKIPPED]
        if len(declined) == _NOT_NOW_STREAK:
            problem = (
                f"its last {_NOT_NOW_STREAK} runs were skipped: each said "
                f'"not now" (exit {latest[-1].exit_code})'
            )
            yield self._finding("not_now", problem, "run-now {} --wait")

    def _schedule(self) -> Iterator[Finding]:
        if error := self.job.state.schedule_error:
            problem = f"it can't be scheduled: {error}"
            fix = "update {} --cron EXPR --tz ZONE"
            yield self._finding("unschedulable", problem, fix)
        elif dropped := self._dropped_by_slowness():
            slots = counted(dropped, "slot")
            problem = f"it outlasts its interval: a run dropped {slots}"
            yield self._finding("outlasting", problem, "update {} --cron LESS_OFTEN")

    def _dropped_by_slowness(self) -> int:
        live = self.job.state.running
        if live and live.slot and live.dropped_slots:
            return live.dropped_slots
        last = next((r for r in reversed(self.history) if r.slot and r.ran), None)
        if last is None or not last.dropped_slots:
            return 0
        # A sleep drops slots too, and the schedule may have been mended since.
        following = resume(self.job, last.started_at).state.next_run_at
        awake_until = last.started_at + (last.duration_seconds or 0) * SECOND
        return last.dropped_slots if following and following <= awake_until else 0

    def _finding(self, kind: str, problem: str, fix: str) -> Finding:
        command = fix.replace("{}", shlex.quote(self.job.id), 1)
        return Finding(kind, self.job.id, problem, f"{self.cli} {command}")


def _last_words(failure: Record | None) -> str:
    """A shell that can't find a program, for one, says so only on stderr."""
    stderr = failure.stderr.strip() if failure else ""
    return f"; its stderr ends: {quoted(stderr.splitlines()[-1])}" if stderr else ""
