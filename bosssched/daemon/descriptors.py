"""Divides the limit on open files between runs and clients, so that neither starves.

Jobs inherit the soft limit, and some programs misbehave under a high one. So the limit
is raised only when the daemon needs more descriptors.
"""

import resource
from contextlib import suppress

_RESERVED = 48  # Descriptors for the reactor, the store and the forks under way.
_PER_PROCESS = 2  # The pipes of its stdout and stderr.
_MAX_CLIENTS = 1024
_HIGHEST_LIMIT = 10_240  # OPEN_MAX on macOS, whose hard limit may be "unlimited".


class Descriptors:
    """Counts the processes and clients, and says how many of each there may be."""

    def __init__(self) -> None:
        soft, self._hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._soft_limit = _make_finite(soft)
        # The highest that the soft limit will be raised to.
        allowed = min(_make_finite(self._hard_limit), _HIGHEST_LIMIT)
        self._ceiling = max(self._soft_limit, allowed)
        self.max_clients = min(_MAX_CLIENTS, self._ceiling // 4)
        spare = self._ceiling - self.max_clients - _RESERVED
        self.max_processes = max(1, spare // _PER_PROCESS)
        self.processes = self._clients = 0

    def count(self, processes: int = 0, clients: int = 0) -> None:
        """Add these amounts, which may be negative, to the counts.

        If the soft limit is then too low, raise it, with some to spare.
        """
        self.processes += processes
        self._clients += clients
        needed = _RESERVED + self._clients + self.processes * _PER_PROCESS
        if needed > self._soft_limit and self._soft_limit < self._ceiling:
            self._soft_limit = min(2 * needed, self._ceiling)
            with suppress(ValueError, OSError):
                resource.setrlimit(
                    resource.RLIMIT_NOFILE, (self._soft_limit, self._hard_limit)
                )


def _make_finite(limit: int) -> int:
    return _HIGHEST_LIMIT if limit == resource.RLIM_INFINITY else limit
