"""docs/programs.rst, followed from top to bottom."""

import json
import re
import shlex
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/programs.rst").read_text()


def test_the_commands_work_and_give_what_the_page_says(daemon):
    commands = re.findall(r"(?m)^    boss-sched (.*)", PAGE.replace("\\\n", ""))
    runs = [daemon.cli(*shlex.split(command)) for command in commands]
    assert [run.returncode for run in runs] == [0] * 6, runs
    _, added, updated, shown, logs, [report] = (json.loads(r.stdout) for r in runs)
    assert "09:00" in added["description"]
    assert "08:30" in updated["description"]
    assert shown["spec"]["max_lateness_seconds"] == 2**31 - 1
    assert shown["spec"]["max_consecutive_failures"] == 0
    assert shown["health"]["state"] == "ok"
    assert shown["last_slot"]
    assert shown["state"]["last_success_at"] == added["test_run"]["finished_at"]
    assert logs["stdout"].startswith("Filesystem")
    assert report["success"] == 1
    assert daemon.cli(*shlex.split(commands[1])).returncode == 1
