"""``boss-sched daemon``, which takes the home's lock before it imports Twisted.

The imports are most of a start. With our pid in the lock file by then, a command
that is given meanwhile waits for us, and does not report that there is no daemon.
"""

import gc

from bosssched.daemon.lock import HomeLock
from bosssched.daemon.signals import hold_signals
from bosssched.errors import SchedulerError
from bosssched.home import Home


def run(directory: str | None) -> None:
    hold_signals()
    lock = _try_to_lock(directory)

    gc.disable()  # Starting up makes much that lives for ever, and little garbage.
    from twisted.logger import globalLogBeginner

    from bosssched.daemon.service import make_daemon

    daemon = make_daemon(directory, lock)
    globalLogBeginner.beginLoggingTo([daemon.log], redirectStandardIO=False)
    daemon.startService()
    gc.freeze()
    gc.enable()
    daemon.reactor.addSystemEventTrigger("before", "shutdown", daemon.stopService)
    daemon.reactor.run()


def _try_to_lock(directory: str | None) -> HomeLock | None:
    try:
        return HomeLock(Home(directory))
    except (OSError, SchedulerError):
        return None  # The daemon tries again, and then logs what is wrong.
