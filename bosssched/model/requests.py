"""The requests that a client can send to the daemon, one class each, and their parser.

A request with an unknown field is rejected. Ignoring the field would turn a misspelt or
misplaced ``dry_run`` into a real change. In every request, ``id`` and ``ids`` are the
ids of jobs. docs/protocol.rst describes the replies.
"""

from typing import Any, ClassVar, dataclass_transform

from attrs import NOTHING, field, fields, fields_dict, frozen

from bosssched.errors import BadJob, BadRequest, SchedulerError
from bosssched.model.codec import (
    decode,
    reject_unknown_fields,
    require_json_type,
)
from bosssched.model.instant import Instant
from bosssched.model.json_text import parse_json
from bosssched.model.snapshot import NotifierSetting
from bosssched.model.validation import check_notifier
from bosssched.text import did_you_mean, quote_text

REQUESTS: dict[str, type["Request"]] = {}  # Every request class, by its cmd.


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Request:
    """The base class of requests.

    Defining a subclass makes it a frozen attrs class, and adds it to REQUESTS.
    """

    cmd: ClassVar[str]  # The value of "cmd" that selects this class.

    def __init_subclass__(cls) -> None:
        # Generating every class's __eq__ and __repr__ would slow the daemon's start.
        REQUESTS[cls.cmd] = frozen(cls, slots=False, eq=False, repr=False)

    def validate(self) -> None:
        """Raise an error for values that have the right type but make no sense."""


def parse_request(line: bytes) -> Request:
    """Parse one line from a client, or raise SchedulerError.

    A field that is null counts as left out.
    """
    try:
        data = require_json_type(parse_json(line), dict)
        request_class = _find_request_class(data.pop("cmd", None))
        reject_unknown_fields(data, fields_dict(request_class))  # type: ignore[arg-type]
        given = {name: value for name, value in data.items() if value is not None}
        for attribute in fields(request_class):  # type: ignore[arg-type]
            if attribute.default is NOTHING and attribute.name not in given:
                raise _build_missing_field_error(attribute.name)
        request = decode(given, request_class)
        request.validate()
        return request
    except ValueError as error:
        raise BadRequest(error) from None


def _find_request_class(cmd: object) -> type[Request]:
    """Return the class for a request's ``cmd``, or raise an error if there is none."""
    if cmd is None:
        raise _build_missing_field_error("cmd")
    if not isinstance(cmd, str):
        raise ValueError("cmd: must be a string")
    if cmd not in REQUESTS:
        message = f"unknown cmd {quote_text(cmd)}{did_you_mean(cmd, REQUESTS)}"
        raise SchedulerError(message, "unknown_cmd")
    return REQUESTS[cmd]


def _build_missing_field_error(name: str) -> SchedulerError:
    message = f'missing "{name}"'
    return BadJob(message) if name == "job" else SchedulerError(message, "bad_request")


class Status(Request):
    """Get the daemon's pid, version and counts of jobs."""

    cmd = "status"


class List(Request):
    """Get every job, in the order added."""

    cmd = "list"


class Get(Request):
    """Get one job's spec, state and health."""

    cmd = "get"
    id: str


class Show(Request):
    """Get one job with more details, such as its next runs and its last failure."""

    cmd = "show"
    id: str


class Export(Request):
    """Get jobs' specs, in the form that ``apply`` takes."""

    cmd = "export"
    ids: tuple[str, ...] = ()  # Empty for all jobs.


class Add(Request):
    """Add a job."""

    cmd = "add"
    # The spec as JSON data. It is decoded later, so that a mistake in it raises BadJob
    # and not BadRequest.
    job: Any
    test_run: bool = False  # Also try the job's check, and start a run if it passes.


class Update(Request):
    """Change some of a job's settings."""

    cmd = "update"
    id: str
    # New values by field of the spec. A null restores the field's default.
    changes: dict[str, Any] = field(factory=dict)
    set_env: dict[str, str] = field(factory=dict)  # Variables to add or replace.
    unset_env: tuple[str, ...] = ()  # The names of variables to remove.
    # The zone to use if neither the new schedule nor the old one names a zone.
    default_tz: str | None = None
    test_run: bool = False  # Also try the job's check, and start a run if it passes.


