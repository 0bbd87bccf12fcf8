"""The table of ``list``, made from a scheduler on a fake clock."""

import re
import time

import pytest

from bosssched.cli.output.jobs import print_jobs
from bosssched.client import Client
from bosssched.errors import SchedulerError
from tests.scheduler.world import World


@pytest.fixture
def world(screen, monkeypatch):
    """A scheduler whose clock and zone are also those of the CLI."""
    world = World("2027-03-01T00:00:00Z")
    monkeypatch.setattr(time, "time_ns", lambda: world.engine.clock.wall())
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    return world


def show_table(world, screen):
    print_jobs(world.ask("list"), {})
    return screen()


def split_first_row(world, screen):
    return re.split(" {2,}", show_table(world, screen)[1])


def test_a_row_has_the_schedule_in_words_and_the_time_of_the_last_run(world, screen):
    world.add("30 2 * * *", command="sleep")
    assert split_first_row(world, screen)[2:] == [
        "Mon 02:30 (in 2h)",
        "-",
        "at 02:30 every day",
    ]
    world.advance(hours=2, minutes=35)
    assert split_first_row(world, screen)[3] == "running for 5m"
    world.exit(0)
    world.advance(hours=3, minutes=20)
    assert split_first_row(world, screen)[3] == "success 3h ago"


def test_a_skip_is_not_given_the_time_of_the_run_before_it(world, screen):
    world.add("30 2 * * *")
    world.advance(hours=3)
    world.sleep(days=2, hours=5)
    world.advance(minutes=5)
    assert split_first_row(world, screen)[3] == "skipped; ran 2d ago"


def test_long_ids_and_schedules_fit_in_80_columns(world, screen):
    world.add("*/7 9-17 1,15 1-6 *", id="a-rather-long-id", tz="America/New_York")
    world.add("0 * * * *", id="b", once_per="day", between="mon-fri 09:00-17:00")
    lines = show_table(world, screen)
    assert max(map(len, lines)) <= 80
    assert not any("*" in line for line in lines)
    assert "every hour, once per day, only mon-fri 09:00-17:00" in " ".join(
        " ".join(lines).split()
    )


def test_the_jobs_are_listed_even_if_their_stderr_cannot_be_fetched(
    world, cli, monkeypatch
):
    def request(client, cmd, **fields):
        if cmd == "stderr_lines":
            raise SchedulerError("cannot read the history")
        return world.ask(cmd, **fields)

    world.add(command="false")
    world.run_now()
    monkeypatch.setattr(Client, "request", request)
    done = cli("list")
    assert (done.returncode, "failed with exit 1" in done.stdout) == (0, True)


def test_a_job_that_waits_for_its_check_names_the_check(world, screen):
    world.add(wait_for=["false", "my disk"])
    assert "--wait-for" not in "".join(show_table(world, screen))
    world.advance(hours=1, minutes=1)
    assert "  --wait-for: false 'my disk'" in show_table(world, screen)


def test_a_change_is_not_shown_as_a_repair(world, screen):
    world.add(command="false")
    world.run_now()
    assert "not run since" not in "".join(show_table(world, screen))
    world.update(command=["true"])
    assert "not run since you changed it" in show_table(world, screen)[2]
    world.run_now()
    assert len(show_table(world, screen)) == 2
