"""All the connections to the control socket, and the limits that they share."""

from collections.abc import Iterator
from contextlib import contextmanager

from twisted.internet.defer import DeferredList
from twisted.internet.interfaces import IReactorTime
from twisted.internet.protocol import Factory

from bosssched.core.scheduler import SHUTTING_DOWN
from bosssched.daemon.descriptors import Descriptors
from bosssched.daemon.protocol import ControlProtocol
from bosssched.daemon.requests import Requests
from bosssched.errors import SchedulerError

_MOST_HELD_BYTES = 64 << 20
_MOST_REQUEST_BYTES = 32 << 20
_SMALL_REQUEST_BYTES = 2048
_FAREWELL_SECONDS = 2


class Clients(Factory):
    """Keeps the clients within bounds, at the cost of the idle and the greedy."""

    noisy = False

    def __init__(
        self, requests: Requests, descriptors: Descriptors, clock: IReactorTime
    ) -> None:
        self.requests, self.clock = requests, clock
        self._descriptors = descriptors
        # Bytes held for each client, the longest idle first.
        self._held: dict[ControlProtocol, int] = {}
        self._total = self._in_requests = 0

    def buildProtocol(self, addr: object) -> ControlProtocol:
        return ControlProtocol(self)

    def admit(self, client: ControlProtocol) -> None:
        most = self._descriptors.most_clients
        if len(self._held) >= most:
            idlest = min(self._held, key=lambda each: each.answering)
            self._evict(idlest, f"too many clients: the limit is {most}")
        self._held[client] = 0
        self._descriptors.count(clients=+1)

    @contextmanager
    def answering(self, size: int) -> Iterator[None]:
        """Large requests must not pile up behind a slow disk."""
        if size > max(_SMALL_REQUEST_BYTES, _MOST_REQUEST_BYTES - self._in_requests):
            raise SchedulerError("too many large requests are waiting; try again")
        self._in_requests += size
        try:
            yield
        finally:
            self._in_requests -= size

    def note_activity(self, client: ControlProtocol) -> None:
        if client not in self._held:
            return
        self._total += client.held_bytes - self._held.pop(client)
        self._held[client] = client.held_bytes
        # One reply alone may be larger than the bound.
        while self._total - client.held_bytes > _MOST_HELD_BYTES:
            others = (each for each in self._held if each is not client)
            greediest = max(others, key=self._held.__getitem__)
            self._evict(
                greediest, "clients hold over 64 MiB of unread or unfinished lines"
            )

    def release(self, client: ControlProtocol) -> None:
        if client in self._held:
            self._total -= self._held.pop(client)
            self._descriptors.count(clients=-1)

    async def dismiss_all(self) -> None:
        clients = list(self._held)
        for client in clients:
            client.dismiss(SHUTTING_DOWN if client.answering else None)
        patience = self.clock.callLater(_FAREWELL_SECONDS, self._evict_all)
        await DeferredList([client.lost for client in clients])
        if patience.active():
            patience.cancel()

    def _evict_all(self) -> None:
        for client in list(self._held):
            self._evict(client, SHUTTING_DOWN)

    def _evict(self, client: ControlProtocol, reason: str) -> None:
        self.release(client)
        client.evict(reason)
