"""Each recipe of the manual, pasted into a shell, does what the page says."""

import json
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest

from tests.e2e.harness import EVERY_SECOND, EXECUTABLE, in_seconds, is_alive, wait_for

pytestmark = pytest.mark.shared_daemon

ROOT = Path(__file__).parents[2]
README = (ROOT / "README.rst").read_text()
PAGE = (ROOT / "docs" / "recipes.rst").read_text()
RECIPES = {
    title: textwrap.dedent(block)
    for title, block in re.findall(
        r"^(.+)\n-+\n(?s:.*?)::\n\n((?:    .*\n)+)", PAGE, re.MULTILINE
    )
}
JOBS_PAGE = (ROOT / "docs" / "jobs.rst").read_text()
NIGHTLY_JSON = json.loads(re.search(r'{"name": "Nightly(.+\n)+', JOBS_PAGE)[0])
NOTE_CALL = 'echo "${0##*/} $*" >> ~/calls'
PROGRAMS = {
    **dict.fromkeys(["restic", "git", "recollindex", "brew", "mbsync", "rclone"], ""),
    "notify-send": "",
    "curl": "test ! -e ~/offline",
    "pmset": "cat ~/power",
    "claude": "tr a-z A-Z",
    "caffeinate": 'shift; exec "$@"',
    "gnome-session-inhibit": "echo $$ > ~/inhibitor; exec sleep 600",
    "pg_dump": 'echo "$PGPASSWORD"; echo rows > "$2"',
    "secret-tool": "echo sesame",
    "gh": 'echo "$GH_TOKEN"',
}


@pytest.fixture
def user(daemon):
    """A sandbox with a daemon, and the programs and directories that recipes use."""
    (daemon.programs / "boss-sched").symlink_to(EXECUTABLE)
    for name, script in PROGRAMS.items():
        stand_in(daemon, name, script)
    for name in ("dotfiles", "notes", ".config", "Documents"):
        (daemon.user_home / name).mkdir()
    return daemon


def stand_in(user, name, script):
    """Install a script as the program *name*, which also logs its calls to ~/calls."""
    user.install(name, f"{NOTE_CALL}\n{script}")


def paste(user, title):
    """Run the commands of the recipe with this title, and return their output."""
    return shell(user, RECIPES[title])


def shell(user, script):
    """Run a script that must succeed, with system paths moved to the user's home."""
    script = script.replace("/mnt/", f"{user.user_home}/")
    script = script.replace("/sys/class/power_supply/AC/", f"{user.user_home}/")
    done = subprocess.run(
        ["sh", "-ec", script], env=user.env, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, "warning" in done.stderr) == (0, False), done.stderr
    return done.stdout


def run(user, job_id):
    """Run a job that must succeed, and return its stdout."""
    record = user.ask("run_now", id=job_id, wait=True)
    assert record["status"] == "success", record
    return record["stdout"]


def fails(user, job_id):
    return user.ask("run_now", id=job_id, wait=True)["status"] == "failed"


def may_start(user, job_id):
    return user.ask("check", id=job_id)["status"] == "success"


def test_every_recipe_has_a_test():
    source = Path(__file__).read_text()
    assert len(RECIPES) == len(re.findall(r"^-+$", PAGE, re.MULTILINE))
    assert [title for title in RECIPES if f'"{title}"' not in source] == []


def test_a_backup_waits_for_its_disk(user):
    paste(user, "A backup to a disk that comes and goes")
    user.ask("update", id="backup", changes={"schedule": EVERY_SECOND})
    wait_for(
        lambda: "exit 1" in (user.ask("get", id="backup")["health"]["reason"] or "")
    )
    (user.user_home / "usb/repo").mkdir(parents=True)
    assert user.history("backup", at_least=1)[0]["status"] == "success"


