"""The table by which the CLI reads and writes every kind of schedule.

A row is one way to say when a job runs. It declares its options, reads them into a
schedule, and writes a schedule back as options. The command line, job files and
``export`` all go by ``ROWS``, so a new kind of schedule is one row here.
"""

from bosssched.options.schedule_kinds.builders import (
    NEVER,
    any_of,
    cron,
    interval,
    members_of,
    one_shot,
)
from bosssched.options.schedule_kinds.cron_at_after import (
    AfterJob,
    ByHand,
    OnceAt,
    OnceIn,
    OnCron,
)
from bosssched.options.schedule_kinds.every import (
    EveryDay,
    EveryHour,
    EveryInterval,
    EveryNDays,
)
from bosssched.options.schedule_kinds.syntax import OF_THE_MOMENT, Option, Row

__all__ = [
    "NEVER",
    "OF_THE_MOMENT",
    "ROWS",
    "Option",
    "Row",
    "any_of",
    "cron",
    "interval",
    "members_of",
    "one_shot",
]

# Options are read by the first row that is meant, so a row stands above those that
# it is a special case of. A schedule is written by the first row that can.
ROWS: tuple[type[Row], ...] = (
    EveryNDays,
    EveryInterval,
    EveryHour,
    EveryDay,
    OnCron,
    OnceIn,
    AfterJob,
    ByHand,
    OnceAt,
)
