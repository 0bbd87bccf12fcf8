"""Turns a launchd agent into a job.

Each key is removed from the agent's dictionary as it is converted. The keys that are
left at the end get a remark, so that none is dropped silently.
"""

import getpass
import os
import re
import shlex
from pathlib import Path
from typing import Any, TypeVar

from bosssched.importers.launchd.plist import parse_plist
from bosssched.importers.shared.commands import CommandBuilder, Step, is_log_file
from bosssched.importers.shared.draft import JobDraft, SkippedSource
from bosssched.importers.shared.results import ImportResults
from bosssched.importers.shared.schedules import (
    ANY_TIME,
    TimePattern,
    build_cron_schedules,
    choose_schedule,
)
from bosssched.importers.shared.unsupported_settings import (
    CONSEQUENCES,
    LAUNCHD_TRIGGERS,
    is_minor_setting,
)
from bosssched.service.launchd import LAUNCHD_PATH
from bosssched.text import UNLIMITED, quote_text

T = TypeVar("T")

_SCHEDULER_DIFFERENCES = (
    "unlike under launchd, a run that is missed while the machine is off starts when "
    "it is next on, and an agent with RunAtLoad runs once after each boot, not at "
    "each login. As before, its runs have no timeout"
)
_PLIST_TYPE_NAMES = {
    bool: "<true/> or <false/>",
    str: "a <string>",
    int: "an <integer>",
    list: "an <array>",
    dict: "a <dict>",
}
# These recognise an agent that an application installed, by its label or its program.
_APPLICATION_LABEL = re.compile(
    r"(com\.(apple|adobe|dropbox|google|microsoft|valvesoftware)|homebrew\.mxcl)\."
)
_APPLICATION_PATH = re.compile(r"\.app/Contents/|/Library/Application Support/")


def import_agent(
    results: ImportResults,
    path: str,
    data: bytes,
    disabled_labels: set[str] | None = None,
) -> None:
    """Add a job to *results* for the agent whose plist is *data*.

    *disabled_labels* are the agents that launchctl lists as disabled. They are given
    only if the file was found by a search, and not named by the user. An agent that is
    disabled, or that an application installed, then raises SkippedSource.
    """
    job = JobDraft()
    agent = parse_plist(data, job)
    if "Label" not in agent:
        job.add_remark("it has no Label, so launchd may never have run it")
    label = _pop_key(job, agent, "Label", Path(path).stem)
    if disabled_labels is not None:
        _skip_unless_users_own(agent, label, disabled_labels)

    job.set_name_and_id(label)
    _convert_schedule(job, agent, results.default_zone)
    job.spec["timeout_seconds"] = UNLIMITED  # launchd has none.
    _convert_environment(job, agent)
    _convert_command(job, agent)
    if _pop_key(job, agent, "Disabled", False):
        job.spec["enabled"] = False
        job.add_remark("the agent is disabled, so the job is disabled too")
    if grace := _pop_key(job, agent, "ExitTimeOut", 0):
        job.spec["kill_grace_seconds"] = grace
    if agent.get("UserName") == getpass.getuser():
        del agent["UserName"]
    for key in ("Comment", "ServiceDescription"):
        job.comments += str(agent.pop(key, "")).splitlines()
    # A key that is false or zero has no effect, except for Umask.
    in_effect = [key for key, value in agent.items() if value or key == "Umask"]
    job.minor_settings += [
        key for key in in_effect if is_minor_setting(key, agent[key])
    ]
    job.note_all_dropped(
        (key, CONSEQUENCES.get(key, ""))
        for key in in_effect
        if key not in job.minor_settings
    )
    is_system_daemon = Path(path).absolute().parent.name == "LaunchDaemons"
    if is_system_daemon:
        job.add_remark("launchd ran it as a system daemon, but the job runs as you")

    results.add_job(path, job, _SCHEDULER_DIFFERENCES)
    results.retirement_steps.append(
        f"remove the schedule from {path}, but keep the agent for its other triggers"
        if any(map(agent.get, LAUNCHD_TRIGGERS.split()))
        else _build_unload_commands(label, is_system_daemon)
    )


def _skip_unless_users_own(
    agent: dict[str, Any], label: str, disabled_labels: set[str]
) -> None:
    """Raise SkippedSource if the agent is disabled, or belongs to an application."""
    if label in disabled_labels or agent.get("Disabled"):
        raise SkippedSource(
            "it is disabled; to import it anyway, give 'import' the path of its file"
        )
    argv = agent.get("ProgramArguments")
    program = agent.get("Program", argv[:1] if isinstance(argv, list) else "")
    if (
        _APPLICATION_LABEL.match(label)
        or _APPLICATION_PATH.search(str(program))
        or agent.keys() & {"AssociatedBundleIdentifiers", "BundleProgram"}
    ):
        raise SkippedSource(
            "an application seems to have installed it; to import it anyway, give "
            "'import' the path of its file"
        )


