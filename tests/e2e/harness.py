"""Helpers that run boss-sched in a temporary directory, as a user would.

They rely only on what the manual says, and import no part of the product, so that
BOSS_SCHED_EXECUTABLE can point them at any build.
"""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

BIN = Path(sys.executable).parent
EXECUTABLE = os.environ.get("BOSS_SCHED_EXECUTABLE", str(BIN / "boss-sched"))
NEVER = {"kind": "at", "at": "2999-01-01T00:00:00Z"}
EVERY_SECOND = {"kind": "cron", "expr": "* * * * * *", "tz": "UTC"}
HOURLY = {"kind": "cron", "expr": "0 * * * *", "tz": "Asia/Tokyo"}
# Runs a command in a new session. macOS has no setsid(1), so Python does it.
_SETSID = "import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])"
SETSID = f"{sys.executable} -c '{_SETSID}'"
# Runs a command in a new process group, as GNU timeout and interactive shells do. A
# session leader can't change its group, and bash execs the last command of a script
# in the session leader's process, so another command must follow this one.
NEW_GROUP = SETSID.replace("setsid", "setpgrp")
# Stands in for notify-send or osascript, so that no test reaches a real desktop.
_NOTIFIER = """
echo "$BOSS_SCHED_EVENT $BOSS_SCHED_JOB_IDS" >> "$HOME/notified"
printf '%s\\n' "$@" >> "$HOME/notified-words"
"""


def wait_for(condition, seconds=30, longest_pause=0.1):
    """Call *condition* until it returns something true, and return that.

    The pause between calls grows from 10 ms, so that a long wait costs little CPU.
    """
    start = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - start
        assert waited < seconds, "the condition never came true"
        time.sleep(min(0.01 + waited / 10, longest_pause))
    return result


def in_seconds(seconds):
    """Return the schedule of a one-shot job that is due *seconds* from now."""
    at = datetime.now(UTC) + timedelta(seconds=seconds)
    return {"kind": "at", "at": at.isoformat()}


def run_cli(sandbox, line, code=0, **options):
    """Run ``boss-sched LINE``, assert that it exits with *code*, and return stdout."""
    done = sandbox.cli(*shlex.split(line), **options)
    assert done.returncode == code, done.stderr
    return done.stdout


