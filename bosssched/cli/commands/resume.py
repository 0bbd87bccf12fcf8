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
    """End the pause of some jobs. It enables nothing.

    With no ID it ends the pause of the whole home, or if that is not paused,
    of every job.
    """

    example = "boss-sched resume\nboss-sched resume backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        parser.add_argument("job_ids", metavar="ID", nargs="*", help="a job's id")

    def run(self) -> None:
        client, ids = self.client, list(dict.fromkeys(self.args.job_ids))
        left = client.request("resume", ids=ids)
        if self.args.json:
            print_json(left)
            return
        from bosssched.cli.output.phrases import next_run, pause

        due = left.get("catching_up", [])
        others = (client.request("get", id=i) for i in ids if i not in due)
        lines = [f"resumed {i}; it is due now, and catches up" for i in due]
        lines += (
            f"resumed {job['spec']['id']}; next run: {next_run(job)}" for job in others
        )
        if left["home"]:
            lines.append(f"the whole home is still {pause(left['home'])}")
        lines += (f"{key} is still {pause(own)}" for key, own in left["jobs"].items())
        if not ids:
            is_left = left["home"] or left["jobs"]
            lines.insert(0, "resumed the home" if is_left else "nothing is paused now")
        self.report(left, "\n".join(lines))
