import re
from pathlib import Path
from textwrap import dedent

import pytest

from bosssched.errors import SchedulerError
from bosssched.jobfile import JobFile, edit_text, format_job_file
from bosssched.model.spec import PERSISTENT_LIMITS

MANUAL = Path(__file__).parents[2] / "docs" / "job-files.rst"
DAILY = {"kind": "cron", "expr": "30 2 * * *", "tz": "local"}


def specs(text):
    file = JobFile.parse(text, "jobs.toml", "/dotfiles")
    return file.build_specs(file.tables)


def job(keys, defaults=""):
    command = "" if "command" in keys else 'command = ["true"]'
    return specs(f"[defaults]\n{defaults}\n[jobs.a]\n{keys}\n{command}")[0]


def test_the_manuals_file():
    text = dedent(re.search(r"::\n\n((?:    .*\n|\n)+)", MANUAL.read_text())[1])
    assert specs(text)[0] == PERSISTENT_LIMITS | {
        "id": "photos",
        "name": "photos",
        "schedule": DAILY | {"expr": "0 21 * * *"},
        "cwd": "~",
        "wait_for": ["test", "-d", "/mnt/disk/photos"],
        "timeout_seconds": 14_400,
        "group": "disk",
        "command": ["rsync", "-a", "Pictures/", "/mnt/disk/photos"],
    }


@pytest.mark.parametrize(
    "keys, field, value",
    [
        ('every = "day"\r\nat = 02:30:00\r', "schedule", DAILY),
        ("every = 90", "schedule", {"kind": "every", "seconds": 90}),
        ("at = 2027-03-01T09:00:00+01:00", "at", "2027-03-01T08:00:00Z"),
        ('at = 2027-03-01 09:00:00\ntz = "Asia/Tokyo"', "at", "2027-03-01T00:00:00Z"),
        ("at_boot = true\ntimeout = 90", "timeout_seconds", 90),
        ("at_boot = true\nno_notify = true", "notify", False),
        ("at_boot = true\ndisabled = false", "enabled", True),
        ("at_boot = true\nsuccess_exit_code = 24", "success_exit_codes", [24]),
        ("at_boot = true\nenv = { N = 80, B = true }", "env", {"N": "80", "B": "true"}),
        ('at_boot = true\ncwd = "../work"', "cwd", "/work"),
        ('at_boot = true\ncommand = "bin/x -v"', "cwd", "/dotfiles"),
        ('at_boot = true\non_success = "./x"', "on_success", ["/dotfiles/x"]),
    ],
)
def test_a_value_reads_as_it_was_meant(keys, field, value):
    spec = job(keys)
    assert (spec | spec["schedule"])[field] == value


@pytest.mark.parametrize(
    "defaults, keys, field, value",
    [
        ('timeout = "1m"', 'every = "day"', "timeout_seconds", 60),
        ('timeout = "1m"', 'every = "day"\ntimeout = 5', "timeout_seconds", 5),
        ('env = {A="1", B="1"}', 'every = 9\nenv.B = "2"', "env", {"A": "1", "B": "2"}),
        ('wait_for = "x"', "every = 9\nwait_for = false", "wait_for", None),
        ("persistent = true", "every = 9\npersistent = false", "timeout_seconds", None),
        ('every = "day"', 'at = "2:30"', "schedule", DAILY),
        ('at = "2:30"', 'every = "day"', "schedule", DAILY),
        ('tz = "UTC"\nat = "2:30"', 'every = "1m"', "seconds", 60),
        ('every = "day"\nat = "2:30"\ntz = "UTC"', 'cron = "@daily"', "expr", "@daily"),
        ('every = "day"', "at = 2027-03-01T09:00:00Z", "kind", "at"),
    ],
)
def test_a_job_beats_the_defaults_which_beat_every(defaults, keys, field, value):
    spec = job(keys, defaults)
    assert (spec | spec["schedule"]).get(field) == value


