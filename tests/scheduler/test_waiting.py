"""Slots that wait for a check, for a group, or for the end of a pause."""

import itertools

from bosssched.errors import SchedulerError
from bosssched.model.instant import SECOND, parse_instant
from bosssched.scheduler.interfaces import Role
from tests.scheduler.base import SchedulerTestCase
from tests.scheduler.world import build_job_data

NEEDS_DISK = {"wait_for": ["has", "disk"]}
LONG_LATENESS = {"max_lateness_seconds": 10 * 86400}
ONE_OCLOCK = "2027-01-04T01:00:00Z"


def list_checks(world):
    return world.started(Role.CHECK)


def list_started_job_ids(world):
    return [run.launch.env["BOSS_SCHED_JOB_ID"] for run in world.runs]


class CheckTests(SchedulerTestCase):
    """A slot of a job with ``wait_for`` waits until that check passes."""

    def test_job_starts_once_its_check_passes(self):
        """The slots that passed during the wait are covered by one catch-up."""
        self.world.add("0 * * * *", **NEEDS_DISK, **LONG_LATENESS)
        self.world.advance(hours=3)
        health = self.world.health()
        self.assertEqual(health.state, "waiting")
        self.assertEqual(health.since, parse_instant(ONE_OCLOCK))
        self.assertEqual(
            health.reason,
            "waiting for its --wait-for check to pass (last try: no disk here)",
        )
        self.world.machine.things.add("disk")
        self.world.advance(60)
        self.assertEqual(self.world.outcomes(), [("catch_up", "success", 3)])
        self.assertEqual(self.world.records()[0].waited_for, "check")

    def test_immediate_pass_is_on_time(self):
        """A check runs in the job's environment, and a quick pass is not a wait."""
        self.world.add("0 * * * *", wait_for=["true"], env={"A": "1"}, cwd="/work")
        self.world.advance(hours=1)
        self.assertEqual(self.world.outcomes(), [("schedule", "success", 1)])
        self.assertIsNone(self.world.records()[0].waited_for)
        launch = list_checks(self.world)[0].launch
        self.assertEqual(launch.cwd, "/work")
        self.assertEqual(launch.env["A"], "1")
        self.assertEqual(launch.timeout_seconds, 30)

    def assert_retry_intervals(self, check):
        """Check that retries come soon, then each minute, with no commit or failure."""
        self.world.add("0 1 * * *", wait_for=check)
        commits = self.world.disk.commits
        self.world.advance(minutes=80)
        times = [tried.started_at / SECOND for tried in list_checks(self.world)]
        gaps = [round(b - a) for a, b in itertools.pairwise(times)]
        self.assertLessEqual(gaps[0], 10 + 30 * (check == ["sleep"]))
        self.assertEqual(max(gaps), gaps[-1])
        self.assertEqual(gaps[-1], 60)
        self.assertEqual(self.world.disk.commits, commits)
        self.assertEqual(self.world.state().consecutive_failures, 0)

    def test_failing_check_is_retried(self):
        """A check that fails is retried at growing intervals of up to a minute."""
        self.assert_retry_intervals(["false"])

    def test_hanging_check_is_retried(self):
        """A check that hangs is retried in the same way after its timeout."""
        self.assert_retry_intervals(["sleep"])

    def test_slow_check_gets_one_try(self):
        """A slot that is on time gets a whole check, even with a limit of zero."""
        self.world.add("0 1 * * *", max_lateness_seconds=0, wait_for=["take", "20"])
        self.world.advance(hours=2)
        self.assertEqual(self.world.outcomes(), [("catch_up", "success", 1)])

    def test_check_that_cannot_start(self):
        """A check whose program is missing is a spawn error, and so a failure."""
        self.world.add("0 1 * * *", wait_for=["missing"])
        self.assert_starts_with(
            self.world.warnings[0], "wait_for: the program 'missing'"
        )
        self.world.advance(hours=2)
        [record] = self.world.records()
        self.assertEqual(record.status, "spawn_error")
        self.assertEqual(record.detail, "wait_for: cannot start 'missing'")
        self.assertEqual(self.world.runs, [])
        self.assertEqual(self.world.state().consecutive_failures, 1)

    def test_wait_survives_a_crash(self):
        """After a crash the old check is ended, and the slot waits for a new one."""
        self.world.add("0 1 * * *", wait_for=["sleep"])
        self.world.advance_to("2027-01-04T01:00:10Z")
        self.world.crash_and_restart(5)
        self.assertEqual(
            [process.alive for process in list_checks(self.world)], [False, True]
        )
        self.world.exit(0)
        self.assertEqual(self.world.slots_run, [ONE_OCLOCK[:-1]])

    def test_disabling_a_waiting_job(self):
        """Disabling a job ends its check, and records its waiting slot as skipped."""
        self.world.add("0 1 * * *", wait_for=["sleep"])
        self.world.advance_to("2027-01-04T01:00:01Z")
        self.world.disable()
        self.assertEqual(self.world.machine.alive, [])
        self.assertEqual(self.world.outcomes(), [("schedule", "skipped", 1)])

    def test_manual_run_and_check_are_separate(self):
        """A forced manual run skips the check, and a check can be run alone."""
        self.world.add(**NEEDS_DISK)
        self.world.run_now()
        self.assertEqual(len(self.world.runs), 1)
        self.assertEqual(list_checks(self.world), [])
        self.assertEqual(self.world.ask("check", id="job")["detail"], "no disk here")

    def test_checks_at_the_process_limit(self):
        """Checks that use every process allowed are left to finish, once each."""
        self.world.machine.max_processes = 3
        for number in range(8):
            self.world.add("0 1 * * *", id=f"job{number}", wait_for=["take", "2"])
        self.world.advance(hours=1)
        self.assertEqual(len(self.world.runs), 8)
        self.assertEqual(len(list_checks(self.world)), 8)

    def assert_waits_for_directory(self, how):
        """Create a job by the request *how*, and check that it waits for its cwd."""
        job = build_job_data(
            cwd="/mnt/usb", wait_for=["true"], max_lateness_seconds=86400
        )
        if how == "add":
            self.world.ask("add", job=job)
        else:
            self.world.apply(job)
        self.assertIn("runs will wait until it is", self.world.warnings[0])
        self.world.advance(minutes=90)
        self.assertIn("cannot enter directory '/mnt/usb'", self.world.health().reason)
        self.world.machine.things.add("usb")
        self.world.advance(60)
        self.assertEqual(self.world.outcomes(), [("catch_up", "success", 1)])

    def test_missing_directory_after_add(self):
        """An added job with a check waits for its missing directory."""
        self.assert_waits_for_directory("add")

    def test_missing_directory_after_apply(self):
        """An applied job with a check waits for its missing directory."""
        self.assert_waits_for_directory("apply")


