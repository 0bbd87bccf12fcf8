"""Finds the mounts that a timer and its service depend on, and remarks on them.

systemd starts a mount unit for a service that requires or wants it. A job can only wait
for the mount, and would wait for ever if the user did not know that nothing starts it.
"""

import os
import re
import shlex
from pathlib import Path

from bosssched.importers.shared.draft import JobDraft
from bosssched.importers.shared.timer_retirement import STARTING_DEPENDENCIES
from bosssched.importers.systemd.unit import Unit, is_system_directory, unescape_name
from bosssched.service.unit_syntax import Setting, split_words, unquote

# The settings by which a unit does not start unless the other unit is active.
_REQUIRING_DEPENDENCIES = ("Requires", "Requisite", "BindsTo")
_MOUNT_UNIT = r".*\.(auto)?mount"


def convert_mounts(
    units: list[Unit], directories: list[Path], job: JobDraft
) -> list[str]:
    """Remark on the mounts of *units*, and return the mount points that they require.

    Mount units are looked for in *directories*, of which the first is the timer's.
    """
    is_system = is_system_directory(directories[0])
    unit_files = sorted(
        {
            file.name
            for folder in directories
            for file in folder.glob("*mount")
            if re.fullmatch(_MOUNT_UNIT, file.name) and file.is_file()
        }
    )
    # The system's systemd also starts the mounts in /etc/fstab. A user's systemd starts
    # only those that have a unit file, and merely sees the others once they are there.
    startable = _MOUNT_UNIT if is_system else "|".join(map(re.escape, unit_files))
    dependencies = []
    for unit in units:
        found = _pop_dependencies(unit, startable)
        found += _pop_path_dependencies(unit, unit_files)
        found += _find_linked_dependencies(unit, directories)
        # Drop any After= for the same mounts, which then needs no remark.
        unit.pop_unit_names(("After",), "|".join(re.escape(name) for _, name in found))
        dependencies += found
    # systemd treats WorkingDirectory like a path in RequiresMountsFor.
    directory = os.path.expanduser(job.spec.get("cwd", ""))
    cwd_mounts = _find_mounts_for(directory, unit_files)
    dependencies += [("Requires", name) for name in cwd_mounts]

    required = {name for key, name in dependencies if key in _REQUIRING_DEPENDENCIES}
    started = {
        name
        for key, name in dependencies
        if key in STARTING_DEPENDENCIES and re.fullmatch(startable, name)
    }
    if started:
        job.add_remark(_format_started_remark(started, required, is_system))
    if cwd_mounts and not is_system:
        job.add_remark(
            "wait_for runs in the job's cwd, which is on that mount. If wait_for is to "
            "start the mount, replace cwd with a 'cd' in the job's command"
        )
    if required - started:
        job.add_remark(
            f"while {_format_mount_points(required - started)} is not mounted, a run "
            "waits for it, where systemd did not run the service at all"
        )
    return sorted(set(map(_to_mount_point, required)))


def _pop_dependencies(unit: Unit, startable: str) -> list[tuple[str, str]]:
    """Remove the mounts in Requires, Wants and the like, and return (key, name) pairs.

    A mount that is only wanted stays, unless its name matches the pattern *startable*.
    """
    return [
        (key, name)
        for key in (*STARTING_DEPENDENCIES, "Requisite")
        for name in unit.pop_unit_names(
            (key,), _MOUNT_UNIT if key in _REQUIRING_DEPENDENCIES else startable
        )
    ]


def _pop_path_dependencies(unit: Unit, unit_files: list[str]) -> list[tuple[str, str]]:
    """Remove RequiresMountsFor and WantsMountsFor, and return (key, name) pairs.

    A path that is under none of the mounts in *unit_files* stays, to get a remark.
    """
    dependencies = []
    for key in ("Requires", "Wants"):
        for value in unit.pop_values("Unit", f"{key}MountsFor"):
            for word in split_words(value):
                path = unit.expand_specifiers(unquote(word))
                if names := _find_mounts_for(path, unit_files):
                    dependencies += [(key, name) for name in names]
                else:
                    unit.settings.append(Setting("Unit", f"{key}MountsFor", path))
    return dependencies


def _find_linked_dependencies(
    unit: Unit, directories: list[Path]
) -> list[tuple[str, str]]:
    """Return (key, name) for each mount that is enabled to start with *unit*."""
    return [
        (key, link.name)
        for key in ("Requires", "Wants")
        for folder in directories
        for link in (folder / f"{unit.name}.{key.lower()}").glob("*.mount")
    ]


def _find_mounts_for(path: str, names: list[str]) -> list[str]:
    """Return those of the mount units *names* that are at or above *path*."""
    return [
        name
        for name in names
        if name.endswith(".mount") and Path(path).is_relative_to(_to_mount_point(name))
    ]


def _format_started_remark(
    started: set[str], required: set[str], is_system: bool
) -> str:
    """Return the remark about the mount units that systemd *started* for the job."""
    names = sorted(started)
    sentences = [
        f"systemd started {' and '.join(names)} for this job, and nothing does that now"
    ]
    if waited_for := started & required:
        sentences.append(
            f"While {_format_mount_points(waited_for)} is not mounted, a run waits"
        )
    if optional := started - required:
        sentences.append(
            f"The job runs even if {_format_mount_points(optional)} is not mounted"
        )
    sentences.append(
        f"To mount it yourself, run: sudo systemctl start {shlex.join(names)}"
        if is_system
        else "To mount it before each run, make the job's wait_for command run: "
        f"systemctl --user start {shlex.join(names)}"
    )
    return ". ".join(sentences)


def _format_mount_points(names: set[str]) -> str:
    return " or ".join(sorted(set(map(_to_mount_point, names))))


def _to_mount_point(name: str) -> str:
    """Turn a unit's name, such as ``mnt-disk.mount``, into its path, ``/mnt/disk``."""
    return "/" + unescape_name(name.rpartition(".")[0]).lstrip("/")