class Apply(Request):
    """Add, update and remove several jobs in one change."""

    cmd = "apply"
    jobs: tuple[Any, ...]  # The specs to add or update, as JSON data.
    prune: bool = False  # Remove every job that is not in *jobs*.
    dry_run: bool = False  # Report what would change, and change nothing.
    explain: bool = False  # Also report the old and new value of each changed field.
    remove: tuple[str, ...] = ()  # The ids of jobs to remove.
    notify: NotifierSetting | None = None  # A new notifier setting for the home.
    # What the client last saw, by job id: the spec as exported, or null for an unused
    # id. The request is rejected if another client has changed any of these since.
    expect: dict[str, Any] = field(factory=dict)
    expect_notify: NotifierSetting | None = None  # The same guard, for the notifier.


class Remove(Request):
    """Remove a job and its history, and stop any live run of it."""

    cmd = "remove"
    id: str


class Enable(Request):
    """Enable a job from its next future slot, and clear its count of failures."""

    cmd = "enable"
    id: str


class Disable(Request):
    """Stop scheduling a job until it is enabled again."""

    cmd = "disable"
    id: str


class Pause(Request):
    """Make due slots wait instead of starting."""

    cmd = "pause"
    ids: tuple[str, ...] = ()  # Empty for the whole home, including jobs added later.
    until: Instant | None = None  # None to pause until a resume request.


class Resume(Request):
    """End a pause."""

    cmd = "resume"
    # Empty to end the home's pause or, if it has none, every job's.
    ids: tuple[str, ...] = ()


class RunNow(Request):
    """Start a manual run of a job."""

    cmd = "run_now"
    id: str
    wait: bool = False  # Reply with the record when the run ends, instead of its id.
    follow: bool = False  # Like *wait*, and also send the output as it is printed.
    test_run: bool = False  # A success does not start the jobs that follow this job.
    force: bool = False  # Start the run without trying the job's check.


class Stop(Request):
    """Stop a job's live run."""

    cmd = "stop"
    id: str
    wait: bool = False  # Reply with the record when the run ends, instead of its id.


class Check(Request):
    """Run a job's ``wait_for`` command once, and get its outcome."""

    cmd = "check"
    id: str


class Environment(Request):
    """Get the PATH that a job's runs have, and the names of their variables."""

    cmd = "environment"
    id: str


class Notify(Request):
    """Get, change or test the way in which the user is notified of trouble."""

    cmd = "notify"
    notify: NotifierSetting | None = None  # The new setting, or None for no change.
    test: bool = False  # Send a test notification.

    def validate(self) -> None:
        check_notifier(self.notify)


class Logs(Request):
    """Get one run's record and output."""

    cmd = "logs"
    id: str
    run_id: str | None = None  # None for the job's latest run.
    follow: bool = False  # Keep sending output until the run ends.
    # Send all the stored output, not only the record's last 16 KiB.
    whole: bool = False
    tail: int | None = None  # Of the output so far, send only this many last lines.
    wait: bool = False  # If a slot is due, wait for its run or skip, and send that.

    def validate(self) -> None:
        if (self.tail or 0) < 0:
            raise ValueError("tail: must not be negative")


class History(Request):
    """Get records, oldest first."""

    cmd = "history"
    id: str | None = None
    all: bool = False  # Get the records of all jobs, instead of one *id*.
    # Get only this many of the latest records. Without *since*, the default is 20.
    limit: int | None = None
    failed: bool = False  # Get only failures, timeouts and spawn errors.
    output: bool = True  # Include each record's stdout and stderr.
    since: Instant | None = None
    short_ids: bool = False  # Add a short form of each run id, which Logs accepts.
    stderr_lines: bool = False  # Add the last line of each failed run's stderr.

    def validate(self) -> None:
        if self.id is None and not self.all:
            raise _build_missing_field_error("id")
        if (self.limit or 0) < 0:
            raise ValueError("limit: must not be negative")


class StderrLines(Request):
    """Get the last line of the failed run's stderr, for each job that is failing."""

    cmd = "stderr_lines"


class Report(Request):
    """Get counts, for each job, of the slots that succeeded, failed or were skipped."""

    cmd = "report"
    ids: tuple[str, ...] = ()  # Empty for all jobs.
    since: Instant | None = None  # The start of the period. By default, a week ago.


class Restart(Request):
    """Restart the daemon once its live runs have ended."""

    cmd = "restart"
    now: bool = False  # Interrupt live runs instead of waiting for them.


class Watch(Request):
    """Receive events, such as runs starting and ending, until the daemon stops."""

    cmd = "watch"
