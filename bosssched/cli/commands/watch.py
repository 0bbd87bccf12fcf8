"""The ``watch`` command."""

from __future__ import annotations

import sys

from bosssched.cli.command import Command
from bosssched.cli.printing import (
    print_stderr,
    stream_json,
    stream_line,
)
from bosssched.text import escape_controls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bosssched.reply_types import WatchEvent, WatchingEvent


class Watch(Command):
    """Print a line for each run and each change, as they happen."""

    example = "boss-sched --json watch"

    def run(self) -> None:
        self.client.request("watch", self._print_event)

    def _print_event(self, event: WatchingEvent | WatchEvent) -> None:
        if "at" not in event:  # The first event only says that the watch has begun.
            if sys.stderr.isatty():
                print_stderr("watching for runs and changes; press Ctrl-C to stop")
        elif self.args.json:
            stream_json(event)
        else:
            from bosssched.cli.output import phrases

            at = phrases.format_local_time(event["at"], with_seconds=True)
            line = f"{event['event']}  {event['job_id'] or '-'}: {event['message']}"
            stream_line(f"{at}  {escape_controls(line)}")
