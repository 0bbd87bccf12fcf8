"""The socket: a real file, under a reactor that does nothing."""

import socket
import stat
from pathlib import Path

from twisted.internet.testing import MemoryReactorClock
from twisted.trial.unittest import SynchronousTestCase

from bosssched.daemon.control.listener import Listener
from bosssched.daemon.control.protocol import ControlFactory
from bosssched.daemon.descriptors import Descriptors
from tests.daemon.wire import temporary_home


class ListenerTests(SynchronousTestCase):
    def setUp(self):
        home, self.reactor = temporary_home(self), MemoryReactorClock()
        home.make_private()
        self.path = Path(home.socket)
        clients = ControlFactory(None, Descriptors(), self.reactor)
        self.listener = Listener(self.reactor, home.socket, clients)
        self.addCleanup(lambda: self.listener.running and self.stop())

    def stop(self):
        stopped = self.listener.stopService()
        self.reactor.advance(0)
        self.successResultOf(stopped)

    def accepts(self):
        with socket.socket(socket.AF_UNIX) as client:
            return client.connect_ex(str(self.path)) == 0

    def test_the_socket_is_private_and_there_only_while_it_runs(self):
        self.assertFalse(self.path.exists())
        self.listener.startService()
        self.assertTrue(self.accepts())
        self.assertEqual(stat.S_IMODE(self.path.stat().st_mode), 0o600)
        self.stop()
        self.listener.restore_socket()
        self.assertEqual((self.path.exists(), self.reactor.getReaders()), (False, []))

    def test_one_client_is_accepted_in_a_turn(self):
        self.listener.startService()
        self.assertTrue(self.accepts() and self.accepts())
        for accepted in (1, 2, 2):
            self.listener.doRead()
            self.assertEqual(len(self.reactor.adoptedStreamConnections), accepted)

    def test_a_stale_file_is_replaced(self):
        self.path.touch()
        self.listener.startService()
        self.assertTrue(self.accepts())

    def test_a_deleted_socket_is_put_back_and_the_old_one_closed(self):
        self.listener.startService()
        self.path.unlink()
        self.listener.restore_socket()
        self.reactor.advance(0)
        self.assertTrue(self.accepts())
        self.assertEqual(len(self.reactor.getReaders()), 1)

    def test_a_stop_leaves_a_file_that_is_not_ours(self):
        self.listener.startService()
        self.path.unlink()
        self.path.write_text("theirs")
        self.stop()
        self.assertEqual(self.path.read_text(), "theirs")
