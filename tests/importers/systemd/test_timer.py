import pytest

from bosssched.importers.shared.draft import SKIP_EXIT_CODE
from bosssched.importers.shared.results import ImportResults
from bosssched.importers.sources import import_files
from bosssched.text import UNLIMITED

# A Mac's nice does not tell, and its ps does not pad as Linux's does.
NICENESS = "sh -c 'echo $$(/bin/ps -o nice= -p $$$$)'"
SHOW = "/usr/bin/printf [%%s]"


@pytest.fixture
def units(tmp_path):
    """Writes units, and imports one."""

    def units(files, name):
        for path, text in files.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_bytes(text.encode())
        batch = ImportResults("local")
        import_files(batch, [str(tmp_path / name)], has_user_column=False)
        return batch

    return units


@pytest.fixture
def pair(units):
    def pair(service="ExecStart=/usr/bin/true", timer="OnCalendar=daily", unit=""):
        files = {
            "tidy.timer": f"[Timer]\n{timer}\n[Install]\nWantedBy=timers.target\n",
            "tidy.service": f"[Unit]\n{unit}\n[Service]\nType=oneshot\n{service}\n",
        }
        return units(files, "tidy.timer")

    return pair


def test_a_timer_and_its_service_are_one_job(pair, home):
    (home / "work").mkdir()
    batch = pair(
        "ExecStart=%h/bin/tidy --in %T\nWorkingDirectory=%h/work\n"
        'Environment="A=b c" D=%N\nTimeoutStartSec=1h 30min\nTimeoutStopSec=45\n'
        "SuccessExitStatus=1 TEMPFAIL",
        "OnCalendar=Mon 4:30\nPersistent=true",
        "Description=Tidy up",
    )
    assert batch.jobs["tidy"].spec == {
        "id": "tidy",
        "name": "tidy",
        "schedule": {"kind": "cron", "expr": "30 4 * * 1", "tz": "local"},
        "command": ["~/bin/tidy", "--in", "/tmp"],
        "cwd": "~/work",
        "env": {"A": "b c", "D": "tidy"},
        "success_exit_codes": [1, 75],
        "timeout_seconds": 5400,
        "kill_grace_seconds": 45,
        "max_lateness_seconds": UNLIMITED,
        "max_consecutive_failures": 0,
    }
    assert (batch.jobs["tidy"].comments, batch.remarks) == (["Tidy up"], [])
    assert [*batch.timer_retirement.build_commands()] == [
        "systemctl --user disable --now tidy.timer"
    ]


def cron(expr):
    return {"kind": "cron", "expr": expr, "tz": "local"}


@pytest.mark.parametrize(
    "timer, schedule, at_boot, about",
    [
        (
            "OnBootSec=0\nOnUnitActiveSec=1.5h",
            {"kind": "every", "seconds": 5400},
            True,
            None,
        ),
        ("OnActiveSec=2min", {"kind": "never"}, True, None),
        (
            "OnBootSec=0\nOnUnitInactiveSec=90",
            {"kind": "every", "seconds": 90},
            True,
            None,
        ),
        ("OnUnitActiveSec=1w", {"kind": "every", "seconds": 604_800}, None, "by hand"),
        ("OnBootSec=0\nOnCalendar=\nOnCalendar=hourly", cron("0 * * * *"), None, None),
        (
            "OnCalendar=3:00\nOnUnitActiveSec=1d",
            cron("0 3 * * *"),
            None,
            "no longer every 1d",
        ),
        (
            "OnCalendar=3:00\nOnUnitActiveSec=7h",
            {"kind": "every", "seconds": 25_200},
            None,
            "every 7h, and no longer at its calendar times",
        ),
    ],
)
def test_monotonic_timers(pair, timer, schedule, at_boot, about):
    job = pair(timer=timer).jobs["tidy"]
    assert (job.spec["schedule"], job.spec.get("at_boot")) == (schedule, at_boot)
    assert [about in remark for remark in job.remarks] == [True] * bool(about)


