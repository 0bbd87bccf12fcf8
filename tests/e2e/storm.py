"""The kill storm: kills a busy daemon at random moments, and checks its history.

Each run and hook appends a line to a file named "witness", which shows what really
ran. Usage: python -m tests.e2e.storm KILLS [SEED]
"""

import json
import random
import shutil
import sys
import threading
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count

from tests.e2e.harness import (
    EVERY_SECOND,
    NEW_GROUP,
    Refused,
    is_alive,
    temporary_sandbox,
    wait_for,
)

# This locks its stdin, or fails at once. macOS has no flock(1), so there Python does
# it, whose slower start means fewer runs.
_LOCK = f"{sys.executable} -IS -c 'from fcntl import *; flock(0, LOCK_EX | LOCK_NB)'"
LOCK = "flock -n 0" if shutil.which("flock") else _LOCK
# A run's processes share its job's lock, so a second live run finds it taken.
WITNESS = f"""
echo "run $BOSS_SCHED_JOB_ID $BOSS_SCHED_RUN_ID $BOSS_SCHED_SLOT" >> witness
exec 9> "$BOSS_SCHED_JOB_ID.lock"
{LOCK} <&9 || echo "overlap $BOSS_SCHED_JOB_ID $BOSS_SCHED_RUN_ID" >> witness
"""
GROUP_WITNESS = f"""
exec 8> group.lock
{LOCK} <&8 || echo "overlap $BOSS_SCHED_JOB_ID $BOSS_SCHED_RUN_ID" >> witness
sleep 0.3
"""
# It passes one time in three, and otherwise hangs, so that a kill finds it live.
CHECK = ["sh", "-c", "test $(($$ % 3)) = 0 || sleep 9999"]
FIELDS = {
    "checked": {"wait_for": CHECK},
    "grouped-1": {"group": "g"},
    "grouped-2": {"group": "g"},
}
HOOK = ["sh", "-c", 'echo "hook $BOSS_SCHED_JOB_ID $BOSS_SCHED_RUN_ID" >> witness']
SCHEDULED = {
    "quick": "true",
    "loud": "yes | head -c 20000",
    "slow": "sleep 9999",
    "stubborn": "trap '' TERM; sleep 9999",
    "checked": "true",
    "grouped-1": GROUP_WITNESS,
    "grouped-2": GROUP_WITNESS,
    "paused": "true",
    "regrouped": f"{NEW_GROUP} sleep 9999; true",
    "exits-early": "trap '' TERM; sleep 9999 & sleep 0.1",
}
# Each follower's upstream job and script. The slow one is still running when its
# upstream job succeeds again.
FOLLOWERS = {
    "follower": ("quick", "true"),
    "slow-follower": ("manual-1", "sleep 0.4"),
    "last-follower": ("follower", "true"),
}
# Each of these fails three times in four. A new one is added now and then, since one
# that has succeeded has nothing more to do that day.
ONCE_PER_SCRIPT = "sleep 0.$(($$ % 3)); exit $(($$ / 4 % 4))"
LOUD_TAIL = "[... 3616 bytes truncated ...]\n" + "y\n" * 8192
# Run by hand all the time, so that many kills fall close to a spawn.
MANUAL = {
    f"manual-{n}": "sleep 9999 & sleep 0.02" if n % 4 == 0 else "exit $(($$ % 2))"
    for n in range(12)
}


