"""The reactor, set up so that no step of the wall clock moves a timer."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

from attrs import frozen
from twisted.internet.interfaces import IDelayedCall
from zope.interface import implementer

from bosssched.core.instant import Instant
from bosssched.core.interfaces import IClock


def monotonic_reactor() -> Any:
    """The global reactor. Call this before anything is scheduled on it."""
    if sys.platform == "darwin" and "twisted.internet.reactor" not in sys.modules:
        # The default there uses select, which goes deaf above descriptor 1,024.
        from twisted.internet import kqreactor

        kqreactor.install()
    from twisted.internet import reactor

    # Twisted has no setting for this; a test holds it to what we rely on.
    reactor.seconds = time.monotonic  # type: ignore[method-assign]
    return reactor


@implementer(IClock)
@frozen
class SystemClock:
    _reactor: Any

    def wall(self) -> Instant:
        return time.time_ns() // 1000 * 1000

    def seconds(self) -> float:
        return time.monotonic()

    def callLater(
        self,
        delay: float,
        callable: Callable[..., Any],
        *args: object,
        **kwargs: object,
    ) -> IDelayedCall:
        call: IDelayedCall = self._reactor.callLater(delay, callable, *args, **kwargs)
        return call

    def getDelayedCalls(self) -> Sequence[IDelayedCall]:
        return list(self._reactor.getDelayedCalls())
