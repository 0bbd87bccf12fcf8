"""A laptop's month: asleep at night, off at weekends, a flight there and back, four
days asleep over Easter, and a disk that is plugged in on some days. In a worse month,
the network is down after a third of the wakes, and shutdowns come in mid-run.

The jobs come in through the real commands, with nothing given but their schedules.
"""

import contextlib
import io
import itertools
import json
import plistlib
import shlex
import time as system_time
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from bosssched.cli.command import Command
from bosssched.cli.main import parse_command_line
from bosssched.model.instant import DAY, SECOND
from bosssched.scheduler.interfaces import Role
from tests.scheduler.calendar_oracle import find_first_day
from tests.scheduler.world import World

BERLIN, NEW_YORK = ZoneInfo("Europe/Berlin"), ZoneInfo("America/New_York")
MONDAY = date(2027, 3, 1)  # Both zones change their clocks in this month.
EASTER = [date(2027, 3, 26), date(2027, 3, 29)]
WEEKDAYS = [MONDAY + timedelta(n) for n in range(33) if n % 7 < 5]
WORKDAYS = [day for day in WEEKDAYS if day not in EASTER]
ABROAD = [day for day in WORKDAYS if 10 <= day.day <= 17 and day.month == 3]
DISK_DAYS = [day for day in WORKDAYS if day.weekday() in (0, 3) and day not in ABROAD]
BOOT_DAYS = [day for day in WORKDAYS if day.weekday() == 0]
WEEKLY = sorted({day.isocalendar().week: day for day in WORKDAYS[::-1]}.values())
MONTHLY = [MONDAY, date(2027, 4, 1)]

# Each job's options, and the days on which it could run.
ADDED = {
    "every-day": ("--every day --at 02:30", WORKDAYS),
    "every-week": ("--every week", WEEKLY),
    "every-month": ("--every month", MONTHLY),
    "cron": ("--cron '30 2 * * *'", WORKDAYS),
    "cron-local": ("--cron '30 2 * * *' --tz local", WORKDAYS),
    "cron-weekly": ("--cron '0 4 * * mon' --tz local", WEEKLY),
    "report": ("--every weekday --at 10:00", WORKDAYS),
    "in": ("--in 20m", [MONDAY]),
    "at": ("--at 23:30", [MONDAY]),
    "at-date": ("--at '2027-03-06 12:00' --tz Europe/Berlin", [date(2027, 3, 8)]),
    "at-boot": ("--at-boot", BOOT_DAYS),
}
TOML = """
[jobs.toml]
cron = "30 2 * * *"
command = ["work"]

[jobs.toml-zone]
cron = "30 2 * * *"
tz = "Europe/Berlin"
command = ["work"]

[jobs.toml-at]
at = 2027-03-02T03:00:00Z
command = ["work"]
"""
IMPORTED = {
    "crontab": b"30 2 * * * nightly\n0 4 * * 1 weekly\n@reboot serve\n",
    "agent.plist": plistlib.dumps(
        {
            "Label": "agent",
            "ProgramArguments": ["/opt/work"],
            "StartCalendarInterval": {"Hour": 2, "Minute": 30},
        }
    ),
    "timer.timer": b"[Timer]\nOnCalendar=*-*-* 02:30\n",
}
COULD_RUN = {name: days for name, (_, days) in ADDED.items()} | {
    "toml": WORKDAYS,
    "toml-zone": WORKDAYS,
    "toml-at": [date(2027, 3, 2)],
    "nightly": WORKDAYS,
    "weekly": WEEKLY,
    "serve": BOOT_DAYS,
    "agent": WORKDAYS,
    "timer": WORKDAYS,
}
NEEDS_DISK = "--wait-for 'has disk' --group repo"

