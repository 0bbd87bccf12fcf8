import plistlib

import pytest

from bosssched.importers.launchd.agent import import_agent
from bosssched.importers.shared.results import ImportResults
from bosssched.text import UNLIMITED

AGENT = {"Label": "local.Tidy_up", "ProgramArguments": ["/bin/tidy", "a & b"]}
XML = plistlib.dumps({**AGENT, "StartCalendarInterval": {"Hour": 9, "Minute": 5}})


def read(data=None, **keys):
    batch = ImportResults("local")
    with batch.catch_errors("a.plist"):
        import_agent(batch, "a.plist", data or plistlib.dumps({**AGENT, **keys}))
    return batch


def job(data=None, **keys):
    return read(data, **keys).jobs["local-tidy-up"]


def test_an_agent_becomes_a_job(home):
    (home / "work").mkdir()
    batch = read(
        ProgramArguments=[f"{home}/bin/tidy", "--all"],
        StartInterval=2700,
        RunAtLoad=True,
        WorkingDirectory=f"{home}/work",
        EnvironmentVariables={"A": "b"},
        ExitTimeOut=5,
        KeepAlive=False,
        Nice=0,
    )
    assert batch.jobs["local-tidy-up"].spec == {
        "id": "local-tidy-up",
        "name": "local.Tidy_up",
        "schedule": {"kind": "every", "seconds": 2700},
        "at_boot": True,
        "command": ["~/bin/tidy", "--all"],
        "cwd": "~/work",
        "env": {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin", "A": "b"},
        "kill_grace_seconds": 5,
        "timeout_seconds": UNLIMITED,
        "max_lateness_seconds": UNLIMITED,
        "max_consecutive_failures": 0,
    }
    assert batch.remarks == []
    assert "bootout gui/$(id -u)/local.Tidy_up" in batch.retirement_steps[0]


@pytest.mark.parametrize(
    "calendar, expressions",
    [
        ({}, ["* * * * *"]),
        ({"Minute": 5}, ["5 * * * *"]),
        ([{"Minute": 0, "Hour": 1, "Weekday": 7}], ["0 1 * * 0"]),
        ({"Minute": 0, "Day": 13, "Weekday": 5}, ["0 * 13 * *", "0 * * * 5"]),
        (
            [{"Minute": 0, "Hour": 8}, {"Minute": 30, "Hour": 9}],
            ["0 8 * * *", "30 9 * * *"],
        ),
        (
            [
                {"Weekday": day, "Hour": hour, "Minute": minute}
                for day in range(1, 6)
                for hour in range(9, 18)
                for minute in range(0, 60, 15)
            ],
            ["*/15 9-17 * * 1-5"],
        ),
    ],
)
def test_calendars(calendar, expressions):
    schedule = job(StartCalendarInterval=calendar).spec["schedule"]
    assert [part["expr"] for part in schedule.get("of", [schedule])] == expressions


def test_an_agent_that_only_runs_at_load_has_no_timeout():
    spec = job(RunAtLoad=True).spec
    assert (spec["schedule"], spec["timeout_seconds"]) == ({"kind": "never"}, UNLIMITED)


@pytest.mark.parametrize(
    "keys, command",
    [
        ({"Program": "/opt/tidy"}, ["/opt/tidy", "a & b"]),
        ({"Program": "/opt/tidy", "ProgramArguments": []}, ["/opt/tidy"]),
        ({"Nice": 5}, ["nice", "-n", "5", "/bin/tidy", "a & b"]),
    ],
)
def test_commands(keys, command):
    assert job(StartInterval=60, **keys).spec["command"] == command


def test_labels_that_differ_only_outside_ascii_get_ids_of_their_own():
    labels = ("com.me.备份", "com.me.同步", "备份", "com.me")
    ids = [next(iter(read(Label=label, StartInterval=60).jobs)) for label in labels]
    assert ids[0].startswith("com-me-")
    assert len(set(ids)) == 4


def test_a_job_follows_the_user_to_another_home(run, home, stand_in, monkeypatch):
    stand_in("tidy", 'echo "$DATA"')
    monkeypatch.setenv("HOME", "/Users/old")
    spec = job(
        StartInterval=60,
        ProgramArguments=["/bin/sh", "/Users/old/bin/tidy"],
        EnvironmentVariables={"DATA": "/Users/old/My Data"},
    ).spec
    assert run(spec).stdout == f"{home}/My Data\n"


def test_a_path_on_another_machine_stays_as_it_is(home):
    argv, env = ["/bin/copy", f"nas:{home}/a"], {"TO": f"me:secret@nas:{home}/b"}
    draft = job(StartInterval=60, ProgramArguments=argv, EnvironmentVariables=env)
    assert (draft.spec["command"], draft.spec["env"]["TO"]) == (argv, env["TO"])
    assert draft.comments == [
        (
            "it contains the full path of your home directory, which may differ on "
            "another machine"
        )
    ]


def test_output_that_is_no_log_still_goes_to_its_file(run, home):
    catalog = home / "catalog.txt"
    draft = job(
        StartInterval=60, ProgramArguments=["echo", "a"], StandardOutPath=str(catalog)
    )
    for _ in range(2):
        run(draft.spec)
    assert (catalog.read_text(), draft.remarks) == ("a\na\n", [])


@pytest.mark.parametrize("path", ["/dev/null", "/a/Logs/b", "/a.stdout", "/a_log.txt"])
def test_our_logs_stand_in_for_an_agents(path):
    draft = job(StartInterval=60, StandardOutPath=path, StandardErrorPath=path)
    assert (draft.remarks, draft.minor_settings) == (
        [],
        ["StandardErrorPath", "StandardOutPath"],
    )
    assert draft.spec["command"] == AGENT["ProgramArguments"]


def test_a_program_is_not_looked_up_in_the_agents_own_path(run):
    keys = {"ProgramArguments": ["echo", "hi"], "EnvironmentVariables": {"PATH": "/x"}}
    assert run(job(StartInterval=60, **keys).spec).stdout == "hi\n"


@pytest.mark.parametrize(
    "saved",
    [
        plistlib.dumps(plistlib.loads(XML), fmt=plistlib.FMT_BINARY),
        b"\xef\xbb\xbf" + XML.replace(b"\n", b"\r\n"),
        b"\n<!-- a -- comment <b> & -->\n" + XML + b"and more",
        XML.replace(b'"', "\N{RIGHT DOUBLE QUOTATION MARK}".encode()),
        XML.replace(b'"http', b"http"),
        XML.replace(b">5<", b"> 05 <"),
        XML.replace(b"a &amp; b", b"<![CDATA[a & b]]>"),
        XML.replace(b"</plist>", b""),
    ],
)
def test_a_plist_reads_the_same_however_it_was_saved(saved):
    assert job(saved) == job(XML)


@pytest.mark.parametrize(
    "old, new, about",
    [
        (b"&amp;", b"&", "bare '&'"),
        (b"<integer>5</integer>", b"<string>5</string>", "may have ignored"),
        (b"<key>Hour", b"<key>Hour</key><integer>3</integer><key>Hour", "twice"),
        (b"<key>Hour", b"<key>Second</key><integer>3</integer><key>Hour", "'Second'"),
    ],
)
def test_a_small_mistake_is_read_as_meant_and_remarked_on(old, new, about):
    slipped = job(XML.replace(old, new))
    [remark] = slipped.remarks
    assert (slipped.spec, about in remark) == (job(XML).spec, True)


@pytest.mark.parametrize(
    "key, value, about",
    [
        ("StandardInPath", "/tmp/in", "stdin is empty"),
        ("KeepAlive", {"Crashed": True}, "KeepAlive"),
        ("WorkingDirectory", "/no/where", "'/no/where' does not exist"),
        ("Nice", -5, "Nice"),
        ("RunAtLoad", "true", "RunAtLoad is ignored"),
        ("StartIntervall", 5, "StartIntervall"),
        ("Disabled", True, "disabled"),
        ("Program", "/bin/sh", "not passed to it as an argument"),
        ("ProgramArguments", ["__HOME__/tidy"], "placeholder"),
        ("ProgramArguments", ["/bin/tidy", ">", "log"], "no shell"),
        ("ProgramArguments", ["/bin/tidy.sh", "~/a", ">", "log"], "no shell"),
        ("EnvironmentVariables", {"N": 1}, "'N' is not set"),
    ],
)
def test_what_does_not_carry_over_is_named(key, value, about):
    [remark] = job(StartInterval=60, **{key: value}).remarks
    assert about in remark


def test_an_agent_with_no_label_is_named_after_its_file():
    [remark] = read(XML.replace(b"Label", b"Comment")).jobs["a"].remarks
    assert "no Label" in remark


def test_an_agent_with_another_trigger_is_not_to_be_unloaded():
    [advice] = read(StartInterval=60, WatchPaths=["/in"]).retirement_steps
    assert advice.startswith("remove the schedule from a.plist")


@pytest.mark.parametrize(
    "batch, cause",
    [
        (lambda: read(WatchPaths=["/in"]), "no schedule; WatchPaths"),
        (lambda: read(KeepAlive=True, StartInterval=5), "KeepAlive daemon"),
        (lambda: read(OnDemand=False), "KeepAlive daemon"),
        (lambda: read(StartInterval="1h"), "StartInterval is ignored"),
        (lambda: read(StartCalendarInterval={"Hour": 24}), "from 0 to 23"),
        (
            lambda: read(StartInterval=5, ProgramArguments=[]),
            "no command: it needs Program",
        ),
        (lambda: read(XML.replace(b"string>", b"strign>")), "<strign>"),
        (lambda: read(XML.replace(b"</array>", b"")), "at line 12"),
        (lambda: read(b"bplist00 cut short"), "not a valid property list"),
    ],
)
def test_an_agent_that_cannot_be_a_job_is_named_with_the_cause(batch, cause):
    [remark] = batch().remarks
    assert cause in remark
    assert (batch().jobs, batch().retirement_steps) == ({}, [])
