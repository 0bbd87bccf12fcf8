"""Makes a job's script read the files that EnvironmentFile names.

They are read before each command, as under systemd, so their secrets stay out of the
job and one command can write them for the next.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bosssched.importers.shared.commands import Script
from bosssched.importers.shared.draft import Draft

# Sourcing the file would expand a '$' in a password, and run the 'b' of 'A=a b'.
READ_ENV = r"""read_env() {  # Exports the NAME=value lines of a file, and runs none.
  while read -r _line || [ "$_line" ]; do
    _line=${_line%"${_line##*[![:space:]]}"}
    _name=${_line%%=*}; _name=${_name%"${_name##*[![:space:]]}"}
    _text=${_line#*=}; _text=${_text#"${_text%%[![:space:]]*}"}
    case $_name in "$_line" | "" | [0-9]* | *[!A-Za-z0-9_]*) continue ;; esac
    case $_text in \"*\" | \'*\') _text=${_text#?}; _text=${_text%?} ;; esac
    export "$_name=$_text"
  done < "$1"
}"""
_VARIABLE = re.compile(rb"""\s*(\w+)\s*=\s*(["']?)(.*)\2""")
_NOT_READ_RIGHT = re.compile(
    rb"""\s*\w+\s*=\s*+(?!("[^"\\]*"|'[^']*'|[^"'\\][^\\]*|)\s*$)"""
)


def reading(script: Script, names: list[str]) -> list[str]:
    """The lines that read these files. A name that starts with '-' may be missing."""
    lines = []
    for name in names:
        path = name.removeprefix("-")
        word = script.glob(path)
        if path == name and word == script.word(path):
            lines.append(f"read_env {word}")
        else:
            unless = '[ ! -e "$_file" ] || ' if path != name else ""
            lines.append(f'for _file in {word}; do {unless}read_env "$_file"; done')
    return lines


def survey(job: Draft, names: list[str]) -> dict[str, bool]:
    """Which variables the files set today, and whether each has quotes inside it."""
    has_quotes = {}
    for file, number, line in _lines_of(names):
        if found := _VARIABLE.match(line):
            has_quotes[found[1].decode()] = bool(re.search(rb"[\\'\"]", found[3]))
        if _NOT_READ_RIGHT.match(line):
            job.remark(
                f"line {number} of {file} is not read as systemd reads it: "
                "write NAME='value', on one line"
            )
    return has_quotes


def _lines_of(names: list[str]) -> Iterator[tuple[Path, int, bytes]]:
    for pattern in (Path(name.removeprefix("-")) for name in names):
        with suppress(OSError, ValueError):
            for file in sorted(filter(Path.is_file, pattern.parent.glob(pattern.name))):
                for number, line in enumerate(file.read_bytes().split(b"\n"), 1):
                    yield file, number, line
