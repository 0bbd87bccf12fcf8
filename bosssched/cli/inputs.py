"""The files that users hand to a command."""

from typing import Any

from bosssched.core.codec import parse_json
from bosssched.errors import SchedulerError
from bosssched.text import printable, quoted

_LARGEST_FILE = 32 << 20  # Indented, 8 MiB of jobs takes more.


def name_of(path: str) -> str:
    return "stdin" if path == "-" else printable(path)


def read_bytes(path: str) -> bytes:
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise SchedulerError(f"cannot read {name_of(path)}: {error.strerror}") from None
    if len(data) > _LARGEST_FILE:
        raise SchedulerError(f"{name_of(path)} is over the limit of 32 MiB per file")
    return data


def read_json(path: str) -> Any:
    data = read_bytes(path)
    if not data.strip():
        raise SchedulerError(f"{name_of(path)} is empty")
    try:
        return parse_json(data, object_pairs_hook=_without_repeats)
    except ValueError as error:
        raise SchedulerError(f"{name_of(path)}: {error}") from None


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields: dict[str, object] = {}
    for name, value in pairs:
        if name in fields and fields[name] != value:
            raise ValueError(
                f"the field {quoted(name)} is given twice, and differently"
            )
        fields[name] = value
    return fields