def is_alive(pid):
    """Return whether the process exists and is not a zombie."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Refused(Exception):
    """The daemon answered a request with an error."""


class Connection:
    """A connection to the daemon's socket, which carries one JSON object a line."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(str(path))
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(60)
        self._lines = self.socket.makefile("rb")

    def send(self, *requests):
        """Send each request as a line. Bytes are sent unchanged, and others as JSON."""
        for request in requests:
            if not isinstance(request, bytes):
                request = json.dumps(request).encode()
            self.socket.sendall(request + b"\n")

    def receive(self):
        """Return the next message, or None once the daemon has closed its side."""
        line = self._lines.readline()
        return json.loads(line) if line else None

    def close(self):
        self._lines.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class Sandbox:
    """A temporary user, with a home directory, a scheduler's home and an environment.

    Its methods start that user's daemon, send it requests, and run commands.
    """

    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home = self.root / "sched"
        self.user_home = self.root / "user"
        self.programs = self.root / "programs"  # The first directory on the PATH.
        self.log_file = self.root / "log"
        self.process = None  # The Popen of the daemon that start() started last.
        self._started = []
        self.create_user_files()
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith("BOSS_SCHED")},
            "HOME": str(self.user_home),
            "XDG_CONFIG_HOME": str(self.user_home / ".config"),
            "BOSS_SCHED_HOME": str(self.home),
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "TZ": "UTC",
            "COLUMNS": "80",
            # Every descendant inherits this, which is how close() finds them.
            "SANDBOX": str(self.root),
        }

    def create_user_files(self):
        """Create the user's home directory, and a stand-in for the desktop notifier."""
        self.user_home.mkdir()
        self.programs.mkdir()
        notifier = "osascript" if sys.platform == "darwin" else "notify-send"
        self.install(notifier, _NOTIFIER)

    def install(self, name, script):
        """Put a shell script on the PATH, ahead of any real program of that name."""
        (self.programs / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.programs / name).chmod(0o755)

    def spawn(self, argv=None, env=(), **options):
        """Start *argv*, or by default a daemon, and return its Popen without waiting.

        Its output goes to the log file, unless *options* for Popen say otherwise.
        """
        with self.log_file.open("ab") as log:
            process = subprocess.Popen(
                argv or [EXECUTABLE, "daemon"],
                env={**self.env, **dict(env)},
                **{
                    "cwd": self.root,
                    "stdin": subprocess.DEVNULL,
                    "stdout": log,
                    "stderr": log,
                    **options,
                },
            )
        self._started.append(process)
        return process

    def start(self, argv=None, **options):
        """Start a daemon, wait until it answers, and return this sandbox."""
        self.process = self.spawn(argv, **options)
        status = wait_for(lambda: self.process.poll() is not None or self.answers())
        assert self.process.poll() is None, self.log
        self.pid = status["pid"]  # On macOS, the single file's launcher is its parent.
        return self

    def stop(self, number=signal.SIGTERM):
        """Send the daemon a signal, wait for it to exit, and return its exit code."""
        self.process.send_signal(number)
        return self.process.wait(30)

    def kill(self):
        self.stop(signal.SIGKILL)

    def answers(self):
        """Return the daemon's status, or None if no daemon answers."""
        with suppress(OSError):
            return self.ask("status")
        return None

    def connect(self):
        return Connection(self.home / "scheduler.sock")

    def ask(self, cmd, **fields):
        """Send one request and return its result. Raise Refused if it is an error."""
        with self.connect() as connection:
            connection.send({"cmd": cmd, **fields})
            reply = connection.receive()
        if reply is None:
            raise ConnectionResetError("no reply")
        if not reply["ok"]:
            raise Refused(reply["error"])
        return reply["result"]

    def add(self, script="true", id="job", **fields):
        """Add a job that runs a shell script and, by default, only by hand."""
        job = {"id": id, "name": id, "schedule": NEVER, "command": ["sh", "-c", script]}
        return self.ask("add", job=job | fields)

    def run(self, script, **fields):
        """Add a job, run it, and return the record."""
        job_id = self.add(script, **fields)["spec"]["id"]
        return self.ask("run_now", id=job_id, wait=True)

    def state(self, job_id="job"):
        """Return the ``state`` part of the job, as the daemon reports it."""
        return self.ask("get", id=job_id)["state"]

    def history(self, job_id="job", at_least=0):
        """Wait until the job has *at_least* records, and return its last 50."""

        def records():
            return self.ask("history", id=job_id, limit=50)

        wait_for(lambda: len(records()) >= at_least)
        return records()

    def cli(self, *words, stdin=None, env=(), cwd=None):
        """Run boss-sched with these arguments, and return the CompletedProcess."""
        return subprocess.run(
            [EXECUTABLE, *map(str, words)],
            input=stdin or "",
            env={**self.env, **dict(env)},
            cwd=cwd or self.root,
            capture_output=True,
            text=True,
            timeout=60,
        )

    def json(self, *words, **options):
        """Run a command with ``--json``, assert that it succeeds, and parse stdout."""
        done = self.cli("--json", *words, **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def lines(self, name, at_least=1):
        """Wait for a file in the user's home to have *at_least* lines; return them."""
        file = self.user_home / name
        wait_for(lambda: file.exists() and file.read_text().count("\n") >= at_least)
        return file.read_text().splitlines()

    def pid_from(self, name):
        """Wait for a job to write a pid to the file *name*, and return the pid."""
        return int(self.lines(name)[0])

    @property
    def log(self):
        """What the spawned processes, usually daemons, have printed so far."""
        return self.log_file.read_text()

    def descendants(self):
        """Return the live processes that began in this sandbox, daemons included."""
        found = []
        for process in psutil.process_iter():
            # On macOS, environ gives SystemError for some processes.
            with suppress(psutil.Error, OSError, SystemError):
                if process.environ().get("SANDBOX") == str(self.root):
                    found.append(process)
        return found

    def close(self):
        """Kill every process that began in this sandbox."""
        for process in self._started:
            process.kill()
            process.wait()
        for process in self.descendants():
            with suppress(psutil.Error):
                process.kill()


@contextmanager
def temporary_sandbox(sandbox_class=Sandbox):
    """Yield a new sandbox, and afterwards end its processes and delete its files."""
    # pytest's own directories can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="bs-", dir="/tmp") as root:
        sandbox = sandbox_class(root)
        try:
            yield sandbox
        finally:
            sandbox.close()
