"""Shows everything about one job, from the daemon's reply alone.

The model is slow to load, so a setting is known here only by its name and its JSON.
One that has no line of its own below still gets a plain one.
"""

from __future__ import annotations

import shlex

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command
from bosssched.cli.output import phrases
from bosssched.cli.output.screen import excerpt, joined, print_fields, styled, unbroken
from bosssched.cli.printing import print_json
from bosssched.text import exact_span, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from bosssched.reply_types import JobDetailsReply

    Fields = Iterator[tuple[str, str]]
    Take = Callable[[str], Any]

_MARKS = {
    "success": ".",
    "failed": "F",
    "timeout": "T",
    "spawn_error": "E",
    "skipped": "s",
    "interrupted": "i",
}
_STDERR_LINES = 5
# The job's heading, its health and its schedule's description tell of these.
_SHOWN_ELSEWHERE = ("id", "name", "enabled", "at_boot")


class Show(Command):
    """Show a job: its health, what became of its last slot, and how its runs go."""

    example = "boss-sched show backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        job = self.client.request("show", id=self.args.job_id)
        if self.args.json:
            print_json(job)
        else:
            sections = (_health, _definition, _runs, _last_failure)
            print_fields(field for section in sections for field in section(job))
            self.reminds_of_trouble = job["health"]["state"] != "trouble"


def _health(job: JobDetailsReply) -> Fields:
    job_id, name, health = job["spec"]["id"], job["spec"]["name"], job["health"]
    state, paused = health["state"], job["state"].get("paused")
    yield "job", job_id if name == job_id else f"{job_id} ({name})"
    why = health["reason"] or state
    if state in ("trouble", "waiting", "paused"):
        why = phrases.health(job)
    if state in ("trouble", "done"):  # The other states' reasons name the state.
        yield "health", joined(styled(state, state), ": ", why)
    else:
        yield "health", styled(why, state)
    if paused and state != "paused":
        yield "", phrases.pause(paused)
    if health["fix"]:
        yield "fix" if state == "trouble" else "to go on", unbroken(health["fix"])


def _definition(job: JobDetailsReply) -> Fields:
    """Each setting is taken out as it is shown, so that none can be forgotten."""
    left = {k: v for k, v in job["settings"].items() if k not in _SHOWN_ELSEWHERE}
    take = left.pop
    yield "schedule", job["description"]
    schedule = take("schedule")
    if any("expr" in each for each in schedule.get("of", [schedule])):
        yield "", job["schedule_text"]  # An expression is also shown as it was typed.
    yield "command", unbroken(shlex.join(take("command")))
    yield "directory", unbroken(take("cwd") or "~")
    if env := take("env"):
        yield "sets", _in_words("env", env)
    if check := take("wait_for"):
        yield "waits for", unbroken(shlex.join(check))
    yield "limits", _spans(take, "timeout", "max_lateness", "kill_grace")
    yield "", ", ".join(_rules(take))
    hook, failures = take("on_failure"), take("on_failure_after")
    if hook:
        yield "on failure", f"{shlex.join(hook)} (after {failures} in a row)"
    for name, value in left.items():
        # Beyond those of version 0.1, a spec has only the fields that were changed.
        if value or name in job["spec"]:
            yield _label(name), unbroken(_in_words(name, value))


def _spans(take: Take, *names: str) -> str:
    fields = (f"{name}_seconds" for name in names)
    return ", ".join(f"{_label(each)} {_in_words(each, take(each))}" for each in fields)


def _rules(take: Take) -> Iterator[str]:
    most = take("max_consecutive_failures")
    yield f"max failures {most}" if most else "never disabled"
    yield _spans(take, "overdue_after")
    for code in take("success_exit_codes"):
        yield f"exit {code} means success"
    if code := take("skip_exit_code"):
        yield f"exit {code} means not now"
    if take("delete_after_success"):
        yield "removed after success"
    if not take("notify"):
        yield "its trouble is not notified"


def _label(name: str) -> str:
    return name.removesuffix("_seconds").replace("_", " ")


def _in_words(name: str, value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int() if name.endswith("_seconds"):
            return exact_span(value)
        case None | []:
            return "none"
        case list():
            return shlex.join(map(str, value))
        case dict():
            return ", ".join(value)  # The values of variables are often secrets.
    return str(value)


def _runs(job: JobDetailsReply) -> Fields:
    state = job["state"]
    coming = [*map(phrases.when, job["next_runs"])]
    if "job" in job["spec"]["schedule"]:
        coming = coming or [phrases.next_run(job)]
    yield from _labelled("next runs", coming or ["none"])
    yield "last slot", job["last_slot"]
    if live := state["running"]:
        pid = "" if live["pid"] is None else f", pid {live['pid']}"
        since = phrases.when(live["started_at"])
        yield "running", f"{live['run_id']}{pid}, since {since}"
    if recent := job["recent"]:
        marks = (styled(_MARKS[each], each) for each in recent)
        key = ", ".join(f"{_MARKS[each]} {each}" for each in _MARKS if each in recent)
        yield "recent", joined(*marks, styled(f"  ({key}; newest last)", "dim"))
    if state["last_success_at"]:
        yield "last success", phrases.when(state["last_success_at"])
    if (usual := job["usual_duration_seconds"]) is not None:
        yield "usually takes", span(usual)
    if hook := state.get("last_hook"):
        went = phrases.summary(hook["outcome"]) if hook["outcome"] else "not ended yet"
        name = hook.get("name", "on_failure")
        yield "last hook", f"{name} for run {hook['run_id']}: {went}"
    yield from _labelled("output", map(unbroken, job["output_files"]))


def _last_failure(job: JobDetailsReply) -> Fields:
    if not (failure := job["last_failure"]):
        return
    yield (
        "last failure",
        f"{phrases.when(failure['finished_at'])}, run {failure['run_id']}",
    )
    kind = job["health"]["kind"]
    is_in_health = kind == "auto_disabled" or (
        kind in ("failing", "timed_out") and failure["slot"]
    )
    if not is_in_health:
        yield "", styled(phrases.summary(failure), failure["status"])
    if why := phrases.why_silent(failure):
        yield "", why
    for line in phrases.lines_of(failure["stderr"])[-_STDERR_LINES:]:
        yield "", excerpt(line[-300:].expandtabs())


def _labelled(label: str, lines: Iterable[str]) -> Fields:
    for number, line in enumerate(lines):
        yield "" if number else label, line
