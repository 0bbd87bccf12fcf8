"""Converts model objects to and from JSON data, guided by their type annotations.

Decoding never coerces a value to another type, and its errors name the field. cattrs
could do this too, but would add a tenth to the daemon's start-up time and 2 MiB to its
memory.
"""

import json
from collections.abc import Callable, Collection, Iterable
from enum import StrEnum
from functools import cache, lru_cache, partial
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin

import attrs

from bosssched.errors import BadField
from bosssched.model.fields import json_key
from bosssched.model.hours import Hours
from bosssched.model.instant import Instant, format_instant, parse_instant
from bosssched.model.schedule import Schedule
from bosssched.model.schedule.kinds import KINDS
from bosssched.model.snapshot import DESKTOP, OFF, NotifierSetting
from bosssched.model.spec import Argv, JobSpec
from bosssched.text import did_you_mean, quote_text

T = TypeVar("T")
_Converter = Callable[[Any], Any]  # Converts one value to or from JSON data.
_ConverterFactory = Callable[[Any], _Converter]  # Builds the converter for a type.
# functools.cache, with a type that lets mypy accept any annotation as the argument.
_cache_by_type: Callable[[_ConverterFactory], _ConverterFactory] = cache

# What error messages call each type.
_JSON_TYPE_NAMES: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    float: "a decimal number",
    bool: "true or false",
    list: "an array",
    dict: "an object",
    type(None): "null",
}


def require_json_type(value: object, kind: type[T]) -> T:
    """Return *value* if it has exactly the JSON type *kind*, or raise ValueError."""
    if type(value) is not kind:
        found = (
            json.dumps(value) if type(value) is bool else _JSON_TYPE_NAMES[type(value)]
        )
        raise ValueError(f"must be {_JSON_TYPE_NAMES[kind]}, not {found}")
    return value


class _DecodeError(ValueError):
    """An invalid value, with the *path* to it, such as ``.command[1]``.

    Each enclosing array or object prepends its own step as the error propagates.
    """

    def __init__(self, cause: object, path: str = "") -> None:
        super().__init__(cause)
        self.path = path


def decode(data: object, kind: type[T]) -> T:
    """Build a *kind* from JSON data, or raise ValueError for the first bad value."""
    try:
        value: T = _build_reader(kind)(data)
    except _DecodeError as error:
        raise BadField(error.path.lstrip(".")[:200], error, ": ") from None
    return value


def encode(value: object) -> Any:
    """Convert a model object, or a collection of them, to JSON data."""
    return _build_writer(type(value))(value)


def reject_unknown_fields(names: Iterable[str], known: Collection[str]) -> None:
    """Raise ValueError if any of *names* is not in *known*."""
    for name in names:
        if name not in known:
            raise ValueError(
                f"unknown field {quote_text(name)}{_suggest_field(name[:80], *known)}"
            )


@lru_cache(maxsize=64)  # A file often repeats one misspelling in many jobs.
def _suggest_field(name: str, *known: str) -> str:
    """Return a "did you mean" hint for a misspelt field, or an empty string."""
    return did_you_mean(name, known)


def _read_at(path_step: str, read: _Converter, data: object) -> Any:
    """Return ``read(data)``. If that fails, prepend *path_step* to the error's path."""
    try:
        return read(data)
    except ValueError as error:
        raise _locate_error(error, path_step) from None


def _locate_error(error: ValueError, path_step: str) -> _DecodeError:
    """Return *error* as a _DecodeError whose path begins with *path_step*."""
    located = error if isinstance(error, _DecodeError) else _DecodeError(error)
    located.path = path_step + located.path
    return located


