"""Finds what is wrong with one job, for ``doctor``.

Each finding comes with a command that mends it. None shows a value of ``env``, because
people paste these findings into bug reports.
"""

import os
import shlex
from collections.abc import Iterator, Sequence

from attrs import frozen

from bosssched.doctor.finding import Finding
from bosssched.lookup import find_program, working_directory
from bosssched.model.codec import encode
from bosssched.model.instant import SECOND
from bosssched.model.job import Job, TroubleKind
from bosssched.model.record import Record, Status, summarize
from bosssched.model.spec import ARGV_FIELDS, SETTINGS
from bosssched.options.job_options import as_option
from bosssched.options.schedule_options import spellings
from bosssched.scheduler.alerts.fixes import format_job_command
from bosssched.scheduler.alerts.health import Health, State
from bosssched.scheduler.slots import point_after
from bosssched.text import counted, quoted

_NOT_NOW_STREAK = 5
_FROM_FAILURES = (TroubleKind.FAILING, TroubleKind.TIMED_OUT, TroubleKind.AUTO_DISABLED)


@frozen
class JobCheck:
    """Adds likely causes to what a job's health says of it."""

    job: Job
    health: Health
    history: Sequence[Record]
    daemon_path: str
    cli: str  # How to call boss-sched on this home.

    def findings(self) -> Iterator[Finding]:
        if self.health.state is State.DISABLED:
            return  # A job that its user switched off is not expected to work.
        if self.health.kind:
            yield self._trouble(self.health.kind)
        if not self.job.is_done:
            yield from self._surroundings()
        yield from self._hook()
        yield from self._habits()

    @property
    def failure(self) -> Record | None:
        """The run that its trouble comes from, if that is a failure."""
        if self.health.kind not in _FROM_FAILURES:
            return None
        return next((r for r in reversed(self.history) if r.status.is_failure), None)

    def _trouble(self, kind: TroubleKind) -> Finding:
        if kind is TroubleKind.TIMED_OUT:
            kind = TroubleKind.FAILING
        problem = f"{self.health.reason}{_last_words(self.failure)}"
        return Finding(kind.value, self.job.id, problem, f"{self.health.fix}")

    def _surroundings(self) -> Iterator[Finding]:
        spec = self.job.spec
        cwd = working_directory(spec.cwd)
        if not os.path.isdir(cwd):
            if not spec.wait_for:  # With a check, its slots only wait for it.
                problem = f"its directory {quoted(cwd)} is gone"
                yield self._finding("cwd_missing", problem, "update", "--cwd DIR")
            return
        for name in ARGV_FIELDS:
            if argv := getattr(spec, name):
                yield from self._program(name, argv[0])

    def _program(self, name: str, program: str) -> Iterator[Finding]:
        spec = self.job.spec
        path = spec.env.get("PATH", self.daemon_path)
        if find_program(program, spec.cwd, path):
            return
        if "/" in program:
            cause, ours = "missing or not executable", None
        else:
            cause = f"not on the daemon's PATH ({path})"
            ours = find_program(program, None, os.environ.get("PATH", ""))
        words = f"{shlex.quote(ours or '/path/to/program')} ARG..."
        option = SETTINGS[name].option
        change = f"--{option} {shlex.quote(words)}" if option else f"-- {words}"
        if "PATH" in spec.env and "/" not in program:
            # No value of env may be shown, in the cause or in the fix.
            cause = "not on its own PATH"
        elif ours:
            longer = os.pathsep.join([os.path.dirname(ours), *filter(None, [path])])
            change = "--env " + shlex.quote(f"PATH={longer}")
        problem = f"the program {quoted(program)} of its {name} is {cause}"
        yield self._finding("program_missing", problem, "update", change)

    def _hook(self) -> Iterator[Finding]:
        hook = self.job.state.last_hook
        if hook and hook.outcome and hook.outcome.status is not Status.SUCCESS:
            problem = (
                f"its {hook.name} hook did not succeed ({summarize(hook.outcome)})"
            )
            change = f"--{SETTINGS[hook.name].option} COMMAND"
            yield self._finding("hook_failed", problem, "update", change)

    def _habits(self) -> Iterator[Finding]:
        latest = self.history[-_NOT_NOW_STREAK:]
        declined = [r for r in latest if r.ran and r.status is Status.SKIPPED]
        if len(declined) == _NOT_NOW_STREAK:
            problem = (
                f"its last {_NOT_NOW_STREAK} runs were skipped: each said "
                f'"not now" (exit {latest[-1].exit_code})'
            )
            yield self._finding("not_now", problem, "run-now", "--wait")
        hangs = self.health.kind in (TroubleKind.STUCK, TroubleKind.TIMED_OUT)
        if not hangs and (dropped := self._dropped_by_slowness()):
            slots = counted(dropped, "slot")
            problem = f"it outlasts its interval: a run dropped {slots}"
            # The last spelling is the one that can say the most.
            *_, (row, _) = spellings(encode(self.job.spec.schedule))
            option = f"{as_option(row.leader.key)} {row.less_often}"
            yield self._finding("outlasting", problem, "update", option)

    def _dropped_by_slowness(self) -> int:
        live = self.job.state.running
        if live and live.slot and live.dropped_slots:
            return live.dropped_slots
        last = next((r for r in reversed(self.history) if r.slot and r.ran), None)
        if last is None or not last.dropped_slots:
            return 0
        # A sleep drops slots too, and the schedule may have been mended since.
        following = point_after(self.job, last.started_at).state.next_run_at
        awake_until = last.started_at + (last.duration_seconds or 0) * SECOND
        return last.dropped_slots if following and following <= awake_until else 0

    def _finding(self, kind: str, problem: str, command: str, options: str) -> Finding:
        fix = format_job_command(self.cli, command, self.job.id, options)
        return Finding(kind, self.job.id, problem, fix)


def _last_words(failure: Record | None) -> str:
    """The last line of stderr, where a shell says that it can't find a program."""
    stderr = failure.stderr.strip() if failure else ""
    return f"; its stderr ends: {quoted(stderr.splitlines()[-1])}" if stderr else ""
