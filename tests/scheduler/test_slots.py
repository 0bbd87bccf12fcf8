"""When a job is due, and what a late slot becomes."""

from bosssched.errors import SchedulerError
from bosssched.model.instant import SECOND, parse_instant
from tests.scheduler.base import SchedulerTestCase
from tests.scheduler.world import World

ON_TIME = ("schedule", "success", 1)


class DueTimeTests(SchedulerTestCase):
    """A job runs at each of its slots, and at no other time."""

    def test_slot_runs_on_time_and_never_early(self):
        """A run starts at its slot, and not a millisecond before."""
        self.world.add("0 * * * *")
        self.world.advance_to("2027-01-04T00:59:59.999Z")
        self.assertEqual(self.world.runs, [])
        self.world.advance(0.001)
        self.assertEqual(self.world.outcomes(), [ON_TIME])
        self.assertEqual(self.world.next_run(), "2027-01-04T02:00:00Z")

    def test_run_environment(self):
        """A run gets its job's variables, which can't override the scheduler's own."""
        self.world.add("0 * * * *", env={"A": "1", "BOSS_SCHED_JOB_ID": "forged"})
        self.world.advance(hours=1)
        self.assertEqual(
            self.world.runs[0].launch.env,
            {
                "A": "1",
                "BOSS_SCHED_JOB_ID": "job",
                "BOSS_SCHED_RUN_ID": "r20270104010000-1-1",
                "BOSS_SCHED_SLOT": "2027-01-04T01:00:00+00:00",
                "BOSS_SCHED_HOME": "/home",
            },
        )

    def test_runner_is_told_of_next_slot(self):
        """The runner learns of the first slot of any enabled job, and how far it is."""
        self.world.add("10 * * * *", id="disabled", enabled=False)
        self.world.add("20 * * * *", id="first")
        self.world.add("30 * * * *", id="second")
        for now, slot, seconds in [("19:30", "20:00", 30), ("20:00", "30:00", 600)]:
            self.world.advance_to(f"2027-01-04T00:{now}Z")
            self.assertEqual(
                self.world.engine.runner.expected_slot,
                (parse_instant(f"2027-01-04T00:{slot}Z"), seconds),
            )

    def test_early_timer_starts_nothing(self):
        """A timer that fires before the wall clock reaches the slot starts no run."""
        self.world.add("* * * * *")
        self.world.advance(29)
        self.world.step(-1)
        self.world.advance(1)
        self.assertEqual(self.world.runs, [])
        self.world.advance(1)
        self.assertEqual(self.world.slots_run, ["2027-01-04T00:01:00"])

    def test_idle_scheduler(self):
        """With nothing due, the scheduler wakes twice a minute and writes nothing."""
        self.world.add("0 0 1 1 *", "sleep", timeout_seconds=9999)
        self.world.run_now()
        self.world.advance(1)
        ticks, commits = [], self.world.disk.commits
        self.world.engine.ticks.listeners.append(ticks.append)
        self.world.advance(minutes=10)
        self.assertEqual(len(ticks), 20)
        self.assertEqual(self.world.disk.commits, commits)


