"""Writes months of a job's history, as the daemon would have written it."""

import json
import random
import time
from datetime import UTC, datetime

ROLLOVER_BYTES = 32 * 1024


def write_history(rig, job_id, count, period_seconds, failure_every=None):
    """Write *count* runs that end just before now, and return their files' paths.

    With *failure_every*, one in that many runs has failed.
    """
    from bosssched.store.history import make_directory_name

    directory = rig.home / "history" / make_directory_name(job_id)
    directory.mkdir(0o700, parents=True)
    dice, now = random.Random(job_id), int(time.time()) // 60 * 60
    files = [bytearray()]
    for runs_ago in range(count, 0, -1):
        if len(files[-1]) >= ROLLOVER_BYTES:
            files.append(bytearray())
        has_failed = bool(failure_every) and runs_ago % failure_every == 0
        record = _build_record(
            job_id, now - runs_ago * period_seconds, has_failed, dice
        )
        files[-1] += json.dumps(record, separators=(",", ":")).encode() + b"\n"
    paths = [directory / f"runs-{n:08}.jsonl" for n in range(1, len(files) + 1)]
    for path, text in zip(paths, files, strict=True):
        path.write_bytes(text)
    return paths


def _build_record(job_id, slot, has_failed, dice):
    started_at, seconds = slot + dice.uniform(0, 0.005), dice.uniform(0, 3)
    return {
        "run_id": f"r{datetime.fromtimestamp(slot, UTC):%Y%m%d%H%M%S}-1-{slot % 10**6}",
        "job_id": job_id,
        "trigger": "schedule",
        "slot": _format_time(slot),
        "missed_slots": 1,
        "started_at": _format_time(started_at),
        "finished_at": _format_time(started_at + seconds),
        "status": "failed" if has_failed else "success",
        "exit_code": int(has_failed),
        "signal": None,
        "detail": None,
        "duration_seconds": round(seconds, 3),
        "cpu_seconds": round(seconds / 10, 3),
        "tails": {},
    }


def _format_time(seconds):
    """Format a time as the daemon does, with 0, 3 or 6 decimals."""
    text = datetime.fromtimestamp(seconds, UTC).isoformat().removesuffix("+00:00")
    return text.removesuffix("000") + "Z"
