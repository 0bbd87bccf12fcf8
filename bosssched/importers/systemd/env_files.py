"""Builds the shell code by which a job reads the files that EnvironmentFile names.

As under systemd, the files are read before each command. So their secrets stay out of
the stored job, and one command can write a file for the next.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bosssched.importers.shared.commands import CommandBuilder
from bosssched.importers.shared.draft import JobDraft

# A shell function. Sourcing the file instead would expand a '$' in a password, and run
# the 'b' of 'A=a b'.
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
# NAME=value. Group 1 is the name, and group 3 the value without enclosing quotes.
_VARIABLE = re.compile(rb"""\s*(\w+)\s*=\s*(["']?)(.*)\2""")
# A value with an escape, or with quotes that do not enclose all of it on one line.
_UNSUPPORTED_LINE = re.compile(
    rb"""\s*\w+\s*=\s*+(?!("[^"\\]*"|'[^']*'|[^"'\\][^\\]*|)\s*$)"""
)


def build_read_lines(builder: CommandBuilder, names: list[str]) -> list[str]:
    """Return the shell lines that read the files *names* with ``read_env``.

    A name may be a glob. If it starts with ``-``, the file may be missing.
    """
    lines = []
    for name in names:
        path = name.removeprefix("-")
        word = builder.quote_glob(path)
        # A required file with no wildcard in its name needs no loop.
        if path == name and word == builder.quote_word(path):
            lines.append(f"read_env {word}")
        else:
            skip_if_missing = '[ ! -e "$_file" ] || ' if path != name else ""
            lines.append(
                f'for _file in {word}; do {skip_if_missing}read_env "$_file"; done'
            )
    return lines


def inspect_files(job: JobDraft, names: list[str]) -> dict[str, bool]:
    """Return the variables that the files set at present, and remark on odd lines.

    Each variable maps to whether its value contains a quote or a backslash. A line gets
    a remark if ``read_env`` would not read it as systemd does.
    """
    has_quotes = {}
    for file, number, line in _read_lines(names):
        if match := _VARIABLE.match(line):
            has_quotes[match[1].decode()] = bool(re.search(rb"[\\'\"]", match[3]))
        if _UNSUPPORTED_LINE.match(line):
            job.add_remark(
                f"line {number} of {file} has quotes or backslashes that the job "
                "reads differently from systemd; write it as NAME='value', on one line"
            )
    return has_quotes


def _read_lines(names: list[str]) -> Iterator[tuple[Path, int, bytes]]:
    """Yield (file, line number, line) for the files *names*, ignoring errors."""
    for pattern in (Path(name.removeprefix("-")) for name in names):
        with suppress(OSError, ValueError):
            for file in sorted(filter(Path.is_file, pattern.parent.glob(pattern.name))):
                for number, line in enumerate(file.read_bytes().split(b"\n"), 1):
                    yield file, number, line