# In the worse month: the days that begin with no network, those of them on which it
# stays away, and the days with a shutdown five minutes after the wake.
OFFLINE_AT_WAKE, OFFLINE_ALL_DAY = WORKDAYS[2::3], WORKDAYS[5::9]
SHUTDOWN_DAYS = WORKDAYS[::7]
ONLINE_DAYS = [day for day in WORKDAYS if day not in OFFLINE_ALL_DAY]
# Each job's options and command, and the days on which it had a chance to succeed.
ONCE_PER = {
    "daily": ("--every hour --once-per day -- upload", ONLINE_DAYS),
    "interval": ("--every 25m --once-per day -- upload", ONLINE_DAYS),
    "weekly": ("--every hour --once-per week -- upload", ONLINE_DAYS),
    "monthly": ("--every hour --once-per month -- upload", ONLINE_DAYS),
    "prune": ("--after daily --once-per week -- upload", ONLINE_DAYS),
    "boot": ("--at-boot --once-per week -- work", sorted(BOOT_DAYS + SHUTDOWN_DAYS)),
    "scrub": (
        "--every 30m --between 'wed-fri 10am-10:30am' --once-per week -- upload",
        [day for day in ONLINE_DAYS if day.weekday() >= 2],
    ),
}


def zone_on(day):
    return NEW_YORK if day in ABROAD else BERLIN


def day_of(instant):
    return datetime.fromtimestamp(instant / SECOND, BERLIN).date()


class Laptop(World):
    """``serve`` runs until it is ended, and any other job for a quarter of an hour."""

    cli = "boss-sched"  # With request, this makes it the commands' client.

    def __init__(self):
        self.all_records, self.notifier_calls = [], []
        super().__init__("2027-02-28T20:00:00Z")
        self.clock.zone_name = BERLIN.key
        self.machine.on_spawn = self.on_spawn
        self.crash_and_restart(0)

    def request(self, cmd, **fields):
        return self.ask(cmd, **fields)

    def type(self, line):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", BERLIN.key)
            patch.setattr(Command, "client", self)
            patch.setattr(system_time, "time_ns", self.clock.wall)
            printed = io.TextIOWrapper(io.BytesIO())
            with contextlib.redirect_stdout(printed):
                assert not parse_command_line(shlex.split(line)).run()
        printed.seek(0)
        return printed.read()

    def on_commit(self, snapshot, records, forgotten):
        self.all_records += records

    def on_spawn(self, process):
        launch = process.launch
        if launch.role is Role.NOTIFIER:
            for job_id in launch.env["BOSS_SCHED_JOB_IDS"].split():
                event, now = launch.env["BOSS_SCHED_EVENT"], self.clock.wall()
                self.notifier_calls.append((job_id, event, now, self.history(job_id)))
        elif launch.role is Role.RUN and "serve" not in str(launch.command):
            process.call_later(900, process.exit, 0)

    def history(self, job_id):
        return [record for record in self.all_records if record.job_id == job_id]

    def seconds_until(self, day, hour, minute=0):
        moment = datetime.combine(day, time(hour, minute), zone_on(day))
        return moment.timestamp() - self.clock.wall() / SECOND

    def live_the_month(self):
        for day in WORKDAYS:
            asleep = self.seconds_until(day, 9)
            self.clock.zone_name = zone_on(day).key
            self.reboot(asleep) if day in BOOT_DAYS else self.step(asleep)
            self.advance(43)
            self.machine.things.add("network")
            self.advance(self.seconds_until(day, 9, 10))
            if day in DISK_DAYS:
                self.machine.things.add("disk")
            self.advance(self.seconds_until(day, 10, 59))
            self.machine.things -= {"disk", "network"}
            if day.weekday() == 4:
                self.shut_down()
        return self


class UnreliableLaptop(Laptop):
    """A laptop in the worse month. ``upload`` soon fails if there is no network."""

    def on_spawn(self, process):
        super().on_spawn(process)
        if "upload" in process.launch.command and "network" not in self.machine.things:
            process.call_later(5, process.exit, 1)

    def live_the_month(self):
        for day in WORKDAYS:
            asleep = self.seconds_until(day, 9)
            self.clock.zone_name = zone_on(day).key
            self.reboot(asleep) if day in BOOT_DAYS else self.step(asleep)
            if day not in OFFLINE_AT_WAKE:
                self.machine.things.add("network")
            if day in SHUTDOWN_DAYS:
                self.advance(self.seconds_until(day, 9, 5))
                self.shut_down()
                self.reboot(minutes=10)
            self.advance(self.seconds_until(day, 9, 40))
            if day not in OFFLINE_ALL_DAY:
                self.machine.things.add("network")
            self.advance(self.seconds_until(day, 10, 59))
            self.machine.things.discard("network")
            if day.weekday() == 4:
                self.shut_down()
        return self


