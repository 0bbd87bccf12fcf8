"""Says what an ``apply`` changed, for people.

This ends up in logs and bug reports, so it shows no value of ``env`` and no command,
either of which may hold a password or a secret URL.
"""

from collections.abc import Iterator
from typing import Any

from bosssched.model.fields import Form
from bosssched.model.spec import SETTINGS
from bosssched.options.job_options import KEY_OF, as_typed
from bosssched.options.schedule_options import spellings
from bosssched.options.values import Data
from bosssched.text import printable


def describe_changes(result: Data, notifier: bool, dry_run: bool) -> Iterator[str]:
    differences = result["differences"]
    for verb, sign in (("added", "+"), ("updated", "~"), ("removed", "-")):
        for job_id in result[verb]:
            yield f"{sign} {job_id}"
            for field, (old, new) in differences.get(job_id, {}).items():
                yield from (f"    {line}" for line in _difference(field, old, new))
    verbs = ("added", "updated", "unchanged", "removed")
    summary = ", ".join(f"{len(result[verb])} {verb}" for verb in verbs)
    if notifier:
        summary += "; notify changed"
    yield summary + (" (a dry run: nothing was changed)" if dry_run else "")


def _difference(field: str, old: Any, new: Any) -> Iterator[str]:
    if field == "schedule":
        before, after = _in_keys(old), _in_keys(new)
        if after == before:  # They differ in a part that has no key, as an anchor.
            after = "another " + ", ".join(k for k in new if new[k] != old.get(k))
        yield f"{before} -> {after}"
    elif field == "enabled":
        states = {True: "enabled", False: "disabled"}
        yield f"{states.get(old, old)} -> {states[new]}"
    elif SETTINGS[field].form is Form.VARIABLES:
        for name in {**old, **new}:
            if old.get(name) != new.get(name):
                yield f"env.{printable(name)}: {_verb(old.get(name), new.get(name))}"
    elif SETTINGS[field].form is Form.ARGV:
        yield f"{KEY_OF[field]}: {_verb(old, new)}"
    else:
        yield f"{KEY_OF[field]}: {as_typed(field, old)} -> {as_typed(field, new)}"


def _verb(old: object, new: object) -> str:
    return "set" if old is None else "removed" if new is None else "changed"


def _in_keys(schedule: Data) -> str:
    def words(value: Any) -> str:
        if isinstance(value, list):
            return " | ".join(map(words, value))
        return " ".join(value.values()) if isinstance(value, dict) else str(value)

    _, keys = next(spellings(schedule))
    return ", ".join(k if v is True else f"{k} {words(v)}" for k, v in keys.items())