@pytest.mark.parametrize(
    "keys, cause",
    [
        ("timout = 5", "unknown key 'timout'; did you mean 'timeout'?"),
        ("timeout_seconds = 5", "did you mean 'timeout'?"),
        ('wait-for = "x"', "did you mean 'wait_for'?"),
        ('timezone = "UTC"', "unknown key 'timezone'; did you mean 'tz'?"),
        ('cmd = "true"', "unknown key 'cmd'; did you mean 'command'?"),
        ("environment = { A = 1 }", "did you mean 'env'?"),
        ('[jobs.a.home]\ncmd = "true"', "an id with a dot needs quotes"),
        ("[jobs.a.script]", "an id with a dot needs quotes"),
        ('timeout = "soon"', "timeout: 'soon' is not a duration"),
        ("timeout = true", "timeout: 'true' is not a duration"),
        ('in = "1h"', "in: it would mean something else"),
        ("test_run = true", "test_run: it can't be used in a job file"),
        ('at = "17:00"', "at: '17:00' would mean something else"),
        ('at = "Tomorrow 9am"', "at: 'Tomorrow 9am' would mean something else"),
        ('at = "fri noon"', "at: 'fri noon' would mean something else"),
        ('every = "2w"\nat = "9am"\nfrom = "fri"', "from: 'fri' would mean"),
        ('every = "2w"\nfrom = 2027-03-01', "from needs every and at"),
        ('after = ["a", "b"]', "after: must be a single value"),
        ('every = "day"\ncron = "@daily"', "cron can't be used with every"),
        ('every = "day"\ntz = "Europe/Berln"', "tz: unknown time zone"),
        ('every = "day"\nat = []', "at takes 1 to 64"),
        ("", "say when the job runs"),
        ('wait_for = "a | b"', "wait_for: '|' is shell syntax"),
        ('notify = "off"', "at the top of the file"),
        ("wait_for = []", "wait_for: the command is empty"),
        ('command = ["sleep", 5]', "command: must be a string such as"),
        ("env = { V = 1.10 }", "env: 'V': must be text"),
        ('persistent = "yes"', "persistent: must be true or false"),
        (
            "every = day",
            "every: invalid TOML: Invalid value (at line 4, column 9); put",
        ),
        ("every =\xa01", "'\\xa0', not a plain space"),
        ("env = { A = b }", "put text in straight quotes"),
        ('cwd = "a\\Users"', "backslash in 'single quotes'"),
        ("every = 1\nevery = 2", "the key is given twice"),
        ("[jobs.a.b]", "an id with a dot needs quotes"),
    ],
)
def test_an_error_names_the_file_the_job_the_key_and_the_cause(keys, cause):
    with pytest.raises(SchedulerError) as caught:
        job(keys)
    assert str(caught.value).startswith("jobs.toml: job 'a': ")
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    "text, cause",
    [
        ("[job.a]", "unknown key 'job'; did you mean 'jobs'?"),
        ("[backup]", "go under [jobs.ID]"),
        ("timeout = 5", "or under [defaults]"),
        ("[[jobs]]", "jobs: must be a table"),
        ("[jobs]\nevery = 5", "job 'every': must be a table"),
        ('[jobs.""]', "is empty"),
        ("[defaults]\ncdw = 1", "[defaults]: unknown key 'cdw'; did you mean 'cwd'?"),
        ('notify = "of"', "did you mean 'off'?"),
        ("a = " + "[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_nothing_outside_a_job_is_ignored(text, cause):
    with pytest.raises(SchedulerError, match=f"^jobs.toml: .*{re.escape(cause)}"):
        specs(text)


@pytest.mark.parametrize("program", ["notify-desktop", "./desktop", "ntfy"])
def test_a_notifier_that_is_not_a_typo_is_a_command(program):
    assert JobFile.parse(f'notify = "{program}"', "f", "/").notify == [program]


def test_every_bad_job_is_named():
    with pytest.raises(SchedulerError, match=r"job 'a'.*\n.*job 'b'"):
        specs("[jobs.a]\n[jobs.b]")


@pytest.mark.parametrize(
    "spec, keys",
    [
        ({"schedule": DAILY} | PERSISTENT_LIMITS, 'every = "day"\nat = "02:30"'),
        ({"schedule": DAILY}, 'every = "day"\nat = "02:30"\npersistent = false'),
        (
            {"schedule": DAILY | {"expr": "@daily"}} | PERSISTENT_LIMITS,
            'cron = "@daily"',
        ),
        (
            {"schedule": {"kind": "never"}}
            | PERSISTENT_LIMITS
            | {"timeout_seconds": 600},
            'by_hand = true\ntimeout = "10m"',
        ),
        (
            {"schedule": {"kind": "every", "seconds": 90, "anchor": "x"}}
            | PERSISTENT_LIMITS,
            'every = "1m30s"',
        ),
        (
            {"schedule": {"kind": "never"}, "at_boot": True, "wait_for": ["a", "-b"]}
            | (PERSISTENT_LIMITS | {"timeout_seconds": 2**31 - 1}),
            'at_boot = true\nwait_for = "a -b"',
        ),
    ],
)
def test_a_job_is_written_with_the_fewest_keys(spec, keys):
    text = format_job_file([{"id": "a", "command": ["x"]} | spec], {"a": ["Why."]})
    assert text == f'# Why.\n[jobs.a]\n{keys}\ncommand = ["x"]\n'


TYPED = """\
# Mine.

[defaults]
cwd = "~/work"  # Mostly.

# About a.
[jobs.a]
every = "90m"  # Often.
command = ["sh", "-c", '''
[ -d x ]
[jobs.none]
# the end''']

# About b.
[jobs.b]
by_hand = true
timeout = 5  # Quick.
command = "true"

[jobs.b.env]
A = "1"  # One.
"""


def brought_up_to_date(jobs, notify="desktop", text=TYPED):
    text = edit_text.join_blocks(edit_text.update_blocks(text, jobs, notify, "/"))
    assert format_job_file(specs(text)) == format_job_file(jobs)
    return text


def test_a_file_that_is_right_stays_as_it_was_typed():
    assert brought_up_to_date(specs(TYPED)) == TYPED


def test_a_jobs_comments_go_with_it():
    text = brought_up_to_date(specs(TYPED)[1:])
    assert re.findall("# (.*)", text) == [
        "Mine.",
        "Mostly.",
        "About b.",
        "Quick.",
        "One.",
    ]


RETIRED = """\
[defaults]
timeout = "1h"
env = { LANG = "C" }

[jobs.a]
every = "90m"
kill_grace = 10
no_notify = true
command = "true"

# [jobs.old]
# every = "week"

[jobs.b]
by_hand = true
command = "true"
# Nothing more.

# The end.
"""


@pytest.mark.parametrize(
    "change", [{"group": "g"}, {"env": {"LANG": "C", "A": "1"}}, {"env": {}}]
)
def test_a_change_by_another_client_touches_only_that_jobs_table(change):
    a, b = specs(RETIRED)
    text = brought_up_to_date([a | change, b], text=RETIRED)
    assert text.startswith(RETIRED[: RETIRED.index("every")])
    assert text.endswith(RETIRED[RETIRED.index("\n\n# [jobs.old]") :])


@pytest.mark.parametrize(
    "default",
    [
        *('at = "2:30"', 'tz = "UTC"', 'every = "day"', "by_hand = true"),
        *("persistent = true", "persistent = false", "no_notify = true"),
        *("disabled = true", "at_boot = true", 'name = "n"', 'command = "y"'),
    ],
)
def test_the_defaults_stay_and_do_not_change_a_job_that_another_client_added(default):
    daily = {"schedule": DAILY | {"expr": "0 0 * * *"}} | PERSISTENT_LIMITS
    at_boot = {"schedule": {"kind": "never"}, "at_boot": True}
    jobs = [
        {"id": f"j{number}", "command": ["x"]} | fields
        for number, fields in enumerate([daily, {"schedule": DAILY}, at_boot])
    ]
    typed = f"[defaults]\n{default}\n"
    text = edit_text.join_blocks(edit_text.update_blocks(typed, jobs, "desktop", "/"))
    assert text.startswith(typed)
    assert format_job_file(specs(text)) == format_job_file(jobs)


@pytest.mark.parametrize("kept", [[], [0], [1]])
def test_comments_that_stand_apart_outlive_the_job_above_them(kept):
    text = brought_up_to_date([specs(RETIRED)[n] for n in kept], text=RETIRED)
    assert '\n\n# [jobs.old]\n# every = "week"\n\n' in text
    assert text.endswith("\n\n# The end.\n")
    assert ("# Nothing more." in text) == (kept == [1])


@pytest.mark.parametrize(
    "change",
    [
        {"timeout_seconds": 60, "env": {"A": "2", "B": "\x1b"}, "group": "g"},
        {"cwd": None},
        {"schedule": DAILY, "enabled": False},
    ],
)
def test_the_comments_above_a_table_outlive_a_change_by_another_client(change):
    a, b = specs(TYPED)
    new = {"id": "c", "schedule": DAILY, "command": ["x"]}
    text = brought_up_to_date([a, b | change, new], notify=["tell"])
    assert text.startswith("# Mine.\n")
    assert TYPED[TYPED.index("[defaults]") : TYPED.index("by_hand")] in text
    assert JobFile.parse(text, "", "").notify == ["tell"]


@pytest.mark.parametrize(
    "text",
    [
        '# Why.\n[defaults]\nenv = { A = "1" }\n[jobs.a]\nevery = 9\ncommand = "x"\n',
        '# Why.\n[jobs]\na = { every = 9, command = "x" }\n',
        "# Why.\nnot TOML\n",
    ],
)
def test_a_layout_that_cannot_stay_still_keeps_its_comments(text):
    jobs = [{"id": "a", "schedule": DAILY, "command": ["x"], "env": {"B": "2"}}]
    assert "# Why." in brought_up_to_date(jobs, text=text)


@pytest.mark.parametrize("quotes", ['"', "'", '"""', "'''"])
def test_dots_in_strings_and_comments_are_no_keys(quotes):
    dots = "a." * 100
    keys = f"by_hand = true  # {dots}\nname = {quotes}{dots}{quotes}"
    assert job(keys)["name"] == dots


def test_a_long_text_is_laid_out_in_one_pass():
    script = "[ -d x ]\n" * 25_000
    first = f"[jobs.a]\nby_hand = true\ncommand = ['sh', '-c', '''\n{script}''']\n"
    text = first + "[jobs.gone]" + "\n" * 100_000
    assert brought_up_to_date(specs(first), text=text) == first
