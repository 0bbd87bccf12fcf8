"""A home, or its state.json, that is copied in while the daemon runs."""

import json
import os
import shutil

import pytest

from tests.e2e.harness import Refused, in_seconds, run_cli, temporary_sandbox, wait_for

GATE = "until [ -e go ]; do sleep 0.02; done"
OPEN = ["sh", "-c", "until [ -e open ]; do sleep 0.02; done"]  # A check.


@pytest.fixture(scope="module")
def old_home():
    """The home of another machine, with one job that has run."""
    with temporary_sandbox() as sandbox:
        sandbox.start().run("echo from before", id="old")
        sandbox.stop()
        yield sandbox.home


def copy_by_rename(source, target):
    """As rsync does. cp writes into the file that is there."""
    os.replace(shutil.copy(source, f"{target}.part"), target)


def restore(daemon, old_home, copy=shutil.copy):
    shutil.copytree(old_home, daemon.home, copy_function=copy, dirs_exist_ok=True)


def is_intact(daemon, old_home):
    names = ("state.json", "jobs.backup.json")
    return all(
        (daemon.home / name).read_bytes() == (old_home / name).read_bytes()
        for name in names
    )


def job_ids(daemon):
    return [job["spec"]["id"] for job in daemon.ask("list")]


@pytest.mark.parametrize("copy", [shutil.copy, copy_by_rename])
def test_a_restored_home_is_kept_and_a_restart_puts_it_into_use(daemon, old_home, copy):
    restore(daemon, old_home, copy)
    for command, code in (("list", 0), ("status", 0), ("doctor", 1)):
        assert "boss-sched restart" in run_cli(daemon, command, code)
    for change in ("add --by-hand -- true", "pause", "notify --off"):
        done = daemon.cli("--json", *change.split())
        assert (done.returncode, done.stderr[-25:]) == (1, "restart [state_replaced]\n")
    assert is_intact(daemon, old_home)
    run_cli(daemon, "restart")
    assert (job_ids(daemon), daemon.ask("status")["state_replaced"]) == (["old"], False)
    assert run_cli(daemon, "logs old") == "from before\n"


def test_a_live_run_is_recorded_and_the_daemons_own_jobs_are_saved(daemon, old_home):
    daemon.add(GATE, id="mine")
    daemon.ask("run_now", id="mine")
    restore(daemon, old_home)
    (daemon.user_home / "go").touch()
    assert daemon.history("mine", at_least=1)[0]["status"] == "success"
    assert daemon.lines("notified") == ["trouble "]
    daemon.stop()
    assert is_intact(daemon, old_home)
    [spare] = daemon.home.glob("state.json.2*")
    assert json.loads(spare.read_text())["jobs"][0]["spec"]["id"] == "mine"
    assert str(spare) in daemon.log


def test_a_slot_waits_for_the_next_start_so_that_no_crash_doubles_it(daemon):
    daemon.add("echo >> runs", schedule=in_seconds(0), wait_for=OPEN)
    with (daemon.home / "state.json").open("a") as file:
        file.write("\n")
    (daemon.user_home / "open").touch()
    wait_for(lambda: "restart" in daemon.ask("get", id="job")["health"]["reason"])
    daemon.kill()
    assert len(daemon.start().history(at_least=1)) == len(daemon.lines("runs")) == 1


def test_a_live_run_that_an_older_copy_does_not_know_is_not_repeated(daemon):
    daemon.add(f"echo >> runs; {GATE}", schedule=in_seconds(0), wait_for=OPEN)
    older = (daemon.home / "state.json").read_bytes()
    (daemon.user_home / "open").touch()
    daemon.lines("runs")
    (daemon.home / "state.json").write_bytes(older)
    (daemon.user_home / "go").touch()
    run_cli(daemon, "restart")
    wait_for(lambda: daemon.ask("get", id="job")["health"]["state"] == "done")
    assert len(daemon.history()) == len(daemon.lines("runs")) == 1


def test_renaming_the_file_keeps_the_running_jobs(daemon, old_home):
    daemon.add(id="mine")
    restore(daemon, old_home)
    with pytest.raises(Refused, match="move that file away"):
        daemon.add(id="new")
    (daemon.home / "state.json").rename(daemon.home / "unwanted")
    daemon.add(id="new")
    wait_for(lambda: '"mine"' in (daemon.home / "jobs.backup.json").read_text())
    daemon.kill()
    assert job_ids(daemon.start()) == ["mine", "new"]


def test_restart_does_not_trade_the_daemon_for_a_file_that_cannot_be_read(daemon):
    daemon.add()
    (daemon.home / "state.json").write_text("{")
    done = daemon.cli("restart")
    assert (done.returncode, "invalid JSON" in done.stderr) == (1, True)
    assert (job_ids(daemon), (daemon.home / "state.json").read_text()) == (["job"], "{")
