"""What a client can ask of the daemon: a class for each request.

A field that its class lacks is refused. Ignoring it would turn a misspelt or
misplaced ``dry_run`` into a real change.
"""

from typing import Any, ClassVar, dataclass_transform

from attrs import NOTHING, field, fields, fields_dict, frozen

from bosssched.errors import BadJob, BadRequest, SchedulerError
from bosssched.model.codec import decode, expect, parse_json, refuse_unknown
from bosssched.model.instant import Instant
from bosssched.model.snapshot import NotifierSetting
from bosssched.model.validation import check_notifier
from bosssched.text import did_you_mean, quoted

REQUESTS: dict[str, type["Request"]] = {}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Request:
    """Each subclass is a frozen attrs class, and answers to its *cmd*."""

    cmd: ClassVar[str]

    def __init_subclass__(cls) -> None:
        # Generating __eq__ and __repr__ for each would slow the daemon's start.
        REQUESTS[cls.cmd] = frozen(cls, slots=False, eq=False, repr=False)

    def check(self) -> None:
        """Refuse values that have the right type, but make no sense."""


def read_request(line: bytes) -> Request:
    """Parse one line from a client. A field that is null counts as left out."""
    try:
        data = expect(parse_json(line), dict)
        kind = _kind_of(data.pop("cmd", None))
        refuse_unknown(data, fields_dict(kind))  # type: ignore[arg-type]
        given = {name: value for name, value in data.items() if value is not None}
        for each in fields(kind):  # type: ignore[arg-type]
            if each.default is NOTHING and each.name not in given:
                raise _missing(each.name)
        request = decode(given, kind)
        request.check()
        return request
    except ValueError as error:
        raise BadRequest(error) from None


def _kind_of(cmd: object) -> type[Request]:
    if cmd is None:
        raise _missing("cmd")
    if not isinstance(cmd, str):
        raise ValueError("cmd: must be a string")
    if cmd not in REQUESTS:
        message = f"unknown cmd {quoted(cmd)}{did_you_mean(cmd, REQUESTS)}"
        raise SchedulerError(message, "unknown_cmd")
    return REQUESTS[cmd]


def _missing(name: str) -> SchedulerError:
    message = f'missing "{name}"'
    return BadJob(message) if name == "job" else SchedulerError(message, "bad_request")


class Status(Request):
    cmd = "status"


class List(Request):
    cmd = "list"


class Get(Request):
    cmd = "get"
    id: str


class Show(Request):
    cmd = "show"
    id: str


class Export(Request):
    cmd = "export"
    ids: tuple[str, ...] = ()


class Add(Request):
    cmd = "add"
    job: Any
    test_run: bool = False


class Update(Request):
    cmd = "update"
    id: str
    changes: dict[str, Any] = field(factory=dict)
    set_env: dict[str, str] = field(factory=dict)
    unset_env: tuple[str, ...] = ()
    default_tz: str | None = None  # For a cron schedule with no zone to keep.
    test_run: bool = False


class Apply(Request):
    cmd = "apply"
    jobs: tuple[Any, ...]
    prune: bool = False
    dry_run: bool = False
    explain: bool = False
    remove: tuple[str, ...] = ()
    notify: NotifierSetting | None = None
    # What the client last saw: specs as exported, and null for an id that was free.
    expect: dict[str, Any] = field(factory=dict)
    expect_notify: NotifierSetting | None = None


class Remove(Request):
    cmd = "remove"
    id: str


class Enable(Request):
    cmd = "enable"
    id: str


class Disable(Request):
    cmd = "disable"
    id: str


class Pause(Request):
    cmd = "pause"
    ids: tuple[str, ...] = ()
    until: Instant | None = None


class Resume(Request):
    cmd = "resume"
    ids: tuple[str, ...] = ()


class RunNow(Request):
    cmd = "run_now"
    id: str
    wait: bool = False
    follow: bool = False
    test_run: bool = False
    force: bool = False  # Run it without trying its check.


class Stop(Request):
    cmd = "stop"
    id: str
    wait: bool = False


class Check(Request):
    cmd = "check"
    id: str


class Environment(Request):
    cmd = "environment"
    id: str


class Notify(Request):
    cmd = "notify"
    notify: NotifierSetting | None = None
    test: bool = False

    def check(self) -> None:
        check_notifier(self.notify)


class Logs(Request):
    cmd = "logs"
    id: str
    run_id: str | None = None
    follow: bool = False
    whole: bool = False
    tail: int | None = None
    wait: bool = False

    def check(self) -> None:
        if (self.tail or 0) < 0:
            raise ValueError("tail: must not be negative")


class History(Request):
    cmd = "history"
    id: str | None = None
    all: bool = False
    limit: int | None = None
    failed: bool = False
    output: bool = True
    since: Instant | None = None
    short_ids: bool = False

    def check(self) -> None:
        if self.id is None and not self.all:
            raise _missing("id")
        if (self.limit or 0) < 0:
            raise ValueError("limit: must not be negative")


class Report(Request):
    cmd = "report"
    ids: tuple[str, ...] = ()
    since: Instant | None = None


class Restart(Request):
    cmd = "restart"
    now: bool = False


class Watch(Request):
    cmd = "watch"
