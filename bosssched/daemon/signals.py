"""Which signals stop the daemon, and what its children start with.

A signal that asks for a stop must lead to a clean one whenever it comes. So it is
held during the start, handled while the daemon runs, and ignored at the very end.
"""

import signal
from collections.abc import Callable

# Python ignores these itself, and subprocess restores them for a child.
_RESTORED = {signal.SIGPIPE, signal.SIGXFSZ}
_STOPPING = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}

# These are the stopping signals that have come. They are noted at once, because the
# end of a child that was signalled with us may be seen before the stop begins.
told_to_stop: set[int] = set()
_ignored_at_first: set[int] = set()


def hold_signals() -> None:
    """Keep a signal that comes while we start for handle_signals."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)


def ignore_signals() -> None:
    """A second SIGTERM must not spoil the exit code of a clean stop."""
    for number in _STOPPING:
        signal.signal(number, signal.SIG_IGN)


def handle_signals(stop: Callable[[], None]) -> None:
    """Call *stop* on SIGTERM and SIGINT, and on SIGHUP except under nohup.

    Children inherit ignored and blocked signals, but not handlers. So whatever we
    were told to ignore is handled by doing nothing, and nothing stays blocked.
    """

    def on_signal(number: int, frame: object) -> None:
        told_to_stop.add(number)
        stop()

    for number in signal.valid_signals() - _RESTORED:
        if signal.getsignal(number) is signal.SIG_IGN:
            _ignored_at_first.add(number)
            signal.signal(number, lambda *_: None)
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, on_signal)
    signal.signal(signal.SIGTERM, on_signal)
    signal.signal(signal.SIGINT, on_signal)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def restore_signals() -> bool:
    """Prepare for an exec. Return False if we have been told to stop instead."""
    hold_signals()
    for number in _ignored_at_first:
        signal.signal(number, signal.SIG_IGN)
    return not told_to_stop