class StaleCheckTests(SchedulerTestCase):
    """A check's result is discarded if it may be out of date when it arrives."""

    def assert_result_is_discarded(self, meanwhile):
        """Call *meanwhile* during a check, and see that its pass starts no run."""
        self.world.add("0 1 * * *", wait_for=["sleep"], **LONG_LATENESS)
        self.world.advance_to("2027-01-04T01:00:01Z")
        [first] = list_checks(self.world)
        meanwhile(self.world)
        if first.alive:
            first.exit(0)
        self.world.advance(40)
        self.assertEqual(self.world.runs, [])
        self.assertGreater(len(list_checks(self.world)), 1)

    def test_job_is_updated(self):
        """An update of the job discards the result."""
        self.assert_result_is_discarded(
            lambda world: world.update(env={"DISK": "other"})
        )

    def test_home_is_paused_and_resumed(self):
        """A pause discards the result, even if the pause is already over."""
        self.assert_result_is_discarded(
            lambda world: (world.ask("pause"), world.ask("resume"))
        )

    def test_short_sleep(self):
        """A sleep of 20 seconds discards the result."""
        self.assert_result_is_discarded(lambda world: world.step(20))

    def test_long_sleep(self):
        """A sleep of two hours discards the result."""
        self.assert_result_is_discarded(lambda world: world.step(hours=2))


