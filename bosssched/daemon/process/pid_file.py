"""live/pids: a note of each child, from its spawn until it is forgotten.

A plain write is enough. It survives our death, and no child survives a reboot.
"""

import json
import os
from contextlib import suppress
from threading import Lock

from bosssched.model.job import Leader
from bosssched.store.durable import open_private

MARK = "BOSS_SCHED_KEY"  # This variable marks a process that has no run id.
_MOST_STALE_LINES = 1000


class PidFile:
    """Each change appends a line of JSON. One that can't be written stops nothing."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = Lock()
        self._notes: dict[str, Leader | None] = {}
        self._lines = 0  # The number of lines in the file.

    def load(self) -> dict[str, Leader | None]:
        """What an earlier daemon had noted and not forgotten."""
        found: dict[str, Leader | None] = {}
        with self._lock, suppress(OSError), open(self._path, "rb") as file:
            for line in file:
                self._lines += 1
                with suppress(ValueError):
                    match json.loads(line):
                        case [str(key), int(pid), start, boot]:
                            found[key] = Leader(pid, start, boot)
                        case [str(key)]:
                            found[key] = None
                        case {"forget": str(key)}:
                            found.pop(key, None)
            found = {k: v for k, v in found.items() if k not in self._notes}
            self._notes |= found
        return found

    def note(self, key: str, leader: Leader | None) -> None:
        """With no leader, note only that a fork is about to be tried."""
        with self._lock:
            self._notes[key] = leader
            self._write(_fields(key, leader))

    def forget(self, key: str) -> None:
        with self._lock, suppress(KeyError):
            del self._notes[key]
            self._write({"forget": key})

    def _write(self, change: object) -> None:
        """Append the change, or start afresh if most of the file is out of date."""
        with suppress(OSError):
            if self._lines < _MOST_STALE_LINES + 2 * len(self._notes):
                _append(self._path, [change])
                self._lines += 1
            else:
                notes = [_fields(*note) for note in self._notes.items()]
                _append(self._path + ".tmp", notes, os.O_TRUNC)
                os.replace(self._path + ".tmp", self._path)
                self._lines = len(notes)


def _fields(key: str, leader: Leader | None) -> object:
    return [key, leader.pid, leader.pid_start, leader.boot] if leader else [key]


def _append(path: str, lines: list[object], flags: int = 0) -> None:
    # The newline comes first, in case a full disk has cut the line before.
    data = "".join("\n" + json.dumps(line) for line in lines).encode()
    descriptor = open_private(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | flags)
    try:
        if os.write(descriptor, data) < len(data):
            raise OSError("the disk is full")
    finally:
        os.close(descriptor)
