"""The base class of ``apply`` and ``edit``, which both send an ``apply`` request."""

from typing import Any

from bosssched.cli.command import Command
from bosssched.cli.printing import warn
from bosssched.errors import SchedulerError
from bosssched.jobfile import JobFile
from bosssched.jobfile.changes import describe_changes
from bosssched.jobfile.job_set import JobSet
from bosssched.options.values import Data
from bosssched.reply_types import ApplyReply


class ApplyingCommand(Command):
    """A command that sends an ``apply``, and says what that changed."""

    def send(
        self, jobs: list[Data], file: JobFile | JobSet, **fields: object
    ) -> ApplyReply:
        try:
            return self.client.request("apply", jobs=jobs, **fields)
        except SchedulerError as error:
            raise file.reworded(error, jobs) from None

    def apply(self, jobs: list[Data], file: JobFile | JobSet, **fields: Any) -> None:
        client, notify = self.client, fields.get("notify")
        is_notify_new = bool(notify) and notify != client.request("notify")["notify"]
        result = self.send(jobs, file, explain=True, **fields)
        dry_run = fields.get("dry_run", False)
        text = "\n".join(describe_changes(dict(result), is_notify_new, dry_run))
        result.pop("differences", None)  # They hold the values of env.
        self.report(result, text)
        warn(result.get("warnings", ()))
