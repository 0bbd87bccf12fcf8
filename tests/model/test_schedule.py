"""One suite for every kind of schedule. A new kind needs only its samples here."""

import random

import pytest

from bosssched.model.codec import decode, encode
from bosssched.model.instant import DAY, HOUR, SECOND, parse_instant
from bosssched.model.schedule import LocalZone, Schedule
from bosssched.model.schedule.kinds import KINDS
from tests.scheduler.world import START_TIME, World

NOW = parse_instant(START_TIME)


def cron(expr, tz="UTC"):
    return {"kind": "cron", "expr": expr, "tz": tz}


DAYS = {"kind": "days", "days": 2, "times": ["03:00"], "tz": "local"}
SAMPLES = [
    cron("20 */5 * * *", "Europe/Berlin"),
    cron("30 2,14 * * *", "local"),
    {"kind": "at", "at": "2027-01-04T07:00:00.500Z"},
    {"kind": "every", "seconds": 2700, "anchor": "2027-01-04T00:00:30Z"},
    {"kind": "any", "of": [cron("0 */2 * * *"), cron("0 */3 * * *")]},
    {
        "kind": "any",
        "of": [cron("0 9 * * *", "local"), cron("15 * * * *", "Asia/Tokyo")],
    },
    DAYS | {"first_day": "2027-01-02"},
    {
        "kind": "days",
        "days": 1,
        "times": ["23:00", "09:30:15"],
        "first_day": "2027-01-05",
        "tz": "Asia/Tokyo",
    },
    {"kind": "after", "job": "upstream"},
    {"kind": "never"},
]
ZONES = [LocalZone("UTC"), LocalZone("America/Lima", repeats_until=NOW + 20 * HOUR)]
every_kind = pytest.mark.parametrize("data", SAMPLES, ids=lambda data: data["kind"])


def list_slots(schedule, first, last, local=ZONES[0]):
    found, slot = [], schedule.find_slot_after(first - 1, local)
    while slot is not None and slot <= last:
        found.append(slot)
        slot = schedule.find_slot_after(slot, local)
    return found


def make_world_with_upstream_job():
    world = World()
    world.add({"kind": "never"}, id="upstream")
    return world


def test_every_kind_has_a_sample():
    assert {data["kind"] for data in SAMPLES} == KINDS.keys()


@every_kind
def test_a_schedule_survives_a_json_round_trip(data):
    assert encode(decode(data, Schedule)) == data


@every_kind
def test_an_unknown_field_is_refused(data):
    with pytest.raises(ValueError, match="unknown field 'knd'; did you mean 'kind'"):
        decode(data | {"knd": 1}, Schedule)


@every_kind
@pytest.mark.parametrize("local", ZONES)
def test_after_latest_and_count_agree(data, local):
    schedule, rng = decode(data, Schedule), random.Random(1)
    slots = list_slots(schedule, NOW, NOW + 3 * DAY, local)
    edges = [slot + nudge for slot in slots for nudge in (-1, 0, 1)]
    for _ in range(100):
        pool = [*edges, *(NOW + rng.randrange(3 * DAY) for _ in range(20))]
        first, last = sorted(rng.sample(pool, 2))
        within = [slot for slot in slots if first <= slot <= last]
        assert schedule.count(first, last, local) == len(within)
        if within:
            assert schedule.find_latest_slot(last, local) == within[-1]
        else:
            assert (schedule.find_latest_slot(last, local) or 0) < first


def test_each_sample_has_a_distinct_description():
    schedules = [decode(data, Schedule) for data in SAMPLES]
    assert len({schedule.describe(ZONES[0]) for schedule in schedules}) == len(SAMPLES)
    assert len({schedule.describe_briefly() for schedule in schedules}) == len(SAMPLES)


@every_kind
def test_a_job_runs_each_slot_on_time(data):
    world = make_world_with_upstream_job()
    world.add(data)
    world.advance(hours=12)
    slots = list_slots(decode(data, Schedule), NOW + 1, NOW + 12 * HOUR)
    assert [(r.slot, r.trigger) for r in world.records()] == [
        (slot, "schedule") for slot in slots
    ]


@every_kind
def test_a_job_catches_up_once_after_a_sleep_and_a_restart(data):
    world = make_world_with_upstream_job()
    world.add(data, max_lateness_seconds=9 * 86400)
    world.sleep(days=2, minutes=5)
    world.crash_and_restart(0)
    slots = list_slots(decode(data, Schedule), NOW + 1, world.clock.wall())
    assert [(r.slot, r.trigger, r.missed_slots) for r in world.records()] == [
        (slot, "catch_up", len(slots)) for slot in slots[-1:]
    ]


@every_kind
def test_no_slot_runs_again_after_a_step_back(data):
    world = make_world_with_upstream_job()
    world.add(data)
    world.advance(hours=8)
    world.step(hours=-7)
    world.advance(hours=8)
    assert len(set(world.slots_run)) == len(world.slots_run)
    assert len(world.runs) == len(
        list_slots(decode(data, Schedule), NOW + 1, NOW + 9 * HOUR)
    )


def test_an_interval_keeps_its_grid_until_its_length_changes():
    world, every = World(), {"kind": "every", "seconds": 2700}
    job = {"id": "job", "name": "job", "schedule": every, "command": ["true"]}
    world.apply(job)
    exported = world.ask("export")
    assert exported[0]["schedule"]["anchor"] == START_TIME
    world.advance(1000)
    world.run_now()
    world.crash_and_restart(100)
    world.update(schedule=every)
    assert world.apply(job).unchanged == ["job"]
    assert (world.ask("export"), world.state().next_run_at) == (
        exported,
        NOW + 2700 * SECOND,
    )
    world.update(schedule={"seconds": 60})
    assert world.next_run() == "2027-01-04T00:19:50Z"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"kind": "every", "seconds": 0}, "seconds must be above 0"),
        ({"kind": "every", "seconds": "45m"}, "seconds: must be a whole number"),
        ({"kind": "any", "of": []}, "from 1 to 64"),
        ({"kind": "any", "of": [cron("@daily")] * 65}, "from 1 to 64"),
        ({"kind": "any", "of": [cron("@daily") | {"kind": "at"}]}, "only cron"),
        (DAYS | {"days": 0}, "days must be from 1"),
        (DAYS | {"times": []}, "from 1 to 64"),
        (DAYS | {"times": ["9am"]}, "'9am' is not a time such as 09:30"),
        (DAYS | {"times": ["24:00"]}, "not a time"),
        (DAYS | {"first_day": "2027-02-30"}, "first_day must be a date"),
        (DAYS | {"first_day": "20270203"}, "first_day must be a date"),
        ({"kind": "after", "job": ""}, "the id of the job that this one runs after"),
    ],
)
def test_a_bad_schedule_names_its_fault(data, cause):
    with pytest.raises(ValueError, match=cause):
        decode(data, Schedule)
