"""How users name a run: by its place, or by the end of its id.

A short end may fit many runs of three months, so the job's last 50 are tried first.
"""

import re
from collections.abc import Iterable
from itertools import chain

from bosssched.errors import SchedulerError
from bosssched.store.history import JobHistory
from bosssched.store.lines import Line
from bosssched.text import counted, quoted


def find_run(
    job: JobHistory, job_id: str, word: str | None, live: str | None
) -> Line | None:
    """The line that *word* names, or None if it names the job's *live* run."""
    if word is None or re.fullmatch(r"-[0-9]{1,9}", word):
        steps_back, count = abs(int(word or 0)), 0
        runs = (x for x in job.lines() if x.record.ran and x.record.run_id != live)
        for count, line in enumerate(chain([None] if live else [], runs), 1):
            if count > steps_back:
                return line
        why = f"only {counted(count, 'kept run')}" if count else "not run yet"
    elif not word:
        why = "no kept run ''"
    else:
        text = word.encode(errors="replace")
        found = _ending_with(word, job.recent(), live) or _ending_with(
            word, job.search(lambda row: text + b'"' in row), None
        )
        if len(found) == 1:
            return found[0]
        why = f"no kept run {quoted(word)}"
        if found:
            why = f"{len(found)} runs that end in {quoted(word)}; give more of the id"
    raise SchedulerError(f"no such run: job {quoted(job_id)} has {why}", "no_such_run")


def short_name(run_id: str) -> str:
    """A run's id without its date."""
    end = run_id.partition("-")[2]
    return end if end[:1].isalnum() else run_id


def _ending_with(
    word: str, lines: Iterable[Line], live: str | None
) -> list[Line | None]:
    """Whole parts come first: ``7`` means the id that ends in -7 before one in -17."""
    runs: dict[str, Line | None] = {
        line.record.run_id: line for line in lines if line.record.run_id.endswith(word)
    }
    if live and live.endswith(word):
        runs[live] = None
    found = (
        [run_id for run_id in runs if run_id == word]
        or [run_id for run_id in runs if run_id.endswith(f"-{word}")]
        or list(runs)
    )
    return [runs[run_id] for run_id in found]
