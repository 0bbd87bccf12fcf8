"""The types of the replies and events that the daemon sends on its socket.

The daemon's handlers return these types, and ``Client.request`` gives them to its
caller, so mypy checks both sides. At run time they are plain dicts. This module loads
``typing``, which is slow, so the commands that must start quickly import it only under
``TYPE_CHECKING``.

A ``NotRequired`` key is left out while it has its default, so read it with ``get``.
mypy allows ``reply["key"]`` for such a key, but ``make lint`` does not. Times are
RFC 3339 strings. ``docs/protocol.rst``, and for records and reports
``docs/history.rst``, say what each field means.
"""

from collections.abc import Callable
from typing import Any, Literal, NotRequired, Protocol, TypedDict, final, overload

# The codec makes the objects in this section from attrs classes, which mypy can't
# follow. tests/test_reply_types.py compares each type with its class.


class ScheduleReply(TypedDict):
    """A schedule of any kind. Its ``kind`` decides which other keys it has."""

    kind: str
    expr: NotRequired[str]
    tz: NotRequired[str]
    at: NotRequired[str]
    seconds: NotRequired[int]
    anchor: NotRequired[str | None]
    days: NotRequired[int]
    times: NotRequired[list[str]]
    first_day: NotRequired[str | None]
    of: NotRequired[list["ScheduleReply"]]
    job: NotRequired[str]


class _SpecFields(TypedDict):
    id: str
    name: str
    schedule: ScheduleReply
    command: list[str]
    cwd: str | None
    env: dict[str, str]
    timeout_seconds: int
    max_lateness_seconds: int
    kill_grace_seconds: int
    delete_after_success: bool
    on_failure: list[str] | None
    max_consecutive_failures: int
    on_failure_after: NotRequired[int]
    skip_exit_code: NotRequired[int]
    success_exit_codes: NotRequired[list[int]]
    at_boot: NotRequired[bool]
    once_per: NotRequired[str]
    between: NotRequired[str]
    wait_for: NotRequired[list[str]]
    group: NotRequired[str]
    on_success: NotRequired[list[str]]
    overdue_after_seconds: NotRequired[int]
    notify: NotRequired[bool]


class SpecReply(_SpecFields):
    enabled: bool


class ExportedSpecReply(_SpecFields):
    enabled: NotRequired[bool]  # Present only if the user disabled the job.


class RunningReply(TypedDict):
    run_id: str
    pid: int | None
    pid_start: int | None
    started_at: str
    trigger: str
    slot: str | None
    missed_slots: int
    first_slot: NotRequired[str]
    stands_in_for: NotRequired[str]
    dropped_slots: NotRequired[int]
    boot: NotRequired[str]
    group: NotRequired[str]
    waited_for: NotRequired[str]


class OutcomeReply(TypedDict):
    status: str
    detail: str | None
    exit_code: int | None
    signal: int | None
    duration_seconds: float | None
    cpu_seconds: float | None
    limit_seconds: NotRequired[int]
    note: NotRequired[str]


class _RecordFields(OutcomeReply):
    run_id: str
    job_id: str
    trigger: str
    slot: str | None
    missed_slots: int
    dropped_slots: int
    started_at: str
    finished_at: str
    first_slot: NotRequired[str]
    waited_for: NotRequired[str]
    boot: NotRequired[str]
    cause: NotRequired[str]
    late_seconds: NotRequired[int]
    output_missing: NotRequired[Literal["gone", "over_limit"]]


class RecordReply(_RecordFields):
    stdout: str
    stderr: str


class HookReply(TypedDict):
    run_id: str
    outcome: OutcomeReply | None
    name: NotRequired[str]


class PauseReply(TypedDict):
    since: str
    until: str | None
    reminded_at: NotRequired[str]


class StateReply(TypedDict):
    next_run_at: str | None
    consecutive_failures: int
    disabled_reason: str | None
    running: RunningReply | None
    last_status: str | None
    last_finished_at: str | None
    last_success_at: str | None
    consecutive_skips: NotRequired[int]
    last_hook: NotRequired[HookReply]
    schedule_error: NotRequired[str]
    paused: NotRequired[PauseReply]
    # The rest is the daemon's bookkeeping. Clients should read the job's health.
    period_success: NotRequired[object]
    owed: NotRequired[object]
    spent_slots: NotRequired[object]
    rewound_from: NotRequired[object]
    zone: NotRequired[object]
    unmet_since: NotRequired[object]
    trouble: NotRequired[object]
    told: NotRequired[object]
    trouble_told_at: NotRequired[object]
    notification_delay_seconds: NotRequired[object]


