"""What one call of the notifier says. All of it may leave the machine."""

from collections.abc import Sequence
from enum import StrEnum

from attrs import frozen

from bosssched.model.job import Job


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

    @property
    def variables(self) -> dict[str, str]:
        return {
            "BOSS_SCHED_EVENT": str(self.news),
            "BOSS_SCHED_JOB_IDS": " ".join(job.id for job in self.jobs),
            "BOSS_SCHED_MESSAGE": self.text,
        }
