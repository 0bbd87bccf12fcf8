"""A daemon that serves one test after another, since starting one is slow.

After each test, its jobs and the user's files are deleted. If the test left any other
trace, such as a live run, a pause or a job in trouble, the daemon is thrown away, and
the next test gets a new one.
"""

import shutil
from contextlib import ExitStack, contextmanager

from tests.e2e.harness import Refused, temporary_sandbox

_FILES_OF_AN_EMPTY_HOME = {
    "jobs.backup.json",
    "pids",
    "scheduler.lock",
    "scheduler.sock",
    "state.json",
}


class SharedDaemon:
    """Lends a sandbox to one test at a time, and resets or replaces it afterwards."""

    def __init__(self, env):
        self._env = env  # Variables to add to the sandbox's.
        self._cleanup = ExitStack()
        self._sandbox = None

    @contextmanager
    def lend(self):
        """Yield a sandbox whose daemon runs and has no jobs, for one test."""
        if self._sandbox is None:
            self._start()
        is_reusable = False
        try:
            yield self._sandbox
            is_reusable = self._try_to_reset()
        finally:
            if not is_reusable:
                self.close()

    def close(self):
        self._sandbox = None
        self._cleanup.close()

    def _start(self):
        sandbox = self._cleanup.enter_context(temporary_sandbox())
        sandbox.env |= self._env
        self._sandbox = sandbox.start()
        self._first_description = self._describe()

    def _try_to_reset(self):
        """Undo what a test did, and return whether the daemon is as good as new."""
        sandbox = self._sandbox
        try:
            if self._describe() != self._first_description:
                return False
            job_ids = [spec["id"] for spec in sandbox.ask("export")]
            sandbox.ask("apply", jobs=[], remove=job_ids)
            # A scheduled run may have started just before its job was removed.
            if self._describe() != self._first_description:
                return False
            # The history of a job that removed itself is still there.
            if sandbox.ask("history", all=True) or self._has_other_files_in_home():
                return False
        except (OSError, Refused):
            return False
        self._reset_user_files()
        return True

    def _describe(self):
        """Return what a test must leave unchanged for its daemon to be used again."""
        sandbox = self._sandbox
        return {
            "status": sandbox.ask("status") | {"jobs": None},
            "notifier": sandbox.ask("notify"),
            "processes": {process.pid for process in sandbox.descendants()},
            "environment": dict(sandbox.env),
            "paths": (sandbox.home, sandbox.log_file),
        }

    def _has_other_files_in_home(self):
        paths = self._sandbox.home.rglob("*")
        names = {path.name.removesuffix(".tmp") for path in paths if not path.is_dir()}
        return not names <= _FILES_OF_AN_EMPTY_HOME

    def _reset_user_files(self):
        sandbox = self._sandbox
        for path in set(sandbox.root.iterdir()) - {sandbox.home, sandbox.log_file}:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        sandbox.log_file.write_text("")
        sandbox.create_user_files()