def test_a_backup_is_followed_by_its_prune_and_its_check(user):
    (user.user_home / "usb/repo").mkdir(parents=True)
    paste(user, "A backup to a disk that comes and goes")
    paste(user, "A weekly prune and check after the backup")
    run(user, "backup")
    assert user.history("check", at_least=1)[0]["status"] == "success"
    verbs = [call.split()[1] for call in user.lines("calls")]
    assert verbs == ["unlock", "backup", "unlock", "forget", "unlock", "check"]
    # A failed backup can leave an empty snapshot, and those fill the daily places.
    assert "--keep-monthly" in user.lines("calls")[3]


def test_a_reminder_is_shown_and_removes_itself(user):
    paste(user, "A reminder")
    for job in user.ask("list"):
        user.ask("update", id=job["spec"]["id"], changes={"schedule": in_seconds(0)})
    assert "notify-send -u critical Call back" in user.lines("calls", at_least=2)
    wait_for(lambda: [job["spec"]["id"] for job in user.ask("list")] == ["invoice"])


def test_work_waits_for_the_network(user):
    paste(user, "Work that needs the network or mains power")
    assert may_start(user, "dotfiles")
    (user.user_home / "offline").touch()
    assert not may_start(user, "dotfiles")
    (user.user_home / "offline").unlink()
    run(user, "dotfiles")
    assert user.lines("calls")[-1] == "git pull --ff-only"


def test_work_waits_for_mains_power(user):
    paste(user, "Work that needs the network or mains power")
    for online, source in (("0", "Battery"), ("1", "AC")):
        (user.user_home / "online").write_text(f"{online}\n")
        (user.user_home / "power").write_text(f"Now drawing from '{source} Power'\n")
        assert may_start(user, "index") == may_start(user, "brew") == (source == "AC")


def test_an_agent_reads_its_prompt_and_writes_a_file(user):
    paste(user, "An unattended agent run")
    (user.user_home / "notes/prompt.txt").write_text("sum up")
    run(user, "digest")
    [digest] = user.user_home.glob("notes/digest-????-??-??.md")
    assert digest.read_text() == "SUM UP"


@pytest.mark.parametrize("agent", ["", "echo ' '", "echo half; exit 1"])
def test_an_empty_or_broken_digest_fails_and_replaces_nothing(user, agent):
    paste(user, "An unattended agent run")
    (user.user_home / "notes/prompt.txt").write_text("sum up")
    run(user, "digest")
    stand_in(user, "claude", agent)
    assert fails(user, "digest")
    assert [f.read_text() for f in user.user_home.glob("notes/digest-*")] == ["SUM UP"]


def test_trouble_reaches_the_phone(user):
    paste(user, "Alerts to a phone")
    user.add("exit 3", schedule=in_seconds(0))
    assert "-d job: its last run failed" in user.lines("calls", at_least=2)[1]


def test_a_success_pings_the_monitor(user):
    paste(user, "A dead man's switch")
    run(user, "mail")
    assert user.lines("calls", at_least=2)[1].endswith("ping.example.com/mail")


def test_a_run_is_wrapped_in_what_keeps_the_machine_awake(user):
    paste(user, "Keeping the machine awake for a run")
    run(user, "photos")
    assert [call.split()[0] for call in user.lines("calls")] == ["caffeinate", "rclone"]


def test_gnome_is_kept_awake_for_as_long_as_the_run(user):
    paste(user, "Keeping the machine awake for a run")
    stand_in(user, "rclone", "until test -e ~/done; do sleep 0.01; done")
    user.ask("run_now", id="videos")
    inhibitor = user.pid_from("inhibitor")
    assert is_alive(inhibitor)
    call = "gnome-session-inhibit --inhibit suspend --inhibit-only"
    assert call in user.lines("calls")
    (user.user_home / "done").touch()
    assert user.history("videos", at_least=1)[0]["status"] == "success"
    assert not is_alive(inhibitor)


def test_the_work_decides_the_status_with_or_without_gnome(user):
    paste(user, "Keeping the machine awake for a run")
    for work in ("exit 3", "kill -KILL $$"):
        stand_in(user, "rclone", work)
        assert fails(user, "videos")
    stand_in(user, "gnome-session-inhibit", "exit 1")
    stand_in(user, "rclone", "echo copied")
    assert run(user, "videos") == "copied\n"


