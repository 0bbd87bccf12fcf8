"""The client that sent a request, as its handler sees it.

Handlers know no more of a connection than this, so they can be run without one.
"""

from typing import Protocol, TypeVar

from twisted.internet.defer import Deferred

from bosssched.reply_types import AnyEvent

T = TypeVar("T")


class Caller(Protocol):
    def send(self, event: AnyEvent) -> None:
        """Send an event, ahead of the reply."""

    def when_writable(self) -> Deferred[None]:
        """Fires when the client has read most of what was sent, usually at once."""

    def has_left(self) -> bool:
        """Whether the client has closed its connection, and so can read no reply.

        Nothing tells the daemon when a client leaves after closing only its sending
        side, so ask this before acting on the belief that it is still there.
        """

    def may_leave(self, waiting: Deferred[T]) -> Deferred[T]:
        """Cancel *waiting* once the client has gone, or a shutdown gives it up."""

    def until_shutdown(self, waiting: Deferred[T]) -> Deferred[T]:
        """Like ``may_leave``, for a wait that a shutdown must not sit out."""
