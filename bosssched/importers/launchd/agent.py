"""Turns a launchd agent into a job.

Each key is taken out of the agent as it is read, so that those which are left can be
remarked on and none is lost in silence.
"""

import getpass
import os
import re
import shlex
from pathlib import Path
from typing import Any, TypeVar

from bosssched.importers.launchd.plist import read_plist
from bosssched.importers.shared.commands import Script, Step, is_a_log
from bosssched.importers.shared.draft import Draft, PassedOver
from bosssched.importers.shared.results import Batch
from bosssched.importers.shared.schedules import ALWAYS, Times, crons, one_schedule
from bosssched.importers.shared.unsupported_settings import (
    INSTEAD,
    LAUNCHD_TRIGGERS,
    is_minor,
)
from bosssched.text import UNLIMITED, quoted

T = TypeVar("T")

_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_DIFFERENCE = (
    "unlike under launchd, a slot missed while the machine was off is caught up, "
    "and RunAtLoad means once after each boot; an agent still has no timeout"
)
_TYPES = {
    bool: "<true/> or <false/>",
    str: "a <string>",
    int: "an <integer>",
    list: "an <array>",
    dict: "a <dict>",
}
_APPLICATION = re.compile(
    r"(com\.(apple|adobe|dropbox|google|microsoft|valvesoftware)|homebrew\.mxcl)\."
)
_INSIDE_AN_APPLICATION = re.compile(r"\.app/Contents/|/Library/Application Support/")


def import_agent(
    batch: Batch, path: str, data: bytes, disabled: set[str] | None = None
) -> None:
    """Given the labels that are *disabled*, take only what the user wrote and runs."""
    job = Draft()
    agent = read_plist(data, job)
    if "Label" not in agent:
        job.remark("it has no Label, so launchd may never have run it")
    label = _take(job, agent, "Label", Path(path).stem)
    if disabled is not None:
        _check_own(agent, label, disabled)

    job.name_after(label)
    _schedule(job, agent, batch.zone)
    job.spec["timeout_seconds"] = UNLIMITED  # launchd has none.
    _environment(job, agent)
    _command(job, agent)
    if _take(job, agent, "Disabled", False):
        job.spec["enabled"] = False
        job.remark("the agent is disabled, and so is the job")
    if grace := _take(job, agent, "ExitTimeOut", 0):
        job.spec["kill_grace_seconds"] = grace
    if agent.get("UserName") == getpass.getuser():
        del agent["UserName"]
    for key in ("Comment", "ServiceDescription"):
        job.comments += str(agent.pop(key, "")).splitlines()
    in_effect = [key for key, value in agent.items() if value or key == "Umask"]
    job.minor += [key for key in in_effect if is_minor(key, agent[key])]
    job.drop_all((k, INSTEAD.get(k, "")) for k in in_effect if k not in job.minor)
    is_daemon = Path(path).absolute().parent.name == "LaunchDaemons"
    if is_daemon:
        job.remark("it was a daemon of the system; the job runs as you")

    batch.add(path, job, _DIFFERENCE)
    batch.retirement.append(
        f"take the schedule out of {path}, which has other triggers too"
        if any(map(agent.get, LAUNCHD_TRIGGERS.split()))
        else _unloading(label, is_daemon)
    )


def _check_own(agent: dict[str, Any], label: str, disabled: set[str]) -> None:
    if label in disabled or agent.get("Disabled"):
        raise PassedOver("it is disabled; name its file to import it")
    argv = agent.get("ProgramArguments")
    program = agent.get("Program", argv[:1] if isinstance(argv, list) else "")
    if (
        _APPLICATION.match(label)
        or _INSIDE_AN_APPLICATION.search(str(program))
        or agent.keys() & {"AssociatedBundleIdentifiers", "BundleProgram"}
    ):
        raise PassedOver("an application installed it; name its file to import it")


