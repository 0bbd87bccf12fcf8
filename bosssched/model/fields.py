"""Helpers that declare the fields of model classes.

``setting`` declares one of a job's settings, with its limits, option and help text. The
codec, the CLI's options and the test of the manual all read that declaration, so they
can't drift apart. ``when_set`` and ``always_written`` only control how a field appears
in JSON.
"""

from enum import Enum, auto
from typing import Any

from attrs import NOTHING, Attribute, field, frozen

from bosssched.errors import BadField
from bosssched.text import UNLIMITED


class ValueKind(Enum):
    """The kind of value that a setting takes, which decides how it is parsed."""

    TEXT = auto()
    DIRECTORY = auto()
    DURATION = auto()  # Stored as whole seconds.
    NUMBER = auto()
    NUMBERS = auto()  # A list of whole numbers.
    ARGV = auto()  # A program and its arguments.
    VARIABLES = auto()  # Environment variables, by name.
    FLAG = auto()  # True or false.
    PERIOD = auto()  # Day, week or month.
    HOURS = auto()  # A range of times, on some days of the week.


@frozen
class Setting:
    """The description of one JobSpec field, apart from its type and default."""

    value_kind: ValueKind
    help: str  # The help text of its option.
    option: str | None  # Its name as an option and as a TOML key, if it has one.
    minimum: int  # The smallest number allowed.
    maximum: int  # The largest number allowed.
    can_fix_trouble: bool  # Whether changing the setting could fix the job's trouble.

    def validate(
        self, instance: object, attribute: "Attribute[Any]", value: Any
    ) -> None:
        """Raise BadField if *value* is empty or out of range. attrs calls this."""
        if value is None:
            return
        if self.value_kind is ValueKind.ARGV and not value:
            raise BadField(attribute.name, "must not be empty")
        if self.value_kind is ValueKind.TEXT and not value.strip():
            raise BadField(attribute.name, "must not be blank")
        for number in self.extract_numbers(value):
            # A stored number may be over UNLIMITED. It is capped after decoding.
            if not self.minimum <= min(number, UNLIMITED) <= self.maximum:
                raise BadField(attribute.name, f"must {self._range_phrase}")

    def extract_numbers(self, value: Any) -> tuple[int, ...]:
        """Return the numbers in *value*, or nothing if it is not numeric."""
        if self.value_kind is ValueKind.NUMBERS:
            return tuple(value)
        return (value,) if type(value) is int else ()

    @property
    def _range_phrase(self) -> str:
        """The allowed range, in words that follow "must"."""
        if self.maximum < UNLIMITED:
            return f"be from {self.minimum} to {self.maximum}"
        return f"be above {self.minimum - 1}" if self.minimum else "not be negative"


def setting(
    value_kind: ValueKind,
    help: str,
    *,
    option: str | None,
    default: Any = NOTHING,
    minimum: int = 0,
    maximum: int = UNLIMITED,
    can_fix_trouble: bool = True,
    always_written: bool = False,
) -> Any:
    """Declare a field of JobSpec. The attributes of Setting explain the arguments.

    The field is left out of JSON while it has its default, unless it is
    *always_written*. Set that only for fields that version 0.1 knows, because 0.1
    refuses to load a spec with any other field.
    """
    declared = Setting(value_kind, help, option, minimum, maximum, can_fix_trouble)
    metadata = {"setting": declared, "when_set": not always_written}
    return field(default=default, validator=declared.validate, metadata=metadata)


def when_set(default: Any, *, key: str | None = None) -> Any:
    """Declare a field that is left out of JSON while it has its default.

    *key* is its key in JSON, if that is not the attribute's name. Stored files and
    clients depend on the key, so it must not change when the attribute is renamed.
    """
    return field(default=default, metadata={"when_set": True, "key": key})


def always_written(default: Any = NOTHING, *, key: str) -> Any:
    """Declare a field that is always in JSON, under a *key* other than its name."""
    return field(default=default, metadata={"key": key})


def json_key(attribute: "Attribute[Any]") -> str:
    """Return the key under which an attribute is stored and sent."""
    return attribute.metadata.get("key") or attribute.name
