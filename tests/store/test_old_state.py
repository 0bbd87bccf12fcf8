"""What earlier versions stored about a job is converted as state.json is loaded."""

import json
import shutil
from pathlib import Path

import pytest

from bosssched.model.codec import encode
from bosssched.model.instant import parse_instant
from bosssched.model.record import Status
from bosssched.scheduler.alerts.health import compute_health
from bosssched.scheduler.alerts.trouble import has_recovered
from bosssched.store.files import FileStore
from bosssched.store.inspection import inspect_home
from bosssched.store.statefile import read_state
from tests.scheduler.world import build_job_data
from tests.store.samples import record

HOMES = Path(__file__).parent / "homes"
EARLIER, NOW = "2027-01-03T00:00:00Z", "2027-01-04T00:00:00Z"


def load(home, state, **spec):
    """Load one job of 0.4, and check that saving and loading it changes nothing."""
    entry, jobs = {"spec": build_job_data(**spec), "state": state}, []
    for _ in range(2):
        document = {"version": 1, "format": 3, "jobs": [entry]}
        Path(home.state).write_text(json.dumps(document))
        jobs += read_state(home).jobs
        entry = encode(jobs[-1])
    assert jobs[0] == jobs[1]
    return jobs[0]


def stored_trouble(kind, cause, **fields):
    return {"trouble": {"kind": kind, "since": EARLIER, "cause": cause, **fields}}


def compute_reason(snapshot, job):
    return compute_health(snapshot, job, parse_instant(NOW), "boss-sched").reason


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("failing", "its last run failed with exit 3"),
        ("timed_out", "its last run timed out after 10m"),
        ("interrupted", "its last run was cut short when the scheduler stopped"),
        ("skipped", "its last slot was skipped: over 1h late"),
    ],
)
def test_the_trouble_of_a_record_reads_as_it_did(home, kind, cause):
    job = load(home, stored_trouble(kind, cause, held_seconds=600))
    assert compute_reason(read_state(home).build_snapshot(), job) == cause
    assert job.state.notification_delay_seconds == 600


@pytest.mark.parametrize("kind", ["overdue", "stuck", "unschedulable", "auto_disabled"])
def test_a_stored_condition_that_no_longer_holds_is_dropped(home, kind):
    assert load(home, stored_trouble(kind, kind)).state.last_bad_record is None


def test_a_notification_keeps_what_it_was_about(home):
    state = {"told": {"at": NOW}, "last_success_at": EARLIER, "disabled_reason": "why"}
    state |= stored_trouble("auto_disabled", "auto-disabled")
    job = load(home, state, enabled=False)
    assert job.state.last_notification.kind == "auto_disabled"
    assert job.state.last_bad_record.since == parse_instant(EARLIER)
    assert not has_recovered(job)


def test_a_recovery_that_was_pending_still_is(home):
    assert has_recovered(load(home, {"told": {"at": EARLIER}, "last_success_at": NOW}))


@pytest.mark.parametrize(
    ("stored", "loaded"), [("a/b", "~/a/b"), ("/a", "/a"), ("~/a", "~/a"), (None, None)]
)
def test_a_relative_directory_starts_at_the_users_home(home, stored, loaded):
    assert load(home, {}, cwd=stored).spec.cwd == loaded


@pytest.mark.parametrize("version", ["0.2.0", "0.3.0", "0.4.0"])
@pytest.mark.parametrize("reader", ["daemon", "doctor"])
def test_every_earlier_home_has_its_health_once_loaded(home, version, reader):
    shutil.copytree(HOMES / version, home.path, dirs_exist_ok=True)
    if reader == "daemon":
        snapshot = FileStore(home, read_state(home)).snapshot
    else:
        snapshot = inspect_home(home).contents.build_snapshot()
    jobs = snapshot.jobs
    assert compute_reason(snapshot, jobs["broken"]).startswith("auto-disabled after 2")
    # The homes of 0.3 and 0.4 have the reason stored, in their own words.
    skipped = (
        "its only run was skip" if version == "0.2.0" else "its only slot was skip"
    )
    assert compute_reason(snapshot, jobs["missed"]).startswith(skipped)
    assert jobs["report"].state.last_success_at == jobs["report"].state.last_finished_at


@pytest.mark.parametrize(
    ("status", "detail", "reason"),
    [
        ("interrupted", "stopped on request; process group terminated", None),
        ("timeout", "timed out after 1s; killed", "its last run timed out after 1s"),
    ],
)
def test_health_goes_by_what_an_old_record_says_only_in_its_detail(
    home, status, detail, reason
):
    state = {"consecutive_failures": int(status == "timeout")}
    document = {
        "version": 1,
        "jobs": [{"spec": build_job_data(), "state": state}],
        "history": {"job": [encode(record(1, status=Status(status), detail=detail))]},
    }
    Path(home.state).write_text(json.dumps(document))
    snapshot = FileStore(home, read_state(home)).snapshot
    assert compute_reason(snapshot, snapshot.jobs["job"]) == reason
