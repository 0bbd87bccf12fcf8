"""The daemon, started with just the command and the variables that a file gives."""

import os
import plistlib
import re
import shlex
import subprocess

import pytest

from tests.e2e.harness import EXECUTABLE, wait_for

AWKWARD = "é 1%h $x & \"q'"


def read_plist(text):
    agent = plistlib.loads(text.encode())
    path = agent["EnvironmentVariables"]["PATH"]
    return agent["ProgramArguments"], path, agent["StandardErrorPath"]


def read_unit(text):
    unit = dict(re.findall(r"^(\w+)=(.*)", text.replace("%%", "%"), re.MULTILINE))
    executable, *words = shlex.split(unit["ExecStart"])
    [variable] = shlex.split(unit["Environment"])
    return (
        [executable, *(word.replace("$$", "$") for word in words)],
        variable.removeprefix("PATH="),
        unit["StandardError"].removeprefix("append:"),
    )


@pytest.mark.parametrize("home", [".boss/scheduler", AWKWARD])
@pytest.mark.parametrize(
    ("platform", "read"), [("launchd", read_plist), ("systemd", read_unit)]
)
def test_the_service_runs_a_program_from_the_callers_path(
    sandbox, platform, read, home
):
    sandbox.home = sandbox.user_home / home
    program = sandbox.user_home / f"bin {AWKWARD}" / "greet"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\necho "hello $1"\n')
    program.chmod(0o755)
    caller = {"BOSS_SCHED_HOME": str(sandbox.home), "PATH": f"~/bin {AWKWARD}:/bin"}
    sandbox.json("install-agent", env=caller)
    file = sandbox.json("print-agent", "--platform", platform, env=caller)
    command, path, log = read(file["content"])
    assert command[0] == os.path.realpath(EXECUTABLE)

    # No locale, as under launchd.
    sandbox.env = {name: sandbox.env[name] for name in ["HOME", "SANDBOX"]}
    with open(os.open(log, os.O_WRONLY | os.O_APPEND), "ab") as output:
        streams = {"stdout": output, "stderr": subprocess.STDOUT}
        sandbox.start(command, env={"PATH": path}, cwd="/", **streams)
    record = sandbox.run("", command=["greet", "wörld"])
    assert record["stdout"] == "hello wörld\n"
    wait_for(lambda: record["run_id"] in (sandbox.home / "daemon.log").read_text())
    assert sandbox.stop() == 0
