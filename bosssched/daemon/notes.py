"""live/: a note of each child's pid, from its spawn until its record is saved.

A plain write is enough. It survives our death, and no child survives a reboot.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import quote

from attrs import asdict

from bosssched.core.codec import decode, parse_json
from bosssched.core.job import Leader
from bosssched.store.durable import open_private

_SUFFIX = ".pid"


class PidNotes:
    """A note that can't be written stops nothing: recovery has other evidence."""

    def __init__(self, directory: str) -> None:
        self._directory = directory

    def write(self, key: str, leader: Leader | None) -> None:
        """With no leader, note only that a spawn is about to be tried."""
        with (
            suppress(OSError),
            open(self._path(key), "ab", buffering=0, opener=open_private) as note,
        ):
            if leader is not None:
                note.write(json.dumps(asdict(leader)).encode())

    def exists(self, key: str) -> bool:
        return os.path.exists(self._path(key))

    def read(self, key: str) -> Leader | None:
        with suppress(OSError, ValueError), open(self._path(key), "rb") as note:
            return decode(parse_json(note.read()), Leader)
        return None

    def remove(self, key: str) -> None:
        with suppress(OSError):
            os.unlink(self._path(key))

    def keep_only(self, keys: Iterable[str]) -> None:
        wanted = set(map(self._path, keys))
        with suppress(OSError):
            for entry in list(os.scandir(self._directory)):
                if entry.name.endswith(_SUFFIX) and entry.path not in wanted:
                    os.unlink(entry.path)

    def _path(self, key: str) -> str:
        name = quote(key, safe="", errors="surrogatepass")
        return os.path.join(self._directory, name + _SUFFIX)
