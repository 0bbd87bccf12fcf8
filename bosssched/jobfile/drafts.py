"""Stores the files of the ``edit`` command in the scheduler's home.

They contain the values of ``env``, so only their owner may read them.
"""

import json
import os
import tempfile
from pathlib import Path

from attrs import asdict, define

from bosssched.home import Home
from bosssched.options.value_parsing import JsonObject
from bosssched.store import durable


@define
class DraftOrigin:
    """The state when an edit began, to find the user's changes and any conflicts."""

    text: str  # The TOML that the editor opened.
    specs: dict[str, JsonObject]  # Every job by its id, even those that were not shown.
    notify: object  # The notifier setting.
    job_id: str | None  # The job given to "edit ID", or None if all were shown.


@define
class Draft:
    """The TOML file that the user edits, with its origin in a JSON file beside it.

    Both files are kept until the draft is applied or is found to be unchanged.
    """

    path: Path
    origin: DraftOrigin

    def is_changed(self) -> bool:
        """Return whether the file exists and differs from what the editor opened."""
        return (
            self.path.exists() and self.path.read_bytes() != self.origin.text.encode()
        )

    def discard(self) -> None:
        """Delete both of the draft's files."""
        self.path.unlink(missing_ok=True)
        self.path.with_suffix(".json").unlink(missing_ok=True)


class DraftDirectory:
    """The ``edit/`` directory, with the drafts and the text that was last applied."""

    def __init__(self, home: Home) -> None:
        self._directory = Path(home.path, "edit")
        self._last_applied_path = self._directory / "last.toml"

    def read_last_applied(self) -> str:
        """Return the text of the last applied edit, or else an empty string.

        The text is kept for its comments and layout. Its jobs may be out of date.
        """
        return (
            self._last_applied_path.read_text("utf-8", "replace")
            if self._last_applied_path.exists()
            else ""
        )

    def save_last_applied(self, text: str) -> None:
        """Save *text*, so that the next edit starts with its comments and layout."""
        _write_atomically(self._last_applied_path, text)

    def create_draft(self, origin: DraftOrigin) -> Draft:
        """Create a new draft that contains ``origin.text``."""
        self._directory.mkdir(0o700, exist_ok=True)
        descriptor, path = tempfile.mkstemp(".toml", "draft-", self._directory)
        with open(descriptor, "w", encoding="utf-8") as file:
            file.write(origin.text)
        _write_atomically(Path(path).with_suffix(".json"), json.dumps(asdict(origin)))
        return Draft(Path(path), origin)

    def find_latest_unapplied(self) -> Draft | None:
        """Return the newest draft that has changes, or None.

        On the way, this deletes the JSON file of any draft whose TOML file is gone.
        """
        origin_paths = self._directory.glob("draft-*.json")
        for path in sorted(origin_paths, key=os.path.getmtime, reverse=True):
            origin = DraftOrigin(**json.loads(path.read_bytes()))
            draft = Draft(path.with_suffix(".toml"), origin)
            if draft.is_changed():
                return draft
            if not draft.path.exists():
                draft.discard()
        return None


def _write_atomically(path: Path, text: str) -> None:
    durable.replace(str(path), text.encode())