class GroupTests(SchedulerTestCase):
    """Only one job of a group runs at a time."""

    def test_oldest_slot_runs_first(self):
        """After a wake, a group's jobs run one by one, in the order of their slots."""
        for name, expr in [
            ("late", "0 5 * * *"),
            ("often", "0 * * * *"),
            ("mid", "0 3 * * *"),
        ]:
            self.world.add(expr, "take 100", id=name, group="repo", **LONG_LATENESS)
        self.world.sleep(hours=6, minutes=10)
        self.assertEqual(
            self.world.health("late").reason,
            "waiting for its turn in group 'repo', behind job 'often'",
        )
        self.assertEqual(len(self.world.machine.alive), 1)
        self.world.advance(400)
        self.assertEqual(list_started_job_ids(self.world), ["often", "mid", "late"])

    def test_waiting_counts_as_lateness(self):
        """A slot that waits too long for its group is skipped."""
        self.world.add("0 1 * * *", "take 500", id="long", group="g")
        self.world.add("1 1 * * *", group="g", max_lateness_seconds=60)
        self.world.advance(hours=2)
        self.assert_ends_with(
            self.world.records()[0].detail, "its turn in group 'g', behind job 'long'"
        )

    def assert_busy_group_refuses_run(self, change):
        """Apply *change* to the running job, and check that a refusal names it."""
        self.world.add(command="stubborn", group="g")
        self.world.add(id="second", group="g")
        self.world.run_now()
        change(self.world)
        with self.assertRaisesRegex(
            SchedulerError, "group 'g' is busy: job 'job'"
        ) as refusal:
            self.world.run_now("second")
        self.assertEqual(refusal.exception.code, "group_busy")

    def test_manual_run_in_a_busy_group(self):
        """A manual run is refused while another job of the group is running."""
        self.assert_busy_group_refuses_run(lambda world: None)

    def test_running_job_moves_to_another_group(self):
        """A run occupies the group that it started in."""
        self.assert_busy_group_refuses_run(lambda world: world.update(group="other"))

    def test_running_job_is_removed(self):
        """A removed job's run occupies its group until the run ends."""
        self.assert_busy_group_refuses_run(lambda world: world.remove())


class CheckInGroupTests(SchedulerTestCase):
    """A job that waits for its check does not block the rest of its group."""

    def test_ready_job_goes_first(self):
        """A job that is ready does not wait for the check of an older slot."""
        self.world.add(
            "0 1 * * *", id="first", group="g", wait_for=["take", "3"], **LONG_LATENESS
        )
        self.world.add("0 2 * * *", id="second", group="g", **LONG_LATENESS)
        self.world.sleep(hours=3)
        self.world.advance(10)
        self.assertEqual(list_started_job_ids(self.world), ["second", "first"])

    def test_pass_while_the_group_is_busy(self):
        """A check that passes while the group is busy must pass again later."""
        self.world.machine.things.add("disk")
        self.world.add("0 1 * * *", id="first", group="g", **NEEDS_DISK)
        self.world.add("0 1 * * *", "take 3", group="g")
        self.world.advance_to("2027-01-04T01:00:01Z")
        self.assertEqual([check.exit_code for check in list_checks(self.world)], [0])
        self.world.machine.things.remove("disk")
        self.world.advance(60)
        self.assertEqual(list_started_job_ids(self.world), ["job"])
        self.world.machine.things.add("disk")
        self.world.advance(60)
        self.assertEqual(list_started_job_ids(self.world), ["job", "first"])

    def assert_other_job_is_on_time(self, check):
        """Check that a job runs on time while another waits for *check*."""
        self.world.add(
            "0 1 * * *", id="first", group="g", wait_for=check, **LONG_LATENESS
        )
        self.world.add("*/10 2 * * *", "take 100", group="g")
        self.world.advance(hours=3)
        self.assertEqual(self.world.outcomes(), [("schedule", "success", 1)] * 6)

    def test_failing_check_delays_no_other_job(self):
        """A check that keeps failing leaves the group free."""
        self.assert_other_job_is_on_time(["has", "disk"])

    def test_hanging_check_delays_no_other_job(self):
        """A check that keeps hanging leaves the group free."""
        self.assert_other_job_is_on_time(["sleep"])

    def test_check_is_retried_when_the_group_is_free(self):
        """A check is not retried while the group is busy, but as soon as it is free."""
        self.world.add(
            "0 1 * * *", id="first", group="g", **NEEDS_DISK, **LONG_LATENESS
        )
        self.world.add("0 2 * * *", "sleep", group="g")
        self.world.advance_to("2027-01-04T02:01:00Z")
        tries = len(list_checks(self.world))
        self.world.machine.things.add("disk")
        self.world.advance(300)
        self.assertEqual(len(list_checks(self.world)), tries)
        self.world.exit()
        self.assertEqual(list_started_job_ids(self.world), ["job", "first"])

    def test_slow_check_between_frequent_runs(self):
        """A job with a slow check gets its turn between the runs of a frequent job."""
        self.world.add(
            "2027-01-04T00:01:00Z", group="g", wait_for=["take", "10"], **LONG_LATENESS
        )
        self.world.add("*/3 * * * * *", "take 0.5", id="frequent", group="g")
        self.world.advance(60)
        self.assertEqual(self.world.outcomes(), [("catch_up", "success", 1)])

    def test_group_is_never_free(self):
        """If the group is never free, the slot is skipped and the user is notified."""
        self.world.add("2027-01-04T00:01:00Z", group="g", wait_for=["true"])
        for name in "ab":
            self.world.add("* * * * *", "take 100", id=name, group="g")
        self.world.advance(minutes=70)
        self.assertEqual(
            [(r.cause, r.waited_for) for r in self.world.records()],
            [("too_late", "group")],
        )
        self.assertEqual(self.world.notifications, [("trouble", "job")])

    def test_hanging_check_does_not_keep_reserving_the_group(self):
        """Retries of a hanging check do not make the group's other slots too late."""
        self.world.add(
            "0 1 * * *", id="first", group="g", wait_for=["sleep"], **LONG_LATENESS
        )
        self.world.add("* 2 * * *", "take 45", group="g", max_lateness_seconds=10)
        self.world.advance_to("2027-01-04T02:20:00Z")
        self.assertEqual(
            {record.status for record in self.world.records()}, {"success"}
        )


