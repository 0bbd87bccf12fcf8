"""Puts the daemon together, for ``boss-sched daemon`` and for twistd alike."""

import os
import sys
from contextlib import suppress
from typing import Any, NoReturn

from twisted.application.service import MultiService, Service
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.error import CannotListenError, ReactorNotRunning
from twisted.logger import Logger, globalLogBeginner

from bosssched import __version__
from bosssched.core.rounds import Rounds
from bosssched.core.scheduler import Scheduler
from bosssched.daemon.clients import Clients
from bosssched.daemon.clock import SystemClock, monotonic_reactor
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.listener import Doorbell, Listener
from bosssched.daemon.lock import AlreadyRunning, HomeLock
from bosssched.daemon.log import LogWriter, line, log_event
from bosssched.daemon.memory import resume_collector
from bosssched.daemon.notes import PidNotes
from bosssched.daemon.requests import Requests
from bosssched.daemon.runner import Runner
from bosssched.daemon.signals import handle_signals, hold_signals, ignore_signals
from bosssched.daemon.store import ThreadedStore
from bosssched.errors import SchedulerError
from bosssched.home import Home
from bosssched.store.files import FileStore
from bosssched.store.statefile import read_state
from bosssched.text import counted

_log = Logger()


class SchedulerService(Service):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler

    def startService(self) -> None:
        super().startService()
        self._scheduler.start()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._scheduler.stop())


class Daemon(MultiService):
    """Making one locks the home, loads the jobs and binds the socket."""

    def __init__(self, reactor: Any, home: Home) -> None:
        super().__init__()
        self.reactor, self.home = reactor, home
        self._exit_code = 0
        self.log = LogWriter()
        hold_signals()
        jobs_umask = os.umask(0o077)
        self._lock = HomeLock(home)
        self._doorbell = Doorbell(reactor, home.doorbell)
        self._doorbell.on_ring = self._guard_home
        contents = read_state(home)
        self._lock.make_files_private()

        clock, descriptors = SystemClock(reactor), Descriptors()
        files = FileStore(home, contents, _warn, self._lock.has_home)
        store = ThreadedStore(reactor, files)
        self._runner = Runner(reactor, PidNotes(home.pids), descriptors, jobs_umask)
        self._scheduler = Scheduler(
            Rounds(
                contents.snapshot(), clock, store, self._runner, home.path, os.getpid
            )
        )
        self._scheduler.events.listeners.append(log_event)
        self._scheduler.ticks.listeners.append(lambda _: self._guard_home())
        requests = Requests(
            self._scheduler, store, home.path, clock.wall(), self._runner.path
        )
        self._listener = Listener(
            reactor, home.socket, Clients(requests, descriptors, clock)
        )
        # They stop in the reverse order, so clients are answered to the last.
        for service in (store, self._doorbell, self._listener):
            service.setServiceParent(self)
        SchedulerService(self._scheduler).setServiceParent(self)

    def startService(self) -> None:
        self._lock.write_pid()
        # Starting the reactor replaces signal handlers, so ours come after.
        self.reactor.callWhenRunning(self._start)
        self.reactor.addSystemEventTrigger("after", "shutdown", self._exit)

    def stopService(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._stop())

    def _start(self) -> None:
        try:
            self.log.start()
            handle_signals(self._signalled)
            self._runner.reaper.install()
            _log.info(
                "version {version} started in {home} with {jobs}, pid {pid}",
                version=__version__,
                home=self.home.path,
                jobs=counted(len(self._scheduler.snapshot.jobs), "job"),
                pid=os.getpid(),
            )
            resume_collector()
            super().startService()
        except Exception:
            _log.failure("could not start")
            self._quit(1)

    async def _stop(self) -> None:
        _log.info("shutting down")
        self._guard_state()
        # MultiService would not wait for one to stop before it stops the next.
        for service in reversed(list(self)):
            with _log.failuresHandled("could not stop a service"):
                if service.running:
                    await maybeDeferred(service.stopService)
        self.running = False
        _log.info("stopped")

    def _exit(self) -> None:
        ignore_signals()
        self.log.stop()
        if self._exit_code:
            os._exit(self._exit_code)  # twistd has no other way to pass one on.

    def _signalled(self) -> None:
        self.reactor.callFromThread(self._quit, 0)

    def _quit(self, exit_code: int) -> None:
        with suppress(ReactorNotRunning):
            self.reactor.stop()
            self._exit_code = exit_code

    def _guard_state(self) -> None:
        if self._scheduler.snapshot.jobs and not os.path.lexists(self.home.state):
            self._scheduler.save()

    def _guard_home(self) -> None:
        """Never be a second scheduler in a home, or one that nobody can reach."""
        if not self._lock.has_home():
            _log.error("the home {home} was removed or replaced", home=self.home.path)
            self._quit(1)
            return
        self._guard_state()
        try:
            self._lock.renew()
            self._doorbell.mend()
            if self._listener.running:
                self._listener.mend()
        except AlreadyRunning as error:
            _warn(str(error))
            self._quit(0)
        except (OSError, CannotListenError) as error:
            _warn(f"cannot put the lock file or the socket back: {error}")


def make_daemon(directory: str | None) -> Daemon:
    """Exits, as twistd needs, if there is to be no daemon."""
    try:
        return Daemon(monotonic_reactor(), Home(directory))
    except AlreadyRunning as error:
        _refuse(str(error), 0)
    except SchedulerError as error:
        _refuse(str(error), 1)
    except CannotListenError as error:
        _refuse(f"cannot listen on {os.fsdecode(error.port)}: {error.socketError}", 1)
    except OSError as error:
        _refuse(f"cannot use {error.filename or 'the home'}: {error.strerror}", 1)


def run(directory: str | None) -> None:
    """Be the daemon, in the foreground."""
    daemon = make_daemon(directory)
    globalLogBeginner.beginLoggingTo([daemon.log], redirectStandardIO=False)
    daemon.startService()
    daemon.reactor.addSystemEventTrigger("before", "shutdown", daemon.stopService)
    daemon.reactor.run()


def _warn(message: str) -> None:
    _log.warn("{message}", message=message)


def _refuse(message: str, exit_code: int) -> NoReturn:
    with suppress(OSError):
        os.write(2, line(message).encode())
    sys.exit(exit_code)
