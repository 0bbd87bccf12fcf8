"""``edit``, with shell scripts for editors."""

import re
import stat
from pathlib import Path

from tests.e2e.harness import EXECUTABLE


def edit(sandbox, script, *words, stdin=None):
    """Run ``edit`` with *script* as the editor, and return the CompletedProcess.

    In the script, ``change`` edits the file with sed, and ``other`` runs boss-sched.
    """
    editor = sandbox.root / "my editor"
    editor.write_text(
        f'#!/bin/sh\nfile="$2"; cp "$file" shown\nother() {{ "{EXECUTABLE}" "$@"; }}\n'
        'change() { sed "$1" "$file" > new && mv new "$file"; }\n' + script
    )
    editor.chmod(0o755)
    env = {"VISUAL": f"'{editor}' --wait", "EDITOR": "false"}
    return sandbox.cli("edit", *words, env=env, stdin=stdin)


def read_shown_text(sandbox):
    return (sandbox.root / "shown").read_text()


def get_timeouts(sandbox):
    return {spec["id"]: spec["timeout_seconds"] for spec in sandbox.ask("export")}


def read_kept_draft(done):
    assert done.returncode == 1
    return Path(re.search(r"is kept.*: (\S+)", done.stderr)[1]).read_text()


def test_an_empty_home_gets_an_example_that_works(daemon):
    done = edit(daemon, r"change '/^# \[jobs/,$s/^# //'")
    assert done.stdout.startswith("+ backup\n"), done.stderr


def test_comments_are_there_the_next_time_and_private(daemon):
    for job_id in "ab":
        daemon.add(id=job_id, timeout_seconds=5)
    edit(daemon, """change 's/"5s"/7  # Quick./'""")
    edit(daemon, """echo '# Last.' >> "$file" """, "a")
    assert "jobs.b" not in read_shown_text(daemon)
    daemon.ask("update", id="b", changes={"timeout_seconds": 60})
    assert edit(daemon, "").stdout == "no job was changed\n"
    assert re.findall(r".*#.*", read_shown_text(daemon)) == [
        "timeout = 7  # Quick.",
        "# Last.",
    ]
    assert 'timeout = "1m"' in read_shown_text(daemon)
    [file] = (daemon.home / "edit").iterdir()
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_what_another_client_did_meanwhile_stays(daemon):
    daemon.add(id="a", timeout_seconds=5)
    daemon.add(id="b")
    meanwhile = "other update b --timeout 9; other add --name c --by-hand -- true"
    assert edit(daemon, f"{meanwhile}; change s/5s/6s/").returncode == 0
    assert get_timeouts(daemon) == {"a": 6, "b": 9, "c": 86_400}


def test_a_clash_is_refused(daemon):
    daemon.add(id="a", timeout_seconds=5)
    done = edit(daemon, "other update a --timeout 9; change s/5s/6s/")
    assert "job 'a' was changed by something else in the meantime" in done.stderr
    assert '"6s"' in read_kept_draft(done)
    assert get_timeouts(daemon) == {"a": 9}


def test_an_edit_with_a_mistake_can_be_taken_up_again(daemon):
    daemon.add(id="a", timeout_seconds=5)
    done = edit(daemon, "change s/5s/6x/")
    assert "job 'a': timeout: '6x' is not a duration" in done.stderr
    assert "edit --resume" in edit(daemon, "").stderr
    assert edit(daemon, "change s/6x/6s/", "--resume").returncode == 0
    assert get_timeouts(daemon) == {"a": 6}
    assert "no unapplied edit" in edit(daemon, "", "--resume").stderr


def test_nothing_is_lost_when_the_editor_or_the_daemon_goes(daemon):
    daemon.add(id="a", timeout_seconds=5)
    assert '"6s"' in read_kept_draft(edit(daemon, "change s/5s/6s/; exit 1"))
    daemon.stop()
    assert '"7s"' in read_kept_draft(edit(daemon, "change s/6s/7s/", "--resume"))
    daemon.start()
    edit(daemon, "", "--resume")
    assert get_timeouts(daemon) == {"a": 7}


def test_removing_a_job_needs_a_yes(daemon):
    daemon.add(id="a")
    for answer in ("", "\n", "n\n"):
        assert edit(daemon, "change d", stdin=answer).returncode == 1
        assert get_timeouts(daemon) == {"a": 600}
    assert edit(daemon, "change d", stdin="y\n").stdout.startswith("- a\n")
    assert get_timeouts(daemon) == {}


def test_deleting_the_line_that_disables_a_job_enables_it(daemon):
    daemon.add(enabled=False)
    edit(daemon, "change /^disabled/d")
    assert daemon.ask("get", id="job")["spec"]["enabled"]
