"""What can be wrong with a job, and the command that mends it."""

import os
import shlex
from collections.abc import Iterator, Sequence

from attrs import frozen

from bosssched.cli.phrases import setting
from bosssched.core.job import Job
from bosssched.core.record import Record, Status, summarize
from bosssched.lookup import find_program, working_directory
from bosssched.text import counted, quoted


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
    daemon_path: str | None  # None if there is no telling.
    cli: str  # How to call boss-sched on this home.

    def findings(self) -> Iterator[Finding]:
        job = self.job
        if not job.spec.enabled and not job.is_auto_disabled:
            return  # Its user knows.
        if not job.is_spent:
            yield from self._surroundings()
        yield from self._outcomes()
        yield from self._slots()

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
        if (path is None and "/" not in program) or find_program(
            program, spec.cwd, path or ""
        ):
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
        if self.job.is_auto_disabled:
            yield self._finding(
                "auto_disabled", str(state.disabled_reason), "enable {}"
            )
        elif state.consecutive_failures:
            streak = counted(state.consecutive_failures, "failure")
            problem = f"it is failing: {streak} in a row"
            fix = "run-now {} --wait"
            if failures:
                problem += f" (last: {summarize(failures[-1])})"
                if failures[-1].status is Status.TIMEOUT:
                    fix = "update {} --timeout " + setting(
                        2 * self.job.spec.timeout_seconds
                    )
            yield self._finding("failing", problem, fix)
        hook = state.last_hook.outcome if state.last_hook else None
        if hook and hook.status is not Status.SUCCESS:
            yield self._finding(
                "hook_failed",
                f"its on_failure hook did not succeed ({summarize(hook)})",
                "update {} --on-failure JSON_ARGV",
            )

    def _slots(self) -> Iterator[Finding]:
        job, state = self.job, self.job.state
        if state.schedule_error:
            problem = f"it can't be scheduled: {state.schedule_error}"
            yield self._finding(
                "unschedulable", problem, "update {} --cron EXPR --tz ZONE"
            )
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
        runs = [each for each in (*self.history, state.running) if each and each.slot]
        # A live run that has dropped nothing yet says nothing about the one before.
        if dropped := max(
            (each.dropped_slots for each in runs[-1 - bool(state.running) :]), default=0
        ):
            problem = (
                f"it outlasts its interval: a run dropped {counted(dropped, 'slot')}"
            )
            yield self._finding("outlasting", problem, "update {} --cron LESS_OFTEN")

    def _finding(self, kind: str, problem: str, fix: str) -> Finding:
        command = fix.replace("{}", shlex.quote(self.job.id), 1)
        return Finding(kind, self.job.id, problem, f"{self.cli} {command}")
