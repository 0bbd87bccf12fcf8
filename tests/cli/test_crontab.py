import getpass
import json
import subprocess

import pytest

from bosssched.cli.crontab import Importer
from bosssched.errors import SchedulerError

TABLE = "# für später\nWHO = me\n\n15 3 * * sat tidy --all\n@weekly report\n"


def read(text, system=False):
    importer = Importer("UTC", system)
    importer.read(text if isinstance(text, bytes) else text.encode())
    return importer


def output_of(text):
    [job] = read(text).jobs
    return subprocess.check_output(
        job["command"], env=job["env"], stdin=subprocess.DEVNULL, text=True
    )


def test_a_line_becomes_a_job_that_runs_as_under_cron():
    [job] = read("  15\t3 * *  sat   tidy --all  ").jobs
    assert job.pop("id").startswith("tidy-")
    assert job == {
        "name": "tidy --all",
        "schedule": {"kind": "cron", "expr": "15 3 * * sat", "tz": "UTC"},
        "command": ["/bin/sh", "-c", "tidy --all"],
        "env": {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"},
        "timeout_seconds": 86_400,
        "max_consecutive_failures": 0,
    }


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.replace("\n", "\r\n").encode(),
        TABLE.replace("\n", " \t\n").encode(),
        TABLE.rstrip().encode(),
        TABLE.encode("utf-8-sig"),
        TABLE.encode("latin-1"),
    ],
)
def test_a_crontab_reads_the_same_however_it_was_saved(saved):
    importer = read(saved)
    assert (importer.jobs, importer.remarks) == (read(TABLE).jobs, [])


@pytest.mark.parametrize(
    "setting, value",
    [
        ("V = a b  ", "a b"),
        ("V=' a '", " a "),
        ("""'V'="it's\"""", "it's"),
        ("V=", ""),
        ("V=$HOME # 5%", "$HOME # 5%"),
    ],
)
def test_a_value_is_taken_as_it_stands(setting, value):
    assert output_of(f"{setting}\n@daily printenv V") == value + "\n"


def test_a_setting_holds_for_later_lines_only():
    before, after = read("@daily a\nSHELL=/bin/zsh\nHOME=/srv\n@daily b").jobs
    assert (before["command"][0], before.get("cwd")) == ("/bin/sh", None)
    assert (after["command"][0], after["cwd"]) == ("/bin/zsh", "/srv")


def test_cron_tz_sets_the_zone_and_tz_does_not():
    text = "TZ=Cuba\n@daily a\nCRON_TZ=Iran\n@daily b\nCRON_TZ=\n@daily c"
    assert [job["schedule"]["tz"] for job in read(text).jobs] == ["UTC", "Iran", "UTC"]


@pytest.mark.parametrize(
    "command, output",
    [
        ("cat%one%%two", "one\n\ntwo\n"),
        ("cat%one%", "one\n"),
        ("cat%", ""),
        (r"cat%5\% \n '$0' `id` ", "5% \\n '$0' `id` \n"),
        (r"printf '\%s' 'a\b'", "a\\b"),
        (r"printf \%s \\%input", "\\"),
        ("echo a # to the shell", "a\n"),
    ],
)
def test_percent_starts_stdin(command, output):
    assert output_of(f"@daily {command}") == output


def test_ids_stay_when_other_lines_are_edited():
    edited = "@hourly tidy --all\n" + TABLE.replace("WHO = me", "CRON_TZ=Iran")
    before, after = ([job["id"] for job in read(t).jobs] for t in (TABLE, edited))
    assert after[1:] == before


def test_a_repeated_line_is_a_job_of_its_own():
    first, second = read("@daily a\n@daily a").jobs
    assert second["id"] == first["id"] + "-2"


@pytest.mark.parametrize(
    "line, cause",
    [
        ("@reboot up", "@reboot has no equal"),
        ("5~20 1 * * * a", "random time"),
        ("* * * * * * a", "no seconds"),
        ("99 * * * * a", "minute"),
        ("0 0 31 6 * a", "never fires"),
        ("@daily", "no command"),
        ("@daily \xa0%input", "no command"),
        ("export A=b", "neither NAME=value nor five fields"),
        ("A='b' c", "closing quote"),
        ("@daily caf\udce9", "not UTF-8"),
    ],
)
def test_a_line_that_cannot_be_a_job_is_named_and_the_rest_go_on(line, cause):
    importer = read(f"\n{line}\n@daily fine".encode(errors="surrogateescape"))
    assert [job["name"] for job in importer.jobs] == ["fine"]
    [(number, remark)] = importer.remarks
    assert (number, importer.left_out) == (2, 1)
    assert remark.startswith("not imported: ")
    assert cause in remark


@pytest.mark.parametrize(
    "text, about",
    [
        ("MAILTO=me\n@daily a", "MAILTO"),
        ("RANDOM_DELAY=9\n@daily a", "RANDOM_DELAY"),
        ("PATH=$HOME/bin\n@daily a", "not expanded"),
        ("-@daily a", "leading '-'"),
        ("@daily -n -q a", "-n -q"),
        ("@daily a & b", "background"),
        ("@daily a &>log", "'&>'"),
        ("@daily date +%s", "stdin"),
        ("@daily a \\", "does not continue"),
        ("0 0 1 * * 5 a", "sixth field"),
        ("@daily root a", "--system"),
    ],
)
def test_what_may_surprise_is_pointed_out(text, about):
    importer = read(text)
    [(number, remark)] = importer.remarks
    assert (number, len(importer.jobs)) == (1, 1)
    assert about in remark


@pytest.mark.parametrize(
    "text",
    [
        "MAILTO=''\n@daily a",
        "@daily a && b >log 2>&1",
        "@daily get 'x?a&b' \"&\" \\& # this & that",
        "@daily a & b & wait",
        "SHELL=/bin/bash\n@daily a &>log",
    ],
)
def test_what_carries_over_draws_no_remark(text):
    assert read(text).remarks == []


def test_a_system_file_gives_only_this_users_lines():
    importer = read(f"@daily {getpass.getuser()}\tours\n@daily other theirs", True)
    assert [job["command"][2] for job in importer.jobs] == ["ours"]
    assert importer.remarks == [(2, "not imported: it belongs to the user 'other'")]


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(SchedulerError, match="limit of 10,000"):
        read("nonsense\n" * 1_000_000)


def test_the_command_prints_jobs_and_says_how_to_retire_the_crontab(cli, tmp_path):
    (tmp_path / "tab").write_text("@reboot a\n@daily echo \x9b")
    done = cli("import-crontab", tmp_path / "tab", "--tz", "local")
    [job] = json.loads(done.stdout)
    assert (job["schedule"]["tz"], job["name"]) == ("Europe/Berlin", "echo \x9b")
    assert "\x9b" not in done.stdout
    for words in ["line 1: ", "1 job converted, 1 line left out", "crontab -r"]:
        assert words in done.stderr


def test_utf_16_is_named(cli, tmp_path):
    (tmp_path / "tab").write_text(TABLE, "utf-16")
    assert "UTF-16" in cli("import-crontab", tmp_path / "tab", "--tz", "UTC").stderr
