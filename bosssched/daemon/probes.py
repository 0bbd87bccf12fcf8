"""Asks the file system about a job that is coming in, and waits only so long."""

import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from bosssched.daemon.workers import Workers
from bosssched.errors import SchedulerError
from bosssched.lookup import find_program, working_directory
from bosssched.text import quoted

_PATIENCE_SECONDS = 0.5


class Probes:
    """The reactor waits for these, so none is tried while its like is stuck."""

    def __init__(self) -> None:
        self._workers = Workers()
        self._stuck: dict[str, Future[bool]] = {}

    def is_directory(self, cwd: str) -> bool:
        answer = self._ask(cwd, lambda: os.path.isdir(working_directory(cwd)))
        if answer is None:
            raise SchedulerError(f"cwd {quoted(cwd)} does not answer; is it mounted?")
        return answer

    def finds(self, program: str, cwd: str | None, path: str) -> bool:
        """True also if there is no telling: all that rests on it is a warning."""
        found = self._ask("programs", lambda: bool(find_program(program, cwd, path)))
        return found is not False

    def _ask(self, kind: str, question: Callable[[], bool]) -> bool | None:
        self._stuck = {k: each for k, each in self._stuck.items() if not each.done()}
        if kind in self._stuck:
            return None
        answer: Future[bool] = Future()

        def find_out() -> None:
            try:
                answer.set_result(question())
            except Exception as error:
                answer.set_exception(error)

        self._workers.submit(find_out)
        with suppress(TimeoutError):
            return answer.result(_PATIENCE_SECONDS)
        self._stuck[kind] = answer
        self._workers.widen()
        return None
