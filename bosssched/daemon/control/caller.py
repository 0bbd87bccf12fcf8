"""The interface through which a handler reaches the client that sent its request.

Handlers know nothing else of a connection, so they can be tested without one.
"""

from typing import Protocol, TypeVar

from twisted.internet.defer import Deferred

from bosssched.reply_types import AnyEvent

T = TypeVar("T")


class Caller(Protocol):
    """The client that sent a request."""

    def send(self, event: AnyEvent) -> None:
        """Send an event to the client, ahead of the reply."""

    def when_writable(self) -> Deferred[None]:
        """Fire when the client has read most of what was sent, usually at once."""

    def has_disconnected(self) -> bool:
        """Return whether the client has closed its connection, and can read no reply.

        If a client closes its sending side first, the daemon gets no event when it
        later closes the rest. So call this before relying on the client still being
        there.
        """

    def cancel_on_disconnect(self, waiting: Deferred[T]) -> Deferred[T]:
        """Return *waiting*, and cancel it if the client disconnects.

        A shutdown cancels it too, but only after a short wait for it to finish.
        """

    def cancel_on_disconnect_or_stop(self, waiting: Deferred[T]) -> Deferred[T]:
        """Like ``cancel_on_disconnect``, but a shutdown cancels *waiting* at once."""
