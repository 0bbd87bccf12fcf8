"""Counting failures and skips, on_failure, and auto-disabling."""

from twisted.internet.defer import Deferred

from tests.scheduler.base import SchedulerTestCase

HOOK = {"on_failure": ["true"]}


def list_hook_reasons(world):
    return [hook["BOSS_SCHED_REASON"] for hook in world.hooks]


def sleep_through_seven_nights(world):
    """Sleep from 01:00 to 08:00 on each of seven days."""
    world.advance_to("2027-01-04T01:00:00Z")
    for _ in range(7):
        world.sleep(hours=7)
        world.clock.advance(17 * 3600 - 60)


class FailureCountTests(SchedulerTestCase):
    """How each way in which a run can end changes ``consecutive_failures``."""

    def assert_count_after(self, command, status, failures):
        """Run *command* after one failure, and check its status and the new count."""
        self.world.add(command="false", timeout_seconds=5, skip_exit_code=75)
        self.world.run_now()
        self.world.update(command=command.split())
        self.world.run_now()
        self.world.advance(5)
        self.assertEqual(self.world.state().last_status, status)
        self.assertEqual(self.world.state().consecutive_failures, failures)

    def test_success_resets_the_count(self):
        """A success sets the count back to zero."""
        self.assert_count_after("true", status="success", failures=0)

    def test_failure_is_counted(self):
        """A non-zero exit code adds one."""
        self.assert_count_after("false", status="failed", failures=2)

    def test_timeout_is_counted(self):
        """A timeout adds one."""
        self.assert_count_after("sleep", status="timeout", failures=2)

    def test_spawn_error_is_counted(self):
        """A program that can't be started adds one."""
        self.assert_count_after("missing", status="spawn_error", failures=2)

    def test_skip_leaves_the_count(self):
        """An exit with skip_exit_code leaves the count as it was."""
        self.assert_count_after("exit 75", status="skipped", failures=1)

    def test_stopped_run_is_not_counted(self):
        """A run that the user stops is interrupted, which is not a failure."""
        self.world.add(command="sleep")
        self.world.run_now().stop_for_user()
        self.world.advance()
        self.assertEqual(self.world.outcomes(), [("manual", "interrupted", 0)])
        self.assertEqual(self.world.state().consecutive_failures, 0)

    def test_success_exit_codes(self):
        """An exit code in success_exit_codes is a success, and runs on_success."""
        self.world.add(
            command="exit 24", success_exit_codes=[1, 24], on_success=["true"]
        )
        self.world.run_now()
        self.assertEqual(self.world.records()[0].status, "success")
        self.assertEqual(self.world.records()[0].exit_code, 24)
        self.assertEqual(
            [hook["BOSS_SCHED_STATUS"] for hook in self.world.hooks], ["success"]
        )
        self.assertEqual(self.world.state().last_hook.name, "on_success")


class AutoDisableTests(SchedulerTestCase):
    """A job that keeps failing is disabled."""

    def test_default_limits(self):
        """By default the hook runs at two failures, and the job is disabled at five."""
        self.world.add("* * * * *", "exit 3", **HOOK)
        self.world.advance(minutes=20)
        disabled = "auto-disabled after 5 consecutive failures (last: failed, exit 3)"
        self.assertEqual(len(self.world.runs), 5)
        self.assertEqual(
            list_hook_reasons(self.world), ["2 consecutive failures", disabled]
        )
        self.assertEqual(self.world.state().disabled_reason, disabled)
        self.assertFalse(self.world.jobs["job"].spec.enabled)

    def test_limit_of_zero_never_disables(self):
        """With max_consecutive_failures at zero, a failing job keeps running."""
        self.world.add("* * * * *", "false", max_consecutive_failures=0)
        self.world.advance(minutes=20)
        self.assertEqual(self.world.state().consecutive_failures, 20)
        self.assertEqual(len(self.world.runs), 20)

    def test_job_that_the_user_disabled(self):
        """A failed manual run does not mark a disabled job as auto-disabled."""
        self.world.add(command="false", enabled=False, max_consecutive_failures=1)
        self.world.run_now()
        self.assertIsNone(self.world.state().disabled_reason)


