"""Passes each file to its importer, or finds the user's own if no file is named.

The search takes only what the user wrote and has enabled, since an application manages
its own agents and timers.
"""

import os
import re
from pathlib import Path

from bosssched.errors import SchedulerError
from bosssched.importers.crontab.lines import CrontabImporter
from bosssched.importers.launchd.agent import import_agent
from bosssched.importers.shared.draft import SkippedSource
from bosssched.importers.shared.results import ImportResults
from bosssched.importers.systemd.timer import (
    import_timer,
    list_enabled_timers,
    list_instances,
)
from bosssched.importers.systemd.unit import list_user_directories
from bosssched.jobfile.input_files import format_file_name, read_bytes
from bosssched.service import MANAGERS
from bosssched.service.queries import run_query

# A binary plist, or XML after an optional UTF-8 byte order mark.
_PLIST_START = re.compile(rb"bplist|(\xef\xbb\xbf)?\s*<")
_UNIT_SECTION = re.compile(rb"^\[(Timer|Service)\]", re.MULTILINE)
_OUR_SERVICE_REMARK = "left out: it is boss-sched's own service"


def import_files(
    results: ImportResults, names: list[str], has_user_column: bool
) -> None:
    """Import each of the named files once, where ``-`` is stdin.

    *has_user_column* says that crontabs have a user column, as /etc/crontab does.
    """
    seen = set()
    for name in _resolve_timer_names(names):
        if os.path.abspath(name) not in seen:
            seen.add(os.path.abspath(name))
            with results.catch_errors(format_file_name(name)):
                _import_file(results, name, has_user_column)


def find_and_import_all(results: ImportResults) -> None:
    """Import the user's installed crontab, launchd agents and systemd timers."""
    with results.catch_errors("your crontab"):
        CrontabImporter(results, "your crontab").import_lines(
            _read_user_crontab(), is_installed=True
        )
    _import_user_agents(results)
    _import_user_timers(results)


def _resolve_timer_names(names: list[str]) -> list[str]:
    """Replace a service by its timer, and a template by its enabled instances."""
    files: list[str] = []
    for name in names:
        path = Path(name)
        if path.suffix == ".service" and path.with_suffix(".timer").exists():
            path = path.with_suffix(".timer")
        files += map(str, list_instances(path)) if path.suffix == ".timer" else [name]
    return files


def _import_file(results: ImportResults, name: str, has_user_column: bool) -> None:
    """Detect the kind of a file from its name and content, and import it."""
    if name.endswith(".timer"):
        import_timer(results, Path(name))
        return
    data = read_bytes(name)
    if name.endswith(".service"):
        raise SkippedSource(
            "it is a service, which has no schedule; import the .timer file that "
            "starts it"
        )
    if b"\0" in data and not data.startswith(b"bplist"):
        raise ValueError("it is not UTF-8 text; if it is UTF-16, save it as UTF-8")
    if name.endswith(".plist") or _PLIST_START.match(data):
        import_agent(results, format_file_name(name), data)
    elif _UNIT_SECTION.search(data):
        raise ValueError(
            "it looks like a systemd unit; give the path of a file NAME.timer that "
            "has its service in the same directory"
        )
    else:
        CrontabImporter(results, format_file_name(name), has_user_column).import_lines(
            data
        )


def _read_user_crontab() -> bytes:
    """Return the output of ``crontab -l``, which is empty if there is no crontab."""
    result = run_query("crontab", "-l")
    error = os.fsdecode(result.stderr).strip()
    if result.returncode and "no crontab" not in error:
        raise SchedulerError(f"'crontab -l' failed: {error}")
    return result.stdout


def _import_user_agents(results: ImportResults) -> None:
    """Import the agents in ~/Library/LaunchAgents, except boss-sched's own."""
    our_service_file = MANAGERS["launchd"].file
    plists = set(our_service_file.parent.glob("*.plist"))
    files = sorted(plists - {MANAGERS["launchd"].watchdog_file})
    if not files:
        return
    listing = run_query("launchctl", "print-disabled", f"gui/{os.getuid()}").stdout
    # A line is like '"com.example.job" => disabled', or has "true" on older systems.
    disabled = set(re.findall(r'"(.+)" => (?:disabled|true)', os.fsdecode(listing)))
    for file in files:
        with results.catch_errors(str(file)):
            if file == our_service_file:
                results.leave_out(str(file), _OUR_SERVICE_REMARK)
            else:
                import_agent(results, str(file), read_bytes(str(file)), disabled)


def _import_user_timers(results: ImportResults) -> None:
    """Import the enabled timers whose files are in ~/.config/systemd/user."""
    if (our_service_file := MANAGERS["systemd"].file).exists():
        results.leave_out(str(our_service_file), _OUR_SERVICE_REMARK)
    folder = list_user_directories()[0]
    enabled = list_enabled_timers(folder)
    user_written = {
        path for file in folder.glob("*.timer") for path in list_instances(file)
    }
    timers = user_written | {folder / name for name in enabled}
    for file in sorted(timers - {MANAGERS["systemd"].watchdog_file}):
        with results.catch_errors(str(file)):
            if file not in user_written:
                raise SkippedSource(
                    "an application seems to have installed it; to import it anyway, "
                    "give 'import' the path of its file"
                )
            # A masked unit is a link to /dev/null.
            if file.name not in enabled or file.is_char_device():
                raise SkippedSource(
                    "it is not enabled; to import it anyway, give 'import' the path "
                    "of its file"
                )
            import_timer(results, file)
