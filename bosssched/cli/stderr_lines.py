"""Fetches what failing jobs last printed on stderr, for ``list`` and ``status``."""

from __future__ import annotations

from bosssched.client import Client
from bosssched.errors import SchedulerError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bosssched.home import Home
    from bosssched.reply_types import JobReply

_TIMEOUT_SECONDS = 2


def fetch_stderr_lines(home: Home, jobs: list[JobReply]) -> dict[str, str]:
    """Return the last line of stderr of each of *jobs* that is failing, by its id.

    The lines come from the disk, which may be slow or broken. The list of jobs is
    useful without them, so an error gives no lines.
    """
    if not any(job["health"]["state"] == "trouble" for job in jobs):
        return {}
    try:
        return Client(home.path, _TIMEOUT_SECONDS).request("stderr_lines")
    except SchedulerError:
        return {}
