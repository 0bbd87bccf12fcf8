"""Shares the limit on open files between runs and clients, so that neither starves.

Jobs inherit the soft limit, and some programs misbehave under a high one. So it is
raised only when the daemon needs more.
"""

import resource
from contextlib import suppress

_OUR_OWN = 48  # These are for the reactor, the store and the forks under way.
_PER_PROCESS = 2
_MOST_CLIENTS = 100  # Each may hold 9 MiB of requests, so all stay under 1 GiB.
_HIGHEST_LIMIT = 10_240  # OPEN_MAX on macOS, whose hard limit may be "unlimited".


class Descriptors:
    def __init__(self) -> None:
        soft, self._hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._soft = _finite(soft)
        self._ceiling = max(self._soft, min(_finite(self._hard), _HIGHEST_LIMIT))
        self.most_clients = min(_MOST_CLIENTS, self._ceiling // 4)
        self._reserved = _OUR_OWN + self.most_clients
        self.most_processes = max(1, (self._ceiling - self._reserved) // _PER_PROCESS)
        self.processes = 0
        self._raise_limit_if_needed()

    def count(self, processes: int) -> None:
        """Note that there are so many processes more, or fewer."""
        self.processes += processes
        self._raise_limit_if_needed()

    def _raise_limit_if_needed(self) -> None:
        needed = self._reserved + self.processes * _PER_PROCESS
        if needed > self._soft and self._soft < self._ceiling:
            self._soft = min(2 * needed, self._ceiling)
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (self._soft, self._hard))


def _finite(limit: int) -> int:
    return _HIGHEST_LIMIT if limit == resource.RLIM_INFINITY else limit
