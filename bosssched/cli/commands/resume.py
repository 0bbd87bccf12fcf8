"""The ``resume`` command.

Programs call it with ``--json``, so code that only people need is imported late.
"""

from __future__ import annotations

from bosssched.cli.command import Command
from bosssched.cli.printing import print_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser


class Resume(Command):
    """End the pause of the given jobs. For a disabled job, use 'enable'.

    With no ID, this undoes a 'pause' that had no ID. If there is no such pause,
    it resumes every job that was paused by its id.
    """

    example = "boss-sched resume\nboss-sched resume backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument(
            "job_ids", metavar="ID", nargs="*", help="the jobs to resume"
        )

    def run(self) -> None:
        client, ids = self.client, list(dict.fromkeys(self.args.job_ids))
        remaining = client.request("resume", ids=ids)
        if self.args.json:
            print_json(remaining)
            return
        from bosssched.cli.output.phrases import describe_next_run, describe_pause

        due = remaining.get("catching_up", [])
        others = (
            client.request("get", id=job_id) for job_id in ids if job_id not in due
        )
        lines = [f"resumed {job_id}; it missed a run, so it runs now" for job_id in due]
        lines += (
            f"resumed {job['spec']['id']}; next run: {describe_next_run(job)}"
            for job in others
        )
        if remaining["home"]:
            lines.append(f"all jobs are still {describe_pause(remaining['home'])}")
        lines += (
            f"{job_id} is still {describe_pause(job_pause)}"
            for job_id, job_pause in remaining["jobs"].items()
        )
        if not ids:
            is_any_paused = remaining["home"] or remaining["jobs"]
            lines.insert(
                0,
                "ended the pause of all jobs"
                if is_any_paused
                else "resumed; no job is paused now",
            )
        self.print_result(remaining, "\n".join(lines))
