"""The ``watch`` command."""

from __future__ import annotations

import sys

from bosssched.cli.command import Command
from bosssched.cli.printing import (
    print_stderr,
    stream,
    stream_json,
)
from bosssched.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Watch(Command):
    """Print a line for each run and each change, as they happen."""

    example = "boss-sched --json watch"

    def run(self) -> None:
        self.client.request("watch", self._print)

    def _print(self, event: dict[str, Any]) -> None:
        if event["event"] == "watching":
            if sys.stderr.isatty():
                print_stderr("watching; Ctrl-C ends it")
        elif self.args.json:
            stream_json(event)
        else:
            from bosssched.cli.output import phrases

            at = phrases.local(event["at"], seconds=True)
            words = f"{event['event']}  {event['job_id'] or '-'}: {event['message']}"
            stream(f"{at}  {printable(words)}")