class FailureHookTests(SchedulerTestCase):
    """How the on_failure hook is run, and what becomes of its own failures."""

    def test_environment(self):
        """The hook gets the job's cwd and variables, and the details of the failure."""
        self.world.add(
            command="exit 3", env={"A": "1"}, cwd="/work", on_failure_after=1, **HOOK
        )
        self.world.run_now()
        launch = self.world.machine.processes[-1].launch
        self.assertEqual(launch.cwd, "/work")
        self.assertEqual(launch.timeout_seconds, 60)
        self.assertEqual(launch.grace_seconds, 5)
        self.assertEqual(
            launch.env,
            {
                "A": "1",
                "BOSS_SCHED_JOB_ID": "job",
                "BOSS_SCHED_JOB_NAME": "job",
                "BOSS_SCHED_RUN_ID": self.world.records()[0].run_id,
                "BOSS_SCHED_STATUS": "failed",
                "BOSS_SCHED_REASON": "1 consecutive failures",
                "BOSS_SCHED_HOME": "/home",
                "BOSS_SCHED_EXIT_CODE": "3",
                "BOSS_SCHED_STDOUT_FILE": f"{self.world.records()[0].run_id}.stdout",
                "BOSS_SCHED_STDERR_FILE": f"{self.world.records()[0].run_id}.stderr",
            },
        )

    def test_shutdown_while_the_output_files_are_found(self):
        """A hook that was not spawned before a shutdown is run by the next daemon."""
        found = Deferred()
        self.world.engine.store.find_output_files = lambda job_id, run_id: found
        self.world.add(command="false", on_failure=["true"], on_failure_after=1)
        self.world.run_now()
        self.world.run_round()
        self.world.shut_down()
        found.callback({"stdout": "late", "stderr": "late"})
        self.assertEqual(self.world.hooks, [])
        self.world.boot()
        self.assertEqual(len(self.world.hooks), 1)

    def test_one_failure_runs_the_hook_once(self):
        """A failure that reaches both limits at once runs the hook only once."""
        self.world.add("* * * * *", "false", max_consecutive_failures=2, **HOOK)
        self.world.advance(minutes=5)
        self.assertEqual(
            [reason[:13] for reason in list_hook_reasons(self.world)], ["auto-disabled"]
        )

    def assert_hook_failure_is_reported(self, hook, status):
        """Check that the *status* of a bad *hook* is in the state and in an event."""
        self.world.add(command="false", on_failure=[hook], on_failure_after=1)
        self.world.run_now()
        self.world.advance(60)
        self.assertEqual(self.world.state().last_hook.outcome.status, status)
        self.assertIn(status, self.world.events[-1].message)
        self.assertEqual(self.world.disk.snapshot.hooks, {})

    def test_hook_fails(self):
        """A hook that exits with an error is reported as failed."""
        self.assert_hook_failure_is_reported("false", status="failed")

    def test_hook_cannot_start(self):
        """A hook whose program is missing is reported as a spawn error."""
        self.assert_hook_failure_is_reported("missing", status="spawn_error")

    def test_hook_hangs(self):
        """A hook that is still running after a minute is reported as a timeout."""
        self.assert_hook_failure_is_reported("sleep", status="timeout")


