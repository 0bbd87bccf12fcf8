"""Shares the limit on open files between runs and clients, so that neither starves.

Jobs inherit the soft limit, and some programs misbehave under a high one. So it is
raised only when the daemon needs more.
"""

import resource
from contextlib import suppress

_OUR_OWN = 48  # These are for the reactor, the store and the forks under way.
_PER_PROCESS = 2
_MOST_CLIENTS = 1024
_HIGHEST_LIMIT = 10_240  # OPEN_MAX on macOS, whose hard limit may be "unlimited".


class Descriptors:
    def __init__(self) -> None:
        soft, self._hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._soft = _finite(soft)
        self._ceiling = max(self._soft, min(_finite(self._hard), _HIGHEST_LIMIT))
        self.most_clients = min(_MOST_CLIENTS, self._ceiling // 4)
        spare = self._ceiling - self.most_clients - _OUR_OWN
        self.most_processes = max(1, spare // _PER_PROCESS)
        self.processes = self._clients = 0

    def count(self, processes: int = 0, clients: int = 0) -> None:
        """Note that there are so many more of each, or fewer."""
        self.processes += processes
        self._clients += clients
        needed = _OUR_OWN + self._clients + self.processes * _PER_PROCESS
        if needed > self._soft and self._soft < self._ceiling:
            self._soft = min(2 * needed, self._ceiling)
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (self._soft, self._hard))


def _finite(limit: int) -> int:
    return _HIGHEST_LIMIT if limit == resource.RLIM_INFINITY else limit
