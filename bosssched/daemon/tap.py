"""``twist boss-sched`` and ``twistd boss-sched``.

Both must behave as ``boss-sched daemon`` does, so their defaults for the pid file,
the umask and the log are replaced by the daemon's own.
"""

import os
import sys
from typing import Any

from twisted.application.service import IService, MultiService
from twisted.logger import ILogObserver
from twisted.python import usage

from bosssched.daemon.clock import install_reactor
from bosssched.daemon.service import Daemon, make_daemon


class Options(usage.Options):
    synopsis = "[--home DIR]"
    longdesc = "Run commands on a schedule, and record what happened."
    optParameters = (("home", None, None, "The scheduler's directory."),)
    parent: Any = None  # The options of twist or twistd.

    def postOptions(self) -> None:
        install_reactor()  # Otherwise twist would install the default one.
        if "pidfile" in (runner := self.parent or {}):
            # The lock is our guard: a stale pid file must not refuse a start.
            runner["pidfile"] = ""
            if runner["umask"] is None:  # Jobs get the user's, even if we detach.
                runner["umask"] = umask = os.umask(0o077)
                os.umask(umask)


class _WithOurLog(MultiService):
    """twistd asks the application for an observer, and makes it after the service."""

    def __init__(self, daemon: Daemon) -> None:
        super().__init__()
        self._observer = daemon.log
        daemon.setServiceParent(self)

    def setServiceParent(self, parent: Any) -> None:
        parent.setComponent(ILogObserver, self._observer)
        super().setServiceParent(parent)


def makeService(options: Options) -> IService:
    """The log is ours, unless the runner was told where to write its own."""
    daemon, runner = make_daemon(options["home"]), options.parent or {}
    if "nodaemon" not in runner:  # Only twistd has that option, so this is twist.
        if runner.get("logFile") is sys.stdout:
            runner["fileLogObserverFactory"] = lambda file: daemon.log
        return daemon
    will_detach = not (runner["nodaemon"] or runner["debug"])
    if will_detach:
        daemon.claim_home()  # After the fork, every refusal would be a bare exit 1.
        appending = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        daemon.log.descriptor = os.open(daemon.home.log, appending, 0o600)
    return daemon if runner["logfile"] or runner["syslog"] else _WithOurLog(daemon)
