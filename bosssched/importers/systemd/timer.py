"""Turns a timer into a job's schedule, and assembles the job from timer and service.

Each setting is removed from its unit as it is converted. The settings that are left at
the end get a remark, so that none is dropped silently.
"""

import getpass
import os
import re
from pathlib import Path

from bosssched.importers.shared.draft import JobDraft, SkippedSource
from bosssched.importers.shared.results import ImportResults
from bosssched.importers.shared.schedules import choose_schedule
from bosssched.importers.shared.timer_retirement import STARTING_DEPENDENCIES
from bosssched.importers.shared.unsupported_settings import (
    CONSEQUENCES,
    SANDBOX_SETTING,
    is_minor_setting,
)
from bosssched.importers.systemd.conditions import convert_conditions
from bosssched.importers.systemd.mounts import convert_mounts
from bosssched.importers.systemd.on_calendar import convert_calendar
from bosssched.importers.systemd.service import ServiceConverter
from bosssched.importers.systemd.unit import (
    Unit,
    is_system_directory,
    list_user_directories,
)
from bosssched.service.unit_syntax import Setting
from bosssched.text import UNLIMITED, quote_text

_SCHEDULER_DIFFERENCES = (
    "unlike under systemd, a run that is missed while the machine is off starts when "
    "it is next on, even without Persistent=true. As before, runs have no timeout "
    "unless the service sets one"
)
_SYSTEM_DIRECTORIES = [
    Path(top, "systemd/system") for top in ("/etc", "/usr/lib", "/lib")
]
_BOOT_TRIGGERS = ("OnBootSec", "OnStartupSec", "OnActiveSec")
_DESCRIPTIVE_KEYS = ("Description", "Documentation")
_TRUE = re.compile(r"1|y|yes|t|true|on", re.IGNORECASE)
_FALSE = re.compile(r"0|n|no|f|false|off", re.IGNORECASE)
_OFF_BY_DEFAULT = ("Restart", "WakeSystem", "RemainAfterExit")
_BOOT_DELAY = "the delay after boot"
_NON_SERVICE_UNIT = re.compile(
    r".+\.(target|socket|(auto)?mount|swap|path|device|slice)"
)
_BOOT_TARGETS = {f"{name}.target" for name in ("default", "multi-user", "timers")}


def list_enabled_timers(folder: Path) -> set[str]:
    """Return the names of the timers that are enabled in *folder*."""
    return {link.name for link in _list_enabling_links(folder, "timer")}


def _list_enabling_links(folder: Path, kind: str) -> list[Path]:
    """Return the links that ``systemctl enable`` has made for units of this *kind*."""
    return [*folder.glob(f"*.wants/*.{kind}"), *folder.glob(f"*.requires/*.{kind}")]


def list_instances(path: Path) -> list[Path]:
    """Return the enabled instances of the template *path*, or else ``[path]``."""
    names = sorted(list_enabled_timers(path.parent)) if path.stem.endswith("@") else []
    instances = [path.with_name(name) for name in names if name.startswith(path.stem)]
    return instances or [path]


def import_timer(results: ImportResults, path: Path) -> None:
    """Add a job to *results* for the timer at *path* and the service that it starts."""
    folder = path.parent
    # The path may be a link that enables the timer, as in timers.target.wants/.
    if folder.suffix in (".wants", ".requires"):
        folder = folder.parent
    is_system = is_system_directory(folder)
    directories = [folder, Path(os.path.realpath(path)).parent]
    directories += _SYSTEM_DIRECTORIES if is_system else list_user_directories()

    job = JobDraft()
    timer = Unit.load(path.name, directories, job)
    job.set_name_and_id(path.stem)
    service_name = _pop_service_name(timer)
    starters = _find_starting_units(service_name, directories)
    # If the service also starts at boot, only the job of its first timer does so.
    at_boot = (
        bool(starters & _BOOT_TARGETS)
        and service_name not in results.first_job_by_service
    )
    _convert_schedule(timer, service_name, results.default_zone, at_boot)

    service = Unit.load(service_name, directories, job)
    # A service may start its own timer. That needs no remark, since the timer was
    # running anyway, but disabling the timer is then not enough to retire it.
    is_wanted = bool(
        service.pop_unit_names(STARTING_DEPENDENCIES, re.escape(timer.name))
    )
    # The first two directories are the timer's own, before and after following links.
    if service.path.parent not in directories[:2]:
        job.comments.append(f"its service is {service.path}")
    _note_other_starters(service, starters)
    ServiceConverter(service).convert()
    if job.is_shutdown and _BOOT_DELAY in job.minor_settings:
        raise ValueError(
            "it shuts down, suspends, reboots or locks the machine some time after "
            "boot. A job has no delay after boot, so it would do that as soon as the "
            "machine starts"
        )
    mount_points = convert_mounts([timer, service], directories, job)
    convert_conditions([timer, service], mount_points, job)

    if is_system and not service.has_key("User"):
        job.add_remark(
            "systemd ran it as root, but the job runs as you, and by default in your "
            "home directory instead of /"
        )
    if timer.instance == "":
        job.add_remark(
            "it is a template, and systemd runs only its instances, such as "
            f"{path.stem}NAME.timer; check that you want this job"
        )
    if description := service.pop_last_value("Unit", "Description"):
        job.comments.append(
            description
            if timer.instance == ""
            else service.expand_specifiers(description)
        )
    _report_unconverted(job, timer.settings + service.settings)

    if first := results.first_job_by_service.get(service_name):
        job.spec["group"] = first.spec["group"] = first.spec["id"]
        job.add_remark(
            f"job {quote_text(first.spec['id'])} runs the same service, so the two "
            "jobs share a group and never run at the same time. If both are due, the "
            "command runs twice in a row"
        )
    results.add_job(str(path), job, _SCHEDULER_DIFFERENCES)
    results.first_job_by_service.setdefault(service_name, job)
    results.timer_retirement.disable(
        [timer.name, service_name] if at_boot else [timer.name], is_system
    )
    if is_wanted or results.timer_retirement.is_wanted(timer.name, directories):
        config_folder = (
            _SYSTEM_DIRECTORIES[0] if is_system else list_user_directories()[0]
        )
        results.timer_retirement.block(config_folder / timer.name, is_system)