class CalendarTests(SchedulerTestCase):
    """Slots across daylight saving changes and leap years."""

    def test_nightly_job_for_a_year(self):
        """A nightly job runs 365 times in a year, and its last 50 records are kept."""
        self.world.add("30 2 * * *", tz="America/Los_Angeles")
        self.world.fast_forward_to("2028-01-04T00:00:00Z")
        self.assertEqual(len(set(self.world.slots_run)), 365)
        self.assertEqual(len(self.world.slots_run), 365)
        # 03:00, since 02:30 never came.
        self.assertIn("2027-03-14T10:00:00", self.world.slots_run)
        self.assertEqual(len(self.world.records()), 50)

    def test_repeated_hour_with_a_restart(self):
        """A time that occurs twice runs once, even with a restart in between."""
        self.world = World("2027-11-07T08:00:00Z")
        self.world.add("30 1 * * *", tz="America/Los_Angeles")
        self.world.advance(minutes=70)
        self.world.crash_and_restart(1)
        self.world.advance(hours=2)
        self.assertEqual(self.world.slots_run, ["2027-11-07T08:30:00"])

    def test_interval_through_the_autumn_change(self):
        """Slots stay 15 minutes apart while the clocks go back."""
        self.world = World("2027-10-30T23:00:01Z")
        self.world.add("*/15 * * * *", tz="Europe/London")
        self.world.advance(hours=4)
        slots = [record.slot // SECOND for record in self.world.records()]
        self.assertEqual(slots, list(range(slots[0], slots[0] + 4 * 3600, 900)))

    def test_leap_day_across_a_century(self):
        """The next 29 February is found although 2100 is not a leap year."""
        self.world = World("2096-03-01T00:00:00Z")
        self.world.add("0 0 29 2 *")
        self.assertEqual(self.world.next_run(), "2104-02-29T00:00:00Z")


class LatenessTests(SchedulerTestCase):
    """A late slot runs or is skipped, according to its lateness in whole seconds."""

    def assert_outcome_when_late(self, late, max_lateness, outcome):
        """Check the outcome of an hourly job whose daemon is *late* seconds late."""
        self.world.add("0 * * * *", max_lateness_seconds=max_lateness)
        self.world.crash_and_restart(3570 + late)
        self.assertEqual(self.world.outcomes(), [outcome])

    def test_under_six_seconds_is_on_time(self):
        """A slot that is under six seconds late counts as on time."""
        self.assert_outcome_when_late(late=5.9, max_lateness=0, outcome=ON_TIME)

    def test_six_seconds_with_no_lateness_allowed(self):
        """A slot that is six seconds late is skipped if the limit is zero."""
        self.assert_outcome_when_late(
            late=6, max_lateness=0, outcome=("schedule", "skipped", 1)
        )

    def test_six_seconds_within_the_limit(self):
        """A slot that is six seconds late runs as a catch-up if the limit allows."""
        self.assert_outcome_when_late(
            late=6, max_lateness=3600, outcome=("catch_up", "success", 1)
        )

    def test_fraction_of_a_second_over_the_limit(self):
        """A fraction of a second over the limit does not count."""
        self.assert_outcome_when_late(
            late=600.9, max_lateness=600, outcome=("catch_up", "success", 1)
        )

    def test_whole_second_over_the_limit(self):
        """A slot that is a whole second over the limit is skipped."""
        self.assert_outcome_when_late(
            late=601, max_lateness=600, outcome=("schedule", "skipped", 1)
        )

    def test_latest_of_three_slots_is_on_time(self):
        """If the latest missed slot is on time, one catch-up covers all three."""
        self.assert_outcome_when_late(
            late=7200, max_lateness=0, outcome=("catch_up", "success", 3)
        )

    def test_latest_of_three_slots_is_late(self):
        """If the latest missed slot is too late, one skip covers all three."""
        self.assert_outcome_when_late(
            late=7201, max_lateness=0, outcome=("schedule", "skipped", 3)
        )

    def test_skip_says_how_late_it_was(self):
        """The record of a skip gives the slot, its lateness and the limit."""
        self.world.add("0 1 * * *", max_lateness_seconds=60)
        self.world.crash_and_restart(3570 + 90)
        [record] = self.world.records()
        self.assertEqual(
            record.detail, "skipped: too late (90s past slot, max_lateness 60s)"
        )
        self.assertEqual(record.slot, parse_instant("2027-01-04T01:00:00Z"))
        self.assertEqual(self.world.next_run(), "2027-01-05T01:00:00Z")


class OneShotTests(SchedulerTestCase):
    """Jobs that have a single slot."""

    def test_runs_once(self):
        """A one-shot runs at its exact time, and not again after a restart."""
        self.world.add("2027-01-04T00:10:00.250Z")
        self.world.advance(hours=1)
        self.world.crash_and_restart(1)
        self.assertEqual(self.world.outcomes(), [ON_TIME])
        self.assertIsNone(self.world.next_run())
        self.assertEqual(
            self.world.runs[0].launch.env["BOSS_SCHED_SLOT"],
            "2027-01-04T00:10:00.250+00:00",
        )

    def assert_decided_when_added(self, at, outcome, warning):
        """Add a one-shot for the past time *at*, and check its outcome and warning."""
        self.world.add(at)
        self.assertEqual(self.world.outcomes(), [outcome])
        self.assertIn(warning, self.world.warnings[0])

    def test_added_slightly_late(self):
        """A one-shot whose time has just passed runs at once."""
        self.assert_decided_when_added(
            "2027-01-04T00:00:00Z",
            outcome=("catch_up", "success", 1),
            warning="runs at once",
        )

    def test_added_years_late(self):
        """A one-shot whose time passed years ago is skipped at once."""
        self.assert_decided_when_added(
            "2020-01-01T00:00:00Z",
            outcome=("schedule", "skipped", 1),
            warning="skipped",
        )

    def test_added_for_the_epoch(self):
        """A time of zero is skipped like any other time that is long past."""
        self.assert_decided_when_added(
            "1970-01-01T00:00:00Z",
            outcome=("schedule", "skipped", 1),
            warning="skipped",
        )

    def test_waits_for_a_live_run(self):
        """A one-shot's slot waits for the job's live run instead of being dropped."""
        self.world.add("2027-01-04T00:01:00Z", "sleep")
        self.world.run_now()
        self.world.advance(100)
        self.world.exit()
        self.assertEqual(self.world.state().running.trigger, "catch_up")
        self.assertEqual(self.world.records()[0].dropped_slots, 0)

    def assert_kept_after_its_slot(self, command, stays):
        """Check that the job survives a manual run, and if it *stays* in the end."""
        self.world.add("2027-01-04T00:01:00Z", command, delete_after_success=True)
        self.world.run_now()
        self.assertIn("job", self.world.jobs)
        self.world.advance(60)
        self.assertIs("job" in self.world.jobs, stays)
        self.assertEqual(len(self.world.records()), 2)

    def test_deleted_after_success(self):
        """delete_after_success deletes a one-shot whose scheduled run succeeds."""
        self.assert_kept_after_its_slot("true", stays=False)

    def test_kept_after_failure(self):
        """delete_after_success keeps a one-shot whose scheduled run fails."""
        self.assert_kept_after_its_slot("false", stays=True)

    def test_only_one_shots_are_deleted(self):
        """delete_after_success on a cron job gives a warning and has no effect."""
        self.world.add("* * * * *", delete_after_success=True)
        self.assertIn("only to a job that runs once", self.world.warnings[0])
        self.world.advance(120)
        self.assertEqual(self.world.outcomes(), [ON_TIME, ON_TIME])


class ManualRunTests(SchedulerTestCase):
    """Runs that the user starts do not disturb the schedule."""

    def test_schedule_is_unchanged(self):
        """A manual run has no slot, and does not move the next one."""
        self.world.add("0 * * * *", enabled=False)
        self.world.run_now()
        self.assertEqual(self.world.outcomes(), [("manual", "success", 0)])
        self.assertEqual(self.world.runs[0].launch.env["BOSS_SCHED_SLOT"], "")
        self.assertEqual(self.world.next_run(), "2027-01-04T01:00:00Z")

    def test_earlier_slot_still_runs(self):
        """A slot that was due before a manual run began runs after that run."""
        self.world.add("0 * * * *", "sleep")
        self.world.step(hours=1)
        self.world.run_now()
        self.world.advance(40)
        self.world.exit()
        self.assertEqual(self.world.slots_run, ["", "2027-01-04T01:00:00"])


class ConcurrencyTests(SchedulerTestCase):
    """Limits on how many runs are live at once."""

    def test_slots_during_a_run_are_dropped(self):
        """Slots that pass during a run are dropped, and its record counts them."""
        self.world.add("* * * * *", "sleep")
        self.world.advance(30 + 200)
        self.assertEqual(self.world.next_run(), "2027-01-04T00:05:00Z")
        self.world.exit()
        self.assertEqual(self.world.records()[0].dropped_slots, 3)
        self.world.advance(40)
        self.assertEqual(
            self.world.slots_run, ["2027-01-04T00:01:00", "2027-01-04T00:05:00"]
        )

    def test_job_never_has_two_live_runs(self):
        """A manual run is refused while the job is running."""
        self.world.add(command="sleep")
        self.world.run_now()
        with self.assertRaisesRegex(SchedulerError, r"^job is already running"):
            self.world.run_now()

    def test_jobs_over_the_process_limit_wait(self):
        """At the process limit, a slot waits and a manual run is refused."""
        self.world.machine.max_processes = 2
        for name in "abc":
            self.world.add("0 * * * *", "sleep", id=name)
        self.world.advance(hours=1)
        self.assertEqual(len(self.world.runs), 2)
        with self.assertRaisesRegex(SchedulerError, "limit on open files"):
            self.world.run_now("c")
        self.world.runs[0].exit()
        self.world.advance()
        self.assertEqual(self.world.state("c").running.trigger, "catch_up")
