"""The ``run-now`` command.

Programs call it with ``--json``, so code that only people need is imported late.
"""

from __future__ import annotations

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command
from bosssched.cli.printing import (
    print_json,
)
from bosssched.cli.runs import (
    make_client_for_starting_run,
    report_run_result,
    run_and_wait,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from typing import Any


class RunNow(Command):
    """Run a job once, now, in addition to its schedule.

    This works on a disabled or paused job too. If the job has a --wait-for check,
    it runs only if that passes. Ctrl-C does not stop a run that has started; use
    'stop' for that.
    """

    example = "boss-sched run-now backup --wait"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)
        parser.add_argument(
            "--wait",
            action="store_true",
            help="show its output until it ends, and exit 1 unless it succeeds",
        )
        parser.add_argument(
            "--force",
            action="store_true",
            help="run it even if its --wait-for check would not pass",
        )

    def run(self) -> int:
        job_id = self.args.job_id
        force: dict[str, Any] = {"force": True} if self.args.force else {}
        if not self.args.wait:
            result = make_client_for_starting_run(self).request(
                "run_now", id=job_id, **force
            )
            if self.args.json:
                print_json(result)
            else:
                hint = f"'{self.client.cli} logs {job_id} -f' shows its output"
                self.print_result(result, f"started run {result['run_id']}; {hint}")
            return 0
        record = run_and_wait(self, job_id, **force)
        if self.args.json:
            print_json(record)
        return report_run_result(self, record)
