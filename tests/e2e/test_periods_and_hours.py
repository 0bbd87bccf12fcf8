"""``--once-per`` and ``--between``, through the commands and a real daemon."""

import re
import shlex
from datetime import UTC, datetime, timedelta

import pytest

from tests.e2e.harness import run_cli

pytestmark = pytest.mark.shared_daemon

# New Year's Day of 2091 is a Monday.
SCRUB = (
    "add --name scrub --cron '*/7 * * * *' --tz UTC --persistent "
    "--between 'Wed-Fri 1:03am-6am' --once-per week -- true"
)


def test_they_are_shown_exported_and_cleared_like_any_setting(daemon, tmp_path):
    run_cli(daemon, SCRUB)
    for command in ("list", "show scrub"):
        shown = " ".join(daemon.cli(*command.split()).stdout.split())
        assert "once per week" in shown
        assert "wed-fri 01:03-06:00" in shown
    toml = daemon.cli("export", "--toml").stdout
    assert 'once_per = "week"\nbetween = "wed-fri 01:03-06:00"\n' in toml
    file = tmp_path / "jobs.toml"
    file.write_text(toml.replace("01:03-06:00", "1:03 AM to 6 AM"))
    assert daemon.json("apply", str(file))["unchanged"] == ["scrub"]
    run_cli(daemon, "update scrub --clear between --clear once-per")
    [spec] = daemon.ask("export")
    assert not spec.keys() & {"between", "once_per"}


def test_next_lists_one_start_in_each_period_and_says_what_it_assumes(daemon):
    run_cli(daemon, SCRUB)
    words = shlex.split("next scrub --tz UTC --from '2091-01-04 05:57' --count 3")
    assert daemon.cli(*words).stdout.splitlines()[1:] == [
        "(assuming that each run succeeds)",
        "  Fri 2091-01-05 01:03:00 +0000  (when its --between hours begin)",
        "  Wed 2091-01-10 01:03:00 +0000  (when its --between hours begin)",
        "  Wed 2091-01-17 01:03:00 +0000  (when its --between hours begin)",
    ]


def test_every_preview_agrees_after_a_success_by_hand(daemon):
    run_cli(daemon, "add --id job --cron '0 * * * *' --tz UTC --once-per day -- true")
    run_cli(daemon, "pause job --for 1h")  # So that no slot's run can be live.
    started = daemon.ask("run_now", id="job", wait=True)["started_at"]
    daemon.ask("resume")
    day = datetime.fromisoformat(started).date()
    midnights = [f"{day + timedelta(days)}T00:00:00Z" for days in (1, 2, 3)]
    assert daemon.state()["next_run_at"] == midnights[0]
    assert daemon.ask("show", id="job")["next_runs"] == midnights
    assert [slot["at"] for slot in daemon.json("next", "job")["next"]][:3] == midnights
    assert [slot["at"] for slot in daemon.json("agenda", "--for", "3d")] == midnights
    for command in (["agenda"], ["show", "job"]):
        assert "assuming that each run succeeds" in daemon.cli(*command).stdout


def test_a_test_run_says_that_it_has_moved_the_next_run(daemon):
    done = daemon.cli(*shlex.split("add --at-boot --once-per week --test-run -- true"))
    assert done.stdout.splitlines()[-1] == (
        "The test counts as the week's run. Next run: after the next boot "
        "(once per week)"
    )


def test_list_says_when_a_job_that_waits_for_its_hours_will_start(daemon):
    start = datetime.now(UTC) + timedelta(hours=2)
    hours = f"{start:%H}:00-{start:%H}:30"
    daemon.add(id="first")
    daemon.add(schedule={"kind": "after", "job": "first"}, between=hours)
    daemon.ask("run_now", id="first", wait=True)
    row, note = daemon.cli("list").stdout.split("\njob ")[1].split("\n", 1)
    assert re.match(rf" *waiting +\w+ {start:%H}:00 \(in ", row)
    assert f"waiting for its allowed hours ({hours})" in note


def test_the_agenda_counts_only_the_slots_within_the_hours(daemon):
    run_cli(
        daemon, "add --id job --cron '* * * * *' --tz UTC --between 9am-5pm -- true"
    )
    more = re.search(r"and ([0-9,]+) more", daemon.cli("agenda", "--for", "7d").stdout)
    assert more[1] == f"{7 * 8 * 60 - 1:,}"


@pytest.mark.parametrize(
    "options, code, cause",
    [
        ("--every hour --once-per year", 2, "'year' is not day, week or month"),
        ("--every hour --between 9-5", 2, "'9', which is not a clear time"),
        ("--every hour --between mon-fri 9am-5pm", 2, "in one pair of quotes"),
        ("--every 5m --between 9am-5pm --tz UTC", 2, "has no time zone; to use --tz"),
        (
            "--in 1h --once-per day",
            2,
            "--once-per can't be set for a job that runs only",
        ),
    ],
)
def test_a_bad_value_is_refused_when_it_is_given(daemon, options, code, cause):
    done = daemon.cli("add", *shlex.split(options), "--", "true")
    assert (done.returncode, daemon.ask("list")) == (code, [])
    assert cause in done.stderr


@pytest.mark.parametrize(
    "when, advice",
    [
        ("--every day --at 02:30", ["day"]),
        ("--every month", ["day"]),
        ("--every 6h", []),
        ("--every day --once-per week", []),
        ("--in 1h", []),
        ("--by-hand", []),
    ],
)
def test_doctor_mentions_once_per_for_a_rare_job_that_failed(daemon, when, advice):
    run_cli(daemon, f"add --id job {when} -- false")
    daemon.ask("run_now", id="job", wait=True)
    printed = " ".join(daemon.cli("doctor").stdout.split())
    assert re.findall(r"hour --once-per (\w+)", printed) == advice
