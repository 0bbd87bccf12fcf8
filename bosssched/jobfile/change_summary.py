"""Describes for the user what an ``apply`` changed.

The text ends up in logs and bug reports, so it shows no value of ``env`` and no
command, either of which may contain a password or a secret URL.
"""

from collections.abc import Iterator
from typing import Any

from bosssched.model.fields import ValueKind
from bosssched.model.spec import SETTINGS
from bosssched.options.job_options import KEY_BY_FIELD, format_setting_value
from bosssched.options.schedule_options import find_equivalent_options
from bosssched.options.value_parsing import JsonObject
from bosssched.text import escape_controls


def describe_changes(
    result: JsonObject, is_notifier_changed: bool, dry_run: bool
) -> Iterator[str]:
    """Yield a line for each changed job and field in *result*, and then a summary.

    *result* is the daemon's reply to an ``apply`` with ``explain``.
    """
    differences = result["differences"]
    for verb, sign in (("added", "+"), ("updated", "~"), ("removed", "-")):
        for job_id in result[verb]:
            yield f"{sign} {job_id}"
            for field, (old, new) in differences.get(job_id, {}).items():
                for line in _describe_difference(field, old, new):
                    yield f"    {line}"
    verbs = ("added", "updated", "unchanged", "removed")
    summary = ", ".join(f"{len(result[verb])} {verb}" for verb in verbs)
    if is_notifier_changed:
        summary += "; notify changed"
    yield summary + (" (a dry run: nothing was changed)" if dry_run else "")


def _describe_difference(field: str, old: Any, new: Any) -> Iterator[str]:
    """Yield the lines that say how one *field* of a job changed."""
    if field == "schedule":
        before, after = _format_schedule(old), _format_schedule(new)
        if after == before:
            # They differ in a part that has no option, such as an anchor.
            parts = [part for part in new if new[part] != old.get(part)]
            after = "another " + ", ".join(parts)
        yield f"{before} -> {after}"
    elif field == "enabled":
        states = {True: "enabled", False: "disabled"}
        yield f"{states.get(old, old)} -> {states[new]}"
    elif SETTINGS[field].value_kind is ValueKind.VARIABLES:
        for name in {**old, **new}:
            if old.get(name) != new.get(name):
                change = _describe_without_values(old.get(name), new.get(name))
                yield f"env.{escape_controls(name)}: {change}"
    elif SETTINGS[field].value_kind is ValueKind.ARGV:
        yield f"{KEY_BY_FIELD[field]}: {_describe_without_values(old, new)}"
    else:
        before, after = (format_setting_value(field, value) for value in (old, new))
        yield f"{KEY_BY_FIELD[field]}: {before} -> {after}"


def _describe_without_values(old: object, new: object) -> str:
    """Return ``set``, ``removed`` or ``changed``, for a value that may be secret."""
    return "set" if old is None else "removed" if new is None else "changed"


def _format_schedule(schedule: JsonObject) -> str:
    """Format *schedule* as the keys of a job file, such as ``every day, at 02:30``."""

    def format_value(value: Any) -> str:
        if isinstance(value, list):
            return " | ".join(map(format_value, value))
        return " ".join(value.values()) if isinstance(value, dict) else str(value)

    _, keys = next(find_equivalent_options(schedule))
    return ", ".join(
        key if value is True else f"{key} {format_value(value)}"
        for key, value in keys.items()
    )
