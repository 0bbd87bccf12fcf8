"""The model's samples of every kind of schedule, through each schedule syntax."""

import pytest

from bosssched.cli.main import parse_command_line
from bosssched.client import Client
from bosssched.jobfile import JobFile, edit_text, format_job_file
from bosssched.jobfile.change_summary import describe_changes
from bosssched.model.codec import decode, encode
from bosssched.model.schedule import Schedule
from bosssched.model.schedule.kinds import KINDS
from bosssched.options import job_options
from bosssched.options.job_options import format_option
from bosssched.options.schedule_kinds import SYNTAXES
from bosssched.options.schedule_options import find_equivalent_options, find_syntax
from tests.model.test_schedule import NOW, SAMPLES, cron
from tests.scheduler.world import World

# These are kinds that have a sample already, in the forms that --every writes.
IN_WORDS = [cron("0 * * * *"), cron("30 2 * * 1,4", "local")]
every_kind = pytest.mark.parametrize(
    "data", [*SAMPLES, *IN_WORDS], ids=lambda data: data["kind"]
)


def as_stored(schedule, stored):
    """Return *schedule* as the daemon would store it, with omitted parts filled in."""
    return encode(
        decode(schedule, Schedule).fill_omitted_fields(
            NOW, "UTC", decode(stored, Schedule)
        )
    )


def parse_as_command_line(command, options):
    """Parse *options* from a command line, or return None if they need a file."""
    words = []
    for key, value in options.items():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                return None
            words += (
                [format_option(key)] if item is True else [format_option(key), item]
            )
    return job_options.collect_job_options(
        parse_command_line([*command, *words, "--", "true"]).args
    )


def round_trip_through_toml(job):
    file = JobFile.parse(format_job_file([job | {"id": "j"}]), "jobs.toml", "/")
    return file.build_specs(["j"])[0]["schedule"]


def test_every_kind_of_the_model_has_a_syntax():
    assert {kind for syntax in SYNTAXES for kind in syntax.kinds} == KINDS.keys()


def test_every_syntax_that_exports_has_a_sample():
    used = {
        syntax
        for data in SAMPLES + IN_WORDS
        for syntax, _ in find_equivalent_options(data)
    }
    assert used == {syntax for syntax in SYNTAXES if syntax.kinds}


@every_kind
def test_it_comes_back_from_a_file(data):
    assert (
        as_stored(round_trip_through_toml({"schedule": data, "command": ["x"]}), data)
        == data
    )


@every_kind
def test_each_spelling_goes_from_options_to_a_schedule_to_a_file_and_back(data):
    for syntax, options in find_equivalent_options(data):
        assert type(find_syntax(options)) is syntax
        if given := parse_as_command_line(["add"], options):
            job = job_options.build_new_job(given, "", format_option)
            assert as_stored(job["schedule"], data) == data
            assert round_trip_through_toml(job) == job["schedule"]


@every_kind
@pytest.mark.parametrize("old", [cron("@daily", "local"), {"kind": "never"}])
def test_an_update_gives_a_job_what_add_would_have(data, old):
    for _, options in find_equivalent_options(data):
        if given := parse_as_command_line(["update", "job"], options):
            world = World()
            world.add(old)
            world.add({"kind": "never"}, id="upstream")
            changes = job_options.build_job_changes(given)
            world.ask("update", id="job", changes=changes, default_tz="local")
            [spec] = world.ask("export", ids=["job"])
            assert next(find_equivalent_options(spec["schedule"])) == next(
                find_equivalent_options(data)
            )


@every_kind
def test_apply_says_how_it_changed(data):
    result = {"added": [], "updated": ["j"], "unchanged": [], "removed": []}
    result["differences"] = {"j": {"schedule": [cron("@daily"), data]}}
    _, line, _ = describe_changes(result, False, False)
    assert line.startswith("    cron @daily, tz UTC -> ")


@pytest.mark.parametrize(
    "own, schedule",
    [
        ('every = "45m"', {"kind": "every", "seconds": 2700}),
        ('every = "2d"\nat = false', {"kind": "every", "seconds": 172_800}),
        ('every = "weekdays"', cron("0 3 * * 1-5", "local")),
        ('after = "a"', {"kind": "after", "job": "a"}),
        ("at = 2027-07-01 09:00:00", {"kind": "at", "at": "2027-07-01T07:00:00Z"}),
        (
            'every = "3 days"',
            {"days": 3, "times": ["03:00"], "first_day": "2027-01-08"},
        ),
        ('at = "noon"', {"days": 14, "times": ["12:00"], "first_day": "2027-01-08"}),
    ],
)
def test_a_job_takes_the_defaults_that_it_has_a_use_for(noon_in_berlin, own, schedule):
    defaults = 'every = "2 weeks"\nat = "3am"\nfrom = 2027-01-08\ncommand = "x"'
    file = JobFile.parse(f"[defaults]\n{defaults}\n[jobs.j]\n{own}", "jobs.toml", "/")
    assert file.build_specs(["j"])[0]["schedule"].items() >= schedule.items()


def test_an_update_reads_a_day_in_the_zone_that_the_job_keeps(cli, monkeypatch):
    world = World("2027-03-01T11:00:00Z")
    monkeypatch.setattr(
        Client, "request", lambda _, cmd, **fields: world.ask(cmd, **fields)
    )
    world.add(cron("@daily", "Asia/Tokyo"))
    cli("update", "job", "--every", "2w", "--at", "5pm", "--from", "mon")
    assert world.next_run() == "2027-03-08T08:00:00Z"


def test_an_edit_keeps_a_table_that_leaves_its_first_day_to_the_daemon():
    text = '[jobs.j]\nevery = "2 weeks"  # Mine.\nat = "5pm"\ncommand = "true"\n'
    world = World()
    world.apply(*JobFile.parse(text, "", "/").build_specs(["j"]))

    def table():
        return edit_text.update_blocks(text, world.ask("export"), "desktop", "/")["j"]

    assert table() == text
    world.update("j", schedule={"days": 21})
    assert 'every = "3 weeks"' in table()
