"""Runs ``boss-sched daemon``. It takes the home's lock before it imports Twisted.

The imports take most of the time of a start. Since our pid is in the lock file by then,
a command given meanwhile waits for us, and does not report that there is no daemon.
"""

import gc
import sys
from importlib.util import find_spec

from bosssched.daemon.lock import HomeLock
from bosssched.daemon.signals import block_stop_signals
from bosssched.errors import SchedulerError
from bosssched.home import Home


def run(directory: str | None) -> None:
    """Run the daemon until it stops. If *directory* is None, use the default home."""
    block_stop_signals()
    lock = _try_to_lock(directory)

    gc.disable()  # The start makes many long-lived objects, and little garbage.
    _hide_openssl()
    from twisted.logger import globalLogBeginner

    from bosssched.daemon.service import make_daemon

    daemon = make_daemon(directory, lock, owns_process=True)
    globalLogBeginner.beginLoggingTo([daemon.log], redirectStandardIO=False)
    daemon.startService()
    gc.freeze()  # Later collections skip those objects.
    gc.set_threshold(700)  # As is usual in Python: a command's is far too high for us.
    gc.enable()
    daemon.reactor.addSystemEventTrigger("before", "shutdown", daemon.stopService)
    daemon.reactor.run()


def check_installation() -> None:
    """Load all that a daemon needs, and raise SchedulerError if any of it is broken.

    No home is touched, so this is safe beside a running daemon.
    """
    try:
        import bosssched.daemon.service  # noqa: F401
        from bosssched.cron.zones import load_zone
        from bosssched.daemon.clock import install_reactor

        install_reactor()
        load_zone("UTC")
    except Exception as error:  # A half-written module can raise anything.
        cause = f"{type(error).__name__}: {error}"
        raise SchedulerError(f"cannot load the daemon: {cause}") from None


def _hide_openssl() -> None:
    """Make the modules that load OpenSSL look absent, to save time and memory.

    Twisted imports ``ssl`` if it can, and the daemon has no use for it. Without
    ``_hashlib``, ``hashlib`` uses Python's own SHA-256, which some builds leave out.
    """
    has_own_sha256 = find_spec("_sha2") or find_spec("_sha256")  # Renamed in 3.12.
    for name in ("ssl", "_hashlib") if has_own_sha256 else ("ssl",):
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


def _try_to_lock(directory: str | None) -> HomeLock | None:
    """Return the home's lock, or None if it can't be taken."""
    try:
        return HomeLock(Home(directory))
    except (OSError, SchedulerError):
        return None  # The daemon tries again, and then logs what is wrong.
