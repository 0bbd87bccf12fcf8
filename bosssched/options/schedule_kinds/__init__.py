"""Lists the ways in which options can say when a job runs, such as ``--every 45m``.

Each way is a subclass of ``ScheduleSyntax``, which declares its options, turns them
into a schedule, and turns a schedule back into options. The command line, job files and
``export`` all use ``SYNTAXES``, so a new kind of schedule needs only a new class in
that list.
"""

from bosssched.options.schedule_kinds.builders import (
    NEVER,
    build_any_of,
    build_cron,
    build_interval,
    build_one_shot,
    get_members,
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
from bosssched.options.schedule_kinds.syntax import (
    Option,
    ScheduleSyntax,
)

__all__ = [
    "NEVER",
    "SYNTAXES",
    "Option",
    "ScheduleSyntax",
    "build_any_of",
    "build_cron",
    "build_interval",
    "build_one_shot",
    "get_members",
]

# The order matters. Options are parsed by the first syntax that matches them, so a
# special case comes before the general one. A schedule is exported in the first syntax
# that can express it.
SYNTAXES: tuple[type[ScheduleSyntax], ...] = (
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