def test_an_upload_deletes_nothing_and_has_a_folder_of_its_own():
    uploads = re.findall(r"rclone (\w+) \w+ (\w+:\w*)", PAGE)
    assert uploads == [
        ("copy", f"cloud:{name}") for name in ("Music", "Photos", "Videos")
    ]


def test_secrets_reach_the_run_and_are_not_stored_with_the_job(user):
    (user.user_home / ".config/db.env").write_text("PGPASSWORD=sesame\n")
    paste(user, "Secrets from a file or a keychain")
    assert run(user, "dump") == run(user, "issues") == "sesame\n"
    assert "sesame" not in str(user.ask("export"))


def test_a_dump_is_private_and_outlasts_one_that_fails(user):
    (user.user_home / ".config/db.env").touch()
    paste(user, "Secrets from a file or a keychain")
    run(user, "dump")
    stand_in(user, "pg_dump", ': > "$2"; exit 1')
    assert fails(user, "dump")
    dump = user.user_home / "app.sql"
    assert (dump.read_text(), dump.stat().st_mode & 0o077) == ("rows\n", 0)


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
def test_a_status_bar_shows_ok_trouble_or_down(user):
    assert paste(user, "A status bar") == "jobs ok\n"
    user.add("false", schedule=in_seconds(0))
    user.history(at_least=1)
    assert paste(user, "A status bar") == "trouble: job\n"
    user.stop()
    assert paste(user, "A status bar") == "scheduler down\n"


def test_the_readme_credits_cron_with_catching_up_after_a_short_sleep():
    cells = README.partition("Missed while asleep")[2].split(" - ")
    assert "under 3 h" in cells[2]


def test_only_rsyncs_vanished_files_are_advised_as_a_success():
    files = [*ROOT.glob("docs/*.rst"), *ROOT.glob("examples/*.*")]
    text = README + "".join(file.read_text() for file in files)
    assert set(re.findall(r"success.exit.codes?[ =\[]+(\d+)", text)) == {"24"}


def find_command(text, start):
    return re.search(rf"boss-sched {start} (\\\n|.)+", text)[0]


def test_the_readmes_first_screen_can_be_pasted(user):
    first_screen = "\n".join(README.splitlines()[:24])
    commands = re.findall(r"(?m)^    (\w.*?)(?: +#.*)?$", first_screen)
    assert commands[0] == "pipx install ."
    assert commands[-2:] == ["make run", "make test"]
    before = set(user.user_home.iterdir())
    assert "success" in shell(user, "\n".join(commands[2:4]))
    assert set(user.user_home.iterdir()) == before


def test_the_readme_does_not_take_an_empty_mount_point_for_the_disk(user):
    shell(user, find_command(README, "add --name backup"))
    (user.user_home / "usb").mkdir()
    assert not may_start(user, "backup")
    (user.user_home / "usb/repo").mkdir()
    assert may_start(user, "backup")


# The backups, with the real restic.

# An empty repository, whose password is "sesame". Its key has the smallest scrypt
# parameters. With a key from "restic init", each command takes half a second to start.
EMPTY_REPOSITORY = Path(__file__).with_name("restic_repository")


@pytest.fixture
def restic(user):
    """A function that runs restic on the recipes' repository, which doesn't exist yet.

    The user's Documents is a symlink, to a directory with one file.
    """
    if not shutil.which("restic"):
        pytest.skip("needs restic")
    (user.programs / "restic").unlink()
    (user.user_home / "Documents").rename(user.user_home / "elsewhere")
    (user.user_home / "Documents").symlink_to("elsewhere")
    (user.user_home / "Documents/letter").write_text("Dear reader")
    (user.user_home / ".restic-password").write_text("sesame")
    start = re.search(r"``(restic -r .*) init``", PAGE)[1]
    return lambda words: shell(user, f"{start} {words}")


