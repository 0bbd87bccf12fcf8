"""history/: a directory for each job, and in it a file for each older record."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from bosssched.core.codec import decode, parse_json
from bosssched.core.record import KEPT_RECORDS, Record
from bosssched.store.durable import open_private, sync
from bosssched.store.statefile import dump

_RECORD_FILE = re.compile(r"(\d{10})-(.*)\.json")


def file_name(text: str) -> str:
    """Readable, short, and distinct where the file system ignores case."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
    return f"{re.sub(r'[^A-Za-z0-9_-]', '_', text[:60])}-{digest[:12]}"


class Archive:
    """One thread may write while others read."""

    def __init__(self, path: str, on_damage: Callable[[str, str], None]) -> None:
        self._path = path
        self._on_damage = on_damage

    def shelves(self) -> list[str]:
        """The names of the jobs' directories."""
        return self._list(self._path)

    def has(self, job_id: str) -> bool:
        return os.path.isdir(os.path.join(self._path, file_name(job_id)))

    def newest_first(self, shelf: str, held: Sequence[Record]) -> Iterator[Record]:
        """The kept records that are older than those *held* in state.json."""
        files = self._files(shelf)
        keys = {file_name(record.run_id) for record in held}
        older = next((i for i, file in enumerate(files) if file[2] in keys), len(files))
        for name, _, _ in files[:older][::-1][: KEPT_RECORDS - len(held)]:
            if record := self._read(shelf, name):
                yield record

    def add(self, job_id: str, records: list[Record]) -> None:
        """Store a job's records. A full sync after this makes them durable."""
        # Written first and synced after, they share the file system's journal commits.
        for path in list(self._write(file_name(job_id), records)):
            sync(path, fully=False)
        self._trim(file_name(job_id))

    def forget(self, job_id: str) -> None:
        if self.has(job_id):
            shutil.rmtree(os.path.join(self._path, file_name(job_id)))
            sync(self._path, fully=False)

    def _write(self, shelf: str, records: list[Record]) -> Iterator[str]:
        directory = os.path.join(self._path, shelf)
        for each in (self._path, directory):
            with suppress(FileExistsError):
                os.mkdir(each, 0o700)
                yield os.path.dirname(each)
        files = self._files(shelf)
        number = int(files[-1][1]) if files else 0
        # A crash may have left these same records here, whole or not.
        earlier = {key: name for name, _, key in files}
        for record in records:
            key = file_name(record.run_id)
            if key not in earlier:
                number += 1
            path = os.path.join(directory, earlier.get(key, f"{number:010}-{key}.json"))
            with open(path, "wb", opener=open_private) as file:
                file.write(dump(record) + b"\n")
            yield path
        yield directory

    def _trim(self, shelf: str) -> None:
        for name, _, _ in self._files(shelf)[:-KEPT_RECORDS]:
            if self._read(shelf, name):  # A damaged file is kept for its owner to see.
                os.unlink(os.path.join(self._path, shelf, name))

    def _files(self, shelf: str) -> list[tuple[str, str, str]]:
        """The name, number and key of each record's file, oldest first."""
        matches = map(
            _RECORD_FILE.fullmatch, self._list(os.path.join(self._path, shelf))
        )
        return sorted((found[0], found[1], found[2]) for found in matches if found)

    def _list(self, path: str) -> list[str]:
        try:
            return [name for name in os.listdir(path) if not name.startswith(".")]
        except FileNotFoundError:
            pass
        except OSError as error:
            self._on_damage(path, str(error.strerror))
        return []

    def _read(self, shelf: str, name: str) -> Record | None:
        path = os.path.join(self._path, shelf, name)
        try:
            with open(path, "rb") as file:
                return decode(parse_json(file.read()), Record)
        except FileNotFoundError:
            pass  # Trimmed since it was listed.
        except OSError as error:
            self._on_damage(path, str(error.strerror))
        except ValueError as error:
            self._on_damage(path, str(error))
        return None
