"""Sets which signals stop the daemon, and the signal state that its children inherit.

A stop signal must lead to a clean stop whenever it arrives. So it is blocked during the
start, handled while the daemon runs, and ignored at the very end.
"""

import signal
from collections.abc import Callable

# Python ignores these itself, and subprocess restores them for a child.
_RESTORED_BY_SUBPROCESS = {signal.SIGPIPE, signal.SIGXFSZ}
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}

# The stop signals that have arrived. The handler adds each one at once, because a child
# that was signalled together with the daemon may be reaped before the shutdown begins.
received_stop_signals: set[int] = set()
_originally_ignored: set[int] = set()  # The signals that were ignored at the start.


def block_stop_signals() -> None:
    """Keep any stop signal pending until ``install_signal_handlers`` is called."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)


def ignore_stop_signals() -> None:
    """Ignore stop signals, so that a late one can't change the exit code."""
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def install_signal_handlers(stop: Callable[[], None]) -> None:
    """Call *stop* on SIGTERM and SIGINT, and on SIGHUP except under nohup.

    Children inherit ignored and blocked signals, but not handlers. So that they start
    with the defaults, each ignored signal gets a handler that does nothing, and all
    signals are unblocked.
    """

    def on_signal(number: int, frame: object) -> None:
        received_stop_signals.add(number)
        stop()

    for number in signal.valid_signals() - _RESTORED_BY_SUBPROCESS:
        if signal.getsignal(number) is signal.SIG_IGN:
            _originally_ignored.add(number)
            signal.signal(number, lambda *_: None)
    # nohup ignores SIGHUP, in which case the loop has given it the empty handler.
    if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, on_signal)
    signal.signal(signal.SIGTERM, on_signal)
    signal.signal(signal.SIGINT, on_signal)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())


def restore_signals() -> bool:
    """Prepare for an exec: ignore again the signals that were ignored at the start.

    Stop signals are left blocked for the new program to handle. Return False if one has
    already arrived, in which case the caller should exit instead.
    """
    block_stop_signals()
    for number in _originally_ignored:
        signal.signal(number, signal.SIG_IGN)
    return not received_stop_signals
