"""A field of a job is declared once, with all that there is to know of it.

The codec, the CLI's options and the check of the manual all read that declaration,
so they can't drift apart.
"""

from enum import Enum, auto
from typing import Any

from attrs import NOTHING, Attribute, field, frozen

from bosssched.errors import BadField
from bosssched.text import UNLIMITED


class Form(Enum):
    """How people write a setting's value."""

    TEXT = auto()
    DIRECTORY = auto()
    DURATION = auto()
    NUMBER = auto()
    NUMBERS = auto()
    ARGV = auto()
    VARIABLES = auto()
    FLAG = auto()


@frozen
class Setting:
    """What there is to know of a job's field, beside its type and default."""

    form: Form
    help: str
    option: str | None  # Its name as an option, and as a key in TOML.
    least: int
    most: int
    may_mend: bool  # Whether changing it could end the job's trouble.

    def check(self, _: object, attribute: "Attribute[Any]", value: Any) -> None:
        if value is None:
            return
        if self.form is Form.ARGV and not value:
            raise BadField(attribute.name, "must not be empty")
        if self.form is Form.TEXT and not value.strip():
            raise BadField(attribute.name, "must not be blank")
        for number in self.numbers_in(value):
            # A stored number may be over UNLIMITED; the store lowers it.
            if not self.least <= min(number, UNLIMITED) <= self.most:
                raise BadField(attribute.name, f"must {self._range}")

    def numbers_in(self, value: Any) -> tuple[int, ...]:
        if self.form is Form.NUMBERS:
            return tuple(value)
        return (value,) if type(value) is int else ()

    @property
    def _range(self) -> str:
        if self.most < UNLIMITED:
            return f"be from {self.least} to {self.most}"
        return f"be above {self.least - 1}" if self.least else "not be negative"


def setting(
    form: Form,
    help: str,
    *,
    option: str | None,
    default: Any = NOTHING,
    least: int = 0,
    most: int = UNLIMITED,
    may_mend: bool = True,
    always_written: bool = False,
) -> Any:
    """A field of a job. Only those that version 0.1 knows may be *always_written*."""
    declared = Setting(form, help, option, least, most, may_mend)
    metadata = {"setting": declared, "when_set": not always_written}
    return field(default=default, validator=declared.check, metadata=metadata)


def when_set(default: Any, *, key: str | None = None) -> Any:
    """Declare a field that is left out of JSON while it has its default.

    *key* is its key in JSON, if that is not the attribute's name. Stored files and
    clients depend on a key, so it stays when the attribute is renamed.
    """
    return field(default=default, metadata={"when_set": True, "key": key})


def always_written(default: Any = NOTHING, *, key: str) -> Any:
    """Declare a field that is always in JSON, under a *key* other than its name."""
    return field(default=default, metadata={"key": key})


def json_key(attribute: "Attribute[Any]") -> str:
    """Return the key under which an attribute is stored and sent."""
    return attribute.metadata.get("key") or attribute.name
