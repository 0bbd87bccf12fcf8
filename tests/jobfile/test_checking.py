"""``apply --check``, which validates files with no daemon."""

import json
import os
from pathlib import Path

import pytest

JOB = '[jobs.a]\ncommand = "true"\n'
DAILY = JOB + 'every = "day"\n'


@pytest.fixture
def check(cli, tmp_path, monkeypatch):
    """Writes each text to a file, and checks those files."""
    monkeypatch.chdir(tmp_path)

    def run(*texts, options=()):
        names = [f"file{number}" for number, _ in enumerate(texts, 1)]
        for name, text in zip(names, texts, strict=True):
            Path(name).write_text(text)
        return cli("apply", "--check", *options, *names)

    return run


@pytest.mark.parametrize(
    "text",
    [
        DAILY + 'cwd = "/no/such/directory"',
        DAILY + 'wait_for = "/no/such/program"',
        JOB + 'at = "2091-03-25 02:30"',  # Berlin's clocks skip this time.
        JOB + 'every = "2 weeks"\nat = "17:00"\nfrom = 2091-03-01',
        'notify = "no-such-program"\n' + DAILY,
        '{"name": "a", "command": ["x"], "schedule": {"kind": "never"}, "cwd": "/no"}',
    ],
)
def test_what_depends_on_the_machine_is_ignored(check, text):
    done = check(text)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout == "1 job checked, and no errors found.\n"
    assert os.listdir(Path.home()) == []


@pytest.mark.parametrize(
    "text, error",
    [
        ("[jobs.a", "file1: "),
        (DAILY + "timout = 5", "file1: job 'a': unknown key 'timout'"),
        (DAILY + "timeout = 0", "file1: job 'a': timeout: must be above 0"),
        (DAILY + 'tz = "Mars"', "file1: job 'a': tz: unknown time zone"),
        (JOB + 'cron = "61 * * * *"', "file1: job 'a': cron: bad minute"),
        (
            DAILY + 'on_failure = "A=/b c"',
            "file1: job 'a': on_failure: must start with",
        ),
        (JOB + 'after = "a"', "file1: job 'a': after: "),
        (JOB + 'after = "b"\nat_boot = true', "file1: job 'a': at_boot: "),
        ('notify = ["A=1", "x"]\n' + DAILY, "notify must start with a program"),
        ('[{"name": "a", "command": []}]', "bad job: 'a' (number 1)"),
    ],
)
def test_an_error_is_reported_as_apply_would(check, text, error):
    done = check(text)
    assert (done.returncode, done.stdout) == (1, "")
    assert error in done.stderr


def test_the_errors_of_all_files_are_reported_together(check):
    bad_cron = '[jobs.b]\ncommand = "true"\ncron = "61 * * * *"'
    done = check(DAILY + "timout = 5", bad_cron, DAILY)
    for part in ("file1: job 'a'", "file2: job 'b'", "in both file1 and file3"):
        assert part in done.stderr


def test_an_upstream_job_in_no_file_is_an_error_only_with_prune(check):
    follower = '[jobs.b]\ncommand = "true"\nafter = "a"\nonce_per = "week"'
    assert check(DAILY, follower, options=["--prune"]).returncode == 0
    result = json.loads(check(follower, options=["--json"]).stdout)
    assert result["jobs"] == 1
    [warning] = result["warnings"]
    assert "after 'a', which is in none of these files" in warning
    assert "no such job 'a'" in check(follower, options=["--prune"]).stderr
