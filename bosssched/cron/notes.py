"""Explain what a clock change did to a slot."""

from .moments import EPOCH, ONE_SECOND
from .readings import DAY_SECONDS
from .timeline import Timeline


def note(timeline: Timeline, slot: int) -> str | None:
    at, before, after = timeline.changes.near(slot)
    dated = abs(after - before) > DAY_SECONDS / 2

    def show(reading: int) -> str:
        face = EPOCH + ONE_SECOND * reading
        time = f"{face:%H:%M:%S}".removesuffix(":00")
        return f"{face.date()} {time}" if dated else time

    if at <= slot < at + before - after:
        return (
            f"repeated: clocks go back from {show(at + before)} to {show(at + after)}"
        )
    if slot == at and (moved := timeline.readings.count(at + before, at + after)):
        what = (
            f"moved from {show(timeline.readings.next(at + before))}"
            if moved == 1
            else f"{moved} slots moved here and run once"
        )
        return f"{what}: clocks jump from {show(at + before)} to {show(at + after)}"
    return None
