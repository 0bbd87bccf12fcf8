import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.harness import EXECUTABLE, temporary_sandbox
from tests.e2e.test_recipes import NIGHTLY_JSON
from tests.scheduler.world import World

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def user():
    """A user with a daemon, who has put the digest's prompt in its place."""
    with temporary_sandbox() as user:
        digest = user.user_home / ".boss/scheduler/jobs/morning-digest"
        digest.mkdir(parents=True)
        prompt = "morning-digest-prompt.txt"
        (digest / prompt).symlink_to(EXAMPLES / prompt)
        yield user.start()


def run_with(user, name, **programs):
    """Run an example with these scripts as the only programs that it can find."""
    for program, script in programs.items():
        (user.root / program).write_text(f"#!/bin/sh\n{script}\n")
        (user.root / program).chmod(0o755)
    job = json.loads((EXAMPLES / f"{name}.json").read_text())
    user.ask("add", job=job | {"enabled": False, "env": {"PATH": str(user.root)}})
    return user.ask("run_now", id=name, wait=True)


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.json")), ids=lambda f: f.stem)
def test_every_job_is_accepted(user, file):
    job = json.loads(file.read_text()) | {"enabled": False}
    added = user.json("add", "--file", "-", stdin=json.dumps(job))
    assert added["spec"]["id"] == file.stem


def test_the_digest_passes_its_prompt_as_one_argument(user):
    record = run_with(
        user, "morning-digest", claude='echo "$#$1"; echo "$2"', cat='/bin/cat "$1"'
    )
    prompt = (EXAMPLES / "morning-digest-prompt.txt").read_text()
    assert record["stdout"] == f"2-p\n{prompt}"


@pytest.mark.parametrize(
    ("claude", "cat", "shown"),
    [
        ("echo", "echo prompt", ""),
        ("echo no credit; exit 1", "echo prompt", "no credit\n"),
        ("echo digest", "exit 1", ""),
    ],
)
def test_the_digest_fails_without_an_answer_or_a_prompt(user, claude, cat, shown):
    record = run_with(user, "morning-digest", claude=claude, cat=cat)
    assert (record["status"], record["stdout"]) == ("failed", shown)


def test_the_job_file_applies_and_its_backup_survives_vanished_files(user):
    (user.root / "rsync").write_text("#!/bin/sh\nexit 24\n")
    (user.root / "rsync").chmod(0o755)
    defaults = f'[defaults]\ndisabled = true\nenv.PATH = "{user.root}"\n'
    applied = user.json(
        "apply", "-", stdin=defaults + (EXAMPLES / "jobs.toml").read_text()
    )
    assert applied["added"] == ["backup", "backup-size", "stretch"]
    record = user.ask("run_now", id="backup", wait=True, force=True)
    assert (record["status"], record["exit_code"]) == ("success", 24)


def test_a_backup_that_is_cut_short_puts_no_half_file_over_a_whole_one():
    assert '"--partial"' not in (EXAMPLES / "jobs.toml").read_text()


def test_the_socket_client_lists_the_jobs(user):
    user.add(id="far-off")
    script = [sys.executable, EXAMPLES / "socket_client.py"]
    output = subprocess.check_output(script, env=user.env, text=True)
    assert output == "far-off 2999-01-01T00:00:00Z\n"


def test_the_nightly_backup_of_the_manual_runs_on_a_laptop_that_sleeps_at_night():
    world = World("2027-01-04T20:00:00Z")
    stand_ins = {"id": "job", "command": ["true"], "wait_for": ["true"]}
    world.ask("add", job=NIGHTLY_JSON | stand_ins)
    for _ in range(5):
        world.sleep(hours=12)
        world.advance(hours=12)
    assert world.outcomes() == [("catch_up", "success", 1)] * 5


@pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")
def test_the_job_files_backup_copies_what_a_symlink_leads_to(user):
    (user.root / "usb/laptop").mkdir(parents=True)
    (user.root / "elsewhere").mkdir()
    (user.root / "elsewhere/letter").touch()
    (user.user_home / "Documents").symlink_to(user.root / "elsewhere")
    file = (EXAMPLES / "jobs.toml").read_text().replace("/mnt", str(user.root))
    user.json("apply", "-", stdin=f"[defaults]\ndisabled = true\n{file}")
    assert user.ask("run_now", id="backup", wait=True)["status"] == "success"
    copy = user.root / "usb/laptop/Documents"
    assert (copy.is_symlink(), (copy / "letter").exists()) == (False, True)


def test_every_command_of_the_skill_works(user):
    skill = (EXAMPLES / "SKILL.md").read_text()
    blocks = re.findall(r"(?s)```sh\n(.*?)```", skill)
    (user.programs / "boss-sched").symlink_to(EXECUTABLE)
    # doctor exits 1 here if the daemon is not a service, as the skill says it may.
    script = "".join(blocks).replace("doctor\n", "doctor || true\n")
    output = subprocess.check_output(
        ["sh", "-ec", script], env=user.env, cwd=user.root, text=True
    )
    results = [json.loads(line) for line in output.splitlines()]
    assert len(results) == script.count("boss-sched --json")
    assert results[-1] == {"removed": "disk-report"}
    assert (user.root / "disk.txt").read_text().startswith("Filesystem")
