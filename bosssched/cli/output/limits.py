"""Says what a job's limits do to its runs, for ``add``, ``update`` and ``show``."""

from __future__ import annotations

from bosssched.text import UNLIMITED, format_count, spell_out_duration

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from bosssched.reply_types import SpecReply


def describe_limits(spec: SpecReply) -> Iterator[str]:
    """Yield a sentence each on a late run, a long run, and any limit on failures."""
    max_lateness, timeout = spec["max_lateness_seconds"], spec["timeout_seconds"]
    is_scheduled = spec["schedule"]["kind"] != "never" or spec.get("at_boot")
    if is_scheduled and max_lateness < UNLIMITED:
        yield (
            f"If a run would start over {spell_out_duration(max_lateness)} late, as "
            "after a sleep, it is skipped."
        )
    elif is_scheduled:
        yield "If a run is missed, it starts when the machine is next awake."
    if timeout < UNLIMITED:
        yield f"Runs are stopped after {spell_out_duration(timeout)}."
    else:
        yield "Runs have no time limit."
    if max_failures := spec["max_consecutive_failures"]:
        in_a_row = " in a row" if max_failures > 1 else ""
        failures = format_count(max_failures, "failure")
        yield f"After {failures}{in_a_row}, the job is disabled."