class RemovedRunTests(SchedulerTestCase):
    """A job that is removed and added again does not overlap its old run."""

    def test_slot_waits_for_the_old_run(self):
        """The new job's first run starts only when the old run has been killed."""
        self.world.add(command="stubborn")
        self.world.run_now()
        self.world.remove()
        self.world.add("* * * * * *", "sleep")
        self.world.advance(9)
        self.assertEqual(len(self.world.runs), 1)
        self.world.advance(1)
        self.assertEqual([run.alive for run in self.world.runs], [False, True])

    def test_manual_run_is_refused(self):
        """A manual run of the new job is refused until the old run ends."""
        self.world.add(command="stubborn")
        self.world.run_now()
        self.world.remove()
        self.world.add()
        with self.assertRaisesRegex(SchedulerError, "job is already running"):
            self.world.run_now()
        self.world.advance(10)
        self.world.run_now()
        self.assertEqual(self.world.outcomes(), [("manual", "success", 0)])


class PauseTests(SchedulerTestCase):
    """Slots wait while their job or the whole home is paused."""

    def test_pause_of_the_home(self):
        """A pause of the home covers jobs added later, and survives a restart."""
        self.world.ask("pause")
        self.world.add("0 * * * *")
        self.world.add("0 1 * * *", id="early")
        self.world.add(id="off", enabled=False)
        self.world.advance(hours=2)
        self.world.crash_and_restart(hours=1, minutes=10)
        self.assertEqual(self.world.runs, [])
        self.assertEqual(self.world.health().state, "paused")
        self.assertIsNone(self.world.ask("get", id="job")["state"]["next_run_at"])
        self.world.ask("resume")
        self.assertEqual(self.world.outcomes(), [("catch_up", "success", 3)])
        self.assertEqual(self.world.outcomes("early"), [("schedule", "skipped", 1)])
        self.assertFalse(self.world.jobs["off"].spec.enabled)

    def test_pause_ends_on_time(self):
        """A pause with an end time ends by itself, at that second."""
        self.world.add("0 * * * *")
        self.world.add("0 * * * *", id="other")
        self.world.ask("pause", ids=["job"], until="2027-01-04T02:10:07Z")
        self.world.advance_to("2027-01-04T02:10:06Z")
        self.assertEqual(list_started_job_ids(self.world), ["other", "other"])
        self.world.advance(1)
        self.assertEqual(self.world.outcomes(), [("catch_up", "success", 2)])

    def test_pause_allows_live_and_manual_runs(self):
        """A pause lets a live run finish, and does not prevent a manual run."""
        self.world.add(command="sleep")
        self.world.run_now()
        self.world.ask("pause", ids=["job"])
        self.world.exit()
        self.world.run_now()
        self.assertEqual(len(self.world.runs), 2)

    def test_resuming_the_home_leaves_a_job_paused(self):
        """The first resume ends the home's pause, and the second ends the job's."""
        self.world.add()
        self.world.ask("pause", ids=["job"])
        self.world.ask("pause")
        self.assertEqual(list(self.world.ask("resume")["jobs"]), ["job"])
        self.assertEqual(self.world.ask("resume"), {"home": None, "jobs": {}})

    def test_resume_lists_jobs_that_catch_up(self):
        """The reply to resume names the jobs whose slots are due and not too late."""
        self.world.add(id="due")
        self.world.add(id="late", max_lateness_seconds=60)
        self.world.add("0 23 * * *", id="ahead")
        self.world.add(id="checked", wait_for=["false"])
        self.world.ask("pause")
        self.world.advance(minutes=70)
        self.assertEqual(self.world.ask("resume")["catching_up"], ["due", "checked"])

    def assert_pause_is_refused(self, fields, cause):
        """Check that a pause is refused for *cause*, and pauses nothing."""
        self.world.add()
        with self.assertRaisesRegex(SchedulerError, cause):
            self.world.ask("pause", **fields)
        self.assertEqual(self.world.health().state, "ok")

    def test_pause_of_an_unknown_job(self):
        """One unknown id refuses the pause of all the jobs that are named."""
        self.assert_pause_is_refused({"ids": ["job", "jbo"]}, cause="no such job")

    def test_pause_until_a_past_time(self):
        """A pause whose end has already passed is refused."""
        self.assert_pause_is_refused({"until": "2020-01-01T00:00:00Z"}, cause="passed")

    def test_pause_until_the_far_future(self):
        """A pause that would end in over ten years is refused."""
        with self.assertRaisesRegex(SchedulerError, "over ten years away"):
            self.world.ask("pause", until="9999-12-31T23:59:59Z")


