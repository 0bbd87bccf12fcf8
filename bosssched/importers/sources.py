"""Gives each file to its importer, or finds the user's own if no file is named.

That search takes only what the user wrote and has enabled, since an application's own
agents and timers are for it to manage.
"""

import os
import re
from pathlib import Path

from bosssched.errors import SchedulerError
from bosssched.importers.crontab.lines import Crontab
from bosssched.importers.launchd.agent import import_agent
from bosssched.importers.shared.draft import PassedOver
from bosssched.importers.shared.results import Batch
from bosssched.importers.systemd.timer import (
    enabled_timers,
    import_timer,
    instances_of,
)
from bosssched.importers.systemd.unit import user_directories
from bosssched.jobfile.inputs import name_of, read_bytes
from bosssched.service import MANAGERS
from bosssched.service.queries import run_query

_PLIST = re.compile(rb"bplist|(\xef\xbb\xbf)?\s*<")
_UNIT = re.compile(rb"^\[(Timer|Service)\]", re.MULTILINE)
_OUR_OWN = "passed over: it is boss-sched's own service"


def import_files(batch: Batch, names: list[str], system: bool) -> None:
    """*system* says that crontabs have a user column."""
    done = set()
    for name in _expanded(names):
        if os.path.abspath(name) not in done:
            done.add(os.path.abspath(name))
            with batch.reading(name_of(name)):
                _import_file(batch, name, system)


def import_own(batch: Batch) -> None:
    with batch.reading("your crontab"):
        Crontab(batch, "your crontab").read(_own_crontab(), is_installed=True)
    _import_own_agents(batch)
    _import_own_timers(batch)


def _expanded(names: list[str]) -> list[str]:
    """Replace a service by its timer, and a template by its instances."""
    files: list[str] = []
    for name in names:
        path = Path(name)
        if path.suffix == ".service" and path.with_suffix(".timer").exists():
            path = path.with_suffix(".timer")
        files += map(str, instances_of(path)) if path.suffix == ".timer" else [name]
    return files


def _import_file(batch: Batch, name: str, system: bool) -> None:
    if name.endswith(".timer"):
        import_timer(batch, Path(name))
        return
    data = read_bytes(name)
    if name.endswith(".service"):
        raise PassedOver("it is a service; name the timer that starts it")
    if b"\0" in data and not data.startswith(b"bplist"):
        raise ValueError("it is not UTF-8 text; is it UTF-16?")
    if name.endswith(".plist") or _PLIST.match(data):
        import_agent(batch, name_of(name), data)
    elif _UNIT.search(data):
        raise ValueError(
            "a timer must be a file NAME.timer, with its service beside it"
        )
    else:
        Crontab(batch, name_of(name), system).read(data)


def _own_crontab() -> bytes:
    done = run_query("crontab", "-l")
    complaint = os.fsdecode(done.stderr).strip()
    if done.returncode and "no crontab" not in complaint:
        raise SchedulerError(f"'crontab -l' failed: {complaint}")
    return done.stdout


def _import_own_agents(batch: Batch) -> None:
    ours = MANAGERS["launchd"].file
    files = sorted(ours.parent.glob("*.plist"))
    if not files:
        return
    listing = run_query("launchctl", "print-disabled", f"gui/{os.getuid()}").stdout
    disabled = set(re.findall(r'"(.+)" => (?:disabled|true)', os.fsdecode(listing)))
    for file in files:
        with batch.reading(str(file)):
            if file == ours:
                batch.leave_out(str(file), _OUR_OWN)
            else:
                import_agent(batch, str(file), read_bytes(str(file)), disabled)


def _import_own_timers(batch: Batch) -> None:
    if (ours := MANAGERS["systemd"].file).exists():
        batch.leave_out(str(ours), _OUR_OWN)
    folder = user_directories()[0]
    enabled = enabled_timers(folder)
    own = {each for file in folder.glob("*.timer") for each in instances_of(file)}
    for file in sorted(own | {folder / name for name in enabled}):
        with batch.reading(str(file)):
            if file not in own:
                raise PassedOver("an application installed it; name it to import it")
            # A masked unit is a link to /dev/null.
            if file.name not in enabled or file.is_char_device():
                raise PassedOver("it is not enabled; name its file to import it")
            import_timer(batch, file)
