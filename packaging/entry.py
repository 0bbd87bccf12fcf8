"""The first code to run in the single file: it undoes the traces of its start."""

import os
import sys

SAVED = b"_BOSS_SCHED_SAVED_"


def restore_environment() -> None:
    """Put back the variables that the launcher was given, for jobs to inherit."""
    present = dict(os.environb)
    original = {
        name.removeprefix(SAVED): value
        for name, value in present.items()
        if name.startswith(SAVED)
    }
    for name in present.keys() - original.keys():
        del os.environb[name]
    os.environb.update(original.items() - present.items())


def die_with_launcher(lifeline: int) -> None:
    """Die as soon as a launcher that stayed as our parent is killed.

    A clean stop would hold the home's lock for seconds. The service's next daemon
    would find it taken and exit 0, and nothing would start another.
    """
    import signal
    import threading

    def watch() -> None:
        os.read(lifeline, 1)
        os.kill(os.getpid(), signal.SIGKILL)

    os.set_inheritable(lifeline, False)
    # The thread inherits the mask, so it takes no signal that the daemon holds back.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    threading.Thread(target=watch, name="lifeline", daemon=True).start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)


if __name__ == "__main__":
    sys.argv[0] = os.environ["_BOSS_SCHED_LAUNCHER"]
    # It stays open for life, so that no newer version prunes the tree under us.
    os.set_inheritable(int(os.environ["_BOSS_SCHED_TREE_LOCK"]), False)
    if lifeline := os.environ.get("_BOSS_SCHED_LIFELINE"):
        die_with_launcher(int(lifeline))
        sys.has_launcher_as_parent = True  # type: ignore[attr-defined]
    restore_environment()

    from bosssched.cli.main import main

    sys.exit(main())
