"""The file live/pids, which lists each child from its spawn until it is forgotten.

It lets the next daemon find the children of one that has crashed. It needs no fsync,
because a plain write survives the daemon's death and no child survives a reboot.
"""

import json
import os
from contextlib import suppress
from threading import Lock

from bosssched.model.job import SessionLeader
from bosssched.store.durable import open_private

# The environment variable by which recovery recognizes a process that has no run id.
KEY_VARIABLE = "BOSS_SCHED_KEY"
_MAX_OBSOLETE_LINES = 1000


class PidFile:
    """Maps each child's key to its session leader. It is safe to use from any thread.

    Each change appends one line of JSON: ``[key]`` before a fork, ``[key, pid, start,
    boot]`` after it, or ``{"forget": key}``. Errors in writing are ignored, so that
    they stop no job.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = Lock()
        self._entries: dict[str, SessionLeader | None] = {}
        self._line_count = 0

    def load(self) -> dict[str, SessionLeader | None]:
        """Read and return the entries that an earlier daemon added and never forgot."""
        found: dict[str, SessionLeader | None] = {}
        with self._lock, suppress(OSError), open(self._path, "rb") as file:
            for line in file:
                self._line_count += 1
                with suppress(ValueError):
                    match json.loads(line):
                        case [str(key), int(pid), start, boot]:
                            found[key] = SessionLeader(pid, start, boot)
                        case [str(key)]:
                            found[key] = None
                        case {"forget": str(key)}:
                            found.pop(key, None)
            # The file also lists any children that this daemon has started already.
            found = {k: v for k, v in found.items() if k not in self._entries}
            self._entries |= found
        return found

    def add(self, key: str, leader: SessionLeader | None) -> None:
        """Save a child's session leader, or None if its fork is about to begin."""
        with self._lock:
            self._entries[key] = leader
            self._write_change(_encode_entry(key, leader))

    def forget(self, key: str) -> None:
        """Remove the entry for *key*, if there is one."""
        with self._lock, suppress(KeyError):
            del self._entries[key]
            self._write_change({"forget": key})

    def _write_change(self, change: object) -> None:
        """Append *change*, or rewrite the file if most of its lines are obsolete."""
        with suppress(OSError):
            if self._line_count < _MAX_OBSOLETE_LINES + 2 * len(self._entries):
                _append_lines(self._path, [change])
                self._line_count += 1
            else:
                entries = [_encode_entry(*entry) for entry in self._entries.items()]
                _append_lines(self._path + ".tmp", entries, os.O_TRUNC)
                os.replace(self._path + ".tmp", self._path)
                self._line_count = len(entries)


def _encode_entry(key: str, leader: SessionLeader | None) -> object:
    return [key, leader.pid, leader.pid_start, leader.boot] if leader else [key]


def _append_lines(path: str, lines: list[object], flags: int = 0) -> None:
    """Append each value as a line of JSON, opening the file with extra *flags*."""
    # The newline comes first, in case a full disk has cut the previous line short.
    data = "".join("\n" + json.dumps(line) for line in lines).encode()
    descriptor = open_private(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | flags)
    try:
        if os.write(descriptor, data) < len(data):
            raise OSError("the disk is full")
    finally:
        os.close(descriptor)