@pytest.mark.parametrize(
    "before", ["", "ExecStartPre=/usr/bin/true\n"], ids=["argv", "script"]
)
@pytest.mark.parametrize(
    "arguments, output",
    [
        (r"""'a b' "c 'd'" --e="f g" '' """, "[a b][c 'd'][--e=f g][]"),
        (r"a\sb \x41 \303\251 \\ \q \; ';'", r"[a b][A][é][\][\q][;][;]"),
        ("a \\\n# skipped\n  b # kept", "[a][b][#][kept]"),
        ("100%% 5%-off > * ~/x `id`", "[100%][5%-off][>][*][~/x][`id`]"),
        ("$TWO ${TWO} x$TWO $$TWO", "[a b][c]['a b' c][x$TWO][$TWO]"),
        ("$UNSET ${UNSET} ${TWO:-x}", "[][${TWO:-x}]"),
        ("${HOME}/x %h/y", "[HOME/x][HOME/y]"),
        ("-p${TOKEN}", "[-p* $x]"),
    ],
)
def test_arguments_are_those_that_systemd_would_give(
    pair, run, home, before, arguments, output
):
    env = """Environment="TWO='a b' c" "TOKEN=* $x"\n"""
    spec = pair(f"{env}{before}ExecStart={SHOW} {arguments}").jobs["tidy"].spec
    assert run(spec).stdout == output.replace("HOME", str(home))
    assert "* $x" not in str(spec["command"])


@pytest.mark.parametrize(
    "service, output, code",
    [
        ("ExecStartPost=echo 3\nExecStart=echo 2\nExecStartPre=echo 1", "1\n2\n3\n", 0),
        ("ExecStart=echo 1 ; echo a\\\\tb", "1\na\\tb\n", 0),
        ("ExecStart=false\nExecStartPost=echo 2", "", 1),
        ("ExecStart=-false\nExecStart=echo 2", "2\n", 0),
        ("ExecStart=-false", "", 0),
        ("ExecStart=false\nExecStart=\nExecStart=:echo ${A}", "${A}\n", 0),
        ("ExecStart=@/bin/echo name 1", "1\n", 0),
        ("ExecCondition=false\nExecStart=echo 1", "", SKIP_EXIT_CODE),
        ("ExecCondition=sh -c 'exit 255'\nExecStart=echo 1", "", 255),
        ("SuccessExitStatus=1\nExecStart=false\nExecStartPost=echo 2", "2\n", 0),
        ("SuccessExitStatus=1\nExecStart=sh -c 'exit 9'\nExecStartPost=echo 2", "", 9),
        ("SuccessExitStatus=1\nExecStartPre=false\nExecStart=echo 2", "2\n", 0),
        ("SuccessExitStatus=1\nExecStart=echo 2\nExecStartPost=false", "2\n", 0),
        ("SuccessExitStatus=1\nExecCondition=false\nExecStart=echo 2", "2\n", 0),
        ("SuccessExitStatus=9\nExecCondition=false\nExecStart=a", "", SKIP_EXIT_CODE),
        ("SuccessExitStatus=9\nExecCondition=sh -c 'exit 255'\nExecStart=a", "", 255),
        ("SuccessExitStatus=9\nExecStartPre=false\nExecStart=echo 2", "", 1),
        (f"Nice=19\nExecStart={NICENESS}", "19\n", 0),
        (f"Nice=19\nEnvironment=PATH=/opt:$PATH\nExecStart={NICENESS}", "19\n", 0),
        (f"Nice=19\nEnvironment=PATH=%h/bin\nExecStart={NICENESS}", "19\n", 0),
        ("Environment=PATH=/opt\nExecStart=echo 1\nExecStart=echo 2", "1\n2\n", 0),
        ("Nice=19\nExecStart=%h/bin/niceness", "19\n", 0),
        ("Nice=19\nEnvironment=HOME=/\nExecStart=%h/bin/niceness", "19\n", 0),
    ],
)
def test_steps(pair, run, stand_in, service, output, code):
    stand_in("niceness", "echo $(/bin/ps -o nice= -p $$)")
    done = run(pair(service).jobs["tidy"].spec)
    assert (done.stdout, done.returncode) == (output, code)


