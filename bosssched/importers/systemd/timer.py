"""Turns a timer into a job's schedule, and puts the job together.

A setting that nothing has taken from the timer or its service by the end gets a remark,
so that none is lost in silence.
"""

import getpass
import os
import re
from pathlib import Path

from bosssched.importers.shared.draft import Draft, PassedOver
from bosssched.importers.shared.results import Batch
from bosssched.importers.shared.schedules import one_schedule
from bosssched.importers.shared.timer_retirement import STARTS_WITH
from bosssched.importers.shared.unsupported_settings import CONFINES, INSTEAD, is_minor
from bosssched.importers.systemd.conditions import wait_for
from bosssched.importers.systemd.on_calendar import schedules
from bosssched.importers.systemd.service import Service
from bosssched.importers.systemd.unit import (
    Unit,
    is_of_the_system,
    user_directories,
)
from bosssched.service.unit_syntax import Setting
from bosssched.text import UNLIMITED, quoted

_DIFFERENCE = (
    "unlike under systemd, a missed slot is caught up even without Persistent; a timer "
    "has only the timeout that it had"
)
_SYSTEM = [Path(top, "systemd/system") for top in ("/etc", "/usr/lib", "/lib")]
_STARTS = ("OnBootSec", "OnStartupSec", "OnActiveSec")
_NO_EFFECT = ("Description", "Documentation")
_TRUE = re.compile(r"1|y|yes|t|true|on", re.IGNORECASE)
_FALSE = re.compile(r"0|n|no|f|false|off", re.IGNORECASE)
_OFF_BY_DEFAULT = ("Restart", "WakeSystem", "RemainAfterExit")
_BOOT_DELAY = "a delay after boot"
_OTHER_UNIT = re.compile(r".+\.(target|socket|(auto)?mount|swap|path|device|slice)")
_BOOT_TARGETS = {f"{name}.target" for name in ("default", "multi-user", "timers")}


def enabled_timers(folder: Path) -> set[str]:
    return {link.name for link in _links(folder, "timer")}


def _links(folder: Path, kind: str) -> list[Path]:
    """The links that enabling units of this kind has made."""
    return [*folder.glob(f"*.wants/*.{kind}"), *folder.glob(f"*.requires/*.{kind}")]


def instances_of(path: Path) -> list[Path]:
    """For a template, the instances that are enabled beside it; or else *path*."""
    names = sorted(enabled_timers(path.parent)) if path.stem.endswith("@") else []
    return [path.with_name(n) for n in names if n.startswith(path.stem)] or [path]


def import_timer(batch: Batch, path: Path) -> None:
    folder = path.parent
    if folder.suffix in (".wants", ".requires"):
        folder = folder.parent
    is_system = is_of_the_system(folder)
    directories = [folder, Path(os.path.realpath(path)).parent]
    directories += _SYSTEM if is_system else user_directories()

    job = Draft()
    timer = Unit.load(path.name, directories, job)
    job.name_after(path.stem)
    name = _service_of(timer)
    starters = _enabled_for(name, directories)
    # Of several timers for one service, the first takes over its start at boot.
    at_boot = bool(starters & _BOOT_TARGETS) and name not in batch.by_service
    _schedule(timer, name, batch.zone, at_boot)

    service = Unit.load(name, directories, job)
    # A service that needs its own timer needs no remark, since that was running anyway.
    is_wanted = bool(service.take_units(STARTS_WITH, re.escape(timer.name)))
    if service.path.parent not in directories[:2]:
        job.comments.append(f"its service is {service.path}")
    _note_other_starters(service, starters)
    Service(service).convert()
    if job.is_shutdown and _BOOT_DELAY in job.minor:
        raise ValueError(
            "a job has no delay after boot, so this one could shut down, suspend, "
            "reboot or lock the machine at every start"
        )
    wait_for([timer, service], job)

    if is_system and not service.has("User"):
        job.remark("systemd ran it as root, in /; the job runs as you")
    if timer.instance == "":
        job.remark("it is a template, and systemd runs only its instances")
    if about := service.take_last("Unit", "Description"):
        job.comments.append(about if timer.instance == "" else service.expand(about))
    _remark_on_the_rest(job, timer.settings + service.settings)

    if first := batch.by_service.get(name):
        job.spec["group"] = first.spec["group"] = first.spec["id"]
        job.remark(
            f"job {quoted(first.spec['id'])} runs the same service, so they share a "
            "group; where their slots meet, it runs twice in a row"
        )
    batch.add(str(path), job, _DIFFERENCE)
    batch.by_service.setdefault(name, job)
    batch.timers.disable([timer.name, name] if at_boot else [timer.name], is_system)
    if is_wanted or batch.timers.is_wanted(timer.name, directories):
        own = _SYSTEM[0] if is_system else user_directories()[0]
        batch.timers.block(own / timer.name, is_system)