def _schedule(job: Draft, agent: dict[str, Any], zone: str) -> None:
    entries = agent.pop("StartCalendarInterval", [])
    entries = entries if isinstance(entries, list) else [entries]
    calendar = crons([t for entry in entries for t in _times(job, entry)], zone)
    interval = _take(job, agent, "StartInterval", 0)
    keep_alive = agent.get("KeepAlive", not agent.pop("OnDemand", True))
    if keep_alive is True or (keep_alive and not calendar and not interval):
        raise PassedOver("it is a KeepAlive daemon, not a scheduled job")
    at_load = _take(job, agent, "RunAtLoad", False)
    if isinstance(keep_alive, dict) and "SuccessfulExit" in keep_alive:
        at_load = True  # launchd needs a first exit to judge by.
    if not (calendar or interval or at_load):
        job.drop_all((key, "") for key in LAUNCHD_TRIGGERS.split() if agent.get(key))
    one_schedule(job, calendar, interval, at_load)


def _times(job: Draft, entry: object) -> list[Times]:
    if not isinstance(entry, dict):
        raise ValueError(
            "StartCalendarInterval must hold a <dict> or an <array> of them"
        )
    fields = {"second": frozenset({0})}
    for key, value in entry.items():
        name = key.lower()
        if key not in ("Minute", "Hour", "Day", "Weekday", "Month"):
            job.remark(f"launchd knows no {quoted(key)} in a calendar; it is ignored")
            continue
        value = _number(job, key, value)
        allowed = range(8) if name == "weekday" else sorted(getattr(ALWAYS, name))
        if type(value) is not int or value not in allowed:
            raise ValueError(
                f"{key} must be an <integer> from {allowed[0]} to {allowed[-1]}"
            )
        fields[name] = frozenset({value % 7 if name == "weekday" else value})
    times = Times(**fields)
    if fields.keys() >= {"day", "weekday"}:  # Either is enough for launchd.
        return [times._replace(weekday=ALWAYS.weekday), times._replace(day=ALWAYS.day)]
    return [times]


def _environment(job: Draft, agent: dict[str, Any]) -> None:
    job.spec["env"] = {"PATH": _PATH}
    variables: dict[str, object] = _take(job, agent, "EnvironmentVariables", {})
    for name, value in variables.items():
        if isinstance(value, str):
            job.spec["env"][name] = value
        else:
            job.remark(
                f"as under launchd, {quoted(name)} is not set: it is no <string>"
            )
    job.run_in(_take(job, agent, "WorkingDirectory", "") or "/")


def _command(job: Draft, agent: dict[str, Any]) -> None:
    argv: list[str] = _take(job, agent, "ProgramArguments", [])
    if not all(isinstance(word, str) for word in argv):
        raise ValueError("ProgramArguments must hold only <string>s")
    if program := _take(job, agent, "Program", ""):
        if argv and os.path.basename(argv[0]) != os.path.basename(program):
            job.remark(
                "as under launchd, the first of ProgramArguments is no argument, "
                "because Program is given"
            )
        argv = [program, *argv[1:]]
    if not argv:
        raise ValueError("it has no Program, and no <array> of ProgramArguments")

    argv = job.checked([os.path.expanduser(argv[0]), *argv[1:]], _PATH)
    job.limit_shutdown_lateness(argv)
    script, setup = Script(job), []
    output = agent.get("StandardOutPath")
    if output and isinstance(output, str) and not is_a_log(output):
        setup.append(f"exec >>{script.word(output)}")
        del agent["StandardOutPath"]
    nice = _take(job, agent, "Nice", 0)
    job.spec["command"] = script.command([Step(argv)], nice, setup)


def _unloading(label: str, is_daemon: bool) -> str:
    launchctl = "sudo launchctl" if is_daemon else "launchctl"
    target = ("system/" if is_daemon else "gui/$(id -u)/") + shlex.quote(label)
    return f"{launchctl} disable {target}; {launchctl} bootout {target}"


def _take(job: Draft, agent: dict[str, Any], key: str, default: T) -> T:
    """Remove a key, so that those left at the end are the ones to remark on."""
    value = agent.pop(key, default)
    if type(default) is int:
        value = _number(job, key, value)
    if isinstance(value, type(default)):
        return value
    job.remark(f"{key} is ignored: launchd needs {_TYPES[type(default)]}")
    return default


def _number(job: Draft, key: str, value: object) -> object:
    if isinstance(value, str) and value.strip().isdecimal():
        job.remark(f"{key} is a <string>, which launchd may have ignored")
        return int(value)
    return value
