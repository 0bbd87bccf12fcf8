"""Answers "why did it not run?".

It reads the home's files itself, because a daemon that is down is the likeliest cause.
"""

import shlex
import time
from collections.abc import Iterator
from typing import Any

from attrs import asdict

from bosssched import __version__
from bosssched.cli.command import Command
from bosssched.cli.output import phrases
from bosssched.cli.output.screen import print_paragraph, unbroken
from bosssched.cli.printing import print_json, say
from bosssched.doctor.finding import Finding
from bosssched.doctor.job_checks import JobCheck
from bosssched.doctor.privacy import privacy_finding
from bosssched.doctor.service_checks import ServiceCheck
from bosssched.errors import SchedulerError, StateReplaced, UnreadableState
from bosssched.lookup import find_program
from bosssched.model.codec import decode, encode
from bosssched.model.job import Job
from bosssched.model.record import Record
from bosssched.model.snapshot import DESKTOP, OFF, Snapshot
from bosssched.scheduler.alerts import desktop
from bosssched.scheduler.alerts.fixes import format_job_command
from bosssched.scheduler.alerts.health import Health, State, compute_health
from bosssched.store.inspection import inspect_home
from bosssched.text import counted


class Doctor(Command):
    """Find out why jobs don't run, and how to mend it.

    It works while the daemon is down. The exit code is 1 if it finds anything.
    """

    example = "boss-sched doctor"
    reminds_of_trouble = False

    def run(self) -> int:
        self._notes: list[str] = []  # A note is worth knowing, but is no fault.
        findings = list(self._findings())
        if self.args.json:
            notes = {"notes": self._notes} if self._notes else {}
            print_json({"findings": [*map(asdict, findings)], **notes})
        else:
            for finding in findings:
                about = f"{finding.job_id}: " if finding.job_id else ""
                print_paragraph(about + finding.problem)
                print_paragraph(unbroken(f"    fix: {finding.fix}"))
            for note in self._notes:
                print_paragraph(f"note: {note}")
            say(f"{counted(len(findings), 'problem')} found.")
        return 1 if findings else 0

    def _findings(self) -> Iterator[Finding]:
        answer: dict[str, Any] | SchedulerError
        try:
            answer = dict(self.client.request("status"))
        except SchedulerError as error:
            answer = error
        status = answer if isinstance(answer, dict) else {}
        service = ServiceCheck(self.client, answer)
        yield from service.findings()
        if cause := status.get("store_error"):
            home = shlex.quote(self.home.path)
            problem = f"store error: {cause}; free some space, or make it writable"
            yield Finding("store_error", None, problem, f"df -h {home}; ls -ld {home}")
        if status.get("state_replaced"):
            problem = f"{StateReplaced.problem}. This fix loads that file instead"
            yield Finding("state_replaced", None, problem, f"{self.client.cli} restart")
        damaged = dict.fromkeys(status.get("damaged_history", ()), "")
        try:
            stored = inspect_home(self.home)
        except UnreadableState as error:
            fix = error.way_back or f"$EDITOR {shlex.quote(self.home.state)}"
            yield Finding("state_unreadable", None, error.cause, fix)
        else:
            snapshot, histories = stored.contents.snapshot(), stored.recent
            damaged.update(stored.damaged)
            can_ask = status.get("version") == __version__
            yield from self._about_jobs(snapshot, histories, service.path, can_ask)
            yield from self._about_notifier(snapshot, service.path, can_ask)
        for file, cause in sorted(damaged.items()):
            because = f" ({cause})" if cause else ""
            problem = f"a history file is damaged: {file}{because}"
            tool = "$EDITOR" if file.endswith(".jsonl") else "ls -ld"
            fix = f"{tool} {shlex.quote(file)}"
            yield Finding("damaged_history", None, problem, fix)

    def _about_jobs(
        self,
        snapshot: Snapshot,
        histories: dict[str, list[Record]],
        path: str,
        can_ask: bool,
    ) -> Iterator[Finding]:
        if paused := snapshot.home.paused:
            self._notes.append(f"the whole home is {phrases.pause(encode(paused))}")
        jobs = self._live_jobs() if can_ask else self._stored_jobs(snapshot)
        for job, health in jobs:
            history = histories.get(job.id, [])
            check = JobCheck(job, health, history, path, self.client.cli)
            yield from check.findings()
            if finding := privacy_finding(job.id, check.failure, check.cli):
                yield finding
            if job.state.paused:
                pause = phrases.pause(encode(job.state.paused))
                self._notes.append(f"{job.id} is {pause}")
            elif health.state is State.WAITING:
                self._notes.append(f"{job.id} is {health.reason}")
            schedule = job.spec.schedule
            if schedule.begins_after(time.time_ns()):
                update = format_job_command(self.client.cli, "update", job.id)
                self._notes.append(
                    f"{job.id} counts from a time that is still to come; if a wrong "
                    f"clock set that: {update} --{schedule.brief()}"
                )

    def _live_jobs(self) -> Iterator[tuple[Job, Health]]:
        for reply in self.client.request("list"):
            yield decode(reply, Job), decode(reply["health"], Health)

    def _stored_jobs(self, snapshot: Snapshot) -> Iterator[tuple[Job, Health]]:
        now = time.time_ns()
        for job in snapshot.jobs.values():
            yield job, compute_health(snapshot, job, now, self.home.cli)

    def _about_notifier(
        self, snapshot: Snapshot, path: str, can_ask: bool
    ) -> Iterator[Finding]:
        notifier, cli = snapshot.home.notify, self.client.cli
        if notifier == OFF:
            self._notes.append("the notifier is off, so nobody is told of trouble")
            return
        programs = desktop.PROGRAMS if notifier == DESKTOP else notifier[:1]
        if not any(find_program(each, None, path) for each in programs):
            problem = (
                "nobody would be told of trouble: the daemon finds no "
                f"{' or '.join(programs)}; set a notifier, or choose --off"
            )
            yield Finding("no_notifier", None, problem, f"{cli} notify -- COMMAND")
        elif can_ask and (error := self.client.request("notify")["error"]):
            problem = f"nobody is told of trouble: the notifier fails ({error})"
            yield Finding("notifier_failed", None, problem, f"{cli} notify --test")
