"""Finds the run that a user names, by its position or by the end of its id.

A short suffix may match many runs in months of history, so the job's last 50 records
are tried first.
"""

import re
from collections.abc import Iterable
from itertools import chain

from bosssched.errors import SchedulerError
from bosssched.store.history import JobHistory
from bosssched.store.lines import Line, build_substring_filter
from bosssched.text import format_count, quote_text


def find_run(
    job: JobHistory, job_id: str, run_name: str | None, live_run_id: str | None
) -> Line | None:
    """Return the history line of the run *run_name*, or None if that is the live run.

    A *run_name* of None is the latest run, ``-1`` is the one before it, and any other
    text is the end of an id. Raise SchedulerError unless exactly one run matches.
    """
    if run_name is None or re.fullmatch(r"-[0-9]{1,9}", run_name):
        steps_back, count = abs(int(run_name or 0)), 0
        runs = (
            line
            for line in job.iter_lines()
            if line.record.ran and line.record.run_id != live_run_id
        )
        # The live run, if there is one, comes first, and None stands for it.
        for count, line in enumerate(chain([None] if live_run_id else [], runs), 1):
            if count > steps_back:
                return line
        why = (
            f"only {format_count(count, 'run')} in its history"
            if count
            else "not run yet"
        )
    elif not run_name:
        why = "no run '' in its history"
    else:
        found = _find_by_suffix(run_name, job.read_recent_lines(), live_run_id)
        if not found:
            # In a line of JSON, the end of an id is followed by a quote.
            needle = run_name.encode(errors="replace") + b'"'
            candidates = job.search(build_substring_filter([needle]))
            found = _find_by_suffix(run_name, candidates, None)
        if len(found) == 1:
            return found[0]
        why = f"no run {quote_text(run_name)} in its history"
        if found:
            ending = quote_text(run_name)
            why = f"{len(found)} runs whose ids end in {ending}; give more of the id"
    raise SchedulerError(
        f"no such run: job {quote_text(job_id)} has {why}", "no_such_run"
    )


def shorten_run_id(run_id: str) -> str:
    """Return a run's id without its time: ``r20270301090000-4242-7`` gives ``4242-7``.

    An id of any other form is returned whole if the rest would not begin with a letter
    or a digit.
    """
    end = run_id.partition("-")[2]
    return end if end[:1].isalnum() else run_id


def _find_by_suffix(
    suffix: str, lines: Iterable[Line], live_run_id: str | None
) -> list[Line | None]:
    """Return the lines whose run ids end in *suffix*. None stands for the live run.

    A match of whole parts wins: ``7`` means the id that ends in -7, not one that ends
    in -17.
    """
    runs: dict[str, Line | None] = {
        line.record.run_id: line
        for line in lines
        if line.record.run_id.endswith(suffix)
    }
    if live_run_id and live_run_id.endswith(suffix):
        runs[live_run_id] = None
    found = (
        [run_id for run_id in runs if run_id == suffix]
        or [run_id for run_id in runs if run_id.endswith(f"-{suffix}")]
        or list(runs)
    )
    return [runs[run_id] for run_id in found]