def _convert_schedule(job: JobDraft, agent: dict[str, Any], zone: str) -> None:
    """Set *job*'s schedule, or raise SkippedSource if the agent has none."""
    entries = agent.pop("StartCalendarInterval", [])
    entries = entries if isinstance(entries, list) else [entries]
    patterns = [
        pattern for entry in entries for pattern in _convert_calendar_entry(job, entry)
    ]
    calendar = build_cron_schedules(patterns, zone)
    interval = _pop_key(job, agent, "StartInterval", 0)
    # OnDemand is the obsolete opposite of KeepAlive.
    keep_alive = agent.get("KeepAlive", not agent.pop("OnDemand", True))
    # KeepAlive may also be a <dict> of conditions, which a scheduled agent can have.
    if keep_alive is True or (keep_alive and not calendar and not interval):
        raise SkippedSource(
            "it is a KeepAlive daemon, which launchd keeps running, and not a "
            "scheduled job"
        )
    at_load = _pop_key(job, agent, "RunAtLoad", False)
    if isinstance(keep_alive, dict) and "SuccessfulExit" in keep_alive:
        at_load = True  # launchd runs it at load, to get a first exit code.
    # choose_schedule skips this agent, and gives these remarks as the reason.
    if not (calendar or interval or at_load):
        job.note_all_dropped(
            (key, "") for key in LAUNCHD_TRIGGERS.split() if agent.get(key)
        )
    choose_schedule(job, calendar, interval, at_load)


def _convert_calendar_entry(job: JobDraft, entry: object) -> list[TimePattern]:
    """Convert one dictionary of StartCalendarInterval. A missing key means any."""
    if not isinstance(entry, dict):
        raise ValueError(
            "StartCalendarInterval must be a <dict>, or an <array> of them"
        )
    fields = {"second": frozenset({0})}
    for key, value in entry.items():
        name = key.lower()
        if key not in ("Minute", "Hour", "Day", "Weekday", "Month"):
            job.add_remark(
                f"{quote_text(key)} in StartCalendarInterval is ignored, because "
                "launchd has no such key"
            )
            continue
        value = _coerce_number(job, key, value)
        # launchd takes both 0 and 7 for Sunday.
        allowed = range(8) if name == "weekday" else sorted(getattr(ANY_TIME, name))
        if type(value) is not int or value not in allowed:
            raise ValueError(
                f"{key} must be an <integer> from {allowed[0]} to {allowed[-1]}"
            )
        fields[name] = frozenset({value % 7 if name == "weekday" else value})
    pattern = TimePattern(**fields)
    if fields.keys() >= {"day", "weekday"}:  # launchd needs only one of them to match.
        return [
            pattern._replace(weekday=ANY_TIME.weekday),
            pattern._replace(day=ANY_TIME.day),
        ]
    return [pattern]


def _convert_environment(job: JobDraft, agent: dict[str, Any]) -> None:
    """Set *job*'s variables and working directory, with launchd's defaults."""
    job.spec["env"] = {"PATH": LAUNCHD_PATH}
    variables: dict[str, object] = _pop_key(job, agent, "EnvironmentVariables", {})
    for name, value in variables.items():
        if isinstance(value, str):
            job.spec["env"][name] = value
        else:
            job.add_remark(
                f"as under launchd, the variable {quote_text(name)} is not set, "
                "because its value is not a <string>"
            )
    job.set_cwd(_pop_key(job, agent, "WorkingDirectory", "") or "/")


def _convert_command(job: JobDraft, agent: dict[str, Any]) -> None:
    """Set *job*'s command from the program, its stdout and its priority."""
    argv: list[str] = _pop_key(job, agent, "ProgramArguments", [])
    if not all(isinstance(word, str) for word in argv):
        raise ValueError("every item of ProgramArguments must be a <string>")
    if program := _pop_key(job, agent, "Program", ""):
        if argv and os.path.basename(argv[0]) != os.path.basename(program):
            job.add_remark(
                "as under launchd, Program is what runs, and the first item of "
                "ProgramArguments is not passed to it as an argument"
            )
        argv = [program, *argv[1:]]
    if not argv:
        raise ValueError(
            "it has no command: it needs Program, or an <array> of ProgramArguments"
        )

    argv = job.adapt_argv([os.path.expanduser(argv[0]), *argv[1:]], LAUNCHD_PATH)
    job.limit_shutdown_lateness(argv)
    builder, setup = CommandBuilder(job), []
    output = agent.get("StandardOutPath")
    if output and isinstance(output, str) and not is_log_file(output):
        setup.append(f"exec >>{builder.quote_word(output)}")
        del agent["StandardOutPath"]
    nice = _pop_key(job, agent, "Nice", 0)
    job.spec["command"] = builder.build_argv([Step(argv)], nice, setup)


def _build_unload_commands(label: str, is_system_daemon: bool) -> str:
    """Return the shell commands that disable the original agent and stop it."""
    launchctl = "sudo launchctl" if is_system_daemon else "launchctl"
    target = ("system/" if is_system_daemon else "gui/$(id -u)/") + shlex.quote(label)
    return f"{launchctl} disable {target}; {launchctl} bootout {target}"


def _pop_key(job: JobDraft, agent: dict[str, Any], key: str, default: T) -> T:
    """Remove *key* from *agent*, and return its value.

    Return *default* if the key is missing or, with a remark, if its value does not have
    the type of *default*.
    """
    value = agent.pop(key, default)
    if type(default) is int:
        value = _coerce_number(job, key, value)
    if isinstance(value, type(default)):
        return value
    job.add_remark(
        f"{key} is ignored, because its value must be "
        f"{_PLIST_TYPE_NAMES[type(default)]}"
    )
    return default


def _coerce_number(job: JobDraft, key: str, value: object) -> object:
    """Convert a string of digits to an int, with a remark. Other values stay."""
    if isinstance(value, str) and value.strip().isdecimal():
        job.add_remark(
            f"{key} is a <string>, not an <integer>, so launchd may have ignored it; "
            f"the job uses it as the number {int(value)}"
        )
        return int(value)
    return value
