"""What a row of the table is, and the options that rows share."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from attrs import frozen

from bosssched.options.values import Data

OF_THE_MOMENT = "depends on the moment at which the file is applied"


@frozen
class Option:
    """An option of ``add`` and ``update``, which is also a key of a job file."""

    key: str
    help: str
    metavar: str | None = None  # An option without one is a flag.
    convert: Callable[[str], object] = str
    is_repeated: bool = False
    table_keys: tuple[str, ...] = ()  # In a file, a value may be a table of these.
    needs: tuple[str, ...] = ()  # The keys without which it means nothing.
    refusal_in_a_file: str | None = None


AT = Option(
    "at",
    "with --every, a time of day, which may be repeated; alone, once: at 5pm, "
    "'tomorrow 9:30', '2027-03-01 09:00' or in RFC 3339",
    "AT",
    is_repeated=True,
)
TZ = Option("tz", "an IANA zone, or 'local' to follow the machine's", "ZONE")


@frozen
class Row:
    """One way to say when a job runs. An instance holds the options that were given.

    *given* has text, or a list of it for an option that may be repeated. *spell*
    gives a key as its user knows it: ``by_hand`` or ``--by-hand``.
    """

    leader: ClassVar[Option]  # The option that asks for this row.
    companions: ClassVar[tuple[Option, ...]] = ()  # The others that may go with it.
    kinds: ClassVar[tuple[str, ...]] = ()  # The model's kinds that it can write.
    less_often: ClassVar[str] = "LESS_OFTEN"  # What doctor has a user fill in.

    given: Mapping[str, Any]
    spell: Callable[[str], str]

    def is_meant(self) -> bool:
        """Rows that share a leader go by its value, or by their companions."""
        return self.leader.key in self.given

    def read(self, zone: str | None) -> Data:
        """The schedule that the options give. Raises UsageError if they give none."""
        raise NotImplementedError

    @classmethod
    def write(cls, schedule: Data) -> Data | None:
        """The options that give exactly this schedule, if this row has any."""
        raise NotImplementedError

    def name(self) -> str:
        """What to call it in the refusal of another row's companion."""
        return self.spell(self.leader.key)

    def has_strict_defaults(self) -> bool:
        """Whether version 0.1 took these options, whose callers expect its limits."""
        return False

    def reads_the_zone(self) -> bool:
        """Whether ``read`` needs the zone that an updated job will keep."""
        return False

    def sets_days(self) -> bool:
        """Whether it names days, so that an updated job can keep its time of day."""
        return False

    def refusal_in_a_file(self) -> str | None:
        """Why these options would mean something else at each ``apply``, if so."""
        return None

    def check_change(self, stored: Callable[[], Data]) -> None:
        """Refuse an update that is likely a slip. *stored* fetches the old schedule."""
