"""The daemon as a Twisted service, for ``boss-sched daemon``, twist and twistd alike.

Whatever can prevent a start is done before the reactor runs, so that a failure can set
the exit code. The parts stop one after another (engine, socket, store), so that clients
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
from bosssched.daemon.control.protocol import ControlFactory
from bosssched.daemon.control.restart import RestartHandler
from bosssched.daemon.damage import notify_of_damage, remove_damage_markers
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.lock import AlreadyRunning, HomeLock
from bosssched.daemon.log import LogWriter, format_line, log_event
from bosssched.daemon.process.runner import Runner
from bosssched.daemon.signals import (
    block_stop_signals,
    ignore_stop_signals,
    install_signal_handlers,
)
from bosssched.daemon.store import ThreadedStore
from bosssched.daemon.successor import exec_successor
from bosssched.daemon.threads import CannotStartThread
from bosssched.errors import SchedulerError, UnreadableState
from bosssched.home import WATCHDOG_MARKER, Home
from bosssched.lookup import find_own_executable
from bosssched.model.requests import Request, Watch
from bosssched.scheduler.engine import Engine
from bosssched.scheduler.waiters import Waiters
from bosssched.store.files import FileStore
from bosssched.store.statefile import StateContents, read_state
from bosssched.text import format_count

# How long requests wait at a start for the runs of an earlier daemon to be recorded.
# Most are recorded by then, and no client has timed out yet.
_RECOVERY_SECONDS = 2
_log = Logger()


class EngineService(Service):
    """Starts and stops the engine, and lets requests wait for its recovery.

    Recovery is the engine's first work: it records the runs that an earlier daemon left
    unfinished, and schedules the jobs that have no next run.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._is_recovering = False
        self._recovery_waiters: Waiters[None] = Waiters()

    def startService(self) -> None:
        super().startService()
        engine, stored = self._engine, self._engine.snapshot
        has_stale_runs = any(job.state.running for job in stored.jobs.values())
        # A job from the backup, or typed into state.json, has no next run yet.
        has_unscheduled_jobs = any(
            job.state.next_run_at is None and not job.is_one_shot
            for job in stored.jobs.values()
        )
        engine.start()
        if has_stale_runs or stored.removed_runs or has_unscheduled_jobs:
            self._is_recovering = True
            recovery = Deferred.fromCoroutine(engine.when_recovered())
            recovery.addTimeout(_RECOVERY_SECONDS, engine.clock)
            recovery.addBoth(self._end_recovery)  # If it fails, answer as things are.

    async def when_recovered(self) -> None:
        """Wait briefly for the engine's recovery, so that no reply is out of date."""
        if self._is_recovering:
            await self._recovery_waiters.wait()

    def stopService(self) -> Deferred[None]:
        super().stopService()
        return Deferred.fromCoroutine(self._engine.stop())

    def _end_recovery(self, _: object) -> None:
        self._is_recovering = False
        self._recovery_waiters.fire(None)