def test_an_environment_file_is_read_at_each_run_and_never_run(pair, run, home):
    spec = (
        pair(
            "Environment=A=old\nEnvironmentFile=-%h/none\nEnvironmentFile=%h/my env\n"
            f"ExecStart={SHOW} ${{A}} ${{B}} ${{C}} $D ${{E}}"
        )
        .jobs["tidy"]
        .spec
    )
    assert run(spec).returncode != 0
    (home / "my env").write_text(
        "# it's\n; A=no\n A = two words\nB='$(id) \\'\n"
        'export C=no\nC="a&b=="\nD=* y\nE=$A'
    )
    assert run(spec).stdout == "[two words][$(id) \\][a&b==][*][y][$A]"


@pytest.mark.parametrize("end", ["\n", "\r\n", " \t\r\n"])
def test_an_environment_file_reads_the_same_however_it_was_saved(pair, run, home, end):
    lines = ['A="a b "', "B\t=  'é'", "C=it's", "", "name=", "line=1"]
    (home / "env").write_bytes("".join(line + end for line in lines).encode())
    shown = "${A} ${B} ${C} ${name} ${line}"
    batch = pair(f"EnvironmentFile=%h/e*\nExecStart={SHOW} {shown}")
    assert run(batch.jobs["tidy"].spec).stdout == "[a b ][é][it's][][1]"
    assert batch.remarks == []


@pytest.mark.parametrize(
    "value", ['"secret\nmore"', r'"a\"secret"', "secret\\\nmore", "'secret' # why"]
)
def test_an_environment_file_that_would_be_misread_is_named(pair, home, value):
    (home / "env").write_text(f"A=1\nB={value}\n")
    batch = pair("EnvironmentFile=%h/env\nExecStart=/usr/bin/true")
    [remark] = batch.remarks
    assert "line 2 of" in remark
    assert "secret" not in remark + str(batch.jobs)


@pytest.mark.parametrize(
    "conditions, holds",
    [
        ("ConditionPathExists=%h/a file", True),
        ("ConditionPathExists=!%h/a file", False),
        ("AssertPathIsDirectory=%h/a file", False),
        ("ConditionPathExistsGlob=%h/a f*", True),
        ("ConditionPathExistsGlob=%h/c*", False),
        ("ConditionFileNotEmpty=%h/a file", False),
        ("ConditionDirectoryNotEmpty=%h", True),
        ("ConditionDirectoryNotEmpty=%h/bin", False),
        ("ConditionPathExists=|/nowhere\nConditionPathIsDirectory=|/", True),
        ("ConditionPathExists=/nowhere\nConditionPathIsDirectory=|/", False),
        ("ConditionPathExists=/nowhere\nConditionHost=\nConditionPathExists=/", True),
    ],
)
def test_path_conditions_are_waited_for(pair, run, home, conditions, holds):
    (home / "a file").touch()
    spec = pair(unit=conditions).jobs["tidy"].spec
    assert (run(spec, "wait_for").returncode == 0) == holds


@pytest.mark.parametrize("test", ["PathExists", "DirectoryNotEmpty"])
def test_a_condition_is_tested_whatever_the_jobs_path(pair, run, test):
    batch = pair("Environment=PATH=/opt\nExecStart=/a", unit=f"Condition{test}=/")
    assert run(batch.jobs["tidy"].spec, "wait_for").returncode == 0


@pytest.mark.parametrize(
    "limit, seconds",
    [("TimeoutStartSec=200", 400), ("Type=simple\nRuntimeMaxSec=200", 200)],
)
def test_the_timeout_of_several_commands(pair, limit, seconds):
    job = pair(f"{limit}\nExecStartPre=/a\nExecStart=/b").jobs["tidy"]
    assert job.spec["timeout_seconds"] == seconds
    assert "timed its 2 commands separately" in job.remarks[0]


def test_a_path_from_a_file_hides_no_program(pair, run, home):
    (home / "env").write_text("PATH=/opt\n")
    batch = pair(
        f"EnvironmentFile=%h/env\nNice=19\nExecStartPre=echo\nExecStart={NICENESS}"
    )
    assert run(batch.jobs["tidy"].spec).stdout == "\n19\n"