class PausedNextRunTests(SchedulerTestCase):
    """The next run that is shown for a paused job is the one that really happens."""

    def assert_next_runs(self, until, next_runs):
        """Pause a daily 01:00 job, and check its next runs (all as DDThh:mm:ss)."""
        self.world.add("0 1 * * *")
        self.world.ask("pause", until=f"2027-01-{until}Z")
        shown = self.world.ask("show", id="job")
        self.assertEqual([at[8:-1] for at in shown["next_runs"][:2]], next_runs)
        self.assertEqual(shown["state"]["next_run_at"], shown["next_runs"][0])
        self.world.advance_to(shown["next_runs"][0])
        self.assertEqual(len(self.world.runs), 1)

    def test_pause_ends_soon_after_a_slot(self):
        """If the pause ends within the lateness limit, the job runs at its end."""
        self.assert_next_runs(
            until="05T01:30:00", next_runs=["05T01:30:00", "06T01:00:00"]
        )

    def test_pause_ends_long_after_a_slot(self):
        """If the pause ends past the lateness limit, the job runs at its next slot."""
        self.assert_next_runs(
            until="05T09:00:00", next_runs=["06T01:00:00", "07T01:00:00"]
        )

    def test_pause_ends_before_the_slot(self):
        """A pause that ends before the next slot changes nothing."""
        self.assert_next_runs(
            until="04T00:30:00", next_runs=["04T01:00:00", "05T01:00:00"]
        )


class RescheduleTests(SchedulerTestCase):
    """A waiting slot that a new schedule no longer wants is skipped."""

    def assert_waiting_slot_is_skipped(self, when, schedule, slots_run):
        """Give a waiting job a new *schedule*, and check that only *slots_run* run."""
        self.world.add(when, **NEEDS_DISK, **LONG_LATENESS)
        self.world.advance(hours=2)
        self.world.update(schedule=schedule)
        self.world.machine.things.add("disk")
        self.world.advance(hours=8)
        self.assertEqual(self.world.slots_run, slots_run)
        self.assertEqual(self.world.records()[0].status, "skipped")

    def test_one_shot_gets_a_new_time(self):
        """A one-shot that is given a new time runs only at that time."""
        self.assert_waiting_slot_is_skipped(
            ONE_OCLOCK,
            schedule={"at": "2027-01-04T09:00:00Z"},
            slots_run=["2027-01-04T09:00:00"],
        )

    def test_schedule_is_removed(self):
        """A job that is left without a schedule does not run at all."""
        self.assert_waiting_slot_is_skipped(
            "0 1 * * *", schedule={"kind": "never"}, slots_run=[]
        )


