"""The kinds of schedule that a job can have.

A schedule is a set of slots, and every kind implements the interface in ``base``. A new
kind therefore needs only a class and an entry in ``kinds.KINDS``, and no change to the
scheduler. The kinds are not imported here, so that ``add`` need not build them.
"""

from bosssched.model.schedule.base import LOCAL, MAX_SCHEDULE_PARTS, LocalZone, Schedule

__all__ = ["LOCAL", "MAX_SCHEDULE_PARTS", "LocalZone", "Schedule"]