def test_one_of_a_services_timers_takes_over_its_start_at_boot(tmp_path):
    (tmp_path / "default.target.wants").mkdir()
    (tmp_path / "default.target.wants/s.service").symlink_to("../s.service")
    (tmp_path / "s.service").write_text("[Service]\nExecStart=/a")
    timers = [tmp_path / "a.timer", tmp_path / "b.timer"]
    for timer in timers:
        timer.write_text("[Timer]\nOnUnitActiveSec=1h\nUnit=s.service")
    import_files(
        batch := ImportResults("local"), [*map(str, timers)], has_user_column=False
    )
    assert [job.spec.get("at_boot") for job in batch.jobs.values()] == [True, None]
    assert [job.spec["group"] for job in batch.jobs.values()] == ["a", "a"]
    assert batch.jobs["a"].remarks == []
    assert "job 'a' runs the same service" in batch.jobs["b"].remarks[-1]


def test_a_program_is_the_one_that_systemd_finds(pair, stand_in, home, monkeypatch):
    stand_in("date", "")
    monkeypatch.setenv("PATH", f"{home}/bin:/usr/bin:/bin")
    assert pair("ExecStart=date").jobs["tidy"].spec["command"][0].endswith("/bin/date")
    assert pair("ExecStart=ls").jobs["tidy"].spec["command"] == ["ls"]


@pytest.mark.parametrize(
    "errors, kept", [("", "1\n2\n"), ("StandardError=null", "1\n")]
)
def test_stderr_follows_stdout_into_a_file(pair, run, home, errors, kept):
    command = "ExecStart=sh -c 'echo 1; echo 2 >&2'"
    run(pair(f"StandardOutput=file:%h/a\n{errors}\n{command}").jobs["tidy"].spec)
    assert (home / "a").read_text() == kept


@pytest.mark.parametrize(
    "line, env",
    [
        (r'A=1 "B=x\\ y" C=3', {"A": "1", "B": r"x\ y", "C": "3"}),
        (r"A=1 B=x\ y C=3", {"A": "1"}),
        (r'A=1 "B=x\.y" C=3', {"A": "1"}),
    ],
)
def test_environment_ends_at_an_unknown_escape(pair, line, env):
    job = pair(f"Environment={line}\nExecStart=/a").jobs["tidy"]
    assert (job.spec["env"], bool(job.remarks)) == (env, "C" not in env)


def test_a_timer_that_must_not_catch_up_gets_a_note_that_it_does(pair):
    assert [*pair(timer="OnCalendar=daily\nPersistent=no").minor_settings] == [
        "Persistent=false"
    ]


def test_a_unit_of_no_kind_is_ignored_as_under_systemd(pair):
    job = pair(timer="OnCalendar=daily\nUnit=other").jobs["tidy"]
    assert job.spec["command"] == ["/usr/bin/true"]
    assert "Unit=other is ignored" in job.remarks[0]


@pytest.mark.parametrize(
    "wanted_by, is_enabled, at_boot, is_remarked",
    [
        ("default.target", False, False, False),
        ("default.target", True, True, False),
        ("mnt-usb.mount", False, False, True),
        ("graphical-session.target", True, False, True),
    ],
)
def test_what_else_starts_the_service(
    pair, tmp_path, wanted_by, is_enabled, at_boot, is_remarked
):
    if is_enabled:
        (tmp_path / f"{wanted_by}.wants").mkdir()
        (tmp_path / f"{wanted_by}.wants/tidy.service").symlink_to("../tidy.service")
    batch = pair(f"ExecStart=/a\n[Install]\nWantedBy={wanted_by}")
    job = batch.jobs["tidy"]
    assert job.spec.get("at_boot", False) == at_boot
    assert (
        next(batch.timer_retirement.build_commands()).endswith(
            " tidy.timer tidy.service"
        )
        == at_boot
    )
    assert (f"WantedBy={wanted_by} does not" in "".join(job.remarks)) == is_remarked


