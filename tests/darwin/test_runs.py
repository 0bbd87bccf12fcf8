"""The tests of runs that meet a Darwin branch, again under the stand-ins."""

from tests.e2e.test_lifecycle import (  # noqa: F401
    test_a_daemon_on_a_copy_leaves_hooks_checks_and_the_notifier_alone,
    test_a_daemon_on_a_copy_of_the_home_leaves_the_originals_run_alone,
)
from tests.e2e.test_runs import (  # noqa: F401
    test_a_crash_leaves_no_check_behind,
    test_a_record_has_the_duration_and_the_cpu_time,
    test_a_run_is_its_whole_session,
    test_a_stopped_run_keeps_its_signal_and_cpu_time,
    test_a_timeout_leaves_no_process,
    test_what_left_the_session_prints_on_at_no_cost_to_the_daemon,
)
