"""Everything about one job."""

from __future__ import annotations

import re
import shlex

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command, print_json
from bosssched.cli.output import phrases
from bosssched.cli.output.screen import joined, print_fields, styled, unbroken
from bosssched.text import exact_span, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from collections.abc import Iterable, Iterator
    from typing import Any

    Fields = Iterator[tuple[str, str]]

_MARKS = {
    "success": ".",
    "failed": "F",
    "timeout": "T",
    "spawn_error": "E",
    "skipped": "s",
    "interrupted": "i",
}
_STDERR_LINES = 5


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
            print_job(job)
            self.reminds_of_trouble = job["health"]["state"] != "trouble"


def print_job(job: dict[str, Any]) -> None:
    print_fields([*_health(job), *_definition(job), *_runs(job), *_last_failure(job)])


def _health(job: dict[str, Any]) -> Fields:
    job_id, name, health = job["spec"]["id"], job["spec"]["name"], job["health"]
    state, paused = health["state"], job["state"].get("paused")
    yield "job", job_id if name == job_id else f"{job_id} ({name})"
    why = health["reason"] or state
    if state in ("trouble", "waiting", "paused"):
        why = phrases.health(job)
    if why.startswith(state):
        yield "health", styled(why, state)
    else:
        yield "health", joined(styled(state, state), ": ", why)
    if paused and state != "paused":
        yield "", phrases.pause(paused)
    if health["fix"]:
        yield "fix" if state == "trouble" else "to go on", unbroken(health["fix"])


def _definition(job: dict[str, Any]) -> Fields:
    spec = job["settings"]
    yield "schedule", job["description"]
    if any("expr" in each for each in spec["schedule"].get("of", [spec["schedule"]])):
        yield "", job["schedule_text"]  # An expression is shown as it was typed, too.
    yield "command", unbroken(shlex.join(spec["command"]))
    yield "directory", unbroken(spec["cwd"] or "~")
    if spec["env"]:
        yield "sets", ", ".join(spec["env"])  # Values are often secrets.
    if spec["wait_for"]:
        yield "waits for", unbroken(shlex.join(spec["wait_for"]))
    if spec["group"]:
        yield "group", spec["group"]
    yield "limits", _spans(spec, "timeout", "max_lateness", "kill_grace")
    yield "", ", ".join(_rules(spec))
    if spec["on_failure"]:
        after = f"after {spec['on_failure_after']} in a row"
        yield "on failure", f"{shlex.join(spec['on_failure'])} ({after})"
    if spec["on_success"]:
        yield "on success", unbroken(shlex.join(spec["on_success"]))


def _spans(spec: dict[str, Any], *names: str) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {exact_span(spec[f'{name}_seconds'])}"
        for name in names
    )


def _rules(spec: dict[str, Any]) -> Iterator[str]:
    most = spec["max_consecutive_failures"]
    yield f"max failures {most}" if most else "never disabled"
    yield _spans(spec, "overdue_after")
    for code in spec["success_exit_codes"]:
        yield f"exit {code} means success"
    if spec["skip_exit_code"]:
        yield f"exit {spec['skip_exit_code']} means not now"
    if spec["delete_after_success"]:
        yield "removed after success"
    if not spec["notify"]:
        yield "its trouble is not notified"


def _runs(job: dict[str, Any]) -> Fields:
    state = job["state"]
    coming = [*map(phrases.when, job["next_runs"])]
    yield from _labelled("next runs", coming or ["none"])
    # How a failure ended is said once, under "health" or "last failure".
    how = r"(?s): (failed|timeout|spawn_error)\b.*"
    yield "last slot", re.sub(how, ", without success.", job["last_slot"])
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


def _last_failure(job: dict[str, Any]) -> Fields:
    if not (failure := job["last_failure"]):
        return
    yield (
        "last failure",
        f"{phrases.when(failure['finished_at'])}, run {failure['run_id']}",
    )
    kind = job["state"].get("trouble", {}).get("kind")
    is_in_health = kind == "auto_disabled" or (
        kind in ("failing", "timed_out") and failure["slot"]
    )
    if not is_in_health:
        yield "", styled(phrases.summary(failure), failure["status"])
    for line in phrases.lines_of(failure["stderr"])[-_STDERR_LINES:]:
        yield "", unbroken(f"| {line[-300:].expandtabs()}")


def _labelled(label: str, lines: Iterable[str]) -> Fields:
    for number, line in enumerate(lines):
        yield "" if number else label, line
