"""Runs a job's check (``wait_for``) before a manual run or a test run.

Without that, such a run could make the check pass for ever. For example, a backup that
runs while its disk is unplugged creates the very directory that the check looks for.
"""

from attrs import frozen

from bosssched.daemon.control.last_lines import take_last_lines
from bosssched.errors import SchedulerError
from bosssched.model.codec import encode
from bosssched.model.job import Job
from bosssched.model.record import Outcome, Status, format_exit, summarize_ending
from bosssched.model.spec import JobSpec
from bosssched.model.streams import Tail
from bosssched.scheduler.alerts.fixes import format_job_command
from bosssched.scheduler.engine import Engine
from bosssched.text import quote_text

_SHOWN_BYTES, _SHOWN_LINES = 2000, 10


@frozen
class CheckResult:
    """The result of running the check of *spec* once.

    *output* is the end of its stdout and stderr together.
    """

    spec: JobSpec
    outcome: Outcome
    output: str

    def describe_failure(self) -> str:
        """Say how the check ended, and then what it printed."""
        if self.output and self.outcome.status is Status.FAILED:
            ending = f"failed, {format_exit(self.outcome)}"  # Its detail is output.
        else:
            ending = summarize_ending(self.outcome)
        printed = (f"  {line}" for line in self.output.splitlines())
        return "\n".join([f"its --wait-for check did not pass ({ending})", *printed])


async def try_check(engine: Engine, spec: JobSpec) -> CheckResult:
    """Run the check of *spec* once, and wait for its result."""
    tail = Tail(_SHOWN_BYTES)
    engine.refuse_if_stopping()
    check = engine.processes.start_check(spec, lambda chunk: tail.write(chunk.data))
    outcome = await check.ended
    output = take_last_lines(tail.text().strip().encode(), _SHOWN_LINES).decode()
    return CheckResult(spec, outcome, output)


def require_passed_check(job: Job, result: CheckResult | None, cli: str) -> None:
    """Raise SchedulerError unless *job* has no check, or *result* shows it passing."""
    if job.spec.wait_for is None:
        return
    not_run = f"job {quote_text(job.id)} was not run"
    if result is None or not result.spec.has_same_check(job.spec):
        message = (
            f"{not_run}: it was changed while its --wait-for check was running; try "
            "again"
        )
        raise SchedulerError(message, "conflict")
    if result.outcome.status is not Status.SUCCESS:
        force = format_job_command(cli, "run-now", job.id, "--force")
        message = f"{not_run}: {result.describe_failure()}\nto run it anyway: {force}"
        raise SchedulerError(message, "check_failed", {"check": encode(result.outcome)})
