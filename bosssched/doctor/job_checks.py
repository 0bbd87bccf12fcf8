"""Finds what is wrong with one job, for ``doctor``.

Each finding comes with a command that fixes it. None shows a value of ``env``, because
people paste these findings into bug reports.
"""

import os
import shlex
from collections.abc import Iterator, Sequence

from attrs import frozen

from bosssched.doctor.finding import Finding
from bosssched.lookup import find_program, resolve_working_directory
from bosssched.model.codec import encode
from bosssched.model.instant import SECOND, Instant
from bosssched.model.job import Job, TroubleKind
from bosssched.model.period import Period
from bosssched.model.record import Record, Status, summarize_ending
from bosssched.model.spec import ARGV_FIELDS, SETTINGS
from bosssched.options.job_options import format_option
from bosssched.options.schedule_options import find_equivalent_options
from bosssched.scheduler.alerts.fixes import format_job_command
from bosssched.scheduler.alerts.health import Health, HealthState
from bosssched.scheduler.once_per import has_second_chance
from bosssched.scheduler.slots import set_next_slot_after
from bosssched.text import escape_controls, find_last_line, format_count, quote_text

# How many runs in a row must exit with skip_exit_code before that is reported.
_NOT_NOW_STREAK = 5
_KINDS_THAT_A_RETRY_MAY_FIX = (
    TroubleKind.FAILING,
    TroubleKind.TIMED_OUT,
    TroubleKind.INTERRUPTED,
)