class Storm:
    """One kill storm, of daemons started with *argv* or else in the usual way."""

    def __init__(self, sandbox, seed, argv=None):
        self.sandbox, self.argv = sandbox, argv
        self.random = random.Random(seed)
        self.records = {}
        self.first_slots = {}
        # The jobs whose addition, or removal, the daemon has acknowledged.
        self.present, self.absent = set(), set()
        self.once_per_ids_to_add = []
        self.names = (f"churn-{number}" for number in count())

    def run(self, kills):
        """Kill the daemon *kills* times, check the outcome, and return a summary."""
        sandbox = self.sandbox
        bystander = sandbox.spawn(
            ["sleep", "99999"], {"BOSS_SCHED_RUN_ID": "r0"}, start_new_session=True
        )
        self.add_jobs(kills)
        for number in range(kills):
            if number % 10 == 0:
                self.once_per_ids_to_add.append(f"once-{number}")
            self.start_and_kill_daemon()
            self.collect_records()
        sandbox.start(self.argv)
        self.check_answers()
        assert sandbox.stop() == 0
        self.collect_records()
        assert is_alive(bystander.pid), "an unrelated process was signalled"
        assert [process.pid for process in sandbox.descendants()] == [bystander.pid], (
            "orphans"
        )
        assert "Traceback" not in sandbox.log, sandbox.log.partition("Traceback")[2][
            :3000
        ]
        return self.check_history()

    def add_jobs(self, kills):
        """Add jobs of every kind, note their first slots, and kill the daemon."""
        sandbox = self.sandbox.start(self.argv)
        common = {
            "kill_grace_seconds": 1,
            "timeout_seconds": 2,
            "max_consecutive_failures": 0,
            "overdue_after_seconds": 1,  # So that the notifier is busy too.
        }
        sandbox.ask("notify", notify=["sh", "-c", "sleep 0.$(($$ % 3))"])
        sandbox.ask("pause")  # No job succeeds before its followers are there.
        for job_id, script in MANUAL.items():
            sandbox.add(
                WITNESS + script, job_id, on_failure=HOOK, on_failure_after=1, **common
            )
        for job_id, script in SCHEDULED.items():
            fields = common | FIELDS.get(job_id, {})
            sandbox.add(WITNESS + script, job_id, schedule=EVERY_SECOND, **fields)
        for job_id, (upstream, script) in FOLLOWERS.items():
            schedule = {"kind": "after", "job": upstream}
            sandbox.add(WITNESS + script, job_id, schedule=schedule, **common)
        # The times of day are spread over about as long as the storm will last.
        start = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=5)
        self.moments = [
            start + timedelta(seconds=n * (1 + kills // 60)) for n in range(64)
        ]
        times = [f"{moment:%H:%M:%S}" for moment in self.moments]
        schedule = {"kind": "days", "days": 1, "times": times, "tz": "UTC"}
        sandbox.add(WITNESS, "days", schedule=schedule, **common)
        self.add_job_with_hours(start, kills, common)
        for job in json.loads((sandbox.home / "state.json").read_text())["jobs"]:
            self.first_slots[job["spec"]["id"]] = job["state"]["next_run_at"]
        sandbox.ask("resume")
        sandbox.kill()

    def add_job_with_hours(self, start, kills, fields):
        """Add a job that is due each second, in hours that lie within the storm."""
        self.opening = start + timedelta(seconds=kills // 5)
        self.closing = self.opening + timedelta(seconds=2 + kills // 3)
        between = f"{self.opening:%H:%M:%S}-{self.closing:%H:%M:%S}"
        self.sandbox.add(
            WITNESS, "hours", schedule=EVERY_SECOND, between=between, **fields
        )

    def start_and_kill_daemon(self):
        """Start a daemon, and send it requests until a timer kills it."""
        sandbox = self.sandbox
        lock = sandbox.home / "scheduler.lock"
        old_pid, sandbox.process = lock.read_text(), sandbox.spawn(self.argv)
        # The daemon ends that line once its imports are done and it listens.
        wait_for(
            lambda: (text := lock.read_text()) != old_pid and "\n" in text,
            longest_pause=0.01,
        )
        # After a short delay, the kill comes during recovery from the last one.
        delay = self.random.uniform(0, self.random.choice([0.05, 0.5, 1.3]))
        killer = threading.Timer(delay, sandbox.process.kill)
        killer.start()
        while sandbox.process.poll() is None:
            with suppress(OSError, Refused):
                self.make_a_request()
        killer.join()

    def make_a_request(self):
        """Pause, resume, run, add or remove a job, at random."""
        if self.once_per_ids_to_add:
            self.sandbox.add(
                WITNESS + ONCE_PER_SCRIPT,
                self.once_per_ids_to_add.pop(),
                schedule=EVERY_SECOND,
                once_per="day",
                max_consecutive_failures=0,
            )
        elif self.random.random() < 0.05:
            self.sandbox.ask(self.random.choice(["pause", "resume"]), ids=["paused"])
        elif self.random.random() < 0.8:
            self.sandbox.ask("run_now", id=self.random.choice(list(MANUAL)))
        elif len(self.present) > 5:
            job_id = min(self.present)
            self.present.remove(job_id)
            self.sandbox.ask("run_now", id=job_id)
            self.sandbox.ask("remove", id=job_id)
            self.absent.add(job_id)
        else:
            job_id = next(self.names)
            self.sandbox.add("sleep 9999", job_id, kill_grace_seconds=1)
            self.present.add(job_id)

    def collect_records(self):
        """Read the stored records, and assert that none has changed since a kill."""
        self.state = json.loads((self.sandbox.home / "state.json").read_text())
        found = [record for kept in self.state["history"].values() for record in kept]
        for file in (self.sandbox.home / "history").glob("*/*.jsonl"):
            # A last line may be torn, and is then still in state.json.
            found += map(json.loads, file.read_text().split("\n")[:-1])
        for record in found:
            for name in ("stdout", "stderr", "tails"):
                record.pop(name, None)
            first = self.records.setdefault(record["run_id"], record)
            assert first == record, "a run has two different records"

    def check_answers(self):
        """Assert that the running daemon has every acknowledged job and record."""
        jobs = {job["spec"]["id"] for job in self.sandbox.ask("list")}
        assert self.present <= jobs, "an added job was lost"
        assert not self.absent & jobs, "a removed job came back"
        for job_id in (*MANUAL, *SCHEDULED, *FOLLOWERS, "days", "hours"):
            kept = self.sandbox.ask("history", id=job_id, limit=10_000)
            ids = [record["run_id"] for record in kept]
            seen = {key for key, r in self.records.items() if r["job_id"] == job_id}
            assert len(set(ids)) == len(ids), "a record is listed twice"
            assert seen <= set(ids), "a record was lost"
            successes = [record for record in kept if record["status"] == "success"]
            tails = {record["stdout"] for record in successes}
            assert tails <= {LOUD_TAIL if job_id == "loud" else ""}, "a tail was lost"

    def check_history(self):
        """Compare the records with the witness file, and return a summary."""
        seen = [line.split() for line in self.sandbox.lines("witness")]
        assert not [words for words in seen if words[0] == "overlap"], "two live runs"
        runs = [words[1:] for words in seen if words[0] == "run"]
        hooks = Counter(words[2] for words in seen if words[0] == "hook")
        slots = Counter((run[0], run[2]) for run in runs if run[2:])
        assert max(slots.values()) == 1, "a slot ran twice"
        assert max(hooks.values(), default=1) == 1, "a hook ran twice"
        assert {run[1] for run in runs} <= self.records.keys(), "a run has no record"
        for job in self.state["jobs"]:
            if "once_per" in job["spec"]:
                self.check_once_per(job["spec"]["id"])
            else:
                self.check_slots(job["spec"]["id"], job["state"])
        for start in self.list_starts("hours"):
            assert self.opening <= start < self.closing, "a start outside the hours"
        statuses = Counter(record["status"] for record in self.records.values())
        return (
            f"{len(runs)} runs and {len(hooks)} hooks seen; records: {dict(statuses)}"
        )

    def list_starts(self, job_id, status=None):
        """Return when the job's runs began, or only those with this *status*."""
        return [
            datetime.fromisoformat(record["started_at"])
            for record in self.records.values()
            if record["job_id"] == job_id and status in (None, record["status"])
        ]

    def check_once_per(self, job_id):
        """Assert that nothing followed a success of the job on the same day."""
        starts = self.list_starts(job_id)
        for success in self.list_starts(job_id, "success"):
            same_day = [start for start in starts if start.date() == success.date()]
            assert max(same_day) == success, "a run followed its day's success"

    def count_passed_slots(self, job_id, state):
        """Return how many of the job's slots have come due."""
        if job_id in FOLLOWERS:
            ends = ((r["job_id"], r["status"]) for r in self.records.values())
            return Counter(ends)[FOLLOWERS[job_id][0], "success"]
        if job_id not in (*SCHEDULED, "days", "hours"):
            return 0
        end = datetime.fromisoformat(state["next_run_at"])
        if job_id == "hours":
            return max(0, (min(end, self.closing) - self.opening).total_seconds())
        if job_id == "days":
            return sum(moment < end for moment in self.moments)
        return (end - datetime.fromisoformat(self.first_slots[job_id])).total_seconds()

    def check_slots(self, job_id, state):
        """Assert that each slot that came due is in a record or is still pending."""
        counted = state.get("owed", {}).get("count", 0) + sum(
            record["missed_slots"] + record.get("dropped_slots", 0)
            for record in self.records.values()
            if record["job_id"] == job_id
        )
        assert counted == self.count_passed_slots(job_id, state), (
            f"{job_id}: slots are miscounted"
        )


if __name__ == "__main__":
    kills, seed = map(int, [*sys.argv[1:], "0"][:2])
    with temporary_sandbox() as sandbox:
        print(f"{kills} kills kept every promise:", Storm(sandbox, seed).run(kills))