def test_a_mount_that_is_required_is_waited_for(pair):
    mount = r"mnt-my\x2ddisk.mount"
    job = pair(unit=f"Requires={mount} a.service\nAfter=b.target {mount}").jobs["tidy"]
    assert job.spec["wait_for"] == ["mountpoint", "-q", "/mnt/my-disk"]
    assert job.remarks == [
        "while /mnt/my-disk is not mounted, a run waits for it, where systemd did not "
        "run the service at all",
        "Requires=a.service does not carry over: the job neither starts other units "
        "nor waits for them",
    ]


def test_a_timer_that_requires_its_service_runs_it_at_boot(pair):
    timer = "OnCalendar=daily\n[Unit]\nRequires=%N.service"
    job = pair(timer=timer, unit="Wants=tidy.timer").jobs["tidy"]
    assert (job.spec["at_boot"], job.remarks) == (True, [])


def test_a_delay_that_is_never_enabled_is_not_run_at_boot(units):
    files = {
        "a.timer": "[Timer]\nOnActiveSec=1h",
        "a.service": "[Service]\nExecStart=a",
    }
    [remark] = units(files, "a.timer").remarks
    assert "left out: it has only OnActiveSec" in remark


@pytest.mark.parametrize(
    "service, output",
    [
        (
            f"ExecStart={SHOW} %h %h/a* --to=%E '%h/b c'",
            "[~][~/a*][--to=~/.config][~/b c]",
        ),
        (f"ExecStart={SHOW} %h/${{UNSET}}x", "[~/x]"),
        (f"Environment=A=%h/a\nExecStart={SHOW} ${{A}}/b", "[~/a/b]"),
        (
            "Environment=PATH=/usr/bin:%h/bin\nExecStart=printenv PATH",
            "/usr/bin:~/bin\n",
        ),
        ("Environment=HOME=%h\nExecStart=printenv HOME", "~\n"),
    ],
)
def test_a_job_follows_the_user_to_another_home(
    pair, run, home, monkeypatch, service, output
):
    monkeypatch.setenv("HOME", "/home/an old one")
    assert run(pair(service).jobs["tidy"].spec).stdout == output.replace("~", str(home))


@pytest.mark.parametrize("how, kept", [("append", "old\nnew\n"), ("truncate", "new\n")])
def test_output_that_is_no_log_still_goes_to_its_file(pair, run, home, how, kept):
    (home / "list").write_text("old\n")
    job = pair(f"ExecStart=echo new\nStandardOutput={how}:%h/list").jobs["tidy"]
    run(job.spec)
    assert ((home / "list").read_text(), job.remarks) == (kept, [])


def test_what_does_not_carry_over_is_named_without_its_secrets(pair):
    batch = pair(
        "ExecStart=/usr/bin/true\nRestart=always\nPrivateTmp=yes\nSetCredential=a:secret\n"
        "ExecStopPost=/usr/bin/true\nexecstart=x\nstray words",
        "OnCalendar=daily\nRandomizedDelaySec=1h\nOnBootSec=soon",
        "ConditionACPower=true",
    )
    said = " ".join([*batch.jobs["tidy"].remarks, *batch.minor_settings])
    for name in (
        *("Restart", "PrivateTmp", "SetCredential", "ExecStopPost", "execstart"),
        *("RandomizedDelaySec", "OnBootSec", "ConditionACPower", "line 11"),
    ):
        assert name in said
    assert "secret" not in said


TEMPLATE = {
    "pull@.timer": "[Timer]\nOnCalendar=hourly",
    "pull@.service": "[Service]\nExecStart=/bin/pull %i %I",
}


def test_a_template_is_imported_by_its_instance(units):
    job = units(TEMPLATE, r"pull@a-b\x2dc.timer").jobs["pull-a-b-x2dc"]
    assert job.spec["command"] == ["/bin/pull", r"a-b\x2dc", "a/b-c"]


def test_a_template_stands_for_its_enabled_instances(units):
    [remark] = units(TEMPLATE, "pull@.timer").remarks
    assert "one of its instances, as pull@NAME.timer" in remark
    links = {f"timers.target.wants/pull@{name}.timer": "" for name in "ab"}
    assert [*units(links, "pull@.timer").jobs] == ["pull-a", "pull-b"]


