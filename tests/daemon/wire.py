"""Clients of the protocol that need no socket, and handlers that a test drives."""

import json
import tempfile

from twisted.internet.defer import Deferred
from twisted.internet.task import Clock
from twisted.internet.testing import StringTransport
from twisted.trial.unittest import SynchronousTestCase

from bosssched.daemon.control.protocol import ControlFactory
from bosssched.home import Home


def temporary_home(case):
    """Return a home that does not exist yet. trial's paths are too long for sockets."""
    return Home(case.enterContext(tempfile.TemporaryDirectory(dir="/tmp")) + "/home")


def get(job_id):
    return json.dumps({"cmd": "get", "id": job_id}).encode() + b"\n"


class Peer(StringTransport):
    """A client, and the parts of a socket's transport that StringTransport lacks."""

    is_reading = True
    has_closed = False
    SEND_LIMIT = 128 << 10

    def __init__(self, clients):
        super().__init__()
        self.protocol = clients.buildProtocol(None)
        self.protocol.makeConnection(self)

    def send(self, data):
        self.protocol.dataReceived(data)

    def replies(self):
        return [json.loads(line) for line in self.value().splitlines()]

    def answers(self):
        """Each reply's result, or its error's code."""
        return [reply.get("code") or reply.get("result") for reply in self.replies()]

    def write(self, data):
        super().write(data)
        if not self.is_reading:
            self.producer.pauseProducing()

    def read_again(self):
        self.is_reading = True
        self.producer.resumeProducing()

    def doWrite(self):
        """All that was written has been sent."""

    def getHandle(self):
        return _Handle(self)


class _Handle:
    def __init__(self, peer):
        self._peer = peer

    def send(self, data):
        if self._peer.has_closed:
            raise BrokenPipeError

    def setsockopt(self, *_):
        """There is no buffer to enlarge."""


class FakeDescriptors:
    """Stands in for Descriptors."""

    max_clients = 100

    def count(self, clients):
        """There is no limit to raise."""


class TurnClock(Clock):
    def turn(self):
        """One turn of a reactor: calls that are made during it wait for the next."""
        due = [call for call in self.calls if call.getTime() <= self.seconds()]
        for call in due:
            self.calls.remove(call)
            call.called = 1
            call.func(*call.args, **call.kw)


class WireTestCase(SynchronousTestCase):
    """``get`` is answered with its id, or with what is in *self.script* for that."""

    def setUp(self):
        self.clock, self.room = TurnClock(), FakeDescriptors()
        self.script, self.asked = {}, []
        self.clients = ControlFactory(self.handle, self.room, self.clock)

    async def handle(self, request, caller):
        self.asked.append(request.id)
        answer = self.script.get(request.id, request.id)
        if isinstance(answer, Exception):
            raise answer
        if isinstance(answer, Deferred):
            return await caller.cancel_on_disconnect(answer)
        return answer

    def connect(self, data=b""):
        peer = Peer(self.clients)
        if data:
            peer.send(data)
        return peer

    def slow(self, job_id="slow"):
        return self.script.setdefault(job_id, Deferred())
