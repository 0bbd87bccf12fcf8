"""One connection: lines in, replies out."""

from twisted.internet.defer import Deferred

from bosssched.daemon.control.protocol import READ_AHEAD_BYTES, ControlProtocol
from bosssched.errors import ShuttingDown
from tests.daemon.wire import WireTestCase, get

LIMIT = ControlProtocol.MAX_LENGTH


class LineTests(WireTestCase):
    def test_a_request_may_come_a_byte_at_a_time(self):
        peer = self.connect()
        for byte in get("a"):
            peer.send(bytes([byte]))
        self.assertEqual(peer.value(), b'{"ok":true,"result":"a"}\n')

    def test_blank_lines_and_carriage_returns_are_ignored(self):
        peer = self.connect(b"\n \r\n" + get("a").replace(b"\n", b"\r\n"))
        self.clock.advance(0)
        self.assertEqual(peer.answers(), ["a"])

    def test_a_request_waits_for_the_reply_before_it(self):
        slow = self.slow()
        peer = self.connect(get("slow") + get("b"))
        self.clock.advance(0)
        self.assertEqual(self.asked, ["slow"])
        slow.callback("a")
        self.clock.advance(0)
        self.assertEqual(peer.answers(), ["a", "b"])

    def test_each_client_gets_one_line_in_a_turn(self):
        self.connect(get("flood") * 10_000)
        self.connect(b"\n" + get("other"))
        self.clock.turn()
        self.assertEqual(self.asked, ["flood", "flood", "other"])

    def test_every_error_has_a_code_and_the_connection_goes_on(self):
        self.script = {"late": ShuttingDown(), "bug": ZeroDivisionError()}
        peer = self.connect(b'{\n{"cmd":"x"}\n' + get("late") + get("bug") + get("a"))
        self.clock.advance(0)
        self.assertEqual(
            peer.answers(),
            ["bad_request", "unknown_cmd", "shutting_down", "internal_error", "a"],
        )
        self.assertEqual(len(self.flushLoggedErrors(ZeroDivisionError)), 1)

    def test_a_line_at_the_limit_is_answered_and_one_over_it_is_not(self):
        for size, answer in [(LIMIT, "a"), (LIMIT + 1, "too_large")]:
            peer = self.connect(get("a").rjust(size + 1) + get("b"))
            self.clock.advance(0)
            self.assertEqual(peer.answers(), [answer, "b"])

    def test_an_endless_line_is_refused_once_and_not_kept(self):
        peer = self.connect()
        for _ in range(3):
            peer.send(b"x" * (LIMIT + 1))
            self.clock.advance(0)
            self.assertEqual(peer.answers(), ["too_large"])
            self.assertEqual(peer.protocol.clearLineBuffer(), b"")
        peer.send(b"x\n" + get("a"))
        self.assertEqual(peer.answers(), ["too_large", "a"])


class SlowReaderTests(WireTestCase):
    def test_a_client_that_does_not_read_is_neither_answered_nor_read(self):
        peer, padded = self.connect(), get("a").rjust(READ_AHEAD_BYTES)
        peer.is_reading = False
        peer.send(padded)
        peer.send(padded)
        self.clock.advance(0)
        self.assertEqual((self.asked, peer.producerState), (["a"], "producing"))
        peer.send(padded)
        self.assertEqual(peer.producerState, "paused")
        peer.read_again()
        self.clock.advance(0)
        self.assertEqual((peer.answers(), peer.producerState), (["a"] * 3, "producing"))

    def test_a_stream_is_woken_when_the_client_has_read(self):
        peer = self.connect()
        self.successResultOf(peer.protocol.when_writable())
        peer.is_reading = False
        peer.protocol.send({"event": "output"})
        given_up, writable = (peer.protocol.when_writable() for _ in range(2))
        given_up.addErrback(lambda _: None).cancel()
        self.assertNoResult(writable)
        peer.read_again()
        self.successResultOf(writable)


class LeavingTests(WireTestCase):
    def test_a_client_that_has_sent_all_gets_every_reply_before_the_close(self):
        slow = self.slow()
        peer = self.connect(get("slow") + get("last").rstrip())
        peer.protocol.readConnectionLost()
        self.clock.advance(0)
        self.assertFalse(peer.disconnecting)
        slow.callback("first")
        self.clock.advance(0)
        self.assertEqual(peer.answers(), ["first", "last"])
        self.assertTrue(peer.disconnecting)

    def test_the_end_closes_a_silent_connection_and_one_in_an_endless_line(self):
        for data in (b"", b"x" * (LIMIT + 1)):
            peer = self.connect(data)
            self.clock.advance(0)
            peer.protocol.readConnectionLost()
            self.clock.advance(0)
            self.assertTrue(peer.disconnecting)

    def test_nothing_is_waited_for_once_a_client_has_closed(self):
        cancelled = []
        self.script = {name: Deferred(cancelled.append) for name in "ab"}
        peer = self.connect(get("a") + get("b"))
        peer.has_closed = True
        peer.protocol.readConnectionLost()
        self.clock.advance(0)
        self.assertEqual(cancelled, list(self.script.values()))

    def test_a_lost_connection_begins_no_more_requests(self):
        slow = self.slow()
        peer = self.connect(get("slow") + get("b"))
        peer.protocol.connectionLost()
        self.clock.advance(0)
        self.assertTrue(slow.called)
        self.assertEqual((self.asked, peer.value()), (["slow"], b""))
        self.assertEqual(self.clients.connected, set())