class HealthReply(TypedDict):
    state: str
    reason: str | None
    since: str | None
    fix: str | None
    kind: str | None
    until: NotRequired[str]


# The handlers build the replies in this section themselves.


class JobReply(TypedDict):
    spec: SpecReply
    state: StateReply
    health: HealthReply
    description: str
    schedule_text: str
    zone: str | None


class JobDetailsReply(JobReply):
    """The reply to ``show``."""

    settings: dict[str, Any]  # Every field of the spec by name, defaults included.
    last_slot: str
    next_runs: list[str]
    recent: list[str]
    usual_duration_seconds: float | None
    last_failure: RecordReply | None
    output_files: list[str]


class ErrorFields(TypedDict):
    error: str
    code: str


class EditFields(TypedDict):
    """What the reply to a change may have, besides the job."""

    test_check: NotRequired[OutcomeReply]
    test_run_id: NotRequired[str]
    test_error: NotRequired[ErrorFields]
    warnings: NotRequired[list[str]]


class EditedJobReply(JobReply, EditFields):
    """The reply to a request that changes one job."""


class RemoveReply(TypedDict):
    removed: str


class ApplyReply(TypedDict):
    added: list[str]
    updated: list[str]
    unchanged: list[str]
    removed: list[str]
    differences: NotRequired[dict[str, dict[str, list[object]]]]
    warnings: NotRequired[list[str]]


class PausesReply(TypedDict):
    """The pauses that are in effect after ``pause`` or ``resume``."""

    home: PauseReply | None
    jobs: dict[str, PauseReply]
    catching_up: NotRequired[list[str]]  # The resumed jobs that are due at once.


class RunIdReply(TypedDict):
    run_id: str


class LiveRunReply(RunningReply):
    """The reply to ``logs`` for a run that has not ended."""

    job_id: str
    status: None
    stdout: str
    stderr: str


class HistoryRecordReply(_RecordFields):
    """A record in the reply to ``history``, which can leave the output out."""

    stdout: NotRequired[str]
    stderr: NotRequired[str]
    short_id: NotRequired[str]
    stderr_line: NotRequired[str]


class SlotCounts(TypedDict):
    """The part of a job's report that is counted from its records."""

    slots: int
    manual: int
    success: int
    failed: int
    interrupted: int
    skipped: int
    merged: int
    waiting: int
    why_skipped: dict[str, int]
    why_merged: dict[str, int]
    usual_duration_seconds: float | None
    first_day: str
    days: list[str | None]


class JobHistorySummary(SlotCounts):
    """The part of a job's report that comes from its history."""

    job_id: str
    last_success_at: str | None
    complete: bool
    since: str


class JobReportReply(JobHistorySummary):
    removed: bool
    health: HealthReply


class StatusReply(TypedDict):
    pid: int
    version: str
    executable: str | None
    home: str
    started_at: str
    jobs: int
    running: int
    hooks: int
    auto_disabled: int
    trouble: int
    waiting: int
    paused: PauseReply | None
    paused_jobs: int
    store_error: str | None
    state_replaced: bool
    damaged_history: list[str]
    path: str
    zone: str | None


class EnvironmentReply(TypedDict):
    path: str
    names: list[str]


class NotifyReply(TypedDict):
    notify: str | list[str]
    program: str | None
    error: str | None
    test: NotRequired[OutcomeReply | None]  # None if there is no notifier to try.


class JobAndRunId(TypedDict):
    job_id: str
    run_id: str


class RestartReply(TypedDict):
    started_at: str
    interrupted: list[JobAndRunId]


# Events, which the daemon sends before a reply.


class OutputEvent(TypedDict):
    event: Literal["output"]
    stream: str
    text: str