def _service_of(timer: Unit) -> str:
    name = timer.expand(timer.take_last("Timer", "Unit"))
    if _OTHER_UNIT.fullmatch(name):
        raise PassedOver(f"it starts {name}, which is not a service")
    if name.endswith(".service"):
        return name.replace("@.", f"@{timer.instance or ''}.")
    if name:
        timer.job.remark(f"Unit={name} lacks '.service', so systemd ignores it too")
    return timer.name.removesuffix("timer") + "service"


def _enabled_for(service: str, directories: list[Path]) -> set[str]:
    """The other units that start this service."""
    links = (link for folder in directories for link in _links(folder, "service"))
    return {link.parent.stem for link in links if link.name == service}


def _note_other_starters(service: Unit, enabled: set[str]) -> None:
    # Many a service names a boot target out of habit, and is never enabled.
    named = service.take("Install", "WantedBy") + service.take("Install", "RequiredBy")
    others = enabled.union(" ".join(named).split()) - _BOOT_TARGETS
    service.settings += [Setting("Unit", "WantedBy", each) for each in sorted(others)]


def _schedule(timer: Unit, service: str, zone: str, at_boot: bool) -> None:
    job = timer.job
    triggers = {key for _, key, _ in timer.settings if re.match("On[A-Z]", key)}
    is_installable = any(section == "Install" for section, _, _ in timer.settings)
    if triggers == {"OnActiveSec"} and not is_installable:
        raise PassedOver("it is a delay that something else starts, not a schedule")
    calendar = schedules(job, timer.take("Timer", "OnCalendar"), zone)
    # A timer that needs its service starts it, at once.
    at_boot |= bool(timer.take_units(STARTS_WITH, re.escape(service)))
    for key in _STARTS:
        for delay in timer.take_spans("Timer", key):
            at_boot = True
            if delay:
                job.minor.append(_BOOT_DELAY)
    persistent = timer.take_last("Timer", "Persistent")
    if persistent and not _TRUE.fullmatch(persistent):
        job.minor.append("Persistent=false")
    from_start = timer.take_spans("Timer", "OnUnitActiveSec")
    from_end = timer.take_spans("Timer", "OnUnitInactiveSec")
    if from_end:
        job.minor.append("counting an interval from the end of a run")
    intervals = [each for each in from_start + from_end if 0 < each < UNLIMITED]
    if intervals and not (calendar or at_boot):
        job.remark("systemd began to repeat it only after a run by hand; we begin now")
    one_schedule(job, calendar, min(intervals, default=None), at_boot)


def _remark_on_the_rest(job: Draft, settings: list[Setting]) -> None:
    lost = []
    for section, key, value in settings:
        is_default = (key, value) == ("User", getpass.getuser()) or (
            key in _OFF_BY_DEFAULT and _FALSE.fullmatch(value)
        )
        if section == "Install" or key in _NO_EFFECT or is_default:
            continue
        # The value of a setting that we don't know may be a secret.
        setting = f"{key}={value}" if key in INSTEAD else key
        if is_minor(key, value):
            job.minor.append(setting)
        else:
            lost.append((setting, INSTEAD.get(key, "")))
    job.drop_all(lost)
    if confinement := [*dict.fromkeys(filter(CONFINES.fullmatch, job.minor))]:
        job.comments.append(f"it is no longer confined by {', '.join(confinement)}")
