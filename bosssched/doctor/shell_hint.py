"""Builds the hint, after a failed run, of what the user's shell has and the job lacks.

A job has its own directory and the daemon's environment, so a command that works in a
shell may fail as a job. Any value but PATH's may be a secret, so the hint gives only
the variables' names. A shell has dozens of variables that no job needs, so the hint
names only those that well-known tools read, and those that the job's command or stderr
mentions.
"""

import os
import re
import shlex
from collections.abc import Iterator

from bosssched.client import Client
from bosssched.errors import SchedulerError
from bosssched.lookup import find_program, resolve_working_directory
from bosssched.reply_types import EnvironmentReply, RecordReply, SpecReply
from bosssched.text import quote_text

# These change at each login, so a copy in a job would go stale.
_LOGIN_VARIABLE = re.compile(
    r"SSH_AUTH_SOCK|GPG_AGENT_INFO|KRB5CCNAME|(WAYLAND_)?DISPLAY|XAUTHORITY"
    r"|DBUS_SESSION_BUS_ADDRESS"
)
# These select the version or the configuration of a well-known tool.
_TOOL_VARIABLE = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHONPATH|(PY|RB|NOD|GO|J)ENV_(ROOT|VERSION)|NVM_DIR"
    r"|(ASDF|MISE)_DATA_DIR|ASDF_DIR|SDKMAN_DIR|(VOLTA|RUSTUP|CARGO|GEM|JAVA)_HOME"
    r"|NODE_PATH|PERL5LIB|GO(PATH|ROOT)|LD_LIBRARY_PATH|GNUPGHOME|AWS_PROFILE"
    r"|KUBECONFIG|DOCKER_HOST|(?i:HTTPS?_PROXY)"
)
# These are never reported: the job's own shell or the daemon sets them for each run.
_IGNORED_VARIABLE = re.compile(r"PATH|(OLD)?PWD|SHLVL|BOSS_SCHED_\w+")
_MAX_ENTRIES_SHOWN = 3
_PROGRAM_NOT_FOUND = 127  # A shell's exit code.


def build_shell_hint(client: Client, record: RecordReply) -> Iterator[str]:
    """Yield the hint's lines, if *record* is a failure and the job lacks anything."""
    if record["status"] not in ("failed", "timeout", "spawn_error"):
        return
    try:
        spec = client.request("get", id=record["job_id"])["spec"]
        job_env = client.request("environment", id=record["job_id"])
    except SchedulerError:
        return  # The job or the daemon is gone, and the hint is optional.
    update = f"{client.cli} update {shlex.quote(spec['id'])}"
    directory = resolve_working_directory(spec["cwd"])
    files = _find_files_only_here(spec["command"], directory)
    blamed = [file for file in files if _has_word(record["stderr"], file)]
    # A plain word such as "status" may be a directory here by chance.
    if suspects := blamed or [file for file in files if "." in file or "/" in file]:
        yield (
            f"{quote_text(suspects[0])} is in your current directory, but not in "
            f"{directory}, where the job runs"
        )
        here = shlex.quote(os.getcwd())
        yield f"if that is the cause, run the job here: {update} --cwd {here}"
    if blamed and record["exit_code"] != _PROGRAM_NOT_FOUND:
        return  # The run's own error names the file, so PATH is not the cause.
    yield from _compare_environments(spec, job_env, record, update)


def _compare_environments(
    spec: SpecReply, job_env: EnvironmentReply, record: RecordReply, update: str
) -> Iterator[str]:
    """Yield the lines about the PATH entries and variables that the job lacks.

    *update* is the start of the command that changes the job.
    """
    entries = _find_missing_path_entries(job_env["path"])
    if record["status"] == "spawn_error":
        entries, names = _find_entries_with_program(spec, job_env["path"], entries), []
    else:
        mentions = " ".join([*spec["command"], record["stderr"]])
        names = _find_missing_variables(job_env["names"], mentions)
    if entries:
        yield f"your shell's PATH has {_format_entries(entries)}, but the job's doesn't"
    if names:
        yield f"your shell sets {', '.join(names)}, but the job doesn't"
    options = " --env PATH" if entries else ""
    options += " --env VIRTUAL_ENV" if "VIRTUAL_ENV" in names else ""
    if options:
        yield f"if that is the cause, copy from your shell: {update}{options}"
    if login_names := [*filter(_LOGIN_VARIABLE.fullmatch, names)]:
        yield f"don't copy these, as each login changes them: {', '.join(login_names)}"


def _find_files_only_here(command: list[str], directory: str) -> list[str]:
    """Return the relative paths in *command* that exist here, but not in *directory*.

    A path may be a whole argument, or part of one such as ``--in=a.txt`` or a script.
    """
    try:
        os.getcwd()
    except OSError:  # The current directory has been deleted, so no job can run in it.
        return []
    arguments = " ".join(command[1:])
    parts = re.findall(r"""[^\s=@<>|&;()'"]+""", arguments)
    quoted = re.findall(r"""(['"])(.+?)\1""", arguments)
    # A program with no slash is looked up on PATH, and not in the directory.
    program = [command[0]] if "/" in command[0] else []
    words = [*program, *command[1:], *(text for _, text in quoted), *parts]
    return [
        word
        for word in dict.fromkeys(words)
        if os.path.exists(word) and not os.path.exists(os.path.join(directory, word))
    ]


def _has_word(text: str, word: str) -> bool:
    """Return whether *text* has *word*, other than as a part of a longer name."""
    return bool(re.search(rf"(?<![\w.-]){re.escape(word)}(?![\w-])", text))


def _find_missing_path_entries(job_path: str) -> list[str]:
    """Return the directories on our PATH that are not on *job_path*.

    Leave out those that are relative, don't exist, or are links to one already seen.
    """
    seen = set(map(os.path.realpath, filter(os.path.isabs, job_path.split(os.pathsep))))
    entries = []
    for entry in filter(os.path.isabs, os.environ.get("PATH", "").split(os.pathsep)):
        if (real := os.path.realpath(entry)) not in seen and os.path.isdir(real):
            seen.add(real)
            entries.append(entry)
    return entries


def _find_entries_with_program(
    spec: SpecReply, job_path: str, entries: list[str]
) -> list[str]:
    """Return the *entries* that have the job's program, unless *job_path* has it too.

    For a run that could not start, nothing else in the environment can be the cause.
    """
    program, cwd = spec["command"][0], spec["cwd"]
    if find_program(program, cwd, job_path):
        return []
    return [entry for entry in entries if find_program(program, cwd, entry)]


def _find_missing_variables(job_names: list[str], mentions: str) -> list[str]:
    """Return the relevant variables that we have and that are not in *job_names*.

    Those in the text *mentions* come first, as they are the likeliest cause. Those of
    logins and well-known tools follow.
    """
    lacking = {
        name
        for name, value in os.environ.items()
        if value and name not in job_names and not _IGNORED_VARIABLE.fullmatch(name)
    }
    # Look for words that begin with a capital, such as API_KEY in "$API_KEY".
    mentioned = lacking & {*re.findall(r"\b[A-Z]\w+", mentions)}
    known = {
        name
        for name in lacking
        if _LOGIN_VARIABLE.fullmatch(name) or _TOOL_VARIABLE.fullmatch(name)
    }
    return sorted(mentioned) + sorted(known - mentioned)


def _format_entries(entries: list[str]) -> str:
    """Join the first few *entries*, and say how many more there are."""
    rest = len(entries) - _MAX_ENTRIES_SHOWN
    more = f" and {rest} more" if rest > 0 else ""
    return ", ".join(entries[:_MAX_ENTRIES_SHOWN]) + more
