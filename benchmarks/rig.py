"""What the benchmarks share: daemons in temporary homes, sample jobs, and timing."""

import json
import math
import os
import resource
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
FULL_HISTORY_RECORDS = 50
LARGE_OUTPUT = ("x" * 63 + "\n") * 256  # 16 KiB: all that is kept of one stream.


def scale_by_effort(count, effort):
    """Scale a number of samples by *effort*, rounding up."""
    return math.ceil(count * effort)


def make_cron_schedule(expression):
    return {"kind": "cron", "expr": expression, "tz": "UTC"}


def make_seconds_schedule(seconds):
    """Return a schedule that is due at these *seconds* of every minute."""
    return make_cron_schedule(f"{','.join(map(str, seconds))} * * * * *")


def make_job(number, **fields):
    """Return a job's JSON. By default it runs true(1), and is not due for months."""
    month = (datetime.now(UTC).month + 5) % 12 + 1
    # Every job gets its own schedule, since identical jobs cause a warning.
    day = number // 1440 % 28 + 1
    return {
        "id": f"job-{number}",
        "name": f"Job {number}",
        "schedule": make_cron_schedule(
            f"{number % 60} {number // 60 % 24} {day} {month} *"
        ),
        "command": ["/usr/bin/true"],
    } | fields


def make_jobs(count, **fields):
    return [make_job(number, **fields) for number in range(count)]


def generate_full_history(job_id, output):
    """Yield 50 records of successful runs, with *output* on both streams."""
    for minute in range(FULL_HISTORY_RECORDS):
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


def build_program_argv(name, *args):
    """Return the argv that runs a baseline program from programs/."""
    path = Path(__file__).parent / "programs" / f"{name}.py"
    return [sys.executable, path, *map(str, args)]


def time_call(call, *args, **kwargs):
    """Call *call*, and return the seconds that it took."""
    began = time.perf_counter()
    call(*args, **kwargs)
    return time.perf_counter() - began


def sample_in_turns(rounds, *samplers):
    """Call each sampler *rounds* times, and return one `Times` for each.

    The samplers take turns, so that they share the machine's noise.
    """
    samples = [[sampler() for sampler in samplers] for _ in range(rounds)]
    return [Times(column) for column in zip(*samples, strict=True)]


class Rig(Sandbox):
    """A temporary directory and one process in it: the daemon, a peer or a baseline."""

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
        os.sync()  # Or the next benchmark's fsync would pay for these writes.

    def launch(self, argv=None):
        """Start *argv*, or by default the daemon, without waiting for it."""
        self.process = self.spawn(argv)
        return self

    def start(self, argv=None):
        """Start the daemon and wait for an answer, polling often enough to time it."""
        self.launch(argv)
        while not self.answers():
            assert self.process.poll() is None, self.log
            time.sleep(0.001)
        return self

    def stop(self):
        """Stop the daemon, with no timeout, since it first finishes any migration."""
        self.process.terminate()
        assert self.process.wait() == 0, self.log

    def restart(self):
        """Restart the daemon, and return the seconds until the new one answered."""
        self.stop()
        return time_call(self.start)

    def seed(self, count, history_count, output=""):
        """Write a state.json with *count* jobs, and history for *history_count*."""
        ids = [spec["id"] for spec in make_jobs(history_count)]
        state = {
            "version": 1,
            "jobs": [{"spec": spec} for spec in make_jobs(count)],
            "history": {
                job_id: list(generate_full_history(job_id, output)) for job_id in ids
            },
        }
        self.home.mkdir(0o700)
        (self.home / "state.json").write_text(json.dumps(state))
        os.sync()
        return self

    def start_migrated(self):
        """Start the daemon twice, so that the seeded history is migrated beforehand.

        The home is then as a daemon that had run for a long time would have left it.
        """
        self.start().restart()
        assert len(self.history("job-0")) == FULL_HISTORY_RECORDS
        return self

    def apply(self, specs):
        self.ask("apply", jobs=specs)
        return self

    def run_now(self, job_id="job-0"):
        record = self.ask("run_now", id=job_id, wait=True)
        assert record["status"] == "success", record

    def time_command(self, *argv, exit_code=0):
        """Run *argv* in this rig's environment, and return the seconds that it took."""
        began = time.perf_counter()
        # No timeout, as waiting with one polls, which rounds the time up.
        code = subprocess.call(
            argv, env=self.env, cwd=self.root, stdout=subprocess.DEVNULL
        )
        assert code == exit_code, argv
        return time.perf_counter() - began

    def measure_cpu(self, *argv, exit_code=0, counts_daemon=True):
        """Run *argv*, and return the CPU seconds that it and the daemon used."""

        def read_cpu_seconds():
            commands = resource.getrusage(resource.RUSAGE_CHILDREN)
            daemon = self.cpu_seconds if counts_daemon else 0
            return commands.ru_utime + commands.ru_stime + daemon

        before = read_cpu_seconds()
        self.time_command(*argv, exit_code=exit_code)
        return read_cpu_seconds() - before

    @property
    def cpu_seconds(self):
        """The CPU time that the process has used so far."""
        # Each thread's schedstat starts with its time, far finer than stat has it.
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    def read_start_times(self, job_id, window):
        """Return when the job's process started, for each slot in *window*.

        The job must print the time. Only successful runs that were on time are
        included.
        """
        by_slot = {
            int(datetime.fromisoformat(record["slot"]).timestamp()): record["stdout"]
            for record in self.history(job_id)
            if (record["trigger"], record["status"]) == ("schedule", "success")
        }
        return {slot: float(text) for slot, text in by_slot.items() if slot in window}

    def read_printed_lateness(self, window):
        """Return a baseline's lateness, in seconds, for each slot in *window*.

        Each line of its log has a slot and the time that its child printed.
        """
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

    def read_proc_counter(self, file, name):
        """Return the counter *name* from each thread's *file* in /proc, summed.

        The process's own "io" file would include every child that it has reaped.
        """
        return sum(
            int(line.split()[1])
            for path in Path(f"/proc/{self.process.pid}/task").glob(f"*/{file}")
            for line in path.read_text().splitlines()
            if line.partition(":")[0] == name
        )