class Daemon(Service):
    """The scheduler of one home. The constructor touches no file.

    If the daemon can't start, ``startService`` exits the process: with 0 if another
    daemon has the home, and otherwise with 1. *lock* is the home's lock, if the caller
    has taken it already. *owns_process* says that the process runs nothing else, so
    that ``restart`` may replace it.

    This is not a ``MultiService``, which starts its children together and does not wait
    for one to stop before it stops the next. Here the socket opens before the reactor
    runs, the other parts start after, and each part needs the earlier ones until it has
    stopped.
    """

    # These are set by claim_home and startService.
    _lock: HomeLock
    _runner: Runner
    _engine: Engine
    _listener: Listener
    _jobs_umask: int  # The umask that the daemon was started with.

    def __init__(
        self,
        reactor: Any,
        home: Home,
        lock: HomeLock | None = None,
        owns_process: bool = False,
    ) -> None:
        self.reactor, self.home = reactor, home
        self.log = LogWriter()  # The caller must register this as a log observer.
        self._parts: list[Service] = []  # They stop in the reverse of this order.
        self._early_lock = lock
        # The contents of state.json, kept from claim_home until startService.
        self._contents: StateContents | None = None
        self._exit_code = 0
        self._owns_process = owns_process
        # Find it now, before twistd changes the directory.
        self._executable = find_own_executable() if owns_process else None
        self._successor: str | None = None  # The executable to restart as, if any.
        self._last_repair_error: str | None = None  # So as to log it only once.

    def claim_home(self) -> StateContents:
        """Take the lock and return state.json's contents. Both are done only once."""
        with self._exit_on_start_failure():
            if self._contents is None:
                lock = self._early_lock
                # The home may have been replaced since that lock was taken.
                self._lock = lock if lock and lock.has_home() else HomeLock(self.home)
                self._contents = read_state(self.home)
                self._lock.make_files_private()
                remove_damage_markers(self.home)
            return self._contents

    def startService(self) -> None:
        """Claim the home and open the socket. The rest starts once the reactor runs."""
        block_stop_signals()
        contents = self.claim_home()
        self._jobs_umask = os.umask(0o077)
        count_awake_time(self.reactor)
        with self._exit_on_start_failure():
            self._build_parts(contents)
            self._contents = None
            self._make_live_directory()
            self._listener.startService()
            self._lock.write_pid(is_listening=True)
        super().startService()
        self.reactor.callWhenRunning(self._start_remaining_parts)
        self.reactor.addSystemEventTrigger("after", "shutdown", self._exit_or_restart)

    def stopService(self) -> Deferred[None]:
        return Deferred.fromCoroutine(self._stop())

    def _build_parts(self, contents: StateContents) -> None:
        """Make the store, the engine and the listener, and connect them together.

        Nothing is started here. Requests will wait until the engine has dealt with what
        an earlier daemon left running.
        """
        reactor, home = self.reactor, self.home
        clock, descriptors = SystemClock(reactor), Descriptors()
        files = FileStore(home, contents, _warn, self._lock.has_home)
        store = ThreadedStore(reactor, files)
        runner = Runner(reactor, home.pid_file, descriptors, self._jobs_umask)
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
        engine.ticks.listeners.append(lambda _: self._check_and_repair_home())
        history = HistoryHandlers(engine, store)
        restart = RestartHandler(
            engine, self._executable, self._restart if self._owns_process else None
        )
        handlers = Handlers(engine, history, restart, home.path, runner.path)
        engine_service = EngineService(engine)

        async def answer(request: Request, caller: Caller) -> object:
            # A watcher must not wait, or it would miss the events of the recovery.
            if not isinstance(request, Watch):
                await engine_service.when_recovered()
            return await handlers.answer(request, caller)

        clients = ControlFactory(answer, descriptors, clock)
        self._listener = Listener(reactor, home.socket, clients)
        self._parts = [store, self._listener, engine_service]

    def _start_remaining_parts(self) -> None:
        """Start the log, the signal handlers, and every part that is not running."""
        try:
            self.log.start()
            # A reactor replaces signal handlers as it starts, so ours come after it.
            install_signal_handlers(
                lambda: self.reactor.callFromThread(self._stop_reactor, 0)
            )
            self._runner.reserve_threads()
            _log.info(
                "version {version} started in {home} with {jobs}, pid {pid}",
                version=__version__,
                home=self.home.path,
                jobs=format_count(len(self._engine.snapshot.jobs), "job"),
                pid=os.getpid(),
            )
            for part in self._parts:
                if not part.running:
                    part.startService()
        except CannotStartThread as error:
            self.log.write_start_failure(str(error), self.home.log)
            os._exit(1)  # Nothing has run yet, and a clean stop needs the threads.
        except Exception:
            _log.failure("could not start")
            self._stop_reactor(1)

    async def _stop(self) -> None:
        """Stop the parts in reverse order, waiting for each in turn."""
        _log.info("shutting down")
        # Mark the socket as closed, or a client would report it as deleted.
        self._lock.write_pid(is_listening=False)
        self._restore_deleted_state()
        for part in reversed(self._parts):
            with _log.failuresHandled("could not stop a part of the daemon"):
                if part.running:
                    await maybeDeferred(part.stopService)
        super().stopService()
        if not self._exit_code:
            self._remove_watchdog_marker()
        _log.info("stopped")

    def _remove_watchdog_marker(self) -> None:
        """Let the watchdog report the next outage, even if it never saw this daemon.

        This is not done at the start, or a daemon that keeps crashing would be reported
        again and again.
        """
        with suppress(OSError):
            os.unlink(os.path.join(self.home.path, WATCHDOG_MARKER))

    def _stop_reactor(self, exit_code: int) -> None:
        """Begin a shutdown that ends with *exit_code*, unless one has begun already."""
        with suppress(ReactorNotRunning):
            self.reactor.stop()
            self._exit_code = exit_code

    def _restart(self, executable: str) -> None:
        """Shut down, and then replace this process with *executable*."""
        _log.info("restarting as {executable}", executable=executable)
        self._successor = executable
        self._stop_reactor(0)

    def _exit_or_restart(self) -> None:
        """After the shutdown, flush the log, and restart or set the exit code."""
        self.log.stop()
        if self._successor:
            argv = [self._successor, "--home", self.home.path, "daemon"]
            env = self._runner.environment.original
            try:
                exec_successor(argv, env, self._jobs_umask, self.log.descriptor)
            except OSError as error:
                self.log.write_start_failure(_describe_error(error), self.home.log)
                self._exit_code = 1
        ignore_stop_signals()
        if self._exit_code:
            os._exit(self._exit_code)  # twist and twistd can't pass a code on.

    def _restore_deleted_state(self) -> None:
        """Write state.json again if it has been deleted."""
        if self._engine.snapshot.jobs and not os.path.lexists(self.home.state):
            self._engine.force_commit()

    def _make_live_directory(self) -> None:
        """Create live/, the directory of the pid file and the damage markers."""
        with suppress(OSError):  # It exists already, or recovery must do without.
            os.mkdir(os.path.dirname(self.home.pid_file), 0o700)

    def _check_and_repair_home(self) -> None:
        """Put back what was deleted from the home, or stop if the home isn't ours.

        This runs whenever the engine's timer fires. The daemon must never be a second
        scheduler in a home, or a scheduler that no client can reach.
        """
        if not self._lock.has_home():
            _log.error(
                "the home {home} was removed or replaced, so the daemon is stopping",
                home=self.home.path,
            )
            self._stop_reactor(1)
            return
        self._restore_deleted_state()
        self._make_live_directory()
        try:
            self._lock.renew()
            self._listener.restore_socket()
            self._last_repair_error = None
        except AlreadyRunning as error:
            _warn(str(error))
            self._stop_reactor(0)
        except OSError as error:
            if (cause := _describe_error(error)) != self._last_repair_error:
                _warn(f"cannot create the lock file or the socket again: {cause}")
            self._last_repair_error = cause

    @contextmanager
    def _exit_on_start_failure(self) -> Iterator[None]:
        """Turn an exception in the block into a line in the log and an exit."""
        try:
            yield
        except Exception as error:
            self.log.write_start_failure(_describe_error(error), self.home.log)
            if isinstance(error, UnreadableState):
                self._make_live_directory()
                # Release first, so that a slow notifier blocks no command or start.
                self._lock.release()
                notify_of_damage(self.home, error)
            sys.exit(0 if isinstance(error, AlreadyRunning) else 1)


def make_daemon(
    directory: str | None, lock: HomeLock | None = None, owns_process: bool = False
) -> Daemon:
    """Return the daemon for the home in *directory*, or exit if it can't be a home."""
    try:
        return Daemon(install_reactor(), Home(directory), lock, owns_process)
    except SchedulerError as error:
        sys.exit(format_line(str(error)).rstrip())


def _describe_error(error: Exception) -> str:
    """Return a message for the log. Only an unexpected error gets a traceback."""
    match error:
        case SchedulerError():
            return str(error)
        case OSError():
            return f"cannot use {error.filename or 'the home'}: {error.strerror}"
    return "could not start: " + "".join(traceback.format_exception(error, limit=-8))


def _warn(message: str) -> None:
    # The field is not called "message", as Twisted's legacy observers replace that key.
    _log.warn("{text}", text=message)
