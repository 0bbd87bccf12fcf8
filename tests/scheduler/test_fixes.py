"""Each kind of trouble has a fix that repairs it, or else shows its cause."""

import shlex

import pytest

from bosssched.cli.main import parse_command_line
from bosssched.model.job import TroubleKind
from bosssched.model.schedule.zoned import Cron
from bosssched.model.spec import PERSISTENT_LIMITS
from bosssched.options.job_options import build_job_changes, collect_job_options

NIGHTLY = "0 1 * * *"


def follow_fix(world, **blanks):
    """Do what the command in the job's health does, and return what it would show."""
    words = [blanks.get(word, word) for word in shlex.split(world.health().fix)]
    if tuple(words) == world.jobs["job"].spec.wait_for:
        return world.ask("check", id="job")["detail"]
    match words[1:]:
        case ["update", *_]:
            world.update(
                **build_job_changes(
                    collect_job_options(parse_command_line(words[1:]).args)
                )
            )
        case ["enable", "job"]:
            world.enable()
        case ["run-now", "job", "--wait"]:
            world.run_now()
        case ["logs", "job", "-f"]:
            return (
                world.engine.processes.runs[world.state().running.run_id]
                .tails["stderr"]
                .text()
            )
        case ["logs", "job"]:
            return f"{world.records()[-1].stderr}{world.records()[-1].detail}"
    return ""


def sleep_through_nights(world, count):
    for _ in range(count):
        world.sleep(days=1, seconds=-60)


def skipped(world, when, **fields):
    world.add(when, **fields)
    world.sleep(hours=9)
    sleep_through_nights(world, 1)


def hang(world, **limits):
    world.add(NIGHTLY, "sleep", **limits)
    world.run_now()
    world.advance(0.12)
    world.exit(0)
    world.advance(hours=1)
    world.runs[-1].write("stderr", b"asking for a password")
    world.advance(minutes=65)


def disabled_while_offline(world):
    world.add("*/5 * * * *", "has network")
    world.advance(minutes=30)
    world.machine.things.add("network")


def without_its_zone(world):
    job = world.add(NIGHTLY, **PERSISTENT_LIMITS)
    world.crash()
    lost = Cron(expr=NIGHTLY, tz="Atlantis/Central")
    world.disk.snapshot.jobs["job"] = job.with_spec(schedule=lost)
    world.boot()


def cut_short(world):
    world.add("0 1 * * mon", "take 60", **PERSISTENT_LIMITS)
    world.advance(hours=1)
    world.crash_and_restart(5)


def nightly(world, command="true", **fields):
    world.add(NIGHTLY, command, **PERSISTENT_LIMITS, **fields)
    sleep_through_nights(world, 4)


FIXED = [
    ("skipped", lambda world: skipped(world, NIGHTLY)),
    ("skipped", lambda world: skipped(world, "0 1 * * mon")),
    ("skipped", lambda world: skipped(world, "0 1 4 * *")),
    ("skipped", lambda world: skipped(world, "2027-01-04T01:00:00Z")),
    ("auto_disabled", disabled_while_offline),
    ("unschedulable", without_its_zone),
    ("interrupted", cut_short),
]
SHOWN = [
    ("failing", lambda world: nightly(world, "has token"), "no token here"),
    ("failing", lambda world: nightly(world, "missing"), "cannot start 'missing'"),
    ("timed_out", hang, "asking for a password"),
    ("stuck", lambda world: hang(world, **PERSISTENT_LIMITS), "asking for a password"),
    ("overdue", lambda world: nightly(world, wait_for=["has", "disk"]), "no disk here"),
    (
        "overdue",
        lambda world: nightly(world, "has power", skip_exit_code=1),
        "no power here",
    ),
]


def test_every_kind_is_tried():
    assert {case[0] for case in FIXED + SHOWN} == set(TroubleKind)


@pytest.mark.parametrize(("kind", "cause"), FIXED)
def test_after_its_fix_the_same_thing_does_not_happen_again(world, kind, cause):
    cause(world)
    assert world.health().kind == kind
    follow_fix(world, EXPR=NIGHTLY, ZONE="UTC")
    before = len(world.records())
    for _ in range(7):
        world.sleep(days=5)
        world.advance(minutes=2)
        assert world.health().state in ("ok", "done")
    assert world.records()[-1].status == "success"
    assert {record.status for record in world.records()[before:]} <= {"success"}


@pytest.mark.parametrize(("kind", "cause", "words"), SHOWN)
def test_where_no_command_repairs_it_the_fix_shows_the_cause(world, kind, cause, words):
    cause(world)
    assert world.health().kind == kind
    spec, runs = world.jobs["job"].spec, len(world.runs)
    assert words in follow_fix(world)
    assert (world.jobs["job"].spec, len(world.runs)) == (spec, runs)


@pytest.mark.parametrize("next_run_ends", [False, True])
def test_the_fix_names_the_run_that_failed_once_another_has_followed(
    world, next_run_ends
):
    world.add("* * * * *", "sleep", skip_exit_code=75)
    world.advance(31)
    world.exit(1)
    assert world.health().fix == "boss-sched logs job"
    world.advance(60)
    if next_run_ends:
        world.exit(75)
        assert world.health().reason.startswith("a run failed with exit 1, and none")
    assert world.health().fix.endswith(f"logs job --run {world.records()[0].run_id}")


def overdue_behind(world, check, **fields):
    nightly(world, wait_for=check, **fields)
    world.advance(minutes=62)
    assert world.health().kind == "overdue"


@pytest.mark.parametrize(
    ("check", "cwd", "fix"),
    [
        (["has", "my disk; $(rm x)"], None, "has 'my disk; $(rm x)'"),
        (["has", "~/disk"], "/my dir", "cd '/my dir' && has '~/disk'"),
        (["has", "disk"], "~/my dir", "cd ~/'my dir' && has disk"),
    ],
)
def test_the_fix_behind_a_check_is_its_command_which_no_notification_contains(
    world, check, cwd, fix
):
    overdue_behind(world, check, cwd=cwd, env={"TOKEN": "secret"})
    assert world.health().fix == fix
    [message] = world.messages
    assert message.endswith(
        "it is waiting for its --wait-for check. To see why: boss-sched show job"
    )


def test_the_fix_behind_a_group_follows_the_run_that_is_in_the_way(world):
    world.add({"kind": "never"}, "sleep", id="other", group="disk", **PERSISTENT_LIMITS)
    world.run_now("other")
    nightly(world, group="disk")
    assert world.health().fix == "boss-sched logs other -f"


def test_the_fix_behind_a_pause_ends_it(world):
    cut_short(world)
    world.ask("pause")
    world.sleep(days=7)
    assert (world.health().kind, world.health().fix) == (
        "interrupted",
        "boss-sched resume",
    )


@pytest.mark.parametrize(
    ("changes", "is_quoted"),
    [
        ({"wait_for": ["take", "20"]}, False),
        ({"wait_for": None, "group": "busy"}, False),
        ({"name": "renamed"}, True),
    ],
)
def test_an_error_of_a_check_is_quoted_only_while_the_job_has_that_check(
    world, changes, is_quoted
):
    world.add({"kind": "never"}, "sleep", id="other", group="busy", **PERSISTENT_LIMITS)
    world.run_now("other")
    world.add(NIGHTLY, wait_for=["has", "disk"], **PERSISTENT_LIMITS)
    world.advance(hours=2)
    world.update(**changes)
    assert world.health().state == "waiting"
    assert ("no disk here" in world.health().reason) is is_quoted
