import getpass
import subprocess

import pytest

from bosssched.errors import SchedulerError
from bosssched.importers.crontab.lines import CRONIE, DEBIAN, MACOS, CrontabImporter
from bosssched.importers.shared.results import ImportResults
from bosssched.text import UNLIMITED

TABLE = "# für später\nWHO = me\n\n15 3 * * sat tidy --all\n@weekly report\n"


def read(text, system=False, cron=DEBIAN, is_installed=False):
    batch = ImportResults("UTC")
    data = text if isinstance(text, bytes) else text.encode()
    CrontabImporter(batch, "tab", system, cron).import_lines(data, is_installed)
    return batch


def specs(text, **options):
    return [job.spec for job in read(text, **options).jobs.values()]


def output_of(text, **options):
    [job] = specs(text, **options)
    return subprocess.check_output(
        job["command"], env=job["env"], stdin=subprocess.DEVNULL, text=True
    )


def test_a_line_becomes_a_job_that_runs_as_under_cron():
    [job] = specs("  15\t3 * *  sat   tidy --all  ")
    assert job.pop("id").startswith("tidy-")
    assert job == {
        "name": "tidy",
        "schedule": {"kind": "cron", "expr": "15 3 * * sat", "tz": "UTC"},
        "command": ["/bin/sh", "-c", "tidy --all"],
        "env": {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"},
        "max_lateness_seconds": UNLIMITED,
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
    before, after = specs("@daily a\nSHELL=/bin/zsh\nHOME=/srv\n@daily b")
    assert (before["command"][0], before.get("cwd")) == ("/bin/sh", None)
    assert (after["command"][0], after["cwd"]) == ("/bin/zsh", "/srv")


def test_cron_tz_sets_the_zone_and_tz_does_not():
    text = "TZ=Cuba\n@daily a\nCRON_TZ=Iran\n@daily b\nCRON_TZ=\n@daily c"
    assert [job["schedule"]["tz"] for job in specs(text)] == ["UTC", "Iran", "UTC"]


@pytest.mark.parametrize(
    "command, output",
    [
        ("cat%one%%two", "one\n\ntwo\n"),
        ("cat%one%", "one\n"),
        ("cat%", ""),
        (r"cat%5\% \n '$0' `id` ", "5% \\n '$0' `id` \n"),
        (r"printf '\%s' 'a\b'", "a\\b"),
        (r"printf \%s '\\'%input", "\\"),
        ("echo a # to the shell", "a\n"),
    ],
)
def test_percent_starts_stdin(command, output):
    assert output_of(f"@daily {command}") == output


def test_ids_stay_when_other_lines_are_edited():
    edited = "@hourly tidy --all\n" + TABLE.replace("WHO = me", "CRON_TZ=Iran")
    before, after = ([job["id"] for job in specs(t)] for t in (TABLE, edited))
    assert after[1:] == before


def test_a_repeated_line_is_a_job_of_its_own():
    first, second = specs("@daily a\n@daily a")
    assert second["id"] == first["id"] + "-2"


@pytest.mark.parametrize(
    "line, cause",
    [
        ("5~20 1 * * * a", "random time"),
        ("* * * * * * a", "no field for seconds"),
        ("99 * * * * a", "minute"),
        ("0 0 31 6 * a", "never fires"),
        ("@daily", "no command"),
        ("@daily \xa0%input", "no command"),
        ("export A=b", "neither NAME=value nor five time fields"),
        ("0\xa00 * * a", "no-break space"),
        ("A='b' c", "closing quote"),
        ("@daily caf\udce9", "not UTF-8"),
    ],
)
def test_a_line_that_cannot_be_a_job_is_named_and_the_rest_go_on(line, cause):
    importer = read(f"\n{line}\n@daily fine".encode(errors="surrogateescape"))
    assert [job.spec["name"] for job in importer.jobs.values()] == ["fine"]
    [remark] = importer.remarks
    assert importer.left_out_count == 1
    assert remark.startswith("tab: line 2: not imported: ")
    assert cause in remark


@pytest.mark.parametrize(
    "text, about",
    [
        ("RANDOM_DELAY=9\n@daily a", "RANDOM_DELAY"),
        ("PATH=$HOME/bin\n@daily a", "not expanded"),
        ("-@daily a", "leading '-'"),
        ("@daily -n a", "-n does not carry over: you are notified of failures"),
        ("@daily -q a", "-q does not carry over: every run is recorded"),
        ("*/7 * * * * a", "not an even interval"),
        ("CRON_TZ=Iran\n@daily a", "Debian's cron ignores"),
        ("@daily @AppleNotOnBattery a", "on battery too"),
        ("@daily date +%s", "stdin"),
        ("@daily a \\", "does not continue"),
        ("0 0 1 * * 5 a", "the sixth is taken as"),
        ("@daily root a", "--system"),
        ("@daily a > b &> c && d", "a failure would go unnoticed"),
        ("@daily /bin/sh -c 'a &> b'", "a failure would go unnoticed"),
    ],
)
def test_what_may_surprise_is_pointed_out(text, about):
    importer = read(text)
    [remark], [job] = importer.remarks, importer.jobs.values()
    assert remark.startswith("tab: line 1: ")
    assert about in remark
    assert about in " ".join(job.comments + job.remarks)


@pytest.mark.parametrize(
    "text",
    [
        "MAILTO=''\n@daily a",
        "@daily a && b >log 2>&1",
        "@daily get 'x?a&b' \"&\" \\& # this & that",
        "@daily a & b",
        "@daily a &>log",
        "@daily a > b &>log",
        "@daily sh -c 'a' &>log",
        "@daily bash -c 'a &>log'",
        "SHELL=/bin/bash\n@daily a &>log",
    ],
)
def test_what_carries_over_draws_no_remark(text):
    assert read(text).remarks == []


def test_a_system_file_gives_only_this_users_lines():
    importer = read(f"@daily {getpass.getuser()}\tours\n@daily other theirs", True)
    assert [job.spec["command"][2] for job in importer.jobs.values()] == ["ours"]
    assert importer.remarks == [
        "tab: line 2: not imported: it belongs to the user 'other'"
    ]


def test_a_file_past_the_limit_is_refused():
    with pytest.raises(SchedulerError, match="limit of 10,000"):
        read("nonsense\n" * 1_000_000)


@pytest.mark.parametrize(
    "line, job_id",
    [
        ("15 3 * * sat tidy --all", "tidy-ff9f99"),
        (
            "@daily PW=x /opt/My_Tool.v2.long-name -a && ./Db_Dump.sh > log",
            "db_dump.sh-ce8974",
        ),
        ("@daily test -e flag && work &", "work-b5945d"),
        ("@hourly echo a\\\\b%in", "echo-b49376"),
        ("@daily @AppleNotOnBattery sync", "sync-773795"),
        ("@daily ... é", "job-44689b"),
    ],
)
def test_an_id_keeps_the_hash_that_version_0_2_gave_it(line, job_id):
    assert [*read(line).jobs] == [job_id]


@pytest.mark.parametrize(
    "command, name",
    [
        ("PGPASSWORD=secret pg_dump db", "pg_dump"),
        ("A='two secret' B=$(cat my secret) /opt/dump -p secret", "dump"),
        ("curl 'https://x/?a&&secret'", "curl"),
        ("cd /secret && export A=b; '/my tools/sync' secret", "sync"),
        ("[ -d secret ] && (cd x; make secret)", "make"),
        ("(cd x && make secret) > log", "make"),
    ],
)
def test_the_name_holds_no_argument(command, name):
    [job] = specs(f"@daily {command}")
    assert job["name"] == name


def test_reboot_runs_at_boot_for_as_long_as_it_likes():
    [job] = specs("@reboot serve")
    assert (job["schedule"], job["at_boot"]) == ({"kind": "never"}, True)
    assert job["timeout_seconds"] == job["overdue_after_seconds"] == UNLIMITED


def test_the_comment_right_above_a_line_goes_with_it():
    text = (
        "# help\n# m h dom mon dow command\n# one\n#\n# two\n@daily a\n# x\n\n@daily b"
    )
    assert [job.comments for job in read(text).jobs.values()] == [["one", "two"], []]


def test_a_job_that_is_commented_out_is_no_comment_on_the_next():
    [job] = read("# old\n#5 */2 * * * old\n# 2 new ones\n@daily a").jobs.values()
    assert job.comments == ["2 new ones"]


@pytest.mark.parametrize("cron, output", [(DEBIAN, "a\\b"), (CRONIE, "a\\\\b")])
def test_a_doubled_backslash_follows_the_cron_and_is_remarked_on(cron, output):
    line = r"@daily printf \%s 'a\\b'"
    assert output_of(line, cron=cron) == output
    assert len(read(line, cron=cron).remarks) == 1


def test_cronie_has_a_longer_path():
    assert output_of("@daily echo $PATH", cron=CRONIE).endswith(":/usr/sbin:/sbin\n")


def test_a_program_that_only_another_path_has_is_pointed_out(
    home, stand_in, monkeypatch
):
    stand_in("tool", "")
    monkeypatch.setenv("PATH", str(home / "bin"))
    [remark] = read("@daily tool").remarks
    assert "'tool' is not on the job's PATH" in remark


@pytest.mark.parametrize("power, output", [("AC", "ran\n"), ("Battery", "")])
def test_macos_runs_a_marked_line_only_on_mains(home, stand_in, run, power, output):
    stand_in("pmset", f"echo Now drawing from {power} Power")
    text = f"PATH={home}/bin:/usr/bin:/bin\n@daily @AppleNotOnBattery echo ran"
    [job] = specs(text, cron=MACOS)
    done = run(job)
    assert done.stdout == output
    assert done.returncode == (0 if output else job["skip_exit_code"])


def test_a_guard_may_stay_false_for_any_time():
    [job] = specs("@daily command -v tidy && tidy")
    assert job["overdue_after_seconds"] == UNLIMITED


def test_a_server_that_a_script_starts_at_boot_is_waited_for(home, stand_in):
    stand_in("start", "(sleep 0.05; touch ~/served) >/dev/null 2>&1 &")
    [job] = specs("@reboot ~/bin/start")
    subprocess.run(job["command"], check=True)
    assert (home / "served").exists()


def test_a_line_that_suits_no_other_home_says_so(home):
    jobs = read(f"@daily {home}/a\n@daily ~/a\n@daily {home}2/a").jobs.values()
    assert [len(job.comments) for job in jobs] == [1, 0, 0]


@pytest.mark.parametrize(
    "text, is_installed, advice",
    [
        ("@daily a", True, "touch ~/crontab.old"),
        ("@daily a\n5~9 * * * * b\n@daily c", True, "comment out lines 1, 3 of tab"),
        ("@daily a", False, "comment out line 1 of tab"),  # It may be only a part.
    ],
)
def test_advice_stops_only_what_was_imported(text, is_installed, advice):
    [line] = read(text, is_installed=is_installed).retirement_steps
    assert line.startswith(advice)


def test_removing_the_crontab_twice_keeps_a_private_copy(home, stand_in, run):
    stand_in("crontab", "case $1 in -l) cat ~/table ;; -r) rm ~/table ;; esac")
    (home / "table").write_text(TABLE)
    [line] = read(TABLE, is_installed=True).retirement_steps
    paste = {"command": ["/bin/sh", "-c", f"umask 022; PATH=~/bin:$PATH; {line}"]}
    assert [run(paste).returncode for _ in range(2)] == [0, 1]
    assert not (home / "table").exists()
    assert (home / "crontab.old").read_text() == TABLE
    assert (home / "crontab.old").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "command",
    [
        *("KEY='one two' dump", 'KEY="one two three" dump', r"KEY=one\ two dump"),
        *("KEY=${X:-one two three} dump", "KEY=$(echo two) dump", "KEY=`a b` dump"),
        *("KEY='one&&two' dump", "KEY='one two#1' dump", "dump -p'one&&two' db"),
        'KEY="$(pass show "one two three")" dump',
        "KEY=$(a $(b; c) one) dump $(d) two",
        *("cd /&&dump", "sh -c 'cd / && dump'", "( dump )", "(cd / && dump)"),
        *('bash -lc "cd /; dump"', "{ date; dump; } >> log 2>&1", "> log dump"),
        "test -x /bin/ls && if [ -d /mnt ]; then ./dump; else echo no; fi",
        r"if [ $(date +\%u) -gt 5 ]; then dump; fi",
        r"[[ $(date +\%d) == 01 && -d /mnt ]] && dump",
        *("dump https://a/?b=1&one", "dump http://a/b?c;one", "KEY=a&one dump"),
        *("mount /a && dump && umount /a", "dump > a && find . -delete", "$dump"),
        *("systemctl stop a; dump; systemctl start a", "cronic php -q dump"),
        "if ./is-home; then dump; fi",
        "for db in one two; do dump $db; done",
        "case $(hostname) in one) dump ;; esac",
        "pushd /srv >/dev/null && ./dump && popd",
        *("timeout -s INT 90 dump", "/usr/bin/flock -n /tmp/one nice -n 9 dump"),
        *("flock /tmp/one -c 'cd / && dump'", "env A='one two' nohup dump &"),
        *(". ~/.profile; exec dump", r"sleep $((RANDOM \% 60)) && dump"),
        *("pgrep one || dump", "ps ax | grep -q one || dump", "dump || alert"),
        *("dump | compress > one", "echo one | dump", "dump; report"),
        *("dump && curl -fsS https://example.org/one", "mkdir -p a && dump && mv a b"),
        *('"$HOME"/bin/dump', "python3 -u $HOME/dump", "$(dirname a)/dump"),
    ],
)
def test_the_id_names_the_program_that_does_the_work(command):
    [job] = read(f"@daily {command}").jobs.values()
    assert (job.spec["name"], job.spec["id"][:-6]) == ("dump", "dump-")
    assert [text for text in job.remarks if "PATH" not in text] == []


@pytest.mark.parametrize(
    "command", ["$(which a) one", "'curl example.org/one'", "A=one", "sh -c ''", "'one"]
)
def test_a_line_with_no_clear_program_is_just_a_job(command):
    assert specs(f"@daily {command}")[0]["name"] == "job"


def test_part_of_an_address_does_not_outrank_its_program():
    assert specs("@daily curl http://a/?b=1&secret")[0]["name"] == "curl"