def _pop_service_name(timer: Unit) -> str:
    """Return the name of the service that *timer* starts.

    Raise SkippedSource if it starts another kind of unit.
    """
    name = timer.expand_specifiers(timer.pop_last_value("Timer", "Unit"))
    if _NON_SERVICE_UNIT.fullmatch(name):
        raise SkippedSource(f"it starts {name}, which is not a service")
    if name.endswith(".service"):
        return name.replace("@.", f"@{timer.instance or ''}.")
    if name:
        timer.job.add_remark(
            f"as under systemd, Unit={name} is ignored, because it does not end in "
            "'.service'"
        )
    return timer.name.removesuffix("timer") + "service"


def _find_starting_units(service: str, directories: list[Path]) -> set[str]:
    """Return the units, mostly targets, that *service* is enabled to start with."""
    links = (
        link
        for folder in directories
        for link in _list_enabling_links(folder, "service")
    )
    return {link.parent.stem for link in links if link.name == service}


def _note_other_starters(service: Unit, enabled: set[str]) -> None:
    """Add a WantedBy setting for each unit that starts *service*, to get a remark.

    *enabled* are the units that the service is enabled to start with. Boot targets are
    left out: if the service is enabled for one, the job runs at boot.
    """
    # Many services name a boot target out of habit, and are never enabled.
    named = service.pop_values("Install", "WantedBy") + service.pop_values(
        "Install", "RequiredBy"
    )
    others = enabled.union(" ".join(named).split()) - _BOOT_TARGETS
    service.settings += [Setting("Unit", "WantedBy", name) for name in sorted(others)]


def _convert_schedule(timer: Unit, service: str, zone: str, at_boot: bool) -> None:
    """Set the job's schedule from *timer*, or raise SkippedSource if it has none.

    *at_boot* says that the job must run at boot even if the timer does not say so.
    """
    job = timer.job
    triggers = {key for _, key, _ in timer.settings if re.match("On[A-Z]", key)}
    is_installable = any(section == "Install" for section, _, _ in timer.settings)
    if triggers == {"OnActiveSec"} and not is_installable:
        raise SkippedSource(
            "it has only OnActiveSec and no [Install] section, so it is a delay that "
            "something else starts, not a schedule"
        )
    calendar = convert_calendar(job, timer.pop_values("Timer", "OnCalendar"), zone)
    # A timer that depends on its service starts it as soon as the timer starts.
    at_boot |= bool(timer.pop_unit_names(STARTING_DEPENDENCIES, re.escape(service)))
    for key in _BOOT_TRIGGERS:
        for delay in timer.pop_durations("Timer", key):
            at_boot = True
            if delay:
                job.minor_settings.append(_BOOT_DELAY)
    persistent = timer.pop_last_value("Timer", "Persistent")
    if persistent and not _TRUE.fullmatch(persistent):
        job.minor_settings.append("Persistent=false")
    from_start = timer.pop_durations("Timer", "OnUnitActiveSec")
    from_end = timer.pop_durations("Timer", "OnUnitInactiveSec")
    if from_end:
        job.minor_settings.append("counting an interval from the end of a run")
    intervals = [
        seconds for seconds in from_start + from_end if 0 < seconds < UNLIMITED
    ]
    if intervals and not (calendar or at_boot):
        job.add_remark(
            "systemd repeated it only once the service had been started by hand, but "
            "the job repeats as soon as you apply it"
        )
    choose_schedule(job, calendar, min(intervals, default=None), at_boot)


def _report_unconverted(job: JobDraft, settings: list[Setting]) -> None:
    """Report the *settings* that were not converted, unless they have no effect."""
    dropped = []
    for section, key, value in settings:
        is_default = (key, value) == ("User", getpass.getuser()) or (
            key in _OFF_BY_DEFAULT and _FALSE.fullmatch(value)
        )
        if section == "Install" or key in _DESCRIPTIVE_KEYS or is_default:
            continue
        # Show the value only for a known setting, since any other may hold a secret.
        setting = f"{key}={value}" if key in CONSEQUENCES else key
        if is_minor_setting(key, value):
            job.minor_settings.append(setting)
        else:
            dropped.append((setting, CONSEQUENCES.get(key, "")))
    job.note_all_dropped(dropped)
    if confinement := [
        *dict.fromkeys(filter(SANDBOX_SETTING.fullmatch, job.minor_settings))
    ]:
        job.comments.append(
            f"the job runs without the restrictions of {', '.join(confinement)}"
        )
