"""One notification, as it is given to the notifier. Its text may leave the machine."""

from collections.abc import Callable, Sequence
from enum import StrEnum

from attrs import frozen

from bosssched.scheduler.transaction import Transaction

# The ids go into one environment variable, which is limited to 128 KiB.
MOST_JOBS_PER_MESSAGE = 1000
_MOST_LINES = 5  # A notification has room for only a few lines.


class MessageKind(StrEnum):
    """What a notification is about. The notifier gets it in BOSS_SCHED_EVENT."""

    TROUBLE = "trouble"
    REMINDER = "reminder"
    RECOVERED = "recovered"
    TEST = "test"


@frozen
class Message:
    """What one call of the notifier says."""

    kind: MessageKind
    text: str
    job_ids: Sequence[str] = ()  # Empty if it is about the scheduler as a whole.
    is_urgent: bool = False  # Whether it may interrupt the user, so as to be seen.
    # Stores in a transaction that it was delivered. None if that is not to be stored.
    mark_delivered: Callable[[Transaction], None] | None = None

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that pass the message to the notifier."""
        return {
            "BOSS_SCHED_EVENT": str(self.kind),
            "BOSS_SCHED_JOB_IDS": " ".join(self.job_ids),
            "BOSS_SCHED_MESSAGE": self.text,
        }


def join_job_lines(lines: Sequence[str], cli: str) -> str:
    """Join the first few jobs' *lines* into a message, and count the rest."""
    shown = list(lines[:_MOST_LINES])
    if more := len(lines) - len(shown):
        shown.append(f"And {more:,} more. To see them all: {cli} list")
    return "\n".join(shown)