def create_repository(user):
    """Do what ``restic init`` does, but quickly."""
    repository = shutil.copytree(EMPTY_REPOSITORY, user.user_home / "usb/repo")
    for name in ("data", "index", "locks", "snapshots"):
        (repository / name).mkdir()


@pytest.mark.parametrize("source", ["README", "add --help", "update --help", "JSON"])
def test_each_backup_that_is_shown_saves_the_files(user, restic, source):
    if source == "README":
        restic("init")  # One case is enough to try the manual's slow first step.
    else:
        create_repository(user)
    if source == "JSON":
        job = json.dumps(NIGHTLY_JSON | {"id": "backup"})
        shell(user, f"echo '{job}' | boss-sched add --file -")
    else:
        text = user.cli("add", "--help").stdout if source == "add --help" else README
        shell(user, find_command(text, "add --name backup"))
    if source == "update --help":
        text = user.cli("update", "--help").stdout
        shell(user, find_command(text, "update backup --clear"))
    run(user, "backup")
    assert restic("dump latest /letter") == "Dear reader"


@pytest.mark.parametrize("words", [("backup", "--stdin"), ("key", "passwd")])
def test_the_recipes_go_on_after_a_run_was_killed(user, restic, words):
    """Both commands wait for stdin. The second holds the same lock as a prune."""
    create_repository(user)
    paste(user, "A backup to a disk that comes and goes")
    paste(user, "A weekly prune and check after the backup")
    locks = user.user_home / "usb/repo/locks"
    argv = ["restic", "-r", locks.parent, "-p", user.user_home / ".restic-password"]
    killed = user.spawn([*argv, *words], stdin=subprocess.PIPE)
    wait_for(lambda: any(len(lock.name) == 64 for lock in locks.iterdir()))
    killed.kill()
    killed.communicate()
    run(user, "backup")
    assert user.history("prune", at_least=1)[0]["status"] == "success"
    assert user.history("check", at_least=1)[0]["status"] == "success"
    assert restic("dump latest /letter") == "Dear reader"


def test_a_download_with_the_wrong_checksum_is_not_installed(user):
    page = (ROOT / "docs" / "install.rst").read_text()
    script = re.search(r"    shasum (.+\n)+", page)[0]
    stand_in(user, "shasum", "exit 1")
    stand_in(user, "tar", "touch boss-sched")
    subprocess.run(["sh", "-c", script], env=user.env, cwd=user.root, timeout=60)
    assert not (user.user_home / ".local/bin/boss-sched").exists()


def test_output_is_shown_on_the_desktop_only_when_there_is_some(user):
    paste(user, "Show a job's output on the desktop")

    def run_and_await_hook(script):
        user.install("df", script)
        run(user, "full-disks")
        outcome = wait_for(lambda: user.state("full-disks")["last_hook"]["outcome"])
        assert outcome["status"] == "success", outcome

    run_and_await_hook("echo disk 100 20 80 20% /")
    assert not (user.user_home / "calls").exists()
    user.install("notify-send", 'printf "%s\\n" "$*" >> ~/calls')
    run_and_await_hook(r"printf '%s\377\n' 'disk 100 95 5 95% /<a&\b'")
    assert user.lines("calls") == [
        r"-t 0 -- full-disks disk 100 95 5 95% /&lt;a&amp;\\b"
    ]


def test_work_runs_at_low_priority(user):
    stand_in(user, "ionice", 'shift 2; exec "$@"')
    stand_in(user, "taskpolicy", 'shift; exec "$@"')
    stand_in(user, "recollindex", "ps -o nice= -p $$")
    paste(user, "Running at low priority")
    assert run(user, "search-index").strip() == "19"
    run(user, "search-index-mac")
    assert "taskpolicy -b recollindex" in user.lines("calls")


@pytest.mark.parametrize("state", range(5))
def test_work_waits_for_a_connection_that_is_not_metered(user, state):
    """NetworkManager's states are unknown, yes, no, guessed yes and guessed no."""
    stand_in(user, "busctl", f"echo u {state}")
    paste(user, "Avoiding a metered connection")
    assert may_start(user, "upload") == (state in (2, 4))