def test_drop_ins_apply_in_the_order_of_their_names(units):
    files = {
        **TEMPLATE,
        "pull@a.timer.d/z.conf": "[Timer]\nOnCalendar=\nOnCalendar=daily",
        "pull@a.service.d/1.conf": "[Service]\nEnvironment=A=1 B=1",
        "pull@.service.d/1.conf": "[Service]\nEnvironment=HIDDEN=1",
        "service.d/2.conf": "[Service]\nEnvironment=B=2",
    }
    spec = units(files, "pull@a.timer").jobs["pull-a"].spec
    assert (spec["schedule"]["expr"], spec["env"]) == (
        "0 0 * * *",
        {"A": "1", "B": "2"},
    )


def test_a_unit_reads_the_same_however_it_was_saved(units):
    files = {
        "a.timer": "[Timer]\nOnCalendar = daily\nUnit=b.service\n",
        "b.service": "[Service]\nExecStart=/bin/a \\\n b\n",
    }
    saved = {
        name: "\ufeff" + text.replace("\n", "\r\n") for name, text in files.items()
    }
    assert units(saved, "a.timer").jobs == units(files, "a.timer").jobs
    assert units(files, "a.timer").jobs["a"].spec["command"] == ["/bin/a", "b"]


@pytest.mark.parametrize(
    "timer, service, cause",
    [
        (
            "OnBootSec=hourly",
            "ExecStart=a",
            "no schedule; as under systemd, OnBootSec='hourly' is ignored",
        ),
        ("OnCalendar=daily", "", "has no ExecStart"),
        ("OnCalendar=daily", "ExecStart=a 'b", "a quote is not closed"),
        ("OnCalendar=daily\nUnit=gone.service", "", "there is no gone.service"),
        ("OnCalendar=daily\nUnit=all.target", "", "not a service"),
        ("OnCalendar=*-02-30", "ExecStart=a", "never fires"),
    ],
)
def test_a_timer_that_cannot_be_a_job_is_named_with_the_cause(
    pair, timer, service, cause
):
    batch = pair(service, timer)
    [remark] = batch.remarks
    assert (batch.jobs, [*batch.timer_retirement.build_commands()]) == ({}, [])
    assert cause in remark


@pytest.mark.parametrize("reference", ["${T}", "$T", "--url=${T}/x"])
def test_a_variables_value_stays_out_of_the_command(pair, reference):
    spec = (
        pair(f"Environment=T=sesame\nExecStart=/bin/echo {reference}").jobs["tidy"].spec
    )
    assert (spec["env"], "sesame" in str(spec["command"])) == ({"T": "sesame"}, False)


@pytest.mark.parametrize(
    "unit, is_ever_overdue",
    [
        ("ConditionPathExists=/inbox", False),
        ("ConditionDirectoryNotEmpty=/inbox\nAssertPathExists=/disk", False),
        ("AssertPathExists=/disk", True),
        ("Requires=disk.mount", True),
    ],
)
def test_a_condition_may_stay_false_for_any_time(pair, unit, is_ever_overdue):
    job = pair(unit=unit).jobs["tidy"]
    assert (job.spec.get("overdue_after_seconds") != UNLIMITED) == is_ever_overdue
    [remark] = job.remarks
    assert "a run waits for it" in remark
    assert ("You are not notified" in remark) != is_ever_overdue


@pytest.mark.parametrize(
    "limit", ["", "TimeoutStartSec=0", "Type=simple", "Type=simple\nTimeoutStartSec=9"]
)
def test_a_service_with_no_timeout_gets_none(pair, limit):
    spec = pair(f"{limit}\nExecStart=/a").jobs["tidy"].spec
    assert spec["timeout_seconds"] == UNLIMITED


@pytest.mark.parametrize("reference", ["${N}", "$N"])
def test_a_command_can_write_the_environment_of_the_next(pair, run, reference):
    batch = pair(
        "Environment=N=1\nEnvironmentFile=-%h/*.env\n"
        f"ExecStartPre=sh -c 'echo N=2 > a.env'\nExecStart=echo {reference}\n"
        f"ExecStart=sh -c 'echo N=3 > b.env'\nExecStartPost=echo {reference}"
    )
    assert run(batch.jobs["tidy"].spec).stdout == "2\n3\n"


