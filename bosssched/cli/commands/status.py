"""The ``status`` command.

Programs poll it with ``--json``, so code that only people need is imported late.
"""

from __future__ import annotations

from bosssched.cli.command import COVERS_ALL_JOBS, Command
from bosssched.cli.printing import print_error, print_json, print_line
from bosssched.errors import NotRunning, SchedulerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bosssched.reply_types import StatusReply


class Status(Command):
    """Say whether the daemon is running, and which jobs need attention.

    The exit code is 3 if the daemon is not running.
    """

    example = "boss-sched status"
    advice_on_extra_argument = COVERS_ALL_JOBS
    ends_with_notice = False

    def run(self) -> int:
        try:
            status = self.client.request("status")
        except NotRunning as error:
            if not self.args.json:
                print_line("not running")
            print_error(self._find_startup_error() or error, self.args.json)
            return 3
        if self.args.json:
            print_json(status)
        else:
            self._print_status(status)
        return 0

    def _print_status(self, status: StatusReply) -> None:
        from bosssched.cli.output.status import print_daemon_summary, print_problems
        from bosssched.cli.stderr_lines import fetch_stderr_lines

        print_daemon_summary(status)
        is_quiet = not (status["trouble"] or status["waiting"] or status["paused_jobs"])
        jobs = [] if is_quiet else self.client.request("list")
        stderr_lines = fetch_stderr_lines(self.home, jobs)
        print_problems(status, jobs, stderr_lines, self.client.cli)

    def _find_startup_error(self) -> NotRunning | None:
        """Return the error that keeps a daemon from reading state.json, if any."""
        from bosssched.store.statefile import read_state

        try:
            read_state(self.home)
        except SchedulerError as error:
            return NotRunning(f"the daemon is not running, and it {error}")
        return None
