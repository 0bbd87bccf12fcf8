"""Values to and from JSON data, with no coercion and errors that name the field."""

import json
from collections.abc import Callable
from enum import StrEnum
from typing import Any, TypeVar

import attrs
from cattrs import Converter, transform_error
from cattrs.cols import mapping_structure_factory
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from bosssched.core.instant import Instant, format_instant, parse_instant
from bosssched.core.job import Due, JobSpec, JobState, Running
from bosssched.core.record import Record
from bosssched.core.timetable import Cron, OneShot, Timetable
from bosssched.text import did_you_mean, quoted

T = TypeVar("T")
_Hook = Callable[[Any, Any], Any]

# Fields that version 0.1 lacks. They are written only when set.
_ADDITIONS: dict[type, list[str]] = {
    JobSpec: ["on_failure_after", "skip_exit_code"],
    JobState: [
        "consecutive_skips",
        "last_hook",
        "schedule_error",
        "owed",
        "spent_slots",
        "rewound_from",
    ],
    Due: ["revisited"],
    Running: ["dropped_slots", "boot"],
    Record: ["dropped_slots", "duration_seconds", "cpu_seconds"],
}
# People write these, so a field that we don't know is a mistake.
_CLOSED = (JobSpec, Cron, OneShot)
_TIMETABLES: dict[str, type[Timetable]] = {"cron": Cron, "at": OneShot}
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
        raise ValueError(f"invalid JSON at {place}: {error.msg}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not valid UTF-8") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def expect(value: object, kind: type[T]) -> T:
    """Return *value* if it has exactly this JSON type."""
    if type(value) is not kind:
        found = json.dumps(value) if type(value) is bool else _JSON_TYPES[type(value)]
        raise ValueError(f"must be {_JSON_TYPES[kind]}, not {found}")
    return value


def decode(data: object, kind: type[T], path: str = "") -> T:
    """Build a *kind* from JSON data, or raise ValueError with the first fault."""
    try:
        return _converter.structure(data, kind)
    except (ValueError, ExceptionGroup) as error:
        first = transform_error(error, "\0", _explain)[0]
        cause, _, place = first.rpartition(" @ \0")
        place = (path + place).lstrip(".")[:200]
        raise ValueError(f"{place}: {cause}" if place else cause) from None


def encode(value: object) -> Any:
    return _converter.unstructure(value)


def _explain(error: BaseException, _: type | None) -> str:
    return "is required" if isinstance(error, KeyError) else str(error)


def _only_from(json_type: type, hook: _Hook) -> _Hook:
    return lambda value, kind: hook(expect(value, json_type), kind)


def _one_of(value: object, choices: list[str]) -> str:
    text = expect(value, str)
    if text not in choices:
        raise ValueError(f"must be one of {', '.join(choices)}, not {quoted(text)}")
    return text


def _object_reader(kind: type) -> _Hook:
    read: _Hook = make_dict_structure_fn(kind, _converter)
    known = attrs.fields_dict(kind).keys()

    def read_closed(data: dict[str, object], _: type) -> object:
        for name in data:
            if name not in known:
                nearest = did_you_mean(name, known)
                raise ValueError(f"unknown field {quoted(name)}{nearest}")
        return read(data, kind)

    return _only_from(dict, read_closed if kind in _CLOSED else read)


def _object_writer(kind: type) -> Callable[[Any], Any]:
    when_set: dict[str, Any] = dict.fromkeys(
        _ADDITIONS.get(kind, ()), override(omit_if_default=True)
    )
    return make_dict_unstructure_fn(kind, _converter, **when_set)


def _read_timetable(data: dict[str, object], _: type) -> Timetable:
    kind = data.get("kind")
    if not isinstance(kind, str) or kind not in _TIMETABLES:
        raise ValueError('kind must be "cron" or "at"')
    return _converter.structure(data, _TIMETABLES[kind])


def _array_reader(kind: Any) -> _Hook:
    read = _converter.get_structure_hook(list[kind.__args__[0]])
    return _only_from(list, lambda items, _: tuple(read(items, _)))


def _is_generic(origin: type) -> Callable[[Any], bool]:
    return lambda kind: getattr(kind, "__origin__", None) is origin


def _make_converter() -> Converter:
    converter = Converter(unstruct_collection_overrides={tuple: list})
    for scalar in (str, int, bool):
        converter.register_structure_hook(scalar, expect)
    converter.register_structure_hook(
        float, lambda value, _: value if type(value) is int else expect(value, float)
    )
    converter.register_structure_hook(
        StrEnum, lambda value, kind: kind(_one_of(value, [each.value for each in kind]))
    )
    converter.register_structure_hook_func(
        lambda kind: kind == Instant, lambda text, _: parse_instant(expect(text, str))
    )
    converter.register_unstructure_hook_func(
        lambda kind: kind == Instant, format_instant
    )
    converter.register_structure_hook(Timetable, _only_from(dict, _read_timetable))
    converter.register_structure_hook_factory(_is_generic(tuple), _array_reader)
    converter.register_structure_hook_factory(
        _is_generic(dict),
        lambda kind: _only_from(dict, mapping_structure_factory(kind, converter)),
    )
    converter.register_structure_hook_factory(attrs.has, _object_reader)
    converter.register_unstructure_hook_factory(attrs.has, _object_writer)
    return converter


_converter = _make_converter()
