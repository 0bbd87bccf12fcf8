"""The questions that every kind of schedule answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from attrs import frozen

from bosssched.model.fields import when_set
from bosssched.model.instant import Instant

LOCAL = "local"


@frozen
class LocalZone:
    """The machine's zone, as a job that follows it last saw it."""

    name: str
    # After a move west, the clocks show until then what they have shown before.
    repeats_until: Instant | None = when_set(None)


class Schedule(ABC):
    """A set of slots. *local* is what the zone ``local`` stands for.

    A stored schedule may be one that this machine can't work out, for want of its
    zone. The methods that find slots then raise ValueError.
    """

    __slots__ = ()
    kind: str
    only_slot: Instant | None = None  # The slot of a schedule that has exactly one.
    zone: str | None = None  # The one zone that it is in, if there is such.
    local_part: "Schedule | None" = None  # Its slots that follow the machine's zone.
    follows: str | None = None  # The id of the job whose successes are its slots.

    @abstractmethod
    def after(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        """The first slot after *instant*."""

    @abstractmethod
    def latest(self, instant: Instant, local: LocalZone | None) -> Instant | None:
        """The last slot at or before *instant*."""

    @abstractmethod
    def count(self, first: Instant, last: Instant, local: LocalZone | None) -> int:
        """How many slots lie from *first* to *last*, both included."""

    @abstractmethod
    def describe(self, local: LocalZone | None) -> str:
        """Say in English when the slots are."""

    @abstractmethod
    def brief(self) -> str:
        """Say when the slots are, briefly enough for a column of a table."""

    def warnings(self) -> Iterator[str]:
        """What may surprise its author. Raises ValueError if it is not valid."""
        return iter(())

    def completed(
        self, now: Instant, zone: str | None, stored: "Schedule | None" = None
    ) -> "Schedule":
        """Fill in what its author may leave out. It is to replace *stored*.

        *zone* is the machine's.
        """
        return self

    def begins_after(self, now: Instant) -> bool:
        """Whether it counts from a time still to come, as a wrong clock may set."""
        return False

    def changes_for(self, changes: dict[str, Any]) -> dict[str, Any]:
        """Give the fields that an update with these *changes* sets in this kind."""
        return changes
