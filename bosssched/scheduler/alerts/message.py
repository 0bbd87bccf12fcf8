"""What one call of the notifier says. All of it may leave the machine."""

from collections.abc import Callable, Sequence
from enum import StrEnum

from attrs import frozen

from bosssched.model.job import Job

_MOST_JOBS = 1000  # An environment variable is limited to 128 KiB.
_JOBS_IN_WORDS = 5  # A notification has room for only a few lines.


class News(StrEnum):
    TROUBLE = "trouble"
    REMINDER = "reminder"
    RECOVERED = "recovered"
    TEST = "test"


@frozen
class Message:
    news: News
    text: str
    jobs: Sequence[Job] = ()
    is_urgent: bool = False  # Whether it may interrupt its reader, so as to be seen.
    is_of_pauses: bool = False  # Of its jobs' pauses, or with no jobs of the home's.

    @classmethod
    def about(
        cls,
        news: News,
        jobs: Sequence[Job],
        line: Callable[[Job], str],
        cli: str,
        **how: bool,
    ) -> "Message":
        """Give the first jobs a *line* each. Those that don't fit stay owed."""
        jobs = jobs[:_MOST_JOBS]
        lines = [line(job) for job in jobs[:_JOBS_IN_WORDS]]
        if more := len(jobs) - len(lines):
            lines.append(f"And {more:,} more; see: {cli} list")
        return cls(news, "\n".join(lines), jobs, **how)

    @property
    def variables(self) -> dict[str, str]:
        return {
            "BOSS_SCHED_EVENT": str(self.news),
            "BOSS_SCHED_JOB_IDS": " ".join(job.id for job in self.jobs),
            "BOSS_SCHED_MESSAGE": self.text,
        }