class SkipCountTests(SchedulerTestCase):
    """Slots that are skipped as too late are counted apart from failures."""

    def test_always_too_late(self):
        """The second skip in a row runs the hook, and skips never disable the job."""
        self.world.add("30 2 * * *", **HOOK)
        sleep_through_seven_nights(self.world)
        self.assertEqual(self.world.outcomes(), [("schedule", "skipped", 1)] * 7)
        [hook] = self.world.hooks
        self.assertEqual(hook["BOSS_SCHED_RUN_ID"], self.world.records()[1].run_id)
        self.assertEqual(hook["BOSS_SCHED_STATUS"], "skipped")
        self.assertIn("max_lateness_seconds", hook["BOSS_SCHED_REASON"])
        state = self.world.state()
        self.assertEqual(state.consecutive_skips, 7)
        self.assertEqual(state.consecutive_failures, 0)
        self.assertTrue(self.world.jobs["job"].spec.enabled)

    def test_day_of_lateness_allowed(self):
        """With a day of lateness allowed, the job catches up at each wake."""
        self.world.add("30 2 * * *", max_lateness_seconds=86400)
        sleep_through_seven_nights(self.world)
        self.assertEqual(self.world.outcomes(), [("catch_up", "success", 1)] * 7)

    def test_run_resets_the_count(self):
        """A run between two skips keeps them from counting as consecutive."""
        self.world.add("0 * * * *", max_lateness_seconds=0, **HOOK)
        self.world.crash_and_restart(hours=1)
        self.world.advance(hours=1)
        self.world.crash_and_restart(hours=1)
        self.assertEqual(self.world.state().consecutive_skips, 1)
        self.assertEqual(self.world.hooks, [])

    def test_skip_exit_code_is_not_counted(self):
        """A run that exits with skip_exit_code is not counted, and runs no hook."""
        self.world.add("* * * * *", "exit 75", skip_exit_code=75, **HOOK)
        self.world.advance(minutes=3)
        self.assertEqual(self.world.records()[0].exit_code, 75)
        self.assertEqual(self.world.state().consecutive_skips, 0)
        self.assertEqual(self.world.hooks, [])


class OneShotHookTests(SchedulerTestCase):
    """A one-shot has only one slot, so its first bad ending runs on_failure."""

    def assert_hook_status(self, command, ending, status):
        """Run a one-shot, call *ending* if given, and check the hook's *status*.

        A *status* of None means that the hook must not run.
        """
        self.world.add("2027-01-04T00:01:00Z", command, skip_exit_code=75, **HOOK)
        self.world.advance(31)
        if ending:
            ending(self.world)
        self.world.advance(hours=1)
        statuses = [hook["BOSS_SCHED_STATUS"] for hook in self.world.hooks]
        self.assertEqual(statuses, [status] if status else [])

    def test_failure(self):
        """A non-zero exit code runs the hook."""
        self.assert_hook_status("false", ending=None, status="failed")

    def test_spawn_error(self):
        """A program that can't be started runs the hook."""
        self.assert_hook_status("missing", ending=None, status="spawn_error")

    def test_skip_exit_code(self):
        """An exit with skip_exit_code runs the hook."""
        self.assert_hook_status("exit 75", ending=None, status="skipped")

    def test_timeout(self):
        """A timeout runs the hook."""
        self.assert_hook_status("take 900", ending=None, status="timeout")

    def test_daemon_crashes(self):
        """A run that a crash of the daemon interrupts runs the hook."""
        self.assert_hook_status(
            "sleep",
            ending=lambda world: world.crash_and_restart(0),
            status="interrupted",
        )

    def test_daemon_shuts_down(self):
        """A run that a shutdown of the daemon interrupts runs the hook."""
        self.assert_hook_status(
            "sleep",
            ending=lambda world: (world.shut_down(), world.boot()),
            status="interrupted",
        )

    def test_user_stops_the_run(self):
        """A run that the user stops runs no hook."""
        self.assert_hook_status(
            "sleep", ending=lambda world: world.ask("stop", id="job"), status=None
        )

    def test_user_removes_the_job(self):
        """A run whose job the user removes runs no hook."""
        self.assert_hook_status(
            "sleep", ending=lambda world: world.remove(), status=None
        )

    def test_success(self):
        """A success runs no hook."""
        self.assert_hook_status("true", ending=None, status=None)

    def test_too_late(self):
        """A slot that is skipped as too late runs the hook."""
        self.world.add("2020-01-01T00:00:00Z", **HOOK)
        self.assertEqual(
            [hook["BOSS_SCHED_STATUS"] for hook in self.world.hooks], ["skipped"]
        )

    def test_manual_failure(self):
        """A manual run that fails before the slot runs no hook."""
        self.world.add("2027-02-01T00:00:00Z", "false", **HOOK)
        self.world.run_now()
        self.assertEqual(self.world.hooks, [])
