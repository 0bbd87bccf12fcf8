"""``twistd boss-sched``."""

import os
from typing import Any

from twisted.application.service import IService, MultiService
from twisted.logger import ILogObserver
from twisted.python import usage

from bosssched.daemon.service import Daemon, make_daemon


class Options(usage.Options):
    synopsis = "[--home DIR]"
    longdesc = "Run commands on a schedule, and record what happened."
    optParameters = (("home", None, None, "The scheduler's directory."),)
    parent: Any

    def postOptions(self) -> None:
        # The lock is our guard: a stale pid file must not be able to refuse a start.
        self.parent["pidfile"] = ""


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
    daemon, twistd = make_daemon(options["home"]), options.parent
    if twistd["logfile"] or twistd["syslog"]:
        return daemon
    if not twistd["nodaemon"]:
        appending = os.O_WRONLY | os.O_APPEND | os.O_CREAT
        daemon.log.descriptor = os.open(daemon.home.log, appending, 0o600)
    return _WithOurLog(daemon)