@frozen
class JobCheck:
    """Examines one job for trouble, and for likely causes such as a missing program."""

    job: Job
    health: Health
    history: Sequence[Record]  # The job's recent records, oldest first.
    daemon_path: str  # The PATH that the daemon gives to jobs.
    cli: str  # How to call boss-sched on this home.

    def find_problems(self) -> Iterator[Finding]:
        """Yield every problem that is found with the job."""
        if self.health.state is HealthState.DISABLED:
            return  # A job that its user switched off is not expected to work.
        if self.health.kind:
            yield self._describe_trouble(self.health.kind)
        if not self.job.is_done:
            yield from self._check_directory_and_programs()
        yield from self._check_last_hook()
        yield from self._check_recent_runs()

    @property
    def failure(self) -> Record | None:
        """The job's latest failed run, if its trouble was caused by a failure."""
        if not (self.health.kind and self.health.kind.is_caused_by_failure):
            return None
        return next((r for r in reversed(self.history) if r.status.is_failure), None)

    def suggest_once_per(self, now: Instant) -> str | None:
        """Return advice if a run went wrong, and the job runs daily or less often."""
        job = self.job
        if job.spec.once_per or self.health.kind not in _KINDS_THAT_A_RETRY_MAY_FIX:
            return None
        if job.is_one_shot or job.state.next_run_at is None:
            return None
        if has_second_chance(job, Period.DAY, now):
            return None
        return (
            f"{job.id} will not be tried again until its next scheduled run. If its "
            "command is safe to repeat, --once-per can keep trying until it succeeds; "
            "for a daily job, that is --every hour --once-per day"
        )

    def _describe_trouble(self, kind: TroubleKind) -> Finding:
        """Turn the trouble in the job's health into a finding."""
        if kind is TroubleKind.TIMED_OUT:  # doctor has one kind for both.
            kind = TroubleKind.FAILING
        problem = f"{self.health.reason}{_quote_last_stderr_line(self.failure)}"
        return Finding(kind.value, self.job.id, problem, f"{self.health.fix}")

    def _check_directory_and_programs(self) -> Iterator[Finding]:
        """Report a missing working directory, or else each missing program."""
        spec = self.job.spec
        cwd = resolve_working_directory(spec.cwd)
        if not os.path.isdir(cwd):
            if not spec.wait_for:  # With a check, its slots wait instead of failing.
                problem = f"its working directory {quote_text(cwd)} does not exist"
                yield self._build_finding("cwd_missing", problem, "update", "--cwd DIR")
            return
        for name in ARGV_FIELDS:
            if argv := getattr(spec, name):
                yield from self._check_program(name, argv[0])

    def _check_program(self, field_name: str, program: str) -> Iterator[Finding]:
        """Report *program*, from the spec's *field_name*, if a run would not find it.

        If the PATH of this process has the program, the fix uses that location.
        """
        spec = self.job.spec
        path = spec.env.get("PATH", self.daemon_path)
        if find_program(program, spec.cwd, path):
            return
        if "/" in program:
            cause, on_our_path = "missing or not executable", None
        else:
            cause = f"not on the daemon's PATH ({path})"
            on_our_path = find_program(program, None, os.environ.get("PATH", ""))
        example_command = f"{shlex.quote(on_our_path or '/path/to/program')} ARG..."
        option = SETTINGS[field_name].option
        change = (
            f"--{option} {shlex.quote(example_command)}"
            if option
            else f"-- {example_command}"
        )
        if "PATH" in spec.env and "/" not in program:
            # The PATH is a value of the job's env here, so it must not be shown.
            cause = "not on the PATH that the job sets"
        elif on_our_path:
            extended_path = os.pathsep.join(
                [os.path.dirname(on_our_path), *filter(None, [path])]
            )
            change = "--env " + shlex.quote(f"PATH={extended_path}")
        problem = f"the program {quote_text(program)} in its {field_name} is {cause}"
        yield self._build_finding("program_missing", problem, "update", change)

    def _check_last_hook(self) -> Iterator[Finding]:
        """Report the job's last hook if it did not succeed."""
        hook = self.job.state.last_hook
        if hook and hook.outcome and hook.outcome.status is not Status.SUCCESS:
            ending = summarize_ending(hook.outcome)
            problem = f"its {hook.name} hook did not succeed ({ending})"
            change = f"--{SETTINGS[hook.name].option} COMMAND"
            yield self._build_finding("hook_failed", problem, "update", change)

    def _check_recent_runs(self) -> Iterator[Finding]:
        """Report runs that keep saying "not now", or that outlast the interval."""
        latest = self.history[-_NOT_NOW_STREAK:]
        not_now_runs = [r for r in latest if r.ran and r.status is Status.SKIPPED]
        if len(not_now_runs) == _NOT_NOW_STREAK:
            problem = (
                f"its last {_NOT_NOW_STREAK} runs were skipped: each exited with "
                f"{latest[-1].exit_code}, its --skip-exit-code"
            )
            yield self._build_finding("not_now", problem, "run-now", "--wait")
        # A job that hangs is already reported, and a longer interval would not help it.
        hangs = self.health.kind in (TroubleKind.STUCK, TroubleKind.TIMED_OUT)
        # With once_per, the slots that come during a run are only further tries.
        drops_matter = not (hangs or self.job.spec.once_per)
        dropped = self._count_slots_dropped_by_slow_run() if drops_matter else 0
        if dropped:
            missed = format_count(dropped, "scheduled run")
            problem = (
                f"it takes longer than its interval: {missed} did not start because "
                "it was still running"
            )
            if self.job.state.running:
                stop = format_job_command(self.cli, "stop", self.job.id)
                problem += f". If the current run is stuck, end it with '{stop}'"
            # Of the options that give this schedule, the last is the most flexible.
            *_, (syntax, _) = find_equivalent_options(encode(self.job.spec.schedule))
            name = format_option(syntax.main_option.key)
            option = f"{name} {syntax.less_often_placeholder}"
            yield self._build_finding("outlasting", problem, "update", option)

    def _count_slots_dropped_by_slow_run(self) -> int:
        """Count the slots that the live or last scheduled run dropped by being slow."""
        live = self.job.state.running
        if live and live.slot and live.dropped_slots:
            return live.dropped_slots
        last = next((r for r in reversed(self.history) if r.slot and r.ran), None)
        if last is None or not last.dropped_slots:
            return 0
        # A run also drops slots if the machine sleeps during it, and the schedule may
        # have been changed since. So blame the run only if its duration, which leaves
        # out sleep, would reach the next slot of the current schedule.
        next_slot = set_next_slot_after(self.job, last.started_at).next_due_at
        awake_until = last.started_at + (last.duration_seconds or 0) * SECOND
        return last.dropped_slots if next_slot and next_slot <= awake_until else 0

    def _build_finding(
        self, kind: str, problem: str, command: str, options: str
    ) -> Finding:
        """Build a finding whose fix is ``boss-sched COMMAND JOB OPTIONS``."""
        fix = format_job_command(self.cli, command, self.job.id, options)
        return Finding(kind, self.job.id, problem, fix)


def _quote_last_stderr_line(failure: Record | None) -> str:
    """Return a clause that quotes the last line of stderr, or "" if there is none.

    That line is where a shell says that it can't find a program.
    """
    line = find_last_line(failure.stderr) if failure else ""
    return f"; its stderr ends: '{escape_controls(line)}'" if line else ""
