"""The ``show`` command.

The model is slow to load, so this module knows a setting only by its name and its JSON
value. A setting that has no line of its own here gets a generic one.
"""

from __future__ import annotations

import shlex

from bosssched.cli.arguments import add_job_id
from bosssched.cli.command import Command
from bosssched.cli.output import phrases
from bosssched.cli.output.limits import describe_limits
from bosssched.cli.output.marks import format_legend, format_mark
from bosssched.cli.output.screen import (
    apply_style,
    join_styled,
    prevent_wrapping,
    print_fields,
    quote_output_line,
)
from bosssched.cli.printing import print_json
from bosssched.text import (
    UNLIMITED,
    format_count,
    format_duration,
    format_exact_duration,
    format_outcome,
    spell_out_duration,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from bosssched.reply_types import JobDetailsReply

    Fields = Iterator[tuple[str, str]]  # A label, and the text beside it.
    # Returns a setting's value by its name, and marks the setting as shown.
    PopSetting = Callable[[str], Any]

_STDERR_LINES = 5
# These settings show in the job's heading, its health or its schedule's description.
_SHOWN_ELSEWHERE = ("id", "name", "enabled", "at_boot", "once_per", "between")
# These show in the sentences of describe_limits.
_LIMITS = ("max_lateness_seconds", "timeout_seconds", "max_consecutive_failures")


class Show(Command):
    """Show a job's health, settings, recent runs and last failure."""

    example = "boss-sched show backup"

    @classmethod
    def add_arguments(cls, parser: ArgumentParser) -> None:
        add_job_id(parser)

    def run(self) -> None:
        job = self.client.request("show", id=self.args.job_id)
        if self.args.json:
            print_json(job)
        else:
            sections = (
                _describe_health,
                _describe_settings,
                _describe_runs,
                _describe_last_failure,
            )
            print_fields(field for section in sections for field in section(job))
            # No notice of trouble is needed after a job that has just shown its own.
            self.ends_with_notice = job["health"]["state"] != "trouble"


def _describe_health(job: JobDetailsReply) -> Fields:
    """Yield the fields for the job's name, its health and the command that fixes it."""
    job_id, name, health = job["spec"]["id"], job["spec"]["name"], job["health"]
    state, paused = health["state"], job["state"].get("paused")
    yield "job", job_id if name == job_id else f"{job_id} ({name})"
    reason = health["reason"] or state
    if state in ("trouble", "waiting", "paused"):
        reason = phrases.describe_health(job)
    if state in ("trouble", "done"):  # The other states' reasons name the state.
        yield "health", join_styled(apply_style(state, state), ": ", reason)
    else:
        yield "health", apply_style(reason, state)
    if paused and state != "paused":
        yield "", phrases.describe_pause(paused)
    if health["fix"]:
        yield (
            "fix" if state == "trouble" else "to continue",
            prevent_wrapping(health["fix"]),
        )


def _describe_settings(job: JobDetailsReply) -> Fields:
    """Yield the fields for the job's settings.

    Each setting is popped as it is shown, and all that remain get a generic line, so
    none can be forgotten.
    """
    not_shown = {
        name: value
        for name, value in job["settings"].items()
        if name not in _SHOWN_ELSEWHERE + _LIMITS
    }
    pop_setting = not_shown.pop
    yield "schedule", job["description"]
    schedule = pop_setting("schedule")
    parts = schedule.get("of", [schedule])
    yield from _label_first_line("cron", (p["expr"] for p in parts if "expr" in p))
    yield "command", prevent_wrapping(shlex.join(pop_setting("command")))
    yield "directory", prevent_wrapping(pop_setting("cwd") or "~")
    if env := pop_setting("env"):
        yield "variables", _format_value("env", env)
    if check := pop_setting("wait_for"):
        yield "waits for", prevent_wrapping(shlex.join(check))
    rules = [*describe_limits(job["spec"]), *_describe_rules(pop_setting)]
    yield from _label_first_line("limits", rules)
    hook, failures = pop_setting("on_failure"), pop_setting("on_failure_after")
    if hook:
        yield (
            "on failure",
            f"{shlex.join(hook)} (after {format_count(failures, 'failure')})",
        )
    for name, value in not_shown.items():
        # Show an empty or zero value only if the spec has it. The spec leaves these
        # settings out while they are at their defaults.
        if value or name in job["spec"]:
            yield _format_label(name), prevent_wrapping(_format_value(name, value))


def _describe_rules(pop_setting: PopSetting) -> Iterator[str]:
    """Yield a sentence for each setting on how the job's runs end and are treated."""
    grace = spell_out_duration(pop_setting("kill_grace_seconds"))
    yield f"A run that is stopped has {grace} to exit."
    if (overdue_after := pop_setting("overdue_after_seconds")) < UNLIMITED:
        duration = spell_out_duration(overdue_after)
        yield f"It is overdue if a due run has no success for {duration}."
    else:
        yield "Missed and skipped runs never put it in trouble."
    for code in pop_setting("success_exit_codes"):
        yield f"Exit code {code} counts as a success."
    if code := pop_setting("skip_exit_code"):
        yield f"Exit code {code} counts as a skipped run."
    if pop_setting("delete_after_success"):
        yield "It is removed once it has succeeded."
    if not pop_setting("notify"):
        yield "You get no notifications about it."


def _format_label(name: str) -> str:
    return name.removesuffix("_seconds").replace("_", " ")


def _format_value(name: str, value: Any) -> str:
    """Format the value of the setting *name* for people."""
    match value:
        case bool():
            return "yes" if value else "no"
        case int() if name.endswith("_seconds"):
            return format_exact_duration(value)
        case None | []:
            return "none"
        case list():
            return shlex.join(map(str, value))
        case dict():
            return ", ".join(value)  # The values of variables are often secrets.
    return str(value)


def _describe_runs(job: JobDetailsReply) -> Fields:
    """Yield the fields for the job's next, live and recent runs."""
    state = job["state"]
    next_runs = [*map(phrases.format_time, job["next_runs"])]
    if "job" in job["spec"]["schedule"]:  # It runs after another job.
        next_runs = next_runs or [phrases.describe_next_run(job)]
    yield from _label_first_line("next runs", next_runs or ["none"])
    if job["next_runs"] and "once_per" in job["spec"]:
        yield "", apply_style(phrases.ASSUMES_SUCCESS, "dim")
    yield "last due", job["last_slot"]
    if live := state["running"]:
        pid = "" if live["pid"] is None else f", pid {live['pid']}"
        since = phrases.format_time(live["started_at"])
        yield "running", f"{live['run_id']}{pid}, since {since}"
    if recent := job["recent"]:
        legend = apply_style(f"  ({format_legend(recent)}; newest last)", "dim")
        yield "recent runs", join_styled(*map(format_mark, recent), legend)
    if state["last_success_at"]:
        yield "last success", phrases.format_time(state["last_success_at"])
    if (usual := job["usual_duration_seconds"]) is not None:
        yield "usually takes", format_duration(usual)
    if hook := state.get("last_hook"):
        outcome = (
            format_outcome(hook["outcome"]) if hook["outcome"] else "not ended yet"
        )
        name = hook.get("name", "on_failure")
        yield "last hook", f"{name} for run {hook['run_id']}: {outcome}"
    yield from _label_first_line("output", map(prevent_wrapping, job["output_files"]))


def _describe_last_failure(job: JobDetailsReply) -> Fields:
    """Yield the fields for the last failed run, with the end of its stderr."""
    if not (failure := job["last_failure"]):
        return
    yield (
        "last failure",
        f"{phrases.format_time(failure['finished_at'])}, run {failure['run_id']}",
    )
    # Don't repeat the outcome if the health line already gives it.
    kind = job["health"].get("kind")
    is_in_health = kind == "auto_disabled" or (
        kind in ("failing", "timed_out") and failure["slot"]
    )
    if not is_in_health:
        yield "", apply_style(format_outcome(failure), failure["status"])
    if hint := phrases.explain_empty_output(failure):
        yield "", hint
    for line in phrases.split_lines(failure["stderr"])[-_STDERR_LINES:]:
        yield "", quote_output_line(line[-300:].expandtabs())


def _label_first_line(label: str, lines: Iterable[str]) -> Fields:
    """Yield a field for each line, with *label* on the first only."""
    for number, line in enumerate(lines):
        yield "" if number else label, line
