"""Says what this shell has that a job lacks, after a run of it has failed.

A job gets the daemon's environment, so what works in a shell may fail there. Any value
but PATH's may be a secret, so variables are only named. A shell has dozens that no job
needs, so only those that tools go by are named, and those that the run itself mentions.
"""

import os
import re
import shlex
from collections.abc import Iterator

from bosssched.client import Client
from bosssched.errors import SchedulerError
from bosssched.lookup import find_program
from bosssched.reply_types import RecordReply, SpecReply

# A copy of one of these would be stale after the next login.
_OF_A_LOGIN = re.compile(
    r"SSH_AUTH_SOCK|GPG_AGENT_INFO|KRB5CCNAME|(WAYLAND_)?DISPLAY|XAUTHORITY"
    r"|DBUS_SESSION_BUS_ADDRESS"
)
_OF_A_TOOL = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHONPATH|(PY|RB|NOD|GO|J)ENV_(ROOT|VERSION)|NVM_DIR"
    r"|(ASDF|MISE)_DATA_DIR|ASDF_DIR|SDKMAN_DIR|(VOLTA|RUSTUP|CARGO|GEM|JAVA)_HOME"
    r"|NODE_PATH|PERL5LIB|GO(PATH|ROOT)|LD_LIBRARY_PATH|GNUPGHOME|AWS_PROFILE"
    r"|KUBECONFIG|DOCKER_HOST|(?i:HTTPS?_PROXY)"
)
# The job's own shell sets these, or the daemon does for each run.
_NEVER_LACKING = re.compile(r"PATH|(OLD)?PWD|SHLVL|BOSS_SCHED_\w+")
_MOST_ENTRIES = 3


def shell_hint(client: Client, record: RecordReply) -> Iterator[str]:
    """The lines for a run's *record*: none, unless the cause may lie in the shell."""
    if record["status"] not in ("failed", "timeout", "spawn_error"):
        return
    try:
        spec = client.request("get", id=record["job_id"])["spec"]
        given = client.request("environment", id=record["job_id"])
    except SchedulerError:
        return  # The job is gone, or the daemon is too old to say.
    entries = _entries_lacking(given["path"])
    if record["status"] == "spawn_error":
        entries, names = _that_would_start(spec, given["path"], entries), []
    else:
        mentions = " ".join([*spec["command"], record["stderr"]])
        names = _names_lacking(given["names"], mentions)
    if entries:
        yield f"the job's PATH lacks this shell's {_first_of(entries)}"
    if names:
        yield f"the job lacks this shell's {', '.join(names)}"
    options = " --env PATH" if entries else ""
    options += " --env VIRTUAL_ENV" if "VIRTUAL_ENV" in names else ""
    if options:
        update = f"{client.cli} update {shlex.quote(spec['id'])}{options}"
        yield f"if that is the cause, copy from this shell: {update}"
    if of_the_login := [*filter(_OF_A_LOGIN.fullmatch, names)]:
        yield f"don't copy what changes at each login: {', '.join(of_the_login)}"


def _entries_lacking(path: str) -> list[str]:
    """An entry does not count if it is relative, gone, or a link to a known one."""
    seen = {os.path.realpath(e) for e in path.split(os.pathsep) if os.path.isabs(e)}
    entries = []
    for entry in filter(os.path.isabs, os.environ.get("PATH", "").split(os.pathsep)):
        if (real := os.path.realpath(entry)) not in seen and os.path.isdir(real):
            seen.add(real)
            entries.append(entry)
    return entries


def _that_would_start(spec: SpecReply, path: str, entries: list[str]) -> list[str]:
    """A run that never started has read no variable, but may not have been found."""
    program, cwd = spec["command"][0], spec["cwd"]
    if find_program(program, cwd, path):
        return []
    return [entry for entry in entries if find_program(program, cwd, entry)]


def _names_lacking(given: list[str], mentions: str) -> list[str]:
    """Those that the run mentions come first, as they are the likeliest cause."""
    lacking = {
        name
        for name, value in os.environ.items()
        if value and name not in given and not _NEVER_LACKING.fullmatch(name)
    }
    mentioned = lacking & {*re.findall(r"\b[A-Z]\w+", mentions)}
    known = {n for n in lacking if _OF_A_LOGIN.fullmatch(n) or _OF_A_TOOL.fullmatch(n)}
    return sorted(mentioned) + sorted(known - mentioned)


def _first_of(entries: list[str]) -> str:
    rest = len(entries) - _MOST_ENTRIES
    more = f" and {rest} more" if rest > 0 else ""
    return ", ".join(entries[:_MOST_ENTRIES]) + more
