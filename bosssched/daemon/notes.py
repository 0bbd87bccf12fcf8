"""live/pids: a note of each child, from its spawn until its record is saved.

A plain write is enough. It survives our death, and no child survives a reboot.
"""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from threading import Lock

from bosssched.core.job import Leader
from bosssched.store.durable import open_private

_MOST_STALE_LINES = 1000


class PidNotes:
    """A line of JSON for each note. One that can't be written stops nothing."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._lock = Lock()
        self._notes: dict[str, Leader | None] = {}
        self._lines = 0

    def load(self, keys: Collection[str]) -> dict[str, Leader | None]:
        """What an earlier daemon noted of these. The rest is dropped."""
        with suppress(OSError), open(self._path, "rb") as file:
            for line in file:
                self._lines += 1
                with suppress(ValueError, TypeError):
                    key, *leader = json.loads(line)
                    if key in keys:
                        self._notes[key] = Leader(*leader) if leader else None
        return dict(self._notes)

    def write(self, key: str, leader: Leader | None) -> None:
        """With no leader, note only that a spawn is about to be tried."""
        with self._lock, suppress(OSError):
            self._notes[key] = leader
            if self._lines >= _MOST_STALE_LINES + len(self._notes) * 2:
                self._rewrite()
            else:
                _append(self._path, _line(key, leader))
                self._lines += 1

    def remove(self, key: str) -> None:
        """Its lines do no harm, so they stay until there are many such."""
        self._notes.pop(key, None)

    def _rewrite(self) -> None:
        notes, staged = self._notes.copy(), self._path + ".tmp"
        _append(staged, b"".join(map(_line, notes, notes.values())), os.O_TRUNC)
        os.replace(staged, self._path)
        self._lines = len(notes)


def _line(key: str, leader: Leader | None) -> bytes:
    # The newline comes first, in case a full disk has cut the line before.
    fields = [key, leader.pid, leader.pid_start, leader.boot] if leader else [key]
    return b"\n" + json.dumps(fields).encode()


def _append(path: str, data: bytes, flags: int = 0) -> None:
    descriptor = open_private(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND | flags)
    try:
        if os.write(descriptor, data) < len(data):
            raise OSError("the disk is full")
    finally:
        os.close(descriptor)