class SlotAndTestRunTests(SchedulerTestCase):
    """Whether a test run (``test_run`` in add or update) uses up a waiting slot."""

    def assert_slot_keeps_waiting(self, when):
        """Ask for a test run while a slot waits, and check that the slot runs later."""
        self.world.add(when, "has disk", **NEEDS_DISK, **LONG_LATENESS)
        self.world.advance(hours=2)
        self.world.ask("update", id="job", changes={"name": "new"}, test_run=True)
        self.world.machine.things.add("disk")
        self.world.advance(60)
        self.assertEqual(self.world.outcomes(), [("catch_up", "success", 1)])

    def test_cron_slot_keeps_waiting(self):
        """A cron job's slot that waits for its check is not used up."""
        self.assert_slot_keeps_waiting("0 1 * * *")

    def test_one_shot_slot_keeps_waiting(self):
        """A one-shot's slot that waits for its check is not used up."""
        self.assert_slot_keeps_waiting("2027-01-04T01:00:00Z")

    def assert_paused_one_shot_outcomes(self, command, outcomes):
        """Add a due one-shot with a test run during a pause, and check its records."""
        self.world.ask("pause")
        job = build_job_data("2027-01-04T00:00:00Z", command, delete_after_success=True)
        self.world.ask("add", job=job, test_run=True)
        self.world.machine.things.add("disk")
        self.world.ask("resume")
        self.world.advance(60)
        self.assertEqual(self.world.outcomes(), outcomes)
        self.assertEqual(self.world.jobs, {})

    def test_success_uses_up_a_paused_one_shot(self):
        """A test run that succeeds counts as the paused one-shot's own run."""
        self.assert_paused_one_shot_outcomes("true", [("catch_up", "success", 1)])

    def test_failure_leaves_a_paused_one_shot(self):
        """After a test run that fails, the one-shot still runs when the pause ends."""
        self.assert_paused_one_shot_outcomes(
            "has disk", [("manual", "failed", 0), ("catch_up", "success", 1)]
        )

    def test_time_given_during_the_test_run(self):
        """A time that is set while the test run is live gets a run of its own."""
        self.world.ask("pause")
        self.world.ask(
            "add", job=build_job_data("2027-01-04T00:00:00Z", "take 20"), test_run=True
        )
        self.world.update(schedule={"kind": "at", "at": "2027-01-04T00:00:40Z"})
        self.world.ask("resume")
        self.world.advance(60)
        self.assertEqual(
            [r.trigger for r in self.world.records() if r.ran], ["manual", "catch_up"]
        )


class WaitReasonTests(SchedulerTestCase):
    """A record says what its slot waited for."""

    def test_skip_quotes_the_check(self):
        """A slot that waits too long is skipped, with the check's last output."""
        self.world.add("0 1 * * *", max_lateness_seconds=100, **NEEDS_DISK)
        self.world.advance(hours=2)
        self.assertEqual(
            [record.detail for record in self.world.records()],
            [
                "skipped: too late (101s past slot, max_lateness 100s); it was "
                "waiting for its --wait-for check to pass (last try: no disk here)"
            ],
        )

    def test_skip_after_a_sleep_quotes_the_check(self):
        """The check's last line of output is remembered through a sleep."""
        self.world.add("0 1 * * *", **NEEDS_DISK)
        self.world.advance(minutes=90)
        self.world.sleep(hours=3)
        self.assert_ends_with(
            self.world.records()[0].detail,
            "its --wait-for check to pass (last try: no disk here)",
        )

    def test_sleep_is_not_blamed_on_the_check(self):
        """A slot that was slept through waited for the wake, not for its check."""
        self.world.add("0 1 * * *", wait_for=["true"], **LONG_LATENESS)
        self.world.sleep(hours=3)
        self.assertEqual(self.world.records()[0].waited_for, "wake")

    def test_short_pause(self):
        """Even a pause of a few seconds is named in the record."""
        self.world.add("*/5 * * * * *")
        self.world.ask("pause")
        self.world.advance(11)
        self.world.ask("resume")
        [record] = self.world.records()
        self.assertEqual(record.waited_for, "pause")
        self.assertEqual(record.slot - record.first_slot, 5 * SECOND)

    def test_unwritable_disk(self):
        """A slot that waits for a full disk says so in its health and in its record."""
        self.world.add("0 1 * * *", max_lateness_seconds=60)
        self.world.disk.fault = "refuse"
        self.world.advance(minutes=70)
        self.assertEqual(
            self.world.health().reason,
            "waiting for the daemon to be able to save its state",
        )
        self.world.disk.fault = None
        self.world.advance(3)
        self.assertEqual(self.world.records()[0].waited_for, "store")
