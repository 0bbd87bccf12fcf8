"""Daemons in temporary homes, and the jobs and histories that they hold."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import psutil

from benchmarks.figures import Memory, Times
from tests.e2e.harness import Sandbox

SCRATCH = os.environ.get("TMPDIR", "/var/tmp")  # /tmp is often in memory.
BUILD = Path(__file__).parent.parent / "build" / "bench"
PRINT_TIME = [shutil.which("date"), "+%s.%N"]
FULL = 50
LARGE_OUTPUT = ("x" * 63 + "\n") * 256  # 16 KiB: all that is kept of one stream.


def share(count, effort):
    return math.ceil(count * effort)


def cron(expression):
    return {"kind": "cron", "expr": expression, "tz": "UTC"}


def at_seconds(seconds):
    return cron(f"{','.join(map(str, seconds))} * * * * *")


def job(number, **fields):
    """By default it runs true(1), and is not due for months."""
    month = (datetime.now(UTC).month + 5) % 12 + 1
    day = number // 1440 % 28 + 1  # Two jobs with one schedule would draw a warning.
    return {
        "id": f"job-{number}",
        "name": f"Job {number}",
        "schedule": cron(f"{number % 60} {number // 60 % 24} {day} {month} *"),
        "command": ["/usr/bin/true"],
    } | fields


def jobs(count, **fields):
    return [job(number, **fields) for number in range(count)]


def full_history(job_id, output):
    for minute in range(FULL):
        at = f"2024-01-01T00:{minute:02}:00Z"
        yield {
            "run_id": f"r2024010100{minute:02}00-1-{job_id}",
            "job_id": job_id,
            "trigger": "schedule",
            "slot": at,
            "missed_slots": 1,
            "started_at": at,
            "finished_at": at,
            "status": "success",
            "exit_code": 0,
            "stdout": output,
            "stderr": output,
        }


def sleep_until(moment):
    time.sleep(max(0, moment - time.time()))


def program(name, *args):
    """The argv of a baseline in programs/."""
    path = Path(__file__).parent / "programs" / f"{name}.py"
    return [sys.executable, path, *map(str, args)]


def timed(call, *args, **kwargs):
    began = time.perf_counter()
    call(*args, **kwargs)
    return time.perf_counter() - began


def in_turns(rounds, *samplers):
    """Times from each sampler, taken in turn so that they share the machine's noise."""
    samples = [[sampler() for sampler in samplers] for _ in range(rounds)]
    return [Times(column) for column in zip(*samples, strict=True)]


class Rig(Sandbox):
    """A temporary directory and one process in it: our daemon, or a baseline."""

    def __init__(self):
        super().__init__(tempfile.mkdtemp(prefix="boss-bench-", dir=SCRATCH))
        # Settings such as PYTHONDONTWRITEBYTECODE would skew the figures.
        self.env = {k: v for k, v in self.env.items() if not k.startswith("PYTHON")}
        self.env["LC_ALL"] = "C"  # The child then loads no locale.

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        shutil.rmtree(self.root)
        os.sync()  # Or the next measure's fsync would pay for this one.

    def launch(self, argv=None):
        self.process = self.spawn(argv)
        return self

    def start(self):
        """As the harness does, but looking often enough to be timed."""
        self.launch()
        while not self.answers():
            assert self.process.poll() is None, self.log
            time.sleep(0.001)
        return self

    def stop(self):
        """With no timeout: the daemon first finishes its migration."""
        self.process.terminate()
        assert self.process.wait() == 0, self.log

    def restart(self):
        """Returns how long the new daemon took to answer."""
        self.stop()
        return timed(self.start)

    def seed(self, count, histories, output=""):
        """Write a state.json with *count* jobs and that many full *histories*."""
        ids = [spec["id"] for spec in jobs(histories)]
        state = {
            "version": 1,
            "jobs": [{"spec": spec} for spec in jobs(count)],
            "history": {each: list(full_history(each, output)) for each in ids},
        }
        self.home.mkdir(0o700)
        (self.home / "state.json").write_text(json.dumps(state))
        os.sync()
        return self

    def settle(self):
        """Leave a daemon running on the home as a long-lived one would leave it."""
        self.start().restart()
        assert len(self.history("job-0")) == FULL
        return self

    def apply(self, specs):
        self.ask("apply", jobs=specs)
        return self

    def run_now(self, job_id="job-0"):
        record = self.ask("run_now", id=job_id, wait=True)
        assert record["status"] == "success", record

    def time_command(self, *argv):
        # No timeout, as waiting with one polls, which rounds the time up.
        return timed(
            subprocess.check_call,
            argv,
            env=self.env,
            cwd=self.root,
            stdout=subprocess.DEVNULL,
        )

    def starts(self, job_id, window):
        """For each slot in *window* that ran on time, the time its child printed."""
        by_slot = {
            int(datetime.fromisoformat(record["slot"]).timestamp()): record["stdout"]
            for record in self.history(job_id)
            if (record["trigger"], record["status"]) == ("schedule", "success")
        }
        return {slot: float(text) for slot, text in by_slot.items() if slot in window}

    def printed_lateness(self, window):
        """From a baseline's lines, each a slot and the time that its child printed."""
        pairs = map(str.split, self.log.splitlines())
        return Times(float(at) - int(slot) for slot, at in pairs if int(slot) in window)

    @property
    def memory(self):
        assert self.process.poll() is None, self.log
        return Memory(psutil.Process(self.process.pid).memory_info().rss)

    @property
    def peak_memory(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return Memory(1024 * int(status.partition("VmHWM:")[2].split()[0]))

    def counter(self, file, name):
        """A counter in /proc, summed over the threads.

        The process's own "io" would add that of every child that it has reaped.
        """
        return sum(
            int(line.split()[1])
            for path in Path(f"/proc/{self.process.pid}/task").glob(f"*/{file}")
            for line in path.read_text().splitlines()
            if line.partition(":")[0] == name
        )