@pytest.fixture(scope="module")
def unreliable():
    laptop = UnreliableLaptop()
    for name, (words, _) in ONCE_PER.items():
        laptop.type(f"add --name {name} {words}")
    laptop.type("add --name plain --every day -- upload")
    laptop.type("add --name office --every 20m --between 'mon-wed 9:30-10:30' -- work")
    laptop.type("add --name night --every 30m --between 01:00-06:00 -- work")
    return laptop.live_the_month()


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    laptop, files = Laptop(), tmp_path_factory.mktemp("files")
    for name, (when, _) in ADDED.items():
        laptop.type(f"add --name {name} {when} -- work")
    laptop.type("add --name fetch --every 59m -- work")
    laptop.type("add --name sync --every day --wait-for 'has network' -- work")
    (files / "timer.service").write_text("[Service]\nExecStart=/opt/work\n")
    for name, content in IMPORTED.items():
        (files / name).write_bytes(content)
    sources = shlex.join(str(files / name) for name in IMPORTED)
    for text in (TOML, laptop.type(f"import {sources}")):
        (files / "jobs.toml").write_text(text)
        laptop.type(f"apply {files}/jobs.toml")
    return laptop.live_the_month()


@pytest.fixture(scope="module")
def troubled(tmp_path_factory):
    laptop, file = Laptop(), tmp_path_factory.mktemp("files") / "job.json"
    schedule = {"kind": "cron", "expr": "0 4 * * 1", "tz": "local"}
    file.write_text(
        json.dumps({"name": "json", "schedule": schedule, "command": ["w"]})
    )
    for line in [
        f"--name backup --every day --at 02:30 {NEEDS_DISK} -- work",
        f"--name verify --every week --at 04:00 {NEEDS_DISK} -- work",
        "--name zone --cron '30 2 * * *' --tz Europe/Berlin -- work",
        "--name offset --at 2027-03-02T03:00:00Z -- work",
        f"--file {file}",
    ]:
        laptop.type(f"add {line}")
    return laptop.live_the_month()


def days_run(laptop, name):
    """An imported line's id is its name and a hash."""
    [job_id] = (
        [name] if name in laptop.jobs else [k for k in laptop.jobs if name in k[:7]]
    )
    return [
        day_of(record.started_at) for record in laptop.history(job_id) if record.ran
    ]


@pytest.mark.parametrize("name", COULD_RUN)
def test_each_job_ran_once_in_each_period_in_which_it_could(healthy, name):
    # The weekdays' report also makes up for Easter, at the next wake.
    extra = [date(2027, 3, 30)] if name == "report" else []
    assert days_run(healthy, name) == sorted(COULD_RUN[name] + extra)


def test_so_did_those_with_an_interval_or_a_check(healthy, troubled):
    assert sorted(set(days_run(healthy, "fetch"))) == WORKDAYS
    assert days_run(healthy, "sync") == WORKDAYS
    assert days_run(troubled, "backup") == DISK_DAYS
    weeks = {day.isocalendar().week: day for day in reversed(DISK_DAYS)}
    assert days_run(troubled, "verify") == sorted(weeks.values())


def test_a_healthy_home_sends_nothing(healthy):
    assert healthy.messages == []
    # A shutdown cuts these two short, and their next runs make up for it.
    unsuccessful = {r.job_id[:5] for r in healthy.all_records if r.status != "success"}
    assert unsuccessful == {"serve", "fetch"}