@_cache_by_type
def _build_reader(kind: Any) -> _Converter:
    """Return a function that decodes JSON data as the annotation *kind*."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in _SPECIAL_READERS:
        return _SPECIAL_READERS[kind]
    if NoneType in arguments:  # X | None
        read = _build_reader(arguments[0])
        return lambda data: None if data is None else read(data)
    if origin is tuple:
        read = _build_reader(arguments[0])
        return lambda data: tuple(
            _read_at(f"[{index}]", read, item)
            for index, item in enumerate(require_json_type(data, list))
        )
    if origin is dict:
        read = _build_reader(arguments[1])
        return lambda data: {
            key: _read_at(f"[{key!r}]", read, item)
            for key, item in require_json_type(data, dict).items()
        }
    if attrs.has(kind):
        return _build_object_reader(kind)
    if issubclass(kind, StrEnum):
        return partial(_read_enum, {member.value: member for member in kind})
    return lambda data: data if type(data) is kind else require_json_type(data, kind)


def _build_object_reader(kind: type) -> _Converter:
    """Return a function that decodes a JSON object as the attrs class *kind*."""
    fields = {json_key(field): field for field in attrs.fields(kind)}
    readers = {
        key: (field.name, _build_reader(field.type)) for key, field in fields.items()
    }
    required = [key for key, field in fields.items() if field.default is attrs.NOTHING]
    # People write specs and schedules, so an unknown field in those is a mistake. In
    # any other class it is ignored.
    rejects_unknown_keys = issubclass(kind, JobSpec | Schedule)

    def read(data: Any) -> object:
        require_json_type(data, dict)
        if rejects_unknown_keys:
            reject_unknown_fields(data, fields)
        for key in required:
            if key not in data:
                raise _DecodeError("is required", f".{key}")
        arguments = {}
        try:
            for key, value in data.items():
                if key in readers:
                    name, read_value = readers[key]
                    arguments[name] = read_value(value)
        except ValueError as error:
            raise _locate_error(error, f".{key}") from None
        return kind(**arguments)

    return read


def _read_enum(members: dict[str, StrEnum], data: object) -> StrEnum:
    """Decode one of an enum's *members*, by value. The error lists those values."""
    if (text := require_json_type(data, str)) not in members:
        raise ValueError(f"must be one of {', '.join(members)}, not {quote_text(text)}")
    return members[text]


def _read_schedule(data: object) -> object:
    """Decode a schedule as the class that its ``kind`` key names."""
    kind = require_json_type(data, dict).get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(json.dumps, KINDS))}")
    return _build_reader(KINDS[kind])(data)


def _read_notifier(data: object) -> object:
    """Decode a notifier setting, which is "desktop", "off" or a command."""
    if isinstance(data, list) and data:
        return _build_reader(Argv)(data)
    if data not in (DESKTOP, OFF):
        raise ValueError(f'must be "{DESKTOP}", "{OFF}" or a command as an array')
    return data


# The types that the general rules in _build_reader don't fit.
_SPECIAL_READERS: dict[object, _Converter] = {
    Any: lambda data: data,
    float: lambda data: data if type(data) is int else require_json_type(data, float),
    Instant: lambda data: parse_instant(require_json_type(data, str)),
    Hours: lambda data: Hours.parse(require_json_type(data, str)),
    Schedule: _read_schedule,
    NotifierSetting: _read_notifier,
}


@_cache_by_type
def _build_writer(kind: Any) -> _Converter:
    """Return a function that encodes a value whose annotation is *kind*.

    The annotation decides, because at run time an Instant is a plain int.
    """
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if kind == Instant:
        return format_instant
    if kind is Hours:
        return str
    if kind in (Schedule, NotifierSetting, Any):
        return encode
    if NoneType in arguments:  # X | None
        write = _build_writer(arguments[0])
        return lambda value: None if value is None else write(value)
    if origin in (tuple, list):
        write = _build_writer(arguments[0] if arguments else Any)
        return lambda items: [*map(write, items)]
    if origin is dict:
        write = _build_writer(arguments[1] if arguments else Any)
        return lambda items: {key: write(item) for key, item in items.items()}
    if attrs.has(kind):
        return _build_object_writer(kind)
    return str if issubclass(kind, StrEnum) else lambda value: value


def _build_object_writer(kind: type) -> _Converter:
    """Return a function that encodes an instance of the attrs class *kind*.

    A ``when_set`` field is left out while it has its default.
    """
    fields = [
        (
            attribute.name,
            json_key(attribute),
            _build_writer(attribute.type),
            attribute.default if attribute.metadata.get("when_set") else attrs.NOTHING,
        )
        for attribute in attrs.fields(kind)
    ]
    return lambda value: {
        key: write(field_value)
        for name, key, write, omitted_value in fields
        if (field_value := getattr(value, name)) != omitted_value
    }
