"""The limit on connections, and how a shutdown closes them."""

from twisted.internet.defer import Deferred

from tests.daemon.wire import WireTestCase, get


class CapTests(WireTestCase):
    def test_a_newcomer_over_the_cap_is_refused_and_nobody_else_is_disturbed(self):
        self.room.max_clients = 2
        self.slow()
        waiting, idle, late = self.connect(get("slow")), self.connect(), self.connect()
        self.assertEqual((late.answers(), late.disconnecting), (["over_limit"], True))
        self.assertFalse(waiting.disconnecting or idle.disconnecting)

    def test_only_a_client_that_was_let_in_leaves_a_place(self):
        self.room.max_clients = 1
        first, refused = self.connect(), self.connect()
        refused.protocol.connectionLost()
        self.assertEqual(self.connect().answers(), ["over_limit"])
        first.protocol.connectionLost()
        self.assertEqual(self.connect(get("a")).answers(), ["a"])


class ShutdownTests(WireTestCase):
    def test_a_request_under_way_is_answered_and_is_the_last(self):
        slow = self.slow()
        peers = [self.connect(get("slow") + get("b")), self.connect()]
        closed = Deferred.fromCoroutine(self.clients.close_all())
        slow.callback("a")
        self.clock.advance(0)
        self.assertEqual([peer.answers() for peer in peers], [["a"], []])
        for peer in peers:
            self.assertNoResult(closed)
            self.assertTrue(peer.disconnecting)
            peer.protocol.connectionLost()
        self.successResultOf(closed)
        self.clock.advance(0)
        self.assertEqual(self.clock.getDelayedCalls(), [])

    def test_a_client_that_does_not_read_has_two_seconds(self):
        self.slow()
        peer, waiting = self.connect(), self.connect(get("slow"))
        Deferred.fromCoroutine(self.clients.close_all())
        self.clock.advance(1.9)
        self.assertFalse(peer.disconnected)
        self.clock.advance(0.1)
        self.assertTrue(peer.disconnected and waiting.disconnected)
        self.assertEqual((peer.answers(), waiting.answers()), ([], ["shutting_down"]))