def test_success_codes_do_not_hide_a_missing_environment_file(pair, run):
    batch = pair("SuccessExitStatus=1 2\nEnvironmentFile=%h/gone\nExecStart=true")
    spec = batch.jobs["tidy"].spec
    assert run(spec).returncode not in [0, *spec.get("success_exit_codes", [])]


@pytest.mark.parametrize(
    "own, line, reference, is_remarked",
    [
        ("", "A=\"-x 'my secret'\"", "$A", True),
        ("", 'A=-x "my secret"', "$A", True),
        ("Environment=\"A='my secret'\"", "B=1", "$A", True),
        ("Environment=\"A='my secret'\"", "A=1", "$A", False),
        ("", "A=\"-x 'my secret'\"", "${A}", False),
        ("", 'A="-x secret"  ', "$A", False),
    ],
)
def test_quotes_that_the_shell_would_ignore_are_pointed_out(
    pair, home, own, line, reference, is_remarked
):
    (home / "env").write_text(f"{line}\n")
    batch = pair(f"{own}\nEnvironmentFile=%h/env\nExecStart=/a {reference}")
    assert ["$A is split" in text for text in batch.remarks] == [True] * is_remarked
    assert "secret" not in str(batch.remarks)


@pytest.mark.parametrize(
    "version, state",
    [
        ("252 (252.9-1)", ".config"),
        ("254 (v254)", ".local/state"),
        ("", ".local/state"),
    ],
)
def test_the_state_directory_is_that_of_the_installed_systemd(
    pair, run, home, stand_in, monkeypatch, version, state
):
    if version:
        stand_in("systemctl", f"[ \"$*\" = --version ] && echo 'systemd {version}'")
    monkeypatch.setenv("PATH", str(home / "bin"))
    spec = pair("ExecStart=/bin/echo %S/a %L").jobs["tidy"].spec
    assert run(spec).stdout == f"{home}/{state}/a {home}/{state}/log\n"


def test_a_unit_of_the_system_has_the_systems_directories(units, tmp_path):
    (tmp_path / "systemd").mkdir()
    files = {
        "systemd/system/a.timer": "[Timer]\nOnCalendar=daily",
        "systemd/system/a.service": "[Service]\nExecStart=/a %S %E %t",
    }
    spec = units(files, "systemd/system/a.timer").jobs["a"].spec
    assert spec["command"] == ["/a", "/var/lib", "/etc", "/run"]


@pytest.mark.parametrize("more", ["", "ExecStartPost=true", "Nice=5"])
def test_a_program_with_a_tilde_runs_and_is_remarked_on(pair, run, stand_in, more):
    stand_in("check", "echo ran")
    job = pair(f"ExecStart=~/bin/check\n{more}").jobs["tidy"]
    assert run(job.spec).stdout == "ran\n"
    [remark] = job.remarks
    assert remark.startswith("systemd refuses")


@pytest.mark.parametrize(
    "other, text",
    [
        ("my@.service", "[Unit]\nWants=my@%i.timer\n[Service]\nExecStart=/a"),
        ("session.target", "[Unit]\nRequires = b.service \\\n  my@a.timer"),
        ("other.service.d/x.conf", "[Unit]\r\nUpholds=my@a.timer\r\n"),
    ],
)
def test_a_timer_that_a_unit_wants_is_kept_from_starting(
    units, run, home, tmp_path, other, text
):
    files = {
        "my@.timer": "[Timer]\nOnCalendar=daily",
        "my@.service": "[Service]\nExecStart=/a",
    }
    assert len([*units(files, "my@a.timer").timer_retirement.build_commands()]) == 1
    before = units(files | {other: text}, "my@a.timer")
    block, disable = before.timer_retirement.build_commands()
    assert disable == "systemctl --user disable --now my@a.timer"
    assert run({"command": ["/bin/sh", "-ec", f"{block}\n{block}"]}).returncode == 0
    [drop_in] = (home / ".config/systemd/user/my@a.timer.d").iterdir()
    assert drop_in.read_text() == "[Unit]\nConditionPathExists=!/\n"
    assert units({}, "my@a.timer").jobs == before.jobs  # It does not stop the job.