# "for" is a keyword, so this type can't be written as a class.
SlotWaitingEvent = TypedDict(
    "SlotWaitingEvent", {"event": Literal["waiting"], "for": str}
)


class RestartWaitingEvent(TypedDict):
    event: Literal["waiting"]
    runs: list[JobAndRunId]


@final  # This lets mypy narrow a union with WatchEvent by testing for "at".
class WatchingEvent(TypedDict):
    """The first event of ``watch``."""

    event: Literal["watching"]


class WatchEventDetails(TypedDict, total=False):
    """The fields that only some kinds of WatchEvent have."""

    run_id: str
    trigger: str
    pid: int | None
    status: str
    exit_code: int | None
    detail: str | None
    hook: str


class WatchEvent(WatchEventDetails):
    event: str
    at: str
    job_id: str | None
    message: str


LogsEvent = OutputEvent | SlotWaitingEvent
AnyEvent = LogsEvent | RestartWaitingEvent | WatchingEvent | WatchEvent


class RequestMethod(Protocol):
    """The type of ``Client.request``, which gives each request its type of reply.

    tests/test_reply_types.py checks that the request's handler returns the same type.
    """

    @overload
    def __call__(self, cmd: Literal["status"], **fields: object) -> StatusReply: ...
    @overload
    def __call__(self, cmd: Literal["list"], **fields: object) -> list[JobReply]: ...
    @overload
    def __call__(self, cmd: Literal["get"], **fields: object) -> JobReply: ...
    @overload
    def __call__(self, cmd: Literal["show"], **fields: object) -> JobDetailsReply: ...
    @overload
    def __call__(
        self, cmd: Literal["export"], **fields: object
    ) -> list[ExportedSpecReply]: ...
    @overload
    def __call__(
        self, cmd: Literal["add", "update", "enable", "disable"], **fields: object
    ) -> EditedJobReply: ...
    @overload
    def __call__(self, cmd: Literal["remove"], **fields: object) -> RemoveReply: ...
    @overload
    def __call__(self, cmd: Literal["apply"], **fields: object) -> ApplyReply: ...
    @overload
    def __call__(
        self, cmd: Literal["pause", "resume"], **fields: object
    ) -> PausesReply: ...
    @overload
    def __call__(
        self, cmd: Literal["run_now", "stop"], *, wait: Literal[True], **fields: object
    ) -> RecordReply: ...
    @overload
    def __call__(
        self,
        cmd: Literal["run_now", "logs"],
        on_event: Callable[[LogsEvent], object] | None = None,
        *,
        follow: Literal[True],
        **fields: object,
    ) -> RecordReply: ...
    @overload
    def __call__(
        self, cmd: Literal["run_now", "stop"], **fields: object
    ) -> RunIdReply: ...
    @overload
    def __call__(
        self,
        cmd: Literal["logs"],
        on_event: Callable[[LogsEvent], object] | None = None,
        **fields: object,
    ) -> RecordReply | LiveRunReply: ...
    @overload
    def __call__(
        self, cmd: Literal["history"], **fields: object
    ) -> list[HistoryRecordReply]: ...
    @overload
    def __call__(
        self, cmd: Literal["report"], **fields: object
    ) -> list[JobReportReply]: ...
    @overload
    def __call__(
        self, cmd: Literal["stderr_lines"], **fields: object
    ) -> dict[str, str]: ...
    @overload
    def __call__(self, cmd: Literal["check"], **fields: object) -> OutcomeReply: ...
    @overload
    def __call__(
        self, cmd: Literal["environment"], **fields: object
    ) -> EnvironmentReply: ...
    @overload
    def __call__(self, cmd: Literal["notify"], **fields: object) -> NotifyReply: ...
    @overload
    def __call__(
        self,
        cmd: Literal["restart"],
        on_event: Callable[[RestartWaitingEvent], object] | None = None,
        **fields: object,
    ) -> RestartReply: ...
    @overload
    def __call__(
        self,
        cmd: Literal["watch"],
        on_event: Callable[[WatchingEvent | WatchEvent], object],
        **fields: object,
    ) -> None: ...
    @overload
    def __call__(
        self,
        cmd: str,
        on_event: Callable[[Any], object] | None = None,
        **fields: object,
    ) -> object: ...
