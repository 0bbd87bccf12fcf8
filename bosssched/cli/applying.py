"""The base class of ``apply`` and ``edit``, which both send an ``apply`` request."""

from typing import Any

from bosssched.cli.command import Command
from bosssched.cli.printing import print_warnings
from bosssched.errors import SchedulerError
from bosssched.jobfile import JobFile
from bosssched.jobfile.change_summary import describe_changes
from bosssched.jobfile.job_set import JobSet
from bosssched.options.value_parsing import JsonObject
from bosssched.reply_types import ApplyReply


class ApplyingCommand(Command):
    """A command that sends an ``apply`` request, and prints what it changed."""

    def send(
        self, jobs: list[JsonObject], file: JobFile | JobSet, **fields: object
    ) -> ApplyReply:
        """Send an ``apply`` request, and reword any error in the terms of *file*."""
        try:
            return self.client.request("apply", jobs=jobs, **fields)
        except SchedulerError as error:
            raise file.reword_error(error, jobs) from None

    def apply(
        self, jobs: list[JsonObject], file: JobFile | JobSet, **fields: Any
    ) -> None:
        """Apply *jobs* and print the changes. *fields* go into the request too."""
        client, notify = self.client, fields.get("notify")
        # The reply does not say whether the notifier changed, so ask beforehand.
        is_notify_new = bool(notify) and notify != client.request("notify")["notify"]
        reply = self.send(jobs, file, explain=True, **fields)
        dry_run = fields.get("dry_run", False)
        text = "\n".join(describe_changes(dict(reply), is_notify_new, dry_run))
        reply.pop("differences", None)  # These may show secrets from a job's env.
        self.print_result(reply, text)
        print_warnings(reply.get("warnings", ()))
