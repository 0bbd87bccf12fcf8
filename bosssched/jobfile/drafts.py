"""Keeps the files of ``edit`` in the scheduler's home.

They hold the values of ``env``, so only their owner may read them.
"""

import json
import os
import tempfile
from pathlib import Path

from attrs import asdict, define

from bosssched.home import Home
from bosssched.options.values import Data
from bosssched.store import durable


@define
class Origin:
    """What an edit began from."""

    text: str
    specs: dict[str, Data]  # Every job is here, whether it was shown or not.
    notify: object
    job_id: str | None


@define
class Draft:
    """A file for the editor. It stays until it is applied or found unchanged."""

    path: Path
    origin: Origin

    def is_changed(self) -> bool:
        return (
            self.path.exists() and self.path.read_bytes() != self.origin.text.encode()
        )

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self.path.with_suffix(".json").unlink(missing_ok=True)


class Drafts:
    def __init__(self, home: Home) -> None:
        self._directory = Path(home.path, "edit")
        self._last = self._directory / "last.toml"

    def last_applied(self) -> str:
        """The last edit, for its comments and layout. Its jobs may be out of date."""
        return self._last.read_text("utf-8", "replace") if self._last.exists() else ""

    def keep_as_applied(self, text: str) -> None:
        _replace(self._last, text)

    def begin(self, origin: Origin) -> Draft:
        self._directory.mkdir(0o700, exist_ok=True)
        descriptor, path = tempfile.mkstemp(".toml", "draft-", self._directory)
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(origin.text)
        _replace(Path(path).with_suffix(".json"), json.dumps(asdict(origin)))
        return Draft(Path(path), origin)

    def latest_unapplied(self) -> Draft | None:
        origins = self._directory.glob("draft-*.json")
        for path in sorted(origins, key=os.path.getmtime, reverse=True):
            origin = Origin(**json.loads(path.read_bytes()))
            draft = Draft(path.with_suffix(".toml"), origin)
            if draft.is_changed():
                return draft
            if not draft.path.exists():
                draft.discard()
        return None


def _replace(path: Path, text: str) -> None:
    durable.replace(str(path), text.encode())
