"""Puts the daemon together, for ``boss-sched daemon``, twist and twistd alike.

All that can refuse a start happens before the reactor runs, so that it decides the
exit code. The parts stop one after another, in the reverse order, so that clients
are answered and the store is open until the last run has ended.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from twisted.application.service import Service
from twisted.internet.defer import Deferred, maybeDeferred
from twisted.internet.error import ReactorNotRunning
from twisted.logger import Logger

from bosssched import __version__
from bosssched.daemon.clock import SystemClock, count_awake_time, install_reactor
from bosssched.daemon.control.caller import Caller
from bosssched.daemon.control.handlers import Handlers
from bosssched.daemon.control.history_handlers import HistoryHandlers
from bosssched.daemon.control.listener import Listener
from bosssched.daemon.control.protocol import Clients
from bosssched.daemon.control.restart import RestartHandler
from bosssched.daemon.damage import forget_damage, tell_of_damage
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.lock import AlreadyRunning, HomeLock
from bosssched.daemon.log import LogWriter, line, log_event
from bosssched.daemon.process.runner import Runner
from bosssched.daemon.signals import handle_signals, hold_signals, ignore_signals
from bosssched.daemon.store import ThreadedStore
from bosssched.daemon.successor import become
from bosssched.daemon.threads import NoThread
from bosssched.errors import SchedulerError, UnreadableState
from bosssched.home import Home
from bosssched.lookup import own_executable
from bosssched.model.requests import Request, Watch
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.waiters import Waiters
from bosssched.store.files import FileStore
from bosssched.store.statefile import Contents, read_state
from bosssched.text import counted

_RECOVERY_SECONDS = 2  # Most stale runs are recorded by then, and no client gives up.
_log = Logger()


class EngineService(Service):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._is_recovering = False
        self._recovery_waiters: Waiters[None] = Waiters()

    def startService(self) -> None:
        super().startService()
        engine, stored = self._engine, self._engine.snapshot
        has_stale_runs = any(job.state.running for job in stored.jobs.values())
        # A job from the backup, or one that was typed in, has no next run yet.
        has_unarmed_jobs = any(
            job.state.next_run_at is None and not job.is_one_shot
            for job in stored.jobs.values()
        )
        engine.start()
        if has_stale_runs or stored.removed_runs or has_unarmed_jobs:
            self._is_recovering = True
            recovery = Deferred.fromCoroutine(engine.when_recovered())
            recovery.addTimeout(_RECOVERY_SECONDS, engine.clock)
            recovery.addBoth(self._end_recovery)  # If it fails, answer as things are.

    async def when_recovered(self) -> None:
        """Wait, though not for long, until answers would no longer be out of date."""
        if self._is_recovering:
            await self._recovery_waiters.wait()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._engine.stop())

    def _end_recovery(self, _: object) -> None:
        self._is_recovering = False
        self._recovery_waiters.fire(None)


class Daemon(Service):
    """The scheduler of one home. Making one touches nothing.

    If the start is refused, ``startService`` exits the process: with 0 if another
    daemon has the home, and otherwise with 1. *lock* is the home's, if the caller
    has taken it already.

    It is not a ``MultiService``, which starts its children together and does not wait
    for one to stop before it stops the next. Here the socket opens before the reactor
    runs and the other parts start after, and each part needs the one before it until
    it has stopped.
    """

    # These are made at the start, from what the home holds.
    _lock: HomeLock
    _runner: Runner
    _engine: Engine
    _listener: Listener
    _jobs_umask: int

    def __init__(self, reactor: Any, home: Home, lock: HomeLock | None = None) -> None:
        self.reactor, self.home = reactor, home
        self.log = LogWriter()  # Whoever runs us makes it an observer.
        self._parts: list[Service] = []  # They stop in the reverse of this order.
        self._early_lock = lock
        self._contents: Contents | None = None  # state.json, from claim to start.
        self._exit_code = 0
        self._executable = own_executable()  # twistd may yet change the directory.
        self._successor: str | None = None  # What to become, in place of an exit.
        self._mending_error: str | None = None  # The one that was logged last.

    def claim_home(self) -> Contents:
        """Take the lock and read the jobs, unless that has been done."""
        with self._exiting_if_refused():
            if self._contents is None:
                lock = self._early_lock
                # The home may have been replaced since that lock was taken.
                self._lock = lock if lock and lock.has_home() else HomeLock(self.home)
                self._contents = read_state(self.home)
                self._lock.make_files_private()
                forget_damage(self.home)
            return self._contents

    def startService(self) -> None:
        hold_signals()
        contents = self.claim_home()
        self._jobs_umask = os.umask(0o077)
        count_awake_time(self.reactor)
        with self._exiting_if_refused():
            self._assemble(contents)
            self._contents = None
            self._make_live_directory()
            self._listener.startService()
            self._lock.write_pid(is_listening=True)
        super().startService()
        self.reactor.callWhenRunning(self._start_the_rest)
        self.reactor.addSystemEventTrigger("after", "shutdown", self._exit)

    def stopService(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._stop())

    def _assemble(self, contents: Contents) -> None:
        reactor, home = self.reactor, self.home
        clock, descriptors = SystemClock(reactor), Descriptors()
        files = FileStore(home, contents, _warn, self._lock.has_home)
        store = ThreadedStore(reactor, files)
        runner = Runner(reactor, home.pids, descriptors, self._jobs_umask)
        self._runner = runner
        self._engine = engine = Engine(
            files.snapshot,
            clock,
            store,
            runner,
            home=home.path,
            cli=home.cli,
            getpid=os.getpid,
        )
        engine.events.listeners.append(log_event)
        engine.ticks.listeners.append(lambda _: self._guard_home())
        history = HistoryHandlers(engine, store)
        restart = RestartHandler(engine, self._executable, self._restart)
        handlers = Handlers(engine, history, restart, home.path, runner.path)
        engine_service = EngineService(engine)

        async def answer(request: Request, caller: Caller) -> object:
            if not isinstance(request, Watch):  # It would miss recovery's events.
                await engine_service.when_recovered()
            return await handlers.answer(request, caller)

        clients = Clients(answer, descriptors, clock)
        self._listener = Listener(reactor, home.socket, clients)
        self._parts = [store, self._listener, engine_service]

    def _start_the_rest(self) -> None:
        try:
            self.log.start()
            # A reactor replaces signal handlers as it starts, so ours come after it.
            handle_signals(lambda: self.reactor.callFromThread(self._quit, 0))
            self._runner.reserve_threads()
            _log.info(
                "version {version} started in {home} with {jobs}, pid {pid}",
                version=__version__,
                home=self.home.path,
                jobs=counted(len(self._engine.snapshot.jobs), "job"),
                pid=os.getpid(),
            )
            for part in self._parts:
                if not part.running:
                    part.startService()
        except NoThread as error:
            self.log.write_refusal(str(error), self.home.log)
            os._exit(1)  # Nothing has run yet, and a clean stop needs the threads.
        except Exception:
            _log.failure("could not start")
            self._quit(1)

    async def _stop(self) -> None:
        _log.info("shutting down")
        # Otherwise a command would report our socket as deleted, once it has gone.
        self._lock.write_pid(is_listening=False)
        self._guard_state()
        for part in reversed(self._parts):
            with _log.failuresHandled("could not stop a service"):
                if part.running:
                    await maybeDeferred(part.stopService)
        super().stopService()
        _log.info("stopped")

    def _quit(self, exit_code: int) -> None:
        with suppress(ReactorNotRunning):
            self.reactor.stop()
            self._exit_code = exit_code

    def _restart(self, executable: str) -> None:
        _log.info("restarting as {executable}", executable=executable)
        self._successor = executable
        self._quit(0)

    def _exit(self) -> None:
        self.log.stop()
        if self._successor:
            argv = [self._successor, "--home", self.home.path, "daemon"]
            env = self._runner.environment.original
            try:
                become(argv, env, self._jobs_umask, self.log.descriptor)
            except OSError as error:
                self.log.write_refusal(_cause_of(error), self.home.log)
                self._exit_code = 1
        ignore_signals()
        if self._exit_code:
            os._exit(self._exit_code)  # twist and twistd can't pass a code on.

    def _guard_state(self) -> None:
        """Write state.json again if it has been deleted."""
        if self._engine.snapshot.jobs and not os.path.lexists(self.home.state):
            self._engine.save()

    def _make_live_directory(self) -> None:
        with suppress(OSError):  # It is there, or else recovery does without it.
            os.mkdir(os.path.dirname(self.home.pids), 0o700)

    def _guard_home(self) -> None:
        """Never be a second scheduler in a home, or one that nobody can reach."""
        if not self._lock.has_home():
            _log.error("the home {home} was removed or replaced", home=self.home.path)
            self._quit(1)
            return
        self._guard_state()
        self._make_live_directory()
        try:
            self._lock.renew()
            self._listener.mend()
            self._mending_error = None
        except AlreadyRunning as error:
            _warn(str(error))
            self._quit(0)
        except OSError as error:
            if (cause := _cause_of(error)) != self._mending_error:
                _warn(f"cannot put the lock file or the socket back: {cause}")
            self._mending_error = cause

    @contextmanager
    def _exiting_if_refused(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.log.write_refusal(_cause_of(error), self.home.log)
            if isinstance(error, UnreadableState):
                self._make_live_directory()
                # A slow notifier must hold up no command, and no later start.
                self._lock.release()
                tell_of_damage(self.home, error)
            sys.exit(0 if isinstance(error, AlreadyRunning) else 1)


def make_daemon(directory: str | None, lock: HomeLock | None = None) -> Daemon:
    """Exits if *directory* can't be a home."""
    try:
        return Daemon(install_reactor(), Home(directory), lock)
    except SchedulerError as error:
        sys.exit(line(str(error)).rstrip())


def _cause_of(error: Exception) -> str:
    match error:
        case SchedulerError():
            return str(error)
        case OSError():
            return f"cannot use {error.filename or 'the home'}: {error.strerror}"
    return "could not start: " + "".join(traceback.format_exception(error, limit=-8))


def _warn(message: str) -> None:
    _log.warn("{text}", text=message)  # Older observers overwrite "message".
