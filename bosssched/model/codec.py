"""Values to and from JSON data, with no coercion and errors that name the field.

cattrs could do this too, but would add a tenth to the daemon's start and 2 MiB to
its memory.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable
from enum import StrEnum
from functools import cache, lru_cache, partial
from types import NoneType
from typing import Any, TypeVar, get_args, get_origin

import attrs

from bosssched.errors import BadField
from bosssched.model.fields import json_key
from bosssched.model.instant import Instant, format_instant, parse_instant
from bosssched.model.schedule import KINDS, Schedule
from bosssched.model.snapshot import DESKTOP, OFF, NotifierSetting
from bosssched.model.spec import Argv, JobSpec
from bosssched.text import did_you_mean, quoted

T = TypeVar("T")
_Convert = Callable[[Any], Any]
_Maker = Callable[[Any], _Convert]
_once_for_each_type: Callable[[_Maker], _Maker] = cache

_JSON_TYPES: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    float: "a decimal number",
    bool: "true or false",
    list: "an array",
    dict: "an object",
    type(None): "null",
}


def parse_json(data: bytes | str, **options: Any) -> Any:
    """Like json.loads, but every failure is a ValueError that a user can read."""
    try:
        return json.loads(data, **options)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        raise ValueError(f"invalid JSON at {place}: {_slip(error)}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not valid UTF-8") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def _slip(error: json.JSONDecodeError) -> str:
    """What people write that looks like JSON and is not."""
    before, here = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if here.startswith(("//", "/*", "#")):
        return "JSON has no comments"
    if re.match(r".?,\s*[]}]", before[-1:] + here):  # Pythons point at either.
        return "JSON has no comma after the last item"
    if here.startswith(("'", "\u201c", "\u201d")):
        return 'JSON has only straight double quotes (")'
    if here.startswith(("True", "False", "None")):
        return "JSON spells these true, false and null"
    return error.msg


def expect(value: object, kind: type[T]) -> T:
    """Return *value* if it has exactly this JSON type."""
    if type(value) is not kind:
        found = json.dumps(value) if type(value) is bool else _JSON_TYPES[type(value)]
        raise ValueError(f"must be {_JSON_TYPES[kind]}, not {found}")
    return value


class _Fault(ValueError):
    """Its *place* grows on the way out, to one such as ``.command[1]``."""

    def __init__(self, cause: object, place: str = "") -> None:
        super().__init__(cause)
        self.place = place


def decode(data: object, kind: type[T]) -> T:
    """Build a *kind* from JSON data, or raise ValueError with the first fault."""
    try:
        value: T = _reader(kind)(data)
    except _Fault as fault:
        raise BadField(fault.place.lstrip(".")[:200], fault, ": ") from None
    return value


def encode(value: object) -> Any:
    return _writer(type(value))(value)


def refuse_unknown(names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(
                f"unknown field {quoted(name)}{_nearest(name[:80], *known)}"
            )


@lru_cache(maxsize=64)  # A file of many jobs makes the same slip in each.
def _nearest(name: str, *known: str) -> str:
    return did_you_mean(name, known)


def _at(place: str, read: _Convert, data: object) -> Any:
    try:
        return read(data)
    except ValueError as error:
        fault = error if isinstance(error, _Fault) else _Fault(error)
        fault.place = place + fault.place
        raise fault from None


@_once_for_each_type
def _reader(kind: Any) -> _Convert:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind in _READERS:
        return _READERS[kind]
    if NoneType in arguments:
        read = _reader(arguments[0])
        return lambda data: None if data is None else read(data)
    if origin is tuple:
        read = _reader(arguments[0])
        return lambda data: tuple(
            _at(f"[{n}]", read, item) for n, item in enumerate(expect(data, list))
        )
    if origin is dict:
        read = _reader(arguments[1])
        return lambda data: {
            key: _at(f"[{key!r}]", read, item)
            for key, item in expect(data, dict).items()
        }
    if attrs.has(kind):
        return _object_reader(kind)
    if issubclass(kind, StrEnum):
        return partial(_read_choice, kind)
    return lambda data: expect(data, kind)


def _object_reader(kind: type) -> _Convert:
    fields = {json_key(field): field for field in attrs.fields(kind)}
    readers = {key: (field.name, _reader(field.type)) for key, field in fields.items()}
    required = [key for key, field in fields.items() if field.default is attrs.NOTHING]
    # People write these, so a field that we don't know is a mistake.
    is_closed = issubclass(kind, JobSpec | Schedule)

    def read(data: Any) -> object:
        if not expect(data, dict).keys() <= fields.keys():
            if is_closed:
                refuse_unknown(data, fields)
            data = {key: data[key] for key in fields if key in data}
        for key in required:
            if key not in data:
                raise _Fault("is required", f".{key}")
        arguments = {}
        for key, value in data.items():
            name, read_value = readers[key]
            arguments[name] = _at(f".{key}", read_value, value)
        return kind(**arguments)

    return read


def _read_choice(kind: type[StrEnum], data: object) -> StrEnum:
    if expect(data, str) not in list(kind):
        raise ValueError(f"must be one of {', '.join(kind)}, not {quoted(str(data))}")
    return kind(str(data))


def _read_schedule(data: object) -> object:
    kind = expect(data, dict).get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(map(json.dumps, KINDS))}")
    return _reader(KINDS[kind])(data)


def _read_notifier(data: object) -> object:
    if isinstance(data, list) and data:
        return _reader(Argv)(data)
    if data not in (DESKTOP, OFF):
        raise ValueError(f'must be "{DESKTOP}", "{OFF}" or a command as an array')
    return data


_READERS: dict[object, _Convert] = {
    Any: lambda data: data,
    float: lambda data: data if type(data) is int else expect(data, float),
    Instant: lambda data: parse_instant(expect(data, str)),
    Schedule: _read_schedule,
    NotifierSetting: _read_notifier,
}


@_once_for_each_type
def _writer(kind: Any) -> _Convert:
    """By the declared type, since an Instant is an int like any other."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if kind == Instant:
        return format_instant
    if kind in (Schedule, NotifierSetting, Any):
        return encode
    if NoneType in arguments:
        write = _writer(arguments[0])
        return lambda value: None if value is None else write(value)
    if origin in (tuple, list):
        write = _writer(arguments[0] if arguments else Any)
        return lambda items: [*map(write, items)]
    if origin is dict:
        write = _writer(arguments[1] if arguments else Any)
        return lambda items: {key: write(item) for key, item in items.items()}
    if attrs.has(kind):
        return _object_writer(kind)
    return str if issubclass(kind, StrEnum) else lambda value: value


def _object_writer(kind: type) -> _Convert:
    fields = [
        (
            f.name,
            json_key(f),
            _writer(f.type),
            f.default if f.metadata.get("when_set") else attrs.NOTHING,
        )
        for f in attrs.fields(kind)
    ]
    return lambda value: {
        key: write(item)
        for name, key, write, unset in fields
        if (item := getattr(value, name)) != unset
    }