def test_the_report_came_at_ten_wherever_the_laptop_was(healthy):
    on_time = [r for r in healthy.history("report") if r.trigger == "schedule"]
    for day, record in zip(WORKDAYS, on_time, strict=True):
        moment = datetime.fromtimestamp(record.started_at // SECOND, zone_on(day))
        assert moment.time() == time(10)


def test_every_other_slot_is_counted_in_a_record_that_says_why(healthy, troubled):
    backups, fetches = troubled.history("backup"), healthy.history("fetch")
    assert sum(r.missed_slots for r in backups) == (DISK_DAYS[-1] - MONDAY).days + 1
    assert {r.waited_for for r in backups if r.missed_slots > 1} <= {"check", "group"}
    anchor = healthy.jobs["fetch"].spec.schedule.anchor
    grid = (healthy.state("fetch").next_run_at - anchor) // (59 * 60 * SECOND)
    assert sum(r.missed_slots + r.dropped_slots for r in fetches) == grid - 1


def test_the_group_never_ran_together(troubled):
    records = troubled.history("backup") + troubled.history("verify")
    runs = sorted((record.started_at, record.finished_at) for record in records)
    assert all(a[1] <= b[0] for a, b in itertools.pairwise(runs))


def test_the_contracts_forms_were_skipped_and_the_user_was_notified(troubled):
    for job_id in ("zone", "offset", "json"):
        assert {record.status for record in troubled.history(job_id)} == {"skipped"}
    notified = {
        job_id for job_id, event, *_ in troubled.notifier_calls if event == "trouble"
    }
    assert notified == {"zone", "offset", "json", "backup"}


def test_every_notification_was_true(troubled):
    for job_id, event, at, history in troubled.notifier_calls:
        last = history[-1]
        if event == "recovered":
            assert last.status == "success"
            assert at - last.finished_at < 5 * SECOND
        elif job_id == "backup":
            assert at - last.finished_at > 3 * DAY
            assert day_of(at) not in DISK_DAYS
        else:
            assert last.status == "skipped"
    lines = "\n".join(troubled.messages).splitlines()
    assert all(
        "waiting for its --wait-for check" in line
        for line in lines
        if "overdue" in line
    )


def days_with(laptop, job_id, status):
    return [day_of(r.started_at) for r in laptop.history(job_id) if r.status == status]


@pytest.mark.parametrize("name", ONCE_PER)
def test_once_per_succeeded_once_in_each_period_at_the_first_chance(unreliable, name):
    period, (_, chances) = unreliable.jobs[name].spec.once_per, ONCE_PER[name]
    first_chances = {find_first_day(period, day): day for day in reversed(chances)}
    assert days_with(unreliable, name, "success") == sorted(first_chances.values())


def test_without_it_each_of_those_mishaps_cost_a_day(unreliable):
    lost = {*OFFLINE_AT_WAKE, *SHUTDOWN_DAYS}
    good_days = [day for day in WORKDAYS if day not in lost]
    assert days_with(unreliable, "plain", "success") == good_days
    assert days_with(unreliable, "monthly", "interrupted") == MONTHLY
    assert sorted(set(days_with(unreliable, "daily", "failed"))) == OFFLINE_AT_WAKE


def test_only_the_failures_that_lasted_were_notified(unreliable):
    notified_on = [
        day_of(at)
        for job_id, event, at, _ in unreliable.notifier_calls
        if job_id == "daily" and event == "trouble"
    ]
    assert notified_on == OFFLINE_ALL_DAY


@pytest.mark.parametrize(
    "name, weekdays, start, end",
    [
        ("office", {0, 1, 2}, time(9, 30), time(10, 30)),
        ("scrub", {2, 3, 4}, time(10), time(10, 30)),
    ],
)
def test_no_run_started_outside_its_hours(unreliable, name, weekdays, start, end):
    runs = unreliable.history(name)
    assert len(runs) >= len(WEEKLY)
    for run in runs:
        day = day_of(run.started_at)
        moment = datetime.fromtimestamp(run.started_at // SECOND, zone_on(day))
        assert day.weekday() in weekdays
        assert start <= moment.time() < end


def test_the_job_that_never_got_its_hours_said_so(unreliable):
    assert unreliable.history("night") == []
    lines = "\n".join(unreliable.messages).splitlines()
    [first] = [line for line in lines if line.startswith("night: overdue")]
    assert "no chance to start in its allowed hours (01:00-06:00)" in first
    assert not [line for line in lines if line.startswith("office: overdue")]
